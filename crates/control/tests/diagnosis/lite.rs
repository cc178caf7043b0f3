use minimq_broker::{
    Filter, Invisibility, LiteAction, LiteStart, LiteSync, PopRequest, Popped, Protocol,
};
use minimq_control::types::{Group, NewMessage, Reason, Topic, TopicType, Wait};
use minimq_model::names;

use crate::fixture::{Consumer, GROUP, HOUR, Shop, assert_says};

async fn lite_shop() -> (Shop, Consumer) {
    with_chats(Shop::new()).await
}

/// With a member that subscribes to the lite topic `ann`.
async fn with_chats(shop: Shop) -> (Shop, Consumer) {
    let parent = Topic::new("chats").queues(1).message_type(TopicType::Lite);
    shop.put_topic(parent.attribute("lite.topic.expiration", "30")).unwrap();
    shop.put_group(Group::new(GROUP).attribute("lite.bind.topic", "chats")).unwrap();
    let member = shop.consumer("c", Protocol::Grpc, "chats", Filter::default()).join().await;
    member.subscribe("ann");
    (shop, member)
}

impl Shop {
    fn chat(&self, lite_topic: &str, key: &str) {
        self.send(NewMessage::new("chats", "body").lite_topic(lite_topic).key(key)).unwrap();
    }
}

impl Consumer {
    fn subscribe(&self, lite_topic: &str) {
        let sync = LiteSync {
            peer: self.peer.clone(),
            client: self.id.clone(),
            group: self.group.clone(),
            parent: "chats".into(),
            action: LiteAction::Add(LiteStart::WhereItWas),
            lite_topics: vec![lite_topic.into()],
        };
        self.broker.sync_lite(&sync).unwrap();
    }

    async fn pop_lite(&self) -> Popped {
        let request = self.pop_request(Invisibility::For(60_000), true);
        self.broker.pop(PopRequest { lite_client: Some(self.id.clone()), ..request }).await.unwrap()
    }

    async fn ack_lite(&self, lite_topic: &str, popped: &Popped) {
        let queue = names::lite_queue("chats", lite_topic);
        self.broker.ack(&self.group, &queue, popped.receipt(0)).await.unwrap();
    }
}

#[tokio::test]
async fn waits_hold_once_a_lite_message_is_acknowledged() {
    let (shop, member) = lite_shop().await;
    shop.chat("ann", "42");
    shop.fails(Wait::drained(GROUP), &[]).await;
    let popped = member.pop_lite().await;
    shop.fails(Wait::consumed(GROUP), &[]).await;
    shop.fails(Wait::drained(GROUP), &[]).await;

    member.ack_lite("ann", &popped).await;
    shop.holds(Wait::consumed(GROUP).key("42")).await;
    shop.holds(Wait::drained(GROUP)).await;
    assert_eq!(shop.verdict("42").reason, Reason::Acknowledged);
}

#[tokio::test]
async fn a_lite_topic_without_a_subscriber_is_named() {
    let (shop, member) = lite_shop().await;
    shop.chat("bob", "42");
    shop.chat("ann", "43");
    member.ack_lite("ann", &member.pop_lite().await).await;
    let cause = ["No member of the group subscribes to its lite topic", "bob"];
    shop.fails(Wait::consumed(GROUP).key("42"), &cause).await;
    assert_says(shop.verdict("42"), &cause);

    member.subscribe("bob");
    shop.fails(Wait::drained(GROUP), &[]).await;
    member.ack_lite("bob", &member.pop_lite().await).await;
    shop.holds(Wait::consumed(GROUP).count(2)).await;
}

#[tokio::test]
async fn a_message_that_expired_unread_was_not_consumed() {
    let (shop, member) = lite_shop().await;
    shop.chat("ann", "42");
    shop.advance(HOUR).unwrap();
    shop.chat("ann", "43");
    member.ack_lite("ann", &member.pop_lite().await).await;

    shop.holds(Wait::consumed(GROUP).key("43")).await;
    shop.fails(Wait::consumed(GROUP).key("42"), &["has expired"]).await;
}

#[tokio::test]
async fn a_wait_does_not_take_a_new_message_for_an_expired_one_at_its_offset() {
    let (shop, member) = lite_shop().await;
    shop.chat("ann", "42");
    let meanwhile = async {
        shop.advance(HOUR).unwrap();
        shop.chat("ann", "43");
        member.ack_lite("ann", &member.pop_lite().await).await;
    };
    tokio::join!(biased; shop.fails(Wait::consumed(GROUP).key("42"), &[]), meanwhile);
}

#[tokio::test]
async fn a_message_outside_any_lite_topic_is_named() {
    let (shop, _member) = lite_shop().await;
    shop.send(NewMessage::new("chats", "body").key("42")).unwrap();
    assert_says(shop.verdict("42"), &["the message is in none"]);
}

#[tokio::test]
async fn a_message_whose_offset_a_dead_letter_has_taken_is_named_and_never_consumed() {
    let shop = Shop::strict(&[("enableLmq", "true"), ("enableMultiDispatch", "true")]);
    let (shop, member) = with_chats(shop).await;
    shop.chat("ann", "41");
    let (queue, first) = (names::lite_queue("chats", "ann"), member.pop_lite().await.receipt(0));
    member.broker.give_up(&member.group, &queue, first, false).await.unwrap();
    shop.chat("ann", "42");
    member.ack_lite("ann", &member.pop_lite().await).await;

    let cause = ["the dead letter of the first message there has taken its offset"];
    assert_says(shop.verdict("42"), &cause);
    shop.fails(Wait::consumed(GROUP).key("42"), &cause).await;
}

#[tokio::test]
async fn a_duplicate_of_a_lite_message_is_delivered_and_awaited() {
    let (shop, member) = lite_shop().await;
    let duplicate = r#"[{"on":"receive","fault":"duplicate","topic":"chats","times":1}]"#;
    shop.pin(duplicate).unwrap();
    shop.chat("ann", "42");
    let popped = member.pop_lite().await;
    assert_eq!(popped.messages.len(), 2);
    member.ack_lite("ann", &popped).await;
    shop.fails(Wait::drained(GROUP), &["its lag in chats is 1"]).await;

    member.ack_lite("ann", &popped).await;
    shop.holds(Wait::drained(GROUP)).await;
}
