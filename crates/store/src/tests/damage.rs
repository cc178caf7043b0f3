//! Torn writes are mended, all other damage is named, and repair saves the rest.

use super::*;
use crate::StoreError;
use crate::repair::repair;

/// Writes every kind of record, across several segments, of which retention deletes the first.
fn fill(store: &mut Store) {
    hold(store, message("orders", "carried", 10), 1);
    send(store, message("drained", "old", 1100), 1);
    send(store, message("purged", "gone", 10), 2);
    store.sweep_now(Sweep::Purge("purged"));
    send(store, message("deleted", "gone", 10), 2);
    store.sweep_now(Sweep::Delete("deleted"));
    store.set_skipped(77).unwrap();
    for number in 0..12 {
        send(store, message("orders", &format!("key{number}"), 150), 3 + number);
    }
    let discarded = hold(store, message("orders", "recalled", 10), 20);
    store.discard(discarded).unwrap();
    let half = [message("orders", "half", 10)];
    let held = store.write(Write { hold: Some(Hold::Transaction), ..plain(&half, 21) }).unwrap();
    store.write(Write { releases: Some(held[0].position), ..plain(&half, 22) }).unwrap();
    store.retain(2, u64::MAX);
    store.write(plain(&[message("orders", "x", 10), message("orders", "y", 10)], 23)).unwrap();
}

fn stopped_store() -> (TempDir, Contents) {
    let dir = TempDir::new().unwrap();
    let mut store = Store::open(dir.path()).unwrap();
    fill(&mut store);
    let contents = contents(&store).unwrap();
    drop(store);
    (dir, contents)
}

fn read(dir: &Path) -> Result<Contents, StoreError> {
    contents(&Store::open(dir)?)
}

fn segments(dir: &Path) -> Vec<String> {
    file_names(dir).into_iter().filter(|name| name.ends_with(".log")).collect()
}

fn change(dir: &Path, name: &str, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(dir.join(name)).unwrap();
    edit(&mut bytes);
    fs::write(dir.join(name), bytes).unwrap();
}

fn all_bytes(dir: &Path) -> Vec<Vec<u8>> {
    file_names(dir).iter().map(|name| fs::read(dir.join(name)).unwrap()).collect()
}

fn keys(contents: &Contents) -> Vec<&str> {
    contents.queued.iter().flat_map(|stored| stored.message.keys()).collect()
}

#[test]
fn the_first_format_still_opens() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/format-1");
    let (_, expected) = stopped_store();
    assert_eq!(keys(&expected).len(), 15);
    assert_eq!(read(copy_of(&sample).path()).unwrap(), expected);
}

#[test]
fn a_write_torn_at_any_byte_is_undone_whole() {
    let dir = TempDir::new().unwrap();
    let mut store = Store::open(dir.path()).unwrap();
    let releases = Some(hold(&mut store, message("t", "timer", 5), 1));
    let (before, start) = (contents(&store).unwrap(), store.end());
    let messages = [message("t", "a", 5), message("t", "b", 5)];
    store.write(Write { releases, ..plain(&messages, 2) }).unwrap();

    for len in start..store.end() {
        let copy = copy_of(dir.path());
        change(copy.path(), &segments(dir.path())[0], |bytes| bytes.truncate(len as usize));
        let mut mended = Store::open(copy.path()).unwrap();
        assert_eq!(contents(&mended).unwrap(), before);
        mended.set_skipped(1).unwrap();
        assert_eq!(read(copy_of(copy.path()).path()).unwrap().skipped, 1);
    }
}

#[test]
fn zeros_left_by_a_power_cut_are_a_torn_write() {
    let (dir, expected) = stopped_store();
    change(dir.path(), segments(dir.path()).last().unwrap(), |bytes| bytes.extend([0; 5000]));
    assert_eq!(read(dir.path()).unwrap(), expected);
}

#[test]
fn a_kill_while_a_segment_is_started_loses_nothing() {
    let (dir, expected) = stopped_store();
    let end = Store::open(dir.path()).unwrap().end();
    fs::write(crate::files::segment_path(dir.path(), end), b"").unwrap();
    assert_eq!(read(dir.path()).unwrap(), expected);
}

#[test]
fn a_flipped_byte_is_named_or_changes_nothing() {
    let (dir, expected) = stopped_store();
    let last = segments(dir.path()).pop().unwrap();
    for name in file_names(dir.path()) {
        let sound = fs::read(dir.path().join(&name)).unwrap();
        for at in (0..sound.len()).step_by(3) {
            change(dir.path(), &name, |bytes| bytes[at] ^= 1 << (at % 8));
            match read(dir.path()) {
                // An index is rebuilt, and no one reads a sealed record that is not served.
                Ok(found) => assert!(found == expected && name != last && name != "bounds"),
                Err(error) => assert!(error.is_damage() && error.to_string().contains(&name)),
            }
            fs::write(dir.path().join(&name), &sound).unwrap();
        }
    }
}

#[test]
fn a_flipped_byte_does_not_pass_for_a_torn_write() {
    let dir = TempDir::new().unwrap();
    let mut store = Store::open(dir.path()).unwrap();
    send(&mut store, message("t", "last", 5), 1);
    for at in 0..store.end() as usize {
        let killed = copy_of(dir.path());
        change(killed.path(), &segments(dir.path())[0], |bytes| bytes[at] ^= 0x40);
        assert!(read(killed.path()).unwrap_err().is_damage());
    }
}

