//! A gRPC push consumer's messages stay hidden while it is connected, as RocketMQ's proxy renews them.

use minimq_broker_meta::{DeliveryId, InFlight, InFlightSet};
use minimq_model::{Millis, Name};

use super::filter::Reading;
use crate::{Leniency, Receipt, State};

/// How long a message is renewed at most.
pub(super) const MAX_RENEWAL: Millis = 3 * 3_600_000;
/// Lets the last acks of a departing client arrive.
const RELEASE_GRACE: Millis = 1_000;
/// How long a renewed message stays hidden once renewals have stopped.
pub const RENEWAL_PERIOD: Millis = 60_000;
/// How long before the end of its period a message is renewed.
const RENEWAL_LEAD: Millis = 10_000;

impl State {
    pub(crate) fn stop_renewing(&mut self, queue: Reading, receipt: Receipt, now: Millis) {
        self.stop_renewing_at(queue, receipt.id(), self.clock.read(now));
    }

    /// RocketMQ ignores the renewal of an ordered message that its group's offset has passed.
    pub(super) fn stop_renewing_passed(&mut self, queue: Reading, offset: u64, now: Millis) {
        let batch = self.in_flight(queue).into_iter().flat_map(InFlightSet::iter);
        let passed = batch.take_while(|(at, _)| *at < offset);
        let renewed = passed.filter(|(_, entry)| entry.is_ordered() && entry.holder.is_some());
        for id in Vec::from_iter(renewed.map(|(at, entry)| entry.id(at))) {
            self.stop_renewing_at(queue, id, self.clock.read(now));
        }
    }

    pub(super) fn next_renewal(&self, entry: &InFlight, now: Millis) -> Millis {
        end_of_period(entry, self.clock.after(now, RENEWAL_LEAD)) - RENEWAL_LEAD
    }

    /// Has a renewed message come back at the end of the period that `clock` is in.
    pub(super) fn stop_renewing_at(&mut self, queue: Reading, id: DeliveryId, clock: Millis) {
        let entry = self.in_flight(queue).and_then(|set| set.find(id));
        if let Some(entry) = entry.filter(|entry| entry.holder.is_some()).cloned() {
            let visible_at = end_of_period(&entry, clock);
            self.put_in_flight(queue, id.offset, InFlight { visible_at, holder: None, ..entry });
        }
    }

    /// RocketMQ's proxy goes on renewing for a client that went without a goodbye, for `span`.
    pub(crate) fn outlast_holder(
        &mut self,
        group: &Name,
        client: &Name,
        span: Millis,
        now: Millis,
    ) {
        let mut entries = (self.stored.meta.offsets.of_group(group))
            .flat_map(|(.., progress)| progress.in_flight.iter());
        let holds_any = entries.any(|(_, entry)| entry.holder.as_ref() == Some(client));
        drop(entries);
        if holds_any && span > 0 && !self.lenient(Leniency::EarlyRelease, group) {
            self.shorten_renewals(now, span + RELEASE_GRACE, |of_group, holder| {
                of_group == group && holder == client
            });
        }
    }

    /// Brings back what was hidden for a client that has left `group`.
    pub(crate) fn release_renewals(&mut self, group: &Name, client: &Name, now: Millis) {
        self.shorten_renewals(now, RELEASE_GRACE, |of_group, holder| {
            of_group == group && holder == client
        });
        for book in self.ledger.of_group_mut(group) {
            book.echoes.retain(|_, echo| echo.entry.holder.as_ref() != Some(client));
        }
        self.live
            .receivers
            .lock()
            .get_mut(group)
            .into_iter()
            .for_each(|recovery| recovery.lose_member());
    }

    /// After a restart no client is connected, but each may still answer.
    pub(crate) fn limit_renewals(&mut self, now: Millis) {
        self.shorten_renewals(now, RENEWAL_PERIOD, |_, _| true);
    }

    fn shorten_renewals(
        &mut self,
        now: Millis,
        span: Millis,
        applies: impl Fn(&Name, &Name) -> bool,
    ) {
        let mut renewed = Vec::new();
        for (group, topic, queue_id, progress) in self.stored.meta.offsets.iter() {
            for (offset, entry) in progress.in_flight.iter() {
                if entry.holder.as_ref().is_some_and(|holder| applies(group, holder)) {
                    renewed.push((group.clone(), topic.clone(), queue_id, offset, entry.clone()));
                }
            }
        }
        for (group, topic, queue_id, offset, entry) in renewed {
            let visible_at = entry.visible_at.min(self.clock.after(now, span));
            let queue = Reading { group: &group, topic: &topic, queue_id, client: None };
            self.put_in_flight(queue, offset, InFlight { visible_at, holder: None, ..entry });
        }
    }
}

/// The most time that a renewed message can have is a whole number of periods.
fn end_of_period(entry: &InFlight, clock: Millis) -> Millis {
    clock + (entry.visible_at - clock - 1) % RENEWAL_PERIOD + 1
}
