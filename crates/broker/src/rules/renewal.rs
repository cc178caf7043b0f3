//! A gRPC push consumer's messages stay hidden while it is connected, as RocketMQ's proxy renews them.

use minimq_broker_meta::InFlight;
use minimq_model::{Millis, Name};

use super::filter::Reading;
use crate::state::Wake;
use crate::{Leniency, Receipt, State};

/// How long a message is renewed at most.
pub(super) const MAX_RENEWAL: Millis = 3 * 3_600_000;
/// Lets the last acks of a departing client arrive.
const RELEASE_GRACE: Millis = 1_000;
/// How long a renewed message stays hidden once renewals have stopped.
pub(crate) const RENEWAL_PERIOD: Millis = 60_000;

impl State {
    /// The proxy keeps one receipt for each message of a client, and uses it for any answer about
    /// that message. This is the one that it has instead of `receipt`, if any.
    pub(crate) fn renewed_instead(
        &mut self,
        queue: Reading,
        receipt: Receipt,
        client: &Name,
    ) -> Option<Receipt> {
        let deliveries = self.in_flight(queue)?.within(receipt.offset..=receipt.offset);
        let renewed = deliveries.filter(|(_, entry)| entry.holder.as_ref() == Some(client));
        let mut receipts = renewed.map(|(_, entry)| Receipt {
            issued_at: entry.receipt,
            retry_offset: entry.retry_offset,
            is_ordered: entry.is_ordered(),
            ..receipt
        });
        let other = receipts
            .find(|other| *other != receipt && other.shown_place() == receipt.shown_place());
        drop(receipts);
        other.filter(|_| !self.lenient(Leniency::SeparateRenewals, queue.group))
    }

    /// The client is given a message that it still has, whose earlier delivery is then not renewed.
    pub(super) fn displace_renewal(
        &mut self,
        queue: Reading,
        receipt: Receipt,
        client: &Name,
        now: Millis,
    ) {
        let Some(earlier) = self.renewed_instead(queue, receipt, client) else { return };
        let clock = self.clock.read(now);
        let progress = self.stored.meta.offsets.entry(queue.group, queue.topic, queue.queue_id);
        if let Some(entry) = progress.in_flight.take(earlier.id()) {
            let held_for = clock - (entry.visible_at - MAX_RENEWAL);
            let visible_at = clock + RENEWAL_PERIOD - held_for.rem_euclid(RENEWAL_PERIOD);
            progress
                .in_flight
                .insert(receipt.offset, InFlight { visible_at, holder: None, ..entry });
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
            let progress = self.stored.meta.offsets.entry(&group, &topic, queue_id);
            progress.in_flight.insert(offset, InFlight { visible_at, holder: None, ..entry });
            self.effects.wakes.push(Wake::Queue(topic, queue_id));
        }
    }
}
