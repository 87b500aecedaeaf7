use crate::channel::MAX_CHANNELS;

/// A [`Config`](crate::Config) that cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A size is outside its limits.
    #[error("{field} must be from {min} to {max}")]
    OutOfRange {
        /// The field of the config.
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
