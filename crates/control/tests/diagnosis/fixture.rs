use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use minimq_broker::{
    Broker, BrokerOptions, Brokers, ConsumeStyle, Faults, Filter, Heartbeat, Holdings,
    Invisibility, Link, Membership, Notice, Peer, PopRequest, Popped, Protocol, PullFilter,
    PullRequest, SendBack, SendRequest, Sent, Subscription, TopicQueue,
};
use minimq_control::types::{NewMessage, Topic, Verdict, Wait, Why};
use minimq_control::{Addresses, Control};
use minimq_model::{Message, Name, StoredMessage};
use minimq_namesrv::NameServer;

pub const HOUR: Duration = Duration::from_secs(3_600);
/// Long enough for clients to be asked.
pub const BRIEFLY: Duration = Duration::from_millis(60);
pub const GROUP: &str = "billing";

/// A cluster with the topic `orders`, which has one queue on each broker.
pub struct Shop {
    control: Control,
    pub brokers: Brokers,
}

impl Deref for Shop {
    type Target = Control;

    fn deref(&self) -> &Control {
        &self.control
    }
}

impl Shop {
    pub fn new() -> Self {
        Self::with(1, &[])
    }

    pub fn with(brokers: usize, settings: &[(&str, &str)]) -> Self {
        Self::open(brokers, settings, false, None)
    }

    pub fn strict(settings: &[(&str, &str)]) -> Self {
        Self::open(1, settings, true, None)
    }

    pub fn in_dir(brokers: usize, dir: &Path) -> Self {
        Self::open(brokers, &[], false, Some(dir))
    }

    fn open(brokers: usize, settings: &[(&str, &str)], strict: bool, dir: Option<&Path>) -> Self {
        let faults = Faults::default();
        let open = |name: &&str| {
            Broker::open(BrokerOptions {
                name: (*name).into(),
                settings: settings
                    .iter()
                    .map(|(key, it)| (key.to_string(), it.to_string()))
                    .collect(),
                strict,
                faults: faults.clone(),
                dir: dir.map(|dir| dir.join(name)),
                ..BrokerOptions::default()
            })
        };
        let opened = ["broker-a", "broker-b"][..brokers].iter().map(open).map(Result::unwrap);
        let brokers = Brokers::new(opened.collect(), faults.clone());
        let unused = ([127, 0, 0, 1], 0).into();
        let addresses = Addresses {
            namesrv: unused,
            grpc: unused,
            http: unused,
            brokers: Vec::new(),
            lone: None,
        };
        let control = Control::new(brokers.clone(), NameServer::default(), addresses);
        control.put_topic(Topic::new("orders").queues(1)).unwrap();
        Self { control, brokers }
    }

    /// An order with this key, and the tag `paid`.
    pub fn order(&self, key: &str) -> String {
        self.send(NewMessage::new("orders", "body").key(key).tag("paid")).unwrap().id
    }

    /// Sends as a client does, with the key `42`.
    pub async fn produce(&self, topic: &str, properties: &[(&str, &str)]) -> Sent {
        let mut message = Message::new(topic, "body");
        message.born_host.set_port(1);
        message.properties.set("KEYS", "42");
        properties.iter().for_each(|(name, value)| message.properties.set(name, value));
        let sender = Some(peer(&self.brokers[0], Protocol::Remoting, Arc::default()));
        let request = SendRequest { messages: vec![message], sender, ..SendRequest::default() };
        self.brokers[0].send(request).await.unwrap()
    }

    /// A Remoting push consumer of `orders`.
    pub async fn puller(&self, id: &str, tags: &str) -> Consumer {
        self.consumer(id, Protocol::Remoting, "orders", Filter::tags(tags).unwrap()).join().await
    }

    /// A gRPC consumer of `orders`.
    pub async fn popper(&self, id: &str) -> Consumer {
        self.consumer(id, Protocol::Grpc, "orders", Filter::default()).join().await
    }

    pub fn consumer(&self, id: &str, protocol: Protocol, topic: &str, filter: Filter) -> Consumer {
        let broker = self.brokers[0].clone();
        let link = Arc::<Puppet>::default();
        let peer = peer(&broker, protocol, link.clone());
        let version = broker.sessions().len() as i64;
        let subscription = Subscription { topic: topic.into(), filter, version };
        Consumer {
            broker,
            peer,
            id: id.into(),
            group: GROUP.into(),
            subscription,
            broadcast: false,
            style: if protocol == Protocol::Grpc { ConsumeStyle::Pop } else { ConsumeStyle::Push },
            link,
        }
    }

    #[track_caller]
    pub fn holds(&self, wait: Wait) -> impl Future<Output = ()> {
        let caller = std::panic::Location::caller();
        async move { drop(self.wait(wait).await.unwrap_or_else(|error| panic!("{caller}: {error}"))) }
    }

    /// The wait must time out, and say all this.
    #[track_caller]
    pub fn fails(&self, wait: Wait, parts: &[&str]) -> impl Future<Output = ()> {
        let caller = std::panic::Location::caller();
        async move {
            match self.wait(wait.timeout(BRIEFLY)).await {
                Ok(_) => panic!("{caller}: the wait holds"),
                Err(error) => assert_says(error, parts),
            }
        }
    }

    /// The only verdict on the newest message with this key.
    #[track_caller]
    pub fn verdict(&self, key: &str) -> Verdict {
        let mut verdicts = self.why(&Why::key(key)).unwrap().messages.remove(0).verdicts;
        assert_eq!(verdicts.len(), 1, "{verdicts:?}");
        verdicts.remove(0)
    }
}

