//! `minimq up`: runs a cluster until it is told to stop.

mod background;
mod reload;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgAction, Args};
use minimq::{Cluster, ClusterBuilder, Port, Seed, StartError};
use minimq_config::{ClusterOptions, Config, Options};
use tracing::subscriber::NoSubscriber;

pub use background::Down;

use crate::ready_file::ReadyFile;
use crate::roster::Roster;
use crate::{Failure, banner, logging, stop};

/// Start a name server and a broker, and run until Ctrl-C
#[derive(Args)]
#[command(after_help = "A flag beats its variable (MINIMQ_DATA_DIR for --data-dir), \
                        which beats its key in minimq.toml (data_dir).")]
pub struct Up {
    #[command(flatten)]
    options: Options,
    /// Stop when standard input closes, and so with the process that holds its other end
    #[arg(long)]
    exit_with_stdin: bool,
    /// Run in the background, until `minimq down`; return once it is ready
    #[arg(short, long, conflicts_with = "exit_with_stdin")]
    detach: bool,
    /// This is the process that --detach has started
    #[arg(long, hide = true)]
    detached: bool,
    #[command(flatten)]
    verbosity: Verbosity,
}

// The flags of a command whose cluster is in memory, on free ports.
#[derive(Args)]
pub struct ClusterFlags {
    #[command(flatten)]
    options: ClusterOptions,
    #[command(flatten)]
    verbosity: Verbosity,
}

#[derive(Args)]
struct Verbosity {
    /// Log more; twice for still more
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
}

impl Up {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        if self.detach && !self.detached {
            return background::detach();
        }
        let signal = stop::request(self.exit_with_stdin)?;
        let config = load(self.options.clone(), &self.verbosity)?;
        let contents = reload::contents(&config.files);
        let down = background::stop_request(config.options.storage());
        allow_more_open_files();
        let cluster = start(&config).await?;
        let _membership = Roster::join(&cluster)?;
        let write_ready_file = |path| ReadyFile::write(path, &cluster);
        let options = &config.options;
        let running_file = options.storage().map(|dir| dir.join(crate::client::RUNNING_FILE));
        let _running_file = running_file.map(write_ready_file).transpose()?;
        let _ready_file = options.ready_file.clone().map(write_ready_file).transpose()?;
        // Nobody may be reading, and that is no reason to stop.
        let _ = io::stdout().write_all(banner::of(&cluster, &config).as_bytes());
        tokio::select! {
            () = signal => {}
            () = down => {}
            never = reload::follow(&cluster, &self.options, &config, contents) => match never {},
        }
        tracing::info!("stopping");
        Ok(ExitCode::SUCCESS)
    }
}

impl ClusterFlags {
    pub async fn start(self) -> Result<Cluster, Failure> {
        start(&load(throwaway(self.options), &self.verbosity)?).await
    }

    /// For a command that starts many clusters, of which only `-v` wants to hear.
    pub fn load_quietly(self) -> Result<Config, Failure> {
        if self.verbosity.verbose > 0 {
            logging::start(self.verbosity.verbose - 1);
        }
        Config::load(throwaway(self.options))
    }
}

/// In memory and on free ports.
fn throwaway(cluster: ClusterOptions) -> Options {
    Options { ephemeral: Some(true), free_ports: Some(true), cluster, ..Options::default() }
}

fn load(flags: Options, verbosity: &Verbosity) -> Result<Config, Failure> {
    logging::start(verbosity.verbose);
    let config = Config::load(flags)?;
    for warning in &config.warnings {
        tracing::warn!("{warning}");
    }
    Ok(config)
}

/// Tries a config on a cluster that is in memory and on free loopback ports, whatever the config
/// says. Only a cluster can tell whether it takes a seed.
pub async fn rehearse(config: &Config) -> Result<(), Failure> {
    let ClusterOptions { settings, brokers, strict, .. } = config.options.cluster.clone();
    let options = throwaway(ClusterOptions { settings, brokers, strict, ..Default::default() });
    let _silence = tracing::subscriber::set_default(NoSubscriber::new());
    start_as(&options, config).await.map(drop)
}

