//! Two round trips: Hello and Challenge prove the client's address with no state on the server, then
//! Init and Verdict are the two messages of Noise NK. The same handshake opens a session and resumes it.

mod dial;
mod doorman;
mod listen;
pub(crate) mod noise;
mod packet;
pub(crate) mod primitives;
mod terms;
mod turns;

pub(crate) use dial::{Credentials, Dial, Progress};
pub(crate) use doorman::{Doorman, Stub};
pub(crate) use listen::{Init, Listener, Request};
pub(crate) use packet::{Body, Cookie, Packet, SmallDatagram, Versions, route_in};
pub(crate) use terms::{Agreement, Limits, SessionId, Terms, Ticket};
pub(crate) use turns::Turns;

/// The versions of the protocol that this release speaks.
pub(crate) const VERSIONS: Versions = Versions { min: 1, max: 1 };

/// The first byte of a verdict. The server's terms follow the one, and a reason the other.
const ADMITTED: u8 = 0;
const REFUSED: u8 = 1;
