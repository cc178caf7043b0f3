//! A name server with no broker of its own.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Parser;
use minimq_config::ConfigFile;
use minimq_namesrv::{Hooks, NameServer};
use minimq_net::{Acceptor, Charge, Connection, Protocol};

use super::mqshutdown::{Kind, Running};
use super::role::{self, Keys};
use crate::{Failure, banner, logging, stop, up};

/// Run a name server
#[derive(Parser)]
#[command(name = "mqnamesrv", rename_all = "camelCase")]
pub struct Flags {
    /// A properties file, with keys such as listenPort and bindAddress
    #[arg(short, long)]
    config_file: Option<PathBuf>,
    /// Print the settings, and exit
    #[arg(short, long)]
    print_config_item: bool,
    /// Has no effect, as in RocketMQ
    #[arg(short, long)]
    namesrv_addr: Option<String>,
}

pub async fn run(flags: Flags) -> Result<(), Failure> {
    let stop = stop::request(false)?;
    logging::start(0);
    let keys = Keys::of(flags.config_file.as_deref().map(ConfigFile::read).transpose()?.as_ref());
    let ip = keys.bind_address()?.map_or_else(role::default_bind_address, Ok)?;
    let port = keys.get("listenPort")?.unwrap_or(9876);
    if flags.print_config_item {
        return role::print_settings([
            ("bindAddress", ip.to_string()),
            ("listenPort", port.to_string()),
        ]);
    }

    let namesrv = open()?;
    for key in NameServer::CONFIG_KEYS {
        let configured = keys.text(key).map(|value| namesrv.configure(key, value));
        configured.transpose().map_err(|error| error.to_string())?;
    }
    up::allow_more_open_files();
    let listener = role::listen(ip, port, "listenPort").await?;
    let _running = Running::note(Kind::Namesrv);
    role::announce(
        "namesrv.log",
        &banner::name_server_line(listener.local_addr().unwrap_or(SocketAddr::new(ip, port))),
    );
    tokio::select! {
        () = Acceptor::default().serve(listener, move |accepted| serve(namesrv.clone(), accepted)) => {}
        () = stop => {}
    }
    Ok(())
}

/// The KV config is beside RocketMQ's own file. Few use it, so a read-only home stops only those.
fn open() -> Result<NameServer, Failure> {
    let dir = role::user_home().join("namesrv");
    let _ = std::fs::create_dir_all(&dir);
    NameServer::open(dir.join("minimq-kv-config.json")).map_err(|error| error.to_string())
}

async fn serve(namesrv: NameServer, connection: Connection) {
    let Connection { stream, protocol, local, peer, account } = connection;
    match protocol {
        Protocol::Remoting => namesrv.serve(stream, peer, local, &Counted(account.charge(0))).await,
        other => tracing::warn!(
            "{peer} spoke {other} to the name server; 5.x SDKs need the proxy's port"
        ),
    }
}

struct Counted(Charge);

impl Hooks for Counted {
    fn keeps(&self, bytes: usize) {
        self.0.set(bytes);
    }
}
