//! An ordered key-value file on sled, and the checks that sled leaves out.
//!
//! A damaged sled database often opens as an older or an empty one. So each commit also stores a
//! [`Seal`] over all contents, inside sled and in a file beside it, and opening compares the three.

mod engine;
mod pieces;
mod seal;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use minimq_disk::Anchor;

use crate::keys::Key;
use engine::Engine;
use seal::Seal;

const SLED_DIR: &str = "sled";
/// While sled is rebuilt: the new files until they are complete, and the old ones afterwards.
const NEW_DIR: &str = "sled.new";
const OLD_DIR: &str = "sled.old";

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
    anchor: Anchor,
    /// Closed until the first commit, and after a failed one: sled's errors stick.
    sled: Option<Engine>,
    /// What has been acknowledged.
    contents: Contents,
    seal: Seal,
    is_in_doubt: bool,
}

impl MetaDb {
    /// Returns everything stored, in key order. A new directory stays empty until a commit.
    pub fn open(dir: &Path) -> Result<(Self, Pairs), DbError> {
        let made = minimq_disk::create_dir(dir).and_then(|()| Anchor::new(dir));
        let (anchor, (contents, seal)) = (made.map_err(cannot("create", dir))?, Default::default());
        let mut db =
            Self { dir: dir.into(), anchor, sled: None, contents, seal, is_in_doubt: false };
        let path = dir.join(SLED_DIR);
        db.finish_rebuild()?;
        match Seal::read(dir)? {
            None if path.exists() => return Err(damaged(&Seal::path(dir), "it is missing")),
            Some(witness) if witness.commits > 0 => db.load(&path, witness)?,
            // No commit was ever acknowledged.
            _ => {}
        }
        if db.contents.keys().any(|key| Key::is_secret(key)) {
            make_private(dir);
        }
        let pairs = db.contents.clone().into_iter().collect();
        Ok((db, pairs))
    }

    fn load(&mut self, path: &Path, witness: Seal) -> Result<(), DbError> {
        if !path.join("db").exists() {
            return Err(damaged(&path.join("db"), "it is missing"));
        }
        let sled = Engine::open(path)?;
        let seal = sled.read_all(&mut self.contents)?;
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
    /// A failed commit is undone at once. If that fails too, the database is in doubt.
    pub fn commit(&mut self, batch: &[(String, Option<Vec<u8>>)]) -> Result<(), DbError> {
        let changes = self.changes(batch);
        if changes.is_empty() && !self.is_in_doubt {
            return Ok(());
        }
        let mut seal = Seal { commits: self.seal.commits + 1, ..self.seal };
        let mut writes = engine::Writes::default();
        for (key, new) in &changes {
            seal.replace(key, self.get(key), *new);
            writes.replace(key, self.get(key), *new);
        }

        self.check_in_place()?;
        if batch.iter().any(|(key, _)| Key::is_secret(key)) {
            make_private(&self.dir);
        }
        engine::require_room(&self.dir, writes.len())?;
        let sled = self.take_engine()?;
        let written = sled.write(writes, seal).and_then(|()| self.check_in_place());
        if let Err(error) = written.and_then(|()| seal.overwrite(&self.dir)) {
            drop(sled);
            self.is_in_doubt = true;
            self.sled = self.take_engine().ok();
            return Err(error);
        }

        self.sled = Some(sled);
        self.seal = seal;
        for (key, value) in changes {
            match value {
                Some(value) => self.contents.insert(key, value.into()),
                None => self.contents.remove(&key),
            };
        }
        Ok(())
    }

    /// Whether a restart might find a failed commit, whole. Any commit ends that, an empty one too.
    pub fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }

    fn check_in_place(&self) -> Result<(), DbError> {
        self.anchor.check().map_err(cannot("write to", &self.dir))
    }

