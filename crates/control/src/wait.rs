//! Waiting for a condition. The brokers know whether it holds; this follows it and phrases it.

mod barrier;
mod groups;
mod messages;
mod misses;
mod vigil;

use std::time::Duration;

use minimq_broker::{Scope, Skipper};
use minimq_model::Name;
use minimq_text::text;

pub(crate) use barrier::Barrier;
pub(crate) use messages::{MAX_REPORTED, Tracker};
pub(crate) use vigil::{DEFAULT_TIMEOUT, Vigil};

use crate::error::{invalid, refusal};
use crate::types::{Condition, Error, Outcome, Search, Wait};
use crate::{Control, Result};

const DEFAULT_TIMEOUT_WITH_JUMPS: Duration = Duration::from_secs(60);
/// What a client does about one jump reaches the broker before the next.
const BETWEEN_JUMPS: Duration = Duration::from_millis(4);

/// One wait in progress.
struct Watch {
    control: Control,
    wait: Wait,
    group: Name,
    count: usize,
    tracker: Tracker,
    barrier: Option<Barrier>,
    skipper: Option<Skipper>,
}

impl Control {
    /// Waits until a condition holds. A timeout says what came nearest, and how it differs.
    pub async fn wait(&self, wait: Wait) -> Result<Outcome> {
        let timeout = wait.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let mut watch = Watch::new(self, wait)?;
        self.keep_vigil(timeout, move |vigil| watch.step(vigil)).await
    }

    /// Waits, and moves the clock to the next deadline whenever the clients have answered the last.
    ///
    /// One call takes a message that always fails through all its retries to the dead letters.
    pub async fn advance_until(&self, wait: Wait) -> Result<Outcome> {
        let timeout = wait.timeout.unwrap_or(DEFAULT_TIMEOUT_WITH_JUMPS);
        let mut watch = Watch::new(self, wait)?;
        let goal = watch.barrier.as_ref().map(|barrier| barrier.scope.clone());
        watch.skipper = Some(Skipper::new(goal, timeout));
        self.keep_vigil(timeout, move |vigil| watch.step(vigil)).await
    }
}

impl Watch {
    fn new(control: &Control, wait: Wait) -> Result<Self> {
        check(&wait)?;
        let Wait { condition, topic, group, id, key, tag, text, sql, json, .. } = wait.clone();
        let (name, count) =
            (Name::from(group.as_deref().unwrap_or_default()), wait.count.unwrap_or(1) as usize);
        let scope = match condition {
            Condition::Settled => Some(Scope::Cluster),
            Condition::Drained => {
                Some(Scope::Group { group: name.clone(), topic: topic.as_deref().map(Name::from) })
            }
            _ => None,
        };
        let search = Search { topic, group, id, key, tag, text, sql, json, ..Search::default() };
        Ok(Self {
            control: control.clone(),
            group: name,
            count,
            tracker: Tracker::new(control, condition, &search, count)?,
            barrier: scope.map(Barrier::new),
            skipper: None,
            wait,
        })
    }

    fn step(&mut self, vigil: &mut Vigil) -> Result<Option<Outcome>> {
        let advanced_ms =
            self.skipper.as_ref().map_or(0, |skipper| skipper.skipped().unsigned_abs());
        if self.holds(vigil)? {
            return Ok(Some(Outcome { advanced_ms, ..self.tracker.outcome(&self.control) }));
        }
        if vigil.is_over() && !self.barrier.as_mut().is_some_and(Barrier::is_about_to_hold) {
            return Err(self.timed_out(vigil, advanced_ms));
        }
        match (&mut self.skipper, self.wait.condition) {
            (Some(skipper), _) => {
                vigil.nudge(None);
                skipper.step(&self.control.brokers).map_err(refusal)?;
                vigil.rest(BETWEEN_JUMPS);
            }
            (None, Condition::Consumed | Condition::Drained | Condition::Settled) => {
                vigil.nudge(self.wait.group.as_deref());
            }
            (None, _) => {}
        }
        Ok(None)
    }

