//! Waiting until nothing is going on, and saying what still is.

use std::collections::HashSet;
use std::mem::discriminant;
use std::time::{Duration, Instant};

use minimq_broker::{Business, Custody, Scope, Unfinished};
use minimq_text::text;

use super::vigil::Vigil;
use crate::Control;
use crate::words::{client, count};

/// A listener may send without waiting for the result, and so commit before its message arrives.
const QUIET: Duration = Duration::from_millis(20);
/// How many kinds of unfinished business a timeout names, and how many messages it explains.
const PHRASED: usize = 8;
const EXPLAINED: usize = 3;

pub(crate) struct Barrier {
    pub scope: Scope,
    unfinished: Vec<Unfinished>,
    /// Since when nothing has been stored or delivered.
    quiet: Option<(u64, Instant)>,
    last_chance: Option<Instant>,
}

impl Barrier {
    pub fn new(scope: Scope) -> Self {
        Self { scope, unfinished: Vec::new(), quiet: None, last_chance: None }
    }

    pub fn holds(&mut self, vigil: &mut Vigil) -> bool {
        let activity;
        (self.unfinished, activity) = vigil.control.brokers.unfinished(&self.scope);
        if let Scope::Group { .. } = self.scope {
            // It would never end, and the group's own offsets say that it is done.
            self.unfinished.retain(|open| !matches!(open.business, Business::Unknowable { .. }));
            return self.unfinished.is_empty();
        }
        self.quiet = match self.quiet {
            _ if !self.unfinished.is_empty() => None,
            Some((same, since)) if same == activity => Some((same, since)),
            _ => Some((activity, Instant::now())),
        };
        let Some((_, since)) = self.quiet else { return false };
        vigil.look_again_by(since + QUIET);
        since.elapsed() >= QUIET
    }

    /// Whether it only has to stay as it is. A wait that is out of time sees one such spell through.
    pub fn is_about_to_hold(&mut self) -> bool {
        self.quiet.is_some_and(|(_, since)| *self.last_chance.get_or_insert(since) == since)
    }

    /// What the last look found.
    pub fn shortfall(&self) -> String {
        let (mut phrases, mut seen) = (Vec::new(), HashSet::new());
        let kinds = self
            .unfinished
            .iter()
            .filter(|open| seen.insert((&open.group, &open.topic, discriminant(&open.business))));
        for phrase in kinds.take(PHRASED).map(|open| self.phrase(open)) {
            if !phrases.contains(&phrase) {
                phrases.push(phrase);
            }
        }
        match phrases.is_empty() {
            true => text!("messages keep being sent").into(),
            false => phrases.join("; "),
        }
    }

    /// Why the first few messages are not finished.
    pub fn explanations(&self, control: &Control) -> Vec<String> {
        let explain = |open: &Unfinished| {
            let stored = control.broker(&open.broker).ok()?.message_at(open.position?).ok()?;
            let id = stored.message.id().unwrap_or_default();
            Some(text!(
                "  {id:?} is not finished{}",
                control.why_not(&stored.message, open.group.as_deref())
            ))
        };
        self.unfinished.iter().take(EXPLAINED).filter_map(explain).collect()
    }

    fn phrase(&self, open: &Unfinished) -> String {
        let Unfinished { topic, group, .. } = open;
        let (who, whose) = match (&self.scope, group) {
            (Scope::Cluster, Some(group)) => (text!("group {group}"), text!("group {group}'s")),
            _ => (text!("it").into(), text!("its").into()),
        };
        match &open.business {
            Business::Lag { .. }
            | Business::Popped {
                custody: Custody::Listener | Custody::Receiver | Custody::Returned,
                ..
            } => {
                let (lag, given) = self.lag_beside(open);
                text!("{whose} lag in {topic} is {lag}, of which consumers have been given {given}")
            }
            Business::Retry | Business::Popped { .. } => match (&self.scope, group) {
                (Scope::Cluster, Some(group)) => {
                    text!("a retry of group {group} is still to come; advance the clock")
                }
                _ => text!("a retry is still to come; advance the clock").into(),
            },
            Business::Duplicate => text!("{who} has yet to get a duplicate from {topic}"),
            Business::Unreported { client: id } => {
                text!(
                    "{whose} {} has not reported a message of {topic} as done",
                    client(id.as_ref())
                )
            }
            Business::Unknowable { client: id } => text!(
                "{whose} {} may still be at work on {topic}, and has no way to say",
                client(id.as_ref())
            ),
            Business::Timer => text!("a timer for {topic} is due"),
            Business::Transaction { is_deciding: true, .. } => {
                text!("a producer has yet to decide a transaction for {topic}")
            }
            Business::Transaction { checks, .. } => text!(
                "a transaction for {topic} is open after {}; advance the clock",
                count((*checks).into(), text!("check"))
            ),
        }
    }

    /// In all queues of the same group and topic: the lag, and how much of it has been handed out.
    fn lag_beside(&self, one: &Unfinished) -> (u64, u64) {
        let same = self
            .unfinished
            .iter()
            .filter(|open| (&open.group, &open.topic) == (&one.group, &one.topic));
        same.fold((0, 0), |(all, out), open| match open.business {
            Business::Lag { lag, given, .. } => (all + lag, out + given),
            Business::Popped { .. } => (all + 1, out + 1),
            _ => (all, out),
        })
    }
}
