use super::fixture::*;

async fn fail(it: &Fixture, stored: &StoredMessage) {
    let request = SendBack {
        group: it.group.clone(),
        position: stored.position,
        delay_level: 0,
        max_reconsume_times: None,
        origin_id: Some(format!("id-{}", stored.position)),
        peer: None,
    };
    it.send_back(request, None).await.unwrap();
}

#[tokio::test]
async fn sixteen_retries_end_in_an_undamaged_dead_letter() {
    let it = Fixture::new();
    it.put("poison", &[(key::TAG, "标签"), (key::KEYS, "a b"), (key::TIMER_DELAY_SEC, "1")]);
    it.advance(SECOND).unwrap();
    let original = it.queued("orders").remove(0);
    fail(&it, &original).await;
    for retry in 1..=16 {
        it.advance(2 * HOUR).unwrap();
        let stored = it.queued("%RETRY%billing").pop().unwrap();
        assert_eq!(stored.message.reconsume_times, retry);
        fail(&it, &stored).await;
    }

    let [StoredMessage { message: dead, .. }] = &it.queued("%DLQ%billing")[..] else {
        panic!("one dead letter")
    };
    let sent = &original.message;
    assert_eq!((&dead.body, dead.id(), dead.tag()), (&sent.body, sent.id(), sent.tag()));
    assert_eq!((dead.original_topic(), dead.reconsume_times), ("orders", 17));
    assert_eq!(
        dead.properties.get(key::ORIGIN_MESSAGE_ID),
        Some(&*format!("id-{}", original.position))
    );
}

#[tokio::test]
async fn the_largest_properties_that_are_accepted_can_be_retried() {
    let it = Fixture::new();
    let send =
        |len| it.send_directly(single(message("orders", "x", &[("note", &"x".repeat(len))])));
    let largest = (32_000..32_767).rev().find(|len| send(*len).is_ok()).unwrap();
    fail(&it, &it.queued("orders")[0]).await;
    it.advance(HOUR).unwrap();

    let retry = it.queued("%RETRY%billing").remove(0).message;
    assert!(retry.properties.encoded().len() <= 32_767);
    assert_eq!(
        (retry.original_topic(), retry.properties.get("note").map(str::len)),
        ("orders", Some(largest))
    );
}

#[tokio::test]
async fn a_send_to_the_retry_topic_is_a_dead_letter_when_exhausted_or_ordered() {
    let it = Fixture::new();
    let resend = |body, reconsume_times| {
        let message = Message {
            reconsume_times,
            ..message("%RETRY%billing", body, &[(key::DELAY_LEVEL, "1")])
        };
        it.send_directly(SendRequest { max_reconsume_times: Some(2), ..single(message) }).unwrap();
    };
    resend("again", 2);
    resend("exhausted", 3);
    let queue = TopicQueue { topic: it.topic.clone(), queue_id: 0 };
    it.lock(&it.group, &"c".into(), it.new_peer_id(), vec![queue]);
    resend("ordered", 1);
    assert_eq!(bodies(&it.queued("%DLQ%billing")), ["exhausted", "ordered"]);
    it.advance(SECOND).unwrap();
    assert_eq!(bodies(&it.queued("%RETRY%billing")), ["again"]);
}

#[tokio::test]
async fn a_revived_dead_letter_starts_over_where_its_group_reads() {
    let it = Fixture::new();
    it.put("poison", &[]);
    let popped = it.popped().await;
    it.give_up(&it.group, &it.topic, popped.receipt(0), false).await.unwrap();
    let mut dead = it.queued("%DLQ%billing").remove(0);

    it.revive(&it.group, &dead).unwrap();
    let again = it.popped().await.messages;
    assert_eq!((bodies(&again), again[0].message.reconsume_times), (vec!["poison"], 0));

    dead.message.properties.set(key::ORIGIN_MESSAGE_ID, "as a send-back leaves it");
    it.revive(&it.group, &dead).unwrap();
    let retry = it.queued("%RETRY%billing").remove(0).message;
    assert_eq!((retry.original_topic(), retry.reconsume_times), ("orders", 0));
    assert_eq!(it.queued("orders").len(), 1);
}

#[tokio::test]
async fn a_strict_broker_brings_no_message_back_whose_properties_are_full() {
    let broker = Fixture::strict();
    let send =
        |len| broker.send_directly(single(message("orders", "x", &[("note", &"x".repeat(len))])));
    (32_000..32_767).rev().find(|len| send(*len).is_ok()).unwrap();
    let request = SendBack {
        group: broker.group.clone(),
        position: broker.queued("orders")[0].position,
        delay_level: 0,
        max_reconsume_times: None,
        origin_id: None,
        peer: None,
    };
    assert!(matches!(broker.send_back(request, None).await, Err(Error::IllegalMessage(_))));
    assert_eq!(broker.popped().await.messages.len(), 1);
    broker.advance(HOUR).unwrap();
    assert!(broker.popped().await.messages.is_empty());
}
