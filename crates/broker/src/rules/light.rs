//! Light queues. A message names the ones that are to list it, and each is read like a topic with
//! one queue. A lite topic is a light queue whose name has its parent's in it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use minimq_model::{
    Message, Name, Properties, StoredMessage, TopicConfig, names, properties as key,
};

use super::light_dead_letters::queues_of_dead_letter;
use super::send::illegal;
use crate::{Error, Leniency, Result, State};

/// Whatever `enableLmqQuota` says. So many take about 500 MB.
const MAX_LIGHT_QUEUES: usize = 2_000_000;
/// What a listed message's properties need beyond the sender's: a name, and digits for each queue.
const ROOM_FOR_OFFSETS: (usize, usize) = (key::LIGHT_OFFSETS.len() + 2, 20);

/// Where the light queues end, once the messages of a write that is being put together are in.
pub(crate) type LightEnds = BTreeMap<Name, u64>;

/// The light queues that a message asks for. RocketMQ lists no retry, dead letter or timer.
fn wanted_queues(message: &Message) -> impl Iterator<Item = &str> {
    let topic = &message.topic;
    let is_listed =
        || names::group_of_topic(topic).is_none() && !topic.starts_with(names::SYSTEM_TOPIC_PREFIX);
    let wanted = message.properties.get(key::LIGHT_QUEUES).filter(|_| is_listed());
    wanted.into_iter().flat_map(|names| names.split(','))
}

impl State {
    pub(crate) fn reads_light_queues(&self) -> bool {
        self.settings.light_queues.unwrap_or(!self.strict)
    }

    /// Records the leniency, if it is one.
    fn fills_light_queues(&mut self) -> bool {
        self.enabled(self.settings.light_queues, Leniency::LightQueues)
            && self.enabled(self.settings.multi_dispatch, Leniency::LightQueues)
    }

