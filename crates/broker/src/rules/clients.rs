//! Who is connected: producers, the members of each consumer group, and their subscriptions.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use minimq_filter::Filter;
use minimq_model::{Millis, Name, names};

use super::{Halt, Outcome};
use crate::state::Wake;
use crate::{Error, Invisibility, Leniency, Notice, Peer, PeerId, PopRequest, State};

/// A Java consumer without a route fetches it during one rebalance and uses it in the next.
const REBALANCES_FOR_NEW_TOPIC: [Millis; 3] = [10, 150, 1_200];
const MAX_LISTED_SUBSCRIPTIONS: usize = 100_000;

pub struct Heartbeat {
    pub peer: Arc<Peer>,
    pub client_id: Name,
    pub producer_groups: Vec<Name>,
    pub memberships: Vec<Membership>,
}

pub struct Membership {
    pub group: Name,
    pub style: ConsumeStyle,
    pub broadcast: bool,
    /// The client's start rule by its Remoting name. The broker only shows it.
    pub consume_from: Name,
    /// `None` leaves them as they are.
    pub subscriptions: Option<Vec<Subscription>>,
}

impl Membership {
    /// Of a client that has said no more than its group.
    pub fn without_subscriptions(group: Name, style: ConsumeStyle) -> Self {
        let consume_from = "CONSUME_FROM_LAST_OFFSET".into();
        Self { group, style, broadcast: false, consume_from, subscriptions: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConsumeStyle {
    /// The application asks for messages: pull, lite pull and simple consumers.
    Pull,
    /// A listener is called.
    Push,
    /// A listener is called, and the client pops.
    Pop,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub topic: Name,
    pub filter: Filter,
    /// Of two subscriptions of a group to one topic, the higher version counts.
    pub version: i64,
}

/// What is known of one peer.
#[derive(Clone)]
pub struct Session {
    pub peer: Arc<Peer>,
    /// Unknown until the first heartbeat.
    pub client_id: Option<Name>,
    pub last_seen: Millis,
    /// Each with the client id of the heartbeat that first named it.
    pub producer_groups: BTreeMap<Name, Option<Name>>,
    /// The ids by which RocketMQ finds it for the reply to a request.
    pub requester_ids: BTreeSet<Name>,
    /// The topics that it has sent to.
    pub sends: BTreeSet<Name>,
    /// The topics that it has read, by group.
    pub reads: BTreeMap<Name, BTreeSet<Name>>,
}

/// A group that has members online.
#[derive(Clone)]
pub struct ConsumerGroup {
    pub style: ConsumeStyle,
    pub broadcast: bool,
    pub consume_from: Name,
    pub members: BTreeMap<PeerId, Member>,
    /// What the broker filters by. Members that disagree overwrite each other, as in RocketMQ.
    pub subscriptions: BTreeMap<Name, Subscription>,
    /// Whether a member has asked for a queue lock, as orderly consumers do.
    pub has_locked: bool,
    /// The topics that were created after it had subscribed to them.
    pub(crate) awaited: BTreeSet<Name>,
    /// Counts how often its held pulls were ended to make it commit.
    pub(crate) prompts: u64,
    /// Whether a member has left since the last one joined.
    pub(super) is_shrinking: bool,
}

#[derive(Clone)]
pub struct Member {
    pub peer: Arc<Peer>,
    pub client_id: Name,
    pub joined_at: Millis,
    /// What this member itself asked for.
    pub subscriptions: Vec<Subscription>,
}

impl Member {
    pub fn subscription(&self, topic: &str) -> Option<&Subscription> {
        self.subscriptions.iter().find(|subscription| *subscription.topic == *topic)
    }
}

/// The groups that each client has joined, read for or locked for since it connected, so that
/// neither a client nor a group costs a look at all the others.
#[derive(Default)]
pub(crate) struct Ties {
    by_peer: BTreeMap<PeerId, BTreeSet<Name>>,
    by_group: BTreeMap<Name, BTreeSet<PeerId>>,
}

impl Ties {
    pub fn add(&mut self, peer: PeerId, group: &Name) {
        self.by_peer.entry(peer).or_default().insert(group.clone());
        self.by_group.entry(group.clone()).or_default().insert(peer);
    }

    fn take(&mut self, peer: PeerId) -> BTreeSet<Name> {
        let groups = self.by_peer.remove(&peer).unwrap_or_default();
        for group in &groups {
            if let Entry::Occupied(mut peers) = self.by_group.entry(group.clone()) {
                peers.get_mut().remove(&peer);
                if peers.get().is_empty() {
                    peers.remove();
                }
            }
        }
        groups
    }
}

impl State {
    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.live.sessions.values()
    }

    pub fn session(&self, peer: PeerId) -> Option<&Session> {
        self.live.sessions.get(&peer)
    }

    /// Those that have had anything to do with the group.
    pub(crate) fn sessions_of(&self, group: &str) -> impl Iterator<Item = &Session> {
        let peers = self.live.ties.by_group.get(group).into_iter().flatten();
        peers.filter_map(|peer| self.session(*peer))
    }

    pub fn producers(&self, group: &str) -> impl Iterator<Item = &Session> {
        self.sessions().filter(move |session| session.producer_groups.contains_key(group))
    }

    pub fn consumer_groups(&self) -> impl Iterator<Item = (&Name, &ConsumerGroup)> {
        self.live.groups.iter()
    }

    pub fn consumer_group(&self, group: &str) -> Option<&ConsumerGroup> {
        self.live.groups.get(group)
    }

    pub fn subscription(&self, group: &str, topic: &str) -> Option<&Subscription> {
        self.consumer_group(group)?.subscriptions.get(names::parent_or_self(topic))
    }

    pub(crate) fn client_id(&self, peer: Option<PeerId>) -> Option<Name> {
        self.session(peer?)?.client_id.clone()
    }

    pub(crate) fn heartbeat(&mut self, heartbeat: &Heartbeat, now: Millis) -> Outcome<()> {
        let mut admitted = Vec::new();
        for membership in &heartbeat.memberships {
            let retry_queues = match self.need_group(&membership.group) {
                Ok(config) => u32::try_from(config.retry_queue_nums).unwrap_or(0),
                // The heartbeat still succeeds; the client learns of it when it pulls.
                Err(Halt::Refused(Error::GroupNotFound(_) | Error::InvalidName(_))) => continue,
                Err(halt) => return Err(halt),
            };
            // A gRPC group has none in RocketMQ, and `mqadmin` finds a group's brokers by it.
            if heartbeat.peer.protocol.reads_retry_topic() || !self.strict {
                self.need_topic(&names::retry_topic(&membership.group), retry_queues)?;
            }
            admitted.push(membership);
        }
        let session = self.touch(&heartbeat.peer, now);
        session.client_id = Some(heartbeat.client_id.clone());
        for group in &heartbeat.producer_groups {
            if let unnamed @ None = session.producer_groups.entry(group.clone()).or_default() {
                *unnamed = session.client_id.clone();
                session.requester_ids.insert(heartbeat.client_id.clone());
            }
        }
        for membership in admitted {
            self.welcome_back(&membership.group, &heartbeat.client_id);
            self.join(heartbeat, membership, now);
        }
        Ok(())
    }

    /// Renewed messages come back when their holder leaves the group, so it has to be in it. After
    /// a restart, a client receives before it has said who it is.
    pub(crate) fn admit_holder(&mut self, pop: &PopRequest, now: Millis) -> Outcome<()> {
        let (Invisibility::WhileConnected(client_id), Some(peer)) = (&pop.invisibility, &pop.peer)
        else {
            return Ok(());
        };
        if self.consumer_group(&pop.group).is_some_and(|group| group.members.contains_key(&peer.id))
        {
            return Ok(());
        }
        let memberships =
            vec![Membership::without_subscriptions(pop.group.clone(), ConsumeStyle::Pop)];
        let (peer, client_id) = (peer.clone(), client_id.clone());
        self.heartbeat(
            &Heartbeat { peer, client_id, producer_groups: Vec::new(), memberships },
            now,
        )
    }

    fn join(&mut self, heartbeat: &Heartbeat, membership: &Membership, now: Millis) {
        let Membership { group: name, style, broadcast, consume_from, subscriptions } = membership;
        let group = self.live.groups.entry(name.clone()).or_insert_with(|| ConsumerGroup {
            style: *style,
            broadcast: *broadcast,
            consume_from: consume_from.clone(),
            members: BTreeMap::new(),
            subscriptions: BTreeMap::new(),
            has_locked: false,
            awaited: BTreeSet::new(),
            prompts: 0,
            is_shrinking: false,
        });
        (group.style, group.broadcast, group.consume_from) =
            (*style, *broadcast, consume_from.clone());

        let Heartbeat { peer, client_id, .. } = heartbeat;
        let mut changed = !group.members.contains_key(&peer.id);
        if changed {
            tracing::info!("{}: consumer {client_id:?} joined group {name}", self.name);
            self.live.ties.add(peer.id, name);
        }
        let new = || Member {
            peer: peer.clone(),
            client_id: client_id.clone(),
            joined_at: now,
            subscriptions: Vec::new(),
        };
        let member = group.members.entry(peer.id).or_insert_with(new);
        member.client_id = client_id.clone();
        if let Some(subscriptions) = subscriptions {
            self.effects.novelty |= member.subscriptions != *subscriptions;
            member.subscriptions.clone_from(subscriptions);
            changed |= group.subscribe(subscriptions, &mut self.effects.wakes);
            let room =
                MAX_LISTED_SUBSCRIPTIONS.saturating_sub(self.live.listed_subscriptions.len());
            let topics = subscriptions.iter().map(|subscription| subscription.topic.clone());
            self.live
                .listed_subscriptions
                .extend(topics.take(room).map(|topic| (topic, name.clone())));
        }
        if changed {
            group.is_shrinking = false;
            self.effects.novelty = true;
            self.tell_members_changed(name);
        }
    }

    /// A producer's first heartbeat may come long after its first half message, so sends count,
    /// unless the broker is strict.
    pub(crate) fn note_send(
        &mut self,
        peer: &Arc<Peer>,
        group: Option<&Name>,
        topic: &Name,
        now: Millis,
    ) {
        let group = group.filter(|_| !self.strict);
        let session = self.touch(peer, now);
        if let Some(group) = group {
            session.producer_groups.entry(group.clone()).or_default();
        }
        session.sends.insert(topic.clone());
    }

    /// Returns the reader's client id.
    pub(crate) fn note_read(
        &mut self,
        peer: Option<&Arc<Peer>>,
        group: &Name,
        topic: &Name,
        now: Millis,
    ) -> Option<Name> {
        let peer = peer?;
        let session = self.touch(peer, now);
        let is_new = session.reads.entry(group.clone()).or_default().insert(topic.clone());
        let client = session.client_id.clone();
        if is_new {
            self.effects.novelty = true;
            self.live.ties.add(peer.id, group);
            if **topic == *names::ABANDONED_TRANSACTIONS_TOPIC && !self.has_abandoned() {
                self.lenient(Leniency::AbandonedTopic, group);
            }
        }
        client
    }

    fn touch(&mut self, peer: &Arc<Peer>, now: Millis) -> &mut Session {
        self.chores.expiry.get_or_insert(now + self.settings.client_timeout);
        self.live.has_had_clients = true;
        let session = self.live.sessions.entry(peer.id).or_insert_with(|| Session {
            peer: peer.clone(),
            client_id: None,
            last_seen: now,
            producer_groups: BTreeMap::new(),
            requester_ids: BTreeSet::new(),
            sends: BTreeSet::new(),
            reads: BTreeMap::new(),
        });
        session.last_seen = now;
        session
    }

    /// As in RocketMQ, the client's other producers lose their replies with it.
    pub(crate) fn unregister_producer(&mut self, peer: PeerId, group: &str, client_id: &str) {
        let Some(session) = self.live.sessions.get_mut(&peer) else { return };
        let was_member = session.producer_groups.remove(group).is_some();
        if (was_member || self.producers(group).next().is_some())
            && let Some(session) = self.live.sessions.get_mut(&peer)
        {
            session.requester_ids.remove(client_id);
        }
    }

    /// As in RocketMQ, the members rebalance even if the client was none of them.
    pub(crate) fn unregister_consumer(&mut self, peer: PeerId, name: &Name, now: Millis) {
        if self.consumer_group(name).is_some_and(|group| !group.members.contains_key(&peer)) {
            self.tell_members_changed(name);
        }
        self.leave(peer, name, now);
    }

    fn leave(&mut self, peer: PeerId, name: &Name, now: Millis) {
        self.keep_sighting(name, now);
        if let Some(session) = self.live.sessions.get_mut(&peer) {
            session.reads.remove(name);
        }
        let Entry::Occupied(mut group) = self.live.groups.entry(name.clone()) else { return };
        let Some(member) = group.get_mut().members.remove(&peer) else { return };
        if group.get().members.is_empty() {
            for topic in group.remove().subscriptions.into_keys() {
                self.live.listed_subscriptions.remove(&(topic, name.clone()));
            }
        }
        for book in self.ledger.of_group_mut(name) {
            book.owed.retain(|(_, to)| *to != Some(peer));
        }
        tracing::info!("{}: consumer {:?} left group {name}", self.name, member.client_id);
        self.release_renewals(name, &member.client_id, now);
        self.tell_members_changed(name);
    }

    pub(crate) fn disconnect(&mut self, peer: PeerId, now: Millis) {
        for group in self.live.ties.by_peer.get(&peer).cloned().unwrap_or_default() {
            self.keep_sighting(&group, now);
        }
        let groups = self.live.ties.take(peer);
        groups.iter().for_each(|group| self.await_member(peer, group, now));
        let session = self.live.sessions.remove(&peer);
        let known = session.and_then(|session| Some((session.client_id?, session.last_seen)));
        for group in groups {
            if let Some((client, last_seen)) = &known {
                let span = last_seen + self.settings.client_timeout - now;
                self.outlast_holder(&group, client, span, now);
            }
            self.ledger.of_group_mut(&group).for_each(|book| book.lose_peer(peer));
            self.release_locks(&group, peer, now);
            self.rewind_cursors(&group, peer);
            self.leave(peer, &group, now);
        }
        if self.live.sessions.is_empty() {
            self.chores.expiry = None;
            self.forget_lapsed_locks(now);
        }
    }

    /// Drops the clients that have been silent since `since`.
    pub(crate) fn expire_clients(&mut self, since: Millis, now: Millis) {
        let heard = |session: &Session| session.peer.link.last_heard().unwrap_or(session.last_seen);
        let silent = self.sessions().filter(|session| heard(session) <= since);
        for peer in silent.map(|session| session.peer.clone()).collect::<Vec<_>>() {
            self.disconnect(peer.id, now);
            self.effects.notices.push((peer, Notice::Expired));
        }
        let oldest = self.sessions().map(heard).min();
        self.chores.expiry = oldest.map(|seen| seen + self.settings.client_timeout);
    }

    /// Ends the held pulls of a push consumer group. The pulls that follow carry its offsets,
    /// which it would otherwise report seconds later.
    pub(crate) fn prompt_commits(&mut self, group: &str) {
        if let Some(group) =
            self.live.groups.get_mut(group).filter(|group| group.style == ConsumeStyle::Push)
        {
            group.prompts += 1;
            self.effects.wakes.extend(group.subscriptions.keys().cloned().map(Wake::Topic));
        }
    }

    /// Lets the consumers that were started before `topic` find it.
    pub(crate) fn announce_topic(&mut self, topic: &Name, now: Millis) {
        // A retry topic is created by the heartbeat that its group is about to join with.
        let groups = match names::group_of_retry_topic(topic) {
            Some(group) => vec![group.into()],
            None => (self.live.groups.iter_mut())
                .filter(|(_, group)| group.subscriptions.contains_key(topic))
                .map(|(name, group)| {
                    group.awaited.insert(topic.clone());
                    name.clone()
                })
                .collect(),
        };
        for group in groups {
            self.rebalance_later(&group, &REBALANCES_FOR_NEW_TOPIC, now);
        }
    }

    /// Sends rebalance notices that RocketMQ would not, each after its delay.
    pub(crate) fn rebalance_later(&mut self, group: &Name, delays: &[Millis], now: Millis) {
        if self.lenient(Leniency::EarlyRebalance, group) {
            self.chores.rebalances.extend(delays.iter().map(|delay| (now + delay, group.clone())));
        }
    }

    pub(crate) fn tell_members_changed(&mut self, name: &Name) {
        let wanted = self.group(name).is_ok_and(|config| config.notify_consumer_ids_changed_enable)
            && (!self.broadcasts(name) || self.lenient(Leniency::EarlyRebalance, name));
        if let Some(group) =
            self.live.groups.get(name).filter(|_| wanted && self.settings.rebalance_notices)
        {
            let notice =
                |member: &Member| (member.peer.clone(), Notice::Rebalance { group: name.clone() });
            self.effects.notices.extend(group.members.values().map(notice));
        }
    }
}

impl ConsumerGroup {
    /// Takes one member's subscriptions for the group's, and says whether its topics changed.
    fn subscribe(&mut self, latest: &[Subscription], wakes: &mut Vec<Wake>) -> bool {
        let topics: BTreeSet<&Name> =
            latest.iter().map(|subscription| &subscription.topic).collect();
        let changed = !self.subscriptions.keys().eq(topics.iter().copied());
        self.subscriptions.retain(|topic, _| topics.contains(topic));
        for subscription in latest {
            if self
                .subscriptions
                .get(&subscription.topic)
                .is_none_or(|old| subscription.version > old.version)
            {
                self.subscriptions.insert(subscription.topic.clone(), subscription.clone());
                wakes.push(Wake::Topic(subscription.topic.clone()));
            }
        }
        changed
    }
}
