//! The subcommands of RocketMQ's `mqadmin` that set-up scripts and health checks use.
//!
//! Scripts match its output, so the lines are RocketMQ's to the character. So is the exit status,
//! which is 0 after any failure but a wrong flag.

mod brokers;
mod groups;
mod messages;
mod progress;
mod topics;
mod users;

use std::ffi::OsString;
use std::process::ExitCode;
use std::str::FromStr;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::java::{self, say, trimmed};
use crate::{Admin, BrokerSet, Error, Keys, Result};

/// Those of RocketMQ 5.5.
const ALL_SUBCOMMANDS: &str = include_str!("mqadmin/rocketmq-subcommands.txt");

/// The starts of subcommands that are not here, and minimq's own command for the job.
const ALTERNATIVES: [(&[&str], &str); 8] = [
    (&["queryMsg", "printMsg"], "minimq search"),
    (&["consumeMessage"], "minimq tail"),
    (&["resetOffset", "skipAccumulated", "cloneGroup", "getConsumerConfig"], "minimq group"),
    (&["consumer", "producer"], "minimq clients"),
    (&["export"], "minimq export"),
    (&["updateTopic", "topic"], "minimq topic"),
    (&["statsAll", "brokerConsumeStats"], "minimq report"),
    (&["checkMsgSendRT", "clusterRT", "sendMsgStatus", "haStatus"], "minimq status"),
];

/// RocketMQ's admin tool, without a JVM
#[derive(Parser)]
#[command(name = "mqadmin", args_override_self = true)]
struct Mqadmin {
    /// The name servers, joined by semicolons
    #[arg(short, long = "namesrvAddr", env = "NAMESRV_ADDR", global = true, default_value = "")]
    namesrv_addr: String,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
#[command(rename_all = "camelCase")]
enum Task {
    UpdateTopic(topics::Update),
    DeleteTopic(topics::Delete),
    TopicList(topics::List),
    TopicRoute(topics::ShowRoute),
    TopicStatus(topics::Status),
    UpdateSubGroup(groups::Update),
    DeleteSubGroup(groups::Delete),
    SetConsumeMode(groups::SetMode),
    ConsumerProgress(progress::Progress),
    ConsumerConnection(progress::ShowConnections),
    ClusterList(brokers::List),
    BrokerStatus(brokers::Status),
    GetBrokerConfig(brokers::ShowConfig),
    UpdateBrokerConfig(brokers::UpdateConfig),
    SendMessage(messages::Send),
    CreateUser(users::CreateUser),
    CreateAcl(users::CreateAcl),
}

/// `arguments` start with the subcommand.
pub async fn run(mut arguments: Vec<OsString>, keys: Option<Keys>) -> ExitCode {
    if let [first, name] = &arguments[..]
        && first == "help"
    {
        arguments = vec![name.clone(), "--help".into()];
    }
    let mut command = Mqadmin::command().no_binary_name(true).mut_subcommands(as_commons_cli);
    command.build();
    let name = arguments.first().map(|name| name.to_string_lossy().into_owned());
    let Some(name) = name.filter(|name| !["-h", "--help", "help"].contains(&&**name)) else {
        say!("{}", command.render_help());
        return ExitCode::SUCCESS;
    };
    let Some(known) =
        command.get_subcommands().find(|known| known.get_name().eq_ignore_ascii_case(&name))
    else {
        return missing(&name);
    };
    arguments[0] = known.get_name().into();
    let arguments = java::with_long_flags(known, arguments);
    match command
        .try_get_matches_from(arguments)
        .and_then(|matches| Mqadmin::from_arg_matches(&matches))
    {
        Ok(Mqadmin { namesrv_addr, task }) => {
            let admin = Admin::new(&namesrv_addr, keys);
            task.run(&admin).await.unwrap_or_else(|cause| complain(&name, cause));
            ExitCode::SUCCESS
        }
        Err(error) => {
            let _ = error.print();
            ExitCode::from(u8::from(error.kind() != ErrorKind::DisplayHelp))
        }
    }
}

/// A value may start with a dash, as `-a -message.type` does, and stray words are passed over.
fn as_commons_cli(subcommand: clap::Command) -> clap::Command {
    let loosen = |flag: clap::Arg| {
        let takes_value = flag.get_action().takes_values();
        flag.allow_hyphen_values(takes_value)
    };
    subcommand
        .mut_args(loosen)
        .arg(clap::Arg::new("stray").num_args(1..).action(clap::ArgAction::Append).hide(true))
}

fn complain(subcommand: &str, cause: impl std::fmt::Display) {
    java::complain(&format!("mqadmin {subcommand}"), cause);
}

/// Unlike a typo, a subcommand that RocketMQ would have carried out must not seem to succeed.
fn missing(name: &str) -> ExitCode {
    let Some(real) =
        ALL_SUBCOMMANDS.split_whitespace().find(|real| real.eq_ignore_ascii_case(name))
    else {
        say!("The sub command {name} not exist.");
        return ExitCode::SUCCESS;
    };
    let own =
        ALTERNATIVES.iter().find(|(starts, _)| starts.iter().any(|start| real.starts_with(start)));
    let own = own.map(|(_, command)| format!("`{command}`, or ")).unwrap_or_default();
    let advice = format!(
        "is not in minimq's mqadmin; use {own}RocketMQ's mqadmin, which works against minimq"
    );
    complain(real, advice);
    ExitCode::FAILURE
}

impl Task {
    async fn run(self, admin: &Admin) -> Result<()> {
        match self {
            Self::UpdateTopic(task) => task.run(admin).await,
            Self::DeleteTopic(task) => task.run(admin).await,
            Self::TopicList(task) => task.run(admin).await,
            Self::TopicRoute(task) => task.run(admin).await,
            Self::TopicStatus(task) => task.run(admin).await,
            Self::UpdateSubGroup(task) => task.run(admin).await,
            Self::DeleteSubGroup(task) => task.run(admin).await,
            Self::SetConsumeMode(task) => task.run(admin).await,
            Self::ConsumerProgress(task) => task.run(admin).await,
            Self::ConsumerConnection(task) => task.run(admin).await,
            Self::ClusterList(task) => task.run(admin).await,
            Self::BrokerStatus(task) => task.run(admin).await,
            Self::GetBrokerConfig(task) => task.run(admin).await,
            Self::UpdateBrokerConfig(task) => task.run(admin).await,
            Self::SendMessage(task) => task.run(admin).await,
            Self::CreateUser(task) => task.run(admin).await,
            Self::CreateAcl(task) => task.run(admin).await,
        }
    }
}

// One broker, or a cluster.
#[derive(Args)]
#[command(rename_all = "camelCase")]
struct Target {
    /// A broker's address
    #[arg(short, long, value_parser = trimmed)]
    broker_addr: Option<String>,
    /// Every broker of this cluster
    #[arg(short, long, value_parser = trimmed)]
    cluster_name: Option<String>,
}

/// For the subcommands of which RocketMQ takes anything else for a wrong flag.
fn exactly_one_target() -> clap::ArgGroup {
    clap::ArgGroup::new("target").args(["broker_addr", "cluster_name"]).required(true)
}

impl Target {
    async fn masters(&self, admin: &Admin) -> Result<Vec<String>> {
        self.addresses(admin, |set| Vec::from_iter(set.master().cloned())).await
    }

