//! Popping: the broker keeps track. A popped message is an entry with a deadline, and is handed
//! out again, one attempt later, unless it is acknowledged by then.

use std::sync::Arc;
use std::time::Duration;

use minimq_broker_meta::{InFlight, Progress};
use minimq_filter::Filter;
use minimq_model::{MessageType, Millis, Name, Permission, StoredMessage, names};
use minimq_store::Record;

use super::filter::Reading;
use super::harvest::{Delivery, Harvest};
use super::renewal::{MAX_RENEWAL, RENEWAL_PERIOD};
use super::{Attempt, Outcome, lite};
use crate::account::ledger::Mark;
use crate::{Error, Forbidden, Happening, Leniency, Peer, Receipt, Result, Skip, State};

const MAX_MESSAGES: u32 = 32;

pub struct PopRequest {
    pub group: Name,
    pub topic: Name,
    /// `None` pops from all queues.
    pub queue_id: Option<u32>,
    /// Pops the lite topics that this client subscribes to, and not the topic's queues.
    pub lite_client: Option<Name>,
    pub max_messages: u32,
    pub filter: Filter,
    pub invisibility: Invisibility,
    /// Where a new group starts: at the first message, or by RocketMQ's default rule.
    pub from_first: bool,
    /// Whether a queue is blocked while any of its messages is hidden.
    pub ordered: bool,
    /// An ordered pop that repeats this gets the same messages again.
    pub attempt_id: Option<Name>,
    /// Whether a message that has had the group's retries becomes a dead letter. RocketMQ's proxy
    /// does so; Remoting clients decide for themselves.
    pub dead_letter_exhausted: bool,
    pub wait: Duration,
    pub peer: Option<Arc<Peer>>,
}

pub enum Invisibility {
    For(Millis),
    /// Until it is answered, or the client with this id leaves the group.
    WhileConnected(Name),
}

#[derive(Debug)]
pub struct Popped<M = StoredMessage> {
    /// With `reconsume_times` counting the earlier deliveries.
    pub messages: Vec<M>,
    /// One for each message.
    pub deliveries: Vec<Delivery>,
    /// The wall time in the receipts of all these messages.
    pub popped_at: Millis,
    /// How many messages the queues that were read still hold for the group. As in RocketMQ,
    /// an offset beyond a queue's end takes away from that.
    pub remaining: i64,
    /// How many more were popped, and became dead letters at once.
    pub withheld: usize,
}

impl Popped {
    /// For the message with this index.
    pub fn receipt(&self, index: usize) -> Receipt {
        self.deliveries[index].receipt(self.popped_at)
    }
}

impl State {
    pub(crate) fn pop(
        &mut self,
        request: &PopRequest,
        attempt_limit: Option<u32>,
        may_wait: bool,
        now: Millis,
    ) -> Outcome<Attempt<Popped<Record>>> {
        let PopRequest { group, topic, .. } = request;
        let count = self.check_pop(request)?;
        self.check_retries_apart(request, now)?;
        self.check_no_orphaned_retries(request)?;
        self.drop_lapsed_leftovers(topic, now);
        let client = self.note_read(request.peer.as_ref(), group, topic, now);
        let client = request.lite_client.as_ref().or(client.as_ref());
        let whole = Reading { group, topic, queue_id: 0, client };
        let mut harvest = Harvest::new(request, attempt_limit, now);
        let gathered = match &request.lite_client {
            Some(client) => {
                self.move_cursor(whole, request.peer.as_deref(), 0, false);
                match self.live.pauses {
                    0 => self.gather_lite(whole, client, &mut harvest, now),
                    _ => Ok(None),
                }
            }
            None => self.gather_queues(whole, count, request, &mut harvest, now),
        };
        // Whatever was passed has to be in flight, even if a later queue could not be read.
        self.hide(request, &harvest, now);
        let Harvest { selection, mut deliveries, receipt, remaining, .. } = harvest;
        if request.lite_client.is_some() {
            lite::blur_attempts(&mut deliveries);
        }
        if deliveries.is_empty() {
            let next_return = gathered?;
            if may_wait && remaining > 0 {
                return Ok(Attempt::Again);
            }
            if may_wait {
                return Ok(Attempt::Wait(next_return));
            }
        } else {
            self.stats.count_delivered(group, topic, selection.traffic(), now);
            self.live
                .receivers
                .lock()
                .get_mut(group)
                .into_iter()
                .for_each(|recovery| recovery.take_messages());
        }
        let messages = selection.records;
        Ok(Attempt::Done(Popped {
            messages,
            deliveries,
            popped_at: receipt,
            remaining,
            withheld: 0,
        }))
    }

