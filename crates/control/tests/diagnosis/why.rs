use std::time::Duration;

use minimq_broker::{EndTransaction, Filter, Invisibility, Protocol};
use minimq_control::types::{
    ErrorKind, Fault, FaultKind, Group, NewMessage, Operation, Outlook, Reason, Resend,
    ResetOffsets, ResetTo, Search, StepEvent, Topic, Wait, Why,
};

use crate::fixture::{GROUP, HOUR, Shop, assert_says};

const HALF: [(&str, &str); 2] = [("TRAN_MSG", "true"), ("PGROUP", "checkout")];
const RETRY: &str = "%RETRY%billing";

impl Shop {
    /// About the message with the key `42`.
    #[track_caller]
    fn expect_verdict(&self, reason: Reason, parts: &[&str]) {
        let verdict = self.verdict("42");
        assert_eq!(verdict.reason, reason, "{verdict}");
        assert_says(verdict, parts);
    }

    fn events(&self) -> Vec<StepEvent> {
        let answer = self.why(&Why::key("42")).unwrap();
        answer.messages[0].timeline.iter().map(|step| step.event).collect()
    }

    fn expect_resent(&self, outcome: Reason) {
        assert_eq!(self.events().iter().filter(|event| **event == StepEvent::Resent).count(), 1);
        assert_eq!(self.dead_letters(&Search::new()).unwrap().items[0].resent, Some(outcome));
    }

    fn resend_all(&self) {
        assert_eq!(self.dead_letters(&Search::new()).unwrap().items[0].resent, None);
        let mut resend = Resend::default();
        resend.group = GROUP.into();
        assert_eq!(self.resend_dead_letters(&resend).unwrap().count, 1);
    }

    async fn end_transaction(&self, position: u64, commit: bool) {
        let (producer_group, queue_offset) = (None, None);
        let end =
            EndTransaction { position, commit, from_check: true, producer_group, queue_offset };
        self.brokers[0].end_transaction(end).await.unwrap();
    }
}

#[tokio::test]
async fn a_message_is_found_by_id_or_key_and_not_by_tag() {
    let shop = Shop::with(2, &[]);
    let ids: Vec<_> = (0..11).map(|_| shop.order("42")).collect();
    let by_key = shop.why(&Why::key("42")).unwrap();
    assert_eq!((by_key.messages.len(), by_key.more), (10, true));
    let by_id = shop.why(&Why::id(&ids[3])).unwrap();
    assert_eq!((&by_id.messages[0].message.id, by_id.messages.len()), (&ids[3], 1));
    assert_eq!(shop.why(&Why::key("paid")).unwrap().missing.unwrap().reason, Reason::NotFound);
    assert_eq!(shop.why(&Why::default()).unwrap_err().kind, ErrorKind::Invalid);
}

#[tokio::test]
async fn a_message_that_is_handed_back_after_its_commit_is_retrying() {
    let shop = Shop::new();
    let consumer = shop.puller("c", "*").await;
    shop.order("42");
    consumer.pull("orders", 0, 1).await;
    consumer.commit("orders", 1).await;
    consumer.fail("orders", 0, 16).await;
    shop.expect_verdict(Reason::Retrying, &["retry 1 of 16"]);
    shop.fails(Wait::consumed(GROUP), &[]).await;
}

#[tokio::test]
async fn no_group_subscribes() {
    let shop = Shop::new();
    shop.order("42");
    shop.expect_verdict(
        Reason::NoSubscriber,
        &["No group subscribes to orders", "Start a consumer"],
    );
    shop.consumer("c", Protocol::Remoting, "ordres", Filter::default()).join().await;
    shop.expect_verdict(Reason::NoSubscriber, &["billing subscribes to ordres"]);
    let ask =
        |group| shop.why(&Why::key("42").group(group)).unwrap().messages[0].verdicts[0].clone();
    assert_says(ask(GROUP), &["reads ordres, and not orders"]);
    assert_says(ask("biling"), &["did you mean billing?"]);
}

