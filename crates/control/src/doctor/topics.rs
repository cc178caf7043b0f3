//! Mistakes in the names and the types of topics.

use std::collections::{BTreeMap, BTreeSet};

use minimq_broker::Sighting;
use minimq_model::{MessageType, Name, names};
use minimq_text::text;

use super::groups::own_topics;
use super::warning;
use crate::Control;
use crate::types::Finding;
use crate::words::{argument, list};

pub(super) const TYPO: &str = "topic_typo";
/// Each silent topic is compared with each unread one, so among thousands only the first are checked.
const MAX_COMPARISONS: usize = 100_000;

impl Control {
    pub(super) fn was_sent_to(&self, topic: &str) -> bool {
        self.brokers.iter().any(|broker| {
            !broker.types_sent_to(topic).is_empty()
                || broker.ranges(topic).iter().any(|(_, range)| range.max > 0)
        })
    }
}

/// Subscriptions to a topic that nobody sends to, beside a similar one that nobody subscribes to.
pub(super) fn typos(control: &Control, seen: &[Sighting]) -> Vec<Finding> {
    let subscribers: BTreeMap<Name, &Name> = (seen.iter())
        .flat_map(|seen| own_topics(control, seen).into_iter().map(|topic| (topic, &seen.name)))
        .collect();
    let silent: Vec<_> = subscribers.iter().filter(|(it, _)| !control.was_sent_to(it)).collect();
    if silent.is_empty() {
        return Vec::new();
    }
    let existing = control.topic_names(false);
    let unread = Vec::from_iter(existing.iter().filter(|it| !subscribers.contains_key(*it)));
    let affordable = MAX_COMPARISONS.div_ceil(unread.len().max(1));
    let finding = |(topic, group): (&Name, &&Name)| {
        // A gRPC consumer's own route query creates the misspelt topic.
        let exists = existing.contains(topic);
        let unnumbered =
            unread.iter().copied().filter(|other| !differ_in_digits_only(topic, other));
        let meant = names::nearest(topic, unnumbered.map(|other| &**other))
            .filter(|meant| !exists || control.was_sent_to(meant))?;
        let text = text!(
            "Group {group} subscribes to {topic}, which {}, and no group is reading {meant}.",
            if exists { text!("has never had a message") } else { text!("does not exist") }
        );
        Some(warning(TYPO, topic, text, text!("Did you mean {meant}?")))
    };
    silent.into_iter().take(affordable).filter_map(finding).collect()
}

/// `orders1` is a sibling of `orders2`, not a misspelling.
pub(super) fn differ_in_digits_only(one: &str, other: &str) -> bool {
    let is_letter = |it: &char| !it.is_ascii_digit();
    one.chars().filter(is_letter).eq(other.chars().filter(is_letter))
}

pub(super) fn mixed_types(control: &Control) -> Vec<Finding> {
    let mut sent = BTreeMap::<Name, (Option<MessageType>, BTreeSet<MessageType>)>::new();
    for broker in control.brokers.iter() {
        for (topic, types) in broker.types_sent() {
            let Some(config) = broker.find_topic(&topic) else { continue };
            let declared =
                config.message_type().filter(|declared| *declared != MessageType::Unspecified);
            sent.entry(topic).or_insert((declared, BTreeSet::new())).1.extend(types);
        }
    }
    let finding =
        |(topic, (declared, types)): (Name, (Option<MessageType>, BTreeSet<MessageType>))| {
            let declaration = match declared {
                Some(MessageType::Mixed) => return None,
                Some(declared) if types.iter().any(|it| *it != declared) => {
                    text!(", which is declared as {},", declared.name())
                }
                None if types.len() > 1 => String::new(),
                _ => return None,
            };
            let text = text!(
                "Topic {topic}{declaration} was sent these types of message: {}. RocketMQ's proxy \
             accepts only a topic's one declared type.",
                list(types.iter().map(|it| it.name()))
            );
            let fix = text!(
                "Use a topic for each type, and declare it with \
             `mqadmin updateTopic -c {} -t TOPIC -a +message.type=TYPE`.",
                argument(control.cluster())
            );
            Some(warning("mixed_message_types", &topic, text, fix))
        };
    sent.into_iter().filter_map(finding).collect()
}

/// A message keeps its count of attempts in a dead-letter topic.
pub(super) fn spent_dead_letters(control: &Control) -> impl Iterator<Item = Finding> {
    let readers = control.brokers.iter().flat_map(|broker| broker.spent_readers());
    readers.map(|(group, topic)| {
        let text = text!(
            "Group {group} receives from {topic}, and did not get a message there. Its earlier \
             attempts count against this group's retries, so it became a dead letter again."
        );
        warning("spent_dead_letter", &group, text, crate::why::more_retries(&group))
    })
}
