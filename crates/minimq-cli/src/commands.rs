//! The commands that talk to a running cluster: a file for each family, and what they share.

mod cluster;
mod deliveries;
mod diagnosis;
mod expect;
mod faults;
mod groups;
mod messages;
mod replay;
mod send;
mod topics;
mod wait;

use std::ops::Deref;
use std::process::ExitCode;
use std::time::{SystemTime, UNIX_EPOCH};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use minimq_control::types::{Error, ErrorKind, Listing, Page};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::client::{Client, Target};
use crate::{Failure, output};

#[derive(Subcommand)]
pub enum ClientCommand {
    /// Show the cluster's addresses, brokers and totals
    Status(Remote<cluster::ShowStatus>),
    /// Send a message
    Send(Remote<send::Send>),
    /// Send recorded messages again, from a file or from a real cluster
    Replay(Remote<replay::SendAgain>),
    /// Print messages as they arrive, without consuming them
    Tail(Remote<messages::Tail>),
    /// Find stored messages, newest first
    Search(Remote<messages::Find>),
    /// Print one message in full
    Show(Remote<messages::Show>),
    /// Say why a message did or did not arrive
    Why(Remote<diagnosis::AskWhy>),
    /// List each time that a message went to a consumer
    Deliveries(Remote<deliveries::ListDeliveries>),
    /// Give a group a message again, and wait until it has answered
    Redeliver(Remote<deliveries::GiveAgain>),
    /// List what will bite in production; exit with 1 on a warning
    Doctor(Remote<diagnosis::Doctor>),
    /// List, show, create, update, purge or delete topics
    #[command(alias = "topics")]
    Topic(Family<topics::TopicCommand>),
    /// List, show, create, update or delete consumer groups; reset their offsets, or rebalance them
    #[command(alias = "groups")]
    Group(Family<groups::GroupCommand>),
    /// List the connected producers and consumers
    Clients(Remote<cluster::Clients>),
    /// List or resend dead letters
    #[command(alias = "dlq")]
    DeadLetters(Family<messages::DeadLetterCommand>),
    /// List delayed messages and retries, soonest first
    Timers(Remote<messages::Timers>),
    /// List the half messages of open transactions
    Transactions(Remote<messages::Transactions>),
    /// Wait until something has happened; exit with 1 and the reason if it does not
    Wait(Remote<wait::WaitFor>),
    /// Assert that there are exactly these messages; exit with 1 and a diff if not
    Expect(Remote<expect::ExpectExactly>),
    /// Show the clock, or skip time
    Clock(Family<wait::ClockCommand>),
    /// List, add, wait for or clear injected failures
    #[command(alias = "faults")]
    Fault(Family<faults::FaultCommand>),
    /// Say what has happened since the last reset, as a failed test would want to know
    Report(Remote<cluster::Report>),
    /// Stop or start a broker
    Broker(Remote<cluster::SwitchBroker>),
    /// Drop all messages, offsets and faults, and return to the seeded state
    Reset(Remote<cluster::Reset>),
}

