//! Runs one connection: reads requests, has them handled, and writes the replies.
//!
//! A request is first polled where it is read, so requests that need not wait keep their order. One
//! that waits is held, and answered whenever it is ready. All replies that are ready share a write.

mod buffers;
mod held;

use std::io;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use minimq_model::RefusalLog;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::code::reply;
use crate::{Command, Connection, Refusal, Reply};
use buffers::{Input, Output};
use held::Held;

/// How long one-way requests may go on after their connection has closed.
const ONE_WAY_GRACE: Duration = Duration::from_secs(3);

/// After so many requests the other connections get a turn. A reply counts as one for each 4 KiB.
const REQUESTS_PER_TURN: usize = 256;

/// Answers the requests of a connection.
pub trait Handler: Sync {
    /// The future is dropped if the connection closes first. A one-way request's answer is
    /// discarded.
    fn handle(
        &self,
        connection: &Connection,
        request: Command,
    ) -> impl Future<Output = Result<Reply, Refusal>> + Send;

    /// Told, before each wait, how much memory the connection's requests and replies take.
    fn keeps(&self, _bytes: usize) {}

    /// Where its refusals are noted.
    fn refusals(&self) -> Option<&RefusalLog> {
        None
    }

    /// Called once for each connection, after its last request.
    fn closed(&self, _connection: &Connection) {}
}

/// Serves `stream` until either end hangs up, a frame is malformed, or the future is dropped.
pub async fn serve(stream: impl AsyncRead + AsyncWrite, peer: SocketAddr, handler: &impl Handler) {
    run(stream, Connection::new(peer), handler).await;
}

pub(crate) async fn run(
    stream: impl AsyncRead + AsyncWrite,
    connection: Connection,
    handler: &impl Handler,
) {
    let connection = &connection;
    let _closing = Closing { connection, handler };
    let mut held = Held::new();
    let start = |request| Box::pin(answer(handler, connection, request));

    if let Err(error) = exchange(stream, connection, handler, &mut held, start).await {
        let peer = connection.peer();
        match error.kind() {
            io::ErrorKind::InvalidData => {
                tracing::warn!("closed the connection with {peer}: {error}");
            }
            _ => tracing::debug!("lost the connection with {peer}: {error}"),
        }
    }
    connection.close();

    // Whoever sends one-way may hang up straight afterwards, and still expects the effect.
    let _ = tokio::time::timeout(ONE_WAY_GRACE, held.finish_one_way()).await;
}

async fn exchange<F: Future<Output = Reply> + Unpin>(
    stream: impl AsyncRead + AsyncWrite,
    connection: &Connection,
    handler: &impl Handler,
    held: &mut Held<F>,
    start: impl Fn(Command) -> F,
) -> io::Result<()> {
    let (reader, writer) = tokio::io::split(stream);
    let (mut input, mut output) = (Input::new(reader), Output::new(writer));
    let mut closed = pin!(connection.closed());
    let mut requests = 0;
    loop {
        while output.has_room()
            && requests < REQUESTS_PER_TURN
            && let Some(command) = input.next_command()?
        {
            requests += 1;
            if command.is_reply() {
                connection.deliver(command);
            } else if let Some(reply) = held.admit(command, &start) {
                output.push_reply(reply)?;
            }
        }
        push_ready_replies(held, &mut output)?;
        requests += output.take_pushed() / 4096;
        if requests >= REQUESTS_PER_TURN {
            requests = 0;
            handler.keeps(input.memory() + output.memory() + held.memory());
            output.write().now_or_never().transpose()?;
            tokio::task::yield_now().await;
            continue;
        }
        // Nothing is done for a peer that does not read: it is not read from, and its held requests
        // rest. So a handler must not wait while it has something that others need.
        let has_room = output.has_room();
        input.make_room();
        handler.keeps(input.memory() + output.memory() + held.memory());
        tokio::select! {
            bytes = input.read(), if has_room => if bytes? == 0 {
                return Ok(());
            },
            written = output.write(), if output.is_pending() => written?,
            Some(reply) = held.next_reply(), if has_room => output.push_reply(reply)?,
            frames = connection.take_unsent(), if has_room => {
                // A handler may end a held request so that its reply gets there first.
                push_ready_replies(held, &mut output)?;
                output.push_frames(&frames);
            }
            () = &mut closed => return Ok(()),
        }
    }
}

fn push_ready_replies<F: Future<Output = Reply> + Unpin>(
    held: &mut Held<F>,
    output: &mut Output<impl AsyncWrite>,
) -> io::Result<()> {
    while output.has_room()
        && let Some(reply) = held.next_reply().now_or_never().flatten()
    {
        output.push_reply(reply)?;
    }
    Ok(())
}

async fn answer(handler: &impl Handler, connection: &Connection, request: Command) -> Reply {
    let code = request.code;
    let handling = pin!(async { handler.handle(connection, request).await });
    match AssertUnwindSafe(handling).catch_unwind().await {
        Ok(Ok(reply)) => reply,
        Ok(Err(refusal)) => {
            let Refusal { code: answer, remark, .. } = &refusal;
            let what = format_args!("request {code} with code {answer}: {remark:?}");
            if let Some(line) =
                handler.refusals().and_then(|refusals| refusals.line(what, connection.peer()))
            {
                tracing::info!("{line}");
            }
            refusal.into()
        }
        Err(_) => {
            let remark = format!("request {code} ran into a bug in minimq; its log has the place");
            Refusal::new(reply::SYSTEM_ERROR, remark).into()
        }
    }
}

/// Reports the end of a connection, even when the future that runs it is dropped.
struct Closing<'a, H: Handler> {
    connection: &'a Connection,
    handler: &'a H,
}

impl<H: Handler> Drop for Closing<'_, H> {
    fn drop(&mut self) {
        self.connection.close();
        self.handler.closed(self.connection);
    }
}
