//! An ordered key-value file on sled, and the checks that sled leaves out.
//!
//! A damaged sled database often opens as an older or an empty one. So each commit also stores a
//! [`Seal`] over all contents, inside sled and in a file beside it, and opening compares the three.

mod seal;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use seal::Seal;

const SLED_DIR: &str = "sled";
/// Not UTF-8, so no caller's key.
const SEAL_KEY: &[u8] = b"\xffseal";
/// sled's lock can outlive its handle by some milliseconds.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

type Contents = BTreeMap<String, Vec<u8>>;
type Pairs = Vec<(String, Vec<u8>)>;

#[derive(Debug, thiserror::Error)]
pub enum DbError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {problem}", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error("{} is in use by another process", .0.display())]
    Locked(PathBuf),
}

impl DbError {
    /// Whether the same call may succeed once there is room on the disk.
    pub fn is_full(&self) -> bool {
        use ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        let Self::Io { cause, .. } = self else { return false };
        matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge)
    }

    /// Whether only [`MetaDb::salvage`] can help.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged { .. })
    }
}

pub struct MetaDb {
    dir: PathBuf,
    /// Closed until the first commit, and after a failed one: sled's errors stick.
    sled: Option<sled::Db>,
    /// What has been acknowledged.
    contents: Contents,
    seal: Seal,
    /// Keys of failed commits, which sled may have stored all the same.
    in_doubt: BTreeSet<String>,
    /// sled's files that are on the disk. All but `db` are written only once.
    synced: BTreeSet<PathBuf>,
}

impl MetaDb {
    /// Returns everything stored, in key order. A new directory costs nothing until a commit.
    pub fn open(dir: &Path) -> Result<(Self, Pairs), DbError> {
        let mut db = Self {
            dir: dir.into(),
            sled: None,
            contents: Contents::new(),
            seal: Seal::default(),
            in_doubt: BTreeSet::new(),
            synced: BTreeSet::new(),
        };
        let path = dir.join(SLED_DIR);
        match Seal::read(dir)? {
            None if path.exists() => return Err(damaged(&Seal::path(dir), "it is missing")),
            Some(witness) if witness.commits > 0 => db.load(&path, witness)?,
            // No commit was ever acknowledged.
            _ => {}
        }
        let pairs = db.contents.clone().into_iter().collect();
        Ok((db, pairs))
    }

    fn load(&mut self, path: &Path, witness: Seal) -> Result<(), DbError> {
        if !path.join("db").exists() {
            return Err(damaged(&path.join("db"), "it is missing"));
        }
        let sled = open_sled(path)?;
        let seal = read_all(&sled, path, &mut self.contents)?;
        if seal.commits < witness.commits {
            let problem = format!("it holds {} of {} commits", seal.commits, witness.commits);
            return Err(damaged(path, problem));
        }
        if seal != Seal::over(&self.contents, seal.commits) {
            return Err(damaged(path, "its contents fail their checksum"));
        }
        (self.sled, self.seal) = (Some(sled), seal);
        Ok(())
    }

    /// Sets each key, or deletes it for `None`. Atomic, and durable on return. Blocks.
    ///
    /// The next commit undoes a failed one. A restart before that may find it, whole.
    pub fn commit(&mut self, batch: &[(String, Option<Vec<u8>>)]) -> Result<(), DbError> {
        let mut changes: BTreeMap<&str, Option<&[u8]>> = BTreeMap::new();
        changes.extend(self.in_doubt.iter().map(|key| (key.as_str(), self.get(key))));
        changes.extend(batch.iter().map(|(key, value)| (key.as_str(), value.as_deref())));

        let mut seal = Seal { commits: self.seal.commits + 1, ..self.seal };
        let mut writes = sled::Batch::default();
        for (key, value) in changes {
            seal.replace(key, self.get(key), value);
            match value {
                Some(value) => writes.insert(key, value),
                None => writes.remove(key),
            }
        }
        writes.insert(SEAL_KEY, seal.encode());
        if let Err(error) = self.write(writes, seal) {
            self.in_doubt.extend(batch.iter().map(|(key, _)| key.clone()));
            return Err(error);
        }

        self.seal = seal;
        self.in_doubt.clear();
        for (key, value) in batch {
            match value {
                Some(value) => self.contents.insert(key.clone(), value.clone()),
                None => self.contents.remove(key),
            };
        }
        Ok(())
    }

    /// Reads what can be read of a damaged database, and leaves it as it is. `scratch` is a
    /// directory that does not exist yet; it is gone afterwards.
    ///
    /// Also returns how many commits the database once had. No counter that rises with commits,
    /// such as a `DataVersion`, can have lost more than that.
    pub fn salvage(dir: &Path, scratch: &Path) -> Result<(Pairs, u64), DbError> {
        let original = dir.join(SLED_DIR);
        fs::create_dir(scratch).map_err(cannot("create", scratch))?;
        let mut contents = Contents::new();
        // sled cuts off what it cannot read, so it gets a copy.
        let read = copy_sled(&original, scratch)
            .map_err(cannot("copy", &original))
            .and_then(|()| open_sled(scratch))
            .and_then(|sled| read_all(&sled, scratch, &mut contents));
        fs::remove_dir_all(scratch).map_err(cannot("delete", scratch))?;
        let inner = match read {
            Err(error) if error.is_damage() => Seal::default(),
            other => other?,
        };
        let witness = Seal::read(dir).ok().flatten().unwrap_or_default();
        Ok((contents.into_iter().collect(), inner.commits.max(witness.commits)))
    }

