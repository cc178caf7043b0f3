//! What is still going on, for one group or in the whole cluster, as of one moment.

use std::collections::{BTreeMap, BTreeSet};

use minimq_model::{Millis, Name, Position, names, wall_clock};

use super::hands::{Hand, Lingering};
use super::ledger::{Book, Mark};
use crate::rules::filter::Reading;
use crate::{Brokers, ConsumeStyle, Custody, QueueProgress, State};

/// A look stops at this many, so that it holds the locks briefly.
const MAX_LISTED: usize = 10_000;

#[derive(Clone, Debug)]
pub enum Scope {
    /// Every group that is online, and every transaction.
    Cluster,
    /// In all its topics or in one, and in its retry topic.
    Group { group: Name, topic: Option<Name> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unfinished {
    pub broker: Name,
    pub group: Option<Name>,
    pub topic: Name,
    /// The message that it is about, or the first of them.
    pub position: Option<Position>,
    pub business: Business,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Business {
    /// Messages of one queue that the group has yet to get, or to commit.
    Lag {
        lag: u64,
        given: u64,
        has_listener: bool,
    },
    /// A popped message, or the duplicate of one, that is not acknowledged.
    Popped {
        custody: Custody,
        attempts: u32,
    },
    /// A duplicate is still to be pulled.
    Duplicate,
    /// A client has a message that no commit will answer for, and has not reported it done.
    Unreported {
        client: Option<Name>,
    },
    /// A listener may be at work on a message, and its client cannot be asked.
    Unknowable {
        client: Option<Name>,
    },
    Retry,
    /// A timer is due, and about to fire.
    Timer,
    /// `is_deciding` if a producer that always answers has yet to.
    Transaction {
        checks: u32,
        is_deciding: bool,
    },
}

impl Business {
    /// Whether a listener has a message, or is about to be called with it.
    pub fn is_with_listener(&self) -> bool {
        match self {
            Self::Lag { given, has_listener, .. } => *has_listener && *given > 0,
            Self::Popped { custody, .. } => *custody == Custody::Listener,
            Self::Unreported { .. } => true,
            _ => false,
        }
    }
}

/// A group, as all brokers together know it.
#[derive(Default)]
struct Reader {
    topics: BTreeSet<Name>,
    has_listener: bool,
    /// For a broadcast group, each member's topics.
    members: BTreeMap<Name, BTreeSet<Name>>,
    /// Whether some of its clients were cut off by a fault, and are on their way back.
    is_awaited: bool,
}

impl Brokers {
    /// Nothing, if all is done. Also a number that changes whenever anything is stored or delivered.
    pub fn unfinished(&self, scope: &Scope) -> (Vec<Unfinished>, u64) {
        self.view(|states| {
            let activity =
                states.iter().map(|state| state.log().end() + state.history.recorded()).sum();
            (unfinished(states, scope, wall_clock()), activity)
        })
    }
}

pub(crate) fn unfinished(states: &[&State], scope: &Scope, now: Millis) -> Vec<Unfinished> {
    let readers = readers(states, scope, now);
    let mut all = Vec::new();
    for state in states {
        for (group, reader) in &readers {
            for topic in &reader.topics {
                if state.lite_parent(group) == Some(topic) {
                    let room = MAX_LISTED.saturating_sub(all.len());
                    all.extend(
                        state.unfinished_in_lite_topics(group, topic, reader, now).take(room),
                    );
                    continue;
                }
                for progress in state.progress(group, topic) {
                    let queue = Reading { group, topic, queue_id: progress.queue_id, client: None };
                    let room = MAX_LISTED.saturating_sub(all.len());
                    all.extend(state.unfinished_in(queue, &progress, reader, now).take(room));
                }
            }
        }
        all.extend(state.unfinished_outside_queues(scope, &readers, now).take(MAX_LISTED));
    }
    all
}

fn readers(states: &[&State], scope: &Scope, now: Millis) -> BTreeMap<Name, Reader> {
    let is_wanted = |name: &Name| match scope {
        Scope::Cluster => !names::is_system_group(name),
        Scope::Group { group, .. } => group == name,
    };
    let mut readers = BTreeMap::<Name, Reader>::new();
    for state in states {
        let awaited = state.awaited_members(now).map(|member| (member.clone(), true));
        let vanished = state.vanished_members(now).filter(|_| matches!(scope, Scope::Cluster));
        let members = state.presences().chain(vanished.cloned());
        for (member, is_awaited) in members.map(|member| (member, false)).chain(awaited) {
            if !is_wanted(&member.group) {
                continue;
            }
            let reader = readers.entry(member.group).or_default();
            reader.has_listener |= member.style != ConsumeStyle::Pull;
            reader.is_awaited |= is_awaited;
            reader.topics.extend(member.topics.iter().cloned());
            if member.broadcast {
                reader.members.entry(member.client).or_default().extend(member.topics);
            }
        }
    }
    // RocketMQ's own proxy tells a broker of no member, only of its lite topics.
    for state in states {
        for group in state.live.lite.groups().filter(|group| is_wanted(group)) {
            let reader = readers.entry(group.clone()).or_default();
            reader.topics.extend(state.lite_parent(group).map(Name::from));
            reader.has_listener = true;
        }
    }
    if let Scope::Group { group, topic } = scope {
        let reader = readers.entry(group.clone()).or_default();
        match topic {
            Some(topic) => reader.topics = [topic.clone()].into(),
            None => {
                reader.topics.extend(states.iter().flat_map(|state| state.topics_of_group(group)))
            }
        }
        reader.topics.insert(names::retry_topic(group));
    }
    readers
}

impl State {
    fn unfinished_in_lite_topics<'a>(
        &'a self,
        group: &'a Name,
        parent: &'a Name,
        reader: &'a Reader,
        now: Millis,
    ) -> impl Iterator<Item = Unfinished> {
        self.open_lite_topics(group, parent).flat_map(move |(topic, is_subscribed)| {
            let queue = Reading { group, topic, queue_id: 0, client: None };
            // A listener may unsubscribe before it has returned.
            let counts = move |unfinished: &Unfinished| {
                is_subscribed || matches!(unfinished.business, Business::Popped { custody, .. } if custody.is_unanswered())
            };
            let all = self.unfinished_in(queue, &self.queue_progress(group, topic, 0), reader, now);
            all.filter(counts).map(|unfinished| Unfinished { topic: parent.clone(), ..unfinished })
        })
    }

    fn unfinished_in<'a>(
        &'a self,
        queue: Reading<'a>,
        progress: &QueueProgress,
        reader: &'a Reader,
        now: Millis,
    ) -> impl Iterator<Item = Unfinished> + use<'a> {
        let book = self.ledger.get(queue);
        let lag = match reader.members.is_empty() {
            true => self.lag(queue, progress, book, reader),
            false => broadcast_lag(queue, progress, book, reader),
        };
        let popped = self.in_flight(queue).into_iter().flat_map(|set| set.iter());
        let popped = popped.map(move |(offset, entry)| {
            let custody = self.custody(queue, offset, entry, now);
            (offset, Business::Popped { custody, attempts: entry.attempts })
        });
        let echoes = book.into_iter().flat_map(|book| &book.echoes);
        let echoes = echoes.filter(move |(_, echo)| !self.has_returned(&echo.entry, now));
        let echoes = echoes.map(move |(offset, echo)| {
            let custody = self.custody_of_unanswered(queue.group, &echo.entry, now);
            (*offset, Business::Popped { custody, attempts: echo.entry.attempts })
        });
        let first_kept = progress.range.min;
        let owed = book.into_iter().flat_map(|book| &book.owed).find(|(at, _)| *at >= first_kept);
        let owed = owed.map(|(offset, _)| (*offset, Business::Duplicate));
        let hands = book.into_iter().flat_map(|book| &book.hands);
        let committed = progress.committed.unwrap_or(0);
        let hands = hands.filter_map(move |hand| self.unanswered(queue, hand, committed, reader));

        let all = lag.into_iter().chain(popped).chain(echoes).chain(owed).chain(hands);
        all.map(move |(offset, business)| Unfinished {
            broker: self.name.clone(),
            group: Some(queue.group.clone()),
            topic: queue.topic.clone(),
            position: self
                .log()
                .slots(queue.topic, queue.queue_id, offset)
                .next()
                .map(|slot| slot.position),
            business,
        })
    }

