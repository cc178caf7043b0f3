use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use minimq_model::{BrokerIdentity, DataVersion, Name, Registration, TopicConfig};
use minimq_namesrv::{Asker, Change, Hooks, NameServer, Registrar};
use minimq_remoting::code::{reply, request::*};
use minimq_remoting::{Client, Command, Language, Reply};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

const PATIENCE: Duration = Duration::from_secs(60);

fn registration(name: &str, topics: &[&str]) -> Registration {
    let address = "inside:1".into();
    Registration {
        broker: BrokerIdentity { cluster: "c".into(), name: name.into(), id: 0, address },
        ha_address: String::new(),
        topics: topics.iter().map(|topic| TopicConfig::new(*topic, 4)).collect(),
        data_version: DataVersion::default(),
        filter_servers: Vec::new(),
        heartbeat_timeout: None,
        has_acting_master: Some(false),
    }
}

fn server() -> NameServer {
    let server = NameServer::default();
    server.register(registration("a", &["t"]));
    server
}

/// Serves one connection after another.
async fn listen(server: &NameServer, hooks: impl Hooks + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let local = listener.local_addr().unwrap();
    let server = server.clone();
    tokio::spawn(async move {
        while let Ok((stream, peer)) = listener.accept().await {
            server.serve(stream, peer, local, &hooks).await;
        }
    });
    local
}

async fn connect(server: &NameServer, hooks: impl Hooks + Send + 'static) -> Client {
    Client::connect(listen(server, hooks).await, PATIENCE).await.unwrap()
}

async fn call(client: &Client, command: Command) -> Reply {
    client.call(command, PATIENCE).await.unwrap()
}

async fn body(client: &Client, command: Command) -> String {
    let reply = call(client, command).await;
    assert_eq!(reply.code, reply::SUCCESS, "{}", reply.remark);
    String::from_utf8(reply.body.into()).unwrap()
}

async fn eventually(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap();
}

fn lookup(topic: &str) -> Command {
    Command::new(GET_ROUTEINFO_BY_TOPIC).field("topic", topic)
}

fn from_broker(code: i32, name: &str) -> Command {
    let command = Command::new(code).field("clusterName", "c").field("brokerName", name);
    command.field("brokerId", 0).field("brokerAddr", "outside:1")
}

fn kv(code: i32, key: &str) -> Command {
    Command::new(code).field("namespace", "ORDER_TOPIC_CONFIG").field("key", key)
}

fn register_outside() -> Command {
    from_broker(REGISTER_BROKER, "b").body(
        r#"{"topicConfigSerializeWrapper":{"dataVersion":{"counter":3},"topicConfigTable":{
            "x":{"topicName":"x","topicSysFlag":2},"y":{"topicName":"y","topicSysFlag":3}}}}"#,
    )
}

