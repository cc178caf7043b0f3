//! How far groups have come.

use std::collections::{BTreeMap, BTreeSet};

use minimq_model::{Millis, Name, wall_clock};
use minimq_remoting::json::BareKeys;
use minimq_remoting::{Command, Reply};
use serde::Serialize;
use serde_json::json;

use super::MINUTE;
use crate::bodies::MessageQueue;
use crate::failure::Result;
use crate::requests::{Context, name, optional_name};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct ConsumeStats {
    offset_table: BareKeys<MessageQueue, Offsets>,
    consume_tps: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Offsets {
    broker_offset: u64,
    consumer_offset: u64,
    pull_offset: u64,
    last_timestamp: Millis,
}

impl ConsumeStats {
    fn of(cx: &Context, group: &Name, topics: &[Name]) -> Self {
        let mut stats = Self::default();
        for topic in topics {
            for id in 0..cx.broker.shown_topic(topic).map_or(0, |config| config.read_queue_nums) {
                let range = cx.broker.shown_range(topic, id);
                let offset = cx.broker.shown_offset(group, topic, id).unwrap_or(range.origin);
                let last =
                    offset.checked_sub(1).and_then(|last| cx.broker.stored_at(topic, id, last));
                let offsets = Offsets {
                    broker_offset: range.max,
                    consumer_offset: offset,
                    pull_offset: offset.max(cx.broker.pulled_offset(group, topic, id)),
                    last_timestamp: last.unwrap_or(0),
                };
                stats.offset_table.0.insert(cx.queue(topic, id), offsets);
            }
            stats.consume_tps += cx.broker.delivery_rate(group, topic, MINUTE);
        }
        stats
    }
}

pub fn of_group(cx: &Context, request: &Command) -> Result {
    let group = name(request, "consumerGroup")?;
    let listed = request.fields.get("topicList").unwrap_or_default().split(';');
    let mut topics: BTreeSet<_> = listed.filter(|it| !it.is_empty()).map(Name::from).collect();
    if topics.is_empty() {
        topics = match optional_name(request, "topic") {
            Some(topic) => [topic].into(),
            None => cx.broker.shown_topics(&group),
        };
        topics.retain(|topic| cx.broker.shows_progress(&group, topic));
    }
    Ok(Reply::ok().json(&ConsumeStats::of(cx, &group, &Vec::from_iter(topics))))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BrokerConsumeStats<'a> {
    /// Each map has one group, with an entry for each of its topics.
    consume_stats_list: Vec<BTreeMap<Name, Vec<ConsumeStats>>>,
    broker_addr: &'a str,
    total_diff: i64,
    total_inflight_diff: i64,
}

pub fn of_all_groups(cx: &Context, request: &Command) -> Result {
    let only_ordered = request.fields.flag("isOrder");
    let of_group = |group: Name| {
        let is_wanted = |topic: &Name| {
            cx.broker.shown_topic(topic).is_ok_and(|config| config.order || !only_ordered)
                && cx.broker.shows_progress(&group, topic)
        };
        let topics = cx.broker.shown_topics(&group).into_iter().filter(is_wanted);
        let mut stats: Vec<_> =
            topics.map(|topic| ConsumeStats::of(cx, &group, &[topic])).collect();
        // RocketMQ does not fill this in here.
        stats
            .iter_mut()
            .flat_map(|table| table.offset_table.0.values_mut())
            .for_each(|offsets| offsets.pull_offset = 0);
        BTreeMap::from([(group, stats)])
    };
    let groups: Vec<_> = cx.broker.group_names(true).into_iter().map(of_group).collect();
    let total_ahead = |offset: fn(&Offsets) -> u64| {
        let stats = groups.iter().flat_map(BTreeMap::values).flatten();
        let queues = stats.flat_map(|stats| stats.offset_table.0.values());
        // A client can commit any offset, even one beyond the end.
        let ahead = queues.map(|it| offset(it).wrapping_sub(it.consumer_offset).cast_signed());
        ahead.fold(0, i64::saturating_add)
    };
    Ok(Reply::ok().json(&BrokerConsumeStats {
        broker_addr: cx.address,
        total_diff: total_ahead(|queue| queue.broker_offset),
        total_inflight_diff: total_ahead(|queue| queue.pull_offset),
        consume_stats_list: groups,
    }))
}

/// For each queue: the times of its first and last message, and how far behind a group is.
pub fn time_spans(cx: &Context, request: &Command) -> Result {
    let (group, topic) = (name(request, "group")?, name(request, "topic")?);
    let describe = |id| {
        let (range, offset) =
            (cx.broker.shown_range(&topic, id), cx.broker.shown_offset(&group, &topic, id));
        let stored_at = |offset| cx.broker.stored_at(&topic, id, offset);
        let before = |offset: u64| Some(stored_at(offset.checked_sub(1)?).unwrap_or(-1));
        let first = stored_at(range.min).unwrap_or(-1);
        let waiting = stored_at(offset.unwrap_or(0).max(range.min));
        json!({
            "messageQueue": cx.queue(&topic, id),
            "minTimeStamp": first,
            "maxTimeStamp": before(range.max).unwrap_or(-1),
            "consumeTimeStamp": offset.and_then(before).unwrap_or(first),
            "delayTime": waiting.map_or(0, |since| wall_clock() - since),
        })
    };
    let spans: Vec<_> =
        (0..cx.broker.shown_topic(&topic)?.write_queue_nums).map(describe).collect();
    Ok(Reply::ok().json(&json!({"consumeTimeSpanSet": spans})))
}

pub fn groups_of_topic(cx: &Context, request: &Command) -> Result {
    let topic = request.fields.text("topic")?;
    let groups = cx.broker.shown_groups(topic);
    Ok(Reply::ok().json(&json!({"groupList": groups})))
}

pub fn topics_of_group(cx: &Context, request: &Command) -> Result {
    let group = request.fields.text("group")?;
    let topics = cx.broker.shown_topics(group);
    Ok(Reply::ok().json(&json!({"topicList": topics, "brokerAddr": cx.address})))
}
