//! The cells, and what is worked out from them ahead of any search.

use tickwire_exact::Random;
use tickwire_wire::DecodeError;

use super::Cell;
use super::islands::Islands;
use super::lanes::Lanes;
use crate::saving::{clone_in_place, saved_as};

pub(super) const MAX_SIDE: usize = 4096;

/// Why a grid was not made or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum GridError {
    #[error("a grid has 1 to {MAX_SIDE} cells each way, and this has {0} by {1}")]
    Size(usize, usize),
    #[error("the cell {0:?} is outside the grid")]
    Outside(Cell),
}

/// Cells that each have a cost: 0 for a wall, 1 for open ground, and more for ground that takes so many times as long to enter.
///
/// It is read from a Moving AI map by `parse`.
#[derive(Debug)]
pub struct Grid {
    size: [u16; 2],
    has_jumps: bool,
    /// With a wall all round, so that no search looks for the edge.
    pub(super) costs: Vec<u8>,
    pub(super) lanes: Lanes,
    pub(super) islands: Islands,
    pub(super) jumps: Vec<[i16; 8]>,
    /// How many cells cost more than 1.
    pub(super) rough: usize,
    /// A hash of the costs, by which a finder knows that its work still holds.
    pub(super) fingerprint: u64,
}

clone_in_place!([] Grid: size, has_jumps, costs, lanes, islands, jumps, rough, fingerprint);
saved_as!([] Grid: size: [u16; 2], has_jumps: bool; lists costs: u8, (MAX_SIDE + 2).pow(2));

impl Grid {
    /// One of this width and height, with the cost of each cell from a function.
    pub fn new(width: usize, height: usize, mut cost: impl FnMut(Cell) -> u8) -> Result<Self, GridError> {
        if ![width, height].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            return Err(GridError::Size(width, height));
        }
        let mut grid = Self {
            size: [width as u16, height as u16],
            has_jumps: false,
            costs: vec![0; (width + 2) * (height + 2)],
            lanes: Lanes::new(width, height),
            islands: Islands::default(),
            jumps: Vec::new(),
            rough: 0,
            fingerprint: (width * (MAX_SIDE + 1) + height) as u64,
        };
        grid.cells().for_each(|cell| grid.put(cell, cost(cell)));
        grid.islands.survey(&grid.lanes, grid.size());
        Ok(grid)
    }

    fn restored([width, height]: [u16; 2], has_jumps: bool, costs: Vec<u8>) -> Result<Self, DecodeError> {
        const INVALID: DecodeError = DecodeError::Invalid("grid");
        let (width, height) = (usize::from(width), usize::from(height));
        if (width + 2).checked_mul(height + 2) != Some(costs.len()) {
            return Err(INVALID);
        }
        let cost = |[x, y]: Cell| costs[(y as usize + 1) * (width + 2) + x as usize + 1];
        let grid = Self::new(width, height, cost).ok().filter(|grid| grid.costs == costs).ok_or(INVALID)?;
        Ok(if has_jumps { grid.with_jumps() } else { grid })
    }

    /// Works out the jumps that [`JpsPlus`](super::Algorithm::JpsPlus) needs, and keeps them up to date. They take 16 bytes a cell.
    #[must_use]
    pub fn with_jumps(mut self) -> Self {
        self.has_jumps = true;
        self.work_out_jumps();
        self
    }

    /// Its width and height.
    pub const fn size(&self) -> [i32; 2] {
        [self.size[0] as i32, self.size[1] as i32]
    }

    /// Every cell, row by row.
    pub fn cells(&self) -> impl DoubleEndedIterator<Item = Cell> + use<> {
        let [width, height] = self.size();
        (0..height).flat_map(move |y| (0..width).map(move |x| [x, y]))
    }

    /// It is 0 outside the grid.
    pub fn cost(&self, cell: Cell) -> u8 {
        if self.contains(cell) { self.costs[self.index(cell)] } else { 0 }
    }

    /// Gives cells new costs, or changes nothing if one is outside. Each call that adds or takes away a wall surveys the
    /// whole grid for what is connected, so hand over a building's cells together.
    pub fn set(
        &mut self,
        changes: impl IntoIterator<Item = (Cell, u8), IntoIter: Clone>,
    ) -> Result<(), GridError> {
        let (changes, mut walls_differ) = (changes.into_iter(), false);
        if let Some((cell, _)) = changes.clone().find(|(cell, _)| !self.contains(*cell)) {
            return Err(GridError::Outside(cell));
        }
        for (cell, cost) in changes {
            let is_flipped = self.is_open(cell) != (cost > 0);
            self.put(cell, cost);
            if is_flipped && self.has_jumps {
                self.mend_jumps(cell);
            }
            walls_differ |= is_flipped;
        }
        if walls_differ {
            self.islands.survey(&self.lanes, self.size());
        }
        Ok(())
    }

    fn put(&mut self, cell: Cell, cost: u8) {
        let index = self.index(cell);
        let old = std::mem::replace(&mut self.costs[index], cost);
        for cost in [old, cost].into_iter().filter(|cost| *cost > 0) {
            self.fingerprint ^= Random::new((index as u64) << 8 | u64::from(cost)).next_u64();
        }
        self.rough = self.rough + usize::from(cost > 1) - usize::from(old > 1);
        self.lanes.set(cell, cost > 0);
    }

    /// Whether there is a path between two cells. It takes no search.
    pub fn connects(&self, from: Cell, to: Cell) -> bool {
        self.islands.of(from).is_some_and(|island| self.islands.of(to) == Some(island))
    }

    /// The cell nearest to this one that is no wall, as the crow flies. It suits a body that has been pushed into one.
    pub fn nearest_open(&self, cell: Cell) -> Option<Cell> {
        self.islands.nearest(cell, None)
    }

    /// The memory that it holds, in bytes.
    pub fn memory(&self) -> usize {
        self.costs.len() + self.lanes.memory() + self.islands.memory() + size_of_val(&self.jumps[..])
    }

    pub(super) fn contains(&self, [x, y]: Cell) -> bool {
        (0..self.size()[0]).contains(&x) && (0..self.size()[1]).contains(&y)
    }

    /// Its place in `costs`, which also has the wall round the grid.
    #[inline]
    pub(super) const fn index(&self, [x, y]: Cell) -> usize {
        ((y + 1) * (self.size()[0] + 2) + x + 1) as usize
    }

    /// Its place in a table that goes by squares of 16 by 16, so that a search stays on few pages whichever way it goes.
    #[inline]
    pub(super) const fn tiled(&self, [x, y]: Cell) -> usize {
        let (x, y) = (x as usize, y as usize);
        ((y >> 4) * (self.size[0] as usize).div_ceil(16) + (x >> 4)) << 8
            | (y & 14) << 4
            | (x & 14) << 1
            | (y & 1) << 1
            | x & 1
    }

    pub(super) const fn tiled_len(&self) -> usize {
        (self.size[0] as usize).next_multiple_of(16) * (self.size[1] as usize).next_multiple_of(16)
    }

    #[inline]
    pub(super) fn is_open(&self, cell: Cell) -> bool {
        self.costs[self.index(cell)] > 0
    }
}
