//! What `mqadmin` asks about lite topics.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use minimq_broker::{Leniency, LiteLag, Wish, place};
use minimq_model::{GroupConfig, Message, MessageType, Name, TopicConfig, names, properties};
use minimq_remoting::{Command, Refusal, Reply};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::requests::{Context, name, optional_name, unless_negative};

/// Of one client's.
const MAX_LISTED: usize = 10_000;

pub fn broker(cx: &Context, _: &Command) -> Result {
    let (counts, topics) = (cx.broker.lite_counts(), cx.broker.topic_table().0);
    let parents = topics.iter().filter(|topic| is_parent(cx, topic));
    let lives: BTreeMap<_, _> = parents.map(|topic| (&topic.topic_name, life(topic))).collect();
    Ok(Reply::ok().json(&json!({
        "storeType": "default",
        "maxLmqNum": cx.broker.settings().light_quota,
        "currentLmqNum": counts.light_queues,
        "liteSubscriptionCount": counts.subscriptions,
        "cqTableSize": counts.light_queues + cx.broker.used_topics().len(),
        "offsetTableSize": counts.offsets,
        // The sizes of two tables that minimq does not have.
        "orderInfoCount": 0,
        "eventMapSize": 0,
        "topicMeta": lives,
        "groupMeta": cx.broker.lite_groups(),
    })))
}

pub fn parent(cx: &Context, request: &Command) -> Result {
    let config = parent_config(cx, request, "topic")?;
    let mut body = json!({
        "topic": config.topic_name,
        "ttl": life(&config),
        "lmqNum": cx.broker.lite_counts().light_queues,
        "liteTopicCount": cx.broker.lite_topic_count(&config.topic_name),
    });
    if let Some(groups) = cx.broker.lite_groups().get(&config.topic_name) {
        body["groups"] = json!(groups);
    }
    Ok(Reply::ok().json(&body))
}

pub fn lite_topic(cx: &Context, request: &Command) -> Result {
    let parent = parent_config(cx, request, "parentTopic")?.topic_name;
    let lite_topic = request.fields.text("liteTopic")?;
    let queue = names::lite_queue(&parent, lite_topic);
    let range = cx.broker.range(&queue, 0);
    let last = range.max.checked_sub(1).and_then(|last| cx.broker.stored_at(&queue, 0, last));
    let named = |(group, client): (Name, Name)| {
        let is_wildcard =
            cx.broker.find_group(&group).is_some_and(|config| config.is_lite_wildcard());
        (group, if is_wildcard { "*".into() } else { client })
    };
    let subscribers =
        BTreeSet::from_iter(cx.broker.lite_subscribers(&queue).into_iter().map(named));
    let subscribers =
        subscribers.iter().map(|(group, client)| json!({"clientId": client, "group": group}));
    let mut probe = Message::new(parent.clone(), "?");
    probe.properties.set(properties::LITE_TOPIC, lite_topic);
    let home = place(&cx.brokers.route(&parent), &probe, Wish::default());
    Ok(Reply::ok().json(&json!({
        "parentTopic": parent,
        "liteTopic": lite_topic,
        "subscriber": Vec::from_iter(subscribers),
        "topicOffset": {"minOffset": range.min, "maxOffset": range.max, "lastUpdateTimestamp": last.unwrap_or(0)},
        "shardingToBroker": home.ok().is_none_or(|(broker, _)| broker.name() == cx.broker.name()),
    })))
}

pub fn client(cx: &Context, request: &Command) -> Result {
    let (parent, group) =
        (parent_config(cx, request, "parentTopic")?.topic_name, group_config(cx, request)?);
    let (group, bound) = (&group.group_name, group.lite_parent());
    if bound != Some(&parent) {
        return Err(
            Refusal::invalid(format!("Subscription [{group}]-[{parent}] not match.")).into()
        );
    }
    let client = request.fields.text("clientId")?;
    let most = unless_negative(request, "maxCount")?.unwrap_or(1_000).min(MAX_LISTED);
    let mut body = json!({
        "parentTopic": parent,
        "group": group,
        "clientId": client,
        "liteTopicCount": -1,
        "lastAccessTime": -1,
        "lastConsumeTime": 0,
    });
    if let Some((queues, last_seen)) = cx.broker.lite_client(group, client) {
        let shown = |queue: &Name| {
            if *queue == parent { format!("{parent}@{group}") } else { queue.to_string() }
        };
        body["liteTopicCount"] = json!(queues.len());
        body["liteTopicSet"] = queues.iter().take(most).map(shown).collect();
        body["lastAccessTime"] = json!(last_seen.unwrap_or(-1));
    }
    Ok(Reply::ok().json(&body))
}

