//! What has become of a message, for one group.

use std::ops::Range;

use minimq_filter::Filter;
use minimq_model::{Message, Millis, Name, StoredMessage, properties as key, wall_clock};

use super::hands::{Hand, Lingering, Stance};
use super::ledger::{Book, Mark};
use crate::rules::filter::Reading;
use crate::{Custody, Doubt, Faults, Obstacle, Proof, Skip, State, Subscription};

/// Times are by the wall clock.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Delayed {
        due_at: Millis,
    },
    Recalled,
    /// It is checked next at `due_at`, or given up if it has had its checks.
    TransactionOpen {
        checks: u32,
        limit: u32,
        due_at: Millis,
        has_producer: bool,
    },
    RolledBack,
    /// Its producer answered none of the checks.
    GivenUp,

    /// The group does not read any topic that it is in.
    NotSubscribed,
    /// The group reads the lite topics of its topic, and it is in none.
    Unlisted(Unlisted),
    Unread {
        obstacle: Option<Obstacle>,
        /// How many unread messages are before it.
        ahead: u64,
        /// The connected client that read the queue last, with its id if that is known.
        reader: Option<Option<Name>>,
    },
    /// A pulling client has it, or a broadcast member has yet to finish it.
    Given {
        client: Option<Name>,
        broadcast: bool,
        obstacle: Option<Obstacle>,
    },
    Popped {
        custody: Custody,
        holder: Option<Name>,
        attempts: u32,
        max_retries: u32,
        returns_at: Millis,
        obstacle: Option<Obstacle>,
    },
    /// It has failed, and its retry is on a timer.
    Retrying {
        due_at: Millis,
    },
    DeadLetter,

    /// This alone is what a wait for `consumed` accepts.
    Finished(Proof),
    /// It has failed, and no retry or dead letter of it is kept.
    Failed,
    /// `wanted_by` is a member whose own filter would pass it.
    Filtered {
        filter: Filter,
        wanted_by: Option<Name>,
    },
    /// It went to a member whose own filter rejects it.
    Dropped {
        client: Name,
        filter: Filter,
    },
    /// It is filtered or dropped so far, and a member that wants it may yet read it.
    Contested {
        rejection: Box<Fate>,
        by: Name,
    },
    Skipped(Skip),
    Unknown(Doubt),
    /// Retention has left only the copies of other groups.
    AgedOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unlisted {
    /// Its producer named none, or sent it in a batch.
    Unnamed,
    /// The broker had light queues turned off.
    Disabled,
    /// A dead letter had taken its offset.
    Displaced,
    Expired,
}

impl State {
    /// Of these offsets, the runs whose fate is [`Fate::Finished`].
    pub(crate) fn finished(
        &self,
        queue: Reading,
        offsets: Range<u64>,
    ) -> impl Iterator<Item = Range<u64>> {
        let book = self.ledger.get(queue);
        let slowest = self.slowest_member(queue, book).map_or(u64::MAX, |(next, _)| next);
        let offsets = offsets.start..offsets.end.min(slowest);
        book.into_iter().flat_map(move |book| book.marks.finished(offsets.clone()))
    }

    /// Every member of a broadcast group gets every message. This is the first offset that one of
    /// them has not finished, and that member.
    fn slowest_member(&self, queue: Reading, book: Option<&Book>) -> Option<(u64, &Name)> {
        let group = self.consumer_group(queue.group).filter(|group| group.broadcast);
        let members = group.into_iter().flat_map(|group| group.members.values());
        let members = members.filter(|member| member.subscription(queue.topic).is_some());
        let awaited = self.awaited_members(wall_clock()).filter(|member| {
            member.broadcast && member.group == *queue.group && member.topics.contains(queue.topic)
        });
        let members = members.map(|member| (Some(member.peer.id), &member.client_id));
        members
            .chain(awaited.map(|member| (None, &member.client)))
            .map(|(peer, client)| {
                let hand = book.into_iter().flat_map(|book| &book.hands).rfind(|hand| match peer {
                    Some(_) => hand.peer == peer,
                    None => hand.client.as_ref() == Some(client),
                });
                (hand.map_or(0, |hand| hand.oldest().unwrap_or(hand.last.end)), client)
            })
            .min()
    }

