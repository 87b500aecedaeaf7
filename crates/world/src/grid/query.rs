//! What is asked of a finder, and what it answers.

use tickwire_exact::{Fixed, Vec2};
use tickwire_wire::Wire;

use super::{Cell, Grid};

/// With a turn cost a search takes 128 bytes a cell.
const MAX_TURNING_CELLS: i32 = 1 << 22;

/// How a path is searched for. Each gives a shortest one.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
pub enum Algorithm {
    /// A*. It alone knows of rough ground, a turn cost and cut corners.
    AStar,
    /// Jump point search, on rows of bits.
    Jps,
    /// The same with its jumps looked up. It needs [`Grid::with_jumps`].
    JpsPlus,
}

/// A search, and how far it has got. This is all of its state, so a game that spreads one over ticks saves only this.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub struct Query {
    pub(super) from: Cell,
    pub(super) to: Cell,
    algorithm: Option<Algorithm>,
    pub(super) turn_cost: Fixed,
    pub(super) cuts_corners: bool,
    pub(super) takes_nearest: bool,
    pub(super) smooths: bool,
    /// The nodes that it has been allowed so far.
    pub(super) spent: u32,
}

impl Query {
    /// For the shortest path that cuts no corner, by the fastest algorithm that can find it.
    pub const fn new(from: Cell, to: Cell) -> Self {
        let turn_cost = Fixed::ZERO;
        Self {
            from,
            to,
            algorithm: None,
            turn_cost,
            cuts_corners: false,
            takes_nearest: false,
            smooths: false,
            spent: 0,
        }
    }

    /// By this algorithm.
    #[must_use]
    pub const fn by(self, algorithm: Algorithm) -> Self {
        Self { algorithm: Some(algorithm), ..self }
    }

    /// Each turn of 45 degrees costs as much as so many cells of open ground, from 0 to 1,000.
    #[must_use]
    pub const fn turn_cost(self, turn_cost: Fixed) -> Self {
        Self { turn_cost, ..self }
    }

    /// A diagonal step may brush one wall. It never passes between two.
    #[must_use]
    pub const fn cut_corners(self) -> Self {
        Self { cuts_corners: true, ..self }
    }

    /// If the goal cannot be reached, the path ends at the nearest cell that can.
    #[must_use]
    pub const fn or_nearest(self) -> Self {
        Self { takes_nearest: true, ..self }
    }

    /// Corners that a straight line can do without are dropped, so the path goes at any angle.
    #[must_use]
    pub const fn smoothed(self) -> Self {
        Self { smooths: true, ..self }
    }

    /// Checks it, and gives the cell at which its path will end and the algorithm.
    pub(super) fn plan(&self, grid: &Grid) -> Result<(Cell, Algorithm), PathError> {
        let is_plain = grid.rough == 0 && self.turn_cost == Fixed::ZERO && !self.cuts_corners;
        let algorithm = match self.algorithm {
            _ if !(Fixed::ZERO..=1000.into()).contains(&self.turn_cost) => {
                Err(PathError::TurnCost(self.turn_cost))
            }
            _ if self.turn_cost > Fixed::ZERO && grid.size()[0] * grid.size()[1] > MAX_TURNING_CELLS => {
                Err(PathError::TooLargeToTurn)
            }
            None | Some(Algorithm::AStar) if !is_plain => Ok(Algorithm::AStar),
            _ if !is_plain => Err(PathError::NeedsAStar),
            Some(Algorithm::JpsPlus) if grid.jumps.is_empty() => Err(PathError::NeedsJumps),
            Some(algorithm) => Ok(algorithm),
            None => Ok(if grid.jumps.is_empty() { Algorithm::Jps } else { Algorithm::JpsPlus }),
        }?;
        let unfit = if grid.contains(self.from) { PathError::StartInWall } else { PathError::StartOutside };
        let island = Some(grid.islands.of(self.from).ok_or(unfit(self.from))?);
        let goal = match grid.islands.of(self.to) == island {
            true => Some(self.to),
            false => self.takes_nearest.then(|| grid.islands.nearest(self.to, island)).flatten(),
        };
        Ok((goal.ok_or(PathError::Unreachable(self.to))?, algorithm))
    }
}

/// Why there is no path. Each is known before any search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum PathError {
    #[error("the start {0:?} is inside a wall")]
    StartInWall(Cell),
    #[error("the start {0:?} is outside the grid")]
    StartOutside(Cell),
    #[error("the goal {0:?} cannot be reached from the start")]
    Unreachable(Cell),
    #[error("jump point search needs ground of one cost, no turn cost and no cut corners; use A*")]
    NeedsAStar,
    #[error("JPS+ needs a grid that was made `with_jumps`")]
    NeedsJumps,
    #[error("the turn cost is {0}, and must be from 0 to 1000")]
    TurnCost(Fixed),
    #[error("a turn cost needs a grid of up to {MAX_TURNING_CELLS} cells")]
    TooLargeToTurn,
}

/// A path. It lies in its finder, until the next search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Path<'a> {
    /// The start, each cell at which it turns, and the end.
    pub corners: &'a [Cell],
    /// In cells of open ground, with rough ground and turns, before any smoothing.
    pub cost: Fixed,
}

impl<'a> Path<'a> {
    /// In cells.
    pub fn length(&self) -> Fixed {
        let place = |cell: Cell| Vec2::from(cell.map(Fixed::from_int));
        self.corners.windows(2).map(|leg| place(leg[0]).distance(place(leg[1]))).sum()
    }

    /// Each cell in turn, with both ends. Of a smoothed path, those nearest to its lines.
    pub fn cells(&self) -> impl Iterator<Item = Cell> + use<'a> {
        let legs = self.corners.windows(2).flat_map(|leg| {
            let way = [leg[1][0] - leg[0][0], leg[1][1] - leg[0][1]];
            let steps = way[0].abs().max(way[1].abs());
            (1..=steps).map(move |step| {
                [0, 1].map(|axis| leg[0][axis] + (2 * way[axis] * step + steps).div_euclid(2 * steps))
            })
        });
        self.corners.iter().copied().take(1).chain(legs)
    }
}
