//! What consumers ask of a broker, and the comings and goings of all clients.

use minimq_model::{Millis, Name, StoredMessage, names, wall_clock};
use minimq_store::Record;

use super::faults::records_in;
use super::waiting::Reply;
use super::{Broker, trouble};
use crate::faults::Target;
use crate::rules::filter::Reading;
use crate::rules::light_dead_letters::show_as_first;
use crate::rules::pull::Pull;
use crate::rules::receipt::mark_as_retry;
use crate::rules::renewal::RENEWAL_PERIOD;
use crate::rules::send::make_room;
use crate::{
    Fault, FaultKind, Heartbeat, Leniency, Operation, PeerId, PopRequest, Popped, PullRequest,
    Pulled, Receipt, ReceiptStatus, Result, SendBack, State, TopicQueue,
};

impl Reply for Pulled<Record> {
    fn records(&self) -> impl Iterator<Item = &Record> {
        self.messages.iter()
    }
}

impl Reply for Popped<Record> {
    fn records(&self) -> impl Iterator<Item = &Record> {
        self.messages.iter()
    }
}

/// Counts a pop as open until it ends or is cancelled.
struct OpenPoll<'a>(&'a Broker, &'a Name);

impl<'a> OpenPoll<'a> {
    fn new(broker: &'a Broker, group: &'a Name) -> Self {
        broker.state().live.receivers.lock().entry(group.clone()).or_default().begin_poll();
        Self(broker, group)
    }
}

impl Drop for OpenPoll<'_> {
    fn drop(&mut self) {
        let state = self.0.state();
        let mut all = state.live.receivers.lock();
        let has_others = all.get_mut(self.1).is_some_and(|receivers| receivers.end_poll());
        if !has_others && state.metadata().groups.get(self.1).is_none() {
            all.remove(self.1);
        }
    }
}

impl Broker {
    pub async fn heartbeat(&self, heartbeat: Heartbeat) -> Result<()> {
        let consumer_group = heartbeat.memberships.first().map(|membership| &membership.group);
        let group = consumer_group.or(heartbeat.producer_groups.first()).map(|group| &**group);
        let target = Target::new(Operation::Heartbeat, None, group);
        self.serve(target, |state, now| state.heartbeat(&heartbeat, now)).await
    }

    /// A `producer` is a group and a client id.
    pub fn unregister(
        &self,
        peer: PeerId,
        producer: Option<(&str, &str)>,
        consumer_group: Option<&Name>,
    ) {
        self.apply(|state, now| {
            producer.inspect(|(group, id)| state.unregister_producer(peer, group, id));
            consumer_group.inspect(|group| state.unregister_consumer(peer, group, now));
        });
    }

    pub fn disconnect(&self, peer: PeerId) {
        self.apply(|state, now| {
            state.disconnect(peer, now);
            // Only here: a client that a stopped broker has forgotten would not say them again soon.
            state.live.lite.lose_peer(peer);
        });
    }

    /// Whether consumers that pull may filter by SQL92 here. Those that pop always may.
    pub fn check_sql_filters(&self) -> Result<()> {
        self.apply(|state, _| state.check_sql_filters())
    }

    pub async fn pull(&self, request: PullRequest) -> Result<Pulled> {
        let PullRequest { group, topic, queue_id, wait, .. } = &request;
        let mut pull = Pull::new(&request);
        let Pulled { outcome, messages, next_offset, range } = self
            .poll((group, topic, Some(*queue_id)), *wait, |state, may_wait, now| {
                state.pull(&mut pull, may_wait, now)
            })
            .await?;
        let messages = Record::load_all(&messages)?;
        let queue = Reading { group, topic, queue_id: *queue_id, client: None };
        let peer = request.peer.as_ref().map(|peer| peer.id);
        if let Some(repeated) = pull.repeated() {
            self.apply(|state, now| state.note_repeated(queue, peer, repeated, now));
        } else if let Some(fault) = self.duplicates(group, topic, &messages) {
            let struck = messages.iter().filter(|stored| fault.concerns(&stored.message));
            self.apply(|state, _| state.owe(queue, peer, struck));
        } else {
            self.trouble_pull(queue, peer, &messages);
        }
        Ok(Pulled { outcome, messages, next_offset, range })
    }

    /// Where `group` goes on in a queue. `None` leaves that to the consumer's own start rule.
    /// With `guess`, a group without an offset starts at the beginning of a young queue.
    pub fn resume_offset(
        &self,
        group: &Name,
        topic: &Name,
        queue_id: u32,
        guess: bool,
        peer: PeerId,
    ) -> Option<u64> {
        self.apply(|state, _| {
            let offset = state.resume_offset(group, topic, queue_id, guess)?;
            let client = state.client_id(Some(peer));
            let queue = Reading { group, topic, queue_id, client: client.as_ref() };
            state.account_for_resuming(queue, peer, offset);
            Some(offset)
        })
    }

