//! Two round trips: Hello and Challenge prove the client's address with no state on the server, then
//! Init and Accept are the two messages of Noise NK.

mod dial;
mod listen;
pub(crate) mod noise;
mod packet;
mod terms;

pub(crate) use dial::{Dial, Progress};
pub(crate) use listen::{Init, Listener};
pub(crate) use packet::{Body, Cookie, Packet, SmallDatagram};
pub(crate) use terms::{Agreement, Terms};

/// The versions of the protocol that this release speaks.
const VERSIONS: packet::Versions = packet::Versions { min: 1, max: 1 };
