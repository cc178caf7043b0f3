//! What each group has done with each message, as runs of offsets.
//!
//! A group's stored offset cannot say that: it also passes what was skipped, filtered out, or
//! dropped by the client.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use minimq_broker_meta::DeliveryId;
use minimq_filter::Filter;
use minimq_model::{Millis, Name};
use rangemap::RangeMap;

use super::custody::Echo;
use super::hands::Hand;
use crate::readings::Readings;
use crate::rules::filter::Reading;
use crate::{PeerId, State};

/// For each group and queue. A group that finishes everything needs one.
const MAX_RUNS: usize = 16_384;
/// How many runs of finished messages are saved with an offset, which happens twice a second.
const SAVED_RUNS: usize = 16;
const MAX_REDELIVERIES: usize = 1_024;

/// Group, topic and queue.
pub(crate) type QueueKey = (Name, Name, u32);

#[derive(Default)]
pub(crate) struct Ledger(Readings<Book>);

/// One group in one queue.
#[derive(Default)]
pub(crate) struct Book {
    pub marks: Marks,
    /// What each pulling client has been given.
    pub hands: Vec<Hand>,
    /// Popped messages whose consumer has asked for a retry.
    pub handed_back: BTreeSet<DeliveryId>,
    /// Messages to be pulled once more, by this client or by any.
    pub owed: BTreeSet<(u64, Option<PeerId>)>,
    /// Popped messages that went out twice, and await their second answer.
    pub echoes: BTreeMap<u64, Echo>,
    /// The latest popped messages that have come back, by their retry offsets.
    pub redeliveries: BTreeMap<u64, Redelivery>,
}

/// Stands for RocketMQ's copy of a message that has come back, which outlasts its delivery.
#[derive(Clone, Copy)]
pub(crate) struct Redelivery {
    pub offset: u64,
    /// How often the message was delivered before.
    pub earlier: u32,
    pub first_popped_at: Option<Millis>,
}

impl Book {
    pub fn note_redelivery(&mut self, retry_offset: u64, redelivery: Redelivery) {
        self.redeliveries.insert(retry_offset, redelivery);
        if self.redeliveries.len() > MAX_REDELIVERIES {
            self.redeliveries.pop_first();
        }
    }
}

#[derive(Default)]
pub(crate) struct Marks(RangeMap<u64, Mark>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Finished(Proof),
    /// A retry or a dead letter took its place.
    Failed,
    Unknown(Doubt),
    Filtered(Filter),
    /// The group's filter passed it, and that of the member who got it does not.
    Dropped(Name, Filter),
    Skipped(Skip),
}

/// How it is known that a consumer has finished a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// The client that was given it has committed an offset past it, and asked for no retry.
    Committed,
    Acknowledged,
    /// Asked what it still has, a broadcast consumer did not name it.
    Reported,
    /// One of these, before a restart or a snapshot.
    Saved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Its client lost the queue, sought past it or had its offset reset, before it had answered.
    Unanswered,
    /// It went to a client that had not said who it is, and some members' filters reject it.
    UnknownMember,
    /// A Remoting listener that pops has acknowledged it after its last retry.
    PastRetries,
    /// A listener has pulled it from a light queue. Its client commits the offsets that the records
    /// have in their own queues, which say nothing of this one.
    HomeOffsets,
    /// It is from before a restart or a snapshot, or has had to make room.
    Forgotten,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    LateStart,
    Reset,
    /// A consumer chose an offset past it.
    Sought,
}

impl Mark {
    /// A mark gives way to one of at least its rank, unless it is an answer.
    fn rank(&self) -> u8 {
        match self {
            Self::Finished(_) | Self::Failed => Self::ANSWER,
            Self::Unknown(_) => 2,
            Self::Filtered(_) | Self::Dropped(..) => 1,
            Self::Skipped(_) => 0,
        }
    }

    const ANSWER: u8 = 3;
}

impl Marks {
    pub fn get(&self, offset: u64) -> Option<&Mark> {
        self.0.get(&offset)
    }

    pub fn within(
        &self,
        offsets: Range<u64>,
    ) -> impl DoubleEndedIterator<Item = (Range<u64>, &Mark)> {
        let Range { start, end } = offsets;
        let clipped = self.0.overlapping(start..end.max(start));
        let clipped =
            clipped.map(move |(run, mark)| (run.start.max(start)..run.end.min(end), mark));
        clipped.filter(|(run, _)| !run.is_empty())
    }

