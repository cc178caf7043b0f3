//! What `tools.sh` runs in RocketMQ's quick start: a producer of a thousand messages, and a consumer
//! that prints them. Their names and their lines are the Java programs'.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use minimq_model::{Permission, Properties, properties, wall_clock};
use minimq_remoting::Command;
use minimq_remoting::code::{reply, request};
use minimq_remoting::record::{self, Received};
use serde::Deserialize;
use serde_json::json;
use tokio::task::JoinSet;

use crate::bodies::Queue;
use crate::java::{self, say};
use crate::producer::{Producer, Sent};
use crate::{Admin, Error, Result};

const TOPIC: &str = "TopicTest";
const CONSUMER_GROUP: &str = "please_rename_unique_group_name_4";
const REBALANCE_INTERVAL: Duration = Duration::from_millis(500);
const LONG_POLL_MILLIS: u32 = 15_000;
const PULL_WAITS_AND_HAS_SUBSCRIPTION: i32 = 2 | 4;

pub async fn produce(admin: &Admin) -> Result<()> {
    let mut producer = Producer::new(admin, "please_rename_unique_group_name", TOPIC).await?;
    let mut tagged = Properties::default();
    tagged.set(properties::TAG, "TagA");
    for number in 0..1000 {
        let Sent { status, id, queue, reply } =
            producer.send(format!("Hello RocketMQ {number}"), tagged.clone()).await?;
        let [offset_id, offset] =
            ["msgId", "queueOffset"].map(|name| reply.fields.get(name).unwrap_or("null"));
        say!(
            "SendResult [sendStatus={status}, msgId={id}, offsetMsgId={offset_id}, \
             messageQueue=MessageQueue [topic={TOPIC}, brokerName={}, queueId={}], \
             queueOffset={offset}, recallHandle=null]",
            queue.broker_name,
            queue.queue_id,
        );
    }
    Ok(())
}

/// Outlasts a missing topic or broker, and says so once.
pub async fn consume(admin: Admin) -> Infallible {
    let admin = Arc::new(admin);
    let id = format!("quickstart@{}#{}", std::process::id(), wall_clock());
    let (mut shares, mut readers, mut last_problem) = (Vec::new(), JoinSet::new(), String::new());
    say!("Consumer Started.");
    loop {
        match share(&admin, &id).await {
            Ok(now) if now != shares || readers.try_join_next().is_some() => {
                let start = |(queue, address)| read(admin.clone(), queue, address);
                readers = now.iter().cloned().map(start).collect();
                shares = now;
            }
            Err(problem) if problem.to_string() != last_problem => {
                last_problem = problem.to_string();
                java::complain("Consumer", format_args!("keeps trying: {problem}"));
            }
            _ => {}
        }
        tokio::time::sleep(REBALANCE_INTERVAL).await;
    }
}

/// The queues that Java's default strategy gives this member, so that the two can share a group.
async fn share(admin: &Admin, id: &str) -> Result<Vec<(Queue, String)>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Members {
        consumer_id_list: Vec<String>,
    }

    let route = admin.route(TOPIC).await?;
    let heartbeat = json!({ "clientID": id, "consumerDataSet": [{
        "groupName": CONSUMER_GROUP,
        "consumeType": "CONSUME_PASSIVELY",
        "messageModel": "CLUSTERING",
        "consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET",
        "subscriptionDataSet": [{ "topic": TOPIC, "subString": "*", "subVersion": 0 }],
    }] });
    let mut members = Vec::new();
    for address in route.addresses() {
        admin.call(address, Command::new(request::HEART_BEAT).body(heartbeat.to_string())).await?;
        let list = Command::new(request::GET_CONSUMER_LIST_BY_GROUP);
        let list: Members = admin.ask(address, list.field("consumerGroup", CONSUMER_GROUP)).await?;
        members = list.consumer_id_list;
    }
    members.sort();
    let Some(place) = members.iter().position(|member| member == id) else { return Ok(Vec::new()) };
    let queues = route.queues(TOPIC, Permission::READ);
    let start = |place: usize| {
        place * (queues.len() / members.len()) + place.min(queues.len() % members.len())
    };
    Ok(queues[start(place)..start(place + 1)].to_vec())
}

async fn read(admin: Arc<Admin>, queue: Queue, address: String) -> Result<Infallible> {
    let about = |code| {
        let request =
            Command::new(code).field("consumerGroup", CONSUMER_GROUP).field("topic", TOPIC);
        request.field("queueId", queue.queue_id).field("bname", &queue.broker_name)
    };
    let stored = admin.exchange(&address, about(request::QUERY_CONSUMER_OFFSET)).await?;
    let mut offset = stored.fields.get("offset").unwrap_or("0").to_owned();
    loop {
        let pull = about(request::PULL_MESSAGE)
            .field("queueOffset", &offset)
            .field("maxMsgNums", 32)
            .field("sysFlag", PULL_WAITS_AND_HAS_SUBSCRIPTION)
            .field("commitOffset", 0)
            .field("subscription", "*")
            .field("subVersion", 0)
            .field("suspendTimeoutMillis", LONG_POLL_MILLIS);
        let pulled = admin.exchange(&address, pull).await?;
        offset = pulled.fields.text("nextBeginOffset").map_err(Error::unreadable)?.into();
        if pulled.code == reply::SUCCESS {
            for record in record::decode_all(&pulled.body).map_err(Error::unreadable)? {
                let message = describe(&record, &queue.broker_name);
                say!("ConsumeMessageThread_{CONSUMER_GROUP}_1 Receive New Messages: [{message}] ");
            }
            let commit = about(request::UPDATE_CONSUMER_OFFSET).field("commitOffset", &offset);
            admin.call(&address, commit).await?;
        }
    }
}

fn describe(Received { stored, store_host, size, sys_flag }: &Received, broker: &str) -> String {
    let message = &stored.message;
    let body: Vec<_> = message.body.iter().map(|byte| *byte as i8).collect();
    format!(
        "MessageExt [brokerName={broker}, queueId={}, storeSize={size}, queueOffset={}, \
         sysFlag={sys_flag}, bornTimestamp={}, bornHost=/{}, storeTimestamp={}, \
         storeHost=/{store_host}, msgId={}, commitLogOffset={}, bodyCRC={}, reconsumeTimes={}, \
         preparedTransactionOffset={}, toString()=Message{{topic='{}', flag={}, properties={}, \
         body={body:?}, transactionId='null'}}]",
        stored.queue_id,
        stored.queue_offset,
        message.born_at,
        message.born_host,
        stored.stored_at,
        record::offset_id(*store_host, stored.position),
        stored.position,
        record::crc(&message.body),
        message.reconsume_times,
        stored.released_from.unwrap_or(0),
        message.topic,
        message.flag,
        java::map(message.properties.iter()),
    )
}
