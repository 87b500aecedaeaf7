//! The frames inside a sealed packet. The top three bits of a frame's first byte give its kind.

use std::ops::Range;

use tickwire_wire::{DecodeError, Reader, Writer, varint_len};

use crate::channel;
use crate::packet::UNCUT_LEN;
use crate::repair::Recipe;
use crate::{Channel, Reason};

const PADDING: u8 = 0x00;
const CREDIT: u8 = 0x01;
const CLOSE: u8 = 0x02;
const SOURCE: u8 = 0x03;
const SYMBOL: u8 = 0x04;
const PLAIN_SYMBOL: u8 = 0x05;
const CHALLENGE: u8 = 0x06;
const RESPONSE: u8 = 0x07;
const PAUSE: u8 = 0x08;
const THROTTLED: u8 = 0x09;
const ACK: u8 = 0xc0;
const REBUILT_BIT: u8 = 0x20;

const RECEIPT_BIT: u8 = 0x10;
const FRAGMENT_BIT: u8 = 0x08;
const NUMBER_FOLLOWS: u8 = 0x07;

pub(crate) const MAX_ACK_RANGES: usize = 32;
const HOLD_UNIT_US: u64 = 256;

#[derive(Debug)]
pub(crate) enum Frame<'a> {
    Padding,
    /// The peer may be sent reliable messages up to this total cost.
    Credit(u64),
    Close(Reason),
    /// The frames between the last ack or symbol and this one are a source for repair.
    Source,
    Symbol(Symbol<'a>),
    /// Asks for this number back, as proof that a path works.
    Challenge(u64),
    Response(u64),
    /// The sender is suspended, until a later packet without this frame.
    Pause,
    /// The sender is held back by this path.
    Throttled,
    Ack(Ack<'a>),
    Message(Message<'a>),
}

impl<'a> Frame<'a> {
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        match reader.byte()? {
            PADDING => Ok(Self::Padding),
            CREDIT => reader.varint().map(Self::Credit),
            CLOSE => Reason::read(reader).map(Self::Close),
            SOURCE => Ok(Self::Source),
            first @ (SYMBOL | PLAIN_SYMBOL) => Symbol::read(first, reader).map(Self::Symbol),
            CHALLENGE => reader.uint(8).map(Self::Challenge),
            RESPONSE => reader.uint(8).map(Self::Response),
            PAUSE => Ok(Self::Pause),
            THROTTLED => Ok(Self::Throttled),
            first @ ACK.. => Ack::read(first, reader).map(Self::Ack),
            first => Message::read(first, reader).map(Self::Message),
        }
    }
}

pub(crate) fn write_credit(writer: &mut Writer<'_>, limit: u64) {
    writer.byte(CREDIT);
    writer.varint(limit);
}

pub(crate) fn write_close(writer: &mut Writer<'_>, reason: &Reason) {
    writer.byte(CLOSE);
    reason.write(writer);
}

/// The most that a Credit, a Challenge or a Response takes.
pub(crate) const SIGNAL_LEN: usize = 10;

pub(crate) fn write_challenge(writer: &mut Writer<'_>, nonce: u64) {
    writer.byte(CHALLENGE);
    writer.uint(nonce, 8);
}

pub(crate) fn write_response(writer: &mut Writer<'_>, nonce: u64) {
    writer.byte(RESPONSE);
    writer.uint(nonce, 8);
}

pub(crate) fn write_pause(writer: &mut Writer<'_>) {
    writer.byte(PAUSE);
}

pub(crate) fn write_throttled(writer: &mut Writer<'_>) {
    writer.byte(THROTTLED);
}

/// Fills the packet until it has `len` bytes of frames, or is full.
pub(crate) fn write_padding(writer: &mut Writer<'_>, len: usize) {
    writer.reserve(len.saturating_sub(writer.written().len()).min(writer.room())).fill(PADDING);
}

pub(crate) fn write_source(writer: &mut Writer<'_>) {
    writer.byte(SOURCE);
}

/// A repair symbol. The fields are those of its [`Recipe`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbol<'a> {
    pub(crate) mask: u64,
    pub(crate) plain: bool,
    pub(crate) data: &'a [u8],
}

