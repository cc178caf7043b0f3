//! `sendMessage`.

use clap::{ArgAction::Set, Args};
use minimq_model::{Properties, properties};

use super::{complain, number};
use crate::java::{self, boolean, say, trimmed};
use crate::producer::{Producer, Sent};
use crate::{Admin, Error, Result};

/// Send a message
#[derive(Args)]
#[command(rename_all = "camelCase")]
pub struct Send {
    #[arg(short, long, value_parser = trimmed)]
    topic: String,
    #[arg(short = 'p', long, value_parser = trimmed)]
    body: String,
    #[arg(short, long, value_parser = trimmed)]
    key: Option<String>,
    #[arg(short = 'c', long, value_parser = trimmed)]
    tags: Option<String>,
    /// The name of the queue's broker
    #[arg(short, long, value_parser = trimmed)]
    broker: Option<String>,
    #[arg(short = 'i', long)]
    qid: Option<String>,
    /// Taken, but no trace is written
    #[arg(short, long, action = Set, value_parser = boolean, default_value = "false")]
    msg_trace_enable: bool,
}

impl Send {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let mut properties = Properties::default();
        for (name, value) in [(properties::TAG, &self.tags), (properties::KEYS, &self.key)] {
            value
                .iter()
                .filter(|text| !text.is_empty())
                .for_each(|value| properties.set(name, value));
        }
        if self.qid.is_some() && self.broker.is_none() {
            java::write(format_args!("Broker name must be set if the queue is chosen!"));
            return Ok(());
        }
        if self.body.is_empty() {
            return Err(Error::Other("the message body length is zero".into()));
        }
        if self.msg_trace_enable {
            complain("sendMessage", "writes no trace; RocketMQ's mqadmin does");
        }
        let mut producer = Producer::new(admin, "mqadmin", &self.topic).await?;
        if let (Some(broker), Some(id)) =
            (self.broker, self.qid.as_deref().map(number::<u32>).transpose()?)
        {
            producer
                .queues
                .retain(|(queue, _)| *queue.broker_name == broker && queue.queue_id == id);
        }
        let Sent { status, id, queue, .. } = producer.send(self.body, properties).await?;
        say!("{:32}  #QID  {:20}    #MsgId", "#Broker Name", "#Send Result");
        say!("{:32}  {:<4}  {status:20}    {id}", queue.broker_name, queue.queue_id);
        Ok(())
    }
}
