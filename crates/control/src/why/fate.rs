//! A fate in words, with what to do about it.

use minimq_broker::Happening::{Acknowledged, Delivered};
use minimq_broker::{
    Case, Custody, Detail, Doubt, Event, Exemplar, Fate, Filter, Happening, Proof, Skip, Unlisted,
};
use minimq_model::{Message, Millis, Name, properties as key};
use minimq_text::text;

use super::{more_retries, pending, stuck, verdict};
use crate::types::{Outlook, Reason, Verdict};
use crate::words::{advance, argument, client, count, list, quote, span};

pub(super) fn same_subscriptions() -> &'static str {
    text!("Give all members of the group the same subscriptions, or give each a group of its own.")
}

/// One group's dealings with the record that decides its fate.
pub(super) struct Story<'a> {
    pub case: &'a Case,
    pub record: &'a Exemplar,
    /// Empty for a fate that holds for every group.
    pub group: &'a str,
}

impl Story<'_> {
    pub fn tell(&self, fate: &Fate) -> Verdict {
        let mut verdict = self.verdict(fate);
        let retries = self.message().reconsume_times;
        let is_retry = self.record.owner() == Some(self.group) && !self.record.is_dead_letter();
        if is_retry && retries > 0 && !matches!(fate, Fate::Retrying { .. }) {
            verdict.text += &text!(" This is retry {}.", self.retry(retries));
        }
        verdict
    }

    fn verdict(&self, fate: &Fate) -> Verdict {
        let now = self.case.now;
        match fate {
            Fate::Delayed { due_at } => {
                pending(Reason::Delayed, text!("It is delayed, and due in {}.", span(due_at - now)))
                    .with_fix(text!("Wait, or skip ahead with {}.", advance(due_at - now)))
            }
            Fate::Recalled => stuck(
                Reason::Recalled,
                text!("It was recalled before it was due, so no group will get it."),
                text!("If that was not meant, send it again."),
            ),
            &Fate::TransactionOpen { checks, limit, due_at, has_producer } => {
                self.open_transaction(checks, limit, due_at - now, has_producer)
            }
            Fate::RolledBack => stuck(
                Reason::RolledBack,
                text!("Its producer rolled the transaction back, so no group will get it."),
                text!(
                    "If that was not meant, see what the local transaction and the checker return."
                ),
            ),
            Fate::GivenUp => {
                let checks = count(
                    self.message().properties.parsed(key::CHECK_TIMES).unwrap_or(0),
                    text!("check"),
                );
                let text = text!("Its transaction was given up, as {checks} brought no decision.");
                let fix = text!(
                    "Keep a producer of its group running, with a checker that answers commit \
                           or rollback."
                );
                stuck(Reason::RolledBack, text, fix)
            }
            Fate::NotSubscribed => {
                let topic = &self.case.topic;
                let fix = text!("Start a consumer of this group that subscribes to {topic}.");
                stuck(
                    Reason::NotSubscribed,
                    text!("No consumer of the group has subscribed to {topic}."),
                    fix,
                )
            }
            Fate::Unlisted(Unlisted::Unnamed) => stuck(
                Reason::NotSubscribed,
                text!("The group reads lite topics, and the message is in none."),
                text!("Give the message a lite topic, and send it outside a batch."),
            ),
            Fate::Unlisted(Unlisted::Disabled) => stuck(
                Reason::TopicDisabled,
                text!("It was stored, and not listed in its lite topic."),
                text!(
                    "Set enableLmq and enableMultiDispatch to true, restart the broker, and send it again."
                ),
            ),
            Fate::Unlisted(Unlisted::Displaced) => stuck(
                Reason::Skipped,
                text!(
                    "It is not in its lite topic: as on RocketMQ 5.5, the dead letter of the first message there has taken its offset."
                ),
                text!(
                    "Send it again. Acknowledge the first message of a lite topic, and keep its failure elsewhere."
                ),
            ),
            Fate::Unlisted(Unlisted::Expired) => verdict(
                Reason::AgedOut,
                Outlook::Unknown,
                text!("Its lite topic has expired, read or not; see lite.topic.expiration."),
            ),
            Fate::Unread { obstacle, ahead, reader } => {
                let obstructed = obstacle.as_ref().map(|obstacle| self.obstacle(obstacle));
                let mut verdict = obstructed.unwrap_or_else(|| self.waiting(*ahead, reader));
                if self.last(Delivered).is_some() {
                    verdict.text += &text!(
                        " It did go to {}, but the group's offset is not past it, so a group that \
                         does not broadcast gets it again.",
                        self.recipient(None)
                    );
                }
                verdict
            }
            Fate::Given { obstacle: Some(obstacle), .. }
            | Fate::Popped { obstacle: Some(obstacle), .. } => self.obstacle(obstacle),
            Fate::Given { client: id, broadcast: true, .. } => pending(
                Reason::InFlight,
                text!(
                    "The group broadcasts, and {} has not reported it as done.",
                    client(id.as_ref())
                ),
            )
            .with_fix(text!("If this lasts, its listener hangs on it or on an earlier message.")),
            Fate::Given { client: id, .. } => pending(
                Reason::InFlight,
                text!(
                    "It went to {}, which has not committed an offset past it yet.",
                    self.recipient(id.as_ref())
                ),
            )
            .with_fix(text!(
                "Consumers report offsets every few seconds. If this lasts, a listener hangs on it \
                 or on an earlier message, or the application never commits."
            )),
            &Fate::Popped { custody, ref holder, attempts, max_retries, returns_at, .. } => {
                self.popped(custody, holder.as_ref(), (attempts, max_retries), returns_at - now)
            }
            Fate::Retrying { due_at } => {
                retry_due(&self.retry(self.message().reconsume_times), due_at - now)
            }
            Fate::DeadLetter => self.dead_letter(),
            Fate::Finished(proof) => self.finished(*proof),
            Fate::Failed => unknown(text!(
                "The consumer failed it, and its retry or dead letter is no longer kept, or was \
                     refused. A Go client drops a message whose retry is refused."
            )),
            Fate::Filtered { filter, wanted_by } => self.filtered(filter, wanted_by.as_ref()),
            Fate::Dropped { client: id, filter } => {
                let text = text!(
                    "It went to {}, which drops it: {}.",
                    client(Some(id)),
                    self.mismatch(filter)
                );
                stuck(Reason::FilteredOut, text, same_subscriptions())
            }
            Fate::Contested { rejection, by } => {
                let mut verdict = Verdict { outlook: Outlook::Unknown, ..self.verdict(rejection) };
                verdict.text += &text!(
                    " It may still arrive, if {} reads the queue from before it.",
                    client(Some(by))
                );
                verdict
            }
            Fate::Skipped(skip) => self.skipped(*skip),
            Fate::Unknown(Doubt::Unanswered) => unknown(text!(
                "It went to {}, and the group's offset has passed it without an answer from that \
                 client: it lost the queue, sought past it, or had its offset reset.",
                self.recipient(None)
            )),
            Fate::Unknown(Doubt::UnknownMember) => unknown(text!(
                "It went to a client that had not said who it is, and some members drop it."
            ))
            .with_fix(same_subscriptions()),
            Fate::Unknown(Doubt::PastRetries) => unknown(text!(
                "It was acknowledged after the group's last retry. A Java push consumer that pops \
                 does that without calling its listener, and makes no dead letter."
            )),
            Fate::Unknown(Doubt::HomeOffsets) => unknown(text!(
                "A push consumer pulled it from a light queue. Such a client commits offsets of \
                 the message's own topic, which prove nothing."
            ))
            .with_fix(text!("Have the group pop: `mqadmin setConsumeMode -m POP`.")),
            Fate::Unknown(Doubt::Forgotten) => unknown(text!(
                "The group's offset has passed it, which is no proof that it was handled. The \
                 history does not reach back that far."
            )),
            Fate::AgedOut => verdict(
                Reason::AgedOut,
                Outlook::Unknown,
                text!("It has left its topic, and only another group's copy of it is kept."),
            ),
        }
    }

    pub fn message(&self) -> &Message {
        &self.record.stored.message
    }

    fn last(&self, what: Happening) -> Option<&Event> {
        self.record.events_of(self.group).rfind(|event| event.what == what)
    }

    fn ago(&self, event: Option<&Event>) -> String {
        event.map(|event| text!(" {} ago", span(self.case.now - event.at))).unwrap_or_default()
    }

    /// Who got it last, and when.
    fn recipient(&self, known: Option<&Name>) -> String {
        let last = self.last(Delivered);
        client(known.or(last.and_then(|event| event.client.as_ref()))) + &self.ago(last)
    }

    /// Such as `3 of 16`. A Remoting consumer brings its own limit when it asks for a retry.
    fn retry(&self, number: u32) -> String {
        let events =
            self.case.records.iter().rev().flat_map(|record| record.events_of(self.group).rev());
        let mut limits = events.filter_map(|event| match event.detail {
            Detail::RetryLimit(limit) => Some(limit),
            _ => None,
        });
        limits.next().map_or(number.to_string(), |limit| text!("{number} of {limit}"))
    }

    fn open_transaction(
        &self,
        checks: u32,
        limit: u32,
        left: Millis,
        has_producer: bool,
    ) -> Verdict {
        let group = self.message().properties.get(key::PRODUCER_GROUP).unwrap_or_default();
        let next = match checks < limit {
            true => text!("Check {} of {limit} is due", checks + 1),
            false => text!("It has had all its checks, and is given up").into(),
        };
        let text = text!(
            "Its transaction is open: the producer has neither committed nor rolled back. {next} in {}.",
            span(left)
        );
        pending(Reason::TransactionOpen, text).with_fix(match has_producer {
            true if checks < limit => {
                text!("Commit it, or have the producer asked now with {}.", advance(left))
            }
            true => text!("Commit it.").into(),
            false => {
                text!("Start a producer of group {}: none is there to be asked.", quote(group))
            }
        })
    }

    fn popped(
        &self,
        custody: Custody,
        holder: Option<&Name>,
        (attempts, limit): (u32, u32),
        left: Millis,
    ) -> Verdict {
        match custody {
            Custody::Returned => pending(
                Reason::Retrying,
                match attempts {
                    0 => text!("It is due, and goes out with the group's next receive.").into(),
                    failed if failed > limit => text!(
                        "It has had all its retries, and the next receive makes it a dead letter."
                    )
                    .into(),
                    failed => text!(
                        "It was not acknowledged, and retry {failed} of {limit} goes out with the \
                     group's next receive."
                    ),
                },
            ),
            Custody::HandedBack => {
                let mut verdict = retry_due(&text!("{attempts} of {limit}"), left);
                if self.message().delay_level().is_some() {
                    verdict.text += text!(
                        " As on RocketMQ, it waits out its delay level again before each retry."
                    );
                }
                verdict
            }
            Custody::Listener | Custody::Receiver | Custody::Abandoned => {
                let mut text =
                    text!("It went to {}, and is not acknowledged.", self.recipient(holder));
                if attempts > 1 {
                    text += &text!(" This is retry {} of {limit}.", attempts - 1);
                }
                pending(Reason::InFlight, text).with_fix(match custody {
                    Custody::Listener => {
                        text!("See whether its listener hangs, or is retrying an ordered message.")
                            .into()
                    }
                    _ => text!(
                        "Acknowledge it, or it comes back in {}. Skip the wait with {}.",
                        span(left),
                        advance(left)
                    ),
                })
            }
        }
    }

    fn dead_letter(&self) -> Verdict {
        let Self { case, group, .. } = self;
        let events = case.records.iter().flat_map(|record| record.events_of(group));
        let deliveries = events.filter(|event| event.what == Delivered).count() as u64;
        let is_foreign =
            |record: &&Exemplar| record.is_dead_letter() && record.owner() != Some(group);
        let is_known = case.records.iter().all(|record| record.has_all_events);
        if let Some(read) = case.records.iter().rfind(is_foreign)
            && is_known
            && deliveries == 0
        {
            let Message { topic, reconsume_times, .. } = &read.stored.message;
            let text = text!(
                "It was never delivered. It lay in {topic} with {}. Those count against this \
                 group's retries too, so the receive made it this group's dead letter.",
                count((*reconsume_times).into(), text!("attempt"))
            );
            return stuck(Reason::DeadLetter, text, more_retries(group));
        }
        let text = match is_known {
            true if deliveries > 0 => {
                text!(" after {}", count(deliveries, text!("failed attempt")))
            }
            _ => String::new(),
        };
        let command =
            format!("minimq dead-letters resend {} {}", argument(group), argument(&case.id));
        let fix = text!("Mend the consumer, then run `{command}`.");
        stuck(Reason::DeadLetter, text!("It became a dead letter{text}."), fix)
    }

    fn finished(&self, proof: Proof) -> Verdict {
        let (reason, text) = match proof {
            Proof::Acknowledged => {
                let (ack, last) = (self.last(Acknowledged), self.last(Delivered));
                let who = client([ack, last].into_iter().find_map(|event| event?.client.as_ref()));
                (Reason::Acknowledged, text!("It was acknowledged by {who}{}.", self.ago(ack)))
            }
            Proof::Committed => (
                Reason::Committed,
                text!(
                    "It went to {}. No retry was asked for, and the group's offset has passed it.",
                    self.recipient(None)
                ),
            ),
            Proof::Reported => {
                let deliveries =
                    self.record.events_of(self.group).filter(|event| event.what == Delivered);
                let clients: std::collections::BTreeSet<_> =
                    deliveries.map(|event| client(event.client.as_ref())).collect();
                let who =
                    if clients.is_empty() { text!("each member").into() } else { list(clients) };
                let text = text!(
                    "It went to {who}, whose listener has returned. A broadcast consumer does not \
                     say with what result."
                );
                (Reason::Delivered, text)
            }
            Proof::Saved => (
                Reason::Committed,
                text!("A consumer had finished it when the broker's state was saved.").into(),
            ),
        };
        verdict(reason, Outlook::Arrived, text)
    }

    fn filtered(&self, filter: &Filter, wanted_by: Option<&Name>) -> Verdict {
        let text = text!("The group's filter rejects it: {}.", self.mismatch(filter));
        if wanted_by.is_some() {
            let text = text!(
                "{text} That overwrote the filter of {}, which accepts it.",
                client(wanted_by)
            );
            return stuck(Reason::FilteredOut, text, same_subscriptions());
        }
        let part = if filter.is_sql() { text!("properties") } else { text!("tag") };
        stuck(
            Reason::FilteredOut,
            text,
            text!("Change the filter or the message's {part}, and send it again."),
        )
    }

    /// Both sides of a filter that does not match.
    fn mismatch(&self, filter: &Filter) -> String {
        let value = |value: Option<&str>| value.map_or(text!("absent").into(), quote);
        let expression = filter.expression();
        if !filter.is_sql() {
            let tag = value(self.message().tag());
            return text!("the subscription is {expression:?}, and the message's tag is {tag}");
        }
        let property = |name| text!("{name} is {}", value(self.message().properties.get(name)));
        let values = list(filter.properties_used().into_iter().map(property));
        text!("the condition is {expression:?}, and in the message {values}")
    }

    fn skipped(&self, skip: Skip) -> Verdict {
        let text = match skip {
            Skip::Reset => text!("The group's offset was reset past it."),
            Skip::LateStart => text!("The group started after it."),
            Skip::Sought => {
                text!(
                    "It was never delivered: the group started after it, or a consumer sought past it."
                )
            }
        };
        let (group, topic) = (argument(self.group), argument(&self.message().topic));
        let fix = text!(
            "Read the topic again with `minimq group reset-offsets {group} {topic} --to start`."
        );
        stuck(Reason::Skipped, text, fix)
    }
}

fn unknown(text: impl Into<String>) -> Verdict {
    verdict(Reason::Unknown, Outlook::Unknown, text)
}

fn retry_due(retry: &str, left: i64) -> Verdict {
    let text = text!("The consumer failed it, and retry {retry} is due in {}.", span(left));
    pending(Reason::Retrying, text).with_fix(text!(
        "Look for the failure in the consumer's log. Skip the wait with {}.",
        advance(left)
    ))
}
