//! `minimq repair`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use minimq_config::DEFAULT_DATA_DIR;

use crate::{Failure, output};

/// Check a stopped cluster's data, and save what can be saved of anything damaged
#[derive(Args)]
#[command(after_help = "The damaged originals are kept in a folder inside the data directory.")]
pub struct Repair {
    #[arg(long, value_name = "DIR", env = "MINIMQ_DATA_DIR", default_value = DEFAULT_DATA_DIR)]
    data_dir: PathBuf,
}

impl Repair {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let progress = output::progress("reading every message", None);
        let report = minimq::repair(&self.data_dir);
        progress.finish_and_clear();
        let report = report.map_err(|error| error.to_string())?;
        if report.is_empty() {
            output::print("Nothing is damaged.")?;
        }
        report.iter().try_for_each(|line| output::print(&output::clean(line)))?;
        Ok(ExitCode::SUCCESS)
    }
}
