//! The brokers' refusals as the controls' errors, and the checks that several controls share.

use std::fmt::Display;
use std::time::Duration;

use minimq_broker::Error as Refusal;
use minimq_model::duration::LONGEST;
use minimq_model::{Millis, Name, names};
use minimq_text::text;

use crate::Result;
use crate::types::{Error, ErrorKind};

pub(crate) fn invalid(field: &str, problem: impl Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("{field}: {problem}"))
}

/// `kind` is "topic" or "group".
pub(crate) fn missing<'a>(
    kind: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a Name>,
) -> Error {
    let nearest = names::nearest(name, known.into_iter().map(|name| &**name));
    let hint = nearest.map(|name| text!("; did you mean {name}?")).unwrap_or_default();
    Error::new(ErrorKind::NotFound, text!("there is no {kind} {name:?}{hint}"))
}

/// Not a `From`, which would make the broker's error part of the public interface.
pub(crate) fn refusal(refusal: Refusal) -> Error {
    let kind = match refusal {
        Refusal::InvalidName(_)
        | Refusal::InvalidRequest(_)
        | Refusal::InvalidAttribute(_)
        | Refusal::IllegalMessage(_) => ErrorKind::Invalid,
        Refusal::TopicNotFound { .. }
        | Refusal::GroupNotFound(_)
        | Refusal::QueueNotFound { .. }
        | Refusal::MessageNotFound(_) => ErrorKind::NotFound,
        Refusal::DiskFull(_) | Refusal::Storage(_) => ErrorKind::Io,
        _ => ErrorKind::Refused,
    };
    Error::new(kind, refusal)
}

pub(crate) fn check_names(topic: Option<&str>, group: Option<&str>) -> Result<()> {
    topic.map_or(Ok(()), names::check_topic).map_err(|problem| invalid("topic", problem))?;
    group.map_or(Ok(()), names::check_group).map_err(|problem| invalid("group", problem))
}

pub(crate) fn millis(field: &str, span: Duration) -> Result<Millis> {
    match span <= LONGEST {
        true => Ok(span.as_millis() as Millis),
        false => Err(invalid(field, text!("must be at most a hundred years"))),
    }
}

impl Error {
    /// Says in which part of a larger request the error is.
    pub(crate) fn within(self, part: impl Display) -> Self {
        Self::new(self.kind, format!("{part}: {}", self.message))
    }
}
