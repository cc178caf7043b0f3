//! A broker's directory: opening its two halves, metadata and log, and repairing them.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use minimq_broker_meta::{MetaDb, Metadata, TopicConfigManager};
use minimq_model::{Name, Settings, TopicConfig, wall_clock};
use minimq_store::{Store, StoreError};

use crate::{BrokerOptions, Error, Result};

const META: &str = "meta";
const LOG: &str = "log";
/// Where a replacement is made.
const DRAFT: &str = "repairing";

/// Each half finds its own damage. That a whole half is gone shows only in the other.
pub(crate) fn open(dir: &Path, options: &BrokerOptions) -> Result<(MetaDb, Metadata, Store)> {
    let gone = |half| Error::damaged(format!("{} is missing or empty", dir.join(half).display()));
    let (db, stored) = MetaDb::open(&dir.join(META))?;
    let has_metadata = !stored.is_empty();
    if has_metadata && is_empty(&dir.join(LOG)) {
        return Err(gone(LOG));
    }
    let log = Store::open(&dir.join(LOG))?;
    if !has_metadata && !user_topics(&log, options).is_empty() {
        return Err(gone(META));
    }
    Ok((db, Metadata::load(stored)?, log))
}

/// Replaces each damaged half of a closed broker's directory with what can be saved of it, and
/// moves the original to `originals`. Returns a sentence for each thing done or lost.
pub fn repair(dir: &Path, options: &BrokerOptions, originals: &Path) -> Result<Vec<String>> {
    let mut report = Vec::new();
    if is_empty(&dir.join(LOG)) {
        report.push("the log is gone, with all its messages".into());
    }
    if let Some(damage) = damage_in_log(&dir.join(LOG))? {
        let repaired =
            replace(dir, LOG, originals, |draft| Ok(minimq_store::repair(&dir.join(LOG), draft)?))?;
        report.push(format!("{damage}; saved {} messages", repaired.saved));
        report.extend(repaired.losses);
    }
    let topics = user_topics(&Store::open(&dir.join(LOG))?, options);

    if let Some(damage) = damage_in_metadata(&dir.join(META), !topics.is_empty())? {
        replace(dir, META, originals, |draft| {
            let (remains, commits) = match is_empty(&dir.join(META)) {
                true => (Vec::new(), 0),
                false => MetaDb::salvage(&dir.join(META), draft)?,
            };
            let batch = Metadata::salvage(remains, commits, wall_clock());
            Ok(MetaDb::open(draft)?.0.commit(&batch)?)
        })?;
        report.push(format!(
            "{damage}; the latest changes to topics, groups and offsets may be lost"
        ));
        report.extend(restore_topics(&dir.join(META), topics)?);
    }
    Ok(report)
}

/// Reads every message, because a start checks only the newest.
fn damage_in_log(dir: &Path) -> Result<Option<String>> {
    let read_all = || -> Result<(), StoreError> {
        let log = Store::open(dir)?;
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

fn damage_in_metadata(dir: &Path, must_have_topics: bool) -> Result<Option<String>> {
    match MetaDb::open(dir) {
        Ok((_, stored)) if stored.is_empty() && must_have_topics => {
            Ok(Some("the metadata is gone".into()))
        }
        Ok((_, stored)) => Ok(Metadata::load(stored).err().map(|error| error.to_string())),
        Err(error) if error.is_damage() => Ok(Some(error.to_string())),
        Err(error) => Err(error.into()),
    }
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

/// Has `make` fill a new directory, and puts that in the place of `half`.
fn replace<T>(
    dir: &Path,
    half: &str,
    originals: &Path,
    make: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    let (old, draft) = (dir.join(half), dir.join(DRAFT));
    let _ = fs::remove_dir_all(&draft);
    let made = make(&draft)?;
    let swap = || -> io::Result<()> {
        if old.exists() {
            fs::create_dir_all(originals)?;
            fs::rename(&old, originals.join(half))?;
        }
        fs::rename(&draft, &old)
    };
    swap().map_err(|cause| Error::Storage(format!("cannot replace {}: {cause}", old.display())))?;
    Ok(made)
}

fn is_empty(dir: &Path) -> bool {
    fs::read_dir(dir).map_or(!dir.exists(), |mut entries| entries.next().is_none())
}
