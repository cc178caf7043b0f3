//! What outlasts a deletion on a strict broker. RocketMQ keeps timers, half messages and the
//! deadlines of popped messages apart from their topic and group, so they meet the next of that name.

use std::collections::BTreeSet;

use minimq_broker_meta::{Change, InFlight, Progress};
use minimq_model::{Millis, Name, Position, StoredMessage, names};
use minimq_store::{Hold, Write};

use super::filter::Reading;
use super::transaction::OpenTransaction;
use crate::account::ledger::QueueKey;
use crate::{Error, Leniency, PopRequest, Result, State};

/// RocketMQ looks for a popped message some seconds after its deadline.
const REVIVAL_LAG: Millis = 5_000;

#[derive(Default)]
pub(crate) struct Leftovers {
    held: Vec<(StoredMessage, Wait)>,
    popped: Vec<(QueueKey, Progress)>,
    orphaned_retries: Vec<(Name, OrphanedRetries)>,
    unplaced_retries: Vec<Name>,
    pulled: Vec<(QueueKey, u64)>,
}

/// The redeliveries that RocketMQ keeps for a group after their topic is deleted.
pub(crate) struct OrphanedRetries {
    pub group: Name,
    pub count: u64,
}

enum Wait {
    Timer { due: Millis },
    Transaction(OpenTransaction),
}

