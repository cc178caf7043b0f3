//! The one table of broker settings. Flags, config files, `getBrokerConfig`, `updateBrokerConfig`
//! and the reference docs are all fed from it. Keys are RocketMQ's wherever it has one.

mod secret;
pub mod unapplied;
mod value;

use std::collections::BTreeMap;

pub use secret::{InitialUser, Secret, may_be_secret, shown};
pub use value::{DelayLevels, FlushMode, RequestMode};

use crate::{Millis, Name, Permission, names};
use value::Value;

const MIB: u64 = 1024 * 1024;
const HOUR: Millis = 3_600_000;

/// Describes one row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub name: &'static str,
    pub doc: &'static str,
}

/// Given like settings, and fixed once the brokers have started.
pub const NAME_KEYS: [Key; 2] = [
    Key { name: "brokerClusterName", doc: "The cluster's name." },
    Key { name: "brokerName", doc: "The first broker's name. Further ones are `broker-b`, …" },
];

/// Rows of the table that no request can change.
pub const ACCESS_KEYS: [&str; 3] =
    ["authenticationEnabled", "authorizationEnabled", "initAuthenticationUser"];

/// Rows of the table that RocketMQ's broker reads only when it starts.
const START_KEYS: [&str; 8] = [
    "brokerTopicEnable",
    "clusterTopicEnable",
    "defaultTopicQueueNums",
    "enableLmq",
    "messageDelayLevel",
    "msgTraceTopicName",
    "reviveQueueNum",
    "traceTopicEnable",
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    #[error("there is no setting {key:?}{}", nearest.map(|n| format!("; did you mean {n}?")).unwrap_or_default())]
    Unknown { key: String, nearest: Option<&'static str> },
    #[error("{key} must be {expected}, not {value:?}")]
    Invalid { key: &'static str, value: String, expected: &'static str },
}

macro_rules! settings {
    ($(#[doc = $doc:literal] $key:literal => $field:ident: $type:ty = $default:expr;)*) => {
        /// A broker's settings. Where an `Option<bool>` is unset, minimq is lenient and RocketMQ
        /// is not.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Settings {
            $(#[doc = $doc] pub $field: $type,)*
            /// The [`unapplied`] keys that were given another value than their default.
            pub unapplied: BTreeMap<&'static str, &'static str>,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($field: $default,)* unapplied: BTreeMap::new() }
            }
        }

        impl Settings {
            pub const KEYS: &[Key] = &[$(Key { name: $key, doc: $doc.trim_ascii() },)*];

            pub fn set(&mut self, key: &str, value: &str) -> Result<(), SettingError> {
                match key {
                    $($key => self.$field = parse($key, value)?,)*
                    _ => return self.set_unapplied(key, value),
                }
                Ok(())
            }

            /// Every key that has a value and is no secret, as `broker.conf` would write it.
            pub fn entries(&self) -> Vec<(&'static str, String)> {
                let all = [$(($key, self.$field.render()),)*];
                all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
            }
        }
    };
}

