//! The data directory: its format version, its lock, and who keeps what where.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use minimq_broker::BrokerOptions;
use minimq_model::wall_clock;
use minimq_namesrv::{KvError, NameServer};

use crate::StartError;

/// Format 2 only adds to what format 1 may hold, so raising the number is all the migration.
const FORMAT: u32 = 2;
const FORMAT_FILE: &str = "format";
const FORMAT_PREFIX: &str = "minimq data format ";
const BROKERS: &str = "brokers";

/// Held for as long as the cluster runs. The system frees the lock if the process is killed.
pub(crate) struct DataDir {
    path: PathBuf,
    _locks: [Option<File>; 2],
}

impl DataDir {
    pub fn open(path: &Path) -> Result<Self, StartError> {
        let unusable = |cause| StartError::DataDir { path: path.into(), cause };
        // First, so that a directory of a newer format stays untouched.
        let format = readable_format(path)?;
        minimq_disk::create_dir(path).map_err(unusable)?;
        let was_empty = fs::read_dir(path).map_err(unusable)?.next().is_none();
        // Somebody may empty a directory that is in use. Not every system can lock one, though.
        let whole = File::open(path).ok();
        if let Some(Err(TryLockError::WouldBlock)) = whole.as_ref().map(File::try_lock) {
            return Err(StartError::DataDirInUse { path: path.into() });
        }
        let lock = File::create(path.join("lock")).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StartError::DataDirInUse { path: path.into() },
            TryLockError::Error(cause) => unusable(cause),
        })?;
        // Only a directory of our own is hidden from git.
        if was_empty {
            fs::write(path.join(".gitignore"), "*\n").map_err(unusable)?;
        }
        if format != Some(FORMAT) {
            write_format(path).map_err(unusable)?;
        }
        // A test may change its working directory.
        Ok(Self { path: std::path::absolute(path).map_err(unusable)?, _locks: [whole, Some(lock)] })
    }

    pub fn kv_config(&self) -> PathBuf {
        self.path.join("kv-config.json")
    }

    pub fn broker(&self, name: &str) -> PathBuf {
        self.path.join(BROKERS).join(name)
    }

    /// The brokers that have data here.
    pub fn stored_brokers(&self) -> impl Iterator<Item = String> {
        let entries = fs::read_dir(self.path.join(BROKERS)).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.path().is_dir())
            .filter_map(|entry| entry.file_name().into_string().ok())
    }
}

/// Replaces what is damaged in a data directory with what can be saved of it, and moves the
/// originals to a folder there. Returns a sentence for each thing done or lost: none if all is sound.
pub fn repair(path: &Path) -> Result<Vec<String>, StartError> {
    let unusable = |cause| StartError::DataDir { path: path.into(), cause };
    if !path.join(BROKERS).is_dir() {
        return Err(StartError::Data(format!("{} holds no minimq data", path.display())));
    }
    let originals = path.join(format!("damaged-{}", wall_clock()));
    let set_aside = |file: &Path| {
        minimq_disk::create_dir(&originals)?;
        minimq_disk::rename(file, &originals.join(file.file_name().unwrap_or_default()))
    };
    let mut report = Vec::new();
    // Data of any format so far is also data of this one.
    if stored_format(path).map_err(unusable)?.is_none() {
        let _ = set_aside(&path.join(FORMAT_FILE));
        write_format(path).map_err(unusable)?;
        report.push(format!("wrote the file {FORMAT_FILE:?} again"));
    }
    let dir = DataDir::open(path)?;
    if let Err(error @ KvError::Damaged { .. }) = NameServer::open(dir.kv_config()) {
        set_aside(&dir.kv_config()).map_err(unusable)?;
        report.push(format!("lost the name server's KV config: {error}"));
    }
    for name in dir.stored_brokers() {
        let options = BrokerOptions { name: name.as_str().into(), ..BrokerOptions::default() };
        let lines = minimq_broker::repair(&dir.broker(&name), &options, &originals.join(&name));
        let lines = lines.map_err(|error| StartError::Data(error.to_string()))?;
        report.extend(lines.iter().map(|line| format!("{name}: {line}")));
    }
    if originals.exists() {
        report.push(format!("the damaged originals are in {}", originals.display()));
    }
    Ok(report)
}

/// `None` if the file is missing or makes no sense.
fn stored_format(dir: &Path) -> io::Result<Option<u32>> {
    let text = match fs::read(dir.join(FORMAT_FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read?,
    };
    let number = |text: &str| text.trim_end().strip_prefix(FORMAT_PREFIX)?.parse().ok();
    Ok(str::from_utf8(&text).ok().and_then(number).filter(|number| *number > 0))
}

/// `None` if the directory has no data yet.
fn readable_format(dir: &Path) -> Result<Option<u32>, StartError> {
    let file = dir.join(FORMAT_FILE);
    match stored_format(dir).map_err(|cause| StartError::DataDir { path: dir.into(), cause })? {
        Some(known @ ..=FORMAT) => Ok(Some(known)),
        Some(newer) => Err(StartError::Data(format!(
            "{} has data format {newer}, and this minimq reads format {FORMAT}; use a newer minimq",
            dir.display()
        ))),
        None if !file.exists() && !dir.join(BROKERS).exists() => Ok(None),
        None => Err(StartError::Data(format!(
            "{} is missing or damaged; `minimq repair` writes it again",
            file.display()
        ))),
    }
}

fn write_format(dir: &Path) -> io::Result<()> {
    minimq_disk::replace_file(
        &dir.join(FORMAT_FILE),
        format!("{FORMAT_PREFIX}{FORMAT}\n").as_bytes(),
    )
}
