//! Deciding from a seed which trouble a message meets.
//!
//! A decision follows from what the message is: its topic, its tag, its key or else its body, and
//! the group. It does not follow from ids or from the order of arrival, which change from run to run.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::Duration;

use minimq_model::{Message, MessageType, names, properties as key};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Fault, FaultKind, Operation, Target};

/// A longer body stands in a fault as its checksum.
const MAX_QUOTED_BODY: usize = 120;
/// Beyond these, a cluster that is never reset starts afresh.
const MAX_REMEMBERED: usize = 100_000;

/// Makes a cluster the worst RocketMQ that is still legal. It lasts through resets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Chaos {
    /// Without one, only the plan makes trouble.
    pub seed: Option<u64>,
    /// If there are any, only these kinds.
    pub only: Vec<Trouble>,
    pub without: Vec<Trouble>,
    /// If there are any, only in these topics.
    pub topics: Vec<String>,
    /// If there are any, only for these consumer and producer groups.
    pub groups: Vec<String>,
    /// Faults that are in force from the start, and again after each reset.
    pub plan: Vec<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trouble {
    Redelivery,
    LateDuplicate,
    LostReply,
    Busy,
    SlowQueue,
    EarlyCheck,
    LostDecision,
    DoubleCommit,
    Rebalance,
    EarlyTimer,
    LateTimer,
    /// Only if it is named: a right application may pass this failure on to its caller.
    FailedSend,
    /// Only if it is named: it costs clients seconds, and fails the sends that meet it.
    Restart,
}

impl Chaos {
    pub fn seed(seed: u64) -> Self {
        Self { seed: Some(seed), ..Self::default() }
    }

    pub fn plan(faults: impl IntoIterator<Item = Fault>) -> Self {
        Self { plan: faults.into_iter().collect(), ..Self::default() }
    }

    fn allows(&self, trouble: Trouble) -> bool {
        let is_usual =
            self.only.is_empty() && !matches!(trouble, Trouble::FailedSend | Trouble::Restart);
        (is_usual || self.only.contains(&trouble)) && !self.without.contains(&trouble)
    }

    fn reaches(&self, topic: &str, group: Option<&str>) -> bool {
        let lists = |names: &[String], name: Option<&str>| {
            names.is_empty() || names.iter().any(|listed| Some(&**listed) == name)
        };
        // A retry or a dead letter has had its trouble, which keeps that bounded.
        let is_the_application_s = names::group_of_topic(topic).is_none()
            && topic != names::TRACE_TOPIC
            && !topic.ends_with("_REPLY_TOPIC");
        is_the_application_s && lists(&self.topics, Some(topic)) && lists(&self.groups, group)
    }
}

/// How a kind of trouble is made, and how often.
struct Recipe {
    trouble: Trouble,
    on: Operation,
    kind: FaultKind,
    /// Recipes with one die exclude each other, so that a send fails in one way only.
    die: &'static str,
    /// Of the die's hundred faces. The shares are large, because a test has few messages.
    faces: Range<u64>,
    delay_millis: Range<u64>,
}

