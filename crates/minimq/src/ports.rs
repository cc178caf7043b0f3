//! Binding ports.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};

use minimq_control::Addresses;
use tokio::net::{TcpListener, TcpSocket};

use crate::{Port, StartError};

/// Clients with the VIP channel on dial a broker's port minus this.
const VIP_DISTANCE: u16 = 2;
const BROKER_SPACING: usize = 10;
const BACKLOG: u32 = 4096;
/// Hundreds of clusters may be looking for a free pair of ports at once.
const FREE_PAIR_TRIES: usize = 200;

/// 0 picks a free port.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ports {
    pub namesrv: u16,
    pub broker: u16,
    pub grpc: u16,
    pub http: u16,
}

/// A listening socket and its address.
pub(crate) struct Bound {
    pub listener: TcpListener,
    pub address: SocketAddr,
}

/// What every listener has.
pub(crate) struct RemotingSockets {
    pub namesrv: Bound,
    /// Each broker's own port, and its VIP port.
    pub brokers: Vec<[Bound; 2]>,
}

pub(crate) struct Sockets {
    pub remoting: RemotingSockets,
    pub grpc: Bound,
    pub http: Bound,
}

impl Ports {
    pub fn bind(self, ip: IpAddr, brokers: usize) -> Result<Sockets, StartError> {
        Ok(Sockets {
            remoting: self.bind_remoting(ip, brokers)?,
            grpc: listen(Port::Grpc, ip, self.grpc)?,
            http: listen(Port::Http, ip, self.http)?,
        })
    }

    pub fn bind_remoting(self, ip: IpAddr, brokers: usize) -> Result<RemotingSockets, StartError> {
        let broker = |index| match self.broker {
            0 => free_pair(ip),
            first => match broker_port(first, index) {
                Some(port) if port > VIP_DISTANCE => Ok([
                    listen(Port::Broker, ip, port)?,
                    listen(Port::Broker, ip, port - VIP_DISTANCE)?,
                ]),
                _ => Err(StartError::Config(format!(
                    "broker port {first} leaves no room for the VIP port and every broker"
                ))),
            },
        };
        Ok(RemotingSockets {
            namesrv: listen(Port::NameServer, ip, self.namesrv)?,
            brokers: (0..brokers).map(broker).collect::<Result<_, _>>()?,
        })
    }
}

/// The port of the broker with this index, unless that would be past the last.
pub(crate) fn broker_port(first: u16, index: usize) -> Option<u16> {
    u16::try_from(usize::from(first) + index * BROKER_SPACING).ok()
}

impl Sockets {
    pub fn addresses(&self) -> Addresses {
        Addresses {
            namesrv: self.remoting.namesrv.address,
            brokers: self.remoting.broker_addresses(),
            grpc: self.grpc.address,
            http: self.http.address,
        }
    }
}

impl RemotingSockets {
    pub fn broker_addresses(&self) -> Vec<SocketAddr> {
        self.brokers.iter().map(|[main, _vip]| main.address).collect()
    }
}

/// Keeps an address from others while connections to it are refused.
pub(crate) fn reserve(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // Lets a restart take its ports at once. On Windows it would let two processes share one.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok(socket)
}

pub(crate) fn listen_on(socket: TcpSocket) -> io::Result<TcpListener> {
    socket.listen(BACKLOG)
}

fn listen(port: Port, ip: IpAddr, number: u16) -> Result<Bound, StartError> {
    let address = SocketAddr::new(ip, number);
    let bind = || {
        let listener = listen_on(reserve(address)?)?;
        Ok(Bound { address: listener.local_addr()?, listener })
    };
    bind().map_err(|cause| StartError::Listen { port, address, cause })
}

fn free_pair(ip: IpAddr) -> Result<[Bound; 2], StartError> {
    // Kept until the end, because some systems would offer the same port again.
    let mut unsuitable = Vec::new();
    loop {
        let main = listen(Port::Broker, ip, 0)?;
        match listen(Port::Broker, ip, main.address.port().saturating_sub(VIP_DISTANCE)) {
            Err(StartError::Listen { cause, .. })
                if cause.kind() == ErrorKind::AddrInUse && unsuitable.len() < FREE_PAIR_TRIES =>
            {
                unsuitable.push(main);
            }
            vip => return Ok([main, vip?]),
        }
    }
}
