//! A message's records and events, as one list in order of time.

use minimq_broker::{Case, Detail, Event, Exemplar, Happening, Place};
use minimq_model::properties as key;
use minimq_text::text;

use crate::types::{Step, StepEvent};
use crate::words::client;

const MAX_STEPS: usize = 500;

pub(super) fn steps(
    case: &Case,
    trouble: impl Iterator<Item = Step>,
    only: Option<&str>,
) -> Vec<Step> {
    let mut steps = Vec::new();
    for record in &case.records {
        steps.extend(stored(case, record));
        steps.extend(record.events.iter().map(happened));
    }
    steps.extend(trouble);
    steps.retain(|step| only.is_none() || step.group.is_none() || step.group.as_deref() == only);
    // Stable, so that what happened within a millisecond keeps its order.
    steps.sort_by_key(|step| step.at);
    if steps.len() > MAX_STEPS {
        steps.drain(MAX_STEPS / 2..steps.len() - MAX_STEPS / 2);
    }
    steps
}

/// `None` for a copy that an event tells of.
fn stored(case: &Case, record: &Exemplar) -> Option<Step> {
    let (stored, message) = (&record.stored, &record.stored.message);
    let group = record.owner().map(String::from);
    let has_event = |what| {
        let mut events = case.records.iter().flat_map(|record| &record.events);
        events.any(|it| {
            it.what == what
                && it.at == stored.stored_at
                && it.subject.group().map(|group| &**group) == record.owner()
        })
    };
    let mut events = case.records.iter().flat_map(|record| &record.events);
    let was_resent = events.any(|event| event.what == Happening::Resent);
    let (broker, queue, offset) = (&record.broker, stored.queue_id, stored.queue_offset);
    let is_transactional = message.properties.is_true(key::TRANSACTION);
    let place = match record.place {
        Place::Queued => text!("in queue {queue} on {broker}, at offset {offset}"),
        _ if is_transactional && stored.released_from.is_none() => {
            text!("on {broker} as a half message")
        }
        _ => text!("on {broker} with a timer"),
    };
    let (event, text) = match (&group, stored.released_from) {
        _ if matches!(record.place, Place::Abandoned) => {
            (StepEvent::RolledBack, text!("given up after its last check").into())
        }
        _ if record.is_dead_letter() && has_event(Happening::DeadLettered) => return None,
        _ if record.is_dead_letter() => {
            (StepEvent::DeadLettered, text!("became a dead letter").into())
        }
        (Some(_), Some(_)) => {
            (StepEvent::Released, text!("retry {} came due", message.reconsume_times))
        }
        (Some(_), None) if message.reconsume_times == 0 && was_resent => return None,
        (Some(_), None) if message.reconsume_times == 0 => {
            (StepEvent::Resent, text!("resent to the group").into())
        }
        (Some(_), None) if has_event(Happening::Retried) => return None,
        (Some(_), None) => (StepEvent::Retried, text!("sent again to the group").into()),
        (None, Some(_)) if is_transactional => {
            (StepEvent::Released, text!("committed, and stored {place}"))
        }
        (None, Some(_)) => (StepEvent::Released, text!("came due, and was stored {place}")),
        (None, None) => (StepEvent::Stored, text!("stored {place}")),
    };
    let client = (event == StepEvent::Stored).then(|| message.born_host.to_string());
    Some(Step { at: stored.stored_at, event, group, client, text })
}

fn happened(event: &Event) -> Step {
    let who = client(event.client.as_ref());
    let by = if event.client.is_some() { text!(" by {who}") } else { String::new() };
    let (kind, text) = match (event.what, &event.detail) {
        (Happening::FilteredOut, Detail::Filter(filter)) => {
            (StepEvent::FilteredOut, text!("rejected by the filter {:?}", filter.expression()))
        }
        (Happening::FilteredOut, _) => {
            (StepEvent::FilteredOut, text!("rejected by the filter").into())
        }
        (Happening::Delivered, _) => (StepEvent::Delivered, text!("delivered to {who}")),
        (Happening::Acknowledged, _) => (StepEvent::Acknowledged, text!("acknowledged{by}")),
        (Happening::Committed, _) => {
            (StepEvent::Committed, text!("the group's offset passed it").into())
        }
        (Happening::Reported, _) => (StepEvent::Acknowledged, text!("reported as done{by}")),
        (Happening::Skipped, Detail::Reset) => {
            (StepEvent::Skipped, text!("the group's offset was reset past it").into())
        }
        (Happening::Skipped, _) => (StepEvent::Skipped, text!("the group started after it").into()),
        (Happening::Retried, _) => (StepEvent::Retried, text!("handed back for a retry{by}")),
        (Happening::DeadLettered, _) => {
            (StepEvent::DeadLettered, text!("became a dead letter").into())
        }
        (Happening::Resent, _) => (StepEvent::Resent, text!("resent to the group").into()),
        (Happening::Checked, _) => (StepEvent::Checked, text!("{who} was asked for a decision")),
        (Happening::RolledBack, _) => (StepEvent::RolledBack, text!("rolled back").into()),
        (Happening::Recalled, _) => (StepEvent::Recalled, text!("recalled").into()),
    };
    Step {
        at: event.at,
        event: kind,
        group: event.subject.group().map(|group| group.to_string()),
        client: event.client.as_deref().map(String::from),
        text,
    }
}
