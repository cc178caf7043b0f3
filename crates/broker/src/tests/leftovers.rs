use super::fixture::*;

fn make_topic_again(broker: &Fixture) {
    broker.delete_topic();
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
    broker.put("old", &[]);
    broker.popped_in_order().await;
    make_topic_again(&broker);
    broker.put("new", &[]);
    assert!(broker.popped_in_order().await.messages.is_empty());
    broker.advance(HOUR).unwrap();
    assert_eq!(bodies(&broker.popped_in_order().await.messages), ["new"]);
}

#[tokio::test]
async fn a_group_that_loses_its_offsets_gets_its_redeliveries_again_if_the_broker_is_strict() {
    for (broker, count) in [(Fixture::new(), 1), (Fixture::strict(), 2)] {
        broker.put("a", &[]);
        broker.popped().await;
        broker.advance(HOUR).unwrap();
        broker.ack_one(&broker.popped().await, 0).await;
        broker.delete_group(true);
        assert_eq!(broker.popped().await.messages.len(), count);
    }
}

#[tokio::test]
async fn a_group_that_loses_its_offsets_has_none_for_its_redeliveries_until_it_reads_them() {
    let broker = Fixture::strict();
    let offset = || broker.shown_offset("billing", "%RETRY%billing_orders", 0);
    broker.put("a", &[]);
    broker.popped().await;
    broker.delete_group(true);
    // RocketMQ makes their topic only now, and an offset with it.
    broker.advance(HOUR).unwrap();
    assert_eq!(offset(), Some(0));

    broker.delete_group(true);
    assert_eq!((offset(), broker.shown_topics("billing").len()), (None, 0));
    broker.set("popFromRetryProbability", "0");
    broker.pop(PopRequest { max_messages: 1, ..broker.pop_request() }).await.unwrap();
    assert_eq!(offset(), None);
    broker.popped().await;
    assert_eq!(offset(), Some(1));
}

#[tokio::test]
async fn an_ordered_batch_outlasts_its_topic_for_ten_seconds_on_a_strict_broker() {
    for (absence, expected) in [(0, &[][..]), (10 * SECOND, &["new"])] {
        let broker = Fixture::strict();
        broker.put("old", &[]);
        broker.popped_in_order().await;
        broker.delete_topic();
        broker.advance(absence).unwrap();
        broker.declare(TopicConfig::new("orders", 1));
        broker.put("new", &[]);
        assert_eq!(bodies(&broker.popped_in_order().await.messages), expected);
    }
}

#[tokio::test]
async fn an_ordered_batch_outlasts_its_group_for_ten_seconds() {
    for (absence, expected) in [(0, &[][..]), (10 * SECOND, &["a"])] {
        let broker = Fixture::strict();
        broker.put("a", &[]);
        broker.popped_in_order().await;
        broker.delete_group(false);
        broker.advance(absence).unwrap();
        assert_eq!(bodies(&broker.popped_in_order().await.messages), expected);
    }
}

#[tokio::test]
async fn the_ack_of_a_forgotten_batch_skips_a_message_if_the_broker_is_strict() {
    for (broker, expected) in [(Fixture::new(), &["new"][..]), (Fixture::strict(), &[])] {
        broker.put("old", &[]);
        let old = broker.popped_in_order().await;
        broker.delete_topic();
        broker.advance(10 * SECOND).unwrap();
        broker.declare(TopicConfig::new("orders", 1));
        broker.put("new", &[]);
        broker.ack_one(&old, 0).await;
        assert_eq!(bodies(&broker.popped_in_order().await.messages), expected);
    }
}

#[tokio::test]
async fn a_popped_message_is_lost_if_its_group_is_missing_when_its_time_is_over() {
    for (absence, expected) in [(SECOND, &["a"][..]), (HOUR, &[])] {
        let broker = Fixture::strict();
        broker.put("a", &[]);
        broker.popped().await;
        broker.set("autoCreateSubscriptionGroup", "false");
        broker.delete_group(false);
        broker.advance(absence).unwrap();
        broker.edit(|_, edit| Ok(edit.update_group(GroupConfig::new("billing"))?)).unwrap();
        broker.advance(HOUR).unwrap();
        assert_eq!(bodies(&broker.popped().await.messages), expected);
    }
}

