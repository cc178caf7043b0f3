//! Starting afresh under connected clients. Each queue keeps its end offset, so that they go on
//! with the next message, and whatever they are using stays.

use std::collections::BTreeSet;

use minimq_broker_meta::{Edit, Task};
use minimq_model::{GroupConfig, Name, Position, TopicConfig, names};
use minimq_store::{Held, Hold, Record, Store, Sweep};

use crate::state::Wake;
use crate::{Result, State, Stats};

/// How many deletions are remembered.
const MAX_DELETED_TOPICS: usize = 10_000;
/// Of the topics that earlier resets have deleted, at least so many keep their queue ends. A client
/// that is away for the moment may remember those.
const RETIRED_TOPICS: usize = 1_000;

/// The log's part in a deletion, a purge or a reset. Returns the held records that it drops.
pub(crate) fn sweep(log: &mut Store, task: &Task, retries: &[Position]) -> Vec<Held> {
    fn deletions(topics: &[Name]) -> impl Iterator<Item = Sweep<'_>> {
        topics.iter().map(|topic| Sweep::Delete(topic))
    }
    match task {
        Task::Delete(topics) => log.sweep(deletions(topics)),
        Task::Purge(topic) => {
            log.sweep(retries.iter().copied().map(Sweep::Discard).chain([Sweep::Purge(topic)]))
        }
        Task::Reset { forget } => log.sweep(deletions(forget).chain([Sweep::PurgeAll])),
        Task::Load { .. } => Vec::new(),
    }
}

/// A retry waits in its group's topic, but its listener would see it as one of `topic`.
pub(crate) fn retries_of(topic: &str, retries: impl IntoIterator<Item = Record>) -> Vec<Position> {
    let loaded = retries.into_iter().filter_map(|record| record.load().ok());
    loaded
        .filter(|stored| stored.message.original_topic() == topic)
        .map(|stored| stored.position)
        .collect()
}

impl State {
    pub(crate) fn retries_from(&self, position: Position) -> Vec<Record> {
        let positions = self.stored.retries.range(position..);
        positions.filter_map(|position| self.log().record_at(*position)).collect()
    }

    /// Drops the messages that the task names, and all that was kept about them.
    pub(crate) fn drop_messages(&mut self, task: &Task, retries: &[Position]) {
        let gone = sweep(&mut self.stored.log, task, retries);
        // A failure comes up again with the next write, or in the upkeep.
        let _ = self.stored.log.catch_up();
        // A strict broker refuses an answer for a deleted topic, since RocketMQ would act on it.
        if !(self.strict && matches!(task, Task::Delete(_))) {
            self.live.purged_before = self.log().end();
        }
        match task {
            Task::Delete(topics) => {
                for topic in topics {
                    self.forget_messages_of(topic);
                    if names::is_light(topic) {
                        continue;
                    }
                    if self.live.deleted_topics.len() == MAX_DELETED_TOPICS {
                        self.live.deleted_topics.pop_first();
                    }
                    self.live.deleted_topics.insert(topic.clone());
                }
            }
            Task::Purge(topic) => self.forget_messages_of(topic),
            Task::Reset { .. } | Task::Load { .. } => return self.forget_messages(),
        }
        for Held { position, hold, .. } in gone {
            let due = match hold {
                Hold::Timer { due } => Some(due),
                Hold::Transaction => {
                    self.stored.transactions.remove(&position).map(|open| open.due)
                }
            };
            due.map(|due| self.stored.timers.remove(&(due, position)));
            self.stored.retries.remove(&position);
        }
    }

    fn forget_messages_of(&mut self, topic: &Name) {
        for key in self.live.cursors.keys_of_topic(topic) {
            self.live.cursors.open(key).reset_to = None;
        }
        self.ledger.forget_topic(topic);
        self.history.forget(topic);
        self.effects.wakes.push(Wake::Topic(topic.clone()));
    }

    pub(crate) fn forget_messages(&mut self) {
        let stored = &mut self.stored;
        (stored.timers, stored.transactions, stored.retries, stored.meta.offsets) =
            Default::default();
        (self.ledger, self.stats) = (Default::default(), Stats::default());
        self.history.clear();
        self.live.cursors.values_mut().for_each(|cursor| cursor.reset_to = None);
        self.chores.sweeps.clear();
        self.live.listed_subscriptions.clear();
        self.live.orphaned_retries.clear();
        self.live.unplaced_retries.clear();
        self.live.miscounts.clear();
        (self.live.deleted_topics, self.live.moved_halves, self.live.proxy_cache) =
            Default::default();
        self.live.lite.open_afresh(&self.stored.log);
        self.live.receivers.lock().retain(|_, receivers| receivers.start_afresh());
        self.effects.wakes.push(Wake::All);
    }

    /// The retired topics whose queue ends are to go. Many at a time, to pay for the sorting.
    pub(crate) fn long_retired(&self) -> Vec<Name> {
        if self.stored.retired.len() < 2 * RETIRED_TOPICS {
            return Vec::new();
        }
        let mut retired = Vec::from_iter(&self.stored.retired);
        retired.sort_unstable_by_key(|(_, since)| **since);
        retired.truncate(retired.len() - RETIRED_TOPICS);
        retired.into_iter().map(|(topic, _)| topic.clone()).collect()
    }

    /// After a reset that has deleted these topics.
    pub(crate) fn retire(&mut self, deleted: &[Name], reset: &Task) {
        if let Task::Reset { forget } = reset {
            forget.iter().for_each(|topic| _ = self.stored.retired.remove(topic));
        }
        let end = self.log().end();
        self.stored.retired.extend(deleted.iter().map(|topic| (topic.clone(), end)));
    }

    pub(crate) fn restore_retired(&mut self) {
        let topics = self.log().queues().map(|(topic, ..)| topic);
        let retired = topics.filter(|topic| !self.has_topic(topic));
        self.stored.retired = retired.map(|topic| (topic.clone(), 0)).collect();
    }

    /// Leaves the given topics and groups, and those that connected clients use.
    pub(crate) fn plan_reset(
        &self,
        edit: &mut Edit,
        topics: &[TopicConfig],
        groups: &[GroupConfig],
    ) -> Result<()> {
        let mut kept_groups: BTreeSet<&Name> =
            groups.iter().map(|group| &group.group_name).collect();
        let mut kept_topics: BTreeSet<&Name> =
            topics.iter().map(|topic| &topic.topic_name).collect();
        for (name, group) in self.consumer_groups() {
            kept_groups.insert(name);
            kept_topics.extend(group.subscriptions.keys());
        }
        kept_groups.extend(self.live.lite.groups());
        for session in self.sessions() {
            kept_groups.extend(session.reads.keys());
            kept_topics.extend(session.sends.iter().chain(session.reads.values().flatten()));
        }

        let meta = self.metadata();
        for name in meta.topics.iter().map(|topic| &topic.topic_name) {
            let serves_online_group = names::group_of_retry_topic(name)
                .is_some_and(|it| self.consumer_group(it).is_some());
            if !kept_topics.contains(name) && !serves_online_group && !meta.topics.is_system(name) {
                edit.delete_topic(name)?;
            }
        }
        for name in meta.groups.iter().map(|group| &group.group_name) {
            if !kept_groups.contains(name) && !names::is_system_group(name) {
                edit.delete_group(name, true);
            }
        }
        topics.iter().try_for_each(|topic| edit.declare_topic(topic.clone()))?;
        Ok(groups.iter().try_for_each(|group| edit.declare_group(group.clone()))?)
    }
}
