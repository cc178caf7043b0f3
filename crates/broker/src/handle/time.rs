//! The one sleeper, the clock, and stopping and starting.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use minimq_model::Millis;
use tokio::sync::watch;

use super::{Broker, blocking, wait_for};
use crate::Result;
use crate::state::Wake;

/// The runtime's timers stand still while a laptop sleeps, and the wall clock does not.
const MAX_SLEEP_WITH_TIMERS: Millis = 10_000;
/// Keeps a bug that strikes every time from filling the log.
const PAUSE_AFTER_PANIC: Duration = Duration::from_millis(500);

pub(super) type Preparation = Box<dyn Fn() -> Result<Box<dyn Send>> + Send>;

impl Broker {
    /// Fires timers and does the chores, for as long as it is polled.
    pub async fn run(&self) -> Infallible {
        tokio::select! {
            never = self.keep_time_despite_bugs() => never,
            never = self.keep_house() => never,
        }
    }

    async fn keep_time_despite_bugs(&self) -> Infallible {
        loop {
            let Err(_) = AssertUnwindSafe(self.keep_time()).catch_unwind().await;
            tracing::error!("{}: a timer ran into a bug in minimq; the others go on", self.name());
            tokio::time::sleep(PAUSE_AFTER_PANIC).await;
        }
    }

    async fn keep_time(&self) -> Infallible {
        loop {
            let sleep = self.apply_guarded(|guarded, now| {
                if guarded.state.do_chores(now) {
                    self.0.upkeep.notify_one();
                }
                guarded.alarm_at = guarded.state.next_wake_up(now);
                let limit = if guarded.state.stored.timers.is_empty() {
                    Millis::MAX
                } else {
                    MAX_SLEEP_WITH_TIMERS
                };
                guarded.alarm_at.map(|at| at.min(now.saturating_add(limit)) - now)
            });
            tokio::task::yield_now().await;
            let alarm = self.0.alarm.notified();
            match sleep {
                None => alarm.await,
                Some(..=0) => {}
                Some(span) => {
                    drop(tokio::time::timeout(Duration::from_millis(span as u64), alarm).await)
                }
            }
        }
    }

    pub(crate) fn fire_timers(&self, now: Millis) {
        while self.apply(|state, _| state.fire_timers(now)) {}
        if self.state().chores.due.announce {
            self.0.upkeep.notify_one();
        }
    }

    pub fn is_running(&self) -> bool {
        *self.0.running.borrow()
    }

    /// Tells whoever owns the listeners and the registration when the broker stops and starts.
    pub fn running(&self) -> watch::Receiver<bool> {
        self.0.running.subscribe()
    }

    /// Has `prepare` called before each start, which fails if that does. What it returns is
    /// dropped once the start has succeeded or failed.
    pub fn before_start(&self, prepare: impl Fn() -> Result<Box<dyn Send>> + Send + 'static) {
        self.0.preparations.lock().push(Box::new(prepare));
    }

    /// A stopped broker refuses clients and has forgotten them, and keeps its data.
    pub fn set_running(&self, running: bool) -> Result<()> {
        let preparations = wait_for(&self.0.preparations);
        if self.is_running() == running {
            return Ok(());
        }
        let due = preparations.iter().filter(|_| running);
        let _prepared = blocking(|| due.map(|prepare| prepare()).collect::<Result<Vec<_>>>())?;
        self.0.running.send_replace(running);
        tracing::info!("{} is {}", self.name(), if running { "started" } else { "stopped" });
        self.apply(|state, now| {
            state.live.is_stopped = !running;
            match running {
                true => state.await_members_afresh(now),
                false => state.expire_clients(Millis::MAX, now),
            }
        });
        self.wake_polls();
        self.announce_topics();
        Ok(())
    }

    pub(crate) fn wake_polls(&self) {
        self.apply(|state, _| state.effects.wakes.push(Wake::All));
    }
}
