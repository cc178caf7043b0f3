//! Retries and dead letters. A consumer hands a failed message back in one of two ways: it names
//! the stored message (send-back), or it sends a copy to its group's retry topic.

use minimq_model::{
    GroupConfig, Message, Millis, Name, Permission, Position, StoredMessage, names,
    properties as key,
};

use super::Outcome;
use super::filter::Reading;
use crate::account::ledger::Mark;
use crate::{Detail, Error, Event, Forbidden, Happening, PeerId, State, Subject};

/// The delay level of a first retry.
const FIRST_RETRY_LEVEL: u32 = 3;

pub struct SendBack {
    pub group: Name,
    pub position: Position,
    /// Below 0 makes a dead letter at once; 0 leaves the level to the broker.
    pub delay_level: i32,
    /// The consumer's limit, which beats its group's.
    pub max_reconsume_times: Option<i32>,
    /// The offset id of the message, which its copies remember.
    pub origin_id: Option<String>,
    pub peer: Option<PeerId>,
}

impl State {
    pub(crate) fn send_back(&mut self, request: &SendBack, now: Millis) -> Outcome<()> {
        let SendBack { group, position, .. } = request;
        let Some((retry_topic, retry_queues)) = self.need_retry_topic(group)? else {
            self.note_refused_retry(request);
            return Ok(());
        };
        let mut stored = match self.load(*position) {
            // If this were refused, the client would send its copy into the next test.
            Err(Error::MessageNotFound(_)) if *position < self.live.purged_before => return Ok(()),
            Ok(stored) if !self.is_queued(&stored) => {
                return Err(Error::MessageNotFound(*position).into());
            }
            loaded => loaded?,
        };
        // A group that pulls this queue hands back the message itself, and not a redelivery. So
        // does one that has lost its offset since it last popped.
        let read = self.as_read_by(group, &stored);
        let queue = Reading::of(group, &read);
        if self.ledger.get(queue).is_none_or(|book| book.hands.is_empty())
            && self.shown_offset(group, queue.topic, queue.queue_id).is_some()
        {
            self.mark_as_popped(group, &mut stored);
        }
        if let Some(origin_id) = &request.origin_id {
            stored.message.properties.set_if_absent(key::ORIGIN_MESSAGE_ID, origin_id);
        }
        let client = self.client_id(request.peer);
        let failures = stored.message.reconsume_times;
        let home = Name::from(stored.message.original_topic());
        if self.is_last_try(request, &stored.message) {
            self.dead_letter(group, stored, client, now)?;
            self.stats.count_sent_back(group, &home, now);
            return Ok(());
        }

        let subject = self.subject(group, &stored);
        let mut retry = next_attempt(stored.message, retry_topic);
        match request.delay_level {
            0 => retry.properties.set(key::DELAY_LEVEL, failures.saturating_add(FIRST_RETRY_LEVEL)),
            level => retry.properties.set(key::DELAY_LEVEL, level),
        }
        let queue_id = self.next_turn() % retry_queues.max(1);
        self.enqueue(&mut retry, queue_id, None, now)?;
        self.stats.count_sent_back(group, &home, now);
        self.note_failure(&subject);
        let detail = Detail::RetryLimit(self.retry_limit(request));
        self.history.push(Event { at: now, subject, what: Happening::Retried, client, detail });
        Ok(())
    }

    fn retry_limit(&self, request: &SendBack) -> i32 {
        let of_group = || match self.metadata().groups.get(&request.group) {
            Some(config) => config.retry_max_times,
            None => GroupConfig::new(request.group.clone()).retry_max_times,
        };
        request.max_reconsume_times.unwrap_or_else(of_group)
    }

    pub(crate) fn is_last_try(&self, request: &SendBack, message: &Message) -> bool {
        request.delay_level < 0
            || i64::from(message.reconsume_times) >= self.retry_limit(request).into()
    }

    /// The group's retry topic and how many queues it has. A group without any drops what fails.
    pub(crate) fn need_retry_topic(&self, group: &Name) -> Outcome<Option<(Name, u32)>> {
        let config = self.need_group(group)?;
        if !self.settings.permission.allows(Permission::WRITE) {
            return Err(Forbidden::BrokerWrite.into());
        }
        let Ok(queues @ 1..) = u32::try_from(config.retry_queue_nums) else { return Ok(None) };
        let topic = self.need_topic(&names::retry_topic(group), queues)?;
        if !topic.perm.allows(Permission::WRITE) {
            return Err(Forbidden::TopicWrite(topic.topic_name.clone()).into());
        }
        Ok(Some((topic.topic_name.clone(), topic.write_queue_nums)))
    }

