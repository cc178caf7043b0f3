//! Mistakes in how the members of a group are set up.

use std::collections::{BTreeMap, BTreeSet};

use minimq_broker::{Broker, ConsumeStyle, Filter, Member, Protocol, Sighting};
use minimq_model::{MessageType, Name, names};
use minimq_text::text;

use super::warning;
use crate::Control;
use crate::types::Finding;
use crate::words::{argument, count, list};

pub(super) fn examine(control: &Control, seen: &Sighting) -> Vec<Finding> {
    let members: Vec<_> = seen.group.members.values().collect();
    let topics = own_topics(control, seen);
    let findings = [
        // Broadcast consumers read every queue, whatever their ids.
        shared_id(&seen.name, &members).filter(|_| !seen.group.broadcast),
        different_subscriptions(&seen.name, &members),
        topics.iter().find_map(|topic| unordered_fifo(control, seen, topic)),
        idle_consumers(control, seen, &topics),
    ];
    findings.into_iter().flatten().collect()
}

/// What the group has to do with, its retry and dead-letter topics aside.
pub(super) fn own_topics(control: &Control, seen: &Sighting) -> BTreeSet<Name> {
    let mut topics = control.topics_of_group(&seen.name);
    topics.extend(seen.group.subscriptions.keys().chain(&seen.reads).cloned());
    topics.retain(|topic| names::group_of_topic(topic).is_none());
    topics
}

fn shared_id(group: &Name, members: &[&Member]) -> Option<Finding> {
    let mut members = members.to_vec();
    members.sort_by_key(|member| member.joined_at);
    let mut latest = BTreeMap::new();
    members.iter().find_map(|Member { client_id, peer, joined_at, .. }| {
        // A client that was suspended comes back on a new connection, and its old one may linger.
        // Another process would have answered the notice of the new member.
        let earlier = latest.insert(client_id, peer)?;
        let is_alive = earlier.link.last_heard().is_none_or(|heard| heard >= *joined_at);
        let other = is_alive.then_some(earlier.address)?;
        let text = text!(
            "Two consumers of group {group}, at {other} and {}, have the id {client_id:?}. They \
             take the same queues, so some are read twice and others never.",
            peer.address
        );
        let fix = text!("Give each process an instanceName of its own.");
        Some(warning("duplicate_client_id", group, text, fix))
    })
}

fn different_subscriptions(group: &Name, members: &[&Member]) -> Option<Finding> {
    let described = members.iter().map(|member| (&member.client_id, subscriptions(member)));
    let mut described = described.filter(|(_, subscriptions)| !subscriptions.is_empty());
    let (first, wanted) = described.next()?;
    let (second, other) = described.find(|(_, other)| *other != wanted)?;
    let only = |these: &BTreeSet<String>, those| match list(these.difference(those)) {
        extra if extra.is_empty() => text!("only {}", list(these)),
        extra => extra,
    };
    let text = text!(
        "The members of group {group} subscribe differently: client {first:?} to {}, and client \
         {second:?} to {}. They overwrite each other's subscriptions, and messages go missing.",
        only(&wanted, &other),
        only(&other, &wanted)
    );
    let fix = text!("Give all members the same subscriptions, or give each a group of its own.");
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

fn unordered_fifo(control: &Control, seen: &Sighting, topic: &Name) -> Option<Finding> {
    let (group, online) = (&seen.name, &seen.group);
    let is_fifo = |broker: &Broker| {
        broker
            .find_topic(topic)
            .is_some_and(|config| config.message_type() == Some(MessageType::Fifo))
            || broker.types_sent_to(topic).contains(&MessageType::Fifo)
    };
    let lacks_flag = |broker: &Broker| {
        let is_grpc = |member: &Member| member.peer.protocol == Protocol::Grpc;
        online.members.values().any(is_grpc)
            && online.subscriptions.contains_key(topic)
            && broker.find_group(group).is_some_and(|config| !config.consume_message_orderly)
    };
    // An orderly listener locks a queue before it reads it.
    let is_read_by_listener =
        online.style == ConsumeStyle::Push && !online.broadcast && seen.reads.contains(topic);
    let brokers = || control.brokers.iter();
    let fix = if !brokers().any(is_fifo) {
        return None;
    } else if brokers().any(lacks_flag) {
        let (cluster, group) = (argument(control.cluster()), argument(group));
        text!(
            "Run `minimq group update {group} --fifo true`. Production will need \
             `mqadmin updateSubGroup -c {cluster} -g {group} -o true`."
        )
    } else if is_read_by_listener && !seen.takes_locks && !pops(control, seen, topic) {
        text!("Use an orderly listener, such as MessageListenerOrderly.").into()
    } else {
        return None;
    };
    let text = text!(
        "Group {group} reads the FIFO topic {topic} and is not ordered, so it may handle messages \
         out of order."
    );
    Some(warning("unordered_fifo", group, text, fix))
}

/// Each topic's queues are dealt out from the first member on, so the largest decides who is idle.
fn idle_consumers(control: &Control, seen: &Sighting, topics: &BTreeSet<Name>) -> Option<Finding> {
    if seen.group.broadcast || topics.iter().any(|topic| pops(control, seen, topic)) {
        return None;
    }
    let group = &seen.name;
    let members: BTreeSet<_> =
        seen.group.members.values().map(|member| &member.client_id).collect();
    let queues_of = |topic: &Name| -> u64 {
        let configs = control.brokers.iter().filter_map(|broker| broker.find_topic(topic));
        configs.map(|config| u64::from(config.read_queue_nums)).sum()
    };
    let (queues, topic) = topics.iter().map(|topic| (queues_of(topic), topic)).max()?;
    let idle = (members.len() as u64).checked_sub(queues).filter(|idle| *idle > 0 && queues > 0)?;
    let text = text!(
        "Group {group} has {} members and {topic} has {}, which leaves {} with nothing to read.",
        members.len(),
        count(queues, text!("queue")),
        count(idle, text!("member"))
    );
    let needed = members.len().div_ceil(control.brokers.with_topic(topic).count().max(1));
    let (cluster, topic) = (argument(control.cluster()), argument(topic));
    let fix = text!(
        "Run fewer consumers, or `minimq topic update {topic} --queues {needed}`. Production will \
         need `mqadmin updateTopic -c {cluster} -t {topic} -r {needed} -w {needed}`."
    );
    Some(warning("idle_consumers", group, text, fix))
}

fn pops(control: &Control, seen: &Sighting, topic: &Name) -> bool {
    seen.group.members.values().any(|member| member.peer.protocol == Protocol::Grpc)
        || seen.group.style == ConsumeStyle::Pop
        || control.brokers.iter().any(|broker| broker.pops(&seen.name, topic))
}
