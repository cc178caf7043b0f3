//! The route tables. They are a plain value: no lock, clock or socket.

mod queries;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use minimq_model::{
    BrokerIdentity, DataVersion, Millis, Name, Permission, QueueMapping, REGISTRATION_PERIOD,
    Registration, TopicConfig,
};
use serde::{Deserialize, Serialize};
use tracing::{info, warn};

pub use queries::Route;

const DEFAULT_SILENCE_LIMIT: Millis = 120_000;
const MASTER_ID: i64 = 0;

// What outside brokers may fill the tables with.
const MAX_BROKERS: usize = 1_000;
const MAX_TOPICS: usize = 200_000;

/// A topic's queues on one broker. Serializes as RocketMQ does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueueData {
    pub broker_name: Name,
    pub perm: Permission,
    pub read_queue_nums: u32,
    #[serde(default)]
    pub topic_sys_flag: i32,
    pub write_queue_nums: u32,
    /// Of a static topic. A route lists these apart.
    #[serde(skip)]
    pub mapping: Option<Box<QueueMapping>>,
}

impl QueueData {
    fn new(broker_name: &Name, topic: &TopicConfig) -> Self {
        Self {
            broker_name: broker_name.clone(),
            perm: topic.perm,
            read_queue_nums: topic.read_queue_nums,
            topic_sys_flag: topic.topic_sys_flag,
            write_queue_nums: topic.write_queue_nums,
            mapping: topic.mapping.as_ref().map(|mapping| mapping.for_routes().into()),
        }
    }
}

/// A master and its slaves, which share one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokerData {
    pub cluster: Name,
    pub name: Name,
    /// By broker id.
    pub addresses: BTreeMap<i64, String>,
    /// As the last of them has registered. Without a master, their queues are then read-only.
    pub has_acting_master: bool,
}

/// How a broker is attached to the name server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// It reports each change once, as it happens, and never expires.
    InProcess,
    /// It lasts as long as the connection with this id, and has to keep speaking.
    Connection(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("{0:?} is one of minimq's own brokers; give the other broker another brokerName")]
    NameTaken(Name),
    #[error("broker {0:?} has to register all its topics before it can register a single one")]
    SingleTopic(Name),
    #[error("broker {0:?} is not registered")]
    UnknownBroker(Name),
    #[error("the broker at that address has registered as {name:?}, of cluster {cluster:?}")]
    Misnamed { cluster: Name, name: Name },
    #[error("the name server is limited to {MAX_BROKERS} brokers and {MAX_TOPICS} topics")]
    Full,
}

/// A broker's name and address.
type Member = (Name, String);

#[derive(Debug)]
struct Liveness {
    cluster: Name,
    link: Link,
    heard_at: Millis,
    silence_limit: Millis,
    data_version: DataVersion,
    ha_address: String,
}

#[derive(Debug, Default)]
pub struct RouteInfoManager {
    /// By topic, then by broker name.
    topic_queues: BTreeMap<Name, BTreeMap<Name, QueueData>>,
    brokers: BTreeMap<Name, BrokerData>,
    /// The broker names of each cluster.
    clusters: BTreeMap<Name, BTreeSet<Name>>,
    liveness: BTreeMap<Member, Liveness>,
    filter_servers: BTreeMap<Member, Vec<String>>,
    /// Routes that were deleted here while an in-process broker still had the topic, with the time
    /// by which an outside broker would have registered them again.
    returning: VecDeque<(Millis, Name, QueueData)>,
}

impl RouteInfoManager {
    /// Whether a registration from outside may go on to [`Self::register`].
    pub fn admit(&self, registration: &Registration) -> Result<(), Rejection> {
        let Registration { broker, topics, .. } = registration;
        self.check_outside(&broker.name)?;
        let is_new = self.address_of(&broker.name, broker.id).is_none();
        if is_new && topics.len() == 1 {
            return Err(Rejection::SingleTopic(broker.name.clone()));
        }
        if is_new && self.liveness.len() >= MAX_BROKERS {
            return Err(Rejection::Full);
        }
        self.check_room(topics.iter().map(|topic| &*topic.topic_name))
    }

    /// An in-process broker would never register again, so nobody outside may displace it.
    pub fn check_outside(&self, broker_name: &Name) -> Result<(), Rejection> {
        if self.is_in_process(broker_name) {
            return Err(Rejection::NameTaken(broker_name.clone()));
        }
        Ok(())
    }

    /// RocketMQ keeps a broker's routes under its name, and its signs of life under its cluster. A
    /// request that has one of the two wrong would act on half of it there.
    pub fn check_names(&self, cluster: &str, name: &str, address: &str) -> Result<(), Rejection> {
        let mut misnamed = None;
        for ((known, _), liveness) in self.liveness.iter().filter(|((_, at), _)| at == address) {
            match (*liveness.cluster == *cluster, **known == *name) {
                (true, true) => return Ok(()),
                (false, false) => {}
                _ => misnamed = Some((liveness.cluster.clone(), known.clone())),
            }
        }
        misnamed.map_or(Ok(()), |(cluster, name)| Err(Rejection::Misnamed { cluster, name }))
    }

