//! What a timeout adds: the messages that came nearest, and why each does not count.

use std::cmp::Reverse;
use std::collections::HashSet;

use minimq_broker::Broker;
use minimq_model::StoredMessage;

use super::Watch;
use crate::types::{Condition, Finding, Severity};

/// How many of each broker's newest messages are compared, and how many are shown.
const COMPARED: usize = 1_000;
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
            control.doctor().into_iter().filter(is_related).map(|it| format!("doctor: {it}")),
        );
        if wait.condition == Condition::Drained {
            lines.extend(self.oldest_unfinished().map(|stored| {
                let id = stored.message.id().unwrap_or_default();
                format!("  {id:?} is not finished{}", self.why_not(&stored))
            }));
        }
        if matches!(wait.condition, Condition::Ready | Condition::Drained) {
            return lines;
        }

        let mut compared = Vec::new();
        for broker in control.brokers.iter() {
            for stored in self.recent(broker) {
                compared.push((self.matcher.differences(&stored.message), stored));
            }
        }
        let counted = self.tracker.counted_ids(control);
        compared.retain(|(_, stored)| !counted.contains(stored.message.id().unwrap_or_default()));
        compared.sort_by_key(|(differences, it)| {
            (differences.len(), Reverse((it.stored_at, it.position)))
        });
        let mut ids = HashSet::new();
        compared.retain(|(_, stored)| ids.insert(stored.message.id().map(String::from)));

        lines.push(match (compared.is_empty(), counted.is_empty()) {
            (true, true) => "no message has been sent".into(),
            (true, false) => "no other message has been sent".into(),
            (false, _) => "nearest misses:".into(),
        });
        for (differences, stored) in compared.iter().take(SHOWN) {
            let reason = match differences.is_empty() {
                true => format!("it matches{}", self.why_not(stored)),
                false => differences.join("; "),
            };
            lines.push(format!("  {:?}: {reason}", stored.message.id().unwrap_or_default()));
        }
        lines
    }

    /// The newest messages, and also the newest with the id, key or tag, however old those are.
    fn recent(&self, broker: &Broker) -> Vec<StoredMessage> {
        let keys = [None].into_iter().chain(self.matcher.indexed().map(Some));
        let walks = keys.map(|key| {
            broker.inspect(|state| {
                state.log().walk(0..u64::MAX, &|it| state.is_application_topic(it), key)
            })
        });
        let records = walks.flat_map(|walk| walk.rev().take(COMPARED));
        records.filter_map(|(_, record)| record.load().ok()).collect()
    }

    /// The first message of a queue in which the group lags.
    fn oldest_unfinished(&self) -> Option<StoredMessage> {
        let is_awaited = |topic: &String| self.wait.topic.as_ref().is_none_or(|it| it == topic);
        let queues = self.control.describe_group(&self.group).queues;
        let queue = queues.iter().find(|queue| queue.lag > 0 && is_awaited(&queue.topic))?;
        let record = self.control.broker(&queue.broker).ok()?.inspect(|state| {
            let mut slots =
                state.log().slots(&queue.topic, queue.queue, queue.committed.unwrap_or(0));
            state.log().record(&slots.next()?)
        });
        record?.load().ok()
    }

    /// An indented line for each group.
    fn why_not(&self, stored: &StoredMessage) -> String {
        let verdicts = self.control.verdicts_on(&stored.message, self.wait.group.as_deref());
        verdicts.iter().map(|verdict| format!("\n    {verdict}")).collect()
    }
}
