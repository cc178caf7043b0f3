use super::fixture::*;

#[tokio::test]
async fn a_consumer_goes_on_with_the_next_message_wherever_it_was() {
    let it = Fixture::new();
    let consumer = it.join("c", "orders").await;
    it.put("old", &[]);
    it.put("old timer", &[(key::DELAY_LEVEL, "18")]);
    it.reset(&[], &[]).unwrap();
    it.advance(3 * HOUR).unwrap();
    it.put("new", &[]);
    for offset in [0, 1] {
        let request = PullRequest { peer: Some(consumer.peer.clone()), ..it.pull_from(offset) };
        assert_eq!(bodies(&it.pull(request).await.unwrap().messages), ["new"]);
    }
    assert_eq!(it.resume_offset(&"newcomer".into(), &it.topic, 0, true, PeerId(0)), Some(1));
}

#[tokio::test]
async fn late_answers_succeed_and_do_nothing() {
    let it = Fixture::new();
    it.join("c", "orders").await;
    let position = it.put("old", &[]).placements[0].position;
    let half = it.put("half", &[(key::TRANSACTION, "true")]).placements[0].position;
    let popped = it.popped().await;
    it.reset(&[], &[]).unwrap();

    assert_eq!(it.ack_one(&popped, 0).await, ReceiptStatus::Settled);
    let group = it.group.clone();
    let send_back = SendBack {
        group,
        position,
        delay_level: 0,
        max_reconsume_times: None,
        origin_id: None,
        peer: None,
    };
    it.send_back(send_back, None).await.unwrap();
    let commit = EndTransaction {
        position: half,
        commit: true,
        from_check: false,
        producer_group: None,
        queue_offset: None,
    };
    it.end_transaction(commit).await.unwrap();
    it.advance(3 * HOUR).unwrap();
    assert!(it.queued("orders").is_empty() && it.queued("%RETRY%billing").is_empty());
}

#[tokio::test]
async fn only_seeded_and_used_topics_stay() {
    let it = Fixture::new();
    it.declare(TopicConfig::new("unused", 1));
    it.declare(TopicConfig::new("seeded", 8));
    it.join("c", "orders").await;
    it.reset(&[TopicConfig::new("seeded", 2)], &[]).unwrap();
    let queues = |topic| it.inspect(|state| state.topic(topic).ok().map(TopicConfig::queue_count));
    assert_eq!([queues("unused"), queues("seeded"), queues("orders")], [None, Some(2), Some(1)]);
}

#[tokio::test]
async fn a_topic_that_is_made_again_starts_empty() {
    let it = Fixture::new();
    it.put("old", &[]);
    it.put("old timer", &[(key::DELAY_LEVEL, "18")]);
    it.popped().await;
    it.delete_topic();
    it.declare(TopicConfig::new("orders", 1));
    it.advance(3 * HOUR).unwrap();
    assert_eq!(it.put("new", &[]).placements[0].queue_offset, 0);
    assert_eq!(bodies(&it.popped().await.messages), ["new"]);
}

#[test]
fn no_leniency_brings_a_deleted_topic_back_before_a_reset() {
    let it = Fixture::new();
    it.delete_topic();
    assert_eq!(it.provisional_queues(&it.topic), None);
    assert!(matches!(it.topic_for_route(&it.topic), Err(Error::TopicNotFound { .. })));
    it.reset(&[], &[]).unwrap();
    assert_eq!(it.topic_for_route(&it.topic), Ok(TopicConfig::new("orders", 4)));
}

#[tokio::test]
async fn a_consumer_that_was_away_during_a_reset_skips_nothing() {
    let it = Fixture::new();
    it.put("old", &[]);
    it.reset(&[], &[]).unwrap();
    it.declare(TopicConfig::new("orders", 1));
    it.put("new", &[]);
    assert_eq!(bodies(&it.pull(it.pull_from(1)).await.unwrap().messages), ["new"]);
}

#[test]
fn a_purge_takes_the_retries_of_its_topic_and_no_others() {
    let it = Fixture::new();
    for topic in ["orders", "payments"] {
        let properties = [(key::RETRY_TOPIC, topic), (key::DELAY_LEVEL, "18")];
        it.send_directly(single(message("%RETRY%billing", topic, &properties))).unwrap();
    }
    it.purge("orders").unwrap();
    it.advance(2 * HOUR).unwrap();
    assert_eq!(bodies(&it.queued("%RETRY%billing")), ["payments"]);
}
