//! Which faults make sense, and which requests a fault is for.

use minimq_model::{Message, names};
use minimq_text::text;

use super::{ActiveFault, Fault, FaultKind, Operation};

/// What a request is about, to match faults against.
pub(crate) struct Target<'a> {
    pub on: Operation,
    pub topic: Option<&'a str>,
    pub group: Option<&'a str>,
    /// Looked up only while a fault or chaos wants to know.
    pub messages: Vec<Message>,
    /// Whether its client hears of a failure. If not, chaos would lose the message.
    pub is_answered: bool,
}

impl<'a> Target<'a> {
    pub fn new(on: Operation, topic: Option<&'a str>, group: Option<&'a str>) -> Self {
        Self { on, topic, group, messages: Vec::new(), is_answered: true }
    }

    /// A request of a group that reads a topic.
    pub fn reading(on: Operation, group: &'a str, topic: &'a str) -> Self {
        Self::new(on, Some(names::parent_or_self(topic)), Some(group))
    }
}

impl Operation {
    pub(super) fn is_a_consumer_s(self) -> bool {
        matches!(self, Self::Receive | Self::Ack | Self::SendBack)
    }
}

impl FaultKind {
    /// Whether it refuses a request or holds its reply back. The others change its outcome.
    pub(crate) fn stands_in_the_way(self) -> bool {
        use FaultKind::*;
        matches!(self, Busy | Refused | DiskFull | Slow | NoReply | Disconnect)
    }
}

impl ActiveFault {
    pub(super) fn is_in_force(&self) -> bool {
        self.rule.times != Some(self.hits)
    }
}

impl Fault {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        use FaultKind::*;
        use Operation::{Ack, EndTransaction, Heartbeat, Receive, Send};
        match (self.kind, self.on) {
            (_, Heartbeat) if self.topic.is_some() => Err(text!("a heartbeat has no topic")),
            (_, Heartbeat) if self.is_narrowed_by_message() => {
                Err(text!("a heartbeat has no key or tag"))
            }
            (
                FlushDiskTimeout | SlaveNotAvailable | Unacknowledged | EarlyCheck | EarlyTimer,
                on,
            ) if on != Send => Err(text!("this fault happens only on send")),
            (Duplicate, Receive | EndTransaction) | (Lost, Ack | EndTransaction) => Ok(()),
            (Duplicate, _) => Err(text!("a duplicate happens only on receive and end_transaction")),
            (Lost, _) => Err(text!("only an ack or an end_transaction can be lost")),
            (Rewind | LateDuplicate | Rebalance | Restart, on) if on != Receive => {
                Err(text!("this fault happens only on receive"))
            }
            (DiskFull, Receive | Heartbeat) => Err(text!("a full disk fails only writes")),
            (Busy | Refused | Disconnect, Receive) if self.is_narrowed_by_message() => Err(text!(
                "a receive is refused before it has a message, so busy, refused and disconnect take no \
                 key, tag or body there"
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn is_narrowed_by_message(&self) -> bool {
        self.key.is_some() || self.tag.is_some() || self.body.is_some() || self.body_crc.is_some()
    }

    pub(crate) fn concerns(&self, message: &Message) -> bool {
        self.key.as_deref().is_none_or(|key| message.keys().any(|own| own == key))
            && self.tag.as_deref().is_none_or(|tag| message.tag() == Some(tag))
            && self.body.as_ref().is_none_or(|body| body.as_bytes() == message.body)
            && self.body_crc.is_none_or(|crc| crc == crc32fast::hash(&message.body))
    }

    pub(super) fn matches(&self, broker: &str, target: &Target) -> bool {
        let fits =
            |wanted: &Option<String>, actual| wanted.is_none() || wanted.as_deref() == actual;
        // Clients send traces in the background, which would use up a count meant for the test.
        let is_stray_trace = self.topic.is_none() && target.topic == Some(names::TRACE_TOPIC);
        self.on == target.on
            && !is_stray_trace
            && fits(&self.broker, Some(broker))
            && fits(&self.topic, target.topic)
            && fits(&self.group, target.group)
            && (!self.is_narrowed_by_message()
                || target.messages.iter().any(|message| self.concerns(message)))
    }
}
