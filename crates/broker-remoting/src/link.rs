//! The way back to a client: the broker's notices, and requests that are relayed to it.

use std::any::Any;
use std::net::SocketAddrV4;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use minimq_broker::{Holdings, Link, Notice, Peer};
use minimq_model::{Millis, Name, StoredMessage, names, properties};
use minimq_remoting::code::{reply, request};
use minimq_remoting::{CallError, Command, Connection, Language, Reply, json, record};
use serde_json::json;
use tokio::sync::watch;

use crate::bodies::OffsetTable;
use crate::failure::{Failure, Result};
use crate::holdings;

/// RocketMQ's. The C++ client never answers some requests.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// One client that is suspended must not keep the others from being asked again.
const ASK_TIMEOUT: Duration = Duration::from_secs(3);

pub struct ClientLink {
    pub connection: Connection,
    pub language: Language,
    pub broker_name: Name,
    pub store_host: SocketAddrV4,
    /// Of the last heartbeat that carried subscriptions, or 0.
    pub fingerprint: AtomicI32,
    /// The id under which a Go client awaits replies, which it tells before any heartbeat.
    pub requester_id: OnceLock<Name>,
    /// Whether a heartbeat has come without an id.
    pub is_nameless: AtomicBool,
    /// When its last request came.
    pub last_heard: AtomicI64,
    /// When the client was last told to rebalance.
    pub rebalanced: watch::Sender<Option<Instant>>,
}

impl ClientLink {
    /// `None` for a client of another protocol.
    pub fn of(peer: &Peer) -> Option<&Self> {
        (&*peer.link as &dyn Any).downcast_ref()
    }

    /// The link to a client that is to be asked something.
    pub fn to<'a>(peer: &'a Peer, client_id: &str) -> Result<&'a Self> {
        Self::of(peer).ok_or_else(|| {
            let remark = format!("client {client_id} uses gRPC, and cannot be asked this");
            Failure::new(reply::SYSTEM_ERROR, remark)
        })
    }

    pub async fn call(&self, client_id: &str, request: Command) -> Result<Reply> {
        self.connection.call(request, CALL_TIMEOUT).await.map_err(|error| {
            let code = match error {
                CallError::Timeout(_) => reply::CONSUME_MSG_TIMEOUT,
                _ => reply::SYSTEM_ERROR,
            };
            Failure::new(code, format!("client {client_id} did not answer: {error}"))
        })
    }

    fn check_transaction(&self, mut half: StoredMessage) -> Command {
        half.message.properties.set(properties::WAIT, false);
        let id = half.message.id().unwrap_or_default();
        Command::new(request::CHECK_TRANSACTION_STATE)
            .field("topic", names::HALF_TOPIC)
            .field("bname", &self.broker_name)
            .field("commitLogOffset", half.position)
            .field("tranStateTableOffset", half.queue_offset)
            .field("msgId", id)
            .field("transactionId", id)
            .field("offsetMsgId", record::offset_id(self.store_host, half.position))
            .body(record::encode_all(&[half], self.store_host))
    }

    fn offset_table(&self, topic: &Name, offsets: &[(u32, u64)]) -> Vec<u8> {
        if self.language != Language::Cpp {
            return json::to_vec(&OffsetTable::new(&self.broker_name, topic, offsets));
        }
        // C++ reads only standard JSON, so it gets a list.
        let broker = &self.broker_name;
        let entry =
            |&(id, at)| json!({"topic": topic, "brokerName": broker, "queueId": id, "offset": at});
        json::to_vec(&json!({"offsetTable": offsets.iter().map(entry).collect::<Vec<_>>()}))
    }
}

impl Link for ClientLink {
    fn last_heard(&self) -> Option<Millis> {
        Some(self.last_heard.load(Relaxed))
    }

    fn ask<'a>(
        &'a self,
        group: &'a str,
        client: &'a str,
        with_listeners: bool,
    ) -> BoxFuture<'a, Option<Holdings>> {
        let request = Command::new(request::GET_CONSUMER_RUNNING_INFO)
            .field("consumerGroup", group)
            .field("clientId", client)
            .field("jstackEnable", with_listeners);
        Box::pin(async move {
            let answer = self.connection.call(request, ASK_TIMEOUT).await.ok()?;
            let body = Some(&answer.body).filter(|_| answer.code == reply::SUCCESS)?;
            holdings::read(body, &self.broker_name, group, self.language)
        })
    }

    fn notify(&self, notice: Notice) {
        let request = match notice {
            Notice::Rebalance { group } => {
                self.rebalanced.send_replace(Some(Instant::now()));
                Command::new(request::NOTIFY_CONSUMER_IDS_CHANGED).field("consumerGroup", group)
            }
            Notice::CheckTransaction(half) => self.check_transaction(half),
            Notice::ResetOffsets { group, topic, timestamp, offsets } => {
                Command::new(request::RESET_CONSUMER_CLIENT_OFFSET)
                    .field("group", group)
                    .field("topic", &topic)
                    .field("timestamp", timestamp)
                    .field("isForce", false)
                    .field("queueId", -1)
                    .body(self.offset_table(&topic, &offsets))
            }
            Notice::Unsubscribed { group, client, lite_topic } => {
                Command::new(request::NOTIFY_UNSUBSCRIBE_LITE)
                    .field("consumerGroup", group)
                    .field("clientId", client)
                    .field("liteTopic", lite_topic)
            }
            Notice::Expired => return self.connection.close(),
        };
        if let Err(error) = self.connection.notify(request) {
            tracing::debug!("dropped a notice for {}: {error}", self.connection.peer());
        }
    }
}
