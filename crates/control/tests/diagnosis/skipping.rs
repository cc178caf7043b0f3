use std::time::Duration;

use minimq_broker::{ConsumeStyle, Filter, Invisibility, Protocol};
use minimq_control::types::{Group, NewMessage, Wait};
use tokio::runtime::Runtime;

use crate::fixture::{Consumer, GROUP, HOUR, Shop};

async fn simple_consumer(shop: &Shop) -> Consumer {
    let mut consumer = shop.consumer("c", Protocol::Grpc, "orders", Filter::default());
    consumer.style = ConsumeStyle::Pull;
    consumer.join().await
}

#[tokio::test]
async fn a_jump_takes_no_time_from_a_consumer_that_is_at_work() {
    let shop = Shop::new();
    let consumer = simple_consumer(&shop).await;
    shop.order("42");
    let popped = consumer.pop(false).await;
    shop.send(NewMessage::new("reminders", "body").delay(HOUR)).unwrap();
    let published = Wait::published("reminders").timeout(Duration::from_secs(1));
    assert!(shop.advance_until(published).await.unwrap().advanced_ms > 3_500_000);
    consumer.ack(&popped).await;
    shop.holds(Wait::consumed(GROUP)).await;
}

#[tokio::test]
async fn a_consumer_that_goes_on_without_acknowledging_reaches_its_dead_letter() {
    let shop = Shop::new();
    let mut group = Group::new(GROUP);
    group.max_retries = Some(3);
    shop.put_group(group).unwrap();
    let consumer = simple_consumer(&shop).await;
    shop.order("42");
    let mut deliveries = 0;
    let receiving = async {
        loop {
            deliveries += consumer.pop(false).await.messages.len();
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        dead = shop.advance_until(Wait::dead_lettered(GROUP)) => drop(dead.unwrap()),
        () = receiving => {}
    }
    assert_eq!(deliveries, 4);
}

#[tokio::test]
async fn a_thread_at_work_is_not_mistaken_for_one_that_comes_from_another_broker() {
    let shop = Shop::with(2, &[]);
    let mut group = Group::new(GROUP);
    group.max_retries = Some(0);
    shop.put_group(group).unwrap();
    let consumer = simple_consumer(&shop).await;
    let mut order = NewMessage::new("orders", "body");
    order.broker = Some("broker-a".into());
    shop.send(order).unwrap();
    let mut idle = consumer.pop_request(Invisibility::For(1_800_000), false);
    idle.wait = HOUR;
    let at_work = tokio::select! {
        biased;
        other = shop.brokers[1].pop(idle) => panic!("{:?}", other.map(|popped| popped.messages)),
        popped = consumer.pop(false) => popped,
    };
    let receiving = async {
        loop {
            consumer.pop(false).await;
            tokio::task::yield_now().await;
        }
    };
    let dead = Wait::dead_lettered(GROUP).timeout(Duration::from_secs(3));
    tokio::select! {
        outcome = shop.advance_until(dead) => assert!(outcome.is_err()),
        () = receiving => {}
    }
    consumer.ack(&at_work).await;
    shop.holds(Wait::consumed(GROUP)).await;
}

#[test]
fn a_broker_that_joins_later_shares_the_clock() {
    let dir = tempfile::tempdir().unwrap();
    Runtime::new().unwrap().block_on(async {
        let shop = Shop::in_dir(1, dir.path());
        shop.advance(10 * HOUR).unwrap();
        shop.brokers[0].close().unwrap();
    });
    Runtime::new().unwrap().block_on(async {
        let shop = Shop::in_dir(2, dir.path());
        for (broker, delay) in [("broker-a", HOUR / 6), ("broker-b", 2 * HOUR)] {
            let mut timer = NewMessage::new("reminders", "body").delay(delay);
            timer.broker = Some(broker.into());
            shop.send(timer).unwrap();
        }
        let advanced_ms =
            shop.advance_until(Wait::published("reminders")).await.unwrap().advanced_ms;
        assert!((540_000..=600_000).contains(&advanced_ms), "{advanced_ms}");
    });
}
