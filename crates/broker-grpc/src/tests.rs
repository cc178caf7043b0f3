//! What the SDK suites cannot bring about: injected faults, a stopped broker, a lost connection.

use std::time::Duration;

use bytes::Bytes;
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use minimq_broker::{Broker, BrokerOptions, Fault, FaultKind, Faults, Operation};
use minimq_net::Acceptor;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tonic::Streaming;
use tonic::body::Body;
use tonic::codec::BufferSettings;
use tonic_prost::ProstDecoder;

use super::*;
use crate::schema::*;

const PATIENCE: Duration = Duration::from_secs(60);

struct Cluster {
    brokers: Brokers,
    address: SocketAddr,
}

impl Cluster {
    async fn start(names: &[&str]) -> Self {
        Self::start_with(names, false).await
    }

    /// One broker, which has the topic.
    async fn with_orders(strict: bool) -> Self {
        let cluster = Self::start_with(&["a"], strict).await;
        let topic = minimq_model::TopicConfig::new("orders", 1);
        cluster.brokers[0].edit(|_, edit| Ok(edit.declare_topic(topic)?)).unwrap();
        cluster
    }

    async fn start_with(names: &[&str], strict: bool) -> Self {
        let faults = Faults::default();
        let open = |name: &&str| {
            let (name, faults) = ((*name).into(), faults.clone());
            Broker::open(BrokerOptions { name, faults, strict, ..Default::default() }).unwrap()
        };
        let brokers = Brokers::new(names.iter().map(open).collect(), faults);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, service) =
            (listener.local_addr().unwrap(), GrpcService::new(brokers.clone()));
        let serve = move |connection| {
            let service = service.clone();
            async move { service.serve(connection).await }
        };
        tokio::spawn(async move { Acceptor::default().serve(listener, serve).await });
        Self { brokers, address }
    }

    async fn connect(&self, id: &'static str) -> Client {
        let stream = TokioIo::new(TcpStream::connect(self.address).await.unwrap());
        let (sender, connection) = http2::handshake(TokioExecutor::new(), stream).await.unwrap();
        tokio::spawn(connection);
        Client { id, sender }
    }

    fn inject(&self, on: Operation, fault: FaultKind) {
        let rule = Fault::new(on, fault).times(1);
        self.brokers.inject(rule).unwrap();
    }

    /// Waits until this holds for the first broker.
    async fn until(&self, condition: impl Fn(&Broker) -> bool) {
        loop {
            let changed = self.brokers[0].changed();
            if condition(&self.brokers[0]) {
                return;
            }
            timeout(PATIENCE, changed).await.unwrap();
        }
    }
}

#[derive(Clone)]
struct Client {
    id: &'static str,
    sender: SendRequest<Body>,
}

