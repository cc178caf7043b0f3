//! File operations that survive a power cut, and notice a directory that is removed while in use.

mod draft;

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use draft::{Draft, replace_file};

/// Makes the names in `dir` survive a power cut. Windows has no such call, and needs none.
pub fn sync_dir(dir: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(dir)?.sync_all() } else { Ok(()) }
}

/// Makes `dir` and its missing parents, durably.
pub fn create_dir(dir: &Path) -> io::Result<()> {
    let dir = std::path::absolute(dir)?;
    let missing = dir.ancestors().take_while(|dir| !dir.exists()).count();
    fs::create_dir_all(&dir)?;
    dir.ancestors().skip(1).take(missing).try_for_each(sync_dir)
}

/// Durable on return.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    patiently(|| fs::rename(from, to))?;
    std::path::absolute(to)?.parent().map_or(Ok(()), sync_dir)
}

/// Windows replaces no file that a virus scanner is reading, and renames no directory in which a
/// file is open, as sled's are for a moment after it is closed.
fn patiently(mut change: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    const SHARING_VIOLATION: i32 = 32;
    let is_in_use = |error: &io::Error| {
        error.kind() == ErrorKind::PermissionDenied
            || error.raw_os_error() == Some(SHARING_VIOLATION)
    };
    let deadline = Instant::now() + Duration::from_secs(2);
    loop {
        match change() {
            Err(error) if cfg!(windows) && is_in_use(&error) && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}

/// Whether a process holds the lock on this file, as a running cluster does. A kill frees it.
pub fn is_locked(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// For a removal, whose goal is reached if the file was not there.
pub fn ignore_not_found(error: io::Error) -> io::Result<()> {
    if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) }
}

/// Tells an open file from any other that may come to have its name.
///
/// Unix lets a process go on writing to a file that has been removed, and the bytes go with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity(u64, u64);

impl Identity {
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self(metadata.dev(), metadata.ino())
    }

    #[cfg(not(unix))]
    pub fn of(_: &Metadata) -> Self {
        Self(0, 0)
    }

    /// Fails unless `path` still names the file.
    pub fn is_at(self, path: &Path) -> io::Result<()> {
        match fs::metadata(path) {
            Ok(metadata) if Self::of(&metadata) == self => Ok(()),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Err(io::Error::other("it was removed or replaced while in use; restart minimq")),
        }
    }
}

/// A directory, to be checked before anything is made in it by name.
#[derive(Debug)]
pub struct Anchor {
    path: PathBuf,
    identity: Identity,
    /// Keeps the system from giving the identity to another.
    _open: Option<File>,
}

impl Anchor {
    pub fn new(dir: &Path) -> io::Result<Self> {
        let open = cfg!(unix).then(|| File::open(dir)).transpose()?;
        Ok(Self { path: dir.into(), identity: Identity::of(&fs::metadata(dir)?), _open: open })
    }

    pub fn check(&self) -> io::Result<()> {
        self.identity.is_at(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(windows)]
    #[test]
    fn a_file_is_replaced_once_another_program_has_closed_it() {
        use std::os::windows::fs::OpenOptionsExt;
        let dir = tempfile::tempdir().unwrap();
        let (draft, file) = (dir.path().join("draft"), dir.path().join("file"));
        fs::write(&draft, "new").and_then(|()| fs::write(&file, "old")).unwrap();
        let mut scanner = Some(File::options().read(true).share_mode(0).open(&file).unwrap());
        patiently(|| fs::rename(&draft, &file).inspect_err(|_| scanner = None)).unwrap();
        assert!(scanner.is_none(), "the first try should fail");
        assert_eq!(fs::read(file).unwrap(), b"new");
    }

    #[cfg(unix)]
    #[test]
    fn an_anchor_knows_its_directory_from_a_new_one_of_that_name() {
        let parent = tempfile::tempdir().unwrap();
        let (dir, aside) = (parent.path().join("a/b"), parent.path().join("aside"));
        create_dir(&dir).unwrap();
        let anchor = Anchor::new(&dir).unwrap();
        rename(&dir, &aside).unwrap();
        assert!(anchor.check().unwrap_err().to_string().contains("removed"));
        rename(&aside, &dir).unwrap();
        anchor.check().unwrap();
        fs::remove_dir(&dir).unwrap();
        create_dir(&dir).unwrap();
        assert!(anchor.check().is_err());
    }
}
