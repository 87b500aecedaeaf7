use std::fmt;

use tickwire_wire::{DecodeError, Reader, Writer};

use crate::PublicKey;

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
    /// Nothing was heard for the [timeout](crate::Config::timeout).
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
    /// A reason from a later release.
    Unknown(String),
}

impl Reason {
    fn shortened(text: &str) -> &str {
        &text[..text.floor_char_boundary(200)]
    }

    pub(crate) fn write(&self, writer: &mut Writer<'_>) {
        let (kind, number, text) = match self {
            Self::Finished => (0, 0, ""),
            Self::Kicked(text) => (1, 0, text.as_str()),
            Self::Game { code, text } => (2, *code, text.as_str()),
            Self::ShuttingDown => (3, 0, ""),
            Self::TimedOut | Self::NoAnswer => (4, 0, ""),
            Self::Full => (5, 0, ""),
            Self::Version { min, max } => (6, u16::from_le_bytes([*min, *max]).into(), ""),
            Self::NotListening => (7, 0, ""),
            Self::Protocol(text) => (8, 0, text.as_str()),
            Self::WrongKey(_) => (8, 0, "wrong key"),
            Self::Unknown(text) => (u8::MAX, 0, text.as_str()),
        };
        writer.byte(kind);
        writer.varint(number.into());
        writer.text(Self::shortened(text));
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
            Self::WrongKey(key) => write!(f, "the server's key is {key}, which is not the pinned one"),
            Self::Unknown(text) => write!(f, "a reason that this release does not know: {text:?}"),
        }
    }
}
