//! Everything that one broker knows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use minimq_broker_meta::Metadata;
use minimq_model::{
    GroupConfig, MessageType, Millis, Name, Position, Settings, StoredMessage, TopicConfig,
};
use minimq_store::Store;

use crate::account::custody::SharedReceivers;
use crate::account::ledger::Ledger;
use crate::clock::Clock;
use crate::leniency::LeniencyLog;
use crate::readings::Readings;
use crate::rules::chores::Chores;
use crate::rules::clients::{ConsumerGroup, Session, Ties};
use crate::rules::leftovers::OrphanedRetries;
use crate::rules::light_dead_letters::Miscount;
use crate::rules::lite::Subscribers;
use crate::rules::offsets::Cursor;
use crate::rules::ordering::{Lock, TopicQueue};
use crate::rules::presence::CutOff;
use crate::rules::proxy_cache::ProxyCache;
use crate::rules::transaction::OpenTransaction;
use crate::{BrokerOptions, Error, History, Notice, Peer, PeerId, Result, Stats};

pub(crate) struct State {
    pub cluster: Name,
    pub name: Name,
    pub settings: Arc<Settings>,
    /// Whether every leniency is off.
    pub strict: bool,
    pub started_at: Millis,
    pub(crate) clock: Clock,
    pub(crate) stored: Stored,
    pub(crate) live: Live,
    pub(crate) chores: Chores,
    pub(crate) effects: Effects,
    pub(crate) leniencies: LeniencyLog,
    /// The types of message that clients have sent to each topic.
    pub(crate) types_sent: BTreeMap<Name, BTreeSet<MessageType>>,
    pub(crate) ledger: Ledger,
    pub history: History,
    pub stats: Stats,
    /// Counts up, to spread messages over queues and to tell generated ids apart.
    turn: u32,
}

/// What survives a restart, or is rebuilt from what does. A reset replaces it.
pub(crate) struct Stored {
    pub meta: Metadata,
    pub log: Store,
    /// The deadline of every timer and half message, by the broker's clock.
    pub timers: BTreeSet<(Millis, Position)>,
    /// The timers that are retries.
    pub retries: BTreeSet<Position>,
    pub transactions: BTreeMap<Position, OpenTransaction>,
    /// The topics that resets have deleted, whose queue ends the log still has; each with where
    /// the log ended then.
    pub retired: BTreeMap<Name, Position>,
}

/// What connected clients rely on. It ends with the process, and a reset keeps it.
#[derive(Default)]
pub(crate) struct Live {
    pub sessions: BTreeMap<PeerId, Session>,
    pub has_had_clients: bool,
    pub groups: BTreeMap<Name, ConsumerGroup>,
    /// Topic and group. As in RocketMQ, one that a group gives up while it is online stays listed.
    pub listed_subscriptions: BTreeSet<(Name, Name)>,
    pub sightings: Vec<crate::Sighting>,
    /// By group.
    pub locks: BTreeMap<Name, BTreeMap<TopicQueue, Lock>>,
    pub ties: Ties,
    pub lite: Subscribers,
    pub cursors: Readings<Cursor>,
    /// By group.
    pub receivers: SharedReceivers,
    pub cut_off: CutOff,
    /// A client may still answer for a message below this that was purged.
    pub purged_before: Position,
    /// Topics that somebody deleted, and that no leniency may therefore bring back.
    pub deleted_topics: BTreeSet<Name>,
    /// The topics for redeliveries that RocketMQ would have kept, with messages of a deleted topic.
    pub orphaned_retries: BTreeMap<Name, OrphanedRetries>,
    /// The topics for redeliveries whose group has lost its offsets, and has not read them since.
    pub unplaced_retries: BTreeSet<Name>,
    /// For a half message that has outlasted its topic: where its copy is, and its serial number.
    pub moved_halves: BTreeMap<Position, (Position, u64)>,
    /// By the broker's clock, until when the sender of each such half message may end it.
    pub immune_until: BTreeMap<Position, Millis>,
    /// By light queue.
    pub miscounts: BTreeMap<Name, Miscount>,
    pub proxy_cache: ProxyCache,
    /// Settings that were changed, and take effect at the next start.
    pub next_settings: BTreeMap<String, String>,
    /// Each group that was kept from a message for the attempts of another, with the topic.
    pub spent_readers: BTreeSet<(Name, Name)>,
    pub is_stopped: bool,
    /// While there is one, no message is handed out.
    pub pauses: u32,
    /// The groups whose queues are being taken away.
    pub dispossessed: Vec<Name>,
}