#[test]
fn a_truncated_or_missing_file_is_named_and_nothing_is_touched() {
    let (dir, expected) = stopped_store();
    assert!(segments(dir.path()).len() >= 3);
    for name in file_names(dir.path()) {
        let len = fs::read(dir.path().join(&name)).unwrap().len();
        for cut in (0..len).step_by(37).chain([8, len - 1]).map(Some).chain([None]) {
            let copy = copy_of(dir.path());
            match cut {
                Some(len) => change(copy.path(), &name, |bytes| bytes.truncate(len)),
                None => fs::remove_file(copy.path().join(&name)).unwrap(),
            }
            let before = all_bytes(copy.path());
            if name.ends_with(".index") {
                assert_eq!(read(copy.path()).unwrap(), expected);
                assert_eq!(all_bytes(copy.path()), all_bytes(dir.path()));
            } else {
                let error = read(copy.path()).unwrap_err();
                assert!(error.is_damage() && error.to_string().contains(&name), "{name}: {error}");
                assert_eq!(all_bytes(copy.path()), before);
            }
        }
    }
}

#[test]
fn the_loss_of_the_last_segment_is_noticed_after_a_kill() {
    let dir = TempDir::new().unwrap();
    let mut store = Store::open(dir.path()).unwrap();
    send(&mut store, message("t", "a", 2000), 1);
    send(&mut store, message("t", "b", 10), 1);
    let last = segments(dir.path()).pop().unwrap();
    let killed = copy_of(dir.path());
    change(killed.path(), &last, Vec::clear);
    assert!(read(killed.path()).unwrap_err().to_string().contains(&last));
    fs::remove_file(killed.path().join(&last)).unwrap();
    assert!(read(killed.path()).unwrap_err().to_string().contains(&last));
}

fn repaired(dir: &Path) -> (Contents, Vec<String>) {
    let (before, into) = (all_bytes(dir), TempDir::new().unwrap());
    let report = repair(dir, into.path(), &Default::default(), |_| ()).unwrap();
    assert_eq!(all_bytes(dir), before);
    let found = read(into.path()).unwrap();
    assert_eq!(report.saved as usize, found.queued.len() + found.held.len());
    (found, report.losses)
}

#[test]
fn repairing_a_sound_store_changes_only_positions() {
    let (dir, expected) = stopped_store();
    let (mut found, losses) = repaired(dir.path());
    assert_eq!(losses, [""; 0]);
    let old_end = Store::open(dir.path()).unwrap().end();
    for (new, old) in found.queued.iter_mut().zip(&expected.queued) {
        assert!(std::mem::replace(&mut new.position, old.position) > old_end);
    }
    found.held[0].0.position = expected.held[0].0.position;
    found.held[0].1.position = expected.held[0].0.position;
    assert_eq!(found, expected);
    assert!(repair(dir.path(), dir.path(), &Default::default(), |_| ()).is_err());
}

#[test]
fn a_repaired_light_queue_lists_what_is_left_and_keeps_its_end() {
    let (dir, into) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut store = Store::open(dir.path()).unwrap();
    for (offset, key) in (0..).zip(["one", "two", "three"]) {
        let lights = &[("%LMQ%a".into(), offset)];
        store.write(Write { lights, ..plain(&[message("orders", key, 150)], 1) }).unwrap();
    }
    drop(store);
    change(dir.path(), &segments(dir.path())[0], |bytes| {
        let at = bytes.windows(6).position(|window| window == b"twotwo").unwrap();
        bytes[at] = 0;
    });
    repair(dir.path(), into.path(), &Default::default(), |_| ()).unwrap();

    let store = Store::open(into.path()).unwrap();
    let body = |slot| store.record(&slot).unwrap().load().unwrap().message.body[..3].to_vec();
    assert_eq!(Vec::from_iter(store.slots("%LMQ%a", 0, 0).map(body)), [b"one", b"thr"]);
    assert_eq!(store.range("%LMQ%a", 0), QueueRange { origin: 0, min: 1, max: 3 });
}

#[test]
fn repair_closes_a_gap_so_that_no_consumer_skips_a_message() {
    for with_indexes in [true, false] {
        let (dir, expected) = stopped_store();
        for name in file_names(dir.path()) {
            if name.ends_with(".log") {
                change(dir.path(), &name, |bytes| {
                    if let Some(at) = bytes.windows(8).position(|it| it == b"key5key5") {
                        bytes[at] = 0;
                    }
                });
            } else if !with_indexes {
                fs::remove_file(dir.path().join(name)).unwrap();
            }
        }
        let (found, losses) = repaired(dir.path());
        assert_eq!(losses.len(), 1, "{losses:?}");
        let mut rest = keys(&expected);
        rest.retain(|key| *key != "key5");
        assert_eq!(keys(&found), rest);
        assert_eq!(
            found.queues[1],
            ("orders".into(), 0, QueueRange { origin: 0, min: 1, max: 15 })
        );
    }
}

#[test]
fn repair_copes_with_any_damaged_file_and_admits_each_loss() {
    let (dir, expected) = stopped_store();
    for name in file_names(dir.path()) {
        let len = fs::read(dir.path().join(&name)).unwrap().len();
        for (round, at) in (0..len).step_by(61).enumerate() {
            let copy = copy_of(dir.path());
            match round {
                1 => fs::remove_file(copy.path().join(&name)).unwrap(),
                _ if round % 2 == 0 => change(copy.path(), &name, |bytes| bytes.truncate(at)),
                _ => change(copy.path(), &name, |bytes| bytes[at] ^= 0xff),
            }
            let (found, losses) = repaired(copy.path());
            let is_whole = keys(&found) == keys(&expected) && found.held.len() == 1;
            assert!(is_whole || !losses.is_empty(), "{name} at {at}");
            assert!(keys(&found).len() >= 8, "{name} at {at}");
        }
    }
}
