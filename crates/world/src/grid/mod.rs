//! Shortest paths over tiles, in eight directions.
//!
//! ```
//! use tickwire_world::grid::{Finder, Grid, Query};
//!
//! let grid: Grid = "
//! ..@..
//! ..@..
//! .....".parse()?;
//! let mut finder = Finder::default();
//! let path = finder.find(&grid, Query::new([0, 0], [4, 0]))?;
//! assert_eq!(format!("{:.2}", path.length()), "6.83");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod finder;
mod frontier;
mod islands;
mod jumps;
mod lanes;
mod map;
mod query;
mod sight;
mod text;

pub use finder::Finder;
pub use map::{Grid, GridError};
pub use query::{Algorithm, Path, PathError, Query};

/// A column and a row, from 0.
pub type Cell = [i32; 2];

/// A direction is a place in this list. The even ones are straight, and each odd one is the sum of its neighbours.
const STEPS: [Cell; 8] = [[1, 0], [1, 1], [0, 1], [-1, 1], [-1, 0], [-1, -1], [0, -1], [1, -1]];

#[inline]
const fn moved([x, y]: Cell, direction: usize, steps: i32) -> Cell {
    let [across, down] = STEPS[direction % 8];
    [x + across * steps, y + down * steps]
}
