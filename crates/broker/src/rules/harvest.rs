//! What one pop takes: new messages, those that have come back, and ordered batches anew.

use std::collections::BTreeMap;

use minimq_broker_meta::{InFlight, OrderedBatch, Progress};
use minimq_model::{Millis, Name, StoredMessage, names};
use minimq_store::Record;

use super::filter::{MAX_REPLY_BYTES, Reading, Selection};
use crate::{Error, Happening, PopRequest, Receipt, Result, State};

/// One try looks at no more of the messages that have come back.
const STEP_RETURNS: usize = 256;

/// One message of a pop.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// Where the group has met it, which for a light queue is not where its record is.
    pub topic: Name,
    pub queue_id: u32,
    pub offset: u64,
    /// How often it was delivered before.
    pub earlier: u32,
    /// What its record says of that.
    pub stored_attempts: u32,
    /// `None` if that is now.
    pub(crate) first_popped_at: Option<Millis>,
    /// For one that has come back: its offset in the view of RocketMQ's topic for those.
    pub retry_offset: Option<u64>,
    /// The offset at which the read began, in its queue or in that view.
    pub read_from: u64,
}

impl Delivery {
    pub fn receipt(&self, popped_at: Millis) -> Receipt {
        Receipt { queue_id: self.queue_id, offset: self.offset, issued_at: popped_at }
    }

    /// The queue and offset that clients know it by.
    pub fn shown_place(&self) -> (u32, u64) {
        self.retry_offset.map_or((self.queue_id, self.offset), |offset| (0, offset))
    }

    /// Gives a message that has come back the place of RocketMQ's copy.
    pub fn relocate(&self, stored: &mut StoredMessage, popped_at: Millis) {
        if let Some(offset) = self.retry_offset {
            (stored.queue_id, stored.queue_offset, stored.stored_at) = (0, offset, popped_at);
        }
    }
}

/// What one try has chosen so far.
pub(crate) struct Harvest<'a> {
    request: &'a PopRequest,
    attempt_limit: Option<u32>,
    now: Millis,
    pub selection: Selection,
    /// One for each record of the selection.
    pub deliveries: Vec<Delivery>,
    /// Later than every earlier receipt for these messages.
    pub receipt: Millis,
    /// What is left in the queues that it could read.
    pub remaining: u64,
}

impl<'a> Harvest<'a> {
    pub fn new(request: &'a PopRequest, attempt_limit: Option<u32>, now: Millis) -> Self {
        let selection = Selection::new(request.max_messages as usize, MAX_REPLY_BYTES);
        let deliveries = Vec::new();
        Self { request, attempt_limit, now, selection, deliveries, receipt: now, remaining: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.request.max_messages == 0 || self.selection.is_full()
    }
}

/// Whether a message will become a dead letter instead of a delivery, which the history must not
/// claim. Only retries and dead letters come with attempts, so no other record is read for that.
fn is_exhausted(limit: Option<u32>, topic: &str, record: &Record, earlier: u32) -> bool {
    let stored = || match names::group_of_topic(topic) {
        Some(_) => record.load().map_or(0, |stored| stored.message.reconsume_times),
        None => 0,
    };
    limit.is_some_and(|limit| earlier.saturating_add(stored()) >= limit)
}

impl State {
    /// `whole` is any queue of the topic.
    pub(crate) fn gather(
        &mut self,
        whole: Reading,
        queues: &[Reading],
        retries_first: bool,
        harvest: &mut Harvest,
    ) -> Result<()> {
        let open: Vec<_> =
            queues.iter().filter(|queue_id| !self.is_blocked(**queue_id, harvest)).collect();
        // An ordered pop finds only revived dead letters here, which are older than all others.
        let retries_first = retries_first || harvest.request.ordered;
        if retries_first {
            self.gather_returned(whole, harvest)?;
        }
        open.into_iter().try_for_each(|queue| self.gather_from(*queue, harvest))?;
        if !retries_first && !harvest.is_full() {
            self.gather_returned(whole, harvest)?;
        }
        Ok(())
    }

