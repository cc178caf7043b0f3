//! The table of requests. A row has the code, the handler, and the permission that it needs where
//! policies are checked.

mod access;
mod admin;
mod clients;
mod lite;
mod logical;
mod mandatory;
mod offsets;
mod pop;
mod pull;
mod query;
mod send;

use std::net::SocketAddrV4;
use std::sync::Arc;

use minimq_broker::acl::Action::{Create, Delete, Get, Pub, Sub, Update};
use minimq_broker::{Broker, Brokers, Error, Peer};
use minimq_model::{Name, Position, names};
use minimq_remoting::code::request::*;
use minimq_remoting::{Command, Refusal, record};

use crate::bodies::MessageQueue;
use crate::failure::Result;
use crate::link::ClientLink;
use access::Guard;
use admin::{connections, groups, progress, settings, statistics, topics, users};

/// Whom a request is for, and whom it is from.
pub struct Context<'a> {
    pub broker: &'a Broker,
    pub brokers: &'a Brokers,
    /// The broker's address, as this client knows it.
    pub address: &'a str,
    pub store_host: SocketAddrV4,
    pub peer: &'a Arc<Peer>,
    pub link: &'a ClientLink,
}

impl Context<'_> {
    fn queue(&self, topic: &Name, queue_id: u32) -> MessageQueue {
        MessageQueue::new(self.broker.name(), topic, queue_id)
    }
}

pub async fn dispatch(cx: &Context<'_>, request: &Command) -> Result {
    if !cx.broker.is_running() {
        return Err(Error::Stopped.into());
    }
    let guard = Guard::new(cx, request)?;
    mandatory::check(cx, request)?;
    answer(cx, &guard).await
}

