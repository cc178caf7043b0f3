//! The row of segments: appending to the last, starting the next, deleting the first.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use minimq_model::Position;

use crate::error::{Result, StoreError};
use crate::files::{self, Bounds};
use crate::frame::Batch;
use crate::segment::{FIRST_RECORD, MAX_LEN, Segment};

/// Tiny in unit tests, so that they cross many segments.
pub(crate) const MIN_SEGMENT: u64 = if cfg!(test) { 1 << 10 } else { 256 << 10 };
const MAX_SEGMENT: u64 = 64 << 20;
const MAX_WRITE: usize = (MAX_LEN / 2) as usize;

pub(crate) struct Log {
    dir: Option<PathBuf>,
    /// Each starts where the one before it ends.
    segments: Vec<Arc<Segment>>,
    /// The index file of the last segment, so far.
    summaries: Vec<u8>,
    /// Whether a failed write may have left bytes behind the end.
    ragged: bool,
    /// What the bounds file says, or `None` if that is another log's to write.
    recorded: Option<Bounds>,
    /// Where the positions of a draft begin.
    pub ceiling: Arc<AtomicU64>,
}

impl Log {
    pub fn with_segments(segments: Vec<Arc<Segment>>) -> Self {
        let ceiling = Arc::new(Position::MAX.into());
        Self { dir: None, segments, summaries: Vec::new(), ragged: false, recorded: None, ceiling }
    }

    /// Ends recovery. Until now the log had no directory, so that a failure leaves it untouched.
    pub fn resume(&mut self, dir: PathBuf, bounds: Bounds, summaries: Vec<u8>) {
        (self.dir, self.recorded, self.summaries) = (Some(dir), Some(bounds), summaries);
    }

    /// An empty log beside another one in `dir`.
    pub fn staged(dir: Option<PathBuf>, start: Position) -> Result<Self> {
        dir.as_deref().map_or(Ok(()), |dir| files::mark_staged(dir, start))?;
        let mut log = Self::with_segments(vec![Segment::create(dir.as_deref(), start)?.into()]);
        log.dir = dir;
        Ok(log)
    }

    /// Takes the bounds file over from `old`.
    pub fn succeed(&mut self, old: &mut Self) {
        self.recorded = old.recorded.take();
    }

    /// Whether the bounds file knows where this log starts.
    pub fn is_recorded(&self) -> bool {
        self.recorded.is_none_or(|bounds| bounds.start == self.start())
    }

    /// The directory, if the log is on disk. Fails once that is no longer this log's.
    pub fn dir(&self) -> Result<Option<&Path>> {
        self.segments.last().map_or(Ok(()), |last| last.check_in_place())?;
        Ok(self.dir.as_deref())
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
        if self.end() + MAX_WRITE as u64 >= self.ceiling.load(Relaxed) {
            return Err(StoreError::Overtaken);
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
        let next = Arc::new(Segment::create(self.dir()?, base)?);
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

    /// Prepares to tell the bounds file that the log runs from `start` to its present end.
    pub fn recording(&self, start: Position) -> Result<Recording> {
        let (dir, bounds) = (self.dir()?.map(Path::to_owned), Bounds { start, end: self.end() });
        Ok(Recording { dir, bounds, segments: self.segments_from(start).to_vec() })
    }

    /// Takes out the segments that the new bounds leave behind.
    pub fn recorded(&mut self, bounds: Bounds) -> Vec<Arc<Segment>> {
        self.recorded = self.recorded.and(Some(bounds));
        let count = self.segments.partition_point(|segment| segment.base < bounds.start);
        self.segments.drain(..count).collect()
    }

    pub fn syncer(&self) -> Syncer {
        let unsynced = self.segments.iter().filter(|segment| segment.needs_sync());
        Syncer(unsynced.cloned().collect())
    }
}

impl Drop for Log {
    /// After a clean stop no write can be torn, so the next start takes any loss for damage.
    fn drop(&mut self) {
        if self.recorded.is_some_and(|bounds| bounds.end != self.end())
            && let Err(error) = self.recording(self.start()).and_then(|recording| recording.write())
        {
            tracing::warn!("{error}; the next start treats this stop like a kill");
        }
    }
}

/// The slow half of moving the log's bounds, to be run outside the broker's lock.
pub(crate) struct Recording {
    dir: Option<PathBuf>,
    pub bounds: Bounds,
    segments: Vec<Arc<Segment>>,
}

impl Recording {
    pub fn write(&self) -> Result<()> {
        let Some(dir) = &self.dir else { return Ok(()) };
        Syncer(self.segments.clone()).sync()?;
        // The sync may have taken long.
        self.segments.last().map_or(Ok(()), |last| last.check_in_place())?;
        self.bounds.write(dir)
    }

    pub fn delete_earlier_segments(&self) -> Result<()> {
        self.dir.as_deref().map_or(Ok(()), |dir| files::delete_segments(dir, ..self.bounds.start))
    }
}

/// The slow half of a sync, to be run outside the broker's lock.
#[must_use]
pub struct Syncer(Vec<Arc<Segment>>);

impl Syncer {
    /// How much is left for it to do.
    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|segment| segment.unsynced_len()).sum()
    }

    /// Returns once everything written before this value was made would survive a power cut.
    pub fn sync(self) -> Result<()> {
        // Another syncer may have done the work in the meantime.
        self.0.iter().filter(|segment| segment.needs_sync()).try_for_each(|segment| segment.sync())
    }
}