settings! {
    /// The host that routes name for the broker, instead of the one that the client dialled.
    "brokerIP1" => advertised_host: Option<String> = None;
    /// The port that routes name for the broker, instead of the one that it listens on.
    "listenPort" => advertised_port: Option<u16> = None;
    /// Whether the broker can be read (4), written (2) or both (6).
    "brokerPermission" => permission: Permission = Permission::READ_WRITE;
    /// Whether a first send creates its topic.
    "autoCreateTopicEnable" => auto_create_topics: bool = true;
    /// Whether a first consumer creates its group.
    "autoCreateSubscriptionGroup" => auto_create_groups: bool = true;
    /// The most queues that an auto-created topic gets. Clients ask for 4.
    "defaultTopicQueueNums" => default_queue_count: u16 = 8;
    /// The largest message body, in bytes.
    "maxMessageSize" => max_message_size: u32 = 4 * MIB as u32;
    /// The delay of each delay level. Retries start at the third.
    "messageDelayLevel" => delay_levels: DelayLevels = DelayLevels::default();
    /// How far ahead a timer message may be due, in seconds.
    "timerMaxDelaySec" => max_timer_seconds: u32 = 3 * 24 * 3600;
    /// Whether timer messages can be recalled. Unset: yes, except under `--strict`.
    "recallMessageEnable" => recall: Option<bool> = None;
    /// Whether SQL92 filters work. Unset: yes, except under `--strict`.
    "enablePropertyFilter" => sql_filters: Option<bool> = None;
    /// Whether the trace topic exists. Unset: yes, except under `--strict`.
    "traceTopicEnable" => trace_topic: Option<bool> = None;
    /// Whether light queues and lite topics can be read. Unset: yes, except under `--strict`.
    "enableLmq" => light_queues: Option<bool> = None;
    /// Whether messages are listed in those. Unset: yes, except under `--strict`.
    "enableMultiDispatch" => multi_dispatch: Option<bool> = None;
    /// Whether `maxLmqConsumeQueueNum` counts.
    "enableLmqQuota" => has_light_quota: bool = false;
    /// The most light queues and lite topics, together.
    "maxLmqConsumeQueueNum" => light_quota: u32 = 20_000;
    /// The most subscriptions to lite topics, of all clients together.
    "maxLiteSubscriptionCount" => max_lite_subscriptions: u32 = 100_000;
    /// No lite topic expires sooner than this after its last message, in milliseconds.
    "minLiteTTl" => min_lite_life: Millis = 15 * 60_000;
    /// The trace topic's name.
    "msgTraceTopicName" => trace_topic_name: Name = names::TRACE_TOPIC.into();
    /// Whether clients are told to trace the messages of this broker.
    "traceOn" => trace_on: bool = true;
    /// The region that messages and traces name.
    "regionId" => region: Name = names::DEFAULT_REGION.into();
    /// Whether the topic with the cluster's name can be read and written.
    "clusterTopicEnable" => cluster_topic: bool = true;
    /// Whether the topic with the broker's name can be read and written.
    "brokerTopicEnable" => broker_topic: bool = true;
    /// The most messages that one read of a queue gives.
    "maxTransferCountOnMessageInMemory" => max_read_messages: u16 = 32;
    /// The most bytes that one read of a queue gives, unless its first message is larger.
    "maxTransferBytesOnMessageInMemory" => max_read_bytes: u32 = 256 * 1024;
    /// Whether lite pull consumers are served.
    "litePullMessageEnable" => lite_pulls: bool = true;
    /// The most messages that a query by key gives.
    "maxMsgsNumBatch" => max_found: u16 = 64;
    /// The most messages that a query by id gives.
    "defaultQueryMaxNum" => max_found_by_id: u16 = 32;
    /// How Java push consumers that let the broker assign their queues read them: `PULL` or `POP`.
    "defaultMessageRequestMode" => request_mode: RequestMode = RequestMode::Pull;
    /// How many neighbours' queues each of those pops too. 0 or less means all.
    "defaultPopShareQueueNum" => shared_pop_queues: i32 = -1;
    /// The percentage of pops that take the messages that have come back before new ones.
    "popFromRetryProbability" => retries_first_percent: u32 = 20;
    /// How many queues the revive topic has. minimq keeps nothing in them.
    "reviveQueueNum" => revive_queues: u16 = 8;
    /// Whether a topic may be declared `MIXED`.
    "enableMixedMessageType" => mixed_topics: bool = false;
    /// Whether transactional messages are refused.
    "rejectTransactionMessage" => reject_transactions: bool = false;
    /// How long a half message waits before its first check, in milliseconds.
    "transactionTimeOut" => transaction_timeout: Millis = 6_000;
    /// The time between two checks of a half message, in milliseconds.
    "transactionCheckInterval" => transaction_check_interval: Millis = 30_000;
    /// How many unanswered checks it takes to give a half message up. Each interval within its `CHECK_IMMUNITY_TIME_IN_SECONDS` counts as one, so by default 450 s leaves none.
    "transactionCheckMax" => max_transaction_checks: u32 = 15;
    /// Whether a group's members are told at once when one joins or leaves.
    "notifyConsumerIdsChangedEnable" => rebalance_notices: bool = true;
    /// Whether the broker resets offsets itself, or tells the consumers to.
    "useServerSideResetOffset" => server_side_reset: bool = true;
    /// How long a client may stay silent before it is dropped, in milliseconds.
    "channelExpiredTimeout" => client_timeout: Millis = 120_000;
    /// How long messages are kept, in hours.
    "fileReservedTime" => retention_hours: u32 = 72;
    /// How many bytes of messages are kept. Unset: 256 MiB in memory, 2 GiB on disk.
    "maxStoreBytes" => retention_bytes: Option<u64> = None;
    /// `SYNC_FLUSH` syncs the log before a send is acknowledged, so that it survives a power cut.
    "flushDiskType" => flush_mode: FlushMode = FlushMode::Async;
    /// `PROM` serves `/metrics` on a port of its own, without a token. It is read at the start.
    "metricsExporterType" => metrics_exporter: Name = "DISABLE".into();
    /// That port.
    "metricsPromExporterPort" => metrics_port: u16 = 5557;
    /// Whether a request must be signed with a user's password.
    "authenticationEnabled" => authentication: bool = false;
    /// Whether a user may do only what its policies allow.
    "authorizationEnabled" => authorization: bool = false;
    /// A super user, created if it is missing: `{"username":"…","password":"…"}`.
    "initAuthenticationUser" => initial_user: Option<InitialUser> = None;
    /// gRPC: the largest body, in bytes. Unset: 4 MiB, or without `--strict` a larger `maxMessageSize`.
    "proxyMaxMessageSize" => grpc_max_body_bytes: Option<u32> = None;
    /// gRPC: the most bytes of a message's properties, tag and keys.
    "maxUserPropertySize" => grpc_max_property_bytes: u32 = 16 * 1024;
    /// gRPC: the most properties of a message.
    "userPropertyMaxNum" => grpc_max_properties: u32 = 128;
    /// gRPC: a message group must have fewer bytes than this. 0 means any number.
    "maxMessageGroupSize" => grpc_message_group_bytes: u32 = 64;
    /// gRPC: the most bytes of a lite topic's name.
    "maxLiteTopicSize" => grpc_lite_topic_bytes: u16 = 64;
    /// gRPC: how far ahead a message may be due, in milliseconds. 0 leaves it to `timerMaxDelaySec`.
    "maxDelayTimeMills" => grpc_max_delay: Millis = 24 * HOUR;
    /// gRPC: how long a half message may put its first check off, in seconds. 0 means any time.
    "maxTransactionRecoverySecond" => grpc_max_check_immunity_seconds: u32 = 3600;
    /// gRPC: how long a transaction that has not been checked can be ended, in milliseconds. Unset: 30 s under `--strict`, and otherwise any time.
    "transactionDataExpireMillis" => grpc_transaction_life: Option<u32> = None;
    /// gRPC: whether a message must be of its topic's type.
    "enableTopicMessageTypeCheck" => grpc_checks_types: bool = true;
    /// gRPC: the shortest invisible time of a receive, in milliseconds.
    "minInvisibleTimeMillsForRecv" => grpc_min_invisible: Millis = 10_000;
    /// gRPC: the longest invisible time, in milliseconds. 0 means any time.
    "maxInvisibleTimeMills" => grpc_max_invisible: Millis = 12 * HOUR;
    /// gRPC: the shortest time that an empty receive waits, in milliseconds.
    "grpcClientConsumerMinLongPollingTimeoutMillis" => grpc_min_wait: Millis = 5_000;
    /// gRPC: the longest time that it waits, which push consumers are told to ask for.
    "grpcClientConsumerMaxLongPollingTimeoutMillis" => grpc_max_wait: Millis = 20_000;
    /// gRPC: how many messages push consumers are told to receive at a time.
    "grpcClientConsumerLongPollingBatchSize" => grpc_receive_batch: u16 = 32;
    /// gRPC: under `--strict`, for how many seconds a topic's route is not looked up again.
    "topicRouteServiceCacheRefreshSeconds" => grpc_route_cache_seconds: u32 = 20;
    /// gRPC: under `--strict`, the same for a group's config.
    "subscriptionGroupConfigCacheRefreshSeconds" => grpc_group_cache_seconds: u32 = 20;
    /// gRPC: a lite consumer with more unacknowledged messages is paused. Unset: 100 under `--strict`, and otherwise never.
    "maxLiteRenewNumPerChannel" => grpc_max_unacked_lite: Option<u32> = None;
    /// gRPC: how often producers are told to try a send.
    "grpcClientProducerMaxAttempts" => grpc_send_attempts: u16 = 3;
    /// gRPC: their first pause between two tries, in milliseconds.
    "grpcClientProducerBackoffInitialMillis" => grpc_first_send_pause: Millis = 10;
    /// gRPC: their longest pause, in milliseconds.
    "grpcClientProducerBackoffMaxMillis" => grpc_max_send_pause: Millis = 1_000;
    /// gRPC: how many times longer each pause is than the last.
    "grpcClientProducerBackoffMultiplier" => grpc_send_pause_factor: u16 = 2;
}

