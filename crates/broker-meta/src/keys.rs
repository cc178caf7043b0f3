//! The stored format: one sled entry for each of these keys, with a JSON value.

use std::fmt;

use serde::Serialize;

const USER: &str = "user/";

/// Only a user's name can contain a slash, so it can separate the others.
#[derive(Clone, Copy)]
pub(crate) enum Key<'a> {
    Topic(&'a str),
    TopicsVersion,
    Group(&'a str),
    GroupsVersion,
    Offset { group: &'a str, topic: &'a str, queue_id: u32 },
    ConsumeMode { group: &'a str, topic: &'a str },
    Setting(&'a str),
    User(&'a str),
}

impl<'a> Key<'a> {
    pub fn parse(key: &'a str) -> Option<Self> {
        if let Some(name) = key.strip_prefix(USER) {
            return Some(Self::User(name));
        }
        Some(match key.split('/').collect::<Vec<_>>()[..] {
            ["topic", name] => Self::Topic(name),
            ["version", "topics"] => Self::TopicsVersion,
            ["group", name] => Self::Group(name),
            ["version", "groups"] => Self::GroupsVersion,
            ["offset", group, topic, queue] => {
                Self::Offset { group, topic, queue_id: queue.parse().ok()? }
            }
            ["mode", group, topic] => Self::ConsumeMode { group, topic },
            ["setting", name] => Self::Setting(name),
            _ => return None,
        })
    }

    /// Whether the value under `key` holds a password.
    pub fn is_secret(key: &str) -> bool {
        key.starts_with(USER)
    }

    /// One item of a batch; without a value, a deletion.
    pub fn entry(self, value: Option<&impl Serialize>) -> (String, Option<Vec<u8>>) {
        let json = |value| serde_json::to_vec(value).expect("metadata is plain data");
        (self.to_string(), value.map(json))
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic(name) => write!(f, "topic/{name}"),
            Self::TopicsVersion => write!(f, "version/topics"),
            Self::Group(name) => write!(f, "group/{name}"),
            Self::GroupsVersion => write!(f, "version/groups"),
            Self::Offset { group, topic, queue_id } => {
                write!(f, "offset/{group}/{topic}/{queue_id}")
            }
            Self::ConsumeMode { group, topic } => write!(f, "mode/{group}/{topic}"),
            Self::Setting(name) => write!(f, "setting/{name}"),
            Self::User(name) => write!(f, "user/{name}"),
        }
    }
}
