use std::sync::Arc;

use tokio::sync::Notify;

use super::fixture::*;

fn half(it: &Fixture, producer: &Client, body: &str) -> u64 {
    half_with(it, producer, body, &[])
}

fn half_with(broker: &Fixture, producer: &Client, body: &str, more: &[(&str, &str)]) -> u64 {
    let marks = [(key::TRANSACTION, "true"), (key::PRODUCER_GROUP, "shop")];
    let message = message("orders", body, &[&marks, more].concat());
    let request = SendRequest {
        sender: Some(producer.peer.clone()),
        producer_group: Some("shop".into()),
        ..single(message)
    };
    broker.send_directly(request).unwrap().placements[0].position
}

fn verdict(position: u64, commit: bool) -> EndTransaction {
    EndTransaction {
        position,
        commit,
        from_check: false,
        producer_group: Some("shop".into()),
        queue_offset: None,
    }
}

async fn end(broker: &Fixture, position: u64, commit: bool) {
    broker.end_transaction(verdict(position, commit)).await.unwrap();
}

#[tokio::test]
async fn the_first_answer_settles_a_transaction_for_good() {
    let it = Fixture::on_disk();
    let producer = it.client("p");
    let (committed, rolled_back) =
        (half(&it, &producer, "committed"), half(&it, &producer, "rolled back"));
    let it = it.restart();
    assert!(it.queued("orders").is_empty());
    end(&it, committed, true).await;
    end(&it, rolled_back, false).await;

    let it = it.restart();
    for (position, commit) in [(committed, true), (committed, false), (rolled_back, true)] {
        end(&it, position, commit).await;
    }
    assert_eq!(bodies(&it.queued("orders")), ["committed"]);
}

#[tokio::test]
async fn each_jump_spends_one_check_and_the_sixteenth_gives_up() {
    let it = Fixture::new();
    let producer = it.client("p");
    half(&it, &producer, "unanswered");
    for check in 1..=15 {
        it.advance(24 * HOUR).unwrap();
        let [Notice::CheckTransaction(half)] = &producer.notices()[..] else { panic!("one check") };
        assert_eq!(half.message.properties.parsed(key::CHECK_TIMES), Some(check));
    }
    it.advance(HOUR).unwrap();
    assert!(producer.notices().is_empty() && it.queued("orders").is_empty());
    assert_eq!(bodies(&it.queued(names::ABANDONED_TRANSACTIONS_TOPIC)), ["unanswered"]);
}

#[tokio::test]
async fn another_producer_of_the_group_is_asked_when_the_sender_is_gone() {
    let it = Fixture::new();
    let (sender, other) = (it.client("sender"), it.client("other"));
    half(&it, &sender, "orphan");
    end(&it, half(&it, &other, "settled"), true).await;
    it.disconnect(sender.peer.id);
    it.advance(HOUR).unwrap();
    assert!(
        matches!(&other.notices()[..], [Notice::CheckTransaction(half)] if half.message.body == "orphan")
    );
}

#[tokio::test]
async fn a_stopped_broker_spends_no_checks() {
    let it = Fixture::new();
    let position = half(&it, &it.client("p"), "patient");
    it.set_running(false).unwrap();
    for _ in 0..20 {
        it.advance(HOUR).unwrap();
    }
    it.set_running(true).unwrap();
    end(&it, position, true).await;
    assert_eq!(bodies(&it.queued("orders")), ["patient"]);
}

#[tokio::test]
async fn only_an_abandoned_transaction_is_resumed() {
    let it = Fixture::new();
    it.set("transactionCheckMax", "1");
    let producer = it.client("p");
    let open = half(&it, &producer, "late");
    assert!(matches!(it.resume_transaction(open), Err(Error::IllegalOperation(_))));
    (0..2).for_each(|_| it.advance(HOUR).unwrap());
    producer.notices();

    it.resume_transaction(it.queued(names::ABANDONED_TRANSACTIONS_TOPIC)[0].position).unwrap();
    it.advance(HOUR).unwrap();
    let [Notice::CheckTransaction(half)] = &producer.notices()[..] else { panic!("one check") };
    end(&it, half.position, true).await;
    assert_eq!(bodies(&it.queued("orders")), ["late"]);
}