impl ClientCommand {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Doctor(command) => {
                return command
                    .options
                    .run(async |session| command.command.run(session).await)
                    .await;
            }
            Self::Status(command) => command.run().await,
            Self::Send(command) => command.run().await,
            Self::Replay(command) => command.run().await,
            Self::Tail(command) => command.run().await,
            Self::Search(command) => command.run().await,
            Self::Show(command) => command.run().await,
            Self::Why(command) => command.run().await,
            Self::Deliveries(command) => command.run().await,
            Self::Redeliver(command) => command.run().await,
            Self::Expect(command) => command.run().await,
            Self::Report(command) => command.run().await,
            Self::Topic(command) => command.run().await,
            Self::Group(command) => command.run().await,
            Self::Clients(command) => command.run().await,
            Self::DeadLetters(command) => command.run().await,
            Self::Timers(command) => command.run().await,
            Self::Transactions(command) => command.run().await,
            Self::Wait(command) => command.run().await,
            Self::Clock(command) => command.run().await,
            Self::Fault(command) => command.run().await,
            Self::Broker(command) => command.run().await,
            Self::Reset(command) => command.run().await,
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

pub(crate) trait Run {
    async fn run(self, session: &Session) -> Result<(), Failure>;
}

// A command's own arguments, and those that all have.
#[derive(Args)]
pub struct Remote<T: Args> {
    #[command(flatten)]
    command: T,
    #[command(flatten)]
    options: SessionOptions,
}

// A command with subcommands, of which the default one runs if none is named.
#[derive(Args)]
pub struct Family<T: Subcommand> {
    #[command(subcommand)]
    command: Option<T>,
    #[command(flatten)]
    options: SessionOptions,
}

impl<T: Args + Run> Remote<T> {
    async fn run(self) -> Result<(), Failure> {
        self.options.run(async |session| self.command.run(session).await).await
    }
}

impl<T: Subcommand + Default + Run> Family<T> {
    async fn run(self) -> Result<(), Failure> {
        self.options.run(async |session| self.command.unwrap_or_default().run(session).await).await
    }
}

#[derive(Args)]
struct SessionOptions {
    /// Print JSON, in the shapes of the HTTP API
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

impl SessionOptions {
    /// With `--json`, a failure is also printed as the API's error.
    async fn run<T>(
        self,
        command: impl AsyncFnOnce(&Session) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (outcome, kind) = match self.target.connect().await {
            Err(failure) => (Err(failure), ErrorKind::Io),
            Ok(client) => {
                let session = Session { client, json: self.json };
                (command(&session).await, session.last_failure().unwrap_or(ErrorKind::Invalid))
            }
        };
        if let (true, Err(failure)) = (self.json, &outcome) {
            output::print(&output::json(&Error::new(kind, failure))?)?;
        }
        outcome
    }
}

/// A cluster that has answered, and the form in which to print.
pub(crate) struct Session {
    client: Client,
    json: bool,
}

impl Session {
    fn show<T: Serialize>(
        &self,
        value: &T,
        text: impl FnOnce(&T) -> String,
    ) -> Result<(), Failure> {
        output::print(&if self.json { output::json(value)? } else { text(value) })
    }

    /// Reports a change that has nothing to return.
    fn done(&self, text: &str) -> Result<(), Failure> {
        self.show(&serde_json::Map::new(), |_| output::clean(text))
    }
}

impl Deref for Session {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

#[derive(Args, Default)]
pub struct Names {
    /// Only those whose name contains this
    filter: Option<String>,
    /// Also RocketMQ's own
    #[arg(long)]
    system: bool,
}

impl Names {
    /// Every page of a list of topics or groups.
    async fn list<T: DeserializeOwned>(
        self,
        session: &Session,
        path: &str,
    ) -> Result<Vec<T>, Failure> {
        let (mut listing, mut items) = (Listing::default(), Vec::new());
        (listing.filter, listing.system) = (self.filter, self.system);
        loop {
            let page: Page<T> = session.get(path, &listing).await?;
            items.extend(page.items);
            listing.cursor = page.next;
            if listing.cursor.is_none() {
                return Ok(items);
            }
        }
    }
}

/// Reads one of the API's enums, whose words are spelt with hyphens here.
fn one_of<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words)
        .try_map(|word| serde_json::from_value(word.to_lowercase().replace('-', "_").into()))
}

/// The reverse of [`one_of`]. Empty for `None`.
fn word(variant: &impl Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().replace('_', "-")
}

fn or_blank(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

/// A while ago, or a time in UTC, as milliseconds since the epoch.
fn moment(text: &str) -> Option<i64> {
    let time = match humantime::parse_duration(text.trim_end_matches(" ago")) {
        Ok(ago) => SystemTime::now().checked_sub(ago)?,
        Err(_) => humantime::parse_rfc3339_weak(text).ok()?,
    };
    time.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok()
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

fn yes_or_no(holds: bool) -> &'static str {
    if holds { "yes" } else { "no" }
}
