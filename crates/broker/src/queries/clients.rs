//! Who is connected.

use std::collections::BTreeSet;
use std::sync::Arc;

use minimq_model::Name;

use crate::{Broker, ConsumerGroup, Peer, PeerId, Session, Subscription};

impl Broker {
    /// Here a session's `reads` also has what its groups subscribe to.
    pub fn sessions(&self) -> Vec<Session> {
        let state = self.state();
        let mut sessions = state.live.sessions.clone();
        for (name, group) in state.consumer_groups() {
            for peer in group.members.keys() {
                if let Some(session) = sessions.get_mut(peer) {
                    let topics = session.reads.entry(name.clone()).or_default();
                    topics.extend(group.subscriptions.keys().cloned());
                }
            }
        }
        sessions.into_values().collect()
    }

    pub fn find_peer(&self, is_wanted: impl Fn(&Session) -> bool) -> Option<Arc<Peer>> {
        self.state()
            .sessions()
            .find(|session| is_wanted(session))
            .map(|session| session.peer.clone())
    }

    /// Unknown until its first heartbeat.
    pub fn client_id(&self, peer: PeerId) -> Option<Name> {
        self.state().client_id(Some(peer))
    }

    pub fn producers(&self, group: &str) -> Vec<Session> {
        self.state().producers(group).cloned().collect()
    }

    /// Those that have a member.
    pub fn online_groups(&self) -> BTreeSet<Name> {
        self.state().live.groups.keys().cloned().collect()
    }

    pub fn online_group(&self, group: &str) -> Option<ConsumerGroup> {
        self.state().consumer_group(group).cloned()
    }

    /// The ids among which a group's clients share out the queues.
    pub fn member_ids(&self, group: &str) -> Vec<Name> {
        let state = self.state();
        match state.live.dispossessed.iter().any(|name| **name == *group) {
            // Given no id at all, a client would keep what it has.
            true => vec!["minimq-rebalance".into()],
            false => state.members(group).map(|member| member.client_id.clone()).collect(),
        }
    }

    /// What the broker filters by.
    pub fn subscription(&self, group: &str, topic: &str) -> Option<Subscription> {
        self.state().subscription(group, topic).cloned()
    }

    /// The clients that have read a topic for a group. They need not be members of it.
    pub fn reader_ids(&self, group: &str, topic: &str) -> BTreeSet<Name> {
        self.state().readers(group, topic).filter_map(|session| session.client_id.clone()).collect()
    }
}
