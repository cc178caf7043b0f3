//! The one list of ways in which minimq departs from RocketMQ. Each use is recorded, and strict
//! mode turns them all off.

use std::collections::BTreeSet;

use minimq_model::Name;
use minimq_text::text;

use crate::State;

/// Beyond this many uses nothing more is recorded.
const MAX_RECORDED: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leniency {
    TopicOnRouteQuery,
    ConsumerBeforeTopic,
    AnyMessageType,
    SqlFilters,
    Recall,
    Trace,
    LightQueues,
    LiteGroup,
    LargeGrpcBodies,
    SettingsWithoutRestart,
    IncompleteHeaders,
    BatchReceipts,
    StartOfEmptyQueue,
    EarlyRebalance,
    EarlyUnlock,
    PullAwaitsHeartbeat,
    PromptTransactionCheck,
    ReplyBeforeHeartbeat,
    ShortPushPolls,
    ExactTimers,
    FirstVerdictCounts,
    AbandonedTopic,
    RoomForProperties,
    SeparateRetries,
    PlainBodies,
    OldStatistic,
    LateVerdicts,
    CleanDeletion,
    ResetBeatsCommit,
    FreshProxy,
    EarlyRelease,
    CallsWithoutSettings,
    UnpausedLite,
    SeparateRenewals,
    LightDeadLetters,
}