pub fn group(cx: &Context, request: &Command) -> Result {
    let (group, parent) = lite_group(cx, request)?;
    let mut body = json!({"group": group, "parentTopic": parent, "totalLagCount": 0, "earliestUnconsumedTimestamp": -1});
    match optional_name(request, "liteTopic") {
        Some(lite_topic) => {
            body["liteTopic"] = json!(lite_topic);
            add_progress(&mut body, cx, &group, &names::lite_queue(&parent, &lite_topic));
        }
        None => {
            let most = unless_negative(request, "topK")?.unwrap_or(0);
            add_lags(&mut body, cx.broker.lite_lags(&group, &parent), most);
        }
    }
    Ok(Reply::ok().json(&body))
}

fn add_progress(body: &mut Value, cx: &Context, group: &str, queue: &str) {
    let (end, stored_at) =
        (cx.broker.range(queue, 0).max, |offset| cx.broker.stored_at(queue, 0, offset));
    match cx.broker.shown_offset(group, queue, 0) {
        _ if end == 0 => body["totalLagCount"] = json!(-1),
        Some(offset) => {
            body["totalLagCount"] = json!(end.wrapping_sub(offset).cast_signed());
            body["earliestUnconsumedTimestamp"] = json!(stored_at(offset).unwrap_or(-1));
            let last = offset.checked_sub(1).map_or(0, |last| stored_at(last).unwrap_or(-1));
            body["liteTopicOffsetWrapper"] = json!({"brokerOffset": end, "consumerOffset": offset, "pullOffset": 0, "lastTimestamp": last});
        }
        None => {}
    }
}

fn add_lags(body: &mut Value, mut lags: Vec<LiteLag>, most: usize) {
    let first = |lags: &[LiteLag]| -> Value {
        let describe = |lag: &LiteLag| {
            let name = names::split_lite_queue(&lag.queue).map(|(_, name)| name);
            json!({"liteTopic": name, "lagCount": lag.count, "earliestUnconsumedTimestamp": lag.since.unwrap_or(-1)})
        };
        lags.iter().take(most).map(describe).collect()
    };
    body["totalLagCount"] = json!(lags.iter().map(|lag| lag.count).sum::<u64>());
    body["earliestUnconsumedTimestamp"] =
        json!(lags.iter().filter_map(|lag| lag.since).min().unwrap_or(-1));
    lags.sort_by_key(|lag| Reverse(lag.count));
    body["lagCountTopK"] = first(&lags);
    lags.sort_by_key(|lag| lag.since);
    body["lagTimestampTopK"] = first(&lags);
}

/// Has the group's members look at all their lite topics again.
pub fn dispatch(cx: &Context, request: &Command) -> Result {
    lite_group(cx, request)?;
    cx.broker.review_lite_topics();
    Ok(Reply::ok())
}

fn life(parent: &TopicConfig) -> i64 {
    parent
        .attributes
        .get(TopicConfig::LITE_EXPIRY)
        .and_then(|minutes| minutes.parse().ok())
        .unwrap_or(-1)
}

/// Also one that only a leniency has made a parent.
fn is_parent(cx: &Context, config: &TopicConfig) -> bool {
    match config.message_type() {
        Some(declared) => declared == MessageType::Lite,
        None => {
            cx.broker.offers(Leniency::AnyMessageType)
                && cx.broker.types_sent_to(&config.topic_name).contains(&MessageType::Lite)
        }
    }
}

fn parent_config(cx: &Context, request: &Command, field: &str) -> Result<TopicConfig> {
    let topic = request.fields.text(field)?;
    let config = Some(cx.broker.topic(topic)?).filter(|config| is_parent(cx, config));
    Ok(config.ok_or_else(|| Refusal::invalid(format!("Topic [{topic}] type not match.")))?)
}

fn group_config(cx: &Context, request: &Command) -> Result<GroupConfig> {
    Ok(cx.broker.ensure_group(&name(request, "group")?)?)
}

/// The group, and its parent topic.
fn lite_group(cx: &Context, request: &Command) -> Result<(Name, Name)> {
    let config = group_config(cx, request)?;
    let group = config.group_name.clone();
    match config.lite_parent() {
        Some(parent) => Ok((group, parent.into())),
        None => Err(Refusal::invalid(format!("Group [{group}] is not a LITE group.")).into()),
    }
}
