//! `minimq rocketmq-home`.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use minimq_disk::Draft;

use crate::{Failure, output};

/// Old start scripts edit the last two, to shrink the JVM's heap.
const SCRIPTS: [&str; 8] = [
    "mqnamesrv",
    "mqbroker",
    "mqproxy",
    "mqadmin",
    "mqshutdown",
    "tools.sh",
    "runserver.sh",
    "runbroker.sh",
];
const SHELL_SCRIPT: &str = include_str!("files/script.sh");
const WINDOWS_SCRIPT: &str = include_str!("files/script.cmd");
/// In both kinds of script.
const MARK: &str = "Written by `minimq rocketmq-home`";

const BROKER_CONF: &str = include_str!("files/broker.conf");

/// Write RocketMQ's bin and conf directories, with scripts that run minimq
#[derive(Args)]
#[command(
    after_help = "The directory gets a copy of this program. Run the command again to update it; \
                        your changes in conf stay.

Example:
  minimq rocketmq-home ~/rocketmq
  ~/rocketmq/bin/mqnamesrv &
  ~/rocketmq/bin/mqbroker -n 127.0.0.1:9876 --enable-proxy &"
)]
pub struct WriteHome {
    dir: PathBuf,
}

impl WriteHome {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let (bin, conf) = (self.dir.join("bin"), self.dir.join("conf"));
        let scripts: Vec<_> = SCRIPTS
            .into_iter()
            .flat_map(|file| {
                let name = file.trim_end_matches(".sh");
                let [shell, windows] = [SHELL_SCRIPT, WINDOWS_SCRIPT]
                    .map(|script| script.replace("@NAME@", name).replace('\r', ""));
                [
                    (bin.join(file), shell),
                    (bin.join(format!("{name}.cmd")), windows.replace('\n', "\r\n")),
                ]
            })
            .collect();
        let is_foreign = |path| {
            fs::read(path).is_ok_and(|content| !String::from_utf8_lossy(&content).contains(MARK))
        };
        if let Some((path, _)) = scripts.iter().find(|(path, _)| is_foreign(path)) {
            return Err(format!(
                "{} is not minimq's, and would be lost; choose another directory",
                path.display()
            ));
        }

        let program = env::current_exe().and_then(File::open);
        let program = program.map_err(|cause| format!("cannot read this program: {cause}"))?;
        write(&bin.join(format!("minimq{EXE_SUFFIX}")), program, 0o755)?;
        for (path, text) in scripts {
            write(&path, text.as_bytes(), 0o755)?;
        }
        for (name, text) in [
            ("broker.conf", BROKER_CONF),
            ("2m-noslave/broker-a.properties", BROKER_CONF),
            ("2m-noslave/broker-b.properties", &BROKER_CONF.replace("broker-a", "broker-b")),
            ("rmq-proxy.json", include_str!("files/rmq-proxy.json")),
            ("tools.yml", include_str!("files/tools.yml")),
        ] {
            if !conf.join(name).exists() {
                write(&conf.join(name), text.as_bytes(), 0o644)?;
            }
        }
        output::print(&output::clean(&format!("Wrote {} and {}.", bin.display(), conf.display())))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn write(path: &Path, mut content: impl Read, unix_mode: u32) -> Result<(), Failure> {
    let dir = path.parent().unwrap_or(path);
    let mut attempt = || {
        fs::create_dir_all(dir)?;
        let mut draft = Draft::of(path, unix_mode)?;
        io::copy(&mut content, draft.file())?;
        draft.publish()
    };
    attempt().map_err(|cause| format!("cannot write {}: {cause}", path.display()))
}
