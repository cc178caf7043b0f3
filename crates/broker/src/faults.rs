//! Injected faults. They enter in the handle, so every protocol gets them and no rule knows.
//!
//! Chaos adds ordinary faults to the same table, each just as its message comes by.

mod chaos;
mod matching;
mod rule;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use minimq_model::{Message, Millis, Name, wall_clock};
use minimq_text::text;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use chaos::{Chaos, Trouble};
pub(crate) use matching::Target;
pub use rule::{ActiveFault, Fault, FaultKind, Operation};

use crate::{Error, Result};
use chaos::Dice;

const MAX_FAULTS: usize = 1_000;
const MAX_PLANNED: usize = MAX_FAULTS / 2;
const MAX_STRIKES: usize = 10_000;

/// The faults of a cluster. Its brokers share them, so that a count spans them all.
#[derive(Clone, Default)]
pub struct Faults(Arc<Shared>);

#[derive(Default)]
struct Shared {
    table: Mutex<Table>,
    /// Whether the table has a fault or a seed. Without one, no request takes its lock.
    is_armed: AtomicBool,
    removed: Notify,
    upheaval: Notify,
}

#[derive(Default)]
struct Table {
    /// Also those whose count is used up: they may still hold a reply back.
    all: Vec<Entry>,
    last_id: u64,
    chaos: Chaos,
    dice: Dice,
    /// Oldest first.
    strikes: VecDeque<Strike>,
    /// The rebalances and restarts that are yet to be carried out.
    upheavals: Vec<Upheaval>,
}

struct Entry {
    fault: ActiveFault,
    /// A test's list of faults, and its clearing of them, pass over these.
    is_chaos: bool,
}

/// A fault has met a message.
#[derive(Clone, Debug)]
pub struct Strike {
    pub at: Millis,
    pub fault: Fault,
    pub is_chaos: bool,
    pub topic: Name,
    pub group: Option<String>,
    pub message_id: String,
}

/// What takes longer than a request, and so is left to the cluster's owner.
#[derive(Clone, PartialEq)]
pub enum Upheaval {
    Rebalance { group: Name },
    Restart { broker: Name },
}

impl Faults {
    /// The injected ones that are in force.
    pub fn list(&self) -> Vec<ActiveFault> {
        self.0.table.lock().injected().filter(|fault| fault.is_in_force()).cloned().collect()
    }

    /// Also one that is used up, until it is removed.
    pub fn get(&self, id: u64) -> Option<ActiveFault> {
        self.0
            .table
            .lock()
            .all
            .iter()
            .find(|entry| entry.fault.id == id)
            .map(|entry| entry.fault.clone())
    }

    /// The id of a fault that keeps a group from reading a message on a broker. It spends no use.
    pub fn hindering(&self, broker: &str, group: &str, message: &Message) -> Option<u64> {
        let mut target = Target::reading(Operation::Receive, group, &message.topic);
        target.messages.push(message.clone());
        let hinders = |fault: &&ActiveFault| {
            fault.is_in_force()
                && fault.rule.kind.stands_in_the_way()
                && fault.rule.matches(broker, &target)
        };
        self.0.table.lock().injected().find(hinders).map(|fault| fault.id)
    }

    /// Ends a fault, and lets go of the replies that it holds back. Says whether it was in force.
    pub fn remove(&self, id: u64) -> bool {
        let removed =
            self.change(|table| table.all.extract_if(.., |entry| entry.fault.id == id).next());
        removed.is_some_and(|fault| fault.fault.is_in_force())
    }

    pub fn clear(&self) {
        self.change(|table| table.all.retain(|entry| entry.is_chaos));
    }

    pub fn chaos(&self) -> Chaos {
        self.0.table.lock().chaos.clone()
    }

    /// Forgets the trouble that there has been.
    pub fn set_chaos(&self, chaos: Chaos) -> Result<()> {
        check_plan(&chaos.plan)?;
        self.change(|table| {
            table.chaos = chaos;
            table.strikes.retain(|strike| !strike.is_chaos);
        });
        self.start_chaos_afresh();
        Ok(())
    }

    /// Adds a plan's faults, as trouble of chaos, until the next reset.
    pub fn pin(&self, plan: Vec<Fault>) -> Result<()> {
        check_plan(&plan)?;
        self.change(|table| plan.into_iter().try_for_each(|fault| table.add(fault, true).map(drop)))
            .ok_or_else(too_many)
    }

    /// Every message can meet its trouble again, as the next test's may look like the last one's.
    pub fn start_chaos_afresh(&self) {
        self.change(|table| {
            table.all.retain(|entry| !entry.is_chaos);
            (table.dice, table.upheavals) = Default::default();
            for fault in table.chaos.plan.clone() {
                table.add(fault, true);
            }
        });
    }

    pub fn strikes(&self, is_wanted: impl Fn(&Strike) -> bool) -> Vec<Strike> {
        self.0.table.lock().strikes.iter().filter(|strike| is_wanted(strike)).cloned().collect()
    }

