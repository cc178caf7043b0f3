//! Half messages: held records that a producer commits or rolls back, or is asked about.

use std::sync::Arc;

use minimq_model::{Message, Millis, Name, Position, StoredMessage, names, properties as key};
use minimq_store::{Hold, Placement};

use crate::account::case::is_half_message;
use crate::{
    Error, Forbidden, Happening, Leniency, Notice, Peer, PeerId, Protocol, Result, State, Subject,
};

/// A producer that has no checker never answers a check.
const CHECK_ANSWERED_WITHIN: Millis = 10_000;
/// RocketMQ stores a half message anew for each check, and loses the application's flag.
const FLAG_AFTER_CHECK: i32 = 0;
/// Older ones go by the wall clock alone.
const MAX_IMMUNITIES: usize = 10_000;

#[derive(Clone)]
pub(crate) struct OpenTransaction {
    /// The next check, by the broker's clock.
    pub due: Millis,
    pub checks: u32,
    /// RocketMQ counts each scan within a message's immunity time as a check, and asks nobody.
    pub unasked: u32,
    /// RocketMQ asks about none that is older than its retention, by its producer's clock.
    is_too_old: bool,
    id: Option<Name>,
    sender: Option<PeerId>,
    /// The producer whose answer is outstanding, and since when.
    asked: Option<(PeerId, Millis)>,
    /// Whether it is also asked out of turn, which changes neither of the above.
    is_asked_extra: bool,
}

impl OpenTransaction {
    /// How many of `transactionCheckMax` it has used.
    pub fn spent(&self) -> u32 {
        self.checks.saturating_add(self.unasked)
    }
}

/// What has come of a check out of turn.
pub(crate) enum Asked {
    Waiting,
    Unknown,
    Decided,
}

/// A producer's verdict. "Unknown" is none, and is not passed on.
pub struct EndTransaction {
    pub position: Position,
    pub commit: bool,
    /// Whether this answers a check.
    pub from_check: bool,
    /// Where given, these two must be those of the half message.
    pub producer_group: Option<Name>,
    pub queue_offset: Option<u64>,
}

impl State {
    /// The half message with this id, if its transaction is still open.
    pub fn open_transaction(&self, topic: &str, id: &str) -> Option<Position> {
        let with_id = self
            .stored
            .transactions
            .iter()
            .rev()
            .filter(|(_, open)| open.id.as_deref() == Some(id));
        with_id.map(|(position, _)| *position).find(|position| {
            self.log().held_at(*position).is_some_and(|held| *held.topic == *topic)
        })
    }

    /// Whether a producer's answer is on its way. A Remoting producer answers its own send and
    /// every check, one-way and after the application's call has returned. A gRPC one says nothing
    /// while it does not know, and its commit returns only once it has taken effect.
    pub(crate) fn is_deciding(&self, open: &OpenTransaction, now: Millis) -> bool {
        open.asked.is_some_and(|(peer, since)| {
            self.session(peer).is_some_and(|producer| producer.peer.protocol.answers_every_check())
                && (open.checks == 0 || now - since < CHECK_ANSWERED_WITHIN)
        })
    }

    pub(crate) fn note_no_decision(&mut self, position: Position) {
        if let Some(open) = self.stored.transactions.get_mut(&position)
            && !std::mem::take(&mut open.is_asked_extra)
        {
            open.asked = None;
        }
    }

    /// Whether a check would reach a producer, and be within the rules, if some seconds had passed.
    pub(crate) fn may_ask(&self, position: Position) -> bool {
        self.stored.transactions.contains_key(&position)
            && self.load(position).is_ok_and(|StoredMessage { message, .. }| {
                let group = message.properties.get(key::PRODUCER_GROUP).unwrap_or_default();
                immunity(&message).is_none() && self.producers(group).next().is_some()
            })
    }

