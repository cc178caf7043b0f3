//! Exact assertions.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Condition;

/// Exactly these messages since the last reset, once the cluster has settled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Expect {
    /// `published` unless given. Also `sent`, `rolled_back`, `consumed` or `dead_lettered`.
    #[serde(rename = "for", default = "published")]
    pub condition: Condition,
    /// It must exist. Without one, all of the application's topics count.
    pub topic: Option<String>,
    /// It must exist. Needed for `consumed`.
    pub group: Option<String>,
    /// Only the messages with this key count, and they must come in the order given.
    pub key: Option<String>,
    /// One for each message. Those that name the same key must have been stored in this order.
    pub messages: Vec<Pattern>,
    /// Clients must have published nothing to any other topic, but for those in `besides`.
    #[serde(default)]
    pub nothing_else: bool,
    #[serde(default)]
    pub besides: Vec<String>,
    /// `false` compares without waiting for the cluster to settle.
    pub settle: Option<bool>,
    /// How long to wait for that, and for missing messages: 10s unless given.
    #[serde(default, with = "minimq_model::duration")]
    #[schema(value_type = Option<String>)]
    pub timeout: Option<Duration>,
}

fn published() -> Condition {
    Condition::Published
}

/// What one message must be like. An empty one fits any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Pattern {
    pub topic: Option<String>,
    /// The id that the producer gave.
    pub id: Option<String>,
    /// One of the message's keys.
    pub key: Option<String>,
    pub tag: Option<String>,
    /// The whole body.
    pub body: Option<String>,
    /// Text that the body contains.
    pub text: Option<String>,
    /// An SQL92 condition on the properties.
    pub sql: Option<String>,
    /// A JSONPath condition on a JSON body.
    pub json: Option<String>,
}

impl Expect {
    /// No message, until some are added.
    pub fn new(condition: Condition) -> Self {
        let (topic, group, key, messages, nothing_else, besides, settle, timeout) =
            Default::default();
        Self { condition, topic, group, key, messages, nothing_else, besides, settle, timeout }
    }

    pub fn published(topic: impl Into<String>) -> Self {
        Self::new(Condition::Published).topic(topic)
    }

    pub fn consumed(group: impl Into<String>) -> Self {
        Self::new(Condition::Consumed).group(group)
    }

    pub fn dead_lettered(group: impl Into<String>) -> Self {
        Self::new(Condition::DeadLettered).group(group)
    }

    /// Adds one.
    pub fn message(mut self, pattern: Pattern) -> Self {
        self.messages.push(pattern);
        self
    }

    pub fn nothing_else(self, besides: &[&str]) -> Self {
        Self {
            nothing_else: true,
            besides: besides.iter().map(|topic| topic.to_string()).collect(),
            ..self
        }
    }

    pub fn without_settling(self) -> Self {
        Self { settle: Some(false), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    text_setters!(topic, group, key);
}

impl Pattern {
    pub fn new() -> Self {
        Self::default()
    }

    text_setters!(topic, id, key, tag, body, text, sql, json);
}
