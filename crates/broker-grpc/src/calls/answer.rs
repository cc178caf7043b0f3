//! The three answers to a message: ack, later, and give up.

use minimq_broker::{Broker, Error, Leniency, Receipt, ReceiptStatus};
use minimq_model::{Millis, Name, wall_clock};
use tracing::warn;

use super::call::Call;
use super::consume::invisible_time;
use crate::convert::handle::Handle;
use crate::names;
use crate::renewals::Renewal;
use crate::schema::{
    AckMessageRequest, AckMessageResponse, AckMessageResultEntry, ChangeInvisibleDurationRequest,
    ChangeInvisibleDurationResponse, Code, ForwardMessageToDeadLetterQueueRequest, Status,
    StatusResponse,
};
use crate::status::{Refusal, Result, refuse};

pub async fn ack(call: Call, request: AckMessageRequest) -> Result<AckMessageResponse> {
    let (topic, group) = (names::topic(&request.topic)?, names::group(&request.group)?);
    let mut entries = Vec::new();
    for entry in request.entries {
        let outcome = async {
            let queue = queue(&topic, &entry.lite_topic);
            let answer =
                redeem(&call, (&entry.message_id, &entry.receipt_handle), (&group, &queue))?;
            let acked = answer.broker.ack(&group, &queue, answer.receipt).await;
            explain_if_stale(acked.map_err(failed("ack failed"))?, &group, &topic);
            Ok(())
        };
        let status = match outcome.await {
            Ok(()) => Status::ok(),
            Err(Refusal::Status(status)) => status,
            Err(other) => return Err(other),
        };
        entries.push(AckMessageResultEntry {
            message_id: entry.message_id,
            receipt_handle: entry.receipt_handle,
            status: Some(status),
        });
    }

    let mut statuses = entries.iter().flat_map(|entry| &entry.status);
    let status = match statuses.next() {
        None => Status::new(
            Code::InternalServerError,
            "ack message result is empty: the request has no entries",
        ),
        Some(first) if statuses.all(|other| other.code == first.code) => match first.code() {
            Code::InvalidReceiptHandle => first.saying("INVALID_RECEIPT_HANDLE"),
            Code::InternalServerError => first.saying("INTERNAL_SERVER_ERROR"),
            _ => first.clone(),
        },
        Some(_) => {
            Status::new(Code::MultipleResults, "MULTIPLE_RESULTS: see the status of each entry")
        }
    };
    Ok(AckMessageResponse { status: Some(status), entries })
}

/// A simple consumer asks for more or less time. A push consumer asks for a retry.
pub async fn change_invisibility(
    call: Call,
    request: ChangeInvisibleDurationRequest,
) -> Result<ChangeInvisibleDurationResponse> {
    let (topic, group) = (names::topic(&request.topic)?, names::group(&request.group)?);
    let span = invisible_time(&call, request.invisible_duration, 0)?;
    let queue = queue(&topic, &request.lite_topic);
    let answer = redeem(&call, (&request.message_id, &request.receipt_handle), (&group, &queue))?;
    let Answer { broker, receipt, .. } = answer;
    call.need_settings(Code::InternalServerError)?;
    // For an ordered message that its group is past, RocketMQ gives a handle that has expired.
    let is_passed = receipt.is_ordered
        && broker.shown_offset(&group, &queue, receipt.queue_id) > Some(receipt.offset);
    let expires_at = broker.clock_at(wall_clock() + if is_passed { 0 } else { span });
    let changed = broker.change_invisible_time(&group, &queue, receipt, span, request.suspend);
    let (receipt, status) = changed.await.map_err(failed("changeInvisibleDuration failed"))?;
    explain_if_stale(status, &group, &topic);
    let handle = Handle { broker: broker.name().clone(), receipt, expires_at };
    Ok(ChangeInvisibleDurationResponse {
        status: Some(Status::ok()),
        receipt_handle: handle.to_string(),
    })
}

