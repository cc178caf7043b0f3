use super::fixture::*;

const MINUTE: i64 = 60 * SECOND;

/// The lite topics of `orders` expire after half an hour, and `billing` is bound to it.
fn with_lite_topics(broker: Fixture) -> Fixture {
    let mut parent = TopicConfig::new("orders", 1);
    parent.attributes.insert(TopicConfig::MESSAGE_TYPE.into(), "LITE".into());
    parent.attributes.insert(TopicConfig::LITE_EXPIRY.into(), "30".into());
    broker.declare(parent);
    broker.ensure_lite_group(&broker.group, &broker.topic).unwrap();
    broker
}

impl Fixture {
    fn put_lite(&self, lite_topic: &str, body: &str) {
        self.put(body, &[(key::LITE_TOPIC, lite_topic)]);
    }

    fn subscribe(&self, client: &Client, lite_topic: &str) -> Result<()> {
        self.sync_lite(&LiteSync {
            peer: client.peer.clone(),
            client: client.id.clone(),
            group: self.group.clone(),
            parent: self.topic.clone(),
            action: LiteAction::Add(LiteStart::WhereItWas),
            lite_topics: vec![lite_topic.into()],
        })
    }

    fn subscriber(&self, lite_topic: &str) -> Client {
        let client = self.client("c");
        self.subscribe(&client, lite_topic).unwrap();
        client
    }

    fn lite_request(&self, client: &Client) -> PopRequest {
        PopRequest { lite_client: Some(client.id.clone()), ordered: true, ..self.pop_request() }
    }

    /// Pops once, and acknowledges all.
    async fn consume(&self, client: &Client) -> Vec<String> {
        let popped = self.pop(self.lite_request(client)).await.unwrap();
        for (index, stored) in popped.messages.iter().enumerate() {
            let lite_topic = stored.message.properties.get(key::LITE_TOPIC).unwrap();
            let queue = names::lite_queue(&self.topic, lite_topic);
            self.ack(&self.group, &queue, popped.receipt(index)).await.unwrap();
        }
        bodies(&popped.messages).into_iter().map(String::from).collect()
    }
}

#[tokio::test]
async fn a_held_pop_is_answered_by_a_message_in_its_lite_topic() {
    let broker = with_lite_topics(Fixture::new());
    let request = PopRequest { wait: FOREVER, ..broker.lite_request(&broker.subscriber("ann")) };
    let sending = async {
        broker.put_lite("bob", "b");
        broker.put_lite("ann", "a");
    };
    assert_eq!(bodies(&held(broker.pop(request), sending).await.unwrap().messages), ["a"]);
}

#[tokio::test]
async fn each_suspension_takes_an_attempt_off_the_whole_batch() {
    for (suspensions, earlier) in [(0, 3), (1, 2), (2, 1), (3, 1)] {
        let broker = with_lite_topics(Fixture::new());
        let (client, queue) = (broker.subscriber("ann"), names::lite_queue("orders", "ann"));
        let pop_later = || {
            broker.advance(MINUTE).unwrap();
            let invisibility = Invisibility::For(MINUTE);
            broker.pop(PopRequest { invisibility, ..broker.lite_request(&client) })
        };
        broker.put_lite("ann", "open");
        broker.put_lite("ann", "acknowledged");
        pop_later().await.unwrap();
        pop_later().await.unwrap();
        let third = pop_later().await.unwrap();
        broker.ack(&broker.group, &queue, third.receipt(1)).await.unwrap();
        for _ in 0..suspensions {
            let receipt = third.receipt(0);
            broker.change_invisible_time(&broker.group, &queue, receipt, 1, true).await.unwrap();
        }
        let again = pop_later().await.unwrap().deliveries;
        assert_eq!(Vec::from_iter(again.iter().map(|it| it.earlier)), [earlier; 2]);
    }
}

#[tokio::test]
async fn offsets_and_unanswered_messages_survive_a_restart() {
    let broker = with_lite_topics(Fixture::on_disk());
    let client = broker.subscriber("ann");
    broker.put_lite("ann", "done");
    assert_eq!(broker.consume(&client).await, ["done"]);
    broker.put_lite("ann", "unanswered");
    broker
        .pop(PopRequest { invisibility: Invisibility::For(MINUTE), ..broker.lite_request(&client) })
        .await
        .unwrap();
    broker.put_lite("ann", "behind it");

    let broker = broker.restart();
    let client = broker.subscriber("ann");
    assert_eq!(broker.consume(&client).await, [""; 0]);
    broker.advance(2 * MINUTE).unwrap();
    assert_eq!(broker.consume(&client).await, ["unanswered", "behind it"]);
}

#[tokio::test]
async fn a_lite_topic_expires_after_its_last_message_and_starts_afresh() {
    let broker = with_lite_topics(Fixture::on_disk());
    let client = broker.subscriber("ann");
    broker.put_lite("ann", "read");
    broker.put_lite("bob", "b");
    broker.consume(&client).await;
    broker.put_lite("ann", "unread");
    broker.advance(20 * MINUTE).unwrap();
    broker.put_lite("bob", "b");

    let broker = broker.restart();
    assert_eq!(broker.lite_topic_count("orders"), 2);
    broker.advance(16 * MINUTE).unwrap();
    assert_eq!(broker.lite_topics("orders"), [names::lite_queue("orders", "bob")]);

    let broker = broker.restart();
    let client = broker.subscriber("ann");
    broker.put_lite("ann", "new");
    assert_eq!(broker.consume(&client).await, ["new"]);
    assert_eq!(broker.queued("orders").len(), 5);
}

