//! Pulls, and the queue locks of ordered consumers.

use std::time::Duration;

use minimq_broker::{PullFilter, PullOutcome, PullRequest, Pulled, TopicQueue};
use minimq_model::Name;
use minimq_remoting::code::reply;
use minimq_remoting::{Command, Language, Reply, record};
use serde::Deserialize;
use serde_json::json;

use super::{Context, name, unless_negative};
use crate::bodies::{self, MessageQueue};
use crate::failure::Result;

// The bits of a pull's `sysFlag`.
const COMMITS: i32 = 1;
const MAY_WAIT: i32 = 2;
const HAS_SUBSCRIPTION: i32 = 4;

const MASTER: i32 = 0;

/// For so long after a notice, a C++ client may be dropping queues, and its pulls are held briefly.
const REBALANCING: Duration = Duration::from_secs(3);
const BRIEF_WAIT: Duration = Duration::from_millis(50);

pub async fn pull(cx: &Context<'_>, request: &Command) -> Result {
    let pulled = match request.language {
        Language::Cpp => pull_around_rebalances(cx, request).await?,
        _ => cx.broker.pull(pull_request(cx, request)?).await?,
    };
    let reply = match pulled.outcome {
        PullOutcome::Found => Reply::ok().body(record::encode_all(&pulled.messages, cx.store_host)),
        PullOutcome::NoMatch => {
            Reply::new(reply::PULL_RETRY_IMMEDIATELY).remark("no message matched the filter")
        }
        PullOutcome::NothingNew => Reply::new(reply::PULL_NOT_FOUND).remark("no new message"),
        PullOutcome::OffsetMoved => Reply::new(reply::PULL_OFFSET_MOVED)
            .remark("the offset is outside the queue, or was reset"),
    };
    Ok(reply
        .field("nextBeginOffset", pulled.next_offset)
        .field("minOffset", pulled.range.min)
        .field("maxOffset", pulled.range.max)
        .field("suggestWhichBrokerId", MASTER))
}

/// Leaves no pull held across a rebalance. A C++ client that gets a queue back waits for its old
/// pull on a thread that also handles replies, and hangs for good once notices fill those threads.
async fn pull_around_rebalances(cx: &Context<'_>, request: &Command) -> Result<Pulled> {
    let mut pull = pull_request(cx, request)?;
    let mut rebalanced = cx.link.rebalanced.subscribe();
    if rebalanced.borrow().is_some_and(|at| at.elapsed() < REBALANCING) {
        pull.wait = pull.wait.min(BRIEF_WAIT);
    }
    tokio::select! {
        biased;
        pulled = cx.broker.pull(pull) => return Ok(pulled?),
        _ = rebalanced.changed() => {}
    }
    let at_once = PullRequest { wait: Duration::ZERO, commit: None, ..pull_request(cx, request)? };
    Ok(cx.broker.pull(at_once).await?)
}

fn pull_request(cx: &Context, request: &Command) -> Result<PullRequest> {
    let fields = &request.fields;
    let sys_flag: i32 = fields.required("sysFlag")?;
    let if_flagged = |bit: i32, field| match sys_flag & bit {
        0 => Ok(None),
        _ => unless_negative::<u64>(request, field),
    };
    let filter = if sys_flag & HAS_SUBSCRIPTION != 0 {
        PullFilter::Given(bodies::filter(fields.get("expressionType"), fields.get("subscription"))?)
    } else {
        PullFilter::Subscribed {
            version: fields.optional("subVersion")?.unwrap_or(0),
            rechecks_tags: request.language == Language::Java
                && fields.get("expressionType") == Some("TAG"),
        }
    };
    Ok(PullRequest {
        group: name(request, "consumerGroup")?,
        topic: name(request, "topic")?,
        queue_id: fields.required("queueId")?,
        offset: fields.required("queueOffset")?,
        max_messages: fields.required("maxMsgNums")?,
        max_bytes: unless_negative(request, "maxMsgBytes")?.filter(|bytes| *bytes > 0),
        filter,
        commit: if_flagged(COMMITS, "commitOffset")?,
        wait: Duration::from_millis(if_flagged(MAY_WAIT, "suspendTimeoutMillis")?.unwrap_or(0)),
        peer: Some(cx.peer.clone()),
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Locks {
    pub consumer_group: Name,
    client_id: Name,
    pub mq_set: Option<Vec<MessageQueue>>,
}

impl Locks {
    fn queues(&self) -> Vec<TopicQueue> {
        let convert = |queue: &MessageQueue| {
            Some(TopicQueue {
                topic: queue.topic.clone(),
                queue_id: queue.queue_id.try_into().ok()?,
            })
        };
        self.mq_set.iter().flatten().filter_map(convert).collect()
    }
}

pub fn lock(cx: &Context, request: &Command) -> Result {
    let locks: Locks = request.json()?;
    let held = cx.broker.lock(&locks.consumer_group, &locks.client_id, cx.peer.id, locks.queues());
    let held: Vec<_> = held.iter().map(|queue| cx.queue(&queue.topic, queue.queue_id)).collect();
    Ok(Reply::ok().json(&json!({"lockOKMQSet": held})))
}

pub fn unlock(cx: &Context, request: &Command) -> Result {
    let locks: Locks = request.json()?;
    cx.broker.unlock(&locks.consumer_group, &locks.client_id, &locks.queues());
    Ok(Reply::ok())
}
