//! The parts of bodies that several families of requests share.

use minimq_broker::{Filter, Subscription};
use minimq_model::{Name, java_hash};
use minimq_remoting::code::reply;
use minimq_remoting::json::BareKeys;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::failure::{Failure, Result};

/// Go takes this apart by hand where it is a key, and needs the fields in this order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageQueue {
    pub broker_name: Name,
    /// In an assignment, -1 stands for all queues.
    pub queue_id: i64,
    pub topic: Name,
}

impl MessageQueue {
    pub fn new(broker_name: &Name, topic: &Name, queue_id: impl Into<i64>) -> Self {
        Self { broker_name: broker_name.clone(), queue_id: queue_id.into(), topic: topic.clone() }
    }
}

/// The outcome of an offset reset.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OffsetTable {
    offset_table: BareKeys<MessageQueue, u64>,
}

impl OffsetTable {
    pub fn new(broker_name: &Name, topic: &Name, offsets: &[(u32, u64)]) -> Self {
        let entry =
            |&(id, offset): &(u32, u64)| (MessageQueue::new(broker_name, topic, id), offset);
        Self { offset_table: offsets.iter().map(entry).collect() }
    }
}

/// A subscription as a client states it. Its tag and hash sets are passed over: every client
/// fills them in another way.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubscriptionData {
    pub topic: Name,
    sub_string: Option<String>,
    expression_type: Option<String>,
    /// A number, which C++ writes as a string.
    #[serde(default)]
    sub_version: Value,
}

impl SubscriptionData {
    pub fn is_sql(&self) -> bool {
        !matches!(self.expression_type.as_deref(), None | Some("" | "TAG"))
    }

    pub fn parse(&self) -> Result<Subscription> {
        let version = self.sub_version.as_i64().or_else(|| self.sub_version.as_str()?.parse().ok());
        Ok(Subscription {
            topic: self.topic.clone(),
            filter: filter(self.expression_type.as_deref(), self.sub_string.as_deref())?,
            version: version.unwrap_or(0),
        })
    }
}

pub fn filter(kind: Option<&str>, expression: Option<&str>) -> Result<Filter> {
    let expression = expression.unwrap_or_default();
    match kind.unwrap_or_default() {
        "" | "TAG" => Ok(Filter::tags(expression)?),
        "SQL92" => Ok(Filter::sql(expression)?),
        other => Err(Failure::new(
            reply::SUBSCRIPTION_PARSE_FAILED,
            format!(
                "parse the consumer's subscription failed: the filter type must be TAG or SQL92, not {other:?}"
            ),
        )),
    }
}

/// A subscription as admin tools read it.
pub fn describe(subscription: &Subscription) -> Value {
    let filter = &subscription.filter;
    let tags = filter.tag_list().unwrap_or_default();
    json!({
        "topic": subscription.topic,
        "subString": filter.expression(),
        "expressionType": if filter.is_sql() { "SQL92" } else { "TAG" },
        "tagsSet": tags,
        "codeSet": tags.iter().map(|tag| java_hash(tag)).collect::<Vec<_>>(),
        "subVersion": subscription.version,
        "classFilterMode": false,
    })
}

/// RocketMQ leaves out the fields of an object that have no value.
pub fn without_nulls(mut object: Value) -> Value {
    object
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}
