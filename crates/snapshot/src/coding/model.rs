//! What each symbol is worth in each context, and how a change to that travels.

use std::sync::{Arc, LazyLock};

use tickwire_wire::{BitReader, BitWriter, DecodeError, unzigzag, zigzag};

use super::{CLASSES, CONTEXTS, FIELD_ROWS, SYMBOLS, Token};

pub(super) const TABLE_BITS: u8 = 15;
/// The weight of each level: two thirds of a bit apart.
pub(super) const WEIGHTS: [u32; 16] =
    [0, 4, 6, 10, 16, 25, 40, 64, 102, 161, 256, 406, 645, 1024, 1625, 2580];
/// A row has a table for each context, and then one for the contexts that have none.
pub(super) const ROW_LEN: usize = CONTEXTS + 1;

/// The shares of the symbols in one context. None has no share, so any value can be sent.
#[derive(Debug)]
pub(super) struct Table {
    starts: [u16; SYMBOLS + 1],
    levels: [u8; SYMBOLS],
}

/// For a world of which nothing is known: most fields do not change, and short changes are likelier.
static PRIOR: LazyLock<Table> = LazyLock::new(|| {
    Table::new(std::array::from_fn(|symbol| match symbol {
        0 => 15,
        1..=16 | 33 => 9,
        _ => 6,
    }))
});

impl Table {
    pub(super) fn new(levels: [u8; SYMBOLS]) -> Self {
        let total: u32 = levels.iter().map(|level| WEIGHTS[usize::from(*level)]).sum();
        let (mut starts, mut before) = ([0; SYMBOLS + 1], 0);
        for (symbol, level) in (1..).zip(levels) {
            before += WEIGHTS[usize::from(level)];
            starts[symbol] =
                (symbol as u32 + before * ((1 << TABLE_BITS) - SYMBOLS as u32) / total.max(1)) as u16;
        }
        starts[SYMBOLS] = 1 << TABLE_BITS;
        Self { starts, levels }
    }

    /// A symbol's start and width.
    #[inline]
    pub(super) fn share(&self, symbol: u8) -> (u32, u32) {
        let [start, end] = [0, 1].map(|next| u32::from(self.starts[usize::from(symbol) + next]));
        (start, end - start)
    }

    #[inline]
    pub(super) fn symbol_at(&self, place: u32) -> u8 {
        self.starts[1..].iter().filter(|end| u32::from(**end) <= place).count() as u8
    }

    pub(super) fn cost_in_bits(&self, symbol: u8) -> f32 {
        f32::from(TABLE_BITS) - (self.share(symbol).1 as f32).log2()
    }

    /// The first level, and then the run that holds all others above 0.
    pub(super) fn write(&self, writer: &mut BitWriter<'_>) {
        let end = self.levels.iter().rposition(|level| *level > 0).map_or(1, |last| last + 1);
        let start = (1..end).find(|symbol| self.levels[*symbol] > 0).unwrap_or(end);
        [start - 1, end - start].into_iter().for_each(|count| writer.bits(count as u32, 6));
        [0].into_iter().chain(start..end).for_each(|symbol| writer.bits(self.levels[symbol].into(), 4));
    }

    fn read(reader: &mut BitReader<'_>) -> Result<Self, DecodeError> {
        let (start, count, mut levels) =
            (reader.bits(6)? as usize + 1, reader.bits(6)? as usize, [0; SYMBOLS]);
        for symbol in [0].into_iter().chain(start..start + count) {
            *levels.get_mut(symbol).ok_or(BAD_PATCH)? = reader.bits(4)? as u8;
        }
        Ok(Self::new(levels))
    }
}

const BAD_PATCH: DecodeError = DecodeError::Invalid("model");

/// How one field is predicted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Habit {
    /// For each class of its last change.
    pub(super) predictors: [u8; CLASSES],
    /// What a new entity is expected to have.
    pub(super) usual: i32,
}