#[tokio::test]
async fn broker_ids_are_quoted_only_for_clients_that_can_read_that() {
    let client = connect(&server(), ()).await;
    let old = Command { version: 317, ..lookup("t") };
    assert_eq!(
        body(&client, old.clone()).await,
        concat!(
            r#"{"brokerDatas":[{"brokerAddrs":{0:"inside:1"},"brokerName":"a","cluster":"c","#,
            r#""enableActingMaster":false}],"#,
            r#""filterServerTable":{},"queueDatas":[{"brokerName":"a","perm":6,"#,
            r#""readQueueNums":4,"topicSysFlag":0,"writeQueueNums":4}]}"#
        )
    );
    for command in [lookup("t"), old.field("acceptStandardJsonOnly", true)] {
        assert!(body(&client, command).await.contains(r#"{"0":"inside:1"}"#));
    }
    assert_eq!(call(&client, lookup("absent")).await.code, reply::TOPIC_NOT_EXIST);
}

struct TestHooks;

impl Hooks for TestHooks {
    fn advertised_address(&self, _: &str, local: SocketAddr) -> Option<String> {
        Some(format!("{}:7", local.ip()))
    }

    fn provisional_route(&self, _: &str, asker: &Asker) -> Vec<(Name, u32)> {
        let queues = asker.retry_groups.len() as u32;
        let offer = vec![("a".into(), queues), ("unregistered".into(), 1)];
        if asker.language == Language::Go { offer } else { Vec::new() }
    }
}

#[tokio::test]
async fn every_address_that_is_handed_out_is_the_advertised_one() {
    let client = connect(&server(), TestHooks).await;
    for command in [
        lookup("t"),
        Command { language: Language::Go, ..lookup("absent") },
        Command::new(GET_BROKER_CLUSTER_INFO),
        Command::new(GET_SYSTEM_TOPIC_LIST_FROM_NS),
        from_broker(GET_BROKER_MEMBER_GROUP, "a"),
    ] {
        let body = body(&client, command).await;
        assert!(body.contains("127.0.0.1:7") && !body.contains("inside"), "{body}");
    }
}

#[tokio::test]
async fn a_provisional_route_depends_on_the_asker_and_is_not_stored() {
    let server = server();
    let client = connect(&server, TestHooks).await;
    for topic in ["%RETRY%g", "%RETRY%h", "%RETRY%g"] {
        assert_eq!(call(&client, lookup(topic)).await.code, reply::TOPIC_NOT_EXIST);
    }
    let from_go = |topic| Command { language: Language::Go, ..lookup(topic) };
    let route = body(&client, from_go("new")).await;
    assert!(route.contains(r#""readQueueNums":2"#) && !route.contains("unregistered"), "{route}");
    assert_eq!(server.route("new"), None);
    assert_eq!(call(&client, from_go("illegal name")).await.code, reply::TOPIC_NOT_EXIST);

    for group in 0..300 {
        call(&client, lookup(&format!("%RETRY%{group}"))).await;
    }
    assert!(body(&client, from_go("new")).await.contains(r#""readQueueNums":256"#));
}

#[tokio::test]
async fn a_promised_retry_route_keeps_its_brokers_while_they_create_the_topic() {
    let server = server();
    let (consumer, other) = (connect(&server, TestHooks).await, connect(&server, TestHooks).await);
    let lookup = || Command { language: Language::Go, ..lookup("%RETRY%g") };
    assert!(body(&consumer, lookup()).await.contains(r#""brokerName":"a""#));

    server.register(registration("b", &["%RETRY%g", "u"]));
    for (client, has_a) in [(consumer, true), (other, false)] {
        let route = body(&client, lookup()).await;
        assert!(route.contains(r#""brokerName":"b""#), "{route}");
        assert_eq!(route.contains(r#""brokerName":"a""#), has_a, "{route}");
    }
}

#[tokio::test]
async fn an_outside_broker_lasts_as_long_as_its_connection() {
    let server = server();
    let client = connect(&server, ()).await;
    body(&client, register_outside()).await;
    for (version, changed) in [(r#"{"counter":3}"#, "false"), (r#"{"counter":4}"#, "true")] {
        let reply = call(&client, from_broker(QUERY_DATA_VERSION, "b").body(version)).await;
        assert_eq!(reply.fields.get("changed"), Some(changed));
    }
    for (code, topics) in [
        (GET_ALL_TOPIC_LIST_FROM_NAMESERVER, r#"["t","x","y"]"#),
        (GET_UNIT_TOPIC_LIST, r#"["y"]"#),
        (GET_HAS_UNIT_SUB_TOPIC_LIST, r#"["x","y"]"#),
        (GET_HAS_UNIT_SUB_UNUNIT_TOPIC_LIST, r#"["x"]"#),
    ] {
        assert_eq!(body(&client, Command::new(code)).await, format!(r#"{{"topicList":{topics}}}"#));
    }
    drop(client);
    eventually(|| server.route("x").is_none()).await;
    assert!(server.route("t").is_some());
}

#[tokio::test]
async fn a_silent_broker_expires_and_an_in_process_one_does_not() {
    let server = server();
    let client = connect(&server, ()).await;
    body(&client, register_outside().field("heartbeatTimeoutMillis", 600_000)).await;
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(300)).await;
    assert!(server.route("x").is_some());
    tokio::time::sleep(Duration::from_secs(301)).await;
    assert!(server.route("x").is_none() && server.route("t").is_some());
    client.closed().await;
}

#[tokio::test]
async fn bad_requests_change_nothing() {
    let server = server();
    let client = connect(&server, ()).await;
    let update = |lines: &'static str| Command::new(UPDATE_NAMESRV_CONFIG).body(lines);
    for (command, code) in [
        (from_broker(REGISTER_BROKER, "a"), reply::NO_PERMISSION),
        (from_broker(UNREGISTER_BROKER, "a"), reply::NO_PERMISSION),
        (from_broker(REGISTER_BROKER, ""), reply::INVALID_PARAMETER),
        (from_broker(REGISTER_BROKER, "b").body("{"), reply::SYSTEM_ERROR),
        (update("orderMessageEnable=true\nkvConfigPath=x"), reply::NO_PERMISSION),
        (update("orderMessageEnable=true\nunheardOf=1"), reply::INVALID_PARAMETER),
        (update("orderMessageEnable=yes"), reply::INVALID_PARAMETER),
        (kv(PUT_KV_CONFIG, "t").field("value", "x".repeat(5 << 20)), reply::SYSTEM_ERROR),
        (kv(GET_KVLIST_BY_NAMESPACE, ""), reply::QUERY_NOT_FOUND),
        (Command::new(SEND_MESSAGE), reply::REQUEST_CODE_NOT_SUPPORTED),
    ] {
        assert_eq!(call(&client, command).await.code, code);
    }
    let config = body(&client, Command::new(GET_NAMESRV_CONFIG)).await;
    assert!(config.contains("orderMessageEnable=false\n"));
    assert_eq!(server.route("t").unwrap().brokers[0].addresses[&0], "inside:1");
}

#[tokio::test]
async fn order_config_reaches_brokers_and_on_request_routes() {
    let client = connect(&server(), ()).await;
    body(&client, kv(PUT_KV_CONFIG, "t").field("value", "a:4")).await;
    assert_eq!(body(&client, register_outside()).await, r#"{"table":{"t":"a:4"}}"#);
    assert!(!body(&client, lookup("t")).await.contains("orderTopicConf"));
    body(&client, Command::new(UPDATE_NAMESRV_CONFIG).body("orderMessageEnable=true\n")).await;
    assert!(body(&client, lookup("t")).await.contains(r#""orderTopicConf":"a:4""#));
}

#[tokio::test]
async fn kv_config_survives_a_restart_and_a_failed_write() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kv.json");
    let client = connect(&NameServer::open(&path).unwrap(), ()).await;
    body(&client, kv(PUT_KV_CONFIG, "kept").field("value", "值")).await;
    body(&client, kv(PUT_KV_CONFIG, "deleted").field("value", "1")).await;
    body(&client, kv(DELETE_KV_CONFIG, "deleted")).await;

    let server = NameServer::open(&path).unwrap();
    let client = connect(&server, ()).await;
    assert_eq!(call(&client, kv(GET_KV_CONFIG, "deleted")).await.code, reply::QUERY_NOT_FOUND);
    std::fs::create_dir(folder.path().join("kv.tmp")).unwrap();
    assert!(server.clear_kv_config().await.is_err());
    assert_eq!(call(&client, kv(GET_KV_CONFIG, "kept")).await.fields.get("value"), Some("值"));

    std::fs::write(&path, "{").unwrap();
    assert!(NameServer::open(&path).unwrap_err().to_string().contains("kv.json is damaged"));
}

#[tokio::test]
async fn the_registrar_follows_changes_reconnects_and_unregisters() {
    let server = NameServer::default();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let local = listener.local_addr().unwrap();
    let accept = async || {
        let (server, (stream, peer)) = (server.clone(), listener.accept().await.unwrap());
        tokio::spawn(async move { server.serve(stream, peer, local, &()).await }).abort_handle()
    };
    let topics = Arc::new(Mutex::new(vec!["t", "u"]));
    let registrar = Arc::new(Registrar::new(local.to_string()));
    let (stop, stopped) = oneshot::channel::<()>();
    let (source, own) = (topics.clone(), registrar.clone());
    let running =
        tokio::spawn(async move { own.run(|| registration("a", &source.lock()), stopped).await });
    let change = async |updated: &[&str], removed: &[&str]| {
        let Registration { topics: updated, data_version, .. } = registration("a", updated);
        let removed = removed.iter().map(|topic| Name::from(*topic)).collect();
        let (receipt, heard) = std::sync::mpsc::channel();
        registrar.tell(Change { data_version, updated, removed, receipt });
        tokio::task::spawn_blocking(move || heard.recv()).await.unwrap().unwrap_err();
    };

    let connection = accept().await;
    registrar.registered().await;
    assert!(server.route("t").is_some());
    topics.lock().push("v");
    change(&["v"], &[]).await;
    assert!(server.route("v").is_some());
    topics.lock().retain(|topic| *topic != "u");
    change(&[], &["u"]).await;
    assert!(server.route("u").is_none());

    connection.abort();
    eventually(|| server.route("t").is_none()).await;
    accept().await;
    eventually(|| server.route("v").is_some()).await;

    drop(stop);
    running.await.unwrap();
    eventually(|| server.route("t").is_none()).await;
}
