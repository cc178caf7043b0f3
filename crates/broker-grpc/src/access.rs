//! Who makes a call, and the table of what each request needs. A request type that is missing from
//! the table cannot be served: `unary` does not compile for it.

use hyper::header::HeaderValue;
use minimq_broker::acl::Action::{Pub, Sub};
use minimq_broker::acl::{Credentials, Identity, Need};
use minimq_broker::{Brokers, Error};

use crate::calls::Call;
use crate::names::name_of;
use crate::schema::*;
use crate::status::Result;
use crate::transport::Caller;

/// `None` where everybody gets in. A call may touch every broker, and as with RocketMQ's proxy, one
/// broker's users count for all.
pub fn identify(brokers: &Brokers, caller: &Caller) -> Result<Option<Identity>> {
    let Some(broker) = brokers.first().filter(|broker| broker.checks_access()) else {
        return Ok(None);
    };
    let header = caller.authorization.as_ref().map_or(&b""[..], HeaderValue::as_bytes);
    let (access_key, signature) = parse(str::from_utf8(header).unwrap_or_default());
    let signed = caller.date.iter().map(HeaderValue::as_bytes).collect();
    let credentials = Credentials { access_key, signature, signed, from: caller.peer.ip() };
    Ok(Some(broker.identify(&credentials)?))
}

/// Reads `MQv2-HMAC-SHA1 Credential=KEY, SignedHeaders=x-mq-date-time, Signature=HEX`.
fn parse(header: &str) -> (&str, Vec<u8>) {
    let (_scheme, parts) = header.split_once(' ').unwrap_or_default();
    let part = |name| parts.split(',').find_map(|part| part.trim().strip_prefix(name));
    // Go appends a region and a service to the key.
    let access_key = part("Credential=").and_then(|it| it.split('/').next()).unwrap_or_default();
    let byte = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    let signature = part("Signature=").and_then(|hex| hex.as_bytes().chunks(2).map(byte).collect());
    (access_key, signature.unwrap_or_default())
}

impl Call {
    /// Looks the user up afresh, since a Telemetry stream outlasts changes to it.
    pub fn permit(&self, request: &impl Needs) -> Result<()> {
        if let Some(identity) = identify(&self.client.brokers, &self.caller)? {
            identity.check(&request.needs()).map_err(Error::from)?;
        }
        Ok(())
    }
}

pub trait Needs {
    fn needs(&self) -> Vec<Need>;
}

fn write(topic: &Option<Resource>) -> Need {
    Need::literal_topic(name_of(topic), &[Pub])
}

fn read(topic: &Option<Resource>) -> Need {
    Need::literal_topic(name_of(topic), &[Sub])
}

fn join(group: &Option<Resource>) -> Need {
    Need::group(name_of(group), &[Sub])
}

impl Needs for QueryRouteRequest {
    fn needs(&self) -> Vec<Need> {
        vec![Need::literal_topic(name_of(&self.topic), &[Pub, Sub])]
    }
}

impl Needs for Settings {
    fn needs(&self) -> Vec<Need> {
        let published = self.publishing.iter().flat_map(|publishing| &publishing.topics);
        let mut needs: Vec<_> =
            published.map(|topic| Need::literal_topic(&topic.name, &[Pub])).collect();
        if let Some(subscription) = &self.subscription {
            needs.push(join(&subscription.group));
            needs.extend(subscription.entries.iter().map(|entry| read(&entry.topic)));
        }
        needs
    }
}

impl Needs for HeartbeatRequest {
    fn needs(&self) -> Vec<Need> {
        match self.client_type() {
            ClientType::Producer | ClientType::Unspecified => vec![],
            _ => vec![join(&self.group)],
        }
    }
}

impl Needs for NotifyClientTerminationRequest {
    fn needs(&self) -> Vec<Need> {
        if name_of(&self.group).trim().is_empty() { vec![] } else { vec![join(&self.group)] }
    }
}

impl Needs for SendMessageRequest {
    fn needs(&self) -> Vec<Need> {
        self.messages.iter().map(|message| write(&message.topic)).collect()
    }
}

impl Needs for RecallMessageRequest {
    fn needs(&self) -> Vec<Need> {
        vec![write(&self.topic)]
    }
}

impl Needs for EndTransactionRequest {
    fn needs(&self) -> Vec<Need> {
        vec![write(&self.topic)]
    }
}

impl Needs for QueryAssignmentRequest {
    fn needs(&self) -> Vec<Need> {
        vec![join(&self.group), read(&self.topic)]
    }
}

impl Needs for ReceiveMessageRequest {
    fn needs(&self) -> Vec<Need> {
        let topic = self.message_queue.as_ref().map_or(&None, |queue| &queue.topic);
        vec![join(&self.group), read(topic)]
    }
}

impl Needs for SyncLiteSubscriptionRequest {
    fn needs(&self) -> Vec<Need> {
        vec![join(&self.group), read(&self.topic)]
    }
}

impl Needs for AckMessageRequest {
    fn needs(&self) -> Vec<Need> {
        vec![join(&self.group), read(&self.topic)]
    }
}

impl Needs for ChangeInvisibleDurationRequest {
    fn needs(&self) -> Vec<Need> {
        vec![join(&self.group)]
    }
}

impl Needs for ForwardMessageToDeadLetterQueueRequest {
    fn needs(&self) -> Vec<Need> {
        vec![join(&self.group), read(&self.topic)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_consumer_needs_a_policy_to_leave() {
        let needs = |name: Option<&str>| {
            let group = name.map(|name| Resource { name: name.into(), ..Default::default() });
            NotifyClientTerminationRequest { group }.needs().len()
        };
        assert_eq!([None, Some(""), Some("billing")].map(needs), [0, 0, 1]);
    }

    #[test]
    fn every_sdk_s_header_is_read() {
        for header in [
            "MQv2-HMAC-SHA1 Credential=ann, SignedHeaders=x-mq-date-time, Signature=0AFF",
            "MQv2-HMAC-SHA1 Credential=ann//Rocketmq, SignedHeaders=x-mq-date-time, Signature=0aff",
        ] {
            assert_eq!(parse(header), ("ann", vec![0x0A, 0xFF]));
        }
        assert_eq!(parse("x Signature=0é"), ("", vec![]));
    }
}
