use super::fixture::*;

#[tokio::test]
async fn every_boundary_offset_has_its_outcome() {
    let it = Fixture::new();
    it.put("a", &[]);
    for (offset, outcome, next) in [
        (-1, PullOutcome::OffsetMoved, 0),
        (0, PullOutcome::Found, 1),
        (1, PullOutcome::NothingNew, 1),
        (2, PullOutcome::OffsetMoved, 1),
    ] {
        let pulled = it.pull(it.pull_from(offset)).await.unwrap();
        assert_eq!((pulled.outcome, pulled.next_offset), (outcome, next), "offset {offset}");
    }
}

#[tokio::test]
async fn a_held_pull_waits_for_its_own_tag_and_commits_only_once() {
    let it = Fixture::new();
    // "Aa" and "BB" have the same hash in Java.
    let filter = PullFilter::Given(Filter::tags("Aa").unwrap());
    let request = PullRequest { filter, wait: FOREVER, commit: Some(0), ..it.pull_from(0) };
    let pulled = held(it.pull(request), async {
        it.put("other", &[(key::TAG, "BB")]);
        it.commit_offset(&it.group, &it.topic, 0, 1, None).await.unwrap();
        it.put("mine", &[(key::TAG, "Aa")]);
    });
    assert_eq!(bodies(&pulled.await.unwrap().messages), ["mine"]);
    assert_eq!(it.resume_offset(&it.group, &it.topic, 0, false, PeerId(0)), Some(1));
}

#[tokio::test]
async fn a_reset_reaches_the_consumer_and_beats_its_commits() {
    let it = Fixture::new();
    let consumer = it.join("c", "orders").await;
    it.put("a", &[]);
    let request =
        PullRequest { wait: FOREVER, peer: Some(consumer.peer.clone()), ..it.pull_from(1) };
    let pulled = held(it.pull(request), async {
        it.reset_offsets(&it.group, &it.topic, None, OffsetTarget::Time(0)).unwrap();
        it.commit_offset(&it.group, &it.topic, 0, 1, None).await.unwrap();
    });
    let pulled = pulled.await.unwrap();
    assert_eq!((pulled.outcome, pulled.next_offset), (PullOutcome::OffsetReset, 0));
    assert_eq!(it.resume_offset(&it.group, &it.topic, 0, false, PeerId(0)), Some(0));
}

#[tokio::test]
async fn a_subscriber_may_wait_for_its_topic_unless_the_broker_is_strict() {
    let early =
        |it: &Fixture| PullRequest { topic: "later".into(), wait: FOREVER, ..it.pull_from(0) };
    let it = Fixture::new();
    it.join("c", "later").await;
    let pulled = held(it.pull(early(&it)), async {
        it.declare(TopicConfig::new("later", 1));
        it.send_directly(single(message("later", "first", &[]))).unwrap();
    });
    assert_eq!(bodies(&pulled.await.unwrap().messages), ["first"]);

    let it = Fixture::strict();
    it.join("c", "later").await;
    assert!(matches!(it.pull(early(&it)).await, Err(Error::TopicNotFound { .. })));
}

#[tokio::test]
async fn a_pull_that_overtakes_its_heartbeat_waits_for_it() {
    let it = Fixture::new();
    it.put("a", &[]);
    let request = PullRequest {
        filter: PullFilter::Subscribed { version: 1, rechecks_tags: false },
        wait: FOREVER,
        ..it.pull_from(0)
    };
    let pulled = held(it.pull(request), it.join("c", "orders")).await.unwrap();
    assert_eq!(bodies(&pulled.messages), ["a"]);
}

#[tokio::test]
async fn an_unknown_group_is_refused_when_groups_are_not_created() {
    let it = Fixture::new();
    it.set("autoCreateSubscriptionGroup", "false");
    it.join("c", "orders").await;
    assert_eq!(it.pull(it.pull_from(0)).await.unwrap_err(), Error::GroupNotFound(it.group.clone()));
    assert!(it.inspect(|state| state.consumer_group("billing").is_none()));
}

