use std::fmt;

use bytes::Bytes;

use crate::{Channel, Claims, PublicKey, Reason};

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

    /// All of it as one number, for another language.
    pub const fn to_bits(self) -> u64 {
        (self.generation as u64) << 32 | self.index as u64
    }

    /// Undoes that. A number that names no peer is as harmless as a stale id.
    pub const fn from_bits(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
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

/// Why a peer is out of reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Absence {
    /// It does not answer.
    Silent,
    /// It has said that it is [suspended](crate::Endpoint::suspend).
    Suspended,
    /// The session is on its way to another server.
    Moving,
}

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
        /// If this side [requires tokens](crate::Config::tokens), what the client's says.
        claims: Option<Box<Claims>>,
    },
    /// The peer is out of reach for now. Sending goes on as before, and reliable messages wait.
    /// [`Restored`](Self::Restored) or [`Closed`](Self::Closed) follows.
    #[non_exhaustive]
    Interrupted {
        /// Who.
        peer: PeerId,
        /// Why.
        cause: Absence,
    },
    /// The peer is in reach again, and no reliable message was lost.
    #[non_exhaustive]
    Restored {
        /// Who.
        peer: PeerId,
    },
    /// The peer has been [handed over](crate::Endpoint::hand_over) to this endpoint.
    #[non_exhaustive]
    Arrived {
        /// Who.
        peer: PeerId,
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
        /// The message, as it was sent.
        data: Bytes,
    },
    /// The session has ended, or could not be made. This is the peer's last event.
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

impl Event {
    /// Whom it is about.
    pub const fn peer(&self) -> PeerId {
        let (Self::Connected { peer, .. }
        | Self::Interrupted { peer, .. }
        | Self::Restored { peer }
        | Self::Arrived { peer }
        | Self::Message { peer, .. }
        | Self::Receipt { peer, .. }
        | Self::Unconfirmed { peer, .. }
        | Self::Closed { peer, .. }) = self;
        *peer
    }
}
