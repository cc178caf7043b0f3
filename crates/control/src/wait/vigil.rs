//! What every control that waits has in common: look, nudge the clients, and look again when
//! something has changed.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use minimq_text::text;
use tokio::task::JoinHandle;
use tokio::time::{sleep_until, timeout_at};

use crate::task::aside;
use crate::types::{Error, ErrorKind};
use crate::{Control, Result};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Some things come about by time alone, and a listener finishes without a word to the broker. So a
/// wait also looks and prompts unasked: after a quarter of its age, and at least this often.
const LONGEST_PAUSE: Duration = Duration::from_millis(25);
/// A busy cluster changes all the time. After a burst of looks, each has to wait this long.
const LOOK_EVERY: Duration = Duration::from_millis(1);
const BURST: u32 = 32;
/// An answer may cost a client a look at all its threads, so a long wait asks less and less often.
const LONGEST_BETWEEN_QUESTIONS: Duration = Duration::from_millis(250);
/// Even a wait with no time gets this long for its one look.
const LEAST_TIME_TO_READ: Duration = Duration::from_secs(1);

pub(crate) struct Vigil {
    pub control: Control,
    timeout: Duration,
    started: Instant,
    resets_before: u64,
    prompt_at: Instant,
    ask_at: Instant,
    asking: Option<JoinHandle<()>>,
    /// The next look comes between these two, at the first change.
    look_from: Instant,
    look_by: Instant,
}

impl Control {
    /// Calls `look` until it has a result. It must end with an error once the vigil is over.
    pub(crate) async fn keep_vigil<T: Send + 'static>(
        &self,
        timeout: Duration,
        mut look: impl FnMut(&mut Vigil) -> Result<Option<T>> + Send + 'static,
    ) -> Result<T> {
        let (started, resets_before) = (Instant::now(), self.resets.load(Ordering::Relaxed));
        self.run(|control| async move {
            let brokers = control.brokers.clone();
            let mut vigil = Vigil {
                control,
                timeout,
                started,
                resets_before,
                prompt_at: started,
                ask_at: started,
                asking: None,
                look_from: started.checked_sub(BURST * LOOK_EVERY).unwrap_or(started),
                look_by: started,
            };
            loop {
                let changed = brokers.changed();
                vigil.plan_next_look();
                match aside(move || Ok((look(&mut vigil)?, look, vigil))).await? {
                    (Some(result), ..) => return Ok(result),
                    (None, same_look, same_vigil) => (look, vigil) = (same_look, same_vigil),
                }
                let _ = timeout_at(vigil.look_by.into(), changed).await;
                if vigil.look_from > Instant::now() {
                    sleep_until(vigil.look_from.into()).await;
                }
            }
        })
        .await
    }
}

impl Vigil {
    fn plan_next_look(&mut self) {
        let now = Instant::now();
        let burst_began = now.checked_sub(BURST * LOOK_EVERY).unwrap_or(now);
        self.look_from = self.look_from.max(burst_began) + LOOK_EVERY;
        let time_left = self.timeout.saturating_sub(self.started.elapsed());
        self.look_by = now + self.pause().min(time_left).max(LOOK_EVERY);
    }

    fn pause(&self) -> Duration {
        (self.started.elapsed() / 4).min(LONGEST_PAUSE)
    }

    /// For a condition that will hold then, if nothing changes.
    pub fn look_again_by(&mut self, time: Instant) {
        self.look_by = self.look_by.min(time);
    }

    /// Has the next look come after this pause, and no sooner.
    pub fn rest(&mut self, pause: Duration) {
        self.look_from = Instant::now() + pause;
        self.look_by = self.look_from;
    }

    pub fn is_over(&self) -> bool {
        self.started.elapsed() >= self.timeout
    }

    pub fn may_read_on(&self) -> bool {
        self.started.elapsed() < self.timeout.max(LEAST_TIME_TO_READ)
    }

    /// Gets the consumers of one group, or of all, to tell how far they have come. A push consumer
    /// would otherwise commit up to five seconds later, and a broadcast one never.
    pub fn nudge(&mut self, group: Option<&str>) {
        let (now, Control { brokers, runtime, .. }) = (Instant::now(), &self.control);
        if now >= self.prompt_at && brokers.prompt_commits(group) {
            self.prompt_at = now + self.pause();
        }
        if now >= self.ask_at
            && self.asking.as_ref().is_none_or(JoinHandle::is_finished)
            && let Some(questions) = brokers.ask_clients(group)
        {
            self.asking = Some(runtime.spawn(questions));
            self.ask_at = now + (self.started.elapsed() / 10).min(LONGEST_BETWEEN_QUESTIONS);
        }
    }

    /// `rest` goes on from "timed out after 10s".
    pub fn timed_out(&self, rest: impl std::fmt::Display) -> Error {
        self.failure(
            ErrorKind::Timeout,
            text!("timed out after {}{rest}", humantime::format_duration(self.timeout)),
        )
    }

    pub fn failure(&self, kind: ErrorKind, mut text: String) -> Error {
        if self.control.resets.load(Ordering::Relaxed) != self.resets_before {
            text += text!(
                "\nThe cluster was reset meanwhile, which removed its messages. Tests that run \
                     in parallel need a cluster each."
            );
        }
        Error::new(kind, text)
    }
}
