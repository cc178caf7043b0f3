//! Taking all messages out of a store, and putting others in their place: the log's part in a
//! snapshot. Both go a message at a time, outside the broker's lock.

use std::collections::BTreeMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use minimq_model::{Message, Millis, Name, Position, StoredMessage};

use crate::entry::{Counters, Entry, Envelope, Listing};
use crate::error::Result;
use crate::files::{self, Bounds};
use crate::frame::Batch;
use crate::index::Index;
use crate::lights::places_at;
use crate::log::Log;
use crate::segment::{FIRST_RECORD, MAX_LEN};
use crate::{Hold, LightQueue, Store};

/// Stands for the timer or half message that a message came from. No record is ever there.
const NOWHERE: Position = 1;
const BYTES_PER_WRITE: usize = 64 << 10;

/// A message from another store. It gets a new position, and the next offset of its queue.
pub struct Arrival {
    pub message: Message,
    pub queue_id: u32,
    pub stored_at: Millis,
    pub hold: Option<Hold>,
    /// Whether it was a timer or a half message before.
    pub was_held: bool,
    /// The light queues that list it, each with its offset there.
    pub lights: Vec<(Name, u64)>,
}

/// A message on its way to another store.
pub struct Exported {
    pub stored: StoredMessage,
    pub hold: Option<Hold>,
    pub lights: Vec<(Name, u64)>,
}

/// A log that is written beside a store's own, at higher positions, to take its place. Until then
/// a start deletes it, and so does dropping it.
pub struct Draft {
    store: Store,
    batch: Batch,
    ends: BTreeMap<Name, BTreeMap<u32, u64>>,
    next_serial: u64,
    claim: Claim,
}

/// The positions from `start` on, which the store keeps clear of.
struct Claim {
    start: Position,
    /// While there are files to delete.
    dir: Option<PathBuf>,
    ceiling: Arc<AtomicU64>,
}

impl Store {
    /// The light queues, and every message that is queued or held now, oldest first.
    pub fn export(
        &self,
    ) -> (Vec<LightQueue>, impl Iterator<Item = Result<Exported>> + Send + use<>) {
        let pending: Vec<Position> = self.index.held.keys().copied().collect();
        let (lights, places) = self.relist(|position| self.record_at(position).is_some());
        let messages = self.walk(0..self.end(), &|_| true, None).map(move |(position, record)| {
            let (stored, hold) = record.load_with_hold()?;
            let is_settled = hold.is_some() && pending.binary_search(&stored.position).is_err();
            Ok((!is_settled).then(|| Exported {
                stored,
                hold,
                lights: places_at(&places, position),
            }))
        });
        (lights, messages.filter_map(Result::transpose))
    }

    /// Gives what makes a draft, to be called outside the lock. A store may have one at a time,
    /// and must [be recorded](Self::is_recorded).
    pub fn stage(&self) -> impl FnOnce() -> Result<Draft> + use<> {
        let (start, counters) = (self.end() + MAX_LEN, self.index.counters);
        assert!(self.is_recorded(), "the files of this log would pass for an abandoned draft");
        let (ceiling, dir) =
            (self.log.ceiling.clone(), self.log.dir().map(|path| path.map(Path::to_owned)));
        move || {
            let dir = dir?;
            dir.as_deref().map_or(Ok(()), files::delete_staged)?;
            ceiling.store(start, Relaxed);
            let claim = Claim { start, dir, ceiling };
            let store = Self::of(Log::staged(claim.dir.clone(), start)?, Index::starting_at(start));
            let (batch, next_serial) = (Batch::of(Entry::Counters(counters)), counters.next_serial);
            Ok(Draft { store, batch, ends: BTreeMap::new(), next_serial, claim })
        }
    }

    /// Goes on with the draft's messages, and returns the old store, to be dropped outside the
    /// lock. On disk this lasts once a [`Reclaim`](crate::Reclaim) has run, and until then a start
    /// must call [`Store::adopt_staged`].
    #[must_use]
    pub fn adopt(&mut self, draft: Draft) -> Self {
        let Draft { store, mut claim, next_serial, .. } = draft;
        claim.dir = None;
        let mut old = mem::replace(self, store);
        self.log.succeed(&mut old.log);
        let next_serial = next_serial.max(old.index.counters.next_serial);
        self.index.counters = Counters { next_serial, ..old.index.counters };
        self.owed.push(Entry::Counters(self.index.counters), None);
        old
    }

    /// Makes the finished draft that begins at `start` the log in `dir`, unless it is by now.
    pub fn adopt_staged(dir: &Path, start: Position) -> Result<()> {
        match Bounds::read(dir)? {
            Some(old) if old.start < start => {
                Bounds { start, end: start + FIRST_RECORD }.write(dir)
            }
            _ => Ok(()),
        }
    }

    /// False from an adoption until that lasts.
    pub fn is_recorded(&self) -> bool {
        self.log.is_recorded()
    }
}

impl Draft {
    pub fn start(&self) -> Position {
        self.claim.start
    }

    /// Has a queue go on from `min`, unless it has been begun.
    pub fn begin_queue(&mut self, topic: &Name, queue_id: u32, origin: u64, min: u64) {
        self.ends.entry(topic.clone()).or_default().entry(queue_id).or_insert_with(|| {
            self.batch.push(Entry::QueueEnd { topic, queue_id, origin, max: min }, None);
            min
        });
    }

    /// Has a light queue go on from its first offset.
    pub fn begin_light(&mut self, light: &LightQueue) {
        self.batch.push(Entry::LightEnd(light.ending_at(light.range.min)), None);
    }

    pub fn push(&mut self, arrival: &Arrival) -> Result<()> {
        let &Arrival { ref message, queue_id, stored_at, hold, was_held, ref lights } = arrival;
        let next = match hold {
            Some(_) => &mut self.next_serial,
            None => {
                self.ends.entry(message.topic.clone()).or_default().entry(queue_id).or_default()
            }
        };
        let (topic, offset, releases) = (&*message.topic, *next, was_held.then_some(NOWHERE));
        *next += 1;
        let mut buffer = Vec::new();
        let listing = Listing::new(lights, Millis::MIN, &mut buffer);
        let envelope = Envelope { topic, queue_id, offset, stored_at, releases, hold, listing };
        self.batch.push(Entry::Message(envelope), Some(message));
        if self.batch.len() >= BYTES_PER_WRITE {
            self.store.append(mem::take(&mut self.batch))?;
        }
        Ok(())
    }

    /// Makes it durable, as it must be before it is adopted.
    pub fn finish(&mut self) -> Result<()> {
        self.store.append(mem::take(&mut self.batch))?;
        self.store.syncer().sync()
    }

    /// Leaves the files for the next start or draft to judge.
    pub fn keep_files(self) {
        mem::forget(self.claim);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        match self.dir.as_deref().map_or(Ok(()), files::delete_staged) {
            Ok(()) => self.ceiling.store(Position::MAX, Relaxed),
            Err(error) => tracing::warn!("{error}; the next start tries again"),
        }
    }
}
