//! Which servers this user has started through the scripts, and stopping them.
//!
//! Each holds the lock on a file named after its kind and its process. A killed one leaves the file
//! behind, but not the lock, so a process that has its number later is left alone.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use crate::{Failure, output};

/// Stop the name servers, brokers or proxies that these scripts have started
#[derive(Parser)]
#[command(name = "mqshutdown")]
pub struct Flags {
    kind: Kind,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    Namesrv,
    Broker,
    Proxy,
}

impl Kind {
    fn script(self) -> &'static str {
        match self {
            Self::Namesrv => "mqnamesrv",
            Self::Broker => "mqbroker",
            Self::Proxy => "mqproxy",
        }
    }

    /// The process id and the file of each, oldest id first.
    fn running(self) -> Vec<(i32, PathBuf)> {
        let entries = dir().and_then(|dir| fs::read_dir(dir).ok()).into_iter().flatten().flatten();
        let mut all = Vec::from_iter(entries.filter_map(|entry| {
            let id = entry
                .file_name()
                .to_str()?
                .strip_prefix(self.script())?
                .strip_prefix('-')?
                .parse()
                .ok()?;
            minimq_disk::is_locked(&entry.path()).then(|| (id, entry.path()))
        }));
        all.sort();
        all
    }
}

fn dir() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".minimq-running"))
}

/// For minimq's own commands, which need the port and the token.
pub fn ready_file_of_broker() -> Option<PathBuf> {
    Some(Kind::Broker.running().first()?.1.with_extension("json"))
}

pub struct Running {
    path: PathBuf,
    _lock: File,
}

impl Running {
    /// A server also runs where it cannot be noted, as in a container with a read-only root.
    pub fn note(kind: Kind) -> Option<Self> {
        let dir = dir()?;
        let path = dir.join(format!("{}-{}", kind.script(), std::process::id()));
        let file = fs::create_dir_all(&dir).and_then(|()| File::create(&path)).ok()?;
        file.try_lock().ok()?;
        Some(Self { path, _lock: file })
    }

    pub fn ready_file(&self) -> PathBuf {
        self.path.with_extension("json")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Flags {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let (script, running) = (self.kind.script(), self.kind.running());
        if running.is_empty() {
            output::print(&format!("No {script} running."))?;
            return Ok(ExitCode::from(255));
        }
        for (id, _) in running {
            output::print(&format!("The {script}({id}) is running..."))?;
            terminate(id).map_err(|cause| format!("cannot stop process {id}: {cause}"))?;
            output::print(&format!("Send shutdown request to {script}({id}) OK"))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[cfg(unix)]
fn terminate(id: i32) -> io::Result<()> {
    use rustix::process::{Pid, Signal, kill_process};
    let id =
        Some(id).filter(|id| *id > 0).and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(kill_process(id, Signal::TERM)?)
}

/// Windows has no gentler signal for a console program of another window.
#[cfg(windows)]
fn terminate(id: i32) -> io::Result<()> {
    let done =
        std::process::Command::new("taskkill").args(["/F", "/PID", &id.to_string()]).output()?;
    done.status.success().then_some(()).ok_or_else(|| io::Error::other(done.status.to_string()))
}
