//! Sends and consumes with `rocketmq-client-rust`, which reads replies more strictly than others.

#![recursion_limit = "512"]

use std::collections::BTreeSet;
use std::error::Error;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, fs, process};

use rocketmq_client_rust::{
    ClientResult, ClientRuntime, ClientRuntimeConfig, ConsumeConcurrentlyContext,
    ConsumeConcurrentlyStatus, DefaultMQProducer, DefaultMQPushConsumer, MQPushConsumer,
    MessageListenerConcurrently, TelemetryHandle,
};
use rocketmq_model::common::consumer::consume_from_where::ConsumeFromWhere;
use rocketmq_model::common::message::message_ext::MessageExt;
use rocketmq_model::common::message::message_single::Message;
use rocketmq_runtime::{RuntimeConfig, RuntimeOwner};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
/// A body, and how often it had been delivered before.
type Delivery = (String, i32);

const PATIENCE: Duration = Duration::from_secs(90);
const SEND_TIMEOUT_MILLIS: u64 = 20_000;

/// Fails the first delivery of a message whose body is `flaky`.
struct Listener(UnboundedSender<Delivery>);

impl MessageListenerConcurrently for Listener {
    fn consume_message(
        &self,
        messages: &[&MessageExt],
        _: &ConsumeConcurrentlyContext,
    ) -> ClientResult<ConsumeConcurrentlyStatus> {
        let mut status = ConsumeConcurrentlyStatus::ConsumeSuccess;
        for message in messages {
            let body = String::from_utf8_lossy(&message.body().unwrap_or_default()).into_owned();
            if body == "flaky" && message.reconsume_times() == 0 {
                status = ConsumeConcurrentlyStatus::ReconsumeLater;
            }
            let _ = self.0.send((body, message.reconsume_times()));
        }
        Ok(status)
    }
}

/// Waits for all of these, and fails on any other.
async fn expect(inbox: &mut UnboundedReceiver<Delivery>, wanted: &[(&str, i32)]) -> Result {
    let mut missing: BTreeSet<_> = wanted.iter().map(|&(body, n)| (body.to_owned(), n)).collect();
    while !missing.is_empty() {
        match tokio::time::timeout(PATIENCE, inbox.recv()).await {
            Ok(Some(delivery)) if missing.remove(&delivery) => {}
            other => return Err(format!("got {other:?}, and not {missing:?}").into()),
        }
    }
    Ok(())
}

fn passed(feature: &str, scenario: &str) -> Result {
    let mut results =
        fs::File::options().create(true).append(true).open(env::var("TEST_RESULTS")?)?;
    Ok(writeln!(results, "Rust 1.0.0\t{feature}\t{scenario}\tpass")?)
}

async fn run(runtime: Arc<ClientRuntime>) -> Result {
    let name_server = env::var("NAMESRV_ADDR")?;
    let topic = format!("rust-{}", SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos());
    let message = |tag: &str, body: &str| {
        Message::builder().topic(topic.as_str()).tags(tag).body_slice(body.as_bytes())
    };

    let mut producer = DefaultMQProducer::builder(runtime.clone())
        .producer_group(format!("p-{topic}"))
        .name_server_addr(name_server.clone())
        .build();
    producer.start().await?;
    for (tag, body) in [("other", "unwanted"), ("wanted", "first")] {
        let sent = message(tag, body).build_unchecked();
        producer.send_with_timeout(sent, SEND_TIMEOUT_MILLIS).await?.ok_or("no receipt")?;
    }
    passed("send", "a first send creates its topic")?;

    let (deliveries, mut inbox) = unbounded_channel();
    let mut consumer = DefaultMQPushConsumer::builder(runtime)
        .consumer_group(format!("c-{topic}"))
        .name_server_addr(name_server)
        .consume_from_where(ConsumeFromWhere::ConsumeFromFirstOffset)
        .consume_message_batch_max_size(1)
        .build();
    consumer.subscribe(topic.as_str(), "wanted").await?;
    consumer.register_message_listener_concurrently(Listener(deliveries));
    consumer.start().await?;
    expect(&mut inbox, &[("first", 0)]).await?;
    passed("push", "a listener gets what was sent")?;

    producer
        .send_batch(["a", "b"].map(|it| message("wanted", it).build_unchecked()).into())
        .await?;
    expect(&mut inbox, &[("a", 0), ("b", 0)]).await?;
    passed("batch", "each message of a batch arrives")?;

    let late = message("wanted", "late").delay_level(1).build_unchecked();
    producer.send_with_timeout(late, SEND_TIMEOUT_MILLIS).await?;
    expect(&mut inbox, &[("late", 0)]).await?;
    passed("delay", "a delayed message arrives")?;

    let flaky = message("wanted", "flaky").build_unchecked();
    producer.send_with_timeout(flaky, SEND_TIMEOUT_MILLIS).await?;
    expect(&mut inbox, &[("flaky", 0), ("flaky", 1)]).await?;
    passed("retry", "a failed message comes again")?;
    passed("tag-filter", "another tag never arrives")
}

#[tokio::main]
async fn main() -> Result {
    let owner = RuntimeOwner::plan(RuntimeConfig::default())?.build()?;
    let context = owner.root_context().component("client");
    let runtime =
        ClientRuntime::try_new(context, ClientRuntimeConfig::default(), TelemetryHandle::noop())?;
    let outcome = Box::pin(run(runtime)).await;
    if let Err(error) = &outcome {
        eprintln!("{error:?}");
    }
    // The client's own runtime may not be dropped inside this one.
    process::exit(outcome.is_err().into())
}
