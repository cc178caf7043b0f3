//! Which consumers count as online: those that are, and those that a fault has cut off.
//!
//! A client whose connection ends is back within a heartbeat. If the cluster itself ended it, a
//! barrier must not take the group for gone meanwhile.

use std::collections::{BTreeMap, BTreeSet};

use minimq_model::{Millis, Name};

use crate::{ConsumeStyle, ConsumerGroup, Member, PeerId, State, Subscription};

/// Clients give up a request after 30 s at most, and send a heartbeat every 30 s.
const COMES_BACK_WITHIN: Millis = 35_000;

const MAX_VANISHED: usize = 1_000;

/// One member of a group.
#[derive(Clone)]
pub(crate) struct Presence {
    pub group: Name,
    pub client: Name,
    pub style: ConsumeStyle,
    pub broadcast: bool,
    pub topics: BTreeSet<Name>,
    pub subscriptions: Vec<Subscription>,
}

#[derive(Default)]
pub(crate) struct CutOff {
    /// A connection that ends before this may have been ended by a fault.
    suspect_until: Millis,
    /// Each with when it was cut off.
    members: Vec<(Presence, Millis)>,
    /// The last member of each group that went without a goodbye, and when. Java closes its
    /// connection when a request times out, as on a busy machine, and that looks just like a kill.
    vanished: BTreeMap<Name, (Presence, Millis)>,
}

impl State {
    pub(crate) fn presences(&self) -> impl Iterator<Item = Presence> {
        self.consumer_groups().flat_map(|(name, group)| {
            group.members.values().map(|member| self.presence(name, group, member))
        })
    }

    fn presence(&self, name: &Name, group: &ConsumerGroup, member: &Member) -> Presence {
        let mut topics: BTreeSet<_> =
            member.subscriptions.iter().map(|subscription| subscription.topic.clone()).collect();
        // A pull consumer that is assigned its queues reads without subscribing.
        if topics.is_empty() {
            let reads = self.session(member.peer.id).and_then(|session| session.reads.get(name));
            topics.extend(reads.into_iter().flatten().cloned());
        }
        let (client, style, broadcast) = (member.client_id.clone(), group.style, group.broadcast);
        let subscriptions = member.subscriptions.clone();
        Presence { group: name.clone(), client, style, broadcast, topics, subscriptions }
    }

    pub(crate) fn awaited_members(&self, now: Millis) -> impl Iterator<Item = &Presence> {
        let members = self.live.cut_off.members.iter();
        members
            .filter(move |(_, since)| self.live.is_stopped || now - since < COMES_BACK_WITHIN)
            .map(|(member, _)| member)
    }

    pub(crate) fn vanished_members(&self, now: Millis) -> impl Iterator<Item = &Presence> {
        let members = self.live.cut_off.vanished.values();
        members.filter(move |(_, since)| now - since < COMES_BACK_WITHIN).map(|(member, _)| member)
    }

    /// A fault has struck that ends a connection, or may make its client do so.
    pub(crate) fn suspect_disconnects(&mut self, now: Millis) {
        self.live.cut_off.suspect_until = now + COMES_BACK_WITHIN;
    }

    /// Called when a connection ends, for each group that its client has not left.
    pub(crate) fn await_member(&mut self, peer: PeerId, name: &Name, now: Millis) {
        let Some(group) = self.consumer_group(name) else { return };
        let Some(member) = group.members.get(&peer) else { return };
        let is_suspect =
            now < self.live.cut_off.suspect_until && member.peer.protocol.leaves_with_connection();
        if is_suspect || self.live.is_stopped {
            let presence = self.presence(name, group, member);
            let members = &mut self.live.cut_off.members;
            members.retain(|(_, since)| now - since < COMES_BACK_WITHIN);
            members.push((presence, now));
            self.ledger.of_group_mut(name).for_each(|book| book.expect_back(peer));
        } else if group.members.len() == 1
            && member.peer.protocol.leaves_with_connection()
            && &*member.peer.language == "JAVA"
        {
            let presence = self.presence(name, group, member);
            let vanished = &mut self.live.cut_off.vanished;
            if vanished.len() >= MAX_VANISHED {
                vanished.pop_first();
            }
            vanished.insert(name.clone(), (presence, now));
        }
    }

    pub(crate) fn welcome_back(&mut self, group: &Name, client: &Name) {
        self.live.cut_off.vanished.remove(group);
        self.live
            .cut_off
            .members
            .retain(|(member, _)| (&member.group, &member.client) != (group, client));
    }

    /// The time that a broker was stopped does not count against its clients.
    pub(crate) fn await_members_afresh(&mut self, now: Millis) {
        self.live.cut_off.members.iter_mut().for_each(|(_, since)| *since = now);
    }
}
