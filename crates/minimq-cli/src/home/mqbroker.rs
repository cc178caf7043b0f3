//! A broker whose name servers are other processes, with or without a proxy in front of it.

use std::fs;
use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Parser;
use minimq::{Cluster, Port, StartError};
use minimq_config::{ClusterOptions, Config, ConfigFile, Options};
use minimq_model::{Advertised, Settings};
use minimq_proxy::Directory;

use super::mqproxy;
use super::mqshutdown::{Kind, Running};
use super::role::{self, Keys};
use crate::ready_file::ReadyFile;
use crate::{Failure, banner, logging, output, stop, up};

/// Scripts take the boot line for a route. RocketMQ prints it without a name server, too.
const REGISTRATION_PATIENCE: Duration = Duration::from_secs(2);
/// The data directory, inside the store's.
const OWN_FOLDER: &str = "minimq";

/// Run a broker
#[derive(Default, Parser)]
#[command(name = "mqbroker", rename_all = "camelCase")]
pub struct Flags {
    /// A broker.conf
    #[arg(short, long, alias = "bc")]
    pub config_file: Option<PathBuf>,
    /// The name servers, joined by semicolons [default: namesrvAddr, or NAMESRV_ADDR]
    #[arg(short, long)]
    pub namesrv_addr: Option<String>,
    /// Print the settings, and exit
    #[arg(short, long, short_alias = 'm', alias = "printImportantConfig")]
    pub print_config_item: bool,
    /// Also serve the proxy's ports
    #[arg(long = "enable-proxy")]
    pub enable_proxy: bool,
    /// The proxy's rmq-proxy.json; also -pc [default: the one in conf]
    #[arg(long, alias = "pc")]
    pub proxy_config_path: Option<PathBuf>,
    #[arg(long, alias = "pm", hide = true)]
    pub proxy_mode: Option<String>,
}

pub async fn run(flags: Flags) -> Result<(), Failure> {
    let stop = stop::request(false)?;
    logging::start(0);
    let file = flags.config_file.as_deref().map(ConfigFile::read).transpose()?;
    let proxy_file =
        flags.enable_proxy.then(|| mqproxy::read_file(flags.proxy_config_path.as_deref()));
    let proxy_file = proxy_file.transpose()?.flatten();
    let (keys, proxy_keys) = (Keys::of(file.as_ref()), Keys::of(proxy_file.as_ref()));
    let named = flags.namesrv_addr.as_deref().or(proxy_keys.text("namesrvAddr"));
    let config = load(&keys, named, file.into_iter().chain(proxy_file).collect())?;
    let options = &config.options.cluster;
    if flags.print_config_item {
        return print_settings(options);
    }

    up::allow_more_open_files();
    let cluster = start(&config, flags.enable_proxy).await?;
    let Some((name, address)) = cluster.broker_addrs().next() else { return Ok(()) };
    let ip = options.bind.unwrap_or(role::EVERY_INTERFACE);
    open_replication_port(
        ip,
        keys.get("haListenPort")?.unwrap_or(address.port().saturating_add(1)),
    )
    .await?;
    if flags.enable_proxy {
        let directory = Directory::new(&cluster.namesrv_addr().to_string(), Some(address));
        mqproxy::open_remoting_port(&proxy_keys, ip, directory).await?;
    }
    let running = Running::note(Kind::Broker);
    let ready_files =
        config.options.ready_file.iter().cloned().chain(running.as_ref().map(Running::ready_file));
    let _ready_files =
        ready_files.map(|path| ReadyFile::write(path, &cluster)).collect::<Result<Vec<_>, _>>()?;

    let _ = tokio::time::timeout(REGISTRATION_PATIENCE, cluster.registered()).await;
    let advertised = options.advertise.clone().map(|advertised| Advertised {
        port: advertised.port.or(Some(address.port())),
        ..advertised
    });
    let advertised = advertised.map_or(address.to_string(), |advertised| advertised.to_string());
    let _ = output::print(&format!("minimq's console: {}", banner::console_link(&cluster)));
    role::announce(
        "broker.log",
        &banner::broker_line(name, advertised, options.register_with.join(";")),
    );
    if flags.enable_proxy {
        role::announce("proxy.log", banner::PROXY_LINE);
    }
    stop.await;
    Ok(())
}

