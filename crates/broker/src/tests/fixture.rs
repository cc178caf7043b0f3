use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use crate::*;
pub use minimq_model::{
    GroupConfig, Message, Name, StoredMessage, TopicConfig, names, properties as key,
};
use tempfile::TempDir;

pub const SECOND: i64 = 1_000;
pub const HOUR: i64 = 3_600 * SECOND;
pub const FOREVER: Duration = Duration::from_secs(600);

/// A broker with the one-queue topic `orders`, which the group `billing` reads.
pub struct Fixture {
    pub brokers: Brokers,
    pub topic: Name,
    pub group: Name,
    dir: Option<TempDir>,
}

impl Deref for Fixture {
    type Target = Broker;

    fn deref(&self) -> &Broker {
        &self.brokers[0]
    }
}

impl Fixture {
    pub fn new() -> Self {
        Self::with(BrokerOptions::default())
    }

    pub fn strict() -> Self {
        Self::with(BrokerOptions { strict: true, ..BrokerOptions::default() })
    }

    pub fn on_disk() -> Self {
        Self::in_dir(TempDir::new().unwrap())
    }

    fn in_dir(dir: TempDir) -> Self {
        let options = BrokerOptions { dir: Some(dir.path().into()), ..BrokerOptions::default() };
        Self { dir: Some(dir), ..Self::with(options) }
    }

    pub fn with(options: BrokerOptions) -> Self {
        let faults = options.faults.clone();
        let brokers = Brokers::new(vec![Broker::open(options).unwrap()], faults);
        let it = Self { brokers, topic: "orders".into(), group: "billing".into(), dir: None };
        if !it.inspect(|state| state.has_topic("orders")) {
            it.declare(TopicConfig::new("orders", 1));
        }
        it
    }

    pub fn restart(self) -> Self {
        self.close().unwrap();
        drop(self.brokers);
        Self::in_dir(self.dir.unwrap())
    }

    pub fn advance(&self, span: i64) -> Result<()> {
        self.brokers.advance(span)
    }

    pub fn declare(&self, topic: TopicConfig) {
        self.edit(|_, edit| Ok(edit.declare_topic(topic)?)).unwrap();
    }

    pub fn delete_topic(&self) {
        self.edit(|_, edit| Ok(edit.delete_topic(&self.topic)?)).unwrap();
    }

    pub fn delete_group(&self, with_offsets: bool) {
        self.edit(|_, edit| {
            edit.delete_group(&self.group, with_offsets);
            Ok(())
        })
        .unwrap();
    }

    pub fn set(&self, key: &str, value: &str) {
        assert!(self.update_settings(&[(key.into(), value.into())]).unwrap().is_empty());
    }

    pub fn put(&self, body: &str, properties: &[(&str, &str)]) -> Sent {
        self.send_directly(single(message("orders", body, properties))).unwrap()
    }

    /// Everything in a topic's first queue.
    pub fn queued(&self, topic: &str) -> Vec<StoredMessage> {
        self.in_queue(topic, 0)
    }

    pub fn in_queue(&self, topic: &str, id: u32) -> Vec<StoredMessage> {
        self.inspect(|state| {
            let log = state.log();
            log.slots(topic, id, 0).map(|slot| log.record(&slot).unwrap().load().unwrap()).collect()
        })
    }

    pub fn pull_from(&self, offset: i64) -> PullRequest {
        PullRequest { group: self.group.clone(), topic: self.topic.clone(), ..pull_request(offset) }
    }

    /// Hides what it gets for an hour.
    pub fn pop_request(&self) -> PopRequest {
        PopRequest {
            group: self.group.clone(),
            topic: self.topic.clone(),
            queue_id: None,
            lite_client: None,
            max_messages: 32,
            filter: Filter::default(),
            invisibility: Invisibility::For(HOUR),
            from_first: true,
            ordered: false,
            attempt_id: None,
            dead_letter_exhausted: true,
            wait: Duration::ZERO,
            peer: None,
        }
    }

    pub async fn popped(&self) -> Popped {
        self.pop(self.pop_request()).await.unwrap()
    }

    pub async fn popped_in_order(&self) -> Popped {
        self.pop(PopRequest { ordered: true, ..self.pop_request() }).await.unwrap()
    }

    pub async fn ack_one(&self, popped: &Popped, index: usize) -> ReceiptStatus {
        self.ack(&self.group, &self.topic, popped.receipt(index)).await.unwrap()
    }

    pub fn client(&self, id: &str) -> Client {
        let inbox = Arc::new(Inbox::default());
        let peer = Peer {
            id: self.new_peer_id(),
            protocol: Protocol::Remoting,
            address: ([127, 0, 0, 1], 1).into(),
            language: "JAVA".into(),
            version: 513,
            link: inbox.clone(),
        };
        Client { id: id.into(), peer: Arc::new(peer), inbox }
    }

    /// A push consumer of the group.
    pub async fn join(&self, id: &str, topic: &str) -> Client {
        let client = self.client(id);
        let membership = Membership {
            group: self.group.clone(),
            style: ConsumeStyle::Push,
            broadcast: false,
            consume_from: "CONSUME_FROM_LAST_OFFSET".into(),
            subscriptions: Some(vec![Subscription {
                topic: topic.into(),
                filter: Filter::default(),
                version: 1,
            }]),
        };
        let (peer, client_id) = (client.peer.clone(), client.id.clone());
        let heartbeat = Heartbeat {
            peer,
            client_id,
            producer_groups: Vec::new(),
            memberships: vec![membership],
        };
        self.heartbeat(heartbeat).await.unwrap();
        client
    }
}

pub struct Client {
    pub id: Name,
    pub peer: Arc<Peer>,
    inbox: Arc<Inbox>,
}

impl Client {
    /// Those since the last call.
    pub fn notices(&self) -> Vec<Notice> {
        std::mem::take(&mut self.inbox.0.lock().unwrap())
    }
}

#[derive(Default)]
struct Inbox(Mutex<Vec<Notice>>);

impl Link for Inbox {
    fn notify(&self, notice: Notice) {
        self.0.lock().unwrap().push(notice);
    }
}

pub fn message(topic: &str, body: &str, properties: &[(&str, &str)]) -> Message {
    let mut message = Message::new(topic, body.to_owned());
    properties.iter().for_each(|(name, value)| message.properties.set(name, value));
    message
}

pub fn pull_request(offset: i64) -> PullRequest {
    PullRequest {
        group: "billing".into(),
        topic: "orders".into(),
        queue_id: 0,
        offset,
        max_messages: 32,
        filter: PullFilter::Given(Filter::default()),
        commit: None,
        wait: Duration::ZERO,
        peer: None,
    }
}

pub fn single(message: Message) -> SendRequest {
    SendRequest { messages: vec![message], ..SendRequest::default() }
}

pub fn bodies(messages: &[StoredMessage]) -> Vec<&str> {
    messages.iter().map(|stored| std::str::from_utf8(&stored.message.body).unwrap()).collect()
}

/// Starts `poll`, makes sure that it is held, and lets `meanwhile` end it.
pub async fn held<T>(poll: impl Future<Output = T>, meanwhile: impl Future) -> T {
    let mut poll = std::pin::pin!(poll);
    tokio::select! {
        biased;
        _ = &mut poll => panic!("the poll was not held"),
        () = std::future::ready(()) => {}
    }
    meanwhile.await;
    poll.await
}
