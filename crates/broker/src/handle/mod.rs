//! The handle that protocols call: the lock, and everything that must happen outside it.

mod access;
mod account;
mod admin;
mod consume;
mod faults;
mod lite;
mod outbox;
mod produce;
mod proxy;
mod snapshot;
mod time;
mod trouble;
mod upkeep;
mod waiting;
mod writer;

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use minimq_acl::Gate;
use minimq_broker_meta::Metadata;
use minimq_model::settings::FlushMode;
use minimq_model::{Millis, Name, names, wall_clock};
use minimq_store::Store;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::sync::futures::Notified;
use tokio::sync::{Notify, watch};

pub use account::News;
pub use admin::{Query, QueryKey};
pub use snapshot::Loading;
pub use writer::TopicChange;

use crate::files;
use crate::rules::{Halt, Outcome};
use crate::state::Wake;
use crate::{Faults, PeerId, Result, State};
use outbox::Outbox;
use waiting::Waiters;
use writer::Writer;

pub struct BrokerOptions {
    pub cluster: Name,
    pub name: Name,
    /// Keys of the settings table with their values; of two for one key, the later counts.
    pub settings: Vec<(String, String)>,
    pub strict: bool,
    pub time_scale: u32,
    /// Without one, nothing touches the disk.
    pub dir: Option<PathBuf>,
    pub faults: Faults,
}

impl Default for BrokerOptions {
    fn default() -> Self {
        Self {
            cluster: "DefaultCluster".into(),
            name: "broker-a".into(),
            settings: Vec::new(),
            strict: false,
            time_scale: 1,
            dir: None,
            faults: Faults::default(),
        }
    }
}

/// One broker. Clones share it.
#[derive(Clone)]
pub struct Broker(Arc<Shared>);

struct Shared {
    cluster: Name,
    name: Name,
    gate: Gate,
    guarded: Mutex<Guarded>,
    /// Taken before `guarded`, by whoever writes metadata.
    writer: Mutex<Writer>,
    /// Held while a snapshot is read.
    loading: Mutex<()>,
    /// Held while a query reads, so that a crowd of them takes the memory of one.
    querying: Mutex<()>,
    outbox: Mutex<Outbox>,
    faults: Faults,
    running: watch::Sender<bool>,
    /// Also keeps starts and stops from interleaving.
    preparations: Mutex<Vec<time::Preparation>>,
    /// Wakes the one sleeper, when something is due earlier than it knows.
    alarm: Notify,
    upkeep: Notify,
    changed: Notify,
    novelty: Notify,
    last_peer_id: AtomicU64,
}

struct Guarded {
    state: State,
    waiters: Waiters,
    /// When the sleeper will wake by itself.
    alarm_at: Option<Millis>,
}

impl Broker {
    /// Opens the broker's data. Timers fire only while [`Broker::run`] is polled.
    pub fn open(options: BrokerOptions) -> Result<Self> {
        let (mut db, metadata, log) = match &options.dir {
            None => (None, Metadata::default(), Store::in_memory()),
            Some(dir) => {
                files::open(dir, &options).map(|(db, metadata, log)| (Some(db), metadata, log))?
            }
        };
        let mut state = State::new(&options, metadata, log, wall_clock())?;
        access::create_initial_user(&mut state, db.as_mut())?;
        Ok(Self(Arc::new(Shared {
            cluster: options.cluster,
            name: options.name,
            gate: Gate::new(&state.settings),
            guarded: Mutex::new(Guarded { state, waiters: Waiters::default(), alarm_at: None }),
            writer: Mutex::new(Writer::new(db)),
            loading: Mutex::default(),
            querying: Mutex::default(),
            outbox: Mutex::default(),
            faults: options.faults,
            running: watch::Sender::new(true),
            preparations: Mutex::default(),
            alarm: Notify::new(),
            upkeep: Notify::new(),
            changed: Notify::new(),
            novelty: Notify::new(),
            last_peer_id: AtomicU64::new(0),
        })))
    }

    pub fn cluster(&self) -> &Name {
        &self.0.cluster
    }

    pub fn name(&self) -> &Name {
        &self.0.name
    }

