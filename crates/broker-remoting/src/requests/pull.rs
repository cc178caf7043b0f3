//! Pulls, and the queue locks of ordered consumers.

use std::collections::BTreeMap;
use std::time::Duration;

use minimq_broker::{
    Error, Filter, Forbidden, Leniency, PullFilter, PullOutcome, PullRequest, Pulled, TopicQueue,
};
use minimq_model::{Name, Permission, Settings};
use minimq_remoting::code::{reply, request};
use minimq_remoting::{Command, Language, Refusal, Reply, record};
use serde::Deserialize;
use serde_json::json;

use super::{Context, name, topic_or_lite, unless_negative};
use crate::bodies::{self, MessageQueue};
use crate::failure::{Failure, Result, saying};

// The bits of a pull's `sysFlag`.
const COMMITS: i32 = 1;
const MAY_WAIT: i32 = 2;
const HAS_SUBSCRIPTION: i32 = 4;

const MASTER: i32 = 0;
const MOVED: i32 = reply::PULL_OFFSET_MOVED;

/// For so long after a notice, a C++ client may be dropping queues, and its pulls are held briefly.
const REBALANCING: Duration = Duration::from_secs(3);
const BRIEF_WAIT: Duration = Duration::from_millis(50);

pub async fn pull(cx: &Context<'_>, request: &Command) -> Result {
    // A broker that is closed for reading says so first.
    let refuses_lite = |it: &Settings| !it.lite_pulls && it.permission.allows(Permission::READ);
    if request.code == request::LITE_PULL_MESSAGE && refuses_lite(&cx.broker.settings()) {
        let remark = "the broker for lite pull consumer is forbidden; see litePullMessageEnable";
        return Err(Refusal::new(reply::NO_PERMISSION, remark).field("forbiddenType", 1).into());
    }
    let pulled = match request.language {
        Language::Cpp if cx.broker.offers(Leniency::EarlyRebalance) => {
            pull_around_rebalances(cx, request).await
        }
        _ => async { Ok(cx.broker.pull(pull_request(cx, request)?).await?) }.await,
    };
    let pulled = pulled.map_err(|failure| refusal(cx, request, failure))?;
    let (range, asked) = (pulled.range, request.fields.required::<i64>("queueOffset")?);
    let (code, status) = match pulled.outcome {
        PullOutcome::Found => (reply::SUCCESS, "FOUND"),
        PullOutcome::NoMatch => (reply::PULL_RETRY_IMMEDIATELY, "NO_MATCHED_MESSAGE"),
        PullOutcome::NothingNew if range.max == 0 => (reply::PULL_NOT_FOUND, "NO_MESSAGE_IN_QUEUE"),
        PullOutcome::NothingNew => (reply::PULL_NOT_FOUND, "OFFSET_OVERFLOW_ONE"),
        PullOutcome::OffsetReset => (MOVED, "OFFSET_RESET"),
        PullOutcome::OffsetMoved => match u64::try_from(asked) {
            _ if range.max == 0 => (MOVED, "NO_MESSAGE_IN_QUEUE"),
            Ok(asked) if asked > range.max => (MOVED, "OFFSET_OVERFLOW_BADLY"),
            _ => (MOVED, "OFFSET_TOO_SMALL"),
        },
    };
    let (topic, group) = (request.fields.text("topic")?, request.fields.text("consumerGroup")?);
    let (topic_flag, group_flag) = cx.broker.sys_flags(topic, group);
    Ok(Reply::new(code)
        .remark(status)
        .field("nextBeginOffset", pulled.next_offset)
        .field("minOffset", range.min)
        .field("maxOffset", range.max)
        .field("suggestWhichBrokerId", MASTER)
        .field("topicSysFlag", topic_flag.unwrap_or(0))
        .field("groupSysFlag", group_flag.unwrap_or(0))
        .body(record::encode_all(&pulled.messages, cx.store_host)))
}