    fn holds(&mut self, vigil: &mut Vigil) -> Result<bool> {
        Ok(match self.wait.condition {
            Condition::Ready => self.check_ready().is_ok(),
            Condition::Drained if self.check_reads().is_err() => false,
            _ => match &mut self.barrier {
                Some(barrier) => barrier.holds(vigil),
                None => self.tracker.catch_up(vigil).map(|()| self.tracker.is_met())?,
            },
        })
    }

    fn shortfall(&self) -> String {
        let unmet = match self.wait.condition {
            Condition::Ready => self.check_ready().err(),
            Condition::Drained => self.check_reads().err(),
            _ => None,
        };
        unmet.or(self.barrier.as_ref().map(Barrier::shortfall)).unwrap_or_else(|| {
            let unread =
                if self.tracker.is_current() { "" } else { text!(", with messages left to read") };
            match self.wait.condition {
                Condition::Ready => text!("it has only just become so").into(),
                _ => text!("found {}{unread}", self.tracker.matches().len()),
            }
        })
    }

    fn timed_out(&self, vigil: &Vigil, advanced_ms: u64) -> Error {
        let Self { group, count, .. } = self;
        let messages = match count {
            1 => text!("a message{}", self.tracker.matcher.describe()),
            _ => text!("{count} messages{}", self.tracker.matcher.describe()),
        };
        let goal = match self.wait.condition {
            Condition::Ready => text!("group {group} to be ready"),
            Condition::Drained => text!("group {group} to drain"),
            Condition::Settled => text!("the cluster to settle").into(),
            condition => {
                text!("{messages} to be {}", participle(condition, self.wait.group.as_deref()))
            }
        };
        let advanced = humantime::format_duration(Duration::from_secs(advanced_ms / 1_000));
        let advanced = if advanced_ms > 0 {
            text!(", with the clock advanced by {advanced},")
        } else {
            String::new()
        };
        let mut lines = vec![text!("{advanced} waiting for {goal}: {}", self.shortfall())];
        lines.extend(self.nearest_misses());
        vigil.timed_out(lines.join("\n"))
    }
}

/// Such as "consumed by group billing", for a condition about messages.
pub(crate) fn participle(condition: Condition, group: Option<&str>) -> String {
    let done = match condition {
        Condition::Published => text!("published"),
        Condition::RolledBack => text!("rolled back"),
        Condition::Consumed => text!("consumed"),
        Condition::DeadLettered => text!("dead-lettered"),
        _ => text!("sent"),
    };
    group.map_or(done.into(), |group| text!("{done} by group {group}"))
}

fn check(wait: &Wait) -> Result<()> {
    let Wait { condition, topic, group, id, key, tag, text, sql, json, count, .. } = wait;
    let mut fields =
        [("id", id), ("key", key), ("tag", tag), ("text", text), ("sql", sql), ("json", json)]
            .into_iter();
    let filter = fields.find_map(|(field, value)| value.as_ref().map(|_| field));
    let narrowing = filter.or(topic.as_ref().map(|_| "topic")).or(group.as_ref().map(|_| "group"));
    match (condition, count) {
        (_, Some(0)) => Err(invalid("count", text!("must be at least 1"))),
        (Condition::Settled, _) => match narrowing.or(count.map(|_| "count")) {
            Some(field) => {
                Err(invalid(field, text!("a wait to settle is about the whole cluster")))
            }
            None => Ok(()),
        },
        (Condition::Drained, Some(_)) => Err(invalid("count", text!("a wait to drain has none"))),
        (Condition::Ready | Condition::Drained, _) if filter.is_some() => Err(invalid(
            filter.unwrap_or_default(),
            text!("this wait is about a group, not about messages"),
        )),
        _ => check_group(*condition, group.as_deref()),
    }
}

pub(crate) fn check_group(condition: Condition, group: Option<&str>) -> Result<()> {
    match (condition, group) {
        (Condition::Sent | Condition::Published | Condition::RolledBack, Some(_)) => {
            Err(invalid("group", text!("a wait for a send has none")))
        }
        (Condition::Consumed | Condition::Ready | Condition::Drained, None) => {
            Err(invalid("group", text!("this wait needs one")))
        }
        _ => Ok(()),
    }
}
