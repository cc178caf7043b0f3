//! Stored offsets: committing, where a new group starts, resets, and progress.

use std::collections::{BTreeMap, BTreeSet};

use minimq_broker_meta::Progress;
use minimq_model::{Millis, Name, names};
use minimq_store::QueueRange;

use super::filter::Reading;
use crate::account::ledger::Mark;
use crate::state::Wake;
use crate::{
    ConsumeStyle, Detail, Doubt, Error, Event, Happening, Leniency, Notice, Peer, PeerId, Result,
    Skip, State,
};

/// How far a queue has been handed out to a group since the broker started.
#[derive(Default)]
pub(crate) struct Cursor {
    next: u64,
    reader: Option<PeerId>,
    /// Where the last pull ended. Pops and resets leave it alone.
    pub pulled: u64,
    /// A reset that the pulling consumer does not know of yet. Its commits are ignored until then.
    pub reset_to: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetTarget {
    /// The first message stored at or after this time.
    Time(Millis),
    Offset(u64),
    End,
}

/// One group's place in one queue.
#[derive(Clone, Debug)]
pub struct QueueProgress {
    pub queue_id: u32,
    pub range: QueueRange,
    /// The group is done with every message below this.
    pub committed: Option<u64>,
    /// The messages below this have been handed out.
    pub delivered: u64,
    /// How many messages consumers have been given, and are not done with.
    pub in_flight: u64,
    /// Those, and the ones that are still to be handed out.
    pub lag: u64,
    /// When the message before `committed` was stored.
    pub last_stored_at: Option<Millis>,
    /// The connected client that read the queue last.
    pub reader: Option<PeerId>,
}

impl State {
    /// The topics that a group has offsets for, subscribes to, or is reading.
    pub fn topics_of_group(&self, group: &str) -> BTreeSet<Name> {
        let stored = self.stored.meta.offsets.topics_of_group(group);
        let stored = stored.filter(|topic| names::split_lite_queue(topic).is_none());
        let subscribed =
            self.consumer_group(group).into_iter().flat_map(|group| group.subscriptions.keys());
        let read = self.sessions_of(group).filter_map(|session| session.reads.get(group)).flatten();
        let parent = self.lite_parent(group).map(Name::from);
        stored.chain(subscribed).chain(read).cloned().chain(parent).collect()
    }

    /// The groups that have offsets for a topic, subscribe to it, or are reading it.
    pub fn groups_of_topic(&self, topic: &str) -> BTreeSet<Name> {
        let stored = self.stored.meta.offsets.groups_of_topic(topic);
        let subscribed =
            self.consumer_groups().filter(|(_, group)| group.subscriptions.contains_key(topic));
        let reading = self
            .sessions()
            .flat_map(|session| &session.reads)
            .filter(|(_, topics)| topics.contains(topic));
        let has_lite_topics = self.log().lite_topics(topic).next().is_some();
        let bound = self.metadata().groups.iter().take_while(|_| has_lite_topics);
        let bound = bound.filter(|config| config.lite_parent() == Some(topic));
        stored
            .chain(bound.map(|config| &config.group_name))
            .chain(subscribed.map(|(name, _)| name))
            .chain(reading.map(|(name, _)| name))
            .cloned()
            .collect()
    }

    /// One for each readable queue, or one for all lite topics; none for a missing topic.
    pub fn progress(&self, group: &Name, topic: &Name) -> Vec<QueueProgress> {
        let count = match self.find_topic(topic) {
            Some(_) if self.lite_parent(group) == Some(topic) => {
                return vec![self.lite_progress(group, topic)];
            }
            Some(config) => config.read_queue_nums,
            None => names::is_light(topic).into(),
        };
        (0..count).map(|queue_id| self.queue_progress(group, topic, queue_id)).collect()
    }

