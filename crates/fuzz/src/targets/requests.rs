//! Requests to a running cluster. [`Scene::ask`] has the checks that all of them share.

use minimq::{Cluster, Search};
use serde_json::json;

use crate::scene::{Kept, Scene};

pub use {script as broker, script as grpc, script as http, script as name_server};

/// Most mutations are no request, or are refused. Those share a cluster.
pub fn script(input: &[u8]) {
    static SCENE: Kept = Kept::new();
    SCENE.visit(Scene::furnished, async |scene| !scene.play(input).await);
}

/// Text that lacks the time of a pop settles nothing, and none recalls a timer that it was not
/// given for.
pub fn handles(input: &[u8]) {
    let handle = String::from_utf8_lossy(input);
    let (topic, group) = (json!({"2": "t"}), json!({"2": "g"}));
    let ack = json!({"consumerGroup": "g", "topic": "t", "queueId": 0, "offset": 0,
        "invisibleTime": 600_000, "extraInfo": handle});
    let requests = [
        json!(["broker", 200_051, ack]),
        json!(["broker", 200_053, ack]),
        json!(["broker", 370, {"topic": "t", "recallHandle": handle}]),
        json!(["broker", 309, {"consumerGroup": "g", "clientId": "c", "msgId": handle}]),
        json!(["grpc", "AckMessage", {}, {"1": group, "2": topic, "3": {"2": handle}}]),
        json!(["grpc", "ForwardMessageToDeadLetterQueue", {}, {"1": group, "2": topic, "3": handle}]),
        json!(["grpc", "RecallMessage", {}, {"1": topic, "2": handle}]),
    ];
    static SCENE: Kept = Kept::new();
    SCENE.visit(Scene::furnished, async |scene| {
        for request in requests {
            scene.ask(request.to_string().as_bytes()).await.expect("an answer");
        }
        drop(scene.cluster.messages(&Search::new().cursor(&*handle)));
        let is_settled = scene.cluster.group("g").unwrap().queues[0].in_flight == 0;
        assert!(!is_settled || handle.contains("$POPPED"));
        assert_eq!(scene.cluster.timers(&Search::new()).unwrap().items.len(), 1);
        !is_settled
    });
}

/// Nothing passes for a signature without the password.
pub fn credentials(input: &[u8]) {
    let [key, signature] = super::parts(input);
    let builder = Cluster::builder()
        .topic("t")
        .set("authenticationEnabled", true)
        .set("initAuthenticationUser", r#"{"username":"root","password":"not in any seed"}"#);
    let requests = [
        json!(["broker", 351, {"topic": "t", "AccessKey": key, "Signature": signature}]),
        json!(["grpc", "QueryRoute", {"authorization": key, "x-mq-date-time": signature},
            {"1": {"2": "t"}}]),
    ];
    static SCENE: Kept = Kept::new();
    SCENE.visit(
        async || Scene::empty(builder).await,
        async |scene| {
            for request in requests {
                let answer = scene.ask(request.to_string().as_bytes()).await;
                assert!(answer.is_none_or(|answer| !answer.is_success), "{request}");
            }
            true
        },
    );
}