pub struct Consumer {
    pub broker: Broker,
    pub peer: Arc<Peer>,
    pub id: Name,
    pub group: Name,
    pub subscription: Subscription,
    pub broadcast: bool,
    pub style: ConsumeStyle,
    link: Arc<Puppet>,
}

impl Consumer {
    pub async fn join(self) -> Self {
        let membership = Membership {
            group: self.group.clone(),
            style: self.style,
            broadcast: self.broadcast,
            consume_from: "CONSUME_FROM_LAST_OFFSET".into(),
            subscriptions: Some(vec![self.subscription.clone()]),
        };
        let heartbeat = Heartbeat {
            peer: self.peer.clone(),
            client_id: self.id.clone(),
            producer_groups: Vec::new(),
            memberships: vec![membership],
        };
        self.broker.heartbeat(heartbeat).await.unwrap();
        self
    }

    pub fn say_goodbye(&self) {
        self.broker.unregister(self.peer.id, None, Some(&self.group));
    }

    pub fn leave(&self) {
        self.broker.disconnect(self.peer.id);
    }

    pub async fn pull(&self, topic: &str, offset: i64, max_messages: u32) -> Vec<StoredMessage> {
        self.broker.pull(self.pull_request(topic, offset, max_messages)).await.unwrap().messages
    }

    pub fn pull_request(&self, topic: &str, offset: i64, max_messages: u32) -> PullRequest {
        PullRequest {
            group: self.group.clone(),
            topic: topic.into(),
            queue_id: 0,
            offset,
            max_messages,
            filter: match topic == &*self.subscription.topic {
                true => PullFilter::Subscribed { version: 0, rechecks_tags: false },
                false => PullFilter::Given(Filter::default()),
            },
            commit: None,
            wait: Duration::ZERO,
            peer: Some(self.peer.clone()),
        }
    }

    pub async fn commit(&self, topic: &str, offset: u64) {
        self.broker
            .commit_offset(&self.group, &topic.into(), 0, offset, Some(self.peer.id))
            .await
            .unwrap();
    }

    /// Pulls one message and hands it back, allowing it `limit` retries.
    pub async fn fail(&self, topic: &str, offset: u64, limit: i32) {
        let request = SendBack {
            group: self.group.clone(),
            position: self.pull(topic, offset as i64, 1).await[0].position,
            delay_level: 0,
            max_reconsume_times: Some(limit),
            origin_id: Some("origin".into()),
            peer: Some(self.peer.id),
        };
        self.broker.send_back(request, None).await.unwrap();
        self.commit(topic, offset + 1).await;
    }

    /// From now on it reports this as its oldest unfinished message, or with `None` no queue at all.
    pub fn reports(&self, oldest: Option<Option<u64>>, is_busy: Option<bool>) {
        let queue = TopicQueue { topic: "orders".into(), queue_id: 0 };
        let queues = oldest.map(|oldest| (queue, oldest)).into_iter().collect();
        *self.link.holdings.lock().unwrap() =
            Some(Holdings { queues, is_busy, is_polling: is_busy == Some(false) });
    }

    pub fn was_last_heard(&self, at: i64) {
        *self.link.last_heard.lock().unwrap() = Some(at);
    }

    pub fn lock(&self) {
        let queue = TopicQueue { topic: "orders".into(), queue_id: 0 };
        self.broker.lock(&self.group, &self.id, self.peer.id, vec![queue]);
    }

    /// Hides one message for half an hour.
    pub async fn pop(&self, ordered: bool) -> Popped {
        self.pop_with(Invisibility::For(1_800_000), ordered).await
    }

    pub async fn pop_with(&self, invisibility: Invisibility, ordered: bool) -> Popped {
        self.broker.pop(self.pop_request(invisibility, ordered)).await.unwrap()
    }

    pub fn pop_request(&self, invisibility: Invisibility, ordered: bool) -> PopRequest {
        PopRequest {
            lite_client: None,
            group: self.group.clone(),
            topic: self.subscription.topic.clone(),
            queue_id: None,
            max_messages: 1,
            filter: self.subscription.filter.clone(),
            invisibility,
            from_first: true,
            ordered,
            attempt_id: None,
            dead_letter_exhausted: true,
            wait: Duration::ZERO,
            peer: Some(self.peer.clone()),
        }
    }

    pub async fn ack(&self, popped: &Popped) {
        let receipt = popped.receipt(0);
        self.broker.ack(&self.group, &self.subscription.topic, receipt).await.unwrap();
    }
}

/// Says what a test has told it to, when it is asked.
#[derive(Default)]
struct Puppet {
    holdings: Mutex<Option<Holdings>>,
    last_heard: Mutex<Option<i64>>,
}

impl Link for Puppet {
    fn notify(&self, _: Notice) {}

    fn ask<'a>(&'a self, _: &'a str, _: &'a str, _: bool) -> BoxFuture<'a, Option<Holdings>> {
        Box::pin(async { self.holdings.lock().unwrap().clone() })
    }

    fn last_heard(&self) -> Option<i64> {
        *self.last_heard.lock().unwrap()
    }
}

fn peer(broker: &Broker, protocol: Protocol, link: Arc<Puppet>) -> Arc<Peer> {
    let (id, address) = (broker.new_peer_id(), ([127, 0, 0, 1], 1).into());
    Arc::new(Peer { id, protocol, address, language: "JAVA".into(), version: 513, link })
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    println!("{text}");
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in: {text}"));
}
