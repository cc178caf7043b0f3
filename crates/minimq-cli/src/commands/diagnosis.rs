//! `why` and `doctor`. The sentences are the cluster's; this only lays them out.

use std::process::ExitCode;

use clap::Args;
use console::style;
use minimq_control::types::{
    Answer, Explanation, Finding, Outlook, Severity, Status, Verdict, Why,
};
use minimq_text::text;

use super::{Run, Session, or_blank, word};
use crate::Failure;
use crate::output::{Table, clean, count, prose, time_of_day};
use crate::roster::{self, Roster};

#[derive(Args)]
#[command(after_help = "Examples:
  minimq why 7F0000010BB818B4AAC2
  minimq why order-42 --group billing --timeline")]
pub struct AskWhy {
    /// The id that the producer got, or one of the message's keys
    id_or_key: String,
    /// Answer for this group alone
    #[arg(short, long)]
    group: Option<String>,
    /// Also show everything that has happened to it
    #[arg(long)]
    timeline: bool,
}

impl Run for AskWhy {
    async fn run(self, session: &Session) -> Result<(), Failure> {
        let mut why = Why::id(&self.id_or_key);
        (why.key, why.group) = (Some(self.id_or_key), self.group);
        let answer: Answer = session.get("/api/why", &why).await?;
        session.show(&answer, |answer| {
            let explained = answer.messages.iter().map(|it| explanation(it, self.timeline));
            let missing = answer.missing.iter().map(|it| advice(&it.text, &it.fix, 0));
            let more =
                answer.more.then(|| text!("Older messages match too; ask by id for those.").into());
            explained.chain(missing).chain(more).collect::<Vec<_>>().join("\n")
        })
    }
}

fn explanation(explanation: &Explanation, with_timeline: bool) -> String {
    let message = &explanation.message;
    let tag = message.tag.iter().map(|tag| text!(", tag {tag}"));
    let labels: String = tag.chain(message.keys.iter().map(|key| text!(", key {key}"))).collect();
    let sent = text!("{}{labels}, sent {}", message.original_topic, time_of_day(message.stored_at));
    let mut text = text!("{} in {}\n", style(clean(&message.id)).bold(), clean(&sent));
    text.extend(explanation.verdicts.iter().map(verdict));
    if with_timeline {
        let mut table = Table::new(&["time", "group", "event"]);
        for step in &explanation.timeline {
            table.row(&[&time_of_day(step.at), &or_blank(&step.group), &step.text]);
        }
        text += &format!("\n{}", table.render());
    }
    text
}

fn verdict(verdict: &Verdict) -> String {
    let reason = style(word(&verdict.reason).replace('-', " "));
    let reason = match verdict.outlook {
        Outlook::Arrived => reason.green(),
        Outlook::Stuck => reason.red(),
        _ => reason.yellow(),
    };
    let group = verdict.group.as_ref().map(|group| format!("{}: ", style(clean(group)).bold()));
    format!("  {}{reason}\n{}", or_blank(&group), advice(&verdict.text, &verdict.fix, 4))
}

fn advice(text: &str, fix: &Option<String>, indent: usize) -> String {
    prose(text, indent) + &or_blank(&fix.as_ref().map(|fix| prose(&text!("Fix: {fix}"), indent)))
}

#[derive(Args)]
#[command(
    after_help = "It reports all that was seen since the cluster started, across resets, so run
it after your tests. Under `minimq run`, it also reports on the clusters of test kits.

Examples:
  minimq doctor
  minimq doctor --ignore idle_consumers --notes"
)]
pub struct Doctor {
    /// Also list the waits that minimq has spared your clients
    #[arg(long)]
    notes: bool,
    /// Leave out the findings of this check; may be repeated
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    ignore: Vec<String>,
    /// First forget what was found, and list only what is wrong now
    #[arg(long)]
    clear: bool,
}

impl Doctor {
    pub async fn run(self, session: &Session) -> Result<ExitCode, Failure> {
        let mut findings = session.findings(self.clear).await?;
        if let Some(roster) = Roster::headed_by(session) {
            let others = roster.findings(self.clear).await?;
            let status: Status = session.get("/api/status", &()).await?;
            if others.is_empty() && !status.has_had_clients && findings.is_empty() {
                return Err(text!(
                    "there is nothing to examine: no client has used the cluster of this \
                     `minimq run`, and no kit has started another\n\
                     Pass NAMESRV_ADDR, ROCKETMQ_ENDPOINTS or {} on to the tests.",
                    roster::VARIABLE
                ));
            }
            findings.extend(others.into_iter().flatten());
            // With a cluster for each test, one mistake is found many times.
            let identity = |finding: &Finding| {
                (
                    finding.severity != Severity::Warning,
                    finding.check.clone(),
                    finding.subject.clone(),
                )
            };
            findings.sort_by_key(identity);
            findings.dedup_by_key(|finding| identity(finding));
        }
        findings.retain(|finding| !self.ignore.contains(&finding.check));
        let warnings = findings.iter().filter(|it| it.severity == Severity::Warning).count();
        session.show(&findings, |findings| {
            let shown = findings.iter().filter(|it| self.notes || it.severity == Severity::Warning);
            let total = match warnings {
                0 => style(text!("No warnings").to_owned()).green(),
                _ => style(count(warnings as u64, text!("warning"))).red(),
            };
            let notes = match (findings.len() - warnings) as u64 {
                0 => String::new(),
                notes if self.notes => format!(", {}", count(notes, text!("note"))),
                notes => text!(", {} (see --notes)", count(notes, text!("note"))),
            };
            format!("{}{total}{notes}.", shown.map(finding).collect::<String>())
        })?;
        Ok(if warnings == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn finding(finding: &Finding) -> String {
    let Finding { check, severity, subject, text, fix, .. } = finding;
    let label = style(word(severity));
    let label = if *severity == Severity::Warning { label.red() } else { label.dim() };
    format!(
        "{label} {}: {}\n{}\n",
        style(clean(check)).bold(),
        clean(subject),
        advice(text, fix, 2)
    )
}
