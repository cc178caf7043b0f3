//! What stands between a group and a message that it has yet to read.

use minimq_broker_meta::InFlight;
use minimq_model::{Millis, Name, StoredMessage, names};

use crate::{Error, Faults, Member, State, TopicQueue};

#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    BrokerStopped,
    /// What a read of the queue is answered with.
    Refused(Error),
    /// One member subscribes to the topic and another does not, and they still share the queues.
    Disagreement {
        member: Name,
        stranger: Name,
    },
    Offline,
    Unsubscribed,
    /// Members are online, and none subscribes to this lite topic.
    NoLiteSubscriber(Name),
    /// Its Remoting consumers started before the topic existed, and none has asked for it since.
    NoRoute,
    Fault(u64),
    /// It was out when its group turned to ordered pops, and those never get it again.
    LeftUnordered,
    /// The queue is locked by a client that is not reading it.
    Locked {
        holder: Name,
        is_member: bool,
    },
    /// An ordered consumer has an earlier message of the queue, and is not done with it.
    Behind {
        id: String,
        holder: Option<Name>,
        /// If it was popped.
        attempt: Option<u32>,
        /// By the wall clock, if only time brings it back.
        returns_at: Option<Millis>,
    },
}

impl State {
    /// What keeps the group from reading the queue at all.
    pub(crate) fn obstacle(
        &self,
        group: &Name,
        stored: &StoredMessage,
        faults: &Faults,
    ) -> Option<Obstacle> {
        if self.live.is_stopped {
            return Some(Obstacle::BrokerStopped);
        }
        let topic = names::parent_or_self(&stored.message.topic).into();
        let readable = self
            .check_reading_allowed(group)
            .and_then(|()| self.readable_queues(&topic, Some(stored.queue_id)));
        (readable.err().map(Obstacle::Refused))
            .or_else(|| self.absence(group, stored))
            .or_else(|| faults.hindering(&self.name, group, &stored.message).map(Obstacle::Fault))
    }

    fn absence(&self, group: &Name, stored: &StoredMessage) -> Option<Obstacle> {
        let topic = &stored.message.topic;
        if let Some((_, lite_topic)) = names::split_lite_queue(topic) {
            let is_online = self.consumer_group(group).is_some()
                || self.live.lite.of_group(group).next().is_some();
            return match is_online {
                true if self.live.lite.is_subscribed(group, topic) => None,
                true => Some(Obstacle::NoLiteSubscriber(lite_topic.into())),
                false => Some(Obstacle::Offline),
            };
        }
        let subscribes = |member: &&Member| member.subscription(topic).is_some();
        // A pull consumer that is assigned its queues reads without subscribing.
        let is_read = self.readers(group, topic).next().is_some();
        let is_subscribed = self.subscription(group, topic).is_some();
        let stranger = self
            .members(group)
            .find(|member| !member.subscriptions.is_empty() && !subscribes(member));
        match (self.members(group).find(subscribes), stranger) {
            (Some(member), Some(stranger))
                if !is_subscribed || self.reader(group, stored).is_none() =>
            {
                let (member, stranger) = (member.client_id.clone(), stranger.client_id.clone());
                Some(Obstacle::Disagreement { member, stranger })
            }
            _ if is_subscribed || is_read => None,
            _ if self.consumer_group(group).is_none() => Some(Obstacle::Offline),
            _ => Some(Obstacle::Unsubscribed),
        }
    }

    /// For a popped message that has come back.
    pub(crate) fn left_unordered(&self, group: &Name, entry: &InFlight) -> Option<Obstacle> {
        let pops_in_order =
            self.has_grpc_member(group) && self.group(group).ok()?.consume_message_orderly;
        let is_unordered = !entry.is_ordered() && !entry.joins_ordered_pops();
        (pops_in_order && is_unordered).then_some(Obstacle::LeftUnordered)
    }

    pub(crate) fn missing_route(&self, group: &Name, topic: &Name) -> Option<Obstacle> {
        let is_missing = self.consumer_group(group)?.awaited.contains(topic)
            && !self.has_grpc_member(group)
            && self.readers(group, topic).next().is_none();
        is_missing.then_some(Obstacle::NoRoute)
    }

    /// The connected client that read the queue last, with its id if that is known.
    fn reader(&self, group: &Name, stored: &StoredMessage) -> Option<Option<Name>> {
        let peer = self.queue_progress(group, &stored.message.topic, stored.queue_id).reader?;
        Some(self.client_id(Some(peer)))
    }

    fn lock_on(&self, group: &Name, stored: &StoredMessage, now: Millis) -> Option<Name> {
        let queue = TopicQueue { topic: stored.message.topic.clone(), queue_id: stored.queue_id };
        self.lock_holder(group, &queue, now).cloned()
    }

    pub(crate) fn foreign_lock(
        &self,
        group: &Name,
        stored: &StoredMessage,
        now: Millis,
    ) -> Option<Obstacle> {
        let holder = self.lock_on(group, stored, now)?;
        let is_member = self.members(group).any(|member| member.client_id == holder);
        let is_reading = self.reader(group, stored).flatten().as_ref() == Some(&holder);
        (!is_reading).then_some(Obstacle::Locked { holder, is_member })
    }

    pub(crate) fn blocker(
        &self,
        group: &Name,
        stored: &StoredMessage,
        now: Millis,
    ) -> Option<Obstacle> {
        let topic = &stored.message.topic;
        let queue = self.queue_progress(group, topic, stored.queue_id);
        let head = queue.committed.unwrap_or(0).max(queue.range.min);
        if head >= stored.queue_offset.min(queue.delivered) {
            return None;
        }
        let popped =
            self.progress_at(group, stored).and_then(|progress| progress.in_flight.get(head));
        let holder = match popped {
            Some(entry) => {
                entry.attempt_id.as_ref()?;
                entry.holder.clone().or_else(|| self.reader(group, stored).flatten())
            }
            None => Some(self.lock_on(group, stored, now)?),
        };
        let first =
            self.load(self.log().slots(topic, stored.queue_id, head).next()?.position).ok()?;
        let hidden =
            popped.filter(|entry| entry.holder.is_none() && !self.has_returned(entry, now));
        Some(Obstacle::Behind {
            id: first.message.id().unwrap_or_default().into(),
            holder,
            attempt: popped.map(|entry| entry.attempts),
            returns_at: hidden.map(|entry| self.clock.to_wall(entry.visible_at)),
        })
    }
}
