//! A connected client, as the rules see it.

use std::any::Any;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use minimq_model::{Millis, Name, StoredMessage};

use crate::TopicQueue;

/// A Remoting connection, or a gRPC client. The protocol makes one, passes it with each request,
/// and calls [`Broker::disconnect`](crate::Broker::disconnect) when it is gone.
pub struct Peer {
    /// From [`Broker::new_peer_id`](crate::Broker::new_peer_id).
    pub id: PeerId,
    pub protocol: Protocol,
    pub address: SocketAddr,
    /// As Remoting spells it: `JAVA`, `GO`, …
    pub language: Name,
    /// RocketMQ's version ordinal.
    pub version: i32,
    pub link: Arc<dyn Link>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PeerId(pub(crate) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Remoting,
    Grpc,
}

/// How the two families of clients differ. The rules ask these, and never for the name.
impl Protocol {
    /// Whether its consumers leave filters, offsets and retries to the broker.
    pub(crate) fn only_pops(self) -> bool {
        self == Self::Grpc
    }

    pub(crate) fn reads_retry_topic(self) -> bool {
        self == Self::Remoting
    }

    /// Whether a producer also answers a check when it does not know. A gRPC one says nothing.
    pub(crate) fn answers_every_check(self) -> bool {
        self == Self::Remoting
    }

    /// A gRPC client is a member for as long as it lives, whatever happens to its calls.
    pub(crate) fn leaves_with_connection(self) -> bool {
        self == Self::Remoting
    }
}

/// The way back to a client. A protocol can downcast its own links, to relay other requests.
pub trait Link: Any + Send + Sync {
    /// Must not block. A notice that cannot be sent is dropped.
    fn notify(&self, notice: Notice);

    /// When the client last asked for anything, where the rules do not see every request.
    fn last_heard(&self) -> Option<Millis> {
        None
    }

    /// Asks a member of a group what it still has. `None` if it does not say.
    fn ask<'a>(
        &'a self,
        _group: &'a str,
        _client: &'a str,
        _with_listeners: bool,
    ) -> BoxFuture<'a, Option<Holdings>> {
        Box::pin(async { None })
    }
}

/// What a consumer says that it has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holdings {
    /// The queues of this broker that it reads, each with the oldest message that it has not finished.
    pub queues: BTreeMap<TopicQueue, Option<u64>>,
    /// Whether a listener is running. `None` if it was not asked, or does not show that.
    pub is_busy: Option<bool>,
    /// Whether its application is waiting for messages, and so is done with those it had.
    pub is_polling: bool,
}

/// What a broker tells a client unasked.
#[derive(Clone, Debug)]
pub enum Notice {
    Rebalance {
        group: Name,
    },
    /// Asks a producer how the transaction of this half message ended.
    CheckTransaction(StoredMessage),
    /// Tells a consumer to go on from other offsets, given by queue.
    ResetOffsets {
        group: Name,
        topic: Name,
        timestamp: Millis,
        offsets: Vec<(u32, u64)>,
    },
    /// Another member of an exclusive group has taken this lite topic.
    Unsubscribed {
        group: Name,
        client: Name,
        lite_topic: Name,
    },
    /// The client was silent for too long and is forgotten: close its connection.
    Expired,
}
