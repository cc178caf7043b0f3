//! The cluster at a glance: its brokers, clients and traffic.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use minimq_broker::{Broker, Meter, Overview, Protocol, Session};
use minimq_model::{Millis, Name, dialable, names, wall_clock};
use minimq_text::text;

use crate::error::{invalid, millis};
use crate::types::{
    BrokerStatus, Client, Clock, Consumption, DataVersion, Status, Totals, Traffic, TrafficPoint,
    TrafficQuery,
};
use crate::{Control, Result};

const SECOND: Millis = 1_000;
const MINUTE: Millis = 60 * SECOND;
const HOUR: Millis = 60 * MINUTE;
/// A step, and the longest window that the brokers' meters keep at that step.
const STEPS: [(Millis, Millis); 3] = [(SECOND, MINUTE), (MINUTE, HOUR), (HOUR, 48 * HOUR)];

impl Control {
    pub fn status(&self) -> Status {
        let Self { addresses, brokers, .. } = self;
        let overviews: Vec<_> = brokers.iter().map(Broker::overview).collect();
        let statuses = (brokers.iter().zip(&overviews).enumerate())
            .map(|(index, (broker, overview))| {
                describe_broker(broker, overview, addresses.brokers.get(index))
            })
            .collect();
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            cluster: brokers[0].cluster().to_string(),
            strict: brokers[0].is_strict(),
            started_at: overviews[0].started_at,
            namesrv: match &addresses.lone {
                Some(lone) => Some(lone.name_servers.clone()).filter(|servers| !servers.is_empty()),
                None => Some(dialable(addresses.namesrv).to_string()),
            },
            grpc: (addresses.lone.as_ref().is_none_or(|lone| lone.serves_grpc))
                .then(|| dialable(addresses.grpc).to_string()),
            http: Some(format!("http://{}", dialable(addresses.http))),
            brokers: statuses,
            clock: Clock {
                now: wall_clock(),
                advanced_ms: brokers.skipped().unsigned_abs(),
                time_scale: overviews[0].time_scale,
                next_due_at: overviews.iter().filter_map(|overview| overview.next_due_at).min(),
            },
            totals: self.totals(&overviews),
            has_had_clients: overviews.iter().any(|overview| overview.has_had_clients),
        }
    }

    /// The connected producers and consumers, each once however many brokers it talks to.
    pub fn clients(&self) -> Vec<Client> {
        let mut clients = BTreeMap::<(String, u32), Client>::new();
        for broker in self.brokers.iter() {
            let mut namesakes = BTreeMap::new();
            for session in broker.sessions() {
                let id = session.client_id.as_deref().map(String::from);
                let key = id.unwrap_or_else(|| session.peer.address.to_string());
                // Two connections that read as one group under one id are two processes.
                let turn = session.reads.keys().next().map_or(0, |group| {
                    *namesakes
                        .entry((key.clone(), group.clone()))
                        .and_modify(|turn| *turn += 1)
                        .or_insert(0)
                });
                add_session(clients.entry((key, turn)).or_default(), broker, &session);
            }
        }
        clients.into_values().collect()
    }

    /// How many messages were stored and delivered over time, for plots.
    pub fn traffic(&self, query: &TrafficQuery) -> Result<Traffic> {
        let window = millis("window", query.window.unwrap_or(Duration::from_secs(60)))?;
        let step = STEPS.iter().find(|(_, longest)| (1..=*longest).contains(&window));
        let (step, _) = *step.ok_or_else(|| invalid("window", text!("must be from 1ms to 48h")))?;
        let topic = query.topic.as_deref().map(Name::from);
        let groups = match (&query.group, &topic) {
            (Some(group), _) => BTreeSet::from([self.existing_group(group)?]),
            (None, Some(topic)) => self.groups_of_topic(topic),
            (None, None) => self.group_names(false),
        };
        let mut readings = BTreeSet::new();
        for group in groups {
            let topics =
                topic.clone().map_or_else(|| self.topics_of_group(&group), |it| [it].into());
            readings.extend(topics.into_iter().map(|topic| (group.clone(), topic)));
        }
        let topics: BTreeSet<_> = readings.iter().map(|(_, topic)| topic).chain(&topic).collect();

        let now = wall_clock();
        let point =
            |back| TrafficPoint { at: now - now % step - back * step, stored: 0, delivered: 0 };
        let mut points: Vec<_> = (0..(window + step - 1) / step).rev().map(point).collect();
        for broker in self.brokers.iter() {
            let (stored, delivered) = meters(broker, query, &topics);
            for point in &mut points {
                let at = point.at;
                let count = |meter: &Meter| meter.in_step(at, step).messages;
                point.stored += stored.iter().map(count).sum::<u64>();
                point.delivered += delivered.iter().map(count).sum::<u64>();
            }
        }
        let queues = readings.iter().flat_map(|(group, topic)| self.lag(group, topic));
        Ok(Traffic { step_ms: step.unsigned_abs(), points, lag: queues.map(|it| it.lag).sum() })
    }

    fn totals(&self, overviews: &[Overview]) -> Totals {
        let sum = |count: fn(&Overview) -> u64| overviews.iter().map(count).sum();
        Totals {
            topics: self.topic_names(false).len() as u64,
            groups: self.group_names(false).len() as u64,
            clients: self.clients().len() as u64,
            faults: self.faults().len() as u64,
            timers: sum(|overview| overview.timers),
            transactions: sum(|overview| overview.transactions),
            messages: sum(|overview| overview.messages),
            dead_letters: sum(|overview| overview.dead_letters),
        }
    }
}

