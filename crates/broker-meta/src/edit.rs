//! Checking a metadata change, and applying it once it is durable.

use std::collections::{BTreeMap, BTreeSet};

use minimq_acl::User;
use minimq_model::{Attributes, GroupConfig, Millis, Name, Settings, TopicConfig, names};

use crate::keys::Key;
use crate::table::Staged;
use crate::{Batch, ConsumeMode, ConsumerOffsets, MetaError, Metadata, SubscriptionGroupManager};

const MAX_USERS: usize = 10_000;

/// Collects checked changes. If one is refused, the caller drops the edit and nothing has changed.
pub struct Edit<'a> {
    metadata: &'a Metadata,
    settings: &'a Settings,
    now: Millis,
    change: Change,
}

/// Changes that take effect together. Valid until the next [`Metadata::apply`].
pub struct Change {
    topics: Staged<TopicConfig>,
    groups: Staged<GroupConfig>,
    groups_losing_offsets: BTreeSet<Name>,
    topics_losing_offsets: BTreeSet<Name>,
    consume_modes: BTreeMap<(Name, Name), Option<ConsumeMode>>,
    settings: BTreeMap<String, String>,
    users: BTreeMap<String, Option<User>>,
    batch: Batch,
}

impl Metadata {
    pub fn edit<'a>(&'a self, settings: &'a Settings, now: Millis) -> Edit<'a> {
        let change = Change {
            topics: self.topics.table.stage(),
            groups: self.groups.table.stage(),
            groups_losing_offsets: BTreeSet::new(),
            topics_losing_offsets: BTreeSet::new(),
            consume_modes: BTreeMap::new(),
            settings: BTreeMap::new(),
            users: BTreeMap::new(),
            batch: Batch::new(),
        };
        Edit { metadata: self, settings, now, change }
    }

    pub fn apply(&mut self, change: Change) {
        // Looked up again, since a group may have committed while the change went to the disk.
        for (group, topic) in change.lost_offsets(&self.offsets) {
            self.offsets.remove(&group, &topic);
        }
        self.topics.table.apply(change.topics);
        self.groups.table.apply(change.groups);
        self.updated_settings.extend(change.settings);
        for (name, user) in change.users {
            match user {
                Some(user) => self.users.insert(name, user.into()),
                None => self.users.remove(&name),
            };
        }
        for (key, mode) in change.consume_modes {
            match mode {
                Some(mode) => self.consume_modes.insert(key, mode),
                None => self.consume_modes.remove(&key),
            };
        }
    }
}