impl Client {
    /// The responses, or `None` if the call fails as gRPC sees it.
    async fn call<Out: prost::Message + Default + 'static>(
        &self,
        method: &str,
        request: impl prost::Message + 'static,
    ) -> Option<Vec<Out>> {
        let request = hyper::Request::post(format!("http://localhost{SERVICE_PATH}{method}"))
            .header("x-mq-client-id", self.id)
            .body(write_one(request).into_body())
            .unwrap();
        let (head, body) = self.sender.clone().send_request(request).await.ok()?.into_parts();
        if head.headers.contains_key("grpc-status") {
            return None;
        }
        let decoder = ProstDecoder::new(BufferSettings::default());
        let mut stream = Streaming::new_response(decoder, body, head.status, None, None);
        let mut responses = Vec::new();
        while let Some(response) = stream.message().await.ok()? {
            responses.push(response);
        }
        Some(responses)
    }

    async fn code(&self, method: &str, request: impl prost::Message + 'static) -> Option<Code> {
        let responses: Vec<StatusResponse> = self.call(method, request).await?;
        Some(responses[0].status.as_ref()?.code())
    }

    async fn send(&self, system: SystemProperties) -> Option<Code> {
        let message = Message {
            topic: resource("orders"),
            system_properties: Some(SystemProperties { message_id: "id".into(), ..system }),
            body: Bytes::from_static(b"not gzip"),
            ..Default::default()
        };
        self.code("SendMessage", SendMessageRequest { messages: vec![message] }).await
    }

    async fn introduce(&self, client_type: ClientType) {
        let entry = SubscriptionEntry { topic: resource("orders"), expression: None };
        let subscription =
            Subscription { group: resource("billing"), entries: vec![entry], ..Default::default() };
        let settings = Settings {
            client_type: Some(client_type.into()),
            subscription: Some(subscription),
            ..Default::default()
        };
        let command = TelemetryCommand { settings: Some(settings), ..Default::default() };
        self.call::<TelemetryCommand>("Telemetry", command).await.unwrap();
    }

    /// Receives as a push consumer does.
    async fn receive(&self) -> Vec<SystemProperties> {
        self.receive_for(None).await
    }

    async fn receive_for(&self, invisible_duration: Option<Time>) -> Vec<SystemProperties> {
        let request = ReceiveMessageRequest {
            group: resource("billing"),
            message_queue: Some(MessageQueue { topic: resource("orders"), ..Default::default() }),
            batch_size: 32,
            auto_renew: invisible_duration.is_none(),
            invisible_duration,
            ..Default::default()
        };
        let responses: Vec<ReceiveMessageResponse> =
            self.call("ReceiveMessage", request).await.unwrap();
        responses.into_iter().filter_map(|it| it.message?.system_properties).collect()
    }
}

fn resource(name: &str) -> Option<Resource> {
    Some(Resource { name: name.into(), ..Default::default() })
}

fn plain() -> SystemProperties {
    SystemProperties::default()
}

fn ack_of(received: &SystemProperties) -> AckMessageRequest {
    let entry = AckMessageEntry {
        message_id: received.message_id.clone(),
        receipt_handle: received.receipt_handle().into(),
        ..Default::default()
    };
    AckMessageRequest {
        group: resource("billing"),
        topic: resource("orders"),
        entries: vec![entry],
    }
}

fn stored(broker: &Broker) -> u64 {
    (0..4).map(|queue| broker.range("orders", queue).max).sum()
}

#[tokio::test]
async fn each_fault_has_its_status() {
    let cluster = Cluster::start(&["a"]).await;
    let client = cluster.connect("producer").await;
    for (fault, code) in [
        (FaultKind::Busy, Some(Code::TooManyRequests)),
        (FaultKind::Refused, Some(Code::Forbidden)),
        (FaultKind::DiskFull, Some(Code::InternalServerError)),
        (FaultKind::FlushDiskTimeout, Some(Code::MasterPersistenceTimeout)),
        (FaultKind::SlaveNotAvailable, Some(Code::HaNotAvailable)),
        (FaultKind::Disconnect, None),
    ] {
        cluster.inject(Operation::Send, fault);
        assert_eq!(client.send(plain()).await, code, "{fault:?}");
    }
    assert_eq!(stored(&cluster.brokers[0]), 2);
}

#[tokio::test]
async fn a_lost_reply_holds_up_no_other_call() {
    let cluster = Cluster::start(&["a"]).await;
    let client = cluster.connect("producer").await;
    cluster.inject(Operation::Send, FaultKind::NoReply);
    let sender = client.clone();
    let unanswered = tokio::spawn(async move { sender.send(plain()).await });
    cluster.until(|broker| stored(broker) == 1).await;
    assert_eq!(client.send(plain()).await, Some(Code::Ok));
    assert!(!unanswered.is_finished());
}

