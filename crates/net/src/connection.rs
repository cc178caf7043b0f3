//! Finds out what a new connection speaks.

use std::net::SocketAddr;
use std::time::Duration;
use std::{fmt, io};

use socket2::SockRef;
use tokio::io::AsyncBufReadExt;
use tokio::net::TcpStream;
use tokio_util::either::Either;
use tracing::{debug, warn};

use crate::{Account, Tls};

/// Plain TCP is the bare socket, with no buffer in between. TLS holds written bytes back until it
/// is flushed.
pub type Stream = Either<TcpStream, Box<tokio_rustls::server::TlsStream<TcpStream>>>;

/// The Java client connects to every name server that it knows, and may say nothing until it needs
/// one. RocketMQ, too, closes a connection after this much silence.
const SILENCE_LIMIT: Duration = Duration::from_secs(120);

/// Linux would let it grow to 4 MiB for a client that stops reading. Some hundred of those use up
/// what the system allows all sockets together, and it then drops the packets of every other client.
const SEND_BUFFER_BYTES: usize = 256 * 1024;

const TLS_HANDSHAKE: u8 = 0x16;
const HTTP2_PREFACE: &[u8] = b"PRI ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Remoting,
    /// What gRPC runs on.
    Http2,
    Http1,
}

impl Protocol {
    /// A Remoting frame starts with its length, whose first byte is never a letter in a legal one.
    /// Anything unknown counts as Remoting, whose decoder says what is wrong with it.
    fn of(first_bytes: &[u8]) -> Self {
        if !first_bytes.first().is_some_and(u8::is_ascii_uppercase) {
            Self::Remoting
        } else if first_bytes.iter().zip(HTTP2_PREFACE).all(|(seen, wanted)| seen == wanted) {
            Self::Http2
        } else {
            Self::Http1
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Remoting => "Remoting",
            Self::Http2 => "gRPC (HTTP/2)",
            Self::Http1 => "HTTP/1",
        })
    }
}

/// An accepted connection, with none of its protocol's bytes consumed.
#[derive(Debug)]
pub struct Connection {
    pub stream: Stream,
    pub protocol: Protocol,
    /// The address that the client reached, which is a concrete one even on a wildcard listener.
    pub local: SocketAddr,
    pub peer: SocketAddr,
    /// Where to count what is kept in memory for this client.
    pub account: Account,
}

impl Connection {
    /// Gives nothing for a client that leaves, fails its handshake or never speaks.
    pub(crate) async fn open(socket: TcpStream, tls: &Tls, account: Account) -> Option<Self> {
        let local = canonical(socket.local_addr().ok()?);
        let peer = canonical(socket.peer_addr().ok()?);
        socket.set_nodelay(true).ok()?;
        SockRef::from(&socket).set_send_buffer_size(SEND_BUFFER_BYTES).ok()?;
        match tokio::time::timeout(SILENCE_LIMIT, identify(socket, tls)).await {
            Ok(Ok((stream, protocol))) => {
                return Some(Self { stream, protocol, local, peer, account });
            }
            Ok(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
                warn!("TLS with {peer} failed: {error}");
            }
            Ok(Err(error)) => debug!("{peer} left before its first request: {error}"),
            Err(_) => debug!("closed the connection of {peer}, which never spoke"),
        }
        None
    }
}

async fn identify(socket: TcpStream, tls: &Tls) -> io::Result<(Stream, Protocol)> {
    let mut buffer = [0; HTTP2_PREFACE.len()];
    let len = socket.peek(&mut buffer).await?;
    let first_bytes = unless_closed(&buffer[..len])?;
    if !first_bytes.starts_with(&[TLS_HANDSHAKE]) {
        return Ok((Either::Left(socket), Protocol::of(first_bytes)));
    }
    let mut stream = tls.acceptor()?.accept(socket).await?;
    let protocol = Protocol::of(unless_closed(stream.fill_buf().await?)?);
    Ok((Either::Right(Box::new(stream)), protocol))
}

fn unless_closed(bytes: &[u8]) -> io::Result<&[u8]> {
    if bytes.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(bytes) }
}

/// A dual-stack listener reports IPv4 addresses in their IPv6 form, which clients cannot dial.
fn canonical(mut address: SocketAddr) -> SocketAddr {
    address.set_ip(address.ip().to_canonical());
    address
}
