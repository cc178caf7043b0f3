//! Reading messages, outside the broker's lock.

use std::sync::Arc;

use bytes::Bytes;
use minimq_model::{Name, Position, StoredMessage};

use crate::Hold;
use crate::entry::{Entry, decode_content};
use crate::error::Result;
use crate::frame::open_record;
use crate::segment::Segment;

/// Reading this much of other queues' records costs about as much as one more system call.
const MAX_GAP: u64 = 2048;

/// A message that has not been read yet. It stays readable, whatever the store drops.
#[derive(Clone)]
pub struct Record {
    segment: Arc<Segment>,
    /// From the start of the segment.
    at: u64,
    size: u32,
}

impl Record {
    pub(crate) fn new(segment: &Arc<Segment>, position: Position, size: u32) -> Self {
        Self { segment: segment.clone(), at: position - segment.base, size }
    }

    pub fn position(&self) -> Position {
        self.segment.base + self.at
    }

    /// Reads the message and verifies its checksum.
    pub fn load(&self) -> Result<StoredMessage> {
        Ok(self.load_with_hold()?.0)
    }

    pub fn load_with_hold(&self) -> Result<(StoredMessage, Option<Hold>)> {
        let bytes = self.segment.read(self.at, self.size as usize)?;
        self.decode(bytes.into(), None)
    }

    /// Fetches neighbours in one read. Their bodies are slices of one buffer.
    pub fn load_all(records: &[Record]) -> Result<Vec<StoredMessage>> {
        let mut messages: Vec<StoredMessage> = Vec::with_capacity(records.len());
        for run in records.chunk_by(Self::is_just_before) {
            let (first, last) = (&run[0], &run[run.len() - 1]);
            let buffer = first.segment.read(first.at, (last.end() - first.at) as usize)?;
            let buffer = Bytes::from(buffer);
            for record in run {
                let bytes = buffer.slice((record.at - first.at) as usize..);
                let likely_topic = messages.last().map(|previous| &previous.message.topic);
                messages.push(record.decode(bytes, likely_topic)?.0);
            }
        }
        Ok(messages)
    }

    fn end(&self) -> u64 {
        self.at + u64::from(self.size)
    }

    fn is_just_before(&self, next: &Self) -> bool {
        Arc::ptr_eq(&self.segment, &next.segment)
            && (self.end()..=self.end() + MAX_GAP).contains(&next.at)
    }

    fn decode(
        &self,
        bytes: Bytes,
        likely_topic: Option<&Name>,
    ) -> Result<(StoredMessage, Option<Hold>)> {
        decode_message(&bytes, self.segment.base + self.at, likely_topic)
            .ok_or_else(|| self.segment.damaged(self.at, "fails its checksum"))
    }
}

/// The message in the record that `bytes` start with.
fn decode_message(
    bytes: &Bytes,
    position: Position,
    likely_topic: Option<&Name>,
) -> Option<(StoredMessage, Option<Hold>)> {
    let (_, entry, content) = open_record(bytes, position)?;
    let (position, envelope) = match entry {
        Entry::Message(envelope) => (position, envelope),
        Entry::Carried(original, envelope) => (original, envelope),
        _ => return None,
    };
    let topic = match likely_topic {
        Some(topic) if **topic == *envelope.topic => topic.clone(),
        _ => envelope.topic.into(),
    };
    let stored = StoredMessage {
        message: decode_content(topic, content, |body| bytes.slice_ref(body))?,
        queue_id: envelope.queue_id,
        queue_offset: envelope.offset,
        position,
        stored_at: envelope.stored_at,
        released_from: envelope.releases,
    };
    Some((stored, envelope.hold))
}
