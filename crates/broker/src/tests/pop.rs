use super::fixture::*;

#[tokio::test]
async fn only_what_is_not_acknowledged_comes_back_even_after_a_restart() {
    let broker = Fixture::on_disk();
    for body in ["a", "b", "c"] {
        broker.put(body, &[]);
    }
    let first = broker.popped().await;
    assert_eq!(broker.ack_one(&first, 1).await, ReceiptStatus::Valid);

    let broker = broker.restart();
    assert!(broker.popped().await.messages.is_empty());
    assert_eq!(broker.ack_one(&first, 2).await, ReceiptStatus::Valid);
    broker.advance(HOUR).unwrap();
    let second = broker.popped().await;
    assert_eq!(bodies(&second.messages), ["a"]);
    assert_eq!(second.messages[0].message.reconsume_times, 1);
    let properties = &second.messages[0].message.properties;
    assert_eq!(properties.parsed(key::FIRST_POP_TIME), Some(first.popped_at));
    assert_eq!(broker.ack_one(&first, 0).await, ReceiptStatus::Expired);
    assert_eq!(broker.ack_one(&second, 0).await, ReceiptStatus::Valid);
    assert_eq!(broker.ack_one(&second, 0).await, ReceiptStatus::Settled);
}

#[tokio::test]
async fn seventeen_attempts_end_in_a_dead_letter() {
    let broker = Fixture::new();
    broker.put("poison", &[]);
    for attempt in 0..17 {
        assert_eq!(broker.popped().await.messages[0].message.reconsume_times, attempt);
        broker.advance(HOUR).unwrap();
    }
    assert!(broker.popped().await.messages.is_empty());
    assert_eq!(bodies(&broker.queued("%DLQ%billing")), ["poison"]);
}

