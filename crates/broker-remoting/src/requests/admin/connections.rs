//! Who is connected, and the questions that are relayed to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use minimq_broker::{ConsumeStyle, ConsumerGroup, Error, Peer};
use minimq_model::Name;
use minimq_remoting::code::{reply, request};
use minimq_remoting::json::{self, BareKeys};
use minimq_remoting::{Command, Reply, record};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::bodies::{self, MessageQueue};
use crate::failure::{Failure, Result};
use crate::link::ClientLink;
use crate::requests::{Context, name, optional_name, position_of_message};

fn connection(client_id: &str, peer: &Peer) -> Value {
    json!({
        "clientId": client_id,
        "clientAddr": peer.address,
        "language": peer.language,
        "version": peer.version,
    })
}

pub fn consumers(cx: &Context, request: &Command) -> Result {
    let group = name(request, "consumerGroup")?;
    let body = cx.broker.online_group(&group).as_ref().map(describe_group);
    Ok(Reply::ok().json(&body.ok_or(Error::GroupOffline(group))?))
}

fn describe_group(group: &ConsumerGroup) -> Value {
    let members = group.members.values().map(|member| connection(&member.client_id, &member.peer));
    let subscriptions = group.subscriptions.iter().map(|(topic, it)| (topic, bodies::describe(it)));
    json!({
        "connectionSet": members.collect::<Vec<_>>(),
        "subscriptionTable": subscriptions.collect::<BTreeMap<_, _>>(),
        "consumeType": match group.style {
            ConsumeStyle::Pull => "CONSUME_ACTIVELY",
            ConsumeStyle::Push => "CONSUME_PASSIVELY",
            ConsumeStyle::Pop => "CONSUME_POP",
        },
        "messageModel": if group.broadcast { "BROADCASTING" } else { "CLUSTERING" },
        "consumeFromWhere": group.consume_from,
    })
}

pub fn subscription(cx: &Context, request: &Command) -> Result {
    let (group, topic) = (request.fields.text("group")?, request.fields.text("topic")?);
    let data = cx.broker.subscription(group, topic).as_ref().map(bodies::describe);
    let body = json!({"group": group, "topic": topic, "subscriptionData": data});
    Ok(Reply::ok().json(&bodies::without_nulls(body)))
}

/// A producer has no id to show until its client's first heartbeat.
fn producer_id<'a>(session: &'a minimq_broker::Session, group: &str) -> Option<&'a Name> {
    session.producer_groups.get(group)?.as_ref().or(session.client_id.as_ref())
}

pub fn producers(cx: &Context, request: &Command) -> Result {
    let group = request.fields.text("producerGroup")?;
    let sessions = cx.broker.producers(group).into_iter();
    let producers: Vec<_> = sessions
        .filter_map(|session| Some(connection(producer_id(&session, group)?, &session.peer)))
        .collect();
    if producers.is_empty() {
        let remark =
            format!("the producer group[{group}] not exist: none of its producers is online");
        return Err(Failure::new(reply::SYSTEM_ERROR, remark));
    }
    Ok(Reply::ok().json(&json!({"connectionSet": producers})))
}

pub fn all_producers(cx: &Context, _: &Command) -> Result {
    let mut groups = BTreeMap::<Name, Vec<Value>>::new();
    for session in cx.broker.sessions().iter().filter(|session| session.client_id.is_some()) {
        for group in session.producer_groups.keys() {
            groups.entry(group.clone()).or_default().push(json!({
                "clientId": producer_id(session, group),
                "remoteIP": format!("/{}", session.peer.address),
                "language": session.peer.language,
                "version": session.peer.version,
                "lastUpdateTimestamp": session.last_seen,
            }));
        }
    }
    Ok(Reply::ok().json(&json!({"data": groups})))
}

/// The members of a group: all, or those with one id. There is at least one.
fn members(cx: &Context, group: &str, only: Option<&str>) -> Result<Vec<(Name, Arc<Peer>)>> {
    let members: Vec<_> = (cx.broker.online_group(group).into_iter())
        .flat_map(|online| online.members.into_values())
        .filter(|member| only.is_none_or(|id| *member.client_id == *id))
        .map(|member| (member.client_id, member.peer))
        .collect();
    if members.is_empty() {
        let who = only.map_or("no consumer".into(), |id| format!("no consumer {id}"));
        return Err(Failure::new(
            reply::SYSTEM_ERROR,
            format!("consumer not online: group {group} has {who}"),
        ));
    }
    Ok(members)
}

/// Passes a request on to the consumer that it names. The answer goes back unread, since not every
/// client writes valid JSON.
async fn relay(
    cx: &Context<'_>,
    request: &Command,
    body: impl Fn(&ClientLink) -> Vec<u8>,
) -> Result {
    let (group, id) = (request.fields.text("consumerGroup")?, request.fields.text("clientId")?);
    // Of two connections with one id, the newer is the more likely to be alive.
    let Some((_, peer)) = members(cx, group, Some(id))?.pop() else {
        return Err(Error::GroupOffline(group.into()).into());
    };
    let link = ClientLink::to(&peer, id)?;
    let mut relayed = Command { fields: request.fields.clone(), ..Command::new(request.code) };
    if request.code == request::CONSUME_MESSAGE_DIRECTLY {
        let topic = request.fields.get("topic").unwrap_or_default();
        let (of_topic, of_group) = cx.broker.sys_flags(topic, group);
        relayed = relayed.field("brokerName", cx.broker.name());
        for (name, flag) in [("topicSysFlag", of_topic), ("groupSysFlag", of_group)] {
            flag.inspect(|flag| relayed.fields.push(name, flag));
        }
    }
    link.call(id, relayed.body(body(link))).await
}

pub async fn running_info(cx: &Context<'_>, request: &Command) -> Result {
    relay(cx, request, |_| Vec::new()).await
}

pub async fn consume_directly(cx: &Context<'_>, request: &Command) -> Result {
    let messages = [cx.broker.message_at(position_of_message(request)?)?];
    relay(cx, request, |link| record::encode_all(&messages, link.store_host)).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientOffsets {
    message_queue_table: BareKeys<MessageQueue, i64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GroupOffsets {
    consumer_table: BTreeMap<Name, BareKeys<MessageQueue, i64>>,
    /// Always empty.
    message_queue_table: BareKeys<MessageQueue, i64>,
}

/// The offsets that consumers have in memory. Those that do not answer are left out.
pub async fn client_offsets(cx: &Context<'_>, request: &Command) -> Result {
    let (group, topic) = (request.fields.text("group")?, request.fields.text("topic")?);
    let members = members(cx, group, optional_name(request, "clientAddr").as_deref())?;
    let ask = |(id, peer): (Name, Arc<Peer>)| async move {
        let question = Command::new(request::GET_CONSUMER_STATUS_FROM_CLIENT)
            .field("group", group)
            .field("topic", topic);
        let answer = ClientLink::of(&peer)?.call(&id, question).await.ok()?;
        Some((id, json::from_slice::<ClientOffsets>(&answer.body).ok()?.message_queue_table))
    };
    let answers = join_all(members.into_iter().map(ask)).await;
    let consumer_table = answers.into_iter().flatten().collect();
    Ok(Reply::ok().json(&GroupOffsets { consumer_table, message_queue_table: BareKeys::default() }))
}
