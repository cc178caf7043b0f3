//! The clusters of one `minimq run`: its own, and those that its command starts, as kits do.
//!
//! Each has a file in the run's directory. That says where the cluster is, and once it has stopped
//! what its doctor found and what trouble it made.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use minimq::Cluster;
use minimq_control::types::{ChaosEvent, ChaosReport, Finding};
use minimq_disk::Draft;
use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::client::{Client, Location};

pub const VARIABLE: &str = "MINIMQ_RUN_DIR";
const OWN: &str = "run";
const EXTENSION: &str = "json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Running(Location),
    Stopped(Legacy),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Legacy {
    pub findings: Vec<Finding>,
    pub trouble: Vec<ChaosEvent>,
}

pub struct Roster(PathBuf);

/// Leaves the cluster's findings when it is dropped.
pub struct Membership<'a> {
    path: PathBuf,
    cluster: &'a Cluster,
}

impl Roster {
    /// Makes `cluster` the run's own.
    pub fn open(dir: &Path, cluster: &Cluster) -> io::Result<Self> {
        Entry::Running(Location::of(cluster)).write(&dir.join(OWN)).map(|()| Self(dir.into()))
    }

    /// That of the run which this process is part of.
    fn inherited() -> Option<Self> {
        env::var_os(VARIABLE).filter(|dir| !dir.is_empty()).map(|dir| Self(dir.into()))
    }

    /// The roster, if `client` talks to the run's own cluster.
    pub fn headed_by(client: &Client) -> Option<Self> {
        let roster = Self::inherited()?;
        matches!(Entry::read(&roster.0.join(OWN)), Ok(Entry::Running(own)) if client.is_at(&own))
            .then_some(roster)
    }

    pub fn join(cluster: &Cluster) -> Result<Option<Membership<'_>>, Failure> {
        // A build's daemon keeps the variable after the run has ended.
        let Some(Self(dir)) = Self::inherited().filter(|roster| roster.0.exists()) else {
            return Ok(None);
        };
        // A later cluster may get this one's ports, or its process id.
        let name = format!("{}-{}", cluster.status().started_at, cluster.http_addr().port());
        let path = dir.join(name).with_extension(EXTENSION);
        (Entry::Running(Location::of(cluster)).write(&path))
            .map_err(|error| format!("cannot write to {VARIABLE}, {}: {error}", dir.display()))?;
        Ok(Some(Membership { path, cluster }))
    }

    /// The findings of each cluster that has joined. With `clear`, they are first forgotten.
    pub async fn findings(&self, clear: bool) -> Result<Vec<Vec<Finding>>, Failure> {
        Ok(self.legacies(clear).await?.into_iter().map(|legacy| legacy.findings).collect())
    }

    pub async fn legacies(&self, clear: bool) -> Result<Vec<Legacy>, Failure> {
        let unreadable = |error| format!("cannot read {VARIABLE}, {}: {error}", self.0.display());
        let mut paths = Vec::new();
        for file in fs::read_dir(&self.0).map_err(unreadable)? {
            paths.push(file.map_err(unreadable)?.path());
        }
        paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
        paths.sort();
        let mut all = Vec::new();
        for path in paths {
            let asked = match Entry::read(&path).map_err(unreadable)? {
                Entry::Running(location) => ask(location, clear).await.ok(),
                Entry::Stopped(_) => None,
            };
            // Read again, as it may have stopped meanwhile.
            all.push(match (Entry::read(&path).map_err(unreadable)?, asked) {
                (Entry::Running(_), Some(legacy)) => legacy,
                (entry, _) if clear => {
                    let trouble = if let Entry::Stopped(legacy) = entry {
                        legacy.trouble
                    } else {
                        Vec::new()
                    };
                    let cleared = Entry::Stopped(Legacy { findings: Vec::new(), trouble });
                    cleared.write(&path).map(|()| Legacy::default()).map_err(unreadable)?
                }
                (Entry::Stopped(legacy), _) => legacy,
                (Entry::Running(Location { http, .. }), None) => {
                    return Err(format!(
                        "this run's cluster at {http} was killed before it left its findings; \
                         stop a cluster with Ctrl-C, SIGTERM or --exit-with-stdin"
                    ));
                }
            });
        }
        Ok(all)
    }
}

async fn ask(location: Location, clear: bool) -> Result<Legacy, Failure> {
    let client = Client::connect(location).await?;
    let report: ChaosReport = client.get("/api/chaos", &()).await?;
    Ok(Legacy { findings: client.findings(clear).await?, trouble: report.events })
}

impl Entry {
    fn read(path: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(path)?)?)
    }

    /// Whole or not at all, and for its owner's eyes alone.
    fn write(&self, path: &Path) -> io::Result<()> {
        let mut draft = Draft::of(path, 0o600)?;
        draft.file().write_all(&serde_json::to_vec(self)?)?;
        draft.publish()
    }
}

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        // Either the run is over, or the entry stays that of a killed cluster, which is reported.
        let legacy =
            Legacy { findings: self.cluster.doctor(), trouble: self.cluster.chaos().events };
        let _ = Entry::Stopped(legacy).write(&self.path);
    }
}
