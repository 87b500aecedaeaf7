//! What can go wrong with a call.

use std::fmt;

use tickwire_transport::Reason;
use tickwire_wire::{DecodeError, EncodeError, Wire};

const MAX_TEXT_LEN: usize = 1024;

/// The kind of a [`Failure`]. Those under 1,000 are tickwire's, and a game may use the rest.
#[derive(Wire, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[wire(crate = tickwire_wire)]
pub struct Code(#[wire(varint)] pub u16);

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident = $number:literal,)*) => {
        impl Code {
            $($(#[$doc])* pub const $name: Self = Self($number);)*

            /// That of its constant, or `OTHER`.
            pub const fn name(self) -> &'static str {
                match self.0 {
                    $($number => stringify!($name),)*
                    _ => "OTHER",
                }
            }

            /// The one with this [name](Self::name), as HTTP gives it.
            pub fn named(name: &str) -> Option<Self> {
                [$(Self::$name),*].into_iter().find(|code| code.name() == name)
            }
        }
    };
}

codes! {
    /// The server has no handler for that id, in the client's version.
    UNKNOWN_ROUTE = 1,
    /// A message cannot be read, or cannot be written.
    MALFORMED = 2,
    /// The client has not been welcomed yet, or its token or password does not hold.
    NOT_LOGGED_IN = 3,
    /// The player may not do that, or may not come in.
    FORBIDDEN = 4,
    /// It came too often. Try again later.
    RATE_LIMITED = 5,
    /// A queue is full, or the server is overloaded. Try again later.
    BUSY = 6,
    /// No answer came in time. The call may have had its effect.
    DEADLINE = 7,
    /// The caller gave up. The call may have had its effect.
    CANCELLED = 8,
    /// The server's code has panicked, or never returned.
    INTERNAL = 9,
    /// There is no such thing, or the player is in no room.
    NOT_FOUND = 10,
    /// The room, the server or the player's share of storage has no place left.
    FULL = 11,
    /// The server is about to stop. Try another.
    DRAINING = 12,
    /// The session has ended. The call may have had its effect.
    CLOSED = 13,
    /// The client and the server share no version of the game's protocol.
    VERSION = 14,
    /// The same player has logged in again.
    REPLACED = 15,
    /// The client does not take what it is sent.
    TOO_SLOW = 16,
    /// The database, or another service that the call needs, has failed. The call may have had its effect; try it again with the same key.
    UNAVAILABLE = 17,
    /// It has changed since it was read, or is somebody else's already.
    CONFLICT = 18,
    /// The player is banned. The text is the reason.
    BANNED = 19,
    /// The player does not have enough of something.
    TOO_POOR = 20,
    /// An operator has closed that for now. The text is theirs.
    SWITCHED_OFF = 21,
}

impl Code {
    /// Whether the same call may well succeed a moment later: `BUSY`, `DEADLINE` and `UNAVAILABLE`.
    pub const fn is_transient(self) -> bool {
        matches!(self, Self::BUSY | Self::DEADLINE | Self::UNAVAILABLE)
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::named(self.name()) {
            Some(_) => f.write_str(self.name()),
            None => write!(f, "Code({})", self.0),
        }
    }
}

/// An error that any call can have.
#[derive(Wire, Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[wire(crate = tickwire_wire)]
#[error("{text}")]
#[non_exhaustive]
pub struct Failure {
    /// For code.
    pub code: Code,
    /// For people.
    #[wire(max_len = MAX_TEXT_LEN)]
    pub text: String,
}

impl Failure {
    /// The text is cut to 1,024 bytes.
    pub fn new(code: Code, text: impl fmt::Display) -> Self {
        let mut text = text.to_string();
        text.truncate(text.floor_char_boundary(MAX_TEXT_LEN));
        Self { code, text }
    }
}

impl From<EncodeError> for Failure {
    fn from(error: EncodeError) -> Self {
        Self::new(Code::MALFORMED, error)
    }
}

impl From<DecodeError> for Failure {
    fn from(error: DecodeError) -> Self {
        Self::new(Code::MALFORMED, error)
    }
}

/// A server closes a session with a failure as the transport's [`Reason::Game`].
impl From<Failure> for Reason {
    fn from(Failure { code, text }: Failure) -> Self {
        Self::Game { code: code.0.into(), text }
    }
}

/// Any other reason is [`Code::CLOSED`].
impl From<Reason> for Failure {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Game { code: code @ ..=0xffff, text } => Self::new(Code(code as u16), text),
            other => Self::new(Code::CLOSED, other),
        }
    }
}

/// Why a call has no response.
#[derive(Wire, Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[wire(crate = tickwire_wire)]
pub enum CallError<E> {
    /// For a reason that any call can have.
    #[error(transparent)]
    Failed(#[from] Failure),
    /// For the request's own.
    #[error("{0:?}")]
    Game(E),
}

impl<E> CallError<E> {
    /// That of the failure, unless it is the request's own error.
    pub const fn code(&self) -> Option<Code> {
        match self {
            Self::Failed(failure) => Some(failure.code),
            Self::Game(_) => None,
        }
    }
}
