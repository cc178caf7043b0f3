//! One client's gRPC connections to the brokers.

use std::collections::HashMap;
use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper::header::{CONTENT_LENGTH, HeaderValue};
use hyper::{HeaderMap, Method, Uri};
use hyper_util::rt::{TokioExecutor, TokioIo};
use minimq_broker_grpc::CLIENT_ADDRESS;
use minimq_broker_grpc::transport::{Input, Request, Response, check_status};
use minimq_model::Name;
use minimq_net::Account;
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_stream::{Stream, StreamExt};
use tonic::Status;
use tonic::body::Body;
use tonic::codec::{BufferSettings, EncodeBody};
use tonic_prost::ProstEncoder;

use crate::Directory;

const CONNECT_PATIENCE: Duration = Duration::from_secs(3);

pub struct Upstream {
    directory: Arc<Directory>,
    client: SocketAddr,
    account: Account,
    brokers: Mutex<HashMap<Name, SendRequest<Body>>>,
}

/// A client's call, to be made again to brokers. Its headers carry the client's id and signature.
pub struct Call {
    upstream: Arc<Upstream>,
    uri: Uri,
    headers: HeaderMap,
}

impl Upstream {
    pub fn new(directory: Arc<Directory>, client: SocketAddr, account: Account) -> Self {
        Self { directory, client, account, brokers: Mutex::default() }
    }

    pub fn call(self: &Arc<Self>, request: &Request) -> Call {
        let mut headers = request.headers().clone();
        headers.remove(CONTENT_LENGTH);
        if let Ok(address) = HeaderValue::try_from(self.client.to_string()) {
            headers.insert(CLIENT_ADDRESS, address);
        }
        Call { upstream: self.clone(), uri: request.uri().clone(), headers }
    }

    async fn connect(
        &self,
        broker: &Name,
    ) -> Result<SendRequest<Body>, Box<dyn Error + Send + Sync>> {
        let mut brokers = self.brokers.lock().await;
        if let Some(open) = brokers.get(broker).filter(|connection| !connection.is_closed()) {
            return Ok(open.clone());
        }
        let address = self.directory.address(broker).await?;
        let stream = tokio::time::timeout(CONNECT_PATIENCE, TcpStream::connect(&address)).await?;
        let stream = stream.map_err(|cause| format!("{address}: {cause}"))?;
        stream.set_nodelay(true)?;
        let (sender, driver) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
        tokio::spawn(driver);
        brokers.insert(broker.clone(), sender.clone());
        Ok(sender)
    }
}

impl Call {
    /// The broker's response goes to the client as it comes.
    pub async fn pass_to(
        &self,
        broker: &Name,
        request: impl prost::Message + 'static,
    ) -> tonic::Result<Response> {
        Ok(self.send(broker, tokio_stream::once(request)).await?.map(Body::new))
    }

    pub async fn ask<In, Out>(&self, broker: &Name, request: In) -> tonic::Result<Out>
    where
        In: prost::Message + 'static,
        Out: prost::Message + Default,
    {
        let mut answers = self.open(broker, tokio_stream::once(request)).await?;
        let answer = answers.next().await?;
        answers.skip_rest().await;
        answer.ok_or_else(|| Status::internal(format!("{broker} sent no answer")))
    }

    pub async fn open(
        &self,
        broker: &Name,
        requests: impl Stream<Item = impl prost::Message + 'static> + Send + 'static,
    ) -> tonic::Result<Input> {
        let response = self.send(broker, requests).await?;
        check_status(response.headers())?;
        Ok(Input::new(response.into_body(), self.upstream.account.charge(0)))
    }

    async fn send(
        &self,
        broker: &Name,
        requests: impl Stream<Item = impl prost::Message + 'static> + Send + 'static,
    ) -> tonic::Result<hyper::Response<Incoming>> {
        let encoder = ProstEncoder::new(BufferSettings::default());
        let mut request = hyper::Request::new(Body::new(EncodeBody::new_client(
            encoder,
            requests.map(Ok),
            None,
            None,
        )));
        (*request.method_mut(), *request.uri_mut()) = (Method::POST, self.uri.clone());
        *request.headers_mut() = self.headers.clone();
        let sent = async { Ok(self.upstream.connect(broker).await?.send_request(request).await?) };
        sent.await.map_err(|cause: Box<dyn Error + Send + Sync>| {
            Status::unavailable(format!(
                "the proxy cannot reach {broker}, which must be a minimq mqbroker: {cause}"
            ))
        })
    }
}
