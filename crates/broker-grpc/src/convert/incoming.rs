//! A producer's message, checked as RocketMQ's proxy checks it.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use minimq_model::{
    Compression, Message, Millis, Name, Properties, ipv4, properties as key, wall_clock,
};

use super::{BORN_HOST, BORN_TIMESTAMP, TRACE_CONTEXT, is_reserved};
use crate::schema::{self, Code, Encoding, MessageType, SystemProperties, Time};
use crate::status::{Result, refuse};

const MAX_USER_PROPERTIES: usize = 128;
/// Of the user properties, the tag and the keys together.
const MAX_PROPERTY_BYTES: usize = 16 * 1024;
const MAX_MESSAGE_GROUP_BYTES: usize = 63;
const MAX_DELAY: Millis = 24 * 3600 * 1000;
const MAX_CHECK_IMMUNITY_SECONDS: i64 = 3600;

pub fn message(
    sent: schema::Message,
    topic: &Name,
    peer: SocketAddr,
    max_body_bytes: u32,
) -> Result<Message> {
    let system = sent.system_properties.unwrap_or_default();
    check_body(&sent.body, max_body_bytes)?;
    let mut properties = user_properties(&sent.user_properties, &system)?;
    add_origin(&mut properties, &system, peer)?;
    add_delivery(&mut properties, &system)?;
    // A gRPC producer has no group, so checks of its transactions are addressed to its topic.
    properties.set(key::PRODUCER_GROUP, topic);

    Ok(Message {
        properties,
        compression: (system.body_encoding() == Encoding::Gzip).then_some(Compression::Zlib),
        born_at: system.born_timestamp.map_or_else(wall_clock, Time::millis),
        born_host: ipv4(peer),
        ..Message::new(topic.clone(), sent.body)
    })
}

fn check_body(body: &[u8], limit: u32) -> Result<()> {
    if body.is_empty() {
        return refuse(Code::MessageBodyEmpty, "the message body is empty");
    }
    if body.len() > limit as usize {
        let problem = format!("the body has {} bytes, and the limit is {limit}", body.len());
        return refuse(Code::MessageBodyTooLarge, problem);
    }
    Ok(())
}

/// What the application put on the message: its own properties, the tag and the keys.
fn user_properties(
    user: &BTreeMap<String, String>,
    system: &SystemProperties,
) -> Result<Properties> {
    if user.len() > MAX_USER_PROPERTIES {
        let count = user.len();
        let problem = format!("there are {count} properties; the limit is {MAX_USER_PROPERTIES}");
        return refuse(Code::MessagePropertiesTooLarge, problem);
    }
    let size = user.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
        + system.keys.iter().map(String::len).sum::<usize>()
        + system.tag().len();
    if size > MAX_PROPERTY_BYTES {
        let problem = format!(
            "the properties, tag and keys have {size} bytes, and the limit is {MAX_PROPERTY_BYTES}"
        );
        return refuse(Code::MessagePropertiesTooLarge, problem);
    }

    let mut properties = Properties::default();
    for (name, value) in user {
        if is_reserved(name) {
            let problem = format!("the property name {name:?} is reserved for the system");
            return refuse(Code::IllegalMessagePropertyKey, problem);
        }
        if name.contains(char::is_control) || value.contains(char::is_control) {
            let problem = format!("the property {name:?} contains a control character");
            return refuse(Code::IllegalMessagePropertyKey, problem);
        }
        properties.set(name, value);
    }

    let tag = system.tag();
    if tag.contains('|') {
        return refuse(Code::IllegalMessageTag, format!("the tag {tag:?} contains '|'"));
    }
    if !tag.is_empty() {
        properties.set(key::TAG, label("tag", tag, Code::IllegalMessageTag)?);
    }
    let keys = system.keys.iter().filter(|word| !word.is_empty());
    let keys = keys.map(|word| label("key", word, Code::IllegalMessageKey));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    if !keys.is_empty() {
        properties.set(key::KEYS, keys.join(" "));
    }
    Ok(properties)
}

/// What the SDK put on the message.
fn add_origin(
    properties: &mut Properties,
    system: &SystemProperties,
    peer: SocketAddr,
) -> Result<()> {
    properties
        .set(key::UNIQUE_ID, label("message id", &system.message_id, Code::IllegalMessageId)?);
    if system.born_host.trim().is_empty() {
        properties.set(BORN_HOST, peer);
    } else {
        properties.set(BORN_HOST, label("born host", &system.born_host, Code::BadRequest)?);
    }
    if let Some(born_at) = system.born_timestamp {
        properties.set(BORN_TIMESTAMP, born_at.millis());
    }
    let context = system.trace_context();
    if !Properties::can_hold(context) {
        return refuse(Code::BadRequest, "the trace context contains a control character");
    }
    if !context.is_empty() {
        properties.set(TRACE_CONTEXT, context);
    }
    Ok(())
}

/// The properties that give the message its type.
fn add_delivery(properties: &mut Properties, system: &SystemProperties) -> Result<()> {
    if system.message_type() == MessageType::Transaction {
        properties.set(key::TRANSACTION, true);
        if let Some(Time { seconds, .. }) = system.orphaned_transaction_recovery_duration {
            if seconds > MAX_CHECK_IMMUNITY_SECONDS {
                let problem = format!("the first check is {seconds} s away; the limit is an hour");
                return refuse(Code::BadRequest, problem);
            }
            properties.set(key::CHECK_IMMUNITY_SECONDS, seconds);
        }
    }
    if let Some(due) = system.delivery_timestamp.map(Time::millis) {
        let delay = due.saturating_sub(wall_clock());
        if delay > MAX_DELAY {
            let problem =
                format!("the delivery time is {} s away; the limit is 24 h", delay / 1000);
            return refuse(Code::IllegalDeliveryTime, problem);
        }
        properties.set(key::TIMER_DELIVER_MS, due);
    }
    let group = system.message_group();
    if group.len() > MAX_MESSAGE_GROUP_BYTES {
        let size = group.len();
        let problem =
            format!("the message group has {size} bytes; the limit is {MAX_MESSAGE_GROUP_BYTES}");
        return refuse(Code::IllegalMessageGroup, problem);
    }
    if !group.is_empty() {
        properties
            .set(key::MESSAGE_GROUP, label("message group", group, Code::IllegalMessageGroup)?);
    }
    match system.priority {
        Some(..0) => return refuse(Code::InternalServerError, "the priority is negative"),
        Some(priority) => properties.set(key::PRIORITY, priority),
        None => {}
    }
    if !system.lite_topic().is_empty() {
        properties.set(
            key::LITE_TOPIC,
            label("lite topic", system.lite_topic(), Code::IllegalLiteTopic)?,
        );
    }
    Ok(())
}

/// Passes `text` on if it is something that a person could read.
fn label<'a>(what: &str, text: &'a str, code: Code) -> Result<&'a str> {
    if text.trim().is_empty() {
        refuse(code, format!("the {what} is blank"))
    } else if text.contains(char::is_control) {
        refuse(code, format!("the {what} contains a control character"))
    } else {
        Ok(text)
    }
}
