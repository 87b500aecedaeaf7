//! Learns a world's model from what is sent. Only the server does this, so its floats bind nobody.

use std::sync::Arc;

use tickwire_wire::{BitWriter, zigzag};

use super::layout::PREDICTORS;
use super::model::{ROW_LEN, Table, WEIGHTS};
use super::{Baselines, CLASSES, CONTEXTS, FIELD_ROWS, Layout, Model, NEW, SYMBOLS, Token, length};

type Counts = [u32; SYMBOLS];

/// A context forgets half of what it has seen at this count, so that a model follows its world.
const MEMORY: u32 = 1 << 13;
/// What a table's place in a patch costs, about.
const PLACE_BITS: f32 = 8.0;
/// Another predictor must have saved this many bits, since its tables are learnt anew.
const SWITCH_BITS: u32 = 100;

const CLEAR_LEAD: u32 = 24;

#[derive(Debug)]
pub(crate) struct Trainer {
    /// For each row and context. Most contexts never occur.
    counts: Vec<Option<Box<Counts>>>,
    /// For each field, class and predictor, the lengths of the misses so far.
    misses: Vec<[[u32; PREDICTORS.len()]; CLASSES]>,
    /// For each field, the value that most new entities have if any has a majority, and its lead.
    votes: Vec<(i32, u32)>,
}

impl Trainer {
    pub(crate) fn new(fields: usize) -> Self {
        Self {
            counts: vec![None; (FIELD_ROWS + fields) * CONTEXTS],
            misses: vec![Default::default(); fields],
            votes: vec![(0, 0); fields],
        }
    }

    pub(crate) fn count(&mut self, tokens: &[Token]) {
        for (token, symbol) in tokens.iter().filter_map(|token| Some((token, token.symbol?))) {
            let counts = &mut self.counts[usize::from(token.row) * CONTEXTS + usize::from(token.context)];
            let count = &mut counts.get_or_insert_with(|| Box::new([0; SYMBOLS]))[usize::from(symbol)];
            *count = count.saturating_add(1);
        }
    }

    /// Tries every predictor on one entity.
    pub(crate) fn compare(&mut self, layout: &Layout, values: &[i32], baselines: Option<&Baselines<'_>>) {
        let Some(baselines) = baselines else {
            for ((leader, lead), &value) in self.votes.iter_mut().zip(values) {
                *leader = if *lead == 0 { value } else { *leader };
                *lead = if *leader == value { (*lead + 1).min(2 * CLEAR_LEAD) } else { *lead - 1 };
            }
            return;
        };
        for &slot in &layout.slots {
            // With no movement to go by, they all agree.
            let (change, class @ 1..) = baselines.change(slot) else { continue };
            for (predictor, total) in (0..).zip(&mut self.misses[slot.field][usize::from(class)]) {
                let miss = slot.step(baselines.predict(slot, change, predictor), values[slot.field]);
                *total = total.saturating_add(length(zigzag(miss)).into());
            }
        }
    }

    /// A better model, unless none is worth sending. A table changes only if, on all that has been seen,
    /// it would have saved more than it costs.
    pub(crate) fn improve(&mut self, current: &Model) -> Option<Model> {
        let mut model = current.clone();
        let mut has_changed = self.choose_predictors(&mut model);
        for (row, counts) in (0..=u8::MAX).zip(self.counts.chunks_mut(CONTEXTS)) {
            let first = usize::from(row) * ROW_LEN;
            let without_tables =
                counts.iter().zip(&model.tables[first..]).filter(|(_, table)| table.is_none());
            let mut rest = [0u32; SYMBOLS];
            for counts in without_tables.flat_map(|(counts, _)| counts) {
                rest.iter_mut().zip(**counts).for_each(|(sum, count)| *sum = sum.saturating_add(count));
            }
            let seen =
                (0..).zip(counts.iter()).filter_map(|(context, counts)| Some((context, counts.as_deref()?)));
            for (context, counts) in [(CONTEXTS as u8, &rest)].into_iter().chain(seen) {
                if let Some(table) = better_table(model.table(row, context), counts) {
                    (model.tables[first + usize::from(context)], has_changed) = (Some(Arc::new(table)), true);
                }
            }
            for counts in
                counts.iter_mut().flatten().filter(|counts| counts.iter().any(|count| *count > MEMORY))
            {
                **counts = counts.map(|count| count / 2);
            }
        }
        has_changed.then_some(model)
    }

    fn choose_predictors(&mut self, model: &mut Model) -> bool {
        let mut has_changed = false;
        for (field, classes) in self.misses.iter_mut().enumerate() {
            let (counts, habit) =
                (&mut self.counts[(FIELD_ROWS + field) * CONTEXTS..], &mut model.habits[field]);
            if let (leader, CLEAR_LEAD..) = self.votes[field]
                && leader != habit.usual
            {
                (habit.usual, has_changed) = (leader, true);
                counts[usize::from(NEW) * CLASSES..][..CLASSES].fill(None);
            }
            for (class, totals) in classes.iter_mut().enumerate() {
                let chosen = &mut habit.predictors[class];
                let (best, least) =
                    (0..).zip(*totals).min_by_key(|(_, total)| *total).expect("there are some");
                if totals[usize::from(*chosen)] - least > SWITCH_BITS.max(least / 64) {
                    (*chosen, has_changed) = (best, true);
                    counts[class * CLASSES..][..CLASSES].fill(None);
                }
                if least > 8 * MEMORY {
                    *totals = totals.map(|total| total / 2);
                }
            }
        }
        has_changed
    }
}

fn better_table(current: &Table, counts: &Counts) -> Option<Table> {
    let most = *counts.iter().max().filter(|most| **most > 0)? as f32;
    let levels = std::array::from_fn(|symbol| {
        // A length beside one that has been seen is likely to come too.
        let is_near =
            counts[symbol.saturating_sub(1).max(1)..SYMBOLS.min(symbol + 2)].iter().any(|count| *count > 0);
        let weight = (counts[symbol] as f32 + if is_near || symbol == 0 { 0.3 } else { 0.0 }) / most
            * WEIGHTS[15] as f32;
        WEIGHTS[1..].iter().filter(|level| weight >= **level as f32 * 0.79).count().max((weight > 0.5).into())
            as u8
    });
    let (table, mut bytes) = (Table::new(levels), Vec::new());
    let mut writer = BitWriter::new(&mut bytes);
    table.write(&mut writer);
    let seen = (0..).zip(counts).filter(|(_, count)| **count > 0);
    let saved: f32 = seen
        .map(|(symbol, count)| *count as f32 * (current.cost_in_bits(symbol) - table.cost_in_bits(symbol)))
        .sum();
    (saved > writer.bit_len() as f32 + PLACE_BITS).then_some(table)
}