    /// Takes from a topic's `count` queues. Says when the next hidden message comes back.
    fn gather_queues(
        &mut self,
        whole: Reading,
        count: u32,
        request: &PopRequest,
        harvest: &mut Harvest,
        now: Millis,
    ) -> Result<Option<Millis>> {
        let (queues, retries_first) = self.plan_pop(request, count)?;
        let readings: Vec<_> =
            queues.iter().map(|&queue_id| Reading { queue_id, ..whole }).collect();
        for &reading in &readings {
            if self.pending_reset(reading).is_some() {
                self.forget_order(reading);
            }
            let next = self.start_popping(reading, request.from_first, now);
            self.move_cursor(reading, request.peer.as_deref(), next, false);
        }
        if self.live.pauses == 0 {
            self.gather(whole, &readings, retries_first, harvest)?;
        }
        let is_empty = harvest.deliveries.is_empty();
        Ok(is_empty.then(|| self.next_return(whole.group, whole.topic, now)).flatten())
    }

    /// The refusals that come before those of the filter. Returns how many queues there are.
    pub(crate) fn check_pop(&mut self, request: &PopRequest) -> Outcome<u32> {
        let PopRequest { group, topic, max_messages, .. } = request;
        if !self.settings.permission.allows(Permission::READ) {
            return Err(Forbidden::BrokerRead.into());
        }
        if *max_messages > MAX_MESSAGES {
            let cause = format!("pop message's num is greater than {MAX_MESSAGES}: {max_messages}");
            return Err(Error::InvalidRequest(cause).into());
        }
        let count = match self.awaits_topic(group, topic) {
            true => 0,
            false => self.readable_queues(topic, request.queue_id)?,
        };
        if request.lite_client.is_some() {
            self.check_lite_pop(request)?;
        }
        self.check_reader(group)?;
        Ok(count)
    }

    /// RocketMQ keeps a group's redeliveries in a topic named `group_topic`, which another group
    /// and topic may also spell. This refuses a pop that would get the other's messages there.
    fn check_retries_apart(&mut self, request: &PopRequest, now: Millis) -> Result<()> {
        let PopRequest { group, topic, ordered, .. } = request;
        if *ordered || !group.contains('_') && !topic.contains('_') {
            return Ok(());
        }
        let joined = format!("{group}_{topic}");
        let splits = joined.match_indices('_').filter(|(at, _)| *at != group.len());
        let rival = splits.map(|(at, _)| (&joined[..at], &joined[at + 1..])).find(|rival| {
            self.progress_by_queue(rival.0, rival.1)
                .any(|(_, progress)| self.returned(progress, now).next().is_some())
        });
        match rival {
            Some((other_group, other_topic)) if !self.lenient(Leniency::SeparateRetries, group) => {
                Err(Error::InvalidRequest(format!(
                    "RocketMQ would give this pop messages of topic {other_topic} that have come \
                     back for group {other_group}, as both use %RETRY%{joined}; rename one of them"
                )))
            }
            _ => Ok(()),
        }
    }

    /// A message that has had this many attempts is not handed out, if there is a limit.
    pub(crate) fn attempt_limit(&mut self, request: &PopRequest, now: Millis) -> Option<u32> {
        let config = self.group(&request.group).ok().filter(|_| request.dead_letter_exhausted)?;
        Some(self.retries_at_proxy(&request.group, config.max_retries(), now).saturating_add(1))
    }

