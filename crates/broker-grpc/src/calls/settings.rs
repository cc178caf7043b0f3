//! The settings that the server hands an SDK: those of RocketMQ's proxy, and for a consumer
//! the configuration of its group.

use minimq_model::{GroupConfig, Millis, RetryKind};

use super::call::Call;
use crate::schema::{CustomizedBackoff, ExponentialBackoff, Metric, RetryPolicy, Settings, Time};

pub fn for_producer(call: &Call, mut settings: Settings) -> Settings {
    let publishing = settings.publishing.get_or_insert_default();
    publishing.max_body_size = call.limits().body_bytes.try_into().unwrap_or(i32::MAX);
    publishing.validate_message_type = call.setting(|proxy| proxy.grpc_checks_types);
    let policy = call.setting(|proxy| RetryPolicy {
        max_attempts: proxy.grpc_send_attempts.into(),
        // The Java and Node producers throw on any other kind of back-off.
        exponential: Some(exponential(
            proxy.grpc_first_send_pause,
            proxy.grpc_max_send_pause,
            proxy.grpc_send_pause_factor.into(),
        )),
        customized: None,
    });
    Settings { backoff_policy: Some(policy), metric: Some(Metric { on: false }), ..settings }
}

pub fn for_consumer(call: &Call, mut settings: Settings, group: GroupConfig) -> Settings {
    let subscription = settings.subscription.get_or_insert_default();
    subscription.fifo = Some(group.consume_message_orderly);
    subscription.receive_batch_size = Some(call.setting(|proxy| proxy.grpc_receive_batch).into());
    subscription.long_polling_timeout =
        Some(Time::from_millis(call.setting(|proxy| proxy.grpc_max_wait)));
    subscription.lite_subscription_quota = Some(group.lite_quota().try_into().unwrap_or(i32::MAX));
    subscription.max_lite_topic_size =
        Some(call.setting(|proxy| proxy.grpc_lite_topic_bytes).into());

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
