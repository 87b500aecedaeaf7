//! A schema itself as bytes, which a server sends to a client that joins.

use super::{Audience, Blend, Field, Hint, Marks, Schema, Variant};
use crate::{Append, DecodeError, Reader};

const BAD: DecodeError = DecodeError::Invalid("schema");

impl Schema {
    /// Appends the schema itself, for [`from_description`](Self::from_description).
    #[doc(hidden)]
    pub fn describe(&self, out: &mut Vec<u8>) {
        let mut leaf = |tag: u8, numbers: &[u32], floats: &[f64]| {
            out.push(tag);
            numbers.iter().for_each(|number| out.varint((*number).into()));
            out.extend(floats.iter().flat_map(|float| float.to_le_bytes()));
        };
        match *self {
            Self::Bool => leaf(0, &[], &[]),
            Self::Ranged { min, max, clamp } => {
                leaf(1, &[clamp.into()], &[]);
                [min, max].into_iter().for_each(|limit| write_limit(limit, out));
            }
            Self::Varint { bits, signed } => leaf(2, &[bits, signed.into()], &[]),
            Self::Fixed => leaf(16, &[], &[]),
            Self::F32 => leaf(3, &[], &[]),
            Self::F64 => leaf(4, &[], &[]),
            Self::Linear { min, max, precision, clamp } => leaf(5, &[clamp.into()], &[min, max, precision]),
            Self::Log { min, max, steps, clamp } => leaf(6, &[steps, clamp.into()], &[min, max]),
            Self::Angle { turn, steps } => leaf(7, &[steps], &[turn]),
            Self::Unit { bits, clamp } => leaf(8, &[bits, clamp.into()], &[]),
            Self::Quaternion { bits, clamp } => leaf(9, &[bits, clamp.into()], &[]),
            Self::Text { max_len } => leaf(10, &[max_len], &[]),
            Self::Option(ref inner) => {
                leaf(11, &[], &[]);
                inner.describe(out);
            }
            Self::Array { len, ref element } | Self::List { max_len: len, ref element } => {
                leaf(if matches!(self, Self::Array { .. }) { 12 } else { 13 }, &[len], &[]);
                element.describe(out);
            }
            Self::Struct(ref fields) => {
                leaf(14, &[], &[]);
                write_fields(fields, out);
            }
            Self::Enum(ref variants) => {
                leaf(15, &[variants.len() as u32], &[]);
                for variant in variants {
                    out.blob(variant.name.as_bytes());
                    write_fields(&variant.fields, out);
                }
            }
        }
    }

    /// Reads what [`describe`](Self::describe) wrote.
    #[doc(hidden)]
    pub fn from_description(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        read(reader, Self::MAX_DEPTH)
    }
}

/// The zigzag's bytes, lowest first, with no zeros at the end.
fn write_limit(limit: i128, out: &mut Vec<u8>) {
    let zigzag = (limit << 1 ^ limit >> 127) as u128;
    out.blob(&zigzag.to_le_bytes()[..16 - zigzag.leading_zeros() as usize / 8]);
}

fn read_limit(reader: &mut Reader<'_>) -> Result<i128, DecodeError> {
    let bytes = Some(reader.blob()?).filter(|bytes| bytes.len() <= 9).ok_or(BAD)?;
    let zigzag = bytes.iter().rev().fold(0, |value, &byte| value << 8 | i128::from(byte));
    Ok(zigzag >> 1 ^ -(zigzag & 1))
}

fn write_fields(fields: &[Field], out: &mut Vec<u8>) {
    out.varint(fields.len() as u64);
    for Field { name, schema, marks, .. } in fields {
        let Marks { seen_by, threshold, tolerance, hint, blend, teleports } = marks;
        let blending = *blend as u8 | u8::from(*teleports) << 2;
        out.blob(name.as_bytes());
        schema.describe(out);
        let hint_tag = match hint {
            None => 0,
            Some(Hint::Wraps) => 1,
            Some(Hint::Rate(_)) => 2,
            Some(Hint::Heading { .. }) => 3,
            Some(Hint::SteadyLength(_)) => 4,
        };
        out.push(
            *seen_by as u8
                | u8::from(*threshold != 0.0) << 2
                | hint_tag << 3
                | u8::from(blending != 0) << 6
                | u8::from(*tolerance != 0.0) << 7,
        );
        out.extend((blending != 0).then_some(blending));
        out.extend(
            [threshold, tolerance].into_iter().filter(|it| **it != 0.0).flat_map(|it| it.to_le_bytes()),
        );
        if let Some(sources) = hint.as_ref().map(Hint::sources) {
            out.varint(sources.len() as u64);
            sources.iter().for_each(|source| out.blob(source.as_bytes()));
        }
    }
}