const fn recipe(
    trouble: Trouble,
    (on, kind): (Operation, FaultKind),
    (die, faces): (&'static str, Range<u64>),
    delay_millis: Range<u64>,
) -> Recipe {
    Recipe { trouble, on, kind, die, faces, delay_millis }
}

#[rustfmt::skip]
const RECIPES: [Recipe; 15] = {
    use FaultKind as Kind;
    use Operation::{Ack, EndTransaction, Receive, Send};
    use Trouble::*;
    [
        recipe(Busy,          (Send, Kind::Busy),                ("send", 0..25),      0..0),
        recipe(LostReply,     (Send, Kind::Unacknowledged),      ("send", 25..50),     0..0),
        recipe(FailedSend,    (Send, Kind::Busy),                ("send", 50..80),     0..0),
        recipe(EarlyTimer,    (Send, Kind::EarlyTimer),          ("timer", 0..40),     0..0),
        recipe(EarlyCheck,    (Send, Kind::EarlyCheck),          ("decision", 0..35),  0..0),
        recipe(LostDecision,  (EndTransaction, Kind::Lost),      ("decision", 35..70), 0..0),
        recipe(DoubleCommit,  (EndTransaction, Kind::Duplicate), ("decision", 70..90), 0..0),
        recipe(Redelivery,    (Receive, Kind::Rewind),           ("again", 0..35),     0..0),
        recipe(Redelivery,    (Ack, Kind::Lost),                 ("again", 0..35),     0..0),
        recipe(LateDuplicate, (Receive, Kind::LateDuplicate),    ("again", 35..55),    80..200),
        recipe(LateDuplicate, (Ack, Kind::Lost),                 ("again", 35..55),    80..200),
        recipe(SlowQueue,     (Receive, Kind::Slow),             ("pace", 0..45),      80..200),
        recipe(LateTimer,     (Receive, Kind::Slow),             ("pace", 0..45),      150..300),
        recipe(Rebalance,     (Receive, Kind::Rebalance),        ("rebalance", 0..5),  0..0),
        recipe(Restart,       (Receive, Kind::Restart),          ("restart", 0..30),   0..0),
    ]
};

/// As many as a client makes by default.
const SEND_ATTEMPTS: u32 = 3;

impl Trouble {
    fn suits(self, message: &Message, target: &Target) -> bool {
        let has = |property| message.properties.contains(property);
        let is_half = message.message_type() == MessageType::Transaction;
        let is_delayed = key::DELAYS.into_iter().any(has);
        match self {
            Self::Busy | Self::FailedSend => target.is_answered,
            // A half message that nobody knows of would keep the test waiting for its check.
            Self::LostReply => target.is_answered && !is_half,
            Self::EarlyTimer => is_delayed && !has(key::DELAY_LEVEL),
            Self::EarlyCheck => is_half,
            Self::LateTimer => is_delayed,
            Self::SlowQueue => !is_delayed,
            _ => true,
        }
    }

    /// Between two resets. These disturb every message that is under way.
    fn most(self) -> usize {
        match self {
            Self::Rebalance | Self::Restart => 1,
            _ => usize::MAX,
        }
    }
}

/// What has been thrown since the last reset.
#[derive(Default)]
pub(super) struct Dice {
    /// For each key, the checksums of the bodies that it has come with. A body may hold a time or
    /// an id, so only its place among these counts.
    bodies: HashMap<u64, Vec<u32>>,
    /// A message meets each trouble once.
    met: HashMap<Trouble, HashSet<u64>>,
    remembered: usize,
}

impl Dice {
    /// The fault for the first of the request's messages that is due for one.
    pub fn throw(
        &mut self,
        chaos: &Chaos,
        target: &Target,
        wanted: &dyn Fn(FaultKind) -> bool,
    ) -> Option<Fault> {
        let seed = chaos.seed?;
        if self.remembered > MAX_REMEMBERED {
            *self = Self::default();
        }
        let group = target.group.filter(|_| target.on.is_a_consumer_s());
        for message in
            target.messages.iter().filter(|message| chaos.reaches(&message.topic, target.group))
        {
            let identity = mix(self.identify(message), group.unwrap_or_default().as_bytes());
            let recipes =
                RECIPES.iter().filter(|recipe| recipe.on == target.on && wanted(recipe.kind));
            for recipe in recipes.filter(|recipe| {
                chaos.allows(recipe.trouble) && recipe.trouble.suits(message, target)
            }) {
                let thrown = mix(mix(identity, &seed.to_le_bytes()), recipe.die.as_bytes());
                let met = self.met.entry(recipe.trouble).or_default();
                if recipe.faces.contains(&(thrown % 100))
                    && met.len() < recipe.trouble.most()
                    && met.insert(identity)
                {
                    self.remembered += 1;
                    return Some(recipe.fault(message, group, thrown / 100));
                }
            }
        }
        None
    }

    fn identify(&mut self, message: &Message) -> u64 {
        let kind =
            mix(mix(0, message.topic.as_bytes()), message.tag().unwrap_or_default().as_bytes());
        let Some(key) = message.keys().next() else { return mix(kind, &message.body) };
        let (keyed, body) = (mix(kind, key.as_bytes()), crc32fast::hash(&message.body));
        let bodies = self.bodies.entry(keyed).or_default();
        let place = bodies.iter().position(|known| *known == body).unwrap_or_else(|| {
            self.remembered += 1;
            bodies.push(body);
            bodies.len() - 1
        });
        mix(keyed, &(place as u64).to_le_bytes())
    }
}

impl Recipe {
    /// Narrowed to this very message, so that it can stand in a plan.
    fn fault(&self, message: &Message, group: Option<&str>, thrown: u64) -> Fault {
        let Range { start, end } = self.delay_millis;
        let text = str::from_utf8(&message.body).ok().filter(|text| text.len() <= MAX_QUOTED_BODY);
        Fault {
            topic: Some(message.topic.to_string()),
            group: group.map(String::from),
            key: message.keys().next().map(String::from),
            tag: message.tag().map(String::from),
            body: text.map(String::from),
            body_crc: text.is_none().then(|| crc32fast::hash(&message.body)),
            times: Some(if self.trouble == Trouble::FailedSend { SEND_ATTEMPTS } else { 1 }),
            delay: thrown.checked_rem(end - start).map(|more| Duration::from_millis(start + more)),
            ..Fault::new(self.on, self.kind)
        }
    }
}

/// The standard hashers may change between releases of Rust, and a seed must keep its meaning.
fn mix(state: u64, bytes: &[u8]) -> u64 {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
    let fold = |value: u64| (value ^ value >> 32).wrapping_mul(ODD);
    fold(fold(fold(state.wrapping_add(ODD) ^ u64::from(crc32fast::hash(bytes))))) >> 8
}