impl<'a> Symbol<'a> {
    pub(crate) const MAX_HEADER_LEN: usize = 1 + 9 + 2;

    /// Writes the header and returns `len` zeros for the sum, unless the recipe is empty or there is no room.
    pub(crate) fn reserve<'w>(
        writer: &'w mut Writer<'_>,
        recipe: &Recipe,
        len: usize,
    ) -> Option<&'w mut [u8]> {
        if recipe.mask == 0 || writer.room() < Self::MAX_HEADER_LEN + len {
            return None;
        }
        writer.byte(if recipe.plain { PLAIN_SYMBOL } else { SYMBOL });
        writer.varint(recipe.mask);
        writer.varint(len as u64);
        let sum = writer.reserve(len);
        sum.fill(0);
        Some(sum)
    }

    fn read(first: u8, reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        Ok(Self { mask: reader.varint()?, plain: first == PLAIN_SYMBOL, data: reader.blob()? })
    }
}

/// Runs of packet numbers that have arrived.
#[derive(Clone, Debug)]
pub(crate) struct Ack<'a> {
    pub(crate) largest: u64,
    /// How long the peer held `largest` before it sent this.
    pub(crate) hold_us: u64,
    /// Bit `i` says that packet `largest - 1 - i` did not arrive, but was rebuilt.
    pub(crate) rebuilt: u64,
    /// Where the first run starts. Most acks have no other.
    newest_start: u64,
    runs: &'a [u8],
}

impl<'a> Ack<'a> {
    /// `ranges` go from the newest down, and must be neither empty nor more than [`MAX_ACK_RANGES`].
    pub(crate) fn write(
        writer: &mut Writer<'_>,
        hold_us: u64,
        rebuilt: u64,
        ranges: impl ExactSizeIterator<Item = Range<u64>>,
    ) {
        writer.byte(ACK | (u8::from(rebuilt != 0) * REBUILT_BIT) | (ranges.len() - 1) as u8);
        if rebuilt != 0 {
            writer.varint(rebuilt);
        }
        let mut previous_start = None;
        for range in ranges {
            match previous_start.replace(range.start) {
                Some(start) => writer.varint(start - range.end - 1),
                None => {
                    writer.varint(range.end - 1);
                    writer.varint(hold_us / HOLD_UNIT_US);
                }
            }
            writer.varint(range.end - range.start - 1);
        }
    }

    fn read(first: u8, reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let rebuilt = if first & REBUILT_BIT == 0 { 0 } else { reader.varint()? };
        let (largest, hold_us) = (reader.varint()?, reader.varint()?.saturating_mul(HOLD_UNIT_US));
        const OVERRUN: DecodeError = DecodeError::Invalid("ack range");
        let newest_start = largest.checked_sub(reader.varint()?).ok_or(OVERRUN)?;
        let (runs, mut below) = (reader.remaining(), newest_start);
        for _ in 0..2 * (first % REBUILT_BIT) {
            below = below.checked_sub(reader.varint()? + 1).ok_or(OVERRUN)?;
        }
        Ok(Self {
            largest,
            hold_us,
            rebuilt,
            newest_start,
            runs: &runs[..runs.len() - reader.remaining().len()],
        })
    }

    /// The runs, from the newest down.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let mut runs = Reader::new(self.runs);
        std::iter::successors(Some(self.newest_start..self.largest + 1), move |newer| {
            let end = newer.start - runs.varint().ok()? - 1;
            Some(end - runs.varint().ok()? - 1..end)
        })
    }
}

/// A message, or a range of its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Message<'a> {
    pub(crate) channel: Channel,
    /// The sender takes an ack of this packet to mean that the message was not discarded.
    pub(crate) watched: bool,
    /// A whole `Unreliable` message does not send it, and reads as 0.
    pub(crate) sequence: u64,
    pub(crate) total_len: usize,
    pub(crate) offset: usize,
    pub(crate) data: &'a [u8],
}