#[tokio::test]
async fn sends_go_around_a_stopped_broker() {
    let cluster = Cluster::start(&["a", "b"]).await;
    let client = cluster.connect("producer").await;
    let route = QueryRouteRequest { topic: resource("orders"), endpoints: None };
    assert_eq!(client.code("QueryRoute", route.clone()).await, Some(Code::Ok));
    cluster.brokers[0].set_running(false).unwrap();
    for _ in 0..8 {
        assert_eq!(client.send(plain()).await, Some(Code::Ok));
    }
    assert_eq!(stored(&cluster.brokers[1]), 8);
    cluster.brokers[1].set_running(false).unwrap();
    assert_eq!(client.code("QueryRoute", route).await, Some(Code::TopicNotFound));
}

#[tokio::test]
async fn a_push_consumer_holds_its_messages_until_its_connection_is_lost() {
    let cluster = Cluster::start(&["a"]).await;
    let (first, second) = (cluster.connect("first").await, cluster.connect("second").await);
    first.send(plain()).await;
    assert_eq!(first.receive().await[0].delivery_attempt, Some(1));
    cluster.brokers.advance(3_600_000).unwrap();
    second.send(SystemProperties { tag: Some("new".into()), ..plain() }).await;
    assert_eq!(second.receive().await.iter().map(|it| it.tag()).collect::<Vec<_>>(), ["new"]);

    cluster.inject(Operation::Send, FaultKind::Disconnect);
    assert_eq!(first.send(plain()).await, None);
    cluster.until(|broker| broker.sessions().len() == 1).await;
    cluster.brokers.advance(1_000).unwrap();
    assert_eq!(second.receive().await[0].delivery_attempt, Some(2));
}

#[tokio::test]
async fn a_push_consumer_gets_a_message_again_a_minute_after_its_ack_has_failed() {
    let cluster = Cluster::start(&["a"]).await;
    let client = cluster.connect("client").await;
    client.send(plain()).await;
    let ack = ack_of(&client.receive().await[0]);
    cluster.inject(Operation::Ack, FaultKind::Busy);
    assert_eq!(client.code("AckMessage", ack).await, Some(Code::TooManyRequests));
    cluster.brokers.advance(60_000).unwrap();
    let again = client.receive().await;
    assert_eq!(again.iter().map(|it| it.delivery_attempt).collect::<Vec<_>>(), [Some(2)]);
}

#[tokio::test]
async fn a_push_consumer_has_one_try_to_acknowledge_what_it_has_kept_for_a_minute() {
    let cluster = Cluster::start(&["a"]).await;
    let client = cluster.connect("client").await;
    client.send(plain()).await;
    let ack = ack_of(&client.receive().await[0]);
    cluster.brokers.advance(60_000).unwrap();
    assert_eq!(client.code("AckMessage", ack.clone()).await, Some(Code::Ok));
    assert_eq!(client.code("AckMessage", ack).await, Some(Code::InvalidReceiptHandle));
}

#[tokio::test]
async fn advancing_the_clock_expires_a_receipt_handle() {
    let cluster = Cluster::start(&["a"]).await;
    let client = cluster.connect("client").await;
    client.send(plain()).await;
    for (skip, code) in [(600_000, Code::InvalidReceiptHandle), (0, Code::Ok)] {
        let received = client.receive_for(Some(Time::from_millis(600_000))).await;
        cluster.brokers.advance(skip).unwrap();
        assert_eq!(client.code("AckMessage", ack_of(&received[0])).await, Some(code));
    }
}

#[tokio::test]
async fn a_commit_after_a_reset_succeeds_once_and_does_nothing() {
    let cluster = Cluster::start(&["a"]).await;
    let client = cluster.connect("producer").await;
    client
        .send(SystemProperties { message_type: MessageType::Transaction.into(), ..plain() })
        .await;
    cluster.brokers[0].reset(&[], &[]).unwrap();
    let commit = EndTransactionRequest {
        topic: resource("orders"),
        transaction_id: "id".into(),
        resolution: TransactionResolution::Commit.into(),
        ..Default::default()
    };
    assert_eq!(client.code("EndTransaction", commit.clone()).await, Some(Code::Ok));
    assert_eq!(client.code("EndTransaction", commit).await, Some(Code::InternalServerError));
    assert_eq!(stored(&cluster.brokers[0]), 0);
}

