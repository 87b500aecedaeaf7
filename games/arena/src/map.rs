//! The floor: 48 by 28 metres, with a base at each end.

use tickwire::exact::{Fixed, Vec2};
use tickwire::world::Rect;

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
