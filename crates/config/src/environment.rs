//! `MINIMQ_DATA_DIR` for `--data-dir`, and `MINIMQ_SET_MAX_MESSAGE_SIZE` for a setting.

use std::ffi::OsString;

use minimq_model::names;

use crate::{Options, settings};

const PREFIX: &str = "MINIMQ_";
const SETTING_PREFIX: &str = "MINIMQ_SET_";

/// Also returns warnings. An unknown variable is no error: other tools share the prefix.
pub(crate) fn read(
    variables: impl Iterator<Item = (String, OsString)>,
) -> Result<(Options, Vec<String>), String> {
    let known: Vec<_> = Options::keys().iter().map(|key| key.to_uppercase()).collect();
    let (mut options, mut warnings) = (Options::default(), Vec::new());
    // Compose files and CI templates pass an unset variable on as an empty one.
    for (name, value) in variables.filter(|(_, value)| !value.is_empty()) {
        let named = |problem| format!("{name} {problem}");
        let Some(flag) = name.strip_prefix(PREFIX) else { continue };
        if let Some(spelling) = name.strip_prefix(SETTING_PREFIX) {
            let (key, value) = (setting_key(spelling), value.to_string_lossy().trim().to_owned());
            settings::check(&key, &value).map_err(named)?;
            options.cluster.settings.push((key, value));
        } else if known.iter().any(|known| known == flag) {
            let option = Options::of_key(&flag.to_lowercase(), &[value]);
            option.and_then(|option| options.add(option)).map_err(named)?;
        } else if let Some(nearest) = names::nearest(flag, known.iter().map(String::as_str))
            // `MINIMQ_BIN` is where the test kits find the binary.
            && flag != "BIN"
        {
            warnings.push(named(format!("is not read; did you mean {PREFIX}{nearest}?")));
        }
    }
    Ok((options, warnings))
}

/// Case and underscores do not count, as Windows keeps no case.
fn setting_key(spelling: &str) -> String {
    let letters = spelling.replace('_', "");
    settings::keys().find(|key| key.eq_ignore_ascii_case(&letters)).map_or(letters, String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(variables: &[(&str, &str)]) -> Result<(Options, Vec<String>), String> {
        read(variables.iter().map(|&(name, value)| (name.into(), value.into())))
    }

    #[test]
    fn variables_are_read_as_their_flags() {
        let (options, warnings) = read_all(&[
            ("MINIMQ_BROKER_PORT", "20911"),
            ("MINIMQ_FREE_PORTS", "1"),
            ("MINIMQ_DATA_DIR", ""),
            ("MINIMQ_SET_BROKER_IP1", "mq.local"),
            ("MINIMQ_URL", "http://127.0.0.1:1"),
            ("MINIMQ_BIN", "minimq"),
            ("MINIMQ_STRIKT", "true"),
        ])
        .unwrap();
        assert_eq!((options.cluster.broker_port, options.free_ports), (Some(20911), Some(true)));
        assert_eq!(options.data_dir, None);
        assert_eq!(options.cluster.settings, [("brokerIP1".into(), "mq.local".into())]);
        assert_eq!(warnings, ["MINIMQ_STRIKT is not read; did you mean MINIMQ_STRICT?"]);
    }

    #[test]
    fn a_mistake_names_its_variable() {
        let error = |name, value| read_all(&[(name, value)]).unwrap_err();
        assert!(error("MINIMQ_BROKERS", "two").starts_with("MINIMQ_BROKERS cannot be \"two\""));
        assert!(error("MINIMQ_SET_MAX_MESAGE_SIZE", "1").ends_with("did you mean maxMessageSize?"));
    }
}
