//! Finds the columns of a type, and the steps between its bits and a row.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use super::steps::{Number, Place, Step};
use super::{Column, Columns, ColumnsError, fault};
use crate::codec::{Angle, Linear, Log, Ranged, Unit, Varint};
use crate::{Audience, Field, Hint, Marks, Schema};

/// The most parts of a type, counting each element of an array.
const MAX_PARTS: usize = 1 << 15;
/// The most fields that a hint names.
const MAX_SOURCES: usize = 16;
const ALL: [i32; 2] = [i32::MIN, i32::MAX];

/// `parts` counts those of all kinds so far.
pub(super) fn flatten(
    name: &str,
    fields: &[Field],
    parts: &mut usize,
) -> Result<(Columns, Vec<Step>), ColumnsError> {
    let mut found = Found { parts: *parts, ..Found::default() };
    let steps = found.fields(fields, &Within::default())?;
    *parts = found.parts;
    Ok((Columns { name: name.into(), lists: found.lists, ..Columns::new(found.columns)? }, steps))
}

/// Shifts a range so that its value nearest to 0, which a blank column stands for, is 0.
fn from_blank(first: i128, largest: u64) -> i128 {
    first - 0.clamp(first, first + i128::from(largest))
}

/// What a part has from all that is around it.
#[derive(Clone, Default)]
struct Within {
    path: String,
    seen_by: Audience,
    threshold: f64,
    is_listed: bool,
    depth: usize,
}

impl Within {
    fn part(&self, name: impl std::fmt::Display) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { path: format!("{}{dot}{name}", self.path), ..*self }
    }

    fn name(&self) -> &str {
        if self.path.is_empty() { "value" } else { &self.path }
    }
}

#[derive(Default)]
struct Found {
    columns: Vec<Column>,
    lists: Vec<usize>,
    parts: usize,
}

impl Found {
    /// `unit` is what one step is worth, if all are worth the same. Only then can there be a threshold.
    fn column(&mut self, within: &Within, [min, max]: [i32; 2], unit: Option<f64>) -> Place {
        let marks = Marks {
            seen_by: within.seen_by,
            threshold: unit.map_or(0.0, |_| within.threshold),
            ..Marks::default()
        };
        (!within.is_listed).then(|| {
            self.columns.push(Column {
                name: within.name().into(),
                min,
                max,
                unit: unit.unwrap_or(1.0),
                also_wraps: false,
                marks,
            });
            self.columns.len() - 1
        })
    }

    /// The numbers from `first` on keep their values where those fit a column.
    fn number(&mut self, within: &Within, first: i128, largest: u32, unit: Option<f64>) -> Number {
        let limits = |first: i128| {
            Some([i32::try_from(first).ok()?, i32::try_from(first + i128::from(largest)).ok()?])
        };
        let first = if limits(first).is_some() { first } else { from_blank(first, largest.into()) };
        let (limits, offset) = (limits(first), first as i32);
        let place = self.column(within, limits.unwrap_or(ALL), unit.filter(|_| limits.is_some()));
        Number { place, largest, offset }
    }

    fn wide_number(&mut self, within: &Within, first: i128, largest: u64) -> Vec<Step> {
        let (low, high) = (self.column(within, ALL, None), self.column(&within.part("high"), ALL, None));
        vec![Step::Wide { largest, offset: from_blank(first, largest) as u64, low, high }]
    }

    fn direction(&mut self, within: &Within, count: usize, bits: u32, longest: f64) -> Vec<Step> {
        let zero = (1 << (bits - 1)) - 1;
        let unit = Some(longest / f64::from(zero));
        (0..count)
            .map(|part| Step::Number(self.number(&within.part(part), -i128::from(zero), 2 * zero, unit)))
            .collect()
    }

