//! What the suites of real clients cannot provoke: injected faults, and the quirks of requests that
//! those clients make only in rare moments.

use std::time::Duration;

use minimq_broker::{Broker, BrokerOptions, Brokers, Fault, FaultKind, Faults, Operation};
use minimq_broker_remoting::BrokerService;
use minimq_net::{Connection, Protocol, Stream};
use minimq_remoting::code::request::*;
use minimq_remoting::{Command, Language, Reply, frame, json};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const PATIENCE: Duration = Duration::from_secs(120);

fn cluster(strict: bool) -> Brokers {
    let faults = Faults::default();
    let options = BrokerOptions { faults: faults.clone(), strict, ..BrokerOptions::default() };
    Brokers::new(vec![Broker::open(options).unwrap()], faults)
}

struct Client {
    stream: TcpStream,
    opaque: i32,
}

impl Client {
    async fn connect(brokers: &Brokers) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let local = listener.local_addr().unwrap();
        let stream = TcpStream::connect(local).await.unwrap();
        let (far_end, peer) = listener.accept().await.unwrap();
        for end in [&stream, &far_end] {
            end.set_nodelay(true).unwrap();
        }
        let service = BrokerService::new(brokers.clone(), brokers[0].clone());
        let connection = Connection {
            account: Default::default(),
            stream: Stream::Left(far_end),
            protocol: Protocol::Remoting,
            local,
            peer,
        };
        tokio::spawn(async move { service.serve(connection, "10.0.0.1:10911").await });
        Self { stream, opaque: 0 }
    }

    async fn write(&mut self, command: &Command) {
        let mut bytes = Vec::new();
        frame::encode(command, &mut bytes).unwrap();
        self.stream.write_all(&bytes).await.unwrap();
    }

    async fn send(&mut self, request: Command) {
        self.opaque += 1;
        self.write(&Command { opaque: self.opaque, ..request }).await;
    }

    /// `None` once the broker has hung up.
    async fn read(&mut self) -> Option<Command> {
        let len = tokio::time::timeout(PATIENCE, self.stream.read_u32()).await.unwrap().ok()?;
        let mut bytes = [&len.to_be_bytes()[..], &vec![0; len as usize]].concat();
        self.stream.read_exact(&mut bytes[4..]).await.unwrap();
        frame::decode(&mut &bytes[..]).unwrap()
    }

    /// The next reply, which must be to the latest request.
    async fn reply(&mut self) -> Reply {
        loop {
            let command = self.read().await.unwrap();
            if command.is_reply() {
                assert_eq!(command.opaque, self.opaque);
                return command.into();
            }
            if !command.is_one_way() {
                self.write(&Command { opaque: command.opaque, flag: 1, ..Command::new(0) }).await;
            }
        }
    }

    async fn call(&mut self, request: Command) -> Reply {
        self.send(request).await;
        self.reply().await
    }

    async fn ok(&mut self, request: Command) -> Reply {
        let reply = self.call(request).await;
        assert_eq!(reply.code, 0, "{reply:?}");
        reply
    }
}

fn send() -> Command {
    Command::new(SEND_MESSAGE)
        .field("producerGroup", "p")
        .field("topic", "t")
        .field("defaultTopic", "TBW102")
        .field("defaultTopicQueueNums", 1)
        .field("queueId", 0)
        .field("sysFlag", 0)
        .field("flag", 0)
        .field("bornTimestamp", 0)
        .body("m")
}

fn heartbeat(mut extra: Value) -> Command {
    extra["clientID"] = "c".into();
    // As C++ writes it: enums as numbers, and the version as a string.
    extra["consumerDataSet"] = json!([{
        "groupName": "g", "consumeType": 1, "messageModel": 1, "consumeFromWhere": 4,
        "subscriptionDataSet": [{"topic": "t", "subString": "a", "subVersion": "7"}],
    }]);
    Command { language: Language::Cpp, ..Command::new(HEART_BEAT) }.body(extra.to_string())
}

fn fault_on_send(brokers: &Brokers, fault: FaultKind) {
    let rule = Fault::new(Operation::Send, fault).times(1);
    brokers.inject(rule).unwrap();
}

#[tokio::test]
async fn a_message_has_the_advertised_address_in_its_id() {
    let reply = Client::connect(&cluster(false)).await.ok(send()).await;
    assert!(reply.fields.get("msgId").unwrap().starts_with("0A00000100002A9F"), "{reply:?}");
}

