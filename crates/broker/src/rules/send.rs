//! Accepting messages. Single and batched sends of both protocols take this one path.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use minimq_model::{
    Message, MessageType, Millis, Name, Permission, Position, Properties, TopicConfig, names,
    properties as key,
};
use minimq_store::{Hold, Placement, Write};

use super::light::LightEnds;
use super::{Halt, Outcome};
use crate::state::Wake;
use crate::{Error, Forbidden, Leniency, Peer, Result, State, Traffic};

/// What the broker adds for information only, and leaves out if a message has no room for it.
const DISPENSABLE: [&str; 15] = [
    key::TIMER_ENQUEUE_MS,
    key::TIMER_DEQUEUE_MS,
    key::FIRST_POP_TIME,
    key::TRACE_ON,
    key::REGION,
    key::REAL_TOPIC,
    key::REAL_QUEUE_ID,
    key::TIMER_OUT_MS,
    key::CHECK_TIMES,
    key::TRANSACTION_ID,
    key::ORIGIN_MESSAGE_ID,
    key::DELAY_LEVEL,
    key::WAIT,
    key::CLUSTER,
    key::ORIGIN_GROUP,
];

#[derive(Default)]
pub struct SendRequest {
    /// One or more, all for one topic. All are stored, or none.
    pub messages: Vec<Message>,
    /// As in RocketMQ, the delays and transaction marks of a batch's messages have no effect.
    pub batch: bool,
    /// The answer of request-reply, which does not get the cluster's name.
    pub is_reply: bool,
    /// `None` leaves the choice to the broker.
    pub queue_id: Option<u32>,
    pub sender: Option<Arc<Peer>>,
    pub producer_group: Option<Name>,
    /// Lets the send create its topic.
    pub template: Option<TopicTemplate>,
    /// For a send to a retry topic: the consumer's limit, which beats its group's.
    pub max_reconsume_times: Option<i32>,
    /// Whether the topic's declared message type counts. Only RocketMQ's proxy checks it.
    pub enforce_type: bool,
    /// Whether its producer waits for no reply.
    pub is_one_way: bool,
    /// Whether a timer is rounded as RocketMQ does, whatever the leniencies.
    pub rounds_timer: bool,
}

pub struct TopicTemplate {
    pub topic: Name,
    pub queues: u32,
}

#[derive(Clone, Debug)]
pub struct Sent {
    pub queue_id: u32,
    /// One for each message.
    pub placements: Vec<Placement>,
    /// For a timer message that is not due yet.
    pub recall_handle: Option<String>,
    pub durability: Durability,
}

/// Anything but `Stored` is an injected fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    Stored,
    FlushDiskTimeout,
    SlaveNotAvailable,
}

impl State {
    /// Stores each request that is accepted. Those for a queue keep their order and share one write
    /// to the log, which is the largest single cost of a send.
    pub(crate) fn send_all(
        &mut self,
        requests: &mut [SendRequest],
        now: Millis,
    ) -> Vec<Outcome<Sent>> {
        let mut outcomes: Vec<_> = requests.iter_mut().map(|it| self.accept(it, now)).collect();
        let (mut unplaced, mut ends) = (Vec::with_capacity(requests.len()), LightEnds::new());
        let mut queued = Vec::with_capacity(requests.len());
        for (request, outcome) in requests.iter_mut().zip(&mut outcomes) {
            if let Ok(Sent { queue_id, placements, .. }) = outcome
                && placements.is_empty()
            {
                let lights = match &mut request.messages[..] {
                    [message] if !request.batch => self.list(message, &mut ends),
                    _ => Vec::new(),
                };
                request.messages.iter_mut().for_each(make_room);
                queued.push((&request.messages[..], *queue_id, lights));
                unplaced.push(outcome);
            }
        }
        let writes = Vec::from_iter(queued.iter().map(|&(messages, queue_id, ref lights)| Write {
            messages,
            queue_id,
            now,
            hold: None,
            releases: None,
            lights,
        }));
        let mut placed = self.write_all(&writes, now).map(Vec::into_iter);
        for (outcome, write) in unplaced.into_iter().zip(writes) {
            match (&mut placed, &mut *outcome) {
                (Ok(placed), Ok(sent)) => sent.placements.extend(placed.take(write.messages.len())),
                (Err(error), _) => *outcome = Err(error.clone().into()),
                (_, Err(_)) => {}
            }
        }
        outcomes
    }

