//! The floor: what a server costs that does nothing but read each frame and answer it.

use minimq_remoting::{Command, Connection, Handler, Refusal, Reply};
use tokio::net::TcpListener;

use crate::Result;

struct Floor;

impl Handler for Floor {
    async fn handle(&self, _: &Connection, _: Command) -> std::result::Result<Reply, Refusal> {
        Ok(Reply::ok())
    }
}

pub async fn serve() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", serde_json::json!({ "address": listener.local_addr()? }));
    loop {
        let (stream, peer) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(minimq_remoting::serve(stream, peer, &Floor));
    }
}
