//! Small readings of the state that several rules and queries share.

use minimq_broker_meta::{ConsumeMode, InFlight, Progress};
use minimq_model::{Name, StoredMessage, TopicConfig, names};
use minimq_store::QueueRange;

use crate::{Member, Meter, Session, State};

impl State {
    /// Unlike [`State::topic`], spends no time on what a missing name may have meant.
    pub fn find_topic(&self, topic: &str) -> Option<&TopicConfig> {
        self.metadata().topics.get(topic)
    }

    /// The topic as routes show it.
    pub fn routed_topic(&self, topic: &str) -> Option<TopicConfig> {
        self.find_topic(topic).map(|config| self.advertised(config))
    }

    /// Neither RocketMQ's own, nor a retry or dead-letter topic.
    pub fn is_application_topic(&self, topic: &str) -> bool {
        !self.metadata().topics.is_system(topic) && names::group_of_topic(topic).is_none()
    }

    /// Each queue of a topic, with its offsets. A missing topic has none.
    pub fn ranges(&self, topic: &str) -> impl Iterator<Item = (u32, QueueRange)> {
        let count = self.find_topic(topic).map_or(0, TopicConfig::queue_count);
        (0..count).map(move |queue_id| (queue_id, self.log().range(topic, queue_id)))
    }

    pub fn members(&self, group: &str) -> impl Iterator<Item = &Member> {
        self.consumer_group(group).into_iter().flat_map(|group| group.members.values())
    }

    /// The clients that have read a topic for a group. They need not be members of it.
    pub fn readers(&self, group: &str, topic: &str) -> impl Iterator<Item = &Session> {
        self.sessions_of(group).filter(move |session| {
            session.reads.get(group).is_some_and(|topics| topics.contains(topic))
        })
    }

    pub fn broadcasts(&self, group: &str) -> bool {
        self.consumer_group(group).is_some_and(|group| group.broadcast)
    }

    /// Whether the broker keeps track of the group's messages, and not its consumers.
    pub fn pops(&self, group: &Name, topic: &Name) -> bool {
        self.metadata().consume_mode(group, topic).is_some_and(|mode| mode != ConsumeMode::Pull)
            || self.has_grpc_member(group)
            || self.lite_parent(group) == Some(names::parent_or_self(topic))
    }

    pub(crate) fn has_grpc_member(&self, group: &str) -> bool {
        self.members(group).any(|member| member.peer.protocol.only_pops())
    }

    /// All of them, or the one that is named.
    pub fn online_groups(&self, only: Option<&str>) -> impl Iterator<Item = &Name> {
        self.live.groups.keys().filter(move |group| only.is_none_or(|only| ***group == *only))
    }

    /// A group's place in the queue of this message.
    pub fn progress_at(&self, group: &str, stored: &StoredMessage) -> Option<&Progress> {
        self.metadata().offsets.get(group, &stored.message.topic, stored.queue_id)
    }

    /// The delivery of this message, if the group has popped it and not acknowledged it.
    pub fn popped(&self, group: &str, stored: &StoredMessage) -> Option<&InFlight> {
        self.progress_at(group, stored)?.in_flight.get(stored.queue_offset)
    }

    /// Group, topic and meter, also for the groups that have left no offset behind.
    pub fn delivery_meters(&self) -> impl Iterator<Item = (&Name, &Name, &Meter)> {
        self.stats
            .delivered_by_group
            .iter()
            .map(|((group, topic, ()), meter)| (group, topic, meter))
    }
}
