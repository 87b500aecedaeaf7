//! One entity's values as tokens: each field is predicted, and what is sent is how far off that was.

use tickwire_wire::{Columns, DecodeError, unzigzag, zigzag};

use super::range::RangeDecoder;
use super::{CLASSES, FIELD_ROWS, Model, NEW, Token, length};

/// How much of its last movement each predictor expects a field to keep, in quarters.
pub(super) const PREDICTORS: [i64; 4] = [0, 2, 3, 4];

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) min: i32,
    pub(super) max: i32,
}

impl Slot {
    /// The shorter way from one value to another, if the range is closed into a ring. So an angle that
    /// wraps costs no more than one that does not.
    #[inline]
    pub(super) fn step(self, from: i32, to: i32) -> i32 {
        let (straight, ring) =
            (i64::from(to) - i64::from(from), i64::from(self.max) - i64::from(self.min) + 1);
        (straight
            + if 2 * straight >= ring {
                -ring
            } else if 2 * straight < -ring {
                ring
            } else {
                0
            }) as i32
    }

    /// Undoes [`step`](Self::step).
    #[inline]
    fn take(self, from: i32, step: i32) -> Option<i32> {
        let (min, max, straight) =
            (i64::from(self.min), i64::from(self.max), i64::from(from) + i64::from(step));
        let value = straight
            + if straight > max {
                min - max - 1
            } else if straight < min {
                max - min + 1
            } else {
                0
            };
        (min..=max).contains(&value).then_some(value as i32)
    }
}

/// The ranges of a world's fields.
#[derive(Debug)]
pub(crate) struct Layout(pub(super) Vec<Slot>);

/// Two states of an entity that the viewer is known to hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Baselines<'a> {
    newer: &'a [i32],
    older: &'a [i32],
    /// The time since the newer, over that between the two, with 14 bits after the point.
    reach: i64,
}

impl<'a> Baselines<'a> {
    pub(crate) fn new(newer: &'a [i32], older: Option<&'a [i32]>, ages: super::Ages) -> Self {
        Self {
            newer,
            older: older.unwrap_or(newer),
            reach: (i64::from(ages.newer) << 14) / i64::from(ages.gap.max(1)),
        }
    }

    /// The class of a field's last change.
    #[inline]
    pub(super) fn class(&self, field: usize, slot: Slot) -> u8 {
        class(length(zigzag(slot.step(self.older[field], self.newer[field]))))
    }

    #[inline]
    pub(super) fn predict(&self, field: usize, slot: Slot, predictor: u8) -> i32 {
        let (newer, change) =
            (i64::from(self.newer[field]), i64::from(slot.step(self.older[field], self.newer[field])));
        let movement = (change * self.reach * PREDICTORS[usize::from(predictor % 4)] + (1 << 15)) >> 16;
        (newer + movement).max(slot.min.into()).min(slot.max.into()) as i32
    }
}

/// Nothing is a class of its own, and then each two lengths share one.
#[inline]
fn class(length: u8) -> u8 {
    length.div_ceil(2).min(CLASSES as u8 - 1)
}

impl Layout {
    pub(crate) fn new(columns: &Columns) -> Self {
        let slots = columns
            .fields()
            .iter()
            .map(|field| Slot { min: *field.range().start(), max: *field.range().end() });
        Self(slots.collect())
    }

    /// Those that can change, with their places.
    fn varying(&self) -> impl Iterator<Item = (usize, Slot)> {
        self.0.iter().copied().enumerate().filter(|(_, slot)| slot.min < slot.max)
    }

    /// A field's context is the class of its own last change, and that of the previous field's miss.
    pub(super) fn tokens(
        &self,
        values: &[i32],
        baselines: Option<&Baselines<'_>>,
        model: &Model,
        tokens: &mut Vec<Token>,
    ) {
        let mut previous = 0;
        tokens.extend(self.varying().map(|(field, slot)| {
            let (last, expected) = expect(field, slot, baselines, model);
            let miss = zigzag(slot.step(expected, values[field]));
            let context = last * CLASSES as u8 + std::mem::replace(&mut previous, class(length(miss)));
            Token::number((FIELD_ROWS + field) as u8, context, miss)
        }));
    }

    /// Appends the values whose tokens `decoder` has next.
    pub(super) fn read(
        &self,
        baselines: Option<&Baselines<'_>>,
        model: &Model,
        decoder: &mut RangeDecoder<'_>,
        out: &mut Vec<i32>,
    ) -> Result<(), DecodeError> {
        let (start, mut previous) = (out.len(), 0);
        out.extend(self.0.iter().map(|slot| slot.min));
        for (field, slot) in self.varying() {
            let (last, expected) = expect(field, slot, baselines, model);
            let length =
                decoder.symbol(model.table((FIELD_ROWS + field) as u8, last * CLASSES as u8 + previous))?;
            let value = slot
                .take(expected, unzigzag(decoder.number(length)?))
                .ok_or(DecodeError::Invalid("value"))?;
            (out[start + field], previous) = (value, class(length));
        }
        Ok(())
    }
}

/// The class of a field's last change, and its predicted value. With nothing to go by, that is its usual one.
#[inline]
fn expect(field: usize, slot: Slot, baselines: Option<&Baselines<'_>>, model: &Model) -> (u8, i32) {
    let Some(baselines) = baselines else {
        return (NEW, model.habits[field].usual.max(slot.min).min(slot.max));
    };
    match baselines.class(field, slot) {
        0 => (0, baselines.newer[field]),
        last => (last, baselines.predict(field, slot, model.habits[field].predictors[usize::from(last)])),
    }
}
