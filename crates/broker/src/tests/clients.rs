use super::fixture::*;

#[tokio::test]
async fn members_hear_of_joins_and_departures_unless_the_group_is_silenced() {
    let it = Fixture::new();
    let first = it.join("first", "orders").await;
    first.notices();
    let second = it.join("second", "orders").await;
    it.disconnect(second.peer.id);
    assert!(matches!(first.notices()[..], [Notice::Rebalance { .. }, Notice::Rebalance { .. }]));

    let silenced =
        GroupConfig { notify_consumer_ids_changed_enable: false, ..GroupConfig::new("billing") };
    it.edit(|_, edit| Ok(edit.update_group(silenced)?)).unwrap();
    it.join("third", "orders").await;
    assert!(first.notices().is_empty());
}

#[tokio::test]
async fn members_with_different_topics_overwrite_each_other() {
    let it = Fixture::new();
    it.join("first", "orders").await;
    it.join("second", "payments").await;
    let request = PullRequest {
        filter: PullFilter::Subscribed { version: 1, rechecks_tags: false },
        ..it.pull_from(0)
    };
    assert!(matches!(it.pull(request).await, Err(Error::SubscriptionMissing { .. })));
}

#[test]
fn a_lock_is_freed_with_its_connection_unless_the_broker_is_strict() {
    for (it, freed) in [(Fixture::new(), true), (Fixture::strict(), false)] {
        let (holder, rival) = (it.client("holder"), it.client("rival"));
        let locks = |client: &Client| {
            let queue = TopicQueue { topic: it.topic.clone(), queue_id: 0 };
            !it.lock(&it.group, &client.id, client.peer.id, vec![queue]).is_empty()
        };
        assert!(locks(&holder) && locks(&holder) && !locks(&rival));
        it.disconnect(holder.peer.id);
        assert_eq!(locks(&rival), freed);
    }
}

#[test]
fn a_change_of_settings_registers_no_topic_again_unless_it_is_of_the_permission() {
    let broker = Fixture::new();
    let (told, heard) = std::sync::mpsc::channel();
    broker.observe_topics(move |change| told.send(change.updated.len()).unwrap());
    let all = heard.recv().unwrap();
    broker.set("rejectTransactionMessage", "true");
    broker.set("brokerPermission", "6");
    assert_eq!(Vec::from_iter(heard.try_iter()), [0, all]);
}

#[tokio::test]
async fn a_subscription_that_is_given_up_stays_listed_until_a_reset() {
    let broker = Fixture::new();
    broker.join("first", "orders").await;
    broker.join("second", "payments").await;
    assert!(broker.shown_groups("orders").contains("billing"));
    broker.reset(&[], &[]).unwrap();
    assert!(broker.shown_groups("orders").is_empty());
}
