use std::time::Duration;

use crate::Repair;

/// The most channels that one side of a connection may send on.
pub(crate) const MAX_CHANNELS: usize = 64;

/// An independent stream of messages: a delivery class, and a number within that class.
///
/// Channels need no declaring; one opens when it is first used. Each side may send on 64. Numbers
/// under 7 save a byte a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Channel {
    /// At most once, in any order. For snapshots and inputs, which have their own redundancy.
    Unreliable(u8),
    /// At most once, and never older than one already delivered. A message replaces its unsent
    /// predecessor. For a cursor or a pose.
    Latest(u8),
    /// At most once, in any order, and resent until its [deadline](ChannelOptions::deadline). The
    /// sender is told of each one that is given up. For voice.
    Timely(u8),
    /// Exactly once, in any order. For events.
    Reliable(u8),
    /// Exactly once, in order. For commands and lockstep frames.
    Ordered(u8),
}

impl Channel {
    /// The class's code on the wire, from 1 to 5, and the number.
    pub(crate) const fn to_wire(self) -> (u8, u8) {
        match self {
            Self::Unreliable(number) => (1, number),
            Self::Latest(number) => (2, number),
            Self::Timely(number) => (3, number),
            Self::Reliable(number) => (4, number),
            Self::Ordered(number) => (5, number),
        }
    }

    pub(crate) const fn from_wire(class: u8, number: u8) -> Option<Self> {
        Some(match class {
            1 => Self::Unreliable(number),
            2 => Self::Latest(number),
            3 => Self::Timely(number),
            4 => Self::Reliable(number),
            5 => Self::Ordered(number),
            _ => return None,
        })
    }

    /// Whether every message must arrive.
    pub(crate) const fn is_guaranteed(self) -> bool {
        matches!(self, Self::Reliable(_) | Self::Ordered(_))
    }

    /// Whether a lost message is sent again.
    pub(crate) const fn resends(self) -> bool {
        !matches!(self, Self::Unreliable(_) | Self::Latest(_))
    }
}

/// How this side sends on a channel. The other side need not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChannelOptions {
    /// How much to spend on hiding loss. Default [`Repair::Lean`].
    pub repair: Repair,
    /// When not all fits, a higher priority goes first, and equal ones take turns. A reliable
    /// channel with over 16 KB waiting counts as a transfer, and goes after all others. Default 0.
    pub priority: i8,
    /// For `Unreliable`, `Latest` and `Timely`: how long a message may wait to be sent, or sent
    /// again, before it is given up. Default 250 ms.
    pub deadline: Duration,
    /// The most that may be unsent or unconfirmed, counting 64 bytes extra for each message. One
    /// message larger than this may wait beside it. Default 4 MiB.
    pub queue_bytes: usize,
}

impl Default for ChannelOptions {
    fn default() -> Self {
        Self {
            repair: Repair::default(),
            priority: 0,
            deadline: Duration::from_millis(250),
            queue_bytes: 4 << 20,
        }
    }
}