impl Settings {
    fn set_unapplied(&mut self, key: &str, value: &str) -> Result<(), SettingError> {
        let (key, default) = unapplied::find(key).ok_or_else(|| unknown(key))?;
        match value.trim().eq_ignore_ascii_case(default) {
            true => self.unapplied.remove(key),
            false => self.unapplied.insert(key, default),
        };
        Ok(())
    }

    /// Whether RocketMQ would have to be restarted to go from these settings to `changed`, which
    /// differ in `key`.
    pub fn needs_restart(&self, key: &str, changed: &Self) -> bool {
        // The template topic is made at the start, and the switch is also read at each send.
        let needs_template = changed.auto_create_topics && !self.auto_create_topics;
        changed != self && (START_KEYS.contains(&key) || is_of_proxy(key) || needs_template)
    }

    pub fn max_store_bytes(&self, on_disk: bool) -> u64 {
        self.retention_bytes.unwrap_or(if on_disk { 2048 * MIB } else { 256 * MIB })
    }
}

/// Whether RocketMQ has this row of the table in its proxy, and not in its broker.
pub fn is_of_proxy(key: &str) -> bool {
    Settings::KEYS.iter().any(|known| known.name == key && known.doc.starts_with("gRPC:"))
}

fn parse<T: Value>(key: &'static str, value: &str) -> Result<T, SettingError> {
    T::parse(value.trim()).ok_or_else(|| SettingError::Invalid {
        key,
        value: shown(key, value).into(),
        expected: T::EXPECTED,
    })
}

