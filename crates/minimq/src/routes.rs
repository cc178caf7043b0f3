//! What the name server tells a client beyond what was registered: an address that the client can
//! dial, and a provisional route where a missing one would make it give up or wait.

use std::net::SocketAddr;
use std::time::Duration;

use minimq_broker::Broker;
use minimq_model::{Name, names};
use minimq_namesrv::{Asker, Hooks};
use minimq_remoting::Language;

use crate::listener::Listener;

/// A starting Java consumer has made its first look-ups by then.
const CONSUMER_START: Duration = Duration::from_secs(2);

/// The address of a broker that a client reaches at `dialled`, unless settings name another.
pub(crate) fn advertised_address(broker: &Broker, dialled: SocketAddr) -> String {
    broker.inspect(|state| {
        let port = state.settings.advertised_port.unwrap_or(dialled.port());
        match &state.settings.advertised_host {
            Some(host) => format!("{host}:{port}"),
            None => SocketAddr::new(dialled.ip(), port).to_string(),
        }
    })
}

impl Hooks for Listener {
    fn advertised_address(&self, broker_name: &str, local: SocketAddr) -> Option<String> {
        let (broker, address) =
            self.brokers().find(|(broker, _)| **broker.name() == *broker_name)?;
        Some(advertised_address(broker, SocketAddr::new(local.ip(), address.port())))
    }

    fn provisional_route(&self, topic: &str, asker: &Asker) -> Vec<(Name, u32)> {
        let topic = Name::from(topic);
        let offer =
            |broker: &Broker| Some((broker.name().clone(), broker.provisional_queues(&topic)?));
        let brokers = self.brokers().map(|(broker, _)| broker).filter(|broker| broker.is_running());
        brokers
            .filter(|broker| wants_provisional_route(broker, &topic, asker))
            .filter_map(offer)
            .collect()
    }
}

/// Go consumers fail to start without a route, and C++ ones wait half a minute for one.
///
/// Java producers and admin tools must hear that a topic is missing: the former then borrow the
/// template's route, and the latter check deletions by it. Only Java's consumers are served, which
/// give themselves away by also looking up their retry topic.
fn wants_provisional_route(broker: &Broker, topic: &str, asker: &Asker) -> bool {
    if asker.language != Language::Java {
        return true;
    }
    // A 5.5 consumer looks for it just before the heartbeat that creates it, and then not for 30 s.
    if names::group_of_retry_topic(topic).is_some() {
        return true;
    }
    let is_starting = asker.connected_for < CONSUMER_START;
    let subscribes =
        |group: &Name| broker.inspect(|state| state.subscription(group, topic).is_some());
    asker.retry_groups.iter().any(|group| is_starting || subscribes(group))
}
