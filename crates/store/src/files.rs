//! The store's directory: the names in it, and the two small kinds of file beside the segments.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use bytes::{Buf, BufMut};
use minimq_model::Position;

use crate::error::{Result, StoreError, cannot};

const BOUNDS_MAGIC: &[u8; 8] = b"MQBND001";
const INDEX_MAGIC: &[u8; 8] = b"MQIDX001";

pub(crate) fn segment_path(dir: &Path, base: Position) -> PathBuf {
    dir.join(format!("{base:020}.log"))
}

pub(crate) fn index_path(dir: &Path, base: Position) -> PathBuf {
    dir.join(format!("{base:020}.index"))
}

/// The first position of every segment in `dir`, in order.
pub(crate) fn list_segments(dir: &Path) -> Result<Vec<Position>> {
    let mut bases = Vec::new();
    for file in fs::read_dir(dir).map_err(cannot("list", dir))? {
        let name = file.map_err(cannot("list", dir))?.file_name();
        let digits = name.to_str().and_then(|name| name.strip_suffix(".log"));
        let base = digits.filter(|digits| digits.len() == 20).and_then(|d| d.parse::<i64>().ok());
        bases.extend(base.and_then(|base| Position::try_from(base).ok()));
    }
    bases.sort_unstable();
    Ok(bases)
}

/// The index goes first, so that none is ever left without its segment.
pub(crate) fn delete_segment(dir: &Path, base: Position) -> Result<()> {
    delete(&index_path(dir, base))?;
    delete(&segment_path(dir, base))
}

pub(crate) fn delete(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(cannot("delete", path)(error)),
        _ => Ok(()),
    }
}

/// Makes the names in `dir` survive a power cut. Windows has no such call, and needs none.
pub(crate) fn sync_dir(dir: &Path) -> Result<()> {
    if cfg!(unix) {
        File::open(dir).and_then(|dir| dir.sync_all()).map_err(cannot("sync", dir))?;
    }
    Ok(())
}

/// The part of the log that is known to be on the disk. Without this, a log that had lost its
/// first or last bytes would look whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub start: Position,
    pub end: Position,
}

impl Bounds {
    pub fn path(dir: &Path) -> PathBuf {
        dir.join("bounds")
    }

    pub fn read(dir: &Path) -> Result<Option<Self>> {
        let path = Self::path(dir);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            result => result.map_err(cannot("read", &path))?,
        };
        match unwrap_checked(&bytes, BOUNDS_MAGIC) {
            Some((bounds, [])) => Ok(Some(bounds)),
            _ => Err(StoreError::damaged(&path, "it fails its checksum")),
        }
    }

    /// Atomic, and durable on return.
    pub fn write(self, dir: &Path) -> Result<()> {
        let path = Self::path(dir);
        let draft = path.with_extension("new");
        write_checked(&draft, BOUNDS_MAGIC, self, &[])
            .and_then(|file| file.sync_data())
            .and_then(|()| fs::rename(&draft, &path))
            .map_err(cannot("write", &path))?;
        sync_dir(dir)
    }
}

/// An index only saves time, so a failure to write one fails nothing else.
pub(crate) fn write_index(dir: &Path, segment: Bounds, summaries: &[u8]) {
    let path = index_path(dir, segment.start);
    if let Err(error) = write_checked(&path, INDEX_MAGIC, segment, summaries) {
        tracing::warn!("cannot write {}: {error}; the next start rebuilds it", path.display());
    }
}

/// Where the segment ended and the summaries of its records, if it has a sound index.
pub(crate) fn read_index<'a>(
    dir: &Path,
    base: Position,
    buffer: &'a mut Vec<u8>,
) -> Option<(Position, &'a [u8])> {
    buffer.clear();
    let mut file = File::open(index_path(dir, base)).ok()?;
    file.read_to_end(buffer).ok()?;
    let (covered, summaries) = unwrap_checked(buffer, INDEX_MAGIC)?;
    (covered.start == base).then_some((covered.end, summaries))
}

fn write_checked(path: &Path, magic: &[u8; 8], bounds: Bounds, rest: &[u8]) -> io::Result<File> {
    let mut head = magic.to_vec();
    head.put_u64_le(bounds.start);
    head.put_u64_le(bounds.end);
    let mut crc = crc32fast::Hasher::new();
    crc.update(&head);
    crc.update(rest);
    let mut file = File::create(path)?;
    for part in [&head, rest, &crc.finalize().to_le_bytes()] {
        file.write_all(part)?;
    }
    Ok(file)
}

fn unwrap_checked<'a>(bytes: &'a [u8], magic: &[u8; 8]) -> Option<(Bounds, &'a [u8])> {
    let (checked, crc) = bytes.split_last_chunk()?;
    let mut rest = checked.strip_prefix(magic)?;
    let bounds = Bounds { start: rest.try_get_u64_le().ok()?, end: rest.try_get_u64_le().ok()? };
    (crc32fast::hash(checked) == u32::from_le_bytes(*crc)).then_some((bounds, rest))
}
