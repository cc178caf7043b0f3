//! A topic's route, with the proxy's refusals where it has no queue to offer.

use minimq_broker::{Broker, Brokers, Error};
use minimq_model::{MessageType, Name, TopicConfig};

use crate::schema::Code;
use crate::status::{Result, refuse};

/// The running brokers that have a topic, each with its configuration there.
pub struct Route<'a> {
    topic: &'a Name,
    pub hosts: Vec<(&'a Broker, TopicConfig)>,
}

impl<'a> Route<'a> {
    pub fn find(brokers: &'a Brokers, topic: &'a Name) -> Result<Self> {
        let hosts = brokers.route_at_proxy(topic);
        if !hosts.is_empty() {
            return Ok(Self { topic, hosts });
        }
        match brokers.running().next() {
            Some(broker) if brokers.with_topic(topic).next().is_none() => {
                let config = broker.topic(topic).or_else(no_route)?;
                Ok(Self { topic, hosts: vec![(broker, config)] })
            }
            _ if !brokers.route(topic).is_empty() => no_route(format!(
                "topic {topic} was deleted in the name server, or missing when it was last looked \
                 up; see topicRouteServiceCacheRefreshSeconds"
            )),
            _ => no_route(format!("no running broker has topic {topic}")),
        }
    }

    pub fn find_or_create(brokers: &'a Brokers, topic: &'a Name) -> Result<Self> {
        match brokers.create_for_route(topic) {
            Ok(_) | Err(Error::TopicNotFound { .. }) => {}
            Err(error) => return Err(error.into()),
        }
        Self::find(brokers, topic)
    }

    pub fn message_type(&self) -> Option<MessageType> {
        self.hosts.iter().find_map(|(_, config)| config.message_type())
    }

    /// The broker and queue for a send. `choose` picks a number below the count that it is given.
    pub fn writer(&self, choose: impl FnOnce(u64) -> u64) -> Result<(&'a Broker, u32)> {
        let count = self.hosts.iter().map(|(_, config)| u64::from(config.writable_queues())).sum();
        let mut index = if count > 0 { choose(count) } else { 0 };
        for (broker, config) in &self.hosts {
            match index.checked_sub(config.writable_queues().into()) {
                Some(rest) => index = rest,
                None => return Ok((broker, index as u32)),
            }
        }
        refuse(Code::Forbidden, format!("topic {} has no writable queue", self.topic))
    }

    /// At least one broker that the topic can be read from.
    pub fn readers(&self) -> Result<Vec<&(&'a Broker, TopicConfig)>> {
        let readable = self.hosts.iter().filter(|(_, config)| config.readable_queues() > 0);
        match readable.collect::<Vec<_>>() {
            none if none.is_empty() => {
                refuse(Code::Forbidden, format!("topic {} has no readable queue", self.topic))
            }
            readers => Ok(readers),
        }
    }
}

fn no_route<T>(cause: impl std::fmt::Display) -> Result<T> {
    refuse(Code::TopicNotFound, format!("No topic route info in name server: {cause}"))
}
