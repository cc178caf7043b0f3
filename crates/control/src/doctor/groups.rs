//! Mistakes in how the members of a group are set up.

use std::collections::{BTreeMap, BTreeSet};

use minimq_broker::{ConsumeStyle, Filter, Member, Protocol, State};
use minimq_model::{MessageType, Name, names, wall_clock};

use super::warning;
use crate::Control;
use crate::types::Finding;
use crate::words::{argument, count, list};

pub(super) fn examine(control: &Control, group: &Name) -> Vec<Finding> {
    let mut findings = Vec::new();
    for broker in control.brokers.iter() {
        broker.inspect(|state| {
            let Some(online) = state.consumer_group(group) else { return };
            let members: Vec<_> = online.members.values().collect();
            // Broadcast consumers read every queue, whatever their ids.
            findings.extend(shared_id(group, &members).filter(|_| !online.broadcast));
            findings.extend(different_subscriptions(group, &members));
        });
    }
    let mut topics = control.topics_of_group(group);
    topics.retain(|topic| names::group_of_topic(topic).is_none());
    findings.extend(topics.iter().find_map(|topic| unordered_fifo(control, group, topic)));
    findings.extend(idle_consumers(control, group, &topics));
    findings
}

fn shared_id(group: &Name, members: &[&Member]) -> Option<Finding> {
    let mut addresses = BTreeMap::new();
    members.iter().find_map(|Member { client_id, peer, .. }| {
        let other = addresses.insert(client_id, peer.address)?;
        let text = format!(
            "Two consumers of group {group}, at {other} and {}, have the id {client_id:?}. They \
             take the same queues, so some are read twice and others never.",
            peer.address
        );
        let fix = "Give each process an instanceName of its own.";
        Some(warning("duplicate_client_id", group, text, fix))
    })
}

fn different_subscriptions(group: &Name, members: &[&Member]) -> Option<Finding> {
    let described = members.iter().map(|member| (&member.client_id, subscriptions(member)));
    let mut described = described.filter(|(_, subscriptions)| !subscriptions.is_empty());
    let (first, wanted) = described.next()?;
    let (second, other) = described.find(|(_, other)| *other != wanted)?;
    let only = |these: &BTreeSet<String>, those| match list(these.difference(those)) {
        extra if extra.is_empty() => format!("only {}", list(these)),
        extra => extra,
    };
    let text = format!(
        "The members of group {group} subscribe differently: client {first:?} to {}, and client \
         {second:?} to {}. They overwrite each other's subscriptions, and messages go missing.",
        only(&wanted, &other),
        only(&other, &wanted)
    );
    let fix = "Give all members the same subscriptions, or give each a group of its own.";
    Some(warning("different_subscriptions", group, text, fix))
}

/// In a form in which equal subscriptions read the same.
fn subscriptions(member: &Member) -> BTreeSet<String> {
    let spell = |filter: &Filter| match filter.tag_list() {
        Some(tags) => Vec::from_iter(BTreeSet::from_iter(tags.iter().cloned())).join(" || "),
        None => filter.expression().into(),
    };
    let own = member.subscriptions.iter();
    own.filter(|it| names::group_of_retry_topic(&it.topic).is_none())
        .map(|it| format!("{} {:?}", it.topic, spell(&it.filter)))
        .collect()
}

fn unordered_fifo(control: &Control, group: &Name, topic: &Name) -> Option<Finding> {
    let is_fifo = |state: &State| {
        state.find_topic(topic).is_some_and(|it| it.message_type() == Some(MessageType::Fifo))
            || state.types_sent().get(topic).is_some_and(|types| types.contains(&MessageType::Fifo))
    };
    let lacks_flag = |state: &State| {
        state.members(group).any(|member| member.peer.protocol == Protocol::Grpc)
            && state.subscription(group, topic).is_some()
            && state.group(group).is_ok_and(|config| !config.consume_message_orderly)
    };
    // An orderly listener locks a queue before it reads it.
    let is_read_by_listener = |state: &State| {
        let online = state.consumer_group(group);
        online.is_some_and(|it| it.style == ConsumeStyle::Push && !it.broadcast)
            && !state.pops(group, topic)
            && state.progress(group, topic).iter().any(|queue| queue.reader.is_some())
    };
    let locks = |state: &State| {
        state.consumer_group(group).is_some_and(|online| online.has_locked)
            || state.holds_locks(group, wall_clock())
    };
    let fix = if !control.on_any_broker(is_fifo) {
        return None;
    } else if control.on_any_broker(lacks_flag) {
        let (cluster, group) = (argument(control.cluster()), argument(group));
        format!(
            "Run `minimq group update {group} --fifo true`. Production will need \
             `mqadmin updateSubGroup -c {cluster} -g {group} -o true`."
        )
    } else if control.on_any_broker(is_read_by_listener) && !control.on_any_broker(locks) {
        "Use an orderly listener, such as MessageListenerOrderly.".into()
    } else {
        return None;
    };
    let text = format!(
        "Group {group} reads the FIFO topic {topic} and is not ordered, so it may handle messages \
         out of order."
    );
    Some(warning("unordered_fifo", group, text, fix))
}

/// Each topic's queues are dealt out from the first member on, so the largest decides who is idle.
fn idle_consumers(control: &Control, group: &Name, topics: &BTreeSet<Name>) -> Option<Finding> {
    let members = control.union(|state| {
        let online = state.consumer_group(group).filter(|online| !online.broadcast);
        let pulling = online.filter(|_| !topics.iter().any(|topic| state.pops(group, topic)));
        pulling.iter().flat_map(|it| it.members.values()).map(|it| it.client_id.clone()).collect()
    });
    let queues_of = |topic: &Name| -> u64 {
        let queues = |state: &State| state.find_topic(topic).map_or(0, |it| it.read_queue_nums);
        control.brokers.iter().map(|broker| u64::from(broker.inspect(queues))).sum()
    };
    let (queues, topic) = topics.iter().map(|topic| (queues_of(topic), topic)).max()?;
    let idle = (members.len() as u64).checked_sub(queues).filter(|idle| *idle > 0 && queues > 0)?;
    let text = format!(
        "Group {group} has {} members and {topic} has {}, which leaves {} with nothing to read.",
        members.len(),
        count(queues, "queue"),
        count(idle, "member")
    );
    let needed = members.len().div_ceil(control.brokers.with_topic(topic).count().max(1));
    let (cluster, topic) = (argument(control.cluster()), argument(topic));
    let fix = format!(
        "Run fewer consumers, or `minimq topic update {topic} --queues {needed}`. Production will \
         need `mqadmin updateTopic -c {cluster} -t {topic} -r {needed} -w {needed}`."
    );
    Some(warning("idle_consumers", group, text, fix))
}
