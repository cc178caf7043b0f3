//! What each pulling client has been given and not answered for.
//!
//! Its only answer is an offset. That finishes a message only if it comes from the client that got
//! the message, and if that client has read on without a gap since.

use std::collections::BTreeSet;
use std::ops::Range;

use minimq_model::{Name, Position};
use rangemap::RangeSet;

use super::ledger::{Book, Doubt, Mark, Marks, Proof};
use crate::rules::filter::Reading;
use crate::{ConsumeStyle, ConsumerGroup, Member, PeerId, State};

/// For each queue, of the clients that left with something unanswered.
const MAX_GONE: usize = 64;

/// Who sends a request.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub peer: Option<PeerId>,
    /// Unknown until its first heartbeat on this connection.
    pub client: Option<&'a Name>,
    pub has_listener: bool,
}

/// One client in one queue.
#[derive(Default)]
pub(crate) struct Hand {
    pub peer: Option<PeerId>,
    pub client: Option<Name>,
    /// Its connection has ended. It may come back on another, and answer then.
    pub is_gone: bool,
    pub has_listener: bool,
    pub given: RangeSet<u64>,
    /// Duplicates, which lie behind its offset and so are passed by no commit.
    pub repeats: RangeSet<u64>,
    /// After a duplicate, an orderly consumer commits the offset just behind that.
    pub after_repeat: Option<u64>,
    /// From where its latest pull began, which shows what has reached it, to where that ended.
    pub last: Range<u64>,
    pub pulls: u64,
    /// The number of the pull that last brought it messages.
    pub fed_by: u64,
    pub lingering: Lingering,
    pub stance: Stance,
    /// What its pulls have filtered out, from the start of its latest on.
    passed: RangeSet<u64>,
}

/// Whether a push consumer has the queue, as far as the broker knows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Stance {
    #[default]
    Reading,
    /// It has been told the group's offset, and is about to pull from there.
    Resuming(u64),
    /// It has said that it no longer has the queue.
    Left,
}

/// Whether a listener may be at work on a message that no commit will answer for.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lingering {
    #[default]
    No,
    /// It has gone back in the queue, and may yet commit an offset from before that.
    Rewound,
    Maybe,
    /// The client does not show its listeners.
    Unknowable,
}

impl Hand {
    pub fn is_empty(&self) -> bool {
        self.given.is_empty() && self.repeats.is_empty() && self.lingering == Lingering::No
    }

    /// Also one that has come back on another connection, and has yet to read this queue there.
    pub fn member<'a>(&self, group: &'a ConsumerGroup) -> Option<&'a Member> {
        match self.is_gone && self.lingering == Lingering::Rewound {
            true => group
                .members
                .values()
                .find(|member| Some(&member.client_id) == self.client.as_ref()),
            false => group.members.get(&self.peer?),
        }
    }

    pub fn oldest(&self) -> Option<u64> {
        self.given.first().map(|run| run.start)
    }

    /// Where it will pull next.
    pub fn next(&self) -> Option<u64> {
        match self.stance {
            Stance::Reading => Some(self.last.end),
            Stance::Resuming(offset) => Some(offset),
            Stance::Left => None,
        }
    }

    pub fn linger(&mut self) {
        if self.has_listener {
            self.lingering = self.lingering.max(Lingering::Maybe);
        }
    }

    pub fn finish(&mut self, below: u64, proof: Proof, marks: &mut Marks) -> Vec<Range<u64>> {
        let runs = self.given.iter().take_while(|run| run.start < below);
        let runs: Vec<_> = runs.map(|run| run.start..run.end.min(below)).collect();
        for run in &runs {
            self.given.remove(run.clone());
            marks.note(run.clone(), Mark::Finished(proof));
        }
        runs
    }

    /// No answer will come for what it has.
    pub fn let_go(&mut self, marks: &mut Marks) {
        if self.oldest().is_some_and(|oldest| oldest < self.last.start) {
            self.linger();
        }
        for run in std::mem::take(&mut self.given) {
            marks.note(run, Mark::Unknown(Doubt::Unanswered));
        }
    }

    /// It goes on at `offset`, and so has thrown away what it had from before that.
    fn let_go_below(&mut self, offset: u64, marks: &mut Marks) {
        if self.oldest().is_some_and(|oldest| oldest < offset) {
            self.let_go(marks);
        }
    }

    /// A push consumer that takes a queue anew still has a held pull from before. It drops that
    /// pull's messages, but commits past what it filtered out. So if the group's filter has changed
    /// between the two, no commit says anything of a message that only one of them brought.
    fn doubt_disputed(&mut self, read: Range<u64>, runs: &[Range<u64>], marks: &mut Marks) {
        let mut start = read.start;
        for run in runs.iter().chain([&(read.end..read.end)]) {
            if start < run.start {
                self.passed.insert(start..run.start);
            }
            start = run.end;
        }
        for run in self.given.intersection(&self.passed).collect::<Vec<_>>() {
            self.given.remove(run.clone());
            marks.note(run, Mark::Unknown(Doubt::Unanswered));
            self.linger();
        }
    }

    fn belongs_to(&self, caller: Caller) -> bool {
        match self.is_gone {
            true => self.client.is_some() && self.client.as_ref() == caller.client,
            false => self.peer == caller.peer,
        }
    }
}

