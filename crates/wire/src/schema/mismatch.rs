//! Where two values of one schema differ. Their bytes are walked side by side, so memory stays small.

use std::fmt::{self, Write};

use super::{Field, Schema, Value};
use crate::codec::{Length, short_way};
use crate::{DecodeError, Decoder, NEWEST};

/// Fields of no width let a small schema ask for any amount of work.
const MAX_STEPS: u32 = 1 << 24;

/// A field that holds one thing in one value, and another in the other.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// Its place, such as `units[2].hp`.
    pub field: String,
    /// What each holds there, in words.
    pub values: [String; 2],
}

impl Mismatch {
    /// The field at this place, with these values.
    pub const fn new(field: String, values: [String; 2]) -> Self {
        Self { field, values }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = if self.field.is_empty() { "the value" } else { &self.field };
        write!(f, "{field} is {} against {}", self.values[0], self.values[1])
    }
}

impl Schema {
    /// The first fields, up to `most`, in which two encoded values differ. It looks at 16 million parts at most.
    pub fn mismatches(&self, values: [&[u8]; 2], most: usize) -> Result<Vec<Mismatch>, DecodeError> {
        self.compare(values, most, None)
    }

    /// The first field in which they differ by more than its tolerance, or its threshold if that is larger.
    pub fn disagreement(&self, values: [&[u8]; 2]) -> Result<Option<Mismatch>, DecodeError> {
        self.compare(values, 1, Some(0.0)).map(|mut found| found.pop())
    }

    fn compare(
        &self,
        values: [&[u8]; 2],
        most: usize,
        tolerance: Option<f64>,
    ) -> Result<Vec<Mismatch>, DecodeError> {
        let decoders = values.map(|bytes| Decoder::new(NEWEST, bytes));
        let mut walk = Walk { decoders, path: Vec::new(), found: Vec::new(), most, steps: 0, tolerance };
        match walk.value(self, [true; 2]) {
            Err(error) if walk.found.is_empty() => Err(error),
            _ => Ok(walk.found),
        }
    }
}

enum Part<'a> {
    Name(&'a str),
    Place(usize),
}

/// Which of the two values have the part that is being walked.
type Sides = [bool; 2];

struct Walk<'a> {
    decoders: [Decoder<'a>; 2],
    path: Vec<Part<'a>>,
    found: Vec<Mismatch>,
    most: usize,
    steps: u32,
    /// That of the part that is being walked, unless every bit counts.
    tolerance: Option<f64>,
}

impl<'a> Walk<'a> {
    fn value(&mut self, schema: &'a Schema, sides: Sides) -> Result<(), DecodeError> {
        self.steps += 1;
        if self.found.len() >= self.most || self.steps > MAX_STEPS || self.path.len() > 2 * Schema::MAX_DEPTH
        {
            return Err(DecodeError::Invalid("size of value"));
        }
        match schema {
            Schema::Struct(fields) => self.fields(fields, sides),
            Schema::Array { len, element } => {
                self.elements(element, sides.map(|has| has.then_some(*len as usize)), None)
            }
            Schema::List { max_len, element } => {
                let (length, before) =
                    (Length::new(*max_len as usize).map_err(DecodeError::Invalid)?, self.found.len());
                let lens =
                    self.leaf(sides, |decoder| length.read(decoder), |len| format!("a list of {len}"))?;
                self.elements(element, lens, schema.holds_bytes().then_some(before + 1))
            }
            Schema::Option(inner) => {
                let word = |is_some: &bool| if *is_some { "Some" } else { "None" }.into();
                let tags = self.leaf(sides, |decoder| decoder.bits.bit(), word)?;
                let sides = tags.map(|tag| tag == Some(true));
                if sides == [false; 2] { Ok(()) } else { self.value(inner, sides) }
            }
            Schema::Enum(variants) => {
                let name = |tag: &u32| variants[*tag as usize].name.escape_debug().to_string();
                let tags = self.leaf(sides, |decoder| decoder.choice(variants.len() as u32), name)?;
                let distinct = [tags[0], tags[1].filter(|_| tags[0] != tags[1])];
                distinct.into_iter().flatten().try_for_each(|tag| {
                    let variant = &variants[tag as usize];
                    let sides = tags.map(|own| own == Some(tag));
                    self.within(Part::Name(&variant.name), |walk| walk.fields(&variant.fields, sides))
                })
            }
            _ => {
                let tolerance = self.tolerance;
                let read = |decoder: &mut Decoder<'_>| {
                    Ok(Leaf { value: schema.read(1, decoder)?, schema, tolerance })
                };
                self.leaf(sides, read, |leaf| words(schema, &leaf.value)).map(drop)
            }
        }
    }

    fn within(
        &mut self,
        part: Part<'a>,
        walk: impl FnOnce(&mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        self.path.push(part);
        walk(self).map(|()| _ = self.path.pop())
    }

    fn fields(&mut self, fields: &'a [Field], sides: Sides) -> Result<(), DecodeError> {
        let around = self.tolerance;
        for Field { name, schema, marks, .. } in fields {
            self.tolerance = around.map(|around| {
                if marks.tolerance > 0.0 { marks.tolerance } else { around }.max(marks.threshold)
            });
            self.within(Part::Name(name), |walk| walk.value(schema, sides))?;
        }
        self.tolerance = around;
        Ok(())
    }

    /// What is found past `most` is dropped: one byte stands for its whole list, which leaves room to name other fields.
    fn elements(
        &mut self,
        element: &'a Schema,
        lens: [Option<usize>; 2],
        most: Option<usize>,
    ) -> Result<(), DecodeError> {
        for place in 0..lens[0].max(lens[1]).unwrap_or(0) {
            let sides = lens.map(|len| Some(place) < len);
            let left = self.decoders.each_ref().map(|decoder| decoder.bits.bits_left());
            self.within(Part::Place(place), |walk| walk.value(element, sides))?;
            self.found.truncate(most.unwrap_or(usize::MAX));
            // An element of no width is padded to a bit.
            for side in (0..2).filter(|side| sides[*side]) {
                if self.decoders[side].bits.bits_left() == left[side] {
                    self.decoders[side].bits.bit()?;
                }
            }
        }
        Ok(())
    }

    /// Reads something from each side that has it, and notes a difference.
    fn leaf<T: PartialEq>(
        &mut self,
        sides: Sides,
        read: impl Fn(&mut Decoder<'a>) -> Result<T, DecodeError>,
        words: impl Fn(&T) -> String,
    ) -> Result<[Option<T>; 2], DecodeError> {
        let mut side = |side: usize| sides[side].then(|| read(&mut self.decoders[side])).transpose();
        let both = [side(0)?, side(1)?];
        if let [Some(first), Some(second)] = &both
            && first != second
        {
            let mut field = String::new();
            for part in &self.path {
                _ = match part {
                    Part::Name(name) => write!(field, ".{}", name.escape_debug()),
                    Part::Place(place) => write!(field, "[{place}]"),
                };
            }
            self.found
                .push(Mismatch::new(field.trim_start_matches('.').into(), [words(first), words(second)]));
        }
        Ok(both)
    }
}

struct Leaf<'a> {
    value: Value,
    schema: &'a Schema,
    tolerance: Option<f64>,
}

