//! Pulling: the consumer names a queue and an offset, and keeps track of what it has handled.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use minimq_filter::Filter;
use minimq_model::{Millis, Name, Settings, StoredMessage};
use minimq_store::{QueueRange, Record};

use super::duplicate::Owed;
use super::filter::{MAX_REPLY_BYTES, Reading, Scan, Selection};
use super::{Attempt, Outcome};
use crate::account::ledger::Mark;
use crate::{Doubt, Error, Forbidden, Leniency, Peer, Result, State};

/// As long as the pause with which a client answers a failed pull.
const HEARTBEAT_PATIENCE: Millis = 3_000;
/// A heartbeat that is on its way at all has usually come by then.
const HEARTBEAT_DUE: Millis = 200;
/// Java 4.9 and Go drop a queue whose offset moved, 10 s later, and then wait for a rebalance.
const REBALANCE_AFTER_MOVE: Millis = 10_500;
/// How soon a client is made to pull again, and so to commit, while a duplicate waits for that.
const COMMIT_POLL: Millis = 20;

pub struct PullRequest {
    pub group: Name,
    pub topic: Name,
    pub queue_id: u32,
    pub offset: i64,
    /// 0 gives one message: it is what Go's pull consumer asks for by default.
    pub max_messages: u32,
    pub filter: PullFilter,
    /// An offset to store on the way.
    pub commit: Option<u64>,
    /// How long the pull may be held while there is nothing to read.
    pub wait: Duration,
    pub peer: Option<Arc<Peer>>,
}

pub enum PullFilter {
    Given(Filter),
    /// The one that the group's heartbeats gave, which must be at least this version.
    Subscribed {
        version: i64,
        /// Whether the client checks tags itself, so that giving it too much does no harm.
        rechecks_tags: bool,
    },
}

#[derive(Debug)]
pub struct Pulled<M = StoredMessage> {
    pub outcome: PullOutcome,
    pub messages: Vec<M>,
    pub next_offset: u64,
    pub range: QueueRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullOutcome {
    Found,
    /// All that were looked at were filtered out.
    NoMatch,
    NothingNew,
    /// The offset is outside the queue.
    OffsetMoved,
    /// Somebody has reset the group's offset.
    OffsetReset,
}

/// A pull, with what it remembers from one try to the next.
pub(crate) struct Pull<'a> {
    request: &'a PullRequest,
    offset: i64,
    commit: Option<u64>,
    started_at: Option<Millis>,
    /// The group's count of prompts when the pull was first held.
    held_since: Option<u64>,
    /// Its number among its client's pulls of the queue, once it has begun to read.
    number: Option<u64>,
    /// The tag filters that its client may apply to the reply, each with the member that has it.
    /// The client goes by the one that it had when it pulled.
    rechecks: Vec<(Option<Name>, Filter)>,
    /// The duplicates that it brings.
    repeats: Vec<u64>,
}

impl<'a> Pull<'a> {
    pub fn new(request: &'a PullRequest) -> Self {
        Self {
            request,
            offset: request.offset,
            commit: request.commit,
            started_at: None,
            held_since: None,
            number: None,
            rechecks: Vec::new(),
            repeats: Vec::new(),
        }
    }

    /// Its number and its duplicates, if it brings any.
    pub fn repeated(&self) -> Option<(u64, &[u64])> {
        Some((self.number?, &self.repeats[..])).filter(|_| !self.repeats.is_empty())
    }

    fn selection(&self, settings: &Settings) -> Selection {
        let max_messages = self.request.max_messages.min(settings.max_read_messages.into());
        Selection::new(
            max_messages as usize,
            u64::from(settings.max_read_bytes).min(MAX_REPLY_BYTES),
        )
    }
}

impl State {
    /// The refusals that come before those of the filter.
    pub(crate) fn check_pull(&mut self, group: &Name, topic: &Name, queue_id: u32) -> Outcome<()> {
        self.check_reader(group)?;
        if !self.awaits_topic(group, topic) {
            self.readable_queues(topic, Some(queue_id))?;
        }
        Ok(())
    }

