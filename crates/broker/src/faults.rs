//! Injected faults. They enter in the handle, so every protocol gets them and no rule knows.

use std::sync::Arc;
use std::time::Duration;

use minimq_model::{Name, names};
use parking_lot::Mutex;

use crate::{Error, Result};

const MAX_FAULTS: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Send,
    /// A pull or a pop.
    Receive,
    /// An ack, a change of invisible time, or an offset commit.
    Ack,
    /// A consumer hands a message back, for a retry or as a dead letter.
    SendBack,
    EndTransaction,
    Heartbeat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Busy,
    Refused,
    DiskFull,
    /// The request takes effect, and is answered this much later.
    Slow(Duration),
    /// The request takes effect and is never answered.
    NoReply,
    /// The message is stored, and the producer is told that it may not be durable.
    FlushDiskTimeout,
    SlaveNotAvailable,
    /// What a receive delivers is delivered once more.
    Duplicate,
    /// The connection is dropped before the request takes effect.
    Disconnect,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FaultRule {
    pub on: Operation,
    pub fault: Fault,
    /// Each of these three narrows the rule, where given.
    pub topic: Option<Name>,
    pub group: Option<Name>,
    pub broker: Option<Name>,
    /// How many requests fail; without a number, all until the rule is removed.
    pub times: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActiveFault {
    pub id: u64,
    pub rule: FaultRule,
    pub hits: u32,
}

/// What a request is about, to match rules against.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub on: Operation,
    pub topic: Option<&'a str>,
    pub group: Option<&'a str>,
}

impl<'a> Target<'a> {
    /// A request of a group that reads a topic.
    pub fn reading(on: Operation, group: &'a str, topic: &'a str) -> Self {
        Self { on, topic: Some(topic), group: Some(group) }
    }
}

/// The faults of a cluster. Its brokers share them, so that a count spans them all.
#[derive(Clone, Default)]
pub struct Faults(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    active: Vec<ActiveFault>,
    last_id: u64,
}

impl Faults {
    pub fn list(&self) -> Vec<ActiveFault> {
        self.0.lock().active.clone()
    }

    /// The id of a fault that keeps a group from reading a topic on a broker. It spends no use.
    pub fn hindering(&self, broker: &str, group: &str, topic: &str) -> Option<u64> {
        let target = Target::reading(Operation::Receive, group, topic);
        let hinders =
            |rule: &FaultRule| rule.fault != Fault::Duplicate && rule.matches(broker, target);
        self.0.lock().active.iter().find(|it| hinders(&it.rule)).map(|it| it.id)
    }

    /// Whether there was such a rule.
    pub fn remove(&self, id: u64) -> bool {
        self.0.lock().active.extract_if(.., |fault| fault.id == id).count() > 0
    }

    pub fn clear(&self) {
        self.0.lock().active.clear();
    }

    pub(crate) fn add(&self, rule: FaultRule) -> Result<ActiveFault> {
        rule.check().map_err(|problem| Error::InvalidRequest(problem.into()))?;
        let mut table = self.0.lock();
        if table.active.len() >= MAX_FAULTS {
            return Err(Error::LimitReached(format!(
                "{MAX_FAULTS} faults are active; clear some first"
            )));
        }
        table.last_id += 1;
        let fault = ActiveFault { id: table.last_id, rule, hits: 0 };
        table.active.push(fault.clone());
        Ok(fault)
    }

    /// Spends one use of the first rule that matches and whose fault is `wanted`.
    pub(crate) fn take(
        &self,
        broker: &str,
        target: Target,
        wanted: impl Fn(Fault) -> bool,
    ) -> Option<Fault> {
        let active = &mut self.0.lock().active;
        let index = active
            .iter()
            .position(|it| it.rule.matches(broker, target) && wanted(it.rule.fault))?;
        let found = &mut active[index];
        found.hits = found.hits.saturating_add(1);
        let fault = found.rule.fault;
        if found.rule.times == Some(found.hits) {
            active.remove(index);
        }
        tracing::debug!("{broker}: injected {fault:?} into {:?}", target.on);
        Some(fault)
    }
}

impl FaultRule {
    fn check(&self) -> Result<(), &'static str> {
        use Operation::{Heartbeat, Receive, Send};
        match (self.fault, self.on) {
            _ if self.times == Some(0) => Err("times must be at least 1"),
            (_, Heartbeat) if self.topic.is_some() => Err("a heartbeat has no topic"),
            (Fault::FlushDiskTimeout | Fault::SlaveNotAvailable, on) if on != Send => {
                Err("this fault happens only on send")
            }
            (Fault::Duplicate, on) if on != Receive => Err("a duplicate happens only on receive"),
            (Fault::DiskFull, Receive | Heartbeat) => Err("a full disk fails only writes"),
            _ => Ok(()),
        }
    }

    fn matches(&self, broker: &str, target: Target) -> bool {
        let fits = |wanted: &Option<Name>, actual| wanted.is_none() || wanted.as_deref() == actual;
        // Clients send traces in the background, which would use up a count meant for the test.
        let is_stray_trace = self.topic.is_none() && target.topic == Some(names::TRACE_TOPIC);
        self.on == target.on
            && !is_stray_trace
            && fits(&self.broker, Some(broker))
            && fits(&self.topic, target.topic)
            && fits(&self.group, target.group)
    }
}