impl PartialEq for Leaf<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (&self.value, &other.value, self.tolerance) {
            // A checksum tells 0.0 from -0.0.
            (Value::Float(first), Value::Float(second), None) => first.to_bits() == second.to_bits(),
            // One whole step of a quantizer may come out a hair longer than it is.
            (first, second, most) => {
                first == second
                    || most.is_some_and(|most| distance(self.schema, first, second) <= most * 1.000_001)
            }
        }
    }
}

/// In the field's own unit, or in radians between directions or rotations.
fn distance(schema: &Schema, first: &Value, second: &Value) -> f64 {
    match (schema, first, second) {
        (Schema::Fixed, Value::Integer(a), Value::Integer(b)) => a.abs_diff(*b) as f64 / (1u64 << 32) as f64,
        (_, Value::Integer(a), Value::Integer(b)) => a.abs_diff(*b) as f64,
        (Schema::Angle { turn, .. }, Value::Float(a), Value::Float(b)) => short_way(a - b, *turn).abs(),
        (_, Value::Float(a), Value::Float(b)) => (a - b).abs(),
        (_, Value::List(a), Value::List(b)) => {
            let product = |pair| if let (&Value::Float(a), &Value::Float(b)) = pair { a * b } else { 0.0 };
            let cosine = a.iter().zip(b).map(product).sum::<f64>().clamp(-1.0, 1.0);
            if a.len() == 4 { 2.0 * libm::acos(cosine.abs()) } else { libm::acos(cosine) }
        }
        _ => f64::INFINITY,
    }
}

fn words(schema: &Schema, value: &Value) -> String {
    match (schema, value) {
        (Schema::Fixed, Value::Integer(steps)) => {
            // Ten decimals tell any two steps apart.
            let size = (steps.unsigned_abs() * 10_000_000_000 + (1 << 31)) >> 32;
            let sign = if *steps < 0 { "-" } else { "" };
            let text = format!("{sign}{}.{:010}", size / 10_000_000_000, size % 10_000_000_000);
            text.trim_end_matches('0').trim_end_matches('.').into()
        }
        (Schema::F32, Value::Float(number)) => format!("{:?}", *number as f32),
        (_, Value::Float(number)) => format!("{number:?}"),
        (_, Value::Integer(number)) => number.to_string(),
        (_, Value::Bool(flag)) => flag.to_string(),
        (_, Value::Text(text)) => format!("{text:?}"),
        (_, Value::List(parts)) => {
            format!("[{}]", parts.iter().map(|part| words(schema, part)).collect::<Vec<_>>().join(", "))
        }
        (_, other) => format!("{other:?}"),
    }
}
