//! Why lines end, and the counts of that.

use std::io;

/// Why a connection was closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each says what it is")]
pub enum Ending {
    #[error("it was closed in good order")]
    Ended,
    #[error("it could not be made, was reset, or the other side stopped answering")]
    Failed,
    #[error("nothing came in 10 s")]
    Silent,
    #[error("in 10 s its bytes led to no session or message")]
    NoSession,
    #[error("it has been idle for too long")]
    Abandoned,
    #[error("a message, frame or request was over the limit")]
    Oversized,
    #[error("the other side speaks another protocol")]
    WrongProtocol,
    #[error("the page's origin is not allowed")]
    Forbidden,
    #[error("the client does not accept the server's certificate")]
    BadCertificate,
    #[error("there are too many connections")]
    CrowdedOut,
}

impl From<io::Error> for Ending {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Ended,
            // A layer such as TLS may know better.
            _ => error.downcast().unwrap_or(Self::Failed),
        }
    }
}

/// The connections of a host or a door: how many are open, and why the others were closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineStats {
    /// Now.
    pub open: u64,
    /// It was closed in good order.
    pub ended: u64,
    /// It could not be made, was reset, or the other side stopped answering.
    pub failed: u64,
    /// Nothing came in 10 s.
    pub silent: u64,
    /// Bytes came, but in 10 s they led to no session, or at a door to no whole message.
    pub no_session: u64,
    /// Its session has ended, timed out or moved, 10 s ago. At a door, it was [idle](crate::DoorOptions::idle).
    pub abandoned: u64,
    /// A frame or a request was over the limit.
    pub oversized: u64,
    /// It spoke something else, such as HTTP to a TCP listener.
    pub wrong_protocol: u64,
    /// A page of an [origin](crate::LineOptions::origins) that is not allowed.
    pub forbidden: u64,
    /// The client did not accept the certificate.
    pub bad_certificate: u64,
    /// There were too many, and it was the oldest with no session.
    pub crowded_out: u64,
    /// How often accepting paused for 100 ms, since the system had no descriptor or memory to spare.
    pub accept_pauses: u64,
    /// QUIC connections that a client resumed in 0-RTT.
    pub resumed: u64,
    /// KCP datagrams that FEC rebuilt.
    pub rebuilt: u64,
    /// KCP datagrams that failed their seal or made no sense.
    pub bad_datagrams: u64,
}

impl LineStats {
    pub(super) fn count(&mut self, ending: Ending) {
        *match ending {
            Ending::Ended => &mut self.ended,
            Ending::Failed => &mut self.failed,
            Ending::Silent => &mut self.silent,
            Ending::NoSession => &mut self.no_session,
            Ending::Abandoned => &mut self.abandoned,
            Ending::Oversized => &mut self.oversized,
            Ending::WrongProtocol => &mut self.wrong_protocol,
            Ending::Forbidden => &mut self.forbidden,
            Ending::BadCertificate => &mut self.bad_certificate,
            Ending::CrowdedOut => &mut self.crowded_out,
        } += 1;
    }
}
