//! Each time that a message went to a consumer, and what came of it.

use minimq_broker::{Case, Exemplar, Happening};
use minimq_model::Name;

use super::MAX_MESSAGES;
use crate::error::refusal;
use crate::types::DeliveryOutcome::{Failed, Finished, Unanswered};
use crate::types::{Deliveries, Delivery, Error, ErrorKind, Why};
use crate::{Control, Result};

impl Control {
    /// The deliveries of the messages that [`why`](Self::why) would explain.
    pub fn deliveries(&self, why: &Why) -> Result<Deliveries> {
        why.group.as_deref().map(|group| self.existing_group(group)).transpose()?;
        let (wanted, found) = self.find_asked(why)?;
        if found.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, self.explain_absence(wanted).text));
        }
        self.hear_clients(why.group.as_deref());
        let mut all = Deliveries { items: Vec::new(), complete: found.len() <= MAX_MESSAGES };
        for (id, topic) in found.iter().take(MAX_MESSAGES) {
            let Some(case) = self.brokers.case(id, topic).map_err(refusal)? else { continue };
            all.complete &= case.records.iter().all(|record| record.has_all_events);
            let is_asked =
                |group: &&Name| why.group.as_deref().is_none_or(|wanted| wanted == &***group);
            for group in case.by_group.keys().filter(is_asked) {
                let mut own = Vec::new();
                for record in &case.records {
                    own.extend(self.deliveries_of(&case, record, group));
                }
                own.sort_by_key(|delivery| delivery.at);
                all.items.extend(
                    own.into_iter()
                        .zip(1..)
                        .map(|(delivery, attempt)| Delivery { attempt, ..delivery }),
                );
            }
        }
        all.items.sort_by_key(|delivery| delivery.at);
        Ok(all)
    }

    fn deliveries_of(&self, case: &Case, record: &Exemplar, group: &Name) -> Vec<Delivery> {
        let (stored, mut deliveries) = (&record.stored, Vec::<Delivery>::new());
        let is_finished = self.broker(&record.broker).is_ok_and(|broker| {
            broker.places(stored).into_iter().any(|(topic, queue_id, offset)| {
                !broker.finished(group, &topic, queue_id, offset..offset + 1).is_empty()
            })
        });
        let has_copy = case.records.iter().any(|record| {
            record.owner() == Some(group)
                && record.stored.message.reconsume_times > stored.message.reconsume_times
        });
        for event in record.events_of(group) {
            let client = event.client.as_deref().map(String::from);
            let outcome = match event.what {
                Happening::Delivered => {
                    let (id, group) = (case.id.clone(), group.to_string());
                    deliveries.push(Delivery {
                        id,
                        group,
                        attempt: 0,
                        at: event.at,
                        client,
                        outcome: Unanswered,
                    });
                    continue;
                }
                Happening::Acknowledged | Happening::Reported => Finished,
                Happening::Retried | Happening::DeadLettered => Failed,
                Happening::Committed if is_finished => Finished,
                // An orderly consumer gives up by sending a copy, and then commits.
                Happening::Committed
                    if has_copy && deliveries.iter().all(|delivery| delivery.outcome != Failed) =>
                {
                    Failed
                }
                _ => continue,
            };
            let is_open = |delivery: &&mut Delivery| {
                delivery.outcome == Unanswered && (client.is_none() || delivery.client == client)
            };
            if let Some(answered) = deliveries.iter_mut().rfind(is_open) {
                answered.outcome = outcome;
            }
        }
        deliveries
    }
}
