//! What the name server, the broker and the proxy have in common when each is a process.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use minimq_config::ConfigFile;
use minimq_model::wall_clock;
use tokio::net::TcpListener;

use crate::{Failure, output};

pub const EVERY_INTERFACE: IpAddr = IpAddr::V4(Ipv4Addr::UNSPECIFIED);

/// A config file's keys that say where a process listens, dials and stores.
#[derive(Default)]
pub struct Keys {
    path: PathBuf,
    values: BTreeMap<String, String>,
}

impl Keys {
    pub fn of(file: Option<&ConfigFile>) -> Self {
        file.map_or_else(Self::default, |file| Self {
            path: file.path.clone(),
            values: file.values.clone(),
        })
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn get<T: FromStr<Err: std::fmt::Display>>(&self, key: &str) -> Result<Option<T>, Failure> {
        let read = |text: &str| {
            text.parse().map_err(|cause| {
                format!("{}: {key} cannot be {text:?}: {cause}", self.path.display())
            })
        };
        self.text(key).map(read).transpose()
    }

    pub fn bind_address(&self) -> Result<Option<IpAddr>, Failure> {
        match self.text("bindAddress") {
            Some("localhost") => Ok(Some(Ipv4Addr::LOCALHOST.into())),
            _ => self.get("bindAddress"),
        }
    }

    /// `-n` beats the file, which beats the variable.
    pub fn name_servers(&self, flag: Option<&str>) -> Vec<String> {
        let variable = env::var("NAMESRV_ADDR").unwrap_or_default();
        let all = flag.or(self.text("namesrvAddr")).unwrap_or(&variable).split(';');
        all.map(str::trim).filter(|address| !address.is_empty()).map(String::from).collect()
    }
}

/// For a name server or a proxy. `MINIMQ_BIND` narrows RocketMQ's default.
pub fn default_bind_address() -> Result<IpAddr, Failure> {
    let config = minimq_config::Config::load_over(Some(Vec::new()), Default::default())?;
    Ok(config.options.cluster.bind.unwrap_or(EVERY_INTERFACE))
}

pub fn conf_file(name: &str) -> PathBuf {
    Path::new(&env::var_os("ROCKETMQ_HOME").unwrap_or_default()).join("conf").join(name)
}

/// Where the logs and the store go. Of the JVM's options, only this one means something here.
pub fn user_home() -> PathBuf {
    let options =
        ["JAVA_OPT", "JAVA_OPT_EXT"].map(|name| env::var(name).unwrap_or_default()).join(" ");
    let given =
        options.split_whitespace().rev().find_map(|option| option.strip_prefix("-Duser.home="));
    given.map(PathBuf::from).or_else(env::home_dir).unwrap_or_default()
}

/// What RocketMQ hands out unless told otherwise: an IPv4 address of this machine, and rather not
/// one of a bridge for containers, or of a home network.
pub fn own_address() -> IpAddr {
    let is_bridge =
        |name: &str| ["docker", "br-", "virbr"].iter().any(|prefix| name.starts_with(prefix));
    let all = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let outward = all.filter(|interface| {
        interface.ip().is_ipv4() && !interface.is_loopback() && !is_bridge(&interface.name)
    });
    let best = outward
        .map(|interface| interface.ip())
        .min_by_key(|ip| ip.to_string().starts_with("192.168."));
    best.unwrap_or(Ipv4Addr::LOCALHOST.into())
}

pub async fn listen(ip: IpAddr, port: u16, key: &str) -> Result<TcpListener, Failure> {
    let address = SocketAddr::new(ip, port);
    let listener = TcpListener::bind(address).await;
    listener.map_err(|cause| format!("cannot listen on {address}: {cause}; choose another {key}"))
}

/// Writes a boot line where scripts look for it. Like RocketMQ, it runs on without a log file.
pub fn announce(log: &str, line: &str) {
    let dir = user_home().join("logs").join("rocketmqlogs");
    let (path, line) = (dir.join(log), output::clean(line));
    let file = fs::create_dir_all(&dir)
        .and_then(|()| File::options().create(true).append(true).open(&path));
    let entry = format!("{} INFO main - {line}\n", minimq_admin::local_date(wall_clock()));
    if let Err(cause) = file.and_then(|mut file| file.write_all(entry.as_bytes())) {
        tracing::warn!("cannot write {}: {cause}", path.display());
    }
    // Nobody may be reading, and that is no reason to stop.
    let _ = output::print(&line);
}

/// For `-p`.
pub fn print_settings(
    settings: impl IntoIterator<Item = (&'static str, String)>,
) -> Result<(), Failure> {
    let settings: BTreeMap<_, _> = settings.into_iter().collect();
    let lines = settings.iter().map(|(key, value)| format!("{key}={}\n", output::clean(value)));
    output::print(&lines.collect::<String>())
}
