//! Who has a popped message, and whether they are still at work on it.
//!
//! A listener answers every message. A simple consumer says nothing when it fails, so its silence
//! has to be read from what else it does.

use std::collections::BTreeMap;
use std::sync::Arc;

use minimq_broker_meta::InFlight;
use minimq_model::{Millis, Name};
use parking_lot::Mutex;

use crate::rules::filter::Reading;
use crate::{ConsumeStyle, ReceiptStatus, State};

/// For a consumer that has gone back to receiving, and may have passed the message to a pool.
/// The first expiry is the one that could fail a healthy consumer, and the last is for good.
const PATIENCE: Millis = 2_000;
/// Between those, with a consumer that has already let the message expire.
const PATIENCE_WITH_RETRIES: Millis = 150;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Custody {
    /// A push consumer's listener has it.
    Listener,
    /// A simple consumer has it, and may yet acknowledge it.
    Receiver,
    /// A simple consumer had it, and has gone on without acknowledging it.
    Abandoned,
    /// Its listener has asked for a retry, or it waits out its delay level again.
    HandedBack,
    /// It goes out with the next pop.
    Returned,
}

impl Custody {
    pub(crate) fn is_unanswered(self) -> bool {
        matches!(self, Self::Listener | Self::Receiver)
    }
}

/// The second copy of a popped message. It has the same receipt, so its answer is a stale one.
pub(crate) struct Echo {
    pub entry: InFlight,
    pub count: u32,
}

/// By group. All brokers of a cluster share them, as each thread of a consumer polls them in turn.
pub(crate) type SharedReceivers = Arc<Mutex<BTreeMap<Name, Receivers>>>;

/// How the simple consumers of a group receive.
#[derive(Clone, Copy, Default)]
pub(crate) struct Receivers {
    open_polls: u32,
    /// How many polls were open when one took messages, until as many are open again.
    awaited_polls: u32,
    /// In real time.
    slowest_ack: Millis,
    slowest_late_ack: Millis,
}

impl Receivers {
    pub fn begin_poll(&mut self) {
        self.open_polls += 1;
        if self.open_polls >= self.awaited_polls {
            self.awaited_polls = 0;
        }
    }

    pub fn take_messages(&mut self) {
        self.awaited_polls = self.awaited_polls.max(self.open_polls);
    }

    /// Says whether another is open.
    pub fn end_poll(&mut self) -> bool {
        self.open_polls = self.open_polls.saturating_sub(1);
        self.open_polls > 0
    }

    /// Its polls will not come back.
    pub fn lose_member(&mut self) {
        self.awaited_polls = 0;
    }

    pub fn note_ack(&mut self, after: Millis, status: ReceiptStatus) {
        self.slowest_ack = self.slowest_ack.max(after);
        if status == ReceiptStatus::Expired {
            self.slowest_late_ack = self.slowest_late_ack.max(after);
        }
    }

    /// Forgets all but the open polls, and says whether there are any.
    pub fn start_afresh(&mut self) -> bool {
        *self = Self { open_polls: self.open_polls, ..Self::default() };
        self.open_polls > 0
    }
}

impl State {
    pub(crate) fn custody(
        &self,
        queue: Reading,
        offset: u64,
        entry: &InFlight,
        now: Millis,
    ) -> Custody {
        if self.has_returned(entry, now) {
            Custody::Returned
        } else if entry.is_revived
            || self
                .ledger
                .get(queue)
                .is_some_and(|book| book.handed_back.contains(&entry.id(offset)))
        {
            Custody::HandedBack
        } else {
            self.custody_of_unanswered(queue.group, entry, now)
        }
    }

    pub(crate) fn custody_of_unanswered(
        &self,
        group: &Name,
        entry: &InFlight,
        now: Millis,
    ) -> Custody {
        if self.is_with_listener(group, entry) {
            return Custody::Listener;
        }
        let receivers = self.live.receivers.lock().get(group).copied().unwrap_or_default();
        let retries = self.group(group).map_or(0, |config| config.max_retries());
        let patience = match (2..=retries).contains(&entry.attempts) {
            true => PATIENCE_WITH_RETRIES.max(receivers.slowest_late_ack.saturating_mul(2)),
            false => PATIENCE.max(receivers.slowest_ack.saturating_mul(2)),
        };
        match receivers.awaited_polls == 0 && now.saturating_sub(entry.receipt) >= patience {
            true => Custody::Abandoned,
            false => Custody::Receiver,
        }
    }

    pub(crate) fn is_with_listener(&self, group: &str, entry: &InFlight) -> bool {
        // Over Remoting, a push consumer that pops has no renewals.
        let has_listeners =
            self.consumer_group(group).is_some_and(|online| online.style != ConsumeStyle::Pull);
        entry.holder.is_some() || has_listeners && !self.has_grpc_member(group)
    }

    /// Lets the clock jump by `span` without taking that time from consumers that are at work.
    pub(crate) fn spare_workers(&mut self, span: Millis, now: Millis) {
        let (mut popped, mut echoes) = (Vec::new(), Vec::new());
        for (group, topic, queue_id, progress) in self.stored.meta.offsets.iter() {
            let queue = Reading { group, topic, queue_id, client: None };
            for (offset, entry) in progress.in_flight.iter() {
                if self.custody(queue, offset, entry, now).is_unanswered() {
                    popped.push((queue.key(), offset, entry.clone()));
                }
            }
        }
        for (key, book) in self.ledger.iter() {
            for (offset, Echo { entry, .. }) in &book.echoes {
                if !self.has_returned(entry, now)
                    && self.custody_of_unanswered(&key.0, entry, now).is_unanswered()
                {
                    echoes.push((key.clone(), *offset));
                }
            }
        }
        for ((group, topic, queue_id), offset, mut entry) in popped {
            entry.spare(span);
            self.stored
                .meta
                .offsets
                .entry(&group, &topic, queue_id)
                .in_flight
                .insert(offset, entry);
        }
        for (key, offset) in echoes {
            if let Some(Echo { entry, .. }) =
                self.ledger.open((&key).into()).echoes.get_mut(&offset)
            {
                entry.spare(span);
            }
        }
    }
}
