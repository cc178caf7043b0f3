//! A stored message, in the one form that every SDK can read.

use std::net::SocketAddr;

use minimq_model::{self as model, Millis, StoredMessage, properties as key};
use tracing::warn;

use super::handle::Handle;
use super::{BORN_HOST, TRACE_CONTEXT, is_reserved};
use crate::schema::{
    Digest, DigestType, Encoding, Message, MessageType, Resource, SystemProperties, Time,
};

/// Without `decompresses`, a compressed body is served as RocketMQ serves it.
pub fn message(
    stored: StoredMessage,
    handle: Option<Handle>,
    store_host: SocketAddr,
    decompresses: bool,
) -> Message {
    let StoredMessage { message, queue_id, queue_offset, stored_at, .. } = stored;
    let properties = &message.properties;
    let text = |name| properties.get(name).map(String::from);
    let message_id = message.id().unwrap_or_default().to_owned();

    // RocketMQ labels every compression as gzip. Node then reads only true gzip, Java 5.0 only
    // zlib, and Rust nothing.
    let plain = (decompresses || message.compression.is_none()).then(|| message.plain_body());
    let (body, encoding) = match plain {
        None => (message.body.clone(), Encoding::Gzip),
        Some(Ok(body)) => (body, Encoding::Identity),
        Some(Err(problem)) => {
            warn!("message {message_id:?} of {} is served as stored: {problem}", message.topic);
            (message.body.clone(), Encoding::Gzip)
        }
    };
    // The SDKs write a CRC32 in three different ways, and Node throws without a digest.
    let checksum = format!("{:X}", md5::compute(&body));

    let system = SystemProperties {
        tag: text(key::TAG),
        keys: message.keys().map(String::from).collect(),
        message_id,
        body_digest: Some(Digest { kind: DigestType::Md5.into(), checksum }),
        body_encoding: encoding.into(),
        message_type: MessageType::from(message.message_type()).into(),
        born_timestamp: Some(timestamp(message.born_at)),
        born_host: text(BORN_HOST).unwrap_or_else(|| message.born_host.ip().to_string()),
        store_timestamp: Some(timestamp(stored_at)),
        store_host: store_host.to_string(),
        delivery_timestamp: due_at(&message).map(timestamp),
        receipt_handle: handle.map(|handle| handle.to_string()),
        queue_id: queue_id as i32,
        queue_offset: Some(queue_offset as i64),
        delivery_attempt: Some(
            message.reconsume_times.saturating_add(1).try_into().unwrap_or(i32::MAX),
        ),
        message_group: text(key::MESSAGE_GROUP),
        trace_context: text(TRACE_CONTEXT),
        orphaned_transaction_recovery_duration: None,
        lite_topic: text(key::LITE_TOPIC),
        priority: properties.parsed(key::PRIORITY).filter(|priority| *priority >= 0),
    };
    let user_properties = properties.iter().filter(|(name, _)| !is_reserved(name));
    Message {
        topic: Some(Resource { namespace: String::new(), name: message.topic.to_string() }),
        user_properties: user_properties.map(|(name, value)| (name.into(), value.into())).collect(),
        system_properties: Some(system),
        body,
    }
}

fn due_at(message: &model::Message) -> Option<Millis> {
    let properties = &message.properties;
    let in_seconds =
        || properties.get(key::TIMER_DELAY_SEC).and(properties.parsed(key::TIMER_OUT_MS));
    properties.parsed(key::TIMER_DELIVER_MS).or_else(in_seconds)
}

/// An SDK throws away a whole batch over one time outside protobuf's years 1 to 9999.
fn timestamp(millis: Millis) -> Time {
    const END_OF_9999: Millis = 253_402_300_799_999;
    Time::from_millis(millis.clamp(0, END_OF_9999))
}

impl From<model::MessageType> for MessageType {
    fn from(kind: model::MessageType) -> Self {
        match kind {
            model::MessageType::Normal => Self::Normal,
            model::MessageType::Fifo => Self::Fifo,
            model::MessageType::Delay => Self::Delay,
            model::MessageType::Transaction => Self::Transaction,
            model::MessageType::Priority => Self::Priority,
            model::MessageType::Lite => Self::Lite,
            _ => Self::Unspecified,
        }
    }
}
