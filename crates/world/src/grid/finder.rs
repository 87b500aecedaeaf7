//! One best-first search, with two ways to find a node's successors: its neighbours, or the jump points that it leads to.

use tickwire_exact::Fixed;

use super::frontier::Frontier;
use super::jumps::{Jumps, Scanned};
use super::{Algorithm, Cell, Grid, Path, PathError, Query, STEPS, moved};

/// Their ratio is so near the root of 2 that paths of up to 470,000 diagonal steps are put in their true order.
const STRAIGHT: u64 = 470_832;
const DIAGONAL: u64 = 665_857;

/// A cell and the direction in which it was entered, packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Spot(u32);

impl Spot {
    const fn new([x, y]: Cell, heading: usize) -> Self {
        Self((heading as u32 % 8) << 24 | (y as u32) << 12 | x as u32)
    }

    const fn cell(self) -> Cell {
        [(self.0 & 0xfff) as i32, (self.0 >> 12 & 0xfff) as i32]
    }

    const fn heading(self) -> usize {
        (self.0 >> 24) as usize
    }
}

/// The cost so far, the spot before, and a mark: the search's own once it is reached, and one more once it is expanded.
/// As a tuple it comes zeroed from the system, so what no search reaches takes no memory.
type Node = (u64, u32, u32);

/// Where each spot's node is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Layout {
    /// As the costs are, for steps.
    #[default]
    Rows,
    /// With a turn cost, each cell has a node for each heading.
    Headings,
    /// As the jumps are.
    Tiles,
}

impl Layout {
    #[inline]
    const fn index(self, grid: &Grid, spot: Spot) -> usize {
        match self {
            Self::Rows => grid.index(spot.cell()),
            Self::Headings => grid.index(spot.cell()) * 8 + spot.heading(),
            Self::Tiles => grid.tiled(spot.cell()),
        }
    }
}

/// The workspace of searches. Keep one for each thread, outside the game's state: no answer depends on what it did before.
#[derive(Debug, Default)]
pub struct Finder {
    nodes: Vec<Node>,
    frontier: Frontier,
    mark: u32,
    goal: Cell,
    layout: Layout,
    turn_cost: u64,
    /// The query whose work is here, and the fingerprint of its grid.
    held: Option<(Query, u64)>,
    corners: Vec<Cell>,
}

