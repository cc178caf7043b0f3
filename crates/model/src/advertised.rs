//! The broker address that routes hand out.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

/// Where a client on this machine reaches a socket that may listen on every interface.
pub fn dialable(mut listening: SocketAddr) -> SocketAddr {
    match listening.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => listening.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => listening.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    listening
}

/// `HOST` or `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Advertised {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: Option<u16>,
}

impl Advertised {
    /// Whether a client could dial it. 0.0.0.0 is only something to listen on.
    pub fn is_host(text: &str) -> bool {
        let is_legal = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
        match text.parse::<IpAddr>() {
            Ok(address) => !address.is_unspecified(),
            Err(_) => {
                (1..=253).contains(&text.len())
                    && text.chars().all(is_legal)
                    && text.contains(char::is_alphabetic)
            }
        }
    }
}

impl FromStr for Advertised {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let with_port =
            text.rsplit_once(':').filter(|_| !text.ends_with(']') && !Self::is_host(text));
        let host = with_port.map_or(text, |(host, _)| host).trim_matches(['[', ']']);
        let port = with_port.map(|(_, port)| port.parse().ok().filter(|port| *port != 0));
        match port {
            None | Some(Some(_)) if Self::is_host(host) => {
                Ok(Self { host: host.into(), port: port.flatten() })
            }
            _ => Err(format!("{text:?} is not a HOST or HOST:PORT that a client could dial")),
        }
    }
}

impl fmt::Display for Advertised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            None => f.write_str(&self.host),
            Some(port) if self.host.contains(':') => write!(f, "[{}]:{port}", self.host),
            Some(port) => write!(f, "{}:{port}", self.host),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_back_as_it_is_written() {
        for text in ["mq", "mq.local:1", "10.0.0.1", "10.0.0.1:10911", "::1", "[::1]:10911"] {
            assert_eq!(text.parse::<Advertised>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn what_cannot_be_dialled_is_refused() {
        for text in ["", "0.0.0.0", "::", "10911", "mq:", "mq:0", "mq:70000", "http://mq", "a b"] {
            assert!(text.parse::<Advertised>().is_err(), "{text}");
        }
    }
}
