//! A message that is in no queue: a timer or a half message. The answer holds for every group.

use minimq_broker::PendingKind;
use minimq_model::{Millis, properties as key};

use super::case::{Case, Place, Record};
use super::{pending, stuck};
use crate::types::{Reason, Verdict};
use crate::words::{advance, count, quote, span};

pub(super) fn verdict(case: &Case, record: &Record) -> Verdict {
    let properties = &record.stored.message.properties;
    match &record.place {
        Place::Held(held) => {
            let left = held.due_at - case.now;
            match held.kind {
                PendingKind::Transaction { checks } => open_transaction(record, checks, left),
                PendingKind::Timer => {
                    pending(Reason::Delayed, format!("It is delayed, and due in {}.", span(left)))
                        .with_fix(format!("Wait, or skip ahead with {}.", advance(left)))
                }
            }
        }
        Place::Abandoned => {
            let checks = count(properties.parsed(key::CHECK_TIMES).unwrap_or(0), "check");
            let text = format!("Its transaction was given up, as {checks} brought no decision.");
            let fix = "Keep a producer of its group running, with a checker that answers commit \
                       or rollback.";
            stuck(Reason::RolledBack, text, fix)
        }
        _ if properties.is_true(key::TRANSACTION) && record.stored.released_from.is_none() => {
            stuck(
                Reason::RolledBack,
                "Its producer rolled the transaction back, so no group will get it.",
                "If that was not meant, see what the local transaction and the checker return.",
            )
        }
        _ => stuck(
            Reason::Recalled,
            "It was recalled before it was due, so no group will get it.",
            "If that was not meant, send it again.",
        ),
    }
}

fn open_transaction(record: &Record, checks: u32, left: Millis) -> Verdict {
    let group = record.stored.message.properties.get(key::PRODUCER_GROUP).unwrap_or_default();
    let (limit, has_producer) = record.broker.inspect(|state| {
        (state.settings.max_transaction_checks, state.producers(group).next().is_some())
    });
    let next = match checks < limit {
        true => format!("Check {} of {limit} is due", checks + 1),
        false => "It has had all its checks, and is given up".into(),
    };
    let text = format!(
        "Its transaction is open: the producer has neither committed nor rolled back. {next} in {}.",
        span(left)
    );
    pending(Reason::TransactionOpen, text).with_fix(match has_producer {
        true if checks < limit => {
            format!("Commit it, or have the producer asked now with {}.", advance(left))
        }
        true => "Commit it.".into(),
        false => format!("Start a producer of group {}: none is there to be asked.", quote(group)),
    })
}