    /// Reads the state under the lock, so `read` should be brief.
    pub(crate) fn inspect<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.0.guarded.lock().state)
    }

    /// Whoever takes several of these takes them in the cluster's order.
    pub(crate) fn state(&self) -> MappedMutexGuard<'_, State> {
        MutexGuard::map(self.0.guarded.lock(), |guarded| &mut guarded.state)
    }

    /// For a change that was made through [`Broker::state`].
    pub(crate) fn carry_out_effects(&self) {
        self.apply(|_, _| ());
    }

    /// Completes after the next request or timer that may have changed the state.
    pub fn changed(&self) -> Notified<'_> {
        self.0.changed.notified()
    }

    /// Completes once clients, topics or groups have done something for the first time since it
    /// last did. For one listener.
    pub fn novelty(&self) -> Notified<'_> {
        self.0.novelty.notified()
    }

    /// Every online group, and once each, those that have lost a member since the last call.
    pub fn take_sightings(&self) -> Vec<crate::Sighting> {
        self.apply(|state, now| state.take_sightings(now))
    }

    /// Forgets which leniencies were used, which types of message were sent, and who has left.
    pub fn forget_habits(&self) {
        self.apply(|state, _| {
            state.leniencies.clear();
            state.types_sent.clear();
            state.live.sightings.clear();
            state.live.spent_readers.clear();
        });
    }

    /// Whether a protocol may use this leniency. If so, the use is recorded.
    pub fn lenient(&self, leniency: crate::Leniency, subject: &Name) -> bool {
        self.apply(|state, _| state.lenient(leniency, subject))
    }

    /// The same without a record, for what is only prepared or announced.
    pub fn offers(&self, _: crate::Leniency) -> bool {
        !self.state().strict
    }

    /// Unique within this broker.
    pub fn new_peer_id(&self) -> PeerId {
        PeerId(self.0.last_peer_id.fetch_add(1, Ordering::Relaxed))
    }

    /// Runs a rule under the lock, and carries out its effects.
    fn apply<T>(&self, rule: impl FnOnce(&mut State, Millis) -> T) -> T {
        self.apply_guarded(|guarded, now| rule(&mut guarded.state, now))
    }

    fn apply_guarded<T>(&self, rule: impl FnOnce(&mut Guarded, Millis) -> T) -> T {
        let mut lock = self.0.guarded.lock();
        let (guarded, now) = (&mut *lock, wall_clock());
        guarded.state.chores.follow_clock(now);
        let result = rule(guarded, now);
        for wake in guarded.state.effects.wakes.drain(..) {
            guarded.waiters.wake(&wake);
            // The readers of a lite topic wait on its parent.
            if let Wake::Queue(queue, _) | Wake::Topic(queue) = &wake
                && let Some((parent, _)) = names::split_lite_queue(queue)
                && guarded.state.live.lite.open(queue)
            {
                guarded.waiters.wake(&Wake::Topic(parent.into()));
            }
        }
        if let Some(due) = guarded.state.next_wake_up(now)
            && guarded.alarm_at.is_none_or(|armed| due < armed)
        {
            guarded.alarm_at = Some(due);
            self.0.alarm.notify_one();
        }
        if std::mem::take(&mut guarded.state.effects.novelty) {
            self.0.novelty.notify_one();
        }
        let notices = std::mem::take(&mut guarded.state.effects.notices);
        drop(lock);
        for (peer, notice) in notices {
            peer.link.notify(notice);
        }
        self.0.changed.notify_waiters();
        result
    }

    /// Runs a rule to its end: creates the metadata that it needs and tries again, and syncs
    /// what it wrote where the settings ask for that.
    fn complete<T>(&self, mut rule: impl FnMut(&mut Guarded, Millis) -> Outcome<T>) -> Result<T> {
        loop {
            let (outcome, syncer) = self.apply_guarded(|guarded, now| {
                let end = guarded.state.log().end();
                let outcome = rule(guarded, now);
                let log = guarded.state.log();
                let must_sync =
                    guarded.state.settings.flush_mode == FlushMode::Sync && log.end() != end;
                (outcome, must_sync.then(|| log.syncer()))
            });
            if let Some(syncer) = syncer {
                blocking(|| syncer.sync())?;
            }
            match outcome {
                Ok(result) => return Ok(result),
                Err(Halt::Refused(error)) => return Err(error),
                Err(Halt::NeedsTopic(topic)) => {
                    self.edit(|_, edit| match edit.topic(&topic.topic_name) {
                        None => Ok(edit.update_topic(*topic)?),
                        Some(_) => Ok(()),
                    })?
                }
                Err(Halt::NeedsBinding { group, parent }) => self.bind(&group, &parent)?,
                Err(Halt::NeedsGroup(group)) => {
                    self.edit(|_, edit| match edit.group(&group.group_name) {
                        None => Ok(edit.update_group(*group)?),
                        Some(_) => Ok(()),
                    })?
                }
            }
        }
    }
}

thread_local! {
    static SERVES_CLIENTS: Cell<bool> = const { Cell::new(false) };
}

/// For each thread of the multi-threaded runtime that serves a broker's clients.
pub fn claim_thread() {
    SERVES_CLIENTS.set(true);
}

/// Waits for a disk without holding up the broker's clients. A caller's thread simply blocks, as
/// its runtime may allow nothing else: `block_in_place` panics in a `LocalSet`.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    if SERVES_CLIENTS.get() { tokio::task::block_in_place(work) } else { work() }
}

/// Takes a lock whose holder may be waiting for a disk.
fn wait_for<T>(lock: &Mutex<T>) -> MutexGuard<'_, T> {
    lock.try_lock().unwrap_or_else(|| blocking(|| lock.lock()))
}
