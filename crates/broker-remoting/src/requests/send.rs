//! Whatever stores a message, or settles one that is held back.

use std::sync::Arc;

use minimq_broker::{
    Durability, EndTransaction, Error, Leniency, Peer, SendBack, SendRequest, Sent, Session,
    TopicTemplate,
};
use minimq_model::{Message, Name, Properties, ipv4, names, properties, wall_clock};
use minimq_remoting::code::{reply, request};
use minimq_remoting::{Command, Language, Refusal, Reply, record};

use super::{Context, name, optional_name, position_of_message, unless_negative};
use crate::failure::{Failure, Result, saying};
use crate::link::ClientLink;

const REPLY_TO_CLIENT: &str = "REPLY_TO_CLIENT";
const PUSH_REPLY_TIME: &str = "PUSH_REPLY_TIME";

/// Before this version (3.4.9) a client's retry limit does not count. Old C++ clients claim less.
const OWN_RETRY_LIMIT_SINCE: i32 = 121;

const COMMIT: i32 = 8;
const ROLL_BACK: i32 = 12;
const UNKNOWN: i32 = 0;

/// The names of a send's header fields, which come in two spellings.
struct FieldNames {
    producer_group: &'static str,
    topic: &'static str,
    template: &'static str,
    template_queues: &'static str,
    queue_id: &'static str,
    sys_flag: &'static str,
    born_at: &'static str,
    flag: &'static str,
    properties: &'static str,
    reconsume_times: &'static str,
    max_reconsume_times: &'static str,
    batch: &'static str,
}

const LONG: FieldNames = FieldNames {
    producer_group: "producerGroup",
    topic: "topic",
    template: "defaultTopic",
    template_queues: "defaultTopicQueueNums",
    queue_id: "queueId",
    sys_flag: "sysFlag",
    born_at: "bornTimestamp",
    flag: "flag",
    properties: "properties",
    reconsume_times: "reconsumeTimes",
    max_reconsume_times: "maxReconsumeTimes",
    batch: "batch",
};

const SHORT: FieldNames = FieldNames {
    producer_group: "a",
    topic: "b",
    template: "c",
    template_queues: "d",
    queue_id: "e",
    sys_flag: "f",
    born_at: "g",
    flag: "h",
    properties: "i",
    reconsume_times: "j",
    max_reconsume_times: "l",
    batch: "m",
};

impl FieldNames {
    fn of(request: &Command) -> &'static Self {
        match request.code {
            request::SEND_MESSAGE | request::SEND_REPLY_MESSAGE => &LONG,
            _ => &SHORT,
        }
    }
}

pub fn topic(request: &Command) -> &str {
    request.fields.get(FieldNames::of(request).topic).unwrap_or_default()
}

pub async fn send(cx: &Context<'_>, request: &Command) -> Result {
    let message = message(cx, request)?;
    if request.language == Language::Go
        && let Some(id) = message.properties.get(REPLY_TO_CLIENT)
    {
        cx.link.requester_id.get_or_init(|| id.into());
    }
    let id = message.id().map(str::to_owned);
    let copy = names::group_of_retry_topic(&message.topic).map(|_| message.clone());
    let sent = store(cx, request, message).await?;
    copy.inspect(|copy| cx.brokers.account_for_copy(copy));
    Ok(receipt(cx, &sent, id.as_deref()))
}

async fn store(cx: &Context<'_>, request: &Command, message: Message) -> Result<Sent> {
    let sent = cx.broker.send(send_request(cx, request, message)?).await;
    let sent = sent.map_err(|error| with_trace_fields(cx, error.into()))?;
    Ok(Sent { queue_id: cx.logical(topic(request), sent.queue_id), ..sent })
}

/// Every answer to a send has these. Go traces nothing without them.
fn trace_fields(cx: &Context) -> (Name, bool) {
    let settings = cx.broker.settings();
    (settings.region.clone(), settings.trace_on)
}

fn with_trace_fields(cx: &Context, failure: Failure) -> Failure {
    let (region, is_on) = trace_fields(cx);
    failure
        .amend(|reply| reply.field(properties::REGION, region).field(properties::TRACE_ON, is_on))
}

/// The message that the header describes. For a batch, its body is the whole batch.
fn message(cx: &Context, request: &Command) -> Result<Message> {
    let (fields, names) = (&request.fields, FieldNames::of(request));
    Ok(Message {
        topic: name(request, names.topic)?,
        properties: Properties::from_encoded(fields.get(names.properties).unwrap_or_default()),
        body: request.body.clone(),
        compression: record::compression(fields.optional(names.sys_flag)?.unwrap_or(0)),
        flag: fields.optional(names.flag)?.unwrap_or(0),
        born_at: fields.optional(names.born_at)?.unwrap_or(0),
        born_host: ipv4(cx.peer.address),
        reconsume_times: unless_negative(request, names.reconsume_times)?.unwrap_or(0),
    })
}

