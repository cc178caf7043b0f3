//! A proxy for the brokers that a name server knows.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Parser;
use minimq_config::{Config, ConfigFile};
use minimq_model::Advertised;
use minimq_net::Acceptor;
use minimq_proxy::{Directory, Proxy};

use super::mqbroker;
use super::mqshutdown::{Kind, Running};
use super::role::{self, Keys};
use crate::{Failure, banner, logging, stop, up};

const LOOKUP_PAUSE: Duration = Duration::from_millis(10);
/// RocketMQ's proxy exits when it finds no broker, and set-ups restart it. This one waits.
const BROKER_PATIENCE: Duration = Duration::from_secs(10);

/// Run a proxy
#[derive(Parser)]
#[command(name = "mqproxy", rename_all = "camelCase")]
pub struct Flags {
    /// The name servers, joined by semicolons [default: namesrvAddr, or NAMESRV_ADDR]
    #[arg(short, long)]
    namesrv_addr: Option<String>,
    /// An rmq-proxy.json; also -pc [default: the one in conf]
    #[arg(long, alias = "pc")]
    proxy_config_path: Option<PathBuf>,
    /// `local` runs a broker too; also -pm [default: cluster]
    #[arg(long, alias = "pm", value_parser = ["local", "cluster"], ignore_case = true)]
    proxy_mode: Option<String>,
    /// That broker's broker.conf; also -bc [default: the one in conf]
    #[arg(long, alias = "bc")]
    broker_config_path: Option<PathBuf>,
}

pub async fn run(flags: Flags) -> Result<(), Failure> {
    let file = read_file(flags.proxy_config_path.as_deref())?;
    let keys = Keys::of(file.as_ref());
    if flags
        .proxy_mode
        .as_deref()
        .or(keys.text("proxyMode"))
        .is_some_and(|mode| mode.eq_ignore_ascii_case("local"))
    {
        let Flags { namesrv_addr, proxy_config_path, broker_config_path, .. } = flags;
        let config_file = broker_config_path
            .or(keys.get("brokerConfigPath")?)
            .or_else(|| existing("broker.conf"));
        let flags = mqbroker::Flags {
            config_file,
            namesrv_addr,
            proxy_config_path,
            enable_proxy: true,
            ..Default::default()
        };
        return mqbroker::run(flags).await;
    }

    let stop = stop::request(false)?;
    logging::start(0);
    let config = Config::merge(Default::default(), Vec::from_iter(file))?;
    for warning in &config.warnings {
        tracing::warn!("{warning}");
    }
    for (key, _) in &config.options.cluster.settings {
        tracing::warn!("{key} has no effect on a lone proxy; give each broker MINIMQ_SET_{key}");
    }
    let name_servers = keys.name_servers(flags.namesrv_addr.as_deref()).join(";");
    if name_servers.is_empty() {
        return Err("the proxy needs a name server; name one with -n or NAMESRV_ADDR".into());
    }

    up::allow_more_open_files();
    let _running = Running::note(Kind::Proxy);
    let serve = async {
        let directory = Directory::new(&name_servers, None);
        await_broker(&directory).await;
        let ip = role::default_bind_address()?;
        let grpc =
            role::listen(ip, config.options.cluster.grpc_port.unwrap_or(8081), "grpcServerPort")
                .await?;
        let proxy = open_remoting_port(&keys, ip, directory).await?;
        role::announce("proxy.log", banner::PROXY_LINE);
        Acceptor::default().serve(grpc, move |accepted| proxy.clone().serve_grpc(accepted)).await;
        Ok(())
    };
    tokio::select! {
        outcome = serve => outcome,
        () = stop => Ok(()),
    }
}

/// An open port tells a wait strategy that clients can start.
async fn await_broker(directory: &Directory) {
    let deadline = tokio::time::Instant::now() + BROKER_PATIENCE;
    while let Err(cause) = directory.refresh().await {
        if tokio::time::Instant::now() > deadline {
            return tracing::warn!("{cause}; calls fail until that changes");
        }
        tokio::time::sleep(LOOKUP_PAUSE).await;
    }
}

pub async fn open_remoting_port(
    keys: &Keys,
    ip: IpAddr,
    directory: Directory,
) -> Result<Proxy, Failure> {
    let port = keys.get("remotingListenPort")?.unwrap_or(8080);
    let host = keys.text("remotingAccessAddr").or(keys.text("localServeAddr"));
    let host = host.map_or_else(
        || if ip.is_unspecified() { role::own_address() } else { ip }.to_string(),
        String::from,
    );
    let proxy = Proxy::new(directory, Advertised { host, port: Some(port) }.to_string());
    let (listener, serving) = (role::listen(ip, port, "remotingListenPort").await?, proxy.clone());
    tokio::spawn(
        Acceptor::default().serve(listener, move |accepted| serving.clone().serve_both(accepted)),
    );
    Ok(proxy)
}

pub fn read_file(named: Option<&Path>) -> Result<Option<ConfigFile>, Failure> {
    let path = named.map(PathBuf::from).or_else(|| existing("rmq-proxy.json"));
    path.as_deref().map(ConfigFile::read).transpose()
}

fn existing(name: &str) -> Option<PathBuf> {
    Some(role::conf_file(name)).filter(|path| path.exists())
}
