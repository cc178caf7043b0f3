//! A lite consumer's subscriptions. Each broker of the parent topic hears of all.

use minimq_broker::{Error, LiteAction, LiteStart, LiteSync};
use minimq_model::Name;

use super::call::Call;
use super::session::need_group;
use crate::convert::incoming::check_lite_topic;
use crate::names;
use crate::routing::Route;
use crate::schema::{
    Code, LiteSubscriptionAction, OffsetOption, OffsetPolicy, StatusResponse,
    SyncLiteSubscriptionRequest,
};
use crate::status::{Refusal, Result, refuse};

/// The SDKs keep to the quota themselves, and RocketMQ's proxy allows for their races.
const BEYOND_QUOTA: i64 = 300;

pub async fn sync(call: Call, request: SyncLiteSubscriptionRequest) -> Result<StatusResponse> {
    let (parent, group) = (names::topic(&request.topic)?, names::group(&request.group)?);
    if request.action() == LiteSubscriptionAction::PartialAdd {
        let max_bytes = call.setting(|proxy| proxy.grpc_lite_topic_bytes).into();
        request.lite_topics.iter().try_for_each(|name| check_lite_topic(name, max_bytes))?;
    }
    need_group(&call, &group)?;
    bind(&call, &group, &parent)?;
    let quota = call.brokers().group_config(&group).lite_quota();
    if request.lite_topics.len() as i64 > quota.saturating_add(BEYOND_QUOTA) {
        let cause = format!("lite subscription quota exceeded: {quota}; see lite.sub.client.quota");
        return refuse(Code::LiteSubscriptionQuotaExceeded, cause);
    }
    let action = match request.action() {
        LiteSubscriptionAction::PartialAdd => LiteAction::Add(start(request.offset_option)),
        LiteSubscriptionAction::PartialRemove => LiteAction::Remove,
        LiteSubscriptionAction::CompleteAdd => LiteAction::Replace,
        LiteSubscriptionAction::CompleteRemove => LiteAction::RemoveAll,
    };
    Route::find_or_create(call.brokers(), &parent)?;
    // A stopped broker hears of them too. The client would tell it only half a minute later.
    for (broker, peer) in
        call.client.peers().filter(|(broker, _)| broker.find_topic(&parent).is_some())
    {
        broker.sync_lite(&LiteSync {
            peer: peer.clone(),
            client: call.client.id.clone(),
            group: group.clone(),
            parent: parent.clone(),
            action,
            lite_topics: request.lite_topics.clone(),
        })?;
    }
    Ok(StatusResponse::ok())
}

/// Fails unless the group reads this parent's lite topics, or is allowed to from now on.
pub fn bind(call: &Call, group: &Name, parent: &Name) -> Result<()> {
    let bound =
        call.brokers().iter().try_for_each(|broker| broker.ensure_lite_group(group, parent));
    bound.map_err(|error| match error {
        Error::NotBound { ref bound, .. } => Refusal::new(
            Code::IllegalTopic,
            format!("lite group {group} is expected to bind topic {}, but actual is {parent}; see its attribute lite.bind.topic", bound.as_deref().unwrap_or("null")),
        ),
        other => other.into(),
    })
}

/// RocketMQ takes a time, and does nothing with it.
fn start(option: Option<OffsetOption>) -> LiteStart {
    let option = option.unwrap_or_default();
    let count = |number: i64| number.try_into().unwrap_or(0);
    match (option.policy(), option.offset, option.tail) {
        (OffsetPolicy::Min, ..) => LiteStart::First,
        (OffsetPolicy::Max, ..) => LiteStart::End,
        (_, Some(offset), _) => LiteStart::Offset(count(offset)),
        (_, _, Some(tail)) => LiteStart::Back(count(tail)),
        _ => LiteStart::WhereItWas,
    }
}
