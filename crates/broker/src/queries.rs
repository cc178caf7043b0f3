//! What protocols and controls may ask a broker. Each answer is a copy, taken at one moment.

mod clients;
mod groups;
pub(crate) mod lite;
mod messages;
mod shown;
mod topics;
mod traffic;

use std::collections::BTreeSet;
use std::sync::Arc;

use minimq_broker_meta::Edit;
use minimq_model::{DataVersion, Millis, Name, Position, Settings, names};

use crate::{Broker, Leniency};

/// A broker at a glance.
pub struct Overview {
    pub started_at: Millis,
    pub time_scale: u32,
    pub has_had_clients: bool,
    pub topics_version: DataVersion,
    pub groups_version: DataVersion,
    pub timers: u64,
    pub transactions: u64,
    /// When the next timer fires, or the next transaction is checked.
    pub next_due_at: Option<Millis>,
    pub on_disk: bool,
    pub bytes: u64,
    pub unsynced_bytes: u64,
    pub log_start: Position,
    pub oldest_stored_at: Option<Millis>,
    /// In the application's topics.
    pub messages: u64,
    pub dead_letters: u64,
    /// How many messages retention has dropped from the queues that there are.
    pub aged_out: u64,
}

impl Broker {
    pub fn settings(&self) -> Arc<Settings> {
        self.state().settings.clone()
    }

    /// Whether every leniency is off.
    pub fn is_strict(&self) -> bool {
        self.state().strict
    }

    /// Each with the topic or group that it was used for.
    pub fn leniencies_used(&self) -> BTreeSet<(Leniency, Name)> {
        self.state().leniencies.iter().cloned().collect()
    }

    /// What its clock, which can be advanced, shows at this time of the wall clock.
    pub fn clock_at(&self, wall_time: Millis) -> Millis {
        self.state().clock.read(wall_time)
    }

    /// False once somebody has removed its directory.
    pub fn has_its_data(&self) -> bool {
        self.state().log().is_in_place()
    }

    /// Stages a change as [`Broker::edit`] would, and throws it away.
    pub fn rehearse<T>(&self, plan: impl FnOnce(&mut Edit) -> T) -> T {
        let state = self.state();
        plan(&mut state.metadata().edit(&state.settings, 0))
    }

    pub fn overview(&self) -> Overview {
        let state = self.state();
        let (log, meta, transactions) = (state.log(), state.metadata(), &state.stored.transactions);
        let count = |is_wanted: &dyn Fn(&str) -> bool| {
            let queues = log.queues().filter(|(topic, ..)| is_wanted(topic));
            queues.map(|(.., range)| range.max - range.min).sum()
        };
        Overview {
            started_at: state.started_at,
            time_scale: state.clock.scale,
            has_had_clients: state.live.has_had_clients,
            topics_version: meta.topics.data_version(),
            groups_version: meta.groups.data_version(),
            timers: state.stored.timers.len().saturating_sub(transactions.len()) as u64,
            transactions: transactions.len() as u64,
            next_due_at: state.pending().next().map(|held| held.due_at),
            on_disk: log.on_disk(),
            bytes: log.bytes(),
            unsynced_bytes: log.syncer().bytes(),
            log_start: log.start(),
            oldest_stored_at: log.oldest_stored_at(),
            messages: count(&|topic| state.is_application_topic(topic)),
            dead_letters: count(&|topic| names::group_of_dead_letter_topic(topic).is_some()),
            aged_out: log.queues().map(|(.., range)| range.min - range.origin).sum(),
        }
    }
}
