//! One type for every shape: up to eight points, and a radius round them.

use tickwire_exact::{Fixed, Vec2};
use tickwire_wire::Wire;

use super::{Circle, Rect};

const MAX_POINTS: usize = 8;
/// A corner that stands out less than this has no direction to speak of.
const LEAST_BULGE: Fixed = Fixed::ratio(1, 1 << 16);

/// Why points make no polygon. They are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum ShapeError {
    #[error("a polygon has 3 to {MAX_POINTS} vertices, and this has {0}")]
    Count(usize),
    #[error(
        "the polygon is degenerate at vertex {0}, {1:?}: it repeats a neighbour, or lies on the line between them"
    )]
    Degenerate(usize, [Fixed; 2]),
    #[error("the polygon is not convex at vertex {0}, {1:?}")]
    Concave(usize, [Fixed; 2]),
}

/// A circle, a capsule, a box or a convex polygon. Make the first and the third from a [`Circle`] and a [`Rect`].
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub struct Convex {
    /// Of its core, going round from x toward y.
    pub(crate) points: [Vec2; MAX_POINTS],
    /// Out of the side that starts at each point.
    pub(crate) normals: [Vec2; MAX_POINTS],
    #[wire(range = 1..=MAX_POINTS as u8)]
    count: u8,
    pub(crate) radius: Fixed,
}

/// The dot product with a unit vector, which cannot overflow and need not be rounded well. The inner loops are made of this.
#[inline]
pub(crate) fn along(unit: Vec2, vector: Vec2) -> Fixed {
    let product = |one: Fixed, two: Fixed| i128::from(one.to_bits()) * i128::from(two.to_bits());
    Fixed::from_bits(((product(unit.x, vector.x) + product(unit.y, vector.y)) >> 32) as i64)
}

/// The direction of a vector to 30 bits, and never longer than 1. It is several times as quick as `normalized`.
#[inline]
pub(super) fn unit(vector: Vec2) -> Vec2 {
    let spare = (vector.x.abs().to_bits() | vector.y.abs().to_bits() | 1).leading_zeros() - 1;
    let [x, y] = [vector.x, vector.y].map(|part| (part.to_bits() << spare) / (1 << 33));
    let length = crate::root::root(x * x + y * y) + 1;
    [x, y].map(|part| Fixed::from_bits((part << 32) / length)).into()
}

impl Convex {
    fn of(core: &[Vec2], radius: Fixed) -> Self {
        let mut shape = Self {
            points: Default::default(),
            normals: Default::default(),
            count: core.len() as u8,
            radius: Fixed::ZERO,
        };
        shape.points[..core.len()].copy_from_slice(core);
        for side in 0..shape.sides() {
            shape.normals[side] = (core[side] - core[shape.next(side)]).perp().normalized();
        }
        shape.rounded(radius)
    }

    /// All that is within a radius of a segment. With a radius of 0 it is a wall of no thickness.
    pub fn capsule(from: Vec2, to: Vec2, radius: Fixed) -> Self {
        Self::of(&[from, to][..1 + usize::from(from != to)], radius)
    }

    /// The vertices may go round either way.
    pub fn polygon(vertices: &[Vec2]) -> Result<Self, ShapeError> {
        let count = vertices.len();
        if !(3..=MAX_POINTS).contains(&count) {
            return Err(ShapeError::Count(count));
        }
        let at = |nth: usize| vertices[nth % count];
        let area: Fixed = (1..count).map(|nth| (at(nth) - at(0)).perp_dot(at(nth + 1) - at(0))).sum();
        let sign = if area < Fixed::ZERO { -1 } else { 1 };
        let inside =
            |from: Vec2, to: Vec2, point: Vec2| (to - from).normalized().perp_dot(point - from) * sign;
        let bulge = |nth: usize| -inside(at(nth + count - 1), at(nth + 1), at(nth));
        // A star turns the same way at every vertex, so each is also held against every side.
        let is_outside =
            |nth: &usize| (0..count).any(|side| inside(at(side), at(side + 1), at(*nth)) < -LEAST_BULGE);
        if let Some(nth) = (0..count).find(|nth| bulge(*nth).abs() < LEAST_BULGE) {
            return Err(ShapeError::Degenerate(nth, at(nth).into()));
        } else if let Some(nth) =
            (0..count).find(|nth| bulge(*nth) < Fixed::ZERO).or_else(|| (0..count).find(is_outside))
        {
            return Err(ShapeError::Concave(nth, at(nth).into()));
        }
        let ordered: [Vec2; MAX_POINTS] =
            std::array::from_fn(|nth| at(if sign > 0 { nth } else { MAX_POINTS * count - nth }));
        Ok(Self::of(&ordered[..count], Fixed::ZERO))
    }

    /// Grown by so much all round.
    #[must_use]
    pub fn rounded(self, radius: Fixed) -> Self {
        Self { radius: self.radius + radius.max(Fixed::ZERO), ..self }
    }

    /// Moved by an offset.
    #[must_use]
    pub fn moved(mut self, by: Vec2) -> Self {
        self.points[..usize::from(self.count)].iter_mut().for_each(|point| *point += by);
        self
    }

    /// Turned about the origin, and then moved.
    #[must_use]
    pub fn placed(mut self, angle: Fixed, by: Vec2) -> Self {
        let (sin, cos) = angle.sin_cos();
        let turned = |it: Vec2| Vec2::new(along(Vec2::new(cos, -sin), it), along(Vec2::new(sin, cos), it));
        for (point, normal) in self.points.iter_mut().zip(&mut self.normals).take(self.count.into()) {
            (*point, *normal) = (turned(*point) + by, turned(*normal));
        }
        self
    }

    /// The points of its core: one for a circle, and two for a capsule.
    #[inline]
    pub fn points(&self) -> &[Vec2] {
        &self.points[..usize::from(self.count)]
    }

    /// How far it reaches beyond its core.
    pub const fn radius(&self) -> Fixed {
        self.radius
    }

    /// The least box that holds it.
    pub fn bounds(&self) -> Rect {
        let boxes = self.points().iter().map(|point| Rect::new(*point, *point));
        boxes.fold(Rect::new(self.points[0], self.points[0]), |all, one| all.joined(&one)).grown(self.radius)
    }

    #[inline]
    pub(crate) const fn sides(&self) -> usize {
        if self.count == 1 { 0 } else { self.count as usize }
    }

    #[inline]
    pub(crate) const fn next(&self, point: usize) -> usize {
        if point + 1 == self.count as usize { 0 } else { point + 1 }
    }
}

impl From<Circle> for Convex {
    fn from(circle: Circle) -> Self {
        Self::of(&[circle.centre], circle.radius)
    }
}

impl From<Vec2> for Convex {
    fn from(point: Vec2) -> Self {
        Self::of(&[point], Fixed::ZERO)
    }
}

impl From<Rect> for Convex {
    fn from(rect: Rect) -> Self {
        let Rect { min, max } = rect.joined(&Rect::new(rect.max, rect.min));
        if min.x == max.x || min.y == max.y {
            return Self::capsule(min, max, Fixed::ZERO);
        }
        Self::of(&[min, Vec2::new(max.x, min.y), max, Vec2::new(min.x, max.y)], Fixed::ZERO)
    }
}
