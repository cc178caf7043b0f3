//! Exact assertions: these messages, and no others.

mod pairing;

use minimq_broker::Scope;
use minimq_model::Message;
use minimq_text::text;

use crate::error::invalid;
use crate::matcher::Matcher;
use crate::types::{Condition, Error, ErrorKind, Expect, Outcome, Search};
use crate::wait::{
    Barrier, DEFAULT_TIMEOUT, MAX_REPORTED, Tracker, Vigil, check_group, participle,
};
use crate::words::{count, quote, quote_body};
use crate::{Control, Result};
use pairing::Pairing;

/// How many lines of each kind a diff has.
const SHOWN: usize = 20;

/// One assertion in progress.
struct Assertion {
    expect: Expect,
    patterns: Vec<Matcher>,
    barrier: Option<Barrier>,
    tracker: Tracker,
    /// What `nothing_else` rules out.
    others: Option<Tracker>,
    /// The last pairing, and how many messages it was of.
    paired: Option<(usize, Pairing)>,
}

impl Control {
    /// Asserts that exactly these messages were published, or consumed, or whatever is asked.
    ///
    /// It waits for the cluster to settle and for missing messages. A failure shows a diff.
    pub async fn expect(&self, expect: Expect) -> Result<Outcome> {
        let timeout = expect.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let mut assertion = Assertion::new(self, expect)?;
        self.keep_vigil(timeout, move |vigil| assertion.step(vigil)).await
    }
}

impl Assertion {
    fn new(control: &Control, expect: Expect) -> Result<Self> {
        let Expect { condition, topic, group, key, messages, .. } = expect.clone();
        if matches!(condition, Condition::Ready | Condition::Drained | Condition::Settled) {
            return Err(invalid("for", text!("must be about messages")));
        }
        check_group(condition, group.as_deref())?;
        if messages.len() > MAX_REPORTED {
            return Err(invalid("messages", text!("at most {MAX_REPORTED} can be listed")));
        }
        if expect.nothing_else && topic.is_none() {
            return Err(invalid(
                "nothing_else",
                text!("needs a topic; without one, every topic counts anyway"),
            ));
        }
        if !expect.nothing_else && !expect.besides.is_empty() {
            return Err(invalid("besides", text!("needs nothing_else")));
        }
        let patterns = messages.into_iter().enumerate().map(|(index, mut pattern)| {
            pattern.key = pattern.key.or(key.clone());
            Matcher::of_pattern(control, pattern)
                .map_err(|error| error.within(format!("messages[{index}]")))
        });
        let patterns = patterns.collect::<Result<Vec<_>>>()?;
        let search = Search { topic, group, key, ..Search::default() };
        let others = || Tracker::new(control, Condition::Published, &Search::new(), usize::MAX);
        Ok(Self {
            tracker: Tracker::new(control, condition, &search, patterns.len() + SHOWN)?,
            others: expect.nothing_else.then(others).transpose()?,
            barrier: (expect.settle != Some(false)).then(|| Barrier::new(Scope::Cluster)),
            patterns,
            expect,
            paired: None,
        })
    }

    fn step(&mut self, vigil: &mut Vigil) -> Result<Option<Outcome>> {
        let control = vigil.control.clone();
        // First, so that what is read afterwards has all that the listeners sent.
        let is_settled = self.barrier.as_mut().is_none_or(|barrier| barrier.holds(vigil));
        let is_over = vigil.is_over()
            && (is_settled || !self.barrier.as_mut().is_some_and(Barrier::is_about_to_hold));
        vigil.nudge(None);
        if !is_settled && !is_over {
            return Ok(None);
        }
        self.tracker.catch_up(vigil)?;
        self.others.as_mut().map(|others| others.catch_up(vigil)).transpose()?;
        let has_read_all =
            self.tracker.is_current() && self.others.as_ref().is_none_or(Tracker::is_current);
        let (strays, pairing) = (self.strays(&control)?, self.pair(&control)?);
        let has_surplus = !strays.is_empty() || pairing.unexpected().next().is_some();
        let is_exact = !has_surplus && pairing.missing().next().is_none();
        // A topic or group may be created by what is still awaited, but never by nothing.
        if is_over || has_surplus || is_exact {
            self.check_names(&control)?;
        }
        match &self.barrier {
            _ if is_exact && is_settled && has_read_all => Ok(Some(self.tracker.outcome(&control))),
            _ if !is_over && !has_surplus => Ok(None),
            Some(barrier) if is_exact && !is_settled => {
                let lines = barrier.explanations(&control).join("\n");
                let rest =
                    text!(" waiting for the cluster to settle: {}\n{lines}", barrier.shortfall());
                Err(vigil.timed_out(rest.trim_end()))
            }
            _ if is_exact => Err(vigil.timed_out(text!(" with messages left to read"))),
            _ => Err(self.mismatch(vigil, &pairing, strays, is_settled)?),
        }
    }

