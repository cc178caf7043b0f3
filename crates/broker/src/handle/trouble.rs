//! The faults that leave a request's reply alone, and change what happens afterwards.

use std::time::Duration;

use minimq_model::{Millis, Position, StoredMessage};

use super::Broker;
use crate::faults::Target;
use crate::rules::filter::Reading;
use crate::rules::transaction::Asked;
use crate::{ConsumeStyle, Fault, FaultKind, Operation, PeerId, Upheaval};

/// A producer that does not know yet is asked again at these intervals, and then left to the clock.
const CHECKS_AFTER_A_LOSS: usize = 5;
const BETWEEN_CHECKS: Duration = Duration::from_millis(100);

impl Broker {
    /// `given` are on their way to a client that pulls.
    pub(super) fn trouble_pull(
        &self,
        queue: Reading,
        peer: Option<PeerId>,
        given: &[StoredMessage],
    ) {
        if given.is_empty() || !self.0.faults.is_armed() {
            return;
        }
        let group = queue.group;
        let strikes = |kind| {
            given.iter().enumerate().filter_map(move |(index, stored)| {
                let target = Target::reading(Operation::Receive, group, queue.topic);
                let target = Target { messages: vec![stored.message.clone()], ..target };
                Some((index, self.take_fault(&target, |candidate| candidate == kind)?.rule))
            })
        };
        // An application that names its own offsets never gets an earlier one.
        let listener = self.inspect(|state| {
            let online =
                state.consumer_group(group).filter(|online| online.style != ConsumeStyle::Pull)?;
            Some(!online.broadcast && !online.has_locked)
        });
        if let Some((first, _)) = listener.and_then(|_| strikes(FaultKind::Rewind).next()) {
            self.apply(|state, _| state.owe(queue, peer, given[first..].iter()));
        }
        if listener == Some(true) {
            for (index, fault) in strikes(FaultKind::LateDuplicate) {
                let copied = self.complete(|locked, now| {
                    locked.state.retry_unasked(group, &given[index], delay(&fault), now)
                });
                copied.unwrap_or_else(|error| tracing::warn!("cannot make a duplicate: {error}"));
            }
            if strikes(FaultKind::Rebalance).next().is_some() {
                self.0.faults.bring_about(Upheaval::Rebalance { group: group.clone() });
            }
        }
        self.maybe_restart(queue.group, given);
    }

    pub(super) fn maybe_restart(&self, group: &str, given: &[StoredMessage]) {
        let Some(first) = given.first() else { return };
        let target = Target::reading(Operation::Receive, group, &first.message.topic);
        let target =
            self.about(target, || given.iter().map(|stored| stored.message.clone()).collect());
        if self.meets(&target, FaultKind::Restart) {
            self.0.faults.bring_about(Upheaval::Restart { broker: self.name().clone() });
        }
    }

    /// Whether a fault of this kind strikes a transaction whose producer can be asked now.
    pub(super) fn meets_open(&self, target: &Target, half: Position, kind: FaultKind) -> bool {
        self.0.faults.is_armed()
            && self.inspect(|state| state.may_ask(half))
            && self.meets(target, kind)
    }

    /// Asks the producer at once, and waits for what comes of that.
    pub(super) async fn check_now(&self, half: Position) -> Asked {
        let Some(protocol) = self.apply(|state, now| state.ask_out_of_turn(half, now)) else {
            return Asked::Waiting;
        };
        let patience =
            Duration::from_millis(if protocol.answers_every_check() { 1_000 } else { 300 });
        let answer = async {
            loop {
                let changed = self.changed();
                match self.inspect(|state| state.asked_out_of_turn(half)) {
                    Asked::Waiting => changed.await,
                    answer => return answer,
                }
            }
        };
        tokio::time::timeout(patience, answer).await.unwrap_or(Asked::Waiting)
    }

    /// Says whether the decision stays lost. Where nobody answers for it, it only comes late, as
    /// the producer may be gone for good.
    pub(super) async fn lose_decision(&self, half: Position) -> bool {
        for _ in 0..CHECKS_AFTER_A_LOSS {
            match self.check_now(half).await {
                Asked::Decided => return true,
                Asked::Waiting => return false,
                Asked::Unknown => tokio::time::sleep(BETWEEN_CHECKS).await,
            }
        }
        self.note_no_decision(half);
        true
    }
}

pub(super) fn delay(fault: &Fault) -> Millis {
    fault.delay.map_or(0, |delay| delay.as_millis().try_into().unwrap_or(Millis::MAX))
}
