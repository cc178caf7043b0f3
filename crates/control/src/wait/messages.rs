//! Following the messages that a wait is about. Each look reads only the new records and events.

use std::collections::{BTreeMap, HashMap, HashSet};

use minimq_broker::{Broker, Event, Happening, State, Subject};
use minimq_model::{Millis, Name, Position, StoredMessage, names};

use super::Watch;
use crate::error::refusal;
use crate::types::{Condition, Message};
use crate::{Control, Result};

const MAX_REPORTED: usize = 1_000;

pub(super) struct Tracker {
    brokers: Vec<Seen>,
    /// By id, the latest copy that the group has sent back.
    failures: HashMap<String, Attempt>,
}

/// What has been read of one broker.
#[derive(Default)]
struct Seen {
    end: Position,
    events: u64,
    /// The matches of a wait that needs nothing more to happen to them.
    stored: Vec<Attempt>,
    /// The matches that a group is to consume, by topic, queue and offset.
    queued: BTreeMap<(Name, u32, u64), Candidate>,
}

/// One record of a message, in the order of storing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Attempt {
    stored_at: Millis,
    position: Position,
    retries: u32,
}

struct Candidate {
    id: String,
    attempt: Attempt,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Waiting,
    Delivered,
    /// The group's offset has passed it since it was delivered.
    Committed,
    /// It is older than the history, and the group's offset is past it.
    Presumed,
    Acknowledged,
}

impl Tracker {
    pub fn new(brokers: usize) -> Self {
        Self { brokers: (0..brokers).map(|_| Seen::default()).collect(), failures: HashMap::new() }
    }

    /// The index of the broker and the record of each match so far, oldest first.
    fn matches(&self) -> Vec<(Attempt, usize)> {
        let (mut matches, mut ids) = (Vec::new(), HashSet::new());
        for (index, seen) in self.brokers.iter().enumerate() {
            let consumed =
                seen.queued.values().filter(|it| self.is_consumed(it) && ids.insert(&it.id));
            let attempts = consumed.map(|it| it.attempt).chain(seen.stored.iter().copied());
            matches.extend(attempts.map(|attempt| (attempt, index)));
        }
        matches.sort();
        matches
    }

    /// The ids of the newest matches.
    pub fn counted_ids(&self, control: &Control) -> HashSet<String> {
        let id = |(attempt, index): &(Attempt, usize)| {
            let stored = control.brokers[*index].message_at(attempt.position).ok()?;
            stored.message.id().map(String::from)
        };
        self.matches().iter().rev().take(MAX_REPORTED * self.brokers.len()).filter_map(id).collect()
    }

    fn is_consumed(&self, candidate: &Candidate) -> bool {
        // An ordered consumer gives up by sending a copy, which leaves no event, and then commits.
        let failed =
            |copy: &Attempt| *copy > candidate.attempt && copy.retries > candidate.attempt.retries;
        match candidate.stage {
            Stage::Committed | Stage::Presumed => {
                !self.failures.get(&candidate.id).is_some_and(failed)
            }
            stage => stage == Stage::Acknowledged,
        }
    }
}

impl Watch {
    pub(super) fn check_messages(&mut self) -> Result<Result<Vec<Message>, String>> {
        let brokers = self.control.brokers.clone();
        for (index, broker) in brokers.iter().enumerate() {
            self.catch_up(index, broker)?;
        }
        let matches = self.tracker.matches();
        if matches.len() < self.count {
            return Ok(Err(format!("found {}", matches.len())));
        }
        let load = |(attempt, index): &(Attempt, usize)| {
            self.control.message(brokers[*index].name(), attempt.position).ok()
        };
        Ok(Ok(matches.iter().take(MAX_REPORTED).filter_map(load).collect()))
    }

