//! The shop: who sends what, who reads it, and what goes wrong. An order's number decides its fate.

use std::sync::Arc;
use std::time::Duration;

use minimq::{Cluster, ClusterBuilder, Fault, FaultKind, Group, Operation, Topic, TopicType};
use minimq_model::{names, properties};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::clients::{Consumer, Delivery, Draft, Handling, Link, QUEUES, Result};
use crate::Failure;

const FIRST_ORDER: u32 = 1001;
/// One of the first whose card has expired.
pub const FAILED_ORDER: u32 = 1003;
/// These are placed at once and skip their pauses, so that the console opens on a full shop.
const OPENING_ORDERS: u32 = 10;
const PAYMENT_DEADLINE_SECONDS: u32 = 90;
const RETRIES: u32 = 2;

const CUSTOMERS: [&str; 5] = ["Ada", "李雷", "Noor", "韩梅梅", "Tomás"];
const GOODS: [(&str, u32); 4] =
    [("teapot", 2400), ("oolong", 1250), ("kettle", 5900), ("cup", 650)];

pub fn furnish(builder: ClusterBuilder) -> ClusterBuilder {
    let topic = |name, kind| Topic::new(name).queues(QUEUES).message_type(kind);
    builder
        .topic(topic("orders", TopicType::Normal))
        .topic(topic("order-status", TopicType::Fifo))
        .topic(topic("order-deadlines", TopicType::Delay))
        .topic(topic("payments", TopicType::Transaction))
        .topic(topic("shipping-labels", TopicType::Normal))
        .group(Group::new("billing").max_retries(RETRIES))
}

/// The shop trades until the set is dropped.
pub fn open(cluster: &Cluster) -> std::result::Result<JoinSet<()>, Failure> {
    let (_, broker) = cluster.broker_addrs().next().ok_or("the cluster has no broker")?;
    let slow_printer = Fault::new(Operation::Send, FaultKind::Slow).topic("shipping-labels");
    cluster.inject(slow_printer.delay(Duration::from_millis(200))).map_err(|it| it.message)?;

    let reader = |group, topics| Consumer {
        group,
        topics,
        is_orderly: false,
        handle: |_| Handling::Done(Duration::from_millis(5)),
    };
    let billing = Consumer { handle: bill, ..reader("billing", &[("orders", "*")]) };
    let shipped = &[("order-status", "shipped || delivered")];
    let notifications = Consumer { is_orderly: true, ..reader("notifications", shipped) };
    // It reads ordered messages without locks, which gives the doctor something to say.
    let everything = &[("orders", "*"), ("order-status", "*")];
    let analytics = Consumer { handle: analyse, ..reader("analytics", everything) };

    let mut tasks = JoinSet::new();
    billing.start(broker, 2, &mut tasks);
    notifications.start(broker, 1, &mut tasks);
    analytics.start(broker, 1, &mut tasks);
    reader("ledger", &[("payments", "*")]).start(broker, 1, &mut tasks);
    reader("cancellations", &[("order-deadlines", "*")]).start(broker, 1, &mut tasks);
    tasks.spawn(take_orders(Arc::new(Producers {
        storefront: Link::producer(broker, "storefront"),
        checkout: Link::producer(broker, "checkout"),
        warehouse: Link::producer(broker, "warehouse"),
    })));
    Ok(tasks)
}

fn bill(delivery: &Delivery) -> Handling {
    let order: Value = serde_json::from_slice(&delivery.body).unwrap_or_default();
    let is_retry = names::group_of_retry_topic(&delivery.topic).is_some();
    match order["card"].as_str() {
        Some("expired") => Handling::GiveUp,
        Some("declined") => Handling::Retry,
        Some("slow bank") if !is_retry => Handling::Retry,
        _ => Handling::Done(Duration::from_millis(10)),
    }
}

/// Too slow for the shop, but faster the further behind it is, so that its lag levels off.
fn analyse(delivery: &Delivery) -> Handling {
    Handling::Done(Duration::from_millis(60_000 / (delivery.backlog + 20)))
}

struct Producers {
    storefront: Link,
    checkout: Link,
    warehouse: Link,
}

async fn take_orders(producers: Arc<Producers>) {
    let mut orders = JoinSet::new();
    for number in FIRST_ORDER.. {
        // An order that fails, as under an injected fault, is lost. The next one tries again.
        orders.spawn(fulfil(producers.clone(), number));
        while orders.try_join_next().is_some() {}
        // Business comes in waves.
        let wave = (f64::from(number) / 12.0).sin();
        pause(number, (450.0 + 250.0 * wave) as u64).await;
    }
}

async fn pause(number: u32, millis: u64) {
    if number >= FIRST_ORDER + OPENING_ORDERS {
        sleep(Duration::from_millis(millis)).await;
    }
}

async fn fulfil(producers: Arc<Producers>, number: u32) -> Result<()> {
    let Producers { storefront, checkout, warehouse } = &*producers;
    let key = format!("order-{number}");
    let draft = |topic, tag, body: Value| {
        Draft::new(topic, number % QUEUES, body.to_string())
            .with(properties::TAG, tag)
            .with(properties::KEYS, &key)
    };
    let (item, price) = GOODS[number as usize % GOODS.len()];
    let quantity = 1 + number % 3;
    let order = json!({
        "order": number,
        "customer": CUSTOMERS[number as usize % CUSTOMERS.len()],
        "items": [{ "name": item, "quantity": quantity, "cents": price }],
        "card": card(number),
    });
    let region = if number.is_multiple_of(3) { "eu" } else { "asia" };
    storefront.send(draft("orders", "placed", order).with("region", region)).await?;
    let deadline = draft("order-deadlines", "cancel-if-unpaid", json!({ "order": number }));
    // The first deadlines are short, so that one need not wait to see a cancellation.
    let seconds = PAYMENT_DEADLINE_SECONDS.min(1 + 2 * (number - FIRST_ORDER));
    storefront.send(deadline.with(properties::TIMER_DELAY_SEC, seconds)).await?;

    let payment = draft("payments", "card", json!({ "order": number, "cents": price * quantity }));
    let half = checkout.prepare(payment).await?;
    pause(number, 1500).await;
    if number.is_multiple_of(53) {
        // The checkout never decides, so the broker asks back until it gives up.
        return Ok(());
    }
    let is_paid = matches!(card(number), "valid" | "slow bank");
    checkout.end_transaction(half, is_paid).await?;
    if !is_paid {
        return Ok(());
    }

    for status in ["packed", "shipped", "delivered"] {
        pause(number, 2000).await;
        let change = draft("order-status", status, json!({ "order": number, "status": status }));
        warehouse.send(change.with(properties::MESSAGE_GROUP, &key)).await?;
    }
    // A binary body, on a topic that nobody has subscribed to.
    let label = [b"\x89LBL\x01\x00", &number.to_be_bytes()[..], key.as_bytes()].concat();
    let label = Draft::new("shipping-labels", number % QUEUES, label);
    warehouse.send(label.with(properties::KEYS, &key)).await.map(drop)
}

fn card(number: u32) -> &'static str {
    match number {
        _ if number % 97 == FAILED_ORDER % 97 => "expired",
        _ if number.is_multiple_of(101) => "declined",
        _ if number.is_multiple_of(13) => "slow bank",
        _ => "valid",
    }
}