async fn answer(cx: &Context<'_>, guard: &Guard<'_>) -> Result {
    match guard.code() {
        SEND_MESSAGE | SEND_MESSAGE_V2 | SEND_BATCH_MESSAGE => send::send(cx, guard.send()?).await,
        SEND_REPLY_MESSAGE | SEND_REPLY_MESSAGE_V2 => {
            send::send_reply(cx, guard.send_reply()?).await
        }
        CONSUMER_SEND_MSG_BACK => send::send_back(cx, guard.send_back()?).await,
        END_TRANSACTION => send::end_transaction(cx, guard.end_transaction()?).await,
        RESUME_CHECK_HALF_MESSAGE => send::resume_transaction(cx, guard.abandoned_transaction()?),
        RECALL_MESSAGE => send::recall(cx, guard.named_topic(&[Pub])?),

        PULL_MESSAGE | LITE_PULL_MESSAGE => {
            pull::pull(cx, guard.topic_and_group("consumerGroup", &[Sub])?).await
        }
        LOCK_BATCH_MQ => pull::lock(cx, guard.locks()?),
        UNLOCK_BATCH_MQ => pull::unlock(cx, guard.locks()?),

        QUERY_ASSIGNMENT => pop::assignment(cx, guard.assignment()?),
        POP_MESSAGE => pop::pop(cx, guard.topic_and_group("consumerGroup", &[Sub])?).await,
        ACK_MESSAGE => pop::ack(cx, guard.topic_and_group("consumerGroup", &[Sub])?).await,
        BATCH_ACK_MESSAGE => pop::ack_batch(cx, guard.acks()?).await,
        CHANGE_MESSAGE_INVISIBLETIME => {
            pop::change_invisible_time(cx, guard.topic_and_group("consumerGroup", &[Sub])?).await
        }
        POP_LITE_MESSAGE => lite::pop(cx, guard.topic_and_group("consumerGroup", &[Sub])?).await,
        LITE_SUBSCRIPTION_CTL => lite::sync(cx, guard.lite_subscriptions()?),

        HEART_BEAT => clients::heartbeat(cx, guard.heartbeat()?).await,
        UNREGISTER_CLIENT => clients::unregister(cx, guard.unregister()?),
        GET_CONSUMER_LIST_BY_GROUP => {
            clients::members(cx, guard.group("consumerGroup", &[Sub, Get])?)
        }
        CHECK_CLIENT_CONFIG => clients::check_subscription(cx, guard.any_user()),

        QUERY_CONSUMER_OFFSET => offsets::stored(cx, guard.place(&[Sub, Get])?),
        UPDATE_CONSUMER_OFFSET => offsets::commit(cx, guard.place(&[Sub, Update])?).await,
        GET_MIN_OFFSET => offsets::min(cx, guard.topic(&[Get])?),
        GET_MAX_OFFSET => offsets::max(cx, guard.topic(&[Get])?),
        SEARCH_OFFSET_BY_TIMESTAMP => offsets::at_time(cx, guard.topic(&[Get])?),
        GET_EARLIEST_MSG_STORETIME => offsets::earliest_time(cx, guard.topic(&[Get])?),
        INVOKE_BROKER_TO_RESET_OFFSET => {
            offsets::reset(cx, guard.topic_and_group("group", &[Update])?)
        }
        CLONE_GROUP_OFFSET => offsets::copy(cx, guard.super_user()?),

        QUERY_MESSAGE => query::by_key(cx, guard.named_topic(&[Sub, Get])?),
        VIEW_MESSAGE_BY_ID => query::by_position(cx, guard.message_by_position()?),
        QUERY_CONSUME_QUEUE => query::queue_entries(cx, guard.queue_entries()?),

        UPDATE_AND_CREATE_TOPIC => topics::update(cx, guard.topic(&[Create])?),
        UPDATE_AND_CREATE_TOPIC_LIST => topics::update_list(cx, guard.super_user()?),
        UPDATE_AND_CREATE_STATIC_TOPIC => topics::update_static(cx, guard.topic(&[Create])?),
        DELETE_TOPIC_IN_BROKER => topics::delete(cx, guard.topic(&[Delete])?),
        DELETE_TOPIC_IN_BROKER_LIST => topics::delete_list(cx, guard.super_user()?),
        GET_TOPIC_CONFIG => topics::config(cx, guard.topic(&[Get])?),
        GET_ALL_TOPIC_CONFIG => topics::all_configs(cx, guard.any_user()),
        GET_SYSTEM_TOPIC_LIST_FROM_BROKER => topics::system_topics(cx, guard.any_user()),
        GET_TOPIC_STATS_INFO => topics::status(cx, guard.topic(&[Get])?),

        UPDATE_AND_CREATE_SUBSCRIPTIONGROUP => groups::update(cx, guard.group_config()?),
        UPDATE_AND_CREATE_SUBSCRIPTIONGROUP_LIST => groups::update_list(cx, guard.super_user()?),
        DELETE_SUBSCRIPTIONGROUP => groups::delete(cx, guard.group("groupName", &[Delete])?),
        DELETE_SUBSCRIPTION_GROUP_LIST => groups::delete_list(cx, guard.super_user()?),
        UPDATE_AND_GET_GROUP_FORBIDDEN => {
            groups::forbid(cx, guard.topic_and_group("group", &[Update])?)
        }
        GET_SUBSCRIPTIONGROUP_CONFIG => groups::config(cx, guard.group("group", &[Get])?),
        GET_ALL_SUBSCRIPTIONGROUP_CONFIG => groups::all_configs(cx, guard.any_user()),
        SET_MESSAGE_REQUEST_MODE => groups::set_consume_mode(cx, guard.super_user()?),
        GET_ALL_MESSAGE_REQUEST_MODE => groups::consume_modes(cx, guard.super_user()?),

        GET_CONSUME_STATS => progress::of_group(cx, guard.progress()?),
        GET_BROKER_CONSUME_STATS => progress::of_all_groups(cx, guard.cluster(&[Get])?),
        QUERY_CONSUME_TIME_SPAN => {
            progress::time_spans(cx, guard.topic_and_group("group", &[Get])?)
        }
        QUERY_TOPIC_CONSUME_BY_WHO => progress::groups_of_topic(cx, guard.topic(&[Get])?),
        QUERY_TOPICS_BY_CONSUMER => progress::topics_of_group(cx, guard.group("group", &[Get])?),

        GET_CONSUMER_CONNECTION_LIST => {
            connections::consumers(cx, guard.group("consumerGroup", &[Get])?)
        }
        GET_PRODUCER_CONNECTION_LIST => connections::producers(cx, guard.cluster(&[Get])?),
        GET_ALL_PRODUCER_INFO => connections::all_producers(cx, guard.cluster(&[Get])?),
        QUERY_SUBSCRIPTION_BY_CONSUMER => {
            connections::subscription(cx, guard.topic_and_group("group", &[Get])?)
        }
        GET_CONSUMER_RUNNING_INFO => {
            connections::running_info(cx, guard.group("consumerGroup", &[Get])?).await
        }
        CONSUME_MESSAGE_DIRECTLY => connections::consume_directly(cx, guard.super_user()?).await,
        INVOKE_BROKER_TO_GET_CONSUMER_STATUS => {
            connections::client_offsets(cx, guard.topic_and_group("group", &[Get])?).await
        }

        GET_BROKER_LITE_INFO => admin::lite::broker(cx, guard.cluster(&[Get])?),
        GET_PARENT_TOPIC_INFO => admin::lite::parent(cx, guard.topic(&[Get])?),
        GET_LITE_TOPIC_INFO => admin::lite::lite_topic(cx, guard.cluster(&[Get])?),
        GET_LITE_CLIENT_INFO => admin::lite::client(cx, guard.group("group", &[Get])?),
        GET_LITE_GROUP_INFO => admin::lite::group(cx, guard.group("group", &[Get])?),
        TRIGGER_LITE_DISPATCH => admin::lite::dispatch(cx, guard.group("group", &[Update])?),

        GET_BROKER_CONFIG => settings::show(cx, guard.cluster(&[Get])?),
        UPDATE_BROKER_CONFIG => settings::update(cx, guard.super_user()?),
        GET_BROKER_RUNTIME_INFO => statistics::runtime_info(cx, guard.cluster(&[Get])?),
        VIEW_BROKER_STATS_DATA => statistics::meter(cx, guard.cluster(&[Get])?),

        AUTH_CREATE_USER => users::create(cx, guard.cluster(&[Update])?, &guard.sender),
        AUTH_UPDATE_USER => users::update(cx, guard.cluster(&[Update])?, &guard.sender),
        AUTH_DELETE_USER => users::delete(cx, guard.cluster(&[Update])?, &guard.sender),
        AUTH_GET_USER => users::show(cx, guard.cluster(&[Get])?, &guard.sender),
        AUTH_LIST_USER => users::list(cx, guard.cluster(&[Get])?, &guard.sender),
        AUTH_CREATE_ACL | AUTH_UPDATE_ACL => users::grant(cx, guard.cluster(&[Update])?),
        AUTH_DELETE_ACL => users::revoke(cx, guard.cluster(&[Update])?),
        AUTH_GET_ACL => users::show_acl(cx, guard.cluster(&[Get])?),
        AUTH_LIST_ACL => users::list_acls(cx, guard.cluster(&[Get])?),

        code => {
            guard.super_user()?;
            Err(Refusal::unsupported(code, why_unsupported(code)).into())
        }
    }
}

