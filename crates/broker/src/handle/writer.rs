//! The one writer of a broker's metadata.
//!
//! A change that also drops messages stores an [`Intent`] in its commit, and has happened once that
//! commit has. The log's part follows at once in memory, and reaches the disk with the upkeep.

use minimq_broker_meta::{Batch, Change, ConsumerOffsets, Edit, Intent, MetaDb, Metadata, Task};
use minimq_model::{
    DataVersion, Millis, Name, Permission, Position, TopicConfig, names, wall_clock,
};
use minimq_store::Store;

use super::snapshot::Replacement;
use super::{Broker, blocking, wait_for};
use crate::rules::reset::retries_of;
use crate::{Error, Result, State};

/// What name servers need to hear.
pub struct TopicChange {
    pub data_version: DataVersion,
    /// As routes show them.
    pub updated: Vec<TopicConfig>,
    pub removed: Vec<Name>,
}

/// Boxed, or the writer's code would be in the binary once for each kind of change.
type Plan<'a> = Box<dyn FnOnce(&State, &mut Edit) -> Result<()> + 'a>;
type Observer = Box<dyn Fn(TopicChange) + Send>;

pub(super) struct Writer {
    pub db: Option<MetaDb>,
    pub observer: Option<Observer>,
    /// Whether the database holds one.
    pub has_intent: bool,
}

/// What a change of metadata means for the messages.
pub(super) enum Occasion {
    /// Those of the topics that it deletes go. As in RocketMQ, their offsets start at 0 again.
    Edit,
    /// `retries` are the topic's, among the records below `seen`.
    Purge {
        topic: Name,
        retries: Vec<Position>,
        seen: Position,
    },
    /// The lite topics whose offsets it deletes go.
    Expiry,
    Reset,
    Load(Box<Replacement>),
}

impl Writer {
    pub fn new(db: Option<MetaDb>) -> Self {
        Self { db, observer: None, has_intent: false }
    }

    pub fn announce(&self, change: TopicChange) {
        if let Some(observer) = &self.observer {
            observer(change);
        }
    }

    fn is_in_doubt(&self) -> bool {
        self.db.as_ref().is_some_and(MetaDb::is_in_doubt)
    }
}

impl Occasion {
    fn task(&self, state: &State, change: &Change) -> Option<Task> {
        match self {
            Self::Edit => {
                let deleted = Vec::from_iter(state.emptied_topics(change).into_iter().cloned());
                (!deleted.is_empty()).then_some(Task::Delete(deleted))
            }
            Self::Expiry => {
                let expired = Vec::from_iter(change.topics_losing_offsets().cloned());
                (!expired.is_empty()).then_some(Task::Delete(expired))
            }
            Self::Purge { topic, .. } => Some(Task::Purge(topic.clone())),
            Self::Reset => Some(Task::Reset { forget: state.long_retired() }),
            Self::Load(replacement) => Some(Task::Load { start: replacement.draft.start() }),
        }
    }

    fn offsets(&mut self) -> Batch {
        match self {
            Self::Edit | Self::Expiry | Self::Purge { .. } => Batch::new(),
            Self::Reset => ConsumerOffsets::default().take_all(),
            Self::Load(replacement) => replacement.offsets.take_all(),
        }
    }

    /// Gives a log that has been replaced, to be dropped outside the lock.
    fn carry_out(
        self,
        state: &mut State,
        task: &Task,
        deleted: &[Name],
        now: Millis,
    ) -> Option<Store> {
        state.chores.save_soon(now);
        match self {
            Self::Edit | Self::Expiry => state.drop_messages(task, &[]),
            Self::Purge { topic, mut retries, seen } => {
                retries.extend(retries_of(&topic, state.retries_from(seen)));
                state.drop_messages(task, &retries);
            }
            Self::Reset => {
                state.drop_messages(task, &[]);
                state.retire(deleted, task);
                state.chores.due.reclaim = true;
            }
            Self::Load(replacement) => return Some(replacement.carry_out(state)),
        }
        None
    }
}

impl Broker {
    /// Changes topics, groups or consume modes: all that `plan` stages, or nothing if it fails.
    /// On return the change is durable, visible and registered.
    pub fn edit(&self, plan: impl FnOnce(&Metadata, &mut Edit) -> Result<()>) -> Result<()> {
        let plan = |state: &State, edit: &mut Edit| plan(state.metadata(), edit);
        self.edit_with(&mut wait_for(&self.0.writer), Occasion::Edit, Box::new(plan))
    }

