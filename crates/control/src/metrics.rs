//! The brokers' figures in Prometheus's text format, under the names and labels of RocketMQ 5.

use std::collections::BTreeMap;
use std::fmt::Write;

use minimq_broker::{Broker, ConsumeStyle, Peer, Protocol};
use minimq_model::{Name, names, version_name, wall_clock};

use crate::Control;

/// A name without `rocketmq_`, and its help. A name that ends in `_total` is a counter's.
type Family = (&'static str, &'static str);
type Label<'a> = (&'static str, &'a str);

const MESSAGES_IN: Family = ("messages_in_total", "Messages that were sent.");
const MESSAGES_OUT: Family = ("messages_out_total", "Messages that were handed to consumers.");
const BYTES_IN: Family = ("throughput_in_total", "Bytes in the bodies that were sent.");
const BYTES_OUT: Family = ("throughput_out_total", "Bytes in the bodies that were handed out.");
const DEAD_LETTERS: Family = ("send_to_dlq_messages_total", "Messages that became dead letters.");
const LAG: Family = ("consumer_lag_messages", "Messages that a group has not finished.");
const IN_FLIGHT: Family = ("consumer_inflight_messages", "Those of them that consumers have.");
const READY: Family = ("consumer_ready_messages", "Those of them that are still to be handed out.");
const LAG_AGE: Family =
    ("consumer_lag_latency_milliseconds", "The age of the oldest unfinished message.");
const READY_AGE: Family =
    ("consumer_queueing_latency_milliseconds", "The age of the oldest ready message.");
const PRODUCERS: Family = ("producer_connections", "Connected producers.");
const CONSUMERS: Family = ("consumer_connections", "Connected consumers.");
const HALF_MESSAGES: Family = ("half_messages", "Transactions that are open.");
const PERMISSION: Family = ("broker_permission", "The broker's permission bits.");
const TOPICS: Family = ("topic_number", "Topics.");
const GROUPS: Family = ("consumer_group_number", "Consumer groups.");

/// The values of each family, by their labels as they are written.
type Samples = BTreeMap<Family, BTreeMap<String, u64>>;

impl Control {
    #[doc(hidden)]
    pub fn metrics(&self) -> String {
        let mut samples = Samples::new();
        for broker in self.brokers.running() {
            let mut scrape = Scrape { broker, samples: &mut samples };
            scrape.totals();
            scrape.online_groups();
            scrape.inventory();
        }
        let mut text = String::new();
        for ((name, help), values) in samples {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let _ = writeln!(text, "# HELP rocketmq_{name} {help}\n# TYPE rocketmq_{name} {kind}");
            for (labels, value) in values {
                let _ = writeln!(text, "rocketmq_{name}{{{labels}}} {value}");
            }
        }
        text
    }
}

struct Scrape<'a> {
    broker: &'a Broker,
    samples: &'a mut Samples,
}

impl Scrape<'_> {
    /// Values with the same labels add up.
    fn add(&mut self, family: Family, labels: &[Label], value: u64) {
        let own = [
            ("cluster", &**self.broker.cluster()),
            ("node_id", self.broker.name()),
            ("node_type", "broker"),
        ];
        let write = |(name, value): &Label| {
            format!(
                "{name}=\"{}\"",
                value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
            )
        };
        let mut labels: Vec<_> = own.iter().chain(labels).map(write).collect();
        labels.sort();
        *self.samples.entry(family).or_default().entry(labels.join(",")).or_default() += value;
    }

    fn totals(&mut self) {
        for (topic, kind, total) in self.broker.received_totals() {
            let kind = kind.name().to_lowercase();
            let labels = [("topic", &*topic), ("message_type", &kind), is_system(&topic, "")];
            self.add(MESSAGES_IN, &labels, total.messages);
            self.add(BYTES_IN, &labels, total.bytes);
        }
        for (group, topic, total) in self.broker.delivered_totals() {
            let labels = reading(&group, &topic);
            // A pull's have no `is_retry`.
            let labels = if self.broker.pops(&group, &topic) { &labels } else { &labels[..3] };
            self.add(MESSAGES_OUT, labels, total.messages);
            self.add(BYTES_OUT, labels, total.bytes);
        }
        for group in self.broker.group_names(true) {
            for (topic, failures) in
                self.broker.failures(&group).iter().filter(|failures| failures.1.dead_letters > 0)
            {
                self.add(DEAD_LETTERS, &reading(&group, topic)[..3], failures.dead_letters);
            }
        }
    }

    /// RocketMQ reports no lag for a group without members, so an alert on it stays silent there.
    fn online_groups(&mut self) {
        for name in self.broker.online_groups() {
            let Some(group) = self.broker.online_group(&name) else { continue };
            let mode = match group.style {
                ConsumeStyle::Pull => "pull",
                ConsumeStyle::Push => "push",
                ConsumeStyle::Pop => "pop",
            };
            for member in group.members.values() {
                let labels =
                    [("consumer_group", &*name), ("consume_mode", mode), is_system("", &name)];
                self.add_connection(CONSUMERS, &labels, &member.peer);
            }
            let topics = group.subscriptions.keys();
            for topic in topics.filter(|topic| names::group_of_retry_topic(topic).is_none()) {
                self.lag(&name, topic);
            }
        }
    }

    fn lag(&mut self, group: &Name, topic: &Name) {
        let (queues, labels) = (self.broker.progress(group, topic), reading(group, topic));
        for queue in &queues {
            self.add(LAG, &labels, queue.lag);
            self.add(IN_FLIGHT, &labels, queue.in_flight);
            self.add(READY, &labels, queue.lag.saturating_sub(queue.in_flight));
        }
        let ages = [LAG_AGE, READY_AGE].into_iter().zip(self.broker.oldest_behind(group, topic));
        for (family, stored_at) in ages.filter(|_| !queues.is_empty()) {
            let age = stored_at.map_or(0, |at| wall_clock().saturating_sub(at));
            self.add(family, &labels, age.try_into().unwrap_or(0));
        }
    }

    fn inventory(&mut self) {
        for session in self.broker.sessions() {
            for _group in session.producer_groups.keys() {
                self.add_connection(PRODUCERS, &[], &session.peer);
            }
        }
        for (topic, count) in self.broker.transaction_counts() {
            self.add(HALF_MESSAGES, &[("topic", &topic)], count);
        }
        self.add(PERMISSION, &[], self.broker.settings().permission.0.into());
        self.add(TOPICS, &[], self.broker.all_topics().updated.len() as u64);
        self.add(GROUPS, &[], self.broker.group_names(true).len() as u64);
    }

    fn add_connection(&mut self, family: Family, labels: &[Label], peer: &Peer) {
        let (language, version) =
            (peer.language.to_lowercase(), version_name(peer.version).to_lowercase());
        let protocol = if peer.protocol == Protocol::Grpc { "grpc" } else { "remoting" };
        let client = [("language", &*language), ("version", &version), ("protocol_type", protocol)];
        self.add(family, &[labels, &client].concat(), 1);
    }
}

fn reading<'a>(group: &'a str, topic: &'a str) -> [Label<'a>; 4] {
    [("consumer_group", group), ("topic", topic), is_system(topic, group), ("is_retry", "false")]
}

fn is_system(topic: &str, group: &str) -> Label<'static> {
    let is_system = names::is_internal_topic(topic)
        || [names::DEFAULT_TOPIC, names::TRACE_TOPIC].contains(&topic)
        || topic.starts_with(names::SYSTEM_TOPIC_PREFIX)
        || names::is_system_group(group);
    ("is_system", if is_system { "true" } else { "false" })
}
