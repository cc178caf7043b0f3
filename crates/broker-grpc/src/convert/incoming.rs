//! A producer's message, checked as RocketMQ's proxy checks it.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use minimq_model::{
    Compression, Message, Millis, Name, Properties, Settings, ipv4, properties as key, wall_clock,
};

use super::{BORN_HOST, BORN_TIMESTAMP, TRACE_CONTEXT, is_reserved};
use crate::schema::{self, Code, Encoding, MessageType, SystemProperties, Time};
use crate::status::{Result, refuse};

/// What the proxy allows unless its own file says otherwise.
pub const DEFAULT_MAX_BODY_BYTES: u32 = 4 << 20;

/// The proxy's settings for a message. Where 0 turns one off, it is the largest number here.
#[derive(Default)]
pub struct Limits {
    pub body_bytes: u32,
    /// Whether that follows the broker's limit, which is a leniency.
    pub is_body_lenient: bool,
    properties: usize,
    /// Of the user properties, the tag and the keys together.
    property_bytes: usize,
    message_group_bytes: usize,
    lite_topic_bytes: usize,
    delay: Millis,
    check_immunity_seconds: i64,
}

impl Limits {
    pub fn new(settings: &Settings, is_lenient: bool) -> Self {
        let unless_off = |limit: u32| if limit == 0 { u32::MAX } else { limit };
        let is_body_lenient = settings.grpc_max_body_bytes.is_none() && is_lenient;
        let of_broker = if is_body_lenient { settings.max_message_size } else { 0 };
        let body_bytes = settings.grpc_max_body_bytes.map(unless_off);
        Self {
            body_bytes: body_bytes.unwrap_or(DEFAULT_MAX_BODY_BYTES.max(of_broker)),
            is_body_lenient,
            properties: settings.grpc_max_properties as usize,
            property_bytes: settings.grpc_max_property_bytes as usize,
            message_group_bytes: unless_off(settings.grpc_message_group_bytes) as usize - 1,
            lite_topic_bytes: settings.grpc_lite_topic_bytes.into(),
            delay: Some(settings.grpc_max_delay).filter(|delay| *delay > 0).unwrap_or(Millis::MAX),
            check_immunity_seconds: unless_off(settings.grpc_max_check_immunity_seconds).into(),
        }
    }
}

pub fn message(
    sent: schema::Message,
    topic: &Name,
    peer: SocketAddr,
    limits: &Limits,
) -> Result<Message> {
    let system = sent.system_properties.unwrap_or_default();
    check_body(&sent.body, limits.body_bytes)?;
    let mut properties = user_properties(&sent.user_properties, &system, limits)?;
    add_origin(&mut properties, &system, peer)?;
    add_delivery(&mut properties, &system, limits)?;
    let attempt = system.delivery_attempt.unwrap_or(0);
    properties.set(key::RECONSUME_TIME, attempt);
    // A gRPC producer has no group, so checks of its transactions are addressed to its topic.
    properties.set(key::PRODUCER_GROUP, topic);

    Ok(Message {
        properties,
        compression: (system.body_encoding() == Encoding::Gzip).then_some(Compression::Zlib),
        born_at: system.born_timestamp.map_or_else(wall_clock, Time::millis),
        born_host: ipv4(peer),
        reconsume_times: attempt.try_into().unwrap_or(0),
        ..Message::new(topic.clone(), sent.body)
    })
}

fn check_body(body: &[u8], limit: u32) -> Result<()> {
    if body.is_empty() {
        return refuse(Code::MessageBodyEmpty, "message body cannot be empty");
    }
    if body.len() > limit as usize {
        let problem =
            format!("message body cannot exceed the max {limit}; it has {} bytes", body.len());
        return refuse(Code::MessageBodyTooLarge, problem);
    }
    Ok(())
}

