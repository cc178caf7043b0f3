//! Sending, recalling, and ending transactions.

use minimq_broker::{
    Broker, Brokers, Durability, EndTransaction, Error, Leniency, SendRequest,
    queue_of_message_group,
};
use minimq_model::{Message, MessageType, Name, Position, properties as key, wall_clock};
use tracing::warn;

use super::call::Call;
use crate::clients::HalfMessage;
use crate::convert::incoming;
use crate::names;
use crate::routing::Route;
use crate::schema::{
    Code, EndTransactionRequest, RecallMessageRequest, RecallMessageResponse, SendMessageRequest,
    SendMessageResponse, SendResultEntry, Status, StatusResponse, TransactionResolution,
    TransactionSource,
};
use crate::status::{Refusal, Result, refuse};

const TRANSACTION_LIFE: u32 = 30_000;

pub async fn send(call: Call, request: SendMessageRequest) -> Result<SendMessageResponse> {
    let (topic, messages) = checked_messages(&call, request)?;
    let checks_types = call.setting(|settings| settings.grpc_checks_types);
    let route = Route::find_or_create(call.brokers(), &topic).map_err(|refusal| match refusal {
        // The proxy asks for the topic's type before its route.
        Refusal::Status(status) if checks_types && status.code() == Code::TopicNotFound => {
            let cause = status.saying("TopicMessageType validate failed").message;
            Refusal::new(Code::MessagePropertyConflictWithType, cause)
        }
        other => other,
    })?;
    // RocketMQ looks at no other message of a batch.
    if let (true, Some(first)) = (checks_types, messages.first()) {
        call.brokers().check_type(&topic, route.message_type(), first.message_type())?;
    }
    let single = messages.first().filter(|_| messages.len() == 1);
    let (broker, queue_id) =
        route.writer(|count| match single.and_then(Message::sharding_key) {
            Some(group) => queue_of_message_group(group, count),
            None => call.client.next_turn(&topic) % count,
        })?;
    if let [first, _, ..] = &messages[..]
        && (first.message_type() == MessageType::Transaction
            || messages.iter().any(|message| message.properties.contains(key::TIMER_DELIVER_MS)))
    {
        let cause =
            "the message is illegal: delays and transactions are not supported for batching";
        return refuse(Code::InternalServerError, cause);
    }

    let is_half = single.is_some_and(|it| it.message_type() == MessageType::Transaction);
    let ids: Vec<String> = messages.iter().map(|it| it.id().unwrap_or_default().into()).collect();
    let request = SendRequest {
        batch: single.is_none(),
        messages,
        queue_id: Some(queue_id),
        sender: call.client.peer_at(broker),
        producer_group: Some(topic.clone()),
        ..SendRequest::default()
    };
    let sent = broker.send(request).await?;

    let status = Some(match sent.durability {
        Durability::Stored => Status::ok(),
        Durability::FlushDiskTimeout => {
            Status::new(Code::MasterPersistenceTimeout, "the flush timed out (an injected fault)")
        }
        Durability::SlaveNotAvailable => {
            Status::new(Code::HaNotAvailable, "no slave is available (an injected fault)")
        }
    });
    let mut entries = Vec::new();
    for (id, placed) in ids.into_iter().zip(sent.placements) {
        if is_half {
            let (id, broker) = (id.clone(), broker.clone());
            let sent_at = broker.clock_at(wall_clock());
            call.client.remember(HalfMessage { id, broker, position: placed.position, sent_at });
        }
        entries.push(SendResultEntry {
            status: status.clone(),
            transaction_id: id.clone(),
            message_id: id,
            offset: placed.queue_offset as i64,
            recall_handle: sent.recall_handle.clone().unwrap_or_default(),
        });
    }
    if entries.len() > 1 && !broker.lenient(Leniency::BatchReceipts, &topic) {
        let ids: Vec<_> = entries.iter().map(|entry| entry.message_id.as_str()).collect();
        entries = vec![SendResultEntry { message_id: ids.join(","), ..entries[0].clone() }];
    }
    Ok(SendMessageResponse { status, entries })
}

