//! Which broker serves a call. A gRPC client leaves that to the server.

use minimq_broker::{Broker, Brokers, Error};
use minimq_model::{GroupConfig, MessageType, Name, Permission, TopicConfig};

use crate::schema::Code;
use crate::status::{Result, refuse};

/// The running brokers that have a topic, each with its configuration there.
pub struct Route<'a> {
    topic: &'a Name,
    pub hosts: Vec<(&'a Broker, TopicConfig)>,
}

impl<'a> Route<'a> {
    pub fn find(brokers: &'a Brokers, topic: &'a Name) -> Result<Self> {
        let mut hosts = Vec::new();
        for broker in brokers.running() {
            let config =
                broker.inspect(|state| Some(state.advertised(state.metadata().topics.get(topic)?)));
            hosts.extend(config.map(|config| (broker, config)));
        }
        if !hosts.is_empty() {
            return Ok(Self { topic, hosts });
        }
        match brokers.running().next() {
            Some(broker) if !exists(brokers, topic) => {
                let config = broker.inspect(|state| state.topic(topic).cloned())?;
                Ok(Self { topic, hosts: vec![(broker, config)] })
            }
            _ => refuse(Code::TopicNotFound, format!("no running broker has topic {topic}")),
        }
    }

    /// Unless the brokers are strict, a topic that none of them has is created on all.
    pub fn find_or_create(brokers: &'a Brokers, topic: &'a Name) -> Result<Self> {
        if !exists(brokers, topic) {
            for broker in brokers.running() {
                match broker.topic_for_route(topic) {
                    Ok(_) | Err(Error::TopicNotFound { .. }) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        Self::find(brokers, topic)
    }

    pub fn message_type(&self) -> Option<MessageType> {
        self.hosts.iter().find_map(|(_, config)| config.message_type())
    }

    /// The broker and queue for a send. `choose` picks a number below the count that it is given.
    pub fn writer(&self, choose: impl FnOnce(u64) -> u64) -> Result<(&'a Broker, u32)> {
        let count = self.hosts.iter().map(|(_, config)| u64::from(writable_queues(config))).sum();
        let mut index = if count > 0 { choose(count) } else { 0 };
        for (broker, config) in &self.hosts {
            match index.checked_sub(writable_queues(config).into()) {
                Some(rest) => index = rest,
                None => return Ok((broker, index as u32)),
            }
        }
        refuse(Code::Forbidden, format!("topic {} has no writable queue", self.topic))
    }

    /// At least one broker that the topic can be read from.
    pub fn readers(&self) -> Result<Vec<&(&'a Broker, TopicConfig)>> {
        let readable = self.hosts.iter().filter(|(_, config)| readable_queues(config) > 0);
        match readable.collect::<Vec<_>>() {
            none if none.is_empty() => {
                refuse(Code::Forbidden, format!("topic {} has no readable queue", self.topic))
            }
            readers => Ok(readers),
        }
    }
}

pub fn readable_queues(config: &TopicConfig) -> u32 {
    if config.perm.allows(Permission::READ) { config.read_queue_nums } else { 0 }
}

pub fn writable_queues(config: &TopicConfig) -> u32 {
    if config.perm.allows(Permission::WRITE) { config.write_queue_nums } else { 0 }
}

fn exists(brokers: &Brokers, topic: &str) -> bool {
    brokers.iter().any(|broker| broker.inspect(|state| state.has_topic(topic)))
}

/// Where brokers disagree, a group that someone configured beats one that was auto-created.
pub fn group_config(brokers: &Brokers, group: &Name) -> GroupConfig {
    let default = GroupConfig::new(group.clone());
    let configured = |broker: &Broker| {
        broker.inspect(|state| state.group(group).ok().filter(|it| **it != default).cloned())
    };
    brokers.iter().find_map(configured).unwrap_or(default)
}

/// The queue, of `count`, that RocketMQ's proxy gives a message group: a jump consistent hash
/// of its Java hash code.
pub fn queue_of_message_group(group: &str, count: u64) -> u64 {
    const MULTIPLIER: u64 = 2_862_933_555_777_941_757;
    let hash_code = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    let mut random = i64::from(group.encode_utf16().fold(0, hash_code)) as u64;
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
