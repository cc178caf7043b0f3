//! Reading a real cluster's topics and groups, from its brokers or from their files. Only the
//! three requests named here are ever sent, and none of them changes anything.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use minimq_admin::{Admin, BrokerSet, Error, Keys};
use minimq_control::Definitions;
use minimq_model::{GroupConfig, Name, Permission, TopicConfig, names};
use minimq_remoting::code::reply::NO_PERMISSION;
use minimq_remoting::code::request::{GET_ALL_SUBSCRIPTIONGROUP_CONFIG, GET_ALL_TOPIC_CONFIG};
use minimq_remoting::{Command, json};
use serde::Deserialize;

use crate::{Failure, output};

const DEFAULT_CLUSTER: &str = "DefaultCluster";

/// What a real cluster has beside those in [`names`].
const PROXY_TOPIC: &str = "DefaultHeartBeatSyncerTopic";
const OTHER_SYSTEM_GROUPS: [&str; 2] = ["CID_DefaultHeartBeatSyncerTopic", "CID_SYS_RMQ_TRANS"];

/// A broker's reply or file. It has more fields, which are about that broker.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tables {
    topic_config_table: Option<BTreeMap<Name, TopicConfig>>,
    subscription_group_table: Option<BTreeMap<Name, GroupConfig>>,
    /// By group and topic, the permissions that are taken away.
    #[serde(default)]
    forbidden_table: BTreeMap<Name, BTreeMap<Name, Permission>>,
    /// Only `mqadmin exportMetadata -c` writes this.
    export_time: Option<i64>,
}

pub struct Source {
    pub cluster: Option<String>,
    pub keys: Option<Keys>,
}

impl Source {
    pub async fn read(&self, name_servers: &str) -> Result<Definitions, Failure> {
        let admin = Admin::new(name_servers, self.keys.clone());
        let asking = output::progress("Asking the name server", None);
        let info = admin.cluster_info().await;
        drop(asking);
        let all = info.map_err(|error| explain("the name server", error))?.broker_addr_table;
        let is_wanted = |set: &BrokerSet| self.cluster.as_ref().is_none_or(|it| *it == set.cluster);
        let wanted: Vec<_> = all.iter().filter(|(_, set)| is_wanted(set)).collect();
        if wanted.is_empty() {
            let of = self.cluster.as_ref().map(|name| format!(" of a cluster {name:?}"));
            return Err(format!("{name_servers} knows no broker{}", of.unwrap_or_default()));
        }
        let progress = output::progress("Reading brokers", Some(wanted.len() as u64));
        let mut definitions = Definitions::default();
        for (name, set) in wanted {
            let address =
                set.broker_addrs.values().next().ok_or(format!("{name} has no address"))?;
            for code in [GET_ALL_TOPIC_CONFIG, GET_ALL_SUBSCRIPTIONGROUP_CONFIG] {
                let tables: Tables = (admin.ask(address, Command::new(code)).await)
                    .map_err(|cause| explain(&format!("broker {name}"), cause))?;
                definitions.merge(tables.without_system());
            }
            progress.inc(1);
        }
        let own = all.iter().flat_map(|(name, set)| [&**name, &set.cluster]);
        leave_out_topics_of(own, &mut definitions);
        Ok(definitions)
    }
}

fn explain(server: &str, cause: Error) -> Failure {
    match cause {
        Error::Refused { address, code: NO_PERMISSION, remark } => format!(
            "cannot read {server} at {address}: {}; it needs an --access-key and --secret-key \
             that may list topics and groups",
            remark.trim_end_matches('.')
        ),
        other => format!("cannot read {server}: {other}"),
    }
}

pub fn read_files(paths: &[PathBuf]) -> Result<Definitions, Failure> {
    let mut definitions = Definitions::default();
    for path in paths {
        let read =
            read_file(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()));
        definitions.merge(read?);
    }
    Ok(definitions)
}

fn read_file(path: &Path) -> Result<Definitions, String> {
    let text = minimq_config::decode(&fs::read(path).map_err(|error| error.to_string())?);
    let tables: Tables = json::from_slice(text.as_bytes()).map_err(|error| error.to_string())?;
    if tables.topic_config_table.is_none() && tables.subscription_group_table.is_none() {
        return Err("it has neither a topicConfigTable nor a subscriptionGroupTable".into());
    }
    if tables.export_time.is_some() {
        output::remark(
            "mqadmin has added up the queues of all brokers; each broker here gets that sum.",
        );
    }
    // A file does not name its cluster or broker. Their topics are the ones that can be inherited.
    let mut definitions = tables.without_system();
    let templates =
        definitions.topics.values().filter(|topic| topic.perm.allows(Permission::INHERIT));
    let own: Vec<_> = templates.map(|topic| topic.topic_name.clone()).collect();
    leave_out_topics_of(own.iter().map(|name| &**name).chain([DEFAULT_CLUSTER]), &mut definitions);
    Ok(definitions)
}

/// Each cluster and broker has a topic of its name, and a cluster one for replies.
fn leave_out_topics_of<'a>(owners: impl Iterator<Item = &'a str>, definitions: &mut Definitions) {
    for name in owners.flat_map(|owner| [owner.to_owned(), format!("{owner}_REPLY_TOPIC")]) {
        if definitions.topics.remove(&*name).is_some() {
            output::remark(&format!(
                "Left out topic {name}, taken for a cluster's or broker's own."
            ));
        }
    }
}

impl Tables {
    fn without_system(self) -> Definitions {
        let mut topics = self.topic_config_table.unwrap_or_default();
        let mut groups = self.subscription_group_table.unwrap_or_default();
        for (name, bans) in self.forbidden_table {
            let unreadable = bans.into_iter().filter(|(_, ban)| ban.allows(Permission::READ));
            let group = groups.entry(name.clone()).or_insert_with(|| GroupConfig::new(name));
            group.forbidden_topics.extend(unreadable.map(|(topic, _)| topic));
        }
        let before = (topics.len(), groups.len());
        topics.retain(|name, _| !is_system_topic(name));
        groups.retain(|name, _| {
            !names::is_system_group(name) && !OTHER_SYSTEM_GROUPS.contains(&&**name)
        });
        for (left_out, what, why) in [
            (before.0 - topics.len(), "topic", "RocketMQ's own, or for retries and dead letters"),
            (before.1 - groups.len(), "group", "RocketMQ's own"),
        ] {
            if left_out > 0 {
                output::remark(&format!(
                    "Left out {}: {why}.",
                    output::count(left_out as u64, what)
                ));
            }
        }
        Definitions { topics, groups }
    }
}

/// Retry and dead-letter topics too, which come with their group.
fn is_system_topic(name: &str) -> bool {
    name == PROXY_TOPIC
        || names::OPEN_SYSTEM_TOPICS.contains(&name)
        || names::is_internal_topic(name)
        || names::group_of_topic(name).is_some()
        || name.to_lowercase().starts_with(names::SYSTEM_TOPIC_PREFIX)
}