    /// Says which kind of producer is asked.
    pub(crate) fn ask_out_of_turn(&mut self, position: Position, now: Millis) -> Option<Protocol> {
        let (half, open) = (self.load(position).ok()?, self.stored.transactions.get(&position)?);
        let peer = self.ask_producer(half, open.clone(), now)?;
        self.stored.transactions.get_mut(&position)?.is_asked_extra = true;
        Some(peer.protocol)
    }

    pub(crate) fn asked_out_of_turn(&self, position: Position) -> Asked {
        match self.stored.transactions.get(&position) {
            Some(open) if open.is_asked_extra => Asked::Waiting,
            Some(_) => Asked::Unknown,
            None => Asked::Decided,
        }
    }

    /// Publishes a half message that has just been committed once more.
    pub(crate) fn commit_again(&mut self, position: Position, now: Millis) -> Result<()> {
        let half = self.load(position)?;
        self.publish(half.message, half.queue_id, None, now)
    }

    fn publish(
        &mut self,
        mut message: Message,
        queue_id: u32,
        releases: Option<Position>,
        now: Millis,
    ) -> Result<()> {
        message.properties.remove(key::REAL_TOPIC);
        message.properties.remove(key::REAL_QUEUE_ID);
        self.enqueue(&mut message, queue_id, releases, now)
    }

    pub(crate) fn prepare(
        &mut self,
        message: &mut Message,
        queue_id: u32,
        sender: Option<&Peer>,
        now: Millis,
    ) -> Result<Vec<Placement>> {
        if self.settings.reject_transactions {
            return Err(Forbidden::Transactions.into());
        }
        // What would make the commit fail has to fail now, while the producer can still know.
        self.check_delay(message, now)?;
        let mut wait = immunity(message).unwrap_or(self.settings.transaction_timeout);
        if !self.lenient(Leniency::PromptTransactionCheck, &message.topic) {
            // RocketMQ scans at a fixed interval from its start.
            let interval = self.settings.transaction_check_interval.max(1);
            wait += (self.started_at - now - wait).rem_euclid(interval);
        }
        let due = self.clock.after(now, wait);
        if let Some(id) = message.id().map(str::to_owned) {
            message.properties.set(key::TRANSACTION_ID, id);
        }
        let placements = self.hold(message, queue_id, Hold::Transaction, due, None, now)?;
        self.stats.count_held(names::HALF_TOPIC, 0);
        let retention = Millis::from(self.settings.retention_hours) * 3_600_000;
        let is_too_old = sender.is_some() && (1..now - retention).contains(&message.born_at);
        let unasked = self.unasked_checks(message);
        for placed in &placements {
            if let Some(grace) = self.grace(message) {
                self.live.immune_until.insert(placed.position, self.clock.after(now, grace));
                if self.live.immune_until.len() > MAX_IMMUNITIES {
                    self.live.immune_until.pop_first();
                }
            }
            let (id, sender) = (message.id().map(Name::from), sender.map(|peer| peer.id));
            self.stored.transactions.insert(
                placed.position,
                OpenTransaction {
                    due,
                    checks: 0,
                    unasked,
                    is_too_old,
                    id,
                    sender,
                    asked: sender.map(|peer| (peer, now)),
                    is_asked_extra: false,
                },
            );
        }
        Ok(placements)
    }

    fn unasked_checks(&self, message: &Message) -> u32 {
        let scans =
            immunity(message).unwrap_or(0) / self.settings.transaction_check_interval.max(1);
        u32::try_from(scans).unwrap_or(u32::MAX).min(self.settings.max_transaction_checks)
    }