    /// Adds and updates topics, but never removes one. Takes time in proportion to their number.
    pub fn register(&mut self, registration: Registration, link: Link, now: Millis) {
        let Registration { broker, topics, data_version, filter_servers, .. } = registration;
        let member = (broker.name.clone(), broker.address.clone());
        if let Some((address, holder)) = self.holder_of(&broker.name, broker.id)
            && address != broker.address
            && holder.data_version.state_version > data_version.state_version
        {
            // A deposed master, which has not heard of its successor yet.
            return;
        }
        if let Some((address, holder)) = self.holder_of(&broker.name, broker.id)
            && address != broker.address
            && holder.link != link
        {
            let BrokerIdentity { name, address: new, .. } = &broker;
            warn!(
                "broker {name:?} at {new:?} displaces {address:?}; each needs its own brokerName"
            );
        }
        let has_acting_master = registration.has_acting_master.unwrap_or(false);
        let is_new = self.seat(&broker, has_acting_master);
        if is_new && link != Link::InProcess {
            info!("broker {:?} at {:?} has registered", broker.name, broker.address);
        }

        let liveness = Liveness {
            cluster: broker.cluster.clone(),
            link,
            heard_at: now,
            silence_limit: registration.heartbeat_timeout.unwrap_or(DEFAULT_SILENCE_LIMIT),
            data_version,
            ha_address: registration.ha_address,
        };
        let previous = self.liveness.insert(member.clone(), liveness);
        if filter_servers.is_empty() {
            self.filter_servers.remove(&member);
        } else {
            self.filter_servers.insert(member, filter_servers);
        }

        // A slave speaks for the topics only while no broker with a lower id is there, and one of
        // RocketMQ 4 never does.
        let is_slave = broker.id != MASTER_ID;
        let ids = self.brokers.get(&broker.name).map(|data| data.addresses.keys());
        if ids.and_then(Iterator::min) != Some(&broker.id)
            || is_slave && registration.has_acting_master.is_none()
        {
            return;
        }
        // A mere repeat leaves known queues alone, so that a wiped write permission lasts.
        let is_repeat = !is_new
            && link != Link::InProcess
            && previous.is_some_and(|previous| previous.data_version == data_version);
        for mut topic in topics {
            if is_slave && has_acting_master {
                topic.perm = topic.perm.without(Permission::WRITE);
            }
            let queues = QueueData::new(&broker.name, &topic);
            let by_broker = self.topic_queues.entry(topic.topic_name).or_default();
            if !(is_repeat && by_broker.contains_key(&broker.name)) {
                by_broker.insert(broker.name.clone(), queues);
            }
        }
    }

    /// Gives `broker` its id, and says whether that is a change.
    fn seat(&mut self, broker: &BrokerIdentity, has_acting_master: bool) -> bool {
        let data = self.brokers.entry(broker.name.clone()).or_insert_with(|| {
            self.clusters.entry(broker.cluster.clone()).or_default().insert(broker.name.clone());
            let (cluster, name) = (broker.cluster.clone(), broker.name.clone());
            BrokerData { cluster, name, addresses: BTreeMap::new(), has_acting_master }
        });
        data.has_acting_master = has_acting_master;
        // A slave that was promoted gives up its old id.
        data.addresses.retain(|id, address| *id == broker.id || *address != broker.address);
        match data.addresses.insert(broker.id, broker.address.clone()) {
            Some(address) if address == broker.address => false,
            Some(address) => {
                self.forget(&(broker.name.clone(), address));
                true
            }
            None => true,
        }
    }

    /// The routes of a broker name go with the last of its brokers.
    pub fn unregister(&mut self, name: &Name, address: &str) {
        if self.forget(&(name.clone(), address.into())).is_some_and(|it| it != Link::InProcess) {
            info!("broker {name:?} at {address:?} has left");
        }
        let Some(data) = self.brokers.get_mut(name) else { return };
        data.addresses.retain(|_, other| other != address);
        if !data.addresses.is_empty() {
            if data.has_acting_master && !data.addresses.contains_key(&MASTER_ID) {
                self.set_writable(name, false);
            }
            return;
        }
        self.brokers.remove(name);
        self.clusters.retain(|_, names| {
            names.remove(name);
            !names.is_empty()
        });
        self.topic_queues.retain(|_, by_broker| {
            by_broker.remove(name);
            !by_broker.is_empty()
        });
        self.returning.retain(|(_, _, queues)| queues.broker_name != *name);
    }

    fn forget(&mut self, member: &Member) -> Option<Link> {
        self.filter_servers.remove(member);
        self.liveness.remove(member).map(|liveness| liveness.link)
    }

