//! Messages on the wire: the records that consumers get, and the batches that producers send.

use std::net::SocketAddrV4;

use bytes::{BufMut, Bytes};
use minimq_model::{Compression, Message, Position, Properties, StoredMessage, properties};

use crate::Malformed;
use crate::reader::{Reader, text};

const MAGIC: u32 = 0xDAA3_20A7;
/// Announces a two-byte topic length, which only 5.x Java clients can read.
const LONG_TOPIC_MAGIC: u32 = 0xDAA3_20AB;
/// The size of what comes before a record's body.
const HEAD_LEN: usize = 88;
/// The size of a record without its body, topic and properties.
const FIXED_LEN: usize = HEAD_LEN + 3;

const COMPRESSED: i32 = 0x1;
const COMPRESSION_TYPE: i32 = 0x700;
const LZ4: i32 = 0x100;
const ZSTD: i32 = 0x200;
const ZLIB: i32 = 0x300;
const TRANSACTION_COMMITTED: i32 = 0x8;
const BORN_ON_IPV6: i32 = 0x10;
const STORED_ON_IPV6: i32 = 0x20;

/// RocketMQ's checksum: CRC-32 without the sign bit.
pub fn crc(bytes: &[u8]) -> u32 {
    crc32fast::hash(bytes) & 0x7FFF_FFFF
}

/// The compression that a send's `sysFlag` declares. Clients that know only zlib name no type.
pub fn compression(sys_flag: i32) -> Option<Compression> {
    (sys_flag & COMPRESSED != 0).then_some(match sys_flag & COMPRESSION_TYPE {
        LZ4 => Compression::Lz4,
        ZSTD => Compression::Zstd,
        _ => Compression::Zlib,
    })
}

fn sys_flag(stored: &StoredMessage) -> i32 {
    let compression = match stored.message.compression {
        None => 0,
        Some(Compression::Lz4) => COMPRESSED | LZ4,
        Some(Compression::Zstd) => COMPRESSED | ZSTD,
        Some(Compression::Zlib) => COMPRESSED | ZLIB,
    };
    let has = |name| stored.message.properties.contains(name);
    // A retry, a dead letter and the copy of a second commit were released by nothing.
    let is_copy = has(properties::RETRY_TOPIC)
        || has(properties::TRANSACTION_ID) && !has(properties::REAL_TOPIC);
    let is_committed = (stored.released_from.is_some() || is_copy)
        && stored.message.properties.is_true(properties::TRANSACTION);
    if is_committed { compression | TRANSACTION_COMMITTED } else { compression }
}

/// The id that says where a record is. Clients dial the host in it to look the message up.
pub fn offset_id(store_host: SocketAddrV4, position: Position) -> String {
    let host = u64::from(store_host.ip().to_bits()) << 32 | u64::from(store_host.port());
    // Formatting with padding would take as long as the rest of a send's reply.
    let digit = |number: u64, at| char::from(b"0123456789ABCDEF"[(number >> at) as usize & 15]);
    let mut id = String::with_capacity(32);
    for number in [host, position] {
        id.extend((0..16).rev().map(|place| digit(number, 4 * place)));
    }
    id
}

/// The position in an [`offset_id`].
pub fn position_in(offset_id: &str) -> Option<Position> {
    Position::from_str_radix(offset_id.get(16..).filter(|rest| rest.len() == 16)?, 16).ok()
}

/// The body of a reply that carries `messages`.
pub fn encode_all(messages: &[StoredMessage], store_host: SocketAddrV4) -> Vec<u8> {
    let mut output = Vec::with_capacity(messages.iter().map(encoded_len).sum());
    for message in messages {
        encode(message, store_host, &mut output);
    }
    output
}

pub fn encoded_len(stored: &StoredMessage) -> usize {
    let message = &stored.message;
    let long_topic = usize::from(has_long_topic(stored));
    let properties = readable(&message.properties);
    FIXED_LEN + message.body.len() + long_topic + message.topic.len() + properties.len()
}

fn has_long_topic(stored: &StoredMessage) -> bool {
    stored.message.topic.len() > i8::MAX as usize
}

/// The properties, less any whole pairs at the end that would make a client misread the record.
fn readable(properties: &Properties) -> &[u8] {
    let encoded = properties.encoded().as_bytes();
    if encoded.len() <= Properties::MAX_LEN {
        return encoded;
    }
    let last_end = encoded[..Properties::MAX_LEN].iter().rposition(|byte| *byte == 2);
    &encoded[..last_end.map_or(0, |at| at + 1)]
}

