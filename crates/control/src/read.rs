//! Reading messages without consuming them. Every list is each broker's records, merged.

use std::iter::Peekable;
use std::time::{Duration, Instant};

use futures_util::future::select_all;
use minimq_broker::{Broker, Pending, PendingKind};
use minimq_model::{Millis, Position, StoredMessage, names};
use minimq_text::text;

use crate::error::{invalid, refusal};
use crate::matcher::Matcher;
use crate::task::aside;
use crate::types::{Message, MessageState, Page, Search};
use crate::{Control, Result};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;
/// A page ends once it has this many bytes of messages, or has taken this long.
const PAGE_BYTES: usize = 16 << 20;
const PAGE_TIME: Duration = Duration::from_secs(1);
const TAIL_WAIT: Duration = Duration::from_secs(20);
/// Keeps a tail of a quiet topic from looking again for every message of a busy one.
const TAIL_PACE: Duration = Duration::from_millis(20);
const PENDING_PER_STEP: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum List {
    Newest,
    DeadLetters,
    Tail,
    Timers,
    Transactions,
}

/// A record on its way to a page.
struct Found {
    /// The lowest comes first.
    order: Millis,
    /// Where its broker's list goes on after it.
    mark: Position,
    stored: StoredMessage,
}

type Records = Box<dyn Iterator<Item = minimq_broker::Result<Found>>>;

/// One broker's part of a list. A cursor is the marks of all.
struct Source<'a> {
    broker: &'a Broker,
    mark: Position,
    /// The mark once every record has been read.
    last_mark: Option<Position>,
    records: Peekable<Records>,
}

impl Control {
    /// Queued, delayed and uncommitted messages, newest first.
    ///
    /// A search that has run for a second returns what it has, so a page can be short and still
    /// have a `next`.
    pub fn messages(&self, search: &Search) -> Result<Page<Message>> {
        self.list(List::Newest, search)
    }

    /// Dead letters, newest first. `topic` is the one that they were first sent to.
    pub fn dead_letters(&self, search: &Search) -> Result<Page<Message>> {
        let mut page = self.list(List::DeadLetters, search)?;
        for broker in self.brokers.iter() {
            let resent = broker.resent_letters();
            for letter in page.items.iter_mut().filter(|letter| *letter.broker == **broker.name()) {
                if letter
                    .offset
                    .is_some_and(|offset| resent.contains(&(letter.topic.as_str().into(), offset)))
                    && let Ok(stored) = broker.message_at(letter.position)
                {
                    let verdict = self.verdicts_on(&stored.message, letter.group.as_deref()).pop();
                    letter.resent = verdict.map(|verdict| verdict.reason);
                }
            }
        }
        Ok(page)
    }

    /// Delayed messages and the retries of groups that pull, soonest first.
    pub fn timers(&self, search: &Search) -> Result<Page<Message>> {
        self.list(List::Timers, search)
    }

    /// The half messages of open transactions, oldest first.
    pub fn transactions(&self, search: &Search) -> Result<Page<Message>> {
        self.list(List::Transactions, search)
    }

    /// Waits for messages to be queued after the search's cursor, or else after now. The page is
    /// oldest first, is empty if nothing came, and always has a `next`.
    pub async fn tail(&self, search: Search) -> Result<Page<Message>> {
        self.run(|control| control.follow(search)).await
    }

    /// The record at a position, in whatever state.
    pub fn message(&self, broker: &str, position: u64) -> Result<Message> {
        let broker = self.broker(broker)?;
        Ok(describe(broker, &broker.message_at(position).map_err(refusal)?, None))
    }

    async fn follow(self, mut search: Search) -> Result<Page<Message>> {
        let (started, patience) = (Instant::now(), search.wait.take().unwrap_or(TAIL_WAIT));
        loop {
            let changed = select_all(self.brokers.iter().map(|broker| Box::pin(broker.changed())));
            let (control, asked) = (self.clone(), search.clone());
            let turn = self.page_turns().take().await;
            let (page, _) = aside(move || Ok((control.list(List::Tail, &asked)?, turn))).await?;
            let left = patience.saturating_sub(started.elapsed());
            if !page.items.is_empty() || left.is_zero() {
                return Ok(page);
            }
            // Records that did not match may be followed by more, which no change will announce.
            if std::mem::replace(&mut search.cursor, page.next) == search.cursor {
                let _ = tokio::time::timeout(left, changed).await;
            }
            tokio::time::sleep(TAIL_PACE.min(left)).await;
        }
    }

