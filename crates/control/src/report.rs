//! A few lines on what has happened, to print when a test fails.

use std::collections::HashSet;
use std::fmt::Write;

use minimq_text::{Language, text};

use crate::types::{GroupSummary, Listing, Message, MessageState, Outlook, Page, Search, Severity};
use crate::words::quote;
use crate::{Control, Result};

/// How many lines each section has at most.
const LINES: usize = 15;
/// How many records are read to find that many messages among their retries.
const RECORDS: usize = 500;

impl Control {
    /// What has happened since the last reset, in a few lines of text.
    pub fn report(&self) -> Result<String> {
        Language::of_caller().around(|| self.compose_report())
    }

    fn compose_report(&self) -> Result<String> {
        let status = self.status();
        let totals = &status.totals;
        let mut text = text!(
            "minimq: {} messages, {} timers, {} open transactions, {} dead letters, {} clients\n",
            totals.messages,
            totals.timers,
            totals.transactions,
            totals.dead_letters,
            totals.clients
        );
        let stopped = status.brokers.iter().filter(|broker| !broker.running);
        section(&mut text, text!("stopped brokers"), stopped.map(|broker| broker.name.clone()));
        let faults = self.faults().into_iter().take(LINES).map(|fault| {
            text!("{:?} on {:?}, {} hits", fault.rule.kind, fault.rule.on, fault.hits)
        });
        section(&mut text, text!("faults"), faults);
        let trouble = self.chaos().events.into_iter().rev().take(LINES);
        section(&mut text, text!("chaos, newest first"), trouble.map(|event| event.story));

        let listing = Listing { limit: Some(LINES), ..Listing::default() };
        let topics = lines(self.topics(&listing)?, |topic| {
            text!("{}: {} messages, read by {:?}", topic.name, topic.messages, topic.groups)
        });
        section(&mut text, text!("topics"), topics);
        section(&mut text, text!("groups"), lines(self.groups(&listing)?, group_line));
        self.hear_clients(None);
        let line = |message: Message| {
            let reasons = self.reasons(&message);
            message_line(message, status.clock.now) + &reasons
        };
        section(&mut text, text!("messages, newest first"), lines(self.newest_messages()?, line));
        let warnings = self.doctor().into_iter().filter(|it| it.severity == Severity::Warning);
        section(
            &mut text,
            text!("doctor"),
            warnings.take(LINES).map(|warning| warning.to_string()),
        );
        Ok(text)
    }

    /// One entry for each message, however often it was retried: its newest record.
    fn newest_messages(&self) -> Result<Page<Message>> {
        let search = Search { limit: Some(RECORDS), body_limit: Some(400), ..Search::default() };
        let (mut page, mut seen) = (self.messages(&search)?, HashSet::new());
        page.items.retain(|item| seen.insert((item.id.clone(), item.original_topic.clone())));
        if page.items.len() > LINES {
            page.items.truncate(LINES);
            page.next = Some(String::new());
        }
        Ok(page)
    }

    /// A line for each group that the message has not reached.
    fn reasons(&self, message: &Message) -> String {
        let stored =
            self.broker(&message.broker).ok().and_then(|it| it.message_at(message.position).ok());
        let verdicts = stored.iter().flat_map(|record| self.verdicts_on(&record.message, None));
        let unarrived = verdicts.filter(|verdict| verdict.outlook != Outlook::Arrived);
        unarrived.take(LINES).map(|verdict| format!("\n    {verdict}")).collect()
    }
}

fn section(text: &mut String, title: &str, lines: impl Iterator<Item = String>) {
    for (index, line) in lines.enumerate() {
        // Writing to a string cannot fail.
        let _ = match index {
            0 => writeln!(text, "{title}:\n  {line}"),
            _ => writeln!(text, "  {line}"),
        };
    }
}

fn lines<T>(page: Page<T>, line: impl Fn(T) -> String) -> impl Iterator<Item = String> {
    page.items.into_iter().map(line).chain(page.next.map(|_| "…".into()))
}

fn group_line(group: GroupSummary) -> String {
    let GroupSummary { name, online, topics, lag, dead_letters, .. } = group;
    text!("{name}: {online} online, reads {topics:?}, lag {lag}, {dead_letters} dead letters")
}

fn message_line(message: Message, now: i64) -> String {
    let mut line = format!("{} {}", message.original_topic, quote(&message.body.text()));
    if let Some(tag) = &message.tag {
        line += &text!(", tag {}", quote(tag));
    }
    if !message.keys.is_empty() {
        line += &text!(", keys {}", quote(&message.keys.join(" ")));
    }
    if message.retries > 0 {
        line += &text!(", failed {} times", message.retries);
    }
    match (message.state, message.due_at) {
        (MessageState::Delayed, Some(due_at)) => {
            line += &text!(", due in {}s", (due_at - now) / 1_000)
        }
        (MessageState::Uncommitted, _) => line += text!(", uncommitted"),
        _ => {}
    }
    text!("{line}, id {}", quote(&message.id))
}
