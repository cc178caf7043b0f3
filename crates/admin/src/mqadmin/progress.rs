//! `consumerProgress` and `consumerConnection`.

use std::collections::BTreeMap;

use clap::{ArgAction::Set, Args};
use minimq_model::{Millis, names, version_name};
use minimq_remoting::Command;
use minimq_remoting::code::request::*;
use minimq_remoting::json::BareKeys;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::topics;
use crate::bodies::Queue;
use crate::java::{self, boolean, say, trimmed};
use crate::{Admin, Error, Result};

/// Show a group's offsets, or the lag of every group
#[derive(Args)]
#[command(rename_all = "camelCase")]
pub struct Progress {
    #[arg(short, long, value_parser = trimmed)]
    group_name: Option<String>,
    #[arg(short, long, value_parser = trimmed)]
    topic_name: Option<String>,
    /// Also show who reads each queue
    #[arg(short, long = "showClientIP", action = Set, value_parser = boolean, default_value = "false")]
    show_client_ip: bool,
    /// A cluster or a parent topic, whose route says where to ask about a light queue
    #[arg(short, long, value_parser = trimmed)]
    cluster: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ConsumeStats {
    offset_table: BareKeys<Queue, Offsets>,
    consume_tps: f64,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Offsets {
    broker_offset: i64,
    consumer_offset: i64,
    pull_offset: i64,
    last_timestamp: Millis,
}

impl ConsumeStats {
    /// How far the group is behind the offset that `of` picks, in all queues.
    fn behind(&self, of: fn(&Offsets) -> i64) -> i128 {
        self.offset_table.0.values().map(|offsets| offsets.behind(of(offsets))).sum()
    }
}

impl Offsets {
    fn behind(&self, offset: i64) -> i128 {
        i128::from(offset) - i128::from(self.consumer_offset)
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Connections {
    connection_set: Vec<Connection>,
    subscription_table: BTreeMap<String, Subscription>,
    consume_type: String,
    message_model: String,
    consume_from_where: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Connection {
    client_id: String,
    client_addr: String,
    language: String,
    version: i32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subscription {
    sub_string: String,
}

impl Progress {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        match &self.group_name {
            Some(group) => self.of_group(admin, group).await,
            None => self.of_all(admin).await,
        }
    }

    async fn of_group(&self, admin: &Admin, group: &str) -> Result<()> {
        let stats = self.stats(admin, group, self.topic_name.as_deref()).await?;
        let readers = if self.show_client_ip { Some(readers(admin, group).await) } else { None };
        let reader_column =
            |text: &str| readers.as_ref().map_or(String::new(), |_| format!("{text:20} "));
        say!(
            "{:64}  {:32}  #QID  {:20}  {:20}  {}{:20} {:20}#LastTime",
            "#Topic",
            "#Broker Name",
            "#Broker Offset",
            "#Consumer Offset",
            reader_column("#Client IP"),
            "#Diff",
            "#Inflight",
        );
        for (queue, offsets) in &stats.offset_table.0 {
            let Queue { topic, broker_name, queue_id } = queue;
            let reader = readers.as_ref().and_then(|all| all.get(queue));
            say!(
                "{topic:64.64}  {broker_name:32.32}  {queue_id:<4}  {:<20}  {:<20}  {}{:<20} {:<20} {}",
                offsets.broker_offset,
                offsets.consumer_offset,
                reader_column(reader.map_or("N/A", String::as_str)),
                offsets.behind(offsets.broker_offset),
                offsets.behind(offsets.pull_offset),
                if offsets.last_timestamp == 0 {
                    "N/A".into()
                } else {
                    java::local_date(offsets.last_timestamp)
                },
            );
        }
        say!("\nConsume TPS: {:.2}", stats.consume_tps);
        say!("Consume Diff Total: {}", stats.behind(|offsets| offsets.broker_offset));
        say!("Consume Inflight Total: {}", stats.behind(|offsets| offsets.pull_offset));
        Ok(())
    }

    /// Only groups with a retry topic can be found.
    async fn of_all(&self, admin: &Admin) -> Result<()> {
        say!(
            "{:64}  #Count  {:24} #Type  {:14}  {:7}  #Diff Total",
            "#Group",
            "#Version",
            "#Model",
            "#TPS"
        );
        for group in
            topics::all(admin).await?.iter().filter_map(|topic| names::group_of_retry_topic(topic))
        {
            let stats = self.stats(admin, group, None).await.unwrap_or_default();
            let online = connections(admin, group, None).await.unwrap_or_default();
            let oldest = online.connection_set.iter().map(|connection| connection.version).min();
            let (kind, model) = match &*online.consume_type {
                "" => ("", ""),
                "CONSUME_ACTIVELY" => ("PULL", ""),
                "CONSUME_PASSIVELY" => ("PUSH", &*online.message_model),
                _ => ("PUSH", ""),
            };
            say!(
                "{group:64.64}  {:<6}  {:24} {kind:5}  {model:14}  {:<7}  {}",
                online.connection_set.len(),
                oldest.map_or("OFFLINE".into(), version_name),
                stats.consume_tps as i64,
                stats.behind(|offsets| offsets.broker_offset),
            );
        }
        Ok(())
    }

    async fn stats(&self, admin: &Admin, group: &str, topic: Option<&str>) -> Result<ConsumeStats> {
        let mut route = admin.route(&names::retry_topic(group)).await;
        for other in topic.into_iter().chain(topic.and(self.cluster.as_deref())) {
            if route.is_err() {
                route = admin.route(other).await;
            }
        }
        let request = Command::new(GET_CONSUME_STATS).field("consumerGroup", group);
        let request =
            topic.into_iter().fold(request, |request, topic| request.field("topic", topic));
        let mut sum = ConsumeStats::default();
        for address in route?.addresses() {
            let stats: ConsumeStats = admin.ask(address, request.clone()).await?;
            sum.offset_table.0.extend(stats.offset_table.0);
            sum.consume_tps += stats.consume_tps;
        }
        if sum.offset_table.0.is_empty() {
            return Err(Error::Other(
                "Not found the consumer group consume stats: it has no offset in any queue".into(),
            ));
        }
        Ok(sum)
    }
}

/// The host of each queue's reader, as far as the members tell.
async fn readers(admin: &Admin, group: &str) -> BTreeMap<Queue, String> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase", default)]
    struct RunningInfo {
        mq_table: BareKeys<Queue, IgnoredAny>,
    }

    let mut readers = BTreeMap::new();
    let Ok(address) = broker_of(admin, group).await else { return readers };
    for member in connections(admin, group, Some(&address)).await.unwrap_or_default().connection_set
    {
        let request = Command::new(GET_CONSUMER_RUNNING_INFO).field("consumerGroup", group);
        let request = request.field("clientId", &member.client_id).field("jstackEnable", false);
        let info: RunningInfo = admin.ask(&address, request).await.unwrap_or_default();
        let host = member.client_id.split('@').next().unwrap_or_default();
        readers.extend(info.mq_table.0.into_keys().map(|queue| (queue, host.into())));
    }
    readers
}

async fn broker_of(admin: &Admin, group: &str) -> Result<String> {
    let route = admin.route(&names::retry_topic(group)).await?;
    route.addresses().next().cloned().ok_or(Error::unreadable("the route names no broker"))
}

async fn connections(admin: &Admin, group: &str, address: Option<&str>) -> Result<Connections> {
    let request = Command::new(GET_CONSUMER_CONNECTION_LIST).field("consumerGroup", group);
    match address {
        Some(address) => admin.ask(address, request).await,
        None => admin.ask(&broker_of(admin, group).await?, request).await,
    }
}

/// Show a group's members and subscriptions
#[derive(Args)]
#[command(rename_all = "camelCase")]
pub struct ShowConnections {
    #[arg(short = 'g', long, value_parser = trimmed)]
    consumer_group: String,
    #[arg(short, long, value_parser = trimmed)]
    broker_addr: Option<String>,
}

impl ShowConnections {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let online = connections(admin, &self.consumer_group, self.broker_addr.as_deref()).await?;
        say!("{:36} {:22} {:10} #Version", "#ClientId", "#ClientAddr", "#Language");
        for Connection { client_id, client_addr, language, version } in online.connection_set {
            say!("{client_id:36} {client_addr:22} {language:10} {}", version_name(version));
        }
        say!("\nBelow is subscription:\n{:20} #SubExpression", "#Topic");
        for (topic, subscription) in online.subscription_table {
            say!("{topic:20} {}", subscription.sub_string);
        }
        say!("\nConsumeType: {}", online.consume_type);
        say!("MessageModel: {}", online.message_model);
        say!("ConsumeFromWhere: {}", online.consume_from_where);
        Ok(())
    }
}
