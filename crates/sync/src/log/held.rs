//! A held input, and the bits that tell how it changed.

use tickwire_wire::codec::{Codec, Length, List, Plain};
use tickwire_wire::{
    BitReader, BitWriter, DecodeError, Decoder, EncodeError, Encoder, Schema, Version, Wire,
};

use crate::{Refusal, Seat};

/// The most bytes in a held input.
pub const MAX_INPUT_LEN: usize = (1 << LEN_BITS) - 1;
const LEN_BITS: u32 = 6;

/// The bytes past its length are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Held {
    len: u8,
    bytes: [u8; MAX_INPUT_LEN],
}

impl Held {
    /// What a seat holds before its first input.
    pub(crate) const BLANK: Self = Self { len: 0, bytes: [0; _] };

    pub(crate) fn new(input: &[u8]) -> Option<Self> {
        let mut held = Self { len: input.len() as u8, ..Self::BLANK };
        held.bytes.get_mut(..input.len())?.copy_from_slice(input);
        Some(held)
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }

    #[inline]
    pub(crate) fn write_change(&self, old: &Self, bits: &mut BitWriter<'_>) {
        bits.bit(self.len != old.len);
        if self.len != old.len {
            bits.bits(self.len.into(), LEN_BITS);
        }
        for (&new, &old) in self.bytes().iter().zip(&old.bytes) {
            if new == old { bits.bit(false) } else { bits.bits(u32::from(new) << 1 | 1, 9) }
        }
    }

    #[inline]
    pub(crate) fn read_change(&mut self, bits: &mut BitReader<'_>) -> Result<(), DecodeError> {
        if bits.bit()? {
            self.len = bits.bits(LEN_BITS)? as u8;
            self.bytes[self.len.into()..].fill(0);
        }
        for byte in &mut self.bytes[..self.len.into()] {
            if bits.bit()? {
                *byte = bits.bits(8)? as u8;
            }
        }
        Ok(())
    }
}

const AS_LIST: List<Plain> = match Length::new(MAX_INPUT_LEN) {
    Ok(length) => length.list_of(Plain),
    Err(_) => unreachable!(),
};

impl Wire for Held {
    const DEPTH: usize = 2;

    fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        AS_LIST.write(&self.bytes().to_vec(), encoder)
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        AS_LIST.read(decoder).map(|bytes: Vec<u8>| Self::new(&bytes).expect("the list has the same limit"))
    }

    fn schema(version: Version) -> Schema {
        Codec::<Vec<u8>>::schema(&AS_LIST, version)
    }
}

/// Appends the body of a record: the inputs that changed, in order of seat as `(seat, old, new)`, and then
/// `extras`. With nothing to say it is empty.
#[inline]
pub(crate) fn write_body<'a>(
    inputs: impl Iterator<Item = (Seat, &'a Held, &'a Held)>,
    extras: &[u8],
    out: &mut Vec<u8>,
) {
    let (mut bits, mut next) = (BitWriter::new(out), 0);
    for (seat, old, new) in inputs.filter(|(_, old, new)| old != new) {
        bits.bit(true);
        bits.varint(u32::from(seat.0) - next);
        new.write_change(old, &mut bits);
        next = u32::from(seat.0) + 1;
    }
    if next > 0 || !extras.is_empty() {
        bits.bit(false);
    }
    bits.finish();
    out.extend_from_slice(extras);
}

/// Calls `change` for each seat that a body names, to read its change, and returns the extras.
#[inline]
pub(crate) fn read_body(
    body: &[u8],
    mut change: impl FnMut(Seat, &mut BitReader<'_>) -> Result<(), Refusal>,
) -> Result<&[u8], Refusal> {
    let (mut bits, mut next) = (BitReader::new(body), 0);
    while !body.is_empty() && bits.bit()? {
        let seat =
            u16::try_from(next + u64::from(bits.varint()?)).map_err(|_| DecodeError::Invalid("seat"))?;
        change(Seat(seat), &mut bits)?;
        next = u64::from(seat) + 1;
    }
    Ok(&body[body.len() - bits.bits_left() / 8..])
}