fn checked_messages(call: &Call, request: SendMessageRequest) -> Result<(Name, Vec<Message>)> {
    let Some(first) = request.messages.first() else {
        return refuse(Code::MessageCorrupted, "no message to send");
    };
    let topic = names::topic(&first.topic)?;
    if request.messages.iter().any(|message| message.topic != first.topic) {
        return refuse(
            Code::MessageCorrupted,
            "topic in message is not same; a batch must have one topic",
        );
    }
    let limits = call.limits();
    let check = |message| incoming::message(message, &topic, call.caller.peer, &limits);
    let messages: Vec<_> = request.messages.into_iter().map(check).collect::<Result<_>>()?;
    let is_large =
        |message: &Message| message.body.len() > incoming::DEFAULT_MAX_BODY_BYTES as usize;
    if limits.is_body_lenient && messages.iter().any(is_large) {
        call.lenient(Leniency::LargeGrpcBodies, &topic);
    }
    Ok((topic, messages))
}

pub async fn recall(call: Call, request: RecallMessageRequest) -> Result<RecallMessageResponse> {
    let topic = names::topic(&request.topic)?;
    let declared = Route::find(call.brokers(), &topic)?.message_type();
    if call.setting(|settings| settings.grpc_checks_types) {
        call.brokers().check_type(&topic, declared, MessageType::Delay)?;
    }
    let message_id = call.brokers().recall(&topic, &request.recall_handle)?;
    Ok(RecallMessageResponse { status: Some(Status::ok()), message_id })
}

pub async fn end_transaction(call: Call, request: EndTransactionRequest) -> Result<StatusResponse> {
    let (topic, id) = (names::topic(&request.topic)?, &request.transaction_id);
    if id.trim().is_empty() {
        return refuse(Code::InvalidTransactionId, "transaction id cannot be empty");
    }
    let commit = match request.resolution() {
        TransactionResolution::Commit => true,
        TransactionResolution::Rollback => false,
        // The Rust SDK answers a check this way when it does not know yet.
        TransactionResolution::Unspecified => return Ok(StatusResponse::ok()),
    };
    let from_check = request.source() == TransactionSource::ServerCheck;
    // The sender's own verdict succeeds once, even if a check or a reset has been quicker.
    let remembered = if from_check { None } else { call.client.take_half_message(id) };
    let remembered = match remembered {
        Some(half) if is_forgotten(&call, &half, &topic) => {
            call.client.remember(half);
            let cause =
                "cannot found transaction data: it is older than transactionDataExpireMillis";
            return refuse(Code::InternalServerError, cause);
        }
        half => half.map(|half| (half.broker, half.position)),
    };
    let (broker, position) =
        match remembered.or_else(|| find_half_message(call.brokers(), &topic, id)) {
            Some(half) => half,
            // The sender's verdict has overtaken the answer to a check.
            None if from_check => return Ok(StatusResponse::ok()),
            None => {
                let cause = format!(
                    "cannot found transaction data: topic {topic} has no open transaction {id:?}"
                );
                return refuse(Code::InternalServerError, cause);
            }
        };

    let end =
        EndTransaction { position, commit, from_check, producer_group: None, queue_offset: None };
    match broker.end_transaction(end).await {
        // RocketMQ's proxy does not wait for the broker's answer, so the producer sees success.
        Err(Error::IllegalOperation(cause)) => warn!("transaction {id:?} stays open: {cause}"),
        outcome => outcome?,
    }
    Ok(StatusResponse::ok())
}

/// RocketMQ's proxy knows where a half message is for a while after its send, and after each check.
fn is_forgotten(call: &Call, half: &HalfMessage, topic: &Name) -> bool {
    let life = call.setting(|proxy| proxy.grpc_transaction_life);
    let age = half.broker.clock_at(wall_clock()) - half.sent_at;
    age > life.unwrap_or(TRANSACTION_LIFE).into()
        && half.broker.is_unchecked(half.position)
        && (life.is_some() || !call.lenient(Leniency::LateVerdicts, topic))
}

fn find_half_message(brokers: &Brokers, topic: &str, id: &str) -> Option<(Broker, Position)> {
    brokers.iter().find_map(|broker| Some((broker.clone(), broker.open_transaction(topic, id)?)))
}
