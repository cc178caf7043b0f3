//! What becomes of a popped message: it is acknowledged, postponed, given up or released.

use minimq_broker_meta::{DeliveryId, InFlight, InFlightSet, Progress};
use minimq_model::{Message, Millis, Name, StoredMessage, names, properties as key};

use super::filter::Reading;
use super::{Halt, Outcome};
use crate::account::ledger::{Mark, Redelivery};
use crate::state::Wake;
use crate::{Doubt, Error, Happening, Proof, Result, State};

/// How the offset id starts that a popped message leaves in its dead letter. It is for no listener
/// in particular, so its port is 0.
pub(crate) const UNDIALABLE_ID: &str = "7F00000100000000";

/// Names one delivery of one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub queue_id: u32,
    pub offset: u64,
    /// About the wall time of the delivery.
    pub issued_at: Millis,
    /// Of a message that has come back: its offset in the view of RocketMQ's topic for those.
    pub retry_offset: Option<u64>,
    pub is_ordered: bool,
}

impl Receipt {
    /// The queue and offset that clients know its message by.
    pub fn shown_place(self) -> (u32, u64) {
        self.retry_offset.map_or((self.queue_id, self.offset), |offset| (0, offset))
    }

    pub(super) fn id(self) -> DeliveryId {
        DeliveryId { offset: self.offset, receipt: self.issued_at, retry_offset: self.retry_offset }
    }
}

/// A receipt that is not `Valid` settles nothing. As in RocketMQ, it can still put a copy of its
/// message in flight, or among the dead letters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReceiptStatus {
    Valid,
    /// The message has come back, or has a newer receipt.
    Expired,
    /// The message was acknowledged before, or purged.
    Settled,
}

/// What RocketMQ adds to a popped message that comes back.
pub(crate) fn mark_as_retry(
    message: &mut Message,
    group: &str,
    earlier: u32,
    first_popped_at: Option<Millis>,
) {
    message.reconsume_times = message.reconsume_times.saturating_add(earlier);
    message.properties.set(key::ORIGIN_GROUP, group);
    if let Some(time) = first_popped_at {
        message.properties.set_if_absent(key::FIRST_POP_TIME, time);
    }
    if message.delay_level().is_some() {
        message.properties.set(key::REAL_TOPIC, names::pop_retry_topic(group, &message.topic));
        message.properties.set(key::REAL_QUEUE_ID, 0);
    }
}

fn redelivery(offset: u64, entry: &InFlight) -> Option<Redelivery> {
    let (earlier, first_popped_at) =
        (entry.attempts.saturating_sub((!entry.is_suspended).into()), entry.first_popped_at);
    entry.retry_offset.map(|_| Redelivery { offset, earlier, first_popped_at })
}

fn mark_as_copy(message: &mut Message, group: &str, past: Option<Redelivery>) {
    if let Some(Redelivery { earlier, first_popped_at, .. }) = past {
        mark_as_retry(message, group, earlier, first_popped_at);
        let copied_to = names::pop_retry_topic(group, &message.topic);
        message.properties.set_if_absent(key::RETRY_TOPIC, copied_to);
    }
}

impl State {
    /// Whether a popped message's invisible time is over.
    pub(crate) fn has_returned(&self, entry: &InFlight, now: Millis) -> bool {
        entry.visible_at <= self.clock.read(now)
    }

    /// How long ago the `deadline` of a receipt has passed, if it has. RocketMQ's proxy writes one
    /// into each handle, and has a newer handle for the `client` that it renews the message for. A
    /// jump of the clock that has spared the consumer does not count.
    pub(crate) fn overdue(
        &self,
        queue: Reading,
        receipt: Receipt,
        deadline: Millis,
        client: &Name,
        now: Millis,
    ) -> Option<Millis> {
        let echo = || Some(&self.ledger.get(queue)?.echoes.get(&receipt.offset)?.entry);
        let entry = self.delivery(queue, receipt).or_else(echo);
        if entry.is_some_and(|entry| entry.holder.as_ref() == Some(client)) {
            return None;
        }
        let spared = entry.map_or(0, |entry| entry.spared);
        let late_by = self.clock.read(now).saturating_sub(deadline.saturating_add(spared));
        (late_by >= 0).then_some(late_by)
    }

