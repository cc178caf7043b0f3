//! `updateSubGroup`, `deleteSubGroup` and `setConsumeMode`.

use clap::{ArgAction::Set, Args};
use minimq_model::{GroupConfig, RetryKind, RetryPolicy, names};
use minimq_remoting::code::request::*;
use minimq_remoting::{Command, json};

use super::{Target, attributes, complain, number, topics};
use crate::java::{self, boolean, say, trimmed};
use crate::{Admin, Error, Result};

/// Create or change a consumer group
#[derive(Args)]
#[command(rename_all = "camelCase")]
pub struct Update {
    #[command(flatten)]
    target: Target,
    #[arg(short, long, value_parser = trimmed)]
    group_name: String,
    #[arg(short = 's', long, action = Set, value_parser = boolean, default_value = "true")]
    consume_enable: bool,
    #[arg(short = 'm', long, action = Set, value_parser = boolean, default_value = "false")]
    consume_from_min_enable: bool,
    #[arg(short = 'd', long, action = Set, value_parser = boolean, default_value = "false")]
    consume_broadcast_enable: bool,
    #[arg(short = 'o', long, action = Set, value_parser = boolean, default_value = "false")]
    consume_message_orderly: bool,
    #[arg(short = 'q', long, default_value = "1")]
    retry_queue_nums: String,
    #[arg(short, long, default_value = "16")]
    retry_max_times: String,
    /// Such as {"type":"CUSTOMIZED","customizedRetryPolicy":{"next":[1000,5000]}}
    #[arg(short = 'p', long, default_value = "{}", hide_default_value = true)]
    group_retry_policy: String,
    #[arg(short = 'i', long, default_value = "0")]
    broker_id: String,
    #[arg(short, long, default_value = "1")]
    which_broker_when_consume_slowly: String,
    #[arg(short = 'a', long, action = Set, value_parser = boolean, default_value = "true")]
    notify_consumer_ids_changed: bool,
    /// +KEY=VALUE or -KEY, joined by commas
    #[arg(long)]
    attributes: Option<String>,
}

impl Update {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let policy = json::from_slice(self.group_retry_policy.as_bytes());
        let config = GroupConfig {
            consume_enable: self.consume_enable,
            consume_from_min_enable: self.consume_from_min_enable,
            consume_broadcast_enable: self.consume_broadcast_enable,
            consume_message_orderly: self.consume_message_orderly,
            retry_queue_nums: number(&self.retry_queue_nums)?,
            retry_max_times: number(&self.retry_max_times)?,
            group_retry_policy: policy
                .map_err(|cause| Error::Other(format!("the retry policy is malformed: {cause}")))?,
            broker_id: number(&self.broker_id)?,
            which_broker_when_consume_slowly: number(&self.which_broker_when_consume_slowly)?,
            notify_consumer_ids_changed_enable: self.notify_consumer_ids_changed,
            attributes: attributes(self.attributes.as_deref())?,
            ..GroupConfig::new(self.group_name)
        };
        let request = Command::new(UPDATE_AND_CREATE_SUBSCRIPTIONGROUP).body(json::to_vec(&config));
        for address in self.target.masters(admin).await? {
            match admin.call(&address, request.clone()).await {
                Ok(_) => say!("create subscription group to {address} success."),
                Err(cause) if self.target.cluster().is_some() => complain("updateSubGroup", cause),
                Err(cause) => return Err(cause),
            }
        }
        java::write(format_args!(
            "SubscriptionGroupConfig{{groupName={}, consumeEnable={}, consumeFromMinEnable={}, \
             consumeBroadcastEnable={}, consumeMessageOrderly={}, retryQueueNums={}, \
             retryMaxTimes={}, groupRetryPolicy={}, brokerId={}, whichBrokerWhenConsumeSlowly={}, \
             notifyConsumerIdsChangedEnable={}, groupSysFlag=0, consumeTimeoutMinute=15, \
             subscriptionDataSet=null, attributes={}}}",
            config.group_name,
            config.consume_enable,
            config.consume_from_min_enable,
            config.consume_broadcast_enable,
            config.consume_message_orderly,
            config.retry_queue_nums,
            config.retry_max_times,
            describe(config.group_retry_policy),
            config.broker_id,
            config.which_broker_when_consume_slowly,
            config.notify_consumer_ids_changed_enable,
            java::map(config.attributes),
        ));
        Ok(())
    }
}

fn describe(policy: RetryPolicy) -> String {
    let kind = if policy.kind == RetryKind::Exponential { "EXPONENTIAL" } else { "CUSTOMIZED" };
    let exponential = policy.exponential_retry_policy.map_or("null".into(), |policy| {
        let values =
            [("initial", policy.initial), ("max", policy.max), ("multiplier", policy.multiplier)];
        format!("ExponentialRetryPolicy{}", java::map(values))
    });
    let customized = (policy.customized_retry_policy)
        .map_or("null".into(), |policy| format!("CustomizedRetryPolicy{{next={:?}}}", policy.next));
    format!(
        "GroupRetryPolicy{{type={kind}, exponentialRetryPolicy={exponential}, \
         customizedRetryPolicy={customized}}}"
    )
}

/// Delete a consumer group
#[derive(Args)]
#[command(rename_all = "camelCase")]
pub struct Delete {
    #[command(flatten)]
    target: Target,
    #[arg(short, long, value_parser = trimmed)]
    group_name: String,
    #[arg(short, long, action = Set, value_parser = boolean, default_value = "false")]
    remove_offset: bool,
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let (group, cluster) = (&self.group_name, self.target.cluster());
        let place = cluster.map(|name| format!(" in cluster [{name}]")).unwrap_or_default();
        for address in self.target.masters(admin).await? {
            let request = Command::new(DELETE_SUBSCRIPTIONGROUP).field("groupName", group);
            admin.call(&address, request.field("cleanOffset", self.remove_offset)).await?;
            say!("delete subscription group [{group}] from broker [{address}]{place} success.");
        }
        let Some(cluster) = cluster else { return Ok(()) };
        topics::delete(admin, &names::retry_topic(group), cluster).await?;
        topics::delete(admin, &names::dead_letter_topic(group), cluster).await
    }
}

/// Have a group pull or pop a topic
#[derive(Args)]
#[command(rename_all = "camelCase")]
pub struct SetMode {
    #[command(flatten)]
    target: Target,
    #[arg(short, long, value_parser = trimmed)]
    topic_name: String,
    #[arg(short, long, value_parser = trimmed)]
    group_name: String,
    /// PULL or POP
    #[arg(short, long, value_parser = trimmed)]
    mode: String,
    #[arg(short = 'q', long, default_value = "0")]
    pop_share_queue_num: String,
}

impl SetMode {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { topic_name: topic, group_name: group, mode, .. } = &self;
        if !["PULL", "POP"].contains(&&**mode) {
            return Err(Error::Other(format!("the mode is PULL or POP, not {mode:?}")));
        }
        let shared: i32 = number(&self.pop_share_queue_num)?;
        let body = serde_json::json!({
            "topic": topic, "consumerGroup": group, "mode": mode, "popShareQueueNum": shared,
        });
        for address in self.target.masters(admin).await? {
            admin
                .call(&address, Command::new(SET_MESSAGE_REQUEST_MODE).body(body.to_string()))
                .await?;
            say!("set consume mode to {address} success.");
        }
        java::write(format_args!(
            "topic[{topic}] group[{group}] consume mode[{mode}] popShareQueueNum[{shared}]"
        ));
        Ok(())
    }
}