    /// Checks and stamps a request. A delayed or half message is stored at once; any other has no
    /// placements yet.
    fn accept(&mut self, request: &mut SendRequest, now: Millis) -> Outcome<Sent> {
        let first = request.messages.first().ok_or_else(|| illegal("the batch is empty"))?;
        let topic = first.topic.clone();
        // RocketMQ finds a message illegal last, when it has already created its topics.
        let legality = self.check_messages(&request.messages, request.batch);
        if let Err(refusal @ Error::Forbidden(_)) = legality {
            return Err(refusal.into());
        }
        let mut queue_id = self.choose_queue(&topic, request)?;
        if request.enforce_type {
            // RocketMQ looks at no other message of a batch.
            let declared = self.topic(&topic)?.message_type();
            self.check_type(&topic, declared, first.message_type())?;
        }
        if topic == self.settings.trace_topic_name {
            self.enabled(self.settings.trace_topic, Leniency::Trace);
        }
        if let (Some(group), [message]) =
            (names::group_of_retry_topic(&topic), &mut request.messages[..])
            && self.divert_to_dead_letters(
                &group.into(),
                message,
                request.max_reconsume_times,
                now,
            )?
        {
            queue_id = 0;
        }
        legality?;
        for message in &mut request.messages {
            if !request.batch {
                self.admit_to_light_queues(message)?;
            }
            self.stamp(message, request.batch, now)?;
            self.check_fit(message)?;
            if request.is_reply {
                message.properties.remove(key::CLUSTER);
            }
        }
        let kind = request.messages.first().map_or(MessageType::Normal, Message::message_type);
        if let Some(sender) = &request.sender {
            self.note_send(sender, request.producer_group.as_ref(), &topic, now);
            self.effects.novelty |= self.types_sent.entry(topic.clone()).or_default().insert(kind);
        }

        let (placements, recall_handle) = match &mut request.messages[..] {
            [message] if !request.batch && is_half_message(message) => {
                (self.prepare(message, queue_id, request.sender.as_deref(), now)?, None)
            }
            [message] if !request.batch => {
                self.delay(message, queue_id, None, request.rounds_timer, now)?.unwrap_or_default()
            }
            _ => (Vec::new(), None),
        };
        *self.stats.received.entry((topic, kind)).or_default() += Traffic::of(&request.messages);
        Ok(Sent { queue_id, placements, recall_handle, durability: Durability::Stored })
    }

    /// Stores what the broker sends by itself: retries, dead letters, timers and commits.
    pub(crate) fn write(
        &mut self,
        messages: &mut [Message],
        queue_id: u32,
        hold: Option<Hold>,
        releases: Option<Position>,
        now: Millis,
    ) -> Result<Vec<Placement>> {
        let lights = match messages {
            [message] if hold.is_none() => self.list(message, &mut LightEnds::new()),
            _ => Vec::new(),
        };
        // What was accepted as a timer or a half message is never lost for its size.
        if releases.is_none() {
            messages.iter().try_for_each(|message| self.check_fit(message))?;
        }
        messages.iter_mut().for_each(make_room);
        self.write_all(&[Write { messages, queue_id, now, hold, releases, lights: &lights }], now)
    }

    /// The one way into the log.
    fn write_all(&mut self, writes: &[Write], now: Millis) -> Result<Vec<Placement>> {
        for write in writes {
            self.drop_leftovers_before(write);
        }
        let placements = self.stored.log.write_all(writes)?;
        for Write { messages, queue_id, hold, lights, .. } in writes {
            for (queue, _) in *lights {
                self.effects.wakes.push(Wake::Queue(queue.clone(), 0));
                self.schedule_lite_expiry(names::parent_or_self(queue), now);
            }
            if let (None, Some(first)) = (hold, messages.first()) {
                self.stats.count_stored(&first.topic, Traffic::of(messages), now);
                self.effects.wakes.push(Wake::Queue(first.topic.clone(), *queue_id));
            }
        }
        self.schedule_retention(now);
        Ok(placements)
    }

