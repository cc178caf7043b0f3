//! The search for the least trouble that fails a test.
//!
//! It runs nothing itself. It reads the trials so far, and says which run it needs next, so the
//! command and the kits of every language share it.

use std::fmt::Write;

use minimq_text::text;
use serde_json::Value;

use crate::chaos::event;
use crate::types::{
    Chaos, Ending, Fault, FaultKind, NextRun, Shake, ShakeResult, ShakeVerdict, Trial,
};
use crate::words::count;

/// A test with thousands of events keeps some that it does not need.
const MAX_SHRINKING_RUNS: usize = 60;
/// The most that a plan may have.
const MAX_PLANNED: usize = 500;
/// Whether each run that confirms a plan has it. Their order fits no test that fails every second or
/// third time, and a coin would match it once in 64 tries.
const CONFIRMATIONS: [bool; 6] = [true, false, false, true, true, false];

/// Ends a pass over the trials.
enum Halt {
    Needs(NextRun),
    Flaky { trial: usize },
}

struct Search<'a> {
    shake: &'a Shake,
    /// How many of its trials have been read.
    read: usize,
}

impl Shake {
    /// The result, or else the run to make and to add to the trials.
    #[allow(clippy::result_large_err, reason = "one is made for each run of a whole test")]
    pub fn step(&self) -> Result<ShakeResult, NextRun> {
        match (Search { shake: self, read: 0 }).run().map_err(|halt| *halt) {
            Ok(result) => Ok(result),
            Err(Halt::Needs(run)) => Err(run),
            Err(Halt::Flaky { trial }) => Ok(result(
                ShakeVerdict::Flaky,
                Some(trial),
                text!(
                    "It is flaky: without any trouble, it has both passed and failed. No seed is to blame."
                ),
            )),
        }
    }
}

impl<'a> Search<'a> {
    fn run(&mut self) -> Result<ShakeResult, Box<Halt>> {
        match self.trial(Chaos::default(), text!("calm").into())?.ending {
            Ending::Passed => {}
            Ending::Failed => {
                return Ok(result(
                    ShakeVerdict::FailsWhenCalm,
                    Some(0),
                    text!("It fails on a calm cluster, so no seed was tried."),
                ));
            }
            Ending::Hung => {
                return Ok(result(
                    ShakeVerdict::HangsWhenCalm,
                    Some(0),
                    text!("It hangs on a calm cluster, so no seed was tried."),
                ));
            }
        }
        let Shake { runs, chaos, .. } = self.shake;
        let (mut events, mut unexplained) = (0, None);
        for number in 0..*runs {
            let seed = chaos.seed.unwrap_or(1).wrapping_add(number.into());
            let mut seeded = chaos.clone();
            seeded.seed = Some(seed);
            let trial = self.trial(seeded, text!("seed {seed}, run {} of {runs}", number + 1))?;
            events += trial.struck.len() as u64;
            if trial.ending == Ending::Passed {
                continue;
            }
            unexplained.get_or_insert(self.read - 1);
            if trial.struck.is_empty() {
                return Err(Halt::Flaky { trial: self.read - 1 }.into());
            }
            if let Some(plan) = self.find_plan(&trial.struck)? {
                let plan = self.shrink(plan)?;
                if let Some(shown) = self.confirm(&plan)? {
                    return Ok(caught(seed, plan, shown, self.shake.trials[shown].ending));
                }
            }
            self.calm()?;
        }
        Ok(match (unexplained, events) {
            (Some(trial), _) => result(
                ShakeVerdict::Flaky,
                Some(trial),
                text!(
                    "It is flaky: it has failed, and then passed with the same trouble. No seed is to blame."
                ),
            ),
            (None, 0) => result(
                ShakeVerdict::Untested,
                None,
                text!(
                    "No message met any trouble, so nothing was shown. Do its clients use this cluster?"
                ),
            ),
            (None, _) => {
                let (runs, events) =
                    (count((*runs).into(), text!("shaken run")), count(events, text!("event")));
                result(
                    ShakeVerdict::Passed,
                    None,
                    &text!("It passed {runs}, with {events} of trouble."),
                )
            }
        })
    }

