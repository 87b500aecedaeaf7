//! What moves packets, and how an address names that.

use std::fmt;
use std::net::SocketAddr;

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
}

/// Each with its prefix, and the feature that it needs if this build lacks that.
const CARRIERS: [(Carrier, &str, Option<&str>); 3] = [
    (Carrier::Udp, "udp", None),
    (Carrier::Tcp, "tcp", if cfg!(feature = "tcp") { None } else { Some("tcp") }),
    (Carrier::WebSocket, "ws", if cfg!(feature = "websocket") { None } else { Some("websocket") }),
];

impl Carrier {
    /// Whether it loses packets. Over one that does not, a game need not repeat its inputs.
    pub const fn loses(self) -> bool {
        matches!(self, Self::Udp)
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

impl fmt::Display for LocalAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.carrier {
            Carrier::Udp => self.address.fmt(f),
            carrier => write!(f, "{carrier}://{}", self.address),
        }
    }
}

/// An address that names no carrier of this build.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{address:?}: {cause}")]
pub struct AddressError {
    address: String,
    cause: String,
}

/// One address, as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address<'a> {
    pub(crate) carrier: Carrier,
    /// `HOST:PORT`.
    pub(crate) host: &'a str,
    /// That, and a WebSocket's path.
    pub(crate) place: &'a str,
}

impl<'a> Address<'a> {
    /// Those of a list with commas between.
    pub(crate) fn each(list: &'a str) -> impl Iterator<Item = Result<Self, AddressError>> {
        list.split(',')
            .map(str::trim)
            .map(|text| Self::parse(text).map_err(|cause| AddressError { address: text.into(), cause }))
    }

    fn parse(text: &'a str) -> Result<Self, String> {
        let (prefix, place) = text.split_once("://").unwrap_or(("udp", text));
        let (host, path) = place.split_once('/').unwrap_or((place, ""));
        match CARRIERS.iter().find(|(_, known, _)| known.eq_ignore_ascii_case(prefix)) {
            None => Err("the carriers are udp://, tcp:// and ws://".into()),
            Some((.., Some(feature))) => Err(format!("this carrier needs the feature `{feature}`")),
            Some((carrier, ..)) if *carrier != Carrier::WebSocket && !path.is_empty() => {
                Err("only a WebSocket's address has a path".into())
            }
            Some(_) if path.contains(|letter: char| !letter.is_ascii_graphic()) => {
                Err("a path is ASCII with no spaces; percent-encode the rest".into())
            }
            Some(&(carrier, ..)) => Ok(Self { carrier, host, place }),
        }
    }
}
