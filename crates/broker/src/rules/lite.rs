//! Lite topics: a client subscribes to some of a parent's, and one pop reads them all, each in order.

mod expiry;
mod subscribers;

use std::collections::BTreeSet;

use minimq_model::{MessageType, Millis, Name, names};
use minimq_store::QueueRange;

pub(crate) use subscribers::Subscribers;

use super::filter::Reading;
use super::harvest::{Delivery, Harvest};
use super::{Halt, Outcome};
use crate::state::Wake;
use crate::{Error, Leniency, Notice, Peer, PopRequest, QueueProgress, Result, State};

/// A lag is added up over no more lite topics than these, so that it holds the lock briefly.
const MAX_SUMMED: usize = 10_000;

/// A change to what one client subscribes to.
pub struct LiteSync {
    pub peer: std::sync::Arc<Peer>,
    pub client: Name,
    pub group: Name,
    pub parent: Name,
    pub action: LiteAction,
    pub lite_topics: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiteAction {
    Add(LiteStart),
    Remove,
    /// These, and no others. Clients send it every half minute.
    Replace,
    RemoveAll,
}

/// Where the group goes on in a lite topic that is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiteStart {
    WhereItWas,
    First,
    End,
    Offset(u64),
    /// So many messages before where it was, which is not from the end.
    Back(u64),
}

/// If a lite topic gives new messages behind some that come again, RocketMQ's list of attempts is
/// too short, and its proxy takes every message of the pop for a first attempt.
pub(super) fn blur_attempts(deliveries: &mut [Delivery]) {
    let is_mixed = |pair: &[Delivery]| {
        pair[0].topic == pair[1].topic && (pair[0].earlier == 0) != (pair[1].earlier == 0)
    };
    if deliveries.windows(2).any(is_mixed) {
        deliveries.iter_mut().for_each(|delivery| delivery.earlier = 0);
    }
}

impl State {
    /// The topic whose lite topics the group reads.
    pub(crate) fn lite_parent(&self, group: &str) -> Option<&str> {
        let bound = self.metadata().groups.get(group).and_then(|config| config.lite_parent());
        // A reset may have put a seeded config in the place of a binding that was a leniency.
        bound.or_else(|| self.live.lite.of_group(group).next().map(|(_, member)| &*member.parent))
    }

    pub(crate) fn need_lite_group(&mut self, group: &Name, parent: &Name) -> Outcome<()> {
        names::check_topic(parent)?;
        let is_new = self.group(group).is_err();
        let config = match self.need_group(group) {
            Err(Halt::NeedsGroup(config)) => *config,
            config => config?.clone(),
        };
        let bound = config.lite_parent().map(Name::from);
        match bound {
            Some(bound) if bound == *parent => Ok(()),
            None if self
                .consumer_group(group)
                .is_none_or(|online| online.subscriptions.keys().all(|topic| topic == parent))
                && self.lenient(Leniency::LiteGroup, &format!("{group} {parent}").into()) =>
            {
                Err(Halt::NeedsBinding { group: group.clone(), parent: parent.clone() })
            }
            None if is_new => Err(Halt::NeedsGroup(config.into())),
            _ => {
                Err(Error::NotBound { group: group.clone(), parent: parent.clone(), bound }.into())
            }
        }
    }

    pub(crate) fn sync_lite(&mut self, sync: &LiteSync, now: Millis) -> Outcome<()> {
        let LiteSync { client, group, parent, action, .. } = sync;
        let queues = sync.lite_topics.iter().map(|name| names::lite_queue(parent, name));
        let mut queues = BTreeSet::from_iter(queues);
        queues.iter().try_for_each(|queue| names::check_light_queue(queue))?;
        let config = self.need_group(group)?.clone();
        let is_set = |attribute| config.attribute(attribute) == Some("true");
        let refuse = |cause: &str| Err(Error::IllegalOperation(format!("{cause}: {group}")).into());
        let limit = self.settings.max_lite_subscriptions as usize;
        match action {
            LiteAction::Add(_) | LiteAction::Replace if !config.consume_enable => {
                return refuse("Consumer group is not allowed to consume");
            }
            LiteAction::Add(_) if self.live.lite.len() >= limit => {
                return Err(Error::TooManyLiteSubscriptions(limit).into());
            }
            LiteAction::Add(_) if config.is_lite_wildcard() => {
                return refuse("subscribe lite operation is not supported for this group");
            }
            LiteAction::Add(start) => {
                for queue in &queues {
                    if config.attribute("lite.sub.model") == Some("Exclusive")
                        && self.dismiss_others(sync, queue)
                        && is_set("lite.sub.reset.offset.exclusive")
                    {
                        self.start_lite(group, queue, LiteStart::First, now);
                    }
                    self.start_lite(group, queue, *start, now);
                }
            }
            LiteAction::Remove => {
                for queue in &queues {
                    if self.live.lite.unsubscribe(group, client, queue)
                        && is_set("lite.sub.reset.offset.unsubscribe")
                    {
                        self.start_lite(group, queue, LiteStart::First, now);
                    }
                }
                return Ok(());
            }
            LiteAction::Replace => {
                if config.is_lite_wildcard() {
                    queues = [parent.clone()].into();
                }
                self.live.lite.keep_only(group, client, &queues);
            }
            LiteAction::RemoveAll => {
                self.live.lite.keep_only(group, client, &BTreeSet::new());
                return Ok(());
            }
        }
        self.live.lite.subscribe(sync, queues, &self.stored.log)?;
        self.effects.wakes.push(Wake::Topic(parent.clone()));
        Ok(())
    }

