//! Long polls. Waiting is trying again: there is no second way for a message to be delivered.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use minimq_model::{Millis, Name, wall_clock};
use minimq_store::Record;
use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;
use tokio::time::{Instant, timeout_at};

use super::Broker;
use crate::faults::Target;
use crate::rules::{Attempt, Outcome};
use crate::state::Wake;
use crate::{ActiveFault, Error, FaultKind, Operation, Result, State};

/// Longer than any client waits for a reply.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(600);

/// By topic, and by queue for the polls that read only one.
#[derive(Default)]
pub(super) struct Waiters(HashMap<Name, HashMap<Option<u32>, Arc<Notify>>>);

impl Waiters {
    fn subscribe(&mut self, topic: &Name, queue_id: Option<u32>) -> OwnedNotified {
        self.0
            .entry(topic.clone())
            .or_default()
            .entry(queue_id)
            .or_default()
            .clone()
            .notified_owned()
    }

    pub fn wake(&mut self, wake: &Wake) {
        let notify = |waiter: Arc<Notify>| waiter.notify_waiters();
        match wake {
            Wake::Queue(topic, queue_id) => {
                if let Some(queues) = self.0.get_mut(topic) {
                    [Some(*queue_id), None]
                        .iter()
                        .filter_map(|key| queues.remove(key))
                        .for_each(notify);
                }
            }
            Wake::Topic(topic) => {
                self.0.remove(topic).into_iter().flat_map(HashMap::into_values).for_each(notify)
            }
            Wake::All => {
                self.0.drain().flat_map(|(_, queues)| queues.into_values()).for_each(notify)
            }
        }
    }
}

/// What a poll comes back with.
pub(super) trait Reply {
    fn records(&self) -> impl Iterator<Item = &Record>;
}

impl Broker {
    /// Tries a read until it is done. The read is told whether it may still wait.
    pub(super) async fn poll<T: Reply>(
        &self,
        (group, topic, queue_id): (&Name, &Name, Option<u32>),
        wait: Duration,
        mut read: impl FnMut(&mut State, bool, Millis) -> Outcome<Attempt<T>>,
    ) -> Result<T> {
        let deadline = Instant::now() + wait.min(MAX_WAIT);
        let target = || Target::reading(Operation::Receive, group, topic);
        let mut fault: Option<ActiveFault> = None;
        loop {
            // On every try, so that a fault also reaches the polls that were held before it.
            fault = match fault.filter(|fault| self.0.faults.get(fault.id).is_some()) {
                Some(fault) if self.is_running() => Some(fault),
                _ => self.intercept(&target())?,
            };
            let may_wait = Instant::now() < deadline;
            let (attempt, woken) = self.complete(|guarded, now| {
                let attempt = read(&mut guarded.state, may_wait, now)?;
                let is_miss =
                    !matches!(&attempt, Attempt::Done(read) if read.records().next().is_some());
                guarded.state.stats.pace.count_read(is_miss, now, wall_clock());
                // Under the same lock as the read, or a message could slip in between.
                let woken = matches!(attempt, Attempt::Wait(_))
                    .then(|| guarded.waiters.subscribe(topic, queue_id));
                Ok((attempt, woken))
            })?;
            match (attempt, woken) {
                (Attempt::Done(reply), _) => {
                    let Some(fault) = fault.take().or_else(|| self.fault_for(target(), &reply))
                    else {
                        return Ok(reply);
                    };
                    // A reply that is lost is kept: its client would otherwise sit out its whole
                    // timeout, long after the fault has gone.
                    let is_removed = Box::pin(self.outlast(&fault)).await;
                    if !is_removed && fault.rule.kind == FaultKind::NoReply {
                        return Err(Error::NoReply);
                    }
                    let is_kept = |record: &Record| {
                        self.inspect(|state| state.log().record_at(record.position()).is_some())
                    };
                    if reply.records().all(is_kept) {
                        return Ok(reply);
                    }
                }
                (Attempt::Wait(at_most), Some(woken)) => {
                    let span =
                        at_most.map_or(MAX_WAIT, |span| Duration::from_millis(span.max(1) as u64));
                    let _ =
                        timeout_at(deadline.min(Instant::now() + span.min(MAX_WAIT)), woken).await;
                }
                _ => tokio::task::yield_now().await,
            }
        }
    }

    /// A fault with a key or a tag can strike only once the messages are known.
    fn fault_for(&self, target: Target, reply: &impl Reply) -> Option<ActiveFault> {
        let target = self.about_records(target, |_| reply.records().cloned().collect());
        let holds_back = |kind| matches!(kind, FaultKind::Slow | FaultKind::NoReply);
        (!target.messages.is_empty()).then(|| self.take_fault(&target, holds_back))?
    }
}
