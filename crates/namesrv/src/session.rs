//! One connection: what is remembered about it, and the handler of each request code.

mod brokers;
mod config;
mod topics;

use std::net::SocketAddr;
use std::time::Duration;

use minimq_model::{Name, RefusalLog};
use minimq_remoting::code::{reply, request};
use minimq_remoting::{Command, Connection, Handler, Refusal, Reply};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::routes::Rejection;
use crate::{BrokerData, Hooks, NameServer};

type Answer = Result<Reply, Refusal>;

// The bits of a topic's `topicSysFlag`.
const UNIT: i32 = 1;
const UNIT_SUBSCRIBED: i32 = 2;

pub struct Session<'a> {
    server: &'a NameServer,
    hooks: &'a dyn Hooks,
    local: SocketAddr,
    opened_at: Instant,
    retry_groups: Mutex<Vec<Name>>,
    /// The latest lookups that found nothing, oldest first.
    misses: Mutex<Vec<(Name, Instant)>>,
    /// The retry topic that last got a provisional route, and when.
    promised: Mutex<Option<(Name, Instant)>>,
    /// The connection's id, sent with each registration.
    registrations: watch::Sender<Option<u64>>,
}

impl<'a> Session<'a> {
    pub fn new(server: &'a NameServer, local: SocketAddr, hooks: &'a dyn Hooks) -> Self {
        Self {
            server,
            hooks,
            local,
            opened_at: Instant::now(),
            retry_groups: Mutex::default(),
            misses: Mutex::default(),
            promised: Mutex::default(),
            registrations: watch::Sender::default(),
        }
    }

    /// Waits until a broker that registered here has been silent for too long. A connection
    /// without a broker sets no timer.
    pub async fn broker_expired(&self) {
        let mut registrations = self.registrations.subscribe();
        loop {
            let connection = *registrations.borrow_and_update();
            let expiry = connection.and_then(|id| self.server.routes().expiry(id));
            let left = match expiry.map(|expiry| expiry.saturating_sub(self.server.now())) {
                Some(..=0) => return,
                Some(left) => Duration::from_millis(left.unsigned_abs()),
                None => {
                    let _ = registrations.changed().await;
                    continue;
                }
            };
            let _ = tokio::time::timeout(left, registrations.changed()).await;
        }
    }

    /// Every broker address that goes to a client passes through here.
    fn advertised(&self, mut broker: BrokerData) -> BrokerData {
        if let Some(advertised) = self.hooks.advertised_address(&broker.name, self.local) {
            broker.addresses.values_mut().for_each(|address| address.clone_from(&advertised));
        }
        broker
    }
}

impl Handler for Session<'_> {
    async fn handle(&self, connection: &Connection, command: Command) -> Answer {
        let command = &command;
        match command.code {
            request::REGISTER_BROKER => self.register_broker(connection, command),
            request::UNREGISTER_BROKER => self.unregister_broker(command),
            request::BROKER_HEARTBEAT => self.heartbeat(command).map(|_| Reply::ok()),
            request::QUERY_DATA_VERSION => self.query_data_version(command),
            request::GET_BROKER_MEMBER_GROUP => self.member_group(command),
            request::GET_BROKER_CLUSTER_INFO => Ok(self.cluster_info()),
            request::WIPE_WRITE_PERM_OF_BROKER => self.set_writable(command, false),
            request::ADD_WRITE_PERM_OF_BROKER => self.set_writable(command, true),

            request::GET_ROUTEINFO_BY_TOPIC => self.route(command),
            request::REGISTER_TOPIC_IN_NAMESRV => self.register_topic(command),
            request::DELETE_TOPIC_IN_NAMESRV => self.delete_topic(command),
            request::GET_ALL_TOPIC_LIST_FROM_NAMESERVER => self.all_topics(),
            request::GET_TOPICS_BY_CLUSTER => self.topics_of_cluster(command),
            request::GET_SYSTEM_TOPIC_LIST_FROM_NS => Ok(self.system_topics()),
            request::GET_UNIT_TOPIC_LIST => self.flagged_topics(UNIT, 0),
            request::GET_HAS_UNIT_SUB_TOPIC_LIST => self.flagged_topics(UNIT_SUBSCRIBED, 0),
            request::GET_HAS_UNIT_SUB_UNUNIT_TOPIC_LIST => {
                self.flagged_topics(UNIT_SUBSCRIBED, UNIT)
            }

            request::PUT_KV_CONFIG => self.put_kv(command).await,
            request::DELETE_KV_CONFIG => self.delete_kv(command).await,
            request::GET_KV_CONFIG => self.get_kv(command),
            request::GET_KVLIST_BY_NAMESPACE => self.list_kv(command),
            request::UPDATE_NAMESRV_CONFIG => self.update_config(command),
            request::GET_NAMESRV_CONFIG => Ok(self.get_config()),

            code => Err(Refusal::unsupported(
                code,
                "this is the name server; `mqadmin clusterList` shows the brokers' addresses",
            )),
        }
    }

    fn keeps(&self, bytes: usize) {
        self.hooks.keeps(bytes);
    }

    fn refusals(&self) -> Option<&RefusalLog> {
        Some(&self.server.refusals)
    }

    fn closed(&self, connection: &Connection) {
        if self.registrations.borrow().is_some() {
            self.server.routes().disconnect(connection.id());
        }
    }
}

impl From<Rejection> for Refusal {
    fn from(rejection: Rejection) -> Self {
        let code = match rejection {
            Rejection::NameTaken(_) => reply::NO_PERMISSION,
            Rejection::SingleTopic(_)
            | Rejection::UnknownBroker(_)
            | Rejection::Misnamed { .. }
            | Rejection::Full => reply::SYSTEM_ERROR,
        };
        Self::new(code, rejection)
    }
}
