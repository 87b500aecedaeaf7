//! The distance between two shapes. Overlaps, rays and sweeps all come from it.

use tickwire_exact::{Fixed, Vec2};

use super::convex::{along, unit};
use super::{Circle, Convex, Hit, Shape};

/// A sweep stops this far short, so that even a ray is still on its own side of a wall of no thickness.
const SHORT: Fixed = Fixed::ratio(1, 1 << 16);
/// What rounding can explain.
const ROUNDING: Fixed = Fixed::from_bits(16);
/// One that only grazes gains two bits in each.
const MAX_ADVANCES: usize = 40;

/// How two shapes lie to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// Below 0, it is how far they overlap.
    pub distance: Fixed,
    /// The direction in which the second leaves the first soonest.
    pub normal: Vec2,
    /// Midway between their outlines.
    pub point: Vec2,
}

/// A side of one core, the point of another that is least far beyond it, and how far that is.
#[derive(Clone, Copy)]
pub(crate) struct Parting {
    pub(crate) beyond: Fixed,
    pub(crate) side: usize,
    point: usize,
}

/// The way from one core to a point of another.
#[derive(Clone, Copy)]
struct Approach {
    square: i128,
    way: Vec2,
    point: Vec2,
    /// If the point is straight out from a side.
    normal: Option<Vec2>,
}

impl Convex {
    /// The side that the other lies furthest beyond, or the first that it is beyond by more than `enough`.
    #[inline(always)]
    pub(crate) fn parting(&self, other: &Self, enough: Fixed) -> Parting {
        let mut widest = Parting { beyond: Fixed::MIN, side: 0, point: 0 };
        for (side, (normal, start)) in self.normals.iter().zip(&self.points).take(self.sides()).enumerate() {
            let (mut point, mut least) = (0, along(*normal, other.points[0]));
            for (nth, vertex) in other.points().iter().enumerate().skip(1) {
                let height = along(*normal, *vertex);
                (point, least) =
                    std::hint::select_unpredictable(height < least, (nth, height), (point, least));
            }
            let beyond = least - along(*normal, *start);
            if beyond > widest.beyond {
                widest = Parting { beyond, side, point };
                if beyond > enough {
                    break;
                }
            }
        }
        widest
    }

    #[inline]
    fn approach(&self, side: usize, point: Vec2) -> Approach {
        let (normal, start, end) =
            (self.normals[side], point - self.points[side], point - self.points[self.next(side)]);
        let (way, normal) = match () {
            () if along(normal.perp(), start) <= Fixed::ZERO => (start, None),
            () if along(normal.perp(), end) >= Fixed::ZERO => (end, None),
            () => (
                normal * along(normal, start),
                Some(if along(normal, start) < Fixed::ZERO { -normal } else { normal }),
            ),
        };
        Approach {
            square: i128::from(way.x.to_bits()).pow(2) + i128::from(way.y.to_bits()).pow(2),
            way,
            point,
            normal,
        }
    }

    /// From the sides that face them, since the nearest point of a core is on such a side.
    #[inline]
    fn nearest_approach(&self, points: &[Vec2]) -> Approach {
        let mut nearest = self.approach(0, points[0]);
        for (side, (normal, start)) in self.normals.iter().zip(&self.points).take(self.sides()).enumerate() {
            for point in points.iter().filter(|point| along(*normal, **point - *start) >= -ROUNDING) {
                let approach = self.approach(side, *point);
                nearest = if approach.square < nearest.square { approach } else { nearest };
            }
        }
        nearest
    }

    /// How far off another is, or how deep in it.
    pub fn gap(&self, other: &Self) -> Gap {
        self.gap_by(other, [self.parting(other, Fixed::MAX), other.parting(self, Fixed::MAX)])
    }

    #[inline]
    pub(crate) fn gap_by(&self, other: &Self, [ours, theirs]: [Parting; 2]) -> Gap {
        let is_ours = ours.beyond >= theirs.beyond;
        let (owner, guest, Parting { beyond, side, point }) =
            if is_ours { (self, other, ours) } else { (other, self, theirs) };
        let signed = |normal: Vec2, is_ours: bool| if is_ours { normal } else { -normal };
        let (out, deepest) = (owner.normals[side], guest.points[point]);
        let mut nearest = (owner.approach(side, deepest), is_ours);
        if owner.sides() > 0 && (beyond < -ROUNDING || nearest.0.normal.is_some()) {
            return self.gap_of_cores(
                other,
                beyond,
                signed(out, is_ours),
                deepest - out * (beyond * Fixed::HALF),
            );
        }
        for (owner, guest, is_ours) in
            [(self, other, true), (other, self, false)].into_iter().filter(|it| it.0.sides() > 0)
        {
            let approach = owner.nearest_approach(guest.points());
            nearest = if approach.square < nearest.0.square { (approach, is_ours) } else { nearest };
        }
        let (Approach { way, point, normal, .. }, is_from_us) = nearest;
        let normal = match way.x.abs().max(way.y.abs()) > ROUNDING {
            true => signed(normal.unwrap_or_else(|| unit(way)), is_from_us),
            false if owner.sides() > 0 => signed(out, is_ours),
            false => Vec2::new(Fixed::ZERO, Fixed::ONE),
        };
        self.gap_of_cores(other, along(normal, signed(way, is_from_us)), normal, point - way * Fixed::HALF)
    }

    #[inline]
    fn gap_of_cores(&self, other: &Self, length: Fixed, normal: Vec2, middle: Vec2) -> Gap {
        let point = middle + normal * ((self.radius - other.radius) * Fixed::HALF);
        Gap { distance: length - self.radius - other.radius, normal, point }
    }

    /// Whether they share a point.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.gap(other).distance <= Fixed::ZERO
    }

    /// Where a shape that moves by `way` first touches this. One that overlaps it already hits at once, unless it is on its way out.
    pub fn hit_by(&self, mover: &Self, way: Vec2) -> Option<Hit> {
        let mut hit = Hit { share: Fixed::ZERO, normal: Vec2::ZERO };
        // The distance is convex in the share, so to go where its tangent meets 0 is never too far.
        for _ in 0..MAX_ADVANCES {
            let Gap { distance, normal, .. } = self.gap(&mover.moved(way * hit.share));
            let closing = Some(-way.dot(normal)).filter(|closing| *closing > ROUNDING)?;
            let advance = (distance - SHORT) / closing - Fixed::STEP;
            hit.normal = normal;
            if distance - SHORT <= ROUNDING || advance <= Fixed::ZERO {
                break;
            }
            hit.share = Some(hit.share + advance).filter(|share| *share <= Fixed::ONE)?;
        }
        Some(hit)
    }
}

impl Shape for Convex {
    fn nearest(&self, point: Vec2) -> Vec2 {
        let gap = self.gap(&point.into());
        point - gap.normal * gap.distance.max(Fixed::ZERO)
    }

    fn sweep(&self, circle: Circle, way: Vec2) -> Option<Hit> {
        self.hit_by(&circle.into(), way)
    }
}
