use minimq_model::{GroupConfig, Settings, TopicConfig};
use tempfile::TempDir;

use super::*;

struct Fixture {
    db: MetaDb,
    metadata: Metadata,
    dir: TempDir,
}

impl Fixture {
    fn new() -> Self {
        Self::open(TempDir::new().unwrap())
    }

    fn open(dir: TempDir) -> Self {
        let (db, stored) = MetaDb::open(&dir.path().join("meta")).unwrap();
        let mut metadata = Metadata::load(stored).unwrap();
        metadata.topics.define_system_topics(
            "DefaultCluster",
            "broker-a",
            &Settings::default(),
            true,
        );
        Self { db, metadata, dir }
    }

    fn restart(mut self) -> Self {
        self.db.commit(&self.metadata.offsets.take_changes().batch()).unwrap();
        drop(self.db);
        Self::open(self.dir)
    }

    fn edit(
        &mut self,
        plan: impl FnOnce(&mut Edit) -> Result<(), MetaError>,
    ) -> Result<(), MetaError> {
        let settings = Settings::default();
        let mut edit = self.metadata.edit(&settings, 1_000);
        plan(&mut edit)?;
        let change = edit.finish();
        self.db.commit(change.batch()).unwrap();
        self.metadata.apply(change);
        Ok(())
    }

    fn counters(&self) -> (i64, i64) {
        (self.metadata.topics.data_version().counter, self.metadata.groups.data_version().counter)
    }
}

fn topic_with(attributes: &[(&str, &str)]) -> TopicConfig {
    let attributes = attributes.iter().map(|(key, value)| (key.to_string(), value.to_string()));
    TopicConfig { attributes: attributes.collect(), ..TopicConfig::new("orders", 4) }
}

#[test]
fn counters_rise_by_one_for_each_real_change_and_survive_a_restart() {
    let mut it = Fixture::new();
    it.edit(|edit| edit.update_topic(TopicConfig::new("orders", 4))).unwrap();
    it.edit(|edit| edit.update_topic(TopicConfig::new("orders", 8))).unwrap();
    it.edit(|edit| edit.update_group(GroupConfig::new("billing"))).unwrap();
    assert_eq!(it.counters(), (2, 1));

    for _ in 0..2 {
        it.edit(|edit| {
            edit.delete_group("billing", false);
            edit.delete_topic("orders")
        })
        .unwrap();
        assert_eq!(it.counters(), (3, 2));
    }

    let it = it.restart();
    assert_eq!(it.counters(), (3, 2));
    assert!(it.metadata.groups.get("billing").is_none());
    assert!(it.metadata.topics.get("orders").is_none());
}

#[test]
fn attributes_are_merged_and_checked() {
    let mut it = Fixture::new();
    let mut update = |attributes| it.edit(|edit| edit.update_topic(topic_with(attributes)));
    assert!(update(&[("-message.type", "")]).is_err());
    update(&[("+message.type", "FIFO"), ("+queue.type", "SimpleCQ")]).unwrap();
    update(&[("+reserve.time", "1")]).unwrap();
    for (illegal, cause) in [
        (&[("+queue.type", "BatchCQ")], "unchangeable attribute"),
        (&[("+message.type", "fifo")], "must be one of"),
        (&[("+message.type", "MIXED")], "enableMixedMessageType"),
        (&[("message.type", "FIFO")], "must start with +"),
        (&[("+colour", "red")], "unsupported"),
    ] {
        assert!(update(illegal).unwrap_err().to_string().contains(cause), "{illegal:?}");
    }
    update(&[("-reserve.time", "")]).unwrap();

    let expected = topic_with(&[("message.type", "FIFO"), ("queue.type", "SimpleCQ")]);
    assert_eq!(it.restart().metadata.topics.get("orders"), Some(&expected));
}

#[test]
fn declaring_what_exists_changes_nothing() {
    let mut it = Fixture::new();
    for _ in 0..2 {
        it.edit(|edit| edit.declare_topic(topic_with(&[("queue.type", "SimpleCQ")]))).unwrap();
    }
    assert_eq!(it.counters(), (1, 0));
}