impl Leniency {
    /// What `minimq doctor` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::TopicOnRouteQuery => "topic_on_route_query",
            Self::ConsumerBeforeTopic => "consumer_before_topic",
            Self::AnyMessageType => "any_message_type",
            Self::SqlFilters => "sql_filters",
            Self::Recall => "recall",
            Self::Trace => "trace",
            Self::LightQueues => "light_queues",
            Self::LiteGroup => "lite_group",
            Self::LargeGrpcBodies => "large_grpc_bodies",
            Self::SettingsWithoutRestart => "settings_without_restart",
            Self::StartOfEmptyQueue => "start_of_empty_queue",
            Self::EarlyRebalance => "early_rebalance",
            Self::EarlyUnlock => "early_unlock",
            Self::PullAwaitsHeartbeat => "pull_awaits_heartbeat",
            Self::PromptTransactionCheck => "prompt_transaction_check",
            Self::ReplyBeforeHeartbeat => "reply_before_heartbeat",
            Self::ShortPushPolls => "short_push_polls",
            Self::IncompleteHeaders => "incomplete_headers",
            Self::BatchReceipts => "batch_receipts",
            Self::ExactTimers => "exact_timers",
            Self::FirstVerdictCounts => "first_verdict_counts",
            Self::AbandonedTopic => "abandoned_topic",
            Self::RoomForProperties => "room_for_properties",
            Self::SeparateRetries => "separate_retries",
            Self::PlainBodies => "plain_bodies",
            Self::OldStatistic => "old_statistic",
            Self::LateVerdicts => "late_verdicts",
            Self::CleanDeletion => "clean_deletion",
            Self::ResetBeatsCommit => "reset_beats_commit",
            Self::FreshProxy => "fresh_proxy",
            Self::EarlyRelease => "early_release",
            Self::CallsWithoutSettings => "calls_without_settings",
            Self::UnpausedLite => "unpaused_lite",
            Self::SeparateRenewals => "separate_renewals",
            Self::LightDeadLetters => "light_dead_letters",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::TopicOnRouteQuery => text!("a gRPC client's route query creates a missing topic"),
            Self::ConsumerBeforeTopic => {
                text!(
                    "a consumer gets a route for a topic that does not exist yet, and its pulls wait for it"
                )
            }
            Self::AnyMessageType => {
                text!("a topic without a declared message type accepts every type over gRPC")
            }
            Self::SqlFilters => text!("SQL92 filters work without enablePropertyFilter=true"),
            Self::Recall => text!("recall works without recallMessageEnable=true"),
            Self::Trace => text!("the trace topic exists without traceTopicEnable=true"),
            Self::LightQueues => {
                text!("light queues and lite topics work without enableLmq and enableMultiDispatch")
            }
            Self::LiteGroup => text!("a lite consumer binds its group to its parent topic"),
            Self::LargeGrpcBodies => {
                text!(
                    "a gRPC body may be as large as the broker's maxMessageSize, without the same key in rmq-proxy.json"
                )
            }
            Self::SettingsWithoutRestart => {
                text!(
                    "updateBrokerConfig applies a key at once that RocketMQ reads only when it starts"
                )
            }
            Self::IncompleteHeaders => {
                text!("a request is served that lacks a mandatory header field")
            }
            Self::BatchReceipts => text!("a gRPC batch gets a receipt for each of its messages"),
            Self::ExactTimers => {
                text!("a timer message comes at its millisecond, not up to a second early")
            }
            Self::FirstVerdictCounts => {
                text!("a commit that follows a commit or a rollback does not deliver the message")
            }
            Self::AbandonedTopic => {
                text!("TRANS_CHECK_MAX_TIME_TOPIC exists before a transaction has been given up")
            }
            Self::RoomForProperties => text!(
                "a message whose properties nearly fill 32 KiB is stored and retried without some of the broker's own"
            ),
            Self::SeparateRetries => {
                text!("groups and topics whose names join alike keep their redeliveries apart")
            }
            Self::PlainBodies => text!("a gRPC consumer gets a body decompressed that is not gzip"),
            Self::OldStatistic => {
                text!("a broker also reports getTransferredTps under its name of version 4")
            }
            Self::CleanDeletion => text!(
                "a deleted topic or group leaves no timers, half messages or popped messages behind, and stays deleted"
            ),
            Self::ResetBeatsCommit => {
                text!(
                    "a reset frees an ordered queue at once, and the pull that learns of it commits nothing"
                )
            }
            Self::FreshProxy => text!(
                "gRPC clients see a change of a topic or group at once, not some twenty seconds later"
            ),
            Self::EarlyRelease => text!(
                "the messages of a gRPC push consumer that has died come back after a second, not two minutes"
            ),
            Self::CallsWithoutSettings => {
                text!("a gRPC call is served before its client's settings, or after its goodbye")
            }
            Self::SeparateRenewals => {
                text!(
                    "a gRPC push consumer that has a message twice answers each delivery by itself"
                )
            }
            Self::LightDeadLetters => text!(
                "the dead letter of a light queue's first message does not come back there in place of the next message"
            ),
            Self::UnpausedLite => {
                text!("a lite consumer is not paused at a hundred unacknowledged messages")
            }
            Self::LateVerdicts => {
                text!("a gRPC producer may end a transaction that the proxy would have forgotten")
            }
            Self::StartOfEmptyQueue => {
                text!(
                    "a new push consumer of an empty queue is told its start, so that it cannot skip a message sent meanwhile"
                )
            }
            Self::EarlyRebalance => {
                text!(
                    "consumers are told to rebalance when their topic appears, a queue is unlocked or their offset moved"
                )
            }
            Self::EarlyUnlock => {
                text!(
                    "the queue locks of a client are freed when it disconnects, not a minute later"
                )
            }
            Self::PullAwaitsHeartbeat => {
                text!(
                    "a pull that overtakes its heartbeat waits for it, or leaves the tags to its client, instead of failing"
                )
            }
            Self::ShortPushPolls => {
                text!(
                    "a gRPC push consumer's empty poll ends after a second, so that closing it does not take twenty"
                )
            }
            Self::PromptTransactionCheck => {
                text!("a half message is checked when it is due, not at the next scan")
            }
            Self::ReplyBeforeHeartbeat => {
                text!(
                    "a reply reaches a requester that no heartbeat has registered, such as a new Go client"
                )
            }
        }
    }

    /// What makes RocketMQ behave alike for `subject`, the topic, group or key of a use. `None`
    /// where only a wait or a race was removed. Names need no quoting but for `|`.
    pub fn remedy(self, cluster: &str, subject: &str) -> Option<String> {
        let mqadmin =
            |command: &str, rest| Some(format!("`mqadmin {command} -c '{cluster}' {rest}`"));
        let setting = |key| mqadmin("updateBrokerConfig", format!("-k {key} -v true"));
        match self {
            Self::TopicOnRouteQuery | Self::ConsumerBeforeTopic => {
                mqadmin("updateTopic", format!("-t '{subject}'"))
            }
            Self::AnyMessageType => {
                let (topic, kind) = subject.split_once(' ')?;
                mqadmin("updateTopic", format!("-t '{topic}' -a +message.type={kind}"))
            }
            Self::SqlFilters => setting("enablePropertyFilter"),
            Self::Recall => setting("recallMessageEnable"),
            Self::Trace => {
                setting("traceTopicEnable").map(|advice| advice + text!(" and a restart"))
            }
            Self::LightQueues => Some(
                text!("enableLmq=true and enableMultiDispatch=true in broker.conf, and a restart")
                    .into(),
            ),
            Self::LiteGroup => {
                let (group, parent) = subject.split_once(' ')?;
                mqadmin(
                    "updateSubGroup",
                    format!("-g '{group}' -o true --attributes '+lite.bind.topic={parent}'"),
                )
            }
            Self::LargeGrpcBodies => {
                Some(text!("a larger maxMessageSize in rmq-proxy.json").into())
            }
            Self::SettingsWithoutRestart => {
                Some(text!("{subject} in its config file, and a restart"))
            }
            Self::IncompleteHeaders => Some(text!("a client that sends the field {subject}")),
            Self::BatchReceipts => {
                Some(text!("a client that takes one receipt for a whole batch").into())
            }
            Self::AbandonedTopic => {
                Some(text!("a consumer that can start without that topic").into())
            }
            Self::RoomForProperties => Some(text!("smaller properties in {subject}")),
            Self::SeparateRetries => {
                Some(text!("another name for group {subject}, or enableRetryTopicV2=true"))
            }
            Self::PlainBodies => Some(text!(
                "producers of {subject} that do not compress, or an SDK that reads what is wrongly labelled gzip"
            )),
            Self::LightDeadLetters => {
                Some(text!("consumers that make no dead letter of the first message of {subject}"))
            }
            Self::OldStatistic => Some(text!("admin tools of version 5").into()),
            Self::LateVerdicts => {
                Some(text!("a larger transactionDataExpireMillis in rmq-proxy.json").into())
            }
            Self::StartOfEmptyQueue
            | Self::CleanDeletion
            | Self::ResetBeatsCommit
            | Self::FreshProxy
            | Self::EarlyRelease
            | Self::CallsWithoutSettings
            | Self::UnpausedLite
            | Self::SeparateRenewals
            | Self::ExactTimers
            | Self::FirstVerdictCounts
            | Self::EarlyRebalance
            | Self::EarlyUnlock
            | Self::PullAwaitsHeartbeat
            | Self::ShortPushPolls
            | Self::PromptTransactionCheck
            | Self::ReplyBeforeHeartbeat => None,
        }
    }
}

pub(crate) type LeniencyLog = BTreeSet<(Leniency, Name)>;

impl State {
    /// Whether the leniency may be used. If so, the use is recorded.
    pub(crate) fn lenient(&mut self, leniency: Leniency, subject: &Name) -> bool {
        if self.strict {
            return false;
        }
        self.effects.novelty |= self.leniencies.len() < MAX_RECORDED
            && self.leniencies.insert((leniency, subject.clone()));
        true
    }

    /// Whether a feature is on that RocketMQ has off by default.
    pub(crate) fn enabled(&mut self, setting: Option<bool>, leniency: Leniency) -> bool {
        setting.unwrap_or_else(|| self.lenient(leniency, &self.cluster.clone()))
    }
}
