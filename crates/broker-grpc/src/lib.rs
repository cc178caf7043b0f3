//! Serves the brokers over the RocketMQ 5 gRPC protocol, in the place of RocketMQ's proxy.
//!
//! `transport` turns a connection into calls, this file routes them, and the files in `calls`
//! check each one, pick a broker and translate. No delivery rule lives here.

mod access;
mod calls;
mod clients;
mod convert;
mod names;
mod renewals;
mod role;
mod routing;
pub mod schema;
mod status;
#[cfg(test)]
mod tests;
pub mod transport;

use std::net::SocketAddr;
use std::sync::Arc;

use minimq_broker::Brokers;
use minimq_model::{RefusalLog, wall_clock};
use minimq_net::{Account, Connection};
use tokio::sync::Notify;
use tracing::info;

use access::Needs;
use calls::{Call, answer, consume, lite, produce, route, session};
use clients::{Callers, Clients};
use schema::{Code, ReceiveMessageResponse, Status, Time};
use status::{Refusal, Result};
use transport::{Caller, Request, Response, read_one, write_all, write_one};

pub use convert::broker_of_receipt;

pub const SERVICE_PATH: &str = "/apache.rocketmq.v2.MessagingService/";
/// A header of our own, between a lone proxy and a broker.
pub const CLIENT_ADDRESS: &str = "x-minimq-client-address";

/// `apache.rocketmq.v2.MessagingService` for one cluster. Clones share their clients, so one
/// service can stand behind several ports.
#[derive(Clone)]
pub struct GrpcService {
    brokers: Brokers,
    clients: Arc<Clients>,
    refusals: Arc<RefusalLog>,
}

impl GrpcService {
    pub fn new(brokers: Brokers) -> Self {
        Self { clients: Arc::new(Clients::new(brokers.clone())), brokers, refusals: Arc::default() }
    }

    /// Serves a connection that speaks HTTP/2 until it ends. Dropping the future closes it.
    pub async fn serve(&self, connection: Connection) {
        self.serve_as(false, connection).await;
    }

    /// The same for a lone proxy's connection, whose calls name their client in [`CLIENT_ADDRESS`].
    pub async fn serve_proxy(&self, connection: Connection) {
        self.serve_as(true, connection).await;
    }

    async fn serve_as(&self, is_proxy: bool, connection: Connection) {
        let Connection { stream, peer, local, account, .. } = connection;
        let callers = Callers::new(self.clients.clone());
        let (brokers, refusals) = (self.brokers.clone(), self.refusals.clone());
        let channel = Arc::new(Channel {
            brokers,
            refusals,
            callers,
            peer,
            is_proxy,
            local,
            account,
            hang_up: Notify::new(),
        });
        tokio::select! {
            () = transport::serve(stream, &channel.account, |request| channel.clone().answer(request)) => {}
            () = channel.hang_up.notified() => {}
        }
    }
}

/// What the calls of one connection share.
struct Channel {
    brokers: Brokers,
    refusals: Arc<RefusalLog>,
    callers: Callers,
    peer: SocketAddr,
    is_proxy: bool,
    local: SocketAddr,
    account: Account,
    hang_up: Notify,
}