/// The meters of what was stored, and of what was delivered. `topics` are those being read.
fn meters(
    broker: &Broker,
    query: &TrafficQuery,
    topics: &BTreeSet<&Name>,
) -> (Vec<Meter>, Vec<Meter>) {
    if query.topic.is_none() && query.group.is_none() {
        let (stored, delivered) = broker.total_meters();
        return (vec![stored], vec![delivered]);
    }
    // A group that has gone without a commit is known only by its meters.
    let (met, delivered): (Vec<_>, _) =
        broker.delivery_meters(query.group.as_deref(), query.topic.as_deref()).into_iter().unzip();
    let topics: BTreeSet<_> = met.iter().chain(topics.iter().copied()).collect();
    (topics.iter().filter_map(|topic| broker.stored_meter(topic)).collect(), delivered)
}

fn describe_broker(
    broker: &Broker,
    overview: &Overview,
    address: Option<&SocketAddr>,
) -> BrokerStatus {
    let version = |it: minimq_model::DataVersion| DataVersion {
        counter: it.counter,
        timestamp: it.timestamp,
    };
    BrokerStatus {
        name: broker.name().to_string(),
        address: address.map(|address| dialable(*address).to_string()),
        running: broker.is_running(),
        on_disk: overview.on_disk,
        bytes: overview.bytes,
        topics_version: version(overview.topics_version),
        groups_version: version(overview.groups_version),
    }
}

fn add_session(client: &mut Client, broker: &Broker, session: &Session) {
    let peer = &session.peer;
    client.client_id = session.client_id.as_deref().map(String::from);
    client.address = peer.address.to_string();
    client.language = peer.language.to_string();
    client.protocol = match peer.protocol {
        Protocol::Remoting => "remoting".into(),
        Protocol::Grpc => "grpc".into(),
    };
    merge(&mut client.brokers, [broker.name()]);
    // Every Java client announces this group, with which its consumers send retries.
    let producer_groups =
        session.producer_groups.keys().filter(|group| ***group != *"CLIENT_INNER_PRODUCER");
    merge(&mut client.producer_groups, producer_groups);
    merge(&mut client.sends, &session.sends);

    for (group, topics) in &session.reads {
        let topics = topics.iter().filter(|topic| names::group_of_retry_topic(topic).is_none());
        let index =
            client.consumes.iter().position(|it| it.group == **group).unwrap_or_else(|| {
                client.consumes.push(Consumption { group: group.to_string(), topics: Vec::new() });
                client.consumes.len() - 1
            });
        merge(&mut client.consumes[index].topics, topics);
    }
}

fn merge<'a>(names: &mut Vec<String>, more: impl IntoIterator<Item = &'a Name>) {
    names.extend(more.into_iter().map(Name::to_string));
    names.sort();
    names.dedup();
}
