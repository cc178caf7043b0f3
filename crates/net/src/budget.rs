//! One bound on what all connections keep in memory together.
//!
//! A protocol counts what it holds for a client, such as half a request or unread replies, on that
//! connection's [`Account`]. Past the bound, those that hold most are closed.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Poll;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::task::AbortHandle;
use tracing::warn;

use crate::turns::{Conduct, Lane, Turns};

const MIB: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct Budget {
    limit: usize,
    used: AtomicUsize,
    next_id: AtomicU64,
    holders: Mutex<HashMap<u64, Weak<Holder>>>,
    lane: Arc<Lane>,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        let (used, next_id, holders, lane) = Default::default();
        Arc::new(Self { limit, used, next_id, holders, lane })
    }

    pub fn open(self: &Arc<Self>, peer: SocketAddr) -> Account {
        let holder = Arc::new(Holder {
            budget: self.clone(),
            id: self.next_id.fetch_add(1, Relaxed),
            peer,
            bytes: 0.into(),
            conduct: Conduct::default(),
            is_closed: false.into(),
            task: OnceLock::new(),
        });
        self.holders.lock().insert(holder.id, Arc::downgrade(&holder));
        Account(holder)
    }

    /// Frees a quarter of the budget, so that an ordinary client's large message is not the one
    /// that tips it over again and again.
    fn close_the_largest(&self) {
        let holders: Vec<_> = self.holders.lock().values().filter_map(Weak::upgrade).collect();
        let open = holders.iter().filter(|it| !it.is_closed.load(Relaxed));
        let mut open: Vec<_> = open.map(|it| (it.bytes.load(Relaxed), it)).collect();
        let mut used: usize = open.iter().map(|(bytes, _)| bytes).sum();
        if used <= self.limit {
            return;
        }
        open.sort_unstable_by_key(|(bytes, _)| Reverse(*bytes));
        let mut closed = 0;
        while used > self.limit - self.limit / 4 {
            let (bytes, holder) = open[closed];
            holder.is_closed.store(true, Relaxed);
            holder.task.get().inspect(|task| task.abort());
            (used, closed) = (used - bytes, closed + 1);
        }
        let (limit, most, peer) = (self.limit / MIB, open[0].0 / 1024, open[0].1.peer);
        warn!(
            "unfinished requests and unread replies took over {limit} MiB, which is the limit; \
             closed the connections that held most: {closed}, led by {peer} with {most} KiB"
        );
    }
}

#[derive(Debug)]
struct Holder {
    budget: Arc<Budget>,
    id: u64,
    peer: SocketAddr,
    bytes: AtomicUsize,
    conduct: Conduct,
    is_closed: AtomicBool,
    task: OnceLock<AbortHandle>,
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.budget.holders.lock().remove(&self.id);
    }
}

/// One connection's part of the budget. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Account(Arc<Holder>);

impl Account {
    pub fn charge(&self, bytes: usize) -> Charge {
        let charge = Charge { account: self.clone(), bytes: 0.into() };
        charge.set(bytes);
        charge
    }

    /// The same bytes, counted until whoever writes them lets go.
    pub fn counted(&self, bytes: Bytes) -> Bytes {
        /// Not worth an allocation: a connection has few writes under way for each request.
        const SMALL: usize = 4096;
        if bytes.len() < SMALL {
            return bytes;
        }
        // A buffer that grew by doubling takes up to twice its length.
        let (room, bytes) = match bytes.try_into_mut() {
            Ok(own) => (own.capacity(), own.freeze()),
            Err(shared) => (shared.len(), shared),
        };
        Bytes::from_owner(Counted { bytes, _charge: self.charge(room) })
    }

    /// Does `work` for this connection, in turns with the others. It does none while the budget is
    /// overdrawn: closed connections must free their memory before the others take more.
    pub fn run<F: Future>(&self, work: F) -> impl Future<Output = ()> + use<F> {
        let (holder, mut work) = (self.0.clone(), Box::pin(work));
        let mut turns = Turns::new(holder.budget.lane.clone());
        poll_fn(move |context| {
            let budget = &holder.budget;
            if holder.is_closed.load(Relaxed) {
                Poll::Ready(())
            } else if budget.used.load(Relaxed) > budget.limit {
                budget.close_the_largest();
                context.waker().wake_by_ref();
                Poll::Pending
            } else {
                turns
                    .take(context, &holder.conduct, |context| work.as_mut().poll(context).map(drop))
            }
        })
    }

    pub(crate) fn closes_with(&self, task: AbortHandle) {
        let _ = self.0.task.set(task);
    }
}

/// One without a bound, for a connection that no [`Acceptor`](crate::Acceptor) has made.
impl Default for Account {
    fn default() -> Self {
        Budget::new(usize::MAX).open(([0; 4], 0).into())
    }
}

/// Bytes that count until this is dropped.
#[derive(Debug)]
pub struct Charge {
    account: Account,
    bytes: AtomicUsize,
}

impl Charge {
    pub fn account(&self) -> &Account {
        &self.account
    }

    pub fn set(&self, bytes: usize) {
        let before = self.bytes.load(Relaxed);
        if bytes != before {
            // Wraps around for a decrease, as the sums do.
            self.add(bytes.wrapping_sub(before));
        }
    }

    pub fn add(&self, bytes: usize) {
        let holder = &self.account.0;
        for sum in [&self.bytes, &holder.bytes, &holder.budget.used] {
            sum.fetch_add(bytes, Relaxed);
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

struct Counted {
    bytes: Bytes,
    _charge: Charge,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
