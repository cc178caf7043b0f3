//! Every call into sled, each with the care that it needs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use minimq_disk::{ignore_not_found, sync_dir};

use super::{Contents, DbError, Seal, cannot, damaged, pieces};

/// Not UTF-8, so no caller's key.
const SEAL_KEY: &[u8] = b"\xffseal";
/// Part of the stored format.
const SEGMENT_SIZE: usize = 512 << 10;
/// sled's lock can outlive its handle by some milliseconds.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const FLUSH_PATIENCE: Duration = Duration::from_millis(100);

/// One batch, in sled's keys.
#[derive(Default)]
pub struct Writes(BTreeMap<Vec<u8>, Option<sled::IVec>>);

impl Writes {
    pub fn replace(&mut self, key: &str, old: Option<&[u8]>, new: Option<&[u8]>) {
        if let Some(old) = old {
            self.0.extend(pieces::split(key, old).map(|(key, _)| (key, None)));
        }
        if let Some(new) = new {
            self.0.extend(pieces::split(key, new).map(|(key, piece)| (key, Some(piece.into()))));
        }
    }

    /// In bytes.
    pub fn len(&self) -> usize {
        self.0.iter().map(|(key, piece)| key.len() + piece.as_ref().map_or(0, |it| it.len())).sum()
    }
}

/// Running out of room in the middle of a write can ruin sled's file, so stop well before that.
pub fn require_room(dir: &Path, batch_len: usize) -> Result<(), DbError> {
    let needed = (4 * SEGMENT_SIZE + 8 * batch_len) as u64;
    match fs2::available_space(dir) {
        Ok(free) if free < needed => {
            let cause = format!("the disk has {free} bytes free, and this needs {needed}");
            Err(cannot("write to", dir)(io::Error::new(ErrorKind::StorageFull, cause)))
        }
        // Some file systems cannot tell.
        _ => Ok(()),
    }
}

pub struct Engine {
    /// Until it is dropped.
    sled: Option<sled::Db>,
    path: PathBuf,
}

impl Drop for Engine {
    /// sled syncs as it closes, and panics if that fails. Every commit has been synced before.
    fn drop(&mut self) {
        let _ = catch_unwind(AssertUnwindSafe(|| drop(self.sled.take())));
    }
}

impl Engine {
    /// Replaces whatever an unfinished attempt left at `path`.
    pub fn create(path: &Path) -> Result<Self, DbError> {
        fs::remove_dir_all(path).or_else(ignore_not_found).map_err(cannot("delete", path))?;
        let engine = Self::open(path)?;
        sync_file(&path.join("conf"))
            .and_then(|()| path.parent().map_or(Ok(()), sync_dir))
            .map_err(cannot("sync", path))?;
        Ok(engine)
    }

    pub fn open(path: &Path) -> Result<Self, DbError> {
        // sled writes as it opens.
        require_room(path, 0)?;
        delete_unfinished_snapshots(path)
            .or_else(ignore_not_found)
            .map_err(cannot("open", path))?;
        let deadline = Instant::now() + LOCK_PATIENCE;
        loop {
            let config = sled::Config::new().path(path).segment_size(SEGMENT_SIZE);
            // Without a flusher, sled leaves the disk alone between commits.
            let config = config.flush_every_ms(None).cache_capacity(1 << 20);
            match guarded("open", path, || config.open()) {
                // Only the text tells this error from others.
                Err(error) if error.to_string().contains("could not acquire lock") => {
                    if Instant::now() > deadline {
                        return Err(DbError::Locked(path.into()));
                    }
                    thread::sleep(Duration::from_millis(2));
                }
                opened => {
                    let engine = Self { sled: Some(opened?), path: path.into() };
                    // sled has renamed a new snapshot into place, and goes on as if that were durable.
                    return sync_dir(path).map(|()| engine).map_err(cannot("sync", path));
                }
            }
        }
    }

    /// For salvage, because sled cuts off what it cannot read. It makes its other files anew, and
    /// they may be the damaged ones.
    pub fn open_copy(original: &Path, copy: &Path) -> Result<Self, DbError> {
        let copied = fs::copy(original.join("db"), copy.join("db"));
        copied.map(drop).or_else(ignore_not_found).map_err(cannot("copy", original))?;
        Self::open(copy)
    }

    /// Fills `contents` as far as sled can be read, and returns the seal among them.
    pub fn read_all(&self, contents: &mut Contents) -> Result<Seal, DbError> {
        guarded("read", &self.path, || {
            let mut seal = Seal::default();
            let mut joiner = pieces::Joiner::default();
            for pair in self.sled.iter().flat_map(|sled| sled.iter()) {
                let (key, value) = pair?;
                if key == SEAL_KEY {
                    seal = Seal::decode(&value).unwrap_or_default();
                } else {
                    joiner.add(&key, &value, contents);
                }
            }
            Ok(seal)
        })
    }

    /// Atomic and durable. After a failure this engine is of no more use.
    pub fn write(&self, writes: Writes, seal: Seal) -> Result<(), DbError> {
        let mut batch = sled::Batch::default();
        for (key, piece) in writes.0 {
            match piece {
                Some(piece) => batch.insert(key, piece),
                None => batch.remove(key),
            }
        }
        batch.insert(SEAL_KEY, seal.encode());
        guarded("write to", &self.path, || {
            let sled = self.sled.as_ref().expect("it is open until it is dropped");
            sled.apply_batch(batch)?;
            flush(sled)
        })?;
        // On Linux, `flush` does not wait for the disk itself.
        sync_file(&self.path.join("db")).map_err(cannot("sync", &self.path))
    }
}

/// Not `flush_async`, which deadlocks under load.
///
/// When a batch's first write fails, sled does not wake a flush that is waiting already. A later
/// flush sees the error and wakes the others, so one is started whenever this takes long.
fn flush(sled: &sled::Db) -> sled::Result<usize> {
    thread::scope(|scope| {
        let (_until_flushed, flushed) = mpsc::channel::<()>();
        thread::Builder::new().spawn_scoped(scope, move || {
            let mut patience = FLUSH_PATIENCE;
            while flushed.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
                let _ = thread::Builder::new().spawn_scoped(scope, || sled.flush());
                patience *= 2;
            }
        })?;
        sled.flush()
    })
}

/// sled writes a snapshot as it opens. It takes one that a kill has cut short for damage.
fn delete_unfinished_snapshots(path: &Path) -> io::Result<()> {
    for file in fs::read_dir(path)? {
        let file = file?.path();
        if file.extension().is_some_and(|extension| extension == "generating") {
            fs::remove_file(file)?;
        }
    }
    Ok(())
}

/// Turns sled's errors into ours, and the panics that a damaged file causes too.
fn guarded<T>(
    action: &'static str,
    path: &Path,
    call: impl FnOnce() -> sled::Result<T>,
) -> Result<T, DbError> {
    use ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    let is_damage = |kind| matches!(kind, InvalidData | NotFound | UnexpectedEof);
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(cause))) if !is_damage(cause.kind()) => {
            Err(cannot(action, path)(cause))
        }
        Ok(Err(error)) => Err(damaged(path, format!("sled says: {error}"))),
        Err(_) => Err(damaged(path, "sled cannot make sense of it")),
    }
}

fn sync_file(path: &Path) -> io::Result<()> {
    File::options().write(true).open(path)?.sync_data()
}
