//! Topics and groups in RocketMQ's own terms, for the way to and from a real cluster.

use std::collections::BTreeMap;

use minimq_broker::{AUTO_CREATED_QUEUES, Broker, Edit};
use minimq_model::{GroupConfig, MessageType, Name, TopicConfig, names};
use minimq_text::text;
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
        let (mut topics, groups) =
            (self.union(Broker::used_topics), self.union(Broker::used_groups));
        topics.retain(|topic| names::check_topic(topic).is_ok());
        for broker in self.brokers.iter() {
            definitions.merge(application_definitions(broker));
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
        // A static topic differs from broker to broker, which a definition cannot say.
        definitions.topics.retain(|_, topic| topic.mapping.is_none());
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
            return Err(invalid(key, text!("its config is named {name:?}")));
        }
        for broker in self.brokers.iter() {
            broker.rehearse(|edit| declare(definitions, edit))?;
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
            ..Seed::default()
        })
    }

    fn types_sent_to(&self, topic: &str) -> Result<Vec<MessageType>> {
        let mut types = Vec::new();
        for broker in self.brokers.iter() {
            for record in broker.sample(topic, SAMPLE) {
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
        declared.map_err(|error| refusal(error.into()).within(text!("topic {name}")))?;
    }
    for (name, group) in &definitions.groups {
        let declared = edit.declare_group(group.clone());
        declared.map_err(|error| refusal(error.into()).within(text!("group {name}")))?;
    }
    Ok(())
}

fn application_definitions(broker: &Broker) -> Definitions {
    let with_topic = |name: Name| broker.find_topic(&name).map(|config| (name, config));
    let with_group = |name: Name| broker.find_group(&name).map(|config| (name, config));
    Definitions {
        topics: broker.topic_names(false).into_iter().filter_map(with_topic).collect(),
        groups: broker.group_names(false).into_iter().filter_map(with_group).collect(),
    }
}