    pub(crate) fn pull(
        &mut self,
        pull: &mut Pull,
        may_wait: bool,
        now: Millis,
    ) -> Outcome<Attempt<Pulled<Record>>> {
        let request = pull.request;
        let PullRequest { group, topic, queue_id, .. } = request;
        self.check_pull(group, topic, *queue_id)?;
        let waited = now - *pull.started_at.get_or_insert(now);
        let filter = match self.pull_filter(request) {
            Err(Error::SubscriptionStale { .. }) if self.goes_unfiltered(request, waited) => {
                Filter::default()
            }
            Err(Error::SubscriptionMissing { .. } | Error::SubscriptionStale { .. })
                if may_wait
                    && waited < HEARTBEAT_PATIENCE
                    && self.lenient(Leniency::PullAwaitsHeartbeat, group) =>
            {
                return Ok(Attempt::Wait(Some(HEARTBEAT_DUE)));
            }
            filter => filter?,
        };
        let client = self.note_read(request.peer.as_ref(), group, topic, now);
        let reading = Reading { group, topic, queue_id: *queue_id, client: client.as_ref() };
        let peer = request.peer.as_ref().map(|peer| peer.id);
        // Only once: by the time that a held pull wakes, its offset is stale.
        let commit = pull.commit.take();
        if let Some(offset) = commit {
            self.take_commit(reading, offset, peer, now);
        }
        let caller = self.caller(reading, peer);
        let book = self.ledger.open(reading);
        // A purge takes the hands away from under the held pulls.
        if pull.number.is_none() || book.hand_of(caller).is_none() {
            pull.number = Some(book.begin_pull(caller, pull.offset.max(0) as u64));
            pull.rechecks = self.rechecks(request);
        }
        if let Some(attempt) = self.repeat(reading, pull, may_wait) {
            return Ok(attempt);
        }

        let (pulled, offsets) = self.read(reading, pull, &filter, now)?;
        let mut runs = self.kept_by_client(reading, pull, &filter, &pulled.messages, offsets)?;
        let is_misled =
            caller.has_listener && !runs.is_empty() && self.log().light(topic).is_some();
        let book = self.ledger.open(reading);
        if let Some((hand, marks)) = book.hand_of(caller).filter(|_| is_misled) {
            runs.drain(..).for_each(|run| marks.note(run, Mark::Unknown(Doubt::HomeOffsets)));
            hand.fed_by = hand.pulls;
            hand.linger();
        }
        let mut read = pull.offset.max(0) as u64..pulled.next_offset;
        if let Some((hand, marks)) = book.hand_of(caller).filter(|_| {
            matches!(pulled.outcome, PullOutcome::OffsetMoved | PullOutcome::OffsetReset)
        }) {
            read.start = read.end;
            hand.let_go(marks);
            hand.last = read.clone();
        }
        book.give(caller, pull.number.unwrap_or_default(), read, &runs);
        self.move_cursor(reading, request.peer.as_deref(), pulled.next_offset, true);
        if let Some(offset) = commit.filter(|_| pulled.outcome == PullOutcome::OffsetReset)
            && !self.lenient(Leniency::ResetBeatsCommit, group)
        {
            self.store_offset(group, topic, *queue_id, offset, now);
        }

        let prompts = self.consumer_group(group).map_or(0, |group| group.prompts);
        let may_wait = may_wait && pull.held_since.is_none_or(|since| since == prompts);
        pull.offset = pulled.next_offset as i64;
        Ok(match pulled.outcome {
            // A held pull is not answered for messages that are not its own.
            PullOutcome::NoMatch if may_wait && pull.held_since.is_some() => Attempt::Again,
            PullOutcome::NothingNew if may_wait => {
                pull.held_since = Some(prompts);
                Attempt::Wait(None)
            }
            PullOutcome::OffsetMoved | PullOutcome::OffsetReset => {
                self.rebalance_later(group, &[REBALANCE_AFTER_MOVE], now);
                Attempt::Done(pulled)
            }
            _ => Attempt::Done(pulled),
        })
    }

