//! What a rendezvous and its visitors say to each other, inside a session of the transport.

use std::fmt;
use std::net::SocketAddr;

use tickwire_transport::{Channel, Config, Repair};

/// A note is one message of text, with spaces between its words. Later versions may add words, and notes.
pub(super) const NOTES: Channel = Channel::Ordered(0);
/// A relayed packet goes behind its guest's number, in four bytes.
pub(super) const RELAYED: Channel = Channel::Unreliable(0);

/// Relayed packets bring their own repair. A new session is as good as an old one, and frees the name sooner.
pub(super) fn configure(config: &mut Config) {
    config.grace = std::time::Duration::ZERO;
    config.channel(RELAYED).repair = Repair::Off;
}

#[derive(Debug)]
pub(super) enum Note<'a> {
    /// A visitor's first: a name, and its socket's address as it knows it.
    Host(&'a str, SocketAddr),
    Join(&'a str, SocketAddr),
    /// To a host: its public address.
    Listed(SocketAddr),
    /// To both: the guest's number, and the other's public address and nearest one.
    Meet(u32, [SocketAddr; 2]),
    /// To a host.
    Left(u32),
}

impl<'a> Note<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Option<Self> {
        let mut words = str::from_utf8(bytes).ok()?.split(' ');
        let mut word = || words.next().unwrap_or("");
        Some(match word() {
            "host" => Self::Host(word(), word().parse().ok()?),
            "join" => Self::Join(word(), word().parse().ok()?),
            "listed" => Self::Listed(word().parse().ok()?),
            "meet" => Self::Meet(word().parse().ok()?, [word().parse().ok()?, word().parse().ok()?]),
            "left" => Self::Left(word().parse().ok()?),
            _ => return None,
        })
    }
}

impl fmt::Display for Note<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(name, local) => write!(f, "host {name} {local}"),
            Self::Join(name, local) => write!(f, "join {name} {local}"),
            Self::Listed(public) => write!(f, "listed {public}"),
            Self::Meet(guest, [public, nearest]) => write!(f, "meet {guest} {public} {nearest}"),
            Self::Left(guest) => write!(f, "left {guest}"),
        }
    }
}
