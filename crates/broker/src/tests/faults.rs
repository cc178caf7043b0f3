use std::time::Duration;

use super::fixture::*;

fn held_pull(broker: &Fixture, offset: i64) -> impl Future<Output = Result<Pulled>> {
    broker.pull(PullRequest { wait: FOREVER, ..broker.pull_from(offset) })
}

/// Polls once, and says whether that was the end of it.
async fn is_answered(reply: &mut (impl Future + Unpin)) -> bool {
    tokio::time::timeout(Duration::ZERO, reply).await.is_ok()
}

#[tokio::test]
async fn a_long_poll_spends_one_use_however_often_it_wakes() {
    let broker = Fixture::new();
    let fault = Fault::new(Operation::Receive, FaultKind::NoReply).times(3);
    let id = broker.brokers.inject(fault).unwrap().id;
    let mut pull = Box::pin(held_pull(&broker, 0));
    for _ in 0..3 {
        assert!(!is_answered(&mut pull).await);
        broker.wake_polls();
    }
    broker.put("a", &[]);
    assert!(!is_answered(&mut pull).await);
    assert_eq!(broker.brokers.faults().get(id).unwrap().hits, 1);
}

#[tokio::test]
async fn a_reply_that_is_held_back_comes_when_its_fault_goes() {
    let lost = Fault::new(Operation::Receive, FaultKind::NoReply).times(1);
    let slow = Fault::new(Operation::Receive, FaultKind::Slow).delay(FOREVER);
    for (fault, is_read_first) in [(&lost, true), (&lost, false), (&slow, true), (&slow, false)] {
        let broker = Fixture::new();
        broker.brokers.inject(fault.clone()).unwrap();
        let mut pull = Box::pin(held_pull(&broker, 0));
        assert!(!is_answered(&mut pull).await);
        if is_read_first {
            broker.put("a", &[]);
            assert!(!is_answered(&mut pull).await);
        }
        broker.brokers.faults().clear();
        if !is_read_first {
            broker.put("a", &[]);
        }
        assert_eq!(bodies(&pull.await.unwrap().messages), ["a"]);
    }
}

#[tokio::test]
async fn a_key_or_a_tag_narrows_a_fault_to_the_requests_about_such_a_message() {
    let broker = Fixture::new();
    let inject = |fault| broker.brokers.inject(fault).unwrap();
    inject(Fault::new(Operation::Send, FaultKind::Busy).key("k2").times(1));
    inject(Fault::new(Operation::Ack, FaultKind::Refused).tag("paid"));
    inject(Fault::new(Operation::Receive, FaultKind::Duplicate).key("k1").tag("new"));
    let send = |body, keys, tag| {
        broker.send(single(message("orders", body, &[(key::KEYS, keys), (key::TAG, tag)])))
    };
    send("a", "k1", "new").await.unwrap();
    assert_eq!(send("b", "k1 k2", "paid").await.err(), Some(Error::Busy));
    send("b", "k1 k2", "paid").await.unwrap();

    let popped = broker.popped().await;
    assert_eq!(bodies(&popped.messages), ["a", "b", "a"]);
    assert_eq!(broker.ack_one(&popped, 0).await, ReceiptStatus::Valid);
    let paid = broker.ack(&broker.group, &broker.topic, popped.receipt(1)).await;
    assert_eq!(paid, Err(Forbidden::Injected.into()));
}