#[test]
fn system_topics_cannot_be_changed() {
    let mut it = Fixture::new();
    for name in ["TBW102", "DefaultCluster", "rmq_sys_anything"] {
        let update = it.edit(|edit| edit.update_topic(TopicConfig::new(name, 1)));
        assert!(matches!(update, Err(MetaError::SystemTopic(_))));
        assert!(matches!(it.edit(|edit| edit.delete_topic(name)), Err(MetaError::SystemTopic(_))));
    }
}

#[test]
fn offsets_go_with_their_topic_and_only_on_request_with_their_group() {
    let mut it = Fixture::new();
    it.edit(|edit| edit.update_topic(TopicConfig::new("gone", 1))).unwrap();
    for (group, topic) in [("kept", "orders"), ("cleaned", "orders"), ("kept", "gone")] {
        it.metadata.offsets.entry(&group.into(), &topic.into(), 0).offset = 7;
    }
    let mut it = it.restart();
    it.edit(|edit| {
        edit.delete_group("kept", false);
        edit.delete_group("cleaned", true);
        edit.delete_topic("gone")
    })
    .unwrap();

    // No flush of offsets: the deletion's own batch has to be enough.
    drop(it.db);
    let it = Fixture::open(it.dir);
    let left: Vec<_> =
        it.metadata.offsets.iter().map(|(g, t, _, p)| (&**g, &**t, p.offset)).collect();
    assert_eq!(left, [("kept", "orders", 7)]);
}

#[test]
fn a_misspelt_topic_is_recognised_among_many() {
    let mut it = Fixture::new();
    let mut names = (0..1000).map(|number| format!("stock-{number}")).chain(["orders".into()]);
    it.edit(|edit| names.try_for_each(|name| edit.update_topic(TopicConfig::new(name, 1))))
        .unwrap();
    for (missing, meant) in [("ordres", "orders"), ("stock-500x", "stock-500"), ("TBW12", "TBW102")]
    {
        assert_eq!(it.metadata.topics.nearest(missing), Some(meant));
    }
}

#[test]
fn saving_popped_messages_costs_what_has_changed() {
    fn popped(it: &mut Fixture) -> &mut InFlightSet {
        &mut it.metadata.offsets.entry(&"g".into(), &"t".into(), 0).in_flight
    }
    let entry: InFlight =
        serde_json::from_str(r#"{"attempts":1,"visible_at":2,"receipt":3}"#).unwrap();
    let mut it = Fixture::new();
    (0..3000).for_each(|offset| popped(&mut it).insert(offset, entry.clone()));
    let mut it = it.restart();

    (64..96).chain([7]).for_each(|offset| popped(&mut it).remove(offset));
    let failed = it.metadata.offsets.take_changes();
    let keys: Vec<_> =
        failed.batch().into_iter().map(|(key, value)| (key, value.is_some())).collect();
    let expected = [("offset/g/t/0", true), ("popped/g/t/0/0", true), ("popped/g/t/0/2", false)];
    assert_eq!(keys, expected.map(|(key, is_set)| (key.to_owned(), is_set)));
    it.metadata.offsets.put_back(failed);
    let mut it = it.restart();
    assert_eq!(popped(&mut it).len(), 3000 - 33);

    *popped(&mut it) = InFlightSet::from_iter([(5000, entry)]);
    assert_eq!(popped(&mut it.restart()).len(), 1);
}

#[test]
fn an_offset_that_is_committed_while_its_topic_is_deleted_goes_too() {
    let (mut it, settings) = (Fixture::new(), Settings::default());
    it.edit(|edit| edit.update_topic(TopicConfig::new("orders", 1))).unwrap();
    let mut edit = it.metadata.edit(&settings, 1_000);
    edit.delete_topic("orders").unwrap();
    let change = edit.finish();
    it.metadata.offsets.entry(&"late".into(), &"orders".into(), 0).offset = 5;
    it.metadata.apply(change);
    assert_eq!(it.metadata.offsets.iter().count(), 0);
}
