//! Following the messages that a wait is about. Each look reads only the new records.

use std::collections::{BTreeMap, HashSet};

use minimq_broker::{Broker, Place, is_half_message};
use minimq_model::{Millis, Name, Position, StoredMessage, names};

use super::Vigil;
use crate::error::refusal;
use crate::matcher::Matcher;
use crate::read::describe;
use crate::types::{Condition, Outcome, Search};
use crate::{Control, Result};

pub(crate) const MAX_REPORTED: usize = 1_000;
/// Of bodies. A reply has messages beyond those that were asked for up to the first of these, and
/// whole bodies up to the second.
const EXTRA_BYTES: usize = 4 << 20;
const WHOLE_BYTES: usize = 16 << 20;
const CUT_BODY: usize = 1024;

pub(crate) struct Tracker {
    pub matcher: Matcher,
    condition: Condition,
    topic: Option<String>,
    group: Name,
    /// How many matches are wanted. It reads on beyond those only while that is cheap.
    count: usize,
    brokers: Vec<Seen>,
    /// The ids of the messages that chaos had stored twice.
    doubled: HashSet<String>,
}

/// What has been read of one broker.
#[derive(Default)]
struct Seen {
    end: Position,
    epoch: Position,
    /// Whether the last look left records unread.
    is_behind: bool,
    matches: Vec<Match>,
    bytes: usize,
    /// The matches that the group has yet to finish, by topic, queue and offset.
    unfinished: BTreeMap<(Name, u32), BTreeMap<u64, Match>>,
    /// The half messages of which no commit has been read, each with how far the log must be read
    /// to know that there is none.
    halves: BTreeMap<Position, (StoredMessage, Option<Position>)>,
}

/// In the order of storing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Match {
    stored_at: Millis,
    position: Position,
    host: usize,
    pub id: Name,
}

impl Tracker {
    pub fn new(
        control: &Control,
        condition: Condition,
        search: &Search,
        count: usize,
    ) -> Result<Self> {
        Ok(Self {
            matcher: Matcher::new(control, search)?,
            condition,
            topic: search.topic.clone(),
            group: search.group.as_deref().unwrap_or_default().into(),
            count,
            brokers: control.brokers.iter().map(|_| Seen::default()).collect(),
            doubled: HashSet::new(),
        })
    }

    /// Oldest first. A message that was consumed several times, or that chaos doubled, counts once.
    pub fn matches(&self) -> Vec<&Match> {
        let mut matches: Vec<_> = self.brokers.iter().flat_map(|seen| &seen.matches).collect();
        matches.sort();
        let mut ids = HashSet::new();
        let counts_once =
            |id: &str| self.condition == Condition::Consumed || self.doubled.contains(id);
        matches.retain(|found| !counts_once(&found.id) || ids.insert(&found.id));
        matches
    }

    pub fn is_met(&self) -> bool {
        let found: usize = self.brokers.iter().map(|seen| seen.matches.len()).sum();
        found >= self.count && self.matches().len() >= self.count
    }

    /// Whether the last look has read every record, and decided on each.
    pub fn is_current(&self) -> bool {
        let is_decided = |seen: &Seen| seen.halves.values().all(|(_, end)| end.is_none());
        self.brokers.iter().all(|seen| !seen.is_behind && is_decided(seen))
    }

    pub fn outcome(&self, control: &Control) -> Outcome {
        let (mut outcome, mut bytes) = (Outcome::default(), 0);
        outcome.more = self.brokers.iter().any(|seen| seen.is_behind);
        for (index, found) in self.matches().into_iter().enumerate() {
            if index >= MAX_REPORTED || index >= self.count && bytes >= EXTRA_BYTES {
                outcome.more = true;
                break;
            }
            let Ok(stored) = found.load(control) else { continue };
            let limit = (bytes >= WHOLE_BYTES).then_some(CUT_BODY);
            let message = describe(&control.brokers[found.host], &stored, limit);
            bytes += message.body.len();
            outcome.messages.push(message);
        }
        outcome
    }

    pub fn catch_up(&mut self, vigil: &Vigil) -> Result<()> {
        for (host, broker) in vigil.control.brokers.iter().enumerate() {
            let mut seen = std::mem::take(&mut self.brokers[host]);
            self.read_news(&mut seen, host, broker, vigil)?;
            seen.note_finished(broker, &self.group);
            seen.note_rolled_back(host, broker);
            self.brokers[host] = seen;
        }
        self.doubled = vigil.control.doubled_by_chaos();
        Ok(())
    }