/// A pull that is forbidden also says by whom, as a number.
fn refusal(cx: &Context, request: &Command, failure: Failure) -> Failure {
    let group = request.fields.get("consumerGroup").unwrap_or_default();
    let kind = match &failure {
        Failure::Broker(Error::Forbidden(Forbidden::BrokerRead)) => 1,
        Failure::Broker(Error::Forbidden(Forbidden::GroupDisabled(_))) => 2,
        Failure::Broker(Error::Forbidden(Forbidden::TopicRead(_))) => 3,
        Failure::Broker(Error::Forbidden(Forbidden::Broadcast(_))) => 4,
        Failure::Broker(Error::Forbidden(Forbidden::Subscription { .. })) => 5,
        Failure::Broker(Error::SubscriptionMissing { .. })
            if cx.broker.online_group(group).is_none() =>
        {
            return failure.amend(saying("the consumer's group info not exist"));
        }
        _ => return failure,
    };
    let failure = failure.amend(|refusal| refusal.field("forbiddenType", kind));
    match kind {
        1 | 3 => failure.amend(saying("pulling message is forbidden")),
        _ => failure,
    }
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
    cx.broker.lenient(Leniency::EarlyRebalance, &name(request, "consumerGroup")?);
    let at_once = PullRequest { wait: Duration::ZERO, commit: None, ..pull_request(cx, request)? };
    Ok(cx.broker.pull(at_once).await?)
}

/// The filter of a pull or a pop. RocketMQ matches no tag if its type is there, but empty.
pub fn reader_filter(
    cx: &Context,
    request: &Command,
    type_field: &str,
    expression: Option<&str>,
) -> Result<Filter> {
    let kind = request.fields.get(type_field);
    if kind == Some("")
        && expression != Some("*")
        && !cx.broker.lenient(Leniency::IncompleteHeaders, &type_field.into())
    {
        let remark = format!("parse the consumer's subscription failed: {type_field} is empty");
        return Err(Failure::new(reply::SUBSCRIPTION_PARSE_FAILED, remark));
    }
    bodies::filter(kind, expression)
}

fn pull_request(cx: &Context, request: &Command) -> Result<PullRequest> {
    let fields = &request.fields;
    let sys_flag: i32 = fields.required("sysFlag")?;
    let if_flagged = |bit: i32, field| match sys_flag & bit {
        0 => Ok(None),
        _ => unless_negative::<u64>(request, field),
    };
    let (group, topic) = (name(request, "consumerGroup")?, topic_or_lite(request)?);
    let queue_id: i64 = fields.required("queueId")?;
    let queue_id = u32::try_from(queue_id)
        .map_err(|_| Refusal::invalid(format!("queueId[{queue_id}] is illegal")))?;
    let queue_id = cx.physical(request, &topic, queue_id)?;
    let filter = if sys_flag & HAS_SUBSCRIPTION != 0 {
        let kind = fields.get("expressionType");
        let filter = reader_filter(cx, request, "expressionType", fields.get("subscription"));
        PullFilter::Given(filter.or_else(|failure| {
            cx.broker.check_pull(&group, &topic, queue_id)?;
            if kind == Some("SQL92") {
                cx.broker.check_sql_filters()?;
            }
            Err(failure)
        })?)
    } else {
        PullFilter::Subscribed {
            version: fields.optional("subVersion")?.unwrap_or(0),
            rechecks_tags: request.language == Language::Java
                && fields.get("expressionType") == Some("TAG"),
        }
    };
    Ok(PullRequest {
        group,
        topic,
        queue_id,
        offset: fields.required("queueOffset")?,
        max_messages: fields.required("maxMsgNums")?,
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
    /// Each as the client names it, and as the broker does.
    fn queues(&self, cx: &Context, request: &Command) -> BTreeMap<TopicQueue, &MessageQueue> {
        let own = |queue: &MessageQueue| {
            let queue_id =
                cx.physical(request, &queue.topic, queue.queue_id.try_into().ok()?).ok()?;
            Some(TopicQueue { topic: queue.topic.clone(), queue_id })
        };
        self.mq_set.iter().flatten().filter_map(|queue| Some((own(queue)?, queue))).collect()
    }
}

pub fn lock(cx: &Context, request: &Command) -> Result {
    let locks: Locks = request.json()?;
    let queues = locks.queues(cx, request);
    let wanted = queues.keys().cloned().collect();
    let held = cx.broker.lock(&locks.consumer_group, &locks.client_id, cx.peer.id, wanted);
    let held = Vec::from_iter(held.iter().filter_map(|queue| queues.get(queue)));
    Ok(Reply::ok().json(&json!({"lockOKMQSet": held})))
}

pub fn unlock(cx: &Context, request: &Command) -> Result {
    let locks: Locks = request.json()?;
    let queues = Vec::from_iter(locks.queues(cx, request).into_keys());
    cx.broker.unlock(&locks.consumer_group, &locks.client_id, &queues);
    Ok(Reply::ok())
}