    pub(crate) fn queue_progress(
        &self,
        group: &Name,
        topic: &Name,
        queue_id: u32,
    ) -> QueueProgress {
        let stored = self.stored.meta.offsets.get(group, topic, queue_id);
        let cursor = self.live.cursors.get(&(group.clone(), topic.clone(), queue_id));
        let committed = stored.map(Progress::committed);
        let last = committed.and_then(|offset| offset.checked_sub(1));
        let range = self.log().range(topic, queue_id);
        let kept = |offset: u64| offset.clamp(range.min, range.max);
        let delivered = stored
            .map_or(0, |progress| progress.offset)
            .max(cursor.map_or(0, |cursor| cursor.next));
        let in_flight = match stored.map_or(0, |progress| progress.in_flight.len()) {
            // Broadcast consumers never report back.
            _ if self.broadcasts(group) => 0,
            0 => kept(delivered).saturating_sub(kept(committed.unwrap_or(0))),
            popped => popped as u64,
        };
        QueueProgress {
            queue_id,
            range,
            committed,
            delivered,
            in_flight,
            lag: range.max - kept(delivered) + in_flight,
            last_stored_at: last.and_then(|offset| self.stored_at(topic, queue_id, offset)),
            reader: cursor
                .and_then(|cursor| cursor.reader)
                .filter(|peer| self.live.sessions.contains_key(peer)),
        }
    }

    /// When the message at `offset` was stored, if it is still there.
    pub fn stored_at(&self, topic: &str, queue_id: u32, offset: u64) -> Option<Millis> {
        Some(self.log().slot_at(topic, queue_id, offset)?.stored_at)
    }

    /// Where a consumer goes on. `None` leaves that to its own start rule.
    pub(crate) fn resume_offset(
        &mut self,
        group: &Name,
        topic: &Name,
        queue_id: u32,
        guess: bool,
    ) -> Option<u64> {
        if let Some(offset) = self.shown_offset(group, topic, queue_id) {
            return Some(offset);
        }
        let range = self.log().range(topic, queue_id);
        if !guess || range.min != range.origin {
            return None;
        }
        // RocketMQ starts a new group at the first message while that is still in memory, whatever
        // the consumer's own rule says. On a laptop it always is.
        let pushes =
            self.consumer_group(group).is_some_and(|group| group.style != ConsumeStyle::Pull);
        (range.max > range.min || pushes && self.lenient(Leniency::StartOfEmptyQueue, group))
            .then_some(range.min)
    }

    pub(crate) fn commit_offset(
        &mut self,
        queue: Reading,
        offset: u64,
        peer: Option<PeerId>,
        now: Millis,
    ) -> Result<()> {
        let Reading { group, topic, .. } = queue;
        self.group(group)?;
        if !self.awaits_topic(group, topic) {
            // RocketMQ takes an offset for any queue, as for one that the topic no longer has.
            self.topic_or_light(topic)?;
            let client = self.client_id(peer);
            self.take_commit(Reading { client: client.as_ref(), ..queue }, offset, peer, now);
        }
        Ok(())
    }

    /// A client's word on how far it has come.
    pub(crate) fn take_commit(
        &mut self,
        queue: Reading,
        offset: u64,
        peer: Option<PeerId>,
        now: Millis,
    ) {
        if self.account_for_commit(queue, peer, offset) {
            self.store_offset(queue.group, queue.topic, queue.queue_id, offset, now);
        }
    }

    pub(super) fn store_offset(
        &mut self,
        group: &Name,
        topic: &Name,
        queue_id: u32,
        offset: u64,
        now: Millis,
    ) {
        let cursor = self.live.cursors.get(&(group.clone(), topic.clone(), queue_id));
        let range = self.log().range(topic, queue_id);
        let is_from_before_purge = range.origin > 0 && offset <= range.origin;
        let stored = self.stored.meta.offsets.get(group, topic, queue_id);
        if cursor.is_some_and(|cursor| cursor.reset_to.is_some())
            || !self.has_topic(topic) && !names::is_light(topic)
            || is_from_before_purge && stored.is_none()
            || stored.is_some_and(|progress| progress.placed_offset() == Some(offset))
        {
            return;
        }
        let queue = Reading { group, topic, queue_id, client: None };
        self.move_progress(queue, offset.max(range.origin), Happening::Committed, now);
    }

