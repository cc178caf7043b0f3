//! Sending, as the cluster's owner: no fault applies.

use std::collections::HashMap;

use minimq_broker::{Broker, SendRequest, State, queue_of_message_group};
use minimq_model::{self as model, Millis, Name, Properties, names, properties as key, wall_clock};

use crate::error::{check_names, invalid, millis, refusal};
use crate::types::{Error, ErrorKind, Message, NewMessage, Resend, Resent, Search, Topic};
use crate::{Control, Result};

/// Leaves room for what a broker adds, in a record that holds 32 KiB.
const MAX_PROPERTIES_LEN: usize = 32_000;
/// What a copy must lose to be a new message that is due now.
const TRACES_OF_DELIVERY: [&str; 11] = [
    key::UNIQUE_ID,
    key::TIMER_OUT_MS,
    key::REAL_TOPIC,
    key::REAL_QUEUE_ID,
    key::TRANSACTION,
    key::TRANSACTION_ID,
    key::PRODUCER_GROUP,
    key::CHECK_TIMES,
    key::RETRY_TOPIC,
    key::ORIGIN_MESSAGE_ID,
    key::POP_RECEIPT,
];

impl Control {
    /// Sends a message. A missing topic is created, unless `autoCreateTopicEnable` is off.
    pub fn send(&self, message: NewMessage) -> Result<Message> {
        let prepared = self.prepare(&message)?;
        let topic = &message.topic;
        if self.brokers.with_topic(topic).next().is_none()
            && self.brokers[0].inspect(|state| state.settings.auto_create_topics)
        {
            let topic = Topic::new(topic);
            check_place(&message, &self.plan_topic(&topic)?)?;
            self.put_topic(topic)?;
        }
        self.store(prepared, &message)
    }

    /// Sends a copy of a stored message to its original topic, as a new message that is due now.
    pub fn resend(&self, broker: &str, position: u64) -> Result<Message> {
        let old = self.broker(broker)?.message_at(position).map_err(refusal)?.message;
        let topic = old.original_topic().into();
        let mut copy = model::Message { topic, born_at: wall_clock(), reconsume_times: 0, ..old };
        for name in TRACES_OF_DELIVERY.into_iter().chain(key::DELAYS) {
            copy.properties.remove(name);
        }
        self.store(copy, &NewMessage::default())
    }

    /// Gives dead letters to their group again, and to no other. They also stay listed, until their
    /// topic is purged.
    pub fn resend_dead_letters(&self, resend: &Resend) -> Result<Resent> {
        let group = self.existing_group(&resend.group)?;
        let mut search = Search::new().group(&*group).limit(1_000);
        (search.id, search.body_limit) = (resend.id.clone(), Some(0));
        // Listed first, as each may be a dead letter again in a moment. One that has died twice
        // is listed twice.
        let mut letters = HashMap::new();
        loop {
            let page = self.dead_letters(&search)?;
            for letter in page.items {
                let age = letters.len();
                letters.entry(letter.id).or_insert((age, letter.broker, letter.position));
            }
            search.cursor = page.next;
            if search.cursor.is_none() {
                break;
            }
        }
        if let Some(id) = resend.id.as_ref().filter(|_| letters.is_empty()) {
            let problem = format!("group {group} has no dead letter with the id {id:?}");
            return Err(Error::new(ErrorKind::NotFound, problem));
        }
        let mut letters: Vec<_> = letters.into_values().collect();
        letters.sort();
        for (_, broker, position) in letters.iter().rev() {
            let broker = self.broker(broker)?;
            let dead = broker.message_at(*position).map_err(refusal)?;
            broker.revive(&group, &dead.message).map_err(refusal)?;
        }
        Ok(Resent { count: letters.len() as u64 })
    }

    /// Checks all that a broker would, so that nothing is created for a message that is refused.
    pub(crate) fn prepare(&self, new: &NewMessage) -> Result<model::Message> {
        check_names(Some(&new.topic), None)?;
        let mut message = model::Message::new(&*new.topic, new.body.to_vec());
        message.born_at = wall_clock();
        message.properties = properties(new)?;
        let delay = new.delay.map(|delay| millis("delay", delay)).transpose()?;
        delay.inspect(|delay| message.properties.set(key::TIMER_DELAY_MS, delay));
        for broker in self.brokers.iter() {
            broker.inspect(|state| check_limits(state, &message, delay))?;
        }
        Ok(message)
    }

    /// `place` may name a broker and a queue.
    pub(crate) fn store(&self, message: model::Message, place: &NewMessage) -> Result<Message> {
        let (broker, queue_id) = self.choose_queue(&message, place)?;
        let request =
            SendRequest { messages: vec![message], queue_id: Some(queue_id), ..Default::default() };
        let sent = broker.send_directly(request).map_err(refusal)?;
        self.message(broker.name(), sent.placements[0].position)
    }

