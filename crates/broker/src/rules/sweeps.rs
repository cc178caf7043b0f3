//! What RocketMQ drops in the background, once it finds that a queue or a group is gone.

use minimq_broker_meta::{DeliveryId, InFlight, Progress};
use minimq_model::Millis;

use super::filter::Reading;
use crate::State;
use crate::account::ledger::QueueKey;

/// How often it looks for ordered batches to forget.
const ORDER_SWEEP: Millis = 10_000;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sweep {
    OrderedBatch,
    /// A popped message does not come back if its group or topic is missing when its time is over.
    Delivery(DeliveryId),
    /// A push consumer's message is renewed no more if its queue or its offset is missing by then.
    Renewal(DeliveryId),
}

impl State {
    /// For what is left in these queues, when they or their group go.
    pub(super) fn schedule_sweeps(&mut self, left: &[(QueueKey, Progress)], now: Millis) {
        let due = self.clock.after(now, ORDER_SWEEP);
        for (queue, progress) in left {
            self.chores.sweeps.insert((due, queue.clone(), Sweep::OrderedBatch));
            for (offset, entry) in progress.in_flight.iter() {
                if !self.has_returned(entry, now) {
                    self.sweep_at_deadline(queue.clone(), offset, entry);
                }
                // A redelivery is renewed in its retry topic.
                if entry.holder.is_some() && entry.retry_offset.is_none() {
                    let renewal = Sweep::Renewal(entry.id(offset));
                    self.chores.sweeps.insert((
                        self.next_renewal(entry, now),
                        queue.clone(),
                        renewal,
                    ));
                }
            }
        }
    }

    pub(super) fn sweep_at_deadline(&mut self, queue: QueueKey, offset: u64, entry: &InFlight) {
        if !entry.is_ordered() && !entry.is_revived {
            self.chores.sweeps.insert((entry.visible_at, queue, Sweep::Delivery(entry.id(offset))));
        }
    }

    /// Does those that are due. It must be called before a topic or group is created.
    pub(super) fn sweep(&mut self, now: Millis) {
        while self.chores.sweeps.first().is_some_and(|(due, ..)| *due <= self.clock.read(now))
            && let Some((due, (group, topic, queue_id), sweep)) = self.chores.sweeps.pop_first()
        {
            let queue = Reading { group: &group, topic: &topic, queue_id, client: None };
            let lacks_group = self.group(&group).is_err();
            let count = self.topic_or_light(&topic).ok().map(|config| config.read_queue_nums);
            let lacks_queue = queue_id >= count.unwrap_or(0);
            match sweep {
                Sweep::OrderedBatch if lacks_group || lacks_queue => self.forget_order(queue),
                Sweep::Renewal(id)
                    if lacks_queue || id.offset >= self.log().range(&topic, queue_id).max =>
                {
                    self.stop_renewing_at(queue, id, due);
                }
                Sweep::Delivery(id)
                    if (lacks_group && !self.settings.auto_create_groups || count.is_none())
                        && self.in_flight(queue).is_some() =>
                {
                    self.stored.meta.offsets.entry(&group, &topic, queue_id).in_flight.take(id);
                }
                _ => {}
            }
        }
    }
}
