//! Why a message did or did not arrive. The brokers know its fate, and this puts that into words.

mod deliveries;
mod fate;
mod obstacles;
mod timeline;

use std::collections::{BTreeSet, HashSet};
use std::sync::mpsc;
use std::time::Duration;

use minimq_broker::{Broker, Case, Fate, Ruling, home_topic};
use minimq_model::{Message, Name, names, wall_clock};
use minimq_text::text;

use crate::error::{check_names, invalid, refusal};
use crate::read::describe;
use crate::types::{Answer, Explanation, Outlook, Reason, Verdict, Why};
use crate::words::{count, list, quote, span};
use crate::{Control, Result};

use fate::Story;

const MAX_MESSAGES: usize = 10;
const BODY_LIMIT: usize = 1024;
const PATIENCE_WITH_CLIENTS: Duration = Duration::from_millis(300);

impl Control {
    /// What has become of a message, for each group, and what to do about it.
    pub fn why(&self, why: &Why) -> Result<Answer> {
        let (wanted, found) = self.find_asked(why)?;
        self.hear_clients(why.group.as_deref());
        let mut messages = Vec::new();
        for (id, topic) in found.iter().take(MAX_MESSAGES) {
            let Some(case) = self.brokers.case(id, topic).map_err(refusal)? else { continue };
            let first = &case.records[0];
            messages.push(Explanation {
                message: describe(self.broker(&first.broker)?, &first.stored, Some(BODY_LIMIT)),
                timeline: timeline::steps(
                    &case,
                    self.trouble_steps(id, topic),
                    why.group.as_deref(),
                ),
                verdicts: self.verdicts(&case, why.group.as_deref()),
            });
        }
        let missing = messages.is_empty().then(|| self.explain_absence(wanted));
        Ok(Answer { messages, more: found.len() > MAX_MESSAGES, missing })
    }

    /// The verdicts alone, for a timeout or a report.
    pub(crate) fn verdicts_on(&self, message: &Message, group: Option<&str>) -> Vec<Verdict> {
        let case = self.brokers.case(message.id().unwrap_or_default(), home_topic(message));
        case.ok().flatten().map(|case| self.verdicts(&case, group)).unwrap_or_default()
    }

    /// An indented line for each verdict.
    pub(crate) fn why_not(&self, message: &Message, group: Option<&str>) -> String {
        self.verdicts_on(message, group).iter().map(|verdict| format!("\n    {verdict}")).collect()
    }

    /// Gives the clients that have to be asked a moment to answer.
    pub(crate) fn hear_clients(&self, group: Option<&str>) {
        let Some(questions) = self.brokers.ask_clients(group) else { return };
        let (asking, heard) = mpsc::channel::<()>();
        self.runtime.spawn(async move {
            questions.await;
            drop(asking);
        });
        let _ = heard.recv_timeout(PATIENCE_WITH_CLIENTS);
    }

