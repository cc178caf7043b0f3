//! A queue changes hands while pulls from before are still under way.

use futures_util::FutureExt;
use minimq_broker::PullRequest;
use minimq_control::types::{Outlook, Reason, Wait};

use crate::fixture::{Consumer, GROUP, HOUR, Shop};

fn consumed() -> Wait {
    Wait::consumed(GROUP).key("42")
}

impl Consumer {
    /// Asks for the group's offset, as a push consumer does when it takes the queue.
    fn resume(&self) -> u64 {
        self.broker.resume_offset(&self.group, &"orders".into(), 0, true, self.peer.id).unwrap()
    }

    /// Sends a heartbeat that makes its own filter the group's.
    async fn prevail(mut self) -> Self {
        self.subscription.version += 100;
        self.join().await
    }
}

#[tokio::test]
async fn a_message_that_only_the_old_pull_brought_is_not_consumed() {
    let shop = Shop::new();
    let (other, member) = (shop.puller("a", "refunded").await, shop.puller("b", "paid").await);
    shop.order("42");
    assert_eq!(member.pull("orders", 0, 1).await.len(), 1);
    let _other = other.prevail().await;
    assert_eq!(member.resume(), 0);
    assert_eq!(member.pull("orders", 0, 1).await.len(), 0);
    member.commit("orders", 1).await;
    shop.fails(consumed(), &["without an answer from that client"]).await;
}

#[tokio::test]
async fn a_commit_past_what_the_old_pull_filtered_out_does_not_answer_for_the_new_one() {
    let shop = Shop::new();
    let (member, _other) = (shop.puller("b", "paid").await, shop.puller("a", "refunded").await);
    shop.order("42");
    assert_eq!(member.resume(), 0);
    assert_eq!(member.pull("orders", 0, 1).await.len(), 0);
    let member = member.prevail().await;
    assert_eq!(member.pull("orders", 0, 1).await.len(), 1);
    member.pull("orders", 1, 1).await;
    member.commit("orders", 1).await;

    member.reports(Some(Some(0)), Some(true));
    shop.fails(consumed(), &["without an answer from that client"]).await;
    shop.fails(Wait::drained(GROUP), &["has not reported"]).await;
    member.reports(Some(None), Some(false));
    shop.holds(Wait::drained(GROUP)).await;
}

#[tokio::test]
async fn a_held_pull_that_its_client_has_replaced_delivers_nothing() {
    let shop = Shop::new();
    let (member, other) = (shop.puller("b", "*").await, shop.puller("a", "*").await);
    let request = PullRequest { wait: HOUR, ..member.pull_request("orders", 0, 1) };
    let mut old_pull = Box::pin(member.broker.pull(request));
    assert!((&mut old_pull).now_or_never().is_none());
    shop.order("42");
    other.commit("orders", 1).await;
    assert_eq!(member.resume(), 1);
    member.pull("orders", 1, 1).await;

    assert_eq!(old_pull.await.unwrap().messages.len(), 1);
    member.commit("orders", 1).await;
    shop.fails(consumed(), &["without an answer from that client"]).await;
}

#[tokio::test]
async fn a_member_that_took_the_queue_before_a_commit_will_get_the_message_again() {
    let shop = Shop::new();
    let (old, new) = (shop.puller("old", "*").await, shop.puller("new", "*").await);
    shop.order("42");
    old.pull("orders", 0, 1).await;
    assert_eq!(new.resume(), 0);
    old.commit("orders", 1).await;
    new.reports(Some(None), Some(false));
    shop.fails(Wait::drained(GROUP), &[r#"client "new" has not reported"#]).await;

    // It has lost the queue again before its first pull.
    new.reports(None, Some(false));
    shop.holds(Wait::drained(GROUP)).await;
}

#[tokio::test]
async fn a_filtered_message_is_not_lost_while_a_member_that_wants_it_may_yet_read_it() {
    let shop = Shop::new();
    let (member, other) = (shop.puller("b", "paid").await, shop.puller("a", "refunded").await);
    shop.order("42");
    let verdict = || (shop.verdict("42").reason, shop.verdict("42").outlook);
    other.pull("orders", 0, 1).await;
    assert_eq!(verdict(), (Reason::FilteredOut, Outlook::Unknown));
    member.resume();
    other.commit("orders", 1).await;
    assert_eq!(verdict(), (Reason::FilteredOut, Outlook::Unknown));
    member.pull("orders", 1, 1).await;
    assert_eq!(verdict(), (Reason::FilteredOut, Outlook::Stuck));
}
