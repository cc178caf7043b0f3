//! POP consumption, and the assignment of queues that comes before it.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use minimq_broker::{
    BrokerQueue, Delivery, Error, Filter, Invisibility, Leniency, PopRequest, Popped, Receipt,
    Strategy,
};
use minimq_model::{Millis, Name, names, properties, wall_clock};
use minimq_remoting::code::reply;
use minimq_remoting::{Command, Refusal, Reply, record};
use serde::Deserialize;
use serde_json::json;

use super::pull::reader_filter;
use super::{Context, name, optional_name, topic_or_lite, unless_negative};
use crate::bodies::MessageQueue;
use crate::failure::{Failure, Result};

/// The `initMode` that starts a new group at the first message.
const FROM_FIRST: i32 = 0;
/// The "revive queue" by which clients know the handle of an ordered pop.
pub const ORDERED: u32 = 999;
/// One request settles no more messages than this.
const MAX_BATCH_ACKS: usize = 100_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AssignmentQuery {
    pub topic: Name,
    pub consumer_group: Name,
    client_id: Name,
    strategy_name: String,
    message_model: MessageModel,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum MessageModel {
    Broadcasting,
    Clustering,
}

pub fn assignment(cx: &Context, request: &Command) -> Result {
    let query: AssignmentQuery = request.json()?;
    let broadcast = query.message_model == MessageModel::Broadcasting;
    let strategy = match query.strategy_name.as_str() {
        "AVG_BY_CIRCLE" => Strategy::Circle,
        other if other == "AVG" || broadcast => Strategy::Average,
        other => {
            // RocketMQ succeeds all the same, and the consumer waits for queues for good.
            let group = &query.consumer_group;
            tracing::warn!("group {group:?} gets no queues: a broker has no strategy {other:?}");
            return Ok(Reply::ok().json(&json!({})));
        }
    };
    let reader = (&query.consumer_group, &query.topic);
    let assignment = cx.brokers.assign(cx.broker, reader, &query.client_id, broadcast, strategy);
    // Without a list the client keeps the queues that it has.
    let assignments = assignment.map(|assignment| {
        let mode = if assignment.pop { "POP" } else { "PULL" };
        let describe = |queue: &BrokerQueue| {
            let id = queue.queue_id.map_or(-1, i64::from);
            let queue = MessageQueue::new(&queue.broker, &query.topic, id);
            json!({"messageQueue": queue, "mode": mode})
        };
        assignment.queues.iter().map(describe).collect::<Vec<_>>()
    });
    let body = assignments.map_or(json!({}), |all| json!({"messageQueueAssignments": all}));
    Ok(Reply::ok().json(&body))
}

pub async fn pop(cx: &Context<'_>, request: &Command) -> Result {
    let fields = &request.fields;
    let (group, topic) = (name(request, "consumerGroup")?, name(request, "topic")?);
    let (invisible_for, ordered) = (invisible_time(request)?, fields.flag("order"));
    let filter = match fields.get("exp") {
        None | Some("") => Ok(Filter::default()),
        expression => reader_filter(cx, request, "expType", expression),
    };
    let pop = PopRequest {
        group,
        topic,
        queue_id: unless_negative(request, "queueId")?,
        lite_client: None,
        max_messages: fields.required("maxMsgNums")?,
        filter: Filter::default(),
        invisibility: Invisibility::For(invisible_for),
        from_first: fields.optional("initMode")?.unwrap_or(FROM_FIRST) == FROM_FIRST,
        ordered,
        attempt_id: optional_name(request, "attemptId"),
        dead_letter_exhausted: false,
        wait: Duration::from_millis(unless_negative(request, "pollTime")?.unwrap_or(0)),
        peer: Some(cx.peer.clone()),
    };
    let is_retry_topic = names::group_of_retry_topic(&pop.topic).is_some();
    let popped = match filter {
        Ok(filter) => cx.broker.pop(PopRequest { filter, ..pop }).await.map_err(pop_failure),
        Err(failure) => Err(cx.broker.check_pop(&pop).map_or_else(pop_failure, |()| failure)),
    };
    let mut popped = popped
        .map_err(|failure| with_blank_handle(failure).amend(|reply| reply.field("restNum", 0)))?;

    let (popped_at, revive_queue) = (popped.popped_at, if ordered { ORDERED } else { 0 });
    for (stored, delivery) in popped.messages.iter_mut().zip(&popped.deliveries) {
        delivery.relocate(stored, popped_at);
        // Clients make the handle of a first delivery themselves, and count an ordered one's attempts.
        let Some(offset) = delivery.retry_offset else {
            stored.message.reconsume_times = delivery.stored_attempts;
            continue;
        };
        let (from, broker) = (delivery.read_from, cx.broker.name());
        let handle =
            format!("{from} {popped_at} {invisible_for} {revive_queue} 1 {broker} 0 {offset}");
        stored.message.properties.set(properties::POP_RECEIPT, handle);
        stored.message.born_host = cx.store_host;
        stored.message.topic = delivery.topic.clone();
    }
    let reply = match popped.messages.is_empty() {
        true => Reply::new(reply::POLLING_TIMEOUT).remark("NO_MESSAGE_IN_QUEUE"),
        false => Reply::ok().remark("FOUND"),
    };
    Ok(with_offset_lists(reply, &popped, is_retry_topic, ordered)
        .field("popTime", popped_at)
        .field("invisibleTime", invisible_for)
        .field("reviveQid", revive_queue)
        .field("restNum", popped.remaining)
        .body(record::encode_all(&popped.messages, cx.store_host)))
}

pub fn pop_failure(error: Error) -> Failure {
    let remark = error.remark_on_pop();
    Failure::from(error).amend(|refusal| Refusal { remark, ..refusal })
}

/// A refusal has the header of a reply, all zero.
pub fn with_blank_handle(failure: Failure) -> Failure {
    failure.amend(|reply| reply.field("popTime", 0).field("invisibleTime", 0).field("reviveQid", 0))
}

pub fn invisible_time(request: &Command) -> Result<Millis> {
    let span: Millis = request.fields.required("invisibleTime")?;
    // Clients add it to the time of day.
    Ok(span.clamp(0, Millis::MAX / 4))
}

/// What clients make their handles from: for each queue, where the read began and what it gave.
fn with_offset_lists(reply: Reply, popped: &Popped, is_retry_topic: bool, ordered: bool) -> Reply {
    let mut queues = Vec::<(String, Vec<&Delivery>)>::new();
    for delivery in &popped.deliveries {
        let is_retry = is_retry_topic || delivery.retry_offset.is_some();
        let queue = format!("{} {}", u8::from(is_retry), delivery.shown_place().0);
        match queues.iter_mut().find(|(known, _)| *known == queue) {
            Some((_, messages)) => messages.push(delivery),
            None => queues.push((queue, vec![delivery])),
        }
    }
    let (mut starts, mut offsets, mut counts) = (Vec::new(), Vec::new(), Vec::new());
    for (queue, messages) in queues {
        starts.push(format!("{queue} {}", messages[0].read_from));
        let all = messages.iter().map(|delivery| delivery.shown_place().1.to_string());
        offsets.push(format!("{queue} {}", Vec::from_iter(all).join(",")));
        for delivery in messages.iter().filter(|delivery| delivery.earlier > 0) {
            let (queue_id, offset) = delivery.shown_place();
            let place = format!("{} qo{queue_id}%{offset}", &queue[..1]);
            counts.push(format!("{place} {}", delivery.earlier));
        }
        let fewest = messages.iter().map(|delivery| delivery.earlier).min();
        counts.push(format!("{queue} {}", fewest.unwrap_or(0)));
    }
    let reply =
        reply.field("startOffsetInfo", starts.join(";")).field("msgOffsetInfo", offsets.join(";"));
    if ordered { reply.field("orderCountInfo", counts.join(";")) } else { reply }
}

/// A delivery, as a client names it.
struct Named {
    group: Name,
    topic: Name,
    receipt: Receipt,
}

impl Named {
    /// The same in the topic that was popped, if this names the view of its redeliveries. `None`
    /// for a redelivery that is no longer known.
    fn at_origin(self, cx: &Context) -> minimq_broker::Result<Option<Self>> {
        let prefix = names::pop_retry_topic(&self.group, "");
        let Some(topic) = self.topic.strip_prefix(&*prefix).map(Name::from) else {
            return Ok(Some(self));
        };
        let origin = cx.broker.origin_of_retry(&self.group, &topic, self.receipt.offset)?;
        let Some((queue_id, offset)) = origin else { return Ok(None) };
        let retry_offset = Some(self.receipt.offset);
        let receipt = Receipt { queue_id, offset, retry_offset, ..self.receipt };
        Ok(Some(Self { topic, receipt, ..self }))
    }
}

/// The delivery that a request names, and the revive queue in its handle.
fn delivery(cx: &Context, request: &Command) -> Result<(Named, u32)> {
    let fields = &request.fields;
    let handle = fields.text("extraInfo")?;
    let word = |index| handle.split(' ').nth(index).unwrap_or_default();
    let (Ok(issued_at), Ok(revive_queue)) = (word(1).parse(), word(3).parse()) else {
        return Err(Refusal::unreadable(format!("extraInfo is no pop's handle: {handle:?}")).into());
    };
    let (queue_id, offset) = (fields.required("queueId")?, fields.required("offset")?);
    let (group, topic) = (name(request, "consumerGroup")?, topic_or_lite(request)?);
    // The record, and so the handle, has the id of its own queue.
    let queue_id = if names::split_lite_queue(&topic).is_some() { 0 } else { queue_id };
    let is_ordered = revive_queue == ORDERED;
    let receipt = Receipt { queue_id, offset, issued_at, retry_offset: None, is_ordered };
    check_broker(cx, word(5), receipt)?;
    Ok((Named { group, topic, receipt }, revive_queue))
}

/// RocketMQ takes an answer that names another broker, and then brings the message back.
fn check_broker(cx: &Context, named: &str, receipt: Receipt) -> Result<()> {
    let own = cx.broker.name();
    if receipt.is_ordered || named.trim().is_empty() || named == &**own {
        return Ok(());
    }
    Err(Refusal::invalid(format!("the answer is for broker {named:?}, and this is {own}")).into())
}

/// RocketMQ has other codes for these two here than elsewhere.
fn receipt_failure(error: Error) -> Failure {
    match error {
        Error::QueueNotFound { .. } => Failure::new(reply::MESSAGE_ILLEGAL, error.remark()),
        Error::OffsetOutOfRange { .. } => Failure::new(reply::NO_MESSAGE, error.remark()),
        other => other.into(),
    }
}

/// As in RocketMQ, an ack that comes too late succeeds, and the message comes back all the same.
pub async fn ack(cx: &Context<'_>, request: &Command) -> Result {
    if let Some(Named { group, topic, receipt }) = delivery(cx, request)?.0.at_origin(cx)? {
        cx.broker.ack(&group, &topic, receipt).await.map_err(receipt_failure)?;
    }
    Ok(Reply::ok())
}

pub async fn change_invisible_time(cx: &Context<'_>, request: &Command) -> Result {
    let (named, mut revive_queue) = delivery(cx, request)?;
    let (mut span, suspend) = (invisible_time(request)?, request.fields.flag("suspend"));
    let Receipt { queue_id, offset, mut issued_at, .. } = named.receipt;
    let is_passed = cx.broker.shown_offset(&named.group, &named.topic, queue_id) > Some(offset);
    let named = named.at_origin(cx).map_err(|error| with_blank_handle(error.into()))?;
    if let Some(Named { group, topic, receipt }) = named {
        let changed = cx.broker.change_invisible_time(&group, &topic, receipt, span, suspend).await;
        let changed = changed.map_err(|error| with_blank_handle(receipt_failure(error)))?;
        issued_at = changed.0.issued_at;
    }
    if revive_queue == ORDERED && is_passed {
        (issued_at, span, revive_queue) = (0, 0, 0);
    } else if revive_queue == ORDERED {
        // An ordered handle keeps the time of its pop, and counts from there.
        span = span.saturating_add(wall_clock().saturating_sub(issued_at).max(0));
    }
    Ok(Reply::ok()
        .field("popTime", issued_at)
        .field("invisibleTime", span)
        .field("reviveQid", revive_queue))
}

#[derive(Deserialize)]
pub struct Acks {
    #[serde(default)]
    pub acks: Vec<BatchAck>,
    #[serde(rename = "brokerName")]
    broker: Option<String>,
}

#[derive(Deserialize)]
pub struct BatchAck {
    #[serde(rename = "c")]
    pub group: Name,
    #[serde(rename = "t")]
    pub topic: Name,
    /// "1" if the offsets are those of redeliveries.
    #[serde(rename = "r", default)]
    retry: String,
    #[serde(rename = "q")]
    queue_id: u32,
    #[serde(rename = "rq", default)]
    revive_queue: u32,
    #[serde(rename = "pt")]
    popped_at: Millis,
    #[serde(rename = "so")]
    start: u64,
    /// Base64 of a bit for each offset from `start` on, the lowest bit first.
    #[serde(rename = "b")]
    bits: String,
}

impl BatchAck {
    fn receipts(&self) -> Result<impl Iterator<Item = Receipt>> {
        let bytes = BASE64_STANDARD.decode(&self.bits).map_err(|error| {
            Refusal::invalid(format!("the bit set of an ack is not base64: {error}"))
        })?;
        let bits = bytes.into_iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1));
        let offsets = (self.start..=u64::MAX).zip(bits).filter(|(_, is_set)| *is_set);
        let (queue_id, issued_at) = (self.queue_id, self.popped_at);
        let is_ordered = self.revive_queue == ORDERED;
        let first = Receipt { queue_id, offset: 0, issued_at, retry_offset: None, is_ordered };
        Ok(offsets.map(move |(offset, _)| Receipt { offset, ..first }))
    }
}