impl State {
    /// The topics that a change deletes, and those that it deletes once more: leftovers may have
    /// reached them meanwhile.
    pub(crate) fn emptied_topics<'a>(&self, change: &'a Change) -> BTreeSet<&'a Name> {
        let again = change.topics_losing_offsets().filter(|topic| {
            self.strict && self.live.deleted_topics.contains(*topic) && !self.has_topic(topic)
        });
        change.deleted_topics().chain(again).collect()
    }

    /// To be taken before the change is applied.
    pub(crate) fn leftovers(&mut self, change: &Change, now: Millis) -> Leftovers {
        self.sweep(now);
        for (group, _) in change.groups().filter(|(_, config)| config.is_none()) {
            self.schedule_sweeps(&self.popped_by(group), now);
        }
        for (topic, config) in change.topics() {
            let counts = config.zip(self.find_topic(topic));
            if counts.is_some_and(|(new, old)| new.read_queue_nums < old.read_queue_nums) {
                self.schedule_sweeps(&self.popped_from(topic, now), now);
            }
        }
        let mut leftovers = Leftovers::default();
        for group in change.groups_losing_offsets() {
            leftovers.unplaced_retries.extend(self.orphaned_views_of(group).cloned());
            let popped = self.popped_by(group);
            if !popped.is_empty() && !self.lenient(Leniency::CleanDeletion, group) {
                leftovers.popped.extend(popped);
                let topics = self.metadata().offsets.topics_of_group(group);
                let views = topics.map(|topic| names::pop_retry_topic(group, topic));
                leftovers.unplaced_retries.extend(views.filter(|view| self.shows_retries(view)));
            }
        }
        let deleted = self.emptied_topics(change);
        for topic in &deleted {
            let popped = self.popped_from(topic, now);
            if !popped.is_empty() && !self.lenient(Leniency::CleanDeletion, topic) {
                self.schedule_sweeps(&popped, now);
                leftovers.popped.extend(popped);
            }
            let orphaned = self.retries_orphaned_by(topic, now);
            if !orphaned.is_empty() && !self.lenient(Leniency::CleanDeletion, topic) {
                let views = orphaned.iter().map(|(view, _)| view);
                let unplaced = views.filter(|view| self.live.unplaced_retries.contains(*view));
                leftovers.unplaced_retries.extend(unplaced.cloned());
                leftovers.orphaned_retries.extend(orphaned);
            }
            if self.strict {
                leftovers.pulled.extend(self.pulled_without_offset(topic));
            }
        }
        for topic in change.topics_losing_offsets() {
            self.live.orphaned_retries.remove(topic);
            self.live.unplaced_retries.remove(topic);
        }
        let held = self.log().held().take_while(|_| !deleted.is_empty());
        for held in Vec::from_iter(held.filter(|held| deleted.contains(&held.topic)).cloned()) {
            if !self.lenient(Leniency::CleanDeletion, &held.topic) {
                let wait = match held.hold {
                    Hold::Timer { due } => Some(Wait::Timer { due }),
                    Hold::Transaction => {
                        self.stored.transactions.get(&held.position).cloned().map(Wait::Transaction)
                    }
                };
                leftovers.held.extend(self.load(held.position).ok().zip(wait));
            }
        }
        leftovers
    }

    /// What has come back goes with the topic. The rest will bring back whatever has its offset.
    fn popped_from(&self, topic: &Name, now: Millis) -> Vec<(QueueKey, Progress)> {
        let mut popped = Vec::new();
        for group in self.metadata().offsets.groups_of_topic(topic) {
            for (queue_id, progress) in self.progress_by_queue(group, topic) {
                let mut left = unplaced(progress);
                left.in_flight.retain(|_, entry| {
                    entry.is_ordered()
                        || entry.retry_offset.is_none() && !self.has_returned(entry, now)
                });
                popped.push(((group.clone(), topic.clone(), queue_id), left));
            }
        }
        popped.retain(|(_, left)| is_of_use(left));
        popped
    }

    /// RocketMQ finds a topic's redeliveries by the groups that have an offset in it.
    fn retries_orphaned_by(&self, topic: &Name, now: Millis) -> Vec<(Name, OrphanedRetries)> {
        let groups = self.metadata().offsets.groups_of_topic(topic);
        let orphaned = groups.filter(|group| self.lacks_offsets(group, topic)).map(|group| {
            let count = self.waiting_redeliveries(group, topic, now) as u64;
            (names::pop_retry_topic(group, topic), OrphanedRetries { group: group.clone(), count })
        });
        orphaned.filter(|(_, retries)| retries.count > 0).collect()
    }

    /// It finds where their last pulls ended in the same way. That shows in their progress alone.
    fn pulled_without_offset(&self, topic: &Name) -> impl Iterator<Item = (QueueKey, u64)> {
        let queues = self.live.cursors.keys_of_topic(topic).into_iter();
        queues
            .filter(|(group, topic, _)| self.lacks_offsets(group, topic))
            .filter_map(|queue| self.live.cursors.get(&queue).map(|cursor| (queue, cursor.pulled)))
            .filter(|(_, pulled)| *pulled > 0)
    }

    pub(crate) fn lacks_offsets(&self, group: &str, topic: &str) -> bool {
        self.progress_by_queue(group, topic).all(|(_, progress)| progress.is_unplaced)
    }

    pub(crate) fn orphaned_views_of(&self, group: &str) -> impl Iterator<Item = &Name> {
        let orphaned = self.live.orphaned_retries.iter();
        orphaned.filter(move |(_, retries)| *retries.group == *group).map(|(view, _)| view)
    }

    /// Their messages are gone here, so the pop that would get them is refused.
    pub(super) fn check_no_orphaned_retries(&self, request: &PopRequest) -> Result<()> {
        let (orphaned, PopRequest { group, topic, .. }) = (&self.live.orphaned_retries, request);
        if request.ordered || orphaned.is_empty() {
            return Ok(());
        }
        match orphaned.get_key_value(&names::pop_retry_topic(group, topic)) {
            Some((retries, _)) => Err(Error::InvalidRequest(format!(
                "RocketMQ would give this pop messages from before {topic} was deleted, as group \
                 {group} had no offset in it then; delete the topic {retries} too"
            ))),
            None => Ok(()),
        }
    }

    /// A pop that reads the redeliveries gives its group an offset for them. An ordered one does not.
    pub(super) fn place_retries(&mut self, PopRequest { group, topic, ordered, .. }: &PopRequest) {
        if !ordered && !self.live.unplaced_retries.is_empty() {
            self.live.unplaced_retries.remove(&names::pop_retry_topic(group, topic));
        }
    }

    /// A group that loses its offsets also reads all of its redeliveries again.
    fn popped_by(&self, group: &Name) -> Vec<(QueueKey, Progress)> {
        let mut popped = Vec::new();
        for (topic, queue_id, progress) in self.metadata().offsets.of_group(group) {
            let (queue, mut left) =
                (Reading { group, topic, queue_id, client: None }, unplaced(progress));
            let book = self.ledger.get(queue);
            for (retry_offset, past) in book.into_iter().flat_map(|book| &book.redeliveries) {
                // Long ago, and in their old order.
                let at = retry_offset.cast_signed();
                let entry = InFlight {
                    attempts: past.earlier,
                    visible_at: at,
                    first_popped_at: past.first_popped_at,
                    receipt: at,
                    is_revived: true,
                    ..InFlight::default()
                };
                left.in_flight.insert(past.offset, entry);
            }
            popped.push((queue.key(), left));
        }
        popped.retain(|((_, topic, _), left)| is_of_use(left) && !names::is_light(topic));
        popped
    }

    /// The held messages are stored anew, since their records went with their topic.
    pub(crate) fn keep_leftovers(&mut self, leftovers: Leftovers, now: Millis) {
        let Leftovers { held, popped, orphaned_retries, unplaced_retries, pulled } = leftovers;
        self.live.orphaned_retries.extend(orphaned_retries);
        self.live.unplaced_retries.extend(unplaced_retries);
        for (queue, offset) in pulled {
            self.live.cursors.open(queue).pulled = offset;
        }
        for ((group, topic, queue_id), left) in popped {
            *self.stored.meta.offsets.entry(&group, &topic, queue_id) = left;
        }
        for (mut stored, wait) in held {
            let (hold, due) = match &wait {
                Wait::Timer { due } => (Hold::Timer { due: *due }, *due),
                Wait::Transaction(open) => (Hold::Transaction, open.due),
            };
            match (self.hold(&mut stored.message, stored.queue_id, hold, due, None, now), wait) {
                (Ok(placed), Wait::Transaction(open)) => {
                    let copy = placed[0].position;
                    self.stored.transactions.insert(copy, open);
                    self.live.moved_halves.insert(stored.position, (copy, stored.queue_offset));
                }
                (Ok(_), Wait::Timer { .. }) => {}
                (Err(error), _) => {
                    tracing::warn!("{}: a held message went with its topic: {error}", self.name)
                }
            }
        }
    }

    /// Where a half message is now, and if it has moved, the serial number that its producer knows.
    pub(super) fn follow_half_message(&self, mut position: Position) -> (Position, Option<u64>) {
        let mut first_serial = None;
        while let Some(&(copy, serial)) = self.live.moved_halves.get(&position) {
            (position, first_serial) = (copy, first_serial.or(Some(serial)));
        }
        (position, first_serial)
    }

    /// A timer that fires in a jump of the clock counts from when it was due.
    pub(super) fn drop_leftovers_before(&mut self, write: &Write) {
        let released = write.releases.and_then(|position| self.log().held_at(position));
        let at = match released.map(|held| held.hold) {
            Some(Hold::Timer { due }) => self.clock.to_wall(due).saturating_sub(REVIVAL_LAG),
            _ => write.now,
        };
        if let Some(first) = write.messages.first() {
            self.drop_lapsed_leftovers(&first.topic, at);
        }
    }

    /// Forgets the deadlines that have passed with no message at their offset. It must be called
    /// before the topic gets one.
    pub(super) fn drop_lapsed_leftovers(&mut self, topic: &Name, now: Millis) {
        if !self.strict || !self.live.deleted_topics.contains(topic) {
            return;
        }
        let mut lapsed = Vec::new();
        for group in self.metadata().offsets.groups_of_topic(topic) {
            for (queue_id, progress) in self.progress_by_queue(group, topic) {
                let end = self.log().range(topic, queue_id).max;
                let beyond = progress.in_flight.within(end..=u64::MAX);
                let over = beyond
                    .filter(|(_, entry)| !entry.is_ordered() && self.has_returned(entry, now));
                lapsed.extend(over.map(|(at, entry)| (group.clone(), queue_id, entry.id(at))));
            }
        }
        for (group, queue_id, id) in lapsed {
            self.stored.meta.offsets.entry(&group, topic, queue_id).in_flight.take(id);
        }
    }
}

fn unplaced(progress: &Progress) -> Progress {
    let Progress { in_flight, ordered, last_batch, last_receipt, .. } = progress.clone();
    Progress {
        in_flight,
        ordered,
        last_batch,
        last_receipt,
        is_unplaced: true,
        ..Progress::default()
    }
}

fn is_of_use(left: &Progress) -> bool {
    !left.in_flight.is_empty() || !left.last_batch.is_empty()
}