    /// Or a misspelt name would pass for one that has no messages.
    fn check_names(&self, control: &Control) -> Result<()> {
        let Expect { topic, group, besides, .. } = &self.expect;
        topic.iter().chain(besides).try_for_each(|topic| control.hosts(topic).map(drop))?;
        group.iter().try_for_each(|group| control.existing_group(group).map(drop))
    }

    fn pair(&mut self, control: &Control) -> Result<Pairing> {
        let mut matches = self.tracker.matches();
        if let Some((_, pairing)) =
            self.paired.as_ref().filter(|(count, _)| *count == matches.len())
        {
            return Ok(pairing.clone());
        }
        let count = matches.len();
        matches.truncate(self.patterns.len() + SHOWN);
        let fits = |message: &Message| {
            self.patterns.iter().map(|pattern| pattern.matches(message)).collect()
        };
        let fits = matches.iter().map(|found| Ok(fits(&found.load(control)?.message)));
        let keys: Vec<_> = self.patterns.iter().map(Matcher::key).collect();
        let pairing = Pairing::new(&keys, &fits.collect::<Result<Vec<_>>>()?);
        Ok(self.paired.insert((count, pairing)).1.clone())
    }

    /// A line for each of the first messages that clients have published to other topics.
    fn strays(&self, control: &Control) -> Result<Vec<String>> {
        let Expect { topic, besides, .. } = &self.expect;
        let mut lines = Vec::new();
        for other in self.others.iter().flat_map(Tracker::matches) {
            let message = other.load(control)?.message;
            let is_allowed = topic.iter().chain(besides).any(|allowed| **allowed == *message.topic);
            // What the controls send has no port.
            if !is_allowed && message.born_host.port() != 0 {
                lines.push(text!("+ in {}: {}", message.topic, summary(&message)));
            }
            if lines.len() == SHOWN {
                break;
            }
        }
        Ok(lines)
    }

    fn mismatch(
        &self,
        vigil: &Vigil,
        pairing: &Pairing,
        strays: Vec<String>,
        is_settled: bool,
    ) -> Result<Error> {
        let (control, matches) = (&vigil.control, self.tracker.matches());
        let at_least = if self.tracker.is_current() { "" } else { text!("at least ") };
        let mut lines = vec![text!(
            "expected exactly {}{} to be {}{}, and found {at_least}{}",
            count(self.patterns.len() as u64, text!("message")),
            self.tracker.matcher.describe(),
            participle(self.expect.condition, self.expect.group.as_deref()),
            if self.expect.nothing_else { text!(" and nothing else") } else { "" },
            matches.len()
        )];
        let load = |index: usize| matches.get(index).map(|found| found.load(control)).transpose();
        for index in pairing.paired().take(SHOWN) {
            lines.extend(load(index)?.map(|found| format!("  {}", summary(&found.message))));
        }
        let missing: Vec<_> =
            pairing.missing().map(|index| (index, &self.patterns[index])).collect();
        for (index, pattern) in missing.iter().take(SHOWN) {
            lines.push(text!("- messages[{index}]: a message{}", pattern.describe()));
        }
        for index in pairing.unexpected().take(SHOWN) {
            let Some(stored) = load(index)? else { continue };
            lines.push(format!("+ {}", summary(&stored.message)));
            let misses = missing
                .iter()
                .take(SHOWN)
                .map(|(index, pattern)| (index, pattern.differences(&stored.message)));
            lines.extend(misses.min_by_key(|(_, differences)| differences.len()).map(
                |(index, differences)| match differences.is_empty() {
                    true => text!("    it fits messages[{index}], but is out of order"),
                    false => text!("    unlike messages[{index}], {}", differences.join("; ")),
                },
            ));
        }
        lines.extend(strays);
        let unsettled = self.barrier.as_ref().filter(|_| !is_settled);
        lines.extend(
            unsettled.map(|barrier| text!("The cluster has not settled: {}", barrier.shortfall())),
        );
        Ok(vigil.failure(ErrorKind::Mismatch, lines.join("\n")))
    }
}

fn summary(message: &Message) -> String {
    let mut parts = vec![quote_body(message)];
    parts.extend(message.tag().map(|tag| text!("tag {}", quote(tag))));
    parts.extend(message.keys().take(5).map(|key| text!("key {}", quote(key))));
    parts.push(text!("id {}", quote(message.id().unwrap_or_default())));
    parts.join(", ")
}
