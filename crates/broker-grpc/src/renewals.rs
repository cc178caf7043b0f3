//! The messages that are renewed for one push consumer. As in RocketMQ's proxy, they go by their id,
//! group, broker, queue and offset, and not by their topic or delivery.

use std::collections::HashMap;

use minimq_broker::Receipt;
use minimq_model::Name;

#[derive(PartialEq)]
pub struct Renewal {
    pub group: Name,
    pub broker: Name,
    /// The topic, or the queue of one of its lite topics.
    pub queue: Name,
    pub receipt: Receipt,
}

#[derive(Default)]
pub struct Renewals(HashMap<String, Vec<Renewal>>);

impl Renewals {
    pub fn message_count(&self) -> usize {
        self.0.len()
    }

    /// Returns another delivery whose place this one takes.
    pub fn add(&mut self, id: &str, renewal: Renewal) -> Option<Renewal> {
        let earlier = self.take(id, &renewal);
        let displaced = earlier.filter(|earlier| *earlier != renewal);
        self.0.entry(id.into()).or_default().push(renewal);
        displaced
    }

    /// The delivery that an answer to `named` is taken for.
    pub fn take(&mut self, id: &str, named: &Renewal) -> Option<Renewal> {
        let renewals = self.0.get_mut(id)?;
        let index = renewals.iter().position(|renewal| {
            (&renewal.group, &renewal.broker, renewal.receipt.shown_place())
                == (&named.group, &named.broker, named.receipt.shown_place())
        })?;
        let taken = renewals.swap_remove(index);
        if renewals.is_empty() {
            self.0.remove(id);
        }
        Some(taken)
    }
}
