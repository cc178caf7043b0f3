//! Whatever happens to a file of the data directory, it is harmless, or it is named and repaired.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use minimq::{Cluster, NewMessage, Search, StartError, Topic, blocking};
use tempfile::TempDir;

const BODIES: [&str; 4] = ["first", "second", "third", "timer"];

fn start(dir: &Path) -> Result<blocking::Cluster, StartError> {
    Cluster::builder().data_dir(dir).start_blocking()
}

fn fill(dir: &Path) {
    let cluster = start(dir).unwrap();
    cluster.put_topic(Topic::new("orders").queues(1)).unwrap();
    for body in &BODIES[..3] {
        cluster.send(NewMessage::new("orders", *body)).unwrap();
    }
    cluster.send(NewMessage::new("orders", "timer").delay(Duration::from_secs(7200))).unwrap();
}

/// The bodies, sorted, and the topics' `DataVersion`.
fn contents(cluster: &Cluster) -> (Vec<String>, i64) {
    let messages = cluster.messages(&Search::new()).unwrap().items;
    let mut bodies: Vec<_> =
        messages.iter().map(|message| message.body.text().to_string()).collect();
    bodies.sort();
    (bodies, cluster.status().brokers[0].topics_version.counter)
}

/// Files and folders, relative to `root`, parents first.
fn entries(root: &Path, below: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root.join(below)).into_iter().flatten() {
        let path = below.join(entry.unwrap().file_name());
        found.push(path.clone());
        found.extend(entries(root, &path));
    }
    found
}

fn copy_of(original: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    for entry in entries(original, Path::new("")) {
        match original.join(&entry).is_dir() {
            true => fs::create_dir(copy.path().join(entry)).unwrap(),
            false => drop(fs::copy(original.join(&entry), copy.path().join(entry)).unwrap()),
        }
    }
    copy
}

fn harm(path: &Path, how: &str) {
    if path.is_dir() {
        return fs::remove_dir_all(path).unwrap();
    }
    let mut bytes = fs::read(path).unwrap();
    // sled pads its file with zeros, which mean nothing.
    let middle = bytes.iter().rposition(|byte| *byte != 0).unwrap_or(0) / 2;
    match how {
        "missing" => return fs::remove_file(path).unwrap(),
        "emptied" => bytes.clear(),
        "truncated" => bytes.truncate(middle),
        _ => bytes.iter_mut().skip(middle).take(1).for_each(|byte| *byte ^= 0x55),
    }
    fs::write(path, bytes).unwrap();
}

#[test]
fn damage_is_harmless_or_else_named_and_repaired() {
    let original = TempDir::new().unwrap();
    fill(original.path());
    assert_eq!(minimq::repair(original.path()).unwrap(), [""; 0]);
    let whole = contents(&start(original.path()).unwrap());
    assert_eq!(whole.0, BODIES);

    let mut repairs = 0;
    // Without its folder, a broker is one that was never there.
    let all = entries(original.path(), Path::new(""));
    for entry in
        all.iter().filter(|entry| !entry.ends_with("brokers") && !entry.ends_with("broker-a"))
    {
        for how in ["missing", "emptied", "truncated", "flipped"] {
            let (dir, case) = (copy_of(original.path()), format!("{} {how}", entry.display()));
            harm(&dir.path().join(entry), how);
            let error = match start(dir.path()) {
                Ok(cluster) => {
                    assert_eq!(contents(&cluster), whole, "{case}");
                    continue;
                }
                Err(error) => error.to_string(),
            };
            assert!(error.contains(dir.path().to_str().unwrap()), "{case}: {error}");
            assert!(error.contains("minimq repair"), "{case}: {error}");

            assert!(!minimq::repair(dir.path()).expect(&case).is_empty(), "{case}");
            let cluster = start(dir.path()).expect(&case);
            let (bodies, version) = contents(&cluster);
            assert!(
                version >= whole.1 && bodies.iter().all(|body| whole.0.contains(body)),
                "{case}"
            );
            let is_in_log = entry.iter().any(|part| part == "log");
            assert!(is_in_log || bodies == whole.0, "{case}");
            assert!(cluster.topic("orders").is_ok(), "{case}");
            repairs += 1;
        }
    }
    assert!(repairs >= 20, "only {repairs} cases were noticed");
}

/// `samples/format-1` holds what `fill` stores. Every later release must open it.
#[test]
fn the_stored_sample_of_each_format_opens() {
    let dir = copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/format-1"));
    let builder = Cluster::builder().data_dir(dir.path()).set("fileReservedTime", 1_000_000);
    let cluster = builder.start_blocking().unwrap();
    cluster.advance(Duration::from_secs(7200)).unwrap();
    let page = cluster.messages(&Search::new().text("timer")).unwrap();
    assert_eq!((page.items.len(), contents(&cluster)), (1, (BODIES.map(String::from).to_vec(), 1)));
}