    pub(crate) fn ack(
        &mut self,
        group: &Name,
        topic: &Name,
        receipt: Receipt,
        now: Millis,
    ) -> Result<ReceiptStatus> {
        let queue = Reading { group, topic, queue_id: receipt.queue_id, client: None };
        self.sweep(now);
        let (status, _) = self.take_receipt(queue, receipt, now)?;
        if let Some(receivers) = self.live.receivers.lock().get_mut(group) {
            receivers.note_ack(now.saturating_sub(receipt.issued_at), status);
        }
        if status == ReceiptStatus::Valid {
            let retries = self.group(group).map_or(0, |config| config.max_retries());
            let mark = match self.delivery(queue, receipt) {
                Some(entry)
                    if entry.attempts > retries.saturating_add(1)
                        && entry.holder.is_none()
                        && self.is_with_listener(group, entry) =>
                {
                    Mark::Unknown(Doubt::PastRetries)
                }
                _ => Mark::Finished(Proof::Acknowledged),
            };
            self.ledger.open(queue).marks.note(receipt.offset..receipt.offset + 1, mark);
            let holder = self.settle(queue, receipt).and_then(|entry| entry.holder);
            self.history.record(
                now,
                queue.subject(receipt.offset..receipt.offset + 1),
                Happening::Acknowledged,
                holder,
            );
        } else if receipt.is_ordered {
            self.check_in_batch(queue, receipt)?;
            self.take_stale_ordered_ack(queue, receipt, now);
        }
        Ok(status)
    }

    /// Has the message come back after `span`. With `suspend`, that is not counted as an attempt,
    /// unless it is ordered.
    pub(crate) fn postpone(
        &mut self,
        (group, topic): (&Name, &Name),
        receipt: Receipt,
        span: Millis,
        suspend: bool,
        now: Millis,
    ) -> Result<(Receipt, ReceiptStatus)> {
        let Receipt { queue_id, offset, .. } = receipt;
        let queue = Reading { group, topic, queue_id, client: None };
        if offset == self.log().range(topic, queue_id).max && !names::is_light(topic) {
            let (count, topic) = (self.topic(topic)?.queue_count(), topic.clone());
            return Err(match queue_id < count {
                true => Error::OffsetOutOfRange { topic, queue_id, offset },
                false => Error::QueueNotFound { topic, queue_id, count },
            });
        }
        let (status, is_stale) = self.take_receipt(queue, receipt, now)?;
        if is_stale && !receipt.is_ordered {
            return Ok((self.hide_copy(queue, receipt, span, suspend, now), status));
        }
        if suspend && names::split_lite_queue(topic).is_some() {
            self.suspend_lite(queue, receipt, span, now);
            return Ok((receipt, status));
        }
        if status != ReceiptStatus::Valid {
            return Ok((receipt, status));
        }
        let issued_at = self.new_receipt(queue, offset, now);
        let in_flight = &mut self.stored.meta.offsets.entry(group, topic, queue_id).in_flight;
        let Some(mut entry) = in_flight.take(receipt.id()) else {
            return Ok((receipt, ReceiptStatus::Settled));
        };
        // A push consumer does this only to ask for a retry. Any other may still be working.
        let asker = self.is_with_listener(group, &entry).then(|| entry.holder.clone());
        entry.spared = 0;
        entry.visible_at = match entry.holder.take() {
            Some(_) => self.clock.after_scaled(now, span),
            None => self.clock.after(now, span),
        };
        if !entry.is_ordered() {
            let counted = entry.attempts.saturating_add(entry.is_suspended.into());
            (entry.attempts, entry.is_suspended) =
                (counted.saturating_sub(suspend.into()), suspend);
            entry.receipt = issued_at;
        }
        let renewed = Receipt { issued_at: entry.receipt, ..receipt };
        let handed_back = &mut self.ledger.open(queue).handed_back;
        if handed_back.remove(&receipt.id()) || asker.is_some() {
            handed_back.insert(renewed.id());
        }
        if let Some(client) = asker {
            self.history.record(now, queue.subject(offset..offset + 1), Happening::Retried, client);
        }
        self.put_in_flight(queue, offset, entry);
        Ok((renewed, status))
    }

