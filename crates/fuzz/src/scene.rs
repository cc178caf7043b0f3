//! A cluster of its own, and requests to any of its ports as lines of JSON: see
//! `seeds/requests.txt`.

use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};
use std::{panic, thread};

use bytes::Bytes;
use minimq::{Cluster, ClusterBuilder, Fault, FaultKind, NewMessage, Operation, Search, Why};
use minimq_broker_grpc::schema::Code;
use minimq_model::{names, properties};
use minimq_remoting::code::reply;
use minimq_remoting::{Command, Fields, record};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::time::timeout;

use crate::lines;
use crate::wire::{Grpc, Http, Remoting, block_on, dial, text};

const PATIENCE: Duration = Duration::from_secs(60);
/// A request with one of these words may ask to be kept waiting, and is then left behind.
const MAY_WAIT: [&str; 10] = [
    "pollTime",
    "suspendTimeoutMillis",
    "ReceiveMessage",
    "/wait",
    "/api/tail",
    "/api/expect",
    "/api/redeliver",
    "/rebalance",
    "grace",
    "until",
];
const A_MOMENT: Duration = Duration::from_millis(2);
pub const DELIBERATE: &str = "a panic that a test asks for";

/// On the threads of any cluster. Most are contained, and so would pass for a refusal.
static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub struct Scene {
    pub cluster: Cluster,
    /// Whether to wait even for a request that may be held.
    is_patient: bool,
    /// How many requests have succeeded, or were left waiting.
    accepted: usize,
    /// What the `$NAMES` in a request stand for.
    numbers: Vec<(&'static str, String)>,
    broker: Option<Remoting>,
    name_server: Option<Remoting>,
    grpc: Option<Grpc>,
    http: Option<Http>,
}

#[derive(Debug, Default)]
#[cfg_attr(not(test), expect(dead_code, reason = "only tests read some fields"))]
pub struct Answer {
    pub is_success: bool,
    pub is_unsupported: bool,
    pub remark: String,
    pub fields: Fields,
    pub body: Bytes,
}

/// Spares a check the start of a cluster, as long as its inputs change nothing there.
pub struct Kept(Mutex<Option<(Scene, Instant)>>);

impl Kept {
    /// Shorter than any of a scene's deadlines.
    const LIFETIME: Duration = Duration::from_secs(2);

    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// `check` says whether the scene is still as it was made.
    pub fn visit(
        &self,
        make: impl AsyncFnOnce() -> Scene,
        check: impl AsyncFnOnce(&mut Scene) -> bool,
    ) {
        let mut kept = self.0.lock().unwrap().take();
        // Even a refused request can leave something behind, such as a topic.
        if let Some((mut old, _)) = kept.take_if(|(_, made_at)| made_at.elapsed() >= Self::LIFETIME)
        {
            block_on(old.carry_on());
        }
        let (mut scene, made_at) = kept.unwrap_or_else(|| (block_on(make()), Instant::now()));
        if block_on(check(&mut scene)) {
            *self.0.lock().unwrap() = Some((scene, made_at));
        }
    }
}

impl Scene {
    pub async fn empty(builder: ClusterBuilder) -> Self {
        static WATCH: Once = Once::new();
        WATCH.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                let text = panic.to_string();
                if thread::current().name() == Some("minimq") && !text.contains(DELIBERATE) {
                    PANICS.lock().unwrap().push(text);
                }
                report(panic);
            }));
        });
        let (cluster, numbers) = (builder.start().await.unwrap(), Vec::new());
        let (broker, name_server, grpc, http) = (None, None, None, None);
        Self { cluster, is_patient: true, accepted: 0, numbers, broker, name_server, grpc, http }
    }

    /// With something for every kind of request to work on.
    pub async fn furnished() -> Self {
        let half = NewMessage::new("abandoned", "m").property(properties::TRANSACTION, "true");
        let builder = Cluster::builder().set("transactionCheckMax", 0).message(half);
        let mut scene = Self::empty(builder).await;
        scene.cluster.advance(Duration::from_secs(60)).unwrap();
        let search = Search::new().topic(names::ABANDONED_TRANSACTIONS_TOPIC);
        let abandoned = scene.cluster.messages(&search).unwrap().items[0].position;
        scene.numbers.push(("$ABANDONED", format!("{abandoned:016X}")));

        let mut names = ["$QUEUED", "$HALF"].into_iter();
        for request in lines("scene") {
            let answer = scene.ask(&request).await.filter(|answer| answer.is_success);
            let fields = answer.unwrap_or_else(|| panic!("{}", request.escape_ascii())).fields;
            let position = fields.get("msgId").and_then(record::position_in);
            scene.numbers.extend(position.and_then(|it| Some((names.next()?, it.to_string()))));
            scene.numbers.extend(fields.get("popTime").map(|time| ("$POPPED", time.into())));
        }
        scene.cluster.inject(Fault::new(Operation::Send, FaultKind::Busy).topic("other")).unwrap();
        scene
    }

    /// A request on each line, and then ordinary use of whatever they have left behind. Says
    /// whether any was carried out, or may yet be.
    pub async fn play(&mut self, script: &[u8]) -> bool {
        self.is_patient = false;
        let accepted_before = self.accepted;
        for line in script.split(|byte| *byte == b'\n') {
            self.ask(line).await;
        }
        if self.accepted == accepted_before {
            return false;
        }
        // A stopped broker has given up its port.
        if self.cluster.status().brokers.iter().all(|broker| broker.running) {
            self.carry_on().await;
        }
        true
    }

    /// Uses whatever the requests so far have stored, by way of every protocol.
    pub async fn carry_on(&mut self) {
        self.cluster.clear_faults();
        self.cluster.advance(Duration::from_secs(7_200)).unwrap();
        self.is_patient = false;
        for request in lines("afterwards") {
            self.ask(&request).await;
        }
        drop((self.cluster.group("g"), self.cluster.why(&Why::key("k")), self.cluster.doctor()));
    }

    /// Checks that nothing panics or hangs, and that a refusal says why. There is no answer to what
    /// is no request or is held, or if the connection is closed.
    pub async fn ask(&mut self, line: &[u8]) -> Option<Answer> {
        let mut line = str::from_utf8(line).ok()?.to_owned();
        for (name, number) in &self.numbers {
            line = line.replace(&format!("\"{name}\""), number).replace(name, number);
        }
        let request: Value = serde_json::from_str(&line).ok()?;
        let spelt = request.to_string();
        let may_wait = !self.is_patient && MAY_WAIT.iter().any(|word| spelt.contains(word));
        let outcome =
            timeout(if may_wait { A_MOMENT } else { PATIENCE }, self.send(&request)).await;

        let panics = std::mem::take(&mut *PANICS.lock().unwrap());
        assert!(panics.is_empty(), "{panics:?}, at or before {line}");
        assert!(may_wait || outcome.is_ok(), "no answer to {line}");
        let is_accepted = match &outcome {
            Ok(answer) => answer.as_ref().is_some_and(|answer| answer.is_success),
            Err(_) => true,
        };
        self.accepted += usize::from(is_accepted);
        let answer = outcome.ok()??;
        assert!(answer.is_success || !answer.remark.is_empty(), "{answer:?} to {line}");
        Some(answer)
    }

    async fn send(&mut self, request: &Value) -> Option<Answer> {
        let (what, body) = (&request[1], &request[3]);
        let head = request[2].as_object().into_iter().flatten();
        let head = head.map(|(name, value)| (name.as_str(), text(value)));
        let (kept, address) = match request[0].as_str()? {
            "broker" => (&mut self.broker, self.cluster.broker_addrs().next()?.1),
            "name_server" => (&mut self.name_server, self.cluster.namesrv_addr()),
            "grpc" => return self.send_grpc(what.as_str()?, head, body).await,
            "http" => return self.send_http(what.as_str()?, head, body).await,
            _ => return None,
        };
        let command = Command::new(what.as_i64()?.try_into().ok()?).body(text(body));
        let command = head.fold(command, |command, (name, value)| command.field(name, value));
        let client = match kept {
            Some(client) => client,
            None => kept.insert(Remoting::new(dial(address).await)),
        };
        let Some(Command { code, remark, fields, body, .. }) = client.call(command).await else {
            *kept = None;
            return None;
        };
        let is_unsupported = code == reply::REQUEST_CODE_NOT_SUPPORTED;
        Some(Answer { is_success: code == reply::SUCCESS, is_unsupported, remark, fields, body })
    }

    async fn send_grpc(
        &mut self,
        method: &str,
        headers: impl Iterator<Item = (&str, String)>,
        message: &Value,
    ) -> Option<Answer> {
        if self.grpc.is_none() {
            self.grpc = Some(Grpc::new(dial(self.cluster.grpc_addr()).await).await);
        }
        let status = self.grpc.as_mut()?.call(method, headers, message).await?;
        Some(Answer {
            is_success: status.code() == Code::Ok,
            is_unsupported: status.code() == Code::NotImplemented,
            remark: status.message,
            ..Answer::default()
        })
    }

    /// A parameter goes into the path if that has a place for it, and otherwise into the query.
    async fn send_http(
        &mut self,
        route: &str,
        parameters: impl Iterator<Item = (&str, String)>,
        body: &Value,
    ) -> Option<Answer> {
        let (method, path) = route.split_once(' ')?;
        let mut uri = format!("{path}?");
        for (name, value) in parameters {
            let value = utf8_percent_encode(&value, NON_ALPHANUMERIC).to_string();
            let place = format!("{{{name}}}");
            uri = match uri.contains(&place) {
                true => uri.replace(&place, &value),
                false => format!("{uri}{name}={value}&"),
            };
        }
        // A request that is left behind blocks its connection.
        let mut client = match self.http.take() {
            Some(client) => client,
            None => Http::new(dial(self.cluster.http_addr()).await).await,
        };
        let (status, body) = client.call(method, &uri, text(body).into()).await?;
        self.http = Some(client);
        assert!(!status.is_server_error(), "{status} {body:?} to {method} {uri}");
        let remark = match serde_json::from_slice::<Value>(&body) {
            Ok(json) => text(&json["error"]),
            // What hyper refuses never reaches a route.
            Err(_) => status.to_string(),
        };
        Some(Answer { is_success: status.is_success(), remark, body, ..Answer::default() })
    }
}
