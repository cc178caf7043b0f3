//! The bodies of the name server's requests and replies.

pub mod registration;

use std::collections::{BTreeMap, BTreeSet};

use minimq_model::{Name, QueueMapping};
use minimq_remoting::json::BareKeys;
use serde::{Deserialize, Serialize};

use crate::kv::Namespace;
use crate::{BrokerData, QueueData};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BrokerBody {
    broker_addrs: Addresses,
    broker_name: Name,
    cluster: Name,
    /// A member group has no such field.
    #[serde(skip_serializing_if = "Option::is_none")]
    enable_acting_master: Option<bool>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Addresses {
    Bare(BareKeys<i64, String>),
    Quoted(BTreeMap<i64, String>),
}

impl BrokerBody {
    /// With ids as in `{0:"host:port"}`.
    pub fn bare(broker: BrokerData) -> Self {
        Self::new(broker, |addresses| Addresses::Bare(BareKeys(addresses)))
    }

    /// In standard JSON.
    pub fn quoted(broker: BrokerData) -> Self {
        Self::new(broker, Addresses::Quoted)
    }

    pub fn member_group(broker: BrokerData) -> Self {
        Self { enable_acting_master: None, ..Self::bare(broker) }
    }

    fn new(broker: BrokerData, form: fn(BTreeMap<i64, String>) -> Addresses) -> Self {
        Self {
            broker_addrs: form(broker.addresses),
            broker_name: broker.name,
            cluster: broker.cluster,
            enable_acting_master: Some(broker.has_acting_master),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RouteBody {
    pub broker_datas: Vec<BrokerBody>,
    pub filter_server_table: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order_topic_conf: Option<String>,
    pub queue_datas: Vec<QueueData>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub topic_queue_mapping_by_broker: BTreeMap<Name, Box<QueueMapping>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewTopicBody {
    #[serde(default)]
    pub queue_datas: Vec<QueueData>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterBody {
    pub broker_addr_table: BTreeMap<Name, BrokerBody>,
    pub cluster_addr_table: BTreeMap<Name, BTreeSet<Name>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MemberGroupBody {
    pub broker_member_group: BrokerBody,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TopicListBody {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broker_addr: Option<String>,
    pub topic_list: Vec<Name>,
}

#[derive(Serialize)]
pub struct KvBody {
    pub table: Namespace,
}
