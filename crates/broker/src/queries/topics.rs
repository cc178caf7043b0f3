//! Topics, and what they are used for.

use std::collections::{BTreeMap, BTreeSet};

use minimq_broker_meta::TopicConfigManager;
use minimq_model::{DataVersion, MessageType, Name, QueueMapping, TopicConfig};
use minimq_store::QueueRange;

use crate::{Broker, Result};

impl Broker {
    /// The error names the nearest topic that exists.
    pub fn topic(&self, topic: &str) -> Result<TopicConfig> {
        self.state().topic(topic).cloned()
    }

    pub fn find_topic(&self, topic: &str) -> Option<TopicConfig> {
        self.state().find_topic(topic).cloned()
    }

    /// The topic as routes show it.
    pub fn routed_topic(&self, topic: &str) -> Option<TopicConfig> {
        self.state().routed_topic(topic)
    }

    /// Reads the mapping of a static topic. `None` for any other.
    pub fn with_mapping<T>(&self, topic: &str, read: impl FnOnce(&QueueMapping) -> T) -> Option<T> {
        self.state().find_topic(topic)?.mapping.as_deref().map(read)
    }

    pub fn topic_table(&self) -> (Vec<TopicConfig>, DataVersion) {
        let state = self.state();
        let topics = &state.metadata().topics;
        (topics.iter().cloned().collect(), topics.data_version())
    }

    /// All, or only the application's.
    pub fn topic_names(&self, all: bool) -> BTreeSet<Name> {
        let state = self.state();
        let names = state.metadata().topics.iter().map(|topic| &topic.topic_name);
        names.filter(|name| all || state.is_application_topic(name)).cloned().collect()
    }

    pub fn system_topics(&self) -> Vec<Name> {
        let state = self.state();
        let topics = &state.metadata().topics;
        let names = topics.iter().map(|topic| &topic.topic_name);
        let reserved = TopicConfigManager::RESERVED;
        let all =
            names.filter(|name| topics.is_system(name)).cloned().chain(reserved.map(Name::from));
        BTreeSet::from_iter(all).into_iter().collect()
    }

    /// Those of the application that were sent to, read or subscribed to.
    pub fn used_topics(&self) -> BTreeSet<Name> {
        let (groups, state) = (self.used_groups(), self.state());
        let written = state.log().queues().map(|(topic, ..)| topic.clone());
        let held = state.log().held().map(|held| held.topic.clone());
        let read = groups.iter().flat_map(|group| state.topics_of_group(group));
        written.chain(held).chain(read).filter(|topic| state.is_application_topic(topic)).collect()
    }

    /// Each queue of a topic, with its offsets. A missing topic has none.
    pub fn ranges(&self, topic: &str) -> Vec<(u32, QueueRange)> {
        self.state().ranges(topic).collect()
    }

    /// The types of message that clients have sent to it.
    pub fn types_sent_to(&self, topic: &str) -> BTreeSet<MessageType> {
        self.state().types_sent.get(topic).cloned().unwrap_or_default()
    }

    /// The same for each topic of the application.
    pub fn types_sent(&self) -> BTreeMap<Name, BTreeSet<MessageType>> {
        let state = self.state();
        let mut types = state.types_sent.clone();
        types.retain(|topic, _| state.is_application_topic(topic));
        types
    }

    /// The `sysFlag` of a topic and that of a group, which a pull's reply repeats.
    pub fn sys_flags(&self, topic: &str, group: &str) -> (Option<i32>, Option<i32>) {
        let state = self.state();
        let of_topic = state.find_topic(topic).map(|config| config.topic_sys_flag);
        (of_topic, state.group(group).ok().map(|config| config.group_sys_flag))
    }
}
