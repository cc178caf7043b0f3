//! Pulling: the consumer names a queue and an offset, and keeps track of what it has handled.

use std::sync::Arc;
use std::time::Duration;

use minimq_filter::Filter;
use minimq_model::{Millis, Name, StoredMessage};
use minimq_store::{QueueRange, Record};

use super::filter::{Reading, Selection};
use super::{Attempt, Outcome};
use crate::{Error, Forbidden, Leniency, Peer, Result, State};

/// RocketMQ's limits for one reply.
const MAX_MESSAGES: u32 = 32;
const MAX_BYTES: u32 = 256 * 1024;
/// As long as the pause with which a client answers a failed pull.
const HEARTBEAT_PATIENCE: Millis = 3_000;
/// A heartbeat that is on its way at all has usually come by then.
const HEARTBEAT_DUE: Millis = 200;
/// Java 4.9 and Go drop a queue whose offset moved, 10 s later, and then wait for a rebalance.
const REBALANCE_AFTER_MOVE: Millis = 10_500;

pub struct PullRequest {
    pub group: Name,
    pub topic: Name,
    pub queue_id: u32,
    pub offset: i64,
    /// 0 gives one message: it is what Go's pull consumer asks for by default.
    pub max_messages: u32,
    pub max_bytes: Option<u32>,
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
    /// The offset is outside the queue, or was reset.
    OffsetMoved,
}

/// A pull, with what it remembers from one try to the next.
pub(crate) struct Pull<'a> {
    request: &'a PullRequest,
    offset: i64,
    commit: Option<u64>,
    started_at: Option<Millis>,
    /// The group's count of prompts when the pull was first held.
    held_since: Option<u64>,
    /// Whether it asks for what its client has just been given.
    pub is_repeat: bool,
}

impl<'a> Pull<'a> {
    pub fn new(request: &'a PullRequest) -> Self {
        Self {
            request,
            offset: request.offset,
            commit: request.commit,
            started_at: None,
            held_since: None,
            is_repeat: false,
        }
    }
}

impl State {
    pub(crate) fn pull(
        &mut self,
        pull: &mut Pull,
        may_wait: bool,
        now: Millis,
    ) -> Outcome<Attempt<Pulled<Record>>> {
        let request = pull.request;
        let PullRequest { group, topic, queue_id, .. } = request;
        self.check_reader(group)?;
        if !self.awaits_topic(group, topic) {
            self.readable_queues(topic, Some(*queue_id))?;
        }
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
        // Only once: by the time that a held pull wakes, its offset is stale.
        if let Some(offset) = pull.commit.take() {
            self.store_offset(group, topic, *queue_id, offset, now);
        }

        let client = self.note_read(request.peer.as_ref(), group, topic, now);
        let reading = Reading { group, topic, queue_id: *queue_id, client: client.as_ref() };
        pull.is_repeat = self.has_read(reading, request.peer.as_deref(), pull.offset);
        let pulled = self.read(reading, pull, &filter, now)?;
        self.move_cursor(reading, request.peer.as_deref(), pulled.next_offset, true);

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
            PullOutcome::OffsetMoved => {
                self.rebalance_later(group, &[REBALANCE_AFTER_MOVE], now);
                Attempt::Done(pulled)
            }
            _ => Attempt::Done(pulled),
        })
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
        self.check_filter(&filter)?;
        Ok(filter)
    }

    fn read(
        &mut self,
        reading: Reading,
        pull: &Pull,
        filter: &Filter,
        now: Millis,
    ) -> Result<Pulled<Record>> {
        let range = self.log().range(reading.topic, reading.queue_id);
        let empty =
            |outcome, next_offset| Ok(Pulled { outcome, messages: Vec::new(), next_offset, range });
        // What was purged was never there: a consumer that is behind goes on without a pause.
        let offset = u64::try_from(pull.offset).ok().map(|offset| offset.max(range.origin));
        if let Some(target) =
            self.take_pending_reset(reading).filter(|target| Some(*target) != offset)
        {
            return empty(PullOutcome::OffsetMoved, target);
        }
        let offset = match offset {
            Some(offset) if offset == range.max => return empty(PullOutcome::NothingNew, offset),
            Some(offset) if offset > range.max => {
                return empty(PullOutcome::OffsetMoved, range.max);
            }
            Some(offset) if offset >= range.min => offset,
            _ => return empty(PullOutcome::OffsetMoved, range.min),
        };

        let max_bytes = pull.request.max_bytes.map_or(MAX_BYTES, |wanted| wanted.min(MAX_BYTES));
        let mut selection =
            Selection::new(pull.request.max_messages.min(MAX_MESSAGES) as usize, max_bytes.into());
        let next_offset = self.scan(reading, offset, filter, &mut selection, now)?.next;
        if selection.records.is_empty() {
            return empty(PullOutcome::NoMatch, next_offset);
        }
        self.stats.count_delivered(reading.group, reading.topic, selection.traffic(), now);
        Ok(Pulled { outcome: PullOutcome::Found, messages: selection.records, next_offset, range })
    }
}
