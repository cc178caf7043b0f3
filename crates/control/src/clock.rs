//! Advancing the clock: by a span, or from deadline to deadline while a wait goes on.

use std::time::{Duration, Instant};

use minimq_broker::{Broker, PendingKind, State};
use minimq_model::{Millis, names, wall_clock};

use crate::error::{millis, refusal};
use crate::types::{Condition, Wait};
use crate::{Control, Result};

/// How long, in real time, a jump waits for consumers that have messages to work on.
const PATIENCE_WITH_WORK: Duration = Duration::from_secs(10);
/// The same before a retry. There may be sixteen, and one that comes early disturbs nothing else.
const PATIENCE_BEFORE_RETRY: Duration = Duration::from_secs(2);
/// How long it waits for a commit, or for the acknowledgement of a popped message.
const PATIENCE_WITH_ANSWER: Duration = Duration::from_secs(1);
/// The same while waiting for a dead letter, when no acknowledgement is expected.
const PATIENCE_WITH_FAILURE: Duration = Duration::from_millis(150);

impl Control {
    /// Brings every deadline nearer: delays, retries, invisible times and transaction checks.
    /// Returns once those that are due have fired, in order.
    ///
    /// One call spends at most one retry of a message and one check of a transaction, because the
    /// next deadline is set only when the client has answered.
    pub fn advance(&self, by: Duration) -> Result<()> {
        self.brokers.advance(millis("by", by)?).map_err(refusal)
    }
}

/// Decides when a wait has given the clients their chance, and the clock may jump.
pub(crate) struct Jumper {
    group: Option<String>,
    patience_with_answer: Duration,
    /// The next deadline by the brokers' clock, and since when it has been the next.
    next: Option<(Millis, Instant)>,
    was_quiet: bool,
    advanced: Millis,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Deadline {
    /// By the brokers' clock.
    at: Millis,
    remaining: Millis,
    /// Whether a client could still forestall it.
    awaits_answer: bool,
    is_retry: bool,
}

impl Jumper {
    pub fn new(wait: &Wait) -> Self {
        let patience_with_answer = match wait.condition {
            Condition::DeadLettered => PATIENCE_WITH_FAILURE,
            _ => PATIENCE_WITH_ANSWER,
        };
        Self {
            group: wait.group.clone(),
            patience_with_answer,
            next: None,
            was_quiet: false,
            advanced: 0,
        }
    }

    pub fn advanced_ms(&self) -> u64 {
        self.advanced.unsigned_abs()
    }

    /// Jumps at the second quiet call in a row. The clients may have met the condition just before
    /// the first, and the caller's look in between finds that out.
    pub fn jump_if_quiet(&mut self, control: &Control) -> Result<()> {
        let deadlines = control.brokers.iter().filter_map(|broker| broker.inspect(next_deadline));
        let Some(deadline) = deadlines.min() else { return Ok(()) };
        let since = match self.next {
            Some((at, since)) if at == deadline.at => since,
            _ => self.next.insert((deadline.at, Instant::now())).1,
        };
        let patience = if deadline.is_retry { PATIENCE_BEFORE_RETRY } else { PATIENCE_WITH_WORK };
        let is_quiet = (!deadline.awaits_answer || since.elapsed() >= self.patience_with_answer)
            && (since.elapsed() >= patience || !self.has_work(control));
        if std::mem::replace(&mut self.was_quiet, is_quiet) && is_quiet {
            let span = deadline.remaining.max(0);
            control.brokers.advance(span).map_err(refusal)?;
            (self.advanced, self.next, self.was_quiet) = (self.advanced + span, None, false);
        }
        Ok(())
    }

    fn has_work(&self, control: &Control) -> bool {
        control.online_groups(self.group.as_deref()).iter().any(|group| {
            let hidden = |broker: &Broker| {
                broker.inspect(|state| {
                    state.hidden(wall_clock()).filter(|it| it.group() == group).count()
                })
            };
            let hidden: usize = control.brokers.iter().map(hidden).sum();
            control.describe_group(group).summary.lag > hidden as u64
        })
    }
}

fn next_deadline(state: &State) -> Option<Deadline> {
    let deadline = |due_at: Millis, awaits_answer, is_retry| Deadline {
        at: due_at.saturating_add(state.skipped()),
        remaining: due_at - wall_clock(),
        awaits_answer,
        is_retry,
    };
    let held = state.pending().next().map(|it| {
        let is_retry = names::group_of_retry_topic(&it.topic).is_some();
        deadline(it.due_at, it.kind != PendingKind::Timer, is_retry)
    });
    let popped = state.hidden(wall_clock()).min_by_key(|it| it.due_at);
    let popped = popped.map(|it| deadline(it.due_at, !state.is_handed_back(&it), true));
    held.into_iter().chain(popped).min()
}
