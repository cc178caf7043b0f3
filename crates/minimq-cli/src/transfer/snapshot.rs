//! `minimq snapshot`. The file passes a piece at a time, both ways.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use http_body_util::{BodyExt, StreamBody};
use hyper::Method;
use hyper::body::{Body as _, Frame, Incoming};
use minimq_control::{Loaded, MAX_SNAPSHOT_BYTES};
use minimq_disk::Draft;

use crate::Failure;
use crate::client::{Body, Client, Target, decode};
use crate::output::{self, count};

const PATH: &str = "/api/snapshot";
const PIECE_BYTES: u64 = 64 << 10;

#[derive(Args)]
pub struct Snapshot {
    #[command(subcommand)]
    action: SnapshotAction,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum SnapshotAction {
    /// Write topics, groups, offsets, messages and timers to a file
    Save {
        file: PathBuf,
        /// Replace the file if it exists
        #[arg(long)]
        force: bool,
    },
    /// Replace all of them with a file's; consumers must be stopped
    Load { file: PathBuf },
}

impl Snapshot {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let report = match self.action {
            SnapshotAction::Save { file, force: false } if file.exists() => {
                return Err(format!("{} exists already; --force replaces it", file.display()));
            }
            SnapshotAction::Save { file, .. } => {
                let bytes = count(save(&client, &file).await?, "byte");
                format!("Saved {bytes} to {}.", file.display())
            }
            SnapshotAction::Load { file } => {
                let loaded = load(&client, &file).await;
                let loaded =
                    loaded.map_err(|error| format!("cannot load {}: {error}", file.display()))?;
                for setting in loaded.other_settings {
                    output::remark(&format!("Unlike this cluster, the saved one had {setting}"));
                }
                format!("Loaded {}.", count(loaded.messages as u64, "message"))
            }
        };
        output::print(&output::clean(&report))
    }
}

/// Gives the file's length. A failure leaves an earlier file of that name as it was.
async fn save(client: &Client, path: &Path) -> Result<u64, Failure> {
    let unwritable = |cause: io::Error| format!("cannot write {}: {cause}", path.display());
    let checking = output::progress("Checking the messages", None);
    let mut content: Incoming = client.stream(Method::GET, PATH, Body::default()).await?;
    drop(checking);

    let progress = output::progress_in_bytes("Saving", content.size_hint().lower());
    let mut draft = Draft::of(path, 0o666).map_err(unwritable)?;
    while let Some(frame) = content.frame().await {
        let piece = frame.map_err(|error| client.lost(error))?.into_data().unwrap_or_default();
        draft.file().write_all(&piece).map_err(unwritable)?;
        progress.inc(piece.len() as u64);
    }
    draft.publish_durably().map_err(unwritable)?;
    Ok(progress.position())
}

async fn load(client: &Client, path: &Path) -> Result<Loaded, Failure> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let metadata = file.metadata().map_err(|error| error.to_string())?;
    if metadata.is_dir() {
        return Err("it is a directory".into());
    }
    if metadata.len() > MAX_SNAPSHOT_BYTES as u64 {
        return Err("it is larger than any snapshot".into());
    }
    let progress = output::progress_in_bytes("Loading", metadata.len());
    let mut file = progress.wrap_read(file);
    let pieces = std::iter::from_fn(move || {
        let mut piece = Vec::new();
        let read = (&mut file).take(PIECE_BYTES).read_to_end(&mut piece);
        read.map(|len| (len > 0).then(|| Frame::data(piece.into()))).transpose()
    });
    let body = StreamBody::new(tokio_stream::iter(pieces)).boxed_unsync();
    let answer = client.stream(Method::POST, PATH, body).await?.collect().await;
    progress.finish_and_clear();
    decode(&answer.map_err(|error| client.lost(error))?.to_bytes())
}