/// What the application put on the message: its own properties, the tag and the keys.
fn user_properties(
    user: &BTreeMap<String, String>,
    system: &SystemProperties,
    limits: &Limits,
) -> Result<Properties> {
    let (count, limit) = (user.len(), limits.properties);
    if count > limit {
        let problem = format!("too many user properties: {count}, and the limit is {limit}");
        return refuse(Code::MessagePropertiesTooLarge, problem);
    }

    let mut properties = Properties::default();
    for (name, value) in user {
        if is_reserved(name) {
            let problem = format!("property is used by system: {name:?}");
            return refuse(Code::IllegalMessagePropertyKey, problem);
        }
        if name.contains(char::is_control) || value.contains(char::is_control) {
            let problem = format!("the property {name:?} cannot contain control characters");
            return refuse(Code::IllegalMessagePropertyKey, problem);
        }
        properties.set(name, value);
    }

    let tag = system.tag();
    if tag.contains('|') {
        return refuse(
            Code::IllegalMessageTag,
            format!("tag cannot contain '|', and {tag:?} does"),
        );
    }
    if !tag.is_empty() {
        properties.set(key::TAG, label("tag", tag, Code::IllegalMessageTag)?);
    }
    for word in system.keys.iter().filter(|word| !word.is_empty()) {
        label("key", word, Code::IllegalMessageKey)?;
    }
    if system.keys.iter().any(|word| !word.is_empty()) {
        properties.set(key::KEYS, system.keys.join(" "));
    }

    let size = user.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
        + system.keys.iter().map(String::len).sum::<usize>()
        + tag.len();
    if size > limits.property_bytes {
        let problem = format!(
            "the total size of user property is too large: with the tag and keys {size} bytes, \
             and the limit is {}",
            limits.property_bytes
        );
        return refuse(Code::MessagePropertiesTooLarge, problem);
    }
    Ok(properties)
}

/// What the SDK put on the message.
fn add_origin(
    properties: &mut Properties,
    system: &SystemProperties,
    peer: SocketAddr,
) -> Result<()> {
    if system.message_id.trim().is_empty() {
        return refuse(Code::IllegalMessageId, "message id cannot be empty");
    }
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
fn add_delivery(
    properties: &mut Properties,
    system: &SystemProperties,
    limits: &Limits,
) -> Result<()> {
    if system.message_type() == MessageType::Transaction {
        properties.set(key::TRANSACTION, true);
        if let Some(Time { seconds, .. }) = system.orphaned_transaction_recovery_duration {
            if seconds > limits.check_immunity_seconds {
                let problem = format!(
                    "the max transaction recovery time of message is too large: {seconds} s, \
                     and maxTransactionRecoverySecond is {}",
                    limits.check_immunity_seconds
                );
                return refuse(Code::BadRequest, problem);
            }
            properties.set(key::CHECK_IMMUNITY_SECONDS, seconds);
        }
    }
    if let Some(due) = system.delivery_timestamp.map(Time::millis) {
        let delay = due.saturating_sub(wall_clock());
        if delay > limits.delay {
            let problem = format!(
                "the max delay time of message is too large: {delay} ms, and maxDelayTimeMills is {}",
                limits.delay
            );
            return refuse(Code::IllegalDeliveryTime, problem);
        }
        properties.set(key::TIMER_DELIVER_MS, due);
    }
    let group = system.message_group();
    let (size, limit) = (group.len(), limits.message_group_bytes);
    if size > limit {
        let problem =
            format!("message group exceed the max size: {size} bytes, and the limit is {limit}");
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
        check_lite_topic(system.lite_topic(), limits.lite_topic_bytes)?;
        properties.set(key::LITE_TOPIC, system.lite_topic());
    }
    Ok(())
}

pub fn check_lite_topic(name: &str, max_bytes: usize) -> Result<()> {
    let problem = if name.trim().is_empty() {
        "lite topic cannot be the char sequence of whitespace".into()
    } else if name.len() > max_bytes {
        format!("lite topic exceed the max size {max_bytes}")
    } else if name.contains(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)) {
        "lite topic can only contain alphanumeric characters, hyphens(-), and underscores(_)".into()
    } else {
        return Ok(());
    };
    refuse(Code::IllegalLiteTopic, problem)
}

/// Passes `text` on if it is something that a person could read.
fn label<'a>(what: &str, text: &'a str, code: Code) -> Result<&'a str> {
    if text.trim().is_empty() {
        refuse(code, format!("the {what} cannot be the char sequence of whitespace"))
    } else if text.contains(char::is_control) {
        refuse(code, format!("the {what} cannot contain control characters"))
    } else {
        Ok(text)
    }
}
