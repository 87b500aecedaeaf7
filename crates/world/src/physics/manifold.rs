//! Where two shapes touch: at one point, or at both ends of a stretch.

use tickwire_exact::{Fixed, Vec2};
use tickwire_wire::Wire;

use crate::collision::Convex;
use crate::collision::convex::along;
use crate::collision::space::NEAR;

/// The first shape's side is preferred by this much, so that two that lie flat do not take turns.
const LOYALTY: Fixed = Fixed::ratio(1, 2000);
/// The cosine under which round shapes meet by their ends, and not side by side.
const ASLANT: Fixed = Fixed::ratio(999, 1000);

#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(super) struct Point {
    /// A vertex of each shape, by which it is known again in the next step.
    pub(super) name: [u8; 2],
    pub(super) place: Vec2,
    pub(super) gap: Fixed,
    /// The solver's last impulses along the normal and across it.
    pub(super) impulses: [i64; 2],
}

/// The direction from the first to the second and the points, if they are within `NEAR`.
pub(super) fn manifold(first: &Convex, second: &Convex) -> Option<(Vec2, [Option<Point>; 2])> {
    let enough = first.radius + second.radius + NEAR;
    let ours = Some(first.parting(second, enough)).filter(|it| it.beyond <= enough)?;
    let theirs = Some(second.parting(first, enough)).filter(|it| it.beyond <= enough)?;
    let is_flipped = theirs.beyond > ours.beyond + LOYALTY;
    let (owner, guest, side) =
        if is_flipped { (second, first, theirs.side) } else { (first, second, ours.side) };
    let normal = if is_flipped { -owner.normals[side] } else { owner.normals[side] };
    let stretch = || {
        Some(clip(owner, side, guest, is_flipped))
            .filter(|points| points.iter().any(Option::is_some))
            .map(|points| (normal, points))
    };
    if enough == NEAR && owner.sides() > 0 && guest.sides() > 0 {
        return stretch();
    }
    let gap = Some(first.gap_by(second, [ours, theirs])).filter(|gap| gap.distance <= NEAR)?;
    let lies_flat = owner.sides() > 0 && guest.sides() > 0 && along(gap.normal, normal) > ASLANT;
    let point = Point { name: [u8::MAX; 2], place: gap.point, gap: gap.distance, impulses: [0; 2] };
    lies_flat.then(stretch).flatten().or(Some((gap.normal, [Some(point), None])))
}

/// Cuts the guest's facing side to the length of the owner's.
#[inline]
fn clip(owner: &Convex, side: usize, guest: &Convex, is_flipped: bool) -> [Option<Point>; 2] {
    let (normal, start) = (owner.normals[side], owner.points[side]);
    let facing = (0..guest.sides()).min_by_key(|it| along(normal, guest.normals[*it])).unwrap_or(0);
    // The two sides run opposite ways.
    let (ours, theirs) = ([side, owner.next(side)], [guest.next(facing), facing]);
    let length = along(normal.perp(), owner.points[ours[1]] - start);
    let ends = theirs.map(|vertex| guest.points[vertex]);
    let [from, to] = ends.map(|end| along(normal.perp(), end - start));
    [0, 1].map(|end| {
        let cut = [from, to][end].min(length).max(Fixed::ZERO);
        let place = if cut == [from, to][end] {
            ends[end]
        } else {
            ends[0].lerp(ends[1], (cut - from) / (to - from))
        };
        let gap = along(normal, place - start) - owner.radius - guest.radius;
        let name = if is_flipped { [theirs[end], ours[end]] } else { [ours[end], theirs[end]] }
            .map(|vertex| vertex as u8);
        let place = place - normal * (guest.radius + gap * Fixed::HALF);
        (gap <= NEAR && from <= length && to >= Fixed::ZERO).then_some(Point {
            name,
            place,
            gap,
            impulses: [0; 2],
        })
    })
}
