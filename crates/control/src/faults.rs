//! Injecting faults, and stopping brokers.

use minimq_broker as broker;
use minimq_model::Name;

use crate::error::{check_names, invalid, millis, refusal};
use crate::types::{ActiveFault, Error, ErrorKind, Fault, FaultKind, Operation};
use crate::{Control, Result};

impl Control {
    /// Makes clients' requests fail, as they would on a real broker.
    pub fn inject(&self, fault: Fault) -> Result<ActiveFault> {
        check_names(fault.topic.as_deref(), None)?;
        fault.broker.as_deref().map(|name| self.broker(name)).transpose()?;
        if fault.times == Some(0) {
            return Err(invalid("times", "must be at least 1"));
        }
        let name = |text: &Option<String>| text.as_deref().map(Name::from);
        let rule = broker::FaultRule {
            on: operation(fault.on),
            fault: effect(&fault)?,
            topic: name(&fault.topic),
            group: name(&fault.group),
            broker: name(&fault.broker),
            times: fault.times,
        };
        self.brokers.inject(rule).map(describe).map_err(|error| refusal(error).within("fault"))
    }

    /// The faults that are in force.
    pub fn faults(&self) -> Vec<ActiveFault> {
        self.brokers.faults().list().into_iter().map(describe).collect()
    }

    pub fn remove_fault(&self, id: u64) -> Result<()> {
        match self.brokers.faults().remove(id) {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::NotFound, format!("fault {id} is not in force"))),
        }
    }

    pub fn clear_faults(&self) {
        self.brokers.faults().clear();
    }

    /// Closes the broker's connections, refuses new ones and takes it out of routes. It keeps its
    /// data.
    pub fn stop_broker(&self, name: &str) -> Result<()> {
        self.broker(name).map(|broker| broker.set_running(false))
    }

    pub fn start_broker(&self, name: &str) -> Result<()> {
        self.broker(name).map(|broker| broker.set_running(true))
    }
}

fn operation(on: Operation) -> broker::Operation {
    match on {
        Operation::Send => broker::Operation::Send,
        Operation::Receive => broker::Operation::Receive,
        Operation::Ack => broker::Operation::Ack,
        Operation::SendBack => broker::Operation::SendBack,
        Operation::EndTransaction => broker::Operation::EndTransaction,
        Operation::Heartbeat => broker::Operation::Heartbeat,
    }
}

fn effect(fault: &Fault) -> Result<broker::Fault> {
    Ok(match (fault.kind, fault.delay) {
        (FaultKind::Slow, Some(delay)) => {
            millis("delay", delay).map(|_| broker::Fault::Slow(delay))?
        }
        (FaultKind::Slow, None) => return Err(invalid("delay", "a slow fault needs one")),
        (_, Some(_)) => return Err(invalid("delay", "only a slow fault has one")),
        (FaultKind::Busy, _) => broker::Fault::Busy,
        (FaultKind::Refused, _) => broker::Fault::Refused,
        (FaultKind::DiskFull, _) => broker::Fault::DiskFull,
        (FaultKind::NoReply, _) => broker::Fault::NoReply,
        (FaultKind::FlushDiskTimeout, _) => broker::Fault::FlushDiskTimeout,
        (FaultKind::SlaveNotAvailable, _) => broker::Fault::SlaveNotAvailable,
        (FaultKind::Duplicate, _) => broker::Fault::Duplicate,
        (FaultKind::Disconnect, _) => broker::Fault::Disconnect,
    })
}

fn describe(broker::ActiveFault { id, rule, hits }: broker::ActiveFault) -> ActiveFault {
    let on = match rule.on {
        broker::Operation::Send => Operation::Send,
        broker::Operation::Receive => Operation::Receive,
        broker::Operation::Ack => Operation::Ack,
        broker::Operation::SendBack => Operation::SendBack,
        broker::Operation::EndTransaction => Operation::EndTransaction,
        broker::Operation::Heartbeat => Operation::Heartbeat,
    };
    let (kind, delay) = match rule.fault {
        broker::Fault::Slow(delay) => (FaultKind::Slow, Some(delay)),
        broker::Fault::Busy => (FaultKind::Busy, None),
        broker::Fault::Refused => (FaultKind::Refused, None),
        broker::Fault::DiskFull => (FaultKind::DiskFull, None),
        broker::Fault::NoReply => (FaultKind::NoReply, None),
        broker::Fault::FlushDiskTimeout => (FaultKind::FlushDiskTimeout, None),
        broker::Fault::SlaveNotAvailable => (FaultKind::SlaveNotAvailable, None),
        broker::Fault::Duplicate => (FaultKind::Duplicate, None),
        broker::Fault::Disconnect => (FaultKind::Disconnect, None),
    };
    let [topic, group, broker] =
        [rule.topic, rule.group, rule.broker].map(|name| name.as_deref().map(String::from));
    ActiveFault {
        id,
        rule: Fault { on, kind, topic, group, broker, times: rule.times, delay },
        hits,
    }
}