    async fn masters_and_slaves(&self, admin: &Admin) -> Result<Vec<String>> {
        self.addresses(admin, |set| set.broker_addrs.values().cloned().collect()).await
    }

    async fn addresses(
        &self,
        admin: &Admin,
        of: fn(&BrokerSet) -> Vec<String>,
    ) -> Result<Vec<String>> {
        match (&self.broker_addr, &self.cluster_name) {
            (Some(address), _) => Ok(vec![address.clone()]),
            (None, Some(name)) => Ok(cluster(admin, name).await?.iter().flat_map(of).collect()),
            (None, None) => Err(Error::Other("name a broker with -b, or a cluster with -c".into())),
        }
    }

    /// Unless a broker is named.
    fn cluster(&self) -> Option<&str> {
        self.cluster_name.as_deref().filter(|_| self.broker_addr.is_none())
    }
}

/// RocketMQ goes on with no broker after this line, which has no end.
async fn cluster(admin: &Admin, name: &str) -> Result<Vec<BrokerSet>> {
    let all = admin.cluster_info().await?.broker_addr_table.into_values();
    let members: Vec<_> = all.filter(|set| set.cluster == name).collect();
    if members.is_empty() {
        java::write(format_args!(
            "[error] Make sure the specified clusterName exists or the name server connected to is correct."
        ));
    }
    Ok(members)
}

/// To RocketMQ a malformed number is a failure, and no wrong flag.
fn number<T: FromStr>(text: &str) -> Result<T> {
    text.trim()
        .parse()
        .map_err(|_| Error::Other(format!("{text:?} is not a number that fits here")))
}

/// Reads `+key=value,-key`. The broker judges the keys.
fn attributes(list: Option<&str>) -> Result<minimq_model::Attributes> {
    let items = list.unwrap_or_default().trim().split(',').filter(|item| !item.is_empty());
    let read = |item: &str| match item.split_once('=') {
        Some((key, value)) if key.contains('+') => Ok((key.into(), value.into())),
        None if item.contains('-') => Ok((item.into(), String::new())),
        _ => Err(Error::Other(format!("an attribute is +key=value or -key, not {item:?}"))),
    };
    items.map(read).collect()
}
