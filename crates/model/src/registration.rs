//! What a broker tells a name server.

use serde::{Deserialize, Serialize};

use crate::{Millis, Name, TopicConfig};

/// How often a broker registers again.
pub const REGISTRATION_PERIOD: Millis = 30_000;

/// Identifies one state of a metadata table, so that a name server can tell whether it is current.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DataVersion {
    pub counter: i64,
    pub state_version: i64,
    pub timestamp: Millis,
}

impl DataVersion {
    /// The version after one change at `now`.
    #[must_use]
    pub fn next(self, now: Millis) -> Self {
        Self { counter: self.counter.saturating_add(1), timestamp: now, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokerIdentity {
    pub cluster: Name,
    pub name: Name,
    /// 0 is the master; the others are slaves.
    pub id: i64,
    pub address: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registration {
    pub broker: BrokerIdentity,
    pub ha_address: String,
    /// Every topic, or only those that changed: a registration never removes one.
    pub topics: Vec<TopicConfig>,
    pub data_version: DataVersion,
    pub filter_servers: Vec<String>,
    /// How long the broker may stay silent, if not for the default time.
    pub heartbeat_timeout: Option<Millis>,
    /// Whether a slave stands in for a missing master, for reads. RocketMQ 4 does not say.
    pub has_acting_master: Option<bool>,
}
