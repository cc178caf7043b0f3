//! Delay levels, timer messages and recall. A delayed message is a held record with a timer.

use std::slice;

use base64::Engine;
use base64::prelude::{BASE64_URL_SAFE, BASE64_URL_SAFE_NO_PAD};
use minimq_model::{Message, Millis, Name, Position, StoredMessage, names, properties as key};
use minimq_store::{Held, Hold, Placement};

use super::send::illegal;
use crate::state::Wake;
use crate::{Error, Forbidden, Happening, Leniency, Result, State, Subject};

/// Timers and half messages together. Retention cannot drop them, so their number is bounded.
const MAX_HELD: usize = 5_000_000;
/// How many timers fire before others may have the lock.
const TIMERS_PER_STEP: usize = 256;
const RETRY_AFTER_FULL_DISK: Millis = 1_000;

/// A message that is stored, and not yet in its queue.
#[derive(Clone, Debug)]
pub struct Pending {
    pub position: Position,
    pub topic: Name,
    pub stored_at: Millis,
    /// By the wall clock, when it is delivered or next checked.
    pub due_at: Millis,
    pub kind: PendingKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PendingKind {
    Timer,
    Transaction { checks: u32 },
}

impl State {
    /// Soonest first.
    pub fn pending(&self) -> impl Iterator<Item = Pending> {
        self.stored.timers.iter().filter_map(|(_, position)| self.pending_at(*position))
    }

    /// The timers and half messages that are due after the one at `position`, or all if that is gone.
    pub fn pending_after(&self, position: Position) -> impl Iterator<Item = Pending> {
        let due = self.pending_at(position).map(|it| self.clock.read(it.due_at));
        let later =
            self.stored.timers.range((due.unwrap_or(Millis::MIN), position.saturating_add(1))..);
        later.filter_map(|(_, position)| self.pending_at(*position))
    }

    /// The half messages that were stored after `position`, oldest first.
    pub fn transactions_after(&self, position: Position) -> impl Iterator<Item = Pending> {
        let later = self.stored.transactions.range(position.saturating_add(1)..);
        later.filter_map(|(position, _)| self.pending_at(*position))
    }

    pub fn pending_at(&self, position: Position) -> Option<Pending> {
        let held = self.log().held_at(position)?;
        let (due, kind) = match held.hold {
            Hold::Timer { due } => (due, PendingKind::Timer),
            Hold::Transaction => {
                let open = self.stored.transactions.get(&position)?;
                (open.due, PendingKind::Transaction { checks: open.checks })
            }
        };
        let due_at = self.clock.to_wall(due);
        Some(Pending {
            position,
            topic: held.topic.clone(),
            stored_at: held.stored_at,
            due_at,
            kind,
        })
    }

    /// Puts a message in its queue, or holds it if it asks for a delay.
    pub(crate) fn enqueue(
        &mut self,
        message: &mut Message,
        queue_id: u32,
        releases: Option<Position>,
        now: Millis,
    ) -> Result<()> {
        if self.delay(message, queue_id, releases, false, now)?.is_none() {
            self.write(slice::from_mut(message), queue_id, None, releases, now)?;
        }
        Ok(())
    }

    /// Holds a message if it asks for a delay. Says where, and with what handle a timer message
    /// can be recalled.
    pub(crate) fn delay(
        &mut self,
        message: &mut Message,
        queue_id: u32,
        releases: Option<Position>,
        rounds: bool,
        now: Millis,
    ) -> Result<Option<(Vec<Placement>, Option<String>)>> {
        let (delay, recall_handle) = match self.apply_delay_level(message)? {
            Some(delay) => (delay, None),
            None => {
                let Some(deadline) = self.timer_deadline(message, now)? else { return Ok(None) };
                let deadline = match !rounds && self.lenient(Leniency::ExactTimers, &message.topic)
                {
                    true => deadline,
                    false => (deadline - 1) / 1_000 * 1_000,
                };
                message.properties.set(key::TIMER_OUT_MS, deadline);
                ((deadline - now).max(0), Some(self.recall_handle(message, deadline)))
            }
        };
        let due = self.clock.after_scaled(now, delay);
        let placements = self.hold(message, queue_id, Hold::Timer { due }, due, releases, now)?;
        match message.properties.parsed::<u32>(key::DELAY_LEVEL) {
            Some(level @ 1..) => self.stats.count_held(names::SCHEDULE_TOPIC, level - 1),
            _ => self.stats.count_held(names::TIMER_TOPIC, 0),
        }
        Ok(Some((
            placements,
            recall_handle.filter(|_| names::group_of_retry_topic(&message.topic).is_none()),
        )))
    }

