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
    /// At most once, in any order, and resent until its deadline. The
    /// sender is told of each one that is given up. For voice.
    Timely(u8),
    /// Exactly once, in any order. For events.
    Reliable(u8),
    /// Exactly once, in order. For commands and lockstep frames.
    Ordered(u8),
}

impl Channel {
    /// Its number within its class.
    pub const fn number(self) -> u8 {
        let (Self::Unreliable(number)
        | Self::Latest(number)
        | Self::Timely(number)
        | Self::Reliable(number)
        | Self::Ordered(number)) = self;
        number
    }

    /// Whether every message must arrive.
    pub const fn is_guaranteed(self) -> bool {
        matches!(self, Self::Reliable(_) | Self::Ordered(_))
    }

    /// Whether a lost message is sent again.
    pub const fn resends(self) -> bool {
        !matches!(self, Self::Unreliable(_) | Self::Latest(_))
    }
}