    fn catch_up(&mut self, index: usize, broker: &Broker) -> Result<()> {
        let Seen { end: start, events: seen_events, .. } = self.tracker.brokers[index];
        // Under one lock, so that every event is about a record that this look or an earlier reads.
        let (records, events, end, recorded, broadcasts) = broker.inspect(|state| {
            let (end, recorded) = (state.log().end(), state.history.recorded());
            let covers = |topic: &str| self.covers(state, topic);
            let records = (start < end)
                .then(|| state.log().walk(start..end, &covers, self.matcher.indexed()));
            let new = state.history.events().rev().take((recorded - seen_events) as usize);
            let is_needed = |event: &&Event| {
                self.wait.condition == Condition::Consumed
                    && event.subject.group() == Some(&self.group)
            };
            let events: Vec<_> = new.filter(is_needed).cloned().collect();
            (records, events, end, recorded, state.broadcasts(&self.group))
        });
        for (_, record) in records.into_iter().flatten() {
            let stored = record.load().map_err(|error| refusal(error.into()))?;
            if self.matcher.matches(&stored.message) {
                self.note(index, broker, stored);
            }
            if self.tracker.brokers[index].stored.len() >= self.count.max(MAX_REPORTED) {
                break;
            }
        }
        let seen = &mut self.tracker.brokers[index];
        events.iter().rev().for_each(|event| seen.apply(event, broadcasts));
        (seen.end, seen.events) = (end, recorded);
        Ok(())
    }

    fn covers(&self, state: &State, topic: &str) -> bool {
        let is_own = |group: &str| self.group.is_empty() || *self.group == *group;
        let is_wanted = match self.wait.topic.as_deref() {
            Some(wanted) => wanted == topic,
            None => state.is_application_topic(topic),
        };
        match self.wait.condition {
            Condition::DeadLettered => names::group_of_dead_letter_topic(topic).is_some_and(is_own),
            Condition::Consumed => is_wanted || names::group_of_topic(topic).is_some_and(is_own),
            _ => is_wanted,
        }
    }

    fn note(&mut self, index: usize, broker: &Broker, stored: StoredMessage) {
        let StoredMessage { message, position, stored_at, .. } = &stored;
        let attempt = Attempt {
            stored_at: *stored_at,
            position: *position,
            retries: message.reconsume_times,
        };
        let seen = &mut self.tracker.brokers[index];
        if self.wait.condition != Condition::Consumed {
            // A timer or a commit stores the message a second time.
            seen.stored.extend(stored.released_from.is_none().then_some(attempt));
            return;
        }
        let id = message.id().unwrap_or_default().to_owned();
        if names::group_of_topic(&message.topic) == Some(&self.group) {
            let latest = self.tracker.failures.entry(id.clone()).or_insert(attempt);
            *latest = attempt.max(*latest);
        }
        if let Some(stage) = broker.inspect(|state| first_stage(state, &self.group, &stored)) {
            let place = (message.topic.clone(), stored.queue_id, stored.queue_offset);
            seen.queued.insert(place, Candidate { id, attempt, stage });
        }
    }
}

impl Seen {
    fn apply(&mut self, event: &Event, broadcasts: bool) {
        let Subject::Queued { topic, queue_id, offsets, .. } = &event.subject else { return };
        let place = |offset| (topic.clone(), *queue_id, offset);
        for (_, candidate) in self.queued.range_mut(place(offsets.start)..place(offsets.end)) {
            candidate.stage = match (candidate.stage, event.what) {
                (Stage::Acknowledged, _) => Stage::Acknowledged,
                // A broadcast consumer never tells the broker that it is done.
                (_, Happening::Delivered) if broadcasts => Stage::Acknowledged,
                (Stage::Waiting | Stage::Presumed, Happening::Delivered) => Stage::Delivered,
                (Stage::Delivered, Happening::Committed) => Stage::Committed,
                (Stage::Delivered, Happening::Acknowledged) => Stage::Acknowledged,
                (_, Happening::Retried | Happening::DeadLettered | Happening::FilteredOut)
                | (Stage::Delivered | Stage::Presumed, Happening::Skipped) => Stage::Waiting,
                (stage, _) => stage,
            };
        }
    }
}

/// `None` unless the record is in a queue. For a message that is older than the history, the
/// group's offset and filter are all that is left to go by.
fn first_stage(state: &State, group: &str, stored: &StoredMessage) -> Option<Stage> {
    let topic = &stored.message.topic;
    let is_forgotten = !state.history.is_complete_for(stored);
    let is_passed = || {
        let progress = state.progress_at(group, stored);
        let filter = state.subscription(group, topic).map(|subscription| &subscription.filter);
        progress.is_some_and(|progress| progress.committed() > stored.queue_offset)
            && filter.is_none_or(|filter| filter.matches(&stored.message.properties))
    };
    let stage = if is_forgotten && is_passed() { Stage::Presumed } else { Stage::Waiting };
    state.is_queued(stored).then_some(stage)
}
