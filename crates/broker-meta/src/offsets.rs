//! How far each group has come in each queue.
//!
//! Offsets change with every pull, so they are written behind: [`ConsumerOffsets::take_unsaved`]
//! yields a batch of those that changed. Losing one to a crash only delivers messages again.

use std::collections::{BTreeMap, BTreeSet};

use minimq_model::{Millis, Name};
use serde::{Deserialize, Serialize};

use crate::Batch;
use crate::keys::Key;

type ByTopic = BTreeMap<Name, BTreeMap<u32, Progress>>;

#[derive(Default)]
pub struct ConsumerOffsets {
    by_group: BTreeMap<Name, ByTopic>,
    unsaved: BTreeSet<(Name, Name, u32)>,
}

/// One group's place in one queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Where consumption goes on: what a pulling group committed, or the next message to pop.
    pub offset: u64,
    /// Messages below `offset` that were popped and not acknowledged.
    #[serde(default, skip_serializing_if = "InFlightSet::is_empty")]
    pub in_flight: InFlightSet,
}

impl Progress {
    pub fn at(offset: u64) -> Self {
        Self { offset, in_flight: InFlightSet::default() }
    }

    /// The group is done with every message below this.
    pub fn committed(&self) -> u64 {
        self.in_flight.iter().next().map_or(self.offset, |(offset, _)| offset)
    }
}

/// A popped message that comes back unless it is acknowledged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InFlight {
    /// How often it has been delivered.
    pub attempts: u32,
    /// When it comes back, by the broker's clock.
    pub visible_at: Millis,
    /// The wall time of its first delivery. A revived dead letter has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_popped_at: Option<Millis>,
    /// Tells the current receipt from earlier ones.
    pub receipt: Millis,
    /// The client for which it stays hidden as long as that is connected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<Name>,
    /// Lets the ordered pop that took it be repeated, if its reply was lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt_id: Option<Name>,
}

/// In-flight messages, in order of offset and in order of return.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<u64, InFlight>", into = "BTreeMap<u64, InFlight>")]
pub struct InFlightSet {
    by_offset: BTreeMap<u64, InFlight>,
    by_return: BTreeSet<(Millis, u64)>,
}

impl InFlightSet {
    pub fn is_empty(&self) -> bool {
        self.by_offset.is_empty()
    }

    pub fn len(&self) -> usize {
        self.by_offset.len()
    }

    pub fn get(&self, offset: u64) -> Option<&InFlight> {
        self.by_offset.get(&offset)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &InFlight)> {
        self.by_offset.iter().map(|(offset, entry)| (*offset, entry))
    }

    /// When each message comes back, with its offset: the soonest first.
    pub fn by_return(&self) -> impl DoubleEndedIterator<Item = (Millis, u64)> {
        self.by_return.iter().copied()
    }

    pub fn insert(&mut self, offset: u64, entry: InFlight) {
        self.remove(offset);
        self.by_return.insert((entry.visible_at, offset));
        self.by_offset.insert(offset, entry);
    }

    pub fn remove(&mut self, offset: u64) -> Option<InFlight> {
        let entry = self.by_offset.remove(&offset)?;
        self.by_return.remove(&(entry.visible_at, offset));
        Some(entry)
    }
}

impl From<BTreeMap<u64, InFlight>> for InFlightSet {
    fn from(by_offset: BTreeMap<u64, InFlight>) -> Self {
        let by_return =
            by_offset.iter().map(|(offset, entry)| (entry.visible_at, *offset)).collect();
        Self { by_offset, by_return }
    }
}

impl From<InFlightSet> for BTreeMap<u64, InFlight> {
    fn from(set: InFlightSet) -> Self {
        set.by_offset
    }
}

impl ConsumerOffsets {
    pub fn get(&self, group: &str, topic: &str, queue_id: u32) -> Option<&Progress> {
        self.by_group.get(group)?.get(topic)?.get(&queue_id)
    }

    /// The progress to change, at offset 0 if there was none. Both names must be legal.
    pub fn entry(&mut self, group: &Name, topic: &Name, queue_id: u32) -> &mut Progress {
        self.unsaved.insert((group.clone(), topic.clone(), queue_id));
        let topics = self.by_group.entry(group.clone()).or_default();
        topics.entry(topic.clone()).or_default().entry(queue_id).or_default()
    }

    /// Topic, queue and progress, for everything that `group` has read.
    pub fn of_group(&self, group: &str) -> impl Iterator<Item = (&Name, u32, &Progress)> + use<'_> {
        let topics = self.by_group.get(group).into_iter().flatten();
        topics.flat_map(|(topic, queues)| {
            queues.iter().map(move |(id, progress)| (topic, *id, progress))
        })
    }

    pub fn groups_of_topic(&self, topic: &str) -> impl Iterator<Item = &Name> {
        let readers = self.by_group.iter().filter(move |(_, topics)| topics.contains_key(topic));
        readers.map(|(group, _)| group)
    }

    /// Group, topic, queue and progress.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Name, u32, &Progress)> {
        self.by_group.keys().flat_map(|group| {
            self.of_group(group).map(move |(topic, id, progress)| (group, topic, id, progress))
        })
    }

    /// Forgets the offsets of each group and topic that `doomed` is true of.
    pub fn remove_where(&mut self, doomed: impl Fn(&str, &str) -> bool) {
        self.by_group.retain(|group, topics| {
            topics.retain(|topic, queues| {
                let stays = !doomed(group, topic);
                if !stays {
                    self.unsaved
                        .extend(queues.keys().map(|id| (group.clone(), topic.clone(), *id)));
                }
                stays
            });
            !topics.is_empty()
        });
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// What changed since the last call.
    pub fn take_unsaved(&mut self) -> Batch {
        let entry = |(group, topic, queue_id): (Name, Name, u32)| {
            let key = Key::Offset { group: &group, topic: &topic, queue_id };
            key.entry(
                self.by_group.get(&group).and_then(|topics| topics.get(&topic)?.get(&queue_id)),
            )
        };
        std::mem::take(&mut self.unsaved).into_iter().map(entry).collect()
    }

    /// Has the offsets of a batch that could not be written saved with the next one.
    pub fn mark_unsaved(&mut self, batch: &Batch) {
        for (key, _) in batch {
            if let Some(Key::Offset { group, topic, queue_id }) = Key::parse(key) {
                self.unsaved.insert((group.into(), topic.into(), queue_id));
            }
        }
    }

    pub(crate) fn restore(&mut self, group: &str, topic: &str, queue_id: u32, progress: Progress) {
        let topics = self.by_group.entry(group.into()).or_default();
        topics.entry(topic.into()).or_default().insert(queue_id, progress);
    }
}