/// Follows the keys that `minimq up` will not, and has RocketMQ's defaults for them.
fn load(
    keys: &Keys,
    name_servers: Option<&str>,
    mut files: Vec<ConfigFile>,
) -> Result<Config, Failure> {
    let is_on = |key| keys.text(key) == Some("true");
    if keys.text("brokerId").is_some_and(|id| id != "0")
        || keys.text("brokerRole") == Some("SLAVE")
        || is_on("enableDLegerCommitLog")
        || is_on("enableControllerMode")
    {
        return Err("minimq has no replication: start only masters, with brokerId=0, and without DLedger or a controller".into());
    }
    let register_with = keys.name_servers(name_servers);
    if register_with.is_empty() {
        tracing::warn!(
            "no client will find this broker: name a name server with -n or NAMESRV_ADDR"
        );
    }
    let advertise = keys.get("brokerIP1")?;
    let own = Advertised { host: role::own_address().to_string(), port: None };
    let mut defaults = ConfigFile::default();
    defaults.options.cluster.bind = Some(role::EVERY_INTERFACE);
    defaults.options.cluster.advertise = Some(own);
    files.insert(0, defaults);
    let cluster = ClusterOptions {
        bind: keys.bind_address()?,
        advertise,
        register_with,
        brokers: Some(1),
        ..Default::default()
    };
    let mut config = Config::load_over(Some(files), Options { cluster, ..Default::default() })?;
    for warning in &config.warnings {
        tracing::warn!("{warning}");
    }
    if config.options.data_dir.is_none() && config.options.ephemeral != Some(true) {
        let home = role::user_home();
        let store = keys.text("storePathRootDir").map_or(home.join("store"), PathBuf::from);
        config.options.data_dir =
            Some(data_dir(&store, &home, keys.text("brokerName").unwrap_or("broker-a")));
    }
    Ok(config)
}

/// In the store's directory, so that a volume there keeps the data. But not beside RocketMQ's.
fn data_dir(store: &Path, home: &Path, broker: &str) -> PathBuf {
    let is_rocketmq_s = ["commitlog", "consumequeue", "config", "checkpoint", "abort", "lock"];
    let is_used = |name: &&str| {
        let path = store.join(name);
        // Set-ups make or mount the empty folders beforehand.
        path.is_file() || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some())
    };
    if !is_rocketmq_s.iter().any(is_used) {
        return store.join(OWN_FOLDER);
    }
    let elsewhere = home.join("minimq-store").join(broker);
    tracing::warn!(
        "{} holds RocketMQ's data, which minimq neither reads nor changes; its own is in {}",
        store.display(),
        elsewhere.display()
    );
    elsewhere
}

async fn start(config: &Config, serves_grpc: bool) -> Result<Cluster, Failure> {
    let builder = up::builder(&config.options).seed(config.seed.clone()).alone(serves_grpc);
    let started = match builder.clone().start().await {
        // RocketMQ has no such port, so a second broker on one machine is given no other.
        Err(StartError::Listen { port: Port::Http, cause, .. })
            if cause.kind() == ErrorKind::AddrInUse
                && config.options.cluster.http_port.is_none() =>
        {
            builder.http_port(0).start().await
        }
        started => started,
    };
    started.map_err(|error| {
        let key = match &error {
            StartError::Listen { cause, .. } if cause.kind() == ErrorKind::AddrNotAvailable => {
                "bindAddress"
            }
            StartError::Listen { port: Port::Broker, .. } => "listenPort",
            StartError::Listen { port: Port::Grpc, .. } => "grpcServerPort",
            StartError::DataDir { .. } | StartError::DataDirInUse { .. } => {
                "storePathRootDir, or set MINIMQ_EPHEMERAL=true"
            }
            _ => return error.to_string(),
        };
        format!("{error}; choose another {key}")
    })
}

/// Wait strategies probe it. There is nothing to replicate to.
async fn open_replication_port(ip: IpAddr, port: u16) -> Result<(), Failure> {
    let listener = role::listen(ip, port, "haListenPort").await?;
    tokio::spawn(minimq_net::Acceptor::default().serve(listener, |_| async {}));
    Ok(())
}

fn print_settings(options: &ClusterOptions) -> Result<(), Failure> {
    let mut settings = Settings::default();
    let mut names =
        [("brokerClusterName", "DefaultCluster".to_owned()), ("brokerName", "broker-a".into())];
    for (key, value) in &options.settings {
        match names.iter_mut().find(|(name, _)| name == key) {
            Some((_, name)) => name.clone_from(value),
            // The others are the name server's.
            None => drop(settings.set(key, value)),
        }
    }
    let addresses = [
        ("namesrvAddr", options.register_with.join(";")),
        ("bindAddress", options.bind.unwrap_or(role::EVERY_INTERFACE).to_string()),
        (
            "brokerIP1",
            options
                .advertise
                .as_ref()
                .map(|advertised| advertised.host.clone())
                .unwrap_or_default(),
        ),
        ("listenPort", options.broker_port.unwrap_or(10911).to_string()),
    ];
    role::print_settings(names.into_iter().chain(addresses).chain(settings.entries()))
}
