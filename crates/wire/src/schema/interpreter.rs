//! Runs a schema over values whose type is known only at run time, with the codecs that the derive uses.

use super::{Field, Schema};
use crate::codec::{
    Angle, Codec, Length, Linear, Log, Plain, Quaternion, Ranged, Unit, Varint, read_element, write_element,
};
use crate::{DecodeError, Decoder, EncodeError, Encoder, NEWEST};

const TOO_DEEP: &str = "schema: it nests more than 24 deep";

/// A value of any [`Schema`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// For `Bool`.
    Bool(bool),
    /// For `Ranged` and `Varint`, and the steps of a `Fixed`.
    Integer(i128),
    /// For exact and quantized floats.
    Float(f64),
    /// For `Text`.
    Text(String),
    /// For `Option`.
    Option(Option<Box<Value>>),
    /// The elements of an array, a list or a direction, or the fields of a struct.
    List(Vec<Value>),
    /// A variant's place in its enum, and its fields.
    Variant(u32, Vec<Value>),
}

impl Schema {
    /// Appends a value's bytes. After an error `out` is as it was.
    pub fn encode(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        Encoder::run(NEWEST, out, |encoder| self.write(value, Self::MAX_DEPTH, encoder))
    }

    /// Reads a value that fills `bytes`.
    pub fn decode(&self, bytes: &[u8]) -> Result<Value, DecodeError> {
        Decoder::run(NEWEST, bytes, |decoder| self.read(Self::MAX_DEPTH, decoder))
    }

    pub(super) fn write(
        &self,
        value: &Value,
        depth: usize,
        encoder: &mut Encoder<'_>,
    ) -> Result<(), EncodeError> {
        let depth = depth.checked_sub(1).ok_or_else(|| EncodeError::new(TOO_DEEP))?;
        let write_all = |element: &Self, values: &[Value], encoder: &mut Encoder<'_>| {
            let mut values = values.iter().enumerate();
            values.try_for_each(|(place, value)| {
                write_element(place, encoder, |encoder| element.write(value, depth, encoder))
            })
        };
        match (self, value) {
            (Self::Bool, Value::Bool(value)) => Plain.write(value, encoder),
            (&Self::Ranged { min, max, clamp }, Value::Integer(value)) => {
                write(Ranged::within::<i128>(min, max, clamp), value, encoder)
            }
            (&Self::Varint { bits, signed }, Value::Integer(value)) => {
                write(Varint::new(bits, signed), value, encoder)
            }
            (Self::F32, &Value::Float(value)) if (value as f32).is_finite() == value.is_finite() => {
                Plain.write(&(value as f32), encoder)
            }
            (Self::Fixed, _) => Self::STEPS.write(value, 1, encoder),
            (Self::F64, Value::Float(value)) => Plain.write(value, encoder),
            (&Self::Linear { min, max, precision, clamp }, Value::Float(value)) => {
                write(Linear::new(min, max, precision, clamp), value, encoder)
            }
            (&Self::Log { min, max, steps, clamp }, Value::Float(value)) => {
                write(Log::new(min, max, steps, clamp), value, encoder)
            }
            (&Self::Angle { turn, steps }, Value::Float(value)) => {
                write(Angle::new(turn, steps), value, encoder)
            }
            (&Self::Unit { bits, clamp }, Value::List(parts)) => {
                write(Unit::new(bits, clamp), &floats::<3>(parts)?, encoder)
            }
            (&Self::Quaternion { bits, clamp }, Value::List(parts)) => {
                write(Quaternion::new(bits, clamp), &floats::<4>(parts)?, encoder)
            }
            (&Self::Text { max_len }, Value::Text(text)) => {
                write(Length::new(max_len as usize).map(Length::text), text, encoder)
            }
            (Self::Option(inner), Value::Option(value)) => {
                encoder.bits.bit(value.is_some());
                value.iter().try_for_each(|value| inner.write(value, depth, encoder))
            }
            (Self::Array { len, element }, Value::List(values)) if values.len() == *len as usize => {
                write_all(element, values, encoder)
            }
            (Self::List { max_len, element }, Value::List(values)) => {
                Length::new(*max_len as usize).map_err(EncodeError::new)?.write(values.len(), encoder)?;
                write_all(element, values, encoder)
            }
            (Self::Struct(fields), Value::List(values)) => write_fields(fields, values, depth, encoder),
            (Self::Enum(variants), Value::Variant(place, values)) => {
                let variant = variants.get(*place as usize).ok_or_else(mismatch)?;
                encoder.choice(*place, variants.len() as u32);
                write_fields(&variant.fields, values, depth, encoder)
            }
            _ => Err(mismatch()),
        }
    }

    pub(super) fn read(&self, depth: usize, decoder: &mut Decoder<'_>) -> Result<Value, DecodeError> {
        let depth = depth.checked_sub(1).ok_or(DecodeError::Invalid(TOO_DEEP))?;
        let read_all = |element: &Self, len: usize, decoder: &mut Decoder<'_>| {
            let values = (0..len).map(|_| read_element(decoder, |decoder| element.read(depth, decoder)));
            values.collect::<Result<_, _>>().map(Value::List)
        };
        match *self {
            Self::Bool => Plain.read(decoder).map(Value::Bool),
            Self::Ranged { min, max, clamp } => {
                read(Ranged::within::<i128>(min, max, clamp), decoder).map(Value::Integer)
            }
            Self::Varint { bits, signed } => read(Varint::new(bits, signed), decoder).map(Value::Integer),
            Self::F32 => Plain.read(decoder).map(|value: f32| Value::Float(value.into())),
            Self::Fixed => Self::STEPS.read(1, decoder),
            Self::F64 => Plain.read(decoder).map(Value::Float),
            Self::Linear { min, max, precision, clamp } => {
                read(Linear::new(min, max, precision, clamp), decoder).map(Value::Float)
            }
            Self::Log { min, max, steps, clamp } => {
                read(Log::new(min, max, steps, clamp), decoder).map(Value::Float)
            }
            Self::Angle { turn, steps } => read(Angle::new(turn, steps), decoder).map(Value::Float),
            Self::Unit { bits, clamp } => read(Unit::new(bits, clamp), decoder).map(list_of_floats::<3>),
            Self::Quaternion { bits, clamp } => {
                read(Quaternion::new(bits, clamp), decoder).map(list_of_floats::<4>)
            }
            Self::Text { max_len } => {
                read(Length::new(max_len as usize).map(Length::text), decoder).map(Value::Text)
            }
            Self::Option(ref inner) => {
                let value = decoder.bits.bit()?.then(|| inner.read(depth, decoder).map(Box::new));
                value.transpose().map(Value::Option)
            }
            Self::Array { len, ref element } => read_all(element, len as usize, decoder),
            Self::List { max_len, ref element } => {
                let len = Length::new(max_len as usize).map_err(|_| BAD_SCHEMA)?.read(decoder)?;
                read_all(element, len, decoder)
            }
            Self::Struct(ref fields) => read_fields(fields, depth, decoder).map(Value::List),
            Self::Enum(ref variants) => {
                let place = decoder.choice(variants.len() as u32)?;
                read_fields(&variants[place as usize].fields, depth, decoder)
                    .map(|values| Value::Variant(place, values))
            }
        }
    }
}