    /// Stores a message outside its queue, with a timer at `due`.
    pub(crate) fn hold(
        &mut self,
        message: &mut Message,
        queue_id: u32,
        hold: Hold,
        due: Millis,
        releases: Option<Position>,
        now: Millis,
    ) -> Result<Vec<Placement>> {
        if self.stored.timers.len() >= MAX_HELD {
            return Err(Error::LimitReached(format!(
                "{MAX_HELD} timers and half messages are pending"
            )));
        }
        message.properties.set(key::REAL_TOPIC, &message.topic);
        message.properties.set(key::REAL_QUEUE_ID, queue_id);
        let placements =
            self.write(slice::from_mut(message), queue_id, Some(hold), releases, now)?;
        self.stored.timers.extend(placements.iter().map(|placed| (due, placed.position)));
        if names::group_of_retry_topic(&message.topic).is_some() {
            self.stored.retries.extend(placements.iter().map(|placed| placed.position));
        }
        Ok(placements)
    }

    pub(crate) fn check_delay(&self, message: &Message, now: Millis) -> Result<()> {
        number(message, key::DELAY_LEVEL)?;
        self.timer_deadline(message, now).map(drop)
    }

    /// A level overrides the timer properties, so that the retry of a timer message is on time.
    fn apply_delay_level(&self, message: &mut Message) -> Result<Option<Millis>> {
        let Some(level @ 1..) = number(message, key::DELAY_LEVEL)? else { return Ok(None) };
        let (level, delay) =
            self.settings.delay_levels.clamp(level.try_into().unwrap_or(usize::MAX));
        for name in key::DELAYS {
            message.properties.remove(name);
        }
        message.properties.set(key::DELAY_LEVEL, level);
        Ok(Some(delay))
    }

    /// When a timer message wants to be delivered, if that is still ahead.
    fn timer_deadline(&self, message: &Message, now: Millis) -> Result<Option<Millis>> {
        let number =
            |name| number(message, name).map_err(|error| Error::IllegalTimer(error.to_string()));
        let deadline = if let Some(seconds) = number(key::TIMER_DELAY_SEC)? {
            now.saturating_add(seconds.saturating_mul(1_000))
        } else if let Some(millis) = number(key::TIMER_DELAY_MS)? {
            now.saturating_add(millis)
        } else if let Some(time) = number(key::TIMER_DELIVER_MS)? {
            time
        } else {
            return Ok(None);
        };
        let limit = self.settings.max_timer_seconds;
        // A message that has waited once does not wait again when a client passes it on.
        let cause = if message.properties.contains(key::TIMER_OUT_MS) {
            return Ok(None);
        } else if deadline.saturating_sub(now) > Millis::from(limit) * 1_000 {
            format!("the timer message is due in more than timerMaxDelaySec, {limit} seconds")
        } else if deadline > now {
            return Ok(Some(deadline));
        } else if message.properties.contains(key::TIMER_CANCELS) {
            "the timer message that it cancels is already due".into()
        } else {
            return Ok(None);
        };
        Err(Error::IllegalTimer(cause))
    }

    fn recall_handle(&self, message: &Message, deadline: Millis) -> String {
        let id = message.id().unwrap_or_default();
        BASE64_URL_SAFE.encode(format!("v1 {} {} {deadline} {id}", message.topic, self.name))
    }

    /// The id of the message that `handle` recalls, and when it is due.
    pub(crate) fn check_recall(
        &mut self,
        topic: &str,
        handle: &str,
        now: Millis,
    ) -> Result<(String, Millis)> {
        if !self.enabled(self.settings.recall, Leniency::Recall) {
            return Err(Forbidden::Recall.into());
        }
        self.topic(topic)?;
        let handle = RecallHandle::parse(handle)?;
        if handle.topic != topic || handle.broker != *self.name {
            return Err(cannot_recall("the handle is for another topic or broker"));
        }
        if handle.due_at <= now {
            return Err(cannot_recall(ALREADY_DUE));
        }
        Ok((handle.id, handle.due_at))
    }

    /// Discards what is still pending of `records`, those that the handle names. Doing so twice
    /// succeeds, as it does in RocketMQ.
    pub(crate) fn recall(
        &mut self,
        records: &[StoredMessage],
        due_at: Millis,
        now: Millis,
    ) -> Result<()> {
        // The handle's own time does not know what the clock has skipped, so it is the last resort.
        if records.is_empty() && due_at <= self.clock.read(now) {
            return Err(cannot_recall(ALREADY_DUE));
        }
        for record in records.iter().filter_map(|stored| self.log().record_at(stored.position)) {
            let is_due = match record.load_with_hold()? {
                (_, Some(Hold::Timer { due })) => due <= self.clock.read(now),
                (stored, _) => stored.released_from.is_some() && self.is_queued(&stored),
            };
            if is_due {
                return Err(cannot_recall(ALREADY_DUE));
            }
        }
        records.iter().try_for_each(|record| self.discard_timer(record.position, now))
    }

