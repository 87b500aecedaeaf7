//! The whole numbers in which a mesh is kept. They count from its own corner, so it is as exact 5 km from the origin as at it, and
//! which side of a line a point lies on is never in doubt.

use tickwire_exact::{Fixed, Vec3};

/// A mesh spans fewer than 2 to this power, so that a point four times as far away can still be multiplied.
const BITS: u32 = 28;
/// Even a small mesh's lattice spans 1,024 units, in steps of 4 millionths.
const LEAST_SHIFT: u32 = 10 + 32 - BITS;
/// A direction's length is 2 to this power.
const UNIT_BITS: u32 = 30;

/// A coordinate: `f32`, `f64` or [`Fixed`]. It is not for other crates to implement.
pub trait Number: Copy {
    /// The nearest, or `None` if it is not finite.
    #[doc(hidden)]
    fn to_fixed(self) -> Option<Fixed>;

    /// The nearest.
    #[doc(hidden)]
    fn from_fixed(fixed: Fixed) -> Self;
}

impl Number for Fixed {
    fn to_fixed(self) -> Option<Fixed> {
        Some(self)
    }

    fn from_fixed(fixed: Fixed) -> Self {
        fixed
    }
}

impl Number for f64 {
    fn to_fixed(self) -> Option<Fixed> {
        self.is_finite().then(|| Fixed::from_f64(self))
    }

    fn from_fixed(fixed: Fixed) -> Self {
        fixed.to_f64()
    }
}

impl Number for f32 {
    fn to_fixed(self) -> Option<Fixed> {
        f64::from(self).to_fixed()
    }

    fn from_fixed(fixed: Fixed) -> Self {
        fixed.to_f64() as Self
    }
}

pub(super) fn exact<N: Number>([x, y, z]: [N; 3]) -> Option<Vec3> {
    Some(Vec3::new(x.to_fixed()?, y.to_fixed()?, z.to_fixed()?))
}

/// A point or a direction on the ground plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Flat(pub(super) i32, pub(super) i32);

/// A point of the plan, and its height.
pub(super) type Spot = (Flat, i32);

impl std::ops::Sub for Flat {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl Flat {
    /// Above 0 if `other` points to the left of this. Left is the way round that goes from x to z.
    #[inline]
    pub(super) const fn cross(self, other: Self) -> i64 {
        self.0 as i64 * other.1 as i64 - self.1 as i64 * other.0 as i64
    }

    #[inline]
    pub(super) const fn dot(self, other: Self) -> i64 {
        self.0 as i64 * other.0 as i64 + self.1 as i64 * other.1 as i64
    }

    /// Rounded down.
    #[inline]
    pub(super) fn length(self) -> i64 {
        crate::root::root(self.dot(self))
    }

    /// Whether two segments share a point.
    pub(super) fn meet([a, b]: [Self; 2], [c, d]: [Self; 2]) -> bool {
        let straddles = |from: Self, way: Self, [one, two]: [Self; 2]| {
            way.cross(one - from).signum() * way.cross(two - from).signum() <= 0
        };
        let overlaps = |a: i32, b: i32, c: i32, d: i32| a.min(b) <= c.max(d) && c.min(d) <= a.max(b);
        straddles(a, b - a, [c, d])
            && straddles(c, d - c, [a, b])
            && overlaps(a.0, b.0, c.0, d.0)
            && overlaps(a.1, b.1, c.1, d.1)
    }

    /// The point that is `part / whole` of the way to `other`, or the nearer end.
    #[inline]
    pub(super) fn toward(self, other: Self, part: i64, whole: i64) -> Self {
        let excess = 32u32.saturating_sub(whole.leading_zeros());
        let share = (part.min(whole).max(0) >> excess << UNIT_BITS) / (whole >> excess).max(1);
        let along = |from: i32, to: i32| {
            from + ((i64::from(to - from) * share + (1 << (UNIT_BITS - 1))) >> UNIT_BITS) as i32
        };
        Self(along(self.0, other.0), along(self.1, other.1))
    }

    /// The direction to the left of this one, as a unit.
    pub(super) fn normal(self) -> Self {
        let spare = (self.0.abs() | self.1.abs()).leading_zeros() - 2;
        let long = Self(-self.1 << spare, self.0 << spare);
        let [x, z] = [long.0, long.1].map(|part| ((i64::from(part) << UNIT_BITS) / long.length()) as i32);
        Self(x, z)
    }

    /// This point, or its image in a line if it is on the side that the line's normal points to.
    #[inline]
    pub(super) fn behind(self, on_line: Self, normal: Self) -> Self {
        let twice = (normal.dot(self - on_line) >> (UNIT_BITS - 1)).max(0);
        let [x, z] = [normal.0, normal.1].map(|part| ((twice * i64::from(part)) >> UNIT_BITS) as i32);
        self - Self(x, z)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lattice {
    origin: Vec3,
    shift: u32,
}

impl Lattice {
    pub(super) fn around(points: impl Iterator<Item = Vec3> + Clone) -> Self {
        let parts = |axis: usize| points.clone().map(move |point| <[Fixed; 3]>::from(point)[axis]);
        let origin = [0, 1, 2].map(|axis| parts(axis).min().unwrap_or_default());
        let span = (0..3)
            .flat_map(|axis| parts(axis).map(move |part| part - origin[axis]))
            .max()
            .unwrap_or_default();
        Self {
            origin: origin.into(),
            shift: (64 - span.to_bits().leading_zeros()).saturating_sub(BITS).max(LEAST_SHIFT),
        }
    }

    pub(super) const fn steps(&self, length: Fixed) -> i64 {
        length.to_bits() >> self.shift
    }

    /// `None` for a point that is far outside.
    pub(super) fn spot(&self, point: Vec3) -> Option<Spot> {
        let steps = <[Fixed; 3]>::from(point - self.origin).map(|part| self.steps(part));
        let [x, y, z] = steps.map(|part| part as i32);
        steps.iter().all(|part| part.abs() < 4 << BITS).then_some((Flat(x, z), y))
    }

    pub(super) fn point<N: Number>(&self, (Flat(x, z), y): Spot) -> [N; 3] {
        let offset = [x, y, z].map(|part| Fixed::from_bits(i64::from(part).saturating_mul(1 << self.shift)));
        <[Fixed; 3]>::from(self.origin + offset.into()).map(N::from_fixed)
    }
}
