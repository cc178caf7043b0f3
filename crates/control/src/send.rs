//! Sending, as the cluster's owner: no fault applies.

use std::collections::HashMap;

use minimq_broker::{Broker, SendRequest, Wish, place};
use minimq_model::{self as model, Properties, names, properties as key, wall_clock};
use minimq_text::text;

use crate::error::{check_names, invalid, millis, refusal};
use crate::read::List;
use crate::types::{Error, ErrorKind, Message, NewMessage, Resend, Resent, Search, Topic};
use crate::{Control, Result};

/// Leaves room for what a broker adds, in a record that holds 32 KiB.
const MAX_PROPERTIES_LEN: usize = 32_000;
/// What a copy must lose to be a new message that is due now.
const TRACES_OF_DELIVERY: &[&str] = &[
    "MIN_OFFSET",
    "MAX_OFFSET",
    "CONSUME_START_TIME",
    key::TIMER_ENQUEUE_MS,
    key::TIMER_DEQUEUE_MS,
    key::LIGHT_OFFSETS,
    key::RECONSUME_TIME,
    key::FIRST_POP_TIME,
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
        let prepared = prepare(&message)?;
        let topic = &message.topic;
        if self.brokers.with_topic(topic).next().is_none()
            && self.brokers[0].settings().auto_create_topics
        {
            let topic = Topic::new(topic);
            place(&running(self.plan_topic(&topic)?), &prepared, wish(&message))
                .map_err(refusal)?;
            self.put_topic(topic)?;
        }
        self.store(prepared, wish(&message))
    }

    /// Sends a copy of a stored message to its original topic, as a new message that is due now.
    pub fn resend(&self, broker: &str, position: u64) -> Result<Message> {
        let old = self.broker(broker)?.message_at(position).map_err(refusal)?.message;
        let topic = old.original_topic().to_owned();
        self.store(afresh(old, &topic), Wish::default())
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
            let page = self.list(List::DeadLetters, &search)?;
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
            let problem = text!("group {group} has no dead letter with the id {id:?}");
            return Err(Error::new(ErrorKind::NotFound, problem));
        }
        let mut letters: Vec<_> = letters.into_values().collect();
        letters.sort();
        for (_, broker, position) in letters.iter().rev() {
            let broker = self.broker(broker)?;
            let dead = broker.message_at(*position).map_err(refusal)?;
            broker.revive(&group, &dead).map_err(refusal)?;
        }
        Ok(Resent { count: letters.len() as u64 })
    }

    pub(crate) fn store(&self, message: model::Message, wish: Wish) -> Result<Message> {
        self.hosts(&message.topic)?;
        let hosts = self.brokers.route(&message.topic);
        let (broker, queue_id) = place(&hosts, &message, wish).map_err(refusal)?;
        let request =
            SendRequest { messages: vec![message], queue_id: Some(queue_id), ..Default::default() };
        let sent = broker.send_directly(request).map_err(refusal)?;
        self.message(broker.name(), sent.placements[0].position)
    }
}

/// A copy that is a new message in `topic`, and due now.
pub(crate) fn afresh(old: model::Message, topic: &str) -> model::Message {
    let mut copy =
        model::Message { topic: topic.into(), born_at: wall_clock(), reconsume_times: 0, ..old };
    for name in TRACES_OF_DELIVERY.iter().chain(&key::DELAYS) {
        copy.properties.remove(name);
    }
    copy
}

pub(crate) type Hosts<'a> = Vec<(&'a Broker, model::TopicConfig)>;

pub(crate) fn running(mut hosts: Hosts) -> Hosts {
    hosts.retain(|(broker, _)| broker.is_running());
    hosts
}

pub(crate) fn wish(new: &NewMessage) -> Wish<'_> {
    Wish { broker: new.broker.as_deref(), queue_id: new.queue }
}

/// The message as a client would send it.
pub(crate) fn prepare(new: &NewMessage) -> Result<model::Message> {
    check_names(Some(&new.topic), None)?;
    if names::is_internal_topic(&new.topic) {
        return Err(invalid("topic", text!("only a broker may write to this one")));
    }
    let mut message = model::Message::new(&*new.topic, new.body.to_vec());
    message.born_at = wall_clock();
    message.properties = properties(new)?;
    let delay = new.delay.map(|delay| millis("delay", delay)).transpose()?;
    delay.inspect(|delay| message.properties.set(key::TIMER_DELAY_MS, delay));
    Ok(message)
}

fn properties(new: &NewMessage) -> Result<Properties> {
    if new.keys.iter().any(|key| key.is_empty() || key.contains(' ')) {
        return Err(invalid("keys", text!("a key can neither be empty nor contain a space")));
    }
    if let Some(name) = key::DELAYS.iter().find(|name| new.properties.contains_key(**name)) {
        return Err(invalid("properties", text!("give a delay instead of {name}")));
    }
    let keys = Some(new.keys.join(" ")).filter(|keys| !keys.is_empty());
    let fields = [
        ("tag", key::TAG, &new.tag),
        ("keys", key::KEYS, &keys),
        ("message_group", key::MESSAGE_GROUP, &new.message_group),
        ("lite_topic", key::LITE_TOPIC, &new.lite_topic),
    ];
    let own = new.properties.iter().map(|(name, value)| ("properties", &**name, value));
    let named =
        fields.into_iter().filter_map(|(field, name, value)| Some((field, name, value.as_ref()?)));
    let mut properties = Properties::default();
    for (field, name, value) in own.chain(named) {
        if [name, value].iter().any(|text| text.is_empty() || !Properties::can_hold(text)) {
            return Err(invalid(
                field,
                text!("RocketMQ cannot carry empty text, U+0001 or U+0002 here"),
            ));
        }
        properties.set(name, value);
        if properties.encoded().len() > MAX_PROPERTIES_LEN {
            return Err(invalid(field, text!("a message has room for {MAX_PROPERTIES_LEN} bytes")));
        }
    }
    Ok(properties)
}
