//! How entries become checksummed records, and the summaries that the indexes are built from.
//!
//! A write, an index file and a scan of a segment all yield summaries, so the state after a
//! restart comes from the code that formed it before.

use bytes::{Buf, BufMut, Bytes};
use minimq_model::{Message, Name, Position};

use crate::entry::{Entry, decode_content, encode_content};

pub(crate) const HEADER_LEN: usize = 13;

/// The start of a record. It has a checksum of its own, or a damaged size could pass for a write
/// that was cut short. That checksum covers the position, so a record is valid in one place only.
pub(crate) struct Header {
    /// Of the whole record.
    pub size: u32,
    payload_crc: u32,
    /// Records count only once the last one of their write is there.
    pub ends_write: bool,
}

impl Header {
    fn encode(&self, position: Position) -> [u8; HEADER_LEN] {
        let mut checked = [0; 17];
        checked[..8].copy_from_slice(&position.to_le_bytes());
        checked[8..12].copy_from_slice(&self.size.to_le_bytes());
        checked[12..16].copy_from_slice(&self.payload_crc.to_le_bytes());
        checked[16] = self.ends_write.into();
        let mut header = [0; HEADER_LEN];
        header[..9].copy_from_slice(&checked[8..]);
        header[9..].copy_from_slice(&crc32fast::hash(&checked).to_le_bytes());
        header
    }

    pub fn decode(record: &[u8], position: Position) -> Option<Self> {
        let stored = record.get(..HEADER_LEN)?;
        let mut input = stored;
        let header = Self {
            size: input.get_u32_le(),
            payload_crc: input.get_u32_le(),
            ends_write: input.get_u8() == 1,
        };
        (header.size as usize > HEADER_LEN && header.encode(position) == stored).then_some(header)
    }
}

/// Verifies the record at the start of `bytes`, and splits it into header, entry and content.
pub(crate) fn open_record(bytes: &[u8], position: Position) -> Option<(Header, Entry<'_>, &[u8])> {
    let header = Header::decode(bytes, position)?;
    let mut payload = bytes.get(HEADER_LEN..header.size as usize)?;
    if crc32fast::hash(payload) != header.payload_crc {
        return None;
    }
    Some((header, Entry::decode(&mut payload)?, payload))
}

/// The records of one atomic write.
#[derive(Default)]
pub(crate) struct Batch {
    records: Vec<u8>,
    summaries: Vec<u8>,
}

impl Batch {
    pub fn of(entry: Entry<'_>) -> Self {
        let mut batch = Self::default();
        batch.push(entry, None);
        batch
    }

    pub fn with_room_for<'a>(messages: impl Iterator<Item = &'a Message>) -> Self {
        const FIXED_FIELDS: usize = 96;
        let (mut records, mut summaries) = (0, 0);
        for message in messages {
            let envelope = FIXED_FIELDS + message.topic.len();
            summaries += envelope;
            records += envelope + message.properties.encoded().len() + message.body.len();
        }
        Self { records: Vec::with_capacity(records), summaries: Vec::with_capacity(summaries) }
    }

    /// Returns where the record starts within the batch.
    pub fn push(&mut self, entry: Entry<'_>, message: Option<&Message>) -> u64 {
        let start = self.records.len();
        self.records.put_bytes(0, HEADER_LEN);
        entry.encode(&mut self.records);
        if let Some(message) = message {
            encode_content(message, &mut self.records);
        }
        let size = (self.records.len() - start) as u32;
        self.records[start..start + 4].copy_from_slice(&size.to_le_bytes());
        Summary::encode(size, entry, message, &mut self.summaries);
        start as u64
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn summaries(&self) -> &[u8] {
        &self.summaries
    }

    /// Completes the headers, now that the batch's place is known.
    pub fn records_at(&mut self, mut position: Position) -> &[u8] {
        let mut rest = &mut self.records[..];
        while let Some(size) = rest.first_chunk().copied().map(u32::from_le_bytes) {
            let (record, later) = rest.split_at_mut(size as usize);
            let (header, payload) = record.split_at_mut(HEADER_LEN);
            let payload_crc = crc32fast::hash(payload);
            let ends_write = later.is_empty();
            header.copy_from_slice(&Header { size, payload_crc, ends_write }.encode(position));
            position += u64::from(size);
            rest = later;
        }
        &self.records
    }
}

/// What the indexes need to know of a record.
pub(crate) struct Summary<'a> {
    pub size: u32,
    pub entry: Entry<'a>,
    pub tag_hash: u32,
    key_hashes: &'a [[u8; 4]],
}

impl<'a> Summary<'a> {
    /// Verifies the record at the start of `bytes`, adds its summary to `out`, and returns its size.
    pub fn of_record(bytes: &[u8], position: Position, out: &mut Vec<u8>) -> Option<u32> {
        let (header, entry, content) = open_record(bytes, position)?;
        let message = match entry {
            Entry::Message(_) | Entry::Carried(..) => {
                Some(decode_content(Name::default(), content, |_| Bytes::new())?)
            }
            _ => None,
        };
        Self::encode(header.size, entry, message.as_ref(), out);
        Some(header.size)
    }

    fn encode(size: u32, entry: Entry<'_>, message: Option<&Message>, out: &mut Vec<u8>) {
        out.put_u32_le(size);
        entry.encode(out);
        out.put_u32_le(tag_hash(message.and_then(Message::tag)));
        let count_at = out.len();
        out.put_u32_le(0);
        let mut count = 0_u32;
        for key in message.into_iter().flat_map(id_and_keys) {
            out.put_u32_le(key_hash(key));
            count += 1;
        }
        out[count_at..count_at + 4].copy_from_slice(&count.to_le_bytes());
    }

    pub fn decode(input: &mut &'a [u8]) -> Option<Self> {
        let size = input.try_get_u32_le().ok()?;
        let entry = Entry::decode(input)?;
        let tag_hash = input.try_get_u32_le().ok()?;
        let count = input.try_get_u32_le().ok()? as usize;
        let (key_hashes, _) = input.split_off(..count.checked_mul(4)?)?.as_chunks();
        Some(Self { size, entry, tag_hash, key_hashes })
    }

    /// Of the message's id and keys.
    pub fn key_hashes(&self) -> impl Iterator<Item = u32> {
        self.key_hashes.iter().copied().map(u32::from_le_bytes)
    }
}

pub(crate) fn id_and_keys(message: &Message) -> impl Iterator<Item = &str> {
    message.id().into_iter().chain(message.keys())
}

pub(crate) fn key_hash(key: &str) -> u32 {
    crc32fast::hash(key.as_bytes())
}

/// Different hashes mean different tags. Equal hashes prove nothing.
pub fn tag_hash(tag: Option<&str>) -> u32 {
    tag.map_or(0, key_hash)
}