fn send_request(cx: &Context, request: &Command, message: Message) -> Result<SendRequest> {
    let names = FieldNames::of(request);
    let batch = request.fields.flag(names.batch);
    let named = unless_negative(request, names.queue_id)?;
    let queue_id = named.map(|id| cx.physical(request, &message.topic, id)).transpose()?;
    let queues = unless_negative(request, names.template_queues)?.unwrap_or(0);
    Ok(SendRequest {
        messages: if batch {
            unpack(cx, message).map_err(|failure| with_trace_fields(cx, failure))?
        } else {
            vec![message]
        },
        batch,
        is_reply: matches!(
            request.code,
            request::SEND_REPLY_MESSAGE | request::SEND_REPLY_MESSAGE_V2
        ),
        queue_id,
        sender: Some(cx.peer.clone()),
        producer_group: optional_name(request, names.producer_group),
        template: optional_name(request, names.template)
            .map(|topic| TopicTemplate { topic, queues }),
        max_reconsume_times: retry_limit(request, names.max_reconsume_times)?,
        enforce_type: has_its_type_checked(cx, request),
        is_one_way: request.is_one_way(),
        rounds_timer: false,
    })
}

/// Only RocketMQ's proxy compares a message's type with its topic's.
fn has_its_type_checked(cx: &Context, request: &Command) -> bool {
    request.flag & Command::PROXIED_FLAG != 0
        && names::group_of_topic(topic(request)).is_none()
        && cx.broker.settings().grpc_checks_types
}

fn unpack(cx: &Context, batch: Message) -> Result<Vec<Message>> {
    // The limit is for the batch as it is encoded, which also bounds the number of its messages.
    let (size, limit) = (batch.body.len(), cx.broker.settings().max_message_size);
    if size > limit as usize {
        let remark = format!(
            "the message is illegal: the batch is {size} bytes long, and maxMessageSize is {limit}"
        );
        return Err(Failure::new(reply::MESSAGE_ILLEGAL, remark));
    }
    let items = record::decode_batch(&batch.body).map_err(|error| {
        Failure::new(reply::MESSAGE_ILLEGAL, format!("the batch is malformed: {error}"))
    })?;
    let message = |record::BatchItem { flag, body, properties }| Message {
        topic: batch.topic.clone(),
        properties,
        body,
        flag,
        ..batch
    };
    Ok(items.into_iter().map(message).collect())
}

fn retry_limit(request: &Command, field: &str) -> Result<Option<i32>> {
    Ok(request.fields.optional(field)?.filter(|_| request.version >= OWN_RETRY_LIMIT_SINCE))
}

fn receipt(cx: &Context, sent: &Sent, message_id: Option<&str>) -> Reply {
    let code = match sent.durability {
        Durability::Stored => reply::SUCCESS,
        Durability::FlushDiskTimeout => reply::FLUSH_DISK_TIMEOUT,
        Durability::SlaveNotAvailable => reply::SLAVE_NOT_AVAILABLE,
    };
    let ids = sent.placements.iter().map(|it| record::offset_id(cx.store_host, it.position));
    let offset = sent.placements.first().map_or(0, |first| first.queue_offset);
    let mut reply = Reply::new(code).field("queueId", sent.queue_id).field("queueOffset", offset);
    let fields = &mut reply.fields;
    fields.push_text("msgId", &ids.reduce(|all, id| all + "," + &id).unwrap_or_default());
    let (region, is_on) = trace_fields(cx);
    fields.push_text(properties::REGION, &region);
    fields.push(properties::TRACE_ON, is_on);
    if let Some(id) = message_id {
        fields.push_text("transactionId", id);
    }
    if let Some(handle) = &sent.recall_handle {
        fields.push_text("recallHandle", handle);
    }
    reply
}

