//! `tail`, `search`, `show`, `timers`, `transactions` and `dead-letters`. None consumes anything.

use std::io::{self, IsTerminal};
use std::time::Duration;

use clap::{Args, Subcommand, value_parser};
use console::style;
use minimq_control::types::{Message, Page, Resend, Resent, Search, Status};

use super::{Run, Session, or_blank, word};
use crate::Failure;
use crate::output::{
    self, Table, clean, clean_lines, count, progress, span, time_of_day, timestamp,
};

/// How much of a body a table's row shows.
const PREVIEW_BYTES: usize = 200;
const PAGE_SIZE: usize = 1_000;
const DEFAULT_LIMIT: u32 = 50;

#[derive(Args, Default)]
pub struct Criteria {
    /// Only the message with this id
    #[arg(long)]
    pub id: Option<String>,
    /// Only messages with this key
    #[arg(short, long)]
    pub key: Option<String>,
    /// Only messages with this tag
    #[arg(short, long)]
    pub tag: Option<String>,
    /// Only messages whose body contains this
    #[arg(long)]
    pub text: Option<String>,
    /// Only messages whose properties meet this SQL92 condition
    #[arg(long, value_name = "CONDITION")]
    pub sql: Option<String>,
    /// Only messages whose JSON body meets this JSONPath condition, such as '$.total > 100'
    #[arg(long, value_name = "CONDITION")]
    pub jsonpath: Option<String>,
}

#[derive(Args, Default)]
struct Selection {
    /// [default: all]
    topic: Option<String>,
    /// Only this group's retries and dead letters
    #[arg(short, long)]
    group: Option<String>,
    #[command(flatten)]
    criteria: Criteria,
}

impl Selection {
    fn search(self) -> Search {
        let (Criteria { id, key, tag, text, sql, jsonpath }, mut search) =
            (self.criteria, Search::new());
        (search.topic, search.group) = (self.topic, self.group);
        (search.id, search.key, search.tag, search.text, search.sql) = (id, key, tag, text, sql);
        search.json = jsonpath;
        search
    }
}

#[derive(Args, Default)]
pub struct List {
    #[command(flatten)]
    selection: Selection,
    /// At most this many [default: 50]
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

impl List {
    /// Prints a table that has the given columns between each message's id and its content.
    async fn show<const N: usize>(
        self,
        session: &Session,
        (path, noun): (&str, &str),
        headings: [&str; N],
        cells: impl Fn(&Message, i64) -> [String; N],
    ) -> Result<(), Failure> {
        let mut search = self.selection.search();
        search.body_limit = (!session.json).then_some(PREVIEW_BYTES);
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT) as usize;
        let mut messages = fetch(session, path, search, limit + 1).await?;
        let has_more = messages.drain(limit.min(messages.len())..).len() > 0;
        let now = session.get::<Status>("/api/status", &()).await?.clock.now;
        session.show(&messages, |messages| {
            let mut table =
                Table::new(&[&["id", "topic"], &headings[..], &["tag", "keys", "body"]].concat());
            for message in messages {
                let mut row = vec![message.id.clone(), message.original_topic.clone()];
                row.extend(cells(message, now));
                row.extend([or_blank(&message.tag), message.keys.join(" "), preview(message)]);
                table.row(&row.iter().map(|cell| cell as &dyn ToString).collect::<Vec<_>>());
            }
            table.or(&format!("Found no {noun}."))
        })?;
        if has_more {
            output::remark(&format!("There are more than {limit}; raise --limit to see them."));
        }
        Ok(())
    }
}

/// A search of a long log gives short pages, and empty ones.
async fn fetch(
    session: &Session,
    path: &str,
    mut search: Search,
    limit: usize,
) -> Result<Vec<Message>, Failure> {
    let (mut messages, mut spinner) = (Vec::new(), None);
    loop {
        search.limit = Some(PAGE_SIZE.min(limit - messages.len()));
        let page: Page<Message> = session.get(path, &search).await?;
        messages.extend(page.items);
        search.cursor = page.next;
        if search.cursor.is_none() || messages.len() >= limit {
            return Ok(messages);
        }
        spinner.get_or_insert_with(|| progress("searching", None));
    }
}

/// The body as text, or else its size and first bytes.
pub fn preview(message: &Message) -> String {
    let Message { body, body_size, .. } = message;
    match std::str::from_utf8(body) {
        Ok(text) if (text.len() as u64) < *body_size => format!("{text}…"),
        Ok(text) => text.into(),
        Err(_) => {
            let start: String = body.iter().take(16).map(|byte| format!(" {byte:02x}")).collect();
            format!(
                "<{}:{start}{}>",
                count(*body_size, "byte"),
                if *body_size > 16 { " …" } else { "" }
            )
        }
    }
}

fn age(message: &Message, now: i64) -> String {
    span(now.abs_diff(message.stored_at))
}

fn due_in(message: &Message, now: i64) -> String {
    or_blank(&message.due_at.map(|due_at| span(due_at.saturating_sub(now))))
}

#[derive(Args)]
#[command(after_help = "Examples:
  minimq search orders --key 42
  minimq search --text timeout --limit 500
  minimq search orders --sql \"region = 'eu' AND total > 100\"")]
pub struct Find {
    #[command(flatten)]
    list: List,
}

impl Run for Find {
    async fn run(self, session: &Session) -> Result<(), Failure> {
        let cells = |message: &Message, now| {
            let state = match &message.group {
                Some(_) => format!("{} in {}", word(&message.state), message.topic),
                None => word(&message.state),
            };
            [age(message, now), state]
        };
        self.list.show(session, ("/api/messages", "message"), ["age", "state"], cells).await
    }
}

#[derive(Args)]
#[command(after_help = "Examples:
  minimq timers orders
  minimq timers --group billing")]
