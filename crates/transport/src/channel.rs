use std::time::Duration;

use crate::{Channel, Repair};

/// The most channels that one side of a connection may send on.
pub(crate) const MAX_CHANNELS: usize = 64;

/// The class's code on the wire, from 1 to 5, and the number.
pub(crate) const fn to_wire(channel: Channel) -> (u8, u8) {
    match channel {
        Channel::Unreliable(number) => (1, number),
        Channel::Latest(number) => (2, number),
        Channel::Timely(number) => (3, number),
        Channel::Reliable(number) => (4, number),
        Channel::Ordered(number) => (5, number),
    }
}

pub(crate) const fn from_wire(class: u8, number: u8) -> Option<Channel> {
    Some(match class {
        1 => Channel::Unreliable(number),
        2 => Channel::Latest(number),
        3 => Channel::Timely(number),
        4 => Channel::Reliable(number),
        5 => Channel::Ordered(number),
        _ => return None,
    })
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