    /// For one listener.
    pub async fn next_upheavals(&self) -> Vec<Upheaval> {
        self.0.upheaval.notified().await;
        std::mem::take(&mut self.0.table.lock().upheavals)
    }

    pub(crate) fn bring_about(&self, upheaval: Upheaval) {
        let upheavals = &mut self.0.table.lock().upheavals;
        if !upheavals.contains(&upheaval) {
            upheavals.push(upheaval);
            self.0.upheaval.notify_one();
        }
    }

    pub(crate) async fn removal(&self, id: u64) {
        loop {
            let removed = self.0.removed.notified();
            if self.get(id).is_none() {
                return;
            }
            removed.await;
        }
    }

    pub(crate) fn add(&self, rule: Fault) -> Result<ActiveFault> {
        check(&rule)?;
        self.change(|table| table.add(rule, false).map(|fault| fault.clone())).ok_or_else(too_many)
    }

    pub(crate) fn is_armed(&self) -> bool {
        self.0.is_armed.load(Relaxed)
    }

    pub(crate) fn look_at_messages(&self, on: Operation) -> bool {
        let looks = |Entry { fault, is_chaos }: &Entry| {
            fault.is_in_force()
                && fault.rule.on == on
                && (*is_chaos || fault.rule.is_narrowed_by_message())
        };
        self.is_armed() && {
            let table = self.0.table.lock();
            table.chaos.seed.is_some() && on != Operation::Heartbeat || table.all.iter().any(looks)
        }
    }

    /// Spends one use of the first fault that matches and whose kind is `wanted`.
    pub(crate) fn take(
        &self,
        broker: &str,
        target: &Target,
        wanted: impl Fn(FaultKind) -> bool,
    ) -> Option<ActiveFault> {
        self.is_armed().then(|| self.0.table.lock().take(broker, target, &wanted))?
    }

    fn change<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = self.0.table.lock();
        let result = change(&mut table);
        self.0.is_armed.store(!table.all.is_empty() || table.chaos.seed.is_some(), Relaxed);
        self.0.removed.notify_waiters();
        result
    }
}

fn check(fault: &Fault) -> Result<()> {
    fault.check().map_err(|problem| Error::InvalidRequest(problem.into()))
}

fn check_plan(plan: &[Fault]) -> Result<()> {
    match plan.len() > MAX_PLANNED {
        true => Err(Error::LimitReached(text!("a plan has at most {MAX_PLANNED} faults"))),
        false => plan.iter().try_for_each(check),
    }
}

fn too_many() -> Error {
    Error::LimitReached(text!("{MAX_FAULTS} faults are active; clear some first"))
}

impl Table {
    fn injected(&self) -> impl Iterator<Item = &ActiveFault> {
        self.all.iter().filter(|entry| !entry.is_chaos).map(|entry| &entry.fault)
    }

    /// `None` if there is no room.
    fn add(&mut self, rule: Fault, is_chaos: bool) -> Option<&mut ActiveFault> {
        if self.all.len() >= MAX_FAULTS {
            let spent = |entry: &Entry| !entry.fault.is_in_force();
            let of_chaos = self.all.iter().position(|entry| entry.is_chaos && spent(entry));
            self.all.remove(of_chaos.or_else(|| self.all.iter().position(spent))?);
        }
        self.last_id += 1;
        self.all.push(Entry { fault: ActiveFault { id: self.last_id, rule, hits: 0 }, is_chaos });
        self.all.last_mut().map(|entry| &mut entry.fault)
    }

    fn take(
        &mut self,
        broker: &str,
        target: &Target,
        wanted: &dyn Fn(FaultKind) -> bool,
    ) -> Option<ActiveFault> {
        let fits = |Entry { fault, is_chaos }: &Entry| {
            // A plan is about messages, and an empty poll would use it up.
            let is_idle =
                *is_chaos && fault.rule.kind == FaultKind::Slow && target.messages.is_empty();
            fault.is_in_force()
                && !is_idle
                && wanted(fault.rule.kind)
                && fault.rule.matches(broker, target)
        };
        let index = self.all.iter().position(fits).or_else(|| {
            let thrown = self.dice.throw(&self.chaos, target, wanted)?;
            self.add(thrown, true)?;
            Some(self.all.len() - 1)
        })?;
        let Entry { fault, is_chaos } = &mut self.all[index];
        fault.hits = fault.hits.saturating_add(1);
        tracing::debug!("{broker}: injected {:?} into {:?}", fault.rule.kind, target.on);
        if let Some(message) = target.messages.iter().find(|message| fault.rule.concerns(message)) {
            self.strikes.drain(..self.strikes.len().saturating_sub(MAX_STRIKES - 1));
            self.strikes.push_back(Strike {
                at: wall_clock(),
                fault: fault.rule.clone(),
                is_chaos: *is_chaos,
                topic: message.topic.clone(),
                group: target.group.filter(|_| target.on.is_a_consumer_s()).map(String::from),
                message_id: message.id().unwrap_or_default().into(),
            });
        }
        Some(fault.clone())
    }
}
