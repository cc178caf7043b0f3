//! The data directory: its format version, its lock, and who keeps what where.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use minimq_broker::BrokerOptions;
use minimq_model::wall_clock;
use minimq_namesrv::{KvError, NameServer};

use crate::StartError;

const FORMAT: u32 = 1;
const FORMAT_FILE: &str = "format";
const FORMAT_PREFIX: &str = "minimq data format ";
const BROKERS: &str = "brokers";

/// Held for as long as the cluster runs. The system frees the lock if the process is killed.
pub(crate) struct DataDir {
    path: PathBuf,
    _lock: File,
}

impl DataDir {
    pub fn open(path: &Path) -> Result<Self, StartError> {
        let unusable = |cause| StartError::DataDir { path: path.into(), cause };
        // First, so that a directory of a newer format stays untouched.
        let has_format = has_format(path)?;
        fs::create_dir_all(path).map_err(unusable)?;
        let was_empty = fs::read_dir(path).map_err(unusable)?.next().is_none();
        let lock = File::create(path.join("lock")).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StartError::DataDirInUse { path: path.into() },
            TryLockError::Error(cause) => unusable(cause),
        })?;
        // Only a directory of our own is hidden from git.
        if was_empty {
            fs::write(path.join(".gitignore"), "*\n").map_err(unusable)?;
        }
        if !has_format {
            write_format(path).map_err(unusable)?;
        }
        Ok(Self { path: path.into(), _lock: lock })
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
        fs::create_dir_all(&originals)?;
        fs::rename(file, originals.join(file.file_name().unwrap_or_default()))
    };
    let mut report = Vec::new();
    // There has been only one format, so data without a readable number is of that one.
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

/// Whether the directory has data of this format, as opposed to none yet.
fn has_format(dir: &Path) -> Result<bool, StartError> {
    let file = dir.join(FORMAT_FILE);
    match stored_format(dir).map_err(|cause| StartError::DataDir { path: dir.into(), cause })? {
        Some(FORMAT) => Ok(true),
        Some(newer) => Err(StartError::Data(format!(
            "{} has data format {newer}, and this minimq reads format {FORMAT}; use a newer minimq",
            dir.display()
        ))),
        None if !file.exists() && !dir.join(BROKERS).exists() => Ok(false),
        None => Err(StartError::Data(format!(
            "{} is missing or damaged; `minimq repair` writes it again",
            file.display()
        ))),
    }
}

fn write_format(dir: &Path) -> io::Result<()> {
    let draft = dir.join("format.new");
    let mut file = File::create(&draft)?;
    writeln!(file, "{FORMAT_PREFIX}{FORMAT}")?;
    file.sync_data()?;
    fs::rename(draft, dir.join(FORMAT_FILE))
}
