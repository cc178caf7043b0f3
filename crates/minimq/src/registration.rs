//! How brokers register: with the name server in this process by a call, and with those outside
//! over a connection. Both get the same registration.

use std::net::SocketAddr;

use minimq_broker::{Broker, TopicChange};
use minimq_model::{BrokerIdentity, Registration};
use minimq_namesrv::{NameServer, keep_registered};
use tokio::sync::watch;

/// Registers now, and again before each change of topics is acknowledged, so that a route is
/// never stale. The receiver hears of every change.
pub(crate) fn register_in_process(
    broker: &Broker,
    address: SocketAddr,
    namesrv: NameServer,
) -> watch::Receiver<()> {
    let (changed, changes) = watch::channel(());
    let (identity, running) = (identity(broker, address.to_string()), broker.running());
    broker.observe_topics(move |change| {
        for topic in &change.removed {
            namesrv.remove_topic(topic, &identity.name);
        }
        match *running.borrow() {
            true => namesrv.register(registration(identity.clone(), change)),
            false => namesrv.unregister(&identity),
        }
        changed.send_replace(());
    });
    changes
}

/// Keeps the broker registered with `namesrv` while it runs, until `stopping` changes.
pub(crate) async fn register_outside(
    broker: Broker,
    address: impl Fn() -> String + Sync,
    namesrv: String,
    changes: watch::Receiver<()>,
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
            true => keep_registered(&namesrv, current, changes.clone(), interrupted).await,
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
    }
}
