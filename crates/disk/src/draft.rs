//! Writing a file so that whoever finds it finds it whole.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

/// A file's next content, under another name until it is published. Dropping it removes it.
pub struct Draft {
    file: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    /// `unix_mode` is narrowed by the umask. Several processes may draft one file at once.
    pub fn of(path: &Path, unix_mode: u32) -> io::Result<Self> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, unix_mode);
        #[cfg(not(unix))]
        let _ = unix_mode;
        Self::named(path, Builder::new().prefix(".minimq-"), options.create_new(true))
    }

    fn named(path: &Path, name: &mut Builder, options: &mut OpenOptions) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let dir = path.parent().unwrap_or(&path);
        let file = name.suffix(".tmp").make_in(dir, |draft| options.write(true).open(draft))?;
        Ok(Self { file, path })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    /// For a file that means nothing after a power cut. It also replaces a running program.
    pub fn publish(self) -> io::Result<()> {
        let mut draft = self.file.into_temp_path();
        crate::patiently(|| fs::rename(&draft, &self.path))?;
        draft.disable_cleanup(true);
        Ok(())
    }

    /// Durable on return. A crash leaves the old content or the new.
    pub fn publish_durably(mut self) -> io::Result<()> {
        self.file().sync_data()?;
        let dir = self.path.with_file_name("");
        self.publish()?;
        crate::sync_dir(&dir)
    }
}

/// Durably, for a file with one writer. Its draft has a fixed name, so crashes leave one at most.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = Draft::named(
        path,
        Builder::new().prefix(path.file_stem().unwrap_or_default()).rand_bytes(0),
        File::options().create(true).truncate(true),
    )?;
    draft.file().write_all(bytes)?;
    draft.publish_durably()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_shows_only_once_it_is_published_and_leaves_nothing_behind() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        fs::write(path.with_extension("tmp"), "left by a crash").unwrap();
        replace_file(&path, b"old").unwrap();
        let [mut kept, mut dropped] = [(); 2].map(|()| Draft::of(&path, 0o600).unwrap());
        kept.file().write_all(b"new").unwrap();
        dropped.file().write_all(b"never").unwrap();
        drop(dropped);
        assert_eq!(fs::read(&path).unwrap(), b"old");
        kept.publish().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }
}
