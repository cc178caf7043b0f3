//! Topics and groups as RocketMQ's proxy knows them. The first broker keeps its cache.

use minimq_model::{GroupConfig, MessageType, Name, TopicConfig};

use crate::{Broker, Brokers, Result};

impl Brokers {
    /// Like [`Brokers::route`], with what admin requests have changed in the name server.
    pub fn route_at_proxy(&self, topic: &Name) -> Vec<(&Broker, TopicConfig)> {
        let routed = |broker: &Broker| {
            (self.as_routed)(broker.name(), broker.inspect(|state| state.routed_topic(topic))?)
        };
        let current = self.iter().map(routed).collect();
        let known = self[0].apply(|state, now| state.route_at_proxy(topic, current, now));
        let hosts = self.iter().zip(known).filter(|(broker, _)| broker.is_running());
        hosts.filter_map(|(broker, config)| Some((broker, config?))).collect()
    }

    /// Whether a topic takes a type of message, going by the type that the proxy knows it to have.
    pub fn check_type(
        &self,
        topic: &Name,
        declared: Option<MessageType>,
        sent: MessageType,
    ) -> Result<()> {
        self[0].apply(|state, _| state.check_type(topic, declared, sent))
    }

    /// Like [`Brokers::group_config`].
    pub fn group_at_proxy(&self, group: &Name) -> GroupConfig {
        let current = self.group_config(group);
        self[0].apply(|state, now| state.group_at_proxy(current, now))
    }
}