#[tokio::test]
async fn timers_go_on_after_a_check_panics() {
    struct Panicking(Arc<Notify>);
    impl Link for Panicking {
        fn notify(&self, _: Notice) {
            self.0.notify_one();
            panic!("a planted bug");
        }
    }
    let (it, struck) = (Fixture::new(), Arc::new(Notify::new()));
    it.set("transactionTimeOut", "1");
    let mut producer = it.client("p");
    Arc::get_mut(&mut producer.peer).unwrap().link = Arc::new(Panicking(struck.clone()));
    half(&it, &producer, "open");
    let afterwards = async {
        struck.notified().await;
        it.put("later", &[(key::TIMER_DELAY_MS, "1")]);
        it.pull(PullRequest { wait: FOREVER, ..it.pull_from(0) }).await.unwrap()
    };
    tokio::select! {
        never = it.run() => match never {},
        pulled = afterwards => assert_eq!(bodies(&pulled.messages), ["later"]),
    }
}

#[test]
fn a_strict_broker_has_no_topic_for_abandoned_transactions_before_the_first() {
    let broker = Fixture::strict();
    broker.set("transactionCheckMax", "0");
    let (told, heard) = std::sync::mpsc::channel();
    broker.observe_topics(move |change| {
        let mut topics = change.updated.iter().map(|topic| &*topic.topic_name);
        told.send(topics.any(|topic| topic == names::ABANDONED_TRANSACTIONS_TOPIC)).unwrap();
    });
    broker.put("unanswered", &[(key::TRANSACTION, "true")]);
    broker.advance(HOUR).unwrap();
    broker.do_what_is_due().unwrap();
    assert_eq!(Vec::from_iter(heard.try_iter()), [false, true]);
}

#[tokio::test]
async fn a_commit_that_a_fault_doubles_delivers_twice() {
    let broker = Fixture::new();
    broker.brokers.inject(Fault::new(Operation::EndTransaction, FaultKind::Duplicate)).unwrap();
    let position = broker.put("half", &[(key::TRANSACTION, "true")]).placements[0].position;
    let commit = EndTransaction {
        position,
        commit: true,
        from_check: false,
        producer_group: None,
        queue_offset: None,
    };
    broker.end_transaction(commit).await.unwrap();
    assert_eq!(bodies(&broker.queued("orders")), ["half", "half"]);
}

#[tokio::test]
async fn a_half_message_that_was_born_before_the_retention_is_given_up_unasked() {
    let broker = Fixture::new();
    let producer = broker.client("p");
    let half = Message { born_at: 1, ..message("orders", "old", &[(key::TRANSACTION, "true")]) };
    broker.send(SendRequest { sender: Some(producer.peer.clone()), ..single(half) }).await.unwrap();
    broker.advance(HOUR).unwrap();
    assert_eq!(bodies(&broker.queued(names::ABANDONED_TRANSACTIONS_TOPIC)), ["old"]);
}

#[tokio::test]
async fn an_immunity_time_spends_a_check_for_each_interval() {
    for (seconds, first_check) in [("29", Some(1)), ("449", Some(15)), ("450", None)] {
        let broker = Fixture::new();
        let producer = broker.client("p");
        half_with(&broker, &producer, "slow", &[(key::CHECK_IMMUNITY_SECONDS, seconds)]);
        broker.advance(HOUR).unwrap();
        let check = match &producer.notices()[..] {
            [Notice::CheckTransaction(half)] => half.message.properties.parsed(key::CHECK_TIMES),
            _ => None,
        };
        assert_eq!(check, first_check);
        let abandoned = broker.queued(names::ABANDONED_TRANSACTIONS_TOPIC);
        assert_eq!(abandoned.len(), usize::from(first_check.is_none()));
    }
}

#[tokio::test]
async fn a_jump_past_the_immunity_time_leaves_the_verdict_to_the_checks() {
    let broker = Fixture::new();
    let producer = broker.client("p");
    let position = half_with(&broker, &producer, "slow", &[(key::CHECK_IMMUNITY_SECONDS, "60")]);
    broker.advance(61 * SECOND).unwrap();
    let refusal = broker.end_transaction(verdict(position, true)).await;
    assert!(matches!(refusal, Err(Error::IllegalOperation(_))));
    let answer = EndTransaction { from_check: true, ..verdict(position, true) };
    broker.end_transaction(answer).await.unwrap();
    assert_eq!(bodies(&broker.queued("orders")), ["slow"]);
}
