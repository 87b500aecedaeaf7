//! Values as Protobuf. Fields and variants are numbered from 1, in their order. `docs/door.md` has the types.

use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use tickwire_wire::format::FormatError;
use tickwire_wire::{Field, Schema, Value};

use super::json::{FIXED_ONE, element_of};

/// The most values that one message may stand for, since an empty part costs two bytes and may be a large struct.
const MAX_VALUES: usize = 1 << 18;

fn wire_type(schema: &Schema) -> WireType {
    match schema {
        Schema::Bool | Schema::Ranged { .. } | Schema::Varint { .. } => WireType::Varint,
        Schema::F32 => WireType::ThirtyTwoBit,
        Schema::F64 | Schema::Linear { .. } | Schema::Log { .. } | Schema::Angle { .. } | Schema::Fixed => {
            WireType::SixtyFourBit
        }
        _ => WireType::LengthDelimited,
    }
}

fn is_byte(schema: &Schema) -> bool {
    matches!(schema, Schema::Ranged { min: 0, max: 255, .. })
}

/// What is no struct or enum is the one field of a message.
pub(super) fn write(schema: &Schema, value: &Value, out: &mut Vec<u8>) {
    match (schema, value) {
        (Schema::Struct(fields), Value::List(values)) => write_fields(fields, values, out),
        (Schema::Enum(variants), Value::Variant(place, values)) => {
            delimit(place + 1, out, |out| write_fields(&variants[*place as usize].fields, values, out));
        }
        _ => write_field(1, schema, value, out),
    }
}

fn write_fields(fields: &[Field], values: &[Value], out: &mut Vec<u8>) {
    (1..)
        .zip(fields.iter().zip(values))
        .for_each(|(tag, (field, value))| write_field(tag, &field.schema, value, out));
}

fn write_field(tag: u32, schema: &Schema, value: &Value, out: &mut Vec<u8>) {
    match (schema, element_of(schema), value) {
        (Schema::Option(inner), _, Value::Option(value)) => {
            value.iter().for_each(|value| write_one(tag, inner, value, out))
        }
        (_, Some(element), Value::List(values)) if is_byte(element) => delimit(tag, out, |out| {
            out.extend(
                values.iter().map(|value| if let Value::Integer(byte) = value { *byte as u8 } else { 0 }),
            );
        }),
        (_, Some(element), Value::List(values)) => {
            values.iter().for_each(|value| write_one(tag, element, value, out))
        }
        _ => write_one(tag, schema, value, out),
    }
}

fn write_one(tag: u32, schema: &Schema, value: &Value, out: &mut Vec<u8>) {
    match (wire_type(schema), value) {
        (_, Value::Text(text)) => return delimit(tag, out, |out| out.extend(text.as_bytes())),
        (WireType::LengthDelimited, _) => return delimit(tag, out, |out| write(schema, value, out)),
        (wire_type, _) => encode_key(tag, wire_type, out),
    }
    match (schema, value) {
        (Schema::F32, Value::Float(value)) => out.extend((*value as f32).to_le_bytes()),
        (Schema::Fixed, Value::Integer(steps)) => out.extend((*steps as f64 / FIXED_ONE).to_le_bytes()),
        (_, Value::Float(value)) => out.extend(value.to_le_bytes()),
        (_, Value::Integer(value)) => encode_varint(*value as u64, out),
        _ => out.push((*value == Value::Bool(true)).into()),
    }
}

fn delimit(tag: u32, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let mut inner = Vec::new();
    write(&mut inner);
    encode_key(tag, WireType::LengthDelimited, out);
    encode_varint(inner.len() as u64, out);
    out.extend(inner);
}

/// One occurrence of a field: its tag, its type and its bytes.
type Record<'a> = (u32, WireType, &'a [u8]);

fn split<'a>(wire_type: WireType, rest: &mut &'a [u8]) -> Result<&'a [u8], FormatError> {
    let len = match wire_type {
        WireType::Varint => rest.iter().take_while(|byte| **byte >= 0x80).count() + 1,
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        WireType::LengthDelimited => decode_varint(rest)?.try_into()?,
        WireType::StartGroup | WireType::EndGroup => return Err("it has a group".into()),
    };
    Ok(rest.split_off(..len).ok_or("it is cut short")?)
}

