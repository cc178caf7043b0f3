//! `minimq shake`: runs a command under one seed of chaos after another.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::pin::{Pin, pin};
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use clap::Args;
use minimq::Chaos;
use minimq_config::Config;
use minimq_control::types::{self, Ending, NextRun, ShakeResult, ShakeVerdict, Trial};
use serde_json::json;

use crate::run::Launch;
use crate::up::{self, ClusterFlags};
use crate::{Failure, output, stop};

const CALM_PATIENCE: Duration = Duration::from_secs(30 * 60);
/// A shaken run gets ten times the calm one's time, and at least what a wait needs to time out.
const LEAST_PATIENCE: Duration = Duration::from_secs(75);
const SHOWN_LINES: usize = 25;
/// clap has 2, for a wrong flag.
const NO_VERDICT: u8 = 3;
const INTERRUPTED: u8 = 130;

/// Find an application's messaging bugs: run its tests under one seed of chaos after another
///
/// The first run is calm. At a failure, the trouble is shrunk to the fewest events that still fail
/// the command, and told. Clusters that the command's test kits start take part.
#[derive(Args)]
#[command(
    after_help = "Exits with 0 if every run passes, and with 1 if trouble fails the command. If it \
                        fails or hangs when calm, is flaky or meets no trouble, that is 3.

Example:
  minimq shake --runs 20 -- mvn test"
)]
pub struct Shake {
    /// How many seeds to try, from --chaos or 1 on
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Take a run for hung after this long [default: 30m when calm, then ten times that run]
    #[arg(long, value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// The command and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// What the command wrote last, with its trial.
type Ran = (Trial, String);

impl Shake {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let mut stop = pin!(stop::request(false)?);
        let repeat = self.cluster_flags();
        let config = self.cluster.load_quietly()?;
        config.warnings.iter().for_each(|warning| output::remark(warning));
        let chaos = config.options.cluster.chaos.to_chaos();
        let mut shake = types::Shake { runs: self.runs, chaos, trials: Vec::new() };
        let (mut outputs, mut patience) = (Vec::new(), self.timeout.unwrap_or(CALM_PATIENCE));
        let result = loop {
            let NextRun { chaos, label } = match shake.step() {
                Ok(result) => break result,
                Err(next) => next,
            };
            let (started, spinner) = (Instant::now(), output::progress(&label, None));
            let Some((trial, tail)) =
                once(&config, chaos, &self.command, patience, stop.as_mut()).await?
            else {
                return Ok(ExitCode::from(INTERRUPTED));
            };
            drop(spinner);
            let (ending, took) = (format!("{:?}", trial.ending).to_lowercase(), started.elapsed());
            output::remark(&format!(
                "{label}: {ending} in {took:.1?}, {} struck",
                trial.struck.len()
            ));
            if shake.trials.is_empty() {
                patience = self.timeout.unwrap_or(LEAST_PATIENCE.max(10 * took));
            }
            shake.trials.push(trial);
            outputs.push(tail);
        };

        let repeat = result.plan.as_ref().map(|plan| {
            let command = self.command.iter().map(|word| word.to_string_lossy().into_owned());
            let own = ["--chaos-plan".into(), plan.clone(), "--".into()];
            let words =
                ["minimq".into(), "run".into()].into_iter().chain(repeat).chain(own).chain(command);
            words.map(|word| quoted(&word)).collect::<Vec<_>>().join(" ")
        });
        let tail =
            result.trial.and_then(|index| outputs.get(index)).filter(|output| !output.is_empty());
        output::print(&match self.json {
            true => as_json(&result, shake.trials.len(), repeat, tail)?,
            false => as_text(&result, repeat, tail),
        })?;
        Ok(ExitCode::from(match result.verdict {
            ShakeVerdict::Passed => 0,
            ShakeVerdict::Caught => 1,
            _ => NO_VERDICT,
        }))
    }

