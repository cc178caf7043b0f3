//! What is created on demand, and what follows from a change of metadata.

use minimq_broker_meta::Change;
use minimq_model::{GroupConfig, Millis, Name, Permission, Settings, TopicConfig, names};

use super::{Halt, Outcome};
use crate::state::Wake;
use crate::{Error, Leniency, State};

/// What every client asks for when its first send creates a topic.
pub const AUTO_CREATED_QUEUES: u32 = 4;

impl State {
    /// A topic as routes show it: no more readable or writable than its broker.
    pub fn advertised(&self, topic: &TopicConfig) -> TopicConfig {
        match self.settings.permission {
            all if all.allows(Permission::READ_WRITE) => topic.clone(),
            some => TopicConfig { perm: Permission(topic.perm.0 & some.0), ..topic.clone() },
        }
    }

    /// The group's config, which is created first where the broker allows that.
    pub(crate) fn need_group(&self, group: &Name) -> Outcome<&GroupConfig> {
        if let Some(config) = self.stored.meta.groups.get(group) {
            return Ok(config);
        }
        names::check_group(group)?;
        let always_exists = group.starts_with(names::SYSTEM_GROUP_PREFIX)
            || names::is_light(group) && self.reads_light_queues();
        match self.settings.auto_create_groups || always_exists {
            true => Err(Halt::NeedsGroup(GroupConfig::new(group.clone()).into())),
            false => Err(Error::GroupNotFound(group.clone()).into()),
        }
    }

    /// A retry or dead-letter topic, which is created whatever `autoCreateTopicEnable` says.
    pub(crate) fn need_topic(&self, topic: &Name, queues: u32) -> Outcome<&TopicConfig> {
        let create = || Halt::NeedsTopic(TopicConfig::new(topic.clone(), queues).into());
        self.stored.meta.topics.get(topic).ok_or_else(create)
    }

    /// What `topic` will be once it is first used, if it is missing and would be created then.
    pub(crate) fn future_topic(&self, topic: &Name) -> Option<TopicConfig> {
        let topics = &self.stored.meta.topics;
        if topics.get(topic).is_some()
            || topics.is_system(topic)
            || names::check_topic(topic).is_err()
            || names::is_light(topic) && self.reads_light_queues()
        {
            return None;
        }
        if self.live.deleted_topics.contains(topic) {
            return None;
        }
        match names::group_of_retry_topic(topic).map(|group| self.group(group)) {
            Some(Ok(group)) => {
                Some(TopicConfig::new(topic.clone(), group.retry_queue_nums.try_into().ok()?))
            }
            Some(Err(_)) => {
                self.settings.auto_create_groups.then(|| TopicConfig::new(topic.clone(), 1))
            }
            None => topics.inherit(topic, names::DEFAULT_TOPIC, AUTO_CREATED_QUEUES),
        }
    }

    pub(crate) fn create_for_route_query(&mut self, topic: &Name) -> Outcome<TopicConfig> {
        names::check_topic(topic)?;
        match self.future_topic(topic) {
            Some(config) if self.lenient(Leniency::TopicOnRouteQuery, topic) => {
                Err(Halt::NeedsTopic(config.into()))
            }
            _ => Ok(self.advertised(self.topic(topic)?)),
        }
    }

    /// Whether `group` is waiting for a topic that its first send will create, which it may then
    /// read as if it were empty.
    pub(crate) fn awaits_topic(&mut self, group: &str, topic: &Name) -> bool {
        self.future_topic(topic).is_some()
            && self.subscription(group, topic).is_some()
            && self.lenient(Leniency::ConsumerBeforeTopic, topic)
    }

    pub(crate) fn define_system_topics(&mut self) {
        let trace = self.settings.trace_topic.unwrap_or(!self.strict);
        self.stored.meta.topics.define_system_topics(
            &self.cluster,
            &self.name,
            &self.settings,
            trace,
        );
        if !self.strict || self.has_abandoned() {
            self.stored.meta.topics.define_abandoned_topic();
        }
    }

    pub(crate) fn apply_settings(&mut self, settings: Settings, now: Millis) {
        self.settings = settings.into();
        self.define_system_topics();
        self.chores.retention = Some(now);
        self.review_lite_expiry(0, now);
        self.effects.wakes.push(Wake::All);
    }

    /// Makes a durable change visible.
    pub(crate) fn apply_change(&mut self, change: Change, now: Millis) {
        for (topic, config) in change.topics() {
            match config {
                None => {
                    self.live.cursors.forget_topic(topic);
                    self.stats.forget_topic(topic);
                    self.types_sent.remove(topic);
                }
                Some(_) if !self.has_topic(topic) => {
                    self.stored.retired.remove(topic);
                    self.announce_topic(topic, now);
                }
                Some(config) if config.lite_expiry_minutes().is_some() => {
                    self.review_lite_expiry(0, now)
                }
                Some(_) => {}
            }
            self.effects.wakes.push(Wake::Topic(topic.clone()));
        }
        if change.groups().any(|(group, _)| self.group(group).is_ok()) {
            self.effects.wakes.push(Wake::All);
        }
        let loses_offsets = change
            .groups_losing_offsets()
            .any(|group| self.live.lite.of_group(group).next().is_some());
        for group in change.groups_losing_offsets() {
            self.live.cursors.forget_group(group);
            self.ledger.forget_group(group);
        }
        for (group, _) in change.groups().filter(|(_, config)| config.is_none()) {
            self.stats.delivered_by_group.forget_group(group);
        }
        self.stored.meta.apply(change);
        if loses_offsets {
            self.live.lite.open_afresh(&self.stored.log);
        }
        self.effects.novelty = true;
    }
}
