//! Random work on a store and on a plain list, which must agree after every step.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;

use minimq_model::{Compression, Name};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::{Dropped, tag_hash};

const TOPICS: [&str; 3] = ["orders", "%RETRY%g", "库存"];
const LIGHTS: [&str; 3] = ["%LMQ%a", "%LMQ%b", "%LMQ%$orders$lite"];
const WORDS: [&str; 4] = ["a", "b", "long-word", "键"];

#[derive(Clone, Debug)]
enum Step {
    Write { messages: Vec<Message>, queue_id: u32, hold: Option<Hold>, releases: Option<usize> },
    Discard(usize),
    Delete(&'static str),
    Purge(Option<&'static str>),
    Retain { age: Millis, max_bytes: u64 },
    Skip(Millis),
    MoveClock(Millis),
    Restart { killed: bool },
}

fn any_message(topic: &'static str) -> impl Strategy<Value = Message> {
    let word = || prop::option::of(prop::sample::select(&WORDS[..]));
    let compression = prop::option::of(prop::sample::select(
        &[Compression::Zlib, Compression::Lz4, Compression::Zstd][..],
    ));
    ([word(), word(), word(), word()], 0..400_usize, compression, any::<u32>()).prop_map(
        move |([id, tag, key, other_key], len, compression, number)| {
            let mut message = Message {
                compression,
                flag: number as i32,
                born_at: i64::from(number) * -7,
                born_host: SocketAddrV4::new(number.into(), number as u16),
                reconsume_times: number / 3,
                ..Message::new(topic, vec![number as u8; len])
            };
            let keys = format!("{} {}", key.unwrap_or(""), other_key.unwrap_or(""));
            message.properties.set(properties::KEYS, keys);
            message.properties.set(properties::UNIQUE_ID, id.unwrap_or(""));
            message.properties.set(properties::TAG, tag.unwrap_or(""));
            message
        },
    )
}

fn any_step() -> impl Strategy<Value = Step> {
    let topic = || prop::sample::select(&TOPICS[..]);
    let messages = topic().prop_flat_map(|topic| prop::collection::vec(any_message(topic), 1..4));
    let hold = prop_oneof![
        6 => Just(None),
        1 => Just(Some(Hold::Transaction)),
        1 => any::<Millis>().prop_map(|due| Some(Hold::Timer { due })),
    ];
    let releases = prop::option::weighted(0.2, any::<usize>());
    prop_oneof![
        30 => (messages, 0..2_u32, hold, releases).prop_map(|(messages, queue_id, hold, releases)| {
            Step::Write { messages, queue_id, hold, releases }
        }),
        3 => any::<usize>().prop_map(Step::Discard),
        1 => topic().prop_map(Step::Delete),
        2 => prop::option::weighted(0.7, topic()).prop_map(Step::Purge),
        6 => (-5..60_i64, 0..8000_u64).prop_map(|(age, max_bytes)| Step::Retain { age, max_bytes }),
        1 => any::<Millis>().prop_map(Step::Skip),
        8 => (-5..20_i64).prop_map(Step::MoveClock),
        4 => any::<bool>().prop_map(|killed| Step::Restart { killed }),
    ]
}

struct Kept {
    stored: StoredMessage,
    hold: Option<Hold>,
    is_pending: bool,
    is_expired: bool,
}

#[derive(Default)]
struct Model {
    kept: Vec<Kept>,
    queues: BTreeMap<(String, u32), QueueRange>,
    /// The position of each offset of each light queue.
    lights: BTreeMap<Name, Vec<Position>>,
    /// Of every message ever written.
    stamps: Vec<(Position, Millis)>,
    serials: u64,
    now: Millis,
    skipped: Millis,
}

impl Model {
    /// Settles one of the pending records.
    fn settle(&mut self, pick: usize) -> Option<Position> {
        let mut pending: Vec<_> = self.kept.iter_mut().filter(|kept| kept.is_pending).collect();
        let pick = pick.checked_rem(pending.len())?;
        pending[pick].is_pending = false;
        Some(pending[pick].stored.position)
    }

    /// The message's flag picks the light queues.
    fn places(&self, messages: &[Message], hold: Option<Hold>) -> Vec<(Name, u64)> {
        let ([message], None) = (messages, hold) else { return Vec::new() };
        let picked = LIGHTS.iter().enumerate().filter(|(bit, _)| message.flag >> bit & 1 == 1);
        let end = |name: &str| self.lights.get(name).map_or(0, Vec::len) as u64;
        picked.map(|(_, name)| (Name::from(*name), end(name))).collect()
    }

    fn write(&mut self, store: &mut Store, write: Write<'_>) {
        let Write { queue_id, hold, releases: released_from, .. } = write;
        let end = store.end();
        let placements = store.write(write).unwrap();
        assert_eq!(placements.len(), write.messages.len());
        for (message, placement) in write.messages.iter().cloned().zip(placements) {
            let position = placement.position;
            assert!(position > self.stamps.last().map_or(0, |stamp| stamp.0));
            assert!((end..store.end()).contains(&position));
            self.stamps.push((position, write.now));
            for (name, _) in write.lights {
                self.lights.entry(name.clone()).or_default().push(position);
            }
            let counter = match hold {
                Some(_) => &mut self.serials,
                None => {
                    &mut self.queues.entry((message.topic.to_string(), queue_id)).or_default().max
                }
            };
            let (queue_offset, stored_at) = (*counter, write.now);
            *counter += 1;
            assert_eq!(placement.queue_offset, queue_offset);
            let stored = StoredMessage {
                message,
                queue_id,
                queue_offset,
                position,
                stored_at,
                released_from,
            };
            self.kept.push(Kept { stored, hold, is_pending: hold.is_some(), is_expired: false });
        }
    }

    /// The store chooses how far to go for size. Whatever it chooses must be the oldest.
    fn retain(&mut self, store: &mut Store, stored_before: Millis, max_bytes: u64) {
        let (fitted, floor) = (store.bytes() <= max_bytes, store.index.floor);
        let mut dropped = store.retain(stored_before, max_bytes);
        assert!(store.bytes() <= max_bytes);
        assert!(store.oldest_stored_at().is_none_or(|oldest| oldest >= stored_before));
        let before = self.queues.clone();
        // A message that the clock has made look older waits for those before it.
        let is_young =
            |(position, time): &&(Position, Millis)| *position >= floor && *time >= stored_before;
        let first_young = self.stamps.iter().find(is_young).map_or(Position::MAX, |stamp| stamp.0);
        for kept in self.kept.iter_mut().filter(|kept| !kept.is_expired) {
            let StoredMessage { position, queue_id, .. } = kept.stored;
            kept.is_expired = position < first_young || !fitted && position < store.index.floor;
            if kept.is_expired && kept.hold.is_none() {
                let queue = (kept.stored.message.topic.to_string(), queue_id);
                self.queues.get_mut(&queue).unwrap().min += 1;
            }
        }
        let expected = before.iter().map(|(queue @ (topic, queue_id), range)| Dropped {
            topic: topic.as_str().into(),
            queue_id: *queue_id,
            offsets: range.min..self.queues[queue].min,
        });
        dropped.sort_by_key(|it| (it.topic.clone(), it.queue_id));
        assert_eq!(dropped, expected.filter(|it| !it.offsets.is_empty()).collect::<Vec<_>>());
    }

    fn purge(&mut self, topic: Option<&str>) {
        let is_meant = |other: &str| topic.is_none_or(|topic| topic == other);
        self.kept.retain(|kept| !is_meant(&kept.stored.message.topic));
        if is_meant("orders") {
            self.lights.remove(LIGHTS[2]);
        }
        for (_, range) in self.queues.iter_mut().filter(|((topic, _), _)| is_meant(topic)) {
            (range.origin, range.min) = (range.max, range.max);
        }
    }

    fn contents(&self) -> Contents {
        let mut contents = Contents { skipped: self.skipped, ..Contents::default() };
        contents.queues =
            self.queues.iter().map(|((t, q), range)| (t.clone(), *q, *range)).collect();
        for kept in &self.kept {
            let StoredMessage { position, queue_id, queue_offset: serial, stored_at, .. } =
                kept.stored;
            let topic = kept.stored.message.topic.clone();
            match kept.hold {
                None => contents.queued.push(kept.stored.clone()),
                Some(hold) if kept.is_pending => {
                    let held = Held { position, topic, queue_id, serial, stored_at, hold };
                    contents.held.push((held, kept.stored.clone()));
                }
                Some(_) => {}
            }
        }
        contents.queued.sort_by_key(|it| (it.message.topic.clone(), it.queue_id));
        contents
    }

    fn check(&mut self, store: &Store, round: usize) {
        self.kept.retain(|kept| kept.is_pending || !kept.is_expired);
        let expected = self.contents();
        assert_eq!(contents(store).unwrap(), expected);

        let kept = || self.kept.iter().map(|kept| &kept.stored);
        for &(position, _) in &self.stamps {
            let found = store.record_at(position).map(|record| record.load().unwrap());
            assert_eq!(found.as_ref(), kept().find(|stored| stored.position == position));
            assert!(store.record_at(position + 1).is_none());
        }

        assert_eq!(store.light_count(), self.lights.len());
        for (name, positions) in &self.lights {
            assert_eq!(store.range(name, 0).max, positions.len() as u64);
            let listed = store.slots(name, 0, 0).filter(|slot| !store.is_orphan(name, slot));
            let is_kept =
                |(_, position): &(u64, Position)| kept().any(|record| record.position == *position);
            assert_eq!(
                Vec::from_iter(listed.map(|slot| (slot.offset, slot.position))),
                Vec::from_iter((0..).zip(positions.iter().copied()).filter(is_kept)),
            );
        }

        let (word, topic) = (WORDS[round % 4], TOPICS.get(round % 5).copied());
        let found: Vec<_> = store.search(topic, word).run().map(Result::unwrap).collect();
        let matching = kept().rev().filter(|StoredMessage { message, .. }| {
            let has_word = [message.id(), message.tag()].contains(&Some(word))
                || message.keys().any(|key| key == word);
            has_word && topic.is_none_or(|topic| *topic == *message.topic)
        });
        assert_eq!(found, matching.cloned().collect::<Vec<_>>());
        let walked =
            store.walk(0..store.end(), &|name| topic.is_none_or(|topic| topic == name), Some(word));
        assert_eq!(
            walked.rev().map(|(_, record)| record.load().unwrap()).collect::<Vec<_>>(),
            found
        );

        let present = self.kept.iter().filter(|kept| kept.hold.is_none() || kept.is_pending);
        let present: Vec<_> = present.map(|kept| (kept.stored.clone(), kept.hold)).collect();
        assert_eq!(
            store
                .export()
                .1
                .map(Result::unwrap)
                .map(|exported| (exported.stored, exported.hold))
                .collect::<Vec<_>>(),
            present
        );

        for (topic, queue_id, range) in &expected.queues {
            let in_queue =
                |it: &&StoredMessage| *it.message.topic == **topic && it.queue_id == *queue_id;
            let time = self.now - round as Millis % 30;
            let newest_first = expected.queued.iter().filter(in_queue).rev();
            let first = newest_first.take_while(|record| record.stored_at >= time).last();
            let offset = store.offset_at_time(topic, *queue_id, time);
            assert_eq!(offset, first.map_or(range.max, |it| it.queue_offset));
            let slot = store.slots(topic, *queue_id, offset).next();
            assert_eq!(
                slot.map(|it| (it.offset, it.position, it.stored_at, it.tag_hash)),
                first.map(|it| (offset, it.position, it.stored_at, tag_hash(it.message.tag()))),
            );
        }
    }
}

fn run(steps: Vec<Step>, mut dir: Option<TempDir>) {
    let open = |dir: &TempDir| Store::open(dir.path()).unwrap();
    let mut store = dir.as_ref().map_or_else(Store::in_memory, open);
    let mut model = Model { now: 1000, ..Model::default() };
    for (round, step) in steps.into_iter().enumerate() {
        match step {
            Step::Write { messages, queue_id, hold, releases } => {
                let releases = releases.and_then(|pick| model.settle(pick));
                let lights = &model.places(&messages, hold);
                let write =
                    Write { queue_id, hold, releases, lights, ..plain(&messages, model.now) };
                model.write(&mut store, write);
            }
            Step::Discard(pick) => store.discard(model.settle(pick).unwrap_or(9)).unwrap(),
            Step::Delete(topic) => {
                store.sweep_now(Sweep::Delete(topic));
                model.purge(Some(topic));
                model.queues.retain(|(other, _), _| other != topic);
            }
            Step::Purge(topic) => {
                store.sweep_now(topic.map_or(Sweep::PurgeAll, Sweep::Purge));
                model.purge(topic);
            }
            Step::Retain { age, max_bytes } => model.retain(&mut store, model.now - age, max_bytes),
            Step::Skip(total) => {
                store.set_skipped(total).unwrap();
                model.skipped = total;
            }
            Step::MoveClock(span) => model.now += span,
            Step::Restart { killed } => {
                let Some(dir) = &mut dir else { continue };
                let before = (store.end(), store.bytes(), store.oldest_stored_at());
                let after_kill = killed.then(|| copy_of(dir.path()));
                drop(store);
                if let Some(copy) = after_kill {
                    *dir = copy;
                }
                store = open(dir);
                assert_eq!((store.end(), store.bytes(), store.oldest_stored_at()), before);
            }
        }
        model.check(&store, round);
    }
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make for a longer or a different run.
fn seeded() -> Config {
    Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_store_in_memory_follows_the_model(steps in prop::collection::vec(any_step(), 1..120)) {
        run(steps, None);
    }

    #[test]
    fn a_store_on_disk_follows_the_model(steps in prop::collection::vec(any_step(), 1..120)) {
        run(steps, Some(TempDir::new().unwrap()));
    }
}
