//! An entity's state as a row of whole numbers, which is what snapshots predict and code.

mod flatten;
mod kinds;
mod steps;

use std::ops::RangeInclusive;

pub use kinds::Kinds;

use crate::{Field, Hint, Marks, Precision, Schema};

/// One number of an entity's row.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    name: String,
    min: i32,
    max: i32,
    unit: f64,
    /// Whether it wraps under a hint that says something else.
    also_wraps: bool,
    marks: Marks,
}

impl Column {
    /// A field of whole numbers within `range`. A narrower range costs fewer bits.
    pub fn new(name: impl Into<String>, range: RangeInclusive<i32>) -> Self {
        Self {
            name: name.into(),
            min: *range.start(),
            max: *range.end(),
            unit: 1.0,
            also_wraps: false,
            marks: Marks::default(),
        }
    }

    /// Says what one unit is worth. The range stays in units.
    #[must_use]
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { unit: precision.value_of(1), ..self }
    }

    /// The same column with these marks.
    #[must_use]
    pub fn marked(self, marks: Marks) -> Self {
        Self { marks, ..self }
    }

    /// Its name, which is a path such as `position.0` if it comes from a type.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The values that it may hold.
    pub const fn range(&self) -> RangeInclusive<i32> {
        self.min..=self.max
    }

    /// What one unit is worth.
    pub const fn unit(&self) -> f64 {
        self.unit
    }

    /// The same as a decimal, or 1 if it is none.
    pub fn precision(&self) -> Precision {
        Precision::of_step(self.unit).unwrap_or(Precision::ONE)
    }

    /// Its marks. A hint names other columns.
    pub const fn marks(&self) -> &Marks {
        &self.marks
    }

    /// Whether its range is one turn.
    pub fn wraps(&self) -> bool {
        self.also_wraps || self.marks.hint == Some(Hint::Wraps)
    }

    /// What it holds while it is hidden, or in a variant that is not in use: the value nearest to 0.
    pub fn blank(&self) -> i32 {
        0.clamp(self.min, self.max)
    }
}

/// Why a schema cannot be that of an entity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ColumnsError {
    /// It is over the limit that is named.
    #[error("an entity's type may have at most {1} {0}")]
    TooMany(&'static str, usize),
    /// One field is at fault.
    #[error("the field {name:?} {cause}")]
    Field {
        /// Its path.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
}

fn fault(name: &str, cause: impl Into<String>) -> ColumnsError {
    ColumnsError::Field { name: name.into(), cause: cause.into() }
}

/// The columns of one kind of entity.
///
/// A *row* has a number for each column. Then, for each list or text, it has a count and that many numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Columns {
    name: String,
    fields: Vec<Column>,
    lists: Vec<usize>,
}

impl Columns {
    /// The most columns. It lets the largest entity fit one packet, but for its lists.
    pub const MAX_FIELDS: usize = 200;
    /// The longest name, in bytes.
    pub const MAX_NAME_LEN: usize = 255;
    /// The most numbers in all the lists and texts of one entity. A byte of text is one.
    pub const MAX_LISTED: usize = 4096;

    /// A table of these columns, in this order.
    pub fn new(fields: impl IntoIterator<Item = Column>) -> Result<Self, ColumnsError> {
        let columns = Self { name: String::new(), fields: fields.into_iter().collect(), lists: Vec::new() };
        if columns.fields.len() > Self::MAX_FIELDS {
            return Err(ColumnsError::TooMany("columns", Self::MAX_FIELDS));
        }
        for (place, Column { name, min, max, marks, .. }) in columns.fields.iter().enumerate() {
            if !(1..=Self::MAX_NAME_LEN).contains(&name.len()) || name.contains(char::is_control) {
                return Err(fault(name, "needs a name of 1 to 255 bytes of printable text"));
            } else if columns.place_of(name) != Some(place) {
                return Err(fault(name, "is there twice"));
            } else if min > max {
                return Err(fault(name, "has an empty range"));
            } else if !(marks.threshold >= 0.0 && marks.threshold.is_finite()) {
                return Err(fault(name, "needs a threshold of 0 or more"));
            }
        }
        columns.in_order_of_need().map(|_| columns)
    }

