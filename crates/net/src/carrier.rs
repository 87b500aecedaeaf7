//! What moves packets, and how an address names that.

use std::fmt;
use std::net::SocketAddr;

/// Of a name at a rendezvous.
pub(crate) const MAX_NAME_LEN: usize = 128;

/// What moves a host's packets. An address names it as in `tcp://HOST:PORT`; with no such prefix it is UDP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Carrier {
    /// `udp://`.
    Udp,
    /// `tcp://`, with the feature `tcp`.
    Tcp,
    /// `ws://`, with the feature `websocket`. A path may follow the port.
    WebSocket,
    /// `wss://`, with the features `websocket` and `tls`. A path may follow the port.
    SecureWebSocket,
    /// `quic://`, with the feature `quic`.
    Quic,
    /// `https://`, as a browser dials it, with the feature `webtransport`. A path may follow the port.
    WebTransport,
    /// `kcp://`, with the feature `kcp`. Only a [`Door`](crate::Door) has it.
    Kcp,
    /// `p2p://RENDEZVOUS/NAME`: through a [`Rendezvous`](crate::Rendezvous). A session that gets through the NATs goes on
    /// over [`Udp`](Self::Udp).
    Relay,
}

/// Each with its prefix, the features that it needs, and whether this build has them.
const CARRIERS: [(Carrier, &str, &str, bool); 8] = [
    (Carrier::Udp, "udp", "", true),
    (Carrier::Tcp, "tcp", "`tcp`", cfg!(feature = "tcp")),
    (Carrier::WebSocket, "ws", "`websocket`", cfg!(feature = "websocket")),
    (
        Carrier::SecureWebSocket,
        "wss",
        "`websocket` with `tls`",
        cfg!(all(feature = "websocket", feature = "tls")),
    ),
    (Carrier::Quic, "quic", "`quic`", cfg!(feature = "quic")),
    (Carrier::WebTransport, "https", "`webtransport`", cfg!(feature = "webtransport")),
    (Carrier::Kcp, "kcp", "`kcp`", cfg!(feature = "kcp")),
    (Carrier::Relay, "p2p", "`p2p`", cfg!(feature = "p2p")),
];

impl Carrier {
    /// Whether it loses a host's packets. Over one that does not, a game need not repeat its inputs.
    pub const fn loses(self) -> bool {
        !self.is_on_tcp()
    }

    pub(crate) const fn is_on_tcp(self) -> bool {
        matches!(self, Self::Tcp | Self::WebSocket | Self::SecureWebSocket)
    }

    /// Whether its server shows a certificate.
    pub const fn has_tls(self) -> bool {
        matches!(self, Self::SecureWebSocket | Self::Quic | Self::WebTransport)
    }

    const fn has_path(self) -> bool {
        matches!(self, Self::WebSocket | Self::SecureWebSocket | Self::WebTransport | Self::Relay)
    }

    pub(crate) fn from_number(number: u8) -> Self {
        CARRIERS.get(usize::from(number)).map_or(Self::Udp, |(carrier, ..)| *carrier)
    }
}

/// Its prefix, such as `tcp`.
impl fmt::Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(CARRIERS[*self as usize].1)
    }
}

/// Where a server listens. It prints as a client would dial it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LocalAddress {
    /// For what.
    pub carrier: Carrier,
    /// At which address.
    pub address: SocketAddr,
}

impl LocalAddress {
    /// One with these fields.
    pub const fn new(carrier: Carrier, address: SocketAddr) -> Self {
        Self { carrier, address }
    }
}

impl fmt::Display for LocalAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.carrier {
            Carrier::Udp => self.address.fmt(f),
            carrier => write!(f, "{carrier}://{}", self.address),
        }
    }
}

/// An address that cannot be used as it is written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{address:?}: {cause}")]
pub struct AddressError {
    address: String,
    cause: String,
}

/// An address as people type it, in full: a bare port, with or without its colon, is on loopback. A carrier may come before it and a path after it.
pub fn whole_address(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let (carrier, rest) = text.split_at(text.find("://").map_or(0, |end| end + 3));
    let (place, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, port) = place.rsplit_once(':').unwrap_or(("", place));
    let port: u16 = port.parse().map_err(|_| "expected HOST:PORT or a port, such as 127.0.0.1:7777")?;
    Ok(format!("{carrier}{}:{port}{path}", if host.is_empty() { "127.0.0.1" } else { host }))
}

/// Whether this build has the carrier of an address that a server has offered.
pub fn can_dial(address: &str) -> bool {
    Address::parse(address).is_ok_and(|address| address.carrier != Carrier::Kcp)
}

/// One address, as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address<'a> {
    pub(crate) carrier: Carrier,
    /// `HOST:PORT`.
    pub(crate) host: &'a str,
    /// That, and any path.
    pub(crate) place: &'a str,
}

impl<'a> Address<'a> {
    /// Those of a list with commas between.
    pub(crate) fn each(list: &'a str) -> impl Iterator<Item = Result<Self, AddressError>> {
        list.split(',').map(str::trim).map(Self::parse)
    }

    pub(crate) fn parse(text: &'a str) -> Result<Self, AddressError> {
        let (prefix, place) = text.split_once("://").unwrap_or(("udp", text));
        let (host, path) = place.split_once('/').unwrap_or((place, ""));
        let cause = match CARRIERS.iter().find(|(_, known, ..)| known.eq_ignore_ascii_case(prefix)) {
            None => format!("the carriers are {}://", CARRIERS.map(|(_, prefix, ..)| prefix).join("://, ")),
            Some((.., feature, false)) => format!("this carrier needs the feature {feature}"),
            Some((carrier, ..)) if !carrier.has_path() && !path.is_empty() => {
                "this carrier has no path".into()
            }
            Some((Carrier::Relay, ..)) if !(1..=MAX_NAME_LEN).contains(&path.len()) => {
                format!("a name of 1 to {MAX_NAME_LEN} bytes must follow, as in p2p://HOST:PORT/NAME")
            }
            Some(_) if path.contains(|letter: char| !letter.is_ascii_graphic()) => {
                "a path is ASCII with no spaces; percent-encode the rest".into()
            }
            Some(&(carrier, ..)) => return Ok(Self { carrier, host, place }),
        };
        Err(AddressError { address: text.into(), cause })
    }

    /// What follows the slash after the port.
    pub(crate) fn path(&self) -> &'a str {
        self.place.get(self.host.len() + 1..).unwrap_or("")
    }

    pub(crate) fn refused(&self, cause: &str) -> AddressError {
        AddressError { address: format!("{}://{}", self.carrier, self.place), cause: cause.into() }
    }
}