const BAD_SCHEMA: DecodeError = DecodeError::Invalid("schema");

fn mismatch() -> EncodeError {
    EncodeError::new("the value is not of the schema's type")
}

pub(super) fn write<T>(
    codec: Result<impl Codec<T>, &str>,
    value: &T,
    encoder: &mut Encoder<'_>,
) -> Result<(), EncodeError> {
    codec.map_err(EncodeError::new)?.write(value, encoder)
}

pub(super) fn read<T>(
    codec: Result<impl Codec<T>, &str>,
    decoder: &mut Decoder<'_>,
) -> Result<T, DecodeError> {
    codec.map_err(|_| BAD_SCHEMA)?.read(decoder)
}

fn floats<const N: usize>(parts: &[Value]) -> Result<[f64; N], EncodeError> {
    let parts = <&[Value; N]>::try_from(parts).map_err(|_| mismatch())?;
    // The codec refuses what is not a number.
    Ok(parts.each_ref().map(|part| if let Value::Float(part) = part { *part } else { f64::NAN }))
}

fn list_of_floats<const N: usize>(parts: [f64; N]) -> Value {
    Value::List(parts.map(Value::Float).into())
}

fn write_fields(
    fields: &[Field],
    values: &[Value],
    depth: usize,
    encoder: &mut Encoder<'_>,
) -> Result<(), EncodeError> {
    if fields.len() != values.len() {
        return Err(mismatch());
    }
    let mut pairs = fields.iter().zip(values);
    pairs.try_for_each(|(field, value)| {
        field.schema.write(value, depth, encoder).map_err(|error| error.within(&field.name))
    })
}

fn read_fields(fields: &[Field], depth: usize, decoder: &mut Decoder<'_>) -> Result<Vec<Value>, DecodeError> {
    fields.iter().map(|field| field.schema.read(depth, decoder)).collect()
}
