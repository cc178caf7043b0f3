//! Consumer groups: their members and lag, and creating, moving and deleting them.

use std::collections::{BTreeMap, BTreeSet};

use minimq_broker::{self as broker, Broker, OffsetTarget};
use minimq_model::{GroupConfig, Name, names};
use minimq_text::text;

use crate::error::{invalid, refusal};
use crate::names::page_of_names;
use crate::topics::{RATE_WINDOW, count_messages};
use crate::types::{
    ConsumeStyle, Group, GroupInfo, GroupSummary, Listing, Member, Page, QueueLag, ResetOffsets,
    ResetTo, Subscription,
};
use crate::{Control, Result};

impl Control {
    pub fn groups(&self, listing: &Listing) -> Result<Page<GroupSummary>> {
        let names = self.group_names(listing.system);
        page_of_names(names, listing, |name| self.describe_group(name).summary)
    }

    pub fn group(&self, name: &str) -> Result<GroupInfo> {
        Ok(self.describe_group(&self.existing_group(name)?))
    }

    /// Creates or updates a group. A reset undoes this, unlike [`seed`](Self::seed).
    pub fn put_group(&self, group: impl Into<Group>) -> Result<GroupInfo> {
        let group = group.into();
        for (broker, config) in self.plan_group(&group)? {
            broker.edit(|_, edit| Ok(edit.declare_group(config)?)).map_err(refusal)?;
        }
        self.group(&group.name)
    }

    /// Deletes a group with its offsets, retries and dead letters.
    pub fn delete_group(&self, name: &str) -> Result<()> {
        self.existing_group(name)?;
        let delete = |broker: &Broker| {
            broker.edit(|_, edit| {
                edit.delete_group(name, true);
                edit.delete_topic(&names::retry_topic(name))?;
                Ok(edit.delete_topic(&names::dead_letter_topic(name))?)
            })
        };
        self.brokers.iter().try_for_each(delete).map_err(refusal)
    }

    /// Moves a group in a topic, as `mqadmin resetOffsetByTime` does.
    pub fn reset_offsets(&self, group: &str, reset: &ResetOffsets) -> Result<GroupInfo> {
        let (group, topic) = (self.existing_group(group)?, Name::from(&*reset.topic));
        let target = match reset.to {
            ResetTo::Start => OffsetTarget::Time(0),
            ResetTo::End => OffsetTarget::End,
            ResetTo::Time(time) => OffsetTarget::Time(time),
        };
        let hosts = self.hosts(&topic)?;
        // A consumer creates its group only on the brokers that it has talked to.
        hosts.iter().try_for_each(|it| it.ensure_group(&group).map(drop)).map_err(refusal)?;
        for broker in hosts {
            let moved = match broker.lite_parent(&group) == Some(topic.clone()) {
                true => broker.reset_lite_offsets(&group, &topic, target),
                false => broker.reset_offsets(&group, &topic, None, target).map(drop),
            };
            moved.map_err(refusal)?;
        }
        Ok(self.describe_group(&group))
    }

    pub(crate) fn plan_group(&self, group: &Group) -> Result<Vec<(&Broker, GroupConfig)>> {
        names::check_group(&group.name).map_err(|problem| invalid("name", problem))?;
        let retries = group.max_retries.map(i32::try_from).transpose();
        let retries = retries.map_err(|_| invalid("max_retries", text!("is too large")))?;
        let plan = |broker: &Broker| {
            let current = broker.find_group(&group.name);
            let mut current = current.unwrap_or_else(|| GroupConfig::new(&*group.name));
            current.attributes.extend(group.attributes.clone());
            let config = GroupConfig {
                consume_message_orderly: group.fifo.unwrap_or(current.consume_message_orderly),
                retry_max_times: retries.unwrap_or(current.retry_max_times),
                consume_enable: group.enabled.unwrap_or(current.consume_enable),
                ..current
            };
            let declared = broker.rehearse(|edit| edit.declare_group(config.clone()));
            declared.map(|()| config).map_err(|error| refusal(error.into()))
        };
        self.brokers.iter().map(|broker| Ok((broker, plan(broker)?))).collect()
    }