#[tokio::test]
async fn a_subscriber_goes_on_after_a_reset() {
    let broker = with_lite_topics(Fixture::new());
    let client = broker.subscriber("ann");
    broker.put_lite("ann", "read");
    broker.consume(&client).await;
    broker.put_lite("ann", "unread");
    broker.join("c", "orders").await;
    broker.reset(&[], &[]).unwrap();
    assert_eq!(broker.lite_counts().light_queues, 0);

    broker.put_lite("ann", "new");
    assert_eq!(broker.consume(&client).await, ["new"]);
}

#[tokio::test]
async fn a_snapshot_keeps_the_offsets_and_the_rest_of_the_life() {
    let source = with_lite_topics(Fixture::new());
    source.put_lite("ann", "read");
    source.consume(&source.subscriber("ann")).await;
    source.put_lite("ann", "unread");
    source.advance(20 * MINUTE).unwrap();
    let [saving] = source.save();
    let json = serde_json::to_vec(&saving).unwrap();

    let target = Fixture::new();
    target.advance(7 * HOUR).unwrap();
    let mut loading = target.begin_load().unwrap();
    let image = loading.read(&mut serde_json::Deserializer::from_slice(&json)).unwrap().unwrap();
    loading.prepare(&image).unwrap();
    loading.commit(&image).unwrap();

    target.advance(9 * MINUTE).unwrap();
    assert_eq!(target.consume(&target.subscriber("ann")).await, ["unread"]);
    target.advance(2 * MINUTE).unwrap();
    assert_eq!(target.lite_topic_count("orders"), 0);
}

#[test]
fn the_quotas_refuse_only_what_is_new() {
    let broker = with_lite_topics(Fixture::new());
    broker.set("enableLmqQuota", "true");
    broker.set("maxLmqConsumeQueueNum", "1");
    broker.set("maxLiteSubscriptionCount", "1");
    let send =
        |name| broker.send_directly(single(message("orders", "m", &[(key::LITE_TOPIC, name)])));
    assert!(send("ann").is_ok() && send("ann").is_ok());
    assert!(matches!(send("bob"), Err(Error::TooManyLightQueues(1))));
    assert_eq!(broker.queued("orders").len(), 2);

    let client = broker.subscriber("ann");
    assert!(matches!(broker.subscribe(&client, "bob"), Err(Error::TooManyLiteSubscriptions(1))));
}

#[tokio::test]
async fn a_strict_broker_needs_the_settings_and_the_binding() {
    let broker = Fixture::strict();
    broker.put("stored", &[(key::LIGHT_QUEUES, "%LMQ%a")]);
    assert_eq!(broker.lite_counts().light_queues, 0);
    assert!(broker.pull(PullRequest { topic: "%LMQ%a".into(), ..pull_request(0) }).await.is_err());
    let binding = broker.ensure_lite_group(&broker.group, &broker.topic);
    assert!(matches!(binding, Err(Error::NotBound { .. })));
}

#[tokio::test]
async fn a_light_queue_passes_over_the_messages_of_a_deleted_topic() {
    let broker = Fixture::on_disk();
    broker.declare(TopicConfig::new("old", 1));
    broker.send_directly(single(message("old", "gone", &[(key::LIGHT_QUEUES, "%LMQ%a")]))).unwrap();
    broker.put("kept", &[(key::LIGHT_QUEUES, "%LMQ%a")]);
    broker.edit(|_, edit| Ok(edit.delete_topic("old")?)).unwrap();

    let pulled = broker.pull(PullRequest { topic: "%LMQ%a".into(), ..pull_request(0) }).await;
    assert_eq!(bodies(&pulled.unwrap().messages), ["kept"]);
}

#[tokio::test]
async fn a_lite_listener_has_a_minute_for_a_message() {
    let broker = with_lite_topics(Fixture::new());
    let client = broker.join("c", "orders").await;
    broker.subscribe(&client, "ann").unwrap();
    broker.put_lite("ann", "a");
    let pop = async || {
        let invisibility = Invisibility::WhileConnected(client.id.clone());
        broker.pop(PopRequest { invisibility, ..broker.lite_request(&client) }).await.unwrap()
    };
    assert_eq!(pop().await.messages.len(), 1);
    broker.advance(MINUTE / 2).unwrap();
    assert!(pop().await.messages.is_empty());
    broker.advance(MINUTE / 2).unwrap();
    assert_eq!(pop().await.deliveries[0].earlier, 1);
}

#[tokio::test]
async fn the_dead_letter_of_a_first_message_displaces_the_next_if_the_broker_is_strict() {
    let settings = ["enableLmq", "enableMultiDispatch"].map(|key| (key.into(), "true".into()));
    let strict =
        BrokerOptions { strict: true, settings: settings.into(), ..BrokerOptions::default() };
    for (broker, expected) in [
        (Fixture::new(), ["second", "third", "fourth"]),
        (Fixture::with(strict), ["second", "first", "fourth"]),
    ] {
        let queue = Name::from("%LMQ%a");
        let put = |body| broker.put(body, &[(key::LIGHT_QUEUES, &queue)]);
        let pop = || broker.pop(PopRequest { topic: queue.clone(), ..broker.pop_request() });
        put("first");
        let first = pop().await.unwrap().receipt(0);
        put("second");
        broker.give_up(&broker.group, &queue, first, false).await.unwrap();
        put("third");
        put("fourth");
        assert_eq!(bodies(&pop().await.unwrap().messages), expected);
        let displaced = Vec::from_iter(
            broker.queued("orders").iter().map(|it| broker.state().is_displaced(it)),
        );
        assert_eq!(displaced, [false, false, expected[1] == "first", false]);
    }
}