    /// What a single send of this message would be refused for, if its topic had this config.
    /// The refusal starts with the part that is at fault.
    pub(crate) fn check_send(
        &self,
        message: &Message,
        config: &TopicConfig,
        now: Millis,
    ) -> Result<()> {
        let messages = std::slice::from_ref(message);
        let checks = [
            ("body", self.check_messages(messages, false)),
            ("topic", self.check_topic_takes(config, messages)),
            ("properties", self.check_room_for_properties(message)),
            ("delay", self.check_delay(message, now)),
        ];
        checks.into_iter().try_for_each(|(part, checked)| match checked {
            Err(Error::IllegalMessage(cause) | Error::IllegalTimer(cause)) => {
                Err(illegal(format!("{part}: {cause}")))
            }
            other => other,
        })
    }

    fn check_messages(&self, messages: &[Message], batch: bool) -> Result<()> {
        let size: usize = messages.iter().map(|message| message.body.len()).sum();
        let limit = self.settings.max_message_size as usize;
        if size > limit {
            return Err(illegal(format!(
                "the body is {size} bytes long, and maxMessageSize is {limit}"
            )));
        }
        if size == 0 && !batch {
            return Err(illegal("the body is empty"));
        }
        if messages.windows(2).any(|pair| pair[0].topic != pair[1].topic) {
            return Err(illegal("the messages of a batch must have one topic"));
        }
        match messages.first().filter(|first| names::is_internal_topic(&first.topic)) {
            Some(first) => Err(Forbidden::TopicWrite(first.topic.clone()).into()),
            None => Ok(()),
        }
    }

    fn check_topic_takes(&self, config: &TopicConfig, messages: &[Message]) -> Result<()> {
        // RocketMQ leaves write permissions to the routes, but for ordered topics: a producer
        // that still has an old route goes on sending.
        if config.order && !self.settings.permission.allows(Permission::WRITE) {
            return Err(Forbidden::BrokerWrite.into());
        }
        let compacted =
            config.attributes.get("cleanup.policy").is_some_and(|policy| policy == "COMPACTION");
        match compacted && messages.iter().any(|message| message.keys().next().is_none()) {
            true => Err(illegal("a message for a compacted topic needs a key")),
            false => Ok(()),
        }
    }

    fn choose_queue(&mut self, topic: &Name, request: &SendRequest) -> Outcome<u32> {
        let turn = self.next_turn();
        let is_retry = names::group_of_retry_topic(topic).is_some();
        if is_retry && (request.batch || request.messages.len() > 1) {
            return Err(illegal("batch request does not support retry group").into());
        }
        let topics = &self.stored.meta.topics;
        let config = match topics.get(topic) {
            Some(config) => config,
            None => {
                names::check_topic(topic)?;
                let template = request.template.as_ref().filter(|_| !topics.is_system(topic));
                match template.and_then(|it| topics.inherit(topic, &it.topic, it.queues)) {
                    _ if is_retry => self.need_topic(topic, 1)?,
                    Some(config) if config.write_queue_nums > 0 => {
                        return Err(Halt::NeedsTopic(config.into()));
                    }
                    _ => self.topic(topic)?,
                }
            }
        };
        self.check_topic_takes(config, &request.messages)?;

        let queue_id = request.queue_id.unwrap_or(turn % config.write_queue_nums.max(1));
        let count = config.queue_count();
        if queue_id >= count {
            return Err(Error::QueueNotFound { topic: topic.clone(), queue_id, count }.into());
        }
        Ok(match &request.messages[..] {
            [message] if !request.batch => priority(message)
                .map_or(queue_id, |it| it.min(config.write_queue_nums.saturating_sub(1))),
            _ => queue_id,
        })
    }

