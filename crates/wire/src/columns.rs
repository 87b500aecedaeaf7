use std::ops::RangeInclusive;

use crate::{DecodeError, Precision, Reader, Writer, unzigzag, zigzag};

const FORMAT_VERSION: u8 = 1;

/// One integer column of an entity's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    name: String,
    min: i32,
    max: i32,
    precision: Precision,
}

impl Column {
    /// A field of whole numbers within `range`. A narrower range costs fewer bits.
    pub fn new(name: impl Into<String>, range: RangeInclusive<i32>) -> Self {
        Self { name: name.into(), min: *range.start(), max: *range.end(), precision: Precision::ONE }
    }

    /// Says what one unit is worth. The range stays in units.
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// The field's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The values that it may hold.
    pub const fn range(&self) -> RangeInclusive<i32> {
        self.min..=self.max
    }

    /// What one unit is worth.
    pub const fn precision(&self) -> Precision {
        self.precision
    }

    /// The bits that tell all its values apart: 0 for a constant.
    pub const fn bits(&self) -> u32 {
        u32::BITS - self.max.abs_diff(self.min).leading_zeros()
    }
}

/// Why fields do not make a schema.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ColumnsError {
    /// There are more than [`Columns::MAX_FIELDS`].
    #[error("{0} fields are more than the limit of {max}", max = Columns::MAX_FIELDS)]
    TooManyFields(usize),
    /// A name is empty, too long, or has a control character.
    #[error("the field name {0:?} must be 1 to {max} bytes of printable text", max = Columns::MAX_NAME_LEN)]
    BadName(String),
    /// Two fields have one name.
    #[error("two fields are named {0:?}")]
    DuplicateName(String),
    /// A field's minimum is above its maximum.
    #[error("the range of field {0:?} is empty")]
    EmptyRange(String),
    /// The bytes are of a format that this release does not know.
    #[error("the schema has format version {0}, and this release reads version {FORMAT_VERSION}")]
    Version(u8),
    /// The bytes are damaged.
    #[error("the schema cannot be read: {0}")]
    Decode(#[from] DecodeError),
}

/// The fields of an entity, as data: built at run time, and sent to a client when it joins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns {
    fields: Vec<Column>,
}

impl Columns {
    /// The most fields. It lets the largest entity fit one packet.
    pub const MAX_FIELDS: usize = 200;
    /// The longest name, in bytes.
    pub const MAX_NAME_LEN: usize = 255;

    /// A schema of these fields, in this order.
    pub fn new(fields: impl IntoIterator<Item = Column>) -> Result<Self, ColumnsError> {
        let fields: Vec<Column> = fields.into_iter().collect();
        if fields.len() > Self::MAX_FIELDS {
            return Err(ColumnsError::TooManyFields(fields.len()));
        }
        for (index, Column { name, min, max, .. }) in fields.iter().enumerate() {
            if !(1..=Self::MAX_NAME_LEN).contains(&name.len()) || name.contains(char::is_control) {
                return Err(ColumnsError::BadName(name.clone()));
            }
            if fields[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(ColumnsError::DuplicateName(name.clone()));
            }
            if min > max {
                return Err(ColumnsError::EmptyRange(name.clone()));
            }
        }
        Ok(Self { fields })
    }

    /// The fields, in the order of an entity's values.
    pub fn fields(&self) -> &[Column] {
        &self.fields
    }

    /// The schema as bytes, for [`decode`](Self::decode).
    pub fn encode(&self) -> Vec<u8> {
        let mut buffer = vec![0; 3 + self.fields.iter().map(|field| field.name.len() + 18).sum::<usize>()];
        let mut writer = Writer::new(&mut buffer);
        writer.byte(FORMAT_VERSION);
        writer.varint(self.fields.len() as u64);
        for field in &self.fields {
            let (units, decimals) = field.precision.parts();
            writer.text(&field.name);
            writer.varint(zigzag(field.min).into());
            writer.varint(zigzag(field.max).into());
            writer.varint(units.into());
            writer.byte(decimals);
        }
        writer.written().to_vec()
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(reader: &mut Reader<'_>) -> Result<Self, ColumnsError> {
        let version = reader.byte()?;
        if version != FORMAT_VERSION {
            return Err(ColumnsError::Version(version));
        }
        let count = reader.varint_as("field count")?;
        if count > Self::MAX_FIELDS {
            return Err(ColumnsError::TooManyFields(count));
        }
        let mut field = || {
            let name = reader.text()?;
            let range = unzigzag(reader.varint_as("minimum")?)..=unzigzag(reader.varint_as("maximum")?);
            let precision = Precision::new(reader.varint_as("precision")?, reader.byte()?);
            Ok(Column::new(name, range)
                .with_precision(precision.map_err(|_| DecodeError::Invalid("precision"))?))
        };
        Self::new((0..count).map(|_| field()).collect::<Result<Vec<_>, DecodeError>>()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_pinned_and_any_cut_is_refused() {
        let schema =
            Columns::new([Column::new("x", -2..=100).with_precision("0.25".parse().unwrap())]).unwrap();
        let bytes = schema.encode();
        assert_eq!(bytes, [1, 1, 1, b'x', 3, 200, 1, 25, 2]);
        assert_eq!(Columns::decode(&mut Reader::new(&bytes)), Ok(schema));
        for cut in 0..bytes.len() {
            assert_eq!(Columns::decode(&mut Reader::new(&bytes[..cut])), Err(DecodeError::Truncated.into()));
        }
        assert_eq!(Columns::decode(&mut Reader::new(&[2, 0])), Err(ColumnsError::Version(2)));
    }

    #[test]
    fn the_largest_schema_round_trips_and_one_more_field_is_refused() {
        let step = Precision::new(u32::MAX, 9).unwrap();
        let field = |n| Column::new(format!("{n:0255}"), i32::MIN..=i32::MAX).with_precision(step);
        let schema = Columns::new((0..200).map(field)).unwrap();
        assert_eq!(Columns::decode(&mut Reader::new(&schema.encode())), Ok(schema));
        assert_eq!(Columns::new((0..201).map(field)), Err(ColumnsError::TooManyFields(201)));
    }

    #[test]
    fn a_bad_field_is_named() {
        let x = Column::new("x", 0..=1);
        assert_eq!(Columns::new([x.clone(), x]), Err(ColumnsError::DuplicateName("x".into())));
        assert_eq!(Columns::new([Column::new("a\nb", 0..=1)]), Err(ColumnsError::BadName("a\nb".into())));
        let empty = Column::new("y", RangeInclusive::new(1, 0));
        assert_eq!(Columns::new([empty]), Err(ColumnsError::EmptyRange("y".into())));
    }
}
