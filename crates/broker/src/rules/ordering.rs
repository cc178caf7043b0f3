//! Queue locks, with which ordered consumers make sure that a queue has one reader.
//! As in RocketMQ they are advice: pulls do not check them.

use minimq_model::{Millis, Name};

use crate::{Leniency, PeerId, State};

/// Clients renew every 20 s.
const LEASE: Millis = 60_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopicQueue {
    pub topic: Name,
    pub queue_id: u32,
}

pub(crate) struct Lock {
    client: Name,
    peer: PeerId,
    until: Millis,
    /// Whether another client was refused, and waits for its next rebalance to ask again.
    contested: bool,
}

impl State {
    /// The id of the client that holds a queue for `group`.
    pub fn lock_holder(&self, group: &str, queue: &TopicQueue, now: Millis) -> Option<&Name> {
        let lock = self.live.locks.get(group)?.get(queue)?;
        (lock.until > now).then_some(&lock.client)
    }

    pub fn holds_locks(&self, group: &str, now: Millis) -> bool {
        self.live.locks.get(group).is_some_and(|locks| locks.values().any(|lock| lock.until > now))
    }

    /// Takes or renews locks, and returns the queues that the client now holds.
    pub(crate) fn lock(
        &mut self,
        group: &Name,
        client: &Name,
        peer: PeerId,
        mut queues: Vec<TopicQueue>,
        now: Millis,
    ) -> Vec<TopicQueue> {
        if let Some(online) = self.live.groups.get_mut(group) {
            online.has_locked = true;
        }
        self.live.ties.add(peer, group);
        let locks = self.live.locks.entry(group.clone()).or_default();
        queues.retain(|queue| match locks.get_mut(queue) {
            Some(lock) if lock.client != *client && lock.until > now => {
                lock.contested = true;
                false
            }
            held => {
                let contested = held.is_some_and(|lock| lock.contested && lock.client == *client);
                locks.insert(
                    queue.clone(),
                    Lock { client: client.clone(), peer, until: now + LEASE, contested },
                );
                true
            }
        });
        queues
    }

    pub(crate) fn unlock(
        &mut self,
        group: &Name,
        client: &str,
        queues: &[TopicQueue],
        now: Millis,
    ) {
        let Some(locks) = self.live.locks.get_mut(group) else { return };
        let mut contested = false;
        for queue in queues {
            if locks.get(queue).is_some_and(|lock| *lock.client == *client) {
                contested |= locks.remove(queue).is_some_and(|lock| lock.contested);
            }
        }
        if contested {
            self.rebalance_later(group, &[0], now);
        }
    }

    /// Frees the locks of a client that is gone, and forgets the group's lapsed ones.
    pub(crate) fn release_locks(&mut self, group: &Name, peer: PeerId, now: Millis) {
        let Some(mut locks) = self.live.locks.remove(group) else { return };
        let released = locks.values().any(|lock| lock.peer == peer)
            && self.lenient(Leniency::EarlyUnlock, group);
        locks.retain(|_, lock| lock.until > now && !(released && lock.peer == peer));
        if !locks.is_empty() {
            self.live.locks.insert(group.clone(), locks);
        }
        if released {
            self.rebalance_later(group, &[0], now);
        }
    }

    /// A strict broker keeps a lock for a while after its holder has gone.
    pub(crate) fn forget_lapsed_locks(&mut self, now: Millis) {
        self.live.locks.retain(|_, locks| locks.values().any(|lock| lock.until > now));
    }
}
