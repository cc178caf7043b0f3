//! The gRPC clients. Each is a peer of every broker, until it says goodbye or the last connection
//! that it called on ends.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};

use minimq_broker::{Broker, Brokers, Link, Notice, Peer, Protocol};
use minimq_model::{Millis, Name, Position, StoredMessage, wall_clock};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::mpsc::{Sender, WeakSender};

use crate::renewals::Renewals;
use crate::role::Role;
use crate::schema::{Code, Settings, Status};
use crate::status::{Result, refuse};
use crate::transport::Caller;

/// RocketMQ's proxy reports its own version, 5.5.0, for its clients.
const VERSION: i32 = 513;
/// An SDK opens a connection for each client; only something in between could share one.
const MAX_CLIENTS_PER_CONNECTION: usize = 10_000;
const MAX_REMEMBERED_HALF_MESSAGES: usize = 1_024;

/// Finds a client by its id, whichever connection it calls on.
pub struct Clients {
    brokers: Brokers,
    by_id: Mutex<HashMap<Name, Weak<Client>>>,
}

impl Clients {
    pub fn new(brokers: Brokers) -> Self {
        Self { brokers, by_id: Mutex::default() }
    }

    fn find_or_add(&self, caller: &Caller) -> Arc<Client> {
        let mut by_id = self.by_id.lock();
        if let Some(client) = by_id.get(&caller.id).and_then(Weak::upgrade) {
            return client;
        }
        // Only instead of growing, so that a new client does not cost a look at all the others.
        if by_id.len() == by_id.capacity() {
            by_id.retain(|_, client| client.strong_count() > 0);
            let staying = by_id.len();
            by_id.reserve(staying);
        }
        let client = Arc::new(Client::new(caller, self.brokers.clone()));
        by_id.insert(caller.id.clone(), Arc::downgrade(&client));
        client
    }
}

/// Keeps alive the clients that have called on one connection.
pub struct Callers {
    clients: Arc<Clients>,
    seen: Mutex<HashMap<Name, Arc<Client>>>,
}

impl Callers {
    pub fn new(clients: Arc<Clients>) -> Self {
        Self { clients, seen: Mutex::default() }
    }

    pub fn identify(&self, caller: &Caller) -> Result<Arc<Client>> {
        if caller.id.is_empty() {
            return refuse(Code::ClientIdRequired, "the call has no x-mq-client-id header");
        }
        let mut seen = self.seen.lock();
        if let Some(client) = seen.get(&caller.id) {
            return Ok(client.clone());
        }
        if seen.len() >= MAX_CLIENTS_PER_CONNECTION {
            let cause = format!("{MAX_CLIENTS_PER_CONNECTION} clients have used this connection");
            return refuse(Code::TooManyRequests, cause);
        }
        let client = self.clients.find_or_add(caller);
        seen.insert(caller.id.clone(), client.clone());
        Ok(client)
    }
}

pub struct Client {
    pub id: Name,
    pub brokers: Brokers,
    /// One for each broker, in their order.
    peers: Vec<Arc<Peer>>,
    pub outbox: Arc<Outbox>,
    /// From its latest settings. Calls may overtake those.
    pub role: Mutex<Option<Arc<Role>>>,
    /// Ends its long polls when it says goodbye.
    pub leaving: Notify,
    pub renewals: Mutex<Renewals>,
    turns: Mutex<HashMap<Name, u64>>,
    half_messages: Mutex<VecDeque<HalfMessage>>,
}

/// A transactional message that the client has sent, and not yet committed or rolled back.
pub struct HalfMessage {
    pub id: String,
    pub broker: Broker,
    pub position: Position,
    /// By the broker's clock.
    pub sent_at: Millis,
}

impl Client {
    fn new(caller: &Caller, brokers: Brokers) -> Self {
        let outbox = Arc::new(Outbox::default());
        let peer = |broker: &Broker| Peer {
            id: broker.new_peer_id(),
            protocol: Protocol::Grpc,
            address: caller.peer,
            language: caller.language.into(),
            version: VERSION,
            link: outbox.clone(),
        };
        Self {
            id: caller.id.clone(),
            peers: brokers.iter().map(peer).map(Arc::new).collect(),
            brokers,
            outbox,
            role: Mutex::default(),
            leaving: Notify::new(),
            renewals: Mutex::default(),
            turns: Mutex::default(),
            half_messages: Mutex::default(),
        }
    }

    /// Each broker, with the peer that it knows this client as.
    pub fn peers(&self) -> impl Iterator<Item = (&Broker, &Arc<Peer>)> {
        self.brokers.iter().zip(&self.peers)
    }

    pub fn peer_at(&self, broker: &Broker) -> Option<Arc<Peer>> {
        self.peers().find(|(it, _)| it.name() == broker.name()).map(|(_, peer)| peer.clone())
    }

    /// Counts up for each topic, from a start that differs between clients.
    pub fn next_turn(&self, topic: &Name) -> u64 {
        let mut turns = self.turns.lock();
        let turn = turns.entry(topic.clone()).or_insert_with(|| wall_clock() as u64);
        *turn = turn.wrapping_add(1);
        *turn
    }

    pub fn remember(&self, half: HalfMessage) {
        let mut half_messages = self.half_messages.lock();
        half_messages.truncate(MAX_REMEMBERED_HALF_MESSAGES - 1);
        half_messages.push_front(half);
    }

    pub fn take_half_message(&self, id: &str) -> Option<HalfMessage> {
        let mut half_messages = self.half_messages.lock();
        let index = half_messages.iter().position(|half| half.id == id)?;
        half_messages.remove(index)
    }

    pub fn say_goodbye(&self) {
        let role = self.role.lock().clone();
        if let Some(Role::Consumer(consumer)) = role.as_deref() {
            self.peers()
                .for_each(|(broker, peer)| broker.unregister(peer.id, None, Some(&consumer.group)));
        }
        self.leave();
    }

    fn leave(&self) {
        *self.role.lock() = None;
        *self.renewals.lock() = Renewals::default();
        self.leaving.notify_waiters();
        self.peers().for_each(|(broker, peer)| broker.disconnect(peer.id));
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.leave();
    }
}

/// What the server says on a Telemetry stream.
pub enum Told {
    Settings(Box<Settings>),
    CheckTransaction(StoredMessage),
    Unsubscribed(Name),
    /// Ends the stream.
    Refusal(Status),
    Failure(tonic::Status),
}

/// A client's open Telemetry streams, oldest first.
#[derive(Default)]
pub struct Outbox(Mutex<Vec<WeakSender<Told>>>);

impl Outbox {
    pub fn add(&self, stream: &Sender<Told>) {
        let mut streams = self.0.lock();
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(stream.downgrade());
    }
}

impl Link for Outbox {
    fn notify(&self, notice: Notice) {
        let told = match notice {
            // A check that finds the stream full or closed is repeated later.
            Notice::CheckTransaction(half) => Told::CheckTransaction(half),
            Notice::Unsubscribed { lite_topic, .. } => Told::Unsubscribed(lite_topic),
            // The broker tracks a gRPC consumer's queues and offsets, and a client that one broker
            // has forgotten joins again with its next heartbeat.
            Notice::Rebalance { .. } | Notice::ResetOffsets { .. } | Notice::Expired => return,
        };
        if let Some(stream) = self.0.lock().iter().rev().find_map(WeakSender::upgrade) {
            let _ = stream.try_send(told);
        }
    }
}
