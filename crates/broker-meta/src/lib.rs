//! Topics, subscription groups, consumer offsets and users, persisted to sled.
//!
//! [`Metadata`] is a plain value that serves every read. A change takes three steps, so that the
//! disk is never touched under the broker's lock: an [`Edit`] checks it and yields a [`Change`],
//! [`MetaDb::commit`] writes that as one batch with its `DataVersion`, and [`Metadata::apply`]
//! makes it visible.

mod attributes;
mod db;
mod edit;
mod groups;
mod in_flight;
mod intent;
mod keys;
mod mapping;
mod offsets;
mod salvage;
mod table;
mod topics;

use std::collections::BTreeMap;
use std::sync::Arc;

use minimq_acl::User;
use minimq_model::Name;
use minimq_model::names::InvalidName;
use serde::{Deserialize, Serialize};

pub use db::{DbError, MetaDb};
pub use edit::{Change, Edit};
pub use groups::SubscriptionGroupManager;
pub use in_flight::{DeliveryId, InFlight, InFlightSet};
pub use intent::{Intent, Task};
pub use offsets::{ConsumerOffsets, OrderedBatch, Progress, Unsaved};
pub use topics::TopicConfigManager;

use keys::Key;

/// What [`MetaDb::commit`] takes: keys with their new value, or `None` to delete. Deleting a key
/// that ends in a slash deletes all that start with it.
pub type Batch = Vec<(String, Option<Vec<u8>>)>;

#[derive(Debug, thiserror::Error)]
pub enum MetaError {
    #[error(transparent)]
    InvalidName(#[from] InvalidName),
    #[error("{0} is conflict with system topic: those cannot be changed or deleted")]
    SystemTopic(Name),
    #[error("{0}")]
    InvalidConfig(String),
    #[error("{0}")]
    InvalidAttribute(String),
    #[error("a broker holds at most {limit} {what}; delete some first")]
    LimitReached { what: &'static str, limit: usize },
    #[error("the stored metadata entry {key:?} is damaged: {cause}")]
    Damaged { key: String, cause: String },
}

/// How the broker has a group's Java push consumers read a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConsumeMode {
    Pull,
    /// Each consumer also pops the queues of so many neighbours; 0 or less means all queues.
    Pop {
        shared_queues: i32,
    },
}

/// All of one broker's metadata.
#[derive(Default)]
pub struct Metadata {
    pub topics: TopicConfigManager,
    pub groups: SubscriptionGroupManager,
    pub offsets: ConsumerOffsets,
    /// What the last run had yet to finish.
    pub intent: Option<Intent>,
    /// By group and topic.
    consume_modes: BTreeMap<(Name, Name), ConsumeMode>,
    updated_settings: BTreeMap<String, String>,
    users: BTreeMap<String, Arc<User>>,
}

impl Metadata {
    /// Rebuilds the metadata from what [`MetaDb::open`] returned.
    pub fn load(stored: Vec<(String, Vec<u8>)>) -> Result<Self, MetaError> {
        let mut metadata = Self::default();
        for (key, value) in stored {
            let cause = match Key::parse(&key).map(|key| metadata.restore(key, &value)) {
                Some(Ok(())) => continue,
                Some(Err(error)) => error.to_string(),
                None => "no such key is ever written".into(),
            };
            return Err(MetaError::Damaged { key, cause });
        }
        Ok(metadata)
    }

    fn restore(&mut self, key: Key<'_>, value: &[u8]) -> serde_json::Result<()> {
        use serde_json::from_slice;
        match key {
            Key::Topic(name) => self.topics.table.insert(name.into(), from_slice(value)?),
            Key::Group(name) => self.groups.table.insert(name.into(), from_slice(value)?),
            Key::TopicsVersion => self.topics.table.version = from_slice(value)?,
            Key::GroupsVersion => self.groups.table.version = from_slice(value)?,
            Key::Offset { group, topic, queue_id } => {
                self.offsets.restore(group, topic, queue_id, from_slice(value)?);
            }
            Key::Popped { group, topic, queue_id, .. } => {
                self.offsets.restore_page(group, topic, queue_id, from_slice(value)?);
            }
            Key::Intent => self.intent = Some(from_slice(value)?),
            Key::ConsumeMode { group, topic } => {
                self.consume_modes.insert((group.into(), topic.into()), from_slice(value)?);
            }
            Key::User(name) => {
                self.users.insert(name.into(), from_slice(value)?);
            }
            Key::Setting(name) => {
                self.updated_settings.insert(name.into(), from_slice(value)?);
            }
        }
        Ok(())
    }

    pub fn consume_mode(&self, group: &Name, topic: &Name) -> Option<ConsumeMode> {
        self.consume_modes.get(&(group.clone(), topic.clone())).copied()
    }

    /// Group, topic and mode, for each that was set.
    pub fn consume_modes(&self) -> impl Iterator<Item = (Name, Name, ConsumeMode)> {
        self.consume_modes
            .iter()
            .map(|((group, topic), mode)| (group.clone(), topic.clone(), *mode))
    }

    /// By name.
    pub fn users(&self) -> &BTreeMap<String, Arc<User>> {
        &self.users
    }

    /// The settings that were changed while the broker ran.
    pub fn updated_settings(&self) -> &BTreeMap<String, String> {
        &self.updated_settings
    }
}

#[cfg(test)]
mod tests;