/// What a rule leaves for the handle to do.
#[derive(Default)]
pub(crate) struct Effects {
    pub wakes: Vec<Wake>,
    pub notices: Vec<(Arc<Peer>, Notice)>,
    /// Whether clients, topics or groups have done something for the first time.
    pub novelty: bool,
}

/// Which held polls should try again.
pub(crate) enum Wake {
    Queue(Name, u32),
    Topic(Name),
    All,
}

impl State {
    pub(crate) fn new(
        options: &BrokerOptions,
        meta: Metadata,
        log: Store,
        now: Millis,
    ) -> Result<Self> {
        let mut settings = Settings::default();
        let updated = meta.updated_settings().iter();
        // What the broker was started with beats what an earlier run was told.
        for (key, value) in updated.chain(options.settings.iter().map(|(key, value)| (key, value)))
        {
            settings.set(key, value)?;
        }
        let history = History::starting_at(log.end());
        let mut state = Self {
            cluster: options.cluster.clone(),
            name: options.name.clone(),
            settings: Arc::new(settings),
            strict: options.strict,
            started_at: now,
            clock: Clock { skipped: log.skipped(), scale: options.time_scale },
            stored: Stored {
                meta,
                log,
                timers: BTreeSet::new(),
                retries: BTreeSet::new(),
                transactions: BTreeMap::new(),
                retired: BTreeMap::new(),
            },
            live: Live::default(),
            chores: Chores::default(),
            effects: Effects::default(),
            leniencies: LeniencyLog::new(),
            types_sent: BTreeMap::new(),
            ledger: Ledger::default(),
            history,
            stats: Stats::default(),
            turn: 0,
        };
        state.define_system_topics();
        state.restore(now);
        Ok(state)
    }

    /// Rebuilds what follows from the metadata and the log.
    pub(crate) fn restore(&mut self, now: Millis) {
        self.restore_ledger();
        self.restore_timers(now);
        self.restore_retired();
        self.limit_renewals(now);
        self.schedule_retention(now);
        // As in RocketMQ, consumers get a while to read what has expired meanwhile.
        self.review_lite_expiry(self.settings.min_lite_life, now);
        self.live.lite.open_afresh(&self.stored.log);
    }

    pub fn metadata(&self) -> &Metadata {
        &self.stored.meta
    }

    pub fn log(&self) -> &Store {
        &self.stored.log
    }

    pub fn topic(&self, topic: &str) -> Result<&TopicConfig> {
        self.find_topic(topic).ok_or_else(|| {
            let nearest = self.stored.meta.topics.nearest(topic);
            Error::TopicNotFound { topic: topic.into(), nearest: nearest.map(Name::from) }
        })
    }

    pub fn has_topic(&self, topic: &str) -> bool {
        self.find_topic(topic).is_some()
    }

    pub fn group(&self, group: &str) -> Result<&GroupConfig> {
        self.stored.meta.groups.get(group).ok_or_else(|| Error::GroupNotFound(group.into()))
    }

    /// Whether the record is in its queue, unlike a timer or a half message.
    pub fn is_queued(&self, stored: &StoredMessage) -> bool {
        let mut slots =
            self.log().slots(&stored.message.topic, stored.queue_id, stored.queue_offset);
        slots.next().is_some_and(|slot| slot.position == stored.position)
    }

    /// Reads one message under the lock, for a rule that stores it again.
    pub(crate) fn load(&self, position: Position) -> Result<StoredMessage> {
        Ok(self.log().record_at(position).ok_or(Error::MessageNotFound(position))?.load()?)
    }

    pub(crate) fn next_turn(&mut self) -> u32 {
        self.turn = self.turn.wrapping_add(1);
        self.turn
    }
}