    /// The name of its variant, if the entity's type is an enum.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The columns, in the order of a row.
    pub fn fields(&self) -> &[Column] {
        &self.fields
    }

    /// Which column has this name.
    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    /// For each list or text, the column that holds its length.
    pub fn lists(&self) -> &[usize] {
        &self.lists
    }

    /// A struct with a field for each column.
    pub fn schema(&self) -> Schema {
        let field = |&Column { ref name, min, max, unit, ref marks, .. }: &Column| {
            let schema = if unit == 1.0 {
                Schema::Ranged { min: min.into(), max: max.into(), clamp: false }
            } else {
                let [min, max] = [min, max].map(|limit| f64::from(limit) * unit);
                Schema::Linear { min, max, precision: unit, clamp: false }
            };
            Field::new(name, schema).marked(marks.clone())
        };
        Schema::Struct(self.fields.iter().map(field).collect())
    }

    /// The places of the columns: the most widely seen first, and each after those that its hint names.
    #[doc(hidden)]
    pub fn coding_order(&self) -> Vec<usize> {
        self.in_order_of_need().expect("`new` has tried it")
    }

    fn in_order_of_need(&self) -> Result<Vec<usize>, ColumnsError> {
        let mut order = Vec::new();
        (0..self.fields.len())
            .try_for_each(|place| self.add_after_sources(place, self.fields.len(), &mut order))?;
        order.sort_by_key(|place| self.fields[*place].marks.seen_by);
        Ok(order)
    }

    fn add_after_sources(
        &self,
        place: usize,
        depth: usize,
        order: &mut Vec<usize>,
    ) -> Result<(), ColumnsError> {
        let Column { name, marks, .. } = &self.fields[place];
        if order.contains(&place) {
            return Ok(());
        }
        let depth = depth.checked_sub(1).ok_or_else(|| fault(name, "has a hint that leads back to it"))?;
        for named in marks.hint.iter().flat_map(Hint::sources) {
            let source = self
                .place_of(named)
                .ok_or_else(|| fault(name, format!("has a hint that names no field: {named:?}")))?;
            if self.fields[source].marks.seen_by > marks.seen_by {
                return Err(fault(name, format!("has a hint that names {named:?}, which fewer see")));
            }
            self.add_after_sources(source, depth, order)?;
        }
        order.push(place);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Audience;

    #[test]
    fn a_table_comes_back_from_its_schema() {
        let ranges = [i32::MIN..=i32::MAX, -7..=i32::MAX, 5..=5, i32::MIN..=-1];
        for step in ["1", "0.000000001", "0.3", "0.03125", "2147483647"] {
            let column = |n: usize| {
                Column::new(format!("{n:0255}"), ranges[n % 4].clone()).with_precision(step.parse().unwrap())
            };
            let table = Columns::new((0..200).map(column)).unwrap();
            assert_eq!(Kinds::of(&table.schema()).unwrap().columns(), [table]);
            assert_eq!(column(0).precision().to_string(), step);
            assert_eq!(Columns::new((0..201).map(column)), Err(ColumnsError::TooMany("columns", 200)));
        }
    }

    #[test]
    fn a_bad_field_is_named() {
        let x = Column::new("x", 0..=1);
        let rated = |name, rate: &str| {
            Column::new(name, 0..=1).marked(Marks::default().hint(Hint::Rate(rate.into())))
        };
        for (fields, words) in [
            (vec![x.clone(), x.clone()], "\"x\" is there twice"),
            (vec![Column::new("a\nb", 0..=1)], "\"a\\nb\" needs a name"),
            (vec![Column::new("y", RangeInclusive::new(1, 0))], "\"y\" has an empty range"),
            (vec![x.clone().marked(Marks::default().threshold(f64::NAN))], "\"x\" needs a threshold"),
            (vec![rated("y", "z")], "\"y\" has a hint that names no field"),
            (vec![rated("y", "z"), rated("z", "y")], "\"y\" has a hint that leads back"),
            (vec![rated("y", "x"), x.marked(Marks::default().seen_by(Audience::Team))], "which fewer see"),
        ] {
            let error = Columns::new(fields).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