fn float(reader: &mut Reader<'_>) -> Result<f64, DecodeError> {
    reader.array().map(f64::from_le_bytes)
}

fn read(reader: &mut Reader<'_>, depth: usize) -> Result<Schema, DecodeError> {
    let depth = depth.checked_sub(1).ok_or(BAD)?;
    let number = |reader: &mut Reader<'_>| reader.varint_as::<u32>("schema");
    let flag = |reader: &mut Reader<'_>| number(reader).map(|flag| flag != 0);
    Ok(match reader.byte()? {
        0 => Schema::Bool,
        1 => Schema::Ranged { clamp: flag(reader)?, min: read_limit(reader)?, max: read_limit(reader)? },
        2 => Schema::Varint { bits: number(reader)?, signed: flag(reader)? },
        3 => Schema::F32,
        4 => Schema::F64,
        5 => Schema::Linear {
            clamp: flag(reader)?,
            min: float(reader)?,
            max: float(reader)?,
            precision: float(reader)?,
        },
        6 => Schema::Log {
            steps: number(reader)?,
            clamp: flag(reader)?,
            min: float(reader)?,
            max: float(reader)?,
        },
        7 => Schema::Angle { steps: number(reader)?, turn: float(reader)? },
        8 => Schema::Unit { bits: number(reader)?, clamp: flag(reader)? },
        9 => Schema::Quaternion { bits: number(reader)?, clamp: flag(reader)? },
        10 => Schema::Text { max_len: number(reader)? },
        11 => Schema::Option(read(reader, depth)?.into()),
        12 => Schema::Array { len: number(reader)?, element: read(reader, depth)?.into() },
        13 => Schema::List { max_len: number(reader)?, element: read(reader, depth)?.into() },
        14 => Schema::Struct(read_fields(reader, depth)?),
        15 => Schema::Enum(read_each(reader, |reader| {
            Ok(Variant::new(reader.text()?, read_fields(reader, depth)?))
        })?),
        16 => Schema::Fixed,
        _ => return Err(BAD),
    })
}

fn read_each<T>(
    reader: &mut Reader<'_>,
    read: impl Fn(&mut Reader<'_>) -> Result<T, DecodeError>,
) -> Result<Vec<T>, DecodeError> {
    (0..reader.varint()?).map(|_| read(reader)).collect()
}

fn read_fields(reader: &mut Reader<'_>, depth: usize) -> Result<Vec<Field>, DecodeError> {
    read_each(reader, |reader| {
        Ok(Field::new(reader.text()?, read(reader, depth)?).marked(read_marks(reader)?))
    })
}

fn read_marks(reader: &mut Reader<'_>) -> Result<Marks, DecodeError> {
    let flags = reader.byte()?;
    let seen_by = *Audience::ALL.get(usize::from(flags & 3)).ok_or(BAD)?;
    let blending = if flags & 64 == 0 { 0 } else { reader.byte()? };
    let blend = *[Blend::Usual, Blend::Step, Blend::Linear].get(usize::from(blending & !4)).ok_or(BAD)?;
    let threshold = if flags & 4 == 0 { 0.0 } else { float(reader)? };
    let (tolerance, flags) = (if flags & 128 == 0 { 0.0 } else { float(reader)? }, flags & 63);
    let sources =
        if flags < 8 { Vec::new() } else { read_each(reader, |reader| reader.text().map(String::from))? };
    let hint = match (flags >> 3, &sources[..]) {
        (0, _) => None,
        (1, []) => Some(Hint::Wraps),
        (2, [rate]) => Some(Hint::Rate(rate.clone())),
        (3, [speed, angle]) => Some(Hint::Heading { speed: speed.clone(), angle: angle.clone() }),
        (4, _) => Some(Hint::SteadyLength(sources)),
        _ => return Err(BAD),
    };
    Ok(Marks { seen_by, threshold, tolerance, hint, blend, teleports: blending & 4 != 0 })
}
