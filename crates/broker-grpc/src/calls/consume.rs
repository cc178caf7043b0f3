//! Receiving messages.

use std::time::Duration;

use minimq_broker::{Broker, Filter, Invisibility, Leniency, PopRequest, Popped, RENEWAL_PERIOD};
use minimq_model::{Millis, Name};

use super::call::Call;
use crate::convert::handle::Handle;
use crate::convert::{filter, outgoing};
use crate::names;
use crate::renewals::Renewal;
use crate::role::Role;
use crate::routing::Route;
use crate::schema::{Code, Message, ReceiveMessageRequest, Time};
use crate::status::{Refusal, Result, refuse};

const MAX_BATCH: i32 = 32;
const MAX_UNANSWERED_LITE: u32 = 100;
/// To close a push consumer, the Java, Go and Node SDKs wait until its polls have ended.
const SHORT_PUSH_WAIT: Duration = Duration::from_secs(1);
/// An empty answer has to reach the client before its deadline does.
const DEADLINE_MARGIN: Millis = 500;

/// The messages are made one by one, as the client reads them, since each may have a body to
/// decompress.
pub async fn receive(
    call: Call,
    request: ReceiveMessageRequest,
) -> Result<impl Iterator<Item = Message>> {
    call.need_settings(Code::InternalServerError)?;
    let wait = wait(&call, &request)?;
    let queue = request.message_queue.unwrap_or_default();
    let (topic, group) = (names::topic(&queue.topic)?, names::group(&request.group)?);
    let hidden_for = match request.auto_renew {
        true => None,
        false => {
            let min = call.setting(|proxy| proxy.grpc_min_invisible);
            Some(invisible_time(&call, request.invisible_duration, min)?)
        }
    };
    let filter = match filter::parse(&request.filter_expression.unwrap_or_default()) {
        Err(Refusal::Status(status)) if status.code() == Code::IllegalFilterExpression => {
            return Err(Refusal::Status(status));
        }
        // The broker's own refusals come before that of an SQL filter.
        parsed => parsed,
    };
    let broker = reader(&call, &topic, &queue.broker.unwrap_or_default().name)?;
    let is_cut_short = request.auto_renew && broker.lenient(Leniency::ShortPushPolls, &group);

    let config = call.brokers().group_at_proxy(&group);
    // After a restart, a receive overtakes the client's settings.
    let is_lite = call.is_lite_consumer() || config.lite_parent().is_some();
    if is_lite {
        check_unanswered_lite(&call, &group)?;
    }
    // RocketMQ leaves the filter of a lite consumer to its proxy, which knows only tags.
    let filter =
        filter.map(|filter| if is_lite && filter.is_sql() { Filter::default() } else { filter });
    let request = PopRequest {
        ordered: is_lite || config.consume_message_orderly,
        lite_client: is_lite.then(|| call.client.id.clone()),
        group: group.clone(),
        topic,
        // RocketMQ, too, reads all of the broker's queues, whichever one the client names.
        queue_id: None,
        max_messages: request.batch_size.clamp(0, MAX_BATCH) as u32,
        filter: Filter::default(),
        invisibility: hidden_for.map_or_else(
            || Invisibility::WhileConnected(call.client.id.clone()),
            Invisibility::For,
        ),
        from_first: false,
        attempt_id: request.attempt_id.map(Name::from),
        dead_letter_exhausted: true,
        wait: if is_cut_short { wait.min(SHORT_PUSH_WAIT) } else { wait },
        peer: call.client.peer_at(&broker),
    };
    let filter =
        filter.map_err(|why| broker.check_pop(&request).map_or_else(Into::into, |()| why))?;
    let popped = pop(&call, &broker, PopRequest { filter, ..request }).await?;
    // The Go push consumer counts a poll that ends with this code as still open.
    if popped.messages.is_empty() && !(is_cut_short && call.caller.language == "GO") {
        let cause = if popped.withheld > 0 { "no match message" } else { "no new message" };
        return refuse(Code::MessageNotFound, cause);
    }

    if hidden_for.is_none() {
        renew(&call, &broker, &group, &popped);
    }
    let foreign = popped.messages.iter().find(|stored| stored.message.has_foreign_compression());
    let decompresses = match foreign {
        Some(stored) => call.lenient(Leniency::PlainBodies, &stored.message.topic),
        None => call.offers(Leniency::PlainBodies),
    };

    let expires_at = broker.clock_at(popped.popped_at + hidden_for.unwrap_or(RENEWAL_PERIOD));
    let bodies = popped.messages.iter().map(|stored| stored.message.body.len());
    let charge = call.caller.account.charge(bodies.sum());
    let Popped { messages, deliveries, popped_at, .. } = popped;
    let messages = messages.into_iter().zip(deliveries).map(move |(mut stored, delivery)| {
        let _until_all_are_sent = &charge;
        let receipt = delivery.receipt(popped_at);
        stored.queue_offset = receipt.offset;
        delivery.relocate(&mut stored, popped_at);
        let handle = Handle { broker: broker.name().clone(), receipt, expires_at };
        outgoing::message(stored, Some(handle), call.caller.local, decompresses)
    });
    Ok(messages)
}

