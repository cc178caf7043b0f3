//! A dead letter keeps the properties that name its message's light queues and offsets. RocketMQ
//! 5.5 takes those for a repetition, unless the offset is 0: then it lists the dead letter too.
//! Its count of the queue is one short from there, so it drops the next message as a repetition.

use minimq_model::{Message, Name, StoredMessage, names, properties as key};

use super::light::LightEnds;
use crate::{Delivery, Leniency, State};

/// A light queue that has more entries than RocketMQ has counted.
#[derive(Clone, Copy)]
pub(crate) struct Miscount {
    counted: u64,
    end: u64,
}

/// The light queues and offsets that a message's properties state.
fn stated_places(message: &Message) -> impl Iterator<Item = (&str, u64)> {
    let list = |key| message.properties.get(key).unwrap_or_default().split(',');
    let places = list(key::LIGHT_QUEUES).zip(list(key::LIGHT_OFFSETS));
    places.filter_map(|(queue, offset)| Some((queue, offset.parse().ok()?)))
}

/// The light queues that a dead letter may be listed in. Other messages have none.
pub(super) fn queues_of_dead_letter(message: &Message) -> impl Iterator<Item = &str> {
    let dead = names::group_of_dead_letter_topic(&message.topic).map(|_| message);
    dead.into_iter().flat_map(stated_places).filter(|(_, at)| *at == 0).map(|(queue, _)| queue)
}

/// The proxy takes a lite message's offset from its properties. So the receipt of a dead letter names
/// the first message, and no answer ever settles it.
pub(crate) fn show_as_first(message: &mut Message, delivery: &mut Delivery) {
    if queues_of_dead_letter(message).next().is_some() {
        (delivery.offset, message.reconsume_times) = (0, 0);
    }
}

impl State {
    pub(super) fn list_dead_letter(
        &mut self,
        message: &Message,
        ends: &mut LightEnds,
    ) -> Vec<(Name, u64)> {
        let mut places = LightEnds::new();
        for queue in queues_of_dead_letter(message).map(Name::from) {
            let Some(light) = self.log().light(&queue) else { continue };
            if places.contains_key(&queue) || self.lenient(Leniency::LightDeadLetters, &queue) {
                continue;
            }
            let end = ends.entry(queue.clone()).or_insert(light.range.max);
            let counted = self.miscount(&queue, *end).map_or(*end, |miscount| miscount.counted);
            places.insert(queue.clone(), *end);
            *end += 1;
            self.live.miscounts.insert(queue, Miscount { counted, end: *end });
        }
        places.into_iter().collect()
    }

    /// The offset for the next message of a queue that ends at `end`, if a dead letter has it.
    pub(super) fn next_taken_offset(&mut self, queue: &Name, end: u64) -> Option<u64> {
        let Miscount { counted, .. } = self.miscount(queue, end)?;
        if counted + 1 < end {
            self.live.miscounts.insert(queue.clone(), Miscount { counted: counted + 1, end });
        }
        tracing::warn!("{}: {queue} loses a message, as a dead letter has its offset", self.name);
        Some(counted)
    }

    /// Takes it out. It is void once the queue has been emptied.
    fn miscount(&mut self, queue: &Name, end: u64) -> Option<Miscount> {
        let miscount = self.live.miscounts.remove(queue)?;
        (miscount.end == end && self.log().range(queue, 0).min < end).then_some(miscount)
    }

    /// Whether an earlier record has this one's offset in a light queue.
    pub(crate) fn is_displaced(&self, stored: &StoredMessage) -> bool {
        stated_places(&stored.message).any(|(queue, offset)| {
            self.log().slot_at(queue, 0, offset).is_some_and(|slot| slot.position < stored.position)
        })
    }
}
