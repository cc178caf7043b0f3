//! Listing, creating, purging and deleting topics.

use std::collections::{BTreeMap, BTreeSet};

use minimq_broker::{Broker, State};
use minimq_model::{MessageType, Millis, Name, Permission, TopicConfig, names, wall_clock};

use crate::error::{invalid, missing, refusal};
use crate::types::{
    Listing, Page, QueueInfo, Topic, TopicInfo, TopicOnBroker, TopicSummary, TopicType,
};
use crate::{Control, Result};

/// What every client asks for when its first send creates a topic.
pub(crate) const DEFAULT_QUEUES: u32 = 4;
pub(crate) const RATE_WINDOW: Millis = 10_000;
const NAMES_PER_PAGE: usize = 1_000;

const TYPES: [(TopicType, MessageType); 7] = [
    (TopicType::Normal, MessageType::Normal),
    (TopicType::Fifo, MessageType::Fifo),
    (TopicType::Delay, MessageType::Delay),
    (TopicType::Transaction, MessageType::Transaction),
    (TopicType::Priority, MessageType::Priority),
    (TopicType::Lite, MessageType::Lite),
    (TopicType::Mixed, MessageType::Mixed),
];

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
        let on_broker = |state: &State| {
            let config = state.advertised(state.metadata().topics.get(name)?);
            let describe = |queue| {
                let range = state.log().range(name, queue);
                QueueInfo { queue, min_offset: range.min, max_offset: range.max }
            };
            Some(TopicOnBroker {
                broker: state.name.to_string(),
                routed: routed.iter().any(|queues| *queues.broker_name == *state.name),
                readable: config.perm.allows(Permission::READ),
                writable: config.perm.allows(Permission::WRITE),
                queues: (0..config.queue_count()).map(describe).collect(),
            })
        };
        let brokers =
            self.hosts(name)?.into_iter().filter_map(|it| it.inspect(on_broker)).collect();
        let groups = self.groups_of_topic(name).iter().map(Name::to_string).collect();
        Ok(TopicInfo { summary: self.summarize_topic(name, groups), brokers })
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
            return Err(invalid("queues", "must be at least 1"));
        }
        let mut brokers = self.brokers_with(&topic.name);
        if !topic.brokers.is_empty() {
            brokers = topic.brokers.iter().map(|name| self.broker(name)).collect::<Result<_>>()?;
        } else if brokers.is_empty() {
            brokers = self.brokers.iter().collect();
        }
        let plan = |state: &State| {
            let config = updated(state.metadata().topics.get(&topic.name), topic);
            state.metadata().edit(&state.settings, 0).declare_topic(config.clone())?;
            Ok(config)
        };
        brokers.into_iter().map(|it| Ok((it, it.inspect(plan).map_err(refusal)?))).collect()
    }

    /// The brokers that have a topic, which must exist.
    pub(crate) fn hosts(&self, topic: &str) -> Result<Vec<&Broker>> {
        let hosts = self.brokers_with(topic);
        match hosts.is_empty() {
            true => Err(missing("topic", topic, &self.topic_names(true))),
            false => Ok(hosts),
        }
    }

    pub(crate) fn brokers_with(&self, topic: &str) -> Vec<&Broker> {
        self.brokers.iter().filter(|it| it.inspect(|state| state.has_topic(topic))).collect()
    }

    pub(crate) fn topic_names(&self, system: bool) -> BTreeSet<Name> {
        self.union(|state| {
            let all = state.metadata().topics.iter().map(|topic| &topic.topic_name);
            all.filter(|name| system || is_application_topic(state, name)).cloned().collect()
        })
    }

    pub(crate) fn groups_of_topic(&self, topic: &str) -> BTreeSet<Name> {
        self.union(|state| state.groups_of_topic(topic))
    }

    pub(crate) fn union(&self, names: impl Fn(&State) -> BTreeSet<Name>) -> BTreeSet<Name> {
        self.brokers.iter().flat_map(|broker| broker.inspect(&names)).collect()
    }

    fn summarize_topic(&self, name: &str, groups: Vec<String>) -> TopicSummary {
        let mut summary = TopicSummary { name: name.into(), groups, ..TopicSummary::default() };
        for broker in self.brokers.iter() {
            broker.inspect(|state| {
                let Some(config) = state.metadata().topics.get(name) else { return };
                let declared = TYPES.iter().find(|(_, it)| Some(*it) == config.message_type());
                let meter = state.stats.stored_by_topic.get(name);
                summary.message_type = declared.map(|(kind, _)| *kind);
                summary.queues += config.queue_count();
                summary.messages += count_messages(state, name);
                summary.rate += meter.map_or(0.0, |it| it.rate(RATE_WINDOW, wall_clock()));
            });
        }
        summary
    }
}

/// Neither RocketMQ's own, nor a retry or dead-letter topic.
pub(crate) fn is_application_topic(state: &State, topic: &str) -> bool {
    !state.metadata().topics.is_system(topic) && names::group_of_topic(topic).is_none()
}

pub(crate) fn count_messages(state: &State, topic: &str) -> u64 {
    let queues = state.metadata().topics.get(topic).map_or(0, TopicConfig::queue_count);
    (0..queues).map(|queue| state.log().range(topic, queue)).map(|it| it.max - it.min).sum()
}

pub(crate) fn page_of_names<T>(
    mut names: BTreeSet<Name>,
    listing: &Listing,
    describe: impl FnMut(&Name) -> T,
) -> Result<Page<T>> {
    let limit = listing.limit.unwrap_or(NAMES_PER_PAGE);
    if limit == 0 {
        return Err(invalid("limit", "must be at least 1"));
    }
    if let Some(filter) = listing.filter.as_deref().map(str::to_lowercase) {
        names.retain(|name| name.to_lowercase().contains(&filter));
    }
    let mut rest = names.iter().filter(|name| Some(&***name) > listing.cursor.as_deref());
    let shown: Vec<_> = rest.by_ref().take(limit).collect();
    Ok(Page {
        next: rest.next().and(shown.last()).map(|name| name.to_string()),
        items: shown.into_iter().map(describe).collect(),
        total: Some(names.len() as u64),
    })
}

fn updated(current: Option<&TopicConfig>, topic: &Topic) -> TopicConfig {
    let new = || TopicConfig::new(&*topic.name, DEFAULT_QUEUES);
    let mut config = current.cloned().unwrap_or_else(new);
    if let Some(queues) = topic.queues {
        (config.read_queue_nums, config.write_queue_nums) = (queues, queues);
    }
    if let Some((_, kind)) = TYPES.iter().find(|(it, _)| Some(*it) == topic.message_type) {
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