    pub(crate) fn discard_timer(&mut self, position: Position, now: Millis) -> Result<()> {
        if let Some(&Held { hold: Hold::Timer { due }, .. }) = self.log().held_at(position) {
            self.stored.log.discard(position)?;
            self.stored.timers.remove(&(due, position));
            self.stored.retries.remove(&position);
            self.history.record(now, Subject::Held(position), Happening::Recalled, None);
        }
        Ok(())
    }

    pub(crate) fn restore_timers(&mut self, now: Millis) {
        for held in self.log().held().cloned().collect::<Vec<_>>() {
            let due = match held.hold {
                Hold::Timer { due } => due,
                Hold::Transaction => self.restore_transaction(held.position, now),
            };
            self.stored.timers.insert((due, held.position));
            if names::group_of_retry_topic(&held.topic).is_some() {
                self.stored.retries.insert(held.position);
            }
        }
    }

    pub(crate) fn skip(&mut self, span: Millis) -> Result<()> {
        let total = self.clock.skipped.saturating_add(span);
        self.stored.log.set_skipped(total)?;
        self.clock.skipped = total;
        self.effects.wakes.push(Wake::All);
        Ok(())
    }

    /// Fires some of the timers that are due, in order, and says whether more are.
    pub(crate) fn fire_timers(&mut self, now: Millis) -> bool {
        for _ in 0..TIMERS_PER_STEP {
            let Some(&(due, position)) = self.stored.timers.first() else { return false };
            if due > self.clock.read(now) {
                return false;
            }
            self.stored.timers.pop_first();
            match self.fire(position, now) {
                Ok(()) => {}
                Err(Error::DiskFull(_)) => {
                    // Keep its place, so that timers still fire in order once there is room.
                    self.stored.timers.insert((due, position));
                    self.chores.timers_resume = now + RETRY_AFTER_FULL_DISK;
                    return false;
                }
                Err(error) => tracing::error!(
                    "{}: a held message stays held until a restart: {error}",
                    self.name
                ),
            }
        }
        true
    }

    fn fire(&mut self, position: Position, now: Millis) -> Result<()> {
        match self.log().held_at(position).map(|held| held.hold) {
            Some(Hold::Timer { .. }) => {
                let StoredMessage { mut message, queue_id, stored_at, .. } = self.load(position)?;
                let properties = &mut message.properties;
                if properties.parsed::<i32>(key::DELAY_LEVEL) < Some(1) {
                    if properties.contains(key::TIMER_CANCELS) {
                        return self.discard_timer(position, now);
                    }
                    properties.set(key::TIMER_ENQUEUE_MS, stored_at);
                    properties.set(key::TIMER_DEQUEUE_MS, now);
                }
                self.write(&mut [message], queue_id, None, Some(position), now)?;
                self.stored.retries.remove(&position);
                Ok(())
            }
            Some(Hold::Transaction) => self.check_transaction(position, now),
            None => Ok(()),
        }
    }
}

const ALREADY_DUE: &str = "the message is already due";

fn cannot_recall(cause: &str) -> Error {
    Error::IllegalOperation(format!("recall failed: {cause}"))
}

/// What RocketMQ's recall handle holds.
pub(crate) struct RecallHandle {
    topic: String,
    pub broker: String,
    due_at: Millis,
    id: String,
}

impl RecallHandle {
    pub fn parse(handle: &str) -> Result<Self> {
        let decode = || {
            let bytes = BASE64_URL_SAFE_NO_PAD.decode(handle.trim_end_matches('=')).ok()?;
            let text = String::from_utf8(bytes).ok()?;
            let ["v1", topic, broker, due_at, id] = text.splitn(5, ' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            Some(Self {
                topic: topic.into(),
                broker: broker.into(),
                due_at: due_at.parse().ok()?,
                id: id.into(),
            })
        };
        decode().ok_or_else(|| cannot_recall("the recall handle is invalid"))
    }
}

fn number(message: &Message, name: &str) -> Result<Option<i64>> {
    let parse = |text: &str| {
        text.parse()
            .map_err(|_| illegal(format!("the property {name} must be a number, not {text:?}")))
    };
    message.properties.get(name).map(parse).transpose()
}
