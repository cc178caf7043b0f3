//! `updateTopic`, `deleteTopic`, `topicList`, `topicRoute` and `topicStatus`.

use std::collections::BTreeMap;

use clap::{ArgAction::Set, Args};
use minimq_model::{Millis, Permission, names};
use minimq_remoting::Command;
use minimq_remoting::code::request::*;
use minimq_remoting::json::BareKeys;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::ser::PrettyFormatter;

use super::{Target, attributes, cluster, exactly_one_target, number};
use crate::bodies::{Queue, TopicList};
use crate::client::decode;
use crate::java::{self, boolean, say, trimmed};
use crate::{Admin, BrokerSet, Error, Result};

const ORDER_TOPICS: &str = "ORDER_TOPIC_CONFIG";

/// Create or change a topic
#[derive(Args)]
#[command(rename_all = "camelCase", group = exactly_one_target())]
pub struct Update {
    #[command(flatten)]
    target: Target,
    #[arg(short, long, value_parser = trimmed)]
    topic: String,
    /// Such as +message.type=FIFO, joined by commas; -KEY removes one
    #[arg(short, long)]
    attributes: Option<String>,
    #[arg(short, long, default_value = "8")]
    read_queue_nums: String,
    #[arg(short, long, default_value = "8")]
    write_queue_nums: String,
    /// 2 to write, 4 to read, 6 for both
    #[arg(short, long, default_value = "6")]
    perm: String,
    #[arg(short, long, action = Set, value_parser = boolean, default_value = "false")]
    order: bool,
    #[arg(short, long, action = Set, value_parser = boolean, default_value = "false")]
    unit: bool,
    #[arg(short = 's', long, action = Set, value_parser = boolean, default_value = "false")]
    has_unit_sub: bool,
}

impl Update {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { topic, order, .. } = &self;
        let attributes = attributes(self.attributes.as_deref())?;
        let (read, write) =
            (number::<i32>(&self.read_queue_nums)?, number::<i32>(&self.write_queue_nums)?);
        let perm = Permission(number(&self.perm)?);
        let flags = u8::from(self.unit) | u8::from(self.has_unit_sub) << 1;
        let request = Command::new(UPDATE_AND_CREATE_TOPIC)
            .field("topic", topic)
            .field("defaultTopic", names::DEFAULT_TOPIC)
            .field("readQueueNums", read)
            .field("writeQueueNums", write)
            .field("perm", perm.0)
            .field("topicFilterType", "SINGLE_TAG")
            .field("topicSysFlag", flags)
            .field("order", order)
            .field("attributes", self.attributes.as_deref().unwrap_or_default().trim());
        let masters = self.target.masters(admin).await?;
        for address in &masters {
            admin.call(address, request.clone()).await?;
            if *order && self.target.cluster().is_none() {
                self.put_order(admin, &masters, write).await?;
            }
            say!("create topic to {address} success.");
        }
        if *order && self.target.cluster().is_some() {
            self.put_order(admin, &masters, write).await?;
        }
        let letter = |wanted, letter| if perm.allows(wanted) { letter } else { '-' };
        say!(
            "TopicConfig [topicName={topic}, readQueueNums={read}, writeQueueNums={write}, \
             perm={}{}{}, topicFilterType=SINGLE_TAG, topicSysFlag={flags}, order={order}, \
             attributes={}]",
            letter(Permission::READ, 'R'),
            letter(Permission::WRITE, 'W'),
            letter(Permission::INHERIT, 'X'),
            java::map(attributes),
        );
        Ok(())
    }

    /// An ordered topic's queue counts are also in the name servers' KV config.
    async fn put_order(&self, admin: &Admin, masters: &[String], queues: i32) -> Result<()> {
        let all = admin.cluster_info().await?.broker_addr_table.into_values();
        let named = all.filter(|set| set.master().is_some_and(|master| masters.contains(master)));
        let own: Vec<_> = named.map(|set| format!("{}:{queues}", set.broker_name)).collect();
        let about =
            |code| Command::new(code).field("namespace", ORDER_TOPICS).field("key", &self.topic);
        let (mut entries, mut scope) = (Vec::new(), "cluster");
        if self.target.cluster().is_none() {
            scope = "broker";
            let known = admin.call_name_server(about(GET_KV_CONFIG)).await.ok();
            let known =
                known.as_ref().and_then(|reply| reply.fields.get("value")).unwrap_or_default();
            entries.extend(known.split(';').filter(|entry| !entry.is_empty()).map(String::from));
        }
        entries.extend(own.clone());
        let by_broker: BTreeMap<_, _> =
            entries.iter().map(|entry| (entry.split(':').next(), &**entry)).collect();
        let value = Vec::from_iter(by_broker.into_values()).join(";");
        for address in admin.name_servers() {
            admin.call(address, about(PUT_KV_CONFIG).field("value", &value)).await?;
        }
        say!("set {scope} orderConf. isOrder=true, orderConf=[{}]", own.join(";"));
        Ok(())
    }
}

