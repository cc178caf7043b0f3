//! `minimq up`: runs a cluster until it is told to stop.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgAction, Args};
use minimq::{Cluster, ClusterBuilder, Port, StartError};

use crate::ready_file::ReadyFile;
use crate::{Failure, logging};

/// Start a name server and a broker, and run until Ctrl-C
#[derive(Args)]
pub struct Up {
    /// Where topics, groups, offsets and messages are kept
    #[arg(long, value_name = "DIR", default_value = ".minimq")]
    data_dir: PathBuf,
    /// Keep everything in memory, and touch no disk
    #[arg(long, conflicts_with = "data_dir")]
    ephemeral: bool,
    /// Pick a free port wherever none is given
    #[arg(long)]
    free_ports: bool,
    /// [default: 9876]
    #[arg(long, value_name = "PORT")]
    namesrv_port: Option<u16>,
    /// Also takes this minus 2, for the VIP channel; each further broker is 10 higher [default: 10911]
    #[arg(long, value_name = "PORT")]
    broker_port: Option<u16>,
    /// [default: 8081]
    #[arg(long, value_name = "PORT")]
    grpc_port: Option<u16>,
    /// [default: 9877]
    #[arg(long, value_name = "PORT")]
    http_port: Option<u16>,
    /// Write the addresses to this JSON file once routes are served
    #[arg(long, value_name = "FILE")]
    ready_file: Option<PathBuf>,
    /// How many brokers to run: broker-a, broker-b, …
    #[arg(long, value_name = "N", default_value_t = 1)]
    brokers: usize,
    /// Turn off every leniency, so that what would fail on RocketMQ fails here
    #[arg(long)]
    strict: bool,
    /// Make delays and retries pass this many times faster
    #[arg(long, value_name = "FACTOR", default_value_t = 1)]
    time_scale: u32,
    /// A setting by its broker.conf key; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = key_and_value)]
    settings: Vec<(String, String)>,
    /// Also register with this name server; may be repeated
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ';')]
    register_with: Vec<String>,
    /// A PEM certificate chain for TLS, instead of a self-signed one
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Log more; twice for still more
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
}

impl Up {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        logging::start(self.verbose);
        // Before anything says "ready", or a prompt signal would skip the clean stop.
        let stop = stop_signal().map_err(|error| format!("cannot listen for signals: {error}"))?;
        let cluster = self.builder().start().await.map_err(with_fix)?;
        let write_ready_file = |path: &PathBuf| {
            ReadyFile::write(path.clone(), &cluster).map_err(|error| {
                format!("cannot write {}: {error}; choose another --ready-file", path.display())
            })
        };
        let _ready_file = self.ready_file.as_ref().map(write_ready_file).transpose()?;
        // Nobody may be reading, and that is no reason to stop.
        let _ = io::stdout().write_all(banner(&cluster, self.data_dir()).as_bytes());
        stop.await;
        tracing::info!("stopping");
        Ok(ExitCode::SUCCESS)
    }

    fn data_dir(&self) -> Option<&Path> {
        (!self.ephemeral).then_some(&self.data_dir)
    }

    fn builder(&self) -> ClusterBuilder {
        let port =
            |given: Option<u16>, usual| given.unwrap_or(if self.free_ports { 0 } else { usual });
        let mut builder = Cluster::builder()
            .namesrv_port(port(self.namesrv_port, 9876))
            .broker_port(port(self.broker_port, 10911))
            .grpc_port(port(self.grpc_port, 8081))
            .http_port(port(self.http_port, 9877))
            .brokers(self.brokers)
            .strict(self.strict)
            .time_scale(self.time_scale);
        if let Some(dir) = self.data_dir() {
            builder = builder.data_dir(dir);
        }
        if let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) {
            builder = builder.tls(certificate, key);
        }
        builder =
            self.settings.iter().fold(builder, |builder, (key, value)| builder.set(key, value));
        self.register_with.iter().fold(builder, ClusterBuilder::register_with)
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().into(), value.into()))
}

/// Adds the flag that fixes it.
fn with_fix(error: StartError) -> Failure {
    let flag = match &error {
        StartError::Listen { port: Port::NameServer, .. } => "--namesrv-port or --free-ports",
        StartError::Listen { port: Port::Broker, .. } => "--broker-port or --free-ports",
        StartError::Listen { port: Port::Grpc, .. } => "--grpc-port or --free-ports",
        StartError::Listen { port: Port::Http, .. } => "--http-port or --free-ports",
        StartError::DataDir { .. } | StartError::DataDirInUse { .. } => "--data-dir or --ephemeral",
        _ => return error.to_string(),
    };
    format!("{error}; choose another with {flag}")
}

fn banner(cluster: &Cluster, data_dir: Option<&Path>) -> String {
    let (version, namesrv) = (env!("CARGO_PKG_VERSION"), cluster.namesrv_addr());
    let brokers: String =
        cluster.broker_addrs().map(|(name, address)| format!("  {name:<13}{address}\n")).collect();
    let data = data_dir.map_or("in memory".into(), Path::to_string_lossy);
    format!(
        "minimq {version} is ready\n\n  \
         name server  {namesrv}\n{brokers}  \
         gRPC         {grpc}\n  \
         HTTP         http://{http}\n  \
         data         {data}\n\n  \
         export NAMESRV_ADDR={namesrv}\n  \
         producer.setNamesrvAddr(\"{namesrv}\");\n\n",
        grpc = cluster.grpc_addr(),
        http = cluster.http_addr(),
    )
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
