//! Delivering a message once more, as RocketMQ does after a lost commit or a rebalance.
//!
//! A pulling client is handed it between two pulls, so its offset never goes back. A popping one
//! gets it twice in one reply.

use std::collections::btree_map::Entry;

use minimq_model::{Millis, Name, StoredMessage};
use minimq_store::Record;

use super::filter::{Reading, Selection};
use crate::account::custody::Echo;
use crate::state::Wake;
use crate::{Error, Happening, Peer, PeerId, Result, State};

/// What a pull does about the duplicates that its client is owed.
pub(crate) enum Owed {
    Nothing,
    /// They have to wait until the client has finished their originals.
    Later,
    Now(Vec<u64>, Vec<Record>),
}

impl State {
    /// Has messages that `peer` has just pulled delivered once more.
    pub(crate) fn owe<'a>(
        &mut self,
        queue: Reading,
        peer: Option<PeerId>,
        messages: impl Iterator<Item = &'a StoredMessage>,
    ) {
        let offset_of = |stored: &StoredMessage| {
            self.stored
                .log
                .light_offset(queue.topic, stored.position)
                .unwrap_or(stored.queue_offset)
        };
        let offsets = messages.map(offset_of);
        let to = peer.filter(|_| self.broadcasts(queue.group));
        self.ledger.open(queue).owed.extend(offsets.map(|offset| (offset, to)));
    }

    /// Has a group get a queued message again that it is done with.
    pub(crate) fn redeliver(
        &mut self,
        group: &Name,
        stored: &StoredMessage,
        now: Millis,
    ) -> Result<()> {
        let stored = &*self.as_read_by(group, stored);
        let queue = Reading::of(group, stored);
        let online =
            self.consumer_group(group).ok_or_else(|| Error::GroupOffline(group.clone()))?;
        if self.pops(group, queue.topic) {
            self.pop_afresh(group, stored, now);
            return Ok(());
        }
        let readers: Vec<_> = match online.broadcast {
            true => {
                let members = online
                    .members
                    .values()
                    .filter(|member| member.subscription(queue.topic).is_some());
                members.map(|member| Some(member.peer.id)).collect()
            }
            false => vec![None],
        };
        self.ledger
            .open(queue)
            .owed
            .extend(readers.into_iter().map(|to| (stored.queue_offset, to)));
        self.effects.wakes.push(Wake::Queue(queue.topic.clone(), queue.queue_id));
        Ok(())
    }

    /// Whether a delivery of this message is still to come, or to be answered.
    pub(crate) fn is_underway(&self, group: &Name, stored: &StoredMessage, now: Millis) -> bool {
        let stored = &*self.as_read_by(group, stored);
        let (queue, offset) = (Reading::of(group, stored), stored.queue_offset);
        let is_popped = self.popped(group, stored).is_some_and(|entry| {
            entry.attempts == 0 || self.custody(queue, offset, entry, now).is_unanswered()
        });
        is_popped
            || self.ledger.get(queue).is_some_and(|book| {
                book.owed.iter().any(|(owed, _)| *owed == offset)
                    || book.hands.iter().any(|hand| hand.repeats.contains(&offset))
            })
    }

    /// The duplicates for a pull at `offset`. They stay owed until [`State::note_repeated`].
    pub(crate) fn owed_to(
        &mut self,
        queue: Reading,
        peer: Option<&Peer>,
        offset: u64,
        mut selection: Selection,
    ) -> Owed {
        let first_kept = self.log().range(queue.topic, queue.queue_id).min;
        let Some(book) = self.ledger.get_mut(queue).filter(|book| !book.owed.is_empty()) else {
            return Owed::Nothing;
        };
        book.owed.retain(|(owed, _)| *owed >= first_kept);
        let is_own = |to: &Option<PeerId>| to.is_none() || *to == peer.map(|peer| peer.id);
        let own = book.owed.iter().filter(|(owed, to)| *owed < offset && is_own(to));
        let mut offsets: Vec<_> = own.map(|(owed, _)| *owed).collect();
        let Some(&last) = offsets.last() else { return Owed::Nothing };

        // An orderly client would merge a duplicate with an original that still waits in it. And
        // of a client that does not show its listeners, two at once could not be told from one.
        let takes_turns = self.caller(queue, None).has_listener
            && self.consumer_group(queue.group).is_some_and(|group| {
                let shows_listeners =
                    peer.is_some_and(|peer| matches!(&*peer.language, "JAVA" | "GO"));
                !group.broadcast && (group.has_locked || !shows_listeners)
            });
        let stored = self.stored.meta.offsets.get(queue.group, queue.topic, queue.queue_id);
        if takes_turns && stored.is_none_or(|progress| progress.offset <= last) {
            return Owed::Later;
        }
        for &owed in &offsets {
            let slot = self.log().slots(queue.topic, queue.queue_id, owed).next();
            let slot = slot.filter(|slot| selection.has_room_for(slot));
            let Some((record, slot)) =
                slot.and_then(|slot| Some((self.log().record(&slot)?, slot)))
            else {
                break;
            };
            selection.push(&slot, record);
        }
        offsets.truncate(selection.records.len());
        if offsets.is_empty() { Owed::Nothing } else { Owed::Now(offsets, selection.records) }
    }

    /// The reply with these duplicates is leaving. If its client has pulled again meanwhile, it
    /// has given that reply up.
    pub(crate) fn note_repeated(
        &mut self,
        queue: Reading,
        peer: Option<PeerId>,
        (pull, offsets): (u64, &[u64]),
        now: Millis,
    ) {
        let client = self.client_id(peer);
        let queue = Reading { client: client.as_ref(), ..queue };
        let caller = self.caller(queue, peer);
        // Of the clients that poll, only Java says what it holds.
        let session = peer.and_then(|peer| self.session(peer));
        let can_tell = caller.has_listener
            || client.is_some() && session.is_some_and(|session| &*session.peer.language == "JAVA");
        let book = self.ledger.open(queue);
        let Some((hand, _)) = book.hand_of(caller).filter(|(hand, _)| hand.pulls == pull) else {
            return;
        };
        for &offset in offsets.iter().filter(|_| can_tell) {
            if hand.given.contains(&offset) || hand.repeats.contains(&offset) {
                hand.linger();
            }
            hand.repeats.insert(offset..offset + 1);
            (hand.after_repeat, hand.fed_by) = (Some(offset + 1), pull);
        }
        book.owed.retain(|(owed, to)| !offsets.contains(owed) || to.is_some() && *to != peer);
        for &offset in offsets {
            let subject = queue.subject(offset..offset + 1);
            self.history.record(now, subject, Happening::Delivered, client.clone());
        }
    }

    /// A message that has just been popped goes out twice.
    pub(crate) fn echo(
        &mut self,
        group: &Name,
        stored: &StoredMessage,
        peer: Option<PeerId>,
        now: Millis,
    ) {
        let stored = &*self.as_read_by(group, stored);
        let Some(entry) = self.popped(group, stored).cloned() else { return };
        let (queue, offset) = (Reading::of(group, stored), stored.queue_offset);
        let clock = self.clock.read(now);
        let echoes = &mut self.ledger.open(queue).echoes;
        while let Some(oldest) =
            echoes.first_entry().filter(|oldest| oldest.get().entry.visible_at <= clock)
        {
            oldest.remove();
        }
        let earlier = echoes.get(&offset).filter(|echo| echo.entry.visible_at > clock);
        let count = earlier.map_or(0, |echo| echo.count) + 1;
        echoes.insert(offset, Echo { entry, count });
        let subject = queue.subject(offset..offset + 1);
        self.history.record(now, subject, Happening::Delivered, self.client_id(peer));
    }

    /// Whether an answer with a used receipt is that to the second copy, which is then noted.
    pub(crate) fn answers_echo(&mut self, queue: Reading, offset: u64) -> bool {
        let echo = self.ledger.get_mut(queue).map(|book| book.echoes.entry(offset));
        let Some(Entry::Occupied(mut echo)) = echo else { return false };
        echo.get_mut().count -= 1;
        if echo.get().count == 0 {
            echo.remove();
        }
        true
    }
}
