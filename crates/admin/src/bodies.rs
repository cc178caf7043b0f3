//! The bodies that several tools read.

use std::collections::BTreeMap;

use minimq_model::{Name, Permission};
use serde::Deserialize;

const MASTER: i64 = 0;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterInfo {
    pub broker_addr_table: BTreeMap<Name, BrokerSet>,
}

/// A master and its slaves.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BrokerSet {
    pub cluster: String,
    pub broker_name: Name,
    /// By id, so the master is first.
    pub broker_addrs: BTreeMap<i64, String>,
}

impl BrokerSet {
    pub fn master(&self) -> Option<&String> {
        self.broker_addrs.get(&MASTER)
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    pub broker_datas: Vec<BrokerSet>,
    pub queue_datas: Vec<QueueCounts>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueCounts {
    pub broker_name: Name,
    pub read_queue_nums: u32,
    pub write_queue_nums: u32,
    pub perm: Permission,
}

impl Route {
    /// For each broker name, the master or else a slave.
    pub fn addresses(&self) -> impl Iterator<Item = &String> {
        self.broker_datas.iter().filter_map(|set| set.broker_addrs.values().next())
    }

    /// The queues that allow reading or writing, each with its master's address.
    pub fn queues(&self, topic: &str, wanted: Permission) -> Vec<(Queue, String)> {
        let mut queues = Vec::new();
        for counts in self.queue_datas.iter().filter(|queues| queues.perm.allows(wanted)) {
            let set = self.broker_datas.iter().find(|set| set.broker_name == counts.broker_name);
            let Some(address) = set.and_then(BrokerSet::master) else { continue };
            let is_read = wanted == Permission::READ;
            let count = if is_read { counts.read_queue_nums } else { counts.write_queue_nums };
            queues.extend((0..count.min(u16::MAX.into())).map(|queue_id| {
                let (topic, broker_name) = (topic.into(), counts.broker_name.clone());
                (Queue { topic, broker_name, queue_id }, address.clone())
            }));
        }
        queues.sort();
        queues
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Queue {
    pub topic: Name,
    pub broker_name: Name,
    pub queue_id: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TopicList {
    pub topic_list: Vec<String>,
}
