//! The requests of one connection that are waiting for something.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use crate::code::reply;
use crate::{Command, Reply};

/// A client holds one poll for each queue that it reads.
const MAX_HELD_REQUESTS: usize = 50_000;
/// What the held requests of one connection may have brought with them.
const MAX_HELD_BYTES: usize = 64 * 1024 * 1024;
/// What a handler keeps while it waits, as measured for a pull.
const HANDLER_BYTES: usize = 3 * 1024;

pub struct Held<F> {
    requests: FuturesUnordered<Request<F>>,
    bytes: usize,
}

impl<F: Future<Output = Reply> + Unpin> Held<F> {
    pub fn new() -> Self {
        Self { requests: FuturesUnordered::new(), bytes: 0 }
    }

    pub fn memory(&self) -> usize {
        self.bytes + self.requests.len() * HANDLER_BYTES
    }

    /// Starts a request, and gives its reply if one is due at once.
    pub fn admit(&mut self, command: Command, start: impl Fn(Command) -> F) -> Option<Command> {
        let (opaque, is_one_way) = (command.opaque, command.is_one_way());
        let bytes = command.body.len() + command.fields.all_text().len() + command.remark.len();
        // Refused before it starts, so that it changes nothing.
        if self.requests.len() >= MAX_HELD_REQUESTS || self.bytes + bytes > MAX_HELD_BYTES {
            let remark = format!(
                "a connection may have {MAX_HELD_REQUESTS} requests waiting, with \
                 {MAX_HELD_BYTES} bytes in all; try again later"
            );
            let reply = Reply::new(reply::SYSTEM_BUSY).remark(remark);
            return (!is_one_way).then(|| reply.into_command(opaque));
        }
        let mut request = Request { handling: start(command), opaque, is_one_way, bytes };
        if let Some(finished) = (&mut request).now_or_never() {
            return finished.reply;
        }
        self.bytes += bytes;
        self.requests.push(request);
        None
    }

    /// The next reply that falls due, or `None` if nothing is held.
    pub async fn next_reply(&mut self) -> Option<Command> {
        loop {
            let finished = self.requests.next().await?;
            self.bytes -= finished.bytes;
            if finished.reply.is_some() {
                return finished.reply;
            }
        }
    }

    /// Drops the requests that wanted a reply, and runs the others to their end.
    pub async fn finish_one_way(self) {
        let one_way = self.requests.into_iter().filter(|request| request.is_one_way);
        one_way.collect::<FuturesUnordered<_>>().count().await;
    }
}

struct Request<F> {
    handling: F,
    opaque: i32,
    is_one_way: bool,
    bytes: usize,
}

struct Finished {
    reply: Option<Command>,
    bytes: usize,
}

impl<F: Future<Output = Reply> + Unpin> Future for Request<F> {
    type Output = Finished;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Finished> {
        self.handling.poll_unpin(context).map(|reply| Finished {
            reply: (!self.is_one_way && reply.code != Reply::WITHHELD)
                .then(|| reply.into_command(self.opaque)),
            bytes: self.bytes,
        })
    }
}
