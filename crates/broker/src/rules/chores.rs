//! Everything that a broker does unasked, and when. With none of it due, it never wakes.

use std::collections::BTreeSet;

use minimq_model::{Millis, Name};

use crate::State;

/// Keeps the promise that offsets are on disk within a second.
const SAVE_OFFSETS_AFTER: Millis = 500;

/// All by the wall clock.
#[derive(Default)]
pub(crate) struct Chores {
    pub expiry: Option<Millis>,
    pub retention: Option<Millis>,
    pub rebalances: BTreeSet<(Millis, Name)>,
    pub save_offsets: Option<Millis>,
    /// No timer fires before this, after one has met a full disk.
    pub timers_resume: Millis,
}

impl State {
    pub(crate) fn next_wake_up(&mut self, now: Millis) -> Option<Millis> {
        let chores = &mut self.chores;
        if self.stored.meta.offsets.has_unsaved() {
            chores.save_offsets.get_or_insert(now + SAVE_OFFSETS_AFTER);
        }
        let timer = self
            .stored
            .timers
            .first()
            .map(|(due, _)| self.clock.to_wall(*due).max(chores.timers_resume));
        let rebalance = chores.rebalances.first().map(|(at, _)| *at);
        [timer, rebalance, chores.expiry, chores.retention, chores.save_offsets]
            .into_iter()
            .flatten()
            .min()
    }

    /// Does what is due, and says whether it is time to save offsets, which the handle must do.
    pub(crate) fn do_chores(&mut self, now: Millis) -> bool {
        let is_due = |at: &mut Millis| *at <= now;
        self.fire_timers(now);
        while self.chores.rebalances.first().is_some_and(|(at, _)| *at <= now) {
            if let Some((_, group)) = self.chores.rebalances.pop_first() {
                self.tell_members_changed(&group);
            }
        }
        if self.chores.expiry.take_if(is_due).is_some() {
            self.expire_clients(now - self.settings.client_timeout, now);
        }
        if self.chores.retention.take_if(is_due).is_some() {
            self.enforce_retention(now);
        }
        self.chores.save_offsets.take_if(is_due).is_some()
    }
}
