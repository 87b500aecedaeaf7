//! One entity's values as tokens: each field is predicted, and what is sent is how far off that was.

use tickwire_wire::{Columns, DecodeError, unzigzag, zigzag};

use super::range::RangeDecoder;
use super::{CLASSES, FIELD_ROWS, Model, NEW, Token, length};

/// How much of its last movement each predictor expects a field to keep, in quarters.
pub(super) const PREDICTORS: [i64; 4] = [0, 2, 3, 4];

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) field: usize,
    min: i64,
    max: i64,
}

impl Slot {
    /// The shorter way from one value to another, if the range is closed into a ring. So an angle that
    /// wraps costs no more than one that does not.
    #[inline]
    pub(super) fn step(self, from: i32, to: i32) -> i32 {
        let (straight, ring) = (i64::from(to) - i64::from(from), self.max - self.min + 1);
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
        let (min, max, straight) = (self.min, self.max, i64::from(from) + i64::from(step));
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
pub(crate) struct Layout {
    /// Those that have more than one value.
    pub(super) slots: Vec<Slot>,
    least_values: Vec<i32>,
}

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

    /// A field's last change, and its class.
    #[inline]
    pub(super) fn change(&self, slot: Slot) -> (i32, u8) {
        let change = slot.step(self.older[slot.field], self.newer[slot.field]);
        (change, class(length(zigzag(change))))
    }

    #[inline]
    pub(super) fn predict(&self, slot: Slot, change: i32, predictor: u8) -> i32 {
        let movement =
            (i64::from(change) * self.reach * PREDICTORS[usize::from(predictor % 4)] + (1 << 15)) >> 16;
        (i64::from(self.newer[slot.field]) + movement).max(slot.min).min(slot.max) as i32
    }
}

/// Nothing is a class of its own, and then each two lengths share one.
#[inline]
fn class(length: u8) -> u8 {
    length.div_ceil(2).min(CLASSES as u8 - 1)
}

impl Layout {
    pub(crate) fn new(columns: &Columns) -> Self {
        let ranges = || columns.fields().iter().map(|field| field.range().into_inner());
        let slots =
            ranges().enumerate().map(|(field, (min, max))| Slot { field, min: min.into(), max: max.into() });
        Self {
            slots: slots.filter(|slot| slot.min < slot.max).collect(),
            least_values: ranges().map(|(min, _)| min).collect(),
        }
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
        tokens.extend(self.slots.iter().map(|&slot| {
            let (last, expected) = expect(slot, baselines, model);
            let miss = zigzag(slot.step(expected, values[slot.field]));
            let context = last * CLASSES as u8 + std::mem::replace(&mut previous, class(length(miss)));
            Token::number((FIELD_ROWS + slot.field) as u8, context, miss)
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
        out.extend(&self.least_values);
        for &slot in &self.slots {
            let (last, expected) = expect(slot, baselines, model);
            let length = decoder
                .symbol(model.table((FIELD_ROWS + slot.field) as u8, last * CLASSES as u8 + previous))?;
            let value = slot
                .take(expected, unzigzag(decoder.number(length)?))
                .ok_or(DecodeError::Invalid("value"))?;
            (out[start + slot.field], previous) = (value, class(length));
        }
        Ok(())
    }
}

/// The class of a field's last change, and its predicted value. With nothing to go by, that is its usual one.
#[inline]
fn expect(slot: Slot, baselines: Option<&Baselines<'_>>, model: &Model) -> (u8, i32) {
    let habit = &model.habits[slot.field];
    let Some(baselines) = baselines else {
        return (NEW, i64::from(habit.usual).max(slot.min).min(slot.max) as i32);
    };
    let (change, last) = baselines.change(slot);
    (last, baselines.predict(slot, change, habit.predictors[usize::from(last)]))
}
