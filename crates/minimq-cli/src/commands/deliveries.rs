//! `deliveries` and `redeliver`.

use std::time::Duration;

use clap::{ArgGroup, Args};
use minimq_control::types::{Deliveries, Redeliver, Why};

use super::{Run, Session, or_blank, word};
use crate::Failure;
use crate::output::{Table, progress, time_of_day};

#[derive(Args)]
#[command(after_help = "Examples:
  minimq deliveries order-42 --group billing")]
pub struct ListDeliveries {
    /// The id that the producer got, or one of the message's keys
    id_or_key: String,
    /// Only those to this group
    #[arg(short, long)]
    group: Option<String>,
}

impl Run for ListDeliveries {
    async fn run(self, session: &Session) -> Result<(), Failure> {
        let mut why = Why::id(&self.id_or_key);
        (why.key, why.group) = (Some(self.id_or_key), self.group);
        session.show(&session.get("/api/deliveries", &why).await?, table)
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("message").args(["id", "key"]).required(true).multiple(true))]
#[command(after_help = "It first waits for the group to consume the message.

Examples:
  minimq redeliver billing --key order-42")]
pub struct GiveAgain {
    group: String,
    /// The message with this id
    #[arg(long)]
    id: Option<String>,
    /// The newest consumed message with this key
    #[arg(short, long)]
    key: Option<String>,
    /// Only in this topic
    #[arg(long)]
    topic: Option<String>,
    /// Give up on either delivery after this long [default: 10s]
    #[arg(long, value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

impl Run for GiveAgain {
    async fn run(self, session: &Session) -> Result<(), Failure> {
        let mut again = Redeliver::to(self.group);
        (again.id, again.key, again.topic) = (self.id, self.key, self.topic);
        again.timeout = self.timeout;
        let spinner = progress("redelivering", None);
        let deliveries = session.post("/api/redeliver", &again).await?;
        drop(spinner);
        session.show(&deliveries, table)
    }
}

fn table(deliveries: &Deliveries) -> String {
    let mut table = Table::new(&["id", "group", "attempt", "time", "outcome", "client"]);
    for delivery in &deliveries.items {
        let (time, outcome) = (time_of_day(delivery.at), word(&delivery.outcome));
        table.row(&[
            &delivery.id,
            &delivery.group,
            &delivery.attempt,
            &time,
            &outcome,
            &or_blank(&delivery.client),
        ]);
    }
    match deliveries.complete {
        true => table.or("It has not been delivered."),
        false => {
            table.or("")
                + "Some may be missing: the history is too short, or too many messages match."
        }
    }
}
