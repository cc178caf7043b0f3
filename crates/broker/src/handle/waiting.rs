//! Long polls. Waiting is trying again: there is no second way for a message to be delivered.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use minimq_model::{Millis, Name};
use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;
use tokio::time::{Instant, timeout_at};

use super::Broker;
use crate::faults::Target;
use crate::rules::{Attempt, Outcome};
use crate::state::Wake;
use crate::{Error, Fault, Operation, Result, State};

/// Longer than any client waits for a reply.
const MAX_WAIT: Duration = Duration::from_secs(600);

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

impl Broker {
    /// Tries a read until it is done. The read is told whether it may still wait.
    pub(super) async fn poll<T>(
        &self,
        (group, topic, queue_id): (&Name, &Name, Option<u32>),
        wait: Duration,
        mut read: impl FnMut(&mut State, bool, Millis) -> Outcome<Attempt<T>>,
    ) -> Result<T> {
        let deadline = Instant::now() + wait.min(MAX_WAIT);
        let mut loses_reply = false;
        loop {
            // On every try, so that a fault also reaches the polls that were held before it.
            match self.intercept(Target::reading(Operation::Receive, group, topic))? {
                Some(Fault::NoReply) => loses_reply = true,
                Some(Fault::Slow(delay)) => tokio::time::sleep(delay).await,
                _ => {}
            }
            let may_wait = Instant::now() < deadline;
            let (attempt, woken) = self.complete(|guarded, now| {
                let attempt = read(&mut guarded.state, may_wait, now)?;
                // Under the same lock as the read, or a message could slip in between.
                let woken = matches!(attempt, Attempt::Wait(_))
                    .then(|| guarded.waiters.subscribe(topic, queue_id));
                Ok((attempt, woken))
            })?;
            match (attempt, woken) {
                (Attempt::Done(_), _) if loses_reply => return Err(Error::NoReply),
                (Attempt::Done(result), _) => return Ok(result),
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
}