#[tokio::test]
async fn a_batch_of_empty_messages_is_limited_too() {
    let mut client = Client::connect(&cluster(false)).await;
    let reply = client.call(send().field("batch", true).body(vec![0; 22 * 200_000])).await;
    assert!(reply.code == 13 && reply.remark.contains("maxMessageSize"), "{}", reply.remark);
}

#[tokio::test]
async fn each_fault_looks_to_a_client_like_the_real_thing() {
    let brokers = cluster(false);
    let mut client = Client::connect(&brokers).await;
    for (fault, code) in [
        (FaultKind::Busy, 2),
        (FaultKind::Refused, 16),
        (FaultKind::DiskFull, 14),
        (FaultKind::FlushDiskTimeout, 10),
        (FaultKind::SlaveNotAvailable, 11),
    ] {
        fault_on_send(&brokers, fault);
        assert_eq!(client.call(send()).await.code, code, "{fault:?}");
    }

    fault_on_send(&brokers, FaultKind::NoReply);
    client.send(send()).await;
    assert_eq!(client.ok(send()).await.fields.get("queueOffset"), Some("3"));

    fault_on_send(&brokers, FaultKind::Disconnect);
    client.send(send()).await;
    assert_eq!(client.read().await, None);
}

#[tokio::test]
async fn a_brief_heartbeat_on_a_new_connection_is_asked_for_its_subscriptions() {
    let mut client = Client::connect(&cluster(false)).await;
    for (is_brief, asks) in [(true, "true"), (false, "false"), (true, "false")] {
        let beat = heartbeat(json!({"heartbeatFingerprint": 5, "withoutSub": is_brief}));
        assert_eq!(client.ok(beat).await.fields.get("IS_SUB_CHANGE"), Some(asks));
    }
    let ask = Command::new(GET_CONSUMER_CONNECTION_LIST).field("consumerGroup", "g");
    let group: Value = json::from_slice(&client.ok(ask).await.body).unwrap();
    assert_eq!(group["consumeFromWhere"], "CONSUME_FROM_FIRST_OFFSET");
    assert_eq!(group["subscriptionTable"]["t"]["subVersion"], 7);
    assert_eq!(group["subscriptionTable"]["t"]["codeSet"], json!([97]));
}

