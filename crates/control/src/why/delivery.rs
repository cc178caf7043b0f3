//! How far one group has come with a queued message.

use std::collections::BTreeSet;

use minimq_broker::Happening::{
    Acknowledged, Committed, DeadLettered, Delivered, FilteredOut, Retried, Skipped,
};
use minimq_broker::{Detail, Event, Filter, InFlight, Progress, Protocol, QueueProgress, State};
use minimq_model::{Message, Name};

use super::case::{Case, Place, Record};
use super::{pending, stuck};
use crate::types::{Outlook, Reason, Verdict};
use crate::words::{advance, argument, client, count, list, quote, span};

/// One group's dealings with one record, under its broker's lock.
pub(super) struct Delivery<'a> {
    pub case: &'a Case<'a>,
    pub record: &'a Record<'a>,
    pub group: &'a Name,
    pub state: &'a State,
    /// `None` if consumers cannot read the record's queue.
    pub queue: Option<QueueProgress>,
}

pub(super) fn verdict(case: &Case, group: &Name) -> Verdict {
    let order = |record: &&Record| (record.stored.stored_at, record.stored.position);
    let (sent, copy) = (case.latest(None), case.latest(Some(group)));
    let record = match sent.filter(|sent| is_popped_again(sent, group)) {
        Some(sent) => Some(sent),
        None => sent.into_iter().chain(copy).max_by_key(order),
    };
    let Some(record) = record else {
        let text = "It has left its topic, and only another group's copy of it is kept.";
        return super::verdict(Reason::AgedOut, Outlook::Unknown, text);
    };
    let retries = record.stored.message.reconsume_times;
    match &record.place {
        _ if record.is_dead_letter() => dead_letter(case, group),
        Place::Held(timer) => retry_due(&retry(case, group, retries), timer.due_at - case.now),
        Place::Settled | Place::Abandoned => super::held::verdict(case, record),
        Place::Queued => {
            let mut verdict = record.broker.inspect(|state| {
                let queues = state.progress(group, &record.stored.message.topic);
                let queue = queues.into_iter().nth(record.stored.queue_id as usize);
                Delivery { case, record, group, state, queue }.verdict()
            });
            if record.owner().is_some() && retries > 0 {
                verdict.text += &format!(" This is retry {}.", retry(case, group, retries));
            }
            verdict
        }
    }
}

/// A group that pops is given a resent dead letter as the original record.
fn is_popped_again(sent: &Record, group: &Name) -> bool {
    let mut since_death = sent.events_of(group).skip_while(|event| event.what != DeadLettered);
    let is_in_flight = |state: &State| state.popped(group, &sent.stored).is_some();
    since_death.any(|event| event.what == Acknowledged) || sent.broker.inspect(is_in_flight)
}

/// Such as `3 of 16`. A Remoting consumer brings its own limit when it asks for a retry.
fn retry(case: &Case, group: &Name, number: u32) -> String {
    let events = case.records.iter().rev().flat_map(|record| record.events_of(group).rev());
    let mut limits = events.filter_map(|event| match event.detail {
        Detail::RetryLimit(limit) => Some(limit),
        _ => None,
    });
    limits.next().map_or(number.to_string(), |limit| format!("{number} of {limit}"))
}

fn retry_due(retry: &str, left: i64) -> Verdict {
    let text = format!("The consumer failed it, and retry {retry} is due in {}.", span(left));
    pending(Reason::Retrying, text).with_fix(format!(
        "Look for the failure in the consumer's log. Skip the wait with {}.",
        advance(left)
    ))
}

fn dead_letter(case: &Case, group: &Name) -> Verdict {
    let events = || case.records.iter().flat_map(|record| record.events_of(group));
    let deliveries = events().filter(|event| event.what == Delivered).count() as u64;
    let text = match case.records.iter().all(|record| record.has_all_events) {
        true if deliveries > 0 => format!(" after {}", count(deliveries, "failed attempt")),
        _ => String::new(),
    };
    let command = format!("minimq dead-letters resend {} {}", argument(group), argument(&case.id));
    let fix = format!("Mend the consumer, then run `{command}`.");
    stuck(Reason::DeadLetter, format!("It became a dead letter{text}."), fix)
}