impl Channel {
    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let uri = request.uri().clone();
        let method = uri.path().strip_prefix(SERVICE_PATH).unwrap_or(uri.path());
        match self.dispatch(method, request).await {
            Ok(response) => response,
            Err(Refusal::Status(status)) => {
                self.note_refusal(method, status.code, &status.message);
                write_one(schema::StatusResponse { status: Some(status) })
            }
            Err(Refusal::Grpc(status)) => {
                self.note_refusal(method, status.code().into(), status.message());
                status.into_http()
            }
            Err(Refusal::Silence) => std::future::pending().await,
            Err(Refusal::HangUp) => {
                self.hang_up.notify_one();
                std::future::pending().await
            }
        }
    }

    fn note_refusal(&self, method: &str, code: i32, cause: &str) {
        let what = format_args!("call {method:?} with code {code}: {cause:?}");
        self.refusals.line(what, self.peer).inspect(|line| info!("{line}"));
    }

    async fn dispatch(&self, method: &str, request: Request) -> Result<Response> {
        let named = || request.headers().get(CLIENT_ADDRESS)?.to_str().ok()?.parse().ok();
        let peer = if self.is_proxy { named() } else { Some(self.peer) }.ok_or_else(|| {
            tonic::Status::unavailable("this port is a broker's; give the client the proxy's")
        })?;
        let caller = Caller::new(request.headers(), peer, self.local, self.account.clone());
        // A stranger is turned away before it is known as a client.
        let client =
            access::identify(&self.brokers, &caller).and_then(|_| self.callers.identify(&caller));
        let call = client.map(|client| Call { caller, client });
        Ok(match method {
            "QueryRoute" => unary(call, request, route::query_route).await?,
            "QueryAssignment" => unary(call, request, route::query_assignment).await?,
            "Telemetry" => write_all(session::telemetry(call?, request.into_body())),
            "Heartbeat" => unary(call, request, session::heartbeat).await?,
            "NotifyClientTermination" => unary(call, request, session::terminate).await?,
            "SendMessage" => unary(call, request, produce::send).await?,
            "RecallMessage" => unary(call, request, produce::recall).await?,
            "EndTransaction" => unary(call, request, produce::end_transaction).await?,
            "ReceiveMessage" => {
                let (call, request) = permitted(call, request).await?;
                match consume::receive(call, request).await {
                    Ok(responses) => write_receive(Status::ok(), responses),
                    Err(Refusal::Status(status)) => {
                        // That code is the usual end of an empty poll.
                        if status.code() != Code::MessageNotFound {
                            self.note_refusal(method, status.code, &status.message);
                        }
                        write_receive(status, std::iter::empty())
                    }
                    Err(other) => return Err(other),
                }
            }
            "AckMessage" => {
                let (call, request) = permitted(call, request).await?;
                let response = answer::ack(call, request).await?;
                let statuses = response.entries.iter().flat_map(|entry| &entry.status);
                for status in statuses.filter(|status| status.code() != Code::Ok) {
                    self.note_refusal(method, status.code, &status.message);
                }
                write_one(response)
            }
            "ChangeInvisibleDuration" => unary(call, request, answer::change_invisibility).await?,
            "ForwardMessageToDeadLetterQueue" => unary(call, request, answer::give_up).await?,
            "SyncLiteSubscription" => unary(call, request, lite::sync).await?,
            _ => Err(tonic::Status::unimplemented(format!(
                "Method {method} is unimplemented, as in RocketMQ"
            )))?,
        })
    }
}

/// The stream starts with its status and ends with the time, whatever the outcome.
fn write_receive(
    status: Status,
    messages: impl Iterator<Item = schema::Message> + Send + 'static,
) -> Response {
    let nothing = ReceiveMessageResponse::default;
    let first = ReceiveMessageResponse { status: Some(status), ..nothing() };
    let messages =
        messages.map(move |message| ReceiveMessageResponse { message: Some(message), ..nothing() });
    let delivery_timestamp = Some(Time::from_millis(wall_clock()));
    let last = ReceiveMessageResponse { delivery_timestamp, ..nothing() };
    write_all(tokio_stream::iter([first].into_iter().chain(messages).chain([last]).map(Ok)))
}

async fn unary<In, Out, F>(
    call: Result<Call>,
    request: Request,
    handler: impl FnOnce(Call, In) -> F,
) -> Result<Response>
where
    In: prost::Message + Needs + Default + 'static,
    Out: prost::Message + 'static,
    F: Future<Output = Result<Out>>,
{
    let (call, request) = permitted(call, request).await?;
    Ok(write_one(handler(call, request).await?))
}

async fn permitted<In>(call: Result<Call>, request: Request) -> Result<(Call, In)>
where
    In: prost::Message + Needs + Default + 'static,
{
    let (request, call) = (read_one(request).await?, call?);
    call.permit(&request)?;
    Ok((call, request))
}