    /// As they were typed, without those that only a shake has or that a plan replaces.
    fn cluster_flags(&self) -> Vec<String> {
        let typed: Vec<_> =
            std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect();
        let mut flags = typed[..typed.len().saturating_sub(self.command.len())].iter().skip(2);
        let mut kept = Vec::new();
        while let Some(flag) = flags.next() {
            let has_value =
                ["--runs", "--timeout", "--chaos"].iter().any(|own| flag.starts_with(own));
            match flag.as_str() {
                "--json" | "--" => {}
                _ if has_value && !flag.contains('=') => drop(flags.next()),
                _ if has_value => {}
                _ => kept.push(flag.clone()),
            }
        }
        kept
    }
}

/// On a new cluster. `None` if the user has had enough.
async fn once(
    config: &Config,
    chaos: Chaos,
    command: &[OsString],
    patience: Duration,
    stop: Pin<&mut impl Future<Output = ()>>,
) -> Result<Option<Ran>, Failure> {
    let cluster = up::start(config).await?;
    cluster.set_chaos(chaos).map_err(|error| error.message)?;
    let mut launch = Launch::new(command, &cluster)?;
    let no_file = |cause| format!("cannot keep the command's output in a temporary file: {cause}");
    let mut log = tempfile::tempfile().map_err(no_file)?;
    let (out, errors) = (log.try_clone().map_err(no_file)?, log.try_clone().map_err(no_file)?);
    let child = launch.command.stdin(Stdio::null()).stdout(out).stderr(errors).spawn();
    let child = child.map_err(|cause| launch.cannot("run", &cause))?;
    let id = child.id().unwrap_or_default();
    let ending = tokio::select! {
        // First, so that the watchdog knows the command whatever else happens.
        biased;
        code = launch.supervisor.until_exit(child) => match code {
            Ok(Some(0)) => Some(Ending::Passed),
            Ok(Some(code)) if code == i32::from(INTERRUPTED) => return Ok(None),
            _ => Some(Ending::Failed),
        },
        () = stop => None,
        () = tokio::time::sleep(patience) => Some(Ending::Hung),
    };
    if matches!(ending, None | Some(Ending::Hung)) {
        launch.supervisor.end_command(id);
    }
    let Some(ending) = ending else { return Ok(None) };

    let mut events = cluster.chaos().events;
    match launch.roster.legacies(false).await {
        Ok(others) => events.extend(others.into_iter().flat_map(|legacy| legacy.trouble)),
        // We have just killed them.
        Err(_) if ending == Ending::Hung => {}
        Err(failure) => return Err(failure),
    }
    let mut written = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut written)).map_err(no_file)?;
    let written = String::from_utf8_lossy(&written);
    let lines: Vec<_> = written.lines().collect();
    let tail =
        console::strip_ansi_codes(&lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n"))
            .into_owned();
    Ok(Some((
        Trial { ending, struck: events.into_iter().map(|event| event.fault).collect() },
        tail,
    )))
}

fn as_text(result: &ShakeResult, repeat: Option<String>, tail: Option<&String>) -> String {
    let tail = tail.map(|words| {
        format!("\nThe command's last words were:\n  {}\n", words.replace('\n', "\n  "))
    });
    let repeat = repeat.map(|command| format!("\n\nThis repeats it:\n  {command}"));
    output::clean_lines(
        &format!("{}\n{}{}", tail.unwrap_or_default(), result.text, repeat.unwrap_or_default())
            .replace('\t', "    "),
    )
}

fn as_json(
    result: &ShakeResult,
    runs: usize,
    repeat: Option<String>,
    tail: Option<&String>,
) -> Result<String, Failure> {
    let ShakeResult { verdict, seed, events, text, .. } = result;
    let plan: Option<serde_json::Value> =
        result.plan.as_ref().and_then(|plan| serde_json::from_str(plan).ok());
    output::json(&json!({
        "verdict": verdict, "runs": runs, "seed": seed, "events": events, "plan": plan,
        "repeat": repeat, "output": tail, "text": text,
    }))
}

/// For a POSIX shell, or on Windows for PowerShell.
fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', if cfg!(windows) { "''" } else { r"'\''" })),
    }
}