    fn gather_from(&mut self, queue: Reading, harvest: &mut Harvest) -> Result<()> {
        let Reading { group, topic, queue_id, .. } = queue;
        let (request, end) = (harvest.request, self.log().range(topic, queue_id).max);
        let progress = self.stored.meta.offsets.get(group, topic, queue_id);
        if harvest.is_full() {
            harvest.remaining += end.saturating_sub(progress.map_or(0, Progress::resume_offset));
            return Ok(());
        }
        let earlier = if request.ordered { self.rewind(queue, harvest) } else { BTreeMap::new() };
        let earlier = |offset| earlier.get(&offset).copied().unwrap_or(0);
        let from = self
            .stored
            .meta
            .offsets
            .get(group, topic, queue_id)
            .map_or(0, |progress| progress.offset);
        let (limit, now) = (harvest.attempt_limit, harvest.now);
        let withholds =
            |offset, record: &Record| is_exhausted(limit, topic, record, earlier(offset));
        let scan = self.scan(queue, from, &request.filter, &withholds, &mut harvest.selection, now);
        // A read that failed halfway has left records behind.
        let scan =
            scan.inspect_err(|_| harvest.selection.records.truncate(harvest.deliveries.len()))?;
        harvest.remaining += end.saturating_sub(scan.next);
        harvest.deliveries.extend(scan.chosen.iter().map(|&offset| Delivery {
            topic: topic.clone(),
            queue_id,
            offset,
            earlier: earlier(offset),
            stored_attempts: 0,
            first_popped_at: None,
            retry_offset: None,
            read_from: from,
        }));
        if scan.next != from {
            let progress = self.stored.meta.offsets.entry(group, topic, queue_id);
            let last = scan.chosen.last().filter(|_| request.ordered);
            progress.offset = last.map_or(scan.next, |last| last + 1);
            progress.ordered = last.map(|_| OrderedBatch { from, acknowledged: Vec::new() });
        }
        Ok(())
    }

    /// Makes an ordered batch unread from its first unacknowledged message on, as RocketMQ does: the
    /// later ones come again even if they were acknowledged. Returns how often each was delivered.
    fn rewind(&mut self, queue: Reading, harvest: &mut Harvest) -> BTreeMap<u64, u32> {
        let Reading { group, topic, queue_id, .. } = queue;
        let entries = self.in_flight(queue).into_iter().flat_map(|set| set.iter());
        let open: Vec<_> =
            entries.filter(|(_, entry)| entry.attempt_id.is_some()).map(|entry| entry.0).collect();
        let Some(&first) = open.first() else { return BTreeMap::new() };
        let min = self.log().range(topic, queue_id).min;
        let progress = self.stored.meta.offsets.entry(group, topic, queue_id);
        let batch =
            progress.ordered.take().unwrap_or(OrderedBatch { from: first, ..<_>::default() });
        progress.offset = batch.from.max(min);
        let (mut attempts, mut is_repeat) = (BTreeMap::from_iter(batch.acknowledged), false);
        for offset in open {
            let Some(entry) = progress.in_flight.remove(offset) else { continue };
            is_repeat = repeats(harvest.request, &entry);
            harvest.receipt = harvest.receipt.max(entry.receipt + 1);
            attempts.insert(offset, entry.attempts);
            self.ledger.open(queue).handed_back.remove(&offset);
        }
        attempts.values_mut().for_each(|count| *count = count.saturating_sub(is_repeat.into()));
        attempts
    }

