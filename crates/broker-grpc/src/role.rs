//! Whether a client produces or consumes, and what.

use std::sync::Arc;

use minimq_broker::{ConsumeStyle, Heartbeat, Membership, Peer, Subscription};
use minimq_model::{Millis, Name, wall_clock};

use crate::convert::filter;
use crate::names;
use crate::schema::{ClientType, Code, FilterType, Settings, Time};
use crate::status::{Result, refuse};

/// What a client's settings say that it is.
pub enum Role {
    Producer { topics: Vec<Name> },
    Consumer(Consumer),
}

pub struct Consumer {
    pub group: Name,
    style: ConsumeStyle,
    /// `None` while its settings are not known.
    pub subscriptions: Option<Vec<Subscription>>,
    pub request_timeout: Millis,
    pub is_lite: bool,
}

impl Role {
    /// A consumer whose settings have not arrived.
    pub fn member_of(group: Name, client_type: ClientType) -> Result<Self> {
        Ok(Self::Consumer(Consumer {
            group,
            style: consume_style(client_type)?,
            subscriptions: None,
            request_timeout: 0,
            is_lite: false,
        }))
    }

    pub fn is_lite(&self) -> bool {
        matches!(self, Self::Consumer(consumer) if consumer.is_lite)
    }

    pub fn of(settings: &Settings) -> Result<Self> {
        if let Some(publishing) = &settings.publishing {
            let topics = publishing.topics.iter().map(|topic| names::topic(&Some(topic.clone())));
            return Ok(Self::Producer { topics: topics.collect::<Result<_>>()? });
        }
        let Some(subscription) = &settings.subscription else {
            return refuse(Code::BadRequest, "the settings neither publish nor subscribe");
        };
        let mut subscriptions = Vec::new();
        for entry in &subscription.entries {
            let expression = entry.expression.clone().unwrap_or_default();
            match (names::topic(&entry.topic), filter::parse(&expression)) {
                (Ok(topic), Ok(filter)) => {
                    subscriptions.push(Subscription { topic, filter, version: wall_clock() });
                }
                (_, Err(refusal)) if expression.kind() != FilterType::Sql => return Err(refusal),
                // RocketMQ lets the client start, and refuses these when it receives.
                _ => {}
            }
        }
        Ok(Self::Consumer(Consumer {
            group: names::group(&subscription.group)?,
            style: consume_style(settings.client_type())?,
            subscriptions: Some(subscriptions),
            request_timeout: settings.request_timeout.map_or(0, Time::millis),
            is_lite: settings.client_type() == ClientType::LitePushConsumer,
        }))
    }

    /// What makes a client known to a broker in this role.
    pub fn heartbeat(&self, peer: Arc<Peer>, client_id: Name) -> Heartbeat {
        let (producer_groups, memberships) = match self {
            // A gRPC producer has no group. Checks of transactions go to the producers of a topic.
            Self::Producer { topics } => (topics.clone(), Vec::new()),
            Self::Consumer(consumer) => {
                let membership = Membership {
                    subscriptions: consumer.subscriptions.clone(),
                    ..Membership::without_subscriptions(consumer.group.clone(), consumer.style)
                };
                (Vec::new(), vec![membership])
            }
        };
        Heartbeat { peer, client_id, producer_groups, memberships }
    }
}

fn consume_style(client_type: ClientType) -> Result<ConsumeStyle> {
    match client_type {
        ClientType::PushConsumer | ClientType::LitePushConsumer => Ok(ConsumeStyle::Pop),
        ClientType::SimpleConsumer => Ok(ConsumeStyle::Pull),
        other => refuse(Code::UnrecognizedClientType, format!("a {other:?} client cannot receive")),
    }
}
