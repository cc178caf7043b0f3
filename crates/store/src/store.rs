//! Writing messages, and looking them up.

use std::collections::BTreeMap;

use minimq_model::{Millis, Name, Position};

use crate::entry::{Counters, Entry, Envelope, Listing};
use crate::error::{Result, StoreError};
use crate::frame::Batch;
use crate::index::Index;
use crate::log::Log;
use crate::{Dropped, Held, Placement, QueueRange, Record, Slot, Sweep, Syncer, Write};

/// One broker's messages. A plain value for the broker's lock: it has no threads, and hands slow
/// work out as a [`Record`], a [`Search`](crate::Search) or a [`Syncer`].
pub struct Store {
    pub(crate) log: Log,
    pub(crate) index: Index,
    /// Entries that the index has taken in, and the log has yet to get.
    pub(crate) owed: Batch,
    /// The size of the last checkpoint.
    pub(crate) checkpoint_len: u64,
    /// Why nothing may be written for now.
    refusal: Option<String>,
}

impl Store {
    pub fn in_memory() -> Self {
        Self::of(Log::with_segments(Vec::new()), Index::default())
    }

    pub(crate) fn of(log: Log, index: Index) -> Self {
        Self { log, index, owed: Batch::default(), checkpoint_len: 0, refusal: None }
    }

    /// Has every write fail with this cause, or for `None` no longer.
    pub fn refuse_writes(&mut self, cause: Option<String>) {
        self.refusal = cause;
    }

    /// Fails if no write could succeed, whatever room the disk has.
    pub fn check_writable(&self) -> Result<()> {
        self.log.dir()?;
        self.refusal.clone().map_or(Ok(()), |cause| Err(StoreError::Refused(cause)))
    }

    /// False once its files have been removed or replaced.
    pub fn is_in_place(&self) -> bool {
        self.log.dir().is_ok()
    }

    pub fn on_disk(&self) -> bool {
        self.log.on_disk()
    }

