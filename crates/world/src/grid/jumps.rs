//! The table of JPS+: for each cell and direction, the steps to the next jump point, or else minus the steps that are free.
//!
//! Going straight, a jump point is where a wall at the side ends. Going diagonally, it is a cell from which a straight jump leads on.
//! Each entry follows from the next cell's, so one rule both fills the table and mends it.

use super::{Cell, Grid, moved};

/// The jumps from one cell.
pub(super) trait Jumps {
    fn jump(&self, direction: usize) -> i32;

    /// Whether one who has come straight into it finds an opening, a quarter turn to a side, where there was a wall before.
    fn opens(&self, heading: usize, turn: usize) -> bool;
}

impl Jumps for &[i16; 8] {
    #[inline]
    fn jump(&self, direction: usize) -> i32 {
        self[direction % 8].into()
    }

    #[inline]
    fn opens(&self, heading: usize, turn: usize) -> bool {
        (self.jump(heading + turn) != 0) & (self.jump(heading + 2 + turn / 2) == 0)
    }
}

/// With no table. Each cell of a diagonal counts as a jump point.
pub(super) struct Scanned<'a>(pub(super) &'a Grid, pub(super) Cell);

impl Jumps for Scanned<'_> {
    #[inline]
    fn jump(&self, direction: usize) -> i32 {
        if direction.is_multiple_of(2) {
            self.0.lanes.jump(self.1, direction)
        } else {
            self.0.can_step(self.1, direction).into()
        }
    }

    #[inline]
    fn opens(&self, heading: usize, turn: usize) -> bool {
        let beside = moved(self.1, heading + turn, 1);
        self.0.is_open(beside) & !self.0.is_open(moved(beside, heading, -1))
    }
}

impl Grid {
    /// Whether a step in this direction meets no wall and cuts no corner.
    #[inline]
    fn can_step(&self, from: Cell, direction: usize) -> bool {
        let is_open = |direction| self.is_open(moved(from, direction, 1));
        is_open(direction)
            && (direction.is_multiple_of(2) || is_open(direction + 7) && is_open(direction + 1))
    }

    /// Works out one entry, and says whether it has changed.
    fn work_out(&mut self, cell: Cell, direction: usize) -> bool {
        let next = moved(cell, direction, 1);
        let jump = if self.is_open(cell) && self.can_step(cell, direction) {
            let onward = &self.jumps[self.tiled(next)];
            let is_jump_point = match direction % 2 {
                0 => [2, 6].iter().any(|turn| Scanned(self, next).opens(direction, *turn)),
                _ => [1, 7].iter().any(|turn| onward[(direction + turn) % 8] > 0),
            };
            if is_jump_point { 1 } else { onward[direction] + if onward[direction] > 0 { 1 } else { -1 } }
        } else {
            0
        };
        let index = self.tiled(cell);
        std::mem::replace(&mut self.jumps[index][direction], jump) != jump
    }

    pub(super) fn work_out_jumps(&mut self) {
        self.jumps = vec![[0; 8]; self.tiled_len()];
        // Each sweep goes against its directions, and the diagonals need both sweeps' straight jumps.
        for [backward, forward] in [[[0, 2], [4, 6]], [[1, 3], [5, 7]]] {
            self.cells().rev().for_each(|cell| _ = backward.map(|direction| self.work_out(cell, direction)));
            self.cells().for_each(|cell| _ = forward.map(|direction| self.work_out(cell, direction)));
        }
    }

    pub(super) fn mend_jumps(&mut self, changed: Cell) {
        for direction in [0, 2, 4, 6, 1, 3, 5, 7] {
            self.mend_from(changed, direction);
            (0..8).for_each(|side| self.mend_from(moved(changed, side, 1), direction));
        }
    }

    /// Goes back along a line for as long as its entries change.
    fn mend_from(&mut self, mut cell: Cell, direction: usize) {
        while self.contains(cell) {
            let led_on = self.jumps[self.tiled(cell)][direction] > 0;
            if !self.work_out(cell, direction) {
                return;
            }
            if direction.is_multiple_of(2) && led_on != (self.jumps[self.tiled(cell)][direction] > 0) {
                for diagonal in [direction + 1, (direction + 7) % 8] {
                    self.mend_from(moved(cell, diagonal, -1), diagonal);
                }
            }
            cell = moved(cell, direction, -1);
        }
    }
}