    /// What a batch comes to, without the items that change nothing.
    fn changes<'a>(
        &self,
        batch: &'a [(String, Option<Vec<u8>>)],
    ) -> BTreeMap<String, Option<&'a [u8]>> {
        let mut changes = BTreeMap::<String, _>::new();
        for (key, value) in batch {
            if value.is_none() && Key::is_prefix(key) {
                let is_below = |other: &&String| other.starts_with(key);
                let stored =
                    self.contents.range(key.clone()..).map(|entry| entry.0).take_while(is_below);
                let staged = changes.range(key.clone()..).map(|entry| entry.0).take_while(is_below);
                let doomed: Vec<_> = stored.chain(staged).map(|key| (key.clone(), None)).collect();
                changes.extend(doomed);
            } else {
                changes.insert(key.clone(), value.as_deref());
            }
        }
        changes.retain(|key, value| self.get(key) != *value);
        changes
    }

    /// One that holds what was acknowledged.
    fn take_engine(&mut self) -> Result<Engine, DbError> {
        let sled = match self.sled.take() {
            Some(sled) => sled,
            None if self.seal.commits == 0 => self.check_in_place().and_then(|()| self.create())?,
            None => self.check_in_place().and_then(|()| self.rebuild())?,
        };
        self.is_in_doubt = false;
        Ok(sled)
    }

    /// Reads what can be read of a damaged database, and leaves it as it is. `scratch` is a
    /// directory that does not exist yet; it is gone afterwards.
    ///
    /// Also returns how many commits the database once had. No counter that rises with commits,
    /// such as a `DataVersion`, can have lost more than that.
    pub fn salvage(dir: &Path, scratch: &Path) -> Result<(Pairs, u64), DbError> {
        let original = dir.join(SLED_DIR);
        fs::create_dir(scratch).map_err(cannot("create", scratch))?;
        make_private(scratch);
        let mut contents = Contents::new();
        let read = Engine::open_copy(&original, scratch).and_then(|it| it.read_all(&mut contents));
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

    fn create(&self) -> Result<Engine, DbError> {
        Seal::default().create(&self.dir)?;
        Engine::create(&self.dir.join(SLED_DIR))
    }

    /// After a failed write, sled's files may hold the failed commit, or never open again. So
    /// they are replaced with new ones that hold what was acknowledged.
    fn rebuild(&self) -> Result<Engine, DbError> {
        self.finish_rebuild()?;
        let mut writes = engine::Writes::default();
        for (key, value) in &self.contents {
            writes.replace(key, None, Some(value));
        }
        engine::require_room(&self.dir, writes.len())?;
        Engine::create(&self.dir.join(NEW_DIR))?.write(writes, self.seal)?;
        self.seal.overwrite(&self.dir)?;
        self.rename(SLED_DIR, OLD_DIR)?;
        self.finish_rebuild()?;
        Engine::open(&self.dir.join(SLED_DIR))
    }

    /// Once the old files have been moved aside, the new ones are known to be complete.
    fn finish_rebuild(&self) -> Result<(), DbError> {
        let old = self.dir.join(OLD_DIR);
        if old.exists() {
            if !self.dir.join(SLED_DIR).exists() {
                self.rename(NEW_DIR, SLED_DIR)?;
            }
            fs::remove_dir_all(&old).map_err(cannot("delete", &old))?;
        }
        Ok(())
    }

    fn rename(&self, from: &str, to: &str) -> Result<(), DbError> {
        let from = self.dir.join(from);
        minimq_disk::rename(&from, &self.dir.join(to)).map_err(cannot("rename", &from))
    }
}

/// Shuts other users out of `dir`, and so out of every file that sled may make there. Only a
/// directory with passwords gets this: one without may be shared, as a container's volume is.
fn make_private(dir: &Path) {
    #[cfg(unix)]
    let made = fs::set_permissions(dir, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    #[cfg(not(unix))]
    let made = io::Result::Ok(());
    if let Err(error) = made {
        tracing::warn!(
            "other users may be able to read the passwords in {}: {error}",
            dir.display()
        );
    }
}

fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> DbError {
    move |cause| DbError::Io { action, path: path.into(), cause }
}

fn damaged(path: &Path, problem: impl Into<String>) -> DbError {
    DbError::Damaged { path: path.into(), problem: problem.into() }
}
