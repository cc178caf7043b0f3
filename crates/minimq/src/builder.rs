//! What can be chosen before a cluster starts.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use minimq_control::Lone;
use minimq_model::settings::NAME_KEYS;
use minimq_model::{Advertised, Settings, names};
use minimq_namesrv::NameServer;

use crate::http::HttpOptions;
use crate::ports::{Ports, broker_port};
use crate::{Chaos, Cluster, Group, NewMessage, Port, Seed, StartError, Topic};

/// `broker-a` to `broker-z`.
const MAX_BROKERS: usize = 26;

/// Describes a [`Cluster`]. By default it has one broker, keeps everything in memory, and listens
/// on free loopback ports.
#[derive(Clone)]
#[must_use]
pub struct ClusterBuilder {
    pub(crate) brokers: usize,
    pub(crate) data_dir: Option<PathBuf>,
    pub(crate) bind: IpAddr,
    pub(crate) ports: Ports,
    advertise: Option<String>,
    /// Each with what it advertises.
    further_listeners: Vec<(Ports, String)>,
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) strict: bool,
    pub(crate) time_scale: u32,
    pub(crate) tls_files: Option<(PathBuf, PathBuf)>,
    pub(crate) outside_name_servers: Vec<String>,
    pub(crate) seed: Seed,
    pub(crate) chaos: Chaos,
    pub(crate) http: HttpOptions,
}

/// Leaves out the settings and the token, which may be secret.
impl std::fmt::Debug for ClusterBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClusterBuilder")
            .field("brokers", &self.brokers)
            .field("data_dir", &self.data_dir)
            .field("bind", &self.bind)
            .field("ports", &self.ports)
            .field("strict", &self.strict)
            .finish_non_exhaustive()
    }
}

impl ClusterBuilder {
    pub(crate) fn new() -> Self {
        Self {
            brokers: 1,
            data_dir: None,
            bind: Ipv4Addr::LOCALHOST.into(),
            ports: Ports::default(),
            advertise: None,
            further_listeners: Vec::new(),
            settings: Vec::new(),
            strict: false,
            time_scale: 1,
            tls_files: None,
            outside_name_servers: Vec::new(),
            seed: Seed::default(),
            chaos: Chaos::default(),
            http: HttpOptions::default(),
        }
    }

    /// Runs `broker-a`, `broker-b`, …, each with its own metadata and messages.
    pub fn brokers(mut self, count: usize) -> Self {
        self.brokers = count;
        self
    }