    /// RocketMQ does not check a receipt that asks for more time, so the message then exists twice.
    fn hide_copy(
        &mut self,
        queue: Reading,
        receipt: Receipt,
        span: Millis,
        suspend: bool,
        now: Millis,
    ) -> Receipt {
        let past = self.past_redelivery(queue, receipt);
        let latest = self.in_flight(queue).and_then(|set| set.get(receipt.offset));
        let entry = InFlight {
            attempts: past.map_or(0, |past| past.earlier).saturating_add((!suspend).into()),
            visible_at: self.clock.after(now, span),
            first_popped_at: past.and_then(|past| past.first_popped_at).or(Some(now)),
            receipt: self.new_receipt(queue, receipt.offset, now),
            retry_offset: receipt.retry_offset,
            is_suspended: suspend,
            is_out_of_turn: latest.is_some_and(InFlight::joins_ordered_pops),
            ..InFlight::default()
        };
        let renewed = Receipt { issued_at: entry.receipt, ..receipt };
        if self.is_with_listener(queue.group, &entry) {
            self.ledger.open(queue).handed_back.insert(renewed.id());
        }
        self.put_in_flight(queue, receipt.offset, entry);
        renewed
    }

    pub(super) fn put_in_flight(&mut self, queue: Reading, offset: u64, entry: InFlight) {
        if self.group(queue.group).is_err() || self.topic_or_light(queue.topic).is_err() {
            self.sweep_at_deadline(queue.key(), offset, &entry);
        }
        let is_unplaced = self.in_flight(queue).is_none();
        let progress = self.stored.meta.offsets.entry(queue.group, queue.topic, queue.queue_id);
        progress.is_unplaced |= is_unplaced;
        progress.in_flight.insert(offset, entry);
        self.effects.wakes.push(Wake::Queue(queue.topic.clone(), queue.queue_id));
    }

    /// Later than those of the message's other deliveries.
    fn new_receipt(&self, queue: Reading, offset: u64, now: Millis) -> Millis {
        let latest = self.in_flight(queue).and_then(|set| set.get(offset));
        latest.map_or(now, |entry| now.max(entry.receipt + 1))
    }

    pub(super) fn delivery(&self, queue: Reading, receipt: Receipt) -> Option<&InFlight> {
        self.in_flight(queue)?.find(receipt.id())
    }

    fn past_redelivery(&self, queue: Reading, receipt: Receipt) -> Option<Redelivery> {
        self.ledger.get(queue)?.redeliveries.get(&receipt.retry_offset?).copied()
    }

    /// Has all that is out of a lite topic come back after `span`. As in RocketMQ, each such
    /// request takes an attempt off every message of the batch, down to its first.
    fn suspend_lite(&mut self, queue: Reading, receipt: Receipt, span: Millis, now: Millis) {
        let is_of_batch = |set: &InFlightSet| {
            let mut earlier = set.within(0..=receipt.offset);
            earlier.any(|(_, entry)| entry.receipt == receipt.issued_at)
        };
        if !self.in_flight(queue).is_some_and(is_of_batch) {
            return;
        }
        let (book, visible_at) = (self.ledger.open(queue), self.clock.after_scaled(now, span));
        let Progress { in_flight, ordered, .. } =
            self.stored.meta.offsets.entry(queue.group, queue.topic, 0);
        let one_less = |attempts: u32| attempts.saturating_sub(1).max(1);
        for (_, attempts) in ordered.iter_mut().flat_map(|batch| &mut batch.acknowledged) {
            *attempts = one_less(*attempts);
        }
        for (offset, entry) in
            Vec::from_iter(in_flight.iter().map(|(at, entry)| (at, entry.clone())))
        {
            book.handed_back.insert(entry.id(offset));
            let attempts = one_less(entry.attempts);
            in_flight.insert(offset, InFlight { attempts, visible_at, holder: None, ..entry });
        }
        self.effects.wakes.push(Wake::Queue(queue.topic.clone(), 0));
    }