    /// After a restart the count of checks starts again. Returns when the first is due.
    pub(crate) fn restore_transaction(&mut self, position: Position, now: Millis) -> Millis {
        // A damaged record is reported when its check is due.
        let half = self.load(position).ok();
        let immune_for =
            half.as_ref().and_then(|half| Some(half.stored_at + immunity(&half.message)? - now));
        let due =
            self.clock.after(now, immune_for.unwrap_or(0).max(self.settings.transaction_timeout));
        self.stats.count_held(names::HALF_TOPIC, 0);
        let unasked = half.as_ref().map_or(0, |half| self.unasked_checks(&half.message));
        let id = half.and_then(|half| half.message.id().map(Name::from));
        self.stored.transactions.insert(
            position,
            OpenTransaction {
                due,
                checks: 0,
                unasked,
                is_too_old: false,
                id,
                sender: None,
                asked: None,
                is_asked_extra: false,
            },
        );
        due
    }

    /// Settles a half message. RocketMQ delivers it for every commit, even after a rollback.
    pub(crate) fn end_transaction(&mut self, end: &EndTransaction, now: Millis) -> Result<()> {
        let (position, first_serial) = self.follow_half_message(end.position);
        let open = self.stored.transactions.get(&position).cloned();
        let half = match self.load(position) {
            Err(Error::MessageNotFound(_)) if position < self.live.purged_before => return Ok(()),
            loaded => loaded?,
        };
        if open.is_none()
            && (!is_half_message(&half)
                || self.is_queued(&half)
                || self.lenient(Leniency::FirstVerdictCounts, &half.message.topic))
        {
            return Ok(());
        }
        if !end.from_check && self.has_lost_immunity(&half, now) {
            let cause =
                "the immunity time is over, so only the answer to a check can end this transaction";
            return Err(Error::IllegalOperation(cause.into()));
        }
        let mut message = half.message;
        let group = message.properties.get(key::PRODUCER_GROUP);
        if end.producer_group.is_some() && end.producer_group.as_deref() != group {
            return Err(Error::TransactionMismatch { position, field: "producer group" });
        }
        if end
            .queue_offset
            .is_some_and(|offset| offset != first_serial.unwrap_or(half.queue_offset))
        {
            return Err(Error::TransactionMismatch { position, field: "queue offset" });
        }

        if end.commit {
            if let Some(open) = open.as_ref().filter(|open| end.from_check && open.checks > 0) {
                message.properties.set(key::CHECK_TIMES, open.spent());
                message.flag = FLAG_AFTER_CHECK;
            }
            self.publish(message, half.queue_id, open.as_ref().map(|_| position), now)?;
        } else if open.is_some() {
            self.stored.log.discard(position)?;
            self.history.record(now, Subject::Held(position), Happening::RolledBack, None);
        }
        self.stored.transactions.remove(&position);
        open.map(|open| self.stored.timers.remove(&(open.due, position)));
        Ok(())
    }

    /// For how long its sender may end a half message, if it has an immunity time.
    fn grace(&self, message: &Message) -> Option<Millis> {
        immunity(message).map(|span| span.max(self.settings.transaction_timeout))
    }

    fn has_lost_immunity(&self, half: &StoredMessage, now: Millis) -> bool {
        match self.live.immune_until.get(&half.position) {
            Some(deadline) => self.clock.read(now) > *deadline,
            None => self.grace(&half.message).is_some_and(|grace| now - half.stored_at > grace),
        }
    }

    /// Whether a transaction has ever been given up.
    pub(crate) fn has_abandoned(&self) -> bool {
        self.log().range(names::ABANDONED_TRANSACTIONS_TOPIC, 0).max > 0
    }