    fn lag(
        &self,
        queue: Reading,
        progress: &QueueProgress,
        book: Option<&Book>,
        reader: &Reader,
    ) -> Option<(u64, Business)> {
        let popped = self.in_flight(queue).map_or(0, |set| set.len() as u64);
        let (lag, given) =
            (progress.lag.saturating_sub(popped), progress.in_flight.saturating_sub(popped));
        let first = progress.range.max.saturating_sub(lag);
        // An application that polls commits only what it has been given.
        let marks = book.into_iter().flat_map(|book| book.marks.within(first..progress.range.max));
        let filtered = marks.filter(|(_, mark)| matches!(mark, Mark::Filtered(_)));
        let is_all_filtered = || filtered.map(|(run, _)| run.end - run.start).sum::<u64>() == lag;
        let is_done = lag == 0 || !reader.has_listener && given == lag && is_all_filtered();
        (!is_done)
            .then_some((first, Business::Lag { lag, given, has_listener: reader.has_listener }))
    }

    /// What a client has beyond the group's lag.
    fn unanswered(
        &self,
        queue: Reading,
        hand: &Hand,
        committed: u64,
        reader: &Reader,
    ) -> Option<(u64, Business)> {
        let is_member =
            self.consumer_group(queue.group).and_then(|online| hand.member(online)).is_some();
        if !is_member && !reader.is_awaited {
            return None;
        }
        let broadcasts = !reader.members.is_empty();
        let given =
            hand.oldest().filter(|oldest| broadcasts || hand.has_listener && *oldest < committed);
        let repeated = hand.repeats.first().map(|run| run.start);
        let to_come = hand.next().filter(|_| self.is_behind(queue, hand));
        let client = hand.client.clone();
        match (given.or(repeated).or(to_come), hand.lingering) {
            (Some(offset), _) => Some((offset, Business::Unreported { client })),
            (None, Lingering::Rewound | Lingering::Maybe) => {
                Some((u64::MAX, Business::Unreported { client }))
            }
            (None, Lingering::Unknowable) => Some((u64::MAX, Business::Unknowable { client })),
            (None, Lingering::No) => None,
        }
    }