#[tokio::test]
async fn each_consumer_is_told_of_a_reset_in_the_form_that_it_reads() {
    let brokers = cluster(false);
    let mut admin = Client::connect(&brokers).await;
    admin.ok(send()).await;
    admin.ok(Command::new(UPDATE_BROKER_CONFIG).body("useServerSideResetOffset=false\n")).await;
    admin.ok(Command::new(GET_SUBSCRIPTIONGROUP_CONFIG).field("group", "g")).await;
    let commit =
        Command::new(UPDATE_CONSUMER_OFFSET).field("consumerGroup", "g").field("topic", "t");
    admin.ok(commit.field("queueId", 0).field("commitOffset", 1)).await;
    for (language, expected) in [
        (Language::Go, r#"{{"brokerName":"broker-a","queueId":0,"topic":"t"}:1}"#),
        (Language::Cpp, r#"[{"brokerName":"broker-a","offset":1,"queueId":0,"topic":"t"}]"#),
    ] {
        let mut consumer = Client::connect(&brokers).await;
        consumer.ok(Command { language, ..heartbeat(json!({})) }).await;
        let reset = Command::new(INVOKE_BROKER_TO_RESET_OFFSET).field("timestamp", -1);
        admin.ok(reset.field("group", "g").field("topic", "t")).await;
        let notice = loop {
            match consumer.read().await.unwrap() {
                notice if notice.code == RESET_CONSUMER_CLIENT_OFFSET => break notice,
                other => assert_eq!(other.code, NOTIFY_CONSUMER_IDS_CHANGED),
            }
        };
        let body = |text: &[u8]| json::from_slice::<Value>(text).unwrap();
        assert_eq!(body(&notice.body)["offsetTable"], body(expected.as_bytes()));
    }
}

#[tokio::test]
async fn a_held_cpp_pull_is_answered_before_a_rebalance_notice() {
    let brokers = cluster(false);
    let (mut consumer, mut newcomer) =
        (Client::connect(&brokers).await, Client::connect(&brokers).await);
    consumer.ok(send()).await;
    let pull = Command { language: Language::Cpp, ..Command::new(PULL_MESSAGE) }
        .field("consumerGroup", "g")
        .field("topic", "t")
        .field("queueId", 0)
        .field("queueOffset", 1)
        .field("maxMsgNums", 1)
        .field("sysFlag", 6)
        .field("suspendTimeoutMillis", 600_000);
    newcomer.ok(heartbeat(json!({}))).await;
    consumer.send(pull).await;
    // Its own joining is the first change that the consumer is told of.
    consumer.send(heartbeat(json!({}))).await;
    let mut codes = Vec::new();
    while codes.last() != Some(&NOTIFY_CONSUMER_IDS_CHANGED) {
        codes.push(consumer.read().await.unwrap().code);
    }
    assert!(codes.contains(&19), "{codes:?}");
}

#[tokio::test]
async fn a_go_requester_gets_its_reply_before_any_heartbeat_unless_the_broker_is_strict() {
    for (strict, code) in [(false, 0), (true, 1)] {
        let brokers = cluster(strict);
        let (mut requester, mut responder) =
            (Client::connect(&brokers).await, Client::connect(&brokers).await);
        let message = send().field("properties", "REPLY_TO_CLIENT\x01me\x02");
        requester.ok(Command { language: Language::Go, ..message.clone() }).await;
        responder.send(Command { code: SEND_REPLY_MESSAGE, ..message }.body("answer")).await;
        if !strict {
            let push = requester.read().await.unwrap();
            assert_eq!((push.code, &*push.body), (PUSH_REPLY_MESSAGE_TO_CLIENT, &b"answer"[..]));
            requester.write(&Command { opaque: push.opaque, flag: 1, ..Command::new(0) }).await;
        }
        assert_eq!(responder.reply().await.code, code);
    }
}

#[tokio::test]
async fn an_incomplete_header_is_served_unless_the_broker_is_strict() {
    let mut without_default_topic = Command::new(SEND_MESSAGE).body("m");
    for (name, value) in send().fields.iter().filter(|(name, _)| *name != "defaultTopic") {
        without_default_topic.fields.push_text(name, value);
    }
    for request in [send().field("flag", ""), without_default_topic] {
        for (strict, code) in [(false, 0), (true, 1)] {
            let mut client = Client::connect(&cluster(strict)).await;
            client.ok(send()).await;
            assert_eq!(client.call(request.clone()).await.code, code, "{request:?}");
        }
    }
}

#[tokio::test]
async fn a_dead_letter_needs_the_name_of_its_topic_if_the_broker_is_strict() {
    for (strict, code) in [(false, 0), (true, 1)] {
        let brokers = cluster(strict);
        let mut client = Client::connect(&brokers).await;
        client.ok(send()).await;
        let position = brokers[0].slots("t", 0, 0, 1)[0].position;
        let send_back =
            Command::new(CONSUMER_SEND_MSG_BACK).field("group", "g").field("offset", position);
        client.ok(send_back.clone().field("delayLevel", 1)).await;
        assert_eq!(client.call(send_back.field("delayLevel", -1)).await.code, code);
    }
}

#[tokio::test]
async fn an_empty_filter_type_is_taken_for_tags_unless_the_broker_is_strict() {
    for (strict, code) in [(false, 210), (true, 23)] {
        let mut client = Client::connect(&cluster(strict)).await;
        client.ok(send()).await;
        let pop = Command::new(POP_MESSAGE)
            .field("consumerGroup", "g")
            .field("topic", "t")
            .field("queueId", 0)
            .field("maxMsgNums", 1)
            .field("invisibleTime", 1)
            .field("expType", "")
            .field("exp", "A");
        assert_eq!(client.call(pop).await.code, code);
    }
}

#[tokio::test]
async fn a_strict_broker_creates_a_group_again_as_it_deletes_it() {
    for strict in [false, true] {
        let brokers = cluster(strict);
        let delete = Command::new(DELETE_SUBSCRIPTIONGROUP).field("groupName", "g");
        Client::connect(&brokers).await.ok(delete).await;
        assert_eq!(brokers[0].find_group("g").is_some(), strict);
    }
}

#[tokio::test]
async fn a_statistic_has_its_old_name_too_unless_the_broker_is_strict() {
    for strict in [false, true] {
        let mut client = Client::connect(&cluster(strict)).await;
        let reply = client.ok(Command::new(GET_BROKER_RUNTIME_INFO)).await;
        assert_eq!(String::from_utf8_lossy(&reply.body).contains("getTransferedTps"), !strict);
    }
}

#[tokio::test]
async fn a_heartbeat_with_an_object_for_its_producers_fails_after_its_consumer_has_joined() {
    let brokers = cluster(false);
    let mut client = Client::connect(&brokers).await;
    assert_eq!(client.call(heartbeat(json!({"producerDataSet": {}}))).await.code, 1);
    assert_eq!(brokers[0].member_ids("g").len(), 1);
}