    fn get(&self, key: &str) -> Option<&[u8]> {
        self.contents.get(key).map(Vec::as_slice)
    }

    fn write(&mut self, writes: sled::Batch, seal: Seal) -> Result<(), DbError> {
        let path = self.dir.join(SLED_DIR);
        let sled = match self.sled.take() {
            Some(sled) => sled,
            None if self.seal.commits == 0 => self.create(&path)?,
            None => open_sled(&path)?,
        };
        // Not `flush_async`, which deadlocks under load.
        let flushed = sled.apply_batch(writes).and_then(|()| sled.flush());
        flushed.map_err(|error| from_sled("write to", &path, error))?;
        self.sync(&path).map_err(cannot("sync", &path))?;
        seal.overwrite(&self.dir)?;
        self.sled = Some(sled);
        Ok(())
    }

    fn create(&mut self, path: &Path) -> Result<sled::Db, DbError> {
        fs::create_dir_all(&self.dir).map_err(cannot("create", &self.dir))?;
        Seal::default().create(&self.dir)?;
        // What a first commit left that was never acknowledged.
        if path.exists() {
            fs::remove_dir_all(path).map_err(cannot("delete", path))?;
        }
        self.synced.clear();
        let sled = open_sled(path)?;
        sync_dir(&self.dir).map_err(cannot("sync", &self.dir))?;
        Ok(sled)
    }

    /// On Linux, sled's `flush` only starts the writing.
    fn sync(&mut self, path: &Path) -> io::Result<()> {
        let sync_file = |path: &Path| File::options().write(true).open(path)?.sync_data();
        let mut present = BTreeSet::new();
        for dir in [&path.join("blobs"), path] {
            let files = list_files(dir)?;
            let new: Vec<_> = files.difference(&self.synced).collect();
            for file in &new {
                // sled deletes files in the background.
                sync_file(file).or_else(ignore_not_found)?;
            }
            if !new.is_empty() {
                sync_dir(dir)?;
            }
            present.extend(files);
        }
        self.synced = present;
        sync_file(&path.join("db"))
    }
}

fn open_sled(path: &Path) -> Result<sled::Db, DbError> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        // The segment size is part of the stored format. Without a flusher, sled is idle at rest.
        let config = || sled::Config::new().path(path).segment_size(1 << 16);
        let opened = catch_unwind(|| config().flush_every_ms(None).cache_capacity(1 << 20).open());
        match opened.map_err(|_| damaged(path, "sled cannot make sense of it"))? {
            // Only the text tells this error from others.
            Err(error) if error.to_string().contains("could not acquire lock") => {
                if Instant::now() > deadline {
                    return Err(DbError::Locked(path.into()));
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            result => return result.map_err(|error| from_sled("open", path, error)),
        }
    }
}

/// Fills `contents` as far as sled can be read, and returns the seal among them.
fn read_all(sled: &sled::Db, path: &Path, contents: &mut Contents) -> Result<Seal, DbError> {
    let read = std::panic::AssertUnwindSafe(|| {
        let mut seal = Seal::default();
        for pair in sled.iter() {
            let (key, value) = pair.map_err(|error| from_sled("read", path, error))?;
            if key == SEAL_KEY {
                seal = Seal::decode(&value).unwrap_or_default();
            } else {
                contents.insert(String::from_utf8_lossy(&key).into(), value.to_vec());
            }
        }
        Ok(seal)
    });
    catch_unwind(read).map_err(|_| damaged(path, "sled cannot make sense of it"))?
}

/// Without the settings and the snapshots, which sled makes anew: they may be the damaged files.
fn copy_sled(from: &Path, to: &Path) -> io::Result<()> {
    let blobs = to.join("blobs");
    fs::create_dir(&blobs)?;
    fs::copy(from.join("db"), to.join("db")).map(drop).or_else(ignore_not_found)?;
    for blob in list_files(&from.join("blobs")).unwrap_or_default() {
        fs::copy(&blob, blobs.join(blob.file_name().unwrap_or_default()))?;
    }
    Ok(())
}

fn list_files(dir: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for entry in fs::read_dir(dir)? {
        files.insert(entry?.path());
    }
    files.retain(|path| path.file_name().is_some_and(|name| name != "blobs"));
    Ok(files)
}

fn ignore_not_found(error: io::Error) -> io::Result<()> {
    if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

/// Makes the names in `dir` survive a power cut. Windows has no such call, and needs none.
fn sync_dir(dir: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(dir)?.sync_all() } else { Ok(()) }
}

fn from_sled(action: &'static str, path: &Path, error: sled::Error) -> DbError {
    use ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    match error {
        sled::Error::Io(cause)
            if !matches!(cause.kind(), InvalidData | NotFound | UnexpectedEof) =>
        {
            cannot(action, path)(cause)
        }
        other => damaged(path, format!("sled says: {other}")),
    }
}

fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> DbError {
    move |cause| DbError::Io { action, path: path.into(), cause }
}

fn damaged(path: &Path, problem: impl Into<String>) -> DbError {
    DbError::Damaged { path: path.into(), problem: problem.into() }
}
