//! `minimq demo`: a throwaway cluster with a small shop living in it.

mod clients;
mod double_charge;
mod shop;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

use clap::Args;
use minimq::{Cluster, StartError};
use minimq_config::{Config, Options};
use tokio::process::Command;

use crate::ready_file::ReadyFile;
use crate::{Failure, banner, logging, stop, up};

/// A demo that is left running keeps no more messages than this.
const MOST_BYTES: u64 = 64 << 20;

const TOUR: &str = "A small shop is trading on it until Ctrl-C. Your own clients can join in.\n";

const TIMELINES: &str = "\nUntil Ctrl-C, the console shows the event on that message's timeline.\n";

/// Start a throwaway cluster with a small shop trading on it, and open the console
#[derive(Args)]
pub struct Demo {
    /// In place of the shop, show `minimq shake` catching a double charge
    #[arg(long)]
    shake: bool,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
    /// Pick free ports even if the usual ones are free
    #[arg(long)]
    free_ports: bool,
    /// Write the addresses to this JSON file once routes are served
    #[arg(long, value_name = "FILE")]
    ready_file: Option<PathBuf>,
    /// Stop when standard input closes, and so with the process that holds its other end
    #[arg(long)]
    exit_with_stdin: bool,
}

impl Demo {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let stop = stop::request(self.exit_with_stdin)?;
        // The shop's comings and goings would push the banner off the screen.
        logging::start_at(tracing::Level::WARN);
        // No minimq.toml and no variable applies: the shop must not land in a project's data.
        let free_ports = Some(self.free_ports);
        let options = Options { ephemeral: Some(true), free_ports, ..Options::default() };
        let cluster = start(&options).await.map_err(|error| error.to_string())?;
        let link = banner::console_link(&cluster);
        let (_shop, tour) = match self.shake {
            true => (None, double_charge::catch(&cluster).await? + TIMELINES),
            false => {
                let key = shop::FAILED_ORDER;
                (
                    Some(shop::open(&cluster)?),
                    format!("{TOUR}\n  minimq why order-{key} --url {link}\n"),
                )
            }
        };

        let _ready_file =
            self.ready_file.map(|path| ReadyFile::write(path, &cluster)).transpose()?;
        let banner = banner::of(&cluster, &Config::merge(options, Vec::new())?);
        let _ = writeln!(io::stdout(), "{banner}{tour}");
        if !self.no_open && io::stdout().is_terminal() {
            open_browser(&link);
        }
        stop.await;
        Ok(ExitCode::SUCCESS)
    }
}

/// On the ports that `options` ask for, or on free ones if any of those is taken.
async fn start(options: &Options) -> Result<Cluster, StartError> {
    let builder = shop::furnish(up::builder(options)).set("maxStoreBytes", MOST_BYTES);
    match builder.clone().start().await {
        Err(taken @ StartError::Listen { .. }) => {
            tracing::warn!("{taken}; taking free ports instead");
            builder.namesrv_port(0).broker_port(0).grpc_port(0).http_port(0).start().await
        }
        started => started,
    }
}

fn open_browser(link: &str) {
    let opener = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    let mut command = Command::new(opener);
    command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // Or Ctrl-C would also end a browser that this has started.
    #[cfg(unix)]
    command.process_group(0);
    if let Err(error) = command.spawn() {
        tracing::warn!("cannot run {opener}: {error}; open {link} in a browser");
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use minimq::{Search, Wait};

    use super::*;

    fn on_free_ports() -> Options {
        Options { ephemeral: Some(true), free_ports: Some(true), ..Options::default() }
    }

    async fn expect(cluster: &Cluster, wait: Wait) {
        cluster.wait(wait.timeout(Duration::from_secs(60))).await.unwrap();
    }

    #[tokio::test]
    async fn a_taken_port_moves_the_demo_to_free_ones() {
        let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut options = on_free_ports();
        options.cluster.http_port = Some(taken.local_addr().unwrap().port());
        let cluster = start(&options).await.unwrap();
        assert_ne!(cluster.http_addr(), taken.local_addr().unwrap());
    }

    #[tokio::test]
    async fn the_shop_gives_every_view_something_to_show() {
        let cluster = start(&on_free_ports()).await.unwrap();
        let _shop = shop::open(&cluster).unwrap();

        let failed = format!("order-{}", shop::FAILED_ORDER);
        expect(&cluster, Wait::dead_lettered("billing").key(failed)).await;
        expect(&cluster, Wait::ready("billing").count(2)).await;
        expect(&cluster, Wait::consumed("notifications").tag("shipped")).await;
        expect(&cluster, Wait::consumed("ledger")).await;
        expect(&cluster, Wait::sent("shipping-labels")).await;
        expect(&cluster, Wait::ready("analytics")).await;
        expect(&cluster, Wait::sent("payments").key("order-1007")).await;
        assert!(!cluster.transactions(&Search::new()).unwrap().items.is_empty());
        assert!(cluster.group("analytics").unwrap().summary.lag > 0);
        assert!(cluster.doctor().iter().any(|it| it.check == "unordered_fifo"));

        cluster.advance(Duration::from_secs(120)).unwrap();
        expect(&cluster, Wait::consumed("cancellations")).await;
    }

    #[tokio::test]
    async fn the_double_charge_is_caught_and_stays_on_its_timeline() {
        let cluster = start(&on_free_ports()).await.unwrap();
        let told = double_charge::catch(&cluster).await.unwrap();
        assert!(told.contains("in orders was delivered to billing again"), "{told}");
        let [event] = &cluster.chaos().events[..] else { panic!("{told}") };
        let answer = cluster.why(&minimq::Why::key(event.fault.key.clone().unwrap())).unwrap();
        assert!(answer.messages[0].timeline.iter().any(|step| event.story.ends_with(&step.text)));
    }

    #[tokio::test]
    async fn the_shop_outlives_a_stopped_broker_and_a_reset() {
        let cluster = start(&on_free_ports()).await.unwrap();
        let _shop = shop::open(&cluster).unwrap();
        expect(&cluster, Wait::consumed("billing")).await;

        cluster.stop_broker("broker-a").unwrap();
        cluster.reset().unwrap();
        expect(&cluster, Wait::consumed("billing")).await;
    }
}