    /// Makes a dead letter of a message that its consumer gives up. A receipt that is overdue still
    /// does so, but acknowledges nothing.
    pub(crate) fn give_up(
        &mut self,
        (group, topic): (&Name, &Name),
        mut receipt: Receipt,
        is_overdue: bool,
        now: Millis,
    ) -> Outcome<ReceiptStatus> {
        if let Err(refusal @ Halt::Refused(_)) = self.need_group(group) {
            return Err(refusal);
        }
        let queue = Reading { group, topic, queue_id: receipt.queue_id, client: None };
        let issued_at = receipt.issued_at;
        self.sweep(now);
        if is_overdue {
            receipt.issued_at = 0;
        }
        let (status, is_stale) = self.take_receipt(queue, receipt, now)?;
        let slot = self.log().slot_at(topic, receipt.queue_id, receipt.offset);
        // Its message went with the topic, and another may have its offset now.
        let is_gone = slot.is_none_or(|slot| slot.stored_at > issued_at);
        if is_gone && (is_stale || self.strict) && self.live.deleted_topics.contains(topic) {
            let position = slot.map_or(self.log().end(), |slot| slot.position);
            return Err(Error::MessageNotFound(position).into());
        }
        if status != ReceiptStatus::Valid && !is_stale {
            return Ok(status);
        }
        let has_retry_topic = self.need_retry_topic(group)?.is_some();
        if let Some(slot) = slot {
            let mut stored = self.load(slot.position)?;
            let past = match self.delivery(queue, receipt) {
                Some(entry) => redelivery(receipt.offset, entry),
                None => self.past_redelivery(queue, receipt),
            };
            mark_as_copy(&mut stored.message, group, past);
            let origin = format!("{UNDIALABLE_ID}{:016X}", stored.position);
            stored.message.properties.set_if_absent(key::ORIGIN_MESSAGE_ID, origin);
            match has_retry_topic {
                true => self.dead_letter(group, stored, None, now)?,
                false => self.drop_failed(group, &stored),
            }
        }
        if !is_stale {
            self.settle(queue, receipt);
        } else if receipt.is_ordered && !is_overdue {
            self.take_stale_ordered_ack(queue, receipt, now);
        }
        Ok(status)
    }

    /// Gives a message that is out for a second time what RocketMQ's copy of it would pass on.
    pub(crate) fn mark_as_popped(&self, group: &Name, stored: &mut StoredMessage) {
        let read = self.as_read_by(group, stored);
        let past = self.popped(group, &read).and_then(|entry| redelivery(read.queue_offset, entry));
        mark_as_copy(&mut stored.message, group, past);
    }

    /// Has a group that pops get a message again that it was done with, as a first attempt.
    pub(crate) fn pop_afresh(&mut self, group: &Name, stored: &StoredMessage, now: Millis) {
        let stored = &*self.as_read_by(group, stored);
        let (topic, queue_id) = (&stored.message.topic, stored.queue_id);
        let visible_at = self.clock.read(now);
        let entry = InFlight { visible_at, receipt: now, ..InFlight::default() };
        let offset = stored.queue_offset;
        self.ledger.open(Reading::of(group, stored)).marks.forgive(offset..offset + 1);
        let progress = self.stored.meta.offsets.entry(group, topic, queue_id);
        if stored.queue_offset < progress.offset {
            progress.in_flight.remove(offset);
            progress.in_flight.insert(offset, entry);
        }
        self.effects.wakes.push(Wake::Queue(topic.clone(), queue_id));
    }

    /// Whether the message could come again by itself. In an ordered queue, those that were handed
    /// out behind it would come with it.
    pub(crate) fn may_come_again(&self, queue: Reading, receipt: Receipt, now: Millis) -> bool {
        let Some(progress) = self.stored.meta.offsets.get(queue.group, queue.topic, queue.queue_id)
        else {
            return false;
        };
        let is_last =
            progress.in_flight.len() == 1 && progress.offset.checked_sub(1) == Some(receipt.offset);
        matches!(self.receipt_status(queue, receipt, now), Ok(ReceiptStatus::Valid))
            && self.delivery(queue, receipt).is_some_and(|entry| !entry.is_ordered() || is_last)
    }

