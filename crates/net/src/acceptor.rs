//! The accept loop.

use std::io::ErrorKind;
use std::mem;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tracing::warn;

use crate::budget::Budget;
use crate::{Connection, Tls};

/// How long to leave a listener alone after it failed, as it does while descriptors are short.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Twice the largest request, which is a snapshot.
const MAX_BUFFERED_BYTES: usize = 1 << 30;

/// Serves listeners. Clones share one certificate, one connection limit and one budget.
#[derive(Clone, Debug)]
pub struct Acceptor {
    tls: Tls,
    max_connections: usize,
    free_slots: Arc<Semaphore>,
    budget: Arc<Budget>,
}

impl Acceptor {
    pub const DEFAULT_MAX_CONNECTIONS: usize = 20_000;

    pub fn new(tls: Tls, max_connections: usize) -> Self {
        let max_connections = max_connections.min(Semaphore::MAX_PERMITS);
        let free_slots = Arc::new(Semaphore::new(max_connections));
        Self { tls, max_connections, free_slots, budget: Budget::new(MAX_BUFFERED_BYTES) }
    }

    /// Another bound on what all connections together may keep in memory.
    #[must_use]
    pub fn with_budget(self, bytes: usize) -> Self {
        Self { budget: Budget::new(bytes), ..self }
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
            let (socket, peer) = tokio::select! {
                accepted = accept(&listener, &mut was_failing) => accepted,
                Some(_) = connections.join_next() => continue,
            };
            let slot = match self.admit(&socket) {
                Ok(slot) => slot,
                Err(cause) => {
                    if !mem::replace(&mut was_full, true) {
                        warn!("refusing new connections: {cause}");
                    }
                    continue;
                }
            };
            was_full = false;
            let account = self.budget.open(peer);
            let (tls, handle, own) = (self.tls.clone(), handle.clone(), account.clone());
            account.closes_with(connections.spawn(account.run(async move {
                // Boxed, so that a lasting connection does not keep the room that a handshake takes.
                let opened = Box::pin(Connection::open(socket, &tls, own)).await;
                if let Some(connection) = opened {
                    handle(connection).await;
                }
                drop(slot);
            })));
        }
    }

    fn admit(&self, socket: &TcpStream) -> Result<OwnedSemaphorePermit, String> {
        leave_descriptors_for_files(socket)?;
        let slot = self.free_slots.clone().try_acquire_owned();
        slot.map_err(|_| format!("{} are open, which is the limit", self.max_connections))
    }
}

/// Storing a message or a topic may have to open a file. The system hands out the lowest free
/// descriptor, so the highest ones stay free for that if no connection keeps one.
#[cfg(unix)]
fn leave_descriptors_for_files(socket: &TcpStream) -> Result<(), String> {
    use rustix::process::{Resource, getrlimit};
    const RESERVED: u64 = 32;
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(socket) as u64;
    match getrlimit(Resource::Nofile).current {
        Some(limit) if descriptor >= limit - RESERVED.min(limit / 4) => {
            Err(format!("nearly all {limit} file descriptors are in use; raise `ulimit -n`"))
        }
        _ => Ok(()),
    }
}

#[cfg(not(unix))]
fn leave_descriptors_for_files(_: &TcpStream) -> Result<(), String> {
    Ok(())
}

impl Default for Acceptor {
    fn default() -> Self {
        Self::new(Tls::self_signed(), Self::DEFAULT_MAX_CONNECTIONS)
    }
}

/// Waits out any failure, and logs only the first of a run.
async fn accept(listener: &TcpListener, was_failing: &mut bool) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => {
                *was_failing = false;
                return accepted;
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
