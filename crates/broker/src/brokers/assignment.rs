//! Sharing queues out among the members of a group, for consumers that leave it to a broker.

use minimq_model::settings::RequestMode;
use minimq_model::{Name, TopicConfig, names};

use crate::{Broker, Brokers, ConsumeMode};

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

impl Brokers {
    /// The queues for a consumer that leaves rebalancing to the broker that it `asked`.
    /// `None` while the topic has no route or no queue to share out, or the group has no members there.
    pub fn assign(
        &self,
        asked: &Broker,
        (group, topic): (&Name, &Name),
        client_id: &str,
        broadcast: bool,
        strategy: Strategy,
    ) -> Option<Assignment> {
        let (mode, mut members) = asked.inspect(|state| {
            let members: Vec<_> = state.members(group).map(|it| it.client_id.clone()).collect();
            let default = match state.settings.request_mode {
                RequestMode::Pull => ConsumeMode::Pull,
                RequestMode::Pop => {
                    ConsumeMode::Pop { shared_queues: state.settings.shared_pop_queues }
                }
            };
            (state.metadata().consume_mode(group, topic).unwrap_or(default), members)
        });
        let mode =
            if names::group_of_retry_topic(topic).is_some() { ConsumeMode::Pull } else { mode };
        let mut queues = match names::is_light(topic) && asked.shown_topic(topic).is_ok() {
            true => vec![BrokerQueue { broker: asked.name().clone(), queue_id: Some(0) }],
            false => self.readable_queues(topic),
        };
        if queues.is_empty() {
            self.route(topic).first()?;
        }
        if broadcast {
            return Some(Assignment { pop: mode != ConsumeMode::Pull, queues });
        }
        members.sort();
        members.first()?;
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
        queues.first()?;
        let (pop, count) = (mode != ConsumeMode::Pull, queues.len());
        let Some(me) = members.iter().position(|member| **member == *client_id) else {
            return Some(Assignment { pop, queues: Vec::new() });
        };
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
        let of_host = |(broker, config): (&Broker, TopicConfig)| {
            let broker = broker.name().clone();
            (0..config.readable_queues())
                .map(move |id| BrokerQueue { broker: broker.clone(), queue_id: Some(id) })
        };
        self.route(topic).into_iter().flat_map(of_host).collect()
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