impl Book {
    /// The caller's hand, with whatever it had on an earlier connection.
    pub fn hand_of(&mut self, caller: Caller) -> Option<(&mut Hand, &mut Marks)> {
        // The newest, as hands are only ever added at the end.
        let mut index = self.hands.iter().rposition(|hand| hand.belongs_to(caller))?;
        while let Some(older) = self.hands[..index].iter().position(|hand| hand.belongs_to(caller))
        {
            let older = self.hands.remove(older);
            index -= 1;
            let hand = &mut self.hands[index];
            hand.given.extend(older.given);
            hand.repeats.extend(older.repeats);
            hand.lingering = hand.lingering.max(older.lingering);
        }
        let hand = &mut self.hands[index];
        (hand.peer, hand.is_gone, hand.has_listener) = (caller.peer, false, caller.has_listener);
        if hand.client.as_ref() != caller.client {
            hand.client = caller.client.cloned();
        }
        Some((hand, &mut self.marks))
    }

    fn open_hand(&mut self, caller: Caller) -> Option<(&mut Hand, &mut Marks)> {
        if !self.hands.iter().any(|hand| hand.belongs_to(caller)) {
            self.hands.push(Hand { peer: caller.peer, ..Hand::default() });
        }
        self.hand_of(caller)
    }

    /// Returns the pull's number.
    pub fn begin_pull(&mut self, caller: Caller, offset: u64) -> u64 {
        let Some((hand, marks)) = self.open_hand(caller) else { return 0 };
        // A held pull from before may have been answered since it resumed.
        if std::mem::take(&mut hand.stance) == Stance::Resuming(offset) {
            hand.let_go_below(offset, marks);
        }
        if offset > 0 {
            hand.passed.remove(0..offset);
        }
        // The same offset again follows a reply that was lost.
        let goes_on = offset == hand.last.end || offset == hand.last.start;
        if !goes_on && (offset > hand.last.end || !caller.has_listener) {
            hand.let_go(marks);
        } else if offset < hand.last.start && hand.given.overlaps(&(offset..hand.last.start)) {
            hand.linger();
        } else if !goes_on {
            hand.lingering = hand.lingering.max(Lingering::Rewound);
        }
        hand.last = offset..offset;
        hand.pulls += 1;
        hand.pulls
    }

    /// One try of the pull with this number has read these offsets, and brings `runs` of them.
    pub fn give(&mut self, caller: Caller, number: u64, read: Range<u64>, runs: &[Range<u64>]) {
        let Some((hand, marks)) = self.hand_of(caller) else { return };
        // A push consumer waits for one pull of a queue at a time.
        if hand.has_listener && number < hand.pulls {
            runs.iter().for_each(|run| marks.note(run.clone(), Mark::Unknown(Doubt::Unanswered)));
        } else {
            hand.last.end = hand.last.end.max(read.end);
            if !runs.is_empty() {
                hand.given.extend(runs.iter().cloned());
                hand.fed_by = hand.pulls;
            }
        }
        if hand.has_listener {
            hand.doubt_disputed(read, runs, marks);
        }
    }

    pub fn let_all_go(&mut self) {
        for hand in &mut self.hands {
            hand.let_go(&mut self.marks);
            hand.passed.clear();
        }
    }

    pub fn holder_of(&self, offset: u64) -> Option<&Hand> {
        let holders = self.hands.iter().filter(|hand| hand.given.contains(&offset));
        holders.max_by_key(|hand| !hand.is_gone)
    }

    /// When it is back, it pulls from where it was, although another may have read on meanwhile.
    pub fn expect_back(&mut self, peer: PeerId) {
        for hand in
            self.hands.iter_mut().filter(|hand| hand.peer == Some(peer) && hand.has_listener)
        {
            hand.fed_by = hand.pulls;
            hand.lingering = hand.lingering.max(Lingering::Rewound);
        }
    }

    pub fn lose_peer(&mut self, peer: PeerId) {
        for hand in self.hands.iter_mut().filter(|hand| hand.peer == Some(peer)) {
            hand.is_gone = true;
        }
        let mut gone = self.hands.iter().filter(|hand| hand.is_gone).count();
        self.hands.retain_mut(|hand| {
            let goes =
                hand.is_gone && (gone > MAX_GONE || hand.is_empty() && hand.client.is_none());
            if goes {
                hand.let_go(&mut self.marks);
                gone -= 1;
            }
            !goes
        });
    }
}