    fn trial(&mut self, chaos: Chaos, label: String) -> Result<&'a Trial, Box<Halt>> {
        let trial =
            self.shake.trials.get(self.read).ok_or(Halt::Needs(NextRun { chaos, label }))?;
        self.read += 1;
        Ok(trial)
    }

    fn calm(&mut self) -> Result<(), Box<Halt>> {
        match self.trial(Chaos::default(), text!("calm again").into())?.ending {
            Ending::Passed => Ok(()),
            _ => Err(Halt::Flaky { trial: self.read - 1 }.into()),
        }
    }

    /// A failure in which nothing struck is none of the plan's.
    fn fails(&mut self, plan: &[Fault], doing: &str) -> Result<bool, Box<Halt>> {
        let label = format!("{doing}: {}", count(plan.len() as u64, text!("event")));
        let trial = self.trial(Chaos::plan(plan.iter().cloned()), label)?;
        match (trial.ending, trial.struck.is_empty()) {
            (Ending::Passed, _) => Ok(false),
            (_, false) => Ok(true),
            (_, true) => Err(Halt::Flaky { trial: self.read - 1 }.into()),
        }
    }

    /// Bodies, and even keys, may be new in each run. A plan then has to do without them.
    fn find_plan(&mut self, struck: &[Fault]) -> Result<Option<Vec<Fault>>, Box<Halt>> {
        let mut exact = Vec::new();
        for fault in struck {
            if exact.len() < MAX_PLANNED && !exact.contains(fault) {
                exact.push(fault.clone());
            }
        }
        // Shrinking drops the last ones first, and the outcome of these depends on a race.
        exact.sort_by_key(|fault| matches!(fault.kind, FaultKind::Rebalance | FaultKind::Restart));
        let without_bodies: Vec<_> = exact.iter().cloned().map(without_body).collect();
        let without_keys: Vec<_> = without_bodies.iter().cloned().map(without_key).collect();
        let mut plans = vec![exact, without_bodies, without_keys];
        plans.dedup();
        for plan in plans {
            if self.fails(&plan, text!("repeating"))? {
                return Ok(Some(plan));
            }
        }
        Ok(None)
    }

    /// Leaves out halves, then quarters, and in the end single events.
    fn shrink(&mut self, mut plan: Vec<Fault>) -> Result<Vec<Fault>, Box<Halt>> {
        let (limit, mut size) = (self.read + MAX_SHRINKING_RUNS, plan.len());
        while size > 1 {
            size = size.min(plan.len()).div_ceil(2);
            let mut end = plan.len();
            while end > 0 && self.read < limit {
                let start = end.saturating_sub(size);
                let rest = [&plan[..start], &plan[end..]].concat();
                if !rest.is_empty() && self.fails(&rest, text!("shrinking"))? {
                    plan = rest;
                }
                end = start;
            }
        }
        Ok(plan)
    }

    /// The last trial that it failed, if it failed all.
    fn confirm(&mut self, plan: &[Fault]) -> Result<Option<usize>, Box<Halt>> {
        let mut last = None;
        for has_plan in CONFIRMATIONS {
            match has_plan {
                true if self.fails(plan, text!("confirming"))? => last = Some(self.read - 1),
                true => return Ok(None),
                false => self.calm()?,
            }
        }
        Ok(last)
    }
}

fn without_body(mut fault: Fault) -> Fault {
    (fault.body, fault.body_crc) = (None, None);
    fault
}

fn without_key(mut fault: Fault) -> Fault {
    fault.key = None;
    fault
}

fn result(verdict: ShakeVerdict, trial: Option<usize>, text: &str) -> ShakeResult {
    ShakeResult { verdict, seed: None, events: Vec::new(), plan: None, trial, text: text.into() }
}

fn caught(seed: u64, faults: Vec<Fault>, trial: usize, ending: Ending) -> ShakeResult {
    let plan = plan_text(&faults);
    let events: Vec<_> = faults.into_iter().map(event).collect();
    let fails = if ending == Ending::Hung { text!("hangs") } else { text!("fails") };
    let mut text =
        text!("It passes on a calm cluster, and {fails} after this, which seed {seed} found:\n");
    for (index, event) in events.iter().enumerate() {
        let _ = write!(text, "\n  {}.", event.story);
        if events[index + 1..].iter().all(|later| later.cure != event.cure) {
            let _ = writeln!(text, "\n    {}", event.cure);
        }
    }
    text += &text!("\nA test can pin it as this fault plan:\n  {plan}");
    ShakeResult {
        verdict: ShakeVerdict::Caught,
        seed: Some(seed),
        events,
        plan: Some(plan),
        trial: Some(trial),
        text,
    }
}

/// On one line, and without what is not set.
fn plan_text(faults: &[Fault]) -> String {
    let mut plan = serde_json::to_value(faults).unwrap_or_default();
    for fault in plan.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        fault.retain(|_, value| !value.is_null());
    }
    plan.to_string()
}
