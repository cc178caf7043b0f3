//! The offsets of queues, and those that groups have stored.

use minimq_broker::{Error, OffsetTarget};
use minimq_model::{Millis, Name};
use minimq_remoting::code::reply;
use minimq_remoting::{Command, Reply};

use super::{Context, name, optional_name, topic_or_lite, unless_negative};
use crate::bodies::OffsetTable;
use crate::failure::{Failure, Result, saying};

pub fn stored(cx: &Context, request: &Command) -> Result {
    let (group, (topic, queue_id)) = (name(request, "consumerGroup")?, queue(cx, request)?);
    let guess = request.fields.get("setZeroIfNotFound").is_none()
        || request.fields.flag("setZeroIfNotFound");
    let offset =
        cx.broker.resume_offset(&group, &topic, queue_id, guess, cx.peer.id).ok_or_else(|| {
            let remark = format!(
                "Not found: group {group} has no offset for queue {queue_id} of topic {topic}"
            );
            Failure::new(reply::QUERY_NOT_FOUND, remark)
        })?;
    Ok(Reply::ok().field("offset", offset))
}

pub async fn commit(cx: &Context<'_>, request: &Command) -> Result {
    let (group, (topic, queue_id)) = (name(request, "consumerGroup")?, queue(cx, request)?);
    let offset = request.fields.required("commitOffset")?;
    cx.broker.commit_offset(&group, &topic, queue_id, offset, Some(cx.peer.id)).await?;
    Ok(Reply::ok())
}

fn queue(cx: &Context, request: &Command) -> Result<(Name, u32)> {
    let topic = topic_or_lite(request)?;
    let queue_id = cx.physical(request, &topic, request.fields.required("queueId")?)?;
    Ok((topic, queue_id))
}

pub fn min(cx: &Context, request: &Command) -> Result {
    let (ref topic, id) = queue(cx, request)?;
    Ok(Reply::ok().field("offset", cx.broker.shown_range(topic, id).min))
}

pub fn max(cx: &Context, request: &Command) -> Result {
    let (ref topic, id) = queue(cx, request)?;
    Ok(Reply::ok().field("offset", cx.broker.shown_range(topic, id).max))
}

/// The first message at or after a time, or for the upper boundary the last at or before it.
pub fn at_time(cx: &Context, request: &Command) -> Result {
    let time: Millis = request.fields.required("timestamp")?;
    let boundary = request.fields.get("boundaryType").unwrap_or_default();
    let (ref topic, id) = queue(cx, request)?;
    let offset = if boundary.eq_ignore_ascii_case("upper") {
        let later = cx.broker.offset_at_time(topic, id, time.saturating_add(1));
        later.saturating_sub(1).max(cx.broker.range(topic, id).min)
    } else {
        cx.broker.offset_at_time(topic, id, time)
    };
    Ok(Reply::ok().field("offset", offset))
}

pub fn earliest_time(cx: &Context, request: &Command) -> Result {
    let (ref topic, id) = queue(cx, request)?;
    let first = cx.broker.slots(topic, id, 0, 1).pop();
    Ok(Reply::ok().field("timestamp", first.map_or(-1, |slot| slot.stored_at)))
}

pub fn reset(cx: &Context, request: &Command) -> Result {
    let (group, topic) = (name(request, "group")?, name(request, "topic")?);
    let time: Millis = request.fields.required("timestamp")?;
    let by_time = if time < 0 { OffsetTarget::End } else { OffsetTarget::Time(time) };
    let offsets = if cx.broker.settings().server_side_reset {
        let queue_id = unless_negative(request, "queueId")?;
        let offset = unless_negative(request, "offset")?.filter(|_| queue_id.is_some());
        let target = offset.map_or(by_time, OffsetTarget::Offset);
        cx.broker.reset_offsets(&group, &topic, queue_id, target).map_err(|error| match error {
            Error::OffsetOutOfRange { .. } => {
                Failure::from(error).amend(saying("Target offset not in consume queue range"))
            }
            other => other.into(),
        })?
    } else {
        let asked = cx.broker.ask_to_reset(&group, &topic, by_time, request.fields.flag("isForce"));
        asked.map_err(|error| match error {
            Error::TopicNotFound { .. } => {
                Failure::from(error).amend(saying("no topic in this broker"))
            }
            Error::GroupNotFound(_) => Failure::new(reply::SYSTEM_ERROR, error.remark()),
            other => other.into(),
        })?
    };
    if offsets.is_empty() && cx.broker.settings().server_side_reset {
        let remark = format!("No queues to reset: topic {topic} has no read queue");
        return Err(Failure::new(reply::SYSTEM_ERROR, remark));
    }
    Ok(Reply::ok().json(&OffsetTable::new(cx.broker.name(), &topic, &offsets)))
}

/// Gives one group the offsets of another. RocketMQ succeeds even where it copies nothing.
pub fn copy(cx: &Context, request: &Command) -> Result {
    let (source, target) = (name(request, "srcGroup")?, name(request, "destGroup")?);
    let is_offline = request.fields.flag("offline");
    match optional_name(request, "topic") {
        Some(topic) if is_offline || cx.broker.shows_progress(&source, &topic) => {
            cx.broker.copy_offsets(&source, &target, &topic)?;
        }
        _ => tracing::warn!("no offset of group {source:?} is cloned: name a topic that it reads"),
    }
    Ok(Reply::ok())
}
