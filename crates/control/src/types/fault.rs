//! Failures to inject.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Makes clients' requests fail. The controls' own sends are spared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Fault {
    pub on: Operation,
    #[serde(rename = "fault")]
    pub kind: FaultKind,
    pub topic: Option<String>,
    /// A consumer group, or for a send the producer group.
    pub group: Option<String>,
    pub broker: Option<String>,
    /// How many requests fail. Without a number, all do until the fault is cleared.
    pub times: Option<u32>,
    /// How late a `slow` request is answered.
    #[serde(default, with = "super::duration")]
    #[schema(value_type = Option<String>)]
    pub delay: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Operation {
    Send,
    /// A pull or a pop.
    Receive,
    /// An acknowledgement, a change of invisible time, or an offset commit.
    Ack,
    /// A consumer hands a message back, for a retry or as a dead letter.
    SendBack,
    EndTransaction,
    Heartbeat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    Busy,
    /// No permission.
    Refused,
    DiskFull,
    /// The request takes effect, and is answered `delay` later.
    Slow,
    /// The request takes effect and is never answered.
    NoReply,
    /// The message is stored, and the producer is told `FLUSH_DISK_TIMEOUT`.
    FlushDiskTimeout,
    /// The message is stored, and the producer is told `SLAVE_NOT_AVAILABLE`.
    SlaveNotAvailable,
    /// What a receive delivers is delivered once more.
    Duplicate,
    /// The connection is dropped before the request takes effect.
    Disconnect,
}

impl Fault {
    pub fn new(on: Operation, kind: FaultKind) -> Self {
        Self { on, kind, topic: None, group: None, broker: None, times: None, delay: None }
    }

    pub fn topic(self, topic: impl Into<String>) -> Self {
        Self { topic: Some(topic.into()), ..self }
    }

    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    pub fn broker(self, broker: impl Into<String>) -> Self {
        Self { broker: Some(broker.into()), ..self }
    }

    pub fn times(self, times: u32) -> Self {
        Self { times: Some(times), ..self }
    }

    pub fn delay(self, delay: Duration) -> Self {
        Self { delay: Some(delay), ..self }
    }
}

/// A fault that is in force. One with a count goes when that is used up.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct ActiveFault {
    pub id: u64,
    pub rule: Fault,
    /// How many requests it has failed.
    pub hits: u32,
}
