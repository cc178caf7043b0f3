//! A broker's topics, and the rules for them.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use minimq_model::{DataVersion, MessageType, Name, Permission, Settings, TopicConfig, names};

use crate::attributes::{self, Rule, Values};
use crate::table::Table;
use crate::{MetaError, mapping};

const MAX_QUEUES: u32 = 10_000;
/// How many topics on each side of a missing name are compared with it.
const NEIGHBOURS: usize = 50;

const MESSAGE_TYPES: &[&str] =
    &["UNSPECIFIED", "NORMAL", "FIFO", "DELAY", "TRANSACTION", "PRIORITY", "LITE", "MIXED"];

const ATTRIBUTES: &[Rule] = &[
    Rule {
        name: TopicConfig::MESSAGE_TYPE,
        values: Values::OneOf(MESSAGE_TYPES),
        changeable: true,
    },
    Rule { name: "reserve.time", values: Values::Number(-1..=i64::MAX), changeable: true },
    Rule { name: TopicConfig::LITE_EXPIRY, values: Values::Number(-1..=43_200), changeable: true },
    Rule { name: "queue.type", values: Values::OneOf(&["SimpleCQ", "BatchCQ"]), changeable: false },
    Rule {
        name: "cleanup.policy",
        values: Values::OneOf(&["DELETE", "COMPACTION"]),
        changeable: false,
    },
];

#[derive(Default)]
pub struct TopicConfigManager {
    pub(crate) table: Table<TopicConfig>,
    /// These follow from the broker's names and settings, so they are not stored.
    system: BTreeMap<Name, TopicConfig>,
}

impl TopicConfigManager {
    /// System topics whether or not the broker has them at the moment.
    pub const RESERVED: [&str; 4] = [
        names::DEFAULT_TOPIC,
        names::TRACE_TOPIC,
        names::CHECKPOINT_TOPIC,
        names::ABANDONED_TRANSACTIONS_TOPIC,
    ];

    pub fn get(&self, topic: &str) -> Option<&TopicConfig> {
        self.table.entries.get(topic).or_else(|| self.system.get(topic))
    }

    pub fn iter(&self) -> impl Iterator<Item = &TopicConfig> {
        let not_shadowed =
            |topic: &&TopicConfig| !self.table.entries.contains_key(&topic.topic_name);
        self.table.entries.values().chain(self.system.values().filter(not_shadowed))
    }

    /// The topic that a missing one is most likely a misspelling of. It looks only at those that
    /// sort near it, so that a miss costs the same however many topics there are.
    pub fn nearest(&self, topic: &str) -> Option<&str> {
        let range = |from, to| self.table.entries.range::<str, _>((from, to));
        let before = range(Unbounded, Excluded(topic)).rev().take(NEIGHBOURS);
        let after = range(Excluded(topic), Unbounded).take(NEIGHBOURS);
        names::nearest(topic, before.chain(after).chain(&self.system).map(|(name, _)| &**name))
    }

    pub fn data_version(&self) -> DataVersion {
        self.table.version
    }

    /// Whether the name belongs to RocketMQ, even if no such topic exists at the moment.
    pub fn is_system(&self, topic: &str) -> bool {
        self.system.contains_key(topic)
            || topic.starts_with(names::SYSTEM_TOPIC_PREFIX)
            || Self::RESERVED.contains(&topic)
    }

    /// Sets up the topics that a RocketMQ broker of this name starts with.
    pub fn define_system_topics(
        &mut self,
        cluster: &str,
        broker: &str,
        settings: &Settings,
        trace: bool,
    ) {
        let default_queues = settings.default_queue_count.into();
        let with_perm =
            |name: &str, queues, perm| TopicConfig { perm, ..TopicConfig::new(name, queues) };
        let open_if = |is_open| if is_open { Permission::ALL } else { Permission::INHERIT };
        let mut topics = vec![
            with_perm(cluster, 16, open_if(settings.cluster_topic)),
            with_perm(broker, 1, open_if(settings.broker_topic)),
            with_perm(&format!("rmq_sys_SYNC_BROKER_MEMBER_{broker}"), 1, Permission::INHERIT),
            TopicConfig::new(format!("{cluster}_REPLY_TOPIC"), 1),
            TopicConfig::new(
                format!("rmq_sys_REVIVE_LOG_{cluster}"),
                settings.revive_queues.into(),
            ),
            TopicConfig::new(names::TIMER_TOPIC, 1),
            TopicConfig::new(names::BENCHMARK_TOPIC, 1024),
            TopicConfig::new(names::SCHEDULE_TOPIC, 18),
        ];
        topics.extend(names::INTERNAL_TOPICS.map(|name| TopicConfig::new(name, 1)));
        if settings.auto_create_topics {
            topics.push(with_perm(names::DEFAULT_TOPIC, default_queues, Permission::ALL));
        }
        if trace {
            topics.push(TopicConfig::new(settings.trace_topic_name.clone(), 1));
        }
        self.system = topics.into_iter().map(|topic| (topic.topic_name.clone(), topic)).collect();
    }

    /// Adds the system topic that RocketMQ makes when it first gives a transaction up.
    pub fn define_abandoned_topic(&mut self) {
        let topic = TopicConfig::new(names::ABANDONED_TRANSACTIONS_TOPIC, 1);
        self.system.insert(topic.topic_name.clone(), topic);
    }

    /// The topic that a first send creates, if its `template` may be inherited from.
    pub fn inherit(&self, topic: &Name, template: &str, wanted_queues: u32) -> Option<TopicConfig> {
        let template = self.get(template).filter(|it| it.perm.allows(Permission::INHERIT))?;
        Some(TopicConfig {
            perm: template.perm.without(Permission::INHERIT),
            ..TopicConfig::new(topic.clone(), wanted_queues.min(template.write_queue_nums))
        })
    }

    pub(crate) fn check_changeable(&self, topic: &str) -> Result<(), MetaError> {
        match self.is_system(topic) {
            true => Err(MetaError::SystemTopic(topic.into())),
            false => Ok(()),
        }
    }

    /// What `update` makes of the `current` config, if it is legal.
    pub(crate) fn updated(
        &self,
        current: Option<&TopicConfig>,
        mut update: TopicConfig,
        settings: &Settings,
    ) -> Result<TopicConfig, MetaError> {
        names::check_topic(&update.topic_name)?;
        self.check_changeable(&update.topic_name)?;
        let mapped = current.and_then(|topic| topic.mapping.as_deref());
        update.mapping = mapping::updated(mapped, &update).map_err(MetaError::InvalidConfig)?;
        let current = current.map(|topic| &topic.attributes);
        let was_mixed = current
            .and_then(|it| it.get(TopicConfig::MESSAGE_TYPE))
            .is_some_and(|it| it == "MIXED");
        update.attributes = attributes::alter(ATTRIBUTES, current, &update.attributes)?;
        let is_mixed = update.message_type() == Some(MessageType::Mixed);
        let problem = if update.queue_count() > MAX_QUEUES {
            format!("a topic has at most {MAX_QUEUES} queues, not {}", update.queue_count())
        } else if is_mixed && !was_mixed && !settings.mixed_topics {
            "MIXED message type is not supported unless enableMixedMessageType is true".into()
        } else {
            return Ok(update);
        };
        Err(MetaError::InvalidConfig(problem))
    }
}