    fn read_news(
        &self,
        seen: &mut Seen,
        host: usize,
        broker: &Broker,
        vigil: &Vigil,
    ) -> Result<()> {
        let covers = |topic: &str, is_applications| self.covers(topic, is_applications);
        let mut news = broker.news(seen.end, &covers, self.matcher.indexed());
        if news.epoch != seen.epoch && seen.end > 0 {
            *seen = Seen::default();
            news = broker.news(0, &covers, self.matcher.indexed());
        }
        (seen.epoch, seen.is_behind) = (news.epoch, true);
        for (position, record) in news.records {
            let has_plenty = seen.matches.len() >= MAX_REPORTED || seen.bytes >= EXTRA_BYTES;
            let has_enough =
                seen.matches.len() >= self.count && self.condition != Condition::Consumed;
            if has_plenty && has_enough || !vigil.may_read_on() {
                seen.end = position;
                return Ok(());
            }
            let stored = record.load().map_err(|error| refusal(error.into()))?;
            stored.released_from.and_then(|half| seen.halves.remove(&half));
            if self.matcher.matches(&stored.message) {
                self.note(seen, host, broker, stored);
            }
        }
        (seen.end, seen.is_behind) = (news.end, false);
        Ok(())
    }

    fn covers(&self, topic: &str, is_applications: bool) -> bool {
        let is_own = |group: &str| self.group.is_empty() || *self.group == *group;
        let is_wanted = self.topic.as_deref().map_or(is_applications, |wanted| wanted == topic);
        match self.condition {
            Condition::DeadLettered => names::group_of_dead_letter_topic(topic).is_some_and(is_own),
            // A group may also read the dead letters of another.
            Condition::Consumed => is_wanted || names::group_of_topic(topic).is_some(),
            _ => is_wanted,
        }
    }

    fn note(&self, seen: &mut Seen, host: usize, broker: &Broker, mut stored: StoredMessage) {
        let is_queued = || matches!(broker.place_of(&stored).0, Place::Queued | Place::Abandoned);
        let is_match = match self.condition {
            Condition::Consumed if is_queued() => {
                for (topic, queue_id, offset) in broker.places(&stored) {
                    let waiting = seen.unfinished.entry((topic, queue_id)).or_default();
                    waiting.insert(offset, Match::of(host, &stored));
                }
                false
            }
            Condition::RolledBack if is_half_message(&stored) && !is_queued() => {
                stored.message.body = Default::default();
                seen.halves.insert(stored.position, (stored, None));
                return;
            }
            Condition::Consumed | Condition::RolledBack => false,
            Condition::Published => is_queued(),
            // A timer or a commit stores the message a second time.
            _ => stored.released_from.is_none(),
        };
        if is_match {
            seen.bytes += stored.message.body.len();
            seen.matches.push(Match::of(host, &stored));
        }
    }
}

impl Seen {
    fn note_finished(&mut self, broker: &Broker, group: &Name) {
        for ((topic, queue_id), waiting) in &mut self.unfinished {
            let Some((first, last)) = waiting.keys().next().zip(waiting.keys().next_back()) else {
                continue;
            };
            for run in broker.finished(group, topic, *queue_id, *first..last + 1) {
                let offsets: Vec<_> = waiting.range(run).map(|(offset, _)| *offset).collect();
                self.matches.extend(offsets.iter().filter_map(|offset| waiting.remove(offset)));
            }
        }
        self.unfinished.retain(|_, waiting| !waiting.is_empty());
    }

    fn note_rolled_back(&mut self, host: usize, broker: &Broker) {
        self.halves.retain(|_, (half, decided_by)| {
            if decided_by.is_none()
                && let (Place::Settled, end) = broker.place_of(half)
            {
                *decided_by = Some(end);
            }
            let is_rolled_back = decided_by.is_some_and(|end| end <= self.end);
            self.matches.extend(is_rolled_back.then(|| Match::of(host, half)));
            !is_rolled_back
        });
    }
}

impl Match {
    fn of(host: usize, stored: &StoredMessage) -> Self {
        let id = stored.message.id().unwrap_or_default().into();
        Self { stored_at: stored.stored_at, position: stored.position, host, id }
    }

    pub fn load(&self, control: &Control) -> Result<StoredMessage> {
        control.brokers[self.host].message_at(self.position).map_err(refusal)
    }
}
