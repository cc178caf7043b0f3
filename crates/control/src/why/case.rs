//! The evidence on one message: each record of it on any broker, with its events.

use minimq_broker::{Broker, Event, Faults, Happening, Pending, State};
use minimq_model::{Message, Millis, Name, StoredMessage, names, properties as key, wall_clock};

use crate::error::refusal;
use crate::{Control, Result};

/// A producer may use one id for any number of messages. Only the newest records are read.
const MAX_RECORDS: usize = 200;

pub(super) struct Case<'a> {
    pub id: String,
    /// The one that it was sent to.
    pub topic: Name,
    /// Oldest first, and never empty.
    pub records: Vec<Record<'a>>,
    pub faults: &'a Faults,
    pub now: Millis,
}

/// The message as sent, or a copy that a timer, a commit, a retry or a dead letter made.
pub(super) struct Record<'a> {
    pub broker: &'a Broker,
    pub stored: StoredMessage,
    pub place: Place,
    /// Oldest first.
    pub events: Vec<Event>,
    /// Whether these are all that it ever had, so that a missing event means something.
    pub has_all_events: bool,
}

pub(super) enum Place {
    Queued,
    Held(Pending),
    /// It was held, and has been released or discarded.
    Settled,
    /// A half message whose producer never answered the checks.
    Abandoned,
}

impl<'a> Case<'a> {
    /// `None` if no record is left.
    pub fn gather(control: &'a Control, id: &str, topic: &str) -> Result<Option<Self>> {
        let mut records = read_records(control, id, topic)?;
        // One that was released while it was being read has a successor by now.
        if records.iter().any(|record| matches!(record.place, Place::Settled)) {
            records = read_records(control, id, topic)?;
        }
        let (faults, now) = (control.brokers.faults(), wall_clock());
        let case = Self { id: id.into(), topic: topic.into(), records, faults, now };
        Ok(Some(case).filter(|case| !case.records.is_empty()))
    }

    pub fn first(&self) -> &Record<'a> {
        &self.records[0]
    }

    /// The newest retry or dead letter of a group, or without one the newest of the others.
    pub fn latest(&self, group: Option<&str>) -> Option<&Record<'a>> {
        self.records.iter().rfind(|record| record.owner() == group)
    }

    /// The groups that have met it.
    pub fn groups(&self) -> impl Iterator<Item = Name> {
        let owners = self.records.iter().filter_map(|record| record.owner().map(Name::from));
        let sent = self.records.iter().filter(|record| record.owner().is_none());
        owners.chain(
            sent.flat_map(|it| &it.events).filter_map(|event| event.subject.group().cloned()),
        )
    }
}

impl<'a> Record<'a> {
    fn new(broker: &'a Broker, state: &State, stored: StoredMessage) -> Self {
        let place = match state.pending_at(stored.position) {
            Some(pending) => Place::Held(pending),
            None if !state.is_queued(&stored) => Place::Settled,
            None if *stored.message.topic == *names::ABANDONED_TRANSACTIONS_TOPIC => {
                Place::Abandoned
            }
            None => Place::Queued,
        };
        // The queue offset of a held record is a serial number, and names no place in a queue.
        let is_about_it = |event: &&Event| {
            event.subject.covers(&stored)
                && event.subject.group().is_some() == matches!(place, Place::Queued)
        };
        let events = state.history.events().filter(is_about_it).cloned().collect();
        let has_all_events = state.history.is_complete_for(&stored);
        Self { broker, stored, place, events, has_all_events }
    }

    /// The group whose retry or dead letter this is.
    pub fn owner(&self) -> Option<&str> {
        names::group_of_topic(&self.stored.message.topic)
    }

    pub fn is_dead_letter(&self) -> bool {
        names::group_of_dead_letter_topic(&self.stored.message.topic).is_some()
    }

    pub fn events_of(&self, group: &Name) -> impl DoubleEndedIterator<Item = &Event> {
        self.events.iter().filter(move |event| event.subject.group() == Some(group))
    }

    pub fn last(&self, group: &Name, among: &[Happening]) -> Option<&Event> {
        self.events_of(group).rfind(|event| among.contains(&event.what))
    }
}

/// The topic that the producer sent it to.
pub(super) fn home_topic(message: &Message) -> &str {
    match &*message.topic {
        names::ABANDONED_TRANSACTIONS_TOPIC => {
            message.properties.get(key::REAL_TOPIC).unwrap_or(&message.topic)
        }
        topic if names::group_of_topic(topic).is_some() => message.original_topic(),
        topic => topic,
    }
}

fn read_records<'a>(control: &'a Control, id: &str, topic: &str) -> Result<Vec<Record<'a>>> {
    let mut records = Vec::new();
    for broker in control.brokers.iter() {
        let found = broker.inspect(|state| state.log().search(None, id)).run();
        let is_ours = |it: &Message| it.id() == Some(id) && home_topic(it) == topic;
        let found = found.filter(|it| it.as_ref().ok().is_none_or(|it| is_ours(&it.message)));
        for stored in found.take(MAX_RECORDS) {
            let stored = stored.map_err(|error| refusal(error.into()))?;
            records.push(broker.inspect(|state| Record::new(broker, state, stored)));
        }
    }
    records.sort_by_key(|record| (record.stored.stored_at, record.stored.position));
    Ok(records)
}