impl Delivery<'_> {
    fn verdict(&self) -> Verdict {
        let offset = self.record.stored.queue_offset;
        if let Some(entry) = self.state.popped(self.group, &self.record.stored) {
            return self.popped(entry);
        }
        let is_passed = self.progress().is_some_and(|progress| progress.offset > offset);
        let is_read = self.queue.as_ref().is_some_and(|queue| queue.delivered > offset);
        let broadcasts = self.state.broadcasts(self.group);
        let is_subscribed = self.state.subscription(self.group, &self.message().topic).is_some();
        let among = [FilteredOut, Delivered, Acknowledged, Retried, DeadLettered];
        match self.record.last(self.group, &among) {
            Some(Event { detail: Detail::Filter(filter), .. })
                if is_passed || is_read || !is_subscribed =>
            {
                self.rejected_by(filter)
            }
            Some(event) if event.what == Delivered && broadcasts => self.broadcast(),
            Some(event) if event.what == Delivered && (is_passed || is_read) => {
                self.dropped_by_client(event).unwrap_or_else(|| self.pulled(event, is_passed))
            }
            Some(event) if event.what == Acknowledged && is_passed => {
                let last = self.record.last(self.group, &[Delivered]);
                let who = client(event.client.as_ref().or(last.and_then(|it| it.client.as_ref())));
                let text = format!("It was acknowledged by {who} {}.", self.ago(event));
                super::verdict(Reason::Acknowledged, Outlook::Arrived, text)
            }
            Some(_) if is_passed => {
                let text =
                    "The consumer failed it, and its retry or dead letter is no longer kept.";
                super::verdict(Reason::Unknown, Outlook::Unknown, text)
            }
            None if is_passed || is_read => self.passed_over(),
            last => {
                let mut verdict = self.not_yet_read();
                if let Some(event) = last.filter(|event| event.what == Delivered) {
                    let (who, when) = (client(event.client.as_ref()), self.ago(event));
                    verdict.text += &format!(
                        " It did go to {who} {when}, but the group's offset is not past it, so a \
                         group that does not broadcast gets it again."
                    );
                }
                verdict
            }
        }
    }

    pub fn message(&self) -> &Message {
        &self.record.stored.message
    }

    pub fn progress(&self) -> Option<&Progress> {
        self.state.progress_at(self.group, &self.record.stored)
    }

    fn ago(&self, event: &Event) -> String {
        format!("{} ago", span(self.case.now - event.at))
    }

    fn popped(&self, entry: &InFlight) -> Verdict {
        let left = self.state.wall_time_of(entry.visible_at) - self.case.now;
        let limit = self.state.group(self.group).map_or(0, |config| config.max_retries());
        let last = self.record.last(self.group, &[Delivered, Retried]);
        if left <= 0 {
            let text = match entry.attempts {
                0 => "It is due, and goes out with the group's next receive.".into(),
                failed if failed > limit => {
                    "It has had all its retries, and the next receive makes it a dead letter."
                        .into()
                }
                failed => format!(
                    "It was not acknowledged, and retry {failed} of {limit} goes out with the \
                     group's next receive."
                ),
            };
            return self.obstacle().unwrap_or(pending(Reason::Retrying, text));
        }
        if last.is_some_and(|event| event.what == Retried) {
            return retry_due(&format!("{} of {limit}", entry.attempts), left);
        }
        let who = client(entry.holder.as_ref().or(last.and_then(|event| event.client.as_ref())));
        let when = last.map(|event| format!(" {}", self.ago(event))).unwrap_or_default();
        let mut text = format!("It went to {who}{when}, and is not acknowledged.");
        if entry.attempts > 1 {
            text += &format!(" This is retry {} of {limit}.", entry.attempts - 1);
        }
        pending(Reason::InFlight, text).with_fix(match entry.holder {
            Some(_) => "See whether its listener hangs, or is retrying an ordered message.".into(),
            None => format!(
                "Acknowledge it, or it comes back in {}. Skip the wait with {}.",
                span(left),
                advance(left)
            ),
        })
    }

    fn pulled(&self, delivery: &Event, is_passed: bool) -> Verdict {
        let went =
            format!("It went to {} {}", client(delivery.client.as_ref()), self.ago(delivery));
        if !is_passed {
            let text = format!("{went}, and the group's offset has not passed it yet.");
            let fix = "Consumers report offsets every few seconds. If this lasts, a listener \
                       hangs on it or on an earlier message, or the application never commits.";
            return self.blocked().unwrap_or(pending(Reason::InFlight, text).with_fix(fix));
        }
        if self.record.last(self.group, &[Committed]).is_none()
            && self.record.last(self.group, &[Skipped]).is_some()
        {
            let text = format!("{went}, and the group's offset was then reset past it.");
            return super::verdict(Reason::Skipped, Outlook::Unknown, text);
        }
        let text = format!("{went}. No retry was asked for, and the group's offset has passed it.");
        super::verdict(Reason::Committed, Outlook::Arrived, text)
    }

    fn broadcast(&self) -> Verdict {
        let deliveries = self.record.events_of(self.group).filter(|it| it.what == Delivered);
        let clients: BTreeSet<_> = deliveries.map(|it| client(it.client.as_ref())).collect();
        let text = format!("It went to {}. Broadcast consumers do not report back.", list(clients));
        super::verdict(Reason::Delivered, Outlook::Arrived, text)
    }

    /// Remoting clients check tags once more, against their own subscription.
    fn dropped_by_client(&self, delivery: &Event) -> Option<Verdict> {
        let mut members = self.state.members(self.group);
        let member = members.find(|member| Some(&member.client_id) == delivery.client.as_ref())?;
        let own = member.subscriptions.iter().find(|it| it.topic == self.message().topic)?;
        let drops = member.peer.protocol == Protocol::Remoting && !own.filter.is_sql();
        (drops && !own.filter.matches(&self.message().properties)).then(|| {
            let who = client(delivery.client.as_ref());
            let text = format!("It went to {who}, which drops it: {}.", self.mismatch(&own.filter));
            stuck(Reason::FilteredOut, text, SAME_SUBSCRIPTIONS)
        })
    }

    pub fn rejected_by(&self, filter: &Filter) -> Verdict {
        let mut wanting = self.state.members(self.group).filter(|member| {
            let mut own = member.subscriptions.iter();
            own.any(|it| {
                it.topic == self.message().topic && it.filter.matches(&self.message().properties)
            })
        });
        let text = format!("The group's filter rejects it: {}.", self.mismatch(filter));
        let is_current = (self.state.subscription(self.group, &self.message().topic))
            .is_some_and(|subscription| subscription.filter == *filter);
        match wanting.next().filter(|_| is_current) {
            Some(member) => {
                let who = client(Some(&member.client_id));
                let text = format!("{text} That overwrote the filter of {who}, which accepts it.");
                stuck(Reason::FilteredOut, text, SAME_SUBSCRIPTIONS)
            }
            None => {
                let part = if filter.is_sql() { "properties" } else { "tag" };
                let fix = format!("Change the filter or the message's {part}, and send it again.");
                stuck(Reason::FilteredOut, text, fix)
            }
        }
    }

    /// Both sides of a filter that does not match.
    fn mismatch(&self, filter: &Filter) -> String {
        let value = |value: Option<&str>| value.map_or("absent".into(), quote);
        let expression = filter.expression();
        if !filter.is_sql() {
            let tag = value(self.message().tag());
            return format!("the subscription is {expression:?}, and the message's tag is {tag}");
        }
        let property = |name| format!("{name} is {}", value(self.message().properties.get(name)));
        let values = list(filter.properties_used().into_iter().map(property));
        format!("the condition is {expression:?}, and in the message {values}")
    }

    fn passed_over(&self) -> Verdict {
        let text = match self.record.last(self.group, &[Skipped]) {
            Some(Event { detail: Detail::Reset, .. }) => "The group's offset was reset past it.",
            Some(_) => "The group started after it.",
            None if self.record.has_all_events => {
                "It was never delivered: the group started after it, or a consumer sought past it."
            }
            None => {
                let text = "The group's offset has passed it, which is no proof that it was \
                            handled. The history does not reach back that far.";
                return super::verdict(Reason::Unknown, Outlook::Unknown, text);
            }
        };
        let (group, topic) = (argument(self.group), argument(&self.message().topic));
        let fix = format!(
            "Read the topic again with `minimq group reset-offsets {group} {topic} --to start`."
        );
        stuck(Reason::Skipped, text, fix)
    }
}

pub(super) const SAME_SUBSCRIPTIONS: &str =
    "Give all members of the group the same subscriptions, or give each a group of its own.";
