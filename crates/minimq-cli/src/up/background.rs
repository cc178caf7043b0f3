//! `minimq up --detach` and `minimq down`.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use axum::routing::post;
use axum::{Json, Router};
use clap::Args;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::client::Target;
use crate::{Failure, output};

const STOP_PATH: &str = "/api/stop";
const STOP_PATIENCE: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// Set if this process is a `minimq up`. Any other cluster belongs to a command or a test.
static STOPPABLE: OnceLock<Stopping> = OnceLock::new();
static STOP: Notify = Notify::const_new();

#[derive(Clone, Serialize, Deserialize)]
struct Stopping {
    data_dir: Option<PathBuf>,
}

/// Starts the same command line as a process of its own, and returns once that is ready.
pub fn detach() -> Result<ExitCode, Failure> {
    let failed = |error: io::Error| format!("cannot start in the background: {error}");
    let log =
        tempfile::Builder::new().prefix("minimq-").suffix(".log").tempfile().map_err(failed)?;
    let mut command = Command::new(std::env::current_exe().map_err(failed)?);
    command.args(std::env::args_os().skip(1)).arg("--detached");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.reopen().map_err(failed)?);
    // Out of reach of this terminal's Ctrl-C, and of its closing.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(&mut command, DETACHED_PROCESS);
    let mut child = command.spawn().map_err(failed)?;

    // It writes its banner in one piece, and nothing else.
    let mut banner = vec![0; 1 << 16];
    let len = child.stdout.take().map_or(Ok(0), |mut out| out.read(&mut banner)).map_err(failed)?;
    if len == 0 {
        child.wait().map_err(failed)?;
        output::remark(&fs::read_to_string(log.path()).map_err(failed)?);
        return Ok(ExitCode::FAILURE);
    }
    let (_, path) = log.keep().map_err(|error| failed(error.error))?;
    output::write(&banner[..len])?;
    output::print(&format!("Its log is {}. Stop it with `minimq down`.", path.display()))?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(windows)]
const DETACHED_PROCESS: u32 = 8;

/// Completes when `minimq down` asks. Call it before the cluster starts.
pub fn stop_request(data_dir: Option<&Path>) -> impl Future<Output = ()> + use<> {
    let data_dir = data_dir.and_then(|dir| std::path::absolute(dir).ok());
    STOPPABLE.get_or_init(|| Stopping { data_dir });
    STOP.notified()
}

/// The console's pages, and the route of `minimq down`. The API's checks apply to both.
pub fn pages() -> Router {
    let pages = minimq_console::pages();
    let Some(stopping) = STOPPABLE.get() else { return pages };
    let stop = async || {
        // After a moment, so that the answer gets out.
        tokio::spawn(async {
            tokio::time::sleep(LOOK_EVERY).await;
            STOP.notify_one();
        });
        Json(stopping.clone())
    };
    pages.route(STOP_PATH, post(stop))
}

/// Stop a cluster that `minimq up` has started; its data stays
#[derive(Args)]
pub struct Down {
    #[command(flatten)]
    target: Target,
}

impl Down {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let client = self.target.connect().await?;
        let Stopping { data_dir } =
            client.post(STOP_PATH, &()).await.map_err(|failure| match client.last_failure() {
                Some(minimq::ErrorKind::NotFound) => {
                    "that cluster was not started by `minimq up`".into()
                }
                _ => failure,
            })?;
        let is_locked =
            || data_dir.as_ref().is_some_and(|dir| minimq_disk::is_locked(&dir.join("lock")));
        let stopped = async {
            while client.is_listening().await || is_locked() {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        let waited = tokio::time::timeout(STOP_PATIENCE, stopped).await;
        waited.map_err(|_| format!("the cluster has not stopped after {STOP_PATIENCE:?}"))?;
        output::print("Stopped.").map(|()| ExitCode::SUCCESS)
    }
}
