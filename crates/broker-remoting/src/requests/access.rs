//! Who sends a request, and the kinds of permission that a row in the table of requests can ask for.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use minimq_broker::Error;
use minimq_broker::acl::Action::{self, Create, Get, Pub, Sub, Update};
use minimq_broker::acl::{Credentials, Identity, Need};
use minimq_model::{GroupConfig, names};
use minimq_remoting::Command;

use super::clients::HeartbeatData;
use super::lite::Changes;
use super::pop::{Acks, AssignmentQuery};
use super::pull::Locks;
use super::{Context, optional_name, send};
use crate::failure::Result;

/// Up to this version (4.9.3), Java adds a query's flag after it has signed.
const UNSIGNED_QUERY_FLAG_UNTIL: i32 = 399;

/// `None` on a broker that lets everybody in.
pub type Sender = Option<Identity>;

/// Any one of them is enough.
type Actions = &'static [Action];

/// Keeps a request until its sender is found to have a permission, so that no handler can be
/// reached without naming one. It reads the very fields and body types that the handlers read.
pub struct Guard<'a> {
    cx: &'a Context<'a>,
    request: &'a Command,
    pub sender: Sender,
}

impl<'a> Guard<'a> {
    pub fn new(cx: &'a Context<'a>, request: &'a Command) -> Result<Self> {
        let identify = || cx.broker.identify(&credentials(cx, request));
        Ok(Self { cx, request, sender: cx.broker.checks_access().then(identify).transpose()? })
    }

    pub fn code(&self) -> i32 {
        self.request.code
    }

    fn require(&self, needs: &dyn Fn() -> Result<Vec<Need>>) -> Result<&'a Command> {
        if let Some(sender) = self.sender.as_ref().filter(|it| it.is_bound_by_policies()) {
            sender.check(&needs()?).map_err(Error::from)?;
        }
        Ok(self.request)
    }

    fn field(&self, name: &str) -> &str {
        self.request.fields.get(name).unwrap_or_default()
    }

    pub fn any_user(&self) -> &'a Command {
        self.request
    }

    pub fn super_user(&self) -> Result<&'a Command> {
        self.require(&|| Ok(vec![Need::SuperUser]))
    }

    pub fn cluster(&self, actions: Actions) -> Result<&'a Command> {
        self.require(&|| Ok(vec![Need::cluster(self.cx.broker.cluster(), actions)]))
    }

    pub fn topic(&self, actions: Actions) -> Result<&'a Command> {
        self.require(&|| Ok(vec![Need::topic(self.field("topic"), actions)]))
    }

    /// The group that the header field `name` names.
    pub fn group(&self, name: &str, actions: Actions) -> Result<&'a Command> {
        self.require(&|| Ok(vec![Need::group(self.field(name), actions)]))
    }

    pub fn topic_and_group(&self, name: &str, actions: Actions) -> Result<&'a Command> {
        self.topic(actions).and_then(|_| self.group(name, actions))
    }

    /// For the requests in which RocketMQ takes no retry topic for its group. Older clients leave
    /// the field out of some.
    pub fn named_topic(&self, actions: Actions) -> Result<&'a Command> {
        let topic = self.request.fields.get("topic");
        self.require(&|| Ok(topic.iter().map(|name| Need::literal_topic(name, actions)).collect()))
    }

    /// A consumer group's own place in a topic.
    pub fn place(&self, actions: Actions) -> Result<&'a Command> {
        self.require(&|| Ok(member(self.field("consumerGroup"), [self.field("topic")], actions)))
    }

    /// The message whose position is in the field `name`. The topic that counts is the message's
    /// own, whichever the request claims. Where there is no message, the handler says so.
    fn message(&self, name: &str, actions: Actions) -> Result<&'a Command> {
        self.require(&|| match self.cx.broker.message_at(self.request.fields.required(name)?) {
            Ok(stored) => Ok(vec![Need::topic(&stored.message.topic, actions)]),
            Err(Error::MessageNotFound(_)) => Ok(Vec::new()),
            Err(error) => Err(error.into()),
        })
    }
}