pub struct Timers {
    #[command(flatten)]
    list: List,
}

impl Run for Timers {
    async fn run(self, session: &Session) -> Result<(), Failure> {
        let cells = |message: &Message, now| [due_in(message, now), or_blank(&message.group)];
        self.list.show(session, ("/api/timers", "timer"), ["due in", "retry for"], cells).await
    }
}

#[derive(Args)]
#[command(after_help = "Examples:
  minimq transactions payments")]
pub struct Transactions {
    #[command(flatten)]
    list: List,
}

impl Run for Transactions {
    async fn run(self, session: &Session) -> Result<(), Failure> {
        let cells = |it: &Message, now| [age(it, now), or_blank(&it.checks), due_in(it, now)];
        let source = ("/api/transactions", "open transaction");
        self.list.show(session, source, ["age", "checks", "next in"], cells).await
    }
}

#[derive(Subcommand)]
#[command(after_help = "Examples:
  minimq dead-letters list --group billing
  minimq dead-letters resend billing")]
pub enum DeadLetterCommand {
    /// List them, newest first (the default)
    List(List),
    /// Give a group its dead letters again, with their retries starting over
    Resend {
        group: String,
        /// Only this message
        id: Option<String>,
    },
}

impl Default for DeadLetterCommand {
    fn default() -> Self {
        Self::List(List::default())
    }
}

impl Run for DeadLetterCommand {
    async fn run(self, session: &Session) -> Result<(), Failure> {
        match self {
            Self::List(list) => {
                let cells = |message: &Message, now| {
                    [or_blank(&message.group), age(message, now), word(&message.resent)]
                };
                let source = ("/api/dead-letters", "dead letter");
                list.show(session, source, ["group", "age", "resent"], cells).await
            }
            Self::Resend { group, id } => {
                let mut resend = Resend::default();
                (resend.group, resend.id) = (group, id);
                let spinner = progress("resending", None);
                let resent: Resent = session.post("/api/dead-letters/resend", &resend).await?;
                drop(spinner);
                let number = count(resent.count, "dead letter");
                session.show(&resent, |_| clean(&format!("Resent {number} to {}.", resend.group)))
            }
        }
    }
}

#[derive(Args)]
#[command(after_help = "Examples:
  minimq tail
  minimq tail orders --tag paid
  minimq tail orders --json | jq .body")]
pub struct Tail {
    #[command(flatten)]
    selection: Selection,
    /// Stop after this many
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    count: Option<u64>,
}

impl Run for Tail {
    async fn run(self, session: &Session) -> Result<(), Failure> {
        let (mut search, mut left) = (self.selection.search().limit(PAGE_SIZE), self.count);
        search.wait = Some(Duration::ZERO);
        loop {
            let page: Page<Message> = session.get("/api/tail", &search).await?;
            // Said once the starting point is fixed, so that a script can wait for it.
            if search.wait.take().is_some() {
                let topic = search.topic.as_deref().unwrap_or("all topics");
                output::remark(&format!("Following {topic}; Ctrl-C stops."));
            }
            for message in &page.items {
                let line = if session.json { output::json(message)? } else { tail_line(message) };
                left = left.map(|left| left - 1);
                if !output::write(format!("{line}\n").as_bytes())? || left == Some(0) {
                    return Ok(());
                }
            }
            search.cursor = page.next;
        }
    }
}

fn tail_line(message: &Message) -> String {
    let tag = message.tag.iter().map(|tag| format!(" tag={tag}"));
    let labels: String = tag.chain(message.keys.iter().map(|key| format!(" key={key}"))).collect();
    format!(
        "{} {}{} {}",
        style(format!("{} {}", time_of_day(message.stored_at), clean(&message.id))).dim(),
        style(clean(&message.topic)).bold(),
        style(clean(&labels)).cyan(),
        clean(&preview(message))
    )
}

#[derive(Args)]
#[command(after_help = "Examples:
  minimq show 7F0000010BB818B4AAC2
  minimq show 42 --body > order.bin")]
pub struct Show {
    /// Of several messages with a key, the newest is shown
    id_or_key: String,
    /// Only the body: its exact bytes, unless they go to a terminal
    #[arg(long, conflicts_with = "json")]
    body: bool,
}

impl Run for Show {
    async fn run(self, session: &Session) -> Result<(), Failure> {
        let wanted = &self.id_or_key;
        let mut found = fetch(session, "/api/messages", Search::new().id(wanted), 1).await?;
        if found.is_empty() {
            found = fetch(session, "/api/messages", Search::new().key(wanted), 1).await?;
        }
        let message = found.first().ok_or(format!("no message has the id or key {wanted:?}"))?;
        let body = clean_lines(&preview(message));
        match self.body {
            true if io::stdout().is_terminal() => output::print(&body),
            true => output::write(&message.body).map(drop),
            false => session.show(message, |message| format!("{}\n{body}", header(message))),
        }
    }
}

fn header(message: &Message) -> String {
    let Message { broker, queue, born_host, .. } = message;
    let offset = or_blank(&message.offset.map(|offset| format!(", offset {offset}")));
    let due = or_blank(&message.due_at.map(|due_at| format!(" until {}", timestamp(due_at))));
    let mut table = Table::new(&[]);
    table.row(&[&"id", &message.id]);
    table.row(&[&"topic", &format!("{} ({broker}, queue {queue}{offset})", message.topic)]);
    table.row(&[&"state", &(word(&message.state) + &due)]);
    table.row(&[&"stored", &format!("{} from {born_host}", timestamp(message.stored_at))]);
    table.row(&[&"size", &count(message.body_size, "byte")]);
    message.properties.iter().for_each(|(name, value)| table.row(&[name, value]));
    table.render()
}
