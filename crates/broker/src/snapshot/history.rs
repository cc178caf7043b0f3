//! What groups did with the messages of a snapshot, for their timelines.

use std::ops::Range;

use minimq_filter::Filter;
use minimq_model::{Millis, Name};
use serde::{Deserialize, Serialize};

use crate::{Detail, Event, Happening, Subject};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedEvent {
    age_ms: u32,
    group: Name,
    topic: Name,
    queue: u32,
    offsets: Range<u64>,
    what: Happening,
    client: Option<Name>,
    detail: Option<SavedDetail>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedDetail {
    Tags(String),
    Sql(String),
    RetryLimit(i32),
    Reset,
}

impl SavedEvent {
    /// `None` for one about a held record, whose position a load does not keep.
    pub fn of(event: &Event, now: Millis) -> Option<Self> {
        let Subject::Queued { group, topic, queue_id, offsets } = event.subject.clone() else {
            return None;
        };
        let detail = match &event.detail {
            Detail::None => None,
            Detail::Filter(filter) if filter.is_sql() => {
                Some(SavedDetail::Sql(filter.expression().into()))
            }
            Detail::Filter(filter) => Some(SavedDetail::Tags(filter.expression().into())),
            Detail::RetryLimit(limit) => Some(SavedDetail::RetryLimit(*limit)),
            Detail::Reset => Some(SavedDetail::Reset),
        };
        let (age_ms, client) = ((now - event.at).max(0).try_into().ok()?, event.client.clone());
        Some(Self {
            age_ms,
            group,
            topic,
            queue: queue_id,
            offsets,
            what: event.what,
            client,
            detail,
        })
    }

    pub fn restored(&self, now: Millis) -> Event {
        let detail = match &self.detail {
            None => Detail::None,
            Some(SavedDetail::Sql(text)) => Filter::sql(text).map_or(Detail::None, Detail::Filter),
            Some(SavedDetail::Tags(text)) => {
                Filter::tags(text).map_or(Detail::None, Detail::Filter)
            }
            Some(SavedDetail::RetryLimit(limit)) => Detail::RetryLimit(*limit),
            Some(SavedDetail::Reset) => Detail::Reset,
        };
        let subject = Subject::queued(&self.group, &self.topic, self.queue, self.offsets.clone());
        let at = now - Millis::from(self.age_ms);
        Event { at, subject, what: self.what, client: self.client.clone(), detail }
    }
}
