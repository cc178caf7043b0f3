//! Finding records. They are read afterwards, outside the lock.

use std::collections::BTreeMap;
use std::ops::Range;

use minimq_model::{Millis, Name, Position, StoredMessage};
use minimq_store::{QueueRange, Record, Search, Slot};

use crate::{Broker, Pending};

impl Broker {
    /// The position that the next record will get.
    pub fn log_end(&self) -> Position {
        self.state().log().end()
    }

    /// A queue that does not exist is just empty.
    pub fn range(&self, topic: &str, queue_id: u32) -> QueueRange {
        self.state().log().range(topic, queue_id)
    }

    /// A stretch of a queue's index.
    pub fn slots(&self, topic: &str, queue_id: u32, from: u64, count: usize) -> Vec<Slot> {
        self.state().log().slots(topic, queue_id, from).take(count).collect()
    }

    pub fn stored_at(&self, topic: &str, queue_id: u32, offset: u64) -> Option<Millis> {
        self.state().stored_at(topic, queue_id, offset)
    }

    /// That of the first message at or after a time.
    pub fn offset_at_time(&self, topic: &str, queue_id: u32, time: Millis) -> u64 {
        self.state().log().offset_at_time(topic, queue_id, time)
    }

    /// For the records that have this id or key.
    pub fn search(&self, topic: Option<&str>, key: &str) -> Search {
        self.state().log().search(topic, key)
    }

    /// The records at `positions`. `covers` gets each topic and whether it is RocketMQ's own. A
    /// `key` rules out most records that do not have it as their id, their tag or a key.
    pub fn walk(
        &self,
        positions: Range<Position>,
        covers: &dyn Fn(&str, bool) -> bool,
        key: Option<&str>,
    ) -> impl DoubleEndedIterator<Item = (Position, Record)> + Send + use<> {
        let state = self.state();
        let covers = |topic: &str| covers(topic, state.metadata().topics.is_system(topic));
        state.log().walk(positions, &covers, key)
    }

    /// Up to `count` of the newest in each of a topic's queues, and as many of its held ones.
    pub fn sample(&self, topic: &str, count: usize) -> Vec<Record> {
        let state = self.state();
        let log = state.log();
        let newest = |(queue, range): (u32, QueueRange)| {
            log.slots(topic, queue, range.max.saturating_sub(count as u64))
        };
        let queued = state.ranges(topic).flat_map(newest).filter_map(|slot| log.record(&slot));
        let held = log.held().filter(|held| *held.topic == *topic).take(count);
        queued.chain(held.filter_map(|held| log.record_at(held.position))).collect()
    }

    /// The next `count` deadlines, of timers and half messages, after that of the record at `mark`.
    pub fn deadlines_after(&self, mark: Position, count: usize) -> Vec<(Pending, Record)> {
        let state = self.state();
        let with_record =
            |held: Pending| state.log().record_at(held.position).map(|record| (held, record));
        state.pending_after(mark).take(count).filter_map(with_record).collect()
    }

    /// The next `count` half messages after `mark`, oldest first.
    pub fn transactions_after(&self, mark: Position, count: usize) -> Vec<(Pending, Record)> {
        let state = self.state();
        let with_record =
            |held: Pending| state.log().record_at(held.position).map(|record| (held, record));
        state.transactions_after(mark).take(count).filter_map(with_record).collect()
    }

    /// How many are open in each topic.
    pub fn transaction_counts(&self) -> BTreeMap<Name, u64> {
        let mut counts = BTreeMap::new();
        for half in self.state().transactions_after(0) {
            *counts.entry(half.topic).or_default() += 1;
        }
        counts
    }

    /// Whether the record is in its queue, and otherwise what it is waiting for, if anything.
    pub fn locate(&self, stored: &StoredMessage) -> (bool, Option<Pending>) {
        let state = self.state();
        (state.is_queued(stored), state.pending_at(stored.position))
    }

    /// The half message that has this id.
    pub fn open_transaction(&self, topic: &str, id: &str) -> Option<Position> {
        self.state().open_transaction(topic, id)
    }
}