    /// Adds the messages whose invisible time is over. RocketMQ has copied them to one queue by
    /// then, so any pop of the topic gets them, and its filter applies to them anew.
    fn gather_returned(&mut self, whole: Reading, harvest: &mut Harvest) -> Result<()> {
        let (Reading { group, topic, .. }, request, now) = (whole, harvest.request, harvest.now);
        let mut returned = Vec::new();
        for (queue_id, progress) in self.progress_by_queue(group, topic) {
            // What an ordered pop has left is for any pop, once the group is no longer ordered.
            let all = self.returned(progress, now).take(STEP_RETURNS);
            let loose = all.filter(|(_, entry)| !request.ordered || entry.attempt_id.is_none());
            returned.extend(
                loose.map(|(offset, entry)| (entry.visible_at, offset, queue_id, entry.clone())),
            );
        }
        // Those of one pop come back in the order in which it most likely gave them.
        let retries_first = self.settings.retries_first_percent > 50;
        returned.sort_by_key(|(visible_at, offset, _, InFlight { retry_offset, .. })| {
            (*visible_at, retry_offset.is_some() != retries_first, *retry_offset, *offset)
        });
        let read_from =
            self.progress_by_queue(group, topic).map(|(_, progress)| progress.retries_taken).sum();
        let most = harvest.deliveries.len() + self.max_read_messages();
        harvest.remaining += returned.len() as u64;
        for ((_, offset, queue_id, entry), retry_offset) in returned.into_iter().zip(read_from..) {
            let queue = Reading { queue_id, ..whole };
            let slot = self.log().slots(topic, queue_id, offset).next();
            let slot =
                slot.filter(|slot| slot.offset == offset && !self.log().is_orphan(topic, slot));
            if harvest.is_full()
                || harvest.deliveries.len() == most
                || slot.is_some_and(|slot| !harvest.selection.has_room_for(&slot))
            {
                break;
            }
            // Retention may have been quicker.
            let mut wanted = None;
            if let Some(slot) = slot {
                let record =
                    self.log().record(&slot).ok_or(Error::MessageNotFound(slot.position))?;
                match harvest.selection.passes(&request.filter, &slot, &record)? {
                    true => wanted = Some((slot, record)),
                    false => self.record_filtered(queue, offset..offset + 1, &request.filter, now),
                }
            }
            harvest.remaining -= 1;
            self.ledger.open(queue).handed_back.remove(&offset);
            let progress = self.stored.meta.offsets.entry(group, topic, queue_id);
            progress.retries_taken += 1;
            progress.ordered.take_if(|_| entry.attempt_id.is_some());
            let Some((slot, record)) = wanted else {
                progress.in_flight.remove(offset);
                continue;
            };
            if !is_exhausted(harvest.attempt_limit, topic, &record, entry.attempts) {
                let (subject, client) = (queue.subject(offset..offset + 1), queue.client.cloned());
                self.history.record(now, subject, Happening::Delivered, client);
            }
            harvest.receipt = harvest.receipt.max(entry.receipt + 1);
            harvest.selection.push(&slot, record);
            harvest.deliveries.push(Delivery {
                topic: topic.clone(),
                queue_id,
                offset,
                earlier: entry.attempts,
                stored_attempts: 0,
                first_popped_at: entry.first_popped_at,
                retry_offset: Some(retry_offset),
                read_from,
            });
        }
        Ok(())
    }

    fn is_blocked(&self, queue: Reading, harvest: &Harvest) -> bool {
        let blocks = |entry: &InFlight| {
            !self.has_returned(entry, harvest.now) && !repeats(harvest.request, entry)
        };
        harvest.request.ordered
            && self.in_flight(queue).is_some_and(|set| set.iter().any(|(_, entry)| blocks(entry)))
    }

    /// The messages that have come back, in the order in which they did.
    pub(crate) fn returned<'a>(
        &self,
        progress: &'a Progress,
        now: Millis,
    ) -> impl Iterator<Item = (u64, &'a InFlight)> + use<'a> {
        let (clock, set) = (self.clock.read(now), &progress.in_flight);
        let returned = set.by_return().take_while(move |(visible_at, _)| *visible_at <= clock);
        returned.filter_map(|(_, offset)| Some((offset, set.get(offset)?)))
    }

    pub(crate) fn progress_by_queue(
        &self,
        group: &str,
        topic: &str,
    ) -> impl Iterator<Item = (u32, &Progress)> {
        let offsets = &self.stored.meta.offsets;
        offsets.queues(group, topic).filter_map(|id| Some((id, offsets.get(group, topic, id)?)))
    }
}

/// A pop that is repeated because its reply was lost is no new attempt.
fn repeats(request: &PopRequest, entry: &InFlight) -> bool {
    let is_same = |id: &Name| !id.is_empty() && entry.attempt_id.as_ref() == Some(id);
    request.attempt_id.as_ref().is_some_and(is_same)
}