    /// Also describes a group that does not exist, as one without members or topics.
    pub(crate) fn describe_group(&self, name: &Name) -> GroupInfo {
        let topics = self.topics_of_group(name);
        let mut summary = GroupSummary { name: name.to_string(), ..GroupSummary::default() };
        let mut members = BTreeMap::new();
        for broker in self.brokers.iter() {
            add_to_summary(&mut summary, broker, name, &topics);
            let Some(online) = broker.online_group(name) else { continue };
            summary.broadcast = online.broadcast;
            summary.style = Some(match online.style {
                broker::ConsumeStyle::Pull => ConsumeStyle::Pull,
                broker::ConsumeStyle::Push => ConsumeStyle::Push,
                broker::ConsumeStyle::Pop => ConsumeStyle::Pop,
            });
            let mut namesakes = BTreeMap::new();
            for member in online.members.values() {
                let turn =
                    *namesakes.entry(&member.client_id).and_modify(|turn| *turn += 1).or_insert(0);
                members.insert(
                    (member.client_id.clone(), turn),
                    describe_member(broker, name, member),
                );
            }
        }
        let queues: Vec<_> = topics.iter().flat_map(|topic| self.lag(name, topic)).collect();
        let own_topics = topics.iter().filter(|it| names::group_of_retry_topic(it).is_none());
        summary.topics = own_topics.map(Name::to_string).collect();
        summary.online = members.len() as u32;
        summary.lag = queues.iter().map(|queue| queue.lag).sum();
        GroupInfo { summary, members: members.into_values().collect(), queues }
    }

    pub(crate) fn lag(&self, group: &Name, topic: &Name) -> Vec<QueueLag> {
        self.brokers.iter().flat_map(|broker| lag(broker, group, topic)).collect()
    }
}

fn add_to_summary(
    summary: &mut GroupSummary,
    broker: &Broker,
    name: &Name,
    topics: &BTreeSet<Name>,
) {
    if let Some(config) = broker.find_group(name) {
        summary.fifo = config.consume_message_orderly;
        summary.max_retries = config.max_retries();
        summary.enabled = config.consume_enable;
    }
    summary.dead_letters += count_messages(broker, &names::dead_letter_topic(name));
    for topic in topics {
        summary.rate += broker.delivery_rate(name, topic, RATE_WINDOW);
    }
}

fn describe_member(broker: &Broker, group: &str, member: &broker::Member) -> Member {
    let own =
        member.subscriptions.iter().filter(|it| names::group_of_retry_topic(&it.topic).is_none());
    let describe = |subscription: &broker::Subscription| Subscription {
        topic: subscription.topic.to_string(),
        expression: subscription.filter.expression().into(),
        sql: subscription.filter.is_sql(),
    };
    let (queues, _) = broker.lite_client(group, &member.client_id).unwrap_or_default();
    let lite_topic =
        |queue: &Name| names::split_lite_queue(queue).map_or("*", |(_, name)| name).into();
    Member {
        client_id: member.client_id.to_string(),
        subscriptions: own.map(describe).collect(),
        lite_topics: queues.iter().map(lite_topic).collect(),
    }
}

fn lag(broker: &Broker, group: &Name, topic: &Name) -> Vec<QueueLag> {
    let of_queue = |progress: broker::QueueProgress| {
        let reader = progress.reader.and_then(|peer| broker.client_id(peer));
        QueueLag {
            topic: topic.to_string(),
            broker: broker.name().to_string(),
            queue: progress.queue_id,
            max_offset: progress.range.max,
            committed: progress.committed,
            lag: progress.lag,
            in_flight: progress.in_flight,
            client_id: reader.as_deref().map(String::from),
        }
    };
    broker.progress(group, topic).into_iter().map(of_queue).collect()
}