#[tokio::test]
async fn a_tag_filter_is_shown_with_the_tag_even_after_its_consumer_has_gone() {
    let (shop, both_sides) = (Shop::new(), [r#""created || shipped""#, r#"tag is "paid""#]);
    let consumer = shop.puller("c", "created || shipped").await;
    shop.order("42");
    shop.expect_verdict(Reason::FilteredOut, &both_sides);
    consumer.pull("orders", 0, 32).await;
    consumer.leave();
    shop.expect_verdict(Reason::FilteredOut, &both_sides);
    // The offset was never committed, so a consumer with another filter will get it.
    shop.puller("c", "paid").await;
    shop.expect_verdict(Reason::Waiting, &[]);
}

#[tokio::test]
async fn an_sql_filter_is_shown_with_the_properties_that_it_reads() {
    let (shop, filter) = (Shop::new(), Filter::sql("region = 'eu' AND total > 5").unwrap());
    let consumer = shop.consumer("c", Protocol::Grpc, "orders", filter).join().await;
    shop.produce("orders", &[("region", "us")]).await;
    consumer.pop(false).await;
    shop.expect_verdict(
        Reason::FilteredOut,
        &["region = 'eu'", r#"region is "us""#, "total is absent"],
    );
}

#[tokio::test]
async fn members_with_different_tags_lose_messages_in_two_ways() {
    let shop = Shop::new();
    let (first, _second) = (shop.puller("first", "paid").await, shop.puller("second", "new").await);
    shop.order("42");
    first.pull("orders", 0, 32).await;
    shop.expect_verdict(Reason::FilteredOut, &[r#"overwrote the filter of client "first""#]);
    shop.produce("orders", &[("TAGS", "new")]).await;
    first.pull("orders", 1, 32).await;
    first.commit("orders", 2).await;
    let by_tag = shop.why(&Why::key("42")).unwrap().messages.remove(0);
    assert_says(&by_tag.verdicts[0], &[r#"client "first", which drops it"#]);
}

#[tokio::test]
async fn a_member_with_another_topic_overwrites_the_subscription() {
    let shop = Shop::new();
    shop.puller("first", "*").await.commit("orders", 0).await;
    shop.consumer("second", Protocol::Remoting, "stock", Filter::default()).join().await;
    shop.order("42");
    shop.expect_verdict(
        Reason::NotSubscribed,
        &[r#""first" subscribes to orders"#, r#""second" does not"#],
    );
}

#[tokio::test]
async fn it_is_due_later_or_was_recalled() {
    let shop = Shop::new();
    let sent = shop.produce("orders", &[("TIMER_DELAY_SEC", "7230")]).await;
    shop.expect_verdict(Reason::Delayed, &["due in 2h", "`minimq clock advance 2h"]);
    shop.brokers.recall(&"orders".into(), &sent.recall_handle.unwrap()).unwrap();
    shop.expect_verdict(Reason::Recalled, &["recalled"]);
    assert_eq!(shop.events(), [StepEvent::Stored, StepEvent::Recalled]);
}

#[tokio::test]
async fn a_timer_that_has_fired_is_an_ordinary_message() {
    let shop = Shop::new();
    shop.send(NewMessage::new("orders", "body").key("42").delay(HOUR)).unwrap();
    shop.advance(HOUR).unwrap();
    let consumer = shop.popper("c").await;
    consumer.ack(&consumer.pop(false).await).await;
    shop.expect_verdict(Reason::Acknowledged, &[r#"client "c""#]);
    use StepEvent::*;
    assert_eq!(shop.events(), [Stored, Released, Delivered, Acknowledged]);
}

#[tokio::test]
async fn its_transaction_is_open_rolled_back_or_committed() {
    let shop = Shop::new();
    let position = shop.produce("orders", &HALF).await.placements[0].position;
    shop.expect_verdict(
        Reason::TransactionOpen,
        &["Check 1 of 15", r#"producer of group "checkout""#],
    );
    shop.end_transaction(position, false).await;
    shop.expect_verdict(Reason::RolledBack, &["rolled the transaction back"]);
    let position = shop.produce("orders", &HALF).await.placements[0].position;
    shop.end_transaction(position, true).await;
    shop.expect_verdict(Reason::NoSubscriber, &[]);
}

#[tokio::test]
async fn its_transaction_was_given_up() {
    let shop = Shop::with(1, &[("transactionCheckMax", "2")]);
    shop.produce("orders", &HALF).await;
    (0..3).for_each(|_| shop.advance(HOUR).unwrap());
    shop.expect_verdict(Reason::RolledBack, &["given up", "2 checks"]);
}

#[tokio::test]
async fn the_group_started_after_it() {
    let shop = Shop::new();
    shop.order("42");
    let consumer = shop.puller("c", "*").await;
    consumer.pull("orders", 1, 32).await;
    shop.expect_verdict(
        Reason::Skipped,
        &["started after it", "reset-offsets billing orders --to start"],
    );
    consumer.commit("orders", 1).await;
    shop.expect_verdict(Reason::Skipped, &["never delivered"]);
}

#[tokio::test]
async fn the_offset_was_reset_past_it_and_back() {
    let shop = Shop::new();
    shop.order("42");
    shop.puller("c", "*").await;
    shop.reset_offsets(GROUP, &ResetOffsets::new("orders", ResetTo::End)).unwrap();
    shop.expect_verdict(Reason::Skipped, &["reset past it"]);
    shop.reset_offsets(GROUP, &ResetOffsets::new("orders", ResetTo::Start)).unwrap();
    shop.expect_verdict(Reason::Waiting, &["no member has read yet"]);
}

#[tokio::test]
async fn a_fate_outlasts_the_history() {
    let shop = Shop::new();
    shop.order("42");
    shop.order("other");
    let consumer = shop.puller("c", "*").await;
    consumer.pull("orders", 0, 1).await;
    consumer.commit("orders", 1).await;
    shop.expect_verdict(Reason::Committed, &[r#"client "c""#, "offset has passed it"]);
    let has_commit = || {
        let answer = shop.why(&Why::key("42")).unwrap();
        answer.messages[0].timeline.iter().any(|step| step.event == StepEvent::Committed)
    };
    while has_commit() {
        for _ in 0..10_000 {
            consumer.pull("orders", 1, 1).await;
        }
    }
    shop.expect_verdict(Reason::Committed, &["offset has passed it"]);
}

#[tokio::test]
async fn its_queue_belongs_to_a_client_that_has_not_come_to_it() {
    let shop = Shop::new();
    let (_idle, owner) = (shop.puller("idle", "*").await, shop.puller("owner", "*").await);
    ["40", "41", "42"].iter().for_each(|key| drop(shop.order(key)));
    owner.pull("orders", 0, 1).await;
    shop.expect_verdict(Reason::Waiting, &["behind 1 unread message", r#"read by client "owner""#]);
    owner.pull("orders", 1, 32).await;
    shop.expect_verdict(Reason::InFlight, &[r#"went to client "owner""#]);
}

#[tokio::test]
async fn its_queue_is_locked_by_a_client_that_has_left() {
    let shop = Shop::new();
    let (old, _new) = (shop.puller("old", "*").await, shop.puller("new", "*").await);
    old.lock();
    old.broker.unregister(old.peer.id, None, Some(&old.group));
    shop.order("42");
    shop.expect_verdict(Reason::QueueLocked, &[r#"locked by client "old""#, "has left the group"]);
}

#[tokio::test]
async fn it_waits_behind_an_ordered_message_that_was_pulled() {
    let shop = Shop::new();
    let (first, consumer) = (shop.order("41"), shop.puller("c", "*").await);
    shop.order("42");
    consumer.lock();
    consumer.pull("orders", 0, 32).await;
    shop.expect_verdict(Reason::Blocked, &[&first]);
    assert_eq!(shop.verdict("41").reason, Reason::InFlight);
}

#[tokio::test]
async fn it_waits_behind_an_ordered_message_that_keeps_failing() {
    let shop = Shop::new();
    let (first, consumer) = (shop.order("41"), shop.popper("c").await);
    shop.order("42");
    consumer.pop(true).await;
    shop.advance(HOUR).unwrap();
    consumer.pop(true).await;
    shop.expect_verdict(Reason::Blocked, &[&first, "attempt 2"]);
}

#[tokio::test]
async fn it_was_out_when_its_group_became_ordered() {
    let shop = Shop::new();
    let consumer = shop.popper("c").await;
    shop.order("42");
    consumer.pop(false).await;
    let ordered = minimq_model::GroupConfig {
        consume_message_orderly: true,
        ..minimq_model::GroupConfig::new(GROUP)
    };
    consumer.broker.edit(|_, edit| Ok(edit.update_group(ordered)?)).unwrap();
    shop.advance(HOUR).unwrap();
    assert!(consumer.pop(true).await.messages.is_empty());
    shop.expect_verdict(Reason::Blocked, &["when the group became ordered"]);
}

#[tokio::test]
async fn a_pulled_message_is_followed_through_its_retries_to_a_dead_letter_and_back() {
    let shop = Shop::new();
    let (id, consumer) = (shop.order("42"), shop.puller("c", "*").await);
    consumer.fail("orders", 0, 2).await;
    shop.expect_verdict(Reason::Retrying, &["retry 1 of 2 is due in"]);
    shop.advance(HOUR).unwrap();
    consumer.fail(RETRY, 0, 2).await;
    shop.expect_verdict(Reason::Retrying, &["retry 2 of 2 is due in"]);
    shop.advance(HOUR).unwrap();
    consumer.fail(RETRY, 1, 2).await;
    shop.expect_verdict(
        Reason::DeadLetter,
        &["3 failed attempts", &format!("resend billing {id}`")],
    );
    let mut events = shop.events();
    events.retain(|event| *event != StepEvent::Committed);
    use StepEvent::*;
    let retry = [Retried, Released, Delivered];
    assert_eq!(events, [&[Stored, Delivered][..], &retry, &retry, &[DeadLettered]].concat());

    shop.resend_all();
    consumer.pull(RETRY, 2, 1).await;
    consumer.commit(RETRY, 3).await;
    shop.expect_verdict(Reason::Committed, &[]);
    shop.expect_resent(Reason::Committed);
}

#[tokio::test]
async fn a_popped_message_is_followed_through_its_retries_to_a_dead_letter_and_back() {
    let shop = Shop::new();
    shop.put_group(Group::new(GROUP).max_retries(1)).unwrap();
    shop.order("42");
    let consumer = shop.popper("c").await;
    consumer.pop(false).await;
    shop.expect_verdict(Reason::InFlight, &["not acknowledged", "comes back in"]);
    shop.advance(HOUR).unwrap();
    shop.expect_verdict(Reason::Retrying, &["retry 1 of 1"]);
    consumer.pop(false).await;
    shop.advance(HOUR).unwrap();
    consumer.pop(false).await;
    shop.expect_verdict(Reason::DeadLetter, &["2 failed attempts"]);
    shop.resend_all();
    consumer.ack(&consumer.pop(false).await).await;
    shop.expect_verdict(Reason::Acknowledged, &[]);
    shop.expect_resent(Reason::Acknowledged);
}

#[tokio::test]
async fn a_grpc_listener_has_asked_for_a_retry() {
    let shop = Shop::new();
    shop.order("42");
    let consumer = shop.popper("c").await;
    let popped = consumer.pop_with(Invisibility::WhileConnected("c".into()), false).await;
    let (receipt, topic) = (popped.receipt(0), "orders".into());
    let postpone =
        consumer.broker.change_invisible_time(&consumer.group, &topic, receipt, 600_000, false);
    postpone.await.unwrap();
    shop.expect_verdict(Reason::Retrying, &["retry 1 of 16 is due in"]);
}

#[tokio::test]
async fn each_group_has_its_own_verdict() {
    let shop = Shop::new();
    shop.order("42");
    shop.puller("c", "*").await.fail("orders", 0, 0).await;
    let mut cache = shop.consumer("d", Protocol::Remoting, "orders", Filter::default());
    (cache.group, cache.broadcast) = ("cache".into(), true);
    cache.join().await.pull("orders", 0, 1).await;
    let verdicts = shop.why(&Why::key("42")).unwrap().messages.remove(0).verdicts;
    let seen: Vec<_> =
        verdicts.iter().map(|it| (it.group.as_deref().unwrap(), it.reason, it.outlook)).collect();
    let dead = (GROUP, Reason::DeadLetter, Outlook::Stuck);
    assert_eq!(seen, [dead, ("cache", Reason::InFlight, Outlook::Pending)]);
}

#[tokio::test]
async fn something_is_switched_off() {
    let shop = Shop::new();
    let consumer = shop.puller("c", "*").await;
    consumer.commit("orders", 0).await;
    shop.order("42");
    shop.inject(Fault::new(Operation::Receive, FaultKind::Busy).group(GROUP)).unwrap();
    shop.expect_verdict(Reason::Fault, &["`minimq fault clear 1`"]);
    consumer.leave();
    shop.expect_verdict(Reason::GroupOffline, &["No consumer of the group is online"]);
    let mut group = Group::new(GROUP);
    group.enabled = Some(false);
    shop.put_group(group.clone()).unwrap();
    shop.expect_verdict(Reason::GroupDisabled, &["group update billing --enabled true"]);
    group.enabled = Some(true);
    shop.put_group(group).unwrap();
    let mut topic = Topic::new("orders");
    topic.readable = Some(false);
    shop.put_topic(topic).unwrap();
    shop.expect_verdict(Reason::TopicDisabled, &["topic update orders --readable true"]);
    shop.stop_broker("broker-a").unwrap();
    shop.expect_verdict(Reason::BrokerStopped, &["broker start broker-a"]);
}

#[tokio::test]
async fn it_aged_out() {
    let shop = Shop::with(1, &[("fileReservedTime", "0")]);
    shop.order("42");
    let broker = shop.brokers[0].clone();
    tokio::spawn(async move { broker.run().await });
    let broker = &shop.brokers[0];
    let dropped = async {
        while broker.range("orders", 0).min == 0 {
            broker.changed().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), dropped).await.unwrap();
    let missing = shop.why(&Why::key("42")).unwrap().missing.unwrap();
    assert_eq!(missing.reason, Reason::AgedOut);
    assert_says(missing, &["retention has dropped 1 message", "fileReservedTime"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_timeout_and_the_report_say_the_same() {
    let shop = Shop::new();
    shop.puller("c", "shipped").await;
    shop.order("42");
    let verdict = shop.verdict("42").to_string();
    let timeout = shop.wait(Wait::consumed(GROUP).key("42").timeout(Duration::ZERO)).await;
    assert_says(timeout.unwrap_err(), &[&verdict]);
    let timeout = shop.wait(Wait::drained(GROUP).timeout(Duration::ZERO)).await;
    assert_says(timeout.unwrap_err(), &[&verdict]);
    assert_says(shop.report().unwrap(), &[&verdict]);
}

#[tokio::test]
async fn a_group_is_told_of_the_topics_that_it_reads_however_many_share_the_key() {
    let shop = Shop::new();
    let order = shop.order("42");
    for key in ["42"; 11].into_iter().chain(["43"]) {
        shop.send(NewMessage::new("payments", "body").key(key)).unwrap();
    }
    shop.puller("c", "*").await;
    let answer = shop.why(&Why::key("42").group(GROUP)).unwrap();
    let ids: Vec<_> = answer.messages.iter().map(|it| &it.message.id).collect();
    assert_eq!((ids, answer.more), (vec![&order], false));

    let elsewhere = shop.why(&Why::key("43").group(GROUP)).unwrap();
    assert_eq!(elsewhere.messages[0].verdicts[0].reason, Reason::NotSubscribed);
}

#[tokio::test]
async fn a_consumer_that_came_before_its_topic_may_lack_a_route() {
    let shop = Shop::new();
    let early = shop.consumer("early", Protocol::Remoting, "later", Filter::default()).join().await;
    shop.put_topic(Topic::new("later").queues(1)).unwrap();
    shop.produce("later", &[("KEYS", "l1")]).await;
    assert_says(shop.verdict("l1").text, &["started before later existed", "no route"]);
    early.pull("later", 0, 1).await;
    assert!(!shop.verdict("l1").text.contains("no route"));
}