/// Delete a topic from a cluster's brokers and from the name servers
#[derive(Args)]
#[command(rename_all = "camelCase")]
pub struct Delete {
    #[arg(short, long, value_parser = trimmed)]
    topic: String,
    #[arg(short, long, value_parser = trimmed)]
    cluster_name: String,
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { topic, cluster_name } = self;
        delete(admin, &topic, &cluster_name).await?;
        say!("delete topic [{topic}] from cluster [{cluster_name}] success.");
        say!("delete topic [{topic}] from NameServer success.");
        Ok(())
    }
}

pub(super) async fn delete(admin: &Admin, topic: &str, cluster_name: &str) -> Result<()> {
    for address in cluster(admin, cluster_name).await?.iter().filter_map(BrokerSet::master) {
        admin.call(address, Command::new(DELETE_TOPIC_IN_BROKER).field("topic", topic)).await?;
    }
    for address in admin.name_servers() {
        let request = Command::new(DELETE_TOPIC_IN_NAMESRV).field("topic", topic);
        admin.call(address, request.field("clusterName", cluster_name)).await?;
    }
    Ok(())
}

/// List the topics
#[derive(Args)]
pub struct List {
    /// With the cluster and the groups of each
    #[arg(short, long = "clusterModel")]
    cluster_model: bool,
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let topics = all(admin).await?;
        if !self.cluster_model {
            topics.iter().for_each(|topic| say!("{topic}"));
            return Ok(());
        }
        say!("{:20}  {:48}  {:48}", "#Cluster Name", "#Topic", "#Consumer Group");
        for topic in topics.iter().filter(|topic| names::group_of_topic(topic).is_none()) {
            let (cluster, mut groups) = readers(admin, topic).await.unwrap_or_default();
            groups.resize(groups.len().max(1), String::new());
            groups.iter().for_each(|group| say!("{cluster:20.20}  {topic:64.64}  {group:64.64}"));
        }
        Ok(())
    }
}

pub(super) async fn all(admin: &Admin) -> Result<Vec<String>> {
    let answer = admin.call_name_server(Command::new(GET_ALL_TOPIC_LIST_FROM_NAMESERVER)).await?;
    decode::<TopicList>(&answer).map(|list| list.topic_list)
}

/// A topic's cluster and its groups, as its first broker knows them.
async fn readers(admin: &Admin, topic: &str) -> Option<(String, Vec<String>)> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Groups {
        group_list: Vec<String>,
    }

    let route = admin.route(topic).await.ok()?;
    let request = Command::new(QUERY_TOPIC_CONSUME_BY_WHO).field("topic", topic);
    let groups: Groups = admin.ask(route.addresses().next()?, request).await.unwrap_or_default();
    Some((route.broker_datas.first()?.cluster.clone(), groups.group_list))
}

/// Show which brokers have a topic
#[derive(Args)]
pub struct ShowRoute {
    #[arg(short, long, value_parser = trimmed)]
    topic: String,
    /// As a table, and not as JSON
    #[arg(short, long)]
    list: bool,
}

