//! Listing, creating, purging and deleting topics.

use std::collections::BTreeMap;

use minimq_broker::{AUTO_CREATED_QUEUES, Broker, QueueRange};
use minimq_model::{Millis, Name, Permission, TopicConfig, names};
use minimq_text::text;

use crate::error::{invalid, refusal};
use crate::names::page_of_names;
use crate::types::{
    Listing, Page, QueueInfo, Topic, TopicInfo, TopicOnBroker, TopicSummary, TopicType,
};
use crate::{Control, Result};

pub(crate) const RATE_WINDOW: Millis = 10_000;

impl Control {
    pub fn topics(&self, listing: &Listing) -> Result<Page<TopicSummary>> {
        // Once for all topics, as asking each for its groups would go through all groups each time.
        let mut readers = BTreeMap::<Name, Vec<String>>::new();
        for group in self.group_names(true) {
            for topic in self.topics_of_group(&group) {
                readers.entry(topic).or_default().push(group.to_string());
            }
        }
        page_of_names(self.topic_names(listing.system), listing, |name| {
            self.summarize_topic(name, readers.remove(name).unwrap_or_default())
        })
    }

    pub fn topic(&self, name: &str) -> Result<TopicInfo> {
        let routed = self.namesrv.route(name).map(|route| route.queues).unwrap_or_default();
        let on_broker = |broker: &Broker| {
            let config = broker.routed_topic(name)?;
            let describe = |(queue, range): (u32, QueueRange)| QueueInfo {
                queue,
                min_offset: range.min,
                max_offset: range.max,
            };
            Some(TopicOnBroker {
                broker: broker.name().to_string(),
                routed: routed.iter().any(|queues| *queues.broker_name == **broker.name()),
                readable: config.perm.allows(Permission::READ),
                writable: config.perm.allows(Permission::WRITE),
                queues: broker.ranges(name).into_iter().map(describe).collect(),
            })
        };
        let brokers = self.hosts(name)?.into_iter().filter_map(on_broker).collect();
        let groups = self.groups_of_topic(name).iter().map(Name::to_string).collect();
        let lite_topics =
            self.brokers.iter().map(|broker| broker.lite_topic_count(name) as u64).sum();
        Ok(TopicInfo { summary: self.summarize_topic(name, groups), brokers, lite_topics })
    }

    /// Creates or updates a topic. A reset undoes this, unlike [`seed`](Self::seed).
    pub fn put_topic(&self, topic: impl Into<Topic>) -> Result<TopicInfo> {
        let topic = topic.into();
        for (broker, config) in self.plan_topic(&topic)? {
            broker.edit(|_, edit| Ok(edit.declare_topic(config)?)).map_err(refusal)?;
        }
        self.topic(&topic.name)
    }

    /// Deletes a topic with its messages, and its groups' offsets.
    pub fn delete_topic(&self, name: &str) -> Result<()> {
        let delete = |broker: &Broker| broker.edit(|_, edit| Ok(edit.delete_topic(name)?));
        self.hosts(name)?.into_iter().try_for_each(delete).map_err(refusal)
    }

    /// Drops a topic's messages, timers and half messages. Its consumers get the next one sent.
    pub fn purge(&self, topic: &str) -> Result<()> {
        self.hosts(topic)?.into_iter().try_for_each(|broker| broker.purge(topic)).map_err(refusal)
    }

    /// The config that each broker is to have, which each has agreed to.
    pub(crate) fn plan_topic(&self, topic: &Topic) -> Result<Vec<(&Broker, TopicConfig)>> {
        names::check_topic(&topic.name).map_err(|problem| invalid("name", problem))?;
        if topic.queues == Some(0) {
            return Err(invalid("queues", text!("must be at least 1")));
        }
        let mut brokers: Vec<_> = self.brokers.with_topic(&topic.name).collect();
        if !topic.brokers.is_empty() {
            brokers = topic.brokers.iter().map(|name| self.broker(name)).collect::<Result<_>>()?;
        } else if brokers.is_empty() {
            brokers = self.brokers.iter().collect();
        }
        let plan = |broker: &Broker| {
            let config = updated(broker.find_topic(&topic.name), topic);
            let declared = broker.rehearse(|edit| edit.declare_topic(config.clone()));
            declared.map(|()| config).map_err(|error| refusal(error.into()))
        };
        brokers.into_iter().map(|broker| Ok((broker, plan(broker)?))).collect()
    }

    fn summarize_topic(&self, name: &str, groups: Vec<String>) -> TopicSummary {
        let mut summary = TopicSummary { name: name.into(), groups, ..TopicSummary::default() };
        for broker in self.brokers.iter() {
            let Some(config) = broker.find_topic(name) else { continue };
            summary.message_type =
                config.message_type().filter(|declared| *declared != TopicType::Unspecified);
            summary.queues += config.queue_count();
            summary.messages += count_messages(broker, name);
            summary.rate += broker.stored_rate(name, RATE_WINDOW);
        }
        summary
    }
}

pub(crate) fn count_messages(broker: &Broker, topic: &str) -> u64 {
    broker.ranges(topic).iter().map(|(_, range)| range.max - range.min).sum()
}

fn updated(current: Option<TopicConfig>, topic: &Topic) -> TopicConfig {
    let new = || TopicConfig::new(&*topic.name, AUTO_CREATED_QUEUES);
    let mut config = current.unwrap_or_else(new);
    if let Some(queues) = topic.queues {
        (config.read_queue_nums, config.write_queue_nums) = (queues, queues);
    }
    config.attributes.extend(topic.attributes.clone());
    if let Some(kind) = topic.message_type {
        config.attributes.insert(TopicConfig::MESSAGE_TYPE.into(), kind.name().into());
    }
    for (allowed, bit) in [(topic.readable, Permission::READ), (topic.writable, Permission::WRITE)]
    {
        config.perm = match allowed {
            Some(true) => Permission(config.perm.0 | bit.0),
            Some(false) => config.perm.without(bit),
            None => config.perm,
        };
    }
    config
}
