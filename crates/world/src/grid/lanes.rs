//! The grid as bits, once for each straight direction, so that a scan takes 56 cells at a time and always counts upward.

use super::Cell;
use crate::saving::clone_in_place;

/// A word that is read from any bit has this many after its first.
const REACH: usize = 56;
const AHEAD: u64 = ((1 << REACH) - 1) << 1;

#[derive(Debug)]
pub(super) struct Lanes {
    bytes: Vec<u8>,
    /// For each direction: the bit of the cell at the origin, and what a column and a row add to it.
    layouts: [[i32; 3]; 4],
}

clone_in_place!([] Lanes: bytes, layouts);

impl Lanes {
    pub(super) fn new(width: usize, height: usize) -> Self {
        let (width, height) = (width as i32 + 2, height as i32 + 2);
        let area = width * height;
        let layouts = [
            [width + 1, 1, width],
            [area + height + 1, height, 1],
            [3 * area - width - 2, -1, -width],
            [4 * area - height - 2, -height, -1],
        ];
        Self { bytes: vec![0; area as usize / 2 + 16], layouts }
    }

    #[inline]
    const fn bit(&self, [x, y]: Cell, direction: usize) -> usize {
        let [origin, column, row] = self.layouts[direction / 2 % 4];
        (origin + x * column + y * row) as usize
    }

    #[inline]
    fn word(&self, bit: usize) -> u64 {
        u64::from_le_bytes(self.bytes[bit / 8..bit / 8 + 8].try_into().expect("there are eight")) >> (bit % 8)
    }

    pub(super) fn set(&mut self, cell: Cell, is_open: bool) {
        for bit in [0, 2, 4, 6].map(|direction| self.bit(cell, direction)) {
            self.bytes[bit / 8] = self.bytes[bit / 8] & !(1 << (bit % 8)) | u8::from(is_open) << (bit % 8);
        }
    }

    /// The steps to the next cell at which a wall beside the lane ends. If a wall ahead comes first, minus the steps that are free.
    #[inline]
    pub(super) fn jump(&self, from: Cell, direction: usize) -> i32 {
        let [_, column, row] = self.layouts[direction / 2 % 4];
        let (start, pitch) = (self.bit(from, direction), column.abs().max(row.abs()) as usize);
        let mut bit = start;
        loop {
            let [left, lane, right] = [self.word(bit - pitch), self.word(bit), self.word(bit + pitch)];
            let stops = (left & !(left << 1) | right & !(right << 1) | !lane) & AHEAD;
            if stops != 0 {
                let steps = (bit - start) as i32 + stops.trailing_zeros() as i32;
                return if lane >> stops.trailing_zeros() & 1 == 1 { steps } else { 1 - steps };
            }
            bit += REACH;
        }
    }

    /// The first column from this cell on that is open, or that is a wall; or else the width.
    pub(super) fn next(&self, [mut x, y]: Cell, is_open: bool, width: i32) -> i32 {
        while x < width {
            let word = self.word(self.bit([x, y], 0));
            let passed = (if is_open { word } else { !word }).trailing_zeros().min(REACH as u32);
            x += passed as i32;
            if passed < REACH as u32 {
                break;
            }
        }
        x.min(width)
    }

    pub(super) const fn memory(&self) -> usize {
        self.bytes.len()
    }
}