#[tokio::test]
async fn a_body_that_cannot_be_decompressed_is_served_as_stored() {
    let cluster = Cluster::start(&["a"]).await;
    let client = cluster.connect("client").await;
    client.send(SystemProperties { body_encoding: Encoding::Gzip.into(), ..plain() }).await;
    assert_eq!(client.receive().await[0].body_encoding(), Encoding::Gzip);
}

#[tokio::test]
async fn hostile_requests_are_refused_and_the_connection_lives_on() {
    let cluster = Cluster::start(&["a"]).await;
    let client = cluster.connect("client").await;
    // A number stands where a message is expected.
    assert_eq!(client.code("SendMessage", Time::from_millis(1_000)).await, None);
    let smuggled = || "x\u{2}DELAY\u{1}3".to_owned();
    for (system, code) in [
        (SystemProperties { born_host: smuggled(), ..plain() }, Code::BadRequest),
        (SystemProperties { trace_context: Some(smuggled()), ..plain() }, Code::BadRequest),
        (SystemProperties { lite_topic: Some("a.b".into()), ..plain() }, Code::IllegalLiteTopic),
    ] {
        assert_eq!(client.send(system).await, Some(code));
    }
    for (seconds, code) in [(i64::MAX, Code::IllegalDeliveryTime), (i64::MIN, Code::Ok)] {
        let time = Some(Time { seconds, nanos: i32::MIN });
        let system = SystemProperties { delivery_timestamp: time, born_timestamp: time, ..plain() };
        assert_eq!(client.send(system).await, Some(code));
    }
    assert_eq!(client.receive().await[0].born_timestamp, Some(Time::from_millis(0)));
}

#[tokio::test]
async fn a_panic_costs_one_call() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let answer = async |request: Request| {
        assert!(!request.uri().path().ends_with("Faulty"), "a panic that this test asks for");
        write_one(StatusResponse::ok())
    };
    let serve = move |it: Connection| async move {
        transport::serve(it.stream, &it.account, answer).await;
    };
    tokio::spawn(async move { Acceptor::default().serve(listener, serve).await });
    let client = Cluster { address, ..Cluster::start(&["a"]).await }.connect("client").await;

    let faulty = hyper::Request::post("http://localhost/Faulty").body(Body::empty()).unwrap();
    let response = client.sender.clone().send_request(faulty).await.unwrap();
    let status = tonic::Status::from_header_map(response.headers()).unwrap();
    assert!(status.message().contains("ran into a bug"), "{status}");
    assert_eq!(client.code("Heartbeat", ()).await, Some(Code::Ok));
}

#[tokio::test]
async fn a_strict_cluster_serves_a_client_only_between_its_settings_and_its_goodbye() {
    for (strict, stranger) in [(false, Code::Ok), (true, Code::UnrecognizedClientType)] {
        let client = Cluster::with_orders(strict).await.connect("client").await;
        assert_eq!(client.code("Heartbeat", ()).await, Some(stranger));
        client.introduce(ClientType::SimpleConsumer).await;
        assert_eq!(client.code("Heartbeat", ()).await, Some(Code::Ok));
        assert_eq!(client.code("NotifyClientTermination", ()).await, Some(Code::Ok));
        assert_eq!(client.code("Heartbeat", ()).await, Some(stranger));
    }
}

