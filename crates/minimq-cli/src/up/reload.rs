//! Applying a config file's seed again when the file changes.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, future};

use minimq::{Cluster, Seed};
use minimq_config::{Config, Options};

/// A change counts once two looks agree, so that a file is not read while an editor writes it.
const LOOK_EVERY: Duration = Duration::from_millis(300);

type Contents = Vec<Option<Vec<u8>>>;

/// `applied` is what the files held when the cluster was about to start.
pub async fn follow(
    cluster: &Cluster,
    flags: &Options,
    started: &Config,
    mut applied: Contents,
) -> Infallible {
    if started.files.is_empty() {
        return future::pending().await;
    }
    let (mut last_seen, mut seed) = (applied.clone(), started.seed.clone());
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let seen = contents(&started.files);
        if std::mem::replace(&mut last_seen, seen.clone()) != seen || seen == applied {
            continue;
        }
        applied = seen;
        match apply(cluster, flags, started, &seed) {
            Ok(newer) => seed = newer,
            Err(problem) => tracing::error!("{problem}; nothing has changed"),
        }
    }
}

pub fn contents(files: &[PathBuf]) -> Contents {
    files.iter().map(|path| fs::read(path).ok()).collect()
}

fn apply(
    cluster: &Cluster,
    flags: &Options,
    started: &Config,
    seed: &Seed,
) -> Result<Seed, String> {
    let config = Config::load(flags.clone())?;
    if config.seed != *seed {
        cluster.seed(config.seed.clone()).map_err(|error| error.message)?;
        tracing::info!("applied the changed seed");
    }
    let mut pending = config.options.differences(&started.options);
    let (before, after) = (names(seed), names(&config.seed));
    pending.extend(before.difference(&after).map(|name| format!("the removal of {name}")));
    if seed.messages.iter().any(|message| !config.seed.messages.contains(message)) {
        pending.push("the removal of a message".into());
    }
    if !pending.is_empty() {
        tracing::warn!("these changes need a restart: {}", pending.join(", "));
    }
    Ok(config.seed)
}

fn names(seed: &Seed) -> BTreeSet<String> {
    let topics = seed.topics.iter().map(|topic| format!("topic {}", topic.name));
    topics.chain(seed.groups.iter().map(|group| format!("group {}", group.name))).collect()
}