    pub async fn commit_offset(
        &self,
        group: &Name,
        topic: &Name,
        queue_id: u32,
        offset: u64,
        peer: Option<PeerId>,
    ) -> Result<()> {
        let target = self.about_records(Target::reading(Operation::Ack, group, topic), |state| {
            let stored = state.metadata().offsets.get(group, topic, queue_id);
            records_in(
                state,
                topic,
                queue_id,
                stored.map_or(0, |progress| progress.committed())..offset,
            )
        });
        self.serve(target, |state, now| {
            Ok(state.commit_offset(
                Reading { group, topic, queue_id, client: None },
                offset,
                peer,
                now,
            )?)
        })
        .await
    }

    /// `topic` is the one that the consumer says the message came from, for matching faults.
    pub async fn send_back(&self, request: SendBack, topic: Option<&str>) -> Result<()> {
        let target = Target::new(Operation::SendBack, topic, Some(&request.group));
        let target = self
            .about_records(target, |state| Vec::from_iter(state.log().record_at(request.position)));
        let result = self.serve(target, |state, now| state.send_back(&request, now)).await;
        if result.is_err() {
            // Go takes any answer for a success, and commits past the message.
            self.apply(|state, _| state.note_refused_retry(&request));
        }
        result
    }

    /// For a send-back that does not name its topic: whether it fails, as on RocketMQ one does that
    /// would make a dead letter.
    pub fn fails_without_topic(&self, request: &SendBack) -> bool {
        self.apply(|state, _| {
            let fails = state
                .load(request.position)
                .is_ok_and(|stored| state.is_last_try(request, &stored.message))
                && !state.lenient(Leniency::IncompleteHeaders, &"originTopic".into());
            if fails {
                state.note_refused_retry(request);
            }
            fails
        })
    }

    /// Takes or renews queue locks, and returns the queues that the client now holds.
    pub fn lock(
        &self,
        group: &Name,
        client_id: &Name,
        peer: PeerId,
        queues: Vec<TopicQueue>,
    ) -> Vec<TopicQueue> {
        self.apply(|state, now| state.lock(group, client_id, peer, queues, now))
    }

    pub fn unlock(&self, group: &Name, client_id: &str, queues: &[TopicQueue]) {
        self.apply(|state, now| state.unlock(group, client_id, queues, now));
    }

    pub async fn pop(&self, request: PopRequest) -> Result<Popped> {
        let PopRequest { group, topic, queue_id, wait, .. } = &request;
        let _open = OpenPoll::new(self, group);
        let mut limit = None;
        let Popped { messages: records, deliveries, popped_at, remaining, withheld } = self
            .poll((group, topic, *queue_id), *wait, |state, may_wait, now| {
                limit = state.attempt_limit(&request, now);
                state.pop(&request, limit, may_wait, now)
            })
            .await?;
        let mut popped =
            Popped { messages: Vec::new(), deliveries: Vec::new(), popped_at, remaining, withheld };
        for (mut stored, mut delivery) in Record::load_all(&records)?.into_iter().zip(deliveries) {
            let message = &mut stored.message;
            if request.lite_client.is_some() {
                show_as_first(message, &mut delivery);
            }
            delivery.stored_attempts = message.reconsume_times;
            if delivery.retry_offset.is_some() {
                mark_as_retry(message, group, delivery.earlier, delivery.first_popped_at);
                make_room(message);
            } else if delivery.earlier > 0 {
                message.reconsume_times = delivery.earlier;
            }
            if limit.is_some_and(|limit| message.reconsume_times >= limit) {
                if delivery.earlier == 0 && names::group_of_dead_letter_topic(topic).is_some() {
                    self.apply(|state, _| {
                        state.effects.novelty |=
                            state.live.spent_readers.insert((group.clone(), topic.clone()));
                    });
                }
                self.withhold(group, &delivery.topic, delivery.receipt(popped_at));
                popped.withheld += 1;
            } else {
                popped.messages.push(stored);
                popped.deliveries.push(delivery);
            }
        }
        if !popped.messages.is_empty() {
            self.complete(|guarded, now| guarded.state.admit_holder(&request, now))?;
        }
        self.maybe_restart(group, &popped.messages);
        if let Some(fault) = self.duplicates(group, topic, &popped.messages) {
            let peer = request.peer.as_ref().map(|peer| peer.id);
            for index in 0..popped.messages.len() {
                let echo = popped.messages[index].clone();
                if fault.concerns(&echo.message) {
                    self.apply(|state, now| state.echo(group, &echo, peer, now));
                    popped.messages.push(echo);
                    popped.deliveries.push(popped.deliveries[index].clone());
                }
            }
        }
        Ok(popped)
    }