impl Edit<'_> {
    pub fn topic(&self, name: &str) -> Option<&TopicConfig> {
        self.change.topics.get(&self.metadata.topics.table, name)
    }

    pub fn group(&self, name: &str) -> Option<&GroupConfig> {
        self.change.groups.get(&self.metadata.groups.table, name)
    }

    /// Creates or updates a topic. The keys of its attributes carry a sign.
    pub fn update_topic(&mut self, update: TopicConfig) -> Result<(), MetaError> {
        let (topics, current) = (&self.metadata.topics, self.topic(&update.topic_name));
        // RocketMQ compares first, so a topic with attributes always counts as changed.
        let is_repeat = current == Some(&update);
        let topic = topics.updated(current, update, self.settings)?;
        if is_repeat {
            return Ok(());
        }
        self.change.topics.put(&topics.table, "topics", (topic.topic_name.clone(), topic), self.now)
    }

    /// Makes a topic exactly `wanted`, and is no change if it already is.
    pub fn declare_topic(&mut self, mut wanted: TopicConfig) -> Result<(), MetaError> {
        let current = self.topic(&wanted.topic_name);
        if current == Some(&wanted) {
            return Ok(());
        }
        wanted.attributes = difference(current.map(|it| &it.attributes), &wanted.attributes);
        self.update_topic(wanted)
    }

    /// Takes the topic's consumer offsets with it.
    pub fn delete_topic(&mut self, name: &str) -> Result<(), MetaError> {
        self.metadata.topics.check_changeable(name)?;
        self.change.topics.delete(&self.metadata.topics.table, name, self.now);
        self.delete_offsets_in(&name.into());
        Ok(())
    }

    pub fn delete_offsets_in(&mut self, topic: &Name) {
        self.change.topics_losing_offsets.insert(topic.clone());
    }

    /// For a change that alters every route, though no topic's config.
    pub fn raise_topics_version(&mut self) {
        self.change.topics.raise_version(self.now);
    }

    /// Creates or updates a group. The keys of its attributes carry a sign.
    pub fn update_group(&mut self, update: GroupConfig) -> Result<(), MetaError> {
        let group = SubscriptionGroupManager::updated(self.group(&update.group_name), update)?;
        let table = &self.metadata.groups.table;
        self.change.groups.put(table, "groups", (group.group_name.clone(), group), self.now)
    }

    /// Makes a group exactly `wanted`, and is no change if it already is.
    pub fn declare_group(&mut self, mut wanted: GroupConfig) -> Result<(), MetaError> {
        let current = self.group(&wanted.group_name);
        if current == Some(&wanted) {
            return Ok(());
        }
        wanted.attributes = difference(current.map(|it| &it.attributes), &wanted.attributes);
        self.update_group(wanted)
    }

    pub fn delete_group(&mut self, name: &str, with_offsets: bool) {
        let is_lite = self.group(name).is_some_and(|group| group.lite_parent().is_some());
        self.change.groups.delete(&self.metadata.groups.table, name, self.now);
        if with_offsets || is_lite {
            self.change.groups_losing_offsets.insert(name.into());
        }
    }

    pub fn delete_consume_modes(&mut self) {
        let pairs = self.metadata.consume_modes.keys();
        self.change.consume_modes.extend(pairs.map(|pair| (pair.clone(), None)));
    }

    pub fn set_consume_mode(
        &mut self,
        group: Name,
        topic: Name,
        mode: ConsumeMode,
    ) -> Result<(), MetaError> {
        names::check_group(&group)?;
        names::check_topic(&topic)?;
        self.change.consume_modes.insert((group, topic), Some(mode));
        Ok(())
    }

    /// `key` is one of [`Settings::KEYS`].
    pub fn remember_setting(&mut self, key: &str, value: &str) {
        self.change.settings.insert(key.into(), value.into());
    }

    /// `None` deletes the user, and its policies with it.
    pub fn set_user(&mut self, name: &str, user: Option<User>) -> Result<(), MetaError> {
        let users = &self.metadata.users;
        if user.is_some() && users.len() >= MAX_USERS && !users.contains_key(name) {
            return Err(MetaError::LimitReached { what: "users", limit: MAX_USERS });
        }
        if users.get(name).map(AsRef::as_ref) != user.as_ref() {
            self.change.users.insert(name.into(), user);
        }
        Ok(())
    }

    pub fn finish(self) -> Change {
        let Self { metadata, mut change, .. } = self;
        let mut batch = Batch::new();
        change.topics.write_to(&mut batch, Key::Topic, Key::TopicsVersion);
        change.groups.write_to(&mut batch, Key::Group, Key::GroupsVersion);
        // In the same batch, or a crash would leave old offsets to a topic that is made again.
        for (group, topic) in change.lost_offsets(&metadata.offsets) {
            batch.extend(Key::offsets_in(&group, &topic).map(|prefix| (prefix, None)));
        }
        for ((group, topic), mode) in &change.consume_modes {
            batch.push(Key::ConsumeMode { group, topic }.entry(mode.as_ref()));
        }
        batch.extend(
            change.settings.iter().map(|(key, value)| Key::Setting(key).entry(Some(value))),
        );
        batch.extend(change.users.iter().map(|(name, user)| Key::User(name).entry(user.as_ref())));
        change.batch = batch;
        change
    }
}

impl Change {
    /// Empty if nothing changes.
    pub fn batch(&self) -> &Batch {
        &self.batch
    }

    /// Each changed topic with its new config, or `None` if it is deleted.
    pub fn topics(&self) -> impl Iterator<Item = (&Name, Option<&TopicConfig>)> {
        self.topics.entries.iter().map(|(name, topic)| (name, topic.as_ref()))
    }

    /// Each changed group with its new config, or `None` if it is deleted.
    pub fn groups(&self) -> impl Iterator<Item = (&Name, Option<&GroupConfig>)> {
        self.groups.entries.iter().map(|(name, group)| (name, group.as_ref()))
    }

    pub fn deleted_topics(&self) -> impl Iterator<Item = &Name> {
        self.topics().filter(|(_, topic)| topic.is_none()).map(|(name, _)| name)
    }

    pub fn topics_losing_offsets(&self) -> impl Iterator<Item = &Name> {
        self.topics_losing_offsets.iter()
    }

    pub fn groups_losing_offsets(&self) -> impl Iterator<Item = &Name> {
        self.groups_losing_offsets.iter()
    }

    /// By group and topic.
    fn lost_offsets(&self, offsets: &ConsumerOffsets) -> BTreeSet<(Name, Name)> {
        let mut lost = BTreeSet::new();
        let lite = self.topics_losing_offsets.iter().flat_map(|topic| offsets.lite_queues(topic));
        for topic in self.topics_losing_offsets.iter().chain(lite) {
            lost.extend(offsets.groups_of_topic(topic).map(|group| (group.clone(), topic.clone())));
        }
        for group in &self.groups_losing_offsets {
            lost.extend(offsets.topics_of_group(group).map(|topic| (group.clone(), topic.clone())));
        }
        lost
    }
}

/// The signed update that turns `current` into `wanted`.
fn difference(current: Option<&Attributes>, wanted: &Attributes) -> Attributes {
    let none = Attributes::new();
    let current = current.unwrap_or(&none);
    let set = wanted.iter().filter(|(key, value)| current.get(*key) != Some(value));
    let removed = current.keys().filter(|key| !wanted.contains_key(*key));
    set.map(|(key, value)| (format!("+{key}"), value.clone()))
        .chain(removed.map(|key| (format!("-{key}"), String::new())))
        .collect()
}