fn encode(stored: &StoredMessage, store_host: SocketAddrV4, output: &mut Vec<u8>) {
    let message = &stored.message;
    let sys_flag = sys_flag(stored);
    let half_message = stored.released_from.filter(|_| sys_flag & TRANSACTION_COMMITTED != 0);
    let mut head = [0; HEAD_LEN];
    let mut rest = &mut head[..];
    rest.put_u32(encoded_len(stored) as u32);
    rest.put_u32(if has_long_topic(stored) { LONG_TOPIC_MAGIC } else { MAGIC });
    rest.put_u32(crc(&message.body));
    rest.put_u32(stored.queue_id);
    rest.put_i32(message.flag);
    rest.put_u64(stored.queue_offset);
    rest.put_u64(stored.position);
    rest.put_i32(sys_flag);
    for (time, host) in [(message.born_at, message.born_host), (stored.stored_at, store_host)] {
        rest.put_i64(time);
        rest.put_u32(host.ip().to_bits());
        rest.put_u32(host.port().into());
    }
    rest.put_u32(message.reconsume_times);
    rest.put_u64(half_message.unwrap_or(0));
    rest.put_u32(message.body.len() as u32);
    output.put_slice(&head);
    output.put_slice(&message.body);
    output.put_uint(message.topic.len() as u64, if has_long_topic(stored) { 2 } else { 1 });
    output.put_slice(message.topic.as_bytes());
    let properties = readable(&message.properties);
    output.put_u16(properties.len() as u16);
    output.put_slice(properties);
}

/// A record as a consumer reads it.
#[derive(Clone, Debug)]
pub struct Received {
    pub stored: StoredMessage,
    pub store_host: SocketAddrV4,
    pub size: u32,
    pub sys_flag: i32,
}

/// The records in a reply's body. An IPv6 host, which RocketMQ may name, reads as 0.0.0.0.
pub fn decode_all(body: &Bytes) -> Result<Vec<Received>, Malformed> {
    let mut reader = Reader(body);
    let mut records = Vec::new();
    while !reader.is_empty() {
        let word = |reader: &mut Reader| reader.array("record").map(u32::from_be_bytes);
        let long = |reader: &mut Reader| reader.array("record").map(u64::from_be_bytes);
        let host = |reader: &mut Reader, is_ipv6: bool| {
            let ip = if is_ipv6 { reader.array::<16>("record").map(|_| 0)? } else { word(reader)? };
            Ok(SocketAddrV4::new(ip.into(), word(reader)? as u16))
        };
        let rest = &mut reader;
        let (size, magic, _crc, queue_id) = (word(rest)?, word(rest)?, word(rest)?, word(rest)?);
        let (flag, queue_offset, position) = (rest.i32("record")?, long(rest)?, long(rest)?);
        let sys_flag = rest.i32("record")?;
        let (born_at, born_host) = (long(rest)? as i64, host(rest, sys_flag & BORN_ON_IPV6 != 0)?);
        let (stored_at, store_host) =
            (long(rest)? as i64, host(rest, sys_flag & STORED_ON_IPV6 != 0)?);
        let (reconsume_times, half_message) = (word(rest)?, long(rest)?);
        let body = body.slice_ref(rest.long_bytes("body of a record")?);
        let topic = match magic {
            LONG_TOPIC_MAGIC => rest.short_bytes("topic")?,
            _ => rest.array("topic").and_then(|[len]| rest.bytes(len.into(), "topic"))?,
        };
        let message = Message {
            topic: text(topic).into(),
            properties: Properties::from_encoded(text(rest.short_bytes("property list")?)),
            body,
            compression: compression(sys_flag),
            flag,
            born_at,
            born_host,
            reconsume_times,
        };
        let released_from = Some(half_message).filter(|position| *position != 0);
        let stored =
            StoredMessage { message, queue_id, queue_offset, position, stored_at, released_from };
        records.push(Received { stored, store_host, size, sys_flag });
    }
    Ok(records)
}

/// What each message of a batch has to itself. The rest is in the request's header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BatchItem {
    pub flag: i32,
    pub body: Bytes,
    pub properties: Properties,
}

pub fn decode_batch(batch: &Bytes) -> Result<Vec<BatchItem>, Malformed> {
    let mut reader = Reader(batch);
    let mut items = Vec::new();
    while !reader.is_empty() {
        // Size, magic and checksum, which RocketMQ does not look at either.
        reader.array::<12>("start of a message")?;
        items.push(BatchItem {
            flag: reader.i32("flag of a message")?,
            body: batch.slice_ref(reader.long_bytes("body of a message")?),
            properties: Properties::from_encoded(text(reader.short_bytes("property list")?)),
        });
    }
    Ok(items)
}
