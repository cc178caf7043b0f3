//! The settings that the server hands an SDK: the defaults of RocketMQ's proxy, and for a consumer
//! the configuration of its group.

use minimq_model::{GroupConfig, Millis, RetryKind};

use super::consume::{MAX_BATCH, MAX_WAIT};
use crate::schema::{CustomizedBackoff, ExponentialBackoff, Metric, RetryPolicy, Settings, Time};

const SEND_ATTEMPTS: i32 = 3;

pub fn for_producer(mut settings: Settings, max_body_bytes: u32) -> Settings {
    let publishing = settings.publishing.get_or_insert_default();
    publishing.max_body_size = max_body_bytes.try_into().unwrap_or(i32::MAX);
    publishing.validate_message_type = true;
    // The Java and Node producers throw on any other kind of back-off.
    let exponential = Some(exponential(10, 1_000, 2));
    let policy = RetryPolicy { max_attempts: SEND_ATTEMPTS, exponential, customized: None };
    Settings { backoff_policy: Some(policy), metric: Some(Metric { on: false }), ..settings }
}

pub fn for_consumer(mut settings: Settings, group: GroupConfig) -> Settings {
    let subscription = settings.subscription.get_or_insert_default();
    subscription.fifo = Some(group.consume_message_orderly);
    subscription.receive_batch_size = Some(MAX_BATCH);
    subscription.long_polling_timeout = Some(Time::from_millis(MAX_WAIT));

    let max_attempts = group.retry_max_times.saturating_add(1);
    let mut policy = RetryPolicy { max_attempts, exponential: None, customized: None };
    let retry = group.group_retry_policy;
    match retry.kind {
        RetryKind::Exponential => {
            let steps = retry.exponential_retry_policy.unwrap_or_default();
            policy.exponential = Some(exponential(steps.initial, steps.max, steps.multiplier));
        }
        RetryKind::Customized => {
            let steps = retry.customized_retry_policy.unwrap_or_default();
            let next = steps.next.into_iter().map(Time::from_millis).collect();
            policy.customized = Some(CustomizedBackoff { next });
        }
    }
    Settings { backoff_policy: Some(policy), metric: Some(Metric { on: false }), ..settings }
}

fn exponential(initial: Millis, max: Millis, multiplier: i64) -> ExponentialBackoff {
    ExponentialBackoff {
        initial: Some(Time::from_millis(initial)),
        max: Some(Time::from_millis(max)),
        multiplier: multiplier as f32,
    }
}
