//! Lite topics, as RocketMQ's own proxy reads them.

use std::time::Duration;

use minimq_broker::{Filter, Invisibility, LiteAction, LiteStart, LiteSync, PopRequest};
use minimq_model::Name;
use minimq_remoting::code::reply;
use minimq_remoting::{Command, Reply, record};
use serde::Deserialize;

use super::pop::{ORDERED, invisible_time, pop_failure, with_blank_handle};
use super::{Context, name, optional_name, unless_negative};
use crate::failure::{Failure, Result};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Changes {
    pub subscription_set: Vec<Change>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    action: Action,
    #[serde(default)]
    client_id: Name,
    #[serde(default)]
    pub group: Name,
    #[serde(default)]
    pub topic: Name,
    lite_topic_set: Option<Vec<String>>,
    offset_option: Option<Start>,
}

#[derive(Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Action {
    PartialAdd,
    PartialRemove,
    CompleteAdd,
    CompleteRemove,
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "SCREAMING_SNAKE_CASE")]
enum Start {
    Policy(i64),
    Offset(i64),
    TailN(i64),
    /// RocketMQ takes it, and does nothing with it.
    Timestamp(serde::de::IgnoredAny),
}

impl Change {
    fn action(&self) -> LiteAction {
        let count = |number: i64| number.try_into().unwrap_or(0);
        match self.action {
            Action::PartialAdd => LiteAction::Add(match self.offset_option {
                Some(Start::Policy(1)) => LiteStart::First,
                Some(Start::Policy(2)) => LiteStart::End,
                Some(Start::Offset(offset)) => LiteStart::Offset(count(offset)),
                Some(Start::TailN(back)) => LiteStart::Back(count(back)),
                _ => LiteStart::WhereItWas,
            }),
            Action::PartialRemove => LiteAction::Remove,
            Action::CompleteAdd => LiteAction::Replace,
            Action::CompleteRemove => LiteAction::RemoveAll,
        }
    }
}

pub fn sync(cx: &Context, request: &Command) -> Result {
    if request.body.is_empty() {
        return Err(Failure::new(reply::ILLEGAL_OPERATION, "Request body is null."));
    }
    let changes: Changes = request.json()?;
    if changes.subscription_set.is_empty() {
        return Err(Failure::new(
            reply::ILLEGAL_OPERATION,
            "LiteSubscriptionCtlRequestBody is empty.",
        ));
    }
    for change in changes.subscription_set {
        let action = change.action();
        let Change { client_id: client, group, topic: parent, lite_topic_set, .. } = change;
        if [&client, &group, &parent].iter().all(|name| !name.trim().is_empty()) {
            let (peer, lite_topics) = (cx.peer.clone(), lite_topic_set.unwrap_or_default());
            cx.broker.sync_lite(&LiteSync { peer, client, group, parent, action, lite_topics })?;
        }
    }
    Ok(Reply::ok())
}

pub async fn pop(cx: &Context<'_>, request: &Command) -> Result {
    let invisible_for = invisible_time(request)?;
    let pop = PopRequest {
        group: name(request, "consumerGroup")?,
        topic: name(request, "topic")?,
        queue_id: None,
        lite_client: Some(name(request, "clientId")?),
        max_messages: request.fields.required("maxMsgNum")?,
        filter: Filter::default(),
        invisibility: Invisibility::For(invisible_for),
        from_first: false,
        ordered: true,
        attempt_id: optional_name(request, "attemptId"),
        dead_letter_exhausted: false,
        wait: Duration::from_millis(unless_negative(request, "pollTime")?.unwrap_or(0)),
        peer: Some(cx.peer.clone()),
    };
    let mut popped =
        cx.broker.pop(pop).await.map_err(|error| with_blank_handle(pop_failure(error)))?;
    let mut counts = Vec::new();
    for (stored, delivery) in popped.messages.iter_mut().zip(&popped.deliveries) {
        stored.message.reconsume_times = delivery.stored_attempts;
        counts.push(delivery.earlier.to_string());
    }
    let reply = match popped.messages.is_empty() {
        true => Reply::new(reply::POLLING_TIMEOUT).remark("NO_MESSAGE_IN_QUEUE"),
        false => Reply::ok().remark("FOUND"),
    };
    Ok(reply
        .field("popTime", popped.popped_at)
        .field("invisibleTime", invisible_for)
        .field("reviveQid", ORDERED)
        .field("orderCountInfo", counts.join(";"))
        .body(record::encode_all(&popped.messages, cx.store_host)))
}
