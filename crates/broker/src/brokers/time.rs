//! The cluster's one clock: moving it by a span, or from deadline to deadline.
//!
//! A run that skips time must end as it would have in real time. So the clock jumps only while no
//! client is at work, and a jump takes no time from a consumer that has a message.

use std::collections::HashMap;
use std::time::Duration;

use minimq_model::{Millis, Name, Position, wall_clock};

use crate::account::unfinished::unfinished;
use crate::rules::filter::Reading;
use crate::{Broker, Brokers, Business, Custody, Result, Scope, State, Unfinished};

/// How long, in real time, a jump waits for one piece of work that makes no progress.
const PATIENCE_WITH_WORK: Millis = 10_000;
/// The same for an application that has to poll, and may not be doing so.
const PATIENCE_WITH_POLLING: Millis = 2_000;
/// The same for a producer that says nothing while it does not know.
const PATIENCE_WITH_CHECK: Millis = 1_000;

impl Brokers {
    /// Brings every deadline nearer by `span`, and returns once those that are due have fired.
    pub fn advance(&self, span: Millis) -> Result<()> {
        let skipped =
            self.change(|states| states.iter_mut().try_for_each(|state| state.skip(span)));
        skipped.and(self.fire_timers())
    }

    /// How far the clock has been advanced in all. Each broker stores its deadlines from an origin
    /// of its own, as it may have joined later, and they only ever move together.
    pub fn skipped(&self) -> Millis {
        self.view(|states| states.iter().map(|state| state.clock.skipped).max().unwrap_or(0))
    }

    /// At one instant, so that a timer which is set while others fire cannot come due, too.
    fn fire_timers(&self) -> Result<()> {
        let now = wall_clock();
        self.iter().for_each(|broker| broker.fire_timers(now));
        self.iter().try_for_each(Broker::expire_lite_topics)
    }
}

/// Moves the clock to the next deadline whenever the clients have had their chance.
pub struct Skipper {
    /// If given, it jumps only while something here is waiting for the clock.
    goal: Option<Scope>,
    patience: Millis,
    /// Since when each piece of work has been there.
    work: HashMap<Work, Millis>,
    was_quiet: bool,
    skipped: Millis,
}

/// Broker, group, message and attempt.
type Work = (Name, Option<Name>, Option<Position>, u32);

impl Skipper {
    /// Whatever else is stuck, half of `timeout` is left for jumping.
    pub fn new(goal: Option<Scope>, timeout: Duration) -> Self {
        let half = (timeout / 2).as_millis().try_into().unwrap_or(Millis::MAX);
        let patience = PATIENCE_WITH_WORK.min(half);
        Self { goal, patience, work: HashMap::new(), was_quiet: false, skipped: 0 }
    }

    pub fn skipped(&self) -> Millis {
        self.skipped
    }

    /// Jumps at the second quiet call in a row. The clients may have met the caller's condition
    /// just before the first, and its look in between finds that out.
    pub fn step(&mut self, brokers: &Brokers) -> Result<()> {
        let has_jumped = brokers.change(|states| {
            let now = wall_clock();
            let span =
                self.next_jump(&states.iter().map(|state| &**state).collect::<Vec<_>>(), now);
            let was_quiet = std::mem::replace(&mut self.was_quiet, span.is_some());
            let Some(span) = span.filter(|_| was_quiet) else { return Ok(false) };
            for state in states {
                state.spare_workers(span, now);
                state.skip(span)?;
            }
            (self.skipped, self.was_quiet) = (self.skipped.saturating_add(span), false);
            Ok::<_, crate::Error>(true)
        })?;
        if has_jumped { brokers.fire_timers() } else { Ok(()) }
    }

    fn next_jump(&mut self, states: &[&State], now: Millis) -> Option<Millis> {
        let (mut work, mut is_quiet) = (HashMap::new(), true);
        for unfinished in unfinished(states, &Scope::Cluster, now) {
            let Some((patience, attempt)) = self.patience_with(&unfinished.business) else {
                continue;
            };
            let key = (unfinished.broker, unfinished.group, unfinished.position, attempt);
            let since = self.work.get(&key).copied().unwrap_or(now);
            is_quiet &= now - since >= patience.min(self.patience);
            work.insert(key, since);
        }
        self.work = work;
        let is_of_use = |goal| unfinished(states, goal, now).iter().any(awaits_clock);
        if !is_quiet || !self.goal.as_ref().is_none_or(is_of_use) {
            return None;
        }
        let next = states.iter().filter_map(|state| state.next_deadline(now)).min()?;
        Some(next.saturating_sub(now).max(0))
    }

    /// `None` if no client is at work on it. Otherwise also which attempt that is.
    fn patience_with(&self, business: &Business) -> Option<(Millis, u32)> {
        Some(match *business {
            Business::Retry | Business::Timer | Business::Unknowable { .. } => return None,
            Business::Popped { custody: Custody::HandedBack | Custody::Abandoned, .. } => {
                return None;
            }
            Business::Popped { custody: Custody::Returned, attempts } => {
                (PATIENCE_WITH_POLLING, 2 * attempts + 1)
            }
            Business::Popped { attempts, .. } => (self.patience, 2 * attempts),
            Business::Lag { has_listener: false, .. } => (PATIENCE_WITH_POLLING, 0),
            Business::Transaction { checks: 0, is_deciding: true } => (self.patience, 0),
            Business::Transaction { checks, .. } => (PATIENCE_WITH_CHECK, checks),
            Business::Lag { .. } | Business::Duplicate | Business::Unreported { .. } => {
                (self.patience, 0)
            }
        })
    }
}

fn awaits_clock(unfinished: &Unfinished) -> bool {
    match unfinished.business {
        Business::Popped { custody, .. } => {
            matches!(custody, Custody::HandedBack | Custody::Abandoned)
        }
        Business::Retry | Business::Transaction { .. } => true,
        _ => false,
    }
}

impl State {
    /// By the wall clock, of the deadlines that no consumer is working against.
    fn next_deadline(&self, now: Millis) -> Option<Millis> {
        let popped =
            self.stored.meta.offsets.iter().flat_map(|(group, topic, queue_id, progress)| {
                let queue = Reading { group, topic, queue_id, client: None };
                progress
                    .in_flight
                    .iter()
                    .map(move |(offset, entry)| (entry, self.custody(queue, offset, entry, now)))
            });
        let echoes = self.ledger.iter().flat_map(|((group, ..), book)| {
            let entries = book.echoes.values().map(|echo| &echo.entry);
            entries.map(move |entry| (entry, self.custody_of_unanswered(group, entry, now)))
        });
        let left_alone = popped
            .chain(echoes)
            .filter(|(entry, custody)| !custody.is_unanswered() && !self.has_returned(entry, now));
        let returns = left_alone.map(|(entry, _)| self.clock.to_wall(entry.visible_at));
        returns.chain(self.pending().next().map(|held| held.due_at)).min()
    }
}
