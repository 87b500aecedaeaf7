//! The floor: 48 by 28 metres, with a base at each end.

use std::cell::RefCell;
use std::sync::LazyLock;

use tickwire::exact::{Fixed, Vec2};
use tickwire::world::collision::{Circle, Rect, Shape};
use tickwire::world::grid::{Cell, Finder, Grid, Query};

use crate::RADIUS;

/// Half of the floor's width and height.
pub const HALF_SIZE: [i32; 2] = [24, 14];

pub(crate) const fn at(x: i32, y: i32) -> Vec2 {
    Vec2::new(Fixed::from_int(x), Fixed::from_int(y))
}

const fn wall([left, top]: [i32; 2], [right, bottom]: [i32; 2]) -> Rect {
    Rect::new(at(left, top), at(right, bottom))
}

/// The four edges, and then the cover. Turned by half, the map is the same.
pub const WALLS: [Rect; 11] = [
    wall([-26, -16], [26, -14]),
    wall([-26, 14], [26, 16]),
    wall([-26, -14], [-24, 14]),
    wall([24, -14], [26, 14]),
    wall([-1, -2], [1, 2]),
    wall([-13, -6], [-7, -5]),
    wall([7, 5], [13, 6]),
    wall([-9, 3], [-8, 7]),
    wall([8, -7], [9, -3]),
    wall([-16, -1], [-15, 2]),
    wall([15, -2], [16, 1]),
];

/// A place as team 0 has it, for either team.
pub(crate) fn for_team(team: usize, place: Vec2) -> Vec2 {
    if team == 0 { place } else { -place }
}

fn middle_of([x, y]: Cell) -> Vec2 {
    at(x - HALF_SIZE[0], y - HALF_SIZE[1]) + Vec2::new(Fixed::HALF, Fixed::HALF)
}

/// A cell for each square metre, which is open if a body fits at its middle.
static GRID: LazyLock<Grid> = LazyLock::new(|| {
    let fits = |cell| !WALLS.iter().any(|wall| wall.touches(Circle::new(middle_of(cell), RADIUS)));
    let [width, height] = HALF_SIZE.map(|half| 2 * half as usize);
    Grid::new(width, height, |cell| fits(cell).into()).expect("it is small").with_jumps()
});

/// Hands over the corners of a way round the walls, which end with the goal.
pub(crate) fn route<T>(from: Vec2, to: Vec2, take: impl FnOnce(&mut dyn Iterator<Item = Vec2>) -> T) -> T {
    // A finder is no part of the game's state, so all matches of a thread share one.
    thread_local!(static FINDER: RefCell<Finder> = RefCell::default());
    let [start, goal] = [from, to]
        .map(|place| (place + at(HALF_SIZE[0], HALF_SIZE[1])).into())
        .map(|it: [Fixed; 2]| it.map(Fixed::to_int));
    let query =
        Query::new(GRID.nearest_open(start).expect("there is open ground"), goal).or_nearest().smoothed();
    FINDER.with_borrow_mut(|finder| {
        let corners = finder.find(&GRID, query).expect("the start is open").corners;
        take(&mut corners[..corners.len() - 1].iter().skip(1).copied().map(middle_of).chain([to]))
    })
}
