//! The handle that in-process brokers and connections share.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use minimq_model::{BrokerIdentity, Millis, RefusalLog, Registration, TopicConfig};
use parking_lot::{Mutex, MutexGuard};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::Instant;

use crate::config::Config;
use crate::kv::KvConfig;
use crate::routes::{Link, RouteInfoManager};
use crate::session::Session;
use crate::{ConfigError, Hooks, KvError, Route};

/// Cheap to clone. It has no task or timer of its own, and by default no file.
#[derive(Clone, Debug)]
pub struct NameServer {
    routes: Arc<Mutex<RouteInfoManager>>,
    pub(crate) config: Arc<Mutex<Config>>,
    pub(crate) kv: Arc<KvConfig>,
    pub(crate) refusals: Arc<RefusalLog>,
    started_at: Instant,
}

impl Default for NameServer {
    fn default() -> Self {
        Self {
            routes: Arc::default(),
            config: Arc::default(),
            kv: Arc::default(),
            refusals: Arc::default(),
            started_at: Instant::now(),
        }
    }
}

impl NameServer {
    /// What [`Self::configure`] takes.
    pub const CONFIG_KEYS: &[&str] = &Config::KEYS;

    /// Keeps the KV config in a JSON file, whose folder must exist by the first change.
    pub fn open(kv_path: impl Into<PathBuf>) -> Result<Self, KvError> {
        Ok(Self { kv: Arc::new(KvConfig::open(kv_path.into())?), ..Self::default() })
    }

    /// Registers a broker of this process, or those of its topics that changed. It never expires.
    pub fn register(&self, registration: Registration) {
        self.routes().register(registration, Link::InProcess, self.now());
    }

    pub fn unregister(&self, broker: &BrokerIdentity) {
        self.routes().unregister(&broker.name, &broker.address);
    }

    /// A broker of this process has deleted a topic.
    pub fn remove_topic(&self, topic: &str, broker_name: &str) {
        self.routes().remove_topic(topic, broker_name);
    }

    /// The route as it was registered, untouched by hooks.
    pub fn route(&self, topic: &str) -> Option<Route> {
        self.routes().route(topic)
    }

    /// A topic of a broker in this process as admin requests have left its route: perhaps with
    /// another permission, as after `wipeWritePerm`, or deleted.
    pub fn as_routed(&self, broker_name: &str, topic: TopicConfig) -> Option<TopicConfig> {
        self.routes().as_routed(broker_name, topic)
    }

    pub fn configure(&self, key: &str, value: &str) -> Result<(), ConfigError> {
        self.config.lock().set(key, value)
    }

    pub async fn clear_kv_config(&self) -> Result<(), KvError> {
        self.kv.change(|namespaces| namespaces.clear()).await
    }

    /// Serves one connection until it closes, a broker on it has been silent for too long, or the
    /// future is dropped. Its brokers are then unregistered.
    pub async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite,
        peer: SocketAddr,
        local: SocketAddr,
        hooks: &impl Hooks,
    ) {
        let session = Session::new(self, local, hooks);
        tokio::select! {
            // After a pause of this process, heartbeats that are waiting count first.
            biased;
            () = minimq_remoting::serve(stream, peer, &session) => {}
            () = session.broker_expired() => tracing::warn!("the broker at {peer} has gone silent"),
        }
    }

    pub(crate) fn routes(&self) -> MutexGuard<'_, RouteInfoManager> {
        let mut routes = self.routes.lock();
        routes.restore_routes(self.now());
        routes
    }

    /// Monotonic, so that setting the system clock expires nobody.
    pub(crate) fn now(&self) -> Millis {
        self.started_at.elapsed().as_millis() as Millis
    }
}
