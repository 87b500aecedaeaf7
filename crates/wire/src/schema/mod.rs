//! A type's form on the wire, as data.

mod bytes;
pub(crate) mod difference;
mod flat;
mod interpreter;
mod marks;
mod mismatch;
mod parts;
mod shaped;

pub use flat::Flat;
pub use interpreter::Value;
pub use marks::{Audience, Blend, Hint, Marks};
pub use mismatch::Mismatch;
pub use shaped::Shaped;

/// All that [`Wire`](crate::Wire) can send, in one version. It reads and writes [`Value`]s in the same
/// bytes as the type that it describes, for tools and for other languages.
///
/// The fields of its variants are the arguments of the [codecs](crate::codec) of the same names.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
#[allow(missing_docs, reason = "the codecs document each")]
pub enum Schema {
    Bool,
    Ranged {
        min: i128,
        max: i128,
        clamp: bool,
    },
    Varint {
        bits: u32,
        signed: bool,
    },
    F32,
    F64,
    Linear {
        min: f64,
        max: f64,
        precision: f64,
        clamp: bool,
    },
    Log {
        min: f64,
        max: f64,
        steps: u32,
        clamp: bool,
    },
    Angle {
        turn: f64,
        steps: u32,
    },
    Unit {
        bits: u32,
        clamp: bool,
    },
    Quaternion {
        bits: u32,
        clamp: bool,
    },
    Text {
        max_len: u32,
    },
    Option(Box<Schema>),
    Array {
        len: u32,
        element: Box<Schema>,
    },
    List {
        max_len: u32,
        element: Box<Schema>,
    },
    Struct(Vec<Field>),
    Enum(Vec<Variant>),
    /// A number in steps of 2^-32, sent as the whole number of those steps.
    Fixed,
}

impl Schema {
    /// How deep types may nest.
    pub const MAX_DEPTH: usize = 24;

    /// How the steps of a [`Fixed`](Self::Fixed) are sent.
    pub(crate) const STEPS: Self =
        Self::Ranged { min: -i64::MAX as i128, max: i64::MAX as i128, clamp: false };

    /// Each place where `other` would read this one's bytes differently, in words. Names and marks may differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let mut found = Vec::new();
        difference::compare("the type", self, other, &mut found);
        found
    }
}

/// A field of a struct or of a variant.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Field {
    /// Its name, or its place in a tuple.
    pub name: String,
    /// How it is sent.
    pub schema: Schema,
    /// How it is treated in an entity. A message has no use for these.
    #[cfg_attr(feature = "json", serde(default, skip_serializing_if = "Marks::is_plain"))]
    pub marks: Marks,
    /// The name of the struct or the enum that it is or holds, for generated code. It does not travel, and is not compared.
    #[cfg_attr(feature = "json", serde(default, rename = "type", skip_serializing_if = "Option::is_none"))]
    pub type_name: Option<String>,
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.schema, &self.marks) == (&other.name, &other.schema, &other.marks)
    }
}

impl Field {
    /// The field with this name and form.
    pub fn new(name: &str, schema: Schema) -> Self {
        Self { name: name.into(), schema, marks: Marks::default(), type_name: None }
    }

    /// The same field with the name of its type, if that is or holds a struct or an enum.
    #[must_use]
    pub fn of_type(self, name: &str) -> Self {
        let mut inner = &self.schema;
        while let Schema::Option(element) | Schema::Array { element, .. } | Schema::List { element, .. } =
            inner
        {
            inner = element;
        }
        // A tuple has none.
        let is_name = !name.is_empty() && !name.contains(['(', ')']);
        let is_named = is_name && matches!(inner, Schema::Struct(_) | Schema::Enum(_));
        Self { type_name: is_named.then(|| name.into()), ..self }
    }

    /// The same field with these marks.
    #[must_use]
    pub fn marked(self, marks: Marks) -> Self {
        Self { marks, ..self }
    }
}

/// A variant of an enum.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Variant {
    /// Its name.
    pub name: String,
    /// What follows its tag.
    pub fields: Vec<Field>,
}

impl Variant {
    /// The variant with this name and these fields.
    pub fn new(name: &str, fields: Vec<Field>) -> Self {
        Self { name: name.into(), fields }
    }
}
