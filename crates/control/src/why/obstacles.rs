//! What stands between a group and a message that it has yet to read, in words.

use minimq_broker::{Error as Refusal, Forbidden, Obstacle};
use minimq_model::{Name, properties as key};
use minimq_text::text;

use super::fate::{Story, same_subscriptions};
use super::{pending, stuck};
use crate::types::{Reason, Verdict};
use crate::words::{advance, argument, client, count, quote, span};

impl Story<'_> {
    pub fn obstacle(&self, obstacle: &Obstacle) -> Verdict {
        let (broker, topic) = (&self.record.broker, &self.message().topic);
        match obstacle {
            Obstacle::BrokerStopped => {
                let fix = text!("Run `minimq broker start {}`.", argument(broker));
                stuck(Reason::BrokerStopped, text!("It is on {broker}, which is stopped."), fix)
            }
            Obstacle::Refused(refusal) => self.refused(refusal),
            Obstacle::Disagreement { member, stranger } => {
                let text = text!(
                    "The group's members disagree: {} subscribes to {topic}, and {} does not. They \
                     overwrite each other's subscriptions, and still share the queues.",
                    client(Some(member)),
                    client(Some(stranger))
                );
                stuck(Reason::NotSubscribed, text, same_subscriptions())
            }
            Obstacle::Offline => stuck(
                Reason::GroupOffline,
                text!("No consumer of the group is online."),
                text!("Start one, and it goes on from the group's offset."),
            ),
            Obstacle::Unsubscribed => {
                let text = text!("The group is online, and no longer subscribes to {topic}.");
                stuck(Reason::NotSubscribed, text, text!("Subscribe to {topic} again."))
            }
            Obstacle::NoLiteSubscriber(lite_topic) => stuck(
                Reason::NotSubscribed,
                text!(
                    "No member of the group subscribes to its lite topic, {}.",
                    quote(lite_topic)
                ),
                text!("Subscribe to it, and the group goes on from its offset there."),
            ),
            Obstacle::NoRoute => {
                let text = text!(
                    "The group's consumers started before {topic} existed, and have not asked for \
                     its messages since. They most likely have no route for it."
                );
                pending(Reason::Waiting, text).with_fix(text!(
                    "They look again within 30s. To spare that, create the topic before they \
                     start: `minimq topic create {}`, or `[[topics]]` in minimq.toml.",
                    argument(topic)
                ))
            }
            Obstacle::Fault(id) => {
                pending(Reason::Fault, text!("Injected fault {id} strikes the group's reads."))
                    .with_fix(text!("Run `minimq fault clear {id}`."))
            }
            Obstacle::LeftUnordered => stuck(
                Reason::Blocked,
                text!(
                    "It was unacknowledged when the group became ordered. As on RocketMQ, an \
                     ordered group does not get such a message again."
                ),
                text!(
                    "Make the group unordered until it has read the message, or reset its offsets."
                ),
            ),
            Obstacle::Locked { holder, is_member } => {
                let text = text!(
                    "It is in {}, which is locked by {}. That client {}.",
                    self.place(),
                    client(Some(holder)),
                    if *is_member {
                        text!("is not reading it")
                    } else {
                        text!("has left the group")
                    }
                );
                let fix = text!(
                    "Wait: a lock that is not renewed ends within 60s, and another member \
                           asks for it at its next rebalance."
                );
                pending(Reason::QueueLocked, text).with_fix(fix)
            }
            Obstacle::Behind { id, holder, attempt, returns_at } => {
                let text = text!(
                    "It is in an ordered queue behind message {}, which went to {} and {}.",
                    quote(id),
                    client(holder.as_ref()),
                    attempt.map_or(text!("is not reported as done").into(), |attempt| text!(
                        "is on attempt {attempt}"
                    ))
                );
                pending(Reason::Blocked, text).with_fix(match returns_at.map(|at| at - self.case.now) {
                    Some(left) => text!(
                        "Acknowledge that message, or it comes back in {}. Skip the wait with {}.",
                        span(left),
                        advance(left)
                    ),
                    None => text!("If this lasts, the listener fails or hangs on that message. Ordered \
                             consumers retry by themselves, so see the consumer's log.")
                        .into(),
                })
            }
        }
    }

    fn refused(&self, refusal: &Refusal) -> Verdict {
        let (broker, topic) = (&self.record.broker, &self.message().topic);
        match refusal {
            Refusal::Forbidden(Forbidden::BrokerRead) => {
                let text = text!("The brokerPermission of {broker} forbids all reading.");
                stuck(Reason::TopicDisabled, text, text!("Set brokerPermission to 6."))
            }
            Refusal::Forbidden(Forbidden::GroupDisabled(group)) => {
                let fix = text!("Run `minimq group update {} --enabled true`.", argument(group));
                stuck(
                    Reason::GroupDisabled,
                    text!("The group is disabled, so its reads are refused."),
                    fix,
                )
            }
            Refusal::QueueNotFound { queue_id, .. } => {
                let text =
                    text!("It is in {}, which is beyond the topic's read queues.", self.place());
                let fix = text!(
                    "Run `minimq topic update {} --queues {}`.",
                    argument(topic),
                    queue_id + 1
                );
                stuck(Reason::TopicDisabled, text, fix)
            }
            _ => {
                let fix = text!("Run `minimq topic update {} --readable true`.", argument(topic));
                stuck(
                    Reason::TopicDisabled,
                    text!("Topic {topic} is not readable on {broker}."),
                    fix,
                )
            }
        }
    }

    pub fn waiting(&self, ahead: u64, reader: &Option<Option<Name>>) -> Verdict {
        let turn = match ahead {
            0 => text!("next").into(),
            ahead => text!("behind {}", count(ahead, text!("unread message"))),
        };
        let (reader, fix) = match reader {
            Some(id) => (
                text!("which is read by {}", client(id.as_ref())),
                text!("If this lasts, that client is busy, paused or not polling."),
            ),
            None => (
                text!("which no member has read yet").into(),
                text!(
                    "Members find their queues at a rebalance, and a simple or pull consumer has to \
                 poll. If this lasts, run `minimq doctor`."
                ),
            ),
        };
        pending(Reason::Waiting, text!("It is {turn} in {}, {reader}.", self.place())).with_fix(fix)
    }

    fn place(&self) -> String {
        match self.message().properties.get(key::LITE_TOPIC) {
            Some(lite_topic) => {
                text!("lite topic {} on {}", quote(lite_topic), self.record.broker)
            }
            None => text!("queue {} on {}", self.record.stored.queue_id, self.record.broker),
        }
    }
}
