//! The seeded state, and returning to it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::time::Duration;

use minimq_broker::{Broker, Scope, place};
use minimq_model::{GroupConfig, Name, TopicConfig, properties as key};
use minimq_text::text;

use crate::error::{invalid, refusal};
use crate::send::{Hosts, prepare, running, wish};
use crate::types::{Error, ErrorKind, NewMessage, Seed, Topic};
use crate::{Control, Result, block_on};

/// Tells seeded messages apart by their content, and equal ones by their turn.
type Fingerprint = ([u8; 16], u32);

/// Everything that has been seeded, as it was when it was.
#[derive(Default)]
pub(crate) struct Seeded {
    /// By broker.
    metadata: BTreeMap<Name, Configs>,
    messages: Vec<(Fingerprint, NewMessage)>,
}

#[derive(Default)]
struct Configs {
    topics: BTreeMap<Name, TopicConfig>,
    groups: BTreeMap<Name, GroupConfig>,
}

impl Control {
    /// Creates topics and groups and sends messages, and adds them to the state that
    /// [`reset`](Self::reset) returns to. A message that is still there is not sent again.
    pub fn seed(&self, seed: Seed) -> Result<()> {
        let mut seeded = self.seeded.lock();
        let mut plan = self.plan_seed(&seed)?;
        self.check_earlier_messages(&seeded, &plan)?;
        for broker in self.brokers.iter() {
            let Some(Configs { topics, groups }) = plan.remove(broker.name()) else { continue };
            let declared = broker.edit(|_, edit| {
                topics.values().try_for_each(|topic| edit.declare_topic(topic.clone()))?;
                Ok(groups.values().try_for_each(|group| edit.declare_group(group.clone()))?)
            });
            declared.map_err(refusal)?;
            let remembered = seeded.metadata.entry(broker.name().clone()).or_default();
            remembered.topics.extend(topics);
            remembered.groups.extend(groups);
        }
        let known: HashSet<_> = seeded.messages.iter().map(|(print, _)| *print).collect();
        let mut turns = HashMap::new();
        for message in seed.messages {
            let digest = digest(&message);
            let print = (digest, *turns.entry(digest).and_modify(|turn| *turn += 1).or_insert(0));
            self.send_once(print, &message)?;
            if !known.contains(&print) {
                seeded.messages.push((print, message));
            }
        }
        Ok(())
    }

    /// Like [`reset`](Self::reset), but first lets running listeners finish, for `grace` at most.
    /// One that is cut short would send or write into the next test.
    pub async fn reset_after_listeners(&self, grace: Duration) -> Result<()> {
        self.clear_faults();
        let _pause = self.brokers.pause();
        self.keep_vigil(grace, |vigil| {
            let (unfinished, _) = vigil.control.brokers.unfinished(&Scope::Cluster);
            if vigil.is_over() || !unfinished.iter().any(|open| open.business.is_with_listener()) {
                return vigil.control.reset().map(Some);
            }
            vigil.nudge(None);
            Ok(None)
        })
        .await
    }

    /// Returns to the seeded state, clears the faults and starts every stopped broker.
    ///
    /// Connected clients stay, with the topics and groups that they use. They get the next message
    /// that is sent, and whatever they still answer about an earlier one has no effect.
    pub fn reset(&self) -> Result<()> {
        let seeded = self.seeded.lock();
        // While the evidence is there.
        self.examine();
        self.resets.fetch_add(1, Ordering::Relaxed);
        self.clear_faults();
        self.brokers.faults().start_chaos_afresh();
        for broker in self.brokers.iter() {
            let configs = seeded.metadata.get(broker.name());
            let topics: Vec<_> =
                configs.iter().flat_map(|it| it.topics.values()).cloned().collect();
            let groups: Vec<_> =
                configs.iter().flat_map(|it| it.groups.values()).cloned().collect();
            broker.reset(&topics, &groups).map_err(refusal)?;
            broker.set_running(true).map_err(refusal)?;
        }
        let inside = self.runtime.enter();
        block_on(self.namesrv.clear_kv_config())
            .map_err(|error| Error::new(ErrorKind::Io, error))?;
        // A broker that waits for the disk must know which runtime this thread really belongs to.
        drop(inside);
        seeded.messages.iter().try_for_each(|(print, message)| self.send_once(*print, message))
    }

