//! Listeners that tell TLS, HTTP and Remoting apart.
//!
//! Every port takes TLS and plain text alike, because some clients default to one and some to the
//! other. An [`Acceptor`] looks at a connection's first bytes without consuming them, and hands
//! the caller a [`Connection`] that says which [`Protocol`] the client speaks.

mod acceptor;
mod budget;
mod connection;
mod tls;
mod turns;

pub use acceptor::Acceptor;
pub use budget::{Account, Charge};
pub use connection::{Connection, Protocol, Stream};
pub use tls::{Tls, TlsError};
