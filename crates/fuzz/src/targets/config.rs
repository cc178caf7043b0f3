//! Config files, and the values in them.

use std::path::Path;

use minimq_acl::{PolicyType, Rule};
use minimq_config::{Config, ConfigFile, Options, decode};
use minimq_model::{Advertised, Settings};

use super::parts;
use crate::lines;

pub fn broker_conf(input: &[u8]) {
    config_file("broker.conf", input);
}

pub fn minimq_toml(input: &[u8]) {
    config_file("minimq.toml", input);
}

pub fn some_toml() -> Vec<Vec<u8>> {
    [lines("minimq_toml"), vec![minimq_config::STARTER.into()]].concat()
}

/// Each finding has a line of the file and is safe to print. What is accepted a broker accepts too,
/// and means the same however an editor ends the lines.
fn config_file(name: &str, input: &[u8]) {
    let (file, text) = (ConfigFile::parse(Path::new(name), input), decode(input));
    for finding in &file.findings {
        assert!((1..=text.split('\n').count()).contains(&finding.line), "{finding:?}");
        assert!(!finding.to_string().contains(char::is_control), "{finding:?}");
    }
    let options = file.options.clone();
    if let Err(mistakes) = Config::merge(Options::default(), vec![file]) {
        return assert!(mistakes.starts_with(name) || mistakes.contains("--tls"), "{mistakes}");
    }
    for (key, value) in &options.cluster.settings {
        let is_brokers = Settings::KEYS.iter().any(|known| known.name == key);
        assert!(!is_brokers || Settings::default().set(key, value).is_ok(), "{key}={value:?}");
    }
    let windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let windows: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(ConfigFile::parse(Path::new(name), &windows).options, options);
}

pub fn some_settings() -> Vec<Vec<u8>> {
    let defaults = Settings::default().entries().into_iter().map(|(_, value)| value.into());
    defaults.chain(lines("setting")).collect()
}

/// As the value of any setting, or as an address, text is refused or reads back as it is written.
pub fn setting(input: &[u8]) {
    let [value] = parts(input);
    let (mut settings, mut copy) = (Settings::default(), Settings::default());
    for key in Settings::KEYS {
        if let Err(error) = settings.set(key.name, &value) {
            assert!(error.to_string().starts_with(key.name), "{error}");
        }
    }
    settings.entries().iter().for_each(|(key, value)| copy.set(key, value).unwrap());
    // A secret is never written.
    assert_eq!(copy, Settings { initial_user: None, ..settings });
    if let Ok(address) = value.parse::<Advertised>() {
        assert_eq!(address.to_string().parse(), Ok(address));
    }
}

/// An entry of an access policy that is accepted is spelt in a way that stays as it is.
pub fn policy(input: &[u8]) {
    let [resource, action, range, decision] = parts(input);
    let parse = |resource: &str| {
        let actions = std::slice::from_ref(&action);
        Rule::parse(PolicyType::Custom, resource, actions, vec![range.clone()], &decision).ok()
    };
    if let Some(rule) = parse(&resource) {
        assert_eq!(parse(&rule.resource), Some(rule));
    }
}
