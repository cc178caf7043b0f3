//! How far each group has come in each queue.
//!
//! Offsets change with every pull, so they are written behind: [`ConsumerOffsets::take_changes`]
//! yields those that changed. Losing one to a crash only delivers messages again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use minimq_model::{Millis, Name, names};
use serde::{Deserialize, Serialize};

use crate::in_flight::{Page, PageChanges};
use crate::keys::Key;
use crate::{Batch, InFlightSet};

/// Boxed, or a light queue would pay for a whole node of them.
type ByQueue = BTreeMap<u32, Box<Progress>>;
type ByTopic = BTreeMap<Name, ByQueue>;
/// Group, topic and queue.
type Place = (Name, Name, u32);

#[derive(Default)]
pub struct ConsumerOffsets {
    by_group: BTreeMap<Name, ByTopic>,
    groups_by_topic: BTreeMap<Name, BTreeSet<Name>>,
    unsaved: BTreeSet<Place>,
}

/// Offsets on their way to the disk. Turning them into a batch needs no lock.
pub struct Unsaved(Vec<(Place, Option<Progress>, PageChanges)>);

/// One group's place in one queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Where consumption goes on: what a pulling group committed, or the next message to pop.
    pub offset: u64,
    /// Messages that were popped and not acknowledged.
    #[serde(default, skip_serializing_if = "InFlightSet::is_empty")]
    pub in_flight: InFlightSet,
    /// Runs of messages that a consumer is known to have finished, as of the last save. The offset
    /// alone does not tell those from the ones that were skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finished: Vec<Range<u64>>,
    /// How many popped messages have come back, and been handed out again or filtered out.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub retries_taken: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ordered: Option<OrderedBatch>,
    /// The last ordered pop that was acknowledged whole, with how often each offset was delivered.
    /// While a repeated pop is out, the same for the one that it repeats.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub last_batch: Vec<(u64, u32)>,
    /// The receipt that the latest ordered ack had.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub last_receipt: Millis,
    /// The offset was deleted, and only the popped messages are left.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unplaced: bool,
}

pub(crate) fn is_zero<T: Default + PartialEq>(number: &T) -> bool {
    *number == T::default()
}

/// The last ordered pop, while some of its messages are not acknowledged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OrderedBatch {
    /// The next pop reads everything from here on again.
    pub from: u64,
    /// The offsets that are acknowledged, each with how often it has been delivered.
    pub acknowledged: Vec<(u64, u32)>,
}

impl Progress {
    pub fn at(offset: u64) -> Self {
        Self { offset, ..Self::default() }
    }

    /// The offset that clients are told. It passes popped messages at once, unless they are ordered.
    pub fn resume_offset(&self) -> u64 {
        // Format 1 has no `ordered`.
        let first = || self.in_flight.iter().next().filter(|(_, entry)| entry.is_ordered());
        self.ordered
            .as_ref()
            .map_or_else(|| first().map_or(self.offset, |(at, _)| at), |batch| batch.from)
    }

    /// The same, unless it was deleted.
    pub fn placed_offset(&self) -> Option<u64> {
        (!self.is_unplaced).then(|| self.resume_offset())
    }

    /// What was popped still comes back, and an ordered batch still blocks its queue.
    pub fn move_to(&mut self, offset: u64) {
        (self.offset, self.is_unplaced) = (offset, false);
        self.ordered.iter_mut().for_each(|batch| batch.from = offset);
    }

    pub fn has_ordered_batch(&self) -> bool {
        self.ordered.is_some()
            || self.in_flight.iter().next().is_some_and(|(_, entry)| entry.is_ordered())
    }

    /// Of the last ordered pop: the offsets that are done, each with how often it was delivered.
    pub fn acknowledged_in_order(&self) -> &[(u64, u32)] {
        self.ordered.as_ref().map_or(&self.last_batch, |batch| &batch.acknowledged)
    }

    /// What was open of the batch is read again, as if for the first time.
    pub fn forget_order(&mut self) {
        self.offset = self.ordered.as_ref().map_or(self.offset, |batch| batch.from);
        self.in_flight.retain(|_, entry| !entry.is_ordered());
        (self.ordered, self.last_batch) = (None, Vec::new());
    }

    /// The group is done with every message below this.
    pub fn committed(&self) -> u64 {
        self.in_flight.iter().next().map_or(self.offset, |(offset, _)| offset.min(self.offset))
    }
}

impl ConsumerOffsets {
    pub fn get(&self, group: &str, topic: &str, queue_id: u32) -> Option<&Progress> {
        Some(self.by_group.get(group)?.get(topic)?.get(&queue_id)?)
    }

    /// The progress to change, at offset 0 if there was none. Both names must be legal.
    pub fn entry(&mut self, group: &Name, topic: &Name, queue_id: u32) -> &mut Progress {
        self.unsaved.insert((group.clone(), topic.clone(), queue_id));
        self.queues_mut(group, topic).entry(queue_id).or_default()
    }

    fn queues_mut(&mut self, group: &Name, topic: &Name) -> &mut ByQueue {
        let topics = self.by_group.entry(group.clone()).or_default();
        topics.entry(topic.clone()).or_insert_with(|| {
            self.groups_by_topic.entry(topic.clone()).or_default().insert(group.clone());
            BTreeMap::new()
        })
    }

    fn get_mut(&mut self, group: &str, topic: &str, queue_id: u32) -> Option<&mut Progress> {
        Some(self.by_group.get_mut(group)?.get_mut(topic)?.get_mut(&queue_id)?)
    }

