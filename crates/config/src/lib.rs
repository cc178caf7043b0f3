//! What a cluster starts with. Flags beat `MINIMQ_*` variables, which beat config files.
//!
//! Every source yields the same [`Options`]. A variable or a key of `minimq.toml` is read by the
//! parser of the flag that it is named after, so the three cannot drift apart.

mod broker_conf;
mod chaos;
mod environment;
mod file;
mod minimq_toml;
mod options;
mod properties;
mod proxy_json;
pub mod settings;
mod text;

use std::path::{Path, PathBuf};

use minimq_control::types::Seed;

pub use chaos::ChaosOptions;
pub use file::{ConfigFile, Finding, Verdict};
pub use options::{ClusterOptions, ExtraListener, Options};
pub use text::decode;

/// Read from the current directory, unless other files are named.
pub const DEFAULT_FILE: &str = "minimq.toml";

/// Where data is kept, unless another directory is named.
pub const DEFAULT_DATA_DIR: &str = ".minimq";
/// What `minimq init` writes.
pub const STARTER: &str = include_str!("starter.toml");

/// All sources, merged.
#[derive(Debug, Default)]
pub struct Config {
    pub options: Options,
    pub seed: Seed,
    pub warnings: Vec<String>,
    /// The files that were read.
    pub files: Vec<PathBuf>,
}

impl Config {
    /// Reads this process's variables and the config files, and puts `flags` on top.
    /// An error has a line for each mistake.
    pub fn load(flags: Options) -> Result<Self, String> {
        Self::load_over(None, flags)
    }

    /// With `own` files underneath, which also take the place of the default file.
    pub fn load_over(own: Option<Vec<ConfigFile>>, flags: Options) -> Result<Self, String> {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let (from_environment, warnings) = environment::read(variables)?;
        let given = flags.over(from_environment);
        let mut paths = given.cluster.config.clone();
        if own.is_none() && paths.is_empty() && Path::new(DEFAULT_FILE).exists() {
            paths.push(DEFAULT_FILE.into());
        }
        let named = paths.iter().map(|path| ConfigFile::read(path));
        let files = own.into_iter().flatten().map(Ok).chain(named).collect::<Result<_, _>>()?;
        let mut config = Self::merge(given, files)?;
        config.warnings.extend(warnings);
        Ok(config)
    }

    /// A later file beats an earlier one, and `given` beats them all.
    pub fn merge(given: Options, files: Vec<ConfigFile>) -> Result<Self, String> {
        let mut config = Self::default();
        let mut mistakes = Vec::new();
        let mut copied_host = None;
        for file in files {
            for finding in &file.findings {
                let sentence = format!("{}: {finding}", file.place(finding.line));
                match finding.verdict {
                    Verdict::Invalid => mistakes.push(sentence),
                    Verdict::Misspelt if file.is_toml => mistakes.push(sentence),
                    Verdict::Misspelt | Verdict::Warning => config.warnings.push(sentence),
                    Verdict::Applied | Verdict::Ignored => {}
                }
            }
            let places = file.seed_lines.iter().map(|&(list, line)| (list, file.place(line)));
            config.seed.sources.0.extend(places);
            config.seed.topics.extend(file.seed.topics);
            config.seed.groups.extend(file.seed.groups);
            config.seed.messages.extend(file.seed.messages);
            config.options = file.options.over(config.options);
            config.files.push(file.path);
            copied_host = file.broker_host.or(copied_host);
        }
        if !mistakes.is_empty() {
            return Err(mistakes.join("\n"));
        }
        config.options = given.over(config.options);
        if let Some(host) = copied_host {
            config.advertise_copied_host(&host)?;
        }
        if config.options.cluster.tls_cert.is_some() != config.options.cluster.tls_key.is_some() {
            return Err("--tls-cert and --tls-key go together: give both or neither".into());
        }
        Ok(config)
    }

    /// While we listen on loopback, any other host in a route is someone else's broker, and in a
    /// copied file quite possibly the production one.
    fn advertise_copied_host(&mut self, host: &str) -> Result<(), String> {
        let cluster = &mut self.options.cluster;
        if cluster.advertise.is_some() {
            return Ok(());
        }
        if cluster.bind.is_some_and(|address| !address.is_loopback()) {
            cluster.advertise = Some(host.parse()?);
        } else if !["127.0.0.1", "localhost"].contains(&host) {
            self.warnings.push(format!(
                "brokerIP1={host} is not handed out, because minimq listens on loopback only; \
                 add --bind 0.0.0.0 if that is this machine's address"
            ));
        }
        Ok(())
    }
}

/// Completes a complaint about an unknown name.
fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    minimq_model::names::nearest(name, known).map(|nearest| format!("did you mean {nearest}?"))
}
