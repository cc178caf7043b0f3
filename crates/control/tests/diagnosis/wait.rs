use std::time::Duration;

use minimq_broker::{ConsumeStyle, EndTransaction, Filter, Invisibility, Protocol};
use minimq_control::types::DeliveryOutcome::{Failed, Finished};
use minimq_control::types::{
    Fault, FaultKind, NewMessage, Operation, Reason, Redeliver, Wait, Why,
};
use minimq_model::Message;
use tokio::runtime::Runtime;

use crate::fixture::{Consumer, GROUP, HOUR, Shop, assert_says};

fn consumed() -> Wait {
    Wait::consumed(GROUP).key("42")
}

impl Consumer {
    /// Pulls one message of `orders`, pulls on as a client does, and commits.
    async fn finish(&self, offset: u64) {
        assert_eq!(self.pull("orders", offset as i64, 1).await.len(), 1);
        self.commit("orders", offset + 1).await;
    }
}

#[tokio::test]
async fn a_message_that_its_member_drops_is_not_consumed() {
    let shop = Shop::new();
    let (wants_refunds, _wants_paid) =
        (shop.puller("a", "refunded").await, shop.puller("b", "paid").await);
    shop.order("42");
    wants_refunds.finish(0).await;
    shop.fails(consumed(), &[r#"went to client "a", which drops it"#]).await;
}

#[tokio::test]
async fn an_offset_finishes_only_what_its_own_client_has_read_through() {
    let shop = Shop::new();
    let (reader, other) = (shop.puller("reader", "*").await, shop.puller("other", "*").await);
    (0..3).for_each(|_| drop(shop.order("42")));
    reader.pull("orders", 0, 1).await;
    other.commit("orders", 1).await;
    shop.fails(consumed(), &["has not committed an offset past it"]).await;
    // It seeks past the second message, and may not have handled the first.
    reader.finish(2).await;
    shop.holds(consumed()).await;
    shop.fails(consumed().count(2), &["without an answer from that client", "never delivered"])
        .await;
}

#[tokio::test]
async fn a_client_that_reconnects_answers_for_what_it_had() {
    let shop = Shop::new();
    let before = shop.puller("c", "*").await;
    shop.order("42");
    before.pull("orders", 0, 1).await;
    before.leave();
    shop.puller("c", "*").await.commit("orders", 1).await;
    shop.holds(consumed()).await;
}

#[tokio::test]
async fn a_copy_sent_to_the_retry_topic_fails_its_original() {
    let shop = Shop::new();
    let consumer = shop.puller("c", "*").await;
    shop.order("42");
    let given = consumer.pull("orders", 0, 1).await.remove(0).message;
    shop.brokers.account_for_copy(&Message { topic: "%RETRY%billing".into(), ..given });
    consumer.commit("orders", 1).await;
    shop.fails(consumed(), &["The consumer failed it"]).await;
}

#[tokio::test]
async fn a_group_can_consume_the_dead_letters_of_another() {
    let shop = Shop::new();
    let mut watcher = shop.consumer("w", Protocol::Remoting, "%DLQ%billing", Filter::default());
    watcher.group = "watcher".into();
    let (watcher, billing) = (watcher.join().await, shop.puller("c", "*").await);
    let watched = || Wait::consumed("watcher").key("42");
    shop.order("42");
    shop.fails(watched(), &["the message is no dead letter there"]).await;
    billing.fail("orders", 0, 0).await;
    watcher.pull("%DLQ%billing", 0, 1).await;
    watcher.commit("%DLQ%billing", 1).await;
    shop.holds(watched()).await;
    shop.holds(watched().topic("%DLQ%billing")).await;
    shop.fails(consumed(), &["became a dead letter"]).await;
}

#[tokio::test]
async fn a_broadcast_group_is_done_when_every_member_says_so() {
    let shop = Shop::new();
    let mut members = Vec::new();
    for id in ["a", "b"] {
        let mut member = shop.consumer(id, Protocol::Remoting, "orders", Filter::default());
        member.broadcast = true;
        members.push(member.join().await);
    }
    shop.order("42");
    for member in &members {
        member.pull("orders", 0, 1).await;
        // An answer counts only once the message is known to have arrived.
        member.reports(Some(None), None);
        shop.fails(consumed(), &["has not reported it as done"]).await;
        member.reports(Some(Some(0)), None);
        member.pull("orders", 1, 1).await;
        shop.fails(Wait::settled(), &["group billing's"]).await;
        member.reports(Some(None), None);
    }
    shop.holds(consumed()).await;
    shop.holds(Wait::settled()).await;
    assert_eq!(shop.verdict("42").reason, Reason::Delivered);
}

#[tokio::test]
async fn an_orderly_consumer_drains_only_after_its_duplicate() {
    let shop = Shop::new();
    let consumer = shop.puller("c", "*").await;
    consumer.lock();
    shop.inject(Fault::new(Operation::Receive, FaultKind::Duplicate)).unwrap();
    shop.order("42");
    consumer.pull("orders", 0, 1).await;
    assert!(consumer.pull("orders", 1, 1).await.is_empty(), "it waits for the first to be done");
    consumer.commit("orders", 1).await;
    shop.holds(consumed()).await;
    shop.fails(Wait::drained(GROUP), &["has yet to get a duplicate"]).await;
    assert_eq!(consumer.pull("orders", 1, 1).await[0].queue_offset, 0);
    consumer.reports(Some(Some(0)), None);
    assert!(consumer.pull("orders", 1, 1).await.is_empty());
    shop.fails(Wait::drained(GROUP), &["has not reported"]).await;
    consumer.reports(Some(None), None);
    shop.holds(Wait::drained(GROUP)).await;
}

#[tokio::test]
async fn a_polling_consumer_has_answered_a_duplicate_when_it_polls_again() {
    let shop = Shop::new();
    let mut consumer = shop.consumer("c", Protocol::Remoting, "orders", Filter::default());
    consumer.style = ConsumeStyle::Pull;
    let consumer = consumer.join().await;
    shop.inject(Fault::new(Operation::Receive, FaultKind::Duplicate)).unwrap();
    shop.order("42");
    consumer.pull("orders", 0, 1).await;
    assert_eq!(consumer.pull("orders", 1, 1).await.len(), 1);
    consumer.pull("orders", 1, 1).await;
    consumer.commit("orders", 1).await;
    consumer.reports(Some(None), None);
    shop.fails(Wait::drained(GROUP), &["has not reported"]).await;
    consumer.reports(Some(None), Some(false));
    shop.holds(Wait::drained(GROUP)).await;
}

#[tokio::test]
async fn an_offset_from_before_a_client_went_back_answers_for_nothing() {
    let shop = Shop::new();
    let consumer = shop.puller("c", "*").await;
    shop.order("42");
    for _ in 0..2 {
        consumer.pull("orders", 0, 1).await;
        consumer.pull("orders", 1, 1).await;
        consumer.commit("orders", 1).await;
    }
    consumer.reports(Some(Some(0)), None);
    shop.fails(Wait::drained(GROUP), &["has not reported"]).await;
    consumer.reports(Some(None), None);
    shop.holds(Wait::settled()).await;
}

#[tokio::test]
async fn a_popped_duplicate_needs_its_own_answer() {
    let shop = Shop::new();
    let consumer = shop.popper("c").await;
    shop.inject(Fault::new(Operation::Receive, FaultKind::Duplicate)).unwrap();
    shop.order("42");
    let popped = consumer.pop_with(Invisibility::WhileConnected(consumer.id.clone()), false).await;
    consumer.ack(&popped).await;
    shop.fails(Wait::drained(GROUP), &["lag in orders is 1"]).await;
    consumer.ack(&popped).await;
    shop.holds(Wait::drained(GROUP)).await;
}

#[tokio::test]
async fn a_listener_that_has_lost_its_queue_still_counts() {
    for (is_busy, says) in [(Some(true), "has not reported"), (None, "has no way to say")] {
        let shop = Shop::new();
        let (slow, heir) = (shop.puller("slow", "*").await, shop.puller("heir", "*").await);
        shop.order("42");
        slow.pull("orders", 0, 1).await;
        slow.pull("orders", 1, 1).await;
        slow.reports(None, is_busy);
        heir.finish(0).await;
        shop.fails(Wait::settled(), &[r#"client "slow""#, says]).await;
        match is_busy {
            Some(_) => slow.reports(None, Some(false)),
            None => slow.leave(),
        }
        shop.holds(Wait::settled()).await;
    }
}

#[tokio::test]
async fn a_group_that_a_fault_has_cut_off_is_still_awaited() {
    let shop = Shop::new();
    let consumer = shop.puller("c", "*").await;
    shop.order("42");
    shop.stop_broker("broker-a").unwrap();
    shop.start_broker("broker-a").unwrap();
    shop.fails(Wait::settled(), &["group billing's lag in orders is 1"]).await;
    consumer.join().await.say_goodbye();
    shop.holds(Wait::settled()).await;
}

#[tokio::test]
async fn a_java_consumer_that_goes_without_a_goodbye_may_be_back() {
    let shop = Shop::new();
    let consumer = shop.puller("c", "*").await;
    consumer.leave();
    shop.holds(Wait::settled()).await;
    shop.order("42");
    shop.fails(Wait::settled(), &["group billing's lag in orders is 1"]).await;
    shop.puller("another", "*").await.say_goodbye();
    shop.holds(Wait::settled()).await;
}

#[tokio::test]
async fn a_doubled_commit_publishes_twice() {
    let shop = Shop::new();
    shop.inject(Fault::new(Operation::EndTransaction, FaultKind::Duplicate)).unwrap();
    let position = shop.produce("orders", &[("TRAN_MSG", "true")]).await.placements[0].position;
    let (producer_group, queue_offset) = (None, None);
    let end =
        EndTransaction { position, commit: true, from_check: false, producer_group, queue_offset };
    shop.brokers[0].end_transaction(end).await.unwrap();
    assert_eq!(shop.topic("orders").unwrap().summary.messages, 2);
}

#[tokio::test]
async fn a_broadcast_member_that_is_cut_off_has_not_consumed() {
    let shop = Shop::new();
    let mut members = Vec::new();
    for id in ["a", "b"] {
        let mut member = shop.consumer(id, Protocol::Remoting, "orders", Filter::default());
        member.broadcast = true;
        members.push(member.join().await);
    }
    shop.stop_broker("broker-a").unwrap();
    shop.start_broker("broker-a").unwrap();
    let back = members.remove(0).join().await;
    shop.order("42");
    back.pull("orders", 0, 1).await;
    back.pull("orders", 1, 1).await;
    back.reports(Some(None), None);
    shop.fails(consumed(), &["client \"b\""]).await;
}

#[tokio::test]
async fn a_member_that_is_back_may_pull_what_another_has_finished() {
    let shop = Shop::new();
    let first = shop.puller("a", "*").await;
    first.pull("orders", 0, 1).await;
    shop.stop_broker("broker-a").unwrap();
    shop.start_broker("broker-a").unwrap();
    shop.order("42");
    let other = shop.puller("b", "*").await;
    other.pull("orders", 0, 1).await;
    other.commit("orders", 1).await;

    let back = shop.puller("a", "*").await;
    back.reports(Some(None), Some(false));
    shop.fails(Wait::drained(GROUP), &["client \"a\""]).await;
    back.reports(None, Some(false));
    shop.holds(Wait::drained(GROUP)).await;
}

#[tokio::test]
async fn a_message_whose_retry_was_refused_is_not_consumed() {
    let shop = Shop::new();
    let consumer = shop.puller("c", "*").await;
    shop.inject(Fault::new(Operation::SendBack, FaultKind::Busy)).unwrap();
    shop.order("42");
    let request = minimq_broker::SendBack {
        group: GROUP.into(),
        position: consumer.pull("orders", 0, 1).await[0].position,
        delay_level: 0,
        max_reconsume_times: None,
        origin_id: None,
        peer: None,
    };
    shop.brokers[0].send_back(request, None).await.unwrap_err();
    consumer.commit("orders", 1).await;
    shop.fails(consumed(), &["was refused"]).await;
}

#[tokio::test]
async fn a_transaction_counts_by_its_decision() {
    let shop = Shop::new();
    let _consumer = shop.puller("c", "nothing").await;
    let broker = &shop.brokers[0];
    let half =
        async || shop.produce("orders", &[("TRAN_MSG", "true")]).await.placements[0].position;
    let end = |position, commit| {
        let (producer_group, queue_offset) = (None, None);
        broker.end_transaction(EndTransaction {
            position,
            commit,
            from_check: false,
            producer_group,
            queue_offset,
        })
    };
    let position = half().await;
    shop.holds(Wait::sent("orders")).await;
    shop.fails(Wait::published("orders"), &["transaction is open"]).await;
    shop.fails(Wait::drained(GROUP), &["a producer has yet to decide"]).await;
    broker.note_no_decision(position);
    shop.holds(Wait::drained(GROUP)).await;
    shop.fails(Wait::settled(), &["is open after 0 checks"]).await;
    end(position, true).await.unwrap();
    shop.holds(Wait::published("orders")).await;
    shop.fails(Wait::rolled_back("orders"), &["found 0"]).await;
    end(half().await, false).await.unwrap();
    shop.holds(Wait::rolled_back("orders")).await;
    shop.fails(Wait::published("orders").count(2), &["rolled the transaction back"]).await;
}

#[tokio::test]
async fn a_timer_that_is_not_due_is_neither_published_nor_awaited() {
    let shop = Shop::new();
    let _consumer = shop.puller("c", "*").await;
    shop.send(NewMessage::new("orders", "body").delay(HOUR)).unwrap();
    assert_eq!(shop.advance_until(Wait::settled()).await.unwrap().advanced_ms, 0);
    shop.fails(Wait::published("orders"), &["It is delayed"]).await;
    shop.advance(HOUR).unwrap();
    shop.holds(Wait::published("orders")).await;
    shop.fails(Wait::settled(), &["lag in orders is 1"]).await;
}

#[tokio::test]
async fn a_polling_consumer_need_not_commit_what_its_filter_rejects() {
    let shop = Shop::new();
    let mut consumer =
        shop.consumer("c", Protocol::Remoting, "orders", Filter::tags("other").unwrap());
    consumer.style = ConsumeStyle::Pull;
    let consumer = consumer.join().await;
    shop.order("42");
    shop.fails(Wait::settled(), &["lag in orders is 1"]).await;
    consumer.pull("orders", 0, 1).await;
    shop.holds(Wait::settled()).await;
}

#[tokio::test]
async fn a_snapshot_keeps_what_is_known_and_claims_no_more() {
    let shop = Shop::new();
    let consumer = shop.puller("c", "paid").await;
    shop.order("42");
    shop.send(NewMessage::new("orders", "body").key("untagged")).unwrap();
    consumer.pull("orders", 0, 2).await;
    consumer.commit("orders", 2).await;
    let snapshot = shop.save_snapshot().unwrap();
    let loaded = Shop::new();
    loaded.load_snapshot(&snapshot).unwrap();
    loaded.holds(consumed()).await;
    assert_eq!(loaded.verdict("untagged").reason, Reason::Unknown);
    let timeline = loaded.why(&Why::key("untagged")).unwrap().messages.remove(0).timeline;
    assert_says(&timeline[1].text, &[r#"rejected by the filter "paid""#]);
}

#[tokio::test]
async fn a_message_is_redelivered_and_its_deliveries_are_listed() {
    let shop = Shop::new();
    let consumer = shop.puller("c", "*").await;
    shop.order("42");
    consumer.fail("orders", 0, 16).await;
    shop.order("43");
    consumer.finish(1).await;
    let outcomes = |key| {
        let items = shop.deliveries(&Why::key(key)).unwrap().items;
        items.iter().map(|delivery| (delivery.attempt, delivery.outcome)).collect::<Vec<_>>()
    };
    assert_eq!(outcomes("42"), [(1, Failed)]);

    consumer.reports(Some(None), None);
    let pulling = async {
        while consumer.pull("orders", 2, 1).await.is_empty() {
            tokio::task::yield_now().await;
        }
        consumer.pull("orders", 2, 1).await;
    };
    let (redelivered, ()) = tokio::join!(shop.redeliver(Redeliver::to(GROUP).key("43")), pulling);
    assert_eq!(redelivered.unwrap().items.len(), 2);
    assert_eq!(outcomes("43"), [(1, Finished), (2, Finished)]);
    assert_says(
        shop.deliveries(&Why::key("43").group("biling")).unwrap_err(),
        &["did you mean billing"],
    );
}

#[tokio::test]
async fn a_reply_is_bounded_however_much_matches() {
    let shop = Shop::new();
    for _ in 0..24 {
        shop.send(NewMessage::new("orders", vec![b'x'; 1 << 20])).unwrap();
    }
    let first = shop.wait(Wait::sent("orders")).await.unwrap();
    assert_eq!((first.messages.len(), first.more), (4, true));
    let all = shop.wait(Wait::sent("orders").count(24)).await.unwrap().messages;
    let whole = all.iter().filter(|message| message.body.len() as u64 == message.body_size).count();
    assert_eq!((all.len(), whole), (24, 16));
}

#[tokio::test]
async fn what_a_reset_has_removed_no_longer_counts() {
    let shop = Shop::new();
    shop.order("42");
    let waiting = shop.wait(Wait::sent("orders").count(2).timeout(Duration::from_secs(1)));
    let meanwhile = async {
        shop.fails(Wait::sent("orders").count(2), &["found 1"]).await;
        shop.reset().unwrap();
        shop.order("42");
    };
    assert_says(
        tokio::join!(waiting, meanwhile).0.unwrap_err(),
        &["found 1", "was reset meanwhile"],
    );
}

#[tokio::test]
async fn a_reset_with_grace_waits_for_the_listener_and_hands_out_no_more() {
    let shop = Shop::new();
    let consumer = shop.puller("c", "*").await;
    (0..2).for_each(|_| drop(shop.order("42")));
    consumer.pull("orders", 0, 1).await;
    let listener = async {
        shop.fails(Wait::drained(GROUP), &["lag in orders is 2"]).await;
        assert!(consumer.pull("orders", 1, 1).await.is_empty());
        consumer.commit("orders", 1).await;
    };
    tokio::join!(biased; shop.reset_after_listeners(HOUR), listener).0.unwrap();
    shop.order("next");
    assert_eq!(consumer.pull("orders", 1, 1).await.len(), 1);
}

#[test]
fn a_message_that_was_consumed_before_a_restart_still_counts() {
    let dir = tempfile::tempdir().unwrap();
    // The controls' tasks keep the directory open until their runtime ends.
    Runtime::new().unwrap().block_on(async {
        let shop = Shop::in_dir(1, dir.path());
        shop.order("read");
        shop.order("unread");
        let consumer = shop.puller("c", "*").await;
        consumer.pull("orders", 0, 1).await;
        consumer.commit("orders", 1).await;
        shop.brokers[0].close().unwrap();
    });
    Runtime::new().unwrap().block_on(async {
        let shop = Shop::in_dir(1, dir.path());
        let consumed = |key| shop.wait(Wait::consumed(GROUP).key(key).timeout(Duration::ZERO));
        assert_eq!(consumed("read").await.unwrap().messages.len(), 1);
        assert!(consumed("unread").await.is_err());
    });
}