fn unknown(key: &str) -> SettingError {
    let nearest = names::nearest(key, Settings::KEYS.iter().map(|key| key.name));
    SettingError::Unknown { key: key.into(), nearest }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_reads_back_as_it_is_written() {
        let mut settings = Settings::default();
        settings.set("messageDelayLevel", "1s 90s 2h 1d").unwrap();
        settings.set("brokerIP1", "mq.local ").unwrap();
        let mut copy = Settings::default();
        for (key, value) in settings.entries() {
            copy.set(key, &value).unwrap();
        }
        assert_eq!(copy, settings);
        assert_eq!(copy.delay_levels.0, [1_000, 90_000, 7_200_000, 86_400_000]);
    }

    #[test]
    fn a_password_is_never_written_out() {
        let (mut settings, key) = (Settings::default(), "initAuthenticationUser");
        settings.set(key, r#"{"username":"root","password":"s3cret"}"#).unwrap();
        let error = settings.set(key, "root:s3cret").unwrap_err();
        let written = format!("{settings:?} {:?} {error} {error:?}", settings.entries());
        assert!(written.contains("root") && !written.contains("s3cret"), "{written}");
    }

    #[test]
    fn mistakes_are_named() {
        let error = |key, value| Settings::default().set(key, value).unwrap_err().to_string();
        assert!(error("transactionTimeout", "1").ends_with("did you mean transactionTimeOut?"));
        assert_eq!(
            error("autoCreateTopicEnable", "yes"),
            "autoCreateTopicEnable must be true or false, not \"yes\""
        );
    }
}
