use super::fixture::*;

fn make_topic_again(broker: &Fixture) {
    broker.edit(|_, edit| Ok(edit.delete_topic("orders")?)).unwrap();
    broker.declare(TopicConfig::new("orders", 1));
}

#[tokio::test]
async fn timers_and_half_messages_reach_the_next_topic_of_their_name_if_the_broker_is_strict() {
    for (broker, strays) in [(Fixture::new(), &[][..]), (Fixture::strict(), &["half", "timer"])] {
        broker.put("timer", &[(key::DELAY_LEVEL, "17")]);
        let half = broker.put("half", &[(key::TRANSACTION, "true")]).placements[0];
        make_topic_again(&broker);
        make_topic_again(&broker);
        let commit = EndTransaction {
            position: half.position,
            commit: true,
            from_check: false,
            producer_group: None,
            queue_offset: Some(half.queue_offset),
        };
        broker.end_transaction(commit).await.unwrap();
        broker.advance(HOUR).unwrap();
        assert_eq!(bodies(&broker.queued("orders")), strays);
    }
}

#[tokio::test]
async fn an_old_deadline_brings_back_what_has_its_offset_by_then() {
    let broker = Fixture::strict();
    broker.put("old 0", &[]);
    broker.put("old 1", &[]);
    broker.popped().await;
    make_topic_again(&broker);
    assert_eq!(broker.shown_offset("billing", "orders", 0), None);
    broker.put("early", &[]);
    broker.advance(HOUR).unwrap();
    broker.put("late", &[]);
    let popped = broker.popped().await;
    let mut all = bodies(&popped.messages);
    all.sort_unstable();
    assert_eq!(all, ["early", "early", "late"]);
}

#[tokio::test]
async fn an_ordered_queue_stays_blocked_when_its_topic_is_made_again() {
    let broker = Fixture::strict();
    let ordered = || PopRequest { ordered: true, ..broker.pop_request() };
    broker.put("old", &[]);
    broker.pop(ordered()).await.unwrap();
    make_topic_again(&broker);
    broker.put("new", &[]);
    assert!(broker.pop(ordered()).await.unwrap().messages.is_empty());
    broker.advance(HOUR).unwrap();
    assert_eq!(bodies(&broker.pop(ordered()).await.unwrap().messages), ["new"]);
}

#[tokio::test]
async fn a_group_that_loses_its_offsets_gets_its_redeliveries_again_if_the_broker_is_strict() {
    for (broker, count) in [(Fixture::new(), 1), (Fixture::strict(), 2)] {
        broker.put("a", &[]);
        broker.popped().await;
        broker.advance(HOUR).unwrap();
        broker.ack_one(&broker.popped().await, 0).await;
        broker
            .edit(|_, edit| {
                edit.delete_group("billing", true);
                Ok(())
            })
            .unwrap();
        assert_eq!(broker.popped().await.messages.len(), count);
    }
}

#[tokio::test]
async fn an_ordered_batch_outlasts_its_topic_for_five_seconds_on_a_strict_broker() {
    for (absence, expected) in [(0, &[][..]), (5 * SECOND, &["new"])] {
        let broker = Fixture::strict();
        let ordered = || PopRequest { ordered: true, ..broker.pop_request() };
        broker.put("old", &[]);
        broker.pop(ordered()).await.unwrap();
        broker.edit(|_, edit| Ok(edit.delete_topic("orders")?)).unwrap();
        broker.advance(absence).unwrap();
        broker.declare(TopicConfig::new("orders", 1));
        broker.put("new", &[]);
        assert_eq!(bodies(&broker.pop(ordered()).await.unwrap().messages), expected);
    }
}