    /// Answers with the duplicates that the client is owed, and holds new messages back for them.
    fn repeat(
        &mut self,
        reading: Reading,
        pull: &mut Pull,
        may_wait: bool,
    ) -> Option<Attempt<Pulled<Record>>> {
        pull.repeats.clear();
        let next_offset = u64::try_from(pull.offset)
            .ok()
            .filter(|_| self.live.pauses == 0 && self.pending_reset(reading).is_none())?;
        let (outcome, messages) = match self.owed_to(
            reading,
            pull.request.peer.as_deref(),
            next_offset,
            pull.selection(&self.settings),
        ) {
            Owed::Nothing => return None,
            // Its client may have given the queue up since. Only a fresh pull shows that it has not.
            _ if pull.held_since.is_some() => (PullOutcome::NothingNew, Vec::new()),
            Owed::Later if may_wait => {
                pull.held_since = Some(0);
                return Some(Attempt::Wait(Some(COMMIT_POLL)));
            }
            Owed::Later => (PullOutcome::NothingNew, Vec::new()),
            Owed::Now(offsets, records) => {
                pull.repeats = offsets;
                (PullOutcome::Found, records)
            }
        };
        let range = self.log().range(reading.topic, reading.queue_id);
        Some(Attempt::Done(Pulled { outcome, messages, next_offset, range }))
    }

    /// Remoting clients check tags once more, against their own subscription.
    fn rechecks(&self, request: &PullRequest) -> Vec<(Option<Name>, Filter)> {
        let group = self.consumer_group(&request.group);
        let Some(group) = group.filter(|_| matches!(request.filter, PullFilter::Subscribed { .. }))
        else {
            return Vec::new();
        };
        let own = request.peer.as_ref().and_then(|peer| group.members.get(&peer.id));
        let members = own.into_iter().chain(group.members.values().filter(|_| own.is_none()));
        let filters =
            members.filter_map(|member| Some(&member.subscription(&request.topic)?.filter));
        let client = own.map(|member| member.client_id.clone());
        filters
            .filter(|filter| filter.tag_list().is_some())
            .map(|filter| (client.clone(), filter.clone()))
            .collect()
    }

