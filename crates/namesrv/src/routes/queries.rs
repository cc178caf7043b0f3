//! What can be read from the route tables.

use std::collections::{BTreeMap, BTreeSet};

use minimq_model::{BrokerIdentity, Name, TopicConfig};

use super::{BrokerData, MASTER_ID, QueueData, RouteInfoManager};

/// Where a topic's queues are, in the order of the brokers' names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    pub queues: Vec<QueueData>,
    pub brokers: Vec<BrokerData>,
    /// By broker address.
    pub filter_servers: BTreeMap<String, Vec<String>>,
}

impl RouteInfoManager {
    pub fn route(&self, topic: &str) -> Option<Route> {
        self.route_to(self.topic_queues.get(topic)?.values().cloned())
    }

    pub fn as_routed(&self, broker_name: &str, topic: TopicConfig) -> Option<TopicConfig> {
        let by_broker = self.topic_queues.get(&topic.topic_name);
        if let Some(queues) = by_broker.and_then(|by_broker| by_broker.get(broker_name)) {
            return Some(TopicConfig { perm: queues.perm, ..topic });
        }
        // Unless its route was deleted, its registration is on the way.
        let is_deleted = self.returning.iter().any(|(_, name, queues)| {
            *name == topic.topic_name && *queues.broker_name == *broker_name
        });
        (!is_deleted).then_some(topic)
    }

    /// The route that a new topic would have with these numbers of queues on these brokers.
    pub fn provisional_route(&self, queue_counts: BTreeMap<Name, u32>) -> Option<Route> {
        let queues = |(broker, count)| QueueData::new(&broker, &TopicConfig::new("", count));
        self.route_to(queue_counts.into_iter().map(queues))
    }

    fn route_to(&self, all_queues: impl Iterator<Item = QueueData>) -> Option<Route> {
        let mut route = Route::default();
        for queues in all_queues {
            let Some(broker) = self.brokers.get(&queues.broker_name) else { continue };
            for address in broker.addresses.values() {
                if let Some(servers) =
                    self.filter_servers.get(&(broker.name.clone(), address.clone()))
                {
                    route.filter_servers.insert(address.clone(), servers.clone());
                }
            }
            route.brokers.push(broker.clone());
            route.queues.push(queues);
        }
        (!route.queues.is_empty()).then_some(route)
    }

    pub fn brokers(&self) -> &BTreeMap<Name, BrokerData> {
        &self.brokers
    }

    pub fn clusters(&self) -> &BTreeMap<Name, BTreeSet<Name>> {
        &self.clusters
    }

    /// The address and the replication address of a slave's master.
    pub fn master_of(&self, slave: &BrokerIdentity) -> Option<(&str, &str)> {
        let (address, liveness) = self.holder_of(&slave.name, MASTER_ID)?;
        (slave.id != MASTER_ID).then_some((address, &liveness.ha_address))
    }

    /// The topics that have `wanted` queues on some broker.
    pub fn topics(&self, wanted: impl Fn(&QueueData) -> bool) -> Vec<Name> {
        let topics =
            self.topic_queues.iter().filter(|(_, by_broker)| by_broker.values().any(&wanted));
        topics.map(|(topic, _)| topic.clone()).collect()
    }

    pub fn topics_of_cluster(&self, cluster: &str) -> Vec<Name> {
        let names = self.clusters.get(cluster);
        self.topics(|queues| names.is_some_and(|names| names.contains(&queues.broker_name)))
    }
}