impl State {
    pub(crate) fn caller<'a>(&self, queue: Reading<'a>, peer: Option<PeerId>) -> Caller<'a> {
        let style = self.consumer_group(queue.group).map(|group| group.style);
        Caller {
            peer,
            client: queue.client,
            has_listener: style.is_some_and(|style| style != ConsumeStyle::Pull),
        }
    }

    /// Finishes what a commit vouches for, and says whether its offset is one to store.
    pub(crate) fn account_for_commit(
        &mut self,
        queue: Reading,
        peer: Option<PeerId>,
        offset: u64,
    ) -> bool {
        let mut caller = self.caller(queue, peer);
        let stored = self.stored.meta.offsets.get(queue.group, queue.topic, queue.queue_id);
        let stored = stored.map(|progress| progress.offset);
        let Some(book) = self.ledger.get_mut(queue) else { return true };
        // With `vipChannelEnabled`, Java commits on a connection that carries nothing else. A push
        // consumer also commits with its pulls, and any other has only this way.
        if caller.client.is_none()
            && !caller.has_listener
            && !book.hands.iter().any(|hand| hand.belongs_to(caller))
            && let Some(hand) = book.hands.iter().rfind(|hand| !hand.is_gone)
        {
            caller.peer = hand.peer;
        }
        let client = book
            .hands
            .iter()
            .find(|hand| hand.peer == caller.peer)
            .and_then(|hand| hand.client.clone());
        caller.client = caller.client.or(client.as_ref());
        let Some((hand, marks)) = book.hand_of(caller) else { return true };
        if hand.after_repeat == Some(offset) && stored > Some(offset) {
            return false;
        }
        if offset > hand.last.end {
            hand.let_go(marks);
        }
        let has_finished = !hand.finish(offset, Proof::Committed, marks).is_empty();
        if has_finished && stored.is_some() {
            // To have it saved, even if the offset stays.
            self.stored.meta.offsets.entry(queue.group, queue.topic, queue.queue_id);
        }
        true
    }

    /// A push consumer asks for the group's offset when it takes a queue. If it has had the queue
    /// before, it has thrown away what it was given then.
    pub(crate) fn account_for_resuming(&mut self, queue: Reading, peer: PeerId, offset: u64) {
        let caller = self.caller(queue, Some(peer));
        if caller.has_listener
            && caller.client.is_some()
            && let Some((hand, marks)) = self.ledger.open(queue).open_hand(caller)
        {
            hand.let_go_below(offset, marks);
            hand.stance = Stance::Resuming(offset);
        }
    }

    /// Whether a push consumer may yet pull what another member has committed past.
    pub(crate) fn is_behind(&self, queue: Reading, hand: &Hand) -> bool {
        let stored = self.stored.meta.offsets.get(queue.group, queue.topic, queue.queue_id);
        let is_behind = |(next, committed): (u64, u64)| {
            let range = self.log().range(queue.topic, queue.queue_id);
            next.max(range.min) < committed.min(range.max)
        };
        hand.has_listener
            && !hand.is_gone
            && hand.next().zip(stored.map(|progress| progress.offset)).is_some_and(is_behind)
            && !self.broadcasts(queue.group)
    }

    /// Whether a commit of the group would tell something new.
    pub(crate) fn awaits_commit(&self, group: &Name) -> bool {
        !self.broadcasts(group)
            && self.ledger.of_group(group).any(|((_, topic, queue_id), book)| {
                let stored = self.stored.meta.offsets.get(group, topic, *queue_id);
                let committed = stored
                    .map_or(self.log().range(topic, *queue_id).min, |progress| progress.offset);
                let mut hands = book.hands.iter().filter(|hand| !hand.is_gone);
                hands.any(|hand| !hand.given.is_empty() || hand.last.end > committed)
            })
    }

    /// Where the oldest message is that the group has been given and not answered for, and the
    /// topics of all those.
    pub(crate) fn oldest_unanswered(&self, group: &Name) -> (Option<Position>, BTreeSet<Name>) {
        let pulled = self.ledger.of_group(group).flat_map(|((_, topic, queue_id), book)| {
            book.hands.iter().filter_map(move |hand| Some((topic, *queue_id, hand.oldest()?)))
        });
        let popped = self
            .stored
            .meta
            .offsets
            .of_group(group)
            .filter(|(.., progress)| !progress.in_flight.is_empty());
        let popped =
            popped.map(|(topic, queue_id, progress)| (topic, queue_id, progress.committed()));
        let (positions, topics): (Vec<_>, _) = (pulled.chain(popped))
            .filter_map(|(topic, queue_id, offset)| {
                Some((self.log().slots(topic, queue_id, offset).next()?.position, topic.clone()))
            })
            .unzip();
        (positions.into_iter().min(), topics)
    }
}
