//! Where the program around the name server can change what a client is told.

use std::net::SocketAddr;
use std::time::Duration;

use minimq_model::Name;
use minimq_remoting::Language;

/// Hooks run with no lock held, so they may call the name server. `()` has none.
pub trait Hooks: Sync {
    /// The address to hand out for a broker instead of the one that it registered, to a client that
    /// reached the name server at `local`.
    fn advertised_address(&self, _broker_name: &str, _local: SocketAddr) -> Option<String> {
        None
    }

    /// Broker names and queue counts to answer with, for a topic that has no route. Nothing is
    /// stored; an empty offer leaves the topic unknown.
    fn provisional_route(&self, _topic: &str, _asker: &Asker) -> Vec<(Name, u32)> {
        Vec::new()
    }

    /// Told how much memory the connection's requests and replies take.
    fn keeps(&self, _bytes: usize) {}
}

impl Hooks for () {}

/// What is known of a client that looks up a route.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Asker {
    pub language: Language,
    pub connected_for: Duration,
    /// How long ago this connection was told that the same topic is missing, if it recently was.
    pub since_last_miss: Option<Duration>,
    /// The groups whose retry topics this connection looked up most recently, oldest first, the
    /// current lookup included.
    pub retry_groups: Vec<Name>,
}