    /// The queues in the order to try, and whether the messages that have come back go before them.
    /// RocketMQ throws dice for both.
    fn plan_pop(&mut self, request: &PopRequest, count: u32) -> Result<(Vec<u32>, bool)> {
        let turn = self.next_turn();
        let percentile = turn.wrapping_mul(37) % 100;
        let factor = self.group(&request.group)?.attributes.get("priority.factor");
        let kind = self.find_topic(&request.topic).and_then(|config| config.message_type());
        let by_priority = kind == Some(MessageType::Priority)
            && !request.ordered
            && percentile < factor.and_then(|text| text.parse().ok()).unwrap_or(100);
        let mut queues: Vec<u32> = (0..count).rev().collect();
        if !by_priority {
            queues.rotate_left((turn % count.max(1)) as usize);
        }
        queues.retain(|id| request.queue_id.is_none_or(|only| only == *id));
        Ok((queues, !by_priority && percentile < self.settings.retries_first_percent))
    }

    /// The next offset to hand out, which is first settled for a new or a left-behind group.
    pub(super) fn start_popping(&mut self, reading: Reading, from_first: bool, now: Millis) -> u64 {
        let Reading { group, topic, queue_id, .. } = reading;
        let range = self.log().range(topic, queue_id);
        let progress = self.stored.meta.offsets.get(group, topic, queue_id);
        let progress = progress.filter(|progress| !progress.is_unplaced);
        let next = match progress {
            Some(progress) if progress.committed() >= range.min => return progress.resume_offset(),
            Some(progress) => progress.resume_offset().max(range.min),
            // RocketMQ starts a new group at the first message while that is in memory.
            None if from_first
                || range.min == range.origin
                || names::group_of_retry_topic(topic).is_some() =>
            {
                range.min
            }
            None => range.max.saturating_sub(1).max(range.min),
        };
        if progress.is_none() {
            self.ledger.open(reading).marks.note(range.min..next, Mark::Skipped(Skip::LateStart));
            self.history.record(now, reading.subject(range.min..next), Happening::Skipped, None);
        }
        let progress = self.stored.meta.offsets.entry(group, topic, queue_id);
        progress.move_to(next);
        progress.in_flight.retain(|offset, _| offset >= range.min);
        next
    }

    fn hide(&mut self, request: &PopRequest, harvest: &Harvest, now: Millis) {
        let (span, holder) = match &request.invisibility {
            Invisibility::For(span) => (*span, None),
            // RocketMQ's proxy renews these in the wrong queue, which does nothing.
            Invisibility::WhileConnected(client) if request.lite_client.is_some() => {
                (RENEWAL_PERIOD, Some(client.clone()))
            }
            Invisibility::WhileConnected(client) => (MAX_RENEWAL, Some(client.clone())),
        };
        let visible_at = self.clock.after(now, span);
        let attempt_id = request.attempt_id.clone().unwrap_or_default();
        for delivery in &harvest.deliveries {
            let entry = InFlight {
                attempts: delivery.earlier.saturating_add(1),
                first_popped_at: delivery.first_popped_at.or(Some(harvest.receipt)),
                visible_at,
                receipt: harvest.receipt,
                holder: holder.clone(),
                attempt_id: delivery.is_ordered.then(|| attempt_id.clone()),
                is_out_of_turn: request.ordered && !delivery.is_ordered,
                retry_offset: delivery.retry_offset,
                ..InFlight::default()
            };
            let offsets = &mut self.stored.meta.offsets;
            let progress = offsets.entry(&request.group, &delivery.topic, delivery.queue_id);
            progress.in_flight.insert(delivery.offset, entry);
        }
    }

    /// In how many milliseconds the next hidden message comes back.
    pub(super) fn next_return(&self, group: &Name, topic: &Name, now: Millis) -> Option<Millis> {
        let clock = self.clock.read(now);
        let next_of = |(_, progress): (u32, &Progress)| {
            progress.in_flight.by_return().find(|(visible_at, _)| *visible_at > clock)
        };
        let returns = self.progress_by_queue(group, topic).filter_map(next_of);
        returns.map(|(visible_at, _)| visible_at - clock).min()
    }
}