/// The answer of request-reply: it is stored like any message, and pushed to the requester.
pub async fn send_reply(cx: &Context<'_>, request: &Command) -> Result {
    let mut message = message(cx, request)?;
    let sent = store(cx, request, message.clone()).await?;

    let failed = |why: String| {
        let remark = format!("push reply message fail, and the reply is lost: {why}");
        let refusal = Refusal::new(reply::SYSTEM_ERROR, remark).field("queueId", sent.queue_id);
        let refusal = sent.placements.iter().fold(refusal, |refusal, placed| {
            let id = record::offset_id(cx.store_host, placed.position);
            refusal.field("msgId", id).field("queueOffset", placed.queue_offset)
        });
        Err(with_trace_fields(cx, refusal.into()))
    };
    let Some(client_id) = message.properties.get(REPLY_TO_CLIENT).map(Name::from) else {
        return failed(format!("it has no {REPLY_TO_CLIENT}"));
    };
    let Some(requester) = find_requester(cx, &client_id, &message.topic) else {
        return failed(format!("its requester {client_id} was not found"));
    };
    let link = ClientLink::to(&requester, &client_id)?;

    let (fields, names, now) = (&request.fields, FieldNames::of(request), wall_clock());
    let (region, is_traced) = trace_fields(cx);
    message.properties.set(PUSH_REPLY_TIME, now);
    message.properties.set(properties::REGION, region);
    message.properties.set(properties::TRACE_ON, is_traced);
    let push = Command::new(request::PUSH_REPLY_MESSAGE_TO_CLIENT)
        .field(LONG.producer_group, fields.get(names.producer_group).unwrap_or_default())
        .field(LONG.topic, &message.topic)
        .field(LONG.template, fields.get(names.template).unwrap_or_default())
        .field(LONG.template_queues, fields.get(names.template_queues).unwrap_or("0"))
        .field(LONG.queue_id, sent.queue_id)
        .field(LONG.sys_flag, fields.get(names.sys_flag).unwrap_or("0"))
        .field(LONG.born_at, message.born_at)
        .field(LONG.flag, message.flag)
        .field(LONG.properties, message.properties.encoded())
        .field(LONG.reconsume_times, message.reconsume_times)
        .field("unitMode", false)
        .field("bornHost", message.born_host)
        .field("storeHost", link.store_host)
        .field("storeTimestamp", now)
        .body(message.body.clone());
    match link.call(&client_id, push).await {
        Ok(answer) if answer.code == reply::SUCCESS => Ok(receipt(cx, &sent, None)),
        _ => failed(format!("its requester {client_id} did not take it")),
    }
}

fn find_requester(cx: &Context, client_id: &Name, topic: &Name) -> Option<Arc<Peer>> {
    let by_heartbeat = |session: &Session| {
        session.client_id.as_ref() == Some(client_id) && !session.producer_groups.is_empty()
    };
    let by_request = |session: &Session| {
        ClientLink::of(&session.peer).is_some_and(|link| link.requester_id.get() == Some(client_id))
    };
    cx.broker.find_peer(|session| session.requester_ids.contains(client_id)).or_else(|| {
        // The request may have gone to another broker than the reply.
        let anywhere = || cx.brokers.iter().find_map(|broker| broker.find_peer(by_request));
        let requester = cx.broker.find_peer(by_heartbeat).or_else(anywhere);
        requester.filter(|_| cx.broker.lenient(Leniency::ReplyBeforeHeartbeat, topic))
    })
}

pub async fn send_back(cx: &Context<'_>, request: &Command) -> Result {
    let position = request.fields.required("offset")?;
    let send_back = SendBack {
        group: name(request, "group")?,
        position,
        delay_level: request.fields.optional("delayLevel")?.unwrap_or(0),
        max_reconsume_times: retry_limit(request, "maxReconsumeTimes")?,
        origin_id: Some(record::offset_id(cx.store_host, position)),
        peer: Some(cx.peer.id),
    };
    let topic = request.fields.get("originTopic");
    if topic.is_none() && cx.broker.fails_without_topic(&send_back) {
        let remark = "RocketMQ makes no dead letter without the header field originTopic";
        return Err(Refusal::unreadable(remark).into());
    }
    cx.broker.send_back(send_back, topic).await.map_err(|error| match error {
        Error::IllegalMessage(cause) => Failure::new(reply::SYSTEM_ERROR, cause),
        other => other.into(),
    })?;
    Ok(Reply::ok())
}

pub async fn end_transaction(cx: &Context<'_>, request: &Command) -> Result {
    let fields = &request.fields;
    let commit = match fields.required("commitOrRollback")? {
        COMMIT => true,
        ROLL_BACK => false,
        UNKNOWN => {
            cx.broker.note_no_decision(fields.required("commitLogOffset")?);
            return Ok(Reply::ok());
        }
        other => {
            let remark = format!("commitOrRollback must be 0, 8 or 12, not {other}");
            return Err(Refusal::invalid(remark).into());
        }
    };
    let end = EndTransaction {
        position: fields.required("commitLogOffset")?,
        commit,
        from_check: fields.flag("fromTransactionCheck"),
        producer_group: Some(name(request, "producerGroup")?),
        queue_offset: Some(fields.required("tranStateTableOffset")?),
    };
    cx.broker.end_transaction(end).await?;
    Ok(Reply::ok())
}

pub fn resume_transaction(cx: &Context, request: &Command) -> Result {
    cx.broker.resume_transaction(position_of_message(request)?)?;
    Ok(Reply::ok())
}

pub fn recall(cx: &Context, request: &Command) -> Result {
    let (topic, handle) = (name(request, "topic")?, request.fields.text("recallHandle")?);
    let (region, _) = trace_fields(cx);
    let id = cx.broker.recall(&topic, handle).map_err(|error| {
        let is_worded = !matches!(error, Error::TopicNotFound { .. });
        let failure = Failure::from(error).amend(|reply| reply.field(properties::REGION, &region));
        if is_worded { failure } else { failure.amend(saying("recall failed")) }
    })?;
    Ok(Reply::ok().field("msgId", id).field(properties::REGION, region))
}
