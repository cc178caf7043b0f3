//! Topics and groups as RocketMQ's proxy knows them. The first broker keeps its cache.

use minimq_model::{GroupConfig, Name, TopicConfig};

use crate::{Broker, Brokers};

impl Brokers {
    /// Like [`Brokers::route`].
    pub fn route_at_proxy(&self, topic: &Name) -> Vec<(&Broker, TopicConfig)> {
        let current = self.iter().map(|broker| broker.inspect(|state| state.routed_topic(topic)));
        let current = current.collect();
        let known = self[0].apply(|state, now| state.route_at_proxy(topic, current, now));
        let hosts = self.iter().zip(known).filter(|(broker, _)| broker.is_running());
        hosts.filter_map(|(broker, config)| Some((broker, config?))).collect()
    }

    /// Like [`Brokers::group_config`].
    pub fn group_at_proxy(&self, group: &Name) -> GroupConfig {
        let current = self.group_config(group);
        self[0].apply(|state, now| state.group_at_proxy(current, now))
    }
}
