//! Ties a connection to a broker.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use minimq_broker::{Broker, Brokers, Peer, Protocol};
use minimq_model::{RefusalLog, ipv4, wall_clock};
use minimq_net::Charge;
use minimq_remoting::{Command, Connection, Handler, Refusal, Reply};

use crate::link::ClientLink;
use crate::requests::{self, Context};

/// One broker of a cluster, as Remoting clients see it.
#[derive(Clone)]
pub struct BrokerService {
    brokers: Brokers,
    broker: Broker,
    refusals: Arc<RefusalLog>,
}

impl BrokerService {
    pub fn new(brokers: Brokers, broker: Broker) -> Self {
        Self { brokers, broker, refusals: Arc::default() }
    }

    /// Serves one connection to its end.
    ///
    /// `address` is the `host:port` that routes give for the listener that it came in on; for a
    /// VIP port, that of the main port. Message ids carry it, and clients dial what they carry.
    pub async fn serve(&self, connection: minimq_net::Connection, address: &str) {
        let store_host = store_host(address, connection.local);
        let (charge, client) = (connection.account.charge(0), OnceLock::new());
        let session = Session { service: self, address, store_host, charge, client };
        minimq_remoting::serve(connection.stream, connection.peer, &session).await;
    }
}

struct Session<'a> {
    service: &'a BrokerService,
    address: &'a str,
    store_host: SocketAddrV4,
    charge: Charge,
    /// Made from the first request, which tells the client's language and version.
    client: OnceLock<(Arc<Peer>, Arc<ClientLink>)>,
}

impl Session<'_> {
    fn meet(&self, connection: &Connection, request: &Command) -> (Arc<Peer>, Arc<ClientLink>) {
        let broker = &self.service.broker;
        let link = Arc::new(ClientLink {
            connection: connection.clone(),
            language: request.language,
            broker_name: broker.name().clone(),
            store_host: self.store_host,
            fingerprint: Default::default(),
            requester_id: OnceLock::new(),
            is_nameless: Default::default(),
            last_heard: Default::default(),
            rebalanced: Default::default(),
        });
        let peer = Peer {
            id: broker.new_peer_id(),
            protocol: Protocol::Remoting,
            address: connection.peer(),
            language: request.language.name().into(),
            version: request.version,
            link: link.clone(),
        };
        (Arc::new(peer), link)
    }
}

impl Handler for Session<'_> {
    async fn handle(&self, connection: &Connection, request: Command) -> Result<Reply, Refusal> {
        let (peer, link) = self.client.get_or_init(|| self.meet(connection, &request));
        link.last_heard.store(wall_clock(), Relaxed);
        let BrokerService { brokers, broker, .. } = self.service;
        let (address, store_host) = (self.address, self.store_host);
        let context = Context { broker, brokers, address, store_host, peer, link };
        requests::dispatch(&context, &request).await.or_else(|failure| failure.answer(connection))
    }

    fn keeps(&self, bytes: usize) {
        self.charge.set(bytes);
    }

    fn refusals(&self) -> Option<&RefusalLog> {
        Some(&self.service.refusals)
    }

    fn closed(&self, _: &Connection) {
        if let Some((peer, _)) = self.client.get() {
            self.service.broker.disconnect(peer.id);
        }
    }
}

/// Records and ids have room only for an IP address. For a host name, the address that the client
/// reached stands in: a name need not resolve here as it does for the client.
fn store_host(address: &str, reached: SocketAddr) -> SocketAddrV4 {
    let (host, port) = address.rsplit_once(':').unwrap_or((address, ""));
    let ip = match host {
        "localhost" => Ipv4Addr::LOCALHOST,
        _ => host.parse().unwrap_or(*ipv4(reached).ip()),
    };
    SocketAddrV4::new(ip, port.parse().unwrap_or(reached.port()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_gives_an_ipv4_store_host() {
        for (address, reached, expected) in [
            ("10.1.1.1:30911", "172.17.0.2:10909", "10.1.1.1:30911"),
            ("localhost:30911", "172.17.0.2:10911", "127.0.0.1:30911"),
            ("rocketmq:10911", "[::ffff:172.17.0.2]:10909", "172.17.0.2:10911"),
            ("[::1]:10911", "[::1]:10911", "127.0.0.1:10911"),
        ] {
            assert_eq!(store_host(address, reached.parse().unwrap()).to_string(), expected);
        }
    }
}