    pub(super) fn edit_with(
        &self,
        writer: &mut Writer,
        mut occasion: Occasion,
        plan: Plan,
    ) -> Result<()> {
        let (change, task, updated) = {
            let state = self.state();
            let mut edit = state.metadata().edit(&state.settings, wall_clock());
            plan(&state, &mut edit)?;
            let change = edit.finish();
            let updated = change.topics().filter_map(|(_, topic)| Some(state.advertised(topic?)));
            let (task, updated) = (occasion.task(&state, &change), Vec::from_iter(updated));
            (change, task, updated)
        };
        if let Err(error) = self.store(writer, &change, task.as_ref(), &mut occasion) {
            if let (Occasion::Load(replacement), true) = (occasion, writer.is_in_doubt()) {
                replacement.draft.keep_files();
            }
            return Err(error);
        }
        self.log_change(&change);
        let removed = Vec::from_iter(change.deleted_topics().cloned());
        let (old_log, data_version) = self.apply(|state, now| {
            let is_edit = matches!(occasion, Occasion::Edit);
            let leftovers = is_edit.then(|| state.leftovers(&change, now));
            if !updated.is_empty() || !is_edit && !removed.is_empty() {
                state.chores.registration = None;
            } else if !removed.is_empty() {
                state.register_later(now);
            }
            state.apply_change(change, now);
            let old_log = task.and_then(|task| occasion.carry_out(state, &task, &removed, now));
            leftovers.into_iter().for_each(|leftovers| state.keep_leftovers(leftovers, now));
            (old_log, state.metadata().topics.data_version())
        });
        drop(old_log);
        if !updated.is_empty() || !removed.is_empty() {
            writer.announce(TopicChange { data_version, updated, removed });
        }
        Ok(())
    }

    fn store(
        &self,
        writer: &mut Writer,
        change: &Change,
        task: Option<&Task>,
        occasion: &mut Occasion,
    ) -> Result<()> {
        let Some(task) = task.filter(|_| writer.db.is_some()).cloned() else {
            return self.commit(writer, change.batch());
        };
        // The new intent takes the place of the last.
        self.fulfil_intent(writer)?;
        let intent = Intent { log_end: self.state().log().end(), task };
        let mut batch = change.batch().clone();
        batch.extend(occasion.offsets());
        batch.push(Intent::entry(Some(&intent)));
        let committed = self.commit(writer, &batch);
        writer.has_intent |= committed.is_ok();
        if let (Err(error), true) = (&committed, writer.is_in_doubt()) {
            // A start that found the intent would drop whatever is acknowledged from here on.
            self.state().stored.log.refuse_writes(Some(error.to_string()));
        }
        committed
    }

    pub(super) fn commit(&self, writer: &mut Writer, batch: &Batch) -> Result<()> {
        let was_in_doubt = writer.is_in_doubt();
        let Some(db) = writer.db.as_mut().filter(|_| was_in_doubt || !batch.is_empty()) else {
            return Ok(());
        };
        let committed = blocking(|| db.commit(batch)).map_err(Error::from);
        match (was_in_doubt, writer.is_in_doubt()) {
            (_, true) => self.apply(|state, now| state.chores.save_soon(now)),
            (true, false) => self.state().stored.log.refuse_writes(None),
            (false, false) => {}
        }
        committed
    }

    fn log_change(&self, change: &Change) {
        let broker = self.name();
        if change.topics().count() + change.groups().count() > 10 {
            let (topics, groups) = (change.topics().count(), change.groups().count());
            return tracing::info!("{broker}: changed {topics} topics and {groups} groups");
        }
        for (name, topic) in change.topics() {
            match topic {
                Some(topic) => {
                    tracing::info!(
                        "{broker}: topic {name} is saved (queues: {})",
                        topic.queue_count()
                    )
                }
                None => tracing::info!("{broker}: topic {name} is deleted"),
            }
        }
        for (name, group) in change.groups() {
            tracing::info!(
                "{broker}: group {name} is {}",
                if group.is_some() { "saved" } else { "deleted" }
            );
        }
    }

    /// Has `observer` told of every topic now, and of each change before that is acknowledged.
    pub fn observe_topics(&self, observer: impl Fn(TopicChange) + Send + 'static) {
        let mut writer = wait_for(&self.0.writer);
        writer.observer = Some(Box::new(observer));
        writer.announce(self.all_topics());
    }

    /// Tells the observer of every topic again, in order with the changes.
    pub(super) fn announce_topics(&self) {
        wait_for(&self.0.writer).announce(self.all_topics());
    }

    pub(super) fn announce_abandoned_topic(&self, writer: &Writer) {
        let mut change = self.all_topics();
        change.updated.retain(|topic| *topic.topic_name == *names::ABANDONED_TRANSACTIONS_TOPIC);
        writer.announce(change);
    }

    pub fn all_topics(&self) -> TopicChange {
        self.inspect(|state| {
            let topics = &state.metadata().topics;
            let mut updated = Vec::from_iter(topics.iter().map(|topic| state.advertised(topic)));
            // RocketMQ drops these from a whole registration of a broker that is partly closed.
            if !state.settings.permission.allows(Permission::READ_WRITE) {
                updated.iter_mut().for_each(|topic| topic.topic_sys_flag = 0);
            }
            TopicChange { data_version: topics.data_version(), updated, removed: Vec::new() }
        })
    }
}