pub async fn start(config: &Config) -> Result<Cluster, Failure> {
    let is_first_start = config.options.storage().is_some_and(|dir| !dir.exists());
    if is_first_start && config.seed != Seed::default() {
        // So that a mistake leaves no directory behind. Existing data takes a seed whole or not at all.
        rehearse(config).await?;
    }
    start_as(&config.options, config).await
}

async fn start_as(options: &Options, config: &Config) -> Result<Cluster, Failure> {
    builder(options).seed(config.seed.clone()).start().await.map_err(with_fix)
}

pub fn builder(options: &Options) -> ClusterBuilder {
    let free_ports = options.free_ports == Some(true);
    let port = |given: Option<u16>, usual| given.unwrap_or(if free_ports { 0 } else { usual });
    let cluster = options.cluster.clone();
    let mut builder = Cluster::builder()
        .http_pages(background::pages)
        .namesrv_port(port(cluster.namesrv_port, 9876))
        .broker_port(port(cluster.broker_port, 10911))
        .grpc_port(port(cluster.grpc_port, 8081))
        .http_port(port(cluster.http_port, 9877))
        .brokers(cluster.brokers.unwrap_or(1).into())
        .strict(cluster.strict == Some(true))
        .chaos(cluster.chaos.to_chaos())
        .time_scale(cluster.time_scale.unwrap_or(1));
    if let Some(dir) = options.storage() {
        builder = builder.data_dir(dir);
    }
    if let Some(address) = cluster.bind {
        builder = builder.bind(address);
    }
    if let Some(address) = cluster.advertise {
        builder = builder.advertise(address.to_string());
    }
    for it in cluster.listener {
        builder = builder.listener(it.namesrv_port, it.broker_port, it.advertise.to_string());
    }
    if let Some(token) = cluster.token {
        builder = builder.http_token(token);
    }
    if let (Some(certificate), Some(key)) = (cluster.tls_cert, cluster.tls_key) {
        builder = builder.tls(certificate, key);
    }
    for (key, value) in cluster.settings {
        builder = builder.set(key, value);
    }
    builder = cluster.allow_host.into_iter().fold(builder, ClusterBuilder::http_host);
    cluster.register_with.into_iter().fold(builder, ClusterBuilder::register_with)
}

/// Adds the flag that fixes it.
fn with_fix(error: StartError) -> Failure {
    let flag = match &error {
        StartError::Listen { cause, .. } if cause.kind() == io::ErrorKind::AddrNotAvailable => {
            "--bind"
        }
        StartError::Listen { port: Port::NameServer, .. } => "--namesrv-port or --free-ports",
        StartError::Listen { port: Port::Broker, .. } => "--broker-port or --free-ports",
        StartError::Listen { port: Port::Grpc, .. } => "--grpc-port or --free-ports",
        StartError::Listen { port: Port::Http, .. } => "--http-port or --free-ports",
        StartError::DataDir { .. } | StartError::DataDirInUse { .. } => "--data-dir or --ephemeral",
        _ => return error.to_string(),
    };
    let hint = match &error {
        StartError::Listen { cause, .. }
            if cfg!(windows) && cause.kind() == io::ErrorKind::PermissionDenied =>
        {
            " (`netsh interface ipv4 show excludedportrange tcp` lists the ports that Windows keeps)"
        }
        _ => "",
    };
    format!("{error}{hint}; choose another with {flag}")
}

/// A shell allows 256 or 1,024 unless it is asked, and each connection takes one.
#[cfg(unix)]
pub fn allow_more_open_files() {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Nofile);
    // The second is the most that macOS is sure to grant.
    for wanted in [32_768, 10_240].map(|it| maximum.map_or(it, |maximum| maximum.min(it))) {
        if current.is_none_or(|current| current >= wanted)
            || setrlimit(Nofile, Rlimit { current: Some(wanted), maximum }).is_ok()
        {
            return;
        }
    }
}

#[cfg(not(unix))]
pub fn allow_more_open_files() {}
