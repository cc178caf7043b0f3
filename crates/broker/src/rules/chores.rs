//! Everything that a broker does unasked, and when. With none of it due, it never wakes.

use std::collections::BTreeSet;

use minimq_model::{Millis, Name, REGISTRATION_PERIOD};

use super::sweeps::Sweep;
use crate::State;
use crate::account::ledger::QueueKey;

/// Keeps the promise that offsets are on disk within a second.
const SAVE_AFTER: Millis = 500;

/// By the wall clock, unless they say otherwise.
#[derive(Default)]
pub(crate) struct Chores {
    pub expiry: Option<Millis>,
    pub retention: Option<Millis>,
    /// By the broker's clock.
    pub lite_expiry: Option<Millis>,
    /// By the broker's clock.
    pub sweeps: BTreeSet<(Millis, QueueKey, Sweep)>,
    /// By the broker's clock.
    pub registration: Option<Millis>,
    pub rebalances: BTreeSet<(Millis, Name)>,
    pub save: Option<Millis>,
    /// No timer fires before this, after one has met a full disk.
    pub timers_resume: Millis,
    pub due: Upkeep,
    /// What the clock showed last.
    last_seen: Millis,
}

/// What waits for the disk, and so is the handle's to do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Upkeep {
    pub save: bool,
    pub reclaim: bool,
    pub expire: bool,
    /// A system topic has appeared.
    pub announce: bool,
    /// All topics are to be registered anew.
    pub register: bool,
}

impl Chores {
    pub fn save_soon(&mut self, now: Millis) {
        self.save.get_or_insert(now + SAVE_AFTER);
    }

    /// A chore is due after a span, so it goes back with a clock that is set back.
    pub fn follow_clock(&mut self, now: Millis) {
        let setback = std::mem::replace(&mut self.last_seen, now) - now;
        if setback > 0 {
            let times = [&mut self.expiry, &mut self.retention, &mut self.save].into_iter();
            times.flatten().chain([&mut self.timers_resume]).for_each(|at| *at -= setback);
            let rebalances = std::mem::take(&mut self.rebalances).into_iter();
            self.rebalances = rebalances.map(|(at, group)| (at - setback, group)).collect();
        }
    }
}

impl State {
    /// RocketMQ does not register the new version that a deletion gives its topics. So its next
    /// periodic registration counts as a change, which undoes `wipeWritePerm`.
    pub(crate) fn register_later(&mut self, now: Millis) {
        self.chores.registration.get_or_insert(self.clock.after(now, REGISTRATION_PERIOD));
    }

    pub(crate) fn next_wake_up(&mut self, now: Millis) -> Option<Millis> {
        let chores = &mut self.chores;
        if self.stored.meta.offsets.has_unsaved() && !chores.due.save {
            chores.save_soon(now);
        }
        let timer = self
            .stored
            .timers
            .first()
            .map(|(due, _)| self.clock.to_wall(*due).max(chores.timers_resume));
        let rebalance = chores.rebalances.first().map(|(at, _)| *at);
        let lite =
            chores.lite_expiry.filter(|_| !chores.due.expire).map(|due| self.clock.to_wall(due));
        let sweep = chores.sweeps.first().map(|(due, ..)| self.clock.to_wall(*due));
        let registration = chores.registration.map(|due| self.clock.to_wall(due));
        [timer, rebalance, lite, sweep, registration, chores.expiry, chores.retention, chores.save]
            .into_iter()
            .flatten()
            .min()
    }

    /// Does what is due, and says whether it is time for the upkeep.
    pub(crate) fn do_chores(&mut self, now: Millis) -> bool {
        let is_due = |at: &mut Millis| *at <= now;
        self.fire_timers(now);
        self.sweep(now);
        while self.chores.rebalances.first().is_some_and(|(at, _)| *at <= now) {
            if let Some((_, group)) = self.chores.rebalances.pop_first() {
                self.tell_members_changed(&group);
            }
        }
        if self.chores.expiry.take_if(is_due).is_some() {
            self.expire_clients(now - self.settings.client_timeout, now);
        }
        let trims = self.chores.retention.take_if(is_due).is_some();
        if trims {
            self.enforce_retention(now);
        }
        let saves = self.chores.save.take_if(is_due).is_some();
        match self.log().on_disk() {
            true => self.chores.due.save |= saves,
            false if saves => self.stored.meta.offsets.forget_changes(),
            false => {}
        }
        let clock = self.clock.read(now);
        let expires = self.chores.lite_expiry.is_some_and(|due| due <= clock);
        self.chores.due.expire |= expires;
        self.chores.due.register |= self.chores.registration.take_if(|due| *due <= clock).is_some();
        let Upkeep { save, reclaim, announce, register, .. } = self.chores.due;
        (trims || saves) && (save || reclaim) || expires || announce || register
    }
}