    /// `id`, unless that is what Java prints as `offsetMsgId`: a broker's address and port, and a
    /// position, in hex.
    pub(crate) fn producer_id(&self, id: &str) -> String {
        let of_stored = || {
            let (host, position) = id.split_at_checked(id.len().checked_sub(16)?)?;
            let port = u16::from_str_radix(host.get(host.len().checked_sub(8)?..)?, 16).ok()?;
            let mut brokers = self.brokers.iter().zip(&self.addresses.brokers);
            let (broker, _) = brokers.find(|(_, address)| address.port() == port)?;
            let stored = broker.message_at(u64::from_str_radix(position, 16).ok()?).ok()?;
            stored.message.id().map(String::from)
        };
        of_stored().unwrap_or_else(|| id.into())
    }

    pub(crate) fn list(&self, list: List, search: &Search) -> Result<Page<Message>> {
        let matcher = Matcher::new(self, search)?;
        let limit = search.limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(invalid("limit", text!("must be from 1 to {MAX_LIMIT}")));
        }
        if search.wait.is_some() {
            return Err(invalid("wait", text!("only a tail waits")));
        }
        let marks = self.read_cursor(search.cursor.as_deref())?;
        let open = |(broker, mark)| Source::open(broker, list, mark, search, &matcher);
        let mut sources: Vec<_> = self.brokers.iter().zip(marks).map(open).collect();

        let (started, mut items, mut bytes) = (Instant::now(), Vec::new(), 0);
        while items.len() < limit && bytes < PAGE_BYTES && started.elapsed() < PAGE_TIME {
            let Some((broker, stored)) = next_record(&mut sources)? else { break };
            if matcher.matches(&stored.message) {
                let message = describe(broker, &stored, search.body_limit);
                if list.shows(message.state) {
                    bytes += weight(&message);
                    items.push(message);
                }
            }
        }
        let has_more =
            list == List::Tail || sources.iter_mut().any(|it| it.records.peek().is_some());
        let marks: Vec<_> =
            sources.iter_mut().map(|source| source.resume_at().to_string()).collect();
        Ok(Page { items, next: has_more.then(|| marks.join("-")), total: None })
    }

    fn read_cursor(&self, cursor: Option<&str>) -> Result<Vec<Option<Position>>> {
        let Some(cursor) = cursor else { return Ok(vec![None; self.brokers.len()]) };
        let marks: Vec<_> = cursor.split('-').map(|mark| mark.parse().ok()).collect();
        match marks.len() == self.brokers.len() && !marks.contains(&None) {
            true => Ok(marks),
            false => {
                Err(invalid("cursor", text!("must be the `next` of a page from this cluster")))
            }
        }
    }
}

impl List {
    fn shows(self, state: MessageState) -> bool {
        match self {
            Self::Tail => state == MessageState::Queued,
            _ => state != MessageState::Settled,
        }
    }
}

impl<'a> Source<'a> {
    fn open(
        broker: &'a Broker,
        list: List,
        mark: Option<Position>,
        search: &Search,
        matcher: &Matcher,
    ) -> Self {
        let covers = |topic: &str, is_system| match names::group_of_dead_letter_topic(topic) {
            _ if list != List::DeadLetters => matcher.covers(topic, is_system),
            Some(group) => search.group.as_deref().is_none_or(|wanted| wanted == group),
            None => false,
        };
        let walk = |positions| broker.walk(positions, &covers, matcher.indexed());
        let end = broker.log_end();
        let (mark, last_mark, records): (_, _, Records) = match list {
            List::Newest | List::DeadLetters => {
                let mark = mark.unwrap_or(end);
                let records = walk(0..mark).rev().map(|(position, record)| {
                    let stored = record.load()?;
                    Ok(Found { order: -stored.stored_at, mark: position, stored })
                });
                (mark, Some(0), Box::new(records))
            }
            List::Tail => {
                let mark = mark.unwrap_or(end);
                let records = walk(mark..end).map(|(position, record)| {
                    let stored = record.load()?;
                    Ok(Found { order: stored.stored_at, mark: position + 1, stored })
                });
                (mark, Some(end), Box::new(records))
            }
            List::Timers | List::Transactions => {
                let mark = mark.unwrap_or(0);
                (mark, None, held_records(broker.clone(), list, mark, search.group.clone()))
            }
        };
        Self { broker, mark, last_mark, records: records.peekable() }
    }

