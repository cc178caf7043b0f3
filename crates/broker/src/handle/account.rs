//! Bringing the account up to date, and reading it a little at a time.

use std::ops::Range;

use futures_util::future::join_all;
use minimq_model::{Message, Name, Position, StoredMessage, names, wall_clock};
use minimq_store::Record;

use super::{Broker, blocking};
use crate::account::ledger::Mark;
use crate::rules::filter::Reading;
use crate::{Brokers, Place, Result};

/// The records that have been stored since an earlier look.
pub struct News<R> {
    /// Oldest first.
    pub records: R,
    pub end: Position,
    /// Changes whenever records are purged.
    pub epoch: Position,
}

impl Broker {
    /// A `key` rules out most records that do not have it as their id, their tag or a key.
    /// `covers` is told whether a topic is an application's.
    pub fn news(
        &self,
        start: Position,
        covers: &dyn Fn(&str, bool) -> bool,
        key: Option<&str>,
    ) -> News<impl DoubleEndedIterator<Item = (Position, Record)> + use<>> {
        self.inspect(|state| {
            let end = state.log().end();
            let covers = |topic: &str| covers(topic, state.is_application_topic(topic));
            let records = (start < end).then(|| state.log().walk(start..end, &covers, key));
            News { records: records.into_iter().flatten(), end, epoch: state.live.purged_before }
        })
    }

    /// Where a record is now, and how far the log has to be read to find what it has led to.
    pub fn place_of(&self, stored: &StoredMessage) -> (Place, Position) {
        self.inspect(|state| (state.place_of(stored), state.log().end()))
    }

    /// Of these offsets in a queue, the runs whose fate for the group is `Finished`.
    pub fn finished(
        &self,
        group: &Name,
        topic: &Name,
        queue_id: u32,
        offsets: Range<u64>,
    ) -> Vec<Range<u64>> {
        self.inspect(|state| {
            state.finished(Reading { group, topic, queue_id, client: None }, offsets).collect()
        })
    }

    /// Gives a group a queued message again that it is done with.
    pub fn redeliver(&self, group: &Name, stored: &StoredMessage) -> Result<()> {
        self.apply(|state, now| state.redeliver(group, stored, now))
    }

    /// Whether a delivery of a queued message is still to come, or to be answered.
    pub fn is_underway(&self, group: &Name, stored: &StoredMessage) -> bool {
        self.inspect(|state| state.is_underway(group, stored, wall_clock()))
    }
}

impl Brokers {
    /// Has the push consumers of one group, or of all, commit now and not seconds later. Says
    /// whether any owed a commit.
    pub fn prompt_commits(&self, only: Option<&str>) -> bool {
        let mut has_prompted = false;
        for broker in self.iter() {
            let groups = broker.inspect(|state| {
                let groups = state.online_groups(only);
                groups.filter(|group| state.awaits_commit(group)).cloned().collect::<Vec<_>>()
            });
            for group in groups {
                broker.apply(|state, _| state.prompt_commits(&group));
                has_prompted = true;
            }
        }
        has_prompted
    }

    /// Asks the clients of one group, or of all, about what no commit will answer for. `None` if
    /// there is nothing to ask.
    pub fn ask_clients(
        &self,
        only: Option<&str>,
    ) -> Option<impl Future<Output = ()> + Send + use<>> {
        let mut asking = Vec::new();
        for broker in self.iter() {
            let questions: Vec<_> = broker.inspect(|state| {
                state.online_groups(only).flat_map(|group| state.questions(group)).collect()
            });
            asking.extend(
                questions.into_iter().map(|question| (self.clone(), broker.clone(), question)),
            );
        }
        let answers = asking.into_iter().map(|(brokers, broker, question)| async move {
            let ask = || {
                brokers.ask(
                    &question.peer,
                    (&question.group, &question.client),
                    question.needs_listeners,
                )
            };
            // Twice, as a message on its way from one thread to another may be missing from one.
            let answer = ask().await?.merged(ask().await?);
            broker.apply(|state, now| state.take_answer(&question, &answer, now));
            Some(())
        });
        (answers.len() > 0).then_some(async { drop(join_all(answers).await) })
    }

    /// A consumer may hand a message back by sending a copy to its retry topic, on any broker, and
    /// commits once that has succeeded. That commit must not count as finishing the original.
    pub fn account_for_copy(&self, copy: &Message) {
        let (Some(group), Some(id)) = (names::group_of_retry_topic(&copy.topic), copy.id()) else {
            return;
        };
        let group = Name::from(group);
        for broker in self.iter() {
            let (first, topics) = broker.inspect(|state| state.oldest_unanswered(&group));
            let Some(first) = first else { continue };
            let records = broker.inspect(|state| {
                // A light queue lists the records of any topic.
                let is_light = topics.iter().any(|topic| names::is_light(topic));
                state.log().walk(
                    first..u64::MAX,
                    &|topic| is_light || topics.contains(topic),
                    Some(id),
                )
            });
            let records: Vec<_> =
                blocking(|| records.filter_map(|(_, record)| record.load().ok()).collect());
            broker.apply(|state, _| {
                for stored in records.iter().filter(|stored| stored.message.id() == Some(id)) {
                    let stored = &*state.as_read_by(&group, stored);
                    let (queue, offset) = (Reading::of(&group, stored), stored.queue_offset);
                    let is_given = state
                        .ledger
                        .get(queue)
                        .is_some_and(|book| book.holder_of(offset).is_some());
                    if state.is_queued(stored)
                        && (is_given || state.popped(&group, stored).is_some())
                    {
                        state.ledger.open(queue).marks.note(offset..offset + 1, Mark::Failed);
                    }
                }
            });
        }
    }
}