#[tokio::test]
async fn a_suspended_delivery_is_not_an_attempt() {
    let broker = Fixture::new();
    broker.put("a", &[]);
    for (suspend, attempts) in [(true, 0), (false, 0), (false, 1)] {
        let popped = broker.popped().await;
        assert_eq!(popped.messages[0].message.reconsume_times, attempts);
        let receipt = popped.receipt(0);
        broker
            .change_invisible_time(&broker.group, &broker.topic, receipt, 0, suspend)
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn an_ordered_queue_is_blocked_but_for_a_repeated_pop() {
    let broker = Fixture::new();
    broker.put("a", &[]);
    broker.put("b", &[]);
    let ordered = |id: &str| PopRequest {
        ordered: true,
        max_messages: 1,
        attempt_id: Some(id.into()),
        ..broker.pop_request()
    };
    assert_eq!(bodies(&broker.pop(ordered("1")).await.unwrap().messages), ["a"]);
    assert!(broker.pop(ordered("2")).await.unwrap().messages.is_empty());
    let repeated = broker.pop(ordered("1")).await.unwrap();
    assert_eq!(
        (bodies(&repeated.messages), repeated.messages[0].message.reconsume_times),
        (vec!["a"], 0)
    );

    let next = held(
        broker.pop(PopRequest { wait: FOREVER, ..ordered("3") }),
        broker.ack_one(&repeated, 0),
    );
    assert_eq!(bodies(&next.await.unwrap().messages), ["b"]);
}

#[tokio::test]
async fn the_highest_priority_comes_first() {
    let broker = Fixture::new();
    let attributes = [("message.type".into(), "PRIORITY".into())].into();
    broker.declare(TopicConfig { attributes, ..TopicConfig::new("orders", 4) });
    for priority in ["0", "99", "1"] {
        broker.put(priority, &[(key::PRIORITY, priority)]);
    }
    assert_eq!(bodies(&broker.popped().await.messages), ["99", "1", "0"]);
}

#[tokio::test]
async fn a_push_consumer_keeps_its_messages_until_it_leaves() {
    let broker = Fixture::new();
    let consumer = broker.join("c", "orders").await;
    broker.put("a", &[]);
    let invisibility = Invisibility::WhileConnected(consumer.id.clone());
    broker.pop(PopRequest { invisibility, ..broker.pop_request() }).await.unwrap();
    broker.advance(HOUR).unwrap();
    assert!(broker.popped().await.messages.is_empty());

    broker.disconnect(consumer.peer.id);
    broker.advance(SECOND).unwrap();
    assert_eq!(bodies(&broker.popped().await.messages), ["a"]);
}

#[tokio::test]
async fn an_ordered_message_that_a_commit_passes_is_no_longer_renewed() {
    for (offset, expected) in [(0, &[][..]), (1, &["b"])] {
        let broker = Fixture::new();
        let consumer = broker.join("c", "orders").await;
        broker.put("a", &[]);
        let invisibility = Invisibility::WhileConnected(consumer.id.clone());
        broker
            .pop(PopRequest { invisibility, ordered: true, ..broker.pop_request() })
            .await
            .unwrap();
        broker.put("b", &[]);
        broker.commit_offset(&broker.group, &broker.topic, 0, offset, None).await.unwrap();
        assert!(broker.popped_in_order().await.messages.is_empty());
        broker.advance(60 * SECOND).unwrap();
        assert_eq!(bodies(&broker.popped_in_order().await.messages), expected);
    }
}

#[tokio::test]
async fn a_commit_leaves_what_was_popped_to_come_back() {
    let broker = Fixture::new();
    for body in ["a", "b", "c"] {
        broker.put(body, &[]);
    }
    broker.pop(PopRequest { max_messages: 1, ..broker.pop_request() }).await.unwrap();
    let source = "audit".into();
    broker.ensure_group(&source).unwrap();
    broker.commit_offset(&source, &broker.topic, 0, 2, None).await.unwrap();
    broker.copy_offsets(&source, &broker.group, &broker.topic).unwrap();
    broker.advance(HOUR).unwrap();
    assert_eq!(bodies(&broker.popped().await.messages), ["c", "a"]);
}

#[tokio::test]
async fn the_offset_passes_what_is_popped_and_redeliveries_show_in_a_topic_of_their_own() {
    let broker = Fixture::new();
    for body in ["a", "b", "c"] {
        broker.put(body, &[]);
    }
    broker.popped().await;
    assert_eq!(broker.shown_offset("billing", "orders", 0), Some(3));
    assert!(broker.shown_topic("%RETRY%billing_orders").is_err());
    broker.advance(HOUR).unwrap();
    assert_eq!(broker.shown_range("%RETRY%billing_orders", 0).max, 3);
}

#[tokio::test]
async fn what_comes_back_is_filtered_anew() {
    let broker = Fixture::new();
    broker.put("a", &[(key::TAG, "A")]);
    let tagged = |tag| PopRequest { filter: Filter::tags(tag).unwrap(), ..broker.pop_request() };
    assert_eq!(bodies(&broker.pop(tagged("A")).await.unwrap().messages), ["a"]);
    broker.advance(HOUR).unwrap();
    assert!(broker.pop(tagged("B")).await.unwrap().messages.is_empty());
    assert!(broker.pop(tagged("A")).await.unwrap().messages.is_empty());
}

#[tokio::test]
async fn an_ordered_batch_comes_again_from_its_first_unacknowledged_message() {
    let broker = Fixture::new();
    for body in ["a", "b", "c"] {
        broker.put(body, &[]);
    }
    let first = broker.popped_in_order().await;
    broker.ack_one(&first, 1).await;
    broker.ack_one(&first, 2).await;
    broker.advance(HOUR).unwrap();
    assert_eq!(bodies(&broker.popped_in_order().await.messages), ["a", "b", "c"]);
}

#[tokio::test]
async fn what_is_out_when_the_offset_moves_back_comes_twice_even_after_a_restart() {
    let broker = Fixture::on_disk();
    broker.put("a", &[]);
    broker.popped().await;
    broker.reset_offsets(&broker.group, &broker.topic, None, OffsetTarget::Offset(0)).unwrap();
    assert_eq!(bodies(&broker.popped().await.messages), ["a"]);

    let broker = broker.restart();
    broker.advance(HOUR).unwrap();
    let both = broker.popped().await;
    assert_eq!(bodies(&both.messages), ["a", "a"]);
    assert_eq!(broker.ack_one(&both, 0).await, ReceiptStatus::Valid);
    assert_eq!(broker.ack_one(&both, 0).await, ReceiptStatus::Expired);
    assert_eq!(broker.ack_one(&both, 1).await, ReceiptStatus::Valid);
}

#[tokio::test]
async fn a_reset_frees_an_ordered_queue_and_a_commit_does_not() {
    let broker = Fixture::new();
    let ordered = || PopRequest { ordered: true, max_messages: 1, ..broker.pop_request() };
    broker.put("a", &[]);
    broker.put("b", &[]);
    broker.pop(ordered()).await.unwrap();
    broker.commit_offset(&broker.group, &broker.topic, 0, 1, None).await.unwrap();
    assert!(broker.pop(ordered()).await.unwrap().messages.is_empty());
    broker.reset_offsets(&broker.group, &broker.topic, None, OffsetTarget::Offset(1)).unwrap();
    assert_eq!(bodies(&broker.pop(ordered()).await.unwrap().messages), ["b"]);
}

#[tokio::test]
async fn a_used_receipt_still_makes_a_copy_and_a_dead_letter() {
    let broker = Fixture::new();
    broker.put("a", &[]);
    let popped = broker.popped().await;
    broker.ack_one(&popped, 0).await;
    let (group, topic, used) = (&broker.group, &broker.topic, popped.receipt(0));
    broker.change_invisible_time(group, topic, used, 0, false).await.unwrap();
    assert_eq!(bodies(&broker.popped().await.messages), ["a"]);
    broker.give_up(group, topic, used, false).await.unwrap();
    assert_eq!(bodies(&broker.queued("%DLQ%billing")), ["a"]);
}

#[tokio::test]
async fn a_strict_broker_waits_out_the_silence_of_a_push_consumer_that_has_died() {
    let broker = Fixture::strict();
    let consumer = broker.join("c", "orders").await;
    broker.put("a", &[]);
    let invisibility = Invisibility::WhileConnected(consumer.id.clone());
    broker.pop(PopRequest { invisibility, ..broker.pop_request() }).await.unwrap();
    broker.disconnect(consumer.peer.id);
    broker.advance(60 * SECOND).unwrap();
    assert!(broker.popped().await.messages.is_empty());
    broker.advance(61 * SECOND).unwrap();
    assert_eq!(bodies(&broker.popped().await.messages), ["a"]);
}

#[tokio::test]
async fn a_strict_broker_refuses_a_pop_that_would_get_the_redeliveries_of_another_group() {
    for (broker, is_served) in [(Fixture::new(), true), (Fixture::strict(), false)] {
        let of = |group: &str, topic: &str| {
            broker.declare(TopicConfig::new(topic, 1));
            PopRequest { group: group.into(), topic: topic.into(), ..broker.pop_request() }
        };
        broker.put("a", &[]);
        broker.pop(of("eu_new", "orders")).await.unwrap();
        assert!(broker.pop(of("eu", "new_orders")).await.is_ok());
        broker.advance(HOUR).unwrap();
        assert_eq!(broker.pop(of("eu", "new_orders")).await.is_ok(), is_served);
    }
}

#[tokio::test]
async fn an_offset_beyond_an_empty_queue_skips_its_first_messages() {
    let broker = Fixture::new();
    broker.ensure_group(&broker.group).unwrap();
    broker.commit_offset(&broker.group, &broker.topic, 0, 1, None).await.unwrap();
    broker.popped().await;
    broker.put("a", &[]);
    broker.put("b", &[]);
    assert_eq!(bodies(&broker.popped().await.messages), ["b"]);
}

#[tokio::test]
async fn the_last_change_of_invisible_time_decides_whether_a_delivery_counts() {
    let broker = Fixture::new();
    broker.put("a", &[]);
    let mut receipt = broker.popped().await.receipt(0);
    for suspend in [true, false] {
        let change =
            broker.change_invisible_time(&broker.group, &broker.topic, receipt, HOUR, suspend);
        receipt = change.await.unwrap().0;
    }
    broker.advance(HOUR).unwrap();
    assert_eq!(broker.popped().await.messages[0].message.reconsume_times, 1);
}

#[tokio::test]
async fn a_message_with_a_delay_level_waits_that_long_before_each_redelivery() {
    let broker = Fixture::new();
    broker.put("in a minute", &[(key::DELAY_LEVEL, "5")]);
    broker.put("on a timer", &[(key::TIMER_DELAY_SEC, "60")]);
    broker.advance(60 * SECOND).unwrap();
    let first = broker.popped().await;
    assert_eq!(bodies(&first.messages), ["in a minute", "on a timer"]);

    broker.advance(HOUR).unwrap();
    assert_eq!(bodies(&broker.popped().await.messages), ["on a timer"]);
    assert_eq!(broker.ack_one(&first, 0).await, ReceiptStatus::Expired);
    broker.advance(60 * SECOND).unwrap();
    let again = broker.popped().await.messages;
    assert_eq!(bodies(&again), ["in a minute"]);
    assert_eq!(again[0].message.properties.get(key::REAL_TOPIC), Some("%RETRY%billing_orders"));
}

#[tokio::test]
async fn a_jump_that_spares_a_consumer_spares_its_receipt() {
    let broker = Fixture::new();
    broker.put("a", &[]);
    let popped = broker.popped().await;
    let deadline = broker.clock_at(popped.popped_at + HOUR);
    let overdue =
        || broker.overdue(&broker.group, &broker.topic, popped.receipt(0), deadline, &"c".into());
    broker.state().spare_workers(2 * HOUR, popped.popped_at);
    broker.advance(2 * HOUR).unwrap();
    assert_eq!(overdue(), None);
    broker.advance(HOUR).unwrap();
    assert!(overdue().is_some());
}

#[tokio::test]
async fn on_a_strict_broker_only_the_pop_that_learns_of_a_reset_frees_an_ordered_queue() {
    for (is_pulled, expected) in [(false, &["a"][..]), (true, &[])] {
        let broker = Fixture::strict();
        broker.put("a", &[]);
        broker.popped_in_order().await;
        broker.reset_offsets(&broker.group, &broker.topic, None, OffsetTarget::Offset(0)).unwrap();
        if is_pulled {
            broker.pull(broker.pull_from(0)).await.unwrap();
        }
        assert_eq!(bodies(&broker.popped_in_order().await.messages), expected);
    }
}

#[tokio::test]
async fn a_reset_outlasts_the_consumer_that_has_missed_it() {
    let broker = Fixture::strict();
    let peer = broker.join("c", "orders").await.peer;
    broker.put("a", &[]);
    let request = PopRequest { ordered: true, peer: Some(peer.clone()), ..broker.pop_request() };
    broker.pop(request).await.unwrap();
    broker.reset_offsets(&broker.group, &broker.topic, None, OffsetTarget::Offset(0)).unwrap();
    broker.disconnect(peer.id);
    broker.commit_offset(&broker.group, &broker.topic, 0, 1, None).await.unwrap();
    assert_eq!(bodies(&broker.popped_in_order().await.messages), ["a"]);
}

#[tokio::test]
async fn an_ordered_ack_does_not_undo_a_reset() {
    let broker = Fixture::strict();
    broker.put("a", &[]);
    let receipt = broker.popped_in_order().await.receipt(0);
    broker.reset_offsets(&broker.group, &broker.topic, None, OffsetTarget::Offset(0)).unwrap();
    broker.ack(&broker.group, &broker.topic, receipt).await.unwrap();
    assert_eq!(bodies(&broker.popped_in_order().await.messages), ["a"]);
}

#[tokio::test]
async fn an_offset_is_kept_for_a_queue_that_the_topic_does_not_have_yet() {
    let broker = Fixture::new();
    broker.ensure_group(&broker.group).unwrap();
    broker.commit_offset(&broker.group, &broker.topic, 3, 2, None).await.unwrap();
    assert_eq!(broker.shown_offset("billing", "orders", 3), Some(2));
}

#[tokio::test]
async fn a_message_cannot_be_acknowledged_in_a_queue_that_its_topic_has_lost() {
    let broker = Fixture::new();
    broker.declare(TopicConfig::new("orders", 2));
    let request = SendRequest { queue_id: Some(1), ..single(message("orders", "a", &[])) };
    broker.send_directly(request).unwrap();
    let receipt = broker.popped().await.receipt(0);
    broker.declare(TopicConfig::new("orders", 1));
    let refusal = broker.ack(&broker.group, &broker.topic, receipt).await;
    assert!(matches!(refusal, Err(Error::QueueNotFound { .. })), "{refusal:?}");
}

#[tokio::test]
async fn an_ordered_pop_neither_gets_nor_awaits_what_unordered_ones_have_left() {
    let broker = Fixture::new();
    broker.put("a", &[]);
    broker.popped().await;
    broker.advance(HOUR).unwrap();
    assert!(broker.popped_in_order().await.messages.is_empty());
    assert_eq!(bodies(&broker.popped().await.messages), ["a"]);
    broker.put("b", &[]);
    assert_eq!(bodies(&broker.popped_in_order().await.messages), ["b"]);
}

#[tokio::test]
async fn a_repeated_ordered_ack_undoes_a_commit() {
    let broker = Fixture::new();
    broker.put("a", &[]);
    let popped = broker.popped_in_order().await;
    broker.ack_one(&popped, 0).await;
    broker.commit_offset(&broker.group, &broker.topic, 0, 0, None).await.unwrap();
    let other = Receipt { issued_at: 1, ..popped.receipt(0) };
    broker.ack(&broker.group, &broker.topic, other).await.unwrap();
    assert_eq!(broker.shown_offset("billing", "orders", 0), Some(0));
    broker.ack_one(&popped, 0).await;
    assert_eq!(broker.shown_offset("billing", "orders", 0), Some(1));
}

#[tokio::test]
async fn cloned_offsets_do_not_create_their_group() {
    let broker = Fixture::new();
    broker.put("a", &[]);
    broker.popped().await;
    broker.copy_offsets(&broker.group, &"audit".into(), &broker.topic).unwrap();
    assert_eq!(broker.shown_offset("audit", "orders", 0), Some(1));
    assert!(broker.find_group("audit").is_none());
}

#[tokio::test]
async fn cloned_offsets_take_the_place_of_those_of_every_queue() {
    let broker = Fixture::new();
    broker.declare(TopicConfig::new("orders", 2));
    broker.put("a", &[]);
    broker.ack_one(&broker.popped().await, 0).await;
    let (source, read) = ("audit".into(), u32::from(broker.queued("orders").is_empty()));
    broker.ensure_group(&source).unwrap();
    broker.copy_offsets(&source, &broker.group, &broker.topic).unwrap();
    assert_eq!(broker.shown_offset("billing", "orders", read), Some(1));

    broker.commit_offset(&source, &broker.topic, 1 - read, 0, None).await.unwrap();
    broker.copy_offsets(&source, &broker.group, &broker.topic).unwrap();
    assert_eq!(broker.shown_offset("billing", "orders", read), None);
    assert_eq!(bodies(&broker.popped().await.messages), ["a"]);
}

#[tokio::test]
async fn a_pop_takes_no_more_bytes_of_a_queue_or_of_its_redeliveries_than_a_pull() {
    let broker = Fixture::new();
    for _ in 0..3 {
        broker.put(&"x".repeat(100 * 1024), &[]);
    }
    for _delivery in ["first", "second"] {
        assert_eq!(broker.popped().await.messages.len(), 2);
        assert_eq!(broker.popped().await.messages.len(), 1);
        broker.advance(HOUR).unwrap();
    }
}

#[tokio::test]
async fn an_ordered_ack_for_a_message_outside_its_batch_is_refused() {
    let broker = Fixture::new();
    broker.put("a", &[]);
    let popped = broker.popped_in_order().await;
    broker.put("b", &[]);
    let outside = Receipt { offset: 1, ..popped.receipt(0) };
    let refusal = broker.ack(&broker.group, &broker.topic, outside).await;
    assert!(matches!(refusal, Err(Error::IllegalMessage(_))), "{refusal:?}");
    assert_eq!(broker.ack_one(&popped, 0).await, ReceiptStatus::Valid);
}
