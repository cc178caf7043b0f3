//! Dropped messages give their space back, and readers outside the lock are not disturbed.

use super::*;
use crate::StoreError;

fn disk_usage(dir: &Path) -> u64 {
    file_names(dir).iter().map(|name| fs::metadata(dir.join(name)).unwrap().len()).sum()
}

#[test]
fn the_disk_stays_near_the_limit_and_keeps_an_old_timer() {
    const LIMIT: u64 = 100_000;
    let dir = TempDir::new().unwrap();
    let mut store = Store::open(dir.path()).unwrap();
    let timer = hold(&mut store, message("t", "timer", 100), 0);
    for now in 0..1000 {
        send(&mut store, message("t", "k", 1000), now);
        store.retain(0, LIMIT);
        assert!(disk_usage(dir.path()) < LIMIT * 3 / 2);
        assert!(now < 100 || store.bytes() >= LIMIT * 15 / 16);
    }
    drop(store);
    let store = Store::open(dir.path()).unwrap();
    let stored = store.record_at(timer).unwrap().load().unwrap();
    assert_eq!((stored.position, stored.message), (timer, message("t", "timer", 100)));
}

#[test]
fn timers_beyond_the_limit_neither_crowd_out_messages_nor_are_copied_each_time() {
    let mut store = Store::in_memory();
    for _ in 0..100 {
        hold(&mut store, message("t", "timer", 1000), 0);
    }
    for now in 0..1000 {
        send(&mut store, message("t", "k", 1000), now);
        store.retain(0, 10_000);
    }
    assert_eq!(store.held().count(), 100);
    assert!(store.slots("t", 0, 0).count() >= 8);
    assert!(store.end() < 3_000_000, "wrote {} bytes", store.end());
    assert!(store.end() - store.log.start() < 300_000);
}

#[test]
fn a_purge_frees_the_disk_under_a_reader() {
    let dir = TempDir::new().unwrap();
    let mut store = Store::open(dir.path()).unwrap();
    let position = send(&mut store, message("t", "k", 50_000), 1);
    let (record, search) = (store.record_at(position).unwrap(), store.search(None, "k"));
    // Twice, because Windows may go on listing a deleted file until its reader has closed it.
    for now in [2, 3] {
        store.sweep_now(Sweep::PurgeAll);
        send(&mut store, message("t", "k", 1), now);
    }
    assert!(cfg!(windows) || disk_usage(dir.path()) < 1000);
    let stored = record.load().unwrap();
    assert_eq!(stored.message, message("t", "k", 50_000));
    assert_eq!(search.run().map(Result::unwrap).collect::<Vec<_>>(), [stored]);
    drop(record);
    assert!(disk_usage(dir.path()) < 1000);
}

#[test]
fn keys_with_one_hash_are_told_apart() {
    assert_eq!(crate::tag_hash(Some("plumless")), crate::tag_hash(Some("buckeroo")));
    let mut store = Store::in_memory();
    let position = send(&mut store, message("t", "plumless", 1), 1);
    send(&mut store, message("t", "buckeroo", 1), 1);
    let found = store.search(None, "plumless").run().map(|it| it.unwrap().position);
    assert_eq!(found.collect::<Vec<_>>(), [position]);
}

#[test]
fn a_refused_write_stores_nothing() {
    let mut store = Store::in_memory();
    let messages = [message("t", "a", 1), message("other", "b", 1)];
    let timer = hold(&mut store, messages[0].clone(), 1);
    store.discard(timer).unwrap();
    let end = store.end();
    assert!(matches!(store.write(plain(&messages, 1)), Err(StoreError::MixedTopics)));
    let late = Write { releases: Some(timer), ..plain(&messages[..1], 1) };
    assert!(matches!(store.write(late), Err(StoreError::NotHeld(_))));
    assert_eq!(store.end(), end);
    assert!([0, end, u64::MAX].into_iter().all(|position| store.record_at(position).is_none()));
    assert_eq!(store.slots("t", 0, u64::MAX).count(), 0);
}

#[test]
fn purging_costs_the_same_however_many_topics_earlier_purges_have_emptied() {
    let mut store = Store::in_memory();
    for number in 0..2000 {
        send(&mut store, message(&format!("t{number}"), "k", 10), 1);
        store.sweep_now(Sweep::PurgeAll);
        assert!(store.index.live.is_empty());
    }
    assert_eq!(store.range("t0", 0), QueueRange { origin: 1, min: 1, max: 1 });
    assert!(store.end() < 2000 * 500, "wrote {} bytes", store.end());
}

#[test]
fn a_draft_is_nothing_until_it_is_adopted() {
    let keys = |store: &Store| -> Vec<String> {
        store.export().1.map(|exported| exported.unwrap().stored.message.keys().collect()).collect()
    };
    let dir = TempDir::new().unwrap();
    let mut store = Store::open(dir.path()).unwrap();
    let staged = |store: &Store| {
        let mut draft = store.stage()().unwrap();
        draft.begin_queue(&"t".into(), 0, 2, 5);
        let (message, hold) = (message("t", "new", 2000), None);
        draft
            .push(&crate::Arrival {
                message,
                queue_id: 0,
                stored_at: 1,
                hold,
                was_held: false,
                lights: Vec::new(),
            })
            .unwrap();
        draft.finish().unwrap();
        draft
    };
    let before = file_names(dir.path());
    drop(staged(&store));
    assert_eq!(file_names(dir.path()), before);

    let draft = staged(&store);
    send(&mut store, message("t", "old", 10), 1);
    assert_eq!(keys(&Store::open(copy_of(dir.path()).path()).unwrap()), ["old"]);
    let start = draft.start();
    drop(store.adopt(draft));
    send(&mut store, message("t", "later", 10), 2);
    let killed = copy_of(dir.path());
    Store::adopt_staged(killed.path(), start).unwrap();
    store.reclaim();
    for dir in [killed, copy_of(dir.path())] {
        let store = Store::open(dir.path()).unwrap();
        assert_eq!(keys(&store), ["new", "later"]);
        assert_eq!(store.range("t", 0), QueueRange { origin: 2, min: 5, max: 7 });
    }
}
