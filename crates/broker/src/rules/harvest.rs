//! What one pop takes: new messages, those that have come back, and ordered batches anew.

use std::collections::BTreeMap;

use minimq_broker_meta::{InFlight, OrderedBatch, Progress};
use minimq_model::{Millis, Name, Properties, StoredMessage, names};
use minimq_store::{Record, Slot};

use super::allowance::Allowance;
use super::filter::{MAX_REPLY_BYTES, Reading, Selection};
use super::receipt::mark_as_retry;
use super::revival::awaits_revival;
use crate::account::ledger::Redelivery;
use crate::{Error, Happening, PopRequest, Receipt, Result, State};

/// More than a message's properties grow by when it comes back.
const MOST_ADDED_BYTES: usize = 512;
/// Between two of RocketMQ's tries to bring a message back.
const REVIVAL_PAUSE: Millis = 10_000;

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
    pub(crate) is_ordered: bool,
}

impl Delivery {
    pub fn receipt(&self, popped_at: Millis) -> Receipt {
        let Self { queue_id, offset, retry_offset, is_ordered, .. } = *self;
        Receipt { queue_id, offset, issued_at: popped_at, retry_offset, is_ordered }
    }

    /// The queue and offset that clients know it by.
    pub fn shown_place(&self) -> (u32, u64) {
        self.receipt(0).shown_place()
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
    pub remaining: i64,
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
            // A client can commit any offset.
            let next = progress.map_or(0, Progress::resume_offset).min(end + u64::from(u32::MAX));
            harvest.remaining += end.cast_signed() - next.cast_signed();
            return Ok(());
        }
        let resume_offset = progress.map_or(0, Progress::resume_offset);
        // RocketMQ corrects an offset beyond the end, unless the queue has never had a message.
        if end == 0 && resume_offset > 0 {
            return Ok(());
        }
        let (from, has_batch) =
            (resume_offset.min(end), progress.is_some_and(Progress::has_ordered_batch));
        let ordered = progress.filter(|_| request.ordered);
        let is_repeat = ordered.is_some_and(|progress| {
            progress.in_flight.iter().any(|(_, entry)| repeats(request, entry))
        });
        let batch = ordered.map(|progress| attempts(progress, is_repeat)).unwrap_or_default();
        let earlier =
            |offset| batch.get(&offset).map_or(0, |count| count.saturating_sub(is_repeat.into()));
        let (limit, now) = (harvest.attempt_limit, harvest.now);
        let withholds =
            |offset, record: &Record| is_exhausted(limit, topic, record, earlier(offset));
        let scan = self.scan(queue, from, &request.filter, &withholds, &mut harvest.selection, now);
        // A read that failed halfway has left records behind.
        let scan =
            scan.inspect_err(|_| harvest.selection.records.truncate(harvest.deliveries.len()))?;
        harvest.remaining += end.saturating_sub(scan.next).cast_signed();
        harvest.deliveries.extend(scan.chosen.iter().map(|&offset| Delivery {
            topic: topic.clone(),
            queue_id,
            offset,
            earlier: earlier(offset),
            stored_attempts: 0,
            first_popped_at: None,
            retry_offset: None,
            read_from: from,
            is_ordered: request.ordered,
        }));
        if scan.next == resume_offset && !has_batch {
            return Ok(());
        }
        let clock = self.clock.read(now);
        let progress = self.stored.meta.offsets.entry(group, topic, queue_id);
        // These are out already: as the last ordered batch, or from before the offset moved back.
        for (_, entry) in progress.in_flight.within(from..=scan.next.max(from)) {
            harvest.receipt = harvest.receipt.max(entry.receipt + 1);
        }
        // An ordered batch blocks its queue until its time is over, or the next takes its place.
        let last = scan.chosen.last().filter(|_| request.ordered);
        if has_batch || last.is_some() {
            let set = &mut progress.in_flight;
            set.retain(|_, entry| {
                !entry.is_ordered() || last.is_none() && entry.visible_at > clock
            });
            if last.is_none() && !set.iter().any(|(_, entry)| entry.is_ordered()) {
                (progress.ordered, progress.last_batch) = (None, Vec::from_iter(batch.clone()));
                progress.last_receipt = 0;
            }
            self.ledger.open(queue).handed_back.retain(|id| set.find(*id).is_some());
        }
        progress.move_to(last.map_or(scan.next, |last| last + 1));
        if last.is_some() {
            progress.ordered = Some(OrderedBatch { from, acknowledged: Vec::new() });
            progress.last_batch = Vec::from_iter(batch.into_iter().filter(|_| is_repeat));
        }
        Ok(())
    }

    /// Adds the messages whose invisible time is over. RocketMQ has copied them to one queue by
    /// then, so any pop of the topic gets them, and its filter applies to them anew.
    fn gather_returned(&mut self, whole: Reading, harvest: &mut Harvest) -> Result<()> {
        self.place_retries(harvest.request);
        let (Reading { group, topic, .. }, request, now) = (whole, harvest.request, harvest.now);
        self.revive(whole, request, now)?;
        let mut returned = Vec::new();
        for (queue_id, progress) in self.progress_by_queue(group, topic) {
            let loose = self.returned_for(request, progress, now);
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
        let mut allowance = Allowance::for_redeliveries(&self.settings, group);
        harvest.remaining += returned.len() as i64;
        let mut next_retry_offset = read_from;
        for (_, offset, queue_id, entry) in returned {
            let queue = Reading { queue_id, ..whole };
            let slot = self.log().slot_at(topic, queue_id, offset);
            let slot = slot.filter(|slot| !self.log().is_orphan(topic, slot));
            if harvest.is_full()
                || awaits_revival(&entry)
                || slot.is_some_and(|slot| {
                    !harvest.selection.has_room_for(&slot) || !allowance.covers(&slot)
                })
            {
                break;
            }
            // Retention may have been quicker.
            let mut wanted = None;
            if let Some(slot) = slot {
                let record =
                    self.log().record(&slot).ok_or(Error::MessageNotFound(slot.position))?;
                if self.is_too_full_to_return(group, &slot, &record, &entry)? {
                    harvest.remaining -= 1;
                    let visible_at = self.clock.after(now, REVIVAL_PAUSE);
                    let progress = self.stored.meta.offsets.entry(group, topic, queue_id);
                    progress.in_flight.insert(offset, InFlight { visible_at, ..entry });
                    continue;
                }
                match harvest.selection.passes(&request.filter, &slot, &record)? {
                    true => wanted = Some((slot, record)),
                    false => self.record_filtered(queue, offset..offset + 1, &request.filter, now),
                }
            }
            harvest.remaining -= 1;
            let retry_offset = next_retry_offset;
            next_retry_offset += 1;
            let book = self.ledger.open(queue);
            book.handed_back.remove(&entry.id(offset));
            let (earlier, first_popped_at) = (entry.attempts, entry.first_popped_at);
            book.note_redelivery(retry_offset, Redelivery { offset, earlier, first_popped_at });
            let progress = self.stored.meta.offsets.entry(group, topic, queue_id);
            progress.retries_taken += 1;
            progress.in_flight.take(entry.id(offset));
            let Some((slot, record)) = wanted else { continue };
            if !is_exhausted(harvest.attempt_limit, topic, &record, entry.attempts) {
                let (subject, client) = (queue.subject(offset..offset + 1), queue.client.cloned());
                self.history.record(now, subject, Happening::Delivered, client);
            }
            harvest.receipt = harvest.receipt.max(entry.receipt + 1);
            allowance.spend(&slot);
            harvest.selection.push(&slot, record);
            harvest.deliveries.push(Delivery {
                topic: topic.clone(),
                queue_id,
                offset,
                earlier,
                stored_attempts: 0,
                first_popped_at,
                retry_offset: Some(retry_offset),
                read_from,
                is_ordered: false,
            });
        }
        Ok(())
    }

    /// RocketMQ cannot store its copy of a message whose properties leave no room for more.
    fn is_too_full_to_return(
        &mut self,
        group: &str,
        slot: &Slot,
        record: &Record,
        entry: &InFlight,
    ) -> Result<bool> {
        if (slot.size as usize) < Properties::MAX_LEN - MOST_ADDED_BYTES {
            return Ok(false);
        }
        let mut message = record.load()?.message;
        mark_as_retry(&mut message, group, entry.attempts, entry.first_popped_at);
        Ok(self.check_fit(&message).is_err())
    }

    fn is_blocked(&self, queue: Reading, harvest: &Harvest) -> bool {
        let blocks = |entry: &InFlight| {
            (entry.is_ordered() || entry.joins_ordered_pops())
                && !self.has_returned(entry, harvest.now)
                && !repeats(harvest.request, entry)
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
        returned.filter_map(|(_, id)| Some((id.offset, set.find(id)?)))
    }

    /// How many of those RocketMQ would have copied to its topic for redeliveries.
    pub(crate) fn waiting_redeliveries(&self, group: &str, topic: &str, now: Millis) -> usize {
        let in_queue = |(queue_id, progress): (u32, &Progress)| {
            let end = self.log().range(topic, queue_id).max;
            self.returned(progress, now)
                .filter(|(at, entry)| *at < end && !entry.is_ordered())
                .count()
        };
        self.progress_by_queue(group, topic).map(in_queue).sum()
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

/// How often each message of the last ordered batch has been delivered. As in RocketMQ, all from its
/// first unacknowledged one on come again, even if they were acknowledged. A repeated pop still
/// knows those that an earlier repeat has left out.
fn attempts(progress: &Progress, is_repeat: bool) -> BTreeMap<u64, u32> {
    let left_out = progress.last_batch.iter().filter(|_| is_repeat);
    let acknowledged = left_out.chain(progress.acknowledged_in_order());
    let open = progress.in_flight.iter().filter(|(_, entry)| entry.is_ordered());
    acknowledged.copied().chain(open.map(|(at, entry)| (at, entry.attempts))).collect()
}

/// A pop that is repeated because its reply was lost is no new attempt.
fn repeats(request: &PopRequest, entry: &InFlight) -> bool {
    let is_same = |id: &Name| !id.is_empty() && entry.attempt_id.as_ref() == Some(id);
    request.attempt_id.as_ref().is_some_and(is_same)
}
