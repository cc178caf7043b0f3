//! Which brokers get a gRPC call, and how their answers are joined.

mod telemetry;
mod upstream;

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use minimq_broker::queue_of_message_group;
use minimq_broker_grpc::schema::*;
use minimq_broker_grpc::transport::{self, Request, Response, read_one, write_all, write_one};
use minimq_broker_grpc::{SERVICE_PATH, broker_of_receipt};
use minimq_model::{Name, wall_clock};
use minimq_net::Connection;
use parking_lot::Mutex;

use crate::Directory;
use upstream::{Call, Upstream};

pub async fn serve(directory: Arc<Directory>, connection: Connection) {
    let Connection { stream, peer, account, .. } = connection;
    let upstream = Arc::new(Upstream::new(directory.clone(), peer, account.clone()));
    let channel = Arc::new(Channel { directory, upstream, writers: Mutex::default() });
    let answer = |request| {
        let channel = channel.clone();
        async move { channel.answer(request).await.unwrap_or_else(tonic::Status::into_http) }
    };
    transport::serve(stream, &account, answer).await;
}

/// What the calls of one client connection share.
struct Channel {
    directory: Arc<Directory>,
    upstream: Arc<Upstream>,
    /// For each topic with a route: the broker of each writable queue, and whose turn it is.
    writers: Mutex<HashMap<String, (Vec<Name>, u64)>>,
}

impl Channel {
    async fn answer(&self, request: Request) -> tonic::Result<Response> {
        let call = self.upstream.call(&request);
        let uri = request.uri().clone();
        match uri.path().strip_prefix(SERVICE_PATH).unwrap_or_default() {
            "Telemetry" => {
                Ok(write_all(telemetry::relay(call, self.directory.clone(), request.into_body())))
            }
            "QueryRoute" => {
                let request: QueryRouteRequest = read_one(request).await?;
                let answers = call.ask_each(&self.hosts(&request.topic).await?, &request).await;
                joined(
                    answers,
                    |answer: &QueryRouteResponse| &answer.status,
                    |sum, answer| sum.message_queues.extend(answer.message_queues),
                )
            }
            "QueryAssignment" => {
                let request: QueryAssignmentRequest = read_one(request).await?;
                let answers = call.ask_each(&self.hosts(&request.topic).await?, &request).await;
                joined(
                    answers,
                    |answer: &QueryAssignmentResponse| &answer.status,
                    |sum, answer| sum.assignments.extend(answer.assignments),
                )
            }
            "SendMessage" => {
                let request: SendMessageRequest = read_one(request).await?;
                call.pass_to(&self.writer(&request).await?, request).await
            }
            "ReceiveMessage" => {
                let request: ReceiveMessageRequest = read_one(request).await?;
                let broker = request.message_queue.as_ref().and_then(|queue| queue.broker.as_ref());
                call.pass_to(
                    &self.or_any(broker.map(|broker| (*broker.name).into())).await?,
                    request,
                )
                .await
            }
            "AckMessage" => self.ack(&call, read_one(request).await?).await,
            "ChangeInvisibleDuration" => {
                let request: ChangeInvisibleDurationRequest = read_one(request).await?;
                call.pass_to(&self.issuer(&request.receipt_handle).await?, request).await
            }
            "ForwardMessageToDeadLetterQueue" => {
                let request: ForwardMessageToDeadLetterQueueRequest = read_one(request).await?;
                call.pass_to(&self.issuer(&request.receipt_handle).await?, request).await
            }
            "RecallMessage" => {
                let request: RecallMessageRequest = read_one(request).await?;
                let answers = call.ask_each(&self.all().await?, &request).await;
                joined(answers, |answer: &RecallMessageResponse| &answer.status, |_, _| ())
            }
            // Only the broker with the half message finds the transaction.
            "EndTransaction" => self.tell_all::<EndTransactionRequest>(&call, request).await,
            "Heartbeat" => self.tell_all::<HeartbeatRequest>(&call, request).await,
            "SyncLiteSubscription" => {
                self.tell_all::<SyncLiteSubscriptionRequest>(&call, request).await
            }
            "NotifyClientTermination" => {
                self.tell_all::<NotifyClientTerminationRequest>(&call, request).await
            }
            // For the broker's refusal.
            _ => call.pass_to(&self.or_any(None).await?, read_one::<()>(request).await?).await,
        }
    }

    async fn all(&self) -> tonic::Result<Vec<Name>> {
        self.directory.refresh().await.map_err(tonic::Status::unavailable)
    }