#[tokio::test]
async fn a_zlib_body_is_decompressed_unless_the_cluster_is_strict() {
    const ZLIB_OF_A: &[u8] = &[0x78, 0x9c, 0x4b, 0x04, 0x00, 0x00, 0x62, 0x00, 0x62];
    for (strict, encoding) in [(false, Encoding::Identity), (true, Encoding::Gzip)] {
        let cluster = Cluster::with_orders(strict).await;
        let mut message = minimq_model::Message::new("orders", ZLIB_OF_A);
        message.compression = Some(minimq_model::Compression::Zlib);
        let send = minimq_broker::SendRequest { messages: vec![message], ..Default::default() };
        cluster.brokers[0].send_directly(send).unwrap();
        let client = cluster.connect("client").await;
        client.introduce(ClientType::PushConsumer).await;
        assert_eq!(client.receive().await[0].body_encoding(), encoding);
    }
}

#[tokio::test]
async fn a_lite_consumer_is_paused_while_it_has_too_many_unacknowledged_messages() {
    let cluster = Cluster::with_orders(false).await;
    let limit = [("maxLiteRenewNumPerChannel".into(), "0".into())];
    cluster.brokers[0].update_settings(&limit).unwrap();
    let client = cluster.connect("client").await;
    client.introduce(ClientType::LitePushConsumer).await;
    let (group, topic) = (resource("billing"), resource("orders"));
    let sync = SyncLiteSubscriptionRequest {
        group: group.clone(),
        topic: topic.clone(),
        lite_topics: vec!["a".into(), "b".into()],
        ..Default::default()
    };
    assert_eq!(client.code("SyncLiteSubscription", sync).await, Some(Code::Ok));
    let to = |name: &str| SystemProperties { lite_topic: Some(name.into()), ..plain() };
    client.send(to("a")).await;
    let first = client.receive().await.remove(0);
    client.send(to("b")).await;
    assert!(client.receive().await.is_empty());

    let receipt_handle = first.receipt_handle().into();
    let entry = AckMessageEntry {
        message_id: first.message_id,
        receipt_handle,
        lite_topic: first.lite_topic,
    };
    client.code("AckMessage", AckMessageRequest { group, topic, entries: vec![entry] }).await;
    assert_eq!(client.receive().await[0].lite_topic(), "b");
}

#[tokio::test]
async fn a_transaction_that_the_proxy_has_forgotten_cannot_be_committed() {
    let cluster = Cluster::with_orders(false).await;
    let settings = [("transactionTimeOut", "3600000"), ("transactionDataExpireMillis", "600000")];
    cluster.brokers[0]
        .update_settings(&settings.map(|(key, value)| (key.into(), value.into())))
        .unwrap();
    let client = cluster.connect("producer").await;
    let commit = EndTransactionRequest {
        topic: resource("orders"),
        transaction_id: "id".into(),
        resolution: TransactionResolution::Commit.into(),
        ..Default::default()
    };
    for (skip, code) in [(0, Code::Ok), (600_001, Code::InternalServerError)] {
        client
            .send(SystemProperties { message_type: MessageType::Transaction.into(), ..plain() })
            .await;
        cluster.brokers.advance(skip).unwrap();
        assert_eq!(client.code("EndTransaction", commit.clone()).await, Some(code));
    }
}

#[tokio::test]
async fn a_consumer_is_refused_while_its_group_is_missing_and_may_not_be_created() {
    let cluster = Cluster::with_orders(false).await;
    let (broker, client) = (&cluster.brokers[0], cluster.connect("client").await);
    client.introduce(ClientType::SimpleConsumer).await;
    broker.update_settings(&[("autoCreateSubscriptionGroup".into(), "false".into())]).unwrap();
    assert_eq!(client.code("Heartbeat", ()).await, Some(Code::Ok));
    broker
        .edit(|_, edit| {
            edit.delete_group("billing", true);
            Ok(())
        })
        .unwrap();
    assert_eq!(client.code("Heartbeat", ()).await, Some(Code::IllegalConsumerGroup));
    let (topic, group) = (resource("orders"), resource("billing"));
    let sync = SyncLiteSubscriptionRequest { topic, group, ..Default::default() };
    assert_eq!(client.code("SyncLiteSubscription", sync).await, Some(Code::IllegalConsumerGroup));
}
