//! The floor: what a server costs that does nothing but read each frame and answer it.

use std::sync::Arc;

use minimq_remoting::code::request;
use minimq_remoting::{Command, Connection, Handler, Refusal, Reply};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::Result;

struct Floor {
    /// Of every topic, for real clients.
    route: Value,
}

impl Handler for Floor {
    async fn handle(&self, _: &Connection, asked: Command) -> std::result::Result<Reply, Refusal> {
        Ok(match asked.code {
            request::GET_ROUTEINFO_BY_TOPIC => Reply::ok().json(&self.route),
            _ => Reply::ok(),
        })
    }
}

pub async fn serve() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let route = json!({
        "brokerDatas": [{ "brokerName": "floor", "brokerAddrs": { "0": address } }],
        "queueDatas": [{ "brokerName": "floor", "perm": 6, "readQueueNums": 4, "writeQueueNums": 4 }],
    });
    let floor = Arc::new(Floor { route });
    println!("{}", json!({ "address": address }));
    loop {
        let (stream, peer) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let floor = floor.clone();
        tokio::spawn(async move { minimq_remoting::serve(stream, peer, &*floor).await });
    }
}