    /// What was asked for, and what `find` has for it.
    fn find_asked<'a>(&self, why: &'a Why) -> Result<(&'a str, Vec<(String, String)>)> {
        check_names(None, why.group.as_deref())?;
        let wanted = why.id.as_ref().or(why.key.as_ref()).filter(|wanted| !wanted.is_empty());
        let wanted = wanted.ok_or_else(|| invalid("id", text!("give an id or a key")))?;
        // Keys are often shared, as by an order and its payment. A group cares for the topics that it reads.
        let read = why.group.as_deref().map(|group| self.topics_met_by(group));
        let mut found = self.find(why, read.as_ref())?;
        if found.is_empty() && read.is_some() {
            found = self.find(why, None)?;
        }
        Ok((wanted, found))
    }

    fn topics_met_by(&self, group: &str) -> BTreeSet<Name> {
        self.union(|broker| broker.topics_met_by(group))
    }

    /// The id and topic of the newest matches, and of one more if there is one. A key counts only
    /// in `topics`, where those are given.
    fn find(&self, why: &Why, topics: Option<&BTreeSet<Name>>) -> Result<Vec<(String, String)>> {
        let id = why.id.as_deref().map(|id| self.producer_id(id));
        let (id, key) = (id.as_deref(), why.key.as_deref());
        let is_match = |it: &Message| {
            id.is_some_and(|id| it.id() == Some(id))
                || it.keys().any(|it| Some(it) == key)
                    && topics.is_none_or(|topics| topics.contains(home_topic(it)))
        };
        let mut found = Vec::new();
        for wanted in id.into_iter().chain(key.filter(|_| key != id)) {
            for broker in self.brokers.iter() {
                let mut here = Vec::new();
                for stored in broker.search(None, wanted).run() {
                    let stored = stored.map_err(|error| refusal(error.into()))?;
                    let message = &stored.message;
                    let name: (String, String) =
                        (message.id().unwrap_or_default().into(), home_topic(message).into());
                    // A trace record has the ids and keys of the messages that it is about.
                    let is_trace = name.1 == names::TRACE_TOPIC && message.id() != id;
                    if is_match(message) && !is_trace && !here.contains(&name) {
                        found.push(((stored.stored_at, stored.position), name.clone()));
                        here.push(name);
                    }
                    if here.len() > MAX_MESSAGES {
                        break;
                    }
                }
            }
        }
        found.sort();
        let mut seen = HashSet::new();
        let newest_first = found.into_iter().rev().map(|(_, name)| name);
        Ok(newest_first.filter(|name| seen.insert(name.clone())).collect())
    }

    fn verdicts(&self, case: &Case, only: Option<&str>) -> Vec<Verdict> {
        let tell = |group, Ruling { fate, record }: &Ruling| {
            Story { case, record: &case.records[*record], group }.tell(fate)
        };
        let verdict = |group| {
            let verdict = match case.ruling(group) {
                ruling if ruling.fate == Fate::NotSubscribed => {
                    self.explain_stranger(group, tell(group, ruling), &case.topic)
                }
                ruling => tell(group, ruling),
            };
            Verdict { group: Some(group.to_string()), ..verdict }
        };
        match (&case.common, only) {
            (Some(ruling), _) => vec![tell("", ruling)],
            (None, Some(group)) => vec![verdict(group)],
            (None, None) if case.by_group.is_empty() => {
                vec![self.explain_no_subscriber(&case.topic)]
            }
            (None, None) => case.by_group.keys().map(|group| verdict(group)).collect(),
        }
    }

    fn explain_no_subscriber(&self, topic: &Name) -> Verdict {
        let text = text!("No group subscribes to {topic}.");
        let misspelling = self.online_groups().into_iter().find_map(|group| {
            let topics = self.topics_of_group(&group);
            let nearest = names::nearest(topic, topics.iter().map(|it| &**it))?;
            Some(text!("Group {group} subscribes to {nearest}: check the spelling on both sides."))
        });
        let fix = text!(
            "Start a consumer. If one runs, check its topic, its namespace and the address \
                   that it was given; `minimq clients` shows who is connected."
        );
        stuck(Reason::NoSubscriber, text, misspelling.unwrap_or(fix.into()))
    }

    /// Adds what the group does read, or what its name may have meant.
    fn explain_stranger(&self, group: &str, plain: Verdict, topic: &Name) -> Verdict {
        let mut topics = self.topics_of_group(group);
        topics.retain(|topic| names::group_of_retry_topic(topic).is_none());
        let known = self.group_names(false);
        let text = match names::nearest(group, known.iter().map(|it| &**it)) {
            _ if topics.iter().any(|topic| names::group_of_dead_letter_topic(topic).is_some()) => {
                let text = text!(
                    "The group reads {}, and the message is no dead letter there.",
                    list(&topics)
                );
                return Verdict { text, fix: None, ..plain };
            }
            _ if !topics.is_empty() => {
                text!("The group reads {}, and not {topic}.", list(&topics))
            }
            _ if self.existing_group(group).is_ok() => return plain,
            Some(nearest) => text!("There is no such group; did you mean {nearest}?"),
            None => {
                text!("There is no such group: no consumer has connected with that name.").into()
            }
        };
        Verdict { text, ..plain }
    }

    fn explain_absence(&self, wanted: &str) -> Verdict {
        let overviews = self.brokers.iter().map(Broker::overview);
        let losses: Vec<_> = overviews.filter(|overview| overview.aged_out > 0).collect();
        let absent = text!("No stored message has the id or key {}.", quote(wanted));
        let dropped = losses.iter().map(|overview| overview.aged_out).sum();
        if dropped == 0 {
            let text =
                text!("{absent} It never reached this cluster, or a reset or purge removed it.");
            let fix = text!(
                "Check the result of the producer's send, and the address that it was given."
            );
            return stuck(Reason::NotFound, text, fix);
        }
        let oldest = losses.iter().filter_map(|overview| overview.oldest_stored_at).max();
        let ages = oldest.map(|at| text!(" older than {}", span(wall_clock() - at)));
        let text = text!(
            "{absent} It may have aged out: retention has dropped {}{}.",
            count(dropped, text!("message")),
            ages.unwrap_or_default()
        );
        let fix = text!(
            "To keep messages longer, raise the settings fileReservedTime and maxStoreBytes."
        );
        verdict(Reason::AgedOut, Outlook::Unknown, text).with_fix(fix)
    }
}

fn verdict(reason: Reason, outlook: Outlook, text: impl Into<String>) -> Verdict {
    Verdict { group: None, reason, outlook, text: text.into(), fix: None }
}

fn pending(reason: Reason, text: impl Into<String>) -> Verdict {
    verdict(reason, Outlook::Pending, text)
}

fn stuck(reason: Reason, text: impl Into<String>, fix: impl Into<String>) -> Verdict {
    verdict(reason, Outlook::Stuck, text).with_fix(fix)
}

impl Verdict {
    fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

/// For a gRPC group that reads dead letters.
pub(crate) fn more_retries(group: &str) -> String {
    let group = crate::words::argument(group);
    text!(
        "Give the reader more retries than its messages have had: `minimq group update {group} \
         --max-retries 100`, and in production `mqadmin updateSubGroup -r 100`."
    )
}