    /// A topic, or a light queue as if it were one. Every light queue exists, as in RocketMQ.
    pub(crate) fn topic_or_light(&self, topic: &str) -> Result<Cow<'_, TopicConfig>> {
        let is_light = names::is_light(topic)
            && self.reads_light_queues()
            && self.log().queue_end(topic, 0) == 0
            && (!self.has_topic(topic) || self.log().light(topic).is_some());
        if !is_light {
            return self.topic(topic).map(Cow::Borrowed);
        }
        names::check_light_queue(topic)?;
        Ok(Cow::Owned(TopicConfig::new(topic, 1)))
    }

    /// Names the queue of a message's lite topic, and refuses a message that could not be listed.
    pub(super) fn admit_to_light_queues(&mut self, message: &mut Message) -> Result<()> {
        if self.log().light(&message.topic).is_some() {
            let (topic, property) = (&message.topic, key::LIGHT_QUEUES);
            return Err(illegal(format!("{topic} is a light queue; name it in {property}")));
        }
        if let Some(lite_topic) = message.properties.get(key::LITE_TOPIC) {
            let queue = names::lite_queue(&message.topic, lite_topic);
            names::check_light_queue(&queue).map_err(|problem| illegal(problem.to_string()))?;
            message.properties.set(key::LIGHT_QUEUES, queue);
        }
        let count = wanted_queues(message).count();
        if count == 0 || !self.fills_light_queues() {
            return Ok(());
        }
        // RocketMQ 5.5 stores this, and then delivers no later message of any topic.
        let stranger = wanted_queues(message).find(|queue| count > 1 && !names::is_light(queue));
        if let Some(name) = stranger {
            let property = key::LIGHT_QUEUES;
            return Err(illegal(format!("{name:?} in {property} does not start with %LMQ%")));
        }
        let (name, digits) = ROOM_FOR_OFFSETS;
        if message.properties.encoded().len() + name + count * digits > Properties::MAX_LEN {
            return Err(illegal("the properties leave no room for the offsets in light queues"));
        }
        let quota = self.settings.has_light_quota.then_some(self.settings.light_quota as usize);
        let limit = quota.unwrap_or(usize::MAX).min(MAX_LIGHT_QUEUES);
        for queue in wanted_queues(message).filter(|queue| names::is_light(queue)) {
            names::check_light_queue(queue).map_err(|problem| illegal(problem.to_string()))?;
            if self.log().queue_end(queue, 0) > 0 {
                return Err(illegal(format!("{queue} has messages as an ordinary topic")));
            }
            if self.log().light_count() >= limit && self.log().light(queue).is_none() {
                return Err(Error::TooManyLightQueues(limit));
            }
        }
        Ok(())
    }

    /// Gives a message that is about to be queued its offset in each of its light queues.
    pub(super) fn list(&mut self, message: &mut Message, ends: &mut LightEnds) -> Vec<(Name, u64)> {
        if wanted_queues(message).next().is_none() || !self.fills_light_queues() {
            return self.list_dead_letter(message, ends);
        }
        // RocketMQ writes the properties anew, and so loses those of a delay that is over.
        if message.properties.contains(key::REAL_TOPIC) {
            let lost: &[_] = match message.delay_level() {
                Some(_) => &[key::DELAY_LEVEL],
                None => &[key::REAL_TOPIC, key::REAL_QUEUE_ID],
            };
            lost.iter().for_each(|name| message.properties.remove(name));
            message.properties.set(key::WAIT, false);
        }
        let (mut given, mut places) = (BTreeMap::new(), BTreeMap::new());
        let mut offset_in = |queue: &str| {
            if !names::is_light(queue) || names::check_light_queue(queue).is_err() {
                return String::new();
            }
            let offset = given.entry(Name::from(queue)).or_insert_with_key(|queue| {
                let end = ends.entry(queue.clone()).or_insert(self.log().range(queue, 0).max);
                self.next_taken_offset(queue, *end).unwrap_or_else(|| {
                    places.insert(queue.clone(), *end);
                    std::mem::replace(end, *end + 1)
                })
            });
            offset.to_string()
        };
        let offsets = Vec::from_iter(wanted_queues(message).map(&mut offset_in));
        message.properties.set(key::LIGHT_OFFSETS, offsets.join(","));
        places.into_iter().collect()
    }

    /// The light queues that list a record, each with its offset there.
    pub(crate) fn light_places(&self, stored: &StoredMessage) -> Vec<(Name, u64)> {
        let place =
            |queue| Some((Name::from(queue), self.log().light_offset(queue, stored.position)?));
        let message = &stored.message;
        wanted_queues(message).chain(queues_of_dead_letter(message)).filter_map(place).collect()
    }

    /// The record with the topic, queue and offset at which the group meets it. All that is kept
    /// about a group goes by those.
    pub(crate) fn as_read_by<'a>(
        &self,
        group: &str,
        stored: &'a StoredMessage,
    ) -> Cow<'a, StoredMessage> {
        let (mut places, home) = (self.light_places(stored), &stored.message.topic);
        if places.is_empty() {
            return Cow::Borrowed(stored);
        }
        let reads = |topic: &str| {
            self.metadata().offsets.queues(group, topic).next().is_some()
                || self.readers(group, topic).next().is_some()
                || self
                    .consumer_group(group)
                    .is_some_and(|online| online.subscriptions.contains_key(topic))
        };
        match self.lite_parent(group) {
            Some(parent) if *parent == **home => {
                places.retain(|(queue, _)| names::parent_or_self(queue) == parent)
            }
            _ if reads(home) => places.clear(),
            _ => places.retain(|(queue, _)| reads(queue)),
        }
        let is_popped = |(queue, offset): &(Name, u64)| {
            let progress = self.metadata().offsets.get(group, queue, 0);
            progress.is_some_and(|progress| progress.in_flight.get(*offset).is_some())
        };
        match places.into_iter().max_by_key(is_popped) {
            Some((topic, queue_offset)) => {
                let message = Message { topic, ..stored.message.clone() };
                Cow::Owned(StoredMessage { message, queue_id: 0, queue_offset, ..*stored })
            }
            None => Cow::Borrowed(stored),
        }
    }
}