    fn unfinished_outside_queues<'a>(
        &'a self,
        scope: &'a Scope,
        readers: &'a BTreeMap<Name, Reader>,
        now: Millis,
    ) -> impl Iterator<Item = Unfinished> + 'a {
        let is_whole = matches!(scope, Scope::Cluster);
        let is_read = |topic: &Name| readers.values().any(|reader| reader.topics.contains(topic));
        let transactions = self.stored.transactions.iter().filter_map(move |(position, open)| {
            let (topic, is_deciding) =
                (&self.log().held_at(*position)?.topic, self.is_deciding(open, now));
            let business = Business::Transaction { checks: open.checks, is_deciding };
            (is_whole || is_deciding && is_read(topic))
                .then(|| (*position, topic.clone(), business))
        });
        let due = self.pending().take_while(move |held| held.due_at <= now);
        let due = due.filter(move |held| !self.stored.transactions.contains_key(&held.position));
        let due = due.filter(move |held| is_whole || is_read(&held.topic));
        let due = due.map(|held| (held.position, held.topic, Business::Timer));
        let retries = self.stored.retries.iter().filter_map(|position| {
            let topic = &self.log().held_at(*position)?.topic;
            let is_awaited = readers.contains_key(names::group_of_retry_topic(topic)?);
            is_awaited.then(|| (*position, topic.clone(), Business::Retry))
        });
        transactions.chain(due).chain(retries).map(|(position, topic, business)| Unfinished {
            broker: self.name.clone(),
            group: names::group_of_retry_topic(&topic).map(Name::from),
            topic,
            position: Some(position),
            business,
        })
    }
}

/// What the member that is furthest behind has yet to pull.
fn broadcast_lag(
    queue: Reading,
    progress: &QueueProgress,
    book: Option<&Book>,
    reader: &Reader,
) -> Option<(u64, Business)> {
    let members = reader.members.iter().filter(|(_, topics)| topics.contains(queue.topic));
    let next_of = |client: &Name| {
        let hands = book.into_iter().flat_map(|book| &book.hands);
        let hand = hands.rev().find(|hand| hand.client.as_ref() == Some(client));
        hand.map_or(0, |hand| hand.last.end).max(progress.range.min)
    };
    let next = members.map(|(client, _)| next_of(client)).min()?;
    let lag = progress.range.max.saturating_sub(next);
    (lag > 0).then_some((next, Business::Lag { lag, given: 0, has_listener: reader.has_listener }))
}
