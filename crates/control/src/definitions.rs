//! Topics and groups in RocketMQ's own terms, for the way to and from a real cluster.

use std::collections::{BTreeMap, BTreeSet};

use minimq_broker::{AUTO_CREATED_QUEUES, Broker, Edit, QueueRange, State};
use minimq_model::{GroupConfig, MessageType, Name, TopicConfig, names};
use serde::{Deserialize, Serialize};

use crate::error::{invalid, refusal};

use crate::types::{Group, Seed, Topic};
use crate::{Control, Result};

/// How many of a topic's newest messages tell its type, in each queue and among the held ones.
const SAMPLE: usize = 32;

/// In the form of RocketMQ's `topics.json` and `subscriptionGroup.json`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Definitions {
    #[serde(rename = "topicConfigTable")]
    pub topics: BTreeMap<Name, TopicConfig>,
    #[serde(rename = "subscriptionGroupTable")]
    pub groups: BTreeMap<Name, GroupConfig>,
}

impl Definitions {
    /// Takes in another broker's. Where two differ, a topic keeps the config with more queues.
    pub fn merge(&mut self, other: Self) {
        for (name, topic) in other.topics {
            if self.topics.get(&name).is_none_or(|it| it.queue_count() < topic.queue_count()) {
                self.topics.insert(name, topic);
            }
        }
        for (name, group) in other.groups {
            self.groups.entry(name).or_insert(group);
        }
    }
}

impl Control {
    /// The application's topics and groups: those that it has used, or else `all`.
    ///
    /// A topic without a type gets that of its messages, because RocketMQ's proxy asks for one.
    #[doc(hidden)]
    pub fn definitions(&self, all: bool) -> Result<Definitions> {
        let mut definitions = Definitions::default();
        let (topics, groups) = (self.union(used_topics), self.union(used_groups));
        for broker in self.brokers.iter() {
            definitions.merge(broker.inspect(application_definitions));
        }
        definitions.topics.retain(|name, _| all || topics.contains(name));
        definitions.groups.retain(|name, _| all || groups.contains(name));
        // A consumer may be waiting for a topic that nobody has sent to yet.
        for name in topics {
            definitions
                .topics
                .entry(name.clone())
                .or_insert(TopicConfig::new(name, AUTO_CREATED_QUEUES));
        }
        for (name, topic) in &mut definitions.topics {
            if topic.message_type().is_none()
                && let [only] = self.types_sent_to(name)?[..]
            {
                topic.attributes.insert(TopicConfig::MESSAGE_TYPE.into(), only.name().into());
            }
        }
        Ok(definitions)
    }

    /// Gives every broker these topics and groups, or none of them, and adds them to the seed.
    #[doc(hidden)]
    pub fn define(&self, definitions: &Definitions) -> Result<()> {
        let misfiled = (definitions.topics.iter().map(|(key, it)| (key, &it.topic_name)))
            .chain(definitions.groups.iter().map(|(key, it)| (key, &it.group_name)))
            .find(|(key, name)| key != name);
        if let Some((key, name)) = misfiled {
            return Err(invalid(key, format!("its config is named {name:?}")));
        }
        for broker in self.brokers.iter() {
            broker.inspect(|state| {
                declare(definitions, &mut state.metadata().edit(&state.settings, 0))
            })?;
        }
        for broker in self.brokers.iter() {
            let declared = broker.edit(|_, edit| {
                let conflict = |error| minimq_broker::Error::IllegalOperation(format!("{error}"));
                declare(definitions, edit).map_err(conflict)
            });
            declared.map_err(refusal)?;
        }
        // A bare name seeds the config that it has now.
        self.seed(Seed {
            topics: definitions.topics.keys().map(|name| Topic::new(&**name)).collect(),
            groups: definitions.groups.keys().map(|name| Group::new(&**name)).collect(),
            messages: Vec::new(),
        })
    }

    fn types_sent_to(&self, topic: &str) -> Result<Vec<MessageType>> {
        let mut types = Vec::new();
        for broker in self.brokers.iter() {
            for record in sample(broker, topic) {
                let kind =
                    record.load().map_err(|error| refusal(error.into()))?.message.message_type();
                if !types.contains(&kind) {
                    types.push(kind);
                }
            }
        }
        Ok(types)
    }
}

fn declare(definitions: &Definitions, edit: &mut Edit) -> Result<()> {
    for (name, topic) in &definitions.topics {
        let declared = edit.declare_topic(topic.clone());
        declared.map_err(|error| refusal(error.into()).within(format!("topic {name}")))?;
    }
    for (name, group) in &definitions.groups {
        let declared = edit.declare_group(group.clone());
        declared.map_err(|error| refusal(error.into()).within(format!("group {name}")))?;
    }
    Ok(())
}

fn application_definitions(state: &State) -> Definitions {
    let meta = state.metadata();
    let topics = meta.topics.iter().filter(|it| state.is_application_topic(&it.topic_name));
    let groups = meta.groups.iter().filter(|it| !names::is_system_group(&it.group_name));
    Definitions {
        topics: topics.map(|it| (it.topic_name.clone(), it.clone())).collect(),
        groups: groups.map(|it| (it.group_name.clone(), it.clone())).collect(),
    }
}

/// Sent to, read or subscribed to.
fn used_topics(state: &State) -> BTreeSet<Name> {
    let written = state.log().queues().map(|(topic, ..)| topic.clone());
    let held = state.log().held().map(|held| held.topic.clone());
    let read = used_groups(state).into_iter().flat_map(|group| state.topics_of_group(&group));
    let is_definable =
        |topic: &Name| state.is_application_topic(topic) && names::check_topic(topic).is_ok();
    written.chain(held).chain(read).filter(is_definable).collect()
}

/// A broadcast group leaves no offsets, and a group that got no message only its retry topic.
fn used_groups(state: &State) -> BTreeSet<Name> {
    let served: BTreeSet<_> = state.delivery_meters().map(|(group, ..)| group).collect();
    let is_used = |group: &&Name| {
        served.contains(group)
            || state.has_topic(&names::retry_topic(group))
            || !state.topics_of_group(group).is_empty()
    };
    state.metadata().groups.iter().map(|it| &it.group_name).filter(is_used).cloned().collect()
}

fn sample(broker: &Broker, topic: &str) -> Vec<minimq_broker::Record> {
    broker.inspect(|state| {
        let log = state.log();
        let newest = |(queue, range): (u32, QueueRange)| {
            log.slots(topic, queue, range.max.saturating_sub(SAMPLE as u64))
        };
        let queued = state.ranges(topic).flat_map(newest).filter_map(|slot| log.record(&slot));
        let held = log.held().filter(|held| *held.topic == *topic).take(SAMPLE);
        queued.chain(held.filter_map(|held| log.record_at(held.position))).collect()
    })
}