impl Habit {
    fn write(&self, writer: &mut BitWriter<'_>) {
        self.predictors.iter().for_each(|predictor| writer.bits((*predictor).into(), 2));
        writer.varint(zigzag(self.usual));
    }

    fn read(reader: &mut BitReader<'_>) -> Result<Self, DecodeError> {
        let predictors = reader.bits(2 * CLASSES as u32)?;
        Ok(Self {
            predictors: std::array::from_fn(|class| (predictors >> (2 * class) & 3) as u8),
            usual: unzigzag(reader.varint()?),
        })
    }
}

/// How a world's fields are predicted and coded. It starts as the prior, and changes by [`Patch`]es.
#[derive(Clone, Debug)]
pub(crate) struct Model {
    pub(super) habits: Vec<Habit>,
    pub(super) tables: Vec<Option<Arc<Table>>>,
}

impl Model {
    pub(crate) fn prior(fields: usize) -> Self {
        Self { habits: vec![Habit::default(); fields], tables: vec![None; (FIELD_ROWS + fields) * ROW_LEN] }
    }

    #[inline]
    pub(super) fn table(&self, row: u8, context: u8) -> &Table {
        let row = &self.tables[usize::from(row) * ROW_LEN..][..ROW_LEN];
        row[usize::from(context)].as_deref().or(row[CONTEXTS].as_deref()).unwrap_or_else(|| &PRIOR)
    }

    pub(crate) fn cost_in_bits(&self, token: &Token) -> f32 {
        let table = self.table(token.row, token.context);
        f32::from(token.bit_count) + token.symbol.map_or(0.0, |symbol| table.cost_in_bits(symbol))
    }

    /// What turns `older` into this, in pieces of about `piece_len` bytes that can be applied in any order.
    pub(crate) fn patches_from(&self, older: &Self, piece_len: usize) -> Vec<Patch> {
        let is_same = |place: usize| match place.checked_sub(self.habits.len()) {
            None => self.habits[place] == older.habits[place],
            Some(place) => {
                self.tables[place].as_ref().map(Arc::as_ptr) == older.tables[place].as_ref().map(Arc::as_ptr)
            }
        };
        let mut changes =
            (0..self.habits.len() + self.tables.len()).filter(|place| !is_same(*place)).peekable();
        let mut patches = Vec::new();
        while changes.peek().is_some() {
            let (mut bytes, mut next) = (Vec::new(), 0);
            let mut writer = BitWriter::new(&mut bytes);
            while let Some(place) =
                changes.next_if(|_| next == 0 || writer.bit_len() / 8 + Patch::MAX_ITEM_LEN <= piece_len)
            {
                writer.varint((place + 1 - next) as u32);
                next = place + 1;
                match place.checked_sub(self.habits.len()) {
                    None => self.habits[place].write(&mut writer),
                    Some(place) => {
                        self.tables[place].as_ref().expect("no table is ever taken away").write(&mut writer)
                    }
                }
            }
            writer.varint(0);
            writer.finish();
            patches.push(Patch(bytes));
        }
        patches
    }

    /// After an error, part of it may have been applied.
    pub(crate) fn apply(&mut self, patch: &[u8]) -> Result<(), DecodeError> {
        let (mut reader, mut next) = (BitReader::new(patch), 0usize);
        while let Some(skipped) = reader.varint()?.checked_sub(1) {
            let place = next.saturating_add(skipped as usize);
            match place.checked_sub(self.habits.len()) {
                None => {
                    self.habits[place] = Habit::read(&mut reader)?;
                }
                Some(place) => {
                    *self.tables.get_mut(place).ok_or(BAD_PATCH)? = Some(Table::read(&mut reader)?.into())
                }
            }
            next = place + 1;
        }
        Ok(())
    }
}

/// Some of the changes between two models.
#[derive(Debug)]
pub(crate) struct Patch(pub(crate) Vec<u8>);

impl Patch {
    const MAX_ITEM_LEN: usize = 24;
}
