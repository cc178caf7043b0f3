//! Why a cluster does not start.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{fmt, io};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    #[error("cannot listen on {address}, the {port} port: {cause}")]
    #[non_exhaustive]
    Listen { port: Port, address: SocketAddr, cause: io::Error },
    #[error("cannot use the data directory {}: {cause}", path.display())]
    #[non_exhaustive]
    DataDir { path: PathBuf, cause: io::Error },
    #[error("another minimq is using the data directory {}", path.display())]
    #[non_exhaustive]
    DataDirInUse { path: PathBuf },
    /// The stored data is damaged, or of a newer format. It is left as it is.
    #[error("{0}")]
    Data(String),
    /// A setting, name or seed is not legal.
    #[error("{0}")]
    Config(String),
    #[error("cannot start the cluster's thread: {0}")]
    Runtime(io::Error),
}

/// The kinds of port that a cluster listens on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Port {
    NameServer,
    /// A broker's own port, or its VIP port, which is two below.
    Broker,
    Grpc,
    Http,
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NameServer => "name server",
            Self::Broker => "broker",
            Self::Grpc => "gRPC",
            Self::Http => "HTTP",
        })
    }
}
