//! Who sends a request, and the table of what each request needs.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use minimq_broker::Error;
use minimq_broker::acl::Action::{self, Create, Delete, Get, Pub, Sub, Update};
use minimq_broker::acl::{Credentials, Identity, Need};
use minimq_model::{GroupConfig, names};
use minimq_remoting::Command;
use minimq_remoting::code::request::*;

use super::clients::HeartbeatData;
use super::pop::{Acks, AssignmentQuery};
use super::pull::Locks;
use super::{Context, optional_name, send};
use crate::failure::Result;

/// Up to this version (4.9.3), Java adds a query's flag after it has signed.
const UNSIGNED_QUERY_FLAG_UNTIL: i32 = 399;

/// `None` on a broker that lets everybody in.
pub type Sender = Option<Identity>;

pub fn admit(cx: &Context, request: &Command) -> Result<Sender> {
    if !cx.broker.checks_access() {
        return Ok(None);
    }
    let identity = cx.broker.identify(&credentials(cx, request))?;
    if identity.is_bound_by_policies() {
        identity.check(&needs(cx, request)?).map_err(Error::from)?;
    }
    Ok(Some(identity))
}

/// A signature covers the other fields' values in the order of their names, and then the body.
fn credentials<'a>(cx: &Context, request: &'a Command) -> Credentials<'a> {
    let mut fields: BTreeMap<&str, &str> = request.fields.iter().collect();
    let signature = fields.remove("Signature").unwrap_or_default();
    if request.version <= UNSIGNED_QUERY_FLAG_UNTIL {
        fields.remove("_UNIQUE_KEY_QUERY");
    }
    Credentials {
        access_key: request.fields.get("AccessKey").unwrap_or_default(),
        signature: BASE64_STANDARD.decode(signature).unwrap_or_default(),
        signed: fields.into_values().map(str::as_bytes).chain([&request.body[..]]).collect(),
        from: cx.peer.address.ip(),
    }
}

