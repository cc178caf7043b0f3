//! Waiting for a condition: look, pause, and look again at what is new.

mod groups;
mod messages;
mod misses;

use std::time::{Duration, Instant};

use minimq_model::Name;

use crate::clock::Jumper;
use crate::error::invalid;
use crate::matcher::Matcher;
use crate::task::aside;
use crate::types::{Condition, Error, ErrorKind, Message, Outcome, Search, Wait};
use crate::{Control, Result};
use messages::Tracker;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_TIMEOUT_WITH_JUMPS: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(4);
const PROMPT_EVERY: Duration = Duration::from_millis(25);

/// One wait in progress.
struct Watch {
    control: Control,
    wait: Wait,
    group: Name,
    count: usize,
    matcher: Matcher,
    tracker: Tracker,
    jumper: Option<Jumper>,
    started: Instant,
    prompt_at: Instant,
}

impl Control {
    /// Waits until a condition holds. A timeout says what came nearest, and how it differs.
    pub async fn wait(&self, wait: Wait) -> Result<Outcome> {
        let watch = Watch::new(self, wait, None)?;
        self.run(|_| watch.run()).await
    }

    /// Waits, and moves the clock to the next deadline whenever the clients have answered the last.
    ///
    /// One call takes a message that always fails through all its retries to the dead letters.
    pub async fn advance_until(&self, wait: Wait) -> Result<Outcome> {
        let jumper = Jumper::new(&wait);
        let watch = Watch::new(self, wait, Some(jumper))?;
        self.run(|_| watch.run()).await
    }
}

impl Watch {
    fn new(control: &Control, wait: Wait, jumper: Option<Jumper>) -> Result<Self> {
        check(&wait)?;
        let Wait { topic, group, id, key, tag, text, sql, .. } = wait.clone();
        let name = group.as_deref().unwrap_or_default().into();
        let search = Search { topic, group, id, key, tag, text, sql, ..Search::default() };
        Ok(Self {
            control: control.clone(),
            group: name,
            count: wait.count.unwrap_or(1) as usize,
            matcher: Matcher::new(&search)?,
            tracker: Tracker::new(control.brokers.len()),
            jumper,
            started: Instant::now(),
            prompt_at: Instant::now(),
            wait,
        })
    }

    async fn run(mut self) -> Result<Outcome> {
        loop {
            match aside(move || Ok((self.step()?, self))).await? {
                (Some(outcome), _) => return Ok(outcome),
                (None, watch) => self = watch,
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn step(&mut self) -> Result<Option<Outcome>> {
        let advanced_ms = self.jumper.as_ref().map_or(0, Jumper::advanced_ms);
        let shortfall = match self.look()? {
            Ok(messages) => return Ok(Some(Outcome { messages, advanced_ms })),
            Err(shortfall) => shortfall,
        };
        let default =
            if self.jumper.is_some() { DEFAULT_TIMEOUT_WITH_JUMPS } else { DEFAULT_TIMEOUT };
        let timeout = self.wait.timeout.unwrap_or(default);
        if self.started.elapsed() >= timeout {
            return Err(self.timed_out(timeout, advanced_ms, &shortfall));
        }
        if Instant::now() >= self.prompt_at {
            self.prompt_commits();
            self.prompt_at = Instant::now() + PROMPT_EVERY;
        }
        if let Some(jumper) = &mut self.jumper {
            jumper.jump_if_quiet(&self.control)?;
        }
        Ok(None)
    }

    /// The messages that meet the condition, or else what is lacking.
    fn look(&mut self) -> Result<Result<Vec<Message>, String>> {
        Ok(match self.wait.condition {
            Condition::Ready => self.check_ready().map(|()| Vec::new()),
            Condition::Drained => self.check_drained().map(|()| Vec::new()),
            Condition::Sent | Condition::Consumed | Condition::DeadLettered => {
                self.check_messages()?
            }
        })
    }

    /// A push consumer would otherwise report its offsets up to five seconds later.
    fn prompt_commits(&self) {
        let needs_offsets = matches!(self.wait.condition, Condition::Consumed | Condition::Drained);
        if !needs_offsets && self.jumper.is_none() {
            return;
        }
        for group in self.control.online_groups(self.wait.group.as_deref()) {
            let queues = self.control.describe_group(&group).queues;
            for broker in self.control.brokers.iter() {
                if queues.iter().any(|it| it.in_flight > 0 && it.broker == **broker.name()) {
                    broker.prompt_commits(&group);
                }
            }
        }
    }

    fn timed_out(&self, timeout: Duration, advanced_ms: u64, shortfall: &str) -> Error {
        let Self { group, count, .. } = self;
        let messages = match count {
            1 => format!("a message{}", self.matcher.describe()),
            _ => format!("{count} messages{}", self.matcher.describe()),
        };
        let goal = match self.wait.condition {
            Condition::Sent => format!("{messages} to be sent"),
            Condition::Consumed => format!("{messages} to be consumed by group {group}"),
            Condition::DeadLettered if group.is_empty() => {
                format!("{messages} to be dead-lettered")
            }
            Condition::DeadLettered => format!("{messages} to be dead-lettered by group {group}"),
            Condition::Ready => format!("group {group} to be ready"),
            Condition::Drained => format!("group {group} to drain"),
        };
        let mut waited = humantime::format_duration(timeout).to_string();
        if advanced_ms > 0 {
            let advanced = humantime::format_duration(Duration::from_secs(advanced_ms / 1_000));
            waited += &format!(", with the clock advanced by {advanced},");
        }
        let mut lines = vec![format!("timed out after {waited} waiting for {goal}: {shortfall}")];
        lines.extend(self.nearest_misses());
        Error::new(ErrorKind::Timeout, lines.join("\n"))
    }
}

fn check(wait: &Wait) -> Result<()> {
    let Wait { condition, group, id, key, tag, text, sql, count, .. } = wait;
    let is_about_group = matches!(condition, Condition::Ready | Condition::Drained);
    let filters = [("id", id), ("key", key), ("tag", tag), ("text", text), ("sql", sql)];
    if let Some((field, _)) = filters.iter().find(|(_, value)| is_about_group && value.is_some()) {
        return Err(invalid(field, "this wait is about a group, not about messages"));
    }
    match (condition, group, count) {
        (_, _, Some(0)) => Err(invalid("count", "must be at least 1")),
        (Condition::Drained, _, Some(_)) => Err(invalid("count", "a wait to drain has none")),
        (Condition::Sent, Some(_), _) => Err(invalid("group", "a wait for a send has none")),
        (Condition::Consumed | Condition::Ready | Condition::Drained, None, _) => {
            Err(invalid("group", "this wait needs one"))
        }
        _ => Ok(()),
    }
}
