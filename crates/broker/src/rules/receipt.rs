//! What becomes of a popped message: it is acknowledged, postponed, given up or released.

use minimq_broker_meta::{InFlight, InFlightSet, OrderedBatch};
use minimq_model::{Message, Millis, Name, StoredMessage, names, properties as key};

use super::Outcome;
use super::filter::Reading;
use crate::account::ledger::Mark;
use crate::state::Wake;
use crate::{Doubt, Error, Happening, Proof, Result, State};

/// Lets the last acks of a departing client arrive.
const RELEASE_GRACE: Millis = 1_000;
/// How long a renewed message stays hidden once renewals have stopped.
pub(crate) const RENEWAL_PERIOD: Millis = 60_000;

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
}

/// A request with a receipt that is not `Valid` changes nothing.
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
    super::send::make_room(message);
}

impl State {
    /// Whether a popped message's invisible time is over.
    pub(crate) fn has_returned(&self, entry: &InFlight, now: Millis) -> bool {
        entry.visible_at <= self.clock.read(now)
    }

    pub(crate) fn ack(
        &mut self,
        group: &Name,
        topic: &Name,
        receipt: Receipt,
        now: Millis,
    ) -> Result<ReceiptStatus> {
        let queue = Reading { group, topic, queue_id: receipt.queue_id, client: None };
        let status = self.take_receipt(queue, receipt, now)?;
        if let Some(receivers) = self.live.receivers.lock().get_mut(group) {
            receivers.note_ack(now.saturating_sub(receipt.issued_at), status);
        }
        if status == ReceiptStatus::Valid {
            let retries = self.group(group).map_or(0, |config| config.max_retries());
            let mark = match self.in_flight(queue).and_then(|set| set.get(receipt.offset)) {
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
            let holder = self.settle(queue, receipt.offset).and_then(|entry| entry.holder);
            self.history.record(
                now,
                queue.subject(receipt.offset..receipt.offset + 1),
                Happening::Acknowledged,
                holder,
            );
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
        let status = self.take_receipt(queue, receipt, now)?;
        if status != ReceiptStatus::Valid {
            return Ok((receipt, status));
        }
        if suspend && names::split_lite_queue(topic).is_some() {
            self.suspend_lite(queue, span, now);
            return Ok((receipt, status));
        }
        let entry = self.in_flight(queue).and_then(|set| set.get(offset));
        // A push consumer does this only to ask for a retry. Any other may still be working.
        if let Some(client) = entry
            .filter(|entry| self.is_with_listener(group, entry))
            .map(|entry| entry.holder.clone())
        {
            self.ledger.open(queue).handed_back.insert(offset);
            self.history.record(now, queue.subject(offset..offset + 1), Happening::Retried, client);
        }
        let in_flight = &mut self.stored.meta.offsets.entry(group, topic, queue_id).in_flight;
        let Some(mut entry) = in_flight.remove(offset) else {
            return Ok((receipt, ReceiptStatus::Settled));
        };
        entry.visible_at = match entry.holder.take() {
            Some(_) => self.clock.after_scaled(now, span),
            None => self.clock.after(now, span),
        };
        if entry.attempt_id.is_none() {
            entry.attempts = entry.attempts.saturating_sub(suspend.into());
            entry.receipt = now.max(entry.receipt + 1);
        }
        let renewed = Receipt { issued_at: entry.receipt, ..receipt };
        in_flight.insert(offset, entry);
        self.effects.wakes.push(Wake::Queue(topic.clone(), queue_id));
        Ok((renewed, status))
    }

    /// Has all that is out of a lite topic come back after `span`. As in RocketMQ, only a
    /// message's first delivery then counts as an attempt.
    fn suspend_lite(&mut self, queue: Reading, span: Millis, now: Millis) {
        let (book, visible_at) = (self.ledger.open(queue), self.clock.after_scaled(now, span));
        let in_flight = &mut self.stored.meta.offsets.entry(queue.group, queue.topic, 0).in_flight;
        for (offset, entry) in
            Vec::from_iter(in_flight.iter().map(|(at, entry)| (at, entry.clone())))
        {
            let attempts =
                entry.attempts.saturating_sub(book.handed_back.insert(offset).into()).max(1);
            in_flight.insert(offset, InFlight { attempts, visible_at, holder: None, ..entry });
        }
        self.effects.wakes.push(Wake::Queue(queue.topic.clone(), 0));
    }

    /// Makes a dead letter of a message that its consumer gives up.
    pub(crate) fn give_up(
        &mut self,
        group: &Name,
        topic: &Name,
        receipt: Receipt,
        now: Millis,
    ) -> Outcome<ReceiptStatus> {
        let queue = Reading { group, topic, queue_id: receipt.queue_id, client: None };
        let status = self.take_receipt(queue, receipt, now)?;
        if status != ReceiptStatus::Valid {
            return Ok(status);
        }
        let has_retry_topic = self.need_retry_topic(group)?.is_some();
        let slot = self.log().slots(topic, receipt.queue_id, receipt.offset).next();
        // Retention may have been quicker.
        if let Some(slot) = slot.filter(|slot| slot.offset == receipt.offset) {
            let mut stored = self.load(slot.position)?;
            self.mark_as_popped(group, &mut stored);
            let origin = format!("{UNDIALABLE_ID}{:016X}", stored.position);
            stored.message.properties.set_if_absent(key::ORIGIN_MESSAGE_ID, origin);
            match has_retry_topic {
                true => self.dead_letter(group, stored, None, now)?,
                false => self.drop_failed(group, &stored),
            }
        }
        self.settle(queue, receipt.offset);
        Ok(status)
    }

    /// Gives a message that is out for a second time what RocketMQ's copy of it would pass on.
    pub(crate) fn mark_as_popped(&self, group: &Name, stored: &mut StoredMessage) {
        let entry = self.popped(group, &self.as_read_by(group, stored));
        let Some(entry) = entry.filter(|entry| entry.retry_offset.is_some()) else { return };
        let message = &mut stored.message;
        mark_as_retry(message, group, entry.attempts.saturating_sub(1), entry.first_popped_at);
        let copied_to = names::pop_retry_topic(group, &message.topic);
        message.properties.set_if_absent(key::RETRY_TOPIC, copied_to);
    }

    /// Has a group that pops get a message again that it was done with, as a first attempt.
    pub(crate) fn pop_afresh(&mut self, group: &Name, stored: &StoredMessage, now: Millis) {
        let stored = &*self.as_read_by(group, stored);
        let (topic, queue_id) = (&stored.message.topic, stored.queue_id);
        let visible_at = self.clock.read(now);
        let entry = InFlight {
            attempts: 0,
            visible_at,
            first_popped_at: None,
            receipt: now,
            holder: None,
            attempt_id: None,
            retry_offset: None,
        };
        let offset = stored.queue_offset;
        self.ledger.open(Reading::of(group, stored)).marks.forgive(offset..offset + 1);
        let progress = self.stored.meta.offsets.entry(group, topic, queue_id);
        if stored.queue_offset < progress.offset {
            progress.in_flight.insert(stored.queue_offset, entry);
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
            && progress
                .in_flight
                .get(receipt.offset)
                .is_some_and(|entry| entry.attempt_id.is_none() || is_last)
    }

    /// Has a message that has just been acknowledged come again `after` a while.
    pub(crate) fn forget_ack(
        &mut self,
        queue: Reading,
        offset: u64,
        after: Millis,
        now: Millis,
    ) -> Result<()> {
        let slot = self.log().slots(queue.topic, queue.queue_id, offset).next();
        let Some(slot) = slot.filter(|slot| slot.offset == offset) else { return Ok(()) };
        let stored = self.load(slot.position)?;
        self.pop_afresh(queue.group, &stored, now.saturating_add(after));
        self.ledger.open(queue).handed_back.insert(offset);
        Ok(())
    }

    pub(crate) fn in_flight(&self, queue: Reading) -> Option<&InFlightSet> {
        Some(&self.stored.meta.offsets.get(queue.group, queue.topic, queue.queue_id)?.in_flight)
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

    fn settle(&mut self, queue: Reading, offset: u64) -> Option<InFlight> {
        let progress = self.stored.meta.offsets.entry(queue.group, queue.topic, queue.queue_id);
        let entry = progress.in_flight.remove(offset)?;
        if entry.attempt_id.is_some() {
            let next = progress.in_flight.iter().find(|(_, entry)| entry.attempt_id.is_some());
            progress.ordered = next.map(|(from, _)| {
                let mut acknowledged = progress.ordered.take().unwrap_or_default().acknowledged;
                acknowledged.push((offset, entry.attempts));
                OrderedBatch { from, acknowledged }
            });
        }
        // A revived dead letter blocks an ordered queue, too.
        if entry.attempt_id.is_some() || entry.retry_offset.is_some() {
            self.effects.wakes.push(Wake::Queue(queue.topic.clone(), queue.queue_id));
        }
        self.ledger.open(queue).handed_back.remove(&offset);
        Some(entry)
    }

    fn take_receipt(
        &mut self,
        queue: Reading,
        receipt: Receipt,
        now: Millis,
    ) -> Result<ReceiptStatus> {
        let status = self.receipt_status(queue, receipt, now)?;
        if status != ReceiptStatus::Valid {
            self.note_stale_answer(queue, receipt.offset);
        }
        Ok(status)
    }

    fn receipt_status(
        &self,
        queue: Reading,
        receipt: Receipt,
        now: Millis,
    ) -> Result<ReceiptStatus> {
        let Receipt { queue_id, offset, issued_at } = receipt;
        let (topic, count) = (queue.topic, self.topic_or_light(queue.topic)?.queue_count());
        match self.in_flight(queue).and_then(|set| set.get(offset)) {
            // An ordered message stays its consumer's until another pop takes it.
            Some(entry)
                if entry.receipt == issued_at
                    && (entry.attempt_id.is_some() || !self.has_returned(entry, now)) =>
            {
                Ok(ReceiptStatus::Valid)
            }
            Some(_) => Ok(ReceiptStatus::Expired),
            None if offset < self.log().range(topic, queue_id).max => Ok(ReceiptStatus::Settled),
            // A lite topic that has expired, or met a reset, starts at 0 again.
            None if names::split_lite_queue(topic).is_some() => Ok(ReceiptStatus::Settled),
            None if queue_id >= count => {
                Err(Error::QueueNotFound { topic: topic.clone(), queue_id, count })
            }
            None => Err(Error::OffsetOutOfRange { topic: topic.clone(), queue_id, offset }),
        }
    }
}
