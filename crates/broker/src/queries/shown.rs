//! Offsets as RocketMQ's clients see them. That includes the topics of its machinery, which minimq
//! keeps nothing in: they show counts, and cannot be read.

use std::collections::BTreeSet;

use minimq_model::{Name, TopicConfig, names, wall_clock};
use minimq_store::QueueRange;

use crate::rules::filter::Reading;
use crate::{Broker, Leniency, Result, State};

/// The topic in which a group sees the popped messages of another come back.
struct PopRetries<'a> {
    group: &'a str,
    taken: u64,
    end: u64,
}

impl State {
    fn pop_retries<'a>(&self, view: &'a str) -> Option<PopRetries<'a>> {
        let names = names::group_of_retry_topic(view).filter(|_| !self.has_topic(view))?;
        names.match_indices('_').find_map(|(at, _)| {
            let (group, topic, now) = (&names[..at], &names[at + 1..], wall_clock());
            let taken = self.progress_by_queue(group, topic).map(|(_, it)| it.retries_taken).sum();
            let waiting = self.waiting_redeliveries(group, topic, now) as u64;
            let orphaned = self.live.orphaned_retries.get(view).filter(|it| *it.group == *group);
            Some(PopRetries {
                group,
                taken,
                end: taken + waiting + orphaned.map_or(0, |it| it.count),
            })
            .filter(|retries| retries.end > 0)
        })
    }

    pub(crate) fn shows_retries(&self, view: &str) -> bool {
        self.pop_retries(view).is_some()
    }

    /// Only if its group has an offset there.
    fn placed_retries<'a>(&self, view: &'a str) -> Option<PopRetries<'a>> {
        self.pop_retries(view).filter(|_| !self.live.unplaced_retries.contains(view))
    }

    pub(crate) fn shown_offset(&self, group: &str, topic: &str, queue_id: u32) -> Option<u64> {
        match self.metadata().offsets.get(group, topic, queue_id) {
            Some(progress) => progress.placed_offset(),
            None => self
                .placed_retries(topic)
                .filter(|retries| retries.group == group && queue_id == 0)
                .map(|retries| retries.taken),
        }
    }
}

impl Broker {
    pub fn shown_topic(&self, topic: &str) -> Result<TopicConfig> {
        let state = self.state();
        match state.pop_retries(topic) {
            Some(_) => Ok(TopicConfig::new(topic, 1)),
            None => Ok(state.topic_or_light(topic)?.into_owned()),
        }
    }

    pub fn shown_range(&self, topic: &str, queue_id: u32) -> QueueRange {
        let state = self.state();
        let retries = state.pop_retries(topic).filter(|_| queue_id == 0).map(|retries| retries.end);
        match retries.or_else(|| state.stats.held(topic, queue_id)) {
            Some(max) => QueueRange { origin: 0, min: 0, max },
            None => state.log().range(topic, queue_id),
        }
    }

    /// That of a group that pops is past the messages that it has in flight.
    pub fn shown_offset(&self, group: &str, topic: &str, queue_id: u32) -> Option<u64> {
        self.state().shown_offset(group, topic, queue_id)
    }

    /// Where the group's last pull ended.
    pub fn pulled_offset(&self, group: &Name, topic: &Name, queue_id: u32) -> u64 {
        let queue = (group.clone(), topic.clone(), queue_id);
        self.state().live.cursors.get(&queue).map_or(0, |cursor| cursor.pulled)
    }

    /// The topics that a group has a [`Broker::shown_offset`] in.
    pub fn shown_topics(&self, group: &str) -> BTreeSet<Name> {
        let state = self.state();
        let orphaned = state.orphaned_views_of(group);
        let mut topics = BTreeSet::from_iter(
            orphaned.filter(|view| state.placed_retries(view).is_some()).cloned(),
        );
        for (topic, _, progress) in state.metadata().offsets.of_group(group) {
            let view = names::pop_retry_topic(group, topic);
            topics.extend(state.placed_retries(&view).is_some().then_some(view));
            topics.extend((!progress.is_unplaced).then(|| topic.clone()));
        }
        topics
    }

    /// The groups that have a [`Broker::shown_offset`] in a topic, or are listed as its subscribers.
    pub fn shown_groups(&self, topic: &str) -> BTreeSet<Name> {
        let state = self.state();
        let stored = state.metadata().offsets.groups_of_topic(topic);
        let stored = stored.filter(|group| !state.lacks_offsets(group, topic));
        let subscribed =
            state.consumer_groups().filter(|online| online.1.subscriptions.contains_key(topic));
        let listed = state.live.listed_subscriptions.range((Name::from(topic), Name::from(""))..);
        let listed = listed.take_while(|(of, _)| **of == *topic).map(|(_, group)| group);
        let groups = stored.chain(subscribed.map(|(name, _)| name)).chain(listed).cloned();
        groups.chain(state.placed_retries(topic).map(|retries| retries.group.into())).collect()
    }

    /// Of a group that is online, RocketMQ shows only the topics that it subscribes to or has read.
    pub fn shows_progress(&self, group: &str, topic: &str) -> bool {
        let state = self.state();
        let subscriptions = state.consumer_group(group).map(|group| &group.subscriptions);
        subscriptions.is_none_or(|all| all.is_empty() || all.contains_key(topic))
            || state.readers(group, topic).next().is_some()
            || state.pop_retries(topic).is_some_and(|retries| retries.group == group)
    }

    /// The queue and offset of the message of `topic` whose redelivery clients know by `offset`,
    /// unless that is forgotten.
    pub fn origin_of_retry(
        &self,
        group: &Name,
        topic: &Name,
        offset: u64,
    ) -> Result<Option<(u32, u64)>> {
        let origin = self.known_origin(group, topic, offset);
        if origin.is_none()
            && let Err(gone) = self.shown_topic(&names::pop_retry_topic(group, topic))
            && !self.lenient(Leniency::CleanDeletion, topic)
        {
            return Err(gone);
        }
        Ok(origin)
    }

    fn known_origin(&self, group: &Name, topic: &Name, offset: u64) -> Option<(u32, u64)> {
        let state = self.state();
        state.progress_by_queue(group, topic).find_map(|(queue_id, progress)| {
            let settled = || {
                let book = state.ledger.get(Reading { group, topic, queue_id, client: None })?;
                Some(book.redeliveries.get(&offset)?.offset)
            };
            Some((queue_id, progress.in_flight.offset_of_retry(offset).or_else(settled)?))
        })
    }
}