    /// Makes a dead letter of a message that was popped once too often, or has it tried again.
    fn withhold(&self, group: &Name, topic: &Name, receipt: Receipt) {
        let moved = self
            .complete(|guarded, now| guarded.state.give_up((group, topic), receipt, false, now));
        if let Err(error) = moved {
            tracing::warn!("{}: cannot make a dead letter of group {group}: {error}", self.name());
            let later = |state: &mut State, now| {
                state.postpone((group, topic), receipt, RENEWAL_PERIOD, false, now)
            };
            drop(self.apply(later));
        }
    }

    /// What a pull would be refused for before its filter is looked at.
    pub fn check_pull(&self, group: &Name, topic: &Name, queue_id: u32) -> Result<()> {
        self.complete(|guarded, _| guarded.state.check_pull(group, topic, queue_id))
    }

    /// The same for a pop.
    pub fn check_pop(&self, request: &PopRequest) -> Result<()> {
        self.complete(|guarded, _| guarded.state.check_pop(request).map(drop))
    }

    /// How long ago a receipt has expired for `client`, if it has. `deadline` is by [`Broker::clock_at`].
    pub fn overdue(
        &self,
        group: &Name,
        topic: &Name,
        receipt: Receipt,
        deadline: Millis,
        client: &Name,
    ) -> Option<Millis> {
        let queue = Reading { group, topic, queue_id: receipt.queue_id, client: None };
        self.state().overdue(queue, receipt, deadline, client, wall_clock())
    }

    /// Has a push consumer's message come back when its last renewal runs out.
    pub fn stop_renewing(&self, group: &Name, topic: &Name, receipt: Receipt) {
        let queue = Reading { group, topic, queue_id: receipt.queue_id, client: None };
        self.apply(|state, now| state.stop_renewing(queue, receipt, now));
    }

    pub async fn ack(&self, group: &Name, topic: &Name, receipt: Receipt) -> Result<ReceiptStatus> {
        let target = self.answering(Operation::Ack, group, topic, receipt);
        let queue = Reading { group, topic, queue_id: receipt.queue_id, client: None };
        let may_be_lost = self.0.faults.is_armed()
            && self.inspect(|state| state.may_come_again(queue, receipt, wall_clock()));
        let loss = self.take_fault(&target, |kind| may_be_lost && kind == FaultKind::Lost);
        self.serve(target, |state, now| {
            let status = state.ack(group, topic, receipt, now)?;
            if let Some(loss) = loss.as_ref().filter(|_| status == ReceiptStatus::Valid) {
                state.forget_ack(queue, receipt.offset, trouble::delay(&loss.rule), now)?;
            }
            Ok(status)
        })
        .await
    }

    /// Has a popped message come back after `span`, and returns its new receipt.
    /// With `suspend`, the next delivery does not count as an attempt.
    pub async fn change_invisible_time(
        &self,
        group: &Name,
        topic: &Name,
        receipt: Receipt,
        span: Millis,
        suspend: bool,
    ) -> Result<(Receipt, ReceiptStatus)> {
        let target = self.answering(Operation::Ack, group, topic, receipt);
        self.serve(target, |state, now| {
            Ok(state.postpone((group, topic), receipt, span, suspend, now)?)
        })
        .await
    }

    /// Moves a popped message to the group's dead letters, which also acknowledges it.
    pub async fn give_up(
        &self,
        group: &Name,
        topic: &Name,
        receipt: Receipt,
        is_overdue: bool,
    ) -> Result<ReceiptStatus> {
        self.serve(self.answering(Operation::SendBack, group, topic, receipt), |state, now| {
            state.give_up((group, topic), receipt, is_overdue, now)
        })
        .await
    }

    fn answering<'a>(
        &self,
        on: Operation,
        group: &'a str,
        topic: &'a str,
        Receipt { queue_id, offset, .. }: Receipt,
    ) -> Target<'a> {
        self.about_records(Target::reading(on, group, topic), |state| {
            records_in(state, topic, queue_id, offset..offset.saturating_add(1))
        })
    }

    /// The fault that has some of these messages delivered once more.
    fn duplicates(&self, group: &str, topic: &str, given: &[StoredMessage]) -> Option<Fault> {
        given.first()?;
        let target = Target::reading(Operation::Receive, group, topic);
        let target =
            self.about(target, || given.iter().map(|stored| stored.message.clone()).collect());
        Some(self.take_fault(&target, |kind| kind == FaultKind::Duplicate)?.rule)
    }
}
