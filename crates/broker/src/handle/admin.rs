//! What admin tools and tests ask of a broker.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use minimq_broker_meta::Edit;
use minimq_model::settings::{ACCESS_KEYS, SettingError};
use minimq_model::{
    GroupConfig, Message, Millis, Name, Position, StoredMessage, TopicConfig, properties as key,
};

use super::writer::Occasion;
use super::{Broker, blocking, wait_for};
use crate::rules::receipt::UNDIALABLE_ID;
use crate::rules::reset::retries_of;
use crate::{
    Error, Event, Forbidden, Happening, Leniency, OffsetTarget, Protocol, Result, State, Subject,
};

/// What one run advertises says nothing about the next, so these are never stored.
const TRANSIENT_SETTINGS: [&str; 2] = ["brokerIP1", "listenPort"];

/// A query stops once it has found this much, which is more than a reply holds.
const QUERY_BYTES: usize = 16 << 20;

pub struct Query<'a> {
    pub topic: &'a str,
    pub key: QueryKey<'a>,
    pub stored: RangeInclusive<Millis>,
    pub max_messages: usize,
}

#[derive(Clone, Copy)]
pub enum QueryKey<'a> {
    /// One of its keys, or its id: RocketMQ has one index for both.
    Key(&'a str),
    Id(&'a str),
    Tag(&'a str),
}

impl Broker {
    /// The group's config, which is created first where the broker allows that.
    pub fn ensure_group(&self, group: &Name) -> Result<GroupConfig> {
        self.complete(|guarded, _| guarded.state.need_group(group).cloned())
    }

    /// The topic as a gRPC route shows it. Unless the broker is strict, asking creates it.
    pub fn topic_for_route(&self, topic: &Name) -> Result<TopicConfig> {
        self.complete(|guarded, _| guarded.state.create_for_route_query(topic))
    }

    /// How many queues a missing topic will have once it is used, for a provisional route.
    pub fn provisional_queues(&self, topic: &Name) -> Option<u32> {
        self.inspect(|state| {
            state.future_topic(topic).filter(|_| !state.strict).map(|it| it.read_queue_nums)
        })
    }

    /// The settings that were changed under `--strict`, and wait for a restart.
    pub fn next_settings(&self) -> Vec<(String, String)> {
        self.state().live.next_settings.clone().into_iter().collect()
    }

    /// Changes all of these settings or none. Returns the keys that minimq has no use for.
    pub fn update_settings(&self, updates: &[(String, String)]) -> Result<Vec<String>> {
        let mut writer = wait_for(&self.0.writer);
        let mut settings = (*self.settings()).clone();
        let (mut ignored, mut early) = (Vec::new(), Vec::new());
        let sets_permission = updates.iter().any(|(key, _)| key == "brokerPermission");
        let plan = |state: &State, edit: &mut Edit| {
            for (key, value) in updates {
                if ACCESS_KEYS.contains(&key.as_str()) {
                    return Err(Forbidden::FixedSetting(key.clone()).into());
                }
                let mut changed = settings.clone();
                match changed.set(key, value) {
                    Ok(()) if TRANSIENT_SETTINGS.contains(&key.as_str()) => {}
                    Ok(()) => edit.remember_setting(key, value),
                    Err(SettingError::Unknown { .. }) => ignored.push(key.clone()),
                    Err(invalid) => return Err(invalid.into()),
                }
                let needs_restart = settings.needs_restart(key, &changed);
                early.extend(needs_restart.then_some((key, value)));
                if !(needs_restart && state.strict) {
                    settings = changed;
                }
            }
            // A name server ignores a registration whose version it has seen.
            if sets_permission {
                edit.raise_topics_version();
            }
            Ok(())
        };
        self.edit_with(&mut writer, Occasion::Edit, Box::new(plan))?;
        // Settings decide which system topics there are, and what every route allows.
        let before = self.all_topics().updated;
        self.apply(|state, now| {
            state.apply_settings(settings, now);
            state.live.next_settings.retain(|key, _| updates.iter().all(|(new, _)| new != key));
            for (key, value) in early {
                if !state.lenient(Leniency::SettingsWithoutRestart, &key.as_str().into()) {
                    tracing::warn!("{}: {key} takes effect at the next start", state.name);
                    state.live.next_settings.insert(key.clone(), value.clone());
                }
            }
        });
        let mut change = self.all_topics();
        // To register a topic again would undo what `wipeWritePerm` has done to its route.
        if !sets_permission {
            let known = BTreeMap::from_iter(before.iter().map(|topic| (&topic.topic_name, topic)));
            change.updated.retain(|topic| known.get(&topic.topic_name) != Some(&topic));
        }
        let names = before.into_iter().map(|topic| topic.topic_name);
        change.removed =
            self.inspect(|state| names.filter(|name| !state.has_topic(name)).collect());
        writer.announce(change);
        Ok(ignored)
    }

    /// Moves a group in one queue of a topic, or in all, and returns the new offset of each.
    /// A consumer that is online learns of it from its next pull.
    pub fn reset_offsets(
        &self,
        group: &Name,
        topic: &Name,
        queue_id: Option<u32>,
        target: OffsetTarget,
    ) -> Result<Vec<(u32, u64)>> {
        let offsets =
            self.apply(|state, now| state.reset_offsets((group, topic), queue_id, target, now))?;
        self.save_offsets(&mut wait_for(&self.0.writer))?;
        Ok(offsets)
    }

    /// The older way to reset, which needs the consumers online: they are told the new offsets.
    pub fn ask_to_reset(
        &self,
        group: &Name,
        topic: &Name,
        target: OffsetTarget,
        force: bool,
    ) -> Result<Vec<(u32, u64)>> {
        self.apply(|state, _| state.ask_to_reset(group, topic, target, force))
    }

    /// Gives `target` the offsets that `source` has in a topic.
    pub fn copy_offsets(&self, source: &str, target: &Name, topic: &Name) -> Result<()> {
        self.apply(|state, now| state.copy_offsets(source, target, topic, now))
    }

    /// The message at a position, be it queued or held.
    pub fn message_at(&self, position: Position) -> Result<StoredMessage> {
        let record = self.inspect(|state| state.log().record_at(position));
        Ok(record.ok_or(Error::MessageNotFound(position))?.load()?)
    }

    /// The newest queued messages that match. As in RocketMQ, held ones are not found.
    pub fn query(&self, query: &Query) -> Result<Vec<StoredMessage>> {
        let (QueryKey::Key(text) | QueryKey::Id(text) | QueryKey::Tag(text)) = query.key;
        let matches = |stored: &StoredMessage| {
            let message = &stored.message;
            let has_key = match query.key {
                QueryKey::Key(_) => {
                    message.id() == Some(text) || message.keys().any(|key| key == text)
                }
                QueryKey::Id(_) => message.id() == Some(text),
                QueryKey::Tag(_) => message.tag() == Some(text),
            };
            has_key
                && query.stored.contains(&stored.stored_at)
                && self.inspect(|state| state.is_queued(stored))
        };
        let search = self.inspect(|state| state.log().search(Some(query.topic), text));
        let found = search.run().filter(|found| found.as_ref().map_or(true, matches));
        blocking(|| {
            let (_alone, mut messages, mut bytes) = (self.0.querying.lock(), Vec::new(), 0);
            for stored in found.take(query.max_messages) {
                let stored = stored?;
                bytes += stored.message.body.len() + stored.message.properties.encoded().len();
                messages.push(stored);
                if bytes >= QUERY_BYTES {
                    break;
                }
            }
            Ok(messages)
        })
    }

    /// Gives a dead letter to its group again, and to no other, with its retries starting over.
    pub fn revive(&self, group: &Name, letter: &StoredMessage) -> Result<()> {
        let at = minimq_model::wall_clock();
        self.give_again(group, &letter.message)?;
        let offsets = letter.queue_offset..letter.queue_offset + 1;
        let subject = Subject::queued(group, &letter.message.topic, letter.queue_id, offsets);
        self.apply(|state, _| state.history.record(at, subject, Happening::Resent, None));
        Ok(())
    }

    /// The topic and offset of each dead letter that the history knows to have been resent.
    pub fn resent_letters(&self) -> BTreeSet<(Name, u64)> {
        let state = self.state();
        let resent = state.history.events().filter(|event| event.what == Happening::Resent);
        let place = |event: &Event| match &event.subject {
            Subject::Queued { topic, offsets, .. } => Some((topic.clone(), offsets.start)),
            Subject::Held(_) => None,
        };
        resent.filter_map(place).collect()
    }

    fn give_again(&self, group: &Name, dead: &Message) -> Result<()> {
        let member =
            self.inspect(|state| state.members(group).next().map(|member| member.peer.protocol));
        // Only Remoting consumers read a retry topic, and only they leave a broker's address behind.
        let was_sent_back = dead
            .properties
            .get(key::ORIGIN_MESSAGE_ID)
            .is_some_and(|id| !id.starts_with(UNDIALABLE_ID));
        if member.map_or(was_sent_back, Protocol::reads_retry_topic) {
            return self.complete(|guarded, now| guarded.state.retry_afresh(group, dead, now));
        }
        let (topic, id) = (dead.original_topic(), dead.id().unwrap_or_default());
        let query =
            Query { topic, key: QueryKey::Id(id), stored: 0..=Millis::MAX, max_messages: 1 };
        let original = self.query(&query)?.pop().ok_or_else(|| {
            Error::IllegalOperation(format!("message {id:?} has left topic {topic:?}; send a copy"))
        })?;
        self.apply(|state, now| state.pop_afresh(group, &original, now));
        Ok(())
    }

    /// Has producers asked again about a half message that was given up.
    pub fn resume_transaction(&self, position: Position) -> Result<()> {
        self.complete(|guarded, now| Ok(guarded.state.resume_transaction(position, now)?))
    }

    /// Drops the messages, timers, half messages and offsets of a topic. Its consumers go on with
    /// the next message.
    pub fn purge(&self, topic: &str) -> Result<()> {
        let (retries, seen) = {
            let state = self.state();
            (state.retries_from(0), state.log().end())
        };
        let (topic, retries) = (Name::from(topic), blocking(|| retries_of(topic, retries)));
        let plan = |state: &State, edit: &mut Edit| {
            state.topic(&topic).map(|_| edit.delete_offsets_in(&topic))
        };
        let purge = Occasion::Purge { topic: topic.clone(), retries, seen };
        self.edit_with(&mut wait_for(&self.0.writer), purge, Box::new(plan))
    }

    /// Purges every topic, and leaves only these topics and groups (with unsigned attributes) and
    /// those that connected clients use.
    pub fn reset(&self, topics: &[TopicConfig], groups: &[GroupConfig]) -> Result<()> {
        let plan = |state: &State, edit: &mut Edit| state.plan_reset(edit, topics, groups);
        self.edit_with(&mut wait_for(&self.0.writer), Occasion::Reset, Box::new(plan))
    }
}