impl Finder {
    /// Searches to the end.
    pub fn find(&mut self, grid: &Grid, mut query: Query) -> Result<Path<'_>, PathError> {
        Ok(self.advance(grid, &mut query, u32::MAX)?.expect("no grid has so many nodes"))
    }

    /// Expands up to so many nodes more, and gives the path if that was enough.
    ///
    /// If the finder has done other work since, the game has rolled back or the grid has changed, it first does again what the query has had.
    pub fn advance(
        &mut self,
        grid: &Grid,
        query: &mut Query,
        budget: u32,
    ) -> Result<Option<Path<'_>>, PathError> {
        let ((goal, algorithm), mut done) = (query.plan(grid)?, query.spent);
        if self.held.take() != Some((query.by(algorithm), grid.fingerprint)) {
            self.begin(grid, query, goal, algorithm);
            done = 0;
        }
        query.spent = query.spent.saturating_add(budget);
        for _ in done..query.spent {
            let (spot, cost) = self.pop(grid);
            if spot.cell() == goal {
                return Ok(Some(self.trace(grid, query, spot)));
            }
            let heading = (spot.cell() != query.from).then_some(spot.heading());
            match algorithm {
                Algorithm::AStar => self.step(grid, spot, cost, heading, query.cuts_corners),
                Algorithm::Jps => self.jump(grid, spot, cost, heading, |cell| Scanned(grid, cell)),
                Algorithm::JpsPlus => {
                    self.jump(grid, spot, cost, heading, |cell| &grid.jumps[grid.tiled(cell)])
                }
            }
        }
        self.held = Some((query.by(algorithm), grid.fingerprint));
        Ok(None)
    }

    /// The cells that the last search of this grid expanded, for drawing.
    pub fn searched(&self, grid: &Grid) -> impl Iterator<Item = Cell> {
        let is_expanded = move |spot| {
            self.nodes.get(self.layout.index(grid, spot)).is_some_and(|node| node.2 == self.mark + 1)
        };
        grid.cells().filter(move |cell| (0..8).any(|heading| is_expanded(Spot::new(*cell, heading))))
    }

    fn begin(&mut self, grid: &Grid, query: &Query, goal: Cell, algorithm: Algorithm) {
        (self.goal, self.turn_cost) = (goal, (query.turn_cost * STRAIGHT as i32).ceil().to_int() as u64);
        let count;
        (self.layout, count) = match algorithm {
            Algorithm::AStar if self.turn_cost > 0 => (Layout::Headings, grid.costs.len() * 8),
            Algorithm::AStar => (Layout::Rows, grid.costs.len()),
            _ => (Layout::Tiles, grid.tiled_len()),
        };
        if self.nodes.len() < count || self.mark > u32::MAX - 4 {
            (self.nodes, self.mark) = (vec![(0, 0, 0); count], 0);
        }
        self.mark += 2;
        // A sixtieth of a step, or a whole one, leaves a few in each bucket.
        self.frontier.clear(if algorithm == Algorithm::AStar { 13 } else { 19 });
        let start = Spot::new(query.from, 0);
        self.reach(grid, start, 0, start);
    }

    #[inline(always)]
    fn reach(&mut self, grid: &Grid, spot: Spot, cost: u64, parent: Spot) {
        let index = self.layout.index(grid, spot);
        let (known, _, mark) = self.nodes[index];
        if mark < self.mark || cost < known {
            self.nodes[index] = (cost, parent.0, self.mark);
            let [across, down] = [0, 1].map(|axis| u64::from(spot.cell()[axis].abs_diff(self.goal[axis])));
            let left = across.max(down) * STRAIGHT + across.min(down) * (DIAGONAL - STRAIGHT);
            self.frontier.push(cost + left, spot.0);
        }
    }

    #[inline]
    fn pop(&mut self, grid: &Grid) -> (Spot, u64) {
        loop {
            let index = |spot| self.layout.index(grid, spot);
            let spot = self.frontier.pop(|spot| self.nodes[index(Spot(spot))].2 == self.mark);
            let spot = Spot(spot.expect("the goal is on the start's island"));
            let (cost, _, mark) = &mut self.nodes[index(spot)];
            if std::mem::replace(mark, self.mark + 1) == self.mark {
                return (spot, *cost);
            }
        }
    }

    /// It weighs all eight neighbours before it branches on any, since no processor can guess which of them it improves on.
    fn step(&mut self, grid: &Grid, from: Spot, cost: u64, heading: Option<usize>, cuts_corners: bool) {
        let (index, pitch) = (grid.index(from.cell()), grid.size()[0] as isize + 2);
        let (mut open, mut better, mut costs) = (0u8, 0u8, [0; 8]);
        for (direction, [across, down]) in STEPS.into_iter().enumerate() {
            let next = index.wrapping_add_signed(across as isize + down as isize * pitch);
            costs[direction] = cost + [STRAIGHT, DIAGONAL][direction % 2] * u64::from(grid.costs[next]);
            open |= u8::from(grid.costs[next] > 0) << direction;
            let (known, _, mark) = self.nodes[next];
            better |= u8::from((mark < self.mark) | (costs[direction] < known)) << direction;
        }
        if self.layout == Layout::Headings {
            let turn = |direction: usize| {
                heading.map_or(0, |it| it.abs_diff(direction).min(8 - it.abs_diff(direction)))
            };
            (0..8).for_each(|direction| costs[direction] += self.turn_cost * turn(direction) as u64);
            better = u8::MAX;
        }
        let [before, after] = [open.rotate_left(1), open.rotate_right(1)];
        let mut ways =
            open & better & (0b0101_0101 | if cuts_corners { before | after } else { before & after });
        while ways != 0 {
            let direction = ways.trailing_zeros() as usize % 8;
            ways &= ways - 1;
            self.reach(grid, Spot::new(moved(from.cell(), direction, 1), direction), costs[direction], from);
        }
    }

    /// Diagonal runs make no nodes. So each leg goes diagonally and then straight, and each node but the goal is entered straight.
    #[inline(always)]
    fn jump<J: Jumps>(
        &mut self,
        grid: &Grid,
        from: Spot,
        cost: u64,
        heading: Option<usize>,
        jumps_at: impl Fn(Cell) -> J,
    ) {
        let (goal, here) = (self.goal, jumps_at(from.cell()));
        let mut ways = heading.map_or(0xff, |heading| {
            let [left, right] = [6, 2].map(|turn| u8::from(here.opens(heading, turn)));
            (1 | (left * 0b1100_0000) | (right * 0b0000_0110)).rotate_left(heading as u32)
        });
        let mut straight = |[x, y]: Cell, direction: usize, mut steps: i32, cost: u64| {
            let [across, down] = STEPS[direction % 8];
            if (x == goal[0]) | (y == goal[1]) {
                let to_goal = (goal[0] - x) * across + (goal[1] - y) * down;
                if moved([x, y], direction, to_goal) == goal && (0..=steps.abs()).contains(&to_goal) {
                    steps = to_goal;
                }
            }
            if steps > 0 || [x, y] == goal {
                self.reach(
                    grid,
                    Spot::new(moved([x, y], direction, steps), direction),
                    cost + steps as u64 * STRAIGHT,
                    from,
                );
            }
        };
        while ways != 0 {
            let (direction, mut at, mut cost) = (ways.trailing_zeros() as usize % 8, from.cell(), cost);
            let ([across, down], mut steps) = (STEPS[direction], here.jump(direction));
            ways &= ways - 1;
            if direction % 2 == 0 {
                straight(at, direction, steps, cost);
                continue;
            }
            loop {
                let to_goals_line = ((goal[0] - at[0]) * across).min((goal[1] - at[1]) * down);
                if ((to_goals_line - 1) as u32) < steps.unsigned_abs() {
                    steps = to_goals_line;
                } else if steps <= 0 {
                    break;
                }
                (at, cost) = (moved(at, direction, steps), cost + steps as u64 * DIAGONAL);
                let there = jumps_at(at);
                straight(at, direction + 7, there.jump(direction + 7), cost);
                straight(at, direction + 1, there.jump(direction + 1), cost);
                steps = there.jump(direction);
            }
        }
    }

    fn trace(&mut self, grid: &Grid, query: &Query, mut spot: Spot) -> Path<'_> {
        let heading = |from: Cell, to: Cell| [0, 1].map(|axis| (to[axis] - from[axis]).signum());
        let cost = Fixed::ratio(self.nodes[self.layout.index(grid, spot)].0 as i64, STRAIGHT as i64);
        self.corners.clear();
        self.corners.push(spot.cell());
        while spot.cell() != query.from {
            let to = spot.cell();
            spot = Spot(self.nodes[self.layout.index(grid, spot)].1);
            let from = spot.cell();
            let diagonals = (to[0] - from[0]).abs().min((to[1] - from[1]).abs());
            for corner in [[0, 1].map(|axis| from[axis] + heading(from, to)[axis] * diagonals), from] {
                match &mut self.corners[..] {
                    [.., last] if *last == corner => {}
                    [.., before, last] if heading(*before, *last) == heading(*last, corner) => *last = corner,
                    _ => self.corners.push(corner),
                }
            }
        }
        self.corners.reverse();
        if query.smooths {
            grid.smooth(&mut self.corners, query.cuts_corners);
        }
        Path { corners: &self.corners, cost }
    }
}