    /// Topic, queue and progress, for everything that `group` has read.
    pub fn of_group(&self, group: &str) -> impl Iterator<Item = (&Name, u32, &Progress)> + use<'_> {
        let topics = self.by_group.get(group).into_iter().flatten();
        topics.flat_map(|(topic, queues)| {
            queues.iter().map(move |(id, progress)| (topic, *id, &**progress))
        })
    }

    pub fn groups_of_topic(&self, topic: &str) -> impl Iterator<Item = &Name> {
        self.groups_by_topic.get(topic).into_iter().flatten()
    }

    /// The queues of the lite topics of `parent` that any group has read.
    pub fn lite_queues(&self, parent: &str) -> impl Iterator<Item = &Name> + use<'_> {
        names::lite_entries(&self.groups_by_topic, parent).map(|(queue, _)| queue)
    }

    /// The same for one group.
    pub fn lite_queues_of(
        &self,
        group: &str,
        parent: &str,
    ) -> impl Iterator<Item = &Name> + use<'_> {
        let entries = self.by_group.get(group).map(|topics| names::lite_entries(topics, parent));
        entries.into_iter().flatten().map(|(queue, _)| queue)
    }

    /// The ids of the queues of `topic` that `group` has read.
    pub fn queues(&self, group: &str, topic: &str) -> impl Iterator<Item = u32> {
        let queues = self.by_group.get(group).and_then(|topics| topics.get(topic));
        queues.into_iter().flat_map(|queues| queues.keys().copied())
    }

    /// Group, topic, queue and progress.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Name, u32, &Progress)> {
        self.by_group.keys().flat_map(|group| {
            self.of_group(group).map(move |(topic, id, progress)| (group, topic, id, progress))
        })
    }

    pub(crate) fn remove(&mut self, group: &Name, topic: &Name) {
        let Some(topics) = self.by_group.get_mut(group) else { return };
        let queues = topics.remove(topic).into_iter().flat_map(BTreeMap::into_keys);
        self.unsaved.extend(queues.map(|id| (group.clone(), topic.clone(), id)));
        if topics.is_empty() {
            self.by_group.remove(group);
        }
        if let Some(groups) = self.groups_by_topic.get_mut(topic)
            && groups.remove(group)
            && groups.is_empty()
        {
            self.groups_by_topic.remove(topic);
        }
    }

    pub fn topics_of_group(&self, group: &str) -> impl Iterator<Item = &Name> {
        self.by_group.get(group).into_iter().flat_map(BTreeMap::keys)
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// Group, topic and queue of what the next batch will have.
    pub fn unsaved(&self) -> impl Iterator<Item = &(Name, Name, u32)> {
        self.unsaved.iter()
    }

    /// What changed since the last call.
    pub fn take_changes(&mut self) -> Unsaved {
        let places = std::mem::take(&mut self.unsaved).into_iter();
        let change = |place: Place| match self.get_mut(&place.0, &place.1, place.2) {
            Some(progress) => {
                let in_flight = std::mem::take(&mut progress.in_flight);
                let rest = progress.clone();
                progress.in_flight = in_flight;
                (place, Some(rest), progress.in_flight.take_changes())
            }
            None => (place, None, InFlightSet::default().take_changes()),
        };
        Unsaved(places.map(change).collect())
    }

    /// Has what could not be written saved with the next changes.
    pub fn put_back(&mut self, unsaved: Unsaved) {
        for (place, _, pages) in unsaved.0 {
            if let Some(progress) = self.get_mut(&place.0, &place.1, place.2) {
                progress.in_flight.put_back(pages);
            }
            self.unsaved.insert(place);
        }
    }

    /// For a broker that has no disk.
    pub fn forget_changes(&mut self) {
        self.unsaved.clear();
    }

    /// A batch that has these offsets take the place of all stored ones.
    pub fn take_all(&mut self) -> Batch {
        let mut batch = Key::ALL_OFFSETS.map(|prefix| (prefix.into(), None)).to_vec();
        batch.extend(self.take_changes().batch());
        batch
    }

    pub(crate) fn restore(
        &mut self,
        group: &str,
        topic: &str,
        queue_id: u32,
        mut progress: Progress,
    ) {
        // Format 1 has the popped messages in this value. They move to pages with its next change.
        if progress.in_flight.is_empty() {
            progress.in_flight.take_changes();
        }
        self.queues_mut(&group.into(), &topic.into()).insert(queue_id, Box::new(progress));
    }

    /// A page whose offset has been deleted means nothing.
    pub(crate) fn restore_page(&mut self, group: &str, topic: &str, queue_id: u32, page: Page) {
        if let Some(progress) = self.get_mut(group, topic, queue_id) {
            progress.in_flight.restore(page);
        }
    }
}

impl Unsaved {
    pub fn batch(&self) -> Batch {
        let mut batch = Batch::new();
        for &((ref group, ref topic, queue_id), ref progress, ref changes) in &self.0 {
            let key = |page| Key::Popped { group, topic, queue_id, page };
            batch.push(Key::Offset { group, topic, queue_id }.entry(progress.as_ref()));
            if changes.is_whole {
                batch.push((key(None).to_string(), None));
            }
            for (number, page) in &changes.pages {
                batch.push(key(Some(*number)).entry(Some(page).filter(|page| !page.is_empty())));
            }
        }
        batch
    }
}