    /// Takes a lite topic from the group's other members, and says whether one had it.
    fn dismiss_others(&mut self, sync: &LiteSync, queue: &Name) -> bool {
        let subscribers = self.live.lite.of_queue(queue);
        let others =
            subscribers.filter(|(group, client)| **group == sync.group && **client != sync.client);
        let others = Vec::from_iter(others.map(|(_, client)| client.clone()));
        let lite_topic = names::split_lite_queue(queue).map_or("", |(_, name)| name);
        for client in &others {
            self.live.lite.unsubscribe(&sync.group, client, queue);
            let (group, client) = (sync.group.clone(), client.clone());
            let peer = self.live.lite.get(&group, &client).map(|member| member.peer.clone());
            let notice = Notice::Unsubscribed { group, client, lite_topic: lite_topic.into() };
            self.effects.notices.extend(peer.map(|peer| (peer, notice)));
        }
        !others.is_empty()
    }

    pub(crate) fn start_lite(&mut self, group: &Name, queue: &Name, start: LiteStart, now: Millis) {
        let current = self.shown_offset(group, queue, 0);
        let target = match start {
            LiteStart::WhereItWas => None,
            LiteStart::First => Some(0),
            LiteStart::End => Some(self.log().range(queue, 0).max),
            LiteStart::Offset(offset) => Some(offset),
            LiteStart::Back(count) => current.map(|offset| offset.saturating_sub(count)),
        };
        if let Some(target) = target.filter(|target| Some(*target) != current) {
            let reading = Reading { group, topic: queue, queue_id: 0, client: None };
            self.move_group(reading, target, now);
            self.forget_order(reading);
            self.effects.wakes.push(Wake::Topic(queue.clone()));
        }
    }

    pub(crate) fn check_lite_pop(
        &mut self,
        PopRequest { group, topic, .. }: &PopRequest,
    ) -> Outcome<()> {
        let is_lite = match self.find_topic(topic).and_then(|config| config.message_type()) {
            Some(declared) => declared == MessageType::Lite,
            None => self.lenient(Leniency::AnyMessageType, &format!("{topic} LITE").into()),
        };
        if !is_lite {
            return Err(Error::InvalidRequest(format!(
                "the topic [{topic}] message type not match: it is no LITE topic"
            ))
            .into());
        }
        self.need_lite_group(group, topic)
    }

    /// Takes from the client's lite topics in turn. Says when the next hidden message comes back.
    pub(crate) fn gather_lite(
        &mut self,
        whole: Reading,
        client: &Name,
        harvest: &mut Harvest,
        now: Millis,
    ) -> Result<Option<Millis>> {
        let (group, mut soonest) = (whole.group, None);
        let open = self.live.lite.get(group, client).map_or(0, |member| member.open.len());
        for _ in 0..open {
            let Some(member) = self.live.lite.get_mut(group, client).filter(|_| !harvest.is_full())
            else {
                break;
            };
            let Some(topic) = member.next_open() else { break };
            let is_subscribed = member.subscribes_to(&topic);
            let queue = Reading { topic: &topic, ..whole };
            let is_answered = self.in_flight(queue).is_none_or(|popped| popped.is_empty())
                && self.ledger.get(queue).is_none_or(|book| book.echoes.is_empty());
            let end = self.log().range(&topic, 0).max;
            if is_answered
                && (!is_subscribed || self.shown_offset(group, &topic, 0).unwrap_or(0) == end)
            {
                self.live.lite.get_mut(group, client).map(|member| member.open.remove(&topic));
            } else if is_subscribed {
                self.start_popping(queue, false, now);
                self.gather(queue, &[queue], true, harvest)?;
                soonest = soonest.into_iter().chain(self.next_return(group, &topic, now)).min();
            }
        }
        Ok(soonest)
    }

    /// The lite topics in which the group may have something left to do, each with whether a member
    /// subscribes to it. For a group with no member here, those that it has read.
    pub(crate) fn open_lite_topics<'a>(
        &'a self,
        group: &'a Name,
        parent: &str,
    ) -> impl Iterator<Item = (&'a Name, bool)> {
        let mut seen = BTreeSet::new();
        let members = || self.live.lite.of_group(group).map(|(_, member)| member);
        let is_offline = members().next().is_none();
        let read =
            self.metadata().offsets.lite_queues_of(group, parent).take_while(move |_| is_offline);
        let open =
            members().flat_map(|member| &member.open).filter(move |queue| seen.insert(*queue));
        let open = open.map(move |queue| (queue, self.live.lite.is_subscribed(group, queue)));
        open.chain(read.map(|queue| (queue, true)))
    }

    /// All of a group's lite topics as one queue.
    pub(crate) fn lite_progress(&self, group: &Name, parent: &Name) -> QueueProgress {
        let (mut lag, mut in_flight) = (0, 0);
        let subscribed =
            self.open_lite_topics(group, parent).filter(|(_, is_subscribed)| *is_subscribed);
        for (queue, _) in subscribed.take(MAX_SUMMED) {
            let progress = self.queue_progress(group, queue, 0);
            (lag, in_flight) = (lag + progress.lag, in_flight + progress.in_flight);
        }
        let (range, reader) = (QueueRange::default(), self.queue_progress(group, parent, 0).reader);
        QueueProgress {
            queue_id: 0,
            range,
            committed: None,
            delivered: 0,
            in_flight,
            lag,
            last_stored_at: None,
            reader,
        }
    }
}