pub async fn give_up(
    call: Call,
    request: ForwardMessageToDeadLetterQueueRequest,
) -> Result<StatusResponse> {
    let (topic, group) = (names::topic(&request.topic)?, names::group(&request.group)?);
    call.need_settings(Code::InternalServerError)?;
    let queue = queue(&topic, &request.lite_topic);
    let answer = open(&call, (&request.message_id, &request.receipt_handle), (&group, &queue))?;
    let Answer { broker, receipt, late_by, .. } = answer;
    let status = broker.give_up(&group, &queue, receipt, late_by.is_some()).await?;
    explain_if_stale(status, &group, &topic);
    Ok(StatusResponse::ok())
}

/// What an answer counts for.
struct Answer<'a> {
    broker: &'a Broker,
    receipt: Receipt,
    /// How long ago the receipt has expired.
    late_by: Option<Millis>,
    renewal: Option<Renewal>,
}

/// The proxy renews no message that it has had an answer for, even if that has failed.
impl Drop for Answer<'_> {
    fn drop(&mut self) {
        if let Some(Renewal { group, queue, receipt, .. }) = &self.renewal {
            self.broker.stop_renewing(group, queue, *receipt);
        }
    }
}

fn open<'a>(
    call: &'a Call,
    (id, handle): (&str, &str),
    (group, queue): (&Name, &Name),
) -> Result<Answer<'a>> {
    let Some(Handle { broker, receipt, expires_at }) = Handle::parse(handle) else {
        return refuse(Code::InternalServerError, "the receipt handle is malformed");
    };
    let Some(broker) = call.brokers().named(&broker) else {
        return refuse(Code::InvalidReceiptHandle, "the receipt handle is of another cluster");
    };
    let named = Renewal {
        group: group.clone(),
        broker: broker.name().clone(),
        queue: queue.clone(),
        receipt,
    };
    let renewed = call.client.renewals.lock().take(id, &named);
    let renewal = renewed
        .filter(|renewal| *renewal == named || !call.lenient(Leniency::SeparateRenewals, group));
    let (receipt, late_by) = match &renewal {
        // One of another topic is looked for in this one, and so is never answered.
        Some(renewal) => (renewal.receipt, None),
        None => (receipt, broker.overdue(group, queue, receipt, expires_at, &call.client.id)),
    };
    Ok(Answer { broker, receipt, late_by, renewal })
}

/// The same for an answer that must be in time.
fn redeem<'a>(call: &'a Call, message: (&str, &str), reader: (&Name, &Name)) -> Result<Answer<'a>> {
    let answer = open(call, message, reader)?;
    match answer.late_by {
        None => Ok(answer),
        Some(late_by) => {
            let cause =
                format!("receipt handle is expired: the invisible time ended {late_by} ms ago");
            refuse(Code::InvalidReceiptHandle, cause)
        }
    }
}

/// What a receipt is for: the topic, or the queue of one of its lite topics.
fn queue(topic: &Name, lite_topic: &Option<String>) -> Name {
    match lite_topic.as_deref() {
        None | Some("") => topic.clone(),
        Some(name) => minimq_model::names::lite_queue(topic, name),
    }
}

/// For an answer to a message, the proxy has no code that says that the topic is gone.
fn failed(phrase: &str) -> impl FnOnce(Error) -> Refusal {
    move |error| {
        let refusal = match error {
            Error::TopicNotFound { .. } => Refusal::new(Code::InternalServerError, error.remark()),
            other => other.into(),
        };
        match refusal {
            Refusal::Status(status) => Refusal::Status(status.saying(phrase)),
            other => other,
        }
    }
}

/// RocketMQ reports success for any handle whose time has not run out, even one that was replaced.
fn explain_if_stale(status: ReceiptStatus, group: &str, topic: &str) {
    if status == ReceiptStatus::Expired {
        warn!(
            "group {group} answered a message of {topic} with an old receipt handle, which does \
             not settle it; each delivery and each change of invisible time gives a new one"
        );
    }
}
