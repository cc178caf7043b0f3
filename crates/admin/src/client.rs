//! Signed requests, over one connection to each server.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minimq_remoting::code::{reply, request};
use minimq_remoting::{Client, Command, Reply, json};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use crate::{ClusterInfo, Route};

const CONNECT_PATIENCE: Duration = Duration::from_secs(3);
const REPLY_PATIENCE: Duration = Duration::from_secs(60);

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no name server is given; name one with -n or NAMESRV_ADDR")]
    NoNameServer,
    #[error("cannot reach {address}: {cause}")]
    Unreachable { address: String, cause: String },
    /// Scripts search for RocketMQ's `CODE:` and `DESC:`.
    #[error("{address} answered CODE: {code}  DESC: {remark}")]
    Refused { address: String, code: i32, remark: String },
    #[error("cannot read the answer: {0}")]
    Unreadable(String),
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub(crate) fn unreadable(cause: impl ToString) -> Self {
        Self::Unreadable(cause.to_string())
    }
}

#[derive(Clone)]
pub struct Keys {
    pub access_key: String,
    pub secret_key: String,
}

pub struct Admin {
    name_servers: Vec<String>,
    keys: Option<Keys>,
    connections: Mutex<HashMap<String, Arc<Client>>>,
}

impl Admin {
    /// `name_servers` are joined by semicolons.
    pub fn new(name_servers: &str, keys: Option<Keys>) -> Self {
        let all = name_servers.split(';').map(str::trim).filter(|part| !part.is_empty());
        Self { name_servers: all.map(String::from).collect(), keys, connections: Mutex::default() }
    }

    pub fn name_servers(&self) -> &[String] {
        &self.name_servers
    }

    /// The reply, whatever its code.
    pub async fn exchange(&self, address: &str, request: Command) -> Result<Reply> {
        let unreachable = |cause| Error::Unreachable { address: address.into(), cause };
        let client = self.connect(address).await.map_err(|error| unreachable(error.to_string()))?;
        let reply = client.call(self.signed(request), REPLY_PATIENCE).await;
        reply.map_err(|cause| unreachable(cause.to_string()))
    }

    pub async fn call(&self, address: &str, request: Command) -> Result<Reply> {
        match self.exchange(address, request).await? {
            answer @ Reply { code: reply::SUCCESS, .. } => Ok(answer),
            Reply { code, remark, .. } => {
                Err(Error::Refused { address: address.into(), code, remark })
            }
        }
    }

    pub async fn ask<T: DeserializeOwned>(&self, address: &str, request: Command) -> Result<T> {
        decode(&self.call(address, request).await?)
    }

    /// Calls the first one that can be reached.
    pub async fn call_name_server(&self, request: Command) -> Result<Reply> {
        let mut outcome = Err(Error::NoNameServer);
        for address in &self.name_servers {
            outcome = self.call(address, request.clone()).await;
            if !matches!(outcome, Err(Error::Unreachable { .. })) {
                break;
            }
        }
        outcome
    }

    pub async fn cluster_info(&self) -> Result<ClusterInfo> {
        decode(&self.call_name_server(Command::new(request::GET_BROKER_CLUSTER_INFO)).await?)
    }

    pub async fn route(&self, topic: &str) -> Result<Route> {
        let request = Command::new(request::GET_ROUTEINFO_BY_TOPIC).field("topic", topic);
        decode(&self.call_name_server(request).await?)
    }

    async fn connect(&self, address: &str) -> std::io::Result<Arc<Client>> {
        let open = self
            .connections
            .lock()
            .get(address)
            .filter(|connection| !connection.is_closed())
            .cloned();
        if let Some(client) = open {
            return Ok(client);
        }
        let client = Arc::new(Client::connect(address, CONNECT_PATIENCE).await?);
        self.connections.lock().insert(address.into(), client.clone());
        Ok(client)
    }

    /// The signature covers the fields' values, in the order of their names, and the body.
    fn signed(&self, request: Command) -> Command {
        let Some(Keys { access_key, secret_key }) = &self.keys else { return request };
        let request = request.field("AccessKey", access_key);
        let fields: BTreeMap<_, _> = request.fields.iter().collect();
        let parts = fields.into_values().map(str::as_bytes).chain([&request.body[..]]);
        let signature = minimq_acl::sign(secret_key, &parts.collect::<Vec<_>>().concat());
        request.field("Signature", BASE64_STANDARD.encode(signature))
    }
}

pub(crate) fn decode<T: DeserializeOwned>(answer: &Reply) -> Result<T> {
    json::from_slice(&answer.body).map_err(Error::unreadable)
}