#[tokio::test]
async fn a_pull_for_no_messages_gets_one() {
    let it = Fixture::new();
    it.put("a", &[]);
    it.put("b", &[]);
    let pulled = it.pull(PullRequest { max_messages: 0, ..it.pull_from(0) }).await.unwrap();
    assert_eq!(bodies(&pulled.messages), ["a"]);
}

#[tokio::test]
async fn a_reset_of_an_offline_group_outlives_commits_until_its_next_pull() {
    let it = Fixture::new();
    it.put("a", &[]);
    it.ensure_group(&it.group).unwrap();
    it.reset_offsets(&it.group, &it.topic, None, OffsetTarget::Offset(0)).unwrap();
    for expected in [0, 1] {
        it.commit_offset(&it.group, &it.topic, 0, 1, None).await.unwrap();
        assert_eq!(it.resume_offset(&it.group, &it.topic, 0, false, PeerId(0)), Some(expected));
        assert_eq!(it.pull(it.pull_from(0)).await.unwrap().outcome, PullOutcome::Found);
    }
}

#[tokio::test]
async fn a_client_that_checks_tags_itself_is_served_although_its_heartbeat_never_comes() {
    for (it, is_served) in [(Fixture::new(), true), (Fixture::strict(), false)] {
        let _consumer = it.join("c", "orders").await;
        it.put("a", &[]);
        let filter = PullFilter::Subscribed { version: i64::MAX, rechecks_tags: true };
        let pulled = it.pull(PullRequest { filter, wait: FOREVER, ..it.pull_from(0) }).await;
        assert_eq!(pulled.is_ok(), is_served, "{pulled:?}");
    }
}

#[tokio::test]
async fn a_standing_duplicate_fault_delivers_everything_twice() {
    let it = Fixture::new();
    it.put("a", &[]);
    it.put("b", &[]);
    it.brokers.inject(Fault::new(Operation::Receive, FaultKind::Duplicate)).unwrap();
    let (mut offset, mut received) = (0, Vec::new());
    for _ in 0..5 {
        let pulled =
            it.pull(PullRequest { max_messages: 1, ..it.pull_from(offset) }).await.unwrap();
        offset = pulled.next_offset as i64;
        received.extend(pulled.messages);
    }
    assert_eq!(bodies(&received), ["a", "a", "b", "b"]);
}

#[tokio::test]
async fn a_pending_reset_goes_with_the_offsets_of_its_group() {
    let it = Fixture::new();
    it.put("a", &[]);
    it.ensure_group(&it.group).unwrap();
    it.reset_offsets(&it.group, &it.topic, None, OffsetTarget::End).unwrap();
    it.delete_group(true);
    assert_eq!(bodies(&it.pull(it.pull_from(0)).await.unwrap().messages), ["a"]);
}

#[tokio::test]
async fn the_commit_in_the_pull_that_learns_of_a_reset_undoes_it_if_the_broker_is_strict() {
    for (broker, stored) in [(Fixture::new(), 0), (Fixture::strict(), 1)] {
        broker.put("a", &[]);
        broker.ensure_group(&broker.group).unwrap();
        broker.reset_offsets(&broker.group, &broker.topic, None, OffsetTarget::Offset(0)).unwrap();
        let pulled = broker.pull(PullRequest { commit: Some(1), ..broker.pull_from(1) }).await;
        assert_eq!(pulled.unwrap().outcome, PullOutcome::OffsetReset);
        assert_eq!(broker.shown_offset("billing", "orders", 0), Some(stored));
    }
}

#[tokio::test]
async fn the_end_of_a_pull_outlasts_its_client() {
    let broker = Fixture::new();
    let consumer = broker.join("c", "orders").await;
    broker.put("a", &[]);
    let peer = Some(consumer.peer.clone());
    broker.pull(PullRequest { peer, ..broker.pull_from(0) }).await.unwrap();
    broker.disconnect(consumer.peer.id);
    assert_eq!(broker.pulled_offset(&broker.group, &broker.topic, 0), 1);
}
