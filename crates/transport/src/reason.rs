use std::fmt;

use tickwire_wire::{DecodeError, Reader, Writer};

use crate::error::check_range;
use crate::keys::MAX_SERVER_KEYS;
use crate::{ConfigError, PublicKey, TokenError};

const MAX_TEXT_LEN: usize = 200;

/// The server to which a session has moved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    pub(crate) address: String,
    pub(crate) keys: Vec<PublicKey>,
    pub(crate) route: u16,
}

impl Destination {
    /// `address` is as clients would dial it, in up to 200 bytes. `keys` are that server's, one to four.
    pub fn new(address: impl ToString, keys: impl Into<Vec<PublicKey>>) -> Result<Self, ConfigError> {
        let (address, keys) = (address.to_string(), keys.into());
        check_range("the length of the address", address.len(), 1..=MAX_TEXT_LEN)?;
        check_range("the number of server keys", keys.len(), 1..=MAX_SERVER_KEYS)?;
        Ok(Self { address, keys, route: 0 })
    }

    /// The same for a server that has a [route](crate::Config::route).
    #[must_use]
    pub fn with_route(self, route: u16) -> Self {
        Self { route, ..self }
    }
}

/// Why a connection ended or was refused. Texts reach the other side up to their first 200 bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// An ordinary end.
    Finished,
    /// The server removed this player, with these words.
    Kicked(String),
    /// A reason of the game's own.
    Game {
        /// For the game's code.
        code: u32,
        /// For people.
        text: String,
    },
    /// The endpoint is going away.
    ShuttingDown,
    /// Nothing was heard for the [timeout](crate::Config::timeout) and the [grace](crate::Config::grace) after it.
    TimedOut,
    /// The server has all the peers that it takes.
    Full,
    /// The two sides share no version of the protocol.
    Version {
        /// The oldest that the server speaks.
        min: u8,
        /// The newest that the server speaks.
        max: u8,
    },
    /// The address is a client's, which accepts nobody.
    NotListening,
    /// One side broke the protocol, in this way.
    Protocol(String),
    /// The handshake got no answer within the [connect timeout](crate::Config::connect_timeout).
    NoAnswer,
    /// The server showed this key, which is not pinned.
    WrongKey(PublicKey),
    /// The address has no paths: its name is unknown, or no socket could be opened.
    Unreachable(String),
    /// The server had no time for a handshake within the [connect timeout](crate::Config::connect_timeout).
    Busy,
    /// The server did not take the token.
    Token(TokenError),
    /// The client came back, but the server no longer has its session: it gave up waiting, or was restarted.
    SessionLost,
    /// The session was [exported](crate::Endpoint::export). A client follows it, and is not closed.
    Moved(Box<Destination>),
    /// Reliable messages made no progress for the [stall timeout](crate::Config::stall_timeout), on a
    /// path that worked.
    Stalled,
    /// The endpoint's [memory budget](crate::Config::memory_budget) was spent, and this peer held the most.
    OverBudget,
    /// A reason from a later release.
    Unknown(String),
}

impl Reason {
    /// The most bytes that one takes on the wire.
    pub(crate) const MAX_LEN: usize = 8 + MAX_TEXT_LEN + 32 * MAX_SERVER_KEYS;

    fn shortened(text: &str) -> &str {
        &text[..text.floor_char_boundary(MAX_TEXT_LEN)]
    }

    pub(crate) fn write(&self, writer: &mut Writer<'_>) {
        let (kind, number, text) = match self {
            Self::Finished => (0, 0, ""),
            Self::Kicked(text) => (1, 0, text.as_str()),
            Self::Game { code, text } => (2, *code, text.as_str()),
            Self::ShuttingDown => (3, 0, ""),
            Self::TimedOut | Self::NoAnswer | Self::Unreachable(_) => (4, 0, ""),
            Self::Full => (5, 0, ""),
            Self::Version { min, max } => (6, u16::from_le_bytes([*min, *max]).into(), ""),
            Self::NotListening => (7, 0, ""),
            Self::Protocol(text) => (8, 0, text.as_str()),
            Self::WrongKey(_) => (8, 0, "wrong key"),
            Self::Busy => (9, 0, ""),
            Self::Token(error) => (10, *error as u32, ""),
            Self::SessionLost => (11, 0, ""),
            Self::Moved(to) => (12, to.keys.len() as u32 + 8 * u32::from(to.route), to.address.as_str()),
            Self::Stalled => (13, 0, ""),
            Self::OverBudget => (14, 0, ""),
            Self::Unknown(text) => (u8::MAX, 0, text.as_str()),
        };
        writer.byte(kind);
        writer.varint(number.into());
        writer.text(Self::shortened(text));
        if let Self::Moved(to) = self {
            to.keys.iter().for_each(|key| writer.bytes(&key.0));
        }
    }

    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let (kind, number, text) = (reader.byte()?, reader.varint_as::<u32>("reason")?, reader.text()?);
        let text = Self::shortened(text);
        Ok(match kind {
            0 => Self::Finished,
            1 => Self::Kicked(text.into()),
            2 => Self::Game { code: number, text: text.into() },
            3 => Self::ShuttingDown,
            4 => Self::TimedOut,
            5 => Self::Full,
            6 => Self::Version { min: number as u8, max: (number >> 8) as u8 },
            7 => Self::NotListening,
            8 => Self::Protocol(text.into()),
            9 => Self::Busy,
            10 => TokenError::from_code(number).map_or(Self::Unknown("about the token".into()), Self::Token),
            11 => Self::SessionLost,
            12 => {
                let keys: Vec<_> =
                    (0..number % 8).map(|_| reader.array().map(PublicKey)).collect::<Result<_, _>>()?;
                let to = Destination::new(text, keys).map_err(|_| DecodeError::Invalid("destination"))?;
                Self::Moved(to.with_route((number / 8) as u16).into())
            }
            13 => Self::Stalled,
            14 => Self::OverBudget,
            _ => Self::Unknown(text.into()),
        })
    }
}

/// Texts come from the peer, so they are quoted and escaped.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished => write!(f, "finished"),
            Self::Kicked(text) => write!(f, "kicked: {text:?}"),
            Self::Game { code, text } => write!(f, "closed by the game with code {code}: {text:?}"),
            Self::ShuttingDown => write!(f, "shutting down"),
            Self::TimedOut => write!(f, "timed out"),
            Self::Full => write!(f, "the server is full"),
            Self::Version { min, max } => {
                write!(f, "the server speaks only protocol versions {min} to {max}")
            }
            Self::NotListening => write!(f, "that address is a client, not a server"),
            Self::Protocol(text) => write!(f, "protocol violation: {text:?}"),
            Self::NoAnswer => write!(f, "no answer; is the server running, and its UDP port open?"),
            Self::WrongKey(key) => write!(
                f,
                "the server's key is {key}, not the pinned one or the one first met; has it a new key?"
            ),
            Self::Unreachable(cause) => write!(f, "cannot reach the address: {cause}"),
            Self::Busy => write!(f, "the server is too busy to take new clients; try again soon"),
            Self::Token(error) => error.fmt(f),
            Self::SessionLost => write!(f, "the server no longer has this session"),
            Self::Moved(to) => write!(f, "moved to {:?}", to.address),
            Self::Stalled => write!(f, "one side stopped reading or finishing reliable messages"),
            Self::OverBudget => write!(f, "held the most memory when there was none left"),
            Self::Unknown(text) => write!(f, "a reason that this release does not know: {text:?}"),
        }
    }
}

impl std::error::Error for Reason {}
