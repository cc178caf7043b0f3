//! Choosing the next messages of a queue that pass a filter: the read that pull and pop share.

use minimq_filter::Filter;
use minimq_model::{Millis, Name, Permission, StoredMessage};
use minimq_store::{Record, Slot, tag_hash};

use super::Outcome;
use super::allowance::Allowance;
use crate::account::ledger::{Mark, QueueKey};
use crate::{
    Detail, Error, Event, Forbidden, Happening, Leniency, Result, State, Subject, Traffic,
};

/// One step looks at no more slots than this, and reads no more bytes to filter them.
const STEP_SLOTS: usize = 16_000;
const STEP_BYTES: u64 = 1 << 20;
/// Leaves room in a 16 MiB frame.
pub(crate) const MAX_REPLY_BYTES: u64 = 8 << 20;

/// One group reading one queue.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub group: &'a Name,
    pub topic: &'a Name,
    pub queue_id: u32,
    pub client: Option<&'a Name>,
}

impl<'a> From<&'a QueueKey> for Reading<'a> {
    fn from((group, topic, queue_id): &'a QueueKey) -> Self {
        Self { group, topic, queue_id: *queue_id, client: None }
    }
}

impl<'a> Reading<'a> {
    /// A group in the queue of this message.
    pub fn of(group: &'a Name, stored: &'a StoredMessage) -> Self {
        Self { group, topic: &stored.message.topic, queue_id: stored.queue_id, client: None }
    }

    pub fn key(&self) -> QueueKey {
        (self.group.clone(), self.topic.clone(), self.queue_id)
    }

    pub fn subject(&self, offsets: std::ops::Range<u64>) -> Subject {
        Subject::queued(self.group, self.topic, self.queue_id, offsets)
    }
}

/// The messages chosen for one reply. Their bodies are read outside the lock.
pub(crate) struct Selection {
    pub records: Vec<Record>,
    max_messages: usize,
    max_bytes: u64,
    bytes: u64,
    bytes_filtered: u64,
}

impl Selection {
    pub fn new(max_messages: usize, max_bytes: u64) -> Self {
        Self { records: Vec::new(), max_messages, max_bytes, bytes: 0, bytes_filtered: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.records.len() >= self.max_messages.max(1) || self.bytes_filtered > STEP_BYTES
    }

    /// Reads the message only if the filter needs that.
    pub fn passes(&mut self, filter: &Filter, slot: &Slot, record: &Record) -> Result<bool> {
        if filter.matches_all() {
            return Ok(true);
        }
        self.bytes_filtered += u64::from(slot.size);
        Ok(filter.matches(&record.load()?.message.properties))
    }

    /// A first message always fits, however large.
    pub fn has_room_for(&self, slot: &Slot) -> bool {
        self.records.is_empty()
            || self.records.len() < self.max_messages
                && self.bytes + u64::from(slot.size) <= self.max_bytes
    }

    pub fn push(&mut self, slot: &Slot, record: Record) {
        self.bytes += u64::from(slot.size);
        self.records.push(record);
    }

    pub fn traffic(&self) -> Traffic {
        Traffic { requests: 1, messages: self.records.len() as u64, bytes: self.bytes }
    }
}

pub(crate) struct Scan {
    /// The offsets that were added to the selection.
    pub chosen: Vec<u64>,
    /// Those of them that will not reach the client.
    withheld: Vec<u64>,
    /// After the last one looked at.
    pub next: u64,
}

impl State {
    /// The refusals that come before any read.
    pub(crate) fn check_reader(&self, group: &Name) -> Outcome<()> {
        self.check_reading_allowed(group)?;
        self.need_group(group).map(drop)
    }

    /// A group that is yet to be created will be enabled.
    pub(crate) fn check_reading_allowed(&self, group: &Name) -> Result<()> {
        if !self.settings.permission.allows(Permission::READ) {
            return Err(Forbidden::BrokerRead.into());
        }
        match self.metadata().groups.get(group).is_none_or(|config| config.consume_enable) {
            true => Ok(()),
            false => Err(Forbidden::GroupDisabled(group.clone()).into()),
        }
    }

