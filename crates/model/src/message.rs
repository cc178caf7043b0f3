//! A message as a producer sent it, and as the broker stored it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Millis, Name, Properties, properties as key};

/// Where a record is in a broker's log: RocketMQ's "physical offset". Never reused.
pub type Position = u64;

/// A message as its producer sent it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub topic: Name,
    pub properties: Properties,
    /// The bytes as sent: still compressed, if the producer compressed them.
    pub body: Bytes,
    pub compression: Option<Compression>,
    /// A number that belongs to the application.
    pub flag: i32,
    pub born_at: Millis,
    /// Always IPv4, because the C++ client cannot decode a record with any other host.
    pub born_host: SocketAddrV4,
    pub reconsume_times: u32,
}

impl Message {
    pub fn new(topic: impl Into<Name>, body: impl Into<Bytes>) -> Self {
        Self {
            topic: topic.into(),
            properties: Properties::default(),
            body: body.into(),
            compression: None,
            flag: 0,
            born_at: 0,
            born_host: SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0),
            reconsume_times: 0,
        }
    }

    /// The id that the producer gave, which stays the same through retries.
    pub fn id(&self) -> Option<&str> {
        self.properties.get(key::UNIQUE_ID)
    }

    pub fn tag(&self) -> Option<&str> {
        self.properties.get(key::TAG)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.properties.get(key::KEYS).unwrap_or_default();
        keys.split(' ').filter(|word| !word.is_empty())
    }

    /// Messages that have the same one go to the same queue.
    pub fn sharding_key(&self) -> Option<&str> {
        self.properties.get(key::LITE_TOPIC).or_else(|| self.properties.get(key::MESSAGE_GROUP))
    }

    /// The level that it asks to be delayed by, if any.
    pub fn delay_level(&self) -> Option<usize> {
        self.properties.parsed(key::DELAY_LEVEL).filter(|level| *level > 0)
    }

    /// The topic that the application knows: a retry or dead letter remembers where it came from.
    pub fn original_topic(&self) -> &str {
        let topic = self.properties.get(key::RETRY_TOPIC).unwrap_or(&self.topic);
        // After a pop's redelivery it names the topic that RocketMQ keeps those in.
        let popped = crate::names::group_of_retry_topic(topic).and_then(|rest| {
            rest.strip_prefix(self.properties.get(key::ORIGIN_GROUP)?)?.strip_prefix('_')
        });
        popped.unwrap_or(topic)
    }

    /// The type that the properties imply, in RocketMQ's order of precedence.
    pub fn message_type(&self) -> MessageType {
        let has = |name| self.properties.contains(name);
        if self.properties.is_true(key::TRANSACTION) {
            MessageType::Transaction
        } else if key::DELAYS.into_iter().any(has) {
            MessageType::Delay
        } else if has(key::MESSAGE_GROUP) {
            MessageType::Fifo
        } else if has(key::PRIORITY) {
            MessageType::Priority
        } else if has(key::LITE_TOPIC) {
            MessageType::Lite
        } else {
            MessageType::Normal
        }
    }
}

/// A host as a record can hold it: loopback stands in for an IPv6 address.
pub fn ipv4(address: SocketAddr) -> SocketAddrV4 {
    match address.ip().to_canonical() {
        IpAddr::V4(ip) => SocketAddrV4::new(ip, address.port()),
        IpAddr::V6(_) => SocketAddrV4::new(Ipv4Addr::LOCALHOST, address.port()),
    }
}

/// A message with its place in a broker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredMessage {
    pub message: Message,
    pub queue_id: u32,
    /// For a message that is held back, a serial number among the held ones.
    pub queue_offset: u64,
    pub position: Position,
    pub stored_at: Millis,
    /// The timer or half message that this record released.
    pub released_from: Option<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    Zlib,
    Lz4,
    Zstd,
}

/// The kind of a message, or the kind that a topic's `message.type` attribute declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TopicType)]
#[non_exhaustive]
pub enum MessageType {
    Normal,
    Fifo,
    Delay,
    Transaction,
    Priority,
    Lite,
    Mixed,
    /// Only `mqadmin` can declare this, and the controls show it as no type.
    #[doc(hidden)]
    #[serde(skip)]
    Unspecified,
}

#[doc(hidden)]
impl MessageType {
    pub const ALL: [Self; 8] = [
        Self::Unspecified,
        Self::Normal,
        Self::Fifo,
        Self::Delay,
        Self::Transaction,
        Self::Priority,
        Self::Lite,
        Self::Mixed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "UNSPECIFIED",
            Self::Normal => "NORMAL",
            Self::Fifo => "FIFO",
            Self::Delay => "DELAY",
            Self::Transaction => "TRANSACTION",
            Self::Priority => "PRIORITY",
            Self::Lite => "LITE",
            Self::Mixed => "MIXED",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}
