//! The row of segments: appending to the last, starting the next, deleting the first.

use std::path::PathBuf;
use std::sync::Arc;

use minimq_model::Position;

use crate::error::{Result, StoreError};
use crate::files::{self, Bounds};
use crate::frame::Batch;
use crate::segment::{FIRST_RECORD, MAX_LEN, Segment};

/// Tiny in unit tests, so that they cross many segments.
const MIN_SEGMENT: u64 = if cfg!(test) { 1 << 10 } else { 256 << 10 };
const MAX_SEGMENT: u64 = 64 << 20;
const MAX_WRITE: usize = (MAX_LEN / 2) as usize;

#[derive(Default)]
pub(crate) struct Log {
    dir: Option<PathBuf>,
    /// Each starts where the one before it ends.
    segments: Vec<Arc<Segment>>,
    /// The index file of the last segment, so far.
    summaries: Vec<u8>,
    /// Whether a failed write may have left bytes behind the end.
    ragged: bool,
    /// The end that the bounds file vouches for.
    recorded_end: Position,
}

impl Log {
    pub fn with_segments(segments: Vec<Arc<Segment>>) -> Self {
        let mut log = Self::default();
        log.segments = segments;
        log
    }

    /// Ends recovery. Until now the log had no directory, so that a failure leaves it untouched.
    pub fn resume(&mut self, dir: PathBuf, bounds: Bounds, summaries: Vec<u8>) {
        self.dir = Some(dir);
        self.recorded_end = bounds.end;
        self.summaries = summaries;
    }

    pub fn on_disk(&self) -> bool {
        self.dir.is_some()
    }

    pub fn start(&self) -> Position {
        self.segments.first().map_or(0, |segment| segment.base)
    }

    pub fn end(&self) -> Position {
        self.segments.last().map_or(FIRST_RECORD, |segment| segment.end())
    }

    /// The segment that holds `position`, and the later ones.
    pub fn segments_from(&self, position: Position) -> &[Arc<Segment>] {
        let first_later = self.segments.partition_point(|segment| segment.base <= position);
        &self.segments[first_later.saturating_sub(1)..]
    }

    pub fn segment_at(&self, position: Position) -> Option<&Arc<Segment>> {
        let segment = self.segments_from(position).first()?;
        (segment.base..segment.end()).contains(&position).then_some(segment)
    }

    /// Writes all of `batch` or none of it, and says where. `kept` is the size of all messages.
    pub fn append(&mut self, batch: &mut Batch, kept: u64) -> Result<(Arc<Segment>, Position)> {
        if batch.len() > MAX_WRITE {
            return Err(StoreError::TooLarge(batch.len()));
        }
        self.mend()?;
        let segment = match self.segments.last() {
            Some(last) if last.len() < self.segment_len(kept) => last.clone(),
            _ => self.roll()?,
        };
        let position = segment.end();
        if let Err(error) = segment.append(batch.records_at(position)) {
            self.ragged = segment.cut(segment.len()).is_err();
            return Err(error);
        }
        if self.on_disk() {
            self.summaries.extend_from_slice(batch.summaries());
        }
        Ok((segment, position))
    }

    /// Space comes back a segment at a time, so segments are a fraction of the store, whatever
    /// its limit. On disk the fraction is larger, because each costs a file descriptor.
    fn segment_len(&self, kept: u64) -> u64 {
        let fraction = if self.on_disk() { 4 } else { 16 };
        (kept / fraction).clamp(MIN_SEGMENT, MAX_SEGMENT)
    }

    fn mend(&mut self) -> Result<()> {
        if let (true, Some(last)) = (self.ragged, self.segments.last()) {
            last.cut(last.len())?;
            self.ragged = false;
        }
        Ok(())
    }

    /// Seals the last segment and starts a new one.
    pub fn roll(&mut self) -> Result<Arc<Segment>> {
        self.mend()?;
        let base = self.segments.last().map_or(0, |last| last.end());
        let next = Arc::new(Segment::create(self.dir.as_deref(), base)?);
        if let Some(sealed) = self.segments.last() {
            sealed.catalog.write().shrink_to_fit();
            // Only now, so that recovery can take an index as proof of a further segment.
            if let Some(dir) = &self.dir {
                files::write_index(dir, sealed.bounds(), &std::mem::take(&mut self.summaries));
            }
        }
        self.segments.push(next.clone());
        Ok(next)
    }

    /// Deletes the segments before the one that begins at `start`. What takes their place must
    /// be on the disk first, or a power cut could lose both.
    pub fn delete_before(&mut self, start: Position) -> Result<()> {
        self.record_bounds(start)?;
        let count = self.segments.partition_point(|segment| segment.base < start);
        for segment in self.segments.drain(..count) {
            if let Some(dir) = &self.dir {
                files::delete_segment(dir, segment.base)?;
            }
        }
        Ok(())
    }

    fn record_bounds(&mut self, start: Position) -> Result<()> {
        if let Some(dir) = &self.dir {
            self.syncer(start).sync()?;
            Bounds { start, end: self.end() }.write(dir)?;
            self.recorded_end = self.end();
        }
        Ok(())
    }

    pub fn syncer(&self, from: Position) -> Syncer {
        let unsynced = self.segments_from(from).iter().filter(|segment| segment.needs_sync());
        Syncer(unsynced.cloned().collect())
    }
}

impl Drop for Log {
    /// After a clean stop no write can be torn, so the next start takes any loss for damage.
    fn drop(&mut self) {
        if self.recorded_end != self.end()
            && let Err(error) = self.record_bounds(self.start())
        {
            tracing::warn!("{error}; the next start treats this stop like a kill");
        }
    }
}

/// The slow half of a sync, to be run outside the broker's lock.
#[must_use]
pub struct Syncer(Vec<Arc<Segment>>);

impl Syncer {
    /// Returns once everything written before this value was made would survive a power cut.
    pub fn sync(self) -> Result<()> {
        // Another syncer may have done the work in the meantime.
        self.0.iter().filter(|segment| segment.needs_sync()).try_for_each(|segment| segment.sync())
    }
}