#[tokio::test]
async fn a_deadline_that_is_changed_while_its_group_is_missing_is_lost_too() {
    let broker = Fixture::strict();
    broker.put("a", &[]);
    let receipt = broker.popped().await.receipt(0);
    broker.set("autoCreateSubscriptionGroup", "false");
    broker.delete_group(false);
    let (group, topic) = (&broker.group, &broker.topic);
    broker.change_invisible_time(group, topic, receipt, SECOND, false).await.unwrap();
    broker.advance(SECOND).unwrap();
    broker.edit(|_, edit| Ok(edit.update_group(GroupConfig::new("billing"))?)).unwrap();
    assert!(broker.popped().await.messages.is_empty());
}

#[tokio::test]
async fn the_receipt_of_a_deleted_message_makes_no_dead_letter_of_another() {
    let broker = Fixture::new();
    broker.put("old", &[]);
    let receipt = broker.popped().await.receipt(0);
    make_topic_again(&broker);
    broker.put("new", &[]);
    let earlier = Receipt { issued_at: receipt.issued_at - SECOND, ..receipt };
    let refusal = broker.give_up(&broker.group, &broker.topic, earlier, true).await;
    assert!(matches!(refusal, Err(Error::MessageNotFound(_))), "{refusal:?}");
}

#[tokio::test]
async fn an_ordered_batch_is_forgotten_ten_seconds_after_its_queue_has_gone() {
    let broker = Fixture::new();
    broker.declare(TopicConfig::new("orders", 2));
    let request = SendRequest { queue_id: Some(1), ..single(message("orders", "a", &[])) };
    broker.send_directly(request).unwrap();
    broker.popped_in_order().await;
    broker.declare(TopicConfig::new("orders", 1));
    broker.advance(10 * SECOND).unwrap();
    broker.declare(TopicConfig::new("orders", 2));
    assert_eq!(bodies(&broker.popped_in_order().await.messages), ["a"]);
}

#[test]
fn a_second_deletion_takes_the_timers_that_have_fired_since_the_first() {
    let broker = Fixture::strict();
    broker.put("fired", &[(key::DELAY_LEVEL, "1")]);
    broker.put("pending", &[(key::DELAY_LEVEL, "17")]);
    broker.delete_topic();
    broker.advance(SECOND).unwrap();
    make_topic_again(&broker);
    broker.advance(HOUR).unwrap();
    assert_eq!(bodies(&broker.queued("orders")), ["pending"]);
}

#[tokio::test]
async fn the_receipt_of_a_redelivery_goes_with_its_topic() {
    let broker = Fixture::strict();
    broker.put("a", &[]);
    broker.popped().await;
    broker.advance(HOUR).unwrap();
    let receipt = broker.popped().await.receipt(0);
    broker.delete_topic();
    broker.declare(TopicConfig::new("orders", 1));
    let refusal = broker.ack(&broker.group, &broker.topic, receipt).await;
    assert!(matches!(refusal, Err(Error::TopicNotFound { .. })));
}

#[tokio::test]
async fn a_deadline_brings_nothing_back_while_its_topic_is_missing() {
    let broker = Fixture::strict();
    broker.put("old", &[]);
    broker.popped().await;
    broker.put("timer", &[(key::DELAY_LEVEL, "1")]);
    broker.delete_topic();
    broker.advance(HOUR).unwrap();
    broker.declare(TopicConfig::new("orders", 1));
    assert_eq!(bodies(&broker.popped().await.messages), ["timer"]);
}

#[tokio::test]
async fn a_strict_broker_refuses_the_pop_that_would_get_redeliveries_of_a_deleted_topic() {
    for (broker, is_refused) in [(Fixture::new(), false), (Fixture::strict(), true)] {
        broker.put("old", &[]);
        broker.popped().await;
        broker.advance(HOUR).unwrap();
        broker.delete_group(true);
        make_topic_again(&broker);
        assert_eq!(broker.pop(broker.pop_request()).await.is_err(), is_refused);
        assert_eq!(broker.shown_range("%RETRY%billing_orders", 0).max, u64::from(is_refused));
        assert!(!broker.shown_topics("billing").contains("%RETRY%billing_orders"));

        broker.edit(|_, edit| Ok(edit.delete_topic("%RETRY%billing_orders")?)).unwrap();
        assert!(broker.popped().await.messages.is_empty());
    }
}