    /// As in RocketMQ, the target need not exist, and is not created. If the source has an offset in
    /// the topic, the target loses those of the queues where the source has none.
    pub(crate) fn copy_offsets(
        &mut self,
        source: &str,
        target: &Name,
        topic: &Name,
        now: Millis,
    ) -> Result<()> {
        names::check_group(target)?;
        let placed =
            |(queue_id, progress): (u32, &Progress)| Some((queue_id, progress.placed_offset()?));
        let copied = BTreeMap::from_iter(self.progress_by_queue(source, topic).filter_map(placed));
        if copied.is_empty() {
            return Ok(());
        }
        let lost = self.stored.meta.offsets.queues(target, topic);
        for queue_id in Vec::from_iter(lost.filter(|id| !copied.contains_key(id))) {
            let queue = Reading { group: target, topic, queue_id, client: None };
            if self.pending_reset(queue).is_none() {
                self.store_offset(target, topic, queue_id, 0, now);
                self.stored.meta.offsets.entry(target, topic, queue_id).is_unplaced = true;
            }
        }
        for (queue_id, offset) in copied {
            self.store_offset(target, topic, queue_id, offset, now);
        }
        Ok(())
    }

    fn move_progress(&mut self, queue: Reading, offset: u64, what: Happening, now: Millis) {
        let Reading { group, topic, queue_id, .. } = queue;
        let range = self.log().range(topic, queue_id);
        let progress = self.stored.meta.offsets.entry(group, topic, queue_id);
        let before = progress.committed();
        progress.move_to(offset);
        let committed = progress.committed();
        self.stop_renewing_passed(queue, offset, now);
        let subject = queue.subject(before.max(range.min)..committed.min(range.max));
        let detail = if what == Happening::Skipped { Detail::Reset } else { Detail::None };
        self.history.push(Event { at: now, subject, what, client: None, detail });
    }

    /// Moves a group in one queue of a topic, or in all. Returns the new offset of each.
    pub(crate) fn reset_offsets(
        &mut self,
        (group, topic): (&Name, &Name),
        queue_id: Option<u32>,
        target: OffsetTarget,
        now: Millis,
    ) -> Result<Vec<(u32, u64)>> {
        self.topic_or_light(topic)?;
        self.group(group)?;
        let offsets = self.target_offsets(topic, queue_id, target)?;
        for &(queue_id, offset) in &offsets {
            let queue = Reading { group, topic, queue_id, client: None };
            self.move_group(queue, offset, now);
            // On RocketMQ the next pop does that, unless a pull learns of the reset first.
            if self.has_order(queue) && self.lenient(Leniency::ResetBeatsCommit, group) {
                self.forget_order(queue);
            }
            let key = (group.clone(), topic.clone(), queue_id);
            let cursor = self.live.cursors.open(key);
            (cursor.next, cursor.reset_to) = (offset, Some(offset));
        }
        self.effects.wakes.push(Wake::Topic(topic.clone()));
        tracing::info!(
            "{}: reset the offsets of group {group} in {topic} to {target:?}",
            self.name
        );
        Ok(offsets)
    }

    pub(crate) fn move_group(&mut self, queue: Reading, offset: u64, now: Millis) {
        self.account_for_reset(queue, offset);
        self.move_progress(queue, offset, Happening::Skipped, now);
    }

    pub(super) fn has_order(&self, queue: Reading) -> bool {
        let progress = self.stored.meta.offsets.get(queue.group, queue.topic, queue.queue_id);
        progress
            .is_some_and(|progress| progress.has_ordered_batch() || !progress.last_batch.is_empty())
    }

    /// Frees a queue that an ordered batch blocks, and forgets the batch's attempts.
    pub(super) fn forget_order(&mut self, queue: Reading) {
        if self.has_order(queue) {
            self.stored.meta.offsets.entry(queue.group, queue.topic, queue.queue_id).forget_order();
        }
    }

    fn account_for_reset(&mut self, queue: Reading, offset: u64) {
        let stored = self.stored.meta.offsets.get(queue.group, queue.topic, queue.queue_id);
        let book = self.ledger.open(queue);
        book.let_all_go();
        for (popped, _) in stored.into_iter().flat_map(|progress| progress.in_flight.iter()) {
            book.marks.note(popped..popped + 1, Mark::Unknown(Doubt::Unanswered));
        }
        book.marks
            .note(stored.map_or(0, |progress| progress.offset)..offset, Mark::Skipped(Skip::Reset));
        book.marks.forgive(offset..u64::MAX);
        book.handed_back.retain(|id| {
            let entry = stored.and_then(|progress| progress.in_flight.find(*id));
            entry.is_some_and(|entry| !entry.is_ordered())
        });
        book.owed.clear();
    }

