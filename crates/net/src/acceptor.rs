//! The accept loop.

use std::io::ErrorKind;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tracing::warn;

use crate::{Connection, Tls};

/// How long to leave a listener alone after it failed, as it does while descriptors are short.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves listeners. Clones share one certificate and one connection limit.
#[derive(Clone, Debug)]
pub struct Acceptor {
    tls: Tls,
    max_connections: usize,
    free_slots: Arc<Semaphore>,
}

impl Acceptor {
    pub const DEFAULT_MAX_CONNECTIONS: usize = 20_000;

    pub fn new(tls: Tls, max_connections: usize) -> Self {
        let max_connections = max_connections.min(Semaphore::MAX_PERMITS);
        Self { tls, max_connections, free_slots: Arc::new(Semaphore::new(max_connections)) }
    }

    /// Runs `handle` for each connection, in a task of its own. Never returns: dropping the future
    /// closes the listener and every connection.
    pub async fn serve<H, F>(self, listener: TcpListener, handle: H)
    where
        H: Fn(Connection) -> F + Send + Sync + 'static,
        F: Future<Output = ()> + Send + 'static,
    {
        let handle = Arc::new(handle);
        let mut connections = JoinSet::new();
        let mut was_full = false;
        let mut was_failing = false;
        loop {
            let socket = tokio::select! {
                socket = accept(&listener, &mut was_failing) => socket,
                Some(_) = connections.join_next() => continue,
            };
            let Ok(slot) = self.free_slots.clone().try_acquire_owned() else {
                if !mem::replace(&mut was_full, true) {
                    let limit = self.max_connections;
                    warn!("refusing new connections: {limit} are open, which is the limit");
                }
                continue;
            };
            was_full = false;
            let (tls, handle) = (self.tls.clone(), handle.clone());
            connections.spawn(async move {
                // Boxed, so that a lasting connection does not keep the room that a handshake takes.
                let opened = Box::pin(Connection::open(socket, &tls)).await;
                if let Some(connection) = opened {
                    handle(connection).await;
                }
                drop(slot);
            });
        }
    }
}

impl Default for Acceptor {
    fn default() -> Self {
        Self::new(Tls::self_signed(), Self::DEFAULT_MAX_CONNECTIONS)
    }
}

/// Waits out any failure, and logs only the first of a run.
async fn accept(listener: &TcpListener, was_failing: &mut bool) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => {
                *was_failing = false;
                return socket;
            }
            // That client gave up while it waited, which says nothing about the next one.
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if !mem::replace(was_failing, true) {
                    warn!("new connections have to wait: {error}; `ulimit -n` may be too low");
                }
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}