    /// Any broker can refuse a request that names none, in RocketMQ's words.
    async fn or_any(&self, named: Option<Name>) -> tonic::Result<Name> {
        match named.filter(|name| !name.is_empty()) {
            Some(name) => Ok(name),
            None => Ok(self.all().await?.swap_remove(0)),
        }
    }

    async fn issuer(&self, receipt_handle: &str) -> tonic::Result<Name> {
        self.or_any(broker_of_receipt(receipt_handle)).await
    }

    /// For a topic with no route these are all brokers, each of which creates it or refuses.
    async fn hosts(&self, topic: &Option<Resource>) -> tonic::Result<Vec<Name>> {
        let (all, topic) = (self.all().await?, name(topic));
        let Ok((hosts, writers)) = self.directory.hosts(topic).await else { return Ok(all) };
        let mut known = self.writers.lock();
        known.entry(topic.into()).or_insert((Vec::new(), wall_clock().unsigned_abs())).0 = writers;
        Ok(hosts)
    }

    /// Brokers take turns by their number of queues. A message group or a lite topic stays with one.
    async fn writer(&self, request: &SendMessageRequest) -> tonic::Result<Name> {
        let Some(first) = request.messages.first() else { return self.or_any(None).await };
        let system = first.system_properties.as_ref();
        let group = system
            .and_then(|system| system.lite_topic.as_deref().or(system.message_group.as_deref()));
        let choose = || {
            let mut known = self.writers.lock();
            let (writers, turn) =
                known.get_mut(name(&first.topic)).filter(|writers| !writers.0.is_empty())?;
            *turn += 1;
            let count = writers.len() as u64;
            writers
                .get(group.map_or(*turn % count, |name| queue_of_message_group(name, count))
                    as usize)
                .cloned()
        };
        if let Some(chosen) = choose() {
            return Ok(chosen);
        }
        let hosts = self.hosts(&first.topic).await?;
        self.or_any(choose().or(hosts.into_iter().next())).await
    }

    async fn ack(&self, call: &Call, request: AckMessageRequest) -> tonic::Result<Response> {
        let issuer = |entry: &AckMessageEntry| broker_of_receipt(&entry.receipt_handle);
        let mut answers = Vec::new();
        for entries in request.entries.chunk_by(|one, other| issuer(one) == issuer(other)) {
            let broker = self.or_any(entries.first().and_then(issuer)).await?;
            let (group, topic) = (request.group.clone(), request.topic.clone());
            let part = AckMessageRequest { group, topic, entries: entries.into() };
            answers.push(call.ask::<_, AckMessageResponse>(&broker, part).await?);
        }
        let sum = answers.into_iter().reduce(|mut sum, part| {
            if sum.status.as_ref().map(|status| status.code)
                != part.status.map(|status| status.code)
            {
                sum.status = Some(Status::new(Code::MultipleResults, "MULTIPLE_RESULTS"));
            }
            sum.entries.extend(part.entries);
            sum
        });
        match sum {
            Some(sum) => Ok(write_one(sum)),
            None => call.pass_to(&self.or_any(None).await?, request).await,
        }
    }

    async fn tell_all<T>(&self, call: &Call, request: Request) -> tonic::Result<Response>
    where
        T: prost::Message + Clone + Default + 'static,
    {
        let request: T = read_one(request).await?;
        let answers = call.ask_each(&self.all().await?, &request).await;
        joined(answers, |answer: &StatusResponse| &answer.status, |_, _| ())
    }
}

impl Call {
    async fn ask_each<In, Out>(&self, brokers: &[Name], request: &In) -> Vec<tonic::Result<Out>>
    where
        In: prost::Message + Clone + 'static,
        Out: prost::Message + Default,
    {
        join_all(brokers.iter().map(|broker| self.ask(broker, request.clone()))).await
    }
}

/// The successful answers as one, or else the first failure.
fn joined<T: prost::Message + 'static>(
    answers: Vec<tonic::Result<T>>,
    status: fn(&T) -> &Option<Status>,
    add: fn(&mut T, T),
) -> tonic::Result<Response> {
    let is_ok =
        |answer: &T| status(answer).as_ref().is_some_and(|status| status.code() == Code::Ok);
    let (good, bad): (Vec<_>, Vec<_>) =
        answers.into_iter().partition(|answer| answer.as_ref().is_ok_and(is_ok));
    let sum = good.into_iter().flatten().reduce(|mut sum, answer| {
        add(&mut sum, answer);
        sum
    });
    let answer = sum.map(Ok).or(bad.into_iter().next());
    answer.unwrap_or(Err(tonic::Status::unavailable("the route names no broker"))).map(write_one)
}

fn name(topic: &Option<Resource>) -> &str {
    topic.as_ref().map_or("", |topic| &topic.name)
}
