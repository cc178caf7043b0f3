//! `clusterList`, `brokerStatus`, `getBrokerConfig` and `updateBrokerConfig`.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::Args;
use minimq_model::wall_clock;
use minimq_remoting::Command;
use minimq_remoting::code::request::*;
use serde::Deserialize;

use super::{Target, complain, exactly_one_target, number};
use crate::java::{say, trimmed};
use crate::{Admin, BrokerSet, Result};

/// A broker's runtime statistics.
#[derive(Default, Deserialize)]
struct Statistics {
    table: BTreeMap<String, String>,
}

impl Statistics {
    async fn of(admin: &Admin, address: &str) -> Result<Self> {
        admin.ask(address, Command::new(GET_BROKER_RUNTIME_INFO)).await
    }

    fn text(&self, key: &str) -> &str {
        self.table.get(key).map_or("", String::as_str)
    }

    /// Of several rates, the first.
    fn number(&self, key: &str) -> Option<f64> {
        self.text(key).split(' ').next()?.parse().ok()
    }
}

/// List the brokers
#[derive(Args)]
#[command(rename_all = "camelCase")]
pub struct List {
    /// Show the counts of messages instead
    #[arg(short, long)]
    more_stats: bool,
    /// Again after so many seconds, without end
    #[arg(short, long)]
    interval: Option<String>,
    #[arg(short, long, value_parser = trimmed)]
    cluster_name: Option<String>,
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let interval = self.interval.as_deref().map(number).transpose()?;
        loop {
            self.print(admin).await?;
            let Some(seconds) = interval else { return Ok(()) };
            tokio::time::sleep(Duration::from_secs(seconds)).await;
        }
    }

    async fn print(&self, admin: &Admin) -> Result<()> {
        let mut sets = Vec::from_iter(admin.cluster_info().await?.broker_addr_table.into_values());
        sets.retain(|set| self.cluster_name.as_ref().is_none_or(|name| *name == set.cluster));
        sets.sort_by_key(|set| set.cluster.clone());
        match self.more_stats {
            true => say!(
                "#Cluster Name     {:32}   #InTotalYest  #OutTotalYest  #InTotalToday #OutTotalToday",
                "#Broker Name"
            ),
            false => say!(
                "{:22}  {:22}  #BID  {:22} {:16}  {:>16}  {:>30}  {:22}  #PCWait(ms)  {:12}  #SPACE    #ACTIVATED",
                "#Cluster Name",
                "#Broker Name",
                "#Addr",
                "#Version",
                "#InTPS(LOAD)",
                "#OutTPS(LOAD)",
                "#Timer(Progress)",
                "#Hour",
            ),
        }
        for set in &sets {
            for (id, address) in &set.broker_addrs {
                let statistics = Statistics::of(admin, address).await;
                let statistics = statistics
                    .inspect_err(|error| complain("clusterList", error))
                    .unwrap_or_default();
                match self.more_stats {
                    true => print_counts(set, &statistics),
                    false => print_load(set, *id, address, &statistics),
                }
            }
        }
        Ok(())
    }
}

fn print_counts(BrokerSet { cluster, broker_name, .. }: &BrokerSet, statistics: &Statistics) {
    let total = |kind, time| statistics.number(&format!("msg{kind}Total{time}")).unwrap_or(0.0);
    let between = |start, end| ["Put", "Get"].map(|kind| total(kind, end) - total(kind, start));
    let counts = [between("YesterdayMorning", "TodayMorning"), between("TodayMorning", "TodayNow")];
    let counts =
        counts.concat().iter().map(|count| format!(" {count:14.0}")).collect::<Vec<_>>().concat();
    say!("{cluster:16}  {broker_name:32}{counts}");
}

fn print_load(set: &BrokerSet, id: i64, address: &str, statistics: &Statistics) {
    let number = |key| statistics.number(key).unwrap_or(0.0);
    let backlog = |pool: &str| {
        let [size, wait] = ["Size", "HeadWaitTimeMills"]
            .map(|what| statistics.text(&format!("{pool}ThreadPoolQueue{what}")));
        format!("{size},{wait}ms")
    };
    let age = statistics.number("earliestMessageTimeStamp").map(|at| wall_clock() as f64 - at);
    say!(
        "{:22}  {:22}  {id:<4}  {address:22} {:16}  {:>16}  {:>30}  {:22}  {:>11}  {:<12.2}  {:<8.4}  {:>10}",
        set.cluster,
        set.broker_name,
        statistics.text("brokerVersionDesc"),
        format!("{:9.2}({})", number("putTps"), backlog("send")),
        format!("{:9.2}({}|{})", number("getTransferredTps"), backlog("pull"), backlog("ack")),
        format!(
            "{}-{}({:.1}w, {:.1}, {:.1})",
            number("timerReadBehind"),
            number("timerOffsetBehind"),
            number("timerCongestNum") / 10_000.0,
            number("timerEnqueueTps"),
            number("timerDequeueTps"),
        ),
        statistics.text("pageCacheLockTimeMills"),
        age.unwrap_or(0.0) / 3_600_000.0,
        number("commitLogDiskRatio"),
        statistics.text("brokerActive") == "true",
    );
}

/// Show runtime statistics
#[derive(Args)]
#[command(group = exactly_one_target())]
pub struct Status {
    #[command(flatten)]
    target: Target,
}

impl Status {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        for address in self.target.masters_and_slaves(admin).await? {
            let prefix =
                self.target.cluster().map(|_| format!("{address:24} ")).unwrap_or_default();
            for (key, value) in Statistics::of(admin, &address).await?.table {
                say!("{prefix}{key:32}: {value}");
            }
        }
        Ok(())
    }
}

/// Show a broker's settings
#[derive(Args)]
#[command(group = exactly_one_target())]
pub struct ShowConfig {
    #[command(flatten)]
    target: Target,
}

impl ShowConfig {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let role = if self.target.cluster().is_some() { "Master: " } else { "" };
        for address in self.target.masters(admin).await? {
            say!("============{role}{address}============");
            let config = admin.call(&address, Command::new(GET_BROKER_CONFIG)).await?.body;
            for (key, value) in
                String::from_utf8_lossy(&config).lines().filter_map(|line| line.split_once('='))
            {
                say!("{key:50}=  {value}");
            }
            say!("");
        }
        Ok(())
    }
}

/// Change a broker's setting
#[derive(Args)]
#[command(rename_all = "camelCase")]
pub struct UpdateConfig {
    #[command(flatten)]
    target: Target,
    /// With any value, also the cluster's slaves
    #[arg(short = 'a', long)]
    update_all_broker: Option<String>,
    #[arg(short, long, value_parser = trimmed)]
    key: String,
    #[arg(short, long, value_parser = trimmed)]
    value: String,
}

impl UpdateConfig {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let addresses = match self.update_all_broker {
            Some(_) => self.target.masters_and_slaves(admin).await?,
            None => self.target.masters(admin).await?,
        };
        let request =
            Command::new(UPDATE_BROKER_CONFIG).body(format!("{}={}\n", self.key, self.value));
        for address in addresses {
            match admin.call(&address, request.clone()).await {
                Ok(_) => say!("update broker config success, {address}"),
                Err(cause) => complain("updateBrokerConfig", cause),
            }
        }
        Ok(())
    }
}
