//! The bits of a snapshot message: its tick, its first id, its entries in order of id, and where it ends.

use tickwire_wire::{BitReader, BitWriter, Column, Columns, DecodeError, EntityId, Tick, unzigzag, zigzag};

use crate::coverage::Span;

/// The most that closing a message takes.
pub(crate) const TRAILER_BITS: usize = 2 + 65;
/// Ticks stay far enough below 2^64 for sums not to overflow.
const TICK_HIGH_LIMIT: u32 = 1 << 30;

#[derive(Clone, Copy, Debug)]
struct Packing {
    min: i32,
    max: i32,
    bits: u32,
    /// The bits that tell how long a difference is.
    length_bits: u32,
}

/// How the fields of one schema are packed.
#[derive(Debug)]
pub(crate) struct Layout(Vec<Packing>);

impl Layout {
    pub(crate) fn new(schema: &Columns) -> Self {
        let column = |field: &Column| Packing {
            min: *field.range().start(),
            max: *field.range().end(),
            bits: field.bits(),
            length_bits: u32::BITS - field.bits().min(31).leading_zeros(),
        };
        Self(schema.fields().iter().map(column).collect())
    }
}

/// What a message says of one entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Removed,
    Full,
    /// Differences from the state this many ticks back.
    Delta {
        age: u32,
    },
}

pub(crate) struct Encoder<'a> {
    pub(crate) bits: BitWriter<'a>,
    layout: &'a Layout,
    /// The lowest id that the next entry can have.
    next_id: u32,
    /// The age of the last baseline, which the next entry can repeat for one bit.
    pub(crate) age: u32,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(bytes: &'a mut Vec<u8>, layout: &'a Layout, tick: Tick, first: EntityId) -> Self {
        let mut bits = BitWriter::new(bytes);
        bits.bits(tick.0 as u32 & 0xfff, 12);
        bits.varint((tick.0 >> 12) as u32 & 0xf_ffff);
        bits.varint((tick.0 >> 32) as u32);
        bits.varint(first.0);
        Self { bits, layout, next_id: first.0, age: 0 }
    }

    /// Writes an entry, unless the message would then be over `limit_bits`. After that only `finish` may follow.
    pub(crate) fn entry(
        &mut self,
        id: EntityId,
        state: Option<&[i32]>,
        baseline: Option<(u32, &[i32])>,
        limit_bits: usize,
    ) -> bool {
        let mark = self.bits.bit_len();
        self.bits.bit(true);
        self.bits.varint(id.0 - self.next_id);
        match (state, baseline) {
            (Some(values), Some((age, old))) => self.delta(values, age, old),
            (Some(values), None) => {
                self.bits.bits(0b100, 3);
                for (value, column) in values.iter().zip(&self.layout.0) {
                    self.bits.bits(value.abs_diff(column.min), column.bits);
                }
            }
            (None, _) => self.bits.bits(0b000, 3),
        }
        let fits = self.bits.bit_len() + TRAILER_BITS <= limit_bits;
        if fits {
            self.next_id = id.0.wrapping_add(1);
        } else {
            self.bits.rewind(mark);
        }
        fits
    }

    fn delta(&mut self, values: &[i32], age: u32, old: &[i32]) {
        if age == self.age {
            self.bits.bit(true);
        } else {
            self.bits.bits(0b10, 2);
            self.bits.varint(age - 1);
            self.age = age;
        }
        for ((value, old), column) in values.iter().zip(old).zip(&self.layout.0) {
            match zigzag(value.wrapping_sub(*old)) {
                0 => self.bits.bits(0, column.bits.min(1)),
                difference => {
                    let length = difference.ilog2();
                    self.bits.bits(length << 1 | 1, column.length_bits + 1);
                    self.bits.bits(difference - (1 << length), length);
                }
            }
        }
    }

    /// `stop` is the first id that the message does not vouch for, if there is one.
    pub(crate) fn finish(mut self, stop: Option<EntityId>) {
        self.bits.bit(false);
        self.bits.bit(stop.is_some());
        if let Some(stop) = stop {
            self.bits.varint(stop.0 - self.next_id);
        }
        self.bits.finish();
    }
}

pub(crate) struct Decoder<'a> {
    bits: BitReader<'a>,
    layout: &'a Layout,
    pub(crate) tick: Tick,
    first: EntityId,
    next_id: u64,
    age: u32,
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(bytes: &'a [u8], layout: &'a Layout) -> Result<Self, DecodeError> {
        let mut bits = BitReader::new(bytes);
        let (low, middle, high, first) = (bits.bits(12)?, bits.varint()?, bits.varint()?, bits.varint()?);
        if middle >= 1 << 20 || high >= TICK_HIGH_LIMIT {
            return Err(DecodeError::Invalid("tick"));
        }
        let tick = Tick(u64::from(high) << 32 | u64::from(middle << 12 | low));
        Ok(Self { bits, layout, tick, first: EntityId(first), next_id: first.into(), age: 0 })
    }

    fn id(&mut self) -> Result<u32, DecodeError> {
        u32::try_from(self.next_id + u64::from(self.bits.varint()?))
            .map_err(|_| DecodeError::Invalid("entity id"))
    }

    /// The next entry. Unless it is a removal, [`values`](Self::values) must follow.
    pub(crate) fn entry(&mut self) -> Result<Option<(EntityId, Entry)>, DecodeError> {
        if !self.bits.bit()? {
            return Ok(None);
        }
        let id = self.id()?;
        self.next_id = u64::from(id) + 1;
        let entry = if self.bits.bit()? {
            Entry::Delta { age: self.age }
        } else if self.bits.bit()? {
            self.age = self.bits.varint()?.saturating_add(1);
            Entry::Delta { age: self.age }
        } else if self.bits.bit()? {
            Entry::Full
        } else {
            Entry::Removed
        };
        Ok(Some((EntityId(id), entry)))
    }

    /// Appends the entry's values to `out`.
    pub(crate) fn values(&mut self, baseline: Option<&[i32]>, out: &mut Vec<i32>) -> Result<(), DecodeError> {
        for (index, column) in self.layout.0.iter().enumerate() {
            let value = match baseline {
                None => column.min.wrapping_add_unsigned(self.bits.bits(column.bits)?),
                Some(old) if self.bits.bits(column.bits.min(1))? == 0 => old[index],
                Some(old) => {
                    let length = self.bits.bits(column.length_bits)?;
                    old[index].wrapping_add(unzigzag(1 << length | self.bits.bits(length)?))
                }
            };
            if !(column.min..=column.max).contains(&value) {
                return Err(DecodeError::Invalid("value"));
            }
            out.push(value);
        }
        Ok(())
    }

    /// The ids that the message vouches for.
    pub(crate) fn finish(mut self) -> Result<Span, DecodeError> {
        let last = if self.bits.bit()? { self.id()?.checked_sub(1) } else { Some(u32::MAX) };
        match last.map(EntityId) {
            Some(last) if last >= self.first && self.bits.bits_left() < 8 => {
                Ok(Span { first: self.first, last })
            }
            _ => Err(DecodeError::Invalid("end of message")),
        }
    }
}
