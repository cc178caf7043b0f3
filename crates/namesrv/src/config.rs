//! The name server's own settings, under RocketMQ's keys. They last until the process ends.

/// RocketMQ, too, refuses to change these at run time. Most name a file.
const PROTECTED_KEYS: [&str; 4] =
    ["configBlackList", "configStorePath", "kvConfigPath", "rocketmqHome"];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("{0} cannot be changed")]
    Protected(String),
    #[error("the name server has no setting {0:?}; it has {keys}", keys = Config::KEYS.join(", "))]
    Unknown(String),
    #[error("{key} must be true or false, not {value:?}")]
    Invalid { key: String, value: String },
}

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub list_all_topics: bool,
    /// Covers the lists by cluster and by unit flag.
    pub list_topics: bool,
    pub order_conf_in_routes: bool,
    pub order_conf_for_brokers: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            list_all_topics: true,
            list_topics: true,
            order_conf_in_routes: false,
            order_conf_for_brokers: true,
        }
    }
}

impl Config {
    pub const KEYS: [&str; 4] = [
        "enableAllTopicList",
        "enableTopicList",
        "orderMessageEnable",
        "returnOrderTopicConfigToBroker",
    ];

    fn entries(&mut self) -> impl Iterator<Item = (&'static str, &mut bool)> {
        Self::KEYS.into_iter().zip([
            &mut self.list_all_topics,
            &mut self.list_topics,
            &mut self.order_conf_in_routes,
            &mut self.order_conf_for_brokers,
        ])
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<(), ConfigError> {
        if PROTECTED_KEYS.contains(&key) {
            return Err(ConfigError::Protected(key.into()));
        }
        let entry = self.entries().find(|(name, _)| *name == key);
        let (_, setting) = entry.ok_or_else(|| ConfigError::Unknown(key.into()))?;
        let invalid = |_| ConfigError::Invalid { key: key.into(), value: value.into() };
        *setting = value.trim().to_ascii_lowercase().parse().map_err(invalid)?;
        Ok(())
    }

    /// Applies every one of some `key=value` lines, or none.
    pub fn update(&mut self, lines: &str) -> Result<(), ConfigError> {
        let mut updated = *self;
        for line in lines.lines().map(str::trim) {
            if !line.is_empty() && !line.starts_with('#') {
                let (key, value) = line.split_once('=').unwrap_or((line, ""));
                updated.set(key.trim(), value)?;
            }
        }
        *self = updated;
        Ok(())
    }

    pub fn to_lines(mut self) -> String {
        self.entries().map(|(key, value)| format!("{key}={value}\n")).collect()
    }
}
