//! One entity's values as tokens: each field is predicted, and what is sent is how far off that was.

use tickwire_wire::{Audience, Column, Columns, DecodeError, TickRate, unzigzag, zigzag};

use super::guide::Guide;
use super::range::RangeDecoder;
use super::slot::{Ring, Slot};
use super::{Ages, CLASSES, Model, Token, class, list};

/// Two states of an entity that the viewer is known to hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Baselines<'a> {
    pub(super) newer: &'a [i32],
    pub(super) older: &'a [i32],
    pub(super) age: u32,
    /// The time since the newer, over that between the two, with 14 bits after the point.
    pub(super) reach: i64,
}

impl<'a> Baselines<'a> {
    pub(crate) fn new([newer, older]: [&'a [i32]; 2], ages: Ages) -> Self {
        Self { newer, older, age: ages.newer, reach: ((ages.newer << 14) / ages.gap.max(1)).into() }
    }
}

/// How the rows of one kind are coded.
#[derive(Debug)]
pub(crate) struct Layout {
    /// The columns that have more than one value, in the order in which they are coded.
    slots: Vec<Slot>,
    /// How many of them each audience sees.
    seen: Vec<usize>,
    /// For each list, who sees it and its row of the model.
    lists: Vec<(Audience, u16)>,
    blanks: Vec<i32>,
}

impl Layout {
    /// Its columns have the model's rows from `first_row` on, and its lists those after them.
    pub(crate) fn new(columns: &Columns, first_row: u16, rate: TickRate) -> Self {
        let fields = columns.fields();
        let slot = |field: usize| {
            let [min, max] = [*fields[field].range().start(), *fields[field].range().end()].map(i64::from);
            (min < max).then(|| Slot {
                field,
                row: first_row + field as u16,
                ring: Ring { min, size: max - min + 1 },
                limits: if fields[field].wraps() { [i64::MIN, i64::MAX] } else { [min, max] },
                guide: Guide::new(columns, field, rate).map(Box::new),
            })
        };
        let slots: Vec<Slot> = columns.coding_order().into_iter().filter_map(slot).collect();
        let seen_by = |field: usize| fields[field].marks().seen_by;
        let seen = Audience::ALL
            .iter()
            .map(|audience| slots.partition_point(|slot| seen_by(slot.field) <= *audience));
        Self {
            seen: seen.collect(),
            slots,
            lists: columns
                .lists()
                .iter()
                .map(|length| seen_by(*length))
                .zip(first_row + fields.len() as u16..)
                .collect(),
            blanks: fields.iter().map(Column::blank).collect(),
        }
    }

    pub(super) fn slots(&self, audience: Audience) -> &[Slot] {
        &self.slots[..self.seen[audience as usize]]
    }

    /// The rows of the model that code what not everyone sees.
    pub(super) fn hidden_rows(&self) -> impl Iterator<Item = u16> {
        let lists =
            self.lists.iter().filter(|(seen_by, _)| *seen_by > Audience::Everyone).map(|(_, row)| *row);
        self.slots[self.seen[0]..].iter().map(|slot| slot.row).chain(lists)
    }

    /// All that an audience sees of a row.
    pub(crate) fn seen_in<'a>(&'a self, values: &'a [i32], audience: Audience) -> impl Iterator<Item = i32> {
        let lists = self.lists.iter().zip(list::each(&values[self.blanks.len()..]));
        let listed = lists
            .filter(move |((seen_by, _), _)| *seen_by <= audience)
            .flat_map(|(_, list)| list.iter().copied());
        self.slots(audience).iter().map(|slot| values[slot.field]).chain(listed)
    }

    /// Whether an audience can tell two rows apart.
    #[inline]
    pub(crate) fn differs(&self, old: &[i32], new: &[i32], audience: Audience) -> bool {
        self.slots(audience).iter().any(|slot| old[slot.field] != new[slot.field])
            || !self.lists.is_empty() && !self.seen_in(old, audience).eq(self.seen_in(new, audience))
    }