    /// Stores all of the messages or none, also across a kill, in one system call. Gives a
    /// placement for each message. Never syncs.
    pub fn write_all(&mut self, writes: &[Write<'_>]) -> Result<Vec<Placement>> {
        let mut batch = Batch::with_room_for(writes.iter().flat_map(|write| write.messages));
        let mut placements = Vec::with_capacity(writes.len());
        let mut next_serial = self.index.counters.next_serial;
        let mut queue_ends = BTreeMap::new();
        for &Write { messages, queue_id, now: stored_at, hold, releases, lights } in writes {
            if let Some(position) = releases.filter(|position| self.held_at(*position).is_none()) {
                return Err(StoreError::NotHeld(position));
            }
            let Some(topic) = messages.first().map(|message| &*message.topic) else {
                releases.map(|position| batch.push(Entry::Sweep(Sweep::Discard(position)), None));
                continue;
            };
            if messages[1..].iter().any(|message| *message.topic != *topic) {
                return Err(StoreError::MixedTopics);
            }
            let next = match hold {
                Some(_) => &mut next_serial,
                None => queue_ends
                    .entry((queue_id, topic))
                    .or_insert_with(|| self.queue_end(topic, queue_id)),
            };
            let mut buffer = Vec::new();
            let listing =
                Listing::new(lights, stored_at.saturating_add(self.skipped()), &mut buffer);
            for message in messages {
                let offset = *next;
                let envelope =
                    Envelope { topic, queue_id, offset, stored_at, releases, hold, listing };
                let position = batch.push(Entry::Message(envelope), Some(message));
                placements.push(Placement { position, queue_offset: offset });
                *next += 1;
            }
        }
        let (start, _) = self.append(batch)?;
        for placement in &mut placements {
            placement.position += start;
        }
        Ok(placements)
    }

    /// Every change takes this way: to the log first, and from there to the indexes.
    pub(crate) fn append(&mut self, mut batch: Batch) -> Result<(Position, Vec<Dropped>)> {
        if batch.len() == 0 {
            return Ok((self.end(), Vec::new()));
        }
        if self.refusal.is_some() {
            self.check_writable()?;
        }
        self.catch_up()?;
        let (segment, position) = self.log.append(&mut batch, self.index.bytes)?;
        let dropped = self.index.apply(&self.log, &segment, position, batch.summaries())?;
        Ok((position, dropped))
    }

    /// Writes what a [`sweep`](Self::sweep) or an adoption has left to be written.
    pub fn catch_up(&mut self) -> Result<()> {
        if self.owed.len() > 0 {
            self.log.append(&mut self.owed, self.index.bytes)?;
            self.owed = Batch::default();
        }
        Ok(())
    }

    /// Settles a held record without delivering it. Does nothing if it is settled already.
    pub fn discard(&mut self, held: Position) -> Result<()> {
        if self.held_at(held).is_some() {
            self.append(Batch::of(Entry::Sweep(Sweep::Discard(held))))?;
        }
        Ok(())
    }

    /// The unsettled held records, oldest first.
    pub fn held(&self) -> impl Iterator<Item = &Held> {
        self.index.held.values().map(|pending| &pending.held)
    }

    pub fn held_at(&self, position: Position) -> Option<&Held> {
        self.index.held.get(&position).map(|pending| &pending.held)
    }

    /// All zero for a queue that was never written to.
    pub fn range(&self, topic: &str, queue_id: u32) -> QueueRange {
        self.index.queue(topic, queue_id).map(|queue| queue.range()).unwrap_or_default()
    }

    /// The same end, but never that of a light queue.
    pub fn queue_end(&self, topic: &str, queue_id: u32) -> u64 {
        let queue = self.index.topics.get(topic).and_then(|topic| topic.queues.get(&queue_id));
        queue.map_or(0, |queue| queue.range().max)
    }

    /// Every ordinary queue that was written to, by topic and id.
    pub fn queues(&self) -> impl Iterator<Item = (&Name, u32, QueueRange)> {
        self.index.topics.iter().flat_map(|(name, topic)| {
            topic.queues.iter().map(move |(queue_id, queue)| (name, *queue_id, queue.range()))
        })
    }

    /// The queue's messages from offset `from` on, or from its first if that is later.
    pub fn slots<'a>(
        &'a self,
        topic: &str,
        queue_id: u32,
        from: u64,
    ) -> impl Iterator<Item = Slot> + use<'a> {
        self.index.queue(topic, queue_id).into_iter().flat_map(move |queue| queue.slots(from))
    }

    /// The message at exactly this offset, unless retention has been quicker.
    pub fn slot_at(&self, topic: &str, queue_id: u32, offset: u64) -> Option<Slot> {
        self.slots(topic, queue_id, offset).next().filter(|slot| slot.offset == offset)
    }

    /// The first offset from which all messages were stored at `time` or later.
    pub fn offset_at_time(&self, topic: &str, queue_id: u32, time: Millis) -> u64 {
        self.index.queue(topic, queue_id).map_or(0, |queue| queue.offset_at_time(time))
    }

    pub fn record(&self, slot: &Slot) -> Option<Record> {
        let segment = self.log.segment_at(slot.position)?;
        (slot.position >= self.index.floor).then(|| Record::new(segment, slot.position, slot.size))
    }

    /// The message that starts exactly at `position`, if it is still kept. Any number is safe to
    /// ask for.
    pub fn record_at(&self, position: Position) -> Option<Record> {
        if let Some(pending) = self.index.held.get(&position) {
            return Some(Record::new(
                self.log.segment_at(pending.copy)?,
                pending.copy,
                pending.size,
            ));
        }
        let segment = self.log.segment_at(position)?;
        let at = position - segment.base;
        let row = *segment.catalog.read().rows_from(at).first()?;
        let is_kept = position >= self.index.floor && self.index.live.contains_key(&row.generation);
        (u64::from(row.at) == at && is_kept).then(|| Record::new(segment, position, row.size))
    }

    /// Above every position so far.
    pub fn end(&self) -> Position {
        self.log.end()
    }

    /// Nothing below this is kept.
    pub fn start(&self) -> Position {
        self.log.start()
    }

    /// How far the broker's clock has been advanced. The store only remembers it.
    pub fn skipped(&self) -> Millis {
        self.index.counters.skipped
    }

    pub fn set_skipped(&mut self, total: Millis) -> Result<()> {
        if total != self.skipped() {
            let counters = Counters { skipped: total, ..self.index.counters };
            self.append(Batch::of(Entry::Counters(counters)))?;
        }
        Ok(())
    }

    pub fn syncer(&self) -> Syncer {
        self.log.syncer()
    }
}
