use std::collections::VecDeque;

use super::{Recipe, gf};
use crate::buffers::Pool;

/// The packets, back from the newest, that the decoder deals with: a symbol's span, and as much again
/// for symbols that come late. It bounds both the sources and the equations that are held.
const COLUMNS: usize = 128;

/// A weighted sum of unknown sources.
#[derive(Debug)]
struct Equation {
    /// Its oldest source, which has weight 1 here and is in no other equation.
    pivot: u64,
    /// By packet number, modulo the columns.
    weights: [u8; COLUMNS],
    sum: Vec<u8>,
}

const fn column(number: u64) -> usize {
    number as usize % COLUMNS
}

impl Equation {
    fn add_to_sum(&mut self, bytes: &[u8], factor: u8) {
        if self.sum.len() < bytes.len() {
            self.sum.resize(bytes.len(), 0);
        }
        gf::add_scaled(&mut self.sum, bytes, factor);
    }

    /// Takes the other's pivot out of this one.
    fn eliminate(&mut self, other: &Self) {
        let factor = self.weights[column(other.pivot)];
        if factor != 0 {
            gf::add_scaled(&mut self.weights, &other.weights, factor);
            self.add_to_sum(&other.sum, factor);
        }
    }
}

/// Solves for lost sources as symbols arrive, by Gauss-Jordan elimination.
#[derive(Debug, Default)]
pub(crate) struct Decoder {
    /// Nothing below this is held.
    floor: u64,
    /// In order of number.
    known: VecDeque<(u64, Vec<u8>)>,
    equations: Vec<Equation>,
}

impl Decoder {
    fn place(&self, number: u64) -> Result<usize, usize> {
        match self.known.back() {
            Some((newest, _)) if *newest < number => Err(self.known.len()),
            _ => self.known.binary_search_by_key(&number, |(number, _)| *number),
        }
    }

    /// Forgets all that is too old beside packet `number`.
    fn advance(&mut self, number: u64, pool: &mut Pool) {
        let floor = self.floor.max((number + 1).saturating_sub(COLUMNS as u64));
        self.floor = floor;
        while let Some((_, frames)) = self.known.pop_front_if(|(oldest, _)| *oldest < floor) {
            pool.recycle(frames);
        }
        self.equations
            .extract_if(.., |equation| equation.pivot < floor)
            .for_each(|old| pool.recycle(old.sum));
    }

    pub(crate) fn add_source(&mut self, number: u64, frames: &[u8], pool: &mut Pool) {
        self.advance(number, pool);
        let (Err(place), true) = (self.place(number), number >= self.floor) else { return };
        self.known.insert(place, (number, pool.copy_of(frames)));
        for equation in &mut self.equations {
            let factor = std::mem::take(&mut equation.weights[column(number)]);
            if factor != 0 {
                equation.add_to_sum(frames, factor);
            }
        }
        if let Some(place) = self.equations.iter().position(|equation| equation.pivot == number) {
            let headless = self.equations.swap_remove(place);
            self.insert(headless, pool);
        }
    }

    /// One whose sources are all known should be kept from here: it costs time and says nothing.
    pub(crate) fn add_symbol(&mut self, recipe: Recipe, sum: &[u8], pool: &mut Pool) {
        self.advance(recipe.packet, pool);
        if recipe.sources().any(|source| source < self.floor) {
            return;
        }
        let mut equation = Equation { pivot: 0, weights: [0; COLUMNS], sum: pool.copy_of(sum) };
        for source in recipe.sources() {
            match self.place(source) {
                Ok(place) => equation.add_to_sum(&self.known[place].1, recipe.weight(source)),
                Err(_) => equation.weights[column(source)] = recipe.weight(source),
            }
        }
        self.insert(equation, pool);
    }

    fn insert(&mut self, mut raw: Equation, pool: &mut Pool) {
        self.equations.iter().for_each(|held| raw.eliminate(held));
        // With no unknown left it is useless, or a contradiction, and either way is dropped.
        if let Some(pivot) =
            (self.floor..self.floor + COLUMNS as u64).find(|number| raw.weights[column(*number)] != 0)
        {
            let (mut unit, scale) = (
                Equation { pivot, weights: [0; COLUMNS], sum: pool.copy_of(&raw.sum) },
                gf::inverse(raw.weights[column(pivot)]),
            );
            unit.sum.fill(0);
            gf::add_scaled(&mut unit.weights, &raw.weights, scale);
            unit.add_to_sum(&raw.sum, scale);
            self.equations.iter_mut().for_each(|held| held.eliminate(&unit));
            self.equations.push(unit);
        }
        pool.recycle(raw.sum);
    }

    /// The oldest source that can now be told, with zeros after its end. The buffer is the pool's.
    pub(crate) fn next_rebuilt(&mut self, pool: &mut Pool) -> Option<(u64, Vec<u8>)> {
        let is_solved = |equation: &Equation| {
            equation.weights.iter().map(|weight| u8::from(*weight != 0)).sum::<u8>() == 1
        };
        let solved = self.equations.iter().enumerate().filter(|(_, equation)| is_solved(equation));
        let (place, _) = solved.min_by_key(|(_, equation)| equation.pivot)?;
        let Equation { pivot, sum, .. } = self.equations.swap_remove(place);
        // The padding is left off, so that it does not make later sums longer.
        let len = sum.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        self.add_source(pivot, &sum[..len], pool);
        Some((pivot, sum))
    }

    /// Frees all: the peer has stopped sending sources.
    pub(crate) fn clear(&mut self) {
        let newest = self.known.back().map_or(0, |(number, _)| number + 1);
        *self = Self { floor: self.floor.max(newest), ..Self::default() };
    }
}
