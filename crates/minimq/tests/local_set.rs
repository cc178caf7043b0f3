//! The controls work on any kind of runtime.

use minimq::{Cluster, NewMessage, Search};

#[test]
fn a_control_that_waits_for_the_disk_works_in_a_local_set() {
    let dir = tempfile::tempdir().unwrap();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let cluster = Cluster::builder().data_dir(dir.path()).start().await.unwrap();
        cluster.send(NewMessage::new("fresh", "hello")).unwrap();
        assert_eq!(cluster.messages(&Search::new().topic("fresh")).unwrap().items.len(), 1);
    });
}
