//! `minimq init` and `minimq config check`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use minimq_config::{Config, ConfigFile, DEFAULT_FILE, Options, STARTER, Verdict};

use crate::{Failure, output, up};

/// Write a commented minimq.toml to start from
#[derive(Args)]
pub struct Init {
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
}

impl Init {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let name = self.file.display();
        let written =
            File::create_new(&self.file).and_then(|mut file| file.write_all(STARTER.as_bytes()));
        written.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => format!("{name} exists already, and stays as it is"),
            _ => format!("cannot write {name}: {error}"),
        })?;
        output::remark(&format!("Wrote {name}."));
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Say what becomes of each key; exit with 1 if one is misspelt or invalid
    Check {
        /// A minimq.toml or a broker.conf
        #[arg(default_value = DEFAULT_FILE)]
        file: PathBuf,
    },
}

impl ConfigCommand {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let Self::Check { file } = self;
        let file = ConfigFile::read(&file)?;
        let mut mistakes = 0;
        for finding in &file.findings {
            let (line, verdict) = (finding.line, finding.verdict);
            mistakes += u64::from(matches!(verdict, Verdict::Misspelt | Verdict::Invalid));
            output::print(&output::clean(&format!("{line:>4}  {verdict:<8}  {finding}")))?;
        }
        if mistakes > 0 {
            return Err(format!(
                "{} has {}",
                file.path.display(),
                output::count(mistakes, "mistake")
            ));
        }
        up::rehearse(&Config::merge(Options::default(), vec![file])?).await?;
        Ok(ExitCode::SUCCESS)
    }
}