/// Reads the very fields and body types that the handlers read, so that the two cannot disagree.
fn needs(cx: &Context, request: &Command) -> Result<Vec<Need>> {
    let field = |name| request.fields.get(name).unwrap_or_default();
    let topic = |actions| Need::topic(field("topic"), actions);
    let group = |name, actions| Need::group(field(name), actions);
    let cluster = |actions| Need::cluster(cx.broker.cluster(), actions);
    let consumer = |actions| member(field("consumerGroup"), [field("topic")], actions);
    Ok(match request.code {
        SEND_REPLY_MESSAGE | SEND_REPLY_MESSAGE_V2 if is_reply_topic(cx, request) => vec![],
        SEND_MESSAGE | SEND_MESSAGE_V2 | SEND_BATCH_MESSAGE => vec![write(send::topic(request))],
        SEND_REPLY_MESSAGE | SEND_REPLY_MESSAGE_V2 => vec![write(send::topic(request))],
        RECALL_MESSAGE => vec![topic(&[Pub])],
        END_TRANSACTION => Vec::from_iter(message(cx, request, "commitLogOffset", &[Pub])?),
        CONSUMER_SEND_MSG_BACK => {
            let read = message(cx, request, "offset", &[Sub])?;
            [group("group", &[Sub])].into_iter().chain(read).collect()
        }

        PULL_MESSAGE | LITE_PULL_MESSAGE | POP_MESSAGE => {
            vec![topic(&[Sub]), group("consumerGroup", &[Sub])]
        }
        ACK_MESSAGE | CHANGE_MESSAGE_INVISIBLETIME => consumer(&[Sub]),
        BATCH_ACK_MESSAGE => {
            let Acks { acks } = request.json()?;
            acks.iter().flat_map(|ack| member(&ack.group, [&*ack.topic], &[Sub])).collect()
        }
        LOCK_BATCH_MQ | UNLOCK_BATCH_MQ => {
            let Locks { consumer_group, mq_set, .. } = request.json()?;
            member(&consumer_group, mq_set.iter().flatten().map(|queue| &*queue.topic), &[Sub])
        }
        QUERY_ASSIGNMENT => {
            let AssignmentQuery { consumer_group, topic, .. } = request.json()?;
            member(&consumer_group, [&*topic], &[Sub])
        }

        HEART_BEAT => {
            let data: HeartbeatData = request.json()?;
            let mut needs = Vec::new();
            for consumer in data.consumer_data_set.iter().flatten() {
                let topics = consumer.subscription_data_set.iter().flatten().map(|it| &*it.topic);
                needs.extend(member(&consumer.group_name, topics, &[Sub]));
            }
            needs
        }
        UNREGISTER_CLIENT => match optional_name(request, "consumerGroup") {
            Some(name) => vec![Need::group(&name, &[Sub])],
            None => vec![],
        },
        CHECK_CLIENT_CONFIG => vec![],
        GET_CONSUMER_LIST_BY_GROUP => vec![group("consumerGroup", &[Sub, Get])],
        QUERY_CONSUMER_OFFSET => consumer(&[Sub, Get]),
        UPDATE_CONSUMER_OFFSET => consumer(&[Sub, Update]),
        INVOKE_BROKER_TO_RESET_OFFSET => vec![group("group", &[Update]), topic(&[Update])],

        QUERY_MESSAGE => vec![topic(&[Sub, Get])],
        VIEW_MESSAGE_BY_ID => Vec::from_iter(message(cx, request, "offset", &[Get])?),
        GET_MIN_OFFSET | GET_MAX_OFFSET | SEARCH_OFFSET_BY_TIMESTAMP => vec![topic(&[Get])],
        GET_EARLIEST_MSG_STORETIME | QUERY_CONSUME_QUEUE => vec![topic(&[Get])],
        GET_TOPIC_CONFIG | GET_TOPIC_STATS_INFO | QUERY_TOPIC_CONSUME_BY_WHO => vec![topic(&[Get])],
        UPDATE_AND_CREATE_TOPIC => vec![topic(&[Create])],
        DELETE_TOPIC_IN_BROKER => vec![topic(&[Delete])],
        // Open to every user in RocketMQ, too.
        GET_ALL_TOPIC_CONFIG | GET_ALL_SUBSCRIPTIONGROUP_CONFIG => vec![],
        GET_SYSTEM_TOPIC_LIST_FROM_BROKER => vec![],

        UPDATE_AND_CREATE_SUBSCRIPTIONGROUP => {
            vec![Need::group(&request.json::<GroupConfig>()?.group_name, &[Create])]
        }
        DELETE_SUBSCRIPTIONGROUP => vec![group("groupName", &[Delete])],
        GET_SUBSCRIPTIONGROUP_CONFIG | QUERY_TOPICS_BY_CONSUMER => vec![group("group", &[Get])],
        GET_CONSUMER_CONNECTION_LIST | GET_CONSUMER_RUNNING_INFO => {
            vec![group("consumerGroup", &[Get])]
        }
        GET_CONSUME_STATS => {
            let topics = field("topicList").split(';').chain([field("topic")]);
            member(field("consumerGroup"), topics.filter(|it| !it.is_empty()), &[Get])
        }
        QUERY_CONSUME_TIME_SPAN
        | QUERY_SUBSCRIPTION_BY_CONSUMER
        | INVOKE_BROKER_TO_GET_CONSUMER_STATUS => vec![group("group", &[Get]), topic(&[Get])],

        GET_BROKER_CONFIG | GET_BROKER_RUNTIME_INFO | VIEW_BROKER_STATS_DATA => {
            vec![cluster(&[Get])]
        }
        GET_BROKER_CONSUME_STATS | GET_PRODUCER_CONNECTION_LIST | GET_ALL_PRODUCER_INFO => {
            vec![cluster(&[Get])]
        }
        AUTH_GET_USER | AUTH_LIST_USER | AUTH_GET_ACL | AUTH_LIST_ACL => vec![cluster(&[Get])],
        AUTH_CREATE_USER | AUTH_UPDATE_USER | AUTH_DELETE_USER => vec![cluster(&[Update])],
        AUTH_CREATE_ACL | AUTH_UPDATE_ACL | AUTH_DELETE_ACL => vec![cluster(&[Update])],

        _ => vec![Need::SuperUser],
    })
}

/// Consumers, not producers, send to a retry topic.
fn write(topic: &str) -> Need {
    let is_retry = names::group_of_retry_topic(topic).is_some();
    Need::topic(topic, if is_retry { &[Sub] } else { &[Pub] })
}

fn is_reply_topic(cx: &Context, request: &Command) -> bool {
    send::topic(request).strip_suffix("_REPLY_TOPIC") == Some(cx.broker.cluster())
}

/// For a request that touches only a group's own place in some topics, and reads no message.
fn member<'a>(
    group: &str,
    topics: impl IntoIterator<Item = &'a str>,
    actions: &'static [Action],
) -> Vec<Need> {
    let topics = topics.into_iter().filter(|topic| names::group_of_retry_topic(topic).is_none());
    topics.map(|topic| Need::topic(topic, actions)).chain([Need::group(group, actions)]).collect()
}

/// For a request that names a message by its position: the topic that counts is the message's own,
/// whichever the request claims. Where there is no message, the handler says so.
fn message(
    cx: &Context,
    request: &Command,
    position: &str,
    actions: &'static [Action],
) -> Result<Option<Need>> {
    match cx.broker.message_at(request.fields.required(position)?) {
        Ok(stored) => Ok(Some(Need::topic(&stored.message.topic, actions))),
        Err(Error::MessageNotFound(_)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