#[tokio::test]
async fn giving_up_a_message_of_a_forgotten_batch_acknowledges_it_if_the_broker_is_strict() {
    let broker = Fixture::strict();
    broker.put("a", &[]);
    let receipt = broker.popped_in_order().await.receipt(0);
    broker.delete_group(true);
    broker.advance(10 * SECOND).unwrap();
    broker.give_up(&broker.group, &broker.topic, receipt, false).await.unwrap();
    assert_eq!(broker.shown_offset("billing", "orders", 0), Some(1));
}

#[tokio::test]
async fn a_strict_broker_refuses_to_give_up_a_message_that_went_with_its_topic() {
    for (broker, is_refused) in [(Fixture::new(), false), (Fixture::strict(), true)] {
        broker.put("old", &[]);
        let receipt = broker.popped_in_order().await.receipt(0);
        make_topic_again(&broker);
        let given_up = broker.give_up(&broker.group, &broker.topic, receipt, false).await;
        assert_eq!(given_up.is_err(), is_refused, "{given_up:?}");
    }
}

#[test]
fn a_deletion_has_all_topics_registered_anew_unless_another_change_comes_first() {
    for is_overtaken in [false, true] {
        let broker = Fixture::new();
        broker.declare(TopicConfig::new("bystander", 1));
        let (told, heard) = std::sync::mpsc::channel();
        broker.observe_topics(move |change| {
            let mut topics = change.updated.iter().map(|topic| &*topic.topic_name);
            told.send(topics.any(|topic| topic == "bystander")).unwrap();
        });
        broker.delete_topic();
        if is_overtaken {
            broker.declare(TopicConfig::new("next", 1));
        }
        assert!(heard.try_iter().skip(1).all(|has_bystander| !has_bystander));
        broker.advance(30 * SECOND).unwrap();
        broker.state().do_chores(minimq_model::wall_clock());
        broker.do_what_is_due().unwrap();
        assert_eq!(heard.try_recv().ok(), (!is_overtaken).then_some(true));
    }
}

#[tokio::test]
async fn an_old_deadline_does_not_bring_back_a_commit_or_a_timer_that_comes_after_it() {
    for property in [(key::TRANSACTION, "true"), (key::DELAY_LEVEL, "17")] {
        let broker = Fixture::strict();
        broker.set("transactionTimeOut", &(2 * HOUR).to_string());
        broker.put("old", &[]);
        let brief = PopRequest { invisibility: Invisibility::For(SECOND), ..broker.pop_request() };
        broker.pop(brief).await.unwrap();
        make_topic_again(&broker);
        let position = broker.put("new", &[property]).placements[0].position;
        broker.advance(HOUR).unwrap();
        if property.0 == key::TRANSACTION {
            let (producer_group, queue_offset) = (None, None);
            let commit = EndTransaction {
                position,
                commit: true,
                from_check: false,
                producer_group,
                queue_offset,
            };
            broker.end_transaction(commit).await.unwrap();
        }
        assert_eq!(bodies(&broker.popped().await.messages), ["new"], "{property:?}");
    }
}

#[tokio::test]
async fn a_push_consumer_loses_a_message_whose_queue_is_missing_at_its_renewal() {
    for (missing_for, expected) in [(49 * SECOND, &[][..]), (51 * SECOND, &["a"])] {
        let broker = Fixture::new();
        let consumer = broker.join("c", "orders").await;
        broker.put("a", &[]);
        let invisibility = Invisibility::WhileConnected(consumer.id.clone());
        broker.pop(PopRequest { invisibility, ..broker.pop_request() }).await.unwrap();
        broker.declare(TopicConfig { read_queue_nums: 0, ..TopicConfig::new("orders", 1) });
        broker.advance(missing_for).unwrap();
        broker.declare(TopicConfig::new("orders", 1));
        assert!(broker.popped().await.messages.is_empty());
        broker.advance(20 * SECOND).unwrap();
        assert_eq!(bodies(&broker.popped().await.messages), expected);
    }
}

#[tokio::test]
async fn the_end_of_a_pull_outlasts_its_topic_if_its_group_has_no_offset() {
    for (has_offset, expected) in [(false, 1), (true, 0)] {
        let broker = Fixture::strict();
        broker.put("a", &[]);
        broker.pull(broker.pull_from(0)).await.unwrap();
        if has_offset {
            broker.commit_offset(&broker.group, &broker.topic, 0, 0, None).await.unwrap();
        }
        make_topic_again(&broker);
        assert_eq!(broker.pulled_offset(&broker.group, &broker.topic, 0), expected);
    }
}
