//! The whole stored state as one file. Messages pass through one at a time, both ways.

mod brokers;
mod file;

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use minimq_broker::{Broker, Saving};
use minimq_model::{Millis, wall_clock};
use minimq_text::text;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::error::{invalid, refusal};
use crate::types::{Error, ErrorKind};
use crate::{Control, Result};
use brokers::Arrivals;

/// Of a snapshot's messages, and of its file. A load keeps them beside the ones that they replace.
pub const MAX_SNAPSHOT_BYTES: usize = 512 << 20;

#[derive(Serialize)]
struct Snapshot {
    /// The version of minimq that saved it.
    version: &'static str,
    saved_at: Millis,
    brokers: Vec<Saving>,
}

/// The state at one moment, every message of which has been found readable.
pub struct SnapshotFile {
    pub len: u64,
    first_line: String,
    content: Snapshot,
}

impl SnapshotFile {
    pub fn write_to(self, output: &mut dyn Write) -> io::Result<()> {
        output.write_all(self.first_line.as_bytes())?;
        file::write_content(&self.content, output)
    }
}

/// What loading a snapshot did.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Loaded {
    pub messages: usize,
    /// As `key=value`, the saving cluster's settings that this one does not share.
    pub other_settings: BTreeSet<String>,
}

impl Control {
    #[doc(hidden)]
    pub fn save_snapshot(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.snapshot_file()?.write_to(&mut bytes).map_err(unwritable)?;
        Ok(bytes)
    }

    /// The checksum comes first in the file, so this goes through all of it once beforehand.
    #[doc(hidden)]
    pub fn snapshot_file(&self) -> Result<SnapshotFile> {
        let bytes: u64 = self.brokers.iter().map(|broker| broker.overview().bytes).sum();
        if bytes > MAX_SNAPSHOT_BYTES as u64 {
            return Err(refused(text!(
                "a snapshot holds {MAX_SNAPSHOT_BYTES} bytes of messages, and there are {bytes}; \
                 stop the cluster and copy its data directory"
            )));
        }
        let twins = self.brokers.iter().map(|broker| broker.save::<2>().into());
        let (first, second): (Vec<_>, Vec<_>) = twins.collect();
        let (version, saved_at) = (env!("CARGO_PKG_VERSION"), wall_clock());
        let snapshot = |brokers| Snapshot { version, saved_at, brokers };
        let (first_line, len) = file::measure(&snapshot(first)).map_err(unwritable)?;
        Ok(SnapshotFile { len, first_line, content: snapshot(second) })
    }

    #[doc(hidden)]
    pub fn load_snapshot(&self, mut file: &[u8]) -> Result<Loaded> {
        self.load_snapshot_from(&mut file)
    }

    /// Replaces the stored state. Whatever is refused, is refused before anything changes.
    #[doc(hidden)]
    pub fn load_snapshot_from(&self, file: &mut dyn Read) -> Result<Loaded> {
        let mut arrivals = Arrivals::default();
        let parsed = file::read(file, |json| {
            let loadings = self.brokers.iter().map(Broker::begin_load);
            arrivals.loadings = loadings.collect::<Result<_, _>>().map_err(refusal)?;
            let mut json = serde_json::Deserializer::from_reader(json);
            let read = json.deserialize_map(&mut arrivals).and_then(|()| json.end());
            read.map_err(|error| match arrivals.refusal.take() {
                Some(cause) => refusal(cause).within("snapshot"),
                None => invalid("snapshot", text!("its content is unreadable: {error}")),
            })
        });
        parsed.map_err(|problem| invalid("snapshot", problem))??;
        let Arrivals { mut loadings, images, names, .. } = arrivals;
        let saved: Vec<_> = names.iter().map(|name| &**name).collect();
        let ours: Vec<_> = self.brokers.iter().map(|broker| &**broker.name()).collect();
        if saved != ours {
            let (saved, ours) = (saved.join(", "), ours.join(", "));
            return Err(refused(text!(
                "the snapshot is of {saved}, and this cluster has {ours}; \
                 start one with the same --brokers and brokerName"
            )));
        }
        for (loading, image) in loadings.iter_mut().zip(&images) {
            loading.prepare(image).map_err(|error| refusal(error).within("snapshot"))?;
        }
        let _no_reset_meanwhile = self.seeded.lock();
        if let Some(group) = self.union(groups_online).first() {
            return Err(refused(text!(
                "group {group} is online, and would overwrite the snapshot's offsets with its own; \
                 stop the consumers first"
            )));
        }
        let mut loaded = Loaded { messages: 0, other_settings: BTreeSet::new() };
        for ((broker, loading), image) in self.brokers.iter().zip(loadings).zip(&images) {
            loaded.messages += loading.commit(image).map_err(refusal)?;
            let ours = broker.settings().entries();
            let is_ours = |key: &str, value| ours.iter().any(|it| it.0 == key && it.1 == value);
            let others = image.settings.iter().filter(|(key, value)| !is_ours(key, value.as_str()));
            loaded.other_settings.extend(others.map(|(key, value)| format!("{key}={value}")));
        }
        Ok(loaded)
    }
}

fn groups_online(broker: &Broker) -> BTreeSet<minimq_model::Name> {
    broker.sessions().into_iter().flat_map(|session| session.reads.into_keys()).collect()
}

fn refused(problem: String) -> Error {
    Error::new(ErrorKind::Refused, problem)
}

fn unwritable(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, error)
}
