//! Dropping messages, and getting their space back.
//!
//! The two are separate steps. One small record drops messages, exactly and atomically. Segments
//! are deleted afterwards, once nothing in them is needed.

use std::ops::ControlFlow::{Break, Continue};

use minimq_model::{Millis, Position};

use crate::entry::{Entry, Envelope};
use crate::error::{Result, StoreError};
use crate::frame::Batch;
use crate::{Dropped, Store};

impl Store {
    /// Drops the topic's messages and held records. Its offsets start at 0 again.
    pub fn delete_topic(&mut self, topic: &str) -> Result<()> {
        if self.index.topics.contains_key(topic) {
            self.append(Batch::of(Entry::DeleteTopic(topic)))?;
        }
        Ok(())
    }

    /// Drops the messages and held records of one topic, or of all. Each queue keeps its end.
    pub fn purge(&mut self, topic: Option<&str>) -> Result<()> {
        match topic {
            Some(topic) if self.index.topics.contains_key(topic) => {
                self.append(Batch::of(Entry::PurgeTopic(topic)))?;
            }
            None if !self.index.topics.is_empty() || self.bytes() > 0 => {
                self.append(Batch::of(Entry::PurgeAll))?;
                self.reclaim();
            }
            _ => {}
        }
        Ok(())
    }

    /// Drops the oldest messages until none is older than `stored_before` and [`Self::bytes`] is
    /// at most `max_bytes`. Unsettled held records stay.
    ///
    /// Before it deletes a file this syncs the log, which is quick if a [`crate::Syncer`] just ran.
    pub fn enforce_retention(
        &mut self,
        stored_before: Millis,
        max_bytes: u64,
    ) -> Result<Vec<Dropped>> {
        let mut left = self.bytes();
        // Going a little below the limit spares the next writes a round each.
        let goal = if left > max_bytes { max_bytes - max_bytes / 16 } else { left };
        let floor = self.index.walk(&self.log, |position, row| {
            let without = left.saturating_sub(row.size.into());
            if row.stored_at >= stored_before && left <= max_bytes && without < goal {
                return Break(position);
            }
            left = without;
            Continue(())
        });
        if left == self.bytes() {
            return Ok(Vec::new());
        }
        let (_, dropped) = self.append(Batch::of(Entry::Trim(floor.unwrap_or(self.end()))))?;
        self.reclaim();
        Ok(dropped)
    }

    /// The size of the message records that retention has yet to pass.
    pub fn bytes(&self) -> u64 {
        self.index.bytes
    }

    /// When the first message that retention has yet to pass was stored.
    pub fn oldest_stored_at(&self) -> Option<Millis> {
        self.index.walk(&self.log, |_, row| Break(row.stored_at))
    }

    /// The messages are gone either way, so a failure here is not the caller's.
    fn reclaim(&mut self) {
        if let Err(error) = self.delete_spent_segments() {
            tracing::warn!("dropped messages still take up space: {error}");
        }
    }

    fn delete_spent_segments(&mut self) -> Result<()> {
        let first_kept = self.index.walk(&self.log, |position, _| Break(position));
        let first_needed = first_kept.and_then(|position| self.log.segment_at(position));
        let start = first_needed.map_or(self.end(), |segment| segment.base);
        let spent = start - self.log.start();
        if spent == 0 {
            return Ok(());
        }
        let in_the_way = || self.index.held.range(..start).filter(|(_, held)| held.copy < start);
        // Waiting until half is garbage keeps the copying in proportion to what was written.
        if in_the_way().map(|(_, held)| u64::from(held.size)).sum::<u64>() > spent / 2 {
            return Ok(());
        }
        let to_carry: Vec<Position> = in_the_way().map(|(position, _)| *position).collect();
        if first_kept.is_none() {
            self.log.roll()?;
        }
        for position in to_carry {
            self.carry(position)?;
        }
        self.append(self.checkpoint())?;
        self.log.delete_before(start)
    }

    /// Copies a held record to the end of the log. Whatever settles it comes later still, so no
    /// copy outlives the news that it is settled.
    fn carry(&mut self, position: Position) -> Result<()> {
        let stored = self.record_at(position).ok_or(StoreError::NotHeld(position))?.load()?;
        let envelope = Envelope::of(&stored, self.held_at(position).map(|held| held.hold));
        let mut batch = Batch::default();
        batch.push(Entry::Carried(position, envelope), Some(&stored.message));
        self.append(batch).map(drop)
    }

    /// Restates what only the deleted segments could tell.
    pub(crate) fn checkpoint(&self) -> Batch {
        let mut batch = Batch::of(Entry::Counters(self.index.counters));
        for (topic, queue_id, range) in self.queues() {
            let (origin, max) = (range.origin, range.max);
            batch.push(Entry::QueueEnd { topic, queue_id, origin, max }, None);
        }
        batch
    }
}
