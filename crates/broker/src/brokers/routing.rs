//! Which broker and queue serve a topic, for the clients that leave that choice to the server.

use minimq_model::{GroupConfig, Message, Name, TopicConfig, java_hash, wall_clock};
use minimq_text::text;

use crate::{Broker, Brokers, Error, Result};

/// The broker and the queue that a send insists on, if any.
#[derive(Clone, Copy, Default)]
pub struct Wish<'a> {
    pub broker: Option<&'a str>,
    pub queue_id: Option<u32>,
}

/// Where a send by the cluster's owner would go, or why it would be refused. `hosts` are the
/// brokers that it may use, each with the config that its topic has, or is about to have, there.
pub fn place<'a>(
    hosts: &[(&'a Broker, TopicConfig)],
    message: &Message,
    wish: Wish,
) -> Result<(&'a Broker, u32)> {
    let (topic, mut queues, mut turn) = (&message.topic, Vec::new(), 0);
    for (broker, config) in hosts {
        broker.inspect(|state| {
            // Counted from the last purge, so that a test's messages go the same way each time.
            let ranges = (0..config.write_queue_nums).map(|queue| state.log().range(topic, queue));
            turn += ranges.map(|range| range.max - range.origin).sum::<u64>();
            state.check_send(message, config, wall_clock())
        })?;
        queues.extend((0..config.write_queue_nums).map(|queue_id| (*broker, queue_id)));
    }
    if queues.is_empty() {
        let cause = text!("no running broker has a queue of topic {topic} to write to");
        return Err(Error::IllegalOperation(cause));
    }
    queues.retain(|(broker, queue_id)| {
        wish.broker.is_none_or(|wished| *wished == **broker.name())
            && wish.queue_id.is_none_or(|wished| wished == *queue_id)
    });
    let (count, broker) = (
        queues.len() as u64,
        wish.broker.map_or(text!("any broker").into(), |wished| format!("{wished:?}")),
    );
    let index = match message.sharding_key() {
        _ if count == 0 => {
            return Err(Error::InvalidRequest(match wish.queue_id {
                Some(queue_id) => text!("queue: the topic has no queue {queue_id} on {broker}"),
                None => text!("broker: the topic has no queue on {broker}, or that is stopped"),
            }));
        }
        // The queue that a gRPC producer's messages of this group go to.
        Some(group) => queue_of_message_group(group, count),
        None => turn % count,
    };
    Ok(queues[index as usize])
}

impl Brokers {
    /// The brokers that have a topic, be they running or not.
    pub fn with_topic(&self, topic: &str) -> impl Iterator<Item = &Broker> {
        self.iter().filter(move |broker| broker.inspect(|state| state.has_topic(topic)))
    }

    /// The running brokers that have a topic, each with its config there as routes show it.
    pub fn route(&self, topic: &str) -> Vec<(&Broker, TopicConfig)> {
        let host = |broker| Some((broker, Broker::inspect(broker, |it| it.routed_topic(topic))?));
        self.running().filter_map(host).collect()
    }

    /// Creates a topic that no broker has on all that run, unless they are strict.
    pub fn create_for_route(&self, topic: &Name) -> Result<()> {
        if self.with_topic(topic).next().is_some() {
            return Ok(());
        }
        self.running().try_for_each(|broker| match broker.topic_for_route(topic) {
            Ok(_) | Err(Error::TopicNotFound { .. }) => Ok(()),
            Err(error) => Err(error),
        })
    }

    /// Where brokers disagree, a group that someone configured beats one that was auto-created.
    pub fn group_config(&self, group: &Name) -> GroupConfig {
        let default = GroupConfig::new(group.clone());
        let configured = |broker: &Broker| {
            broker.inspect(|state| state.group(group).ok().filter(|it| **it != default).cloned())
        };
        self.iter().find_map(configured).unwrap_or(default)
    }
}

/// The queue, of `count`, that RocketMQ's proxy gives a message group: a jump consistent hash
/// of its Java hash code.
pub fn queue_of_message_group(group: &str, count: u64) -> u64 {
    const MULTIPLIER: u64 = 2_862_933_555_777_941_757;
    let mut random = i64::from(java_hash(group)) as u64;
    let mut queue = 0;
    loop {
        random = random.wrapping_mul(MULTIPLIER).wrapping_add(1);
        let fraction = ((random >> 33) + 1) as f64 / (1u64 << 31) as f64;
        let next = ((queue + 1) as f64 / fraction) as u64;
        if next >= count {
            return queue;
        }
        queue = next;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values come from the Guava jar that RocketMQ 5.5.0 runs.
    #[test]
    fn message_groups_land_where_rocketmq_puts_them() {
        let queues =
            |count| ["order-1", "订单😀", "a", "g17"].map(|it| queue_of_message_group(it, count));
        assert_eq!(queues(1), [0; 4]);
        assert_eq!(queues(8), [3, 0, 0, 2]);
        assert_eq!(queues(1000), [489, 283, 346, 52]);
    }
}