    /// Asks a producer about a half message whose timer has fired, or gives it up.
    pub(crate) fn check_transaction(&mut self, position: Position, now: Millis) -> Result<()> {
        let mut half = self.load(position)?;
        let Some(open) = self.stored.transactions.get_mut(&position) else { return Ok(()) };
        let is_running = !self.live.is_stopped;
        if is_running && (open.is_too_old || open.spent() >= self.settings.max_transaction_checks) {
            half.message.properties.set(key::CHECK_TIMES, open.spent());
            let (id, topic) = (half.message.id().unwrap_or_default(), &half.message.topic);
            tracing::warn!(
                "{}: gave up half message {id:?} of {topic} after {} checks{}",
                self.name,
                open.spent(),
                if open.unasked > 0 { ", counting those that its immunity time spent" } else { "" }
            );
            half.message.topic = names::ABANDONED_TRANSACTIONS_TOPIC.into();
            self.write(&mut [half.message], 0, None, Some(position), now)?;
            self.stored.transactions.remove(&position);
            if !self.has_topic(names::ABANDONED_TRANSACTIONS_TOPIC) {
                self.define_system_topics();
                self.chores.due.announce = true;
            }
            return Ok(());
        }
        let before = open.clone();
        open.checks += u32::from(is_running);
        // At least a millisecond, so that one jump of the clock spends one check.
        let next = self.clock.after_scaled(now, self.settings.transaction_check_interval);
        open.due = next.max(self.clock.after(now, 1));
        self.stored.timers.insert((open.due, position));
        if !is_running {
            return Ok(());
        }

        // As in RocketMQ, a check counts even if no producer is there to take it.
        if let Some(peer) = self.ask_producer(half, before, now)
            && let Some(open) = self.stored.transactions.get_mut(&position)
        {
            (open.asked, open.is_asked_extra) = (Some((peer.id, now)), false);
        }
        Ok(())
    }

    /// `open` does not count this check yet.
    fn ask_producer(
        &mut self,
        mut half: StoredMessage,
        open: OpenTransaction,
        now: Millis,
    ) -> Option<Arc<Peer>> {
        let group = half.message.properties.get(key::PRODUCER_GROUP).unwrap_or_default();
        let (client, peer) = self.producer_to_ask(group, open.sender, open.checks)?;
        half.message.properties.set(key::CHECK_TIMES, open.spent() + 1);
        // The first check is of the original, unless RocketMQ has stored that anew to let it wait.
        if open.checks > 0 || half.message.properties.contains(key::CHECK_IMMUNITY_SECONDS) {
            half.message.flag = FLAG_AFTER_CHECK;
        }
        self.history.record(now, Subject::Held(half.position), Happening::Checked, client);
        self.effects.notices.push((peer.clone(), Notice::CheckTransaction(half)));
        Some(peer)
    }

    /// Makes a half message again of one that was given up, with all its checks ahead of it.
    pub(crate) fn resume_transaction(&mut self, position: Position, now: Millis) -> Result<()> {
        let mut message = self.load(position)?.message;
        let properties = &mut message.properties;
        let is_abandoned = *message.topic == *names::ABANDONED_TRANSACTIONS_TOPIC;
        let Some(topic) = properties.get(key::REAL_TOPIC).filter(|_| is_abandoned) else {
            let cause = format!("the message at position {position} is no abandoned transaction");
            return Err(Error::IllegalOperation(cause));
        };
        message.topic = self.topic(topic)?.topic_name.clone();
        let queue_id = properties.parsed(key::REAL_QUEUE_ID).unwrap_or(0);
        properties.remove(key::CHECK_TIMES);
        self.prepare(&mut message, queue_id, None, now).map(drop)
    }

    /// The sender first, as it most likely knows, then each producer of the group in turn.
    fn producer_to_ask(
        &self,
        group: &str,
        sender: Option<PeerId>,
        earlier_checks: u32,
    ) -> Option<(Option<Name>, Arc<Peer>)> {
        let producers: Vec<_> = self.producers(group).collect();
        let first = producers.iter().position(|session| Some(session.peer.id) == sender);
        let turn = (first.unwrap_or(0) + earlier_checks as usize).checked_rem(producers.len())?;
        Some((producers[turn].client_id.clone(), producers[turn].peer.clone()))
    }
}

/// How long the producer asked not to be checked.
fn immunity(message: &Message) -> Option<Millis> {
    message
        .properties
        .parsed::<u32>(key::CHECK_IMMUNITY_SECONDS)
        .map(|seconds| Millis::from(seconds) * 1_000)
}