    /// A field's context is the class of its own last change, and that of the previous field's miss.
    #[inline(always)]
    fn column_tokens(
        &self,
        values: &[i32],
        baselines: Option<&Baselines<'_>>,
        audience: Audience,
        model: &Model,
        tokens: &mut Vec<Token>,
    ) {
        let (slots, start, mut previous) = (self.slots(audience), tokens.len(), 0);
        tokens.resize(start + slots.len(), Token::plain(0, 0, 0));
        for (slot, token) in slots.iter().zip(&mut tokens[start..]) {
            let (row, value) = (model.row(slot.row), values[slot.field]);
            // Most fields of most games are still, and this is what the rest would come to.
            let is_still = baselines
                .is_some_and(|it| (it.newer[slot.field] ^ value) | (it.older[slot.field] ^ value) == 0);
            if is_still && slot.guide.is_none() {
                (*token, previous) = (row.number(previous, 0), 0);
                continue;
            }
            let (last, expected) = slot.expect(baselines, row, values);
            let miss = zigzag(slot.ring.step(expected, value));
            (*token, previous) = (row.number(last * CLASSES as u8 + previous, miss), class(miss));
        }
    }

    pub(crate) fn tokens(
        &self,
        values: &[i32],
        baselines: Option<&Baselines<'_>>,
        audience: Audience,
        model: &Model,
        tokens: &mut Vec<Token>,
    ) {
        // Each arm is compiled without the other's branches.
        match baselines {
            Some(&Baselines { newer, older, age, reach }) => {
                let [values, newer, older] = [values, newer, older].map(|row| &row[..self.blanks.len()]);
                self.column_tokens(
                    values,
                    Some(&Baselines { newer, older, age, reach }),
                    audience,
                    model,
                    tokens,
                );
            }
            None => self.column_tokens(values, None, audience, model, tokens),
        }
        if self.lists.is_empty() {
            return;
        }
        let lists = list::each(&values[self.blanks.len()..]).zip(self.old_lists(baselines));
        for (&(_, row), (list, old)) in
            self.lists.iter().zip(lists).filter(|((seen_by, _), _)| *seen_by <= audience)
        {
            list::tokens(list, old, model.row(row), tokens);
        }
    }

    fn old_lists<'a>(&self, baselines: Option<&Baselines<'a>>) -> impl Iterator<Item = &'a [i32]> + use<'a> {
        let rest = baselines.map_or(&[][..], |baselines| &baselines.newer[self.blanks.len()..]);
        list::each(rest).chain(std::iter::repeat(&[][..]))
    }

    /// Appends the row whose tokens `coder` has next. What the audience does not see is blank.
    pub(crate) fn read(
        &self,
        baselines: Option<&Baselines<'_>>,
        audience: Audience,
        model: &Model,
        coder: &mut RangeDecoder<'_>,
        out: &mut Vec<i32>,
    ) -> Result<(), DecodeError> {
        let (start, mut previous, mut room) = (out.len(), 0, Columns::MAX_LISTED);
        out.extend(&self.blanks);
        for slot in self.slots(audience) {
            let row = model.row(slot.row);
            let (last, expected) = slot.expect(baselines, row, &out[start..]);
            let miss = coder.number(row.table(last * CLASSES as u8 + previous))?;
            if i64::from(miss) >= slot.ring.size {
                return Err(DecodeError::Invalid("value"));
            }
            (out[start + slot.field], previous) = (slot.ring.walk(expected, unzigzag(miss)), class(miss));
        }
        for (&(seen_by, row), old) in self.lists.iter().zip(self.old_lists(baselines)) {
            match seen_by <= audience {
                true => list::read(old, model.row(row), coder, &mut room, out)?,
                false => out.push(0),
            }
        }
        Ok(())
    }
}
