//! The brokers of one cluster, and the few rules that span them.

use std::ops::Deref;
use std::sync::Arc;

use minimq_model::{Millis, Name, Permission, names};

use crate::rules::delay::RecallHandle;
use crate::{ActiveFault, Broker, ConsumeMode, Error, FaultRule, Faults, Result};

#[derive(Clone)]
pub struct Brokers {
    all: Arc<[Broker]>,
    faults: Faults,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokerQueue {
    pub broker: Name,
    /// `None` stands for all of the broker's queues.
    pub queue_id: Option<u32>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Assignment {
    pub pop: bool,
    pub queues: Vec<BrokerQueue>,
}

/// How queues are shared out among the members of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Each gets a run of neighbouring queues.
    Average,
    /// They take turns.
    Circle,
}

impl Deref for Brokers {
    type Target = [Broker];

    fn deref(&self) -> &[Broker] {
        &self.all
    }
}

impl Brokers {
    /// `faults` are those that the brokers were opened with.
    pub fn new(brokers: Vec<Broker>, faults: Faults) -> Self {
        Self { all: brokers.into(), faults }
    }

    pub fn named(&self, name: &str) -> Option<&Broker> {
        self.iter().find(|broker| **broker.name() == *name)
    }

    pub fn running(&self) -> impl Iterator<Item = &Broker> {
        self.iter().filter(|broker| broker.is_running())
    }

    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    pub fn inject(&self, rule: FaultRule) -> Result<ActiveFault> {
        let fault = self.faults.add(rule)?;
        self.iter().for_each(Broker::wake_polls);
        Ok(fault)
    }

    pub fn advance(&self, span: Millis) -> Result<()> {
        self.iter().try_for_each(|broker| broker.advance(span))
    }

    /// Cancels a timer message on the broker that its handle names, and returns its id.
    pub fn recall(&self, topic: &Name, handle: &str) -> Result<String> {
        let broker = self.named(&RecallHandle::parse(handle)?.broker).or(self.first());
        broker.ok_or(Error::Stopped)?.recall(topic, handle)
    }

    /// The queues for a consumer that leaves rebalancing to the broker that it `asked`.
    /// `None` while it is not known there as a member.
    pub fn assign(
        &self,
        asked: &Broker,
        (group, topic): (&Name, &Name),
        client_id: &str,
        broadcast: bool,
        strategy: Strategy,
    ) -> Option<Assignment> {
        let (mode, mut members) = asked.inspect(|state| {
            let members =
                state.consumer_group(group).into_iter().flat_map(|group| group.members.values());
            (
                state.metadata().consume_mode(group, topic),
                members.map(|it| it.client_id.clone()).collect::<Vec<_>>(),
            )
        });
        let mode =
            if names::group_of_retry_topic(topic).is_some() { ConsumeMode::Pull } else { mode };
        let mut queues = self.readable_queues(topic);
        if broadcast {
            return Some(Assignment { pop: false, queues });
        }
        members.sort();
        let me = members.iter().position(|member| **member == *client_id)?;
        let sharers = match mode {
            ConsumeMode::Pull => 1,
            ConsumeMode::Pop { shared_queues } => match usize::try_from(shared_queues) {
                Ok(shared) if shared > 0 && shared + 1 < members.len() => shared + 1,
                _ => {
                    queues.dedup_by(|a, b| a.broker == b.broker);
                    queues.iter_mut().for_each(|queue| queue.queue_id = None);
                    return Some(Assignment { pop: true, queues });
                }
            },
        };
        let (pop, count) = (mode != ConsumeMode::Pull, queues.len());
        let is_mine = |index: usize| match pop && members.len() > count {
            // No popping consumer is left idle.
            true => index == me % count,
            false => {
                (strategy.owner(index, count, members.len()) + members.len() - me) % members.len()
                    < sharers
            }
        };
        let queues = queues
            .into_iter()
            .enumerate()
            .filter(|(index, _)| is_mine(*index))
            .map(|(_, queue)| queue);
        Some(Assignment { pop, queues: queues.collect() })
    }

    fn readable_queues(&self, topic: &Name) -> Vec<BrokerQueue> {
        let count_on = |broker: &Broker| {
            let config = broker
                .inspect(|state| state.metadata().topics.get(topic).map(|it| state.advertised(it)));
            config.filter(|it| it.perm.allows(Permission::READ)).map_or(0, |it| it.read_queue_nums)
        };
        let mut queues = Vec::new();
        for broker in self.running() {
            queues.extend(
                (0..count_on(broker))
                    .map(|id| BrokerQueue { broker: broker.name().clone(), queue_id: Some(id) }),
            );
        }
        queues
    }
}

impl Strategy {
    /// Which of `members` gets the queue at `index` of `queues`.
    fn owner(self, index: usize, queues: usize, members: usize) -> usize {
        // The first few get one queue more than the others.
        let (share, larger) = (queues / members, queues % members);
        match self {
            Self::Circle => index % members,
            Self::Average if index < larger * (share + 1) => index / (share + 1),
            Self::Average => larger + (index - larger * (share + 1)) / share,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strategies_share_queues_as_the_java_client_does() {
        let owners = |strategy: Strategy, queues, members| {
            (0..queues).map(|index| strategy.owner(index, queues, members)).collect::<Vec<_>>()
        };
        assert_eq!(owners(Strategy::Average, 8, 3), [0, 0, 0, 1, 1, 1, 2, 2]);
        assert_eq!(owners(Strategy::Average, 2, 5), [0, 1]);
        assert_eq!(owners(Strategy::Circle, 5, 3), [0, 1, 2, 0, 1]);
    }
}
