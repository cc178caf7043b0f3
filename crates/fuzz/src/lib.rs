//! What must hold for any input. Each target is a check that panics if it does not, and some valid
//! inputs to start from.
//!
//! `cargo test` runs every check on its seeds, on seeded mutations of them, and on the files in
//! `findings/TARGET`, each of which once made it fail. `scripts/fuzz` runs them under libFuzzer.

mod extremes;
mod scene;
mod targets;
#[cfg(test)]
mod tests;
mod wire;

use std::path::{Path, PathBuf};
use std::{env, fs, process};

struct Target {
    name: &'static str,
    check: fn(&[u8]),
    seeds: fn() -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($module:ident::$name:ident, $seeds:expr, $mutations:literal;)*) => {
        const TARGETS: &[Target] = &[$(
            Target { name: stringify!($name), check: targets::$module::$name, seeds: $seeds },
        )*];

        #[cfg(test)]
        mod holds {$(
            #[test]
            fn $name() {
                crate::tests::try_out(stringify!($name), $mutations);
            }
        )*}
    };
}

// The check, its seeds, and how many mutations of them a test run tries.
targets! {
    remoting::frames, targets::remoting::some_frames, 2_000;
    remoting::json_header, || lines("json_header"), 5_000;
    remoting::binary_header, || lines("binary_header"), 2_000;
    remoting::json_dialect, || lines("json_dialect"), 2_000;
    remoting::batch, || lines("batch"), 2_000;
    remoting::registration, || lines("registration"), 300;
    message::properties, || lines("properties"), 2_000;
    message::compressed_body, targets::message::some_bodies, 300;
    message::tags, || lines("tags"), 1_000;
    message::sql, targets::message::some_sql, 3_000;
    config::broker_conf, || lines("broker_conf"), 100;
    config::minimq_toml, targets::config::some_toml, 100;
    config::setting, targets::config::some_settings, 1_000;
    config::policy, || lines("policy"), 1_000;
    storage::log, targets::storage::some_logs, 300;
    storage::metadata, || lines("metadata"), 1_000;
    storage::snapshot, || lines("snapshot"), 30;
    requests::broker, || lines("broker"), 5;
    requests::name_server, || lines("name_server"), 5;
    requests::grpc, || lines("grpc"), 5;
    requests::http, || lines("http"), 5;
    requests::handles, || lines("handles"), 15;
    requests::credentials, || lines("credentials"), 15;
}

/// Readies `FUZZ_DIR` for the target that `FUZZ_TARGET` names, and returns its check. Without a
/// name, lists the targets and exits.
pub fn prepare() -> fn(&[u8]) {
    let Ok(name) = env::var("FUZZ_TARGET") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(0);
    };
    let target = Target::named(&name);
    if let Some(dir) = env::var_os("FUZZ_DIR").map(PathBuf::from) {
        let mut inputs = [(target.seeds)(), target.findings()].concat();
        let extremes = inputs.iter().flat_map(|input| extremes::of_text(input));
        // Another few each time: libFuzzer reads them all before it looks at the clock.
        inputs.extend(fastrand::choose_multiple(extremes, 100));
        for (number, input) in inputs.iter().enumerate() {
            fs::write(dir.join(format!("corpus/seed-{number}")), input).unwrap();
        }
        let quoted = |word: Vec<u8>| {
            format!("\"{}\"\n", word.iter().map(|it| format!("\\x{it:02x}")).collect::<String>())
        };
        let words: String = extremes::words().into_iter().map(quoted).collect();
        fs::write(dir.join("words"), words).unwrap();
    }
    target.check
}

impl Target {
    fn named(name: &str) -> &'static Self {
        let target = TARGETS.iter().find(|target| target.name == name);
        target.unwrap_or_else(|| panic!("there is no target {name:?}"))
    }

    fn findings(&self) -> Vec<Vec<u8>> {
        let files = files_in(&in_crate("findings").join(self.name));
        files.into_iter().map(|(_, bytes)| bytes).collect()
    }
}

fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Names and contents, by name.
fn files_in(dir: &Path) -> Vec<(String, Vec<u8>)> {
    let files = fs::read_dir(dir).into_iter().flatten().map(|file| file.unwrap());
    let mut files: Vec<_> = files
        .map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap()))
        .collect();
    files.sort();
    files
}

/// The lines under `== section` in the files of `seeds/`. `\xNN` stands for a byte.
fn lines(section: &str) -> Vec<Vec<u8>> {
    let all = concat!(include_str!("../seeds/parsers.txt"), include_str!("../seeds/requests.txt"));
    let heading = format!("== {section}");
    let from = all.lines().skip_while(|line| *line != heading).skip(1);
    let unescaped = |line: &str| {
        let mut parts = line.split("\\x");
        let mut bytes = parts.next().unwrap().as_bytes().to_vec();
        for (digits, rest) in parts.map(|part| part.split_at(2)) {
            bytes.push(u8::from_str_radix(digits, 16).unwrap());
            bytes.extend(rest.as_bytes());
        }
        bytes
    };
    from.take_while(|line| !line.is_empty()).map(unescaped).collect()
}
