//! The brokers of one cluster, and the few rules that span them.

pub(crate) mod assignment;
mod interruptions;
pub(crate) mod routing;
pub(crate) mod time;

use std::ops::Deref;
use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use minimq_model::{Name, TopicConfig};

use crate::account::custody::SharedReceivers;
use crate::rules::delay::RecallHandle;
use crate::{ActiveFault, Broker, Error, Fault, Faults, Holdings, Peer, Result, State};

#[derive(Clone)]
pub struct Brokers {
    all: Arc<[Broker]>,
    faults: Faults,
    /// By a hash of the client's id.
    turns_to_ask: Arc<[tokio::sync::Mutex<()>; 64]>,
    pub(crate) as_routed: Arc<AsRouted>,
}

/// What the name server's route makes of a topic of the broker with this name.
type AsRouted = dyn Fn(&str, TopicConfig) -> Option<TopicConfig> + Send + Sync;

impl Deref for Brokers {
    type Target = [Broker];

    fn deref(&self) -> &[Broker] {
        &self.all
    }
}

impl Brokers {
    /// `faults` are those that the brokers were opened with.
    pub fn new(brokers: Vec<Broker>, faults: Faults) -> Self {
        let receivers = SharedReceivers::default();
        brokers.iter().for_each(|broker| broker.state().live.receivers = receivers.clone());
        let turns_to_ask = Arc::new(std::array::from_fn(|_| tokio::sync::Mutex::default()));
        Self {
            all: brokers.into(),
            faults,
            turns_to_ask,
            as_routed: Arc::new(|_, topic| Some(topic)),
        }
    }

    /// gRPC clients go by the name server, as RocketMQ's proxy does.
    pub fn routed_by(self, as_routed: Arc<AsRouted>) -> Self {
        Self { as_routed, ..self }
    }

    /// Asks a client what it has, one question at a time. To answer, Java may query an offset on
    /// one of the threads that also take its replies, and with all of them doing so it hangs.
    pub(crate) async fn ask(
        &self,
        peer: &Peer,
        (group, client): (&Name, &Name),
        with_listeners: bool,
    ) -> Option<Holdings> {
        let turn = crc32fast::hash(client.as_bytes()) as usize % self.turns_to_ask.len();
        let _turn = self.turns_to_ask[turn].lock().await;
        peer.link.ask(group, client, with_listeners).await
    }

    pub fn named(&self, name: &str) -> Option<&Broker> {
        self.iter().find(|broker| **broker.name() == *name)
    }

    pub fn running(&self) -> impl Iterator<Item = &Broker> {
        self.iter().filter(|broker| broker.is_running())
    }

    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    pub fn inject(&self, rule: Fault) -> Result<ActiveFault> {
        let fault = self.faults.add(rule)?;
        self.iter().for_each(Broker::wake_polls);
        Ok(fault)
    }

    /// Reads all brokers at one moment.
    pub(crate) fn view<T>(&self, read: impl FnOnce(&[&State]) -> T) -> T {
        let locks: Vec<_> = self.iter().map(Broker::state).collect();
        read(&locks.iter().map(|lock| &**lock).collect::<Vec<_>>())
    }

    /// Changes all brokers at one moment.
    pub(crate) fn change<T>(&self, rule: impl FnOnce(&mut [&mut State]) -> T) -> T {
        let mut locks: Vec<_> = self.iter().map(Broker::state).collect();
        let result = rule(&mut locks.iter_mut().map(|lock| &mut **lock).collect::<Vec<_>>());
        drop(locks);
        self.iter().for_each(Broker::carry_out_effects);
        result
    }

    /// Completes after the next request or timer that may have changed any of them.
    pub fn changed(&self) -> impl Future<Output = ()> {
        let changes: FuturesUnordered<_> = self.iter().map(Broker::changed).collect();
        changes.into_future().map(drop)
    }

    /// Cancels a timer message on the broker that its handle names, and returns its id.
    pub fn recall(&self, topic: &Name, handle: &str) -> Result<String> {
        let broker = self.named(&RecallHandle::parse(handle)?.broker).or(self.first());
        broker.ok_or(Error::Stopped)?.recall(topic, handle)
    }
}
