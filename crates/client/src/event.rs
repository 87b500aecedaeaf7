//! What a client tells its game.

use std::time::Duration;

use bytes::Bytes;
use tickwire_transport::Reason;
use tickwire_wire::{Channel, DecodeError, Message, Route, Version};

use crate::Code;
use crate::protocol::{Entered, Left, Presence, Welcome};

/// Something that the game should know.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The server has no room yet, and this is the client's place in its queue.
    Queued(u32),
    /// Calls can be made from now on.
    Welcomed(Welcome),
    /// A [`Call`](crate::Call) has its answer.
    #[non_exhaustive]
    Answered {
        /// The request's name.
        name: &'static str,
        /// From the update that sent it.
        took: Duration,
        /// The code of its failure, if it had one. A request's own error is none.
        failure: Option<Code>,
    },
    /// A message that was not asked for.
    Push(Push),
    /// The player is in a room.
    Entered(Entered),
    /// Another player has come or gone.
    Presence(Presence),
    /// The player is out of the room. Its last play may still follow.
    Left(Left),
    /// The room has sent this.
    #[non_exhaustive]
    Play {
        /// On which channel.
        channel: Channel,
        /// The message.
        data: Bytes,
    },
    /// A team mate has spoken. Give it to that seat's [`JitterBuffer`](crate::JitterBuffer).
    #[non_exhaustive]
    Voice {
        /// Who.
        seat: u16,
        /// The frame's place among theirs.
        number: u16,
        /// The frame.
        frame: Bytes,
    },
    /// The server is out of reach. Calls and reliable play wait.
    Interrupted,
    /// It is in reach again.
    Restored,
    /// The player's node of a cluster has failed, and another has let them in. Calls that were waiting have failed, and pushes may have been
    /// missed. One who was in a room is next told [`Entered`](Self::Entered), or [`Left`](Self::Left) if it is lost.
    Rejoined(Welcome),
    /// The session is over, and this is the last event. [`Failure::from`](crate::Failure) gives the server's code for it.
    Closed(Reason),
}

/// A notification or a broadcast from the server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Push {
    pub(crate) route: Route,
    pub(crate) version: Version,
    pub(crate) body: Vec<u8>,
}

impl Push {
    /// Its id.
    pub const fn route(&self) -> Route {
        self.route
    }

    /// Its bytes, for another language.
    pub fn bytes(&self) -> &[u8] {
        &self.body
    }

    /// The message, if it has the id of an `M`.
    pub fn read<M: Message>(&self) -> Option<Result<M, DecodeError>> {
        (self.route == M::ROUTE).then(|| M::decode(self.version, &self.body))
    }
}