    /// Keeps everything in this directory, so that it survives a restart.
    pub fn data_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.data_dir = Some(dir.into());
        self
    }

    /// 0, the default for every port, picks a free one.
    pub fn namesrv_port(mut self, port: u16) -> Self {
        self.ports.namesrv = port;
        self
    }

    /// The first broker's port. Each further one is 10 higher, and each also takes its port minus 2.
    pub fn broker_port(mut self, port: u16) -> Self {
        self.ports.broker = port;
        self
    }

    /// The port for the 5.x SDKs.
    pub fn grpc_port(mut self, port: u16) -> Self {
        self.ports.grpc = port;
        self
    }

    pub fn http_port(mut self, port: u16) -> Self {
        self.ports.http = port;
        self
    }

    /// Listens on this address, and not on 127.0.0.1. Off loopback the HTTP API asks for a token,
    /// which [`Cluster::http_token`] tells.
    pub fn bind(mut self, address: impl Into<IpAddr>) -> Self {
        self.bind = address.into();
        self
    }

    /// The `HOST` or `HOST:PORT` that routes name for the first broker, and with a port 10 higher
    /// for each further one. By default they name the address that their asker connected to.
    pub fn advertise(mut self, address: impl Into<String>) -> Self {
        self.advertise = Some(address.into());
        self
    }

    /// Also listens on these ports, for clients that need another address
    /// [advertised](Self::advertise) than the rest.
    pub fn listener(mut self, namesrv: u16, broker: u16, advertise: impl Into<String>) -> Self {
        let ports = Ports { namesrv, broker, ..Ports::default() };
        self.further_listeners.push((ports, advertise.into()));
        self
    }

    /// A broker or name server setting, by its key in RocketMQ's config files.
    pub fn set(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.settings.push((key.into(), value.to_string()));
        self
    }

    /// Turns off every leniency, so that what would fail on RocketMQ fails here.
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Makes delays and retries pass this many times faster.
    pub fn time_scale(mut self, factor: u32) -> Self {
        self.time_scale = factor;
        self
    }

    /// Makes it the worst RocketMQ that is still legal, as with `Chaos::seed(7)`.
    pub fn chaos(mut self, chaos: Chaos) -> Self {
        self.chaos = chaos;
        self
    }

    /// PEM files to serve TLS with, instead of a self-signed certificate.
    pub fn tls(mut self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.tls_files = Some((certificate.into(), key.into()));
        self
    }

    /// Also registers the brokers with the name server at `host:port`.
    pub fn register_with(mut self, address: impl Into<String>) -> Self {
        self.outside_name_servers.push(address.into());
        self
    }

    /// Seeds a topic: it exists from the start, and again after each reset.
    pub fn topic(mut self, topic: impl Into<Topic>) -> Self {
        self.seed.topics.push(topic.into());
        self
    }

    /// Seeds a consumer group.
    pub fn group(mut self, group: impl Into<Group>) -> Self {
        self.seed.groups.push(group.into());
        self
    }

    /// Seeds a message, and with it its topic.
    pub fn message(mut self, message: NewMessage) -> Self {
        self.seed.messages.push(message);
        self
    }

    /// In place of the topics, groups and messages so far. For the command's config files.
    #[doc(hidden)]
    pub fn seed(mut self, seed: Seed) -> Self {
        self.seed = seed;
        self
    }

    /// Makes the HTTP API ask for this bearer token.
    pub fn http_token(mut self, token: impl Into<String>) -> Self {
        self.http.access.token = Some(token.into());
        self
    }

    /// Lets the HTTP API answer to this host name, besides `localhost` and IP addresses.
    pub fn http_host(mut self, name: impl Into<String>) -> Self {
        self.http.access.hosts.push(name.into());
        self
    }

    /// More routes for the HTTP port: how the command adds its console. Not a stable interface.
    #[doc(hidden)]
    pub fn http_pages(mut self, pages: fn() -> axum::Router) -> Self {
        self.http.pages = Some(pages);
        self
    }

    /// Runs the broker as RocketMQ's `mqbroker` does: its clients come by way of the name servers
    /// that it registers with, or of a proxy. Not a stable interface.
    #[doc(hidden)]
    pub fn alone(mut self, serves_grpc: bool) -> Self {
        self.ports.private =
            if serves_grpc { &[Port::NameServer] } else { &[Port::NameServer, Port::Grpc] };
        self
    }

    /// Returns once routes are served.
    pub async fn start(self) -> Result<Cluster, StartError> {
        Cluster::start(self)
    }

    /// Refuses what is wrong before anything is opened or changed.
    pub(crate) fn check(&self) -> Result<(), StartError> {
        let refuse = |problem| Err(StartError::Config(problem));
        if !(1..=MAX_BROKERS).contains(&self.brokers) {
            return refuse(format!(
                "a cluster has 1 to {MAX_BROKERS} brokers, not {}",
                self.brokers
            ));
        }
        let is_legal =
            |token: &str| !token.is_empty() && token.bytes().all(|it| it.is_ascii_graphic());
        if !self.http.access.token.as_deref().is_none_or(is_legal) {
            return refuse("the HTTP token must be printable ASCII, without spaces".into());
        }
        if self.time_scale == 0 {
            return refuse("the time scale must be at least 1".into());
        }
        let has_port = |address: &&String| {
            address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
        };
        if let Some(address) = self.outside_name_servers.iter().find(|address| !has_port(address)) {
            return refuse(format!(
                "the name server to register with must be HOST:PORT, not {address:?}"
            ));
        }
        self.check_names().and(self.check_addresses()).or_else(refuse)?;
        let mut settings = Settings::default();
        self.broker_settings()
            .try_for_each(|(key, value)| settings.set(key, value))
            .or_else(|error| refuse(error.to_string()))
    }

    fn check_names(&self) -> Result<(), String> {
        for key in NAME_KEYS.map(|key| key.name) {
            if let Some(name) = self.setting(key).filter(|name| !names::is_broker_name(name)) {
                return Err(format!("{key} must be {}, not {name:?}", names::BROKER_NAME_RULE));
            }
        }
        Ok(())
    }

    fn check_addresses(&self) -> Result<(), String> {
        let (advertised, further) = (self.advertised()?, self.further_listeners()?);
        if self.brokers > 1 && self.setting("listenPort").is_some() {
            return Err("listenPort would give every broker one address; advertise a port".into());
        }
        let all = advertised.iter().chain(further.iter().map(|(_, advertised)| advertised));
        let lacks_room = |port: &u16| broker_port(*port, self.brokers - 1).is_none();
        if let Some(port) = all.filter_map(|it| it.port).find(lacks_room) {
            return Err(format!("the advertised port {port} leaves no room for every broker"));
        }
        let has_host = advertised.is_some() || self.setting("brokerIP1").is_some();
        if self.bind.is_unspecified() && !has_host && !self.outside_name_servers.is_empty() {
            return Err(format!(
                "an outside name server cannot hand out {}; advertise this machine's address",
                self.bind
            ));
        }
        Ok(())
    }

    pub(crate) fn lone(&self) -> Option<Lone> {
        let is_private = |port| self.ports.private.contains(&port);
        let name_servers = self.outside_name_servers.join(";");
        is_private(Port::NameServer)
            .then(|| Lone { name_servers, serves_grpc: !is_private(Port::Grpc) })
    }

    pub(crate) fn advertised(&self) -> Result<Option<Advertised>, String> {
        self.advertise.as_deref().map(str::parse).transpose()
    }

    pub(crate) fn further_listeners(&self) -> Result<Vec<(Ports, Advertised)>, String> {
        self.further_listeners.iter().map(|(ports, text)| Ok((*ports, text.parse()?))).collect()
    }

    pub(crate) fn setting(&self, key: &str) -> Option<&str> {
        self.settings.iter().rfind(|(given, _)| given == key).map(|(_, value)| value.trim())
    }

    pub(crate) fn broker_names(&self) -> Vec<String> {
        let first = self.setting("brokerName").unwrap_or("broker-a");
        let further = ('b'..='z').chain(['a']).map(|letter| format!("broker-{letter}"));
        // Some file systems would keep two names that differ in case in one directory.
        let further = further.filter(|name| !name.eq_ignore_ascii_case(first));
        [first.into()].into_iter().chain(further).take(self.brokers).collect()
    }

    pub(crate) fn broker_settings(&self) -> impl Iterator<Item = &(String, String)> {
        let mut others = NAME_KEYS.map(|key| key.name).to_vec();
        others.extend(NameServer::CONFIG_KEYS);
        self.settings.iter().filter(move |(key, _)| !others.contains(&key.as_str()))
    }

    pub(crate) fn namesrv_settings(&self) -> impl Iterator<Item = &(String, String)> {
        self.settings.iter().filter(|(key, _)| NameServer::CONFIG_KEYS.contains(&key.as_str()))
    }
}
