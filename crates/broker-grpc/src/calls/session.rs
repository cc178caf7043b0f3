//! A client's comings and goings: the Telemetry handshake, heartbeats and its goodbye.

use std::net::SocketAddr;
use std::sync::Arc;

use minimq_broker::{Broker, Error, Leniency};
use minimq_model::Name;
use tokio::sync::mpsc::{self, Sender};
use tokio_stream::wrappers::ReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tracing::warn;

use super::call::Call;
use super::{lite, settings};
use crate::clients::{Client, Told};
use crate::convert::outgoing;
use crate::names;
use crate::role::{Consumer, Role};
use crate::schema::{
    ClientType, Code, HeartbeatRequest, NotifyClientTerminationRequest, RecoverOrphanedTransaction,
    Settings, Status, StatusResponse, TelemetryCommand, UnsubscribeLite,
};
use crate::status::{Refusal, Result, refuse};
use crate::transport::Input;

const MAX_QUEUED_COMMANDS: usize = 4_096;

/// Answers each of the client's settings, and passes on the checks of its transactions.
pub fn telemetry(
    call: Call,
    commands: Input,
) -> impl Stream<Item = tonic::Result<TelemetryCommand>> {
    let (sender, receiver) = mpsc::channel(MAX_QUEUED_COMMANDS);
    let (local, decompresses) = (call.caller.local, call.offers(Leniency::PlainBodies));
    call.client.outbox.add(&sender);
    tokio::spawn(async move {
        tokio::select! {
            () = listen(&call, commands, &sender) => {}
            () = sender.closed() => {}
        }
    });
    ReceiverStream::new(receiver).map(move |told| command(told, local, decompresses))
}

async fn listen(call: &Call, mut commands: Input, answers: &Sender<Told>) {
    while let Some(command) = commands.next::<TelemetryCommand>().await.transpose() {
        let answer = match command.map(|command| command.settings) {
            Ok(None) => continue,
            Ok(Some(settings)) => handshake(call, settings).await,
            Err(failure) => return drop(answers.send(Told::Failure(failure)).await),
        };
        if answers.send(answer).await.is_err() {
            return;
        }
    }
}

async fn handshake(call: &Call, settings: Settings) -> Told {
    if let Err(Refusal::Status(status)) = call.permit(&settings) {
        warn!("gRPC client {:?} cannot start: {}", call.client.id, status.message);
        return Told::Refusal(status);
    }
    let role = match Role::of(&settings).and_then(|role| check_group(call, &role).map(|()| role)) {
        Ok(role) => Arc::new(role),
        Err(refusal) => {
            let cause = match refusal {
                Refusal::Status(status) => status.message,
                other => format!("{other:?}"),
            };
            // The SDKs keep this to their own log files, and report only a timeout.
            warn!("gRPC client {:?} cannot start: {cause}", call.client.id);
            return Told::Failure(tonic::Status::invalid_argument(cause));
        }
    };
    *call.client.role.lock() = Some(role.clone());
    // What keeps a broker from listing the client must not keep the client from starting.
    let _ = announce(&call.client, &role).await;
    Told::Settings(Box::new(match &*role {
        Role::Producer { .. } => settings::for_producer(call, settings),
        Role::Consumer(consumer) => {
            settings::for_consumer(call, settings, call.brokers().group_at_proxy(&consumer.group))
        }
    }))
}

/// A group reads lite topics or ordinary ones, never both.
fn check_group(call: &Call, role: &Role) -> Result<()> {
    let Role::Consumer(Consumer { group, subscriptions, is_lite, .. }) = role else {
        return Ok(());
    };
    need_group(call, group)?;
    match subscriptions.iter().flatten().next() {
        Some(first) if *is_lite => lite::bind(call, group, &first.topic),
        _ if !is_lite && call.brokers().group_config(group).lite_parent().is_some() => {
            refuse(Code::IllegalConsumerGroup, format!("lite group must use LITE mode: {group}"))
        }
        _ => Ok(()),
    }
}

/// Unless `autoCreateSubscriptionGroup` is off, asking creates it.
pub(super) fn need_group(call: &Call, group: &Name) -> Result<()> {
    let lacks =
        |broker: &Broker| matches!(broker.ensure_group(group), Err(Error::GroupNotFound(_)));
    let mut running = call.brokers().running().peekable();
    if running.peek().is_some() && running.all(lacks) {
        let cause = format!("group not found: {group}; create it with mqadmin updateSubGroup");
        return refuse(Code::IllegalConsumerGroup, cause);
    }
    Ok(())
}

/// Tells every running broker, even after one has refused.
async fn announce(client: &Client, role: &Role) -> Result<()> {
    let mut outcome = Ok(());
    for broker in client.brokers.running() {
        let Some(peer) = client.peer_at(broker) else { continue };
        outcome = outcome.and(broker.heartbeat(role.heartbeat(peer, client.id.clone())).await);
    }
    Ok(outcome?)
}

fn command(told: Told, local: SocketAddr, decompresses: bool) -> tonic::Result<TelemetryCommand> {
    // The Python SDK ignores a command that has no status.
    let mut command = TelemetryCommand { status: Some(Status::ok()), ..Default::default() };
    match told {
        Told::Settings(settings) => command.settings = Some(*settings),
        Told::CheckTransaction(half) => {
            command.recover_orphaned_transaction = Some(RecoverOrphanedTransaction {
                transaction_id: half.message.id().unwrap_or_default().into(),
                message: Some(outgoing::message(half, None, local, decompresses)),
            });
        }
        Told::Unsubscribed(name) => {
            command.unsubscribe_lite = Some(UnsubscribeLite { lite_topic: name.to_string() })
        }
        Told::Refusal(status) => command.status = Some(status),
        Told::Failure(status) => return Err(status),
    }
    Ok(command)
}

pub async fn heartbeat(call: Call, request: HeartbeatRequest) -> Result<StatusResponse> {
    call.need_settings(Code::UnrecognizedClientType)?;
    let known = call.client.role.lock().clone();
    let role = match (known, request.client_type()) {
        (Some(role), _) => role,
        // A producer that was given no topics opens no Telemetry stream before its first send.
        (None, ClientType::Producer | ClientType::Unspecified) => {
            Arc::new(Role::Producer { topics: Vec::new() })
        }
        (None, consumer) => Arc::new(Role::member_of(names::group(&request.group)?, consumer)?),
    };
    if let Role::Consumer(consumer) = &*role {
        need_group(&call, &consumer.group)?;
    }
    announce(&call.client, &role).await?;
    Ok(StatusResponse::ok())
}

pub async fn terminate(call: Call, _: NotifyClientTerminationRequest) -> Result<StatusResponse> {
    call.need_settings(Code::UnrecognizedClientType)?;
    call.client.say_goodbye();
    Ok(StatusResponse::ok())
}
