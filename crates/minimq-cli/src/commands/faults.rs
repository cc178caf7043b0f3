//! `fault`.

use std::time::Duration;

use clap::{Args, Subcommand};
use minimq_control::types::{ActiveFault, Fault, FaultKind, Operation};
use serde_json::json;

use super::{Run, Session, one_of, or_blank, word};
use crate::Failure;
use crate::output::Table;

const OPERATIONS: &[&str] =
    &["send", "receive", "ack", "send-back", "end-transaction", "heartbeat"];
const KINDS: &[&str] = &[
    "busy",
    "refused",
    "disk-full",
    "slow",
    "no-reply",
    "flush-disk-timeout",
    "slave-not-available",
    "duplicate",
    "disconnect",
    "unacknowledged",
    "lost",
    "rewind",
    "late-duplicate",
    "early-check",
    "early-timer",
    "rebalance",
    "restart",
];

#[derive(Default, Subcommand)]
#[command(after_help = "Faults strike clients' requests, and spare `minimq send`.

Examples:
  minimq fault add send busy --topic orders --times 2
  minimq fault add receive slow --delay 3s --group billing
  minimq fault wait 1 --hits 2
  minimq fault clear")]
pub enum FaultCommand {
    /// List the faults in force (the default)
    #[default]
    List,
    /// Make clients' requests fail
    Add(Rule),
    /// Wait until a fault has struck; exit with 1 if it does not
    Wait {
        id: u64,
        /// How often
        #[arg(long, value_name = "N", default_value_t = 1)]
        hits: u32,
        /// Give up after this long [default: 10s]
        #[arg(long, value_parser = humantime::parse_duration)]
        timeout: Option<Duration>,
    },
    /// Remove one fault, or all
    Clear { id: Option<u64> },
}

#[derive(Args)]
pub struct Rule {
    /// Which requests fail
    #[arg(value_parser = one_of::<Operation>(OPERATIONS))]
    on: Operation,
    /// How they fail
    #[arg(value_parser = one_of::<FaultKind>(KINDS))]
    fault: FaultKind,
    /// Only for this topic
    #[arg(long)]
    topic: Option<String>,
    /// Only for this consumer group, or for a send this producer group
    #[arg(short, long)]
    group: Option<String>,
    /// Only on this broker
    #[arg(long, value_name = "NAME")]
    broker: Option<String>,
    /// Only for requests about a message with this key
    #[arg(short, long)]
    key: Option<String>,
    /// Only for requests about a message with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only for requests about a message with exactly this body
    #[arg(long)]
    body: Option<String>,
    /// How many requests fail [default: all, until it is cleared]
    #[arg(long, value_name = "N")]
    times: Option<u32>,
    /// How long a slow request waits, or a message until it comes again, such as 3s
    #[arg(short, long, value_parser = humantime::parse_duration)]
    delay: Option<Duration>,
}

impl Run for FaultCommand {
    async fn run(self, session: &Session) -> Result<(), Failure> {
        match self {
            Self::List => {
                let faults: Vec<_> = session.get("/api/faults", &()).await?;
                session.show(&faults, |faults| table(faults))
            }
            Self::Add(rule) => {
                let mut fault = Fault::new(rule.on, rule.fault);
                (fault.topic, fault.group, fault.broker) = (rule.topic, rule.group, rule.broker);
                (fault.key, fault.tag, fault.body) = (rule.key, rule.tag, rule.body);
                (fault.times, fault.delay) = (rule.times, rule.delay);
                let active = session.post("/api/faults", &fault).await?;
                session.show(&active, |active| table(std::slice::from_ref(active)))
            }
            Self::Wait { id, hits, timeout } => {
                let timeout =
                    timeout.map(|timeout| humantime::format_duration(timeout).to_string());
                let wait = json!({ "hits": hits, "timeout": timeout });
                let active = session.post(&format!("/api/faults/{id}/wait"), &wait).await?;
                session.show(&active, |active| table(std::slice::from_ref(active)))
            }
            Self::Clear { id: Some(id) } => {
                session.delete(&format!("/api/faults/{id}")).await?;
                session.done(&format!("Cleared fault {id}."))
            }
            Self::Clear { id: None } => {
                session.delete("/api/faults").await?;
                session.done("Cleared all faults.")
            }
        }
    }
}

fn table(faults: &[ActiveFault]) -> String {
    let mut table = Table::new(&["id", "on", "fault", "topic", "group", "broker", "hits"]);
    for ActiveFault { id, rule, hits, .. } in faults {
        let delay = rule.delay.map(|delay| format!(" ({})", humantime::format_duration(delay)));
        let limit = rule.times.map(|times| format!(" of {times}"));
        let narrowed = [("key", &rule.key), ("tag", &rule.tag), ("body", &rule.body)]
            .map(|(name, value)| or_blank(&value.as_ref().map(|text| format!(", {name} {text}"))));
        table.row(&[
            id,
            &(word(&rule.on) + &narrowed.concat()),
            &(word(&rule.kind) + &or_blank(&delay)),
            &or_blank(&rule.topic),
            &or_blank(&rule.group),
            &or_blank(&rule.broker),
            &format!("{hits}{}", or_blank(&limit)),
        ]);
    }
    table.or("No fault is in force.")
}