fn renew(call: &Call, broker: &Broker, group: &Name, popped: &Popped) {
    for (stored, delivery) in popped.messages.iter().zip(&popped.deliveries) {
        let Some(id) = stored.message.id() else { continue };
        let (queue, receipt) = (delivery.topic.clone(), delivery.receipt(popped.popped_at));
        let renewal =
            Renewal { group: group.clone(), broker: broker.name().clone(), queue, receipt };
        let displaced = call.client.renewals.lock().add(id, renewal);
        if let Some(earlier) = displaced
            && !call.lenient(Leniency::SeparateRenewals, group)
        {
            broker.stop_renewing(group, &earlier.queue, earlier.receipt);
        }
    }
}

fn check_unanswered_lite(call: &Call, group: &Name) -> Result<()> {
    let count = call.client.renewals.lock().message_count();
    let limit = call.setting(|proxy| proxy.grpc_max_unacked_lite);
    if count <= limit.unwrap_or(MAX_UNANSWERED_LITE) as usize
        || limit.is_none() && call.lenient(Leniency::UnpausedLite, group)
    {
        return Ok(());
    }
    let cause = format!(
        "The client [{}] has too many unacked messages: {count}; see maxLiteRenewNumPerChannel",
        call.client.id
    );
    refuse(Code::Forbidden, cause)
}

async fn pop(call: &Call, broker: &Broker, request: PopRequest) -> Result<Popped> {
    tokio::select! {
        biased;
        () = call.client.leaving.notified() => refuse(Code::MessageNotFound, "the client has left"),
        popped = broker.pop(request) => Ok(popped?),
    }
}

/// The broker that the client asks for, or another if that one cannot serve the topic.
fn reader(call: &Call, topic: &Name, wanted: &str) -> Result<Broker> {
    let route = Route::find(call.brokers(), topic)?;
    let readers = route.readers()?;
    let named = readers.iter().position(|(broker, _)| **broker.name() == *wanted);
    let index = named.unwrap_or_else(|| call.client.next_turn(topic) as usize % readers.len());
    Ok(readers[index].0.clone())
}

fn wait(call: &Call, request: &ReceiveMessageRequest) -> Result<Duration> {
    let remaining = call.caller.timeout.map_or(Millis::MAX, |it| it.as_millis() as Millis);
    let (min, max) = call.setting(|proxy| (proxy.grpc_min_wait, proxy.grpc_max_wait));
    if remaining < min {
        let cause = format!(
            "The deadline time remaining is not enough for polling: it is {remaining} ms, and a \
             receive needs {min}; raise the await duration or the request timeout"
        );
        return refuse(Code::IllegalPollingTime, cause);
    }
    // The Go simple consumer says how long to wait only through its deadline.
    let implied = || match call.client.role.lock().as_deref() {
        Some(Role::Consumer(consumer)) => remaining.saturating_sub(consumer.request_timeout / 2),
        _ => remaining,
    };
    let asked = request.long_polling_timeout.map_or_else(implied, Time::millis);
    let wait = asked.max(min).min(max).min(remaining - DEADLINE_MARGIN).max(0);
    Ok(Duration::from_millis(wait as u64))
}

pub(super) fn invisible_time(call: &Call, asked: Option<Time>, min: Millis) -> Result<Millis> {
    let (span, max) =
        (asked.map_or(0, Time::millis), call.setting(|settings| settings.grpc_max_invisible));
    let cause = if span < min {
        format!("the invisibleTime is too small: {span} ms, and the least is {min}")
    } else if max > 0 && span > max {
        format!("the invisibleTime is too large: {span} ms, and the most is {max}")
    } else {
        // It is added to the time of day.
        return Ok(span.min(Millis::MAX / 4));
    };
    refuse(Code::IllegalInvisibleTime, cause)
}