    pub(crate) fn note_refused_retry(&mut self, SendBack { group, position, .. }: &SendBack) {
        let is_known = self.group(group).is_ok();
        if let Some(stored) =
            self.load(*position).ok().filter(|stored| is_known && self.is_queued(stored))
        {
            self.drop_failed(group, &stored);
        }
    }

    pub(crate) fn drop_failed(&mut self, group: &Name, stored: &StoredMessage) {
        self.note_failure(&self.subject(group, stored));
    }

    /// Copies a message to the group's dead-letter topic.
    pub(crate) fn dead_letter(
        &mut self,
        group: &Name,
        stored: StoredMessage,
        client: Option<Name>,
        now: Millis,
    ) -> Outcome<()> {
        let topic = self.need_topic(&names::dead_letter_topic(group), 1)?.topic_name.clone();
        let subject = self.subject(group, &stored);
        let mut dead = [next_attempt(stored.message, topic)];
        dead[0].properties.set(key::DELAY_LEVEL, 0);
        self.write(&mut dead, 0, None, None, now)?;
        self.note_failure(&subject);
        self.history.record(now, subject, Happening::DeadLettered, client);
        self.note_dead_letter(group, &dead[0]);
        Ok(())
    }

    /// Makes a dead letter of a message that was sent to a retry topic, if it has had its tries.
    /// An ordered consumer, known by its locks, retries by itself and sends only what it gives up.
    pub(crate) fn divert_to_dead_letters(
        &mut self,
        group: &Name,
        message: &mut Message,
        limit: Option<i32>,
        now: Millis,
    ) -> Outcome<bool> {
        let limit = limit.unwrap_or(self.need_group(group)?.retry_max_times);
        if i64::from(message.reconsume_times) <= limit.into() && !self.holds_locks(group, now) {
            return Ok(false);
        }
        message.topic = self.need_topic(&names::dead_letter_topic(group), 1)?.topic_name.clone();
        message.properties.set(key::DELAY_LEVEL, -1);
        message.properties.remove(key::TRANSACTION);
        self.note_dead_letter(group, message);
        Ok(true)
    }

    /// Has a message come again as a retry, as Java does with one whose listener takes too long.
    pub(crate) fn retry_unasked(
        &mut self,
        group: &Name,
        stored: &StoredMessage,
        after: Millis,
        now: Millis,
    ) -> Outcome<()> {
        let Some((topic, _)) = self.need_retry_topic(group)? else { return Ok(()) };
        let (mut retry, due) =
            (next_attempt(stored.message.clone(), topic), self.clock.after(now, after));
        Ok(self.hold(&mut retry, 0, minimq_store::Hold::Timer { due }, due, None, now).map(drop)?)
    }

    /// Gives a dead letter to a group that pulls, as a retry that is due now and is the first.
    pub(crate) fn retry_afresh(
        &mut self,
        group: &Name,
        dead: &Message,
        now: Millis,
    ) -> Outcome<()> {
        let topic = self.need_topic(&names::retry_topic(group), 1)?.topic_name.clone();
        let mut retry = [Message { topic, reconsume_times: 0, ..dead.clone() }];
        Ok(self.write(&mut retry, 0, None, None, now).map(drop)?)
    }

    fn subject(&self, group: &Name, stored: &StoredMessage) -> Subject {
        let stored = self.as_read_by(group, stored);
        Reading::of(group, &stored).subject(stored.queue_offset..stored.queue_offset + 1)
    }

    fn note_failure(&mut self, subject: &Subject) {
        if let Subject::Queued { group, topic, queue_id, offsets } = subject {
            let queue = Reading { group, topic, queue_id: *queue_id, client: None };
            self.ledger.open(queue).marks.note(offsets.clone(), Mark::Failed);
        }
    }

    fn note_dead_letter(&mut self, group: &Name, message: &Message) {
        let (id, topic) = (message.id().unwrap_or_default(), message.original_topic());
        self.stats.count_dead_letter(group, topic);
        tracing::info!(
            "{}: message {id:?} of {topic:?} is a dead letter of group {group}",
            self.name
        );
    }
}

/// The same message in another topic, one failure later.
fn next_attempt(mut message: Message, topic: Name) -> Message {
    message.properties.set_if_absent(key::RETRY_TOPIC, &message.topic);
    message.properties.set(key::WAIT, false);
    Message { topic, reconsume_times: message.reconsume_times.saturating_add(1), ..message }
}