    /// Checks the whole seed, and works out what each broker is to have.
    fn plan_seed(&self, seed: &Seed) -> Result<BTreeMap<Name, Configs>> {
        let mut hosts = BTreeMap::<&str, Hosts>::new();
        for (index, topic) in seed.topics.iter().enumerate() {
            let planned = self
                .plan_topic(topic)
                .map_err(|error| error.within(seed.sources.of("topics", index)))?;
            hosts.entry(&topic.name).or_default().extend(planned);
        }
        for (index, message) in seed.messages.iter().enumerate() {
            let mut check = || {
                let prepared = prepare(message)?;
                if !hosts.contains_key(&*message.topic) {
                    hosts.insert(&message.topic, self.plan_topic(&Topic::new(&message.topic))?);
                }
                place(&running(hosts[&*message.topic].clone()), &prepared, wish(message))
                    .map_err(refusal)
            };
            check().map_err(|error| error.within(seed.sources.of("messages", index)))?;
        }
        let mut plan = BTreeMap::<Name, Configs>::new();
        for (broker, config) in hosts.into_values().flatten() {
            let topics = &mut plan.entry(broker.name().clone()).or_default().topics;
            if let Some(first) = topics.insert(config.topic_name.clone(), config) {
                return Err(invalid("topics", text!("{} is given twice", first.topic_name)));
            }
        }
        let mut names = BTreeSet::new();
        for (index, group) in seed.groups.iter().enumerate() {
            let planned = self
                .plan_group(group)
                .map_err(|error| error.within(seed.sources.of("groups", index)))?;
            if !names.insert(&group.name) {
                return Err(invalid("groups", text!("{} is given twice", group.name)));
            }
            for (broker, config) in planned {
                let groups = &mut plan.entry(broker.name().clone()).or_default().groups;
                groups.insert(config.group_name.clone(), config);
            }
        }
        Ok(plan)
    }

    /// Every reset sends them again, to the topics as they were last seeded.
    fn check_earlier_messages(
        &self,
        seeded: &Seeded,
        plan: &BTreeMap<Name, Configs>,
    ) -> Result<()> {
        for (_, message) in &seeded.messages {
            let config_in = |all: &BTreeMap<Name, Configs>, broker: &Broker| {
                all.get(broker.name())?.topics.get(&*message.topic).cloned()
            };
            if self.brokers.iter().all(|broker| config_in(plan, broker).is_none()) {
                continue;
            }
            let host = |broker| {
                Some((
                    broker,
                    config_in(plan, broker).or_else(|| config_in(&seeded.metadata, broker))?,
                ))
            };
            let hosts: Hosts = self.brokers.iter().filter_map(host).collect();
            place(&hosts, &prepare(message)?, wish(message)).map_err(|error| {
                refusal(error)
                    .within(text!("a message that was seeded earlier in {}", message.topic))
            })?;
        }
        Ok(())
    }

    fn send_once(&self, print: Fingerprint, new: &NewMessage) -> Result<()> {
        let mut message = prepare(new)?;
        message.properties.set_if_absent(key::UNIQUE_ID, self.seed_id(print, &new.topic));
        let id = message.id().unwrap_or_default();
        let has_it = |broker: &Broker| broker.search(Some(&new.topic), id).run().next().is_some();
        match self.brokers.iter().any(has_it) {
            true => Ok(()),
            false => self.store(message, wish(new)).map(drop),
        }
    }

    /// The same after a restart, so that the message is found. Another after each purge, or a
    /// consumer that drops duplicates would miss the message in every test but the first.
    fn seed_id(&self, (digest, turn): Fingerprint, topic: &str) -> String {
        let queues = self.brokers.iter().flat_map(|broker| broker.ranges(topic));
        let purged: u64 = queues.map(|(_, range)| range.origin).sum();
        let mut id =
            md5::compute([&digest[..], &turn.to_be_bytes(), &purged.to_be_bytes()].concat());
        // Admin tools read a time from here, and search only after it.
        id.0[10..12].fill(0);
        format!("{id:X}")
    }
}

fn digest(message: &NewMessage) -> [u8; 16] {
    let NewMessage { topic, tag, keys, properties, message_group, lite_topic, .. } = message;
    let properties = properties.iter().flat_map(|(name, value)| [name, value]);
    let texts = [topic]
        .into_iter()
        .chain(tag)
        .chain(keys)
        .chain(properties)
        .chain(message_group)
        .chain(lite_topic);
    let mut digest = md5::Context::new();
    for text in texts {
        digest.consume(text);
        digest.consume([1]);
    }
    digest.consume(&*message.body);
    digest.finalize().0
}
