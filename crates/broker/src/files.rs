//! A broker's directory: opening its two halves, metadata and log, and repairing them.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use minimq_broker_meta::{Batch, Intent, MetaDb, Metadata, Progress, Task, TopicConfigManager};
use minimq_model::{Name, Settings, TopicConfig, names, wall_clock};
use minimq_store::{Store, StoreError};

use crate::rules::reset::{retries_of, sweep};
use crate::{BrokerOptions, Error, Result};

const META: &str = "meta";
const LOG: &str = "log";
/// Where a replacement is made.
const DRAFT: &str = "draft";
/// Where it waits, complete, for its original to get out of the way.
const READY: &str = "repairing";
/// An offset beyond this was made up by a client.
const MAX_READ_TO: u64 = 1 << 52;

/// Each half finds its own damage. That a whole half is gone shows only in the other.
pub(crate) fn open(dir: &Path, options: &BrokerOptions) -> Result<(MetaDb, Metadata, Store)> {
    let gone = |half| Error::damaged(format!("{} is missing or empty", dir.join(half).display()));
    if let Some(half) = awaiting_replacement(dir) {
        return Err(gone(half));
    }
    let (mut db, stored) = MetaDb::open(&dir.join(META))?;
    let has_metadata = !stored.is_empty();
    if has_metadata && is_empty(&dir.join(LOG)) {
        return Err(gone(LOG));
    }
    let mut metadata = Metadata::load(stored)?;
    adopt_draft(dir, &metadata)?;
    let mut log = Store::open(&dir.join(LOG))?;
    if !has_metadata && !user_topics(&log, options).is_empty() {
        return Err(gone(META));
    }
    if metadata.intent.is_some() {
        finish_sweep(&mut log, &metadata);
        log.catch_up()?;
        log.syncer().sync()?;
        db.commit(&[Intent::entry(None)])?;
        metadata.intent = None;
    }
    Ok((db, metadata, log))
}

/// Finishes the load of a snapshot. This comes before the log is opened, which deletes a draft.
fn adopt_draft(dir: &Path, metadata: &Metadata) -> Result<(), StoreError> {
    match metadata.intent {
        Some(Intent { task: Task::Load { start }, .. }) => {
            Store::adopt_staged(&dir.join(LOG), start)
        }
        _ => Ok(()),
    }
}

/// Finishes a deletion, a purge or a reset that the log has yet to hear of.
fn finish_sweep(log: &mut Store, metadata: &Metadata) {
    let Some(intent) =
        metadata.intent.as_ref().filter(|intent| !log.has_swept_since(intent.log_end))
    else {
        return;
    };
    let mut retries = Vec::new();
    if let Task::Purge(topic) = &intent.task {
        let held = log.held().filter(|held| names::group_of_retry_topic(&held.topic).is_some());
        retries = retries_of(topic, held.filter_map(|held| log.record_at(held.position)));
    }
    sweep(log, &intent.task, &retries);
}

/// Replaces each damaged half of a closed broker's directory with what can be saved of it, and
/// moves the original to `originals`. Returns a sentence for each thing done or lost.
pub fn repair(dir: &Path, options: &BrokerOptions, originals: &Path) -> Result<Vec<String>> {
    let mut report = Vec::new();
    if let Some(half) = awaiting_replacement(dir) {
        put_in_place(dir, half, originals)?;
        report.push(format!("finished an interrupted repair of {}", dir.join(half).display()));
    }
    for leftover in [DRAFT, READY].map(|name| dir.join(name)) {
        let deleted = fs::remove_dir_all(&leftover).or_else(minimq_disk::ignore_not_found);
        deleted.map_err(cannot_replace(&leftover))?;
    }
    let (mut metadata, meta_damage) = read_metadata(dir)?;

    let log_damage = match is_empty(&dir.join(LOG)) {
        true => Some("the log is gone".into()),
        false => damage_in_log(dir, &metadata)?,
    };
    if let Some(damage) = log_damage {
        let offsets =
            metadata.offsets.iter().filter(|(.., progress)| progress.offset <= MAX_READ_TO);
        let mut read_to = BTreeMap::new();
        for (_, topic, queue_id, progress) in offsets {
            let end = read_to.entry((topic.clone(), queue_id)).or_default();
            *end = progress.offset.max(*end);
        }
        minimq_disk::create_dir(&dir.join(LOG)).map_err(cannot_replace(&dir.join(LOG)))?;
        let finish = |log: &mut Store| finish_sweep(log, &metadata);
        let repaired = minimq_store::repair(&dir.join(LOG), &dir.join(DRAFT), &read_to, finish)?;
        if meta_damage.is_none() {
            MetaDb::open(&dir.join(META))?.0.commit(&rewind_pops(&mut metadata))?;
        }
        replace(dir, LOG, originals)?;
        report.push(format!("{damage}; saved {} messages", repaired.saved));
        report.extend(repaired.losses);
    }

    let topics = user_topics(&Store::open(&dir.join(LOG))?, options);
    let is_gone = !topics.is_empty() && metadata.topics.data_version().counter == 0;
    let gone = || is_gone.then(|| ("the metadata is gone".into(), salvaged(Vec::new(), 0)));
    if let Some((damage, batch)) = meta_damage.or_else(gone) {
        report.push(format!(
            "{damage}; the latest changes to topics, groups and offsets may be lost"
        ));
        MetaDb::open(&dir.join(DRAFT))?.0.commit(&[batch, rewind_pops(&mut metadata)].concat())?;
        report.extend(restore_topics(&dir.join(DRAFT), topics)?);
        replace(dir, META, originals)?;
    }
    Ok(report)
}

