//! The data directory: its format version, its lock, and who keeps what where.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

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

/// Whether the directory has data of this format, as opposed to none yet.
fn has_format(dir: &Path) -> Result<bool, StartError> {
    let file = dir.join(FORMAT_FILE);
    let version = match fs::read(&file) {
        Ok(text) => String::from_utf8_lossy(&text)
            .trim_end()
            .strip_prefix(FORMAT_PREFIX)
            .and_then(|it| it.parse().ok()),
        Err(error) if error.kind() != ErrorKind::NotFound => {
            return Err(StartError::DataDir { path: dir.into(), cause: error });
        }
        Err(_) if dir.join(BROKERS).exists() => None,
        Err(_) => return Ok(false),
    };
    Err(StartError::Data(match version {
        Some(FORMAT) => return Ok(true),
        Some(newer) if newer > FORMAT => format!(
            "{} has data format {newer}, and this minimq reads format {FORMAT}; use a newer minimq",
            dir.display()
        ),
        _ => format!(
            "{} is missing or damaged; it should read \"{FORMAT_PREFIX}{FORMAT}\"",
            file.display()
        ),
    }))
}

fn write_format(dir: &Path) -> io::Result<()> {
    let draft = dir.join("format.new");
    let mut file = File::create(&draft)?;
    writeln!(file, "{FORMAT_PREFIX}{FORMAT}")?;
    file.sync_data()?;
    fs::rename(draft, dir.join(FORMAT_FILE))
}
