//! Values as JSON, in the shapes that serde gives the same types. MessagePack has the same shapes.

use serde_json::{Map, Number, Value as Json};
use tickwire_wire::{EncodeError, Field, Schema, Value};

/// The steps of a `Fixed` in one.
pub(super) const FIXED_ONE: f64 = (1_u64 << 32) as f64;

/// What the parts of a value that is a list are.
pub(super) fn element_of(schema: &Schema) -> Option<&Schema> {
    match schema {
        Schema::Array { element, .. } | Schema::List { element, .. } => Some(element),
        Schema::Unit { .. } | Schema::Quaternion { .. } => Some(&Schema::F64),
        _ => None,
    }
}

fn is_tuple(fields: &[Field]) -> bool {
    fields.first().is_some_and(|field| field.name == "0")
}

pub(super) fn write(schema: &Schema, value: &Value) -> Json {
    match (schema, value) {
        (_, Value::Bool(value)) => (*value).into(),
        (Schema::Fixed, Value::Integer(steps)) => (*steps as f64 / FIXED_ONE).into(),
        (_, Value::Integer(value)) => Number::from_i128(*value).map_or(Json::Null, Json::Number),
        (_, Value::Float(value)) => (*value).into(),
        (_, Value::Text(text)) => text.as_str().into(),
        (Schema::Option(inner), Value::Option(Some(value))) => write(inner, value),
        (Schema::Struct(fields), Value::List(values)) => write_fields(fields, values),
        (_, Value::List(values)) => {
            values.iter().filter_map(|value| Some(write(element_of(schema)?, value))).collect()
        }
        (Schema::Enum(variants), Value::Variant(place, values)) => match &variants[*place as usize] {
            variant if variant.fields.is_empty() => variant.name.as_str().into(),
            variant => Json::from_iter([(&variant.name, write_fields(&variant.fields, values))]),
        },
        _ => Json::Null,
    }
}

fn write_fields(fields: &[Field], values: &[Value]) -> Json {
    let parts = fields.iter().zip(values).map(|(field, value)| write(&field.schema, value));
    match fields {
        [only] if is_tuple(fields) => write(&only.schema, &values[0]),
        _ if is_tuple(fields) => parts.collect(),
        _ => fields.iter().map(|field| &field.name).zip(parts).collect(),
    }
}

fn expected(what: &str) -> EncodeError {
    EncodeError::new(format_args!("expected {what}"))
}

/// Ranges and lengths are checked when the value is encoded.
pub(super) fn read(schema: &Schema, json: &Json) -> Result<Value, EncodeError> {
    let float = || json.as_f64().ok_or_else(|| expected("a number"));
    Ok(match schema {
        Schema::Bool => Value::Bool(json.as_bool().ok_or_else(|| expected("true or false"))?),
        Schema::Ranged { .. } | Schema::Varint { .. } => {
            // Lua and JavaScript may write a whole number as a float.
            let whole = json.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i128);
            Value::Integer(
                json.as_number()
                    .and_then(Number::as_i128)
                    .or(whole)
                    .ok_or_else(|| expected("a whole number"))?,
            )
        }
        Schema::Fixed => Value::Integer((float()? * FIXED_ONE).round() as i128),
        Schema::Text { .. } => Value::Text(json.as_str().ok_or_else(|| expected("a string"))?.into()),
        Schema::Option(inner) => {
            Value::Option((!json.is_null()).then(|| read(inner, json).map(Box::new)).transpose()?)
        }
        Schema::Struct(fields) => Value::List(read_fields(fields, json)?),
        Schema::Enum(variants) => {
            let entry =
                json.as_object().filter(|object| object.len() == 1).and_then(|object| object.iter().next());
            let (name, inner) =
                entry.map_or((json.as_str(), &Json::Null), |(name, inner)| (Some(name.as_str()), inner));
            let Some(place) = variants.iter().position(|variant| Some(variant.name.as_str()) == name) else {
                return Err(expected(
                    &Vec::from_iter(variants.iter().map(|it| it.name.as_str())).join(" or "),
                ));
            };
            Value::Variant(place as u32, read_fields(&variants[place].fields, inner)?)
        }
        _ => match element_of(schema) {
            Some(element) => {
                let parts = json.as_array().ok_or_else(|| expected("an array"))?.iter().enumerate();
                Value::List(
                    parts
                        .map(|(at, part)| read(element, part).map_err(|it| it.within(at)))
                        .collect::<Result<_, _>>()?,
                )
            }
            None => Value::Float(float()?),
        },
    })
}

fn read_fields(fields: &[Field], json: &Json) -> Result<Vec<Value>, EncodeError> {
    let is_known = |name: &&String| fields.iter().any(|field| field.name == **name);
    let parts = match json {
        _ if is_tuple(fields) && fields.len() == 1 => {
            return read(&fields[0].schema, json).map(|value| vec![value]);
        }
        Json::Array(parts) if parts.len() == fields.len() => parts.iter().collect(),
        Json::Null if fields.is_empty() => Vec::new(),
        Json::Object(object) => match Map::keys(object).find(|name| !is_known(name)) {
            Some(name) => return Err(EncodeError::new(format_args!("there is no field {name:?}"))),
            None => fields.iter().map(|field| &json[&field.name]).collect(),
        },
        _ => return Err(expected("an object")),
    };
    fields
        .iter()
        .zip(parts)
        .map(|(field, part)| read(&field.schema, part).map_err(|it| it.within(&field.name)))
        .collect()
}
