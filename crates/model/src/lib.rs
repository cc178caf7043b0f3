//! The names, messages, metadata and settings that every part of minimq shares.

mod advertised;
mod body;
pub mod duration;
mod group;
mod mapping;
mod message;
pub mod names;
pub mod properties;
mod refusals;
mod registration;
pub mod settings;
mod topic;
mod version;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

pub use advertised::{Advertised, dialable};
pub use body::UnreadableBody;
pub use group::{
    CustomizedRetry, ExponentialRetry, GroupConfig, RetryKind, RetryPolicy, SimpleSubscription,
};
pub use mapping::{LOGICAL_BROKER_PREFIX, QueueMapping, Stay};
pub use message::{Compression, Message, MessageType, Position, StoredMessage, ipv4};
pub use properties::Properties;
pub use refusals::RefusalLog;
pub use registration::{BrokerIdentity, DataVersion, REGISTRATION_PERIOD, Registration};
pub use settings::Settings;
pub use topic::{Permission, TopicConfig};
pub use version::version_name;

/// The name of a topic, group, broker or client. Cheap to clone.
pub type Name = Arc<str>;

/// Attributes of a topic or group. In an update the keys carry a sign: `+k` sets, `-k` removes.
pub type Attributes = BTreeMap<String, String>;

/// A span of milliseconds, or an instant as milliseconds since the Unix epoch.
pub type Millis = i64;

/// The time that clients see, too.
pub fn wall_clock() -> Millis {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    since_epoch.map_or(0, |span| span.as_millis() as Millis)
}

/// Java's `String.hashCode`, by which RocketMQ indexes tags and places message groups.
pub fn java_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}
