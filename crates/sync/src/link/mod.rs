//! What passes between a relay and one peer. `docs/protocol.md` has the bytes.

mod feed;
mod mail;
mod post;

use std::collections::VecDeque;
use std::ops::Range;

use tickwire_wire::{Channel, DecodeError, Reader, Wire};

pub(crate) use self::feed::{Feed, Piece};
pub(crate) use self::mail::{Checks, Down, Hello, Keyframe, MAX_TAIL_LEN, Ping, Pong, Up, Welcome};
pub(crate) use self::post::{Letter, Post, letter};
use crate::{Refusal, VERSION};

/// Inputs and frames. Each message repeats what is not yet acknowledged.
pub(crate) const PLAY: Channel = Channel::Unreliable(6);
/// Inputs and frames that are too many to repeat.
pub(crate) const BACKLOG: Channel = Channel::Ordered(5);
/// All else. A large state here holds up no input.
pub(crate) const MAIL: Channel = Channel::Ordered(6);

/// The channels that a match uses; keep your own messages off them. The first repeats itself, so it needs no
/// repair from the transport.
pub const CHANNELS: [Channel; 3] = [PLAY, BACKLOG, MAIL];

/// Something to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message<'a, P> {
    /// To whom.
    pub to: P,
    /// On which of the [`CHANNELS`].
    pub channel: Channel,
    /// Under 40 KiB, but for the welcome of an authoritative server, which holds the header and the schema.
    pub bytes: &'a [u8],
}

impl<'a, P> Message<'a, P> {
    /// The same to a peer of another type, for a game whose peers are not all the transport's.
    pub fn readdressed<Q>(self, to: Q) -> Message<'a, Q> {
        Message { to, channel: self.channel, bytes: self.bytes }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Play,
    /// A ping, or its answer.
    Clock,
    /// A hello, or a refusal.
    Door,
    /// A part of a letter, and its last part.
    Part,
    Last,
    /// Says that a part has arrived.
    Got,
    /// Inputs that go straight from one peer to another.
    Preview,
    /// A relay that has taken a match over asks for a new hello; and that hello.
    Again,
}

/// The first byte of a message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tag {
    pub(crate) kind: Kind,
    pub(crate) is_up: bool,
    /// Counts a peer's rounds, so that a message that was overtaken by a new one is ignored.
    pub(crate) epoch: u8,
}

impl Tag {
    pub(crate) const EPOCHS: u8 = 16;

    pub(crate) const fn new(kind: Kind, is_up: bool) -> Self {
        Self { kind, is_up, epoch: 0 }
    }

    #[inline]
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        use Kind::{Again, Clock, Door, Got, Last, Part, Play, Preview};
        let byte = reader.byte()?;
        let kind = [Play, Clock, Door, Part, Last, Got, Preview, Again][usize::from(byte & 7)];
        Ok(Self { kind, is_up: byte & 8 != 0, epoch: byte >> 4 })
    }

    const fn byte(self) -> u8 {
        self.kind as u8 | (self.is_up as u8) << 3 | self.epoch << 4
    }
}

/// The bytes of one of our own values, which are kept within their limits where they are made.
pub(crate) fn encoded(value: &impl Wire) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(128);
    append(value, &mut bytes);
    bytes
}

pub(crate) fn append(value: &impl Wire, out: &mut Vec<u8>) {
    value.encode(VERSION, out).expect("our own values are within their limits");
}

/// Reads a hello or a refusal, which start with the version of the protocol.
pub(crate) fn read_door<T: Wire>(reader: &mut Reader<'_>) -> Result<T, Refusal> {
    if reader.byte()? != VERSION as u8 {
        return Err(Refusal::Version);
    }
    Ok(T::decode(VERSION, reader.remaining())?)
}

/// Messages that wait to be polled, end to end in one buffer.
#[derive(Debug)]
pub(crate) struct Outbox<P> {
    bytes: Vec<u8>,
    messages: VecDeque<(P, Channel, Range<usize>)>,
}

impl<P: Copy> Outbox<P> {
    pub(crate) const fn new() -> Self {
        Self { bytes: Vec::new(), messages: VecDeque::new() }
    }

    /// Whether its owner should hold back all that can wait.
    pub(crate) fn is_full(&self) -> bool {
        !self.messages.is_empty() && self.bytes.len() > 16 << 20
    }

    #[inline]
    pub(crate) fn push(&mut self, to: P, channel: Channel, tag: Tag, write: impl FnOnce(&mut Vec<u8>)) {
        self.write(to, channel, |out| {
            out.push(tag.byte());
            write(out);
        });
    }

    #[inline]
    pub(crate) fn forward(&mut self, to: P, channel: Channel, bytes: &[u8]) {
        self.write(to, channel, |out| out.extend_from_slice(bytes));
    }

    /// Adds the message that `write` appends, and gives its length.
    #[inline]
    pub(crate) fn write(&mut self, to: P, channel: Channel, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        if self.messages.is_empty() {
            self.bytes.clear();
        }
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.messages.push_back((to, channel, start..self.bytes.len()));
        self.bytes.len() - start
    }

    pub(crate) fn push_door(&mut self, to: P, is_up: bool, value: &impl Wire) {
        self.push(to, MAIL, Tag::new(Kind::Door, is_up), |out| {
            out.push(VERSION as u8);
            append(value, out);
        });
    }

    /// The hello that answers a relay's `Again`. `epoch` is the last that the peer had.
    pub(crate) fn push_again(&mut self, to: P, (generation, epoch): (u8, u8), hello: &Hello) {
        self.push(to, MAIL, Tag { kind: Kind::Again, is_up: true, epoch }, |out| {
            out.extend([generation, VERSION as u8]);
            append(hello, out);
        });
    }

    #[inline]
    pub(crate) fn poll(&mut self) -> Option<Message<'_, P>> {
        self.messages.pop_front().map(|(to, channel, range)| Message {
            to,
            channel,
            bytes: &self.bytes[range],
        })
    }
}