    /// Has a message that has just been acknowledged come again `after` a while.
    pub(crate) fn forget_ack(
        &mut self,
        queue: Reading,
        offset: u64,
        after: Millis,
        now: Millis,
    ) -> Result<()> {
        let Some(slot) = self.log().slot_at(queue.topic, queue.queue_id, offset) else {
            return Ok(());
        };
        let stored = self.load(slot.position)?;
        self.pop_afresh(queue.group, &stored, now.saturating_add(after));
        let entry = self.in_flight(queue).and_then(|set| set.get(offset));
        let id = entry.map(|entry| entry.id(offset));
        self.ledger.open(queue).handed_back.extend(id);
        Ok(())
    }

    pub(crate) fn in_flight(&self, queue: Reading) -> Option<&InFlightSet> {
        Some(&self.stored.meta.offsets.get(queue.group, queue.topic, queue.queue_id)?.in_flight)
    }

    fn settle(&mut self, queue: Reading, receipt: Receipt) -> Option<InFlight> {
        let progress = self.stored.meta.offsets.entry(queue.group, queue.topic, queue.queue_id);
        let entry = progress.in_flight.take(receipt.id())?;
        if entry.is_ordered() {
            self.take_ordered_ack(queue, receipt, entry.attempts);
        }
        if entry.is_ordered() || entry.joins_ordered_pops() {
            self.effects.wakes.push(Wake::Queue(queue.topic.clone(), queue.queue_id));
        }
        self.ledger.open(queue).handed_back.remove(&receipt.id());
        Some(entry)
    }

    /// Also says whether the receipt is an old one for a message that is still there, and not the
    /// answer to an injected duplicate.
    fn take_receipt(
        &mut self,
        queue: Reading,
        receipt: Receipt,
        now: Millis,
    ) -> Result<(ReceiptStatus, bool)> {
        let status = self.receipt_status(queue, receipt, now)?;
        let is_stale = status != ReceiptStatus::Valid
            && !self.answers_echo(queue, receipt.offset)
            && self.stored_at(queue.topic, queue.queue_id, receipt.offset).is_some();
        Ok((status, is_stale))
    }

    fn receipt_status(
        &self,
        queue: Reading,
        receipt: Receipt,
        now: Millis,
    ) -> Result<ReceiptStatus> {
        let Receipt { queue_id, offset, .. } = receipt;
        let (topic, count) = (queue.topic, self.topic_or_light(queue.topic)?.queue_count());
        // RocketMQ's topic for redeliveries goes with their own, and is made again by the next.
        if self.strict
            && receipt.retry_offset.is_some()
            && self.live.deleted_topics.contains(topic)
            && self
                .progress_by_queue(queue.group, topic)
                .all(|(_, progress)| progress.retries_taken == 0)
        {
            self.topic(&names::pop_retry_topic(queue.group, topic))?;
        }
        let end = self.log().range(topic, queue_id).max;
        let is_valid =
            self.delivery(queue, receipt).is_some_and(|entry| match entry.is_ordered() {
                // It stays its consumer's until another pop takes it, or a commit passes it.
                true => self.shown_offset(queue.group, topic, queue_id) <= Some(offset),
                false => !entry.is_revived && !self.has_returned(entry, now),
            });
        match self.in_flight(queue).and_then(|set| set.get(offset)).filter(|_| offset <= end) {
            // The topic has lost queues since. A redelivery is not in one of those.
            Some(_) if queue_id >= count && receipt.retry_offset.is_none() => {
                Err(Error::QueueNotFound { topic: topic.clone(), queue_id, count })
            }
            Some(_) if is_valid => Ok(ReceiptStatus::Valid),
            Some(_) => Ok(ReceiptStatus::Expired),
            None if offset < end || offset == end && queue_id < count => Ok(ReceiptStatus::Settled),
            // A lite topic that has expired, or met a reset, starts at 0 again.
            None if names::split_lite_queue(topic).is_some() => Ok(ReceiptStatus::Settled),
            None if queue_id >= count => {
                Err(Error::QueueNotFound { topic: topic.clone(), queue_id, count })
            }
            None => Err(Error::OffsetOutOfRange { topic: topic.clone(), queue_id, offset }),
        }
    }
}
