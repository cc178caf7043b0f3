//! The rules for topic and group names, and the names that RocketMQ reserves.

use std::collections::BTreeMap;

use minimq_text::text;

use crate::Name;

/// The template of auto-created topics. A producer borrows its route for a topic that has none.
pub const DEFAULT_TOPIC: &str = "TBW102";
pub const DEFAULT_REGION: &str = "DefaultRegion";
pub const TRACE_TOPIC: &str = "RMQ_SYS_TRACE_TOPIC";
pub const SCHEDULE_TOPIC: &str = "SCHEDULE_TOPIC_XXXX";
pub const TIMER_TOPIC: &str = "rmq_sys_wheel_timer";
pub const HALF_TOPIC: &str = "RMQ_SYS_TRANS_HALF_TOPIC";
pub const BENCHMARK_TOPIC: &str = "BenchmarkTest";
/// Has no config, but is a name that nobody may take.
pub const CHECKPOINT_TOPIC: &str = "CHECKPOINT_TOPIC";
/// Where a half message goes when its producer never answers the checks.
pub const ABANDONED_TRANSACTIONS_TOPIC: &str = "TRANS_CHECK_MAX_TIME_TOPIC";
pub const SYSTEM_TOPIC_PREFIX: &str = "rmq_sys_";
pub const SYSTEM_GROUP_PREFIX: &str = "CID_RMQ_SYS_";

/// One-queue system topics that only a broker may write to.
pub const INTERNAL_TOPICS: [&str; 6] = [
    "SELF_TEST_TOPIC",
    "OFFSET_MOVED_EVENT",
    HALF_TOPIC,
    "RMQ_SYS_TRANS_OP_HALF_TOPIC",
    "RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC",
    "RMQ_SYS_ROCKSDB_TRANS_OP_HALF_TOPIC",
];

/// The other system topics, but for those with [`SYSTEM_TOPIC_PREFIX`]. Remoting clients may use them.
pub const OPEN_SYSTEM_TOPICS: [&str; 4] =
    [DEFAULT_TOPIC, TRACE_TOPIC, BENCHMARK_TOPIC, CHECKPOINT_TOPIC];

pub const SYSTEM_GROUPS: [&str; 8] = [
    "TOOLS_CONSUMER",
    "FILTERSRV_CONSUMER",
    "SELF_TEST_C_GROUP",
    "CID_ONS-HTTP-PROXY",
    "CID_ONSAPI_PULL",
    "CID_ONSAPI_PERMISSION",
    "CID_ONSAPI_OWNER",
    "CID_RMQ_SYS_TRANS",
];

pub const RETRY_PREFIX: &str = "%RETRY%";
const DEAD_LETTER_PREFIX: &str = "%DLQ%";
const LIGHT_PREFIX: &str = "%LMQ%";
const LITE_PREFIX: &str = "%LMQ%$";

const MAX_TOPIC_LEN: usize = 127;
/// Short enough that a group's retry topic is a legal name in every client's record format.
const MAX_GROUP_LEN: usize = MAX_TOPIC_LEN - RETRY_PREFIX.len();
const MAX_DERIVED_TOPIC_LEN: usize = 255;

pub fn retry_topic(group: &str) -> Name {
    format!("{RETRY_PREFIX}{group}").into()
}

/// Where RocketMQ keeps the messages of `topic` that come back to a group that pops.
pub fn pop_retry_topic(group: &str, topic: &str) -> Name {
    format!("{RETRY_PREFIX}{group}_{topic}").into()
}

pub fn dead_letter_topic(group: &str) -> Name {
    format!("{DEAD_LETTER_PREFIX}{group}").into()
}

pub fn group_of_retry_topic(topic: &str) -> Option<&str> {
    topic.strip_prefix(RETRY_PREFIX)
}

pub fn group_of_dead_letter_topic(topic: &str) -> Option<&str> {
    topic.strip_prefix(DEAD_LETTER_PREFIX)
}

/// The group whose retries or dead letters `topic` holds.
pub fn group_of_topic(topic: &str) -> Option<&str> {
    group_of_retry_topic(topic).or_else(|| group_of_dead_letter_topic(topic))
}

/// Whether the name is that of a light queue, or of a group that reads those.
pub fn is_light(name: &str) -> bool {
    name.starts_with(LIGHT_PREFIX)
}

/// The light queue that holds a lite topic. For an empty name, what all of the parent's start with.
pub fn lite_queue(parent: &str, lite_topic: &str) -> Name {
    format!("{LITE_PREFIX}{parent}${lite_topic}").into()
}

/// The parent and the lite topic, if `queue` holds one.
pub fn split_lite_queue(queue: &str) -> Option<(&str, &str)> {
    queue.strip_prefix(LITE_PREFIX)?.split_once('$')
}

/// The topic that an application knows: for the queue of a lite topic, the parent.
pub fn parent_or_self(topic: &str) -> &str {
    split_lite_queue(topic).map_or(topic, |(parent, _)| parent)
}

