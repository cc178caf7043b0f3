//! Which brokers there are, by the name server's word.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use minimq_admin::{Admin, Error};
use minimq_model::{Name, Permission};
use parking_lot::Mutex;

pub struct Directory {
    pub(crate) name_server: Admin,
    /// Where the one broker is, if that is in this process. Its route may name a published port.
    own_broker: Option<SocketAddr>,
    /// The masters' addresses. As for any client, they outlast the name server.
    brokers: Mutex<BTreeMap<Name, String>>,
}

impl Directory {
    pub fn new(name_servers: &str, own_broker: Option<SocketAddr>) -> Self {
        Self { name_server: Admin::new(name_servers, None), own_broker, brokers: Mutex::default() }
    }

    /// Asks again, and fails only if that leaves no broker.
    pub async fn refresh(&self) -> Result<Vec<Name>, String> {
        let answer = self.name_server.cluster_info().await.map(|info| {
            let masters = info.broker_addr_table.into_iter().filter_map(|(name, set)| {
                Some((
                    name,
                    self.own_broker.map(|address| address.to_string()).or(set.master().cloned())?,
                ))
            });
            *self.brokers.lock() = masters.collect();
        });
        match (self.known(), answer) {
            (names, _) if !names.is_empty() => Ok(names),
            (_, Ok(())) => Err("no broker has registered with the name server".into()),
            (_, Err(cause)) => Err(format!("the proxy has no name server: {cause}")),
        }
    }

    pub(crate) fn known(&self) -> Vec<Name> {
        self.brokers.lock().keys().cloned().collect()
    }

    pub(crate) async fn address(&self, broker: &str) -> Result<String, String> {
        if !self.brokers.lock().contains_key(broker) {
            self.refresh().await?;
        }
        let address = self.brokers.lock().get(broker).cloned();
        address.ok_or_else(|| format!("the name server knows no broker {broker:?}"))
    }

    /// The brokers that have a topic, and the broker of each of its writable queues.
    pub(crate) async fn hosts(&self, topic: &str) -> Result<(Vec<Name>, Vec<Name>), Error> {
        let route = self.name_server.route(topic).await?;
        let writable = route.queues(topic, Permission::WRITE).into_iter();
        let all = route.broker_datas.into_iter().map(|set| set.broker_name);
        Ok((all.collect(), writable.map(|(queue, _)| queue.broker_name).collect()))
    }
}
