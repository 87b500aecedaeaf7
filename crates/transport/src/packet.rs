//! The clear header of a sealed packet.

use tickwire_wire::{DecodeError, Reader, Writer};

use crate::cipher::TAG_LEN;

/// The size at which packets start. It fits inside a QUIC datagram.
pub(crate) const FIRST_PACKET_LEN: usize = 1100;
/// The size that they fall back to: what every IPv4 host must take.
pub(crate) const LEAST_PACKET_LEN: usize = 548;
pub(crate) const MAX_HEADER_LEN: usize = 8;
/// A message of this size is never cut, on any path.
pub(crate) const UNCUT_LEN: usize = whole_message_len(LEAST_PACKET_LEN);

/// The largest message that a packet takes whole. The rest is for its header, an ack and the tag.
pub(crate) const fn whole_message_len(packet_len: usize) -> usize {
    packet_len - MAX_HEADER_LEN - TAG_LEN - 52
}

const _: () = assert!(MAX_HEADER_LEN + TAG_LEN <= 24);

const SEALED: u8 = 0x80;

/// How soon the sender of a packet wants it acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// No ack need be sent for its sake.
    None,
    /// Within the ack delay, so that the ack can ride on data.
    Lazy,
    /// The same, but at once if packets before it are missing: the sender has something to resend.
    OnGap,
    /// At once.
    Now,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub(crate) urgency: Urgency,
    /// The id that the receiver chose.
    pub(crate) connection: u32,
    /// The packet number, of which only the low `number_len` bytes travel.
    pub(crate) number: u64,
    pub(crate) number_len: usize,
}

pub(crate) fn is_sealed(datagram: &[u8]) -> bool {
    datagram.first().is_some_and(|flags| flags & SEALED != 0)
}

impl Header {
    /// `unacked` is how far `number` lies past the last one that the peer is known to have.
    pub(crate) fn new(connection: u32, number: u64, unacked: u64) -> Self {
        let number_len = 1 + usize::from(unacked >= 1 << 6) + usize::from(unacked >= 1 << 14);
        Self { urgency: Urgency::None, connection, number, number_len }
    }

    fn connection_len(&self) -> usize {
        (self.connection | 1).ilog2() as usize / 8 + 1
    }

    pub(crate) fn len(&self) -> usize {
        1 + self.connection_len() + self.number_len
    }

    pub(crate) fn write(&self, writer: &mut Writer<'_>) {
        let lens = (self.connection_len() - 1) << 2 | (self.number_len - 1);
        writer.byte(SEALED | (self.urgency as u8) << 4 | lens as u8);
        writer.uint(self.connection.into(), self.connection_len());
        writer.uint(self.number, self.number_len);
    }

    pub(crate) fn read(datagram: &[u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(datagram);
        let flags = usize::from(reader.byte()?);
        let (connection_len, number_len) = ((flags >> 2 & 3) + 1, (flags & 3) + 1);
        let header = Self {
            urgency: [Urgency::None, Urgency::Lazy, Urgency::OnGap, Urgency::Now][flags >> 4 & 3],
            connection: reader.uint(connection_len)? as u32,
            number: reader.uint(number_len)?,
            number_len,
        };
        if flags & 0x40 != 0 || number_len > 3 || connection_len != header.connection_len() {
            return Err(DecodeError::Invalid("flags"));
        }
        reader.bytes(TAG_LEN).map(|_| header)
    }

    /// The full packet number: the one with these low bytes that lies nearest to `expected`.
    pub(crate) fn number_near(&self, expected: u64) -> u64 {
        let span = 1 << (8 * self.number_len);
        let lowest = expected.saturating_sub(span / 2);
        lowest + (self.number.wrapping_sub(lowest) & (span - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_survives_the_wrap_of_its_low_bytes() {
        for number in [8, 16, 24, 32, 48].into_iter().flat_map(|bits| (1u64 << bits) - 3..(1 << bits) + 3) {
            for (unacked, connection) in [(0, 0), (63, 255), (64, 256), (20_000, u32::MAX)] {
                let mut buffer = [0; MAX_HEADER_LEN + TAG_LEN];
                Header::new(connection, number, unacked).write(&mut Writer::new(&mut buffer));
                let header = Header::read(&buffer).unwrap();
                assert_eq!(header.connection, connection);
                assert_eq!(header.number_near(number.saturating_sub(unacked)), number);
                assert_eq!(header.number_near(number + 100), number);
            }
        }
    }
}
