//! One message across the cluster: each of its records, and its fate for each group.

use std::collections::{BTreeMap, BTreeSet};

use minimq_model::{Message, Millis, Name, StoredMessage, names, properties as key, wall_clock};

use crate::{Brokers, Event, Fate, Faults, Happening, Pending, PendingKind, Result, State};

/// A producer may use one id for any number of messages. Only the newest records are read.
const MAX_RECORDS: usize = 200;

/// All as of one moment.
pub struct Case {
    pub id: String,
    /// The one that it was sent to.
    pub topic: Name,
    /// Oldest first, and never empty.
    pub records: Vec<Exemplar>,
    /// While it is in no queue, the one fate that holds for every group.
    pub common: Option<Ruling>,
    /// For the groups that read its topic or a copy of it, or have met it.
    pub by_group: BTreeMap<Name, Ruling>,
    pub now: Millis,
}

pub struct Ruling {
    pub fate: Fate,
    /// The index of the record that decides it.
    pub record: usize,
}

/// The message as sent, or a copy that a timer, a commit, a retry or a dead letter made.
pub struct Exemplar {
    pub broker: Name,
    pub stored: StoredMessage,
    pub place: Place,
    /// Oldest first.
    pub events: Vec<Event>,
    /// Whether these are all that it ever had, so that a missing event means something.
    pub has_all_events: bool,
    /// The index of its broker.
    host: usize,
}

pub enum Place {
    Queued,
    Held(Pending),
    /// It was held, and has been released or discarded.
    Settled,
    /// A half message whose producer never answered the checks.
    Abandoned,
}

/// The topic that the producer sent it to.
pub fn home_topic(message: &Message) -> &str {
    match &*message.topic {
        names::ABANDONED_TRANSACTIONS_TOPIC => {
            message.properties.get(key::REAL_TOPIC).unwrap_or(&message.topic)
        }
        topic if names::group_of_topic(topic).is_some() => message.original_topic(),
        topic => topic,
    }
}

impl Brokers {
    /// `None` if no record of the message is left.
    pub fn case(&self, id: &str, topic: &str) -> Result<Option<Case>> {
        let is_ours = |stored: &StoredMessage| {
            stored.message.id() == Some(id) && home_topic(&stored.message) == topic
        };
        let (mut found, mut ends) = (Vec::new(), Vec::new());
        for (host, broker) in self.iter().enumerate() {
            let (search, end) =
                broker.inspect(|state| (state.log().search(None, id), state.log().end()));
            for stored in search
                .run()
                .filter(|stored| stored.as_ref().map_or(true, is_ours))
                .take(MAX_RECORDS)
            {
                found.push((host, stored?));
            }
            ends.push(end);
        }
        self.view(|states| {
            // What was stored during the search.
            for (host, (state, end)) in states.iter().zip(ends).enumerate() {
                for (_, record) in state.log().walk(end..u64::MAX, &|_| true, Some(id)) {
                    found.extend(Some(record.load()?).filter(is_ours).map(|stored| (host, stored)));
                }
            }
            found.retain(|(host, stored)| states[*host].log().record_at(stored.position).is_some());
            found.sort_by_key(|(_, stored)| (stored.stored_at, stored.position));
            let records: Vec<_> = found
                .into_iter()
                .map(|(host, stored)| Exemplar::new(host, states[host], stored))
                .collect();
            let (id, topic, now) = (id.into(), topic.into(), wall_clock());
            let mut case =
                Case { id, topic, records, common: None, by_group: BTreeMap::new(), now };
            case.decide(states, self.faults());
            Ok(Some(case).filter(|case| !case.records.is_empty()))
        })
    }
}

impl Case {
    /// The groups that read a topic in which it has a record, or that have met one.
    fn groups(&self, states: &[&State]) -> BTreeMap<Name, BTreeSet<Name>> {
        let mut topics: BTreeSet<_> =
            self.records.iter().map(|record| &record.stored.message.topic).collect();
        topics.insert(&self.topic);
        let mut reads = BTreeMap::<Name, BTreeSet<Name>>::new();
        let mut add =
            |group: Name, topic: &Name| reads.entry(group).or_default().insert(topic.clone());
        for topic in topics {
            for group in states.iter().flat_map(|state| state.groups_of_topic(topic)) {
                add(group, topic);
            }
        }
        for record in &self.records {
            let topic = &record.stored.message.topic;
            let state = states[record.host];
            for (queue, _) in state.light_places(&record.stored) {
                state.groups_of_topic(&queue).into_iter().for_each(|group| _ = add(group, topic));
            }
            let meetings = record.events.iter().filter(|event| event.what != Happening::Resent);
            for group in meetings.filter_map(|event| event.subject.group()) {
                add(group.clone(), topic);
            }
            if let Some(owner) = record.owner() {
                add(owner.into(), if record.is_dead_letter() { &self.topic } else { topic });
            }
        }
        reads
    }