    /// How many queues of the topic can be read, one of which must be `queue_id`.
    pub(crate) fn readable_queues(&self, topic: &Name, queue_id: Option<u32>) -> Result<u32> {
        let config = self.topic_or_light(topic)?;
        let count = config.read_queue_nums;
        match queue_id {
            _ if !config.perm.allows(Permission::READ) => {
                Err(Forbidden::TopicRead(topic.clone()).into())
            }
            Some(queue_id) if queue_id >= count => {
                Err(Error::QueueNotFound { topic: topic.clone(), queue_id, count })
            }
            _ => Ok(count),
        }
    }

    pub(crate) fn check_sql_filters(&mut self) -> Result<()> {
        match self.enabled(self.settings.sql_filters, Leniency::SqlFilters) {
            true => Ok(()),
            false => Err(Error::SqlFiltersDisabled),
        }
    }

    /// Adds matching messages from offset `from` on, and records what became of each.
    pub(crate) fn scan(
        &mut self,
        reading: Reading,
        from: u64,
        filter: &Filter,
        withholds: &dyn Fn(u64, &Record) -> bool,
        selection: &mut Selection,
        now: Millis,
    ) -> Result<Scan> {
        let log = &self.stored.log;
        let tag_hashes: Option<Vec<u32>> =
            filter.tag_list().map(|tags| tags.iter().map(|tag| tag_hash(Some(tag))).collect());
        let mut scan = Scan { chosen: Vec::new(), withheld: Vec::new(), next: from };
        let mut allowance = Allowance::new(&self.settings);
        for slot in log.slots(reading.topic, reading.queue_id, from).take(STEP_SLOTS) {
            if selection.is_full() || !selection.has_room_for(&slot) || !allowance.covers(&slot) {
                break;
            }
            scan.next = slot.offset + 1;
            // A hash can only rule a message out; the text decides.
            if tag_hashes.as_ref().is_some_and(|hashes| !hashes.contains(&slot.tag_hash))
                || log.is_orphan(reading.topic, &slot)
            {
                continue;
            }
            let record = log.record(&slot).ok_or(Error::MessageNotFound(slot.position))?;
            if !selection.passes(filter, &slot, &record)? {
                continue;
            }
            if withholds(slot.offset, &record) {
                scan.withheld.push(slot.offset);
            }
            allowance.spend(&slot);
            selection.push(&slot, record);
            scan.chosen.push(slot.offset);
        }
        self.record_scan(reading, from, &scan, filter, now);
        Ok(scan)
    }

    pub(crate) fn record_filtered(
        &mut self,
        reading: Reading,
        offsets: std::ops::Range<u64>,
        filter: &Filter,
        now: Millis,
    ) {
        if !offsets.is_empty() {
            self.ledger.open(reading).marks.note(offsets.clone(), Mark::Filtered(filter.clone()));
            let (subject, client) = (reading.subject(offsets), reading.client.cloned());
            let (what, detail) = (Happening::FilteredOut, Detail::Filter(filter.clone()));
            self.history.push(Event { at: now, subject, what, client, detail });
        }
    }

    fn record_scan(
        &mut self,
        reading: Reading,
        from: u64,
        scan: &Scan,
        filter: &Filter,
        now: Millis,
    ) {
        let is_delivered = |offset: &u64| !scan.withheld.contains(offset);
        let mut passed = from;
        for run in scan.chosen.chunk_by(|a, b| a + 1 == *b && is_delivered(a) == is_delivered(b)) {
            let offsets = run[0]..run[0] + run.len() as u64;
            self.record_filtered(reading, passed..offsets.start, filter, now);
            passed = offsets.end;
            if is_delivered(&offsets.start) {
                let client = reading.client.cloned();
                self.history.record(now, reading.subject(offsets), Happening::Delivered, client);
            }
        }
        self.record_filtered(reading, passed..scan.next, filter, now);
    }
}