    fn choose_queue(&self, message: &model::Message, place: &NewMessage) -> Result<(&Broker, u32)> {
        let topic = &message.topic;
        let mut queues = Vec::new();
        let mut turn = 0;
        for broker in self.hosts(topic)?.into_iter().filter(|broker| broker.is_running()) {
            broker.inspect(|state| {
                let count = state.find_topic(topic).map_or(0, |it| it.write_queue_nums);
                queues.extend((0..count).map(|queue| (broker, queue)));
                // Counted from the last purge, so that a test's messages go the same way each time.
                let ranges = (0..count).map(|queue| state.log().range(topic, queue));
                turn += ranges.map(|range| range.max - range.origin).sum::<u64>();
            });
        }
        if queues.is_empty() {
            let problem = format!("no running broker has a queue of topic {topic} to write to");
            return Err(Error::new(ErrorKind::Refused, problem));
        }
        queues.retain(|(broker, queue)| is_place(place, broker.name(), *queue));
        let count = queues.len() as u64;
        let index = match message.properties.get(key::MESSAGE_GROUP) {
            _ if count == 0 => return Err(no_such_place(place)),
            // The queue that a gRPC producer's messages of this group go to.
            Some(group) => queue_of_message_group(group, count),
            None => turn % count,
        };
        Ok(queues[index as usize])
    }
}

/// Whether the topic, once it has these configs, has the broker and queue that a message names.
pub(crate) fn check_place(new: &NewMessage, hosts: &[(&Broker, model::TopicConfig)]) -> Result<()> {
    let has_place = |(broker, config): &(&Broker, model::TopicConfig)| {
        (0..config.write_queue_nums).any(|queue| is_place(new, broker.name(), queue))
    };
    hosts.iter().any(has_place).then_some(()).ok_or_else(|| no_such_place(new))
}

fn is_place(place: &NewMessage, broker: &Name, queue: u32) -> bool {
    place.broker.as_deref().is_none_or(|it| *it == **broker)
        && place.queue.is_none_or(|it| it == queue)
}

fn no_such_place(place: &NewMessage) -> Error {
    let broker = place.broker.as_ref().map_or("any broker".into(), |name| format!("{name:?}"));
    match place.queue {
        Some(queue) => invalid("queue", format!("the topic has no queue {queue} on {broker}")),
        None => {
            invalid("broker", format!("the topic has no queue on {broker}, or that is stopped"))
        }
    }
}

fn properties(new: &NewMessage) -> Result<Properties> {
    if new.keys.iter().any(|key| key.is_empty() || key.contains(' ')) {
        return Err(invalid("keys", "a key can neither be empty nor contain a space"));
    }
    if let Some(name) = key::DELAYS.iter().find(|name| new.properties.contains_key(**name)) {
        return Err(invalid("properties", format!("give a delay instead of {name}")));
    }
    let keys = Some(new.keys.join(" ")).filter(|keys| !keys.is_empty());
    let fields = [
        ("tag", key::TAG, &new.tag),
        ("keys", key::KEYS, &keys),
        ("message_group", key::MESSAGE_GROUP, &new.message_group),
    ];
    let own = new.properties.iter().map(|(name, value)| ("properties", &**name, value));
    let named =
        fields.into_iter().filter_map(|(field, name, value)| Some((field, name, value.as_ref()?)));
    let mut properties = Properties::default();
    for (field, name, value) in own.chain(named) {
        if [name, value].iter().any(|text| text.is_empty() || !Properties::can_hold(text)) {
            return Err(invalid(field, "RocketMQ cannot carry empty text, U+0001 or U+0002 here"));
        }
        properties.set(name, value);
        if properties.encoded().len() > MAX_PROPERTIES_LEN {
            return Err(invalid(
                field,
                format!("a message has room for {MAX_PROPERTIES_LEN} bytes"),
            ));
        }
    }
    Ok(properties)
}

fn check_limits(state: &State, message: &model::Message, delay: Option<Millis>) -> Result<()> {
    let (size, seconds) = (state.settings.max_message_size, state.settings.max_timer_seconds);
    if !(1..=size as usize).contains(&message.body.len()) {
        Err(invalid("body", format!("must be from 1 to {size} bytes long (maxMessageSize)")))
    } else if delay > Some(Millis::from(seconds) * 1_000) {
        Err(invalid("delay", format!("must be at most {seconds} seconds (timerMaxDelaySec)")))
    } else if names::is_internal_topic(&message.topic) {
        Err(invalid("topic", "only a broker may write to this one"))
    } else {
        Ok(())
    }
}