    /// Notes a sign of life, and gives the version that the broker last registered.
    pub fn heartbeat(&mut self, name: &str, address: &str, now: Millis) -> Option<DataVersion> {
        let liveness = self.liveness.get_mut(&(name.into(), address.into()))?;
        liveness.heard_at = now;
        Some(liveness.data_version)
    }

    /// When the first of a connection's brokers will have been silent for too long.
    pub fn expiry(&self, connection: u64) -> Option<Millis> {
        let brokers = self.liveness.values().filter(|it| it.link == Link::Connection(connection));
        brokers.map(|it| it.heard_at.saturating_add(it.silence_limit)).min()
    }

    /// Unregisters the brokers whose latest registration came over `connection`.
    pub fn disconnect(&mut self, connection: u64) {
        let brokers =
            self.liveness.iter().filter(|(_, it)| it.link == Link::Connection(connection));
        let members: Vec<Member> = brokers.map(|(member, _)| member.clone()).collect();
        for (name, address) in members {
            self.unregister(&name, &address);
        }
    }

    /// Sets a topic's queues on the brokers that `queues` names.
    pub fn register_topic(&mut self, topic: &str, queues: Vec<QueueData>) -> Result<(), Rejection> {
        self.check_room([topic].into_iter())?;
        for QueueData { broker_name, .. } in &queues {
            self.check_outside(broker_name)?;
            if !self.brokers.contains_key(broker_name) {
                return Err(Rejection::UnknownBroker(broker_name.clone()));
            }
        }
        for queues in queues {
            let by_broker = self.topic_queues.entry(topic.into()).or_default();
            by_broker.insert(queues.broker_name.clone(), queues);
        }
        Ok(())
    }

    /// The broker no longer has the topic.
    pub fn remove_topic(&mut self, topic: &str, broker_name: &str) {
        self.take_queues(topic, broker_name);
        self.returning
            .retain(|(_, it, queues)| (&**it, &*queues.broker_name) != (topic, broker_name));
    }

    /// Deletes a topic's route in one cluster, or in all. A broker that still has the topic brings
    /// the route back within a registration period.
    pub fn delete_route(&mut self, topic: &str, cluster: Option<&str>, now: Millis) {
        let brokers = self.brokers.values().filter(|it| cluster.is_none_or(|c| *it.cluster == *c));
        let names: Vec<Name> = brokers.map(|data| data.name.clone()).collect();
        for name in names {
            if let Some(queues) = self.take_queues(topic, &name)
                && self.is_in_process(&name)
            {
                self.returning.push_back((now + REGISTRATION_PERIOD, topic.into(), queues));
            }
        }
    }

    /// Stands in for the periodic registrations that in-process brokers do not make.
    pub fn restore_routes(&mut self, now: Millis) {
        let due = self.returning.partition_point(|(due_at, ..)| *due_at <= now);
        for (_, topic, queues) in self.returning.drain(..due) {
            let by_broker = self.topic_queues.entry(topic).or_default();
            by_broker.entry(queues.broker_name.clone()).or_insert(queues);
        }
    }

    fn take_queues(&mut self, topic: &str, broker_name: &str) -> Option<QueueData> {
        let by_broker = self.topic_queues.get_mut(topic)?;
        let queues = by_broker.remove(broker_name);
        if by_broker.is_empty() {
            self.topic_queues.remove(topic);
        }
        queues
    }

    /// Changes the routes only, not the broker, and counts the topics. As in RocketMQ, making them
    /// writable sets read and write, whatever they had before.
    pub fn set_writable(&mut self, broker_name: &str, writable: bool) -> usize {
        let mut count = 0;
        for queues in self.topic_queues.values_mut().filter_map(|it| it.get_mut(broker_name)) {
            let wiped = queues.perm.without(Permission::WRITE);
            queues.perm = if writable { Permission::READ_WRITE } else { wiped };
            count += 1;
        }
        count
    }

    fn check_room<'a>(&self, topics: impl Iterator<Item = &'a str>) -> Result<(), Rejection> {
        let new = topics.filter(|topic| !self.topic_queues.contains_key(*topic)).count();
        if self.topic_queues.len() + new > MAX_TOPICS { Err(Rejection::Full) } else { Ok(()) }
    }

    fn is_in_process(&self, name: &Name) -> bool {
        let mut ids = self.brokers.get(name).into_iter().flat_map(|data| data.addresses.keys());
        ids.any(|id| self.holder_of(name, *id).is_some_and(|(_, it)| it.link == Link::InProcess))
    }

    fn address_of(&self, name: &str, id: i64) -> Option<&str> {
        self.brokers.get(name)?.addresses.get(&id).map(String::as_str)
    }

    fn holder_of(&self, name: &Name, id: i64) -> Option<(&str, &Liveness)> {
        let address = self.address_of(name, id)?;
        Some((address, self.liveness.get(&(name.clone(), address.into()))?))
    }
}
