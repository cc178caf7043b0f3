//! Watching over the command on Linux and macOS.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Stdio};

use rustix::process::{Pid, Signal, getpgrp, kill_process};
use rustix::termios::tcgetpgrp;
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

const RELAYED: [Signal; 6] =
    [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];

/// Reads the command's process id, and ends its tree if the input closes, as it does when we are
/// killed. A process group would be simpler, but would cut the command off from the terminal.
const WATCHDOG: &str = r#"
    end() { kill -STOP "$1"; for child in $(pgrep -P "$1"); do end "$child"; done; kill -KILL "$1"; }
    read -r command && { read -r _; end "$command"; }"#;

pub fn command(program: &OsStr) -> Command {
    Command::new(program)
}

/// Passes our signals on, so that the command decides when to stop, and has its cluster until then.
pub struct Supervisor {
    signals: mpsc::UnboundedReceiver<Signal>,
    /// An image may have no shell.
    watchdog: Option<process::Child>,
}

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        let (sender, signals) = mpsc::unbounded_channel();
        for kind in RELAYED {
            let mut arrivals = signal(SignalKind::from_raw(kind.as_raw()))?;
            let sender = sender.clone();
            tokio::spawn(async move {
                while arrivals.recv().await.is_some() && sender.send(kind).is_ok() {}
            });
        }
        let mut watchdog = process::Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).process_group(0);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { signals, watchdog: watchdog.spawn().ok() })
    }

    /// As in a shell, a command that a signal ended gives 128 plus the signal's number.
    pub async fn until_exit(&mut self, mut child: Child) -> io::Result<Option<i32>> {
        if let (Some(input), Some(id)) =
            (self.watchdog.as_mut().and_then(|watchdog| watchdog.stdin.as_mut()), child.id())
        {
            let _ = input.write_all(format!("{id}\n").as_bytes());
        }
        let status = loop {
            tokio::select! {
                status = child.wait() => break status?,
                Some(kind) = self.signals.recv() => pass_on(kind, &child),
            }
        };
        Ok(status.code().or(status.signal().map(|number| 128 + number)))
    }

    /// Ends the command and all that it has started, after `until_exit` was given up.
    pub fn end_command(&mut self, _id: u32) {
        // Waiting closes its input.
        let _ = self.watchdog.take().map(|mut watchdog| watchdog.wait());
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.kill().and_then(|()| watchdog.wait());
        }
    }
}

fn pass_on(kind: Signal, child: &Child) {
    // A terminal sends its keys' signals to the command too, and many test runners take a
    // second Ctrl-C to mean "skip the clean-up".
    if matches!(kind, Signal::INT | Signal::QUIT) && in_foreground() {
        return;
    }
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        // It fails only if the command has just ended.
        let _ = kill_process(pid, kind);
    }
}

fn in_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}
