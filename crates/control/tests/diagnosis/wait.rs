use std::time::Duration;

use minimq_control::types::Wait;
use tokio::runtime::Runtime;

use crate::fixture::{GROUP, Shop};

#[test]
fn a_message_that_was_consumed_before_a_restart_still_counts() {
    let dir = tempfile::tempdir().unwrap();
    // The controls' tasks keep the directory open until their runtime ends.
    Runtime::new().unwrap().block_on(async {
        let shop = Shop::in_dir(dir.path());
        shop.order("read");
        shop.order("unread");
        let consumer = shop.puller("c", "*").await;
        consumer.pull("orders", 0, 1).await;
        consumer.commit("orders", 1).await;
        shop.brokers[0].close().unwrap();
    });
    Runtime::new().unwrap().block_on(async {
        let shop = Shop::in_dir(dir.path());
        let consumed = |key| shop.wait(Wait::consumed(GROUP).key(key).timeout(Duration::ZERO));
        assert_eq!(consumed("read").await.unwrap().messages.len(), 1);
        assert!(consumed("unread").await.is_err());
    });
}
