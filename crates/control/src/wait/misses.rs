//! What a timeout adds: the messages that came nearest, and why each does not count.

use std::cmp::Reverse;
use std::collections::HashSet;

use minimq_broker::Broker;
use minimq_model::StoredMessage;
use minimq_text::text;

use super::Watch;
use crate::types::{Condition, Finding, Severity};

/// How many of each broker's newest messages are compared, and how many are shown.
const COMPARED: usize = 1_000;
const COMPARED_BYTES: usize = 8 << 20;
const SHOWN: usize = 3;

impl Watch {
    pub(super) fn nearest_misses(&self) -> Vec<String> {
        let Self { control, wait, .. } = self;
        let no_topic = wait.topic.as_deref().and_then(|topic| control.hosts(topic).err());
        let no_group = wait.group.as_deref().and_then(|group| control.existing_group(group).err());
        let mut lines: Vec<_> = no_topic.into_iter().chain(no_group).map(|it| it.message).collect();
        let is_related = |it: &Finding| {
            let is_about = |name: &Option<String>| name.as_ref() == Some(&it.subject);
            it.severity == Severity::Warning && (is_about(&wait.group) || is_about(&wait.topic))
        };
        lines.extend(
            control
                .doctor()
                .into_iter()
                .filter(is_related)
                .map(|finding| text!("doctor: {finding}")),
        );
        lines.extend(self.barrier.iter().flat_map(|barrier| barrier.explanations(control)));
        if matches!(wait.condition, Condition::Ready | Condition::Drained | Condition::Settled) {
            return lines;
        }

        let mut compared = Vec::new();
        for broker in control.brokers.iter() {
            for stored in self.recent(broker) {
                compared.push((self.tracker.matcher.differences(&stored.message), stored));
            }
        }
        let counted: HashSet<_> =
            self.tracker.matches().into_iter().map(|found| &*found.id).collect();
        compared.retain(|(_, stored)| !counted.contains(stored.message.id().unwrap_or_default()));
        compared.sort_by_key(|(differences, it)| {
            (differences.len(), Reverse((it.stored_at, it.position)))
        });
        let mut ids = HashSet::new();
        compared.retain(|(_, stored)| ids.insert(stored.message.id().map(String::from)));

        lines.push(match (compared.is_empty(), counted.is_empty()) {
            (true, true) => text!("no message has been sent").into(),
            (true, false) => text!("no other message has been sent").into(),
            (false, _) => text!("nearest misses:").into(),
        });
        for (differences, stored) in compared.iter().take(SHOWN) {
            let reason = match differences.is_empty() {
                true => {
                    text!("it matches{}", control.why_not(&stored.message, wait.group.as_deref()))
                }
                false => differences.join("; "),
            };
            lines.push(format!("  {:?}: {reason}", stored.message.id().unwrap_or_default()));
        }
        lines
    }

    /// The newest messages, and also the newest with the id, key or tag, however old those are.
    fn recent(&self, broker: &Broker) -> Vec<StoredMessage> {
        let keys = [None].into_iter().chain(self.tracker.matcher.indexed().map(Some));
        let newest = keys.flat_map(|key| {
            let records = broker.news(0, &|_, is_applications| is_applications, key).records;
            let mut bytes = 0;
            let loaded = records.rev().take(COMPARED).filter_map(|(_, record)| record.load().ok());
            loaded.take_while(move |stored| {
                let has_room = bytes < COMPARED_BYTES;
                bytes += stored.message.body.len();
                has_room
            })
        });
        newest.collect()
    }
}