impl ShowRoute {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let request = Command::new(GET_ROUTEINFO_BY_TOPIC).field("topic", &self.topic);
        let answer = admin.call_name_server(request).await?;
        if !self.list {
            say!("{}", pretty(&decode(&answer)?)?);
            return Ok(());
        }
        let row = |[cluster, broker, addresses, read, write, perm]: [&dyn std::fmt::Display; 6]| {
            say!("{cluster:<45} {broker:<32} {addresses:<50} {read:<10} {write:<11} {perm:<5}");
        };
        row([
            &"#ClusterName",
            &"#BrokerName",
            &"#BrokerAddrs",
            &"#ReadQueue",
            &"#WriteQueue",
            &"#Perm",
        ]);
        let crate::Route { broker_datas, mut queue_datas } = decode(&answer)?;
        queue_datas.sort_by_key(|queues| queues.broker_name.clone());
        let (mut reads, mut writes) = (0, 0);
        for queues in &queue_datas {
            let Some(set) = broker_datas.iter().find(|set| set.broker_name == queues.broker_name)
            else {
                continue;
            };
            let (read, write) =
                (u64::from(queues.read_queue_nums), u64::from(queues.write_queue_nums));
            row([
                &set.cluster,
                &set.broker_name,
                &java::map(&set.broker_addrs),
                &read,
                &write,
                &queues.perm.0,
            ]);
            (reads, writes) = (reads + read, writes + write);
        }
        say!("{}", "-".repeat(158));
        row([&"Total:", &queue_datas.len(), &"", &reads, &writes, &""]);
        Ok(())
    }
}

/// With tabs, no blank after a colon, and no quotes around a broker's id.
fn pretty(value: &Value) -> Result<String> {
    let formatter = PrettyFormatter::with_indent(b"\t");
    let mut writer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
    value.serialize(&mut writer).map_err(Error::unreadable)?;
    let respell = |line: &str| match line.split_once("\": ") {
        Some((key, value)) if key.trim_start_matches(['\t', '"']).parse::<u64>().is_ok() => {
            format!("{}:{value}", key.replace('"', ""))
        }
        _ => line.replacen("\": ", "\":", 1),
    };
    Ok(Vec::from_iter(String::from_utf8_lossy(&writer.into_inner()).lines().map(respell))
        .join("\n"))
}

/// Show the offsets of a topic's queues
#[derive(Args)]
pub struct Status {
    #[arg(short, long, value_parser = trimmed)]
    topic: String,
    /// A cluster or a parent topic, whose route says where to ask
    #[arg(short, long, value_parser = trimmed)]
    cluster: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TopicStats {
    offset_table: BareKeys<Queue, QueueStats>,
    #[serde(default)]
    topic_put_tps: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueueStats {
    min_offset: i64,
    max_offset: i64,
    last_update_timestamp: Millis,
}

impl Status {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let (mut queues, mut rate) = (BTreeMap::new(), 0.0);
        for address in admin.route(self.cluster.as_ref().unwrap_or(&self.topic)).await?.addresses()
        {
            let request = Command::new(GET_TOPIC_STATS_INFO).field("topic", &self.topic);
            let stats: TopicStats = admin.ask(address, request).await?;
            queues.extend(stats.offset_table.0);
            rate += stats.topic_put_tps;
        }
        say!(
            "{:32}  #QID  {:20}  {:20}    #Last Updated",
            "#Broker Name",
            "#Min Offset",
            "#Max Offset"
        );
        for (Queue { broker_name, queue_id, .. }, stats) in queues {
            let QueueStats { min_offset, max_offset, last_update_timestamp: at } = stats;
            let time = if at > 0 {
                format!("{},{:03}", java::local_date(at), at % 1000)
            } else {
                String::new()
            };
            say!(
                "{broker_name:32.32}  {queue_id:<4}  {min_offset:<20}  {max_offset:<20}    {time}"
            );
        }
        say!("\nTopic Put TPS: {rate:?}");
        Ok(())
    }
}
