//! On RocketMQ each ack of an ordered message stores its queue's offset anew, which undoes any commit
//! that has moved that meanwhile.

use minimq_broker_meta::OrderedBatch;
use minimq_model::{Millis, names};

use super::filter::Reading;
use super::send::illegal;
use crate::{Leniency, Receipt, Result, State};

impl State {
    /// For a message that has just left those in flight, after so many deliveries.
    pub(super) fn take_ordered_ack(&mut self, queue: Reading, receipt: Receipt, attempts: u32) {
        let progress = self.stored.meta.offsets.entry(queue.group, queue.topic, queue.queue_id);
        let mut acknowledged = progress.ordered.take().unwrap_or_default().acknowledged;
        acknowledged.push((receipt.offset, attempts));
        progress.last_receipt = receipt.issued_at;
        self.pass_acknowledged(queue, acknowledged);
    }

    /// Refuses an ack that has the receipt of an open batch, and an offset outside it. A client
    /// makes one up for a dead letter in a light queue, from the offset of its record.
    pub(super) fn check_in_batch(&self, queue: Reading, receipt: Receipt) -> Result<()> {
        let Reading { group, topic, queue_id, .. } = queue;
        let Some(progress) = self.metadata().offsets.get(group, topic, queue_id) else {
            return Ok(());
        };
        let open = progress.in_flight.iter().filter(|(_, entry)| entry.is_ordered());
        let open = open.filter(|(_, entry)| entry.receipt == receipt.issued_at);
        let mut batch = open.map(|(offset, _)| offset).peekable();
        let acknowledged = progress.acknowledged_in_order().iter().map(|(offset, _)| *offset);
        if batch.peek().is_none()
            || batch.chain(acknowledged).any(|offset| offset == receipt.offset)
            || progress.placed_offset() > Some(receipt.offset)
            || names::split_lite_queue(topic).is_some()
        {
            return Ok(());
        }
        Err(illegal(format!("offset is illegal: the pop of this ack gave no {}", receipt.offset)))
    }

    /// An ack that settles nothing can still move the offset forward.
    pub(super) fn take_stale_ordered_ack(&mut self, queue: Reading, receipt: Receipt, now: Millis) {
        let Reading { group, topic, queue_id, .. } = queue;
        let is_passed = self.shown_offset(group, topic, queue_id) > Some(receipt.offset);
        if is_passed
            || names::is_light(topic)
            || receipt.offset < self.log().range(topic, queue_id).min
        {
            return;
        }
        if !self.has_order(queue) {
            // With its batch forgotten, nothing tells it from a valid one.
            if !self.lenient(Leniency::CleanDeletion, topic) {
                self.store_offset(group, topic, queue_id, receipt.offset + 1, now);
            }
            return;
        }
        let progress = self.stored.meta.offsets.entry(group, topic, queue_id);
        let acknowledged = progress.acknowledged_in_order().to_vec();
        if progress.last_receipt == receipt.issued_at
            && acknowledged.iter().any(|(offset, _)| *offset == receipt.offset)
        {
            self.pass_acknowledged(queue, acknowledged);
        }
    }

    /// Moves the group to the first open message of its batch, or past the batch.
    fn pass_acknowledged(&mut self, queue: Reading, acknowledged: Vec<(u64, u32)>) {
        let pending_reset = self.pending_reset(queue);
        let progress = self.stored.meta.offsets.entry(queue.group, queue.topic, queue.queue_id);
        let open = progress.in_flight.iter().filter(|(_, entry)| entry.is_ordered());
        let open = Vec::from_iter(open.map(|(offset, _)| offset));
        let batch = acknowledged.iter().map(|(offset, _)| offset).chain(&open);
        progress.move_to(batch.max().map_or(progress.offset, |last| last + 1));
        match open.first() {
            Some(&from) => progress.ordered = Some(OrderedBatch { from, acknowledged }),
            // There may be millions of these.
            None if names::is_light(queue.topic) && !self.strict => {}
            None => progress.last_batch = acknowledged,
        }
        if let Some(target) = pending_reset {
            progress.move_to(target);
        }
    }
}