    /// The older way to reset: the consumers are told, and commit the offsets themselves.
    /// Without `force`, no offset moves forward.
    pub(crate) fn ask_to_reset(
        &mut self,
        group: &Name,
        topic: &Name,
        target: OffsetTarget,
        force: bool,
    ) -> Result<Vec<(u32, u64)>> {
        let mut offsets = self.target_offsets(topic, None, target)?;
        if offsets.iter().any(|(id, _)| self.shown_offset(group, topic, *id).is_none()) {
            return Err(Error::OffsetsMissing { group: group.clone(), topic: topic.clone() });
        }
        for (queue_id, offset) in offsets.iter_mut().filter(|_| !force) {
            let stored = self.stored.meta.offsets.get(group, topic, *queue_id);
            *offset = stored.map_or(*offset, |stored| stored.resume_offset().min(*offset));
        }
        let members =
            &self.live.groups.get(group).ok_or_else(|| Error::GroupOffline(group.clone()))?.members;
        let timestamp = if let OffsetTarget::Time(time) = target { time } else { -1 };
        let notice = Notice::ResetOffsets {
            group: group.clone(),
            topic: topic.clone(),
            timestamp,
            offsets: offsets.clone(),
        };
        self.effects
            .notices
            .extend(members.values().map(|member| (member.peer.clone(), notice.clone())));
        for &(queue_id, offset) in &offsets {
            self.account_for_reset(Reading { group, topic, queue_id, client: None }, offset);
        }
        Ok(offsets)
    }

    fn target_offsets(
        &self,
        topic: &Name,
        queue_id: Option<u32>,
        target: OffsetTarget,
    ) -> Result<Vec<(u32, u64)>> {
        let count = self.topic_or_light(topic)?.read_queue_nums;
        let queues = match queue_id {
            Some(queue_id) if queue_id >= count => {
                return Err(Error::QueueNotFound { topic: topic.clone(), queue_id, count });
            }
            Some(queue_id) => queue_id..queue_id + 1,
            None => 0..count,
        };
        let offset_in = |queue_id| {
            let range = self.log().range(topic, queue_id);
            match target {
                OffsetTarget::Time(time) => Ok(self.log().offset_at_time(topic, queue_id, time)),
                OffsetTarget::End => Ok(range.max),
                OffsetTarget::Offset(offset) if (range.min..=range.max).contains(&offset) => {
                    Ok(offset)
                }
                OffsetTarget::Offset(offset) => {
                    Err(Error::OffsetOutOfRange { topic: topic.clone(), queue_id, offset })
                }
            }
        };
        queues.map(|queue_id| Ok((queue_id, offset_in(queue_id)?))).collect()
    }

    pub(crate) fn move_cursor(
        &mut self,
        queue: Reading,
        reader: Option<&Peer>,
        next: u64,
        is_pulled: bool,
    ) {
        let key = queue.key();
        let reader = reader.map(|peer| peer.id);
        let cursor = self.live.cursors.open(key);
        let pulled = if is_pulled { next } else { cursor.pulled };
        *cursor = Cursor { next, reader, pulled, reset_to: None };
    }

    pub(crate) fn pending_reset(&self, queue: Reading) -> Option<u64> {
        self.live.cursors.get(&queue.key())?.reset_to
    }

    pub(crate) fn take_pending_reset(&mut self, queue: Reading) -> Option<u64> {
        self.live.cursors.get_mut(&queue.key())?.reset_to.take()
    }

    /// Takes back what a client was handed, once it is gone. A reset that it has missed awaits the
    /// next.
    pub(crate) fn rewind_cursors(&mut self, group: &Name, peer: PeerId) {
        let cursors = self.live.cursors.of_group_mut(group);
        for cursor in cursors.filter(|cursor| cursor.reader == Some(peer)) {
            (cursor.next, cursor.reader) = (cursor.reset_to.unwrap_or(0), None);
        }
    }
}