    pub(crate) fn check_type(
        &mut self,
        topic: &Name,
        declared: Option<MessageType>,
        sent: MessageType,
    ) -> Result<()> {
        let accepted = match declared {
            Some(MessageType::Mixed) => sent,
            Some(declared) => declared,
            None if sent == MessageType::Normal => sent,
            None if self
                .lenient(Leniency::AnyMessageType, &format!("{topic} {}", sent.name()).into()) =>
            {
                sent
            }
            None => MessageType::Normal,
        };
        match accepted == sent {
            true => Ok(()),
            false => Err(Error::WrongMessageType { topic: topic.clone(), accepted, sent }),
        }
    }

    /// Adds the broker's properties, which RocketMQ does not give the messages of a batch.
    fn stamp(&mut self, message: &mut Message, is_in_batch: bool, now: Millis) -> Result<()> {
        if message.id().is_none() {
            message.properties.set(key::UNIQUE_ID, self.generate_id(now));
        }
        // An application that passes a popped message on sends its receipt along.
        message.properties.remove(key::POP_RECEIPT);
        self.check_room_for_properties(message)?;
        if is_in_batch {
            return Ok(());
        }
        if message.properties.parsed::<u32>(key::PRIORITY).is_some() && priority(message).is_none()
        {
            message.properties.remove(key::PRIORITY);
        }
        message.properties.set_all(&[
            (key::CLUSTER, &self.cluster),
            // Consumers trace only the messages that have these two.
            (key::REGION, &self.settings.region),
            (key::TRACE_ON, if self.settings.trace_on { "true" } else { "false" }),
        ]);
        Ok(())
    }

    /// Refuses a message that would have to do without some of the broker's properties.
    pub(super) fn check_fit(&mut self, message: &Message) -> Result<()> {
        let len = message.properties.encoded().len();
        if len <= Properties::MAX_LEN || self.lenient(Leniency::RoomForProperties, &message.topic) {
            return Ok(());
        }
        Err(illegal(format!(
            "PROPERTIES_SIZE_EXCEEDED: with the broker's own, the properties are {len} bytes long, \
             and the limit is {}",
            Properties::MAX_LEN
        )))
    }

    /// A retry of the message has to fit, too.
    fn check_room_for_properties(&self, message: &Message) -> Result<()> {
        let len = message.properties.encoded().len();
        let added = (key::CLUSTER.len() + self.cluster.len())
            .max(key::RETRY_TOPIC.len() + message.topic.len())
            + 2;
        if len + added > Properties::MAX_LEN && !message.properties.contains(key::RETRY_TOPIC)
            || len > Properties::MAX_LEN
        {
            let limit = Properties::MAX_LEN - added;
            return Err(illegal(format!(
                "the properties are {len} bytes long, and the limit is {limit}"
            )));
        }
        Ok(())
    }

    /// An id in the shape of the Java client's. Admin tools read its 11th to 14th byte as the time
    /// since the start of the month and search from there, so those stay near zero.
    fn generate_id(&mut self, now: Millis) -> String {
        let mut broker = DefaultHasher::new();
        self.name.hash(&mut broker);
        format!("7F{:06X}{now:012X}0000{:08X}", broker.finish() & 0xFF_FFFF, self.next_turn())
    }
}

pub(crate) fn illegal(cause: impl Into<String>) -> Error {
    Error::IllegalMessage(cause.into())
}

/// Clients before 4.6.1 leave the mark on a committed message that they send again as a retry.
fn is_half_message(message: &Message) -> bool {
    let is_retry = || message.reconsume_times > 0 && message.delay_level().is_some();
    message.properties.is_true(key::TRANSACTION) && !is_retry()
}

/// A priority picks the queue on any topic, unless the message is of a type that beats it.
fn priority(message: &Message) -> Option<u32> {
    message
        .properties
        .parsed(key::PRIORITY)
        .filter(|_| message.message_type() == MessageType::Priority)
}

pub(crate) fn make_room(message: &mut Message) {
    for name in DISPENSABLE {
        if message.properties.encoded().len() <= Properties::MAX_LEN {
            return;
        }
        message.properties.remove(name);
    }
}