    /// Of a record that is in its queue.
    pub(crate) fn fate(
        &self,
        group: &Name,
        stored: &StoredMessage,
        faults: &Faults,
        now: Millis,
    ) -> Fate {
        let stored = &*self.as_read_by(group, stored);
        if self.lite_parent(group) == Some(&stored.message.topic)
            && self.progress_at(group, stored).is_none()
        {
            let has = |property| stored.message.properties.contains(property);
            return Fate::Unlisted(match has(key::LITE_TOPIC) && has(key::LIGHT_QUEUES) {
                true if self.is_displaced(stored) => Unlisted::Displaced,
                true if has(key::LIGHT_OFFSETS) => Unlisted::Expired,
                true => Unlisted::Disabled,
                false => Unlisted::Unnamed,
            });
        }
        let (queue, offset) = (Reading::of(group, stored), stored.queue_offset);
        let book = self.ledger.get(queue);
        let mark = book.and_then(|book| book.marks.get(offset));
        if let Some(Mark::Finished(proof)) = mark
            && self.finished(queue, offset..offset + 1).next().is_some()
        {
            return Fate::Finished(*proof);
        }
        if let Some(entry) = self.popped(group, stored) {
            let custody = self.custody(queue, offset, entry, now);
            let obstacle = match custody {
                Custody::Returned => self
                    .obstacle(group, stored, faults)
                    .or_else(|| self.left_unordered(group, entry)),
                _ => None,
            };
            return Fate::Popped {
                custody,
                holder: entry.holder.clone(),
                attempts: entry.attempts,
                max_retries: self.group(group).map_or(0, |config| config.max_retries()),
                returns_at: self.clock.to_wall(entry.visible_at),
                obstacle,
            };
        }

        let progress = self.queue_progress(group, queue.topic, queue.queue_id);
        let is_passed =
            self.progress_at(group, stored).is_some_and(|progress| progress.offset > offset);
        let is_rejected = matches!(mark, Some(Mark::Filtered(_) | Mark::Dropped(..)));
        let contender = self.contender(queue, stored, is_rejected, is_passed);
        let is_read =
            (is_passed || progress.delivered > offset) && (is_rejected || contender.is_none());
        let contested = |rejection: Fate| match contender {
            Some(client) => Fate::Contested { rejection: rejection.into(), by: client.clone() },
            None => rejection,
        };
        let holder = book.and_then(|book| book.holder_of(offset));
        let broadcast = self.broadcasts(group);
        let subscription = self.subscription(group, queue.topic);
        match (mark, holder) {
            (Some(Mark::Failed), _) => Fate::Failed,
            (_, Some(hand)) if !hand.is_gone => Fate::Given {
                client: hand.client.clone(),
                broadcast,
                obstacle: self.blocker(group, stored, now),
            },
            (Some(Mark::Finished(_)), _) => Fate::Given {
                client: self.slowest_member(queue, book).map(|(_, client)| client.clone()),
                broadcast,
                obstacle: None,
            },
            (_, Some(_)) if is_passed || broadcast => Fate::Unknown(Doubt::Unanswered),
            (Some(Mark::Filtered(filter)), None) if is_read || subscription.is_none() => {
                contested(self.filtered(group, stored, filter))
            }
            (Some(Mark::Dropped(client, filter)), None) if is_read => {
                contested(Fate::Dropped { client: client.clone(), filter: filter.clone() })
            }
            (Some(Mark::Unknown(doubt)), None) if is_read => Fate::Unknown(*doubt),
            (Some(Mark::Skipped(skip)), None) if is_read => Fate::Skipped(*skip),
            (None, None) if is_read => match self.history.began_before(stored) {
                true => Fate::Skipped(Skip::Sought),
                false => Fate::Unknown(Doubt::Forgotten),
            },
            _ => {
                let obstacle = self.obstacle(group, stored, faults);
                if let (None, Some(subscription)) = (&obstacle, subscription)
                    && !subscription.filter.matches(&stored.message.properties)
                {
                    let fate = self.filtered(group, stored, &subscription.filter);
                    // Otherwise the next heartbeat may bring the filter that passes it.
                    if matches!(fate, Fate::Filtered { wanted_by: None, .. }) {
                        return fate;
                    }
                }
                Fate::Unread {
                    obstacle: obstacle
                        .or_else(|| self.missing_route(group, queue.topic))
                        .or_else(|| self.foreign_lock(group, stored, now))
                        .or_else(|| self.blocker(group, stored, now)),
                    ahead: offset.saturating_sub(progress.delivered.max(progress.range.min)),
                    reader: match self.live.lite.readers(queue.topic).find(|(of, _)| *of == group) {
                        Some((_, client)) => Some(Some(client.clone())),
                        None => progress.reader.map(|peer| self.client_id(Some(peer))),
                    },
                }
            }
        }
    }

    /// A member that wants a message, and may yet read its queue from before it.
    fn contender<'a>(
        &'a self,
        queue: Reading<'a>,
        stored: &'a StoredMessage,
        is_rejected: bool,
        is_passed: bool,
    ) -> Option<&'a Name> {
        let (book, offset) = (self.ledger.get(queue)?, stored.queue_offset);
        let is_open = is_rejected && !self.broadcasts(queue.group);
        let is_before = |hand: &Hand| match hand.stance {
            _ if hand.is_gone && hand.lingering != Lingering::Rewound => false,
            Stance::Resuming(at) => at <= offset,
            Stance::Reading => is_open && hand.has_listener && hand.last.end <= offset,
            Stance::Left => false,
        };
        self.wanting(queue.group, &stored.message).find(|client| {
            let mut own = book.hands.iter().filter(|hand| hand.client.as_ref() == Some(client));
            // Whoever takes the queue next starts at the group's offset, and brings its own filter.
            is_open && !is_passed || own.any(is_before)
        })
    }

    /// The members whose own filter passes a message, with those that a fault has cut off.
    fn wanting<'a>(
        &'a self,
        group: &'a Name,
        message: &'a Message,
    ) -> impl Iterator<Item = &'a Name> {
        let online = self.members(group).map(|member| (&member.client_id, &member.subscriptions));
        let awaited =
            self.awaited_members(wall_clock()).filter(move |member| member.group == *group);
        let wants = |subscription: &Subscription| {
            subscription.topic == message.topic && subscription.filter.matches(&message.properties)
        };
        online
            .chain(awaited.map(|member| (&member.client, &member.subscriptions)))
            .filter(move |(_, subscriptions)| subscriptions.iter().any(wants))
            .map(|(client, _)| client)
    }

    fn filtered(&self, group: &Name, stored: &StoredMessage, filter: &Filter) -> Fate {
        let message = &stored.message;
        let is_current = self
            .subscription(group, &message.topic)
            .is_some_and(|subscription| subscription.filter == *filter);
        let wanted_by = self.wanting(group, message).next().filter(|_| is_current).cloned();
        Fate::Filtered { filter: filter.clone(), wanted_by }
    }
}