    /// Keeps the work on a schema from a peer within bounds.
    fn count_part(&mut self, within: &Within) -> Result<(), ColumnsError> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            Err(ColumnsError::TooMany("parts", MAX_PARTS))
        } else if self.columns.len() > Columns::MAX_FIELDS {
            Err(ColumnsError::TooMany("columns", Columns::MAX_FIELDS))
        } else if within.depth > Schema::MAX_DEPTH || within.path.len() > Columns::MAX_NAME_LEN {
            Err(fault(within.name(), "nests too deep, or has too long a name"))
        } else {
            Ok(())
        }
    }

    /// In a list every part takes a number, so that the numbers bound the work of reading them.
    fn steps(&mut self, schema: &Schema, within: &Within) -> Result<Vec<Step>, ColumnsError> {
        let mut steps = self.own_steps(schema, within)?;
        if steps.is_empty() && within.is_listed {
            steps.push(Step::Number(self.number(within, 0, 0, None)));
        }
        Ok(steps)
    }

    fn own_steps(&mut self, schema: &Schema, within: &Within) -> Result<Vec<Step>, ColumnsError> {
        let within = &Within { depth: within.depth + 1, ..within.clone() };
        let bad = |cause| fault(within.name(), format!("cannot be sent: {cause}"));
        self.count_part(within)?;
        let mut one = |first, largest, unit| vec![Step::Number(self.number(within, first, largest, unit))];
        Ok(match *schema {
            Schema::Bool => one(0, 1, None),
            Schema::Ranged { min, max, clamp } => {
                Ranged::within::<i128>(min, max, clamp).map_err(bad)?;
                match u32::try_from(max - min) {
                    Ok(largest) => one(min, largest, Some(1.0)),
                    Err(_) => self.wide_number(within, min, (max - min) as u64),
                }
            }
            Schema::Varint { bits, signed } => {
                let codec = Varint::new(bits, signed).map_err(bad)?;
                let low = self.column(within, ALL, (bits < 32 + u32::from(signed)).then_some(1.0));
                let high = (bits > 32).then(|| self.column(&within.part("high"), ALL, None));
                vec![Step::Varint { codec, signed, low, high }]
            }
            Schema::Fixed => self.wide_number(within, -i128::from(i64::MAX), u64::MAX - 1),
            Schema::F32 => one(0, u32::MAX, None),
            Schema::F64 => self.wide_number(within, 0, u64::MAX),
            Schema::Linear { min, max, precision, clamp } => {
                let (first, largest) = Linear::new(min, max, precision, clamp).map_err(bad)?.steps();
                one(first.into(), largest, Some(precision))
            }
            Schema::Log { min, max, steps, clamp } => {
                Log::new(min, max, steps, clamp).map(|_| one(0, steps - 1, None)).map_err(bad)?
            }
            Schema::Angle { turn, steps } => {
                let step = Angle::new(turn, steps)
                    .map(|_| one(0, steps - 1, Some(turn / f64::from(steps))))
                    .map_err(bad)?;
                if let Some(column) =
                    self.columns.last_mut().filter(|_| !within.is_listed && steps <= 1 << 31)
                {
                    column.marks.hint = Some(Hint::Wraps);
                }
                step
            }
            Schema::Unit { bits, clamp } => {
                Unit::new(bits, clamp).map(|_| self.direction(within, 2, bits, 1.0)).map_err(bad)?
            }
            Schema::Quaternion { bits, clamp } => {
                Unit::new(bits, clamp).map_err(bad)?;
                // Counted down to w, so that a blank one is no rotation.
                let largest = Step::Number(self.number(&within.part("largest"), -3, 3, None));
                [vec![largest], self.direction(within, 3, bits, FRAC_1_SQRT_2)].concat()
            }
            Schema::Text { max_len } => {
                self.list(max_len, &Schema::Ranged { min: 0, max: 255, clamp: false }, within)?
            }
            Schema::List { max_len, ref element } => self.list(max_len, element, within)?,
            Schema::Option(ref inner) => {
                let tag = self.number(&within.part("is_some"), 0, 1, None);
                // So that the tags of options within options have different names.
                let inside = if matches!(**inner, Schema::Option(_)) { &within.part("some") } else { within };
                vec![Step::Choice(tag, vec![Vec::new(), self.steps(inner, inside)?])]
            }
            Schema::Array { len, ref element } => (0..len)
                .map(|place| self.steps(element, &within.part(place)).map(Step::Element))
                .collect::<Result<_, _>>()?,
            Schema::Struct(ref fields) => self.fields(fields, within)?,
            Schema::Enum(ref variants) => {
                let last = variants.len().checked_sub(1).ok_or_else(|| bad("it has no variant"))?;
                let tag = self.number(within, 0, last as u32, None);
                let arms =
                    variants.iter().map(|variant| self.fields(&variant.fields, &within.part(&variant.name)));
                vec![Step::Choice(tag, arms.collect::<Result<_, _>>()?)]
            }
        })
    }

    fn list(&mut self, max_len: u32, element: &Schema, within: &Within) -> Result<Vec<Step>, ColumnsError> {
        let length = self.number(within, 0, max_len, None);
        let list = length.place.map(|_| self.lists.len());
        self.lists.extend(length.place);
        let element = self.steps(element, &Within { is_listed: true, ..within.clone() })?;
        Ok(vec![Step::List { length, list, element }])
    }

    fn fields(&mut self, fields: &[Field], around: &Within) -> Result<Vec<Step>, ColumnsError> {
        self.count_part(around)?;
        let (mut steps, mut spans) = (Vec::new(), Vec::new());
        for Field { name, schema, marks, .. } in fields {
            // A wrapper of one value adds nothing to its name.
            let mut within =
                if fields.len() == 1 && name == "0" { around.clone() } else { around.part(name) };
            if around.is_listed && marks.seen_by > around.seen_by {
                return Err(fault(
                    within.name(),
                    "is in a list, so it cannot be hidden alone; hide the list",
                ));
            }
            within.seen_by = marks.seen_by.max(around.seen_by);
            within.threshold = if marks.threshold == 0.0 { around.threshold } else { marks.threshold };
            let start = self.columns.len();
            steps.extend(self.steps(schema, &within)?);
            let is_unused = self.columns[start..].iter().all(|column| column.marks.threshold == 0.0);
            if marks.threshold != 0.0 && is_unused && !around.is_listed {
                return Err(fault(
                    within.name(),
                    "needs a `range`, an `angle` or a direction for its threshold",
                ));
            }
            spans.push(start..self.columns.len());
        }
        for (field, span) in fields.iter().zip(&spans).filter(|(_, span)| !span.is_empty()) {
            // A field that this version lacks is no help, and no fault.
            let span_of = |name: &&str| Some(spans[fields.iter().position(|it| it.name == *name)?].clone());
            if let Some(hint) = &field.marks.hint
                && let Some(sources) =
                    hint.sources().iter().take(MAX_SOURCES + 1).map(span_of).collect::<Option<Vec<_>>>()
            {
                self.hint(hint, span.clone(), &sources).ok_or_else(|| {
                    fault(around.part(&field.name).name(), "is not of the shape that its hint needs")
                })?;
            }
        }
        Ok(steps)
    }

    /// Passes a field's hint on to its columns.
    fn hint(&mut self, hint: &Hint, own: Range<usize>, sources: &[Range<usize>]) -> Option<()> {
        for (part, place) in own.clone().enumerate() {
            let name = |place: usize| self.columns[place].name.clone();
            let passed = Some(match (hint, sources) {
                (Hint::Wraps, _) => Hint::Wraps,
                (Hint::Rate(_), [rate]) if rate.len() == own.len() => Hint::Rate(name(rate.start + part)),
                (Hint::Heading { .. }, [speed, angle]) if speed.len() == 1 && angle.len() == 1 => {
                    Hint::Heading { speed: name(speed.start), angle: name(angle.start) }
                }
                (Hint::SteadyLength(_), _) if place + 1 < own.end => continue,
                (Hint::SteadyLength(_), _)
                    if (1..=MAX_SOURCES)
                        .contains(&(part + sources.iter().map(Range::len).sum::<usize>())) =>
                {
                    Hint::SteadyLength(
                        (own.start..place).chain(sources.iter().cloned().flatten()).map(name).collect(),
                    )
                }
                _ => return None,
            });
            let column = &mut self.columns[place];
            (column.also_wraps, column.marks.hint) = (column.wraps(), passed);
        }
        Some(())
    }
}
