//! Binding ports.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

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
    /// These serve the process itself, on a free loopback port.
    pub private: &'static [Port],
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
            grpc: self.listen(Port::Grpc, ip, self.grpc)?,
            http: listen(Port::Http, ip, self.http)?,
        })
    }

    fn listen(self, port: Port, ip: IpAddr, number: u16) -> Result<Bound, StartError> {
        match self.private.contains(&port) {
            true => listen(port, Ipv4Addr::LOCALHOST.into(), 0),
            false => listen(port, ip, number),
        }
    }

    pub fn bind_remoting(self, ip: IpAddr, brokers: usize) -> Result<RemotingSockets, StartError> {
        let broker = |index| match self.broker {
            0 => free_pair(|port| listen(Port::Broker, ip, port)),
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
            namesrv: self.listen(Port::NameServer, ip, self.namesrv)?,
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
            lone: None,
        }
    }
}

impl RemotingSockets {
    pub fn broker_addresses(&self) -> Vec<SocketAddr> {
        self.brokers.iter().map(|[main, _vip]| main.address).collect()
    }
}

/// Keeps an address from others while connections to it are refused.
///
/// macOS cannot: it drops a connection to a bound socket in silence, and the client hangs.
pub(crate) fn reserve(address: SocketAddr) -> Option<TcpSocket> {
    if cfg!(target_os = "macos") { None } else { claim(address).ok() }
}

/// Binds an address, unless another program has the port on an address that overlaps with it.
pub(crate) fn claim(address: SocketAddr) -> io::Result<TcpSocket> {
    // Linux sees to that. macOS and Windows let 127.0.0.1 be bound beside a RocketMQ that Docker
    // publishes on 0.0.0.0, and hand us its clients. They do refuse the very same address.
    if !cfg!(target_os = "linux") && address.port() != 0 {
        for ip in overlapping(address.ip()) {
            match bind(SocketAddr::new(ip, address.port())) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
                _ => {}
            }
        }
    }
    bind(address)
}

fn overlapping(ip: IpAddr) -> impl Iterator<Item = IpAddr> {
    let loopback = ip.is_unspecified().then_some(Ipv4Addr::LOCALHOST.into());
    // An IPv6 socket may take IPv4 connections too.
    [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()].into_iter().chain(loopback)
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // Lets a restart take its ports at once. On Windows it would let two processes share one.
    // While it is set, macOS also counts a port as free that another has on every interface.
    socket.set_reuseaddr(cfg!(unix) && address.port() != 0)?;
    socket.bind(address)?;
    socket.set_reuseaddr(cfg!(unix))?;
    Ok(socket)
}

pub(crate) fn listen_on(socket: TcpSocket) -> io::Result<TcpListener> {
    socket.listen(BACKLOG)
}

fn listen(port: Port, ip: IpAddr, number: u16) -> Result<Bound, StartError> {
    let address = SocketAddr::new(ip, number);
    let bind = || {
        let listener = listen_on(claim(address)?)?;
        Ok(Bound { address: listener.local_addr()?, listener })
    };
    bind().map_err(|cause| StartError::Listen { port, address, cause })
}

/// A broker's port and its VIP port.
///
/// The system chooses the lower one. macOS and Windows count upwards, so the ports below a free one
/// are mostly those that we have just taken.
fn free_pair(
    mut listen: impl FnMut(u16) -> Result<Bound, StartError>,
) -> Result<[Bound; 2], StartError> {
    // Kept until the end, because some systems would offer the same port again.
    let mut unsuitable = Vec::new();
    loop {
        let vip = listen(0)?;
        match vip.address.port().checked_add(VIP_DISTANCE).map(&mut listen) {
            Some(Ok(main)) => return Ok([main, vip]),
            Some(Err(error)) if !is_taken(&error) || unsuitable.len() >= FREE_PAIR_TRIES => {
                return Err(error);
            }
            _ => unsuitable.push(vip),
        }
    }
}

/// Windows denies the ports of its excluded ranges, which Hyper-V and WSL take by the hundred.
fn is_taken(error: &StartError) -> bool {
    matches!(error, StartError::Listen { cause, .. }
        if matches!(cause.kind(), ErrorKind::AddrInUse | ErrorKind::PermissionDenied))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::ops::RangeInclusive;

    use super::*;

    const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

    /// The ports of three brokers, on a system that hands out ports in turn, as Windows does.
    fn pairs_from(first: u16, excluded: RangeInclusive<u16>) -> Vec<[u16; 2]> {
        let mut taken = BTreeSet::new();
        let mut turn =
            (first..=u16::MAX).chain(49152..first).filter(|port| !excluded.contains(port));
        let mut pretend = |wanted| {
            let number = match wanted {
                0 => turn.find(|port| !taken.contains(port)).unwrap(),
                wanted => wanted,
            };
            let address = SocketAddr::new(LOOPBACK, number);
            let refusal = match excluded.contains(&number) {
                true => ErrorKind::PermissionDenied,
                false if taken.insert(number) => {
                    return Ok(Bound { address, ..listen(Port::Broker, LOOPBACK, 0)? });
                }
                false => ErrorKind::AddrInUse,
            };
            Err(StartError::Listen { port: Port::Broker, address, cause: refusal.into() })
        };
        (0..3).map(|_| free_pair(&mut pretend).unwrap().map(|bound| bound.address.port())).collect()
    }

    #[tokio::test]
    async fn free_pairs_are_found_among_ports_that_come_in_turn_and_around_an_excluded_range() {
        for first in [49997, 49998, 49999, 50100, 50101, 60000, 65533, 65535] {
            for [main, vip] in pairs_from(first, 50000..=50099) {
                assert_eq!(main - vip, VIP_DISTANCE);
            }
        }
    }

    #[tokio::test]
    async fn a_port_that_is_held_on_an_overlapping_address_is_refused() {
        let everywhere = IpAddr::V4(Ipv4Addr::UNSPECIFIED);
        for (theirs, ours) in [(everywhere, LOOPBACK), (LOOPBACK, everywhere)] {
            let other = std::net::TcpListener::bind((theirs, 0)).unwrap();
            let refused = listen(Port::NameServer, ours, other.local_addr().unwrap().port());
            assert!(refused.is_err_and(|error| is_taken(&error)), "{ours} beside {theirs}");
        }
    }
}
