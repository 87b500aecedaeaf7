//! A value as other languages hold it: each number in a word of its own, and nothing rounded.

use super::interpreter::{read, write};
use super::{Field, Schema, Value};
use crate::codec::{Length, Linear, Ranged, read_element, write_element};
use crate::message::BAD_VALUE;
use crate::{DecodeError, Decoder, EncodeError, Encoder, NEWEST, Reader, Wire};

pub(super) const WORD: usize = 8;
/// One bit of a message may become many words.
const MAX_LEN: usize = 256 << 20;
/// And no word at all may become any number of bits, by arrays of nothing.
const MAX_EMPTY_BITS: usize = 8 << 20;

/// A value of any [`Schema`], as little-endian words of 8 bytes in the order of its fields. `docs/c.md` has the layout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flat(pub Vec<u8>);

fn word(flat: &mut Reader<'_>) -> Result<u64, EncodeError> {
    flat.array().map(u64::from_le_bytes).map_err(|_| EncodeError::new("the flat value ends too soon"))
}

fn choice(flat: &mut Reader<'_>, count: usize) -> Result<usize, EncodeError> {
    match word(flat)? {
        which if which < count as u64 => Ok(which as usize),
        other => Err(EncodeError::new(format_args!(
            "{} is not from 0 to {}",
            other.cast_signed(),
            count as i64 - 1
        ))),
    }
}

impl Schema {
    /// Appends the bytes of a [`Flat`] value. After an error `out` is as it was.
    pub fn pack(&self, flat: &[u8], out: &mut Vec<u8>) -> Result<(), EncodeError> {
        Encoder::run(NEWEST, out, |encoder| self.write_flat(flat, encoder))
    }

    /// Appends the [`Flat`] form of a value that fills `bytes`.
    pub fn unpack(&self, bytes: &[u8], flat: &mut Vec<u8>) -> Result<(), DecodeError> {
        Decoder::run(NEWEST, bytes, |decoder| self.read_flat(decoder, flat))
    }

    /// As [`pack`](Self::pack), for a part of a message.
    #[doc(hidden)]
    pub fn write_flat(&self, flat: &[u8], encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        let mut flat = Reader::new(flat);
        self.write_words(&mut flat, encoder)?;
        match flat.remaining().len() {
            0 => Ok(()),
            more => Err(EncodeError::new(format_args!("{more} bytes follow the flat value"))),
        }
    }

    /// Whether it is a text or a list of bytes, which lie eight to a word.
    #[doc(hidden)]
    pub fn holds_bytes(&self) -> bool {
        match self {
            Self::List { element, .. } => matches!(**element, Self::Ranged { min: 0, max: 255, .. }),
            other => matches!(other, Self::Text { .. }),
        }
    }

    /// A word is signed, unless its numbers pass those of an `i64`.
    pub(super) const fn integer(&self, word: u64) -> i128 {
        match *self {
            Self::Ranged { max, .. } if max > i64::MAX as i128 => word as i128,
            Self::Varint { bits: 64, signed: false } => word as i128,
            _ => word.cast_signed() as i128,
        }
    }

