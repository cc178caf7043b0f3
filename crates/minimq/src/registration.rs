//! How brokers register: with the name server in this process by a call, and with those outside
//! over a connection. Both get the same registration.

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use minimq_broker::{Broker, TopicChange, blocking};
use minimq_model::{BrokerIdentity, Registration};
use minimq_namesrv::{Change, NameServer, Registrar};
use tokio::sync::watch;

/// How long a change waits for an outside name server that has stopped answering. Clients give
/// a request three seconds.
const PATIENCE: Duration = Duration::from_secs(2);

/// Registers now, and again before each change of topics is acknowledged, so that a route is
/// never stale. Of those `outside`, that holds for the ones that can be reached.
pub(crate) fn register(
    broker: &Broker,
    address: SocketAddr,
    namesrv: NameServer,
    outside: Vec<Arc<Registrar>>,
) {
    let (identity, running) = (identity(broker, address.to_string()), broker.running());
    broker.observe_topics(move |change| {
        tell_outside(&outside, &change);
        for topic in &change.removed {
            namesrv.remove_topic(topic, &identity.name);
        }
        match *running.borrow() {
            true => namesrv.register(registration(identity.clone(), change)),
            false => namesrv.unregister(&identity),
        }
    });
}

fn tell_outside(registrars: &[Arc<Registrar>], change: &TopicChange) {
    let (receipt, heard) = mpsc::channel();
    for registrar in registrars {
        let (updated, removed) = (change.updated.clone(), change.removed.clone());
        let (data_version, receipt) = (change.data_version, receipt.clone());
        registrar.tell(Change { data_version, updated, removed, receipt });
    }
    drop(receipt);
    if heard.try_recv() == Err(mpsc::TryRecvError::Empty) {
        let _ = blocking(|| heard.recv_timeout(PATIENCE));
    }
}

/// Keeps the broker registered while it runs, until `stopping` changes.
pub(crate) async fn register_outside(
    broker: Broker,
    address: impl Fn() -> String + Sync,
    registrar: Arc<Registrar>,
    mut stopping: watch::Receiver<bool>,
) {
    let mut running = broker.running();
    let current = || registration(identity(&broker, address()), broker.all_topics());
    while !*stopping.borrow() {
        let is_running = *running.borrow_and_update();
        let interrupted = async {
            tokio::select! {
                _ = stopping.changed() => {}
                _ = running.changed() => {}
            }
        };
        match is_running {
            true => registrar.run(current, interrupted).await,
            false => interrupted.await,
        }
    }
}

fn identity(broker: &Broker, address: String) -> BrokerIdentity {
    BrokerIdentity {
        cluster: broker.cluster().clone(),
        name: broker.name().clone(),
        id: 0,
        address,
    }
}

fn registration(broker: BrokerIdentity, change: TopicChange) -> Registration {
    Registration {
        ha_address: broker.address.clone(),
        broker,
        topics: change.updated,
        data_version: change.data_version,
        filter_servers: Vec::new(),
        heartbeat_timeout: None,
        has_acting_master: Some(false),
    }
}
