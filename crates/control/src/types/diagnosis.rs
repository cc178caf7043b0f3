//! Why a message did or did not arrive, and what will bite in production.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Message;

/// Which messages to explain. Give `id`, `key` or both: a message that has either is explained.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct Why {
    /// The id that the producer gave.
    pub id: Option<String>,
    /// One of the message's keys.
    pub key: Option<String>,
    /// Answer for this group alone, even if it does not subscribe. Where a key is in several
    /// topics, those that the group reads are preferred.
    pub group: Option<String>,
}

impl Why {
    pub fn id(id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..Self::default() }
    }

    pub fn key(key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..Self::default() }
    }

    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Answer {
    /// The newest ten, newest first.
    pub messages: Vec<Explanation>,
    /// Whether older messages match too.
    pub more: bool,
    /// Why there is no such message, if there is none.
    pub missing: Option<Verdict>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Explanation {
    /// As it was sent, with the first KiB of its body.
    pub message: Message,
    /// Oldest first, across its retries. Of a long one, the start and the end.
    pub timeline: Vec<Step>,
    /// One for each group, or one without a group that holds for all.
    pub verdicts: Vec<Verdict>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Step {
    /// In milliseconds since the Unix epoch.
    pub at: i64,
    pub event: StepEvent,
    pub group: Option<String>,
    /// A client id, or for `stored` the producer's address.
    pub client: Option<String>,
    /// For people.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepEvent {
    Stored,
    /// Its timer fired, or its transaction was committed.
    Released,
    Checked,
    RolledBack,
    Recalled,
    FilteredOut,
    Skipped,
    Delivered,
    Retried,
    DeadLettered,
    /// The group's offset moved past it.
    Committed,
    Acknowledged,
    /// A fault struck it, of chaos or narrowed to it.
    Trouble,
    /// Its dead letter was given to the group again.
    Resent,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Verdict {
    pub group: Option<String>,
    pub reason: Reason,
    pub outlook: Outlook,
    /// A sentence or two.
    pub text: String,
    /// What to do about it. Commands are between backquotes.
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    NotFound,
    /// There is no such message, and retention has removed some.
    AgedOut,
    Delayed,
    Recalled,
    TransactionOpen,
    RolledBack,
    NoSubscriber,
    NotSubscribed,
    FilteredOut,
    /// The group started after it, or its offset was moved past it.
    Skipped,
    BrokerStopped,
    TopicDisabled,
    GroupDisabled,
    GroupOffline,
    /// An injected fault strikes the group's reads.
    Fault,
    QueueLocked,
    /// An earlier message of its ordered queue is not finished, or it was out when its group became
    /// ordered.
    Blocked,
    /// Its turn has not come, or nobody reads its queue.
    Waiting,
    /// A client has it, and has not answered.
    InFlight,
    Retrying,
    DeadLetter,
    /// A broadcast consumer got it, and its listener has returned.
    Delivered,
    /// It was delivered and the group's offset has passed it, which is all that a pulling
    /// consumer reports.
    Committed,
    Acknowledged,
    /// Nothing shows whether a consumer has finished it.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outlook {
    Arrived,
    /// It is on its way.
    Pending,
    /// It will not arrive unless something changes.
    Stuck,
    Unknown,
}

/// Something that will bite in production.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Finding {
    /// Such as `different_subscriptions`. The troubleshooting guide lists them.
    pub check: String,
    pub severity: Severity,
    /// The topic, group, client or cluster that it is about.
    pub subject: String,
    pub text: String,
    /// What to do about it. Commands are between backquotes.
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    Warning,
    /// RocketMQ does the same, only later.
    Note,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.group.iter().try_for_each(|group| write!(f, "{group}: "))?;
        f.write_str(&self.text)?;
        self.fix.iter().try_for_each(|fix| write!(f, " {fix}"))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.fix.iter().try_for_each(|fix| write!(f, " {fix}"))
    }
}