    pub fn finished(&self, offsets: Range<u64>) -> impl DoubleEndedIterator<Item = Range<u64>> {
        self.within(offsets)
            .filter(|(_, mark)| matches!(mark, Mark::Finished(_)))
            .map(|(run, _)| run)
    }

    pub fn note(&mut self, offsets: Range<u64>, mark: Mark) {
        if offsets.is_empty() {
            return;
        }
        // An application that commits by itself may hand a message back afterwards.
        let is_disproved =
            |old: &Mark| mark == Mark::Failed && *old == Mark::Finished(Proof::Committed);
        let stays = |old: &Mark| {
            old.rank() > mark.rank() || old.rank() == Mark::ANSWER && !is_disproved(old)
        };
        let kept = self.within(offsets.clone()).filter(|(_, old)| stays(old));
        let kept: Vec<_> = kept.map(|(run, old)| (run, old.clone())).collect();
        self.0.insert(offsets, mark);
        self.0.extend(kept);
        if self.0.len() > MAX_RUNS
            && let Some(middle) = self.0.iter().nth(MAX_RUNS / 2).map(|(run, _)| run.start)
        {
            self.0.insert(0..middle, Mark::Unknown(Doubt::Forgotten));
        }
    }

    /// Gives failed messages another chance.
    pub fn forgive(&mut self, offsets: Range<u64>) {
        let failed = self.within(offsets).filter(|(_, mark)| **mark == Mark::Failed);
        for run in failed.map(|(run, _)| run).collect::<Vec<_>>() {
            self.0.insert(run, Mark::Unknown(Doubt::Unanswered));
        }
    }
}

impl Ledger {
    pub fn get(&self, queue: Reading) -> Option<&Book> {
        self.0.get(&queue.key())
    }

    pub fn get_mut(&mut self, queue: Reading) -> Option<&mut Book> {
        self.0.get_mut(&queue.key())
    }

    pub fn open(&mut self, queue: Reading) -> &mut Book {
        self.0.open(queue.key())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&QueueKey, &Book)> {
        self.0.iter()
    }

    pub fn of_group(&self, group: &Name) -> impl Iterator<Item = (&QueueKey, &Book)> {
        self.0.of_group(group)
    }

    pub fn of_group_mut(&mut self, group: &Name) -> impl Iterator<Item = &mut Book> {
        self.0.of_group_mut(group)
    }

    pub fn forget_topic(&mut self, topic: &Name) {
        self.0.forget_topic(topic);
    }

    pub fn forget_group(&mut self, group: &Name) {
        self.0.forget_group(group);
    }
}

impl State {
    /// The newest runs of messages that the group has finished, oldest first.
    pub(crate) fn finished_runs(&self, queue: Reading, at_most: usize) -> Vec<Range<u64>> {
        let marks =
            self.ledger.get(queue).into_iter().flat_map(|book| book.marks.finished(0..u64::MAX));
        let mut runs: Vec<_> = marks.rev().take(at_most).collect();
        runs.reverse();
        runs
    }

    /// Puts what is finished beside the offsets that are about to be saved.
    pub(crate) fn save_ledger(&mut self) {
        let unsaved: Vec<_> = self.stored.meta.offsets.unsaved().cloned().collect();
        for key @ (group, topic, queue_id) in &unsaved {
            if self.stored.meta.offsets.get(group, topic, *queue_id).is_some() {
                let finished = self.finished_runs(key.into(), SAVED_RUNS);
                self.stored.meta.offsets.entry(group, topic, *queue_id).finished = finished;
            }
        }
    }

    pub(crate) fn restore_ledger(&mut self) {
        let mut overtaken = Vec::new();
        for (group, topic, queue_id, progress) in self.stored.meta.offsets.iter() {
            let queue = Reading { group, topic, queue_id, client: None };
            let end = self.stored.log.range(topic, queue_id).max;
            for run in &progress.finished {
                let finished = Mark::Finished(Proof::Saved);
                self.ledger.open(queue).marks.note(run.start..run.end.min(end), finished);
                overtaken.extend((run.end > end).then(|| queue.key()));
            }
        }
        // The log has lost its end, and new messages will get those offsets.
        for (group, topic, queue_id) in overtaken {
            self.stored.meta.offsets.entry(&group, &topic, queue_id).finished.clear();
        }
    }
}