    fn decide(&mut self, states: &[&State], faults: &Faults) {
        let is_queued = |record: &Exemplar| matches!(record.place, Place::Queued);
        if !self.records.iter().any(is_queued)
            && let Some(record) = self.records.iter().rposition(|record| record.owner().is_none())
        {
            let sent = &self.records[record];
            self.common =
                Some(Ruling { fate: sent.fate_outside_queues(states[sent.host]), record });
            return;
        }
        for (group, topics) in self.groups(states) {
            let fate = |record: &Exemplar| {
                let (state, is_read) =
                    (states[record.host], topics.contains(&record.stored.message.topic));
                Some(match record.place {
                    Place::Queued if is_read => {
                        state.fate(&group, &record.stored, faults, self.now)
                    }
                    Place::Queued if record.owner() == Some(&group) => Fate::DeadLetter,
                    Place::Abandoned if topics.contains(&self.topic) => Fate::GivenUp,
                    _ if is_read => record.fate_outside_queues(state),
                    _ => return None,
                })
            };
            let records = self.records.iter().enumerate();
            let rulings = records
                .filter_map(|(record, exemplar)| Some(Ruling { fate: fate(exemplar)?, record }));
            // The newest record decides, but for a dead letter that a popping group has been given
            // again, as its original.
            let ruling = rulings.max_by_key(|ruling| match ruling.fate {
                Fate::Finished(_) => 2,
                Fate::Popped { .. } => 1,
                _ => 0,
            });
            let ruling = ruling.unwrap_or(Ruling { fate: Fate::AgedOut, record: 0 });
            self.by_group.insert(group, ruling);
        }
    }

    pub fn ruling(&self, group: &str) -> &Ruling {
        const STRANGER: &Ruling = &Ruling { fate: Fate::NotSubscribed, record: 0 };
        self.common.as_ref().or(self.by_group.get(group)).unwrap_or(STRANGER)
    }
}

impl Exemplar {
    fn new(host: usize, state: &State, stored: StoredMessage) -> Self {
        let (place, lights) = (state.place_of(&stored), state.light_places(&stored));
        // The queue offset of a held record is a serial number, and names no place in a queue.
        let is_about_it = |event: &&Event| {
            event.subject.covers(&stored, &lights)
                && event.subject.group().is_some() == matches!(place, Place::Queued)
        };
        let events = state.history.events().filter(is_about_it).cloned().collect();
        let has_all_events = state.history.is_complete_for(&stored);
        Self { broker: state.name.clone(), stored, place, events, has_all_events, host }
    }

    /// The group whose retry or dead letter this is.
    pub fn owner(&self) -> Option<&str> {
        names::group_of_topic(&self.stored.message.topic)
    }

    pub fn is_dead_letter(&self) -> bool {
        names::group_of_dead_letter_topic(&self.stored.message.topic).is_some()
    }

    pub fn events_of<'a>(&'a self, group: &'a str) -> impl DoubleEndedIterator<Item = &'a Event> {
        self.events
            .iter()
            .filter(move |event| event.subject.group().is_some_and(|subject| **subject == *group))
    }

    /// It counts only for the newest record, so a settled one has no successor.
    fn fate_outside_queues(&self, state: &State) -> Fate {
        let properties = &self.stored.message.properties;
        match self.place {
            Place::Held(Pending { kind: PendingKind::Transaction { checks }, due_at, .. }) => {
                let producers = properties.get(key::PRODUCER_GROUP).unwrap_or_default();
                let has_producer = state.producers(producers).next().is_some();
                let open = state.stored.transactions.get(&self.stored.position);
                let checks = open.map_or(checks, |open| open.spent());
                let limit = state.settings.max_transaction_checks;
                Fate::TransactionOpen { checks, limit, due_at, has_producer }
            }
            Place::Held(Pending { due_at, .. }) if self.owner().is_some() => {
                Fate::Retrying { due_at }
            }
            Place::Held(Pending { due_at, .. }) => Fate::Delayed { due_at },
            Place::Abandoned => Fate::GivenUp,
            _ if self.owner().is_some() => Fate::Failed,
            _ if is_half_message(&self.stored) => Fate::RolledBack,
            _ => Fate::Recalled,
        }
    }
}

/// Of a record that is in no queue.
pub fn is_half_message(stored: &StoredMessage) -> bool {
    stored.message.properties.is_true(key::TRANSACTION) && stored.released_from.is_none()
}

impl State {
    pub(crate) fn place_of(&self, stored: &StoredMessage) -> Place {
        match self.pending_at(stored.position) {
            Some(pending) => Place::Held(pending),
            None if !self.is_queued(stored) => Place::Settled,
            None if *stored.message.topic == *names::ABANDONED_TRANSACTIONS_TOPIC => {
                Place::Abandoned
            }
            None => Place::Queued,
        }
    }
}
