//! Remoting clients that take the proxy for their name server, and so for every broker.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use minimq_admin::Error;
use minimq_model::Name;
use minimq_net::Charge;
use minimq_remoting::code::reply;
use minimq_remoting::code::request::*;
use minimq_remoting::{Client, Command, Connection, Handler, Refusal, Reply, json};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::Proxy;

const CONNECT_PATIENCE: Duration = Duration::from_secs(3);
/// Longer than any client holds a poll.
const REPLY_PATIENCE: Duration = Duration::from_secs(300);

type Answer = Result<Reply, Refusal>;

pub async fn serve(proxy: &Proxy, connection: minimq_net::Connection) {
    let session =
        Session { proxy, brokers: Mutex::default(), charge: connection.account.charge(0) };
    minimq_remoting::serve(connection.stream, connection.peer, &session).await;
}

struct Session<'a> {
    proxy: &'a Proxy,
    brokers: Mutex<HashMap<Name, Arc<Client>>>,
    charge: Charge,
}

impl Handler for Session<'_> {
    /// Serves the requests that RocketMQ's proxy does, and so no admin tool.
    async fn handle(&self, client: &Connection, request: Command) -> Answer {
        let named = |field| {
            let missing =
                Refusal::new(reply::VERSION_NOT_SUPPORTED, "Request doesn't have field bname");
            request.fields.get(field).map(Name::from).ok_or(missing)
        };
        let broker = match request.code {
            GET_ROUTEINFO_BY_TOPIC => return self.route(request).await,
            HEART_BEAT | UNREGISTER_CLIENT | CHECK_CLIENT_CONFIG => {
                return self.tell_all(client, request).await;
            }
            SEND_MESSAGE_V2 | SEND_BATCH_MESSAGE => named("n")?,
            SEND_MESSAGE
            | CONSUMER_SEND_MSG_BACK
            | END_TRANSACTION
            | RECALL_MESSAGE
            | PULL_MESSAGE
            | LITE_PULL_MESSAGE
            | POP_MESSAGE
            | ACK_MESSAGE
            | CHANGE_MESSAGE_INVISIBLETIME
            | QUERY_CONSUMER_OFFSET
            | UPDATE_CONSUMER_OFFSET
            | GET_MIN_OFFSET
            | GET_MAX_OFFSET
            | SEARCH_OFFSET_BY_TIMESTAMP => named("bname")?,
            LOCK_BATCH_MQ | UNLOCK_BATCH_MQ => {
                match request.json::<Value>()?["mqSet"][0]["brokerName"].as_str() {
                    Some(name) => name.into(),
                    None => self.any_broker().await?,
                }
            }
            GET_CONSUMER_LIST_BY_GROUP | GET_CONSUMER_CONNECTION_LIST => self.any_broker().await?,
            code => {
                return Err(Refusal::unsupported(
                    code,
                    "RocketMQ's proxy does not serve it either",
                ));
            }
        };
        self.forward(client, broker, request).await
    }

    fn keeps(&self, bytes: usize) {
        self.charge.set(bytes);
    }
}

impl Session<'_> {
    async fn route(&self, request: Command) -> Answer {
        let answer = self.proxy.directory.name_server.call_name_server(request).await;
        let answer = answer.map_err(|error| match error {
            Error::Refused { code, remark, .. } => Refusal::new(code, remark),
            other => failure(other),
        })?;
        let mut route: Value = json::from_slice(&answer.body).map_err(failure)?;
        let brokers =
            route.get_mut("brokerDatas").and_then(Value::as_array_mut).into_iter().flatten();
        let addresses = brokers.filter_map(|broker| broker.get_mut("brokerAddrs")?.as_object_mut());
        for address in addresses.flat_map(|by_id| by_id.values_mut()) {
            *address = (*self.proxy.remoting_address).into();
        }
        Ok(answer.json(&route))
    }

    /// Every broker hears every heartbeat, so any knows a group's members.
    async fn any_broker(&self) -> Result<Name, Refusal> {
        Ok(self.proxy.directory.refresh().await.map_err(failure)?.swap_remove(0))
    }

    async fn tell_all(&self, client: &Connection, request: Command) -> Answer {
        // Without the brokers' fields, which would invite heartbeats that only one can follow.
        let mut outcome = Ok(Reply::ok());
        for broker in self.proxy.directory.refresh().await.map_err(failure)? {
            let answer = self.forward(client, broker, request.clone()).await;
            if !answer.as_ref().is_ok_and(|answer| answer.code == reply::SUCCESS) {
                outcome = answer;
            }
        }
        outcome
    }

    async fn forward(&self, client: &Connection, broker: Name, request: Command) -> Answer {
        let broker = self.connect(client, broker).await?;
        pass_on(&broker, Command { flag: request.flag | Command::PROXIED_FLAG, ..request }).await
    }

    async fn connect(&self, client: &Connection, broker: Name) -> Result<Arc<Client>, Refusal> {
        let mut brokers = self.brokers.lock().await;
        if let Some(open) = brokers.get(&broker) {
            return Ok(open.clone());
        }
        let address = self.proxy.directory.address(&broker).await.map_err(failure)?;
        let opened =
            Client::connect_with(&address, CONNECT_PATIENCE, WayBack(client.clone())).await;
        let opened = opened.map_err(|cause| {
            failure(format!("the proxy cannot reach {broker} at {address}: {cause}"))
        })?;
        Ok(brokers.entry(broker).or_insert(Arc::new(opened)).clone())
    }
}

/// Hands a broker's own requests, such as the check of a transaction, to the client.
struct WayBack(Connection);

impl Handler for WayBack {
    async fn handle(&self, _: &Connection, request: Command) -> Answer {
        pass_on(&self.0, request).await
    }

    /// The broker has forgotten the client, which sends a heartbeat once it has reconnected.
    fn closed(&self, _: &Connection) {
        self.0.close();
    }
}

async fn pass_on(to: &Connection, request: Command) -> Answer {
    match request.is_one_way() {
        true => to.notify(request).map(|()| Reply::ok()).map_err(failure),
        false => to.call(request, REPLY_PATIENCE).await.map_err(failure),
    }
}

fn failure(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(reply::SYSTEM_ERROR, cause)
}