fn why_unsupported(code: i32) -> &'static str {
    match code {
        GET_ROUTEINFO_BY_TOPIC | GET_BROKER_CLUSTER_INFO | REGISTER_BROKER => {
            "this port is a broker's; give the client the name server's address"
        }
        902..=908 | 1001..=1013 => "minimq has no replication, controller or broker container",
        354 | 355 | 2001..=2004 | 5001 | 200_056 => "minimq has none of RocketMQ's storage engines",
        306 | 316 | 329 => "minimq cleans up by itself; see fileReservedTime and maxStoreBytes",
        50..=54 => "minimq has ACL 2.0 only; use mqadmin createUser and createAcl",
        _ => "a minimq broker does not serve it",
    }
}

/// A header field that names a topic, a group or a client.
fn name(request: &Command, field: &str) -> Result<Name> {
    Ok(request.fields.text(field)?.into())
}

/// The same, where it may be absent or blank.
fn optional_name(request: &Command, field: &str) -> Option<Name> {
    request.fields.get(field).filter(|name| !name.trim().is_empty()).map(Name::from)
}

/// The topic that a request names, or the queue of the lite topic that it names in that.
fn topic_or_lite(request: &Command) -> Result<Name> {
    let topic = name(request, "topic")?;
    Ok(optional_name(request, "liteTopic")
        .map_or(topic.clone(), |lite| names::lite_queue(&topic, &lite)))
}

/// Where the message is that a request names by its offset id.
fn position_of_message(request: &Command) -> Result<Position> {
    let id = request.fields.text("msgId")?;
    Ok(record::position_in(id)
        .ok_or_else(|| Refusal::invalid(format!("msgId is no offset id: {id:?}")))?)
}

/// A number for which anything negative means "none".
fn unless_negative<T: TryFrom<i64>>(request: &Command, field: &str) -> Result<Option<T>> {
    let number = request.fields.optional::<i64>(field)?.filter(|number| *number >= 0);
    let too_large = |_| Refusal::invalid(format!("the header field {field} is too large"));
    Ok(number.map(T::try_from).transpose().map_err(too_large)?)
}