fn records(mut rest: &[u8]) -> Result<Vec<Record<'_>>, FormatError> {
    let next = |rest: &mut _| {
        decode_key(rest).map_err(Into::into).and_then(|(tag, kind)| Ok((tag, kind, split(kind, rest)?)))
    };
    std::iter::from_fn(|| (!rest.is_empty()).then(|| next(&mut rest))).collect()
}

pub(super) fn read(schema: &Schema, bytes: &[u8]) -> Result<Value, FormatError> {
    Reader { values: 0 }.message(schema, bytes)
}

struct Reader {
    values: usize,
}

impl Reader {
    fn message(&mut self, schema: &Schema, bytes: &[u8]) -> Result<Value, FormatError> {
        match schema {
            Schema::Struct(fields) => self.fields(fields, bytes).map(Value::List),
            Schema::Enum(variants) => {
                let (tag, _, inner) = records(bytes)?.pop().ok_or("a oneof is not set")?;
                let variant = variants.get(tag as usize - 1).ok_or("a oneof has no such field")?;
                Ok(Value::Variant(tag - 1, self.fields(&variant.fields, inner)?))
            }
            _ => self.field(1, schema, &records(bytes)?),
        }
    }

    fn fields(&mut self, fields: &[Field], bytes: &[u8]) -> Result<Vec<Value>, FormatError> {
        let records = records(bytes)?;
        let read = |(tag, field): (u32, &Field)| {
            self.field(tag, &field.schema, &records)
                .map_err(|error| format!("{}: {error}", field.name).into())
        };
        (1..).zip(fields).map(read).collect()
    }

    fn field(&mut self, tag: u32, schema: &Schema, records: &[Record<'_>]) -> Result<Value, FormatError> {
        let mut own = records.iter().filter(|record| record.0 == tag).map(|&(_, kind, bytes)| (kind, bytes));
        match (schema, element_of(schema)) {
            (Schema::Option(inner), _) => {
                Ok(Value::Option(own.next_back().map(|one| self.one(inner, one).map(Box::new)).transpose()?))
            }
            (_, Some(element)) if is_byte(element) => {
                let bytes = own.next_back().map_or(&[][..], |(_, bytes)| bytes);
                Ok(Value::List(bytes.iter().map(|byte| Value::Integer((*byte).into())).collect()))
            }
            (_, Some(element)) => {
                let (mut values, wanted) = (Vec::new(), wire_type(element));
                for (kind, mut bytes) in own {
                    let is_packed = kind == WireType::LengthDelimited && kind != wanted;
                    while is_packed && !bytes.is_empty() {
                        values.push(self.one(element, (wanted, split(wanted, &mut bytes)?))?);
                    }
                    values.extend((!is_packed).then(|| self.one(element, (kind, bytes))).transpose()?);
                }
                Ok(Value::List(values))
            }
            // What is left out is zero.
            _ => self.one(schema, own.next_back().unwrap_or((wire_type(schema), &[]))),
        }
    }

    fn one(&mut self, schema: &Schema, (kind, mut bytes): (WireType, &[u8])) -> Result<Value, FormatError> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err("it has over 262,144 values".into());
        } else if kind != wire_type(schema) {
            return Err(format!("expected {:?}, and found {kind:?}", wire_type(schema)).into());
        }
        let number =
            if kind == WireType::Varint && !bytes.is_empty() { decode_varint(&mut bytes)? } else { 0 };
        let double = bytes.try_into().map_or(0.0, f64::from_le_bytes);
        Ok(match schema {
            Schema::Bool => Value::Bool(number != 0),
            Schema::Ranged { min: ..0, .. } | Schema::Varint { signed: true, .. } => {
                Value::Integer(number.cast_signed().into())
            }
            Schema::Ranged { .. } | Schema::Varint { .. } => Value::Integer(number.into()),
            Schema::F32 => Value::Float(bytes.try_into().map_or(0.0, f32::from_le_bytes).into()),
            Schema::Fixed => Value::Integer((double * FIXED_ONE).round() as i128),
            Schema::Text { .. } => Value::Text(str::from_utf8(bytes)?.into()),
            _ if kind == WireType::SixtyFourBit => Value::Float(double),
            _ => self.message(schema, bytes)?,
        })
    }
}
