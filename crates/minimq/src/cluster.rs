//! Wiring: brokers, name server and listeners, on one runtime.

use std::fmt;
use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::Arc;

use minimq_broker::{Broker, BrokerOptions, Brokers, Faults};
use minimq_model::dialable;
use minimq_namesrv::{NameServer, Registrar};
use minimq_net::{Acceptor, Tls};
use tokio::sync::watch;

use crate::advertising::Advertising;
use crate::data_dir::DataDir;
use crate::http::{HttpOptions, HttpService, random_token};
use crate::listener::Listener;
use crate::registration::{register, register_outside};
use crate::runtime::OwnRuntime;
use crate::{ClusterBuilder, Control, ErrorKind, StartError, metrics_port};

/// A running name server with its brokers. Dropping it stops them.
///
/// It dereferences to its [`Control`].
pub struct Cluster {
    runtime: OwnRuntime,
    stopping: watch::Sender<bool>,
    brokers: Brokers,
    registrars: Vec<Arc<Registrar>>,
    control: Control,
    http_token: Option<String>,
    /// Last, so that the lock is held until the brokers have closed their files.
    _data_dir: Option<DataDir>,
}

impl Cluster {
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::new()
    }

    /// What Remoting clients and `mqadmin` take as their name server address.
    pub fn namesrv_addr(&self) -> SocketAddr {
        dialable(self.addresses().namesrv)
    }

    /// What the 5.x SDKs take as their endpoint.
    pub fn grpc_addr(&self) -> SocketAddr {
        dialable(self.addresses().grpc)
    }

    /// Where the HTTP API is.
    pub fn http_addr(&self) -> SocketAddr {
        dialable(self.addresses().http)
    }

    /// The bearer token that the HTTP API asks for, if it does.
    pub fn http_token(&self) -> Option<&str> {
        self.http_token.as_deref()
    }

    /// The name and address of each broker.
    pub fn broker_addrs(&self) -> impl Iterator<Item = (&str, SocketAddr)> {
        self.brokers
            .iter()
            .map(|broker| &**broker.name())
            .zip(self.addresses().brokers.iter().copied().map(dialable))
    }

    /// Completes when every outside name server routes to every broker.
    #[doc(hidden)]
    pub async fn registered(&self) {
        for registrar in &self.registrars {
            registrar.registered().await;
        }
    }

    pub(crate) fn start(builder: ClusterBuilder) -> Result<Self, StartError> {
        builder.check()?;
        let tls = match &builder.tls_files {
            Some((certificate, key)) => {
                Tls::from_pem_files(certificate, key).map_err(config_error)?
            }
            None => Tls::self_signed(),
        };
        let mut runtime = OwnRuntime::start().map_err(StartError::Runtime)?;
        let handle = runtime.handle.clone();
        let inside = handle.enter();
        // The directory first: a second `up` in one place should hear of that, not of a busy port.
        let data_dir = builder.data_dir.as_deref().map(DataDir::open).transpose()?;
        let sockets = builder.ports.bind(builder.bind, builder.brokers)?;
        let mut further_sockets = Vec::new();
        for (ports, advertised) in builder.further_listeners().map_err(config_error)? {
            further_sockets.push((ports.bind_remoting(builder.bind, builder.brokers)?, advertised));
        }
        let namesrv = open_name_server(&builder, data_dir.as_ref())?;
        let routes = namesrv.clone();
        let brokers = open_brokers(&builder, data_dir.as_ref())?
            .routed_by(Arc::new(move |broker, topic| routes.as_routed(broker, topic)));

        let mut addresses = sockets.addresses();
        addresses.lone = builder.lone();
        let stopping = watch::Sender::new(false);
        let advertising = Advertising::Main(builder.advertised().map_err(config_error)?);
        let mut registrars = Vec::new();
        for (index, (broker, &address)) in brokers.iter().zip(&addresses.brokers).enumerate() {
            let outside = builder.outside_name_servers.iter().cloned();
            let outside: Vec<_> = outside.map(Registrar::new).map(Arc::new).collect();
            register(broker, dialable(address), namesrv.clone(), outside.clone());
            for registrar in outside {
                let (advertising, advertised) = (advertising.clone(), broker.clone());
                let task = register_outside(
                    broker.clone(),
                    move || advertising.address(&advertised, index, address),
                    registrar.clone(),
                    stopping.subscribe(),
                );
                runtime.farewells.push(tokio::spawn(task));
                registrars.push(registrar);
            }
            let broker = broker.clone();
            tokio::spawn(async move { broker.run().await });
        }
        let control = Control::new(brokers.clone(), namesrv.clone(), addresses.clone());
        let http_options = http_options(&builder)?;
        let http_token = http_options.access.token.clone();
        let http = HttpService::new(control.clone(), http_options);
        let listener = Listener::new(addresses, advertising, namesrv, brokers.clone(), http);
        let acceptor = Acceptor::new(tls, Acceptor::DEFAULT_MAX_CONNECTIONS);
        let cluster = Self {
            runtime,
            stopping,
            brokers,
            registrars,
            control,
            http_token,
            _data_dir: data_dir,
        };
        // A broker that waits for the disk must know which runtime this thread really belongs to.
        drop(inside);
        cluster
            .set_chaos(builder.chaos)
            .map_err(|error| config_error(format!("chaos: {error}")))?;
        // Before the first client is served, so that none can see a cluster without its seed.
        cluster.seed(builder.seed).map_err(|error| match error.kind {
            ErrorKind::Io => data_error(error),
            _ => config_error(error),
        })?;
        let _inside = handle.enter();
        for (sockets, advertised) in further_sockets {
            listener.serve_also(sockets, advertised, &acceptor);
        }
        metrics_port::open(
            &cluster.brokers[0].settings(),
            builder.bind,
            &cluster.control,
            &acceptor,
        );
        listener.serve(sockets, &acceptor);
        Ok(cluster)
    }
}