    fn resume_at(&mut self) -> Position {
        self.last_mark.filter(|_| self.records.peek().is_none()).unwrap_or(self.mark)
    }
}

/// The timers or half messages after `mark`, taken from the broker a few at a time.
fn held_records(broker: Broker, list: List, mut mark: Position, group: Option<String>) -> Records {
    let steps = std::iter::from_fn(move || {
        let mut step = match list {
            List::Timers => broker.deadlines_after(mark, PENDING_PER_STEP),
            _ => broker.transactions_after(mark, PENDING_PER_STEP),
        };
        mark = step.last()?.0.position;
        step.retain(|(Pending { kind, topic, .. }, _)| {
            (*kind == PendingKind::Timer) == (list == List::Timers)
                && (group.is_none() || names::group_of_topic(topic) == group.as_deref())
        });
        Some(step)
    });
    Box::new(steps.flatten().map(move |(pending, record)| {
        let order = if list == List::Timers { pending.due_at } else { pending.stored_at };
        Ok(Found { order, mark: pending.position, stored: record.load()? })
    }))
}

fn next_record<'a>(sources: &mut [Source<'a>]) -> Result<Option<(&'a Broker, StoredMessage)>> {
    let heads = sources.iter_mut().filter_map(|source| {
        let order = source.records.peek()?.as_ref().map_or(Millis::MIN, |found| found.order);
        Some((order, source))
    });
    let Some((_, source)) = heads.min_by_key(|(order, _)| *order) else { return Ok(None) };
    let Some(found) = source.records.next().transpose().map_err(refusal)? else { return Ok(None) };
    source.mark = found.mark;
    Ok(Some((source.broker, found.stored)))
}

/// A record as users see it. A body that cannot be decompressed is shown as it is stored.
pub(crate) fn describe(
    broker: &Broker,
    stored: &StoredMessage,
    body_limit: Option<usize>,
) -> Message {
    let (is_queued, pending) = broker.locate(stored);
    let (state, checks) = match pending.as_ref().map(|pending| pending.kind) {
        Some(PendingKind::Timer) => (MessageState::Delayed, None),
        Some(PendingKind::Transaction { checks }) => (MessageState::Uncommitted, Some(checks)),
        None if is_queued => (MessageState::Queued, None),
        None => (MessageState::Settled, None),
    };
    let message = &stored.message;
    let body = message.plain_body().unwrap_or_else(|_| message.body.clone());
    Message {
        id: message.id().unwrap_or_default().into(),
        broker: broker.name().to_string(),
        position: stored.position,
        topic: message.topic.to_string(),
        original_topic: message.original_topic().into(),
        group: names::group_of_topic(&message.topic).map(String::from),
        state,
        queue: stored.queue_id,
        offset: is_queued.then_some(stored.queue_offset),
        tag: message.tag().map(String::from),
        keys: message.keys().map(String::from).collect(),
        properties: message
            .properties
            .iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        body: cut(&body, body_limit.unwrap_or(usize::MAX)).to_vec().into(),
        body_size: body.len() as u64,
        retries: message.reconsume_times,
        born_at: message.born_at,
        born_host: message.born_host.to_string(),
        stored_at: stored.stored_at,
        due_at: pending.map(|pending| pending.due_at),
        checks,
        resent: None,
    }
}

/// Roughly the memory that a listed message takes. A property can be mostly overhead, and JSON
/// takes six bytes for a control character.
fn weight(message: &Message) -> usize {
    let as_json =
        |bytes: &[u8]| bytes.len() + 5 * bytes.iter().filter(|byte| **byte < b' ').count();
    let properties = message.properties.iter().flat_map(|(name, value)| [name, value]);
    let texts = properties.chain(&message.keys).chain(&message.tag);
    let texts = texts.map(|text| size_of::<String>() + as_json(text.as_bytes()));
    as_json(&message.body) + texts.sum::<usize>()
}

/// Cuts between characters, so that text stays text.
fn cut(body: &[u8], limit: usize) -> &[u8] {
    let Some(start) = body.get(..limit).filter(|_| limit < body.len()) else { return body };
    match std::str::from_utf8(start) {
        Err(error) if error.error_len().is_none() => &start[..error.valid_up_to()],
        _ => start,
    }
}
