//! Taking all messages out of a store, and putting them into one: the log's part in a snapshot.

use std::collections::BTreeMap;

use minimq_model::{Message, Millis, Name, Position};

use crate::entry::{Entry, Envelope};
use crate::error::Result;
use crate::frame::Batch;
use crate::{Hold, QueueRange, Record, Store};

/// Stands for the timer or half message that a message came from. No record is ever there.
const NOWHERE: Position = 1;

/// A message from another store. It gets a new position, and the next offset of its queue.
pub struct Arrival {
    pub message: Message,
    pub queue_id: u32,
    pub stored_at: Millis,
    pub hold: Option<Hold>,
    /// Whether it was a timer or a half message before.
    pub was_held: bool,
}

impl Store {
    /// Every queued or held message, oldest first.
    pub fn records(&self) -> Vec<(Record, Option<Hold>)> {
        let slots = self.queues().flat_map(|(topic, queue_id, _)| self.slots(topic, queue_id, 0));
        let queued = slots.filter_map(|slot| Some((slot.position, (self.record(&slot)?, None))));
        let held = self.held().filter_map(|held| {
            Some((held.position, (self.record_at(held.position)?, Some(held.hold))))
        });
        queued.chain(held).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// Replaces all messages in one atomic write. Each queue goes on from its `min`.
    pub fn replace(
        &mut self,
        queues: &[(Name, u32, QueueRange)],
        arrivals: &[Arrival],
    ) -> Result<()> {
        let mut batch = Batch::of(Entry::PurgeAll);
        for topic in self.index.topics.keys() {
            batch.push(Entry::DeleteTopic(topic), None);
        }
        let mut ends = BTreeMap::new();
        for &(ref topic, queue_id, QueueRange { origin, min, .. }) in queues {
            ends.entry((&**topic, queue_id)).or_insert_with(|| {
                batch.push(Entry::QueueEnd { topic, queue_id, origin, max: min }, None);
                min
            });
        }
        let (mut serial, mut stored_at) = (self.index.counters.next_serial, 0);
        for arrival in arrivals {
            let &Arrival { ref message, queue_id, hold, .. } = arrival;
            let topic = &*message.topic;
            let next = match hold {
                Some(_) => &mut serial,
                None => ends.entry((topic, queue_id)).or_default(),
            };
            // Look-ups by time need an order.
            stored_at = arrival.stored_at.max(stored_at);
            let releases = arrival.was_held.then_some(NOWHERE);
            let envelope = Envelope { topic, queue_id, offset: *next, stored_at, releases, hold };
            batch.push(Entry::Message(envelope), Some(message));
            *next += 1;
        }
        self.append(batch).map(drop)
    }
}