/// The requests that name their topics and groups in a way of their own.
impl<'a> Guard<'a> {
    /// Consumers, not producers, send to a retry topic.
    pub fn send(&self) -> Result<&'a Command> {
        self.require(&|| {
            let topic = send::topic(self.request);
            let is_retry = names::group_of_retry_topic(topic).is_some();
            Ok(vec![Need::topic(topic, if is_retry { &[Sub] } else { &[Pub] })])
        })
    }

    pub fn send_reply(&self) -> Result<&'a Command> {
        let cluster = send::topic(self.request).strip_suffix("_REPLY_TOPIC");
        if cluster == Some(self.cx.broker.cluster()) { Ok(self.request) } else { self.send() }
    }

    pub fn send_back(&self) -> Result<&'a Command> {
        self.group("group", &[Sub]).and_then(|_| self.message("offset", &[Sub]))
    }

    /// Java answers a check with the topic that the check names, which is that of half messages.
    pub fn end_transaction(&self) -> Result<&'a Command> {
        if !self.field("topic").is_empty() {
            self.named_topic(&[Pub])?;
        }
        self.message("commitLogOffset", &[Pub])
    }

    pub fn message_by_position(&self) -> Result<&'a Command> {
        if self.request.fields.get("topic").is_some() {
            self.topic(&[Get])?;
        }
        self.message("offset", &[Get])
    }

    pub fn queue_entries(&self) -> Result<&'a Command> {
        match self.request.fields.get("consumerGroup") {
            Some(_) => self.topic_and_group("consumerGroup", &[Get]),
            None => self.topic(&[Get]),
        }
    }

    pub fn abandoned_transaction(&self) -> Result<&'a Command> {
        self.named_topic(&[Update])?;
        self.require(&|| Ok(vec![Need::topic(names::ABANDONED_TRANSACTIONS_TOPIC, &[Update])]))
    }

    pub fn acks(&self) -> Result<&'a Command> {
        self.require(&|| {
            let Acks { acks, .. } = self.request.json()?;
            Ok(acks.iter().flat_map(|ack| member(&ack.group, [&*ack.topic], &[Sub])).collect())
        })
    }

    pub fn lite_subscriptions(&self) -> Result<&'a Command> {
        self.require(&|| {
            let changes = self.request.json::<Changes>()?.subscription_set;
            Ok(changes
                .iter()
                .flat_map(|change| member(&change.group, [&*change.topic], &[Sub]))
                .collect())
        })
    }

    pub fn locks(&self) -> Result<&'a Command> {
        self.require(&|| {
            let Locks { consumer_group, mq_set, .. } = self.request.json()?;
            Ok(member(&consumer_group, mq_set.iter().flatten().map(|it| &*it.topic), &[Sub]))
        })
    }

    pub fn assignment(&self) -> Result<&'a Command> {
        self.require(&|| {
            let AssignmentQuery { consumer_group, topic, .. } = self.request.json()?;
            Ok(member(&consumer_group, [&*topic], &[Sub]))
        })
    }

    pub fn heartbeat(&self) -> Result<&'a Command> {
        self.require(&|| {
            let data: HeartbeatData = self.request.json()?;
            let mut needs = Vec::new();
            for consumer in data.consumer_data_set.iter().flatten() {
                let topics = consumer.subscription_data_set.iter().flatten().map(|it| &*it.topic);
                needs.extend(member(&consumer.group_name, topics, &[Sub]));
            }
            Ok(needs)
        })
    }

    pub fn unregister(&self) -> Result<&'a Command> {
        match optional_name(self.request, "consumerGroup") {
            Some(_) => self.group("consumerGroup", &[Sub]),
            None => Ok(self.request),
        }
    }

    pub fn group_config(&self) -> Result<&'a Command> {
        self.require(&|| {
            Ok(vec![Need::group(&self.request.json::<GroupConfig>()?.group_name, &[Create])])
        })
    }

    pub fn progress(&self) -> Result<&'a Command> {
        self.require(&|| {
            let listed = self.field("topicList").split(';').filter(|name| !name.is_empty());
            let topics = listed.chain(self.request.fields.get("topic"));
            let topics = topics.map(|name| Need::topic(name, &[Get]));
            Ok(topics.chain([Need::group(self.field("consumerGroup"), &[Get])]).collect())
        })
    }
}

/// A signature covers the other fields' values in the order of their names, and then the body.
fn credentials<'a>(cx: &Context, request: &'a Command) -> Credentials<'a> {
    let mut fields: BTreeMap<&str, &str> = request.fields.iter().collect();
    let signature = fields.remove("Signature").unwrap_or_default();
    if request.version <= UNSIGNED_QUERY_FLAG_UNTIL {
        fields.remove("_UNIQUE_KEY_QUERY");
    }
    Credentials {
        access_key: request.fields.get("AccessKey").unwrap_or_default(),
        signature: BASE64_STANDARD.decode(signature).unwrap_or_default(),
        signed: fields.into_values().map(str::as_bytes).chain([&request.body[..]]).collect(),
        from: cx.peer.address.ip(),
    }
}

/// For a request that touches only a group's own place in some topics, and reads no message.
fn member<'a>(
    group: &str,
    topics: impl IntoIterator<Item = &'a str>,
    actions: Actions,
) -> Vec<Need> {
    let topics = topics.into_iter().filter(|topic| names::group_of_retry_topic(topic).is_none());
    topics.map(|topic| Need::topic(topic, actions)).chain([Need::group(group, actions)]).collect()
}
