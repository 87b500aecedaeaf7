use std::fmt;

use bytes::Bytes;

use crate::{Channel, PublicKey, Reason};

/// A peer of one endpoint. An id is never given to another peer, so a stale one is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PeerId {
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

impl PeerId {
    /// A small number under `max_peers`, for indexing a table. It is used again only after this
    /// peer's [`Event::Closed`] has been polled.
    pub const fn index(self) -> usize {
        self.index as usize
    }
}

impl fmt::Display for PeerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "peer {}.{}", self.index, self.generation)
    }
}

/// The place of a message on its channel: each channel counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageId(pub u64);

/// Something that the game should know. Patterns need a `..`, since fields may be added.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The handshake is done, and messages can be sent.
    #[non_exhaustive]
    Connected {
        /// Who.
        peer: PeerId,
        /// If this side dialled, the key that the server proved to hold.
        server_key: Option<PublicKey>,
    },
    /// A message has arrived.
    #[non_exhaustive]
    Message {
        /// From whom.
        peer: PeerId,
        /// On which channel.
        channel: Channel,
        /// The message. Small ones share blocks of 16 KiB, so copy one that you keep for long.
        data: Bytes,
    },
    /// A message that asked for a receipt has been handed to the peer's game, as an event there.
    #[non_exhaustive]
    Receipt {
        /// By whom.
        peer: PeerId,
        /// On which channel.
        channel: Channel,
        /// Which message.
        id: MessageId,
    },
    /// A message was given up. It may have arrived, but no receipt will come.
    ///
    /// It is reported for each message that asked for a receipt, each `Timely` one, and each
    /// `Reliable` or `Ordered` one that a close cut off.
    #[non_exhaustive]
    Unconfirmed {
        /// To whom.
        peer: PeerId,
        /// On which channel.
        channel: Channel,
        /// Which message.
        id: MessageId,
    },
    /// The connection has ended, or could not be made. This is the peer's last event.
    #[non_exhaustive]
    Closed {
        /// Who.
        peer: PeerId,
        /// Why.
        reason: Reason,
        /// Whether the reason is the other side's.
        by_peer: bool,
    },
}
