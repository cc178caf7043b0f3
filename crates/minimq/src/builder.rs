//! What can be chosen before a cluster starts.

use std::path::PathBuf;

use minimq_model::Settings;
use minimq_namesrv::NameServer;

use crate::http::HttpOptions;
use crate::ports::Ports;
use crate::{Cluster, Group, NewMessage, Seed, StartError, Topic};

/// `broker-a` to `broker-z`.
const MAX_BROKERS: usize = 26;

/// Describes a [`Cluster`]. By default it has one broker, keeps everything in memory, and listens
/// on free loopback ports.
#[derive(Clone, Debug)]
#[must_use]
pub struct ClusterBuilder {
    pub(crate) brokers: usize,
    pub(crate) data_dir: Option<PathBuf>,
    pub(crate) ports: Ports,
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) strict: bool,
    pub(crate) time_scale: u32,
    pub(crate) tls_files: Option<(PathBuf, PathBuf)>,
    pub(crate) outside_name_servers: Vec<String>,
    pub(crate) seed: Seed,
    pub(crate) http: HttpOptions,
}

impl ClusterBuilder {
    pub(crate) fn new() -> Self {
        Self {
            brokers: 1,
            data_dir: None,
            ports: Ports::default(),
            settings: Vec::new(),
            strict: false,
            time_scale: 1,
            tls_files: None,
            outside_name_servers: Vec::new(),
            seed: Seed::default(),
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
        let mut settings = Settings::default();
        self.broker_settings()
            .try_for_each(|(key, value)| settings.set(key, value))
            .or_else(|error| refuse(error.to_string()))
    }

    pub(crate) fn broker_settings(&self) -> impl Iterator<Item = &(String, String)> {
        self.settings.iter().filter(|(key, _)| !NameServer::CONFIG_KEYS.contains(&key.as_str()))
    }

    pub(crate) fn namesrv_settings(&self) -> impl Iterator<Item = &(String, String)> {
        self.settings.iter().filter(|(key, _)| NameServer::CONFIG_KEYS.contains(&key.as_str()))
    }
}
