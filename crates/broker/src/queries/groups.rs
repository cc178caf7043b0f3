//! Groups, what they read, and how far they have come.

use std::collections::BTreeSet;

use minimq_broker_meta::ConsumeMode;
use minimq_model::{DataVersion, GroupConfig, Millis, Name, names};

use crate::{Broker, QueueProgress};

impl Broker {
    pub fn find_group(&self, group: &str) -> Option<GroupConfig> {
        self.state().metadata().groups.get(group).cloned()
    }

    pub fn group_table(&self) -> (Vec<GroupConfig>, DataVersion) {
        let state = self.state();
        let groups = &state.metadata().groups;
        (groups.iter().cloned().collect(), groups.data_version())
    }

    /// All, or only the application's.
    pub fn group_names(&self, all: bool) -> BTreeSet<Name> {
        let state = self.state();
        let names = state.metadata().groups.iter().map(|group| &group.group_name);
        names.filter(|name| all || !names::is_system_group(name)).cloned().collect()
    }

    /// A broadcast group leaves no offsets, and a group that got no message only its retry topic.
    pub fn used_groups(&self) -> BTreeSet<Name> {
        let state = self.state();
        let served: BTreeSet<_> = state.delivery_meters().map(|(group, ..)| group).collect();
        let is_used = |group: &&Name| {
            served.contains(group)
                || state.has_topic(&names::retry_topic(group))
                || !state.topics_of_group(group).is_empty()
        };
        state
            .metadata()
            .groups
            .iter()
            .map(|config| &config.group_name)
            .filter(is_used)
            .cloned()
            .collect()
    }

    pub fn groups_of_topic(&self, topic: &str) -> BTreeSet<Name> {
        self.state().groups_of_topic(topic)
    }

    pub fn topics_of_group(&self, group: &str) -> BTreeSet<Name> {
        self.state().topics_of_group(group)
    }

    /// Also those that it has got messages from and left no offset in.
    pub fn topics_met_by(&self, group: &str) -> BTreeSet<Name> {
        let state = self.state();
        let delivered = state.delivery_meters().filter(|(to, ..)| ***to == *group);
        let mut topics = state.topics_of_group(group);
        topics.extend(delivered.map(|(_, topic, _)| topic.clone()));
        topics
    }

    pub fn progress(&self, group: &Name, topic: &Name) -> Vec<QueueProgress> {
        self.state().progress(group, topic)
    }

    /// When the oldest message that the group has not finished was stored, and the oldest that it
    /// has not been given.
    pub fn oldest_behind(&self, group: &Name, topic: &Name) -> [Option<Millis>; 2] {
        let state = self.state();
        let queues = state.progress(group, topic);
        let oldest = |offset: fn(&QueueProgress) -> u64| {
            let behind = queues.iter().filter(|queue| queue.lag > 0 && queue.range.max > 0);
            behind.filter_map(|queue| state.stored_at(topic, queue.queue_id, offset(queue))).min()
        };
        [oldest(|queue| queue.committed.unwrap_or(0)), oldest(|queue| queue.delivered)]
    }

    /// Whether the broker keeps track of the group's messages, and not its consumers.
    pub fn pops(&self, group: &Name, topic: &Name) -> bool {
        self.state().pops(group, topic)
    }

    /// Each group that was kept from a dead letter for the attempts of another, with its topic.
    pub fn spent_readers(&self) -> BTreeSet<(Name, Name)> {
        self.state().live.spent_readers.clone()
    }

    /// Group, topic and mode, where one was set.
    pub fn consume_modes(&self) -> Vec<(Name, Name, ConsumeMode)> {
        self.state().metadata().consume_modes().collect()
    }
}
