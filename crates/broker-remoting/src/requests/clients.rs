//! The comings and goings of clients.

use std::sync::atomic::Ordering;

use minimq_broker::{ConsumeStyle, Heartbeat, Membership, Subscription};
use minimq_model::Name;
use minimq_remoting::code::reply;
use minimq_remoting::{Command, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

use super::admin::groups::create_by_look_up;
use super::{Context, optional_name};
use crate::bodies::SubscriptionData;
use crate::failure::{Failure, Result};

// Java and Go write an enum as its name, and C++ as its place in these lists.
const CONSUME_TYPES: [&str; 3] = ["CONSUME_ACTIVELY", "CONSUME_PASSIVELY", "CONSUME_POP"];
const MESSAGE_MODELS: [&str; 2] = ["BROADCASTING", "CLUSTERING"];
const START_RULES: [&str; 6] = [
    "CONSUME_FROM_LAST_OFFSET",
    "CONSUME_FROM_LAST_OFFSET_AND_FROM_MIN_WHEN_BOOT_FIRST",
    "CONSUME_FROM_MIN_OFFSET",
    "CONSUME_FROM_MAX_OFFSET",
    "CONSUME_FROM_FIRST_OFFSET",
    "CONSUME_FROM_TIMESTAMP",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeartbeatData {
    #[serde(rename = "clientID")]
    client_id: Option<Name>,
    producer_data_set: Option<Vec<ProducerData>>,
    pub consumer_data_set: Option<Vec<ConsumerData>>,
    /// Not 0 if the client would like to leave unchanged subscriptions out.
    #[serde(default)]
    heartbeat_fingerprint: i32,
    #[serde(default)]
    without_sub: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProducerData {
    group_name: Name,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsumerData {
    pub group_name: Name,
    #[serde(default)]
    consume_type: Value,
    #[serde(default)]
    message_model: Value,
    #[serde(default)]
    consume_from_where: Value,
    pub subscription_data_set: Option<Vec<SubscriptionData>>,
}

impl ConsumerData {
    fn membership(&self, without_subscriptions: bool) -> Membership {
        Membership {
            group: self.group_name.clone(),
            style: match variant(&self.consume_type, &CONSUME_TYPES) {
                Some("CONSUME_ACTIVELY") => ConsumeStyle::Pull,
                Some("CONSUME_POP") => ConsumeStyle::Pop,
                _ => ConsumeStyle::Push,
            },
            broadcast: variant(&self.message_model, &MESSAGE_MODELS) == Some("BROADCASTING"),
            consume_from: variant(&self.consume_from_where, &START_RULES)
                .unwrap_or(START_RULES[0])
                .into(),
            subscriptions: (!without_subscriptions).then(|| self.subscriptions()),
        }
    }

    /// One bad filter must not fail the heartbeat, which the client's other groups share.
    fn subscriptions(&self) -> Vec<Subscription> {
        let parse = |data: &SubscriptionData| match data.parse() {
            Err(Failure::Refused(refusal)) => {
                let (group, topic, cause) = (&self.group_name, &data.topic, refusal.remark);
                tracing::warn!("group {group:?} gets nothing from topic {topic:?}: {cause:?}");
                None
            }
            parsed => parsed.ok(),
        };
        self.subscription_data_set.iter().flatten().filter_map(parse).collect()
    }
}

fn variant(value: &Value, names: &[&'static str]) -> Option<&'static str> {
    let by_place = value.as_u64().and_then(|place| names.get(usize::try_from(place).ok()?));
    by_place.or_else(|| names.iter().find(|name| value == **name)).copied()
}

/// RocketMQ reads `{}` as a list of one client without a name, and fails when it gets to that.
fn check_list(request: &Command, name: &str, len: Option<usize>) -> Result<()> {
    match len == Some(0) && request.json::<Value>()?[name].is_object() {
        true => Err(Failure::new(reply::SYSTEM_ERROR, format!("{name} is {{}}, and not a list"))),
        false => Ok(()),
    }
}

/// RocketMQ registers a client that lacks an id, and from then on fails whenever it reads that.
fn check_id(cx: &Context, client_id: Option<Name>) -> Result<Name> {
    if let Some(id) = client_id.filter(|_| !cx.link.is_nameless.load(Ordering::Relaxed)) {
        return Ok(id);
    }
    cx.link.is_nameless.store(true, Ordering::Relaxed);
    cx.broker.disconnect(cx.peer.id);
    let remark = "a heartbeat on this connection has lacked its clientID; connect again";
    Err(Failure::new(reply::SYSTEM_ERROR, remark))
}

pub async fn heartbeat(cx: &Context<'_>, request: &Command) -> Result {
    let data: HeartbeatData = request.json()?;
    let client_id = check_id(cx, data.client_id)?;
    check_list(request, "consumerDataSet", data.consumer_data_set.as_ref().map(Vec::len))?;
    let producer_count = data.producer_data_set.as_ref().map(Vec::len);
    let fingerprint = data.heartbeat_fingerprint;
    let is_brief = fingerprint != 0 && data.without_sub;
    let producers = data.producer_data_set.into_iter().flatten();
    let consumers = data.consumer_data_set.iter().flatten();
    let heartbeat = Heartbeat {
        peer: cx.peer.clone(),
        client_id,
        producer_groups: producers.map(|producer| producer.group_name).collect(),
        memberships: consumers.map(|consumer| consumer.membership(is_brief)).collect(),
    };
    let groups: Vec<_> = heartbeat.memberships.iter().map(|it| it.group.clone()).collect();
    cx.broker.heartbeat(heartbeat).await?;
    check_list(request, "producerDataSet", producer_count)?;

    if !is_brief {
        // A group that was not admitted has to bring its subscriptions again.
        let is_admitted = |group: &Name| cx.broker.find_group(group).is_some();
        let known = if groups.iter().all(is_admitted) { fingerprint } else { 0 };
        cx.link.fingerprint.store(known, Ordering::Relaxed);
    }
    // This asks for a full heartbeat next time, as after a reconnection.
    let needs_subscriptions =
        fingerprint == 0 || cx.link.fingerprint.load(Ordering::Relaxed) != fingerprint;
    Ok(Reply::ok()
        .field("IS_SUPPORT_HEART_BEAT_V2", true)
        .field("IS_SUB_CHANGE", needs_subscriptions))
}

pub fn unregister(cx: &Context, request: &Command) -> Result {
    let consumer_group = optional_name(request, "consumerGroup");
    if let Some(group) = &consumer_group {
        create_by_look_up(cx, group);
    }
    let client_id = request.fields.get("clientID").unwrap_or_default();
    let producer = request.fields.get("producerGroup").map(|group| (group, client_id));
    cx.broker.unregister(cx.peer.id, producer, consumer_group.as_ref());
    Ok(Reply::ok())
}

pub fn members(cx: &Context, request: &Command) -> Result {
    let group = request.fields.text("consumerGroup")?;
    let ids: Vec<Name> = cx.broker.member_ids(group);
    if ids.is_empty() {
        return Err(Failure::new(
            reply::SYSTEM_ERROR,
            format!("no consumer for this group, {group}"),
        ));
    }
    Ok(Reply::ok().json(&json!({"consumerIdList": ids})))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientConfig {
    subscription_data: Option<SubscriptionData>,
}

/// Java has its SQL92 filters checked when it starts.
pub fn check_subscription(cx: &Context, request: &Command) -> Result {
    if let Some(data) = request.json::<ClientConfig>()?.subscription_data
        && data.is_sql()
    {
        cx.broker.check_sql_filters()?;
        data.parse()?;
    }
    Ok(Reply::ok())
}
