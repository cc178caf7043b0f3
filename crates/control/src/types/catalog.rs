//! Topics and groups.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{NewMessage, TopicType};

/// A topic to create or update. What is left out keeps its value, or gets RocketMQ's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Topic {
    pub name: String,
    /// How many queues it has on each of its brokers. A new topic gets 4.
    pub queues: Option<u32>,
    /// gRPC clients may send only this type. A topic without one takes all.
    #[serde(rename = "type")]
    pub message_type: Option<TopicType>,
    pub readable: Option<bool>,
    pub writable: Option<bool>,
    /// The brokers to create or update it on. Without any: those that have it, or else all.
    #[serde(default)]
    pub brokers: Vec<String>,
    /// RocketMQ's, such as `lite.topic.expiration`. The others stay.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, String>,
}

impl Topic {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn queues(self, queues: u32) -> Self {
        Self { queues: Some(queues), ..self }
    }

    pub fn message_type(self, message_type: TopicType) -> Self {
        Self { message_type: Some(message_type), ..self }
    }

    pub fn attribute(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }
}

impl From<&str> for Topic {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

/// A consumer group to create or update on every broker. What is left out keeps its value, or
/// gets RocketMQ's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Group {
    pub name: String,
    /// Whether popping consumers, such as the gRPC SDKs, get messages in order.
    pub fifo: Option<bool>,
    /// Retries before a message is a dead letter. Remoting push consumers bring their own number.
    pub max_retries: Option<u32>,
    /// Whether its members may consume.
    pub enabled: Option<bool>,
    /// RocketMQ's, such as `lite.bind.topic`. The others stay.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, String>,
}

impl Group {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn fifo(self, fifo: bool) -> Self {
        Self { fifo: Some(fifo), ..self }
    }

    pub fn max_retries(self, max_retries: u32) -> Self {
        Self { max_retries: Some(max_retries), ..self }
    }

    pub fn attribute(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }
}

impl From<&str> for Group {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

/// The state that a cluster starts with, and that a reset returns to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Seed {
    #[serde(default)]
    pub topics: Vec<Topic>,
    #[serde(default)]
    pub groups: Vec<Group>,
    #[serde(default)]
    pub messages: Vec<NewMessage>,
    #[doc(hidden)]
    #[serde(skip)]
    pub sources: Sources,
}

/// Where the entries of a seed were declared, for a refusal to point at: each one's list, and a
/// place such as `minimq.toml:7`.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Sources(pub Vec<(&'static str, String)>);

impl Sources {
    pub(crate) fn of(&self, list: &str, index: usize) -> String {
        let place = self.0.iter().filter(|(name, _)| *name == list).nth(index);
        place.map_or_else(|| format!("{list}[{index}]"), |(_, place)| place.clone())
    }
}

/// A seed that has only moved to other lines is the same seed.
impl PartialEq for Sources {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Which topics or groups to list, in order of name.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct Listing {
    /// Text that the name contains, in any case.
    pub filter: Option<String>,
    /// Also list RocketMQ's own, and the retry and dead-letter topics.
    #[serde(default)]
    #[param(required = false)]
    pub system: bool,
    /// 1000 unless given.
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct TopicSummary {
    pub name: String,
    #[serde(rename = "type")]
    pub message_type: Option<TopicType>,
    /// On all brokers together.
    pub queues: u32,
    /// How many are in its queues now.
    pub messages: u64,
    /// Messages stored a second, over the last ten seconds.
    pub rate: f64,
    /// The groups that subscribe to it or have offsets for it.
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct TopicInfo {
    #[serde(flatten)]
    pub summary: TopicSummary,
    pub brokers: Vec<TopicOnBroker>,
    /// How many lite topics it has now.
    #[serde(default)]
    pub lite_topics: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct TopicOnBroker {
    pub broker: String,
    /// Whether the name server hands this broker out for the topic.
    pub routed: bool,
    pub readable: bool,
    pub writable: bool,
    pub queues: Vec<QueueInfo>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct QueueInfo {
    pub queue: u32,
    /// The offset of the oldest message.
    pub min_offset: u64,
    /// The offset that the next message gets.
    pub max_offset: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct GroupSummary {
    pub name: String,
    pub fifo: bool,
    pub max_retries: u32,
    pub enabled: bool,
    /// Absent while no member is online.
    pub style: Option<ConsumeStyle>,
    /// Broadcast consumers keep their own offsets, so their lag is what was not yet delivered.
    pub broadcast: bool,
    /// How many members are online.
    pub online: u32,
    /// The topics that it subscribes to or has offsets for, its retry topic aside.
    pub topics: Vec<String>,
    /// The messages that it has not committed or acknowledged.
    pub lag: u64,
    pub dead_letters: u64,
    /// Messages delivered a second, over the last ten seconds.
    pub rate: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConsumeStyle {
    /// The application asks for messages: pull, lite pull and simple consumers.
    Pull,
    /// A listener is called.
    Push,
    /// A listener is called, and the client pops.
    Pop,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct GroupInfo {
    #[serde(flatten)]
    pub summary: GroupSummary,
    pub members: Vec<Member>,
    pub queues: Vec<QueueLag>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Member {
    pub client_id: String,
    pub subscriptions: Vec<Subscription>,
    /// The lite topics that it subscribes to, or `*` for all.
    #[serde(default)]
    pub lite_topics: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Subscription {
    pub topic: String,
    /// Tags, such as `paid || shipped` or `*`, or an SQL92 condition.
    pub expression: String,
    pub sql: bool,
}

/// A group's place in one queue.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct QueueLag {
    pub topic: String,
    pub broker: String,
    pub queue: u32,
    pub max_offset: u64,
    /// The group is done with every message below this.
    pub committed: Option<u64>,
    pub lag: u64,
    /// The part of the lag that consumers have been handed.
    pub in_flight: u64,
    /// The connected client that read the queue last.
    pub client_id: Option<String>,
}

/// Moves a group in a topic. Members that are online follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ResetOffsets {
    pub topic: String,
    pub to: ResetTo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResetTo {
    /// The oldest message.
    Start,
    /// Past the newest message.
    End,
    /// The first message stored at or after this time, in milliseconds since the Unix epoch.
    Time(i64),
}

impl ResetOffsets {
    pub fn new(topic: impl Into<String>, to: ResetTo) -> Self {
        Self { topic: topic.into(), to }
    }
}