    /// The runs of `offsets` that will reach the application. The ledger is told of the others.
    fn kept_by_client(
        &mut self,
        reading: Reading,
        pull: &Pull,
        filter: &Filter,
        records: &[Record],
        mut offsets: Vec<u64>,
    ) -> Result<Vec<Range<u64>>> {
        if pull.rechecks.iter().any(|(_, own)| own != filter) {
            let given = std::mem::take(&mut offsets);
            for (StoredMessage { message, .. }, queue_offset) in
                Record::load_all(records)?.into_iter().zip(given)
            {
                let mark =
                    match pull.rechecks.iter().find(|(_, own)| !own.matches(&message.properties)) {
                        None => {
                            offsets.push(queue_offset);
                            continue;
                        }
                        // The pull went unfiltered, and the client did the broker's work.
                        Some((_, own)) if self.members_agree(reading, own) => {
                            Mark::Filtered(own.clone())
                        }
                        Some((Some(client), own)) => Mark::Dropped(client.clone(), own.clone()),
                        Some((None, _)) => Mark::Unknown(Doubt::UnknownMember),
                    };
                self.ledger.open(reading).marks.note(queue_offset..queue_offset + 1, mark);
            }
        }
        Ok(offsets
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| run[0]..run[0] + run.len() as u64)
            .collect())
    }

    fn members_agree(&self, reading: Reading, filter: &Filter) -> bool {
        let own =
            self.members(reading.group).filter_map(|member| member.subscription(reading.topic));
        own.chain(self.subscription(reading.group, reading.topic))
            .all(|subscription| subscription.filter == *filter)
    }

    /// Java gives its subscription a new version at each rebalance, and skips the heartbeat that
    /// says so if another is under way, as it often is at the start. The next comes 30 s later.
    fn goes_unfiltered(&mut self, request: &PullRequest, waited: Millis) -> bool {
        let known = self.subscription(&request.group, &request.topic);
        matches!(request.filter, PullFilter::Subscribed { rechecks_tags: true, .. })
            && !request.wait.is_zero()
            && (waited >= HEARTBEAT_DUE || known.is_some_and(|it| it.filter.matches_all()))
            && self.lenient(Leniency::PullAwaitsHeartbeat, &request.group)
    }

    fn pull_filter(&mut self, request: &PullRequest) -> Result<Filter> {
        let PullRequest { group, topic, .. } = request;
        let broadcasts = self.consumer_group(group).is_some_and(|group| group.broadcast);
        let filter = match request.filter {
            PullFilter::Given(ref filter) => filter.clone(),
            PullFilter::Subscribed { .. }
                if broadcasts && !self.group(group)?.consume_broadcast_enable =>
            {
                return Err(Forbidden::Broadcast(group.clone()).into());
            }
            // RocketMQ looks at its forbidden table only here, and not for pops.
            PullFilter::Subscribed { .. }
                if self.consumer_group(group).is_some()
                    && self.group(group)?.forbidden_topics.contains(topic) =>
            {
                let (group, topic) = (group.clone(), topic.clone());
                return Err(Forbidden::Subscription { group, topic }.into());
            }
            PullFilter::Subscribed { version, .. } => match self.subscription(group, topic) {
                Some(subscription) if subscription.version >= version => {
                    subscription.filter.clone()
                }
                Some(_) => {
                    return Err(Error::SubscriptionStale {
                        group: group.clone(),
                        topic: topic.clone(),
                    });
                }
                None => {
                    return Err(Error::SubscriptionMissing {
                        group: group.clone(),
                        topic: topic.clone(),
                    });
                }
            },
        };
        if filter.is_sql() {
            self.check_sql_filters()?;
        }
        Ok(filter)
    }

    /// Also returns the offsets of the messages.
    fn read(
        &mut self,
        reading: Reading,
        pull: &Pull,
        filter: &Filter,
        now: Millis,
    ) -> Result<(Pulled<Record>, Vec<u64>)> {
        let range = self.log().range(reading.topic, reading.queue_id);
        let empty = |outcome, next_offset| {
            Ok((Pulled { outcome, messages: Vec::new(), next_offset, range }, Vec::new()))
        };
        // What was purged was never there: a consumer that is behind goes on without a pause.
        let offset = u64::try_from(pull.offset).ok().map(|offset| offset.max(range.origin));
        if let Some(target) = self.take_pending_reset(reading)
            && (Some(target) != offset || !self.lenient(Leniency::EarlyRebalance, reading.group))
        {
            return empty(PullOutcome::OffsetReset, target);
        }
        let offset = match offset {
            Some(offset) if offset == range.max || self.live.pauses > 0 => {
                return empty(PullOutcome::NothingNew, offset);
            }
            Some(offset) if offset > range.max => {
                return empty(PullOutcome::OffsetMoved, range.max);
            }
            Some(offset) if offset >= range.min => offset,
            _ => return empty(PullOutcome::OffsetMoved, range.min),
        };

        let mut selection = pull.selection(&self.settings);
        let Scan { chosen, next: next_offset, .. } =
            self.scan(reading, offset, filter, &|_, _| false, &mut selection, now)?;
        if selection.records.is_empty() {
            return empty(PullOutcome::NoMatch, next_offset);
        }
        self.stats.count_delivered(reading.group, reading.topic, selection.traffic(), now);
        Ok((
            Pulled { outcome: PullOutcome::Found, messages: selection.records, next_offset, range },
            chosen,
        ))
    }
}