/// The entries of `map` for the lite topics of `parent`.
pub fn lite_entries<'a, V>(
    map: &'a BTreeMap<Name, V>,
    parent: &str,
) -> impl Iterator<Item = (&'a Name, &'a V)> + use<'a, V> {
    let prefix = lite_queue(parent, "");
    map.range(prefix.clone()..).take_while(move |(queue, _)| queue.starts_with(&*prefix))
}

pub fn is_internal_topic(topic: &str) -> bool {
    INTERNAL_TOPICS.contains(&topic)
        || [SCHEDULE_TOPIC, ABANDONED_TRANSACTIONS_TOPIC].contains(&topic)
}

pub fn is_system_group(group: &str) -> bool {
    SYSTEM_GROUPS.contains(&group) || group.starts_with(SYSTEM_GROUP_PREFIX)
}

/// Says which rule a name breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct InvalidName {
    problem: String,
    /// How RocketMQ words the same rule.
    pub phrase: &'static str,
}

pub fn check_topic(topic: &str) -> Result<(), InvalidName> {
    match group_of_topic(topic) {
        Some(_) => check("topic", topic, MAX_DERIVED_TOPIC_LEN),
        None => check("topic", topic, MAX_TOPIC_LEN),
    }
}

/// RocketMQ has no rule for these. A slash would break the keys that offsets are stored under.
pub fn check_light_queue(queue: &str) -> Result<(), InvalidName> {
    let is_illegal = |c: char| c.is_control() || "/,".contains(c);
    if queue.len() <= MAX_DERIVED_TOPIC_LEN && !queue.contains(is_illegal) {
        return Ok(());
    }
    let problem = text!(
        "a light queue's name has at most {MAX_DERIVED_TOPIC_LEN} bytes, and no slash, comma or \
         control character"
    );
    Err(InvalidName { problem, phrase: "contains illegal characters" })
}

pub fn check_group(group: &str) -> Result<(), InvalidName> {
    check("group", group, MAX_GROUP_LEN)
}

/// Completes "the name must be …".
pub const BROKER_NAME_RULE: &str = "up to 80 letters, digits and ._- that do not start with a dot";

/// Also for a cluster. Both become parts of topic names, and a broker's names its directory.
pub fn is_broker_name(name: &str) -> bool {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    (1..=80).contains(&name.len()) && !name.starts_with('.') && name.chars().all(is_legal)
}

fn check(kind: &str, name: &str, max_len: usize) -> Result<(), InvalidName> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "%|_-".contains(c);
    let of_kind = |topic, group| if kind == "topic" { topic } else { group };
    let (phrase, problem) = if name.trim().is_empty() {
        let phrase = of_kind("The specified topic is blank", "The specified group is blank");
        (phrase, text!("the {kind} name is blank"))
    } else if name.len() > max_len {
        (
            of_kind("is longer than topic max length", "is longer than group max length"),
            text!("the {kind} name is {} bytes long, and the limit is {max_len}", name.len()),
        )
    } else if let Some(illegal) = name.chars().find(|c| !is_legal(*c)) {
        let rule = text!("only letters, digits and %|_- are legal");
        let problem = text!("the {kind} name {name:?} contains {illegal:?}; {rule}");
        ("contains illegal characters", problem)
    } else {
        return Ok(());
    };
    Err(InvalidName { problem, phrase })
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tolerance = (name.len() / 4).clamp(1, 3);
    let lower_case = name.to_lowercase();
    candidates
        .into_iter()
        .filter(|other| *other != name && other.len().abs_diff(name.len()) <= tolerance)
        .map(|other| (strsim::osa_distance(&lower_case, &other.to_lowercase()), other))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, other)| other)
}

/// Whether two words are at most so many edits apart, all of them inside. `unpaid` is no slip for `paid`.
pub fn starts_and_ends_alike(one: &str, other: &str, edits: usize) -> bool {
    let (one, other) = (one.to_lowercase(), other.to_lowercase());
    let ends = |word: &str| (word.chars().next(), word.chars().next_back());
    ends(&one) == ends(&other) && strsim::osa_distance(&one, &other) <= edits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_group_has_legal_retry_and_dead_letter_topics() {
        let group = "g".repeat(120);
        assert_eq!(check_group(&group), Ok(()));
        assert_eq!(check_topic(&retry_topic(&group)), Ok(()));
        assert_eq!(check_topic(&dead_letter_topic(&group)), Ok(()));
        assert!(check_group(&"g".repeat(121)).is_err());
    }

    #[test]
    fn a_refusal_names_the_illegal_character() {
        assert!(check_topic("a/b").unwrap_err().to_string().contains("'/'"));
    }

    #[test]
    fn nearest_finds_typos_and_nothing_else() {
        assert_eq!(nearest("ordres", ["orders", "payments"]), Some("orders"));
        assert_eq!(nearest("stock", ["orders", "payments"]), None);
    }
}
