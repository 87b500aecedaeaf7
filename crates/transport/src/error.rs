use std::ops::RangeInclusive;

use crate::channel::MAX_CHANNELS;

/// Settings that cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A size is outside its limits.
    #[error("{field} must be from {min} to {max}")]
    OutOfRange {
        /// Which one.
        field: &'static str,
        /// Its least value.
        min: usize,
        /// Its greatest value.
        max: usize,
    },
    /// The heartbeat could not keep a connection alive.
    #[error("heartbeat must be at least 1 ms and at most half of timeout")]
    Heartbeat,
}

pub(crate) fn check_range(
    field: &'static str,
    value: usize,
    range: RangeInclusive<usize>,
) -> Result<(), ConfigError> {
    let error = ConfigError::OutOfRange { field, min: *range.start(), max: *range.end() };
    range.contains(&value).then_some(()).ok_or(error)
}

/// Why a session could not leave or enter an endpoint. It is where it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TransferError {
    /// The peer is not a client of this endpoint, or is closing.
    #[error("the peer is not a connected client of this server")]
    NotAClient,
    /// The bytes are not an exported session, or not all of one.
    #[error("the exported session is damaged")]
    Damaged,
    /// The bytes are from a later release.
    #[error("the exported session has format version {0}; update this server")]
    Version(u8),
    /// The endpoint has this session already.
    #[error("this server has that session already")]
    Duplicate,
    /// The endpoint accepts nobody, or has [`max_peers`](crate::Config::max_peers) already.
    #[error("this endpoint is full, or is not a server")]
    NoRoom,
}

impl From<tickwire_wire::DecodeError> for TransferError {
    fn from(_: tickwire_wire::DecodeError) -> Self {
        Self::Damaged
    }
}

/// Why an endpoint cannot dial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// It has [`max_peers`](crate::Config::max_peers) already.
    #[error("this endpoint has max_peers peers already")]
    TooManyPeers,
}

/// Why a message was not taken. Nothing of it was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The channel's [queue](crate::ChannelOptions::queue_bytes) is full. Try again later, or drop the peer.
    #[error("the channel's send queue is full; the peer is slow or silent")]
    Full,
    /// The message is larger than the peer takes.
    #[error("a message of {len} bytes is over the peer's limit of {limit}")]
    TooLarge {
        /// The message's length.
        len: usize,
        /// The most that the peer takes.
        limit: usize,
    },
    /// This would be the 65th channel in use.
    #[error("a connection can send on at most {MAX_CHANNELS} channels")]
    TooManyChannels,
    /// The peer has not yet connected, is closing, or is gone.
    #[error("the peer is not connected")]
    NotConnected,
}

/// What a peer that holds the keys did wrong. It closes the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Violation(pub(crate) &'static str);

impl From<tickwire_wire::DecodeError> for Violation {
    fn from(_: tickwire_wire::DecodeError) -> Self {
        Self("malformed frame")
    }
}
