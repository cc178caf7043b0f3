//! Sending as the Java client does.

use minimq_model::{Permission, Properties, names, properties, wall_clock};
use minimq_remoting::code::{reply, request};
use minimq_remoting::{Command, Reply};

use crate::bodies::Queue;
use crate::{Admin, Error, Result, java};

/// What a client asks for, for a topic that its send creates.
const NEW_TOPIC_QUEUES: u32 = 4;

pub struct Producer<'a> {
    admin: &'a Admin,
    group: &'a str,
    /// Each with its broker's address.
    pub queues: Vec<(Queue, String)>,
    /// Starts anywhere, so that single sends spread over the queues.
    turn: usize,
}

pub struct Sent {
    pub status: &'static str,
    pub id: String,
    pub queue: Queue,
    pub reply: Reply,
}

impl<'a> Producer<'a> {
    pub async fn new(admin: &'a Admin, group: &'a str, topic: &str) -> Result<Self> {
        let queues = match admin.route(topic).await {
            Err(missing @ Error::Refused { code: reply::TOPIC_NOT_EXIST, .. }) => {
                let template = admin.route(names::DEFAULT_TOPIC).await.map_err(|_| missing)?;
                let mut queues = template.queues(topic, Permission::WRITE);
                queues.retain(|(queue, _)| queue.queue_id < NEW_TOPIC_QUEUES);
                queues
            }
            route => route?.queues(topic, Permission::WRITE),
        };
        Ok(Self { admin, group, queues, turn: wall_clock() as u16 as usize })
    }

    pub async fn send(&mut self, body: String, mut properties: Properties) -> Result<Sent> {
        self.turn += 1;
        let place =
            self.turn.checked_rem(self.queues.len()).and_then(|index| self.queues.get(index));
        let (queue, address) =
            place.ok_or(Error::Other("the topic has no such writable queue".into()))?;
        let id = unique_id(self.turn as u16);
        properties.set(properties::UNIQUE_ID, &id);
        properties.set(properties::WAIT, true);
        let send = Command::new(request::SEND_MESSAGE)
            .field("producerGroup", self.group)
            .field("topic", &queue.topic)
            .field("bname", &queue.broker_name)
            .field("defaultTopic", names::DEFAULT_TOPIC)
            .field("defaultTopicQueueNums", NEW_TOPIC_QUEUES)
            .field("queueId", queue.queue_id)
            .field("sysFlag", 0)
            .field("bornTimestamp", wall_clock())
            .field("flag", 0)
            .field("properties", properties.encoded())
            .body(body);
        let reply = self.admin.exchange(address, send).await?;
        let status = match reply.code {
            reply::SUCCESS => "SEND_OK",
            reply::FLUSH_DISK_TIMEOUT => "FLUSH_DISK_TIMEOUT",
            reply::SLAVE_NOT_AVAILABLE => "SLAVE_NOT_AVAILABLE",
            code => {
                return Err(Error::Refused {
                    address: address.clone(),
                    code,
                    remark: reply.remark,
                });
            }
        };
        Ok(Sent { status, id, queue: queue.clone(), reply })
    }
}

/// Admin tools read a send's time out of its id, as the milliseconds since the month began.
fn unique_id(count: u16) -> String {
    let now = wall_clock();
    let time = java::local(now);
    let hours = u32::from(time.day() - 1) * 24 + u32::from(time.hour());
    let seconds = (hours * 60 + u32::from(time.minute())) * 60 + u32::from(time.second());
    let in_month = seconds * 1000 + (now % 1000) as u32;
    format!("7F000001{:012X}{in_month:08X}{count:04X}", std::process::id())
}