impl<'a> Message<'a> {
    pub(crate) const fn is_whole(&self) -> bool {
        self.data.len() == self.total_len
    }

    const fn has_sequence(channel: Channel, whole: bool) -> bool {
        !(whole && matches!(channel, Channel::Unreliable(_)))
    }

    /// The bytes of the frame before its data.
    pub(crate) fn header_len(&self) -> usize {
        let number = usize::from(channel::to_wire(self.channel).1 >= NUMBER_FOLLOWS);
        let sequence =
            if Self::has_sequence(self.channel, self.is_whole()) { varint_len(self.sequence) } else { 0 };
        let place = if self.is_whole() {
            0
        } else {
            varint_len(self.total_len as u64) + varint_len(self.offset as u64)
        };
        1 + number + sequence + place + varint_len(self.data.len() as u64)
    }

    pub(crate) fn write(&self, writer: &mut Writer<'_>) {
        let (class, number) = channel::to_wire(self.channel);
        let bits = (u8::from(self.watched) * RECEIPT_BIT) | (u8::from(!self.is_whole()) * FRAGMENT_BIT);
        writer.byte(class << 5 | bits | number.min(NUMBER_FOLLOWS));
        if number >= NUMBER_FOLLOWS {
            writer.byte(number);
        }
        if Self::has_sequence(self.channel, self.is_whole()) {
            writer.varint(self.sequence);
        }
        if !self.is_whole() {
            writer.varint(self.total_len as u64);
            writer.varint(self.offset as u64);
        }
        writer.varint(self.data.len() as u64);
        writer.bytes(self.data);
    }

    #[inline]
    fn read(first: u8, reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let number =
            if first & NUMBER_FOLLOWS == NUMBER_FOLLOWS { reader.byte()? } else { first & NUMBER_FOLLOWS };
        let channel = channel::from_wire(first >> 5, number).ok_or(DecodeError::Invalid("frame type"))?;
        let whole = first & FRAGMENT_BIT == 0;
        let sequence = if Self::has_sequence(channel, whole) { reader.varint()? } else { 0 };
        let place =
            if whole { None } else { Some((reader.varint_as("length")?, reader.varint_as("offset")?)) };
        let len = reader.varint_as("length")?;
        let data = reader.bytes(len)?;
        let (total_len, offset): (usize, usize) = place.unwrap_or((len, 0));
        if !whole && (total_len <= UNCUT_LEN || len == 0 || len >= total_len || offset > total_len - len) {
            return Err(DecodeError::Invalid("fragment"));
        }
        Ok(Self { channel, watched: first & RECEIPT_BIT != 0, sequence, total_len, offset, data })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ack_is_pinned() {
        let ranges = [300..302, 290..299, 0..1];
        let mut buffer = [0; 32];
        let mut writer = Writer::new(&mut buffer);
        Ack::write(&mut writer, 1024, 5, ranges.iter().cloned());
        assert_eq!(writer.written(), [0xe2, 5, 0xad, 2, 4, 1, 0, 8, 0xa0, 2, 0]);
        let Ok(Frame::Ack(ack)) = Frame::read(&mut Reader::new(writer.written())) else { panic!() };
        assert_eq!((ack.hold_us, ack.ranges().collect::<Vec<_>>()), (1024, ranges.to_vec()));
    }

    #[test]
    fn a_fragment_is_pinned() {
        let message = Message {
            channel: Channel::Timely(9),
            watched: true,
            sequence: 5,
            total_len: 1280,
            offset: 3,
            data: b"hi",
        };
        let mut buffer = [0; 32];
        let mut writer = Writer::new(&mut buffer);
        message.write(&mut writer);
        assert_eq!(writer.written(), [0x7f, 9, 5, 0x80, 10, 3, 2, b'h', b'i']);
        assert_eq!(message.header_len(), 7);
        assert!(
            matches!(Frame::read(&mut Reader::new(writer.written())), Ok(Frame::Message(m)) if m == message)
        );
    }
}