    fn write_words(&self, flat: &mut Reader<'_>, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        let elements = |element: &Self, len: usize, flat: &mut Reader<'_>, encoder: &mut Encoder<'_>| {
            (0..len).try_for_each(|place| {
                let left = flat.remaining().len();
                write_element(place, encoder, |encoder| element.write_words(flat, encoder))?;
                match flat.remaining().len() == left && encoder.bits.bit_len() > MAX_EMPTY_BITS {
                    true => Err(EncodeError::new("it is over 1 MiB, with elements that hold nothing")),
                    false => Ok(()),
                }
            })
        };
        let fields = |fields: &[Field], flat: &mut Reader<'_>, encoder: &mut Encoder<'_>| {
            let mut fields = fields.iter();
            fields.try_for_each(|it| {
                it.schema.write_words(flat, encoder).map_err(|error| error.within(&it.name))
            })
        };
        let float = |flat: &mut Reader<'_>| word(flat).map(|word| Value::Float(f64::from_bits(word)));
        let leaf = match self {
            // The commonest go straight to their codecs.
            Self::Bool => return (choice(flat, 2)? == 1).write(encoder),
            &Self::Ranged { min, max, clamp } => {
                return write(Ranged::within::<i128>(min, max, clamp), &self.integer(word(flat)?), encoder);
            }
            &Self::Linear { min, max, precision, clamp } => {
                return write(Linear::new(min, max, precision, clamp), &f64::from_bits(word(flat)?), encoder);
            }
            Self::Struct(all) => return fields(all, flat, encoder),
            Self::Enum(variants) => {
                let place = choice(flat, variants.len())?;
                encoder.choice(place as u32, variants.len() as u32);
                return fields(&variants[place].fields, flat, encoder);
            }
            Self::Option(inner) => {
                let is_some = choice(flat, 2)? == 1;
                encoder.bits.bit(is_some);
                return if is_some { inner.write_words(flat, encoder) } else { Ok(()) };
            }
            Self::Array { len, element } => return elements(element, *len as usize, flat, encoder),
            Self::List { max_len, .. } | Self::Text { max_len } => {
                let len = usize::try_from(word(flat)?).unwrap_or(usize::MAX);
                Length::new(*max_len as usize).map_err(EncodeError::new)?.write(len, encoder)?;
                if let Self::List { element, .. } = self
                    && !self.holds_bytes()
                {
                    return elements(element, len, flat, encoder);
                }
                let bytes = &flat.bytes(len.next_multiple_of(WORD)).map_err(EncodeError::new)?[..len];
                if let Self::Text { .. } = self {
                    str::from_utf8(bytes).map_err(EncodeError::new)?;
                }
                return bytes.iter().try_for_each(|byte| byte.write(encoder));
            }
            Self::Varint { .. } | Self::Fixed => Value::Integer(self.integer(word(flat)?)),
            Self::Unit { .. } => Value::List((0..3).map(|_| float(flat)).collect::<Result<_, _>>()?),
            Self::Quaternion { .. } => Value::List((0..4).map(|_| float(flat)).collect::<Result<_, _>>()?),
            Self::F32 | Self::F64 | Self::Log { .. } | Self::Angle { .. } => float(flat)?,
        };
        self.write(&leaf, 1, encoder)
    }

    /// As [`unpack`](Self::unpack), for a part of a message.
    #[doc(hidden)]
    pub fn read_flat(&self, decoder: &mut Decoder<'_>, flat: &mut Vec<u8>) -> Result<(), DecodeError> {
        let elements = |element: &Self, len: usize, decoder: &mut Decoder<'_>, flat: &mut Vec<u8>| {
            (0..len).try_for_each(|_| match flat.len() {
                ..MAX_LEN => read_element(decoder, |decoder| element.read_flat(decoder, flat)),
                _ => Err(DecodeError::Invalid("size: it is over 256 MiB when flat")),
            })
        };
        let mut head = |number: usize| {
            put(number as u64, flat);
            number
        };
        match self {
            Self::Struct(fields) => fields.iter().try_for_each(|field| field.schema.read_flat(decoder, flat)),
            Self::Enum(variants) => {
                let fields = &variants[head(decoder.choice(variants.len() as u32)? as usize)].fields;
                fields.iter().try_for_each(|field| field.schema.read_flat(decoder, flat))
            }
            Self::Option(inner) => match head(decoder.bits.bit()?.into()) {
                0 => Ok(()),
                _ => inner.read_flat(decoder, flat),
            },
            Self::Array { len, element } => elements(element, *len as usize, decoder, flat),
            Self::List { max_len, .. } | Self::Text { max_len } => {
                let len = head(Length::new(*max_len as usize).map_err(DecodeError::Invalid)?.read(decoder)?);
                if let Self::List { element, .. } = self
                    && !self.holds_bytes()
                {
                    return elements(element, len, decoder, flat);
                }
                let start = flat.len();
                (0..len).try_for_each(|_| u8::read(decoder).map(|byte| flat.push(byte)))?;
                let is_sound = !matches!(self, Self::Text { .. }) || str::from_utf8(&flat[start..]).is_ok();
                flat.resize(start + len.next_multiple_of(WORD), 0);
                if is_sound { Ok(()) } else { Err(BAD_VALUE) }
            }
            Self::Bool => decoder.bits.bit().map(|flag| put(flag.into(), flat)),
            &Self::Ranged { min, max, clamp } => {
                read(Ranged::within::<i128>(min, max, clamp), decoder).map(|it: i128| put(it as u64, flat))
            }
            &Self::Linear { min, max, precision, clamp } => {
                read(Linear::new(min, max, precision, clamp), decoder).map(|it: f64| put(it.to_bits(), flat))
            }
            _ => self.read(1, decoder).map(|leaf| append(&leaf, flat)),
        }
    }
}

#[inline]
fn put(word: u64, flat: &mut Vec<u8>) {
    flat.extend_from_slice(&word.to_le_bytes());
}

fn append(leaf: &Value, flat: &mut Vec<u8>) {
    match *leaf {
        Value::Integer(number) => put(number as u64, flat),
        Value::Float(number) => put(number.to_bits(), flat),
        Value::List(ref parts) => parts.iter().for_each(|part| append(part, flat)),
        _ => unreachable!("no other value is a leaf's"),
    }
}