impl Deref for Cluster {
    type Target = Control;

    fn deref(&self) -> &Control {
        &self.control
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stopping.send_replace(true);
        self.runtime.stop();
        for broker in self.brokers.iter() {
            if let Err(error) = broker.close() {
                tracing::error!("{} did not stop cleanly: {error}", broker.name());
            }
        }
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("addresses", self.addresses()).finish_non_exhaustive()
    }
}

/// Adds the advertised host names, and off loopback a token.
fn http_options(builder: &ClusterBuilder) -> Result<HttpOptions, StartError> {
    let mut options = builder.http.clone();
    let further = builder.further_listeners().map_err(config_error)?.into_iter().map(|(_, it)| it);
    let advertised = further.chain(builder.advertised().map_err(config_error)?);
    options.access.hosts.extend(advertised.map(|it| it.host));
    options.access.hosts.extend(builder.setting("brokerIP1").map(String::from));
    if options.access.token.is_none() && !builder.bind.is_loopback() {
        options.access.token = Some(random_token().map_err(StartError::Runtime)?);
    }
    Ok(options)
}

fn open_name_server(
    builder: &ClusterBuilder,
    data_dir: Option<&DataDir>,
) -> Result<NameServer, StartError> {
    let namesrv = match data_dir {
        Some(dir) => NameServer::open(dir.kv_config()).map_err(data_error)?,
        None => NameServer::default(),
    };
    for (key, value) in builder.namesrv_settings() {
        namesrv.configure(key, value).map_err(config_error)?;
    }
    Ok(namesrv)
}

fn open_brokers(
    builder: &ClusterBuilder,
    data_dir: Option<&DataDir>,
) -> Result<Brokers, StartError> {
    let names = builder.broker_names();
    let cluster = builder.setting("brokerClusterName");
    for idle in
        data_dir.iter().flat_map(|dir| dir.stored_brokers()).filter(|name| !names.contains(name))
    {
        tracing::warn!(
            "the data directory also holds {idle:?}, which is not started; its data stays as it is"
        );
    }
    let faults = Faults::default();
    let open = |name: &String| {
        Broker::open(BrokerOptions {
            cluster: cluster.map_or(BrokerOptions::default().cluster, Into::into),
            name: name.as_str().into(),
            settings: builder.broker_settings().cloned().collect(),
            strict: builder.strict,
            time_scale: builder.time_scale,
            dir: data_dir.map(|dir| dir.broker(name)),
            faults: faults.clone(),
        })
    };
    let brokers = names.iter().map(open).collect::<Result<_, _>>().map_err(data_error)?;
    Ok(Brokers::new(brokers, faults))
}

fn config_error(cause: impl ToString) -> StartError {
    StartError::Config(cause.to_string())
}

fn data_error(cause: impl ToString) -> StartError {
    StartError::Data(cause.to_string())
}
