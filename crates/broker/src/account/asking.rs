//! Asking a Remoting client what it still has, where no commit will tell: for a broadcast
//! consumer, for a duplicate, and for a queue that has changed hands.

use std::collections::BTreeMap;
use std::sync::Arc;

use minimq_model::{Millis, Name};

use super::hands::{Hand, Lingering, Stance};
use super::ledger::{Proof, QueueKey};
use crate::rules::filter::Reading;
use crate::{Happening, Holdings, Peer, PeerId, State, TopicQueue};

pub(crate) struct Question {
    pub peer: Arc<Peer>,
    pub group: Name,
    pub client: Name,
    /// Showing its threads costs a client far more than showing its queues.
    pub needs_listeners: bool,
    queues: Vec<Asked>,
}

/// A hand as it was before the question. The answer says nothing of what it has got since.
struct Asked {
    key: QueueKey,
    /// The messages below this had reached the client.
    received: u64,
    /// Whether all that it was given had, duplicates too.
    has_received_all: bool,
    fed_by: u64,
    pulls: u64,
    stance: Stance,
    /// Its client reads the queue on a later connection.
    has_moved_on: bool,
    needs_listeners: bool,
}

impl State {
    /// Whether the group's offset has passed something that this client has not answered for.
    fn is_overtaken(&self, (group, topic, queue_id): &QueueKey, hand: &Hand) -> bool {
        let stored = self.stored.meta.offsets.get(group, topic, *queue_id);
        hand.has_listener
            && hand.oldest().zip(stored).is_some_and(|(oldest, progress)| oldest < progress.offset)
    }

    pub(crate) fn questions(&self, group: &Name) -> Vec<Question> {
        let Some(online) = self.consumer_group(group) else { return Vec::new() };
        let mut questions = BTreeMap::<PeerId, Question>::new();
        for (key, book) in self.ledger.of_group(group) {
            for (index, hand) in book.hands.iter().enumerate() {
                let Some(member) = hand.member(online) else { continue };
                let needs_listeners = hand.lingering == Lingering::Maybe
                    || !hand.has_listener && !hand.repeats.is_empty()
                    || !online.broadcast && self.is_overtaken(key, hand);
                let has_news = hand.lingering == Lingering::Rewound
                    || self.is_behind(key.into(), hand)
                    || !hand.repeats.is_empty()
                    || online.broadcast && !hand.given.is_empty();
                if !needs_listeners && !has_news {
                    continue;
                }
                let question = questions.entry(member.peer.id).or_insert_with(|| Question {
                    peer: member.peer.clone(),
                    group: group.clone(),
                    client: member.client_id.clone(),
                    needs_listeners: false,
                    queues: Vec::new(),
                });
                question.needs_listeners |= needs_listeners;
                // After a lost connection Java may open two, and go on with the second alone.
                let is_same_client =
                    |later: &Hand| later.client.as_ref() == Some(&member.client_id);
                let has_moved_on = book.hands[index + 1..].iter().any(is_same_client);
                question.queues.push(Asked {
                    key: key.clone(),
                    received: hand.last.start,
                    has_received_all: hand.pulls > hand.fed_by || has_moved_on,
                    fed_by: hand.fed_by,
                    pulls: hand.pulls,
                    stance: hand.stance,
                    has_moved_on,
                    needs_listeners,
                });
            }
        }
        questions.into_values().collect()
    }

    pub(crate) fn take_answer(&mut self, question: &Question, answer: &Holdings, now: Millis) {
        let Question { peer, group, client, .. } = question;
        let broadcasts = self.broadcasts(group);
        for asked in &question.queues {
            let queue = Reading { client: Some(client), ..(&asked.key).into() };
            let caller = self.caller(queue, Some(peer.id));
            let mapping = self.find_topic(queue.topic).and_then(|topic| topic.mapping.as_ref());
            let queue_id =
                mapping.and_then(|ids| ids.logical(queue.queue_id)).unwrap_or(queue.queue_id);
            let Some(book) = self.ledger.get_mut(queue) else { continue };
            let Some((hand, marks)) = book.hand_of(caller) else { continue };
            let place = TopicQueue { topic: queue.topic.clone(), queue_id };
            let is_unchanged = hand.fed_by == asked.fed_by;
            let (mut done, mut lost) = (Vec::new(), Vec::new());
            let is_idle = match answer.queues.get(&place) {
                Some(oldest) => {
                    let oldest = oldest.unwrap_or(u64::MAX);
                    if broadcasts {
                        done = hand.finish(oldest.min(asked.received), Proof::Reported, marks);
                    }
                    let is_current = is_unchanged && asked.has_received_all;
                    // A duplicate beside its original is done only when the listeners are.
                    let is_alone = hand.lingering != Lingering::Maybe
                        || asked.needs_listeners && answer.is_busy != Some(true);
                    if is_current && is_alone && (hand.has_listener || answer.is_polling) {
                        done.extend(hand.repeats.iter().filter(|run| run.end <= oldest).cloned());
                        done.iter().for_each(|run| hand.repeats.remove(run.clone()));
                    }
                    is_current && oldest == u64::MAX
                }
                // A plain pull consumer caches nothing, so its application has had the duplicate.
                None if !hand.has_listener && !broadcasts => {
                    hand.repeats.clear();
                    false
                }
                // It has given the queue up, and with that whatever had not reached a listener.
                None if is_unchanged && answer.is_busy != Some(true) => {
                    if !hand.has_listener && !hand.given.is_empty() {
                        hand.lingering = Lingering::Unknowable;
                    }
                    hand.let_go(marks);
                    lost.extend(std::mem::take(&mut hand.repeats).into_iter().flatten());
                    true
                }
                None => false,
            };
            let has_left = asked.has_moved_on || !answer.queues.contains_key(&place);
            if has_left && (hand.pulls, hand.stance) == (asked.pulls, asked.stance) {
                hand.stance = Stance::Left;
            }
            if is_idle && hand.lingering == Lingering::Rewound {
                hand.lingering = Lingering::No;
            }
            if is_idle && asked.needs_listeners && hand.lingering == Lingering::Maybe {
                hand.lingering = match answer.is_busy {
                    Some(true) => Lingering::Maybe,
                    Some(false) => Lingering::No,
                    None => Lingering::Unknowable,
                };
            }
            if !broadcasts {
                book.owed.extend(lost.into_iter().map(|offset| (offset, None)));
            }
            for run in done {
                self.history.record(
                    now,
                    queue.subject(run),
                    Happening::Reported,
                    Some(client.clone()),
                );
            }
        }
    }
}

impl Holdings {
    /// What either of two answers has.
    pub(crate) fn merged(mut self, later: Self) -> Self {
        self.queues.retain(|queue, _| later.queues.contains_key(queue));
        for (queue, oldest) in &mut self.queues {
            *oldest =
                oldest.iter().chain(later.queues.get(queue).into_iter().flatten()).min().copied();
        }
        self.is_busy = self.is_busy.zip(later.is_busy).map(|(first, second)| first || second);
        self.is_polling = later.is_polling;
        self
    }
}