/// Has each group that pops go on from its first unacknowledged message. A repair moves messages
/// to other offsets, and those may count as acknowledged.
fn rewind_pops(metadata: &mut Metadata) -> Batch {
    let popping = metadata.offsets.iter().filter(|(.., progress)| !progress.in_flight.is_empty());
    let places =
        popping.map(|(group, topic, queue_id, _)| (group.clone(), topic.clone(), queue_id));
    for (group, topic, queue_id) in places.collect::<Vec<_>>() {
        let progress = metadata.offsets.entry(&group, &topic, queue_id);
        *progress = Progress::at(progress.committed());
    }
    metadata.offsets.take_changes().batch()
}

/// Reads every message, because a start checks only the newest.
fn damage_in_log(dir: &Path, metadata: &Metadata) -> Result<Option<String>> {
    let read_all = || -> Result<(), StoreError> {
        adopt_draft(dir, metadata)?;
        let log = Store::open(&dir.join(LOG))?;
        let queued = log.queues().flat_map(|(topic, queue_id, _)| log.slots(topic, queue_id, 0));
        let mut records = queued
            .map(|slot| log.record(&slot))
            .chain(log.held().map(|held| log.record_at(held.position)))
            .flatten();
        records.try_for_each(|record| record.load().map(drop))
    };
    match read_all() {
        Err(error) if error.is_damage() => Ok(Some(error.to_string())),
        read => Ok(read.map(|()| None)?),
    }
}

/// What can be read of it. If it is damaged, also how, and a batch that stores the remains.
fn read_metadata(dir: &Path) -> Result<(Metadata, Option<(String, Batch)>)> {
    let damage = match MetaDb::open(&dir.join(META)).map(|(_, stored)| Metadata::load(stored)) {
        Ok(Ok(metadata)) => return Ok((metadata, None)),
        Ok(Err(error)) => error.to_string(),
        Err(error) if error.is_damage() => error.to_string(),
        Err(error) => return Err(error.into()),
    };
    let (remains, commits) = MetaDb::salvage(&dir.join(META), &dir.join(DRAFT))?;
    let batch = salvaged(remains, commits);
    let stored = batch.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
    Ok((Metadata::load(stored.collect())?, Some((damage, batch))))
}

fn salvaged(remains: Vec<(String, Vec<u8>)>, commits: u64) -> Batch {
    Metadata::salvage(remains, commits, wall_clock())
}

/// Gives every topic that has messages a config, so that they can be read.
fn restore_topics(dir: &Path, topics: BTreeMap<Name, u32>) -> Result<Vec<String>> {
    let (mut db, stored) = MetaDb::open(dir)?;
    let (metadata, settings) = (Metadata::load(stored)?, Settings::default());
    let mut edit = metadata.edit(&settings, wall_clock());
    let mut report = Vec::new();
    for (topic, queues) in
        topics.into_iter().filter(|(topic, _)| metadata.topics.get(topic).is_none())
    {
        report.push(format!("made topic {topic} again from its messages, with {queues} queues"));
        edit.update_topic(TopicConfig::new(topic, queues))?;
    }
    db.commit(edit.finish().batch())?;
    Ok(report)
}

/// The topics in the log that only stored metadata can define, with the queues that they use.
fn user_topics(log: &Store, options: &BrokerOptions) -> BTreeMap<Name, u32> {
    let queued = log
        .queues()
        .filter(|(_, _, range)| range.max > range.min)
        .map(|(topic, queue_id, _)| (topic, queue_id));
    let mut topics = BTreeMap::new();
    for (topic, queue_id) in queued.chain(log.held().map(|held| (&held.topic, held.queue_id))) {
        let queues = topics.entry(topic.clone()).or_insert(0);
        *queues = queue_id.saturating_add(1).max(*queues);
    }
    let mut system = TopicConfigManager::default();
    system.define_system_topics(&options.cluster, &options.name, &Settings::default(), true);
    topics.retain(|topic, _| !system.is_system(topic));
    topics
}

/// Puts the finished draft in the place of `half`.
fn replace(dir: &Path, half: &str, originals: &Path) -> Result<()> {
    let draft = dir.join(DRAFT);
    minimq_disk::rename(&draft, &dir.join(READY)).map_err(cannot_replace(&draft))?;
    put_in_place(dir, half, originals)
}

fn put_in_place(dir: &Path, half: &str, originals: &Path) -> Result<()> {
    let old = dir.join(half);
    let swap = || {
        match is_empty(&old) {
            true => fs::remove_dir(&old).or_else(minimq_disk::ignore_not_found)?,
            false => {
                minimq_disk::create_dir(originals)?;
                minimq_disk::rename(&old, &originals.join(half))?;
            }
        }
        minimq_disk::rename(&dir.join(READY), &old)
    };
    swap().map_err(cannot_replace(&old))
}

/// The half that an interrupted repair has moved away, and not yet replaced.
fn awaiting_replacement(dir: &Path) -> Option<&'static str> {
    let ready = dir.join(READY);
    let half = if ready.join("sled").exists() { META } else { LOG };
    (!is_empty(&ready) && is_empty(&dir.join(half))).then_some(half)
}

fn cannot_replace(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Storage(format!("cannot replace {}: {cause}", path.display()))
}

fn is_empty(dir: &Path) -> bool {
    fs::read_dir(dir).map_or(!dir.exists(), |mut entries| entries.next().is_none())
}