pub async fn ack_batch(cx: &Context<'_>, request: &Command) -> Result {
    let Acks { acks, broker } = request.json()?;
    let mut receipts = Vec::new();
    for ack in &acks {
        receipts.extend(ack.receipts()?.take(MAX_BATCH_ACKS + 1).map(|receipt| (ack, receipt)));
        if receipts.len() > MAX_BATCH_ACKS {
            return Err(Refusal::invalid(format!("a batch has over {MAX_BATCH_ACKS} acks")).into());
        }
    }
    if receipts.is_empty() {
        return Err(Failure::new(reply::NO_MESSAGE, "the batch of acks is empty"));
    }
    for (_, receipt) in &receipts {
        check_broker(cx, broker.as_deref().unwrap_or_default(), *receipt)?;
    }
    for (ack, receipt) in receipts {
        let topic = match &*ack.retry {
            "1" => names::pop_retry_topic(&ack.group, &ack.topic),
            _ => ack.topic.clone(),
        };
        let named = Named { group: ack.group.clone(), topic, receipt };
        let Ok(Some(named)) = named.at_origin(cx) else { continue };
        match cx.broker.ack(&named.group, &named.topic, named.receipt).await {
            // RocketMQ would count it for the first message of the next topic of that name.
            Err(gone @ Error::TopicNotFound { .. })
                if named.receipt.offset == 0
                    && !cx.broker.lenient(Leniency::CleanDeletion, &named.topic) =>
            {
                return Err(gone.into());
            }
            // RocketMQ passes over these in a batch.
            Ok(_)
            | Err(
                Error::OffsetOutOfRange { .. }
                | Error::QueueNotFound { .. }
                | Error::TopicNotFound { .. },
            ) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(Reply::ok())
}
