//! Vectors. Sums of products are kept whole and rounded once, so a length is right where its square would not fit.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use crate::Fixed;
use crate::fixed::{FRACTION_BITS, root, shifted};
use crate::trigonometry::wide_sin_cos;

#[inline]
fn sum_of_products<const N: usize>(pairs: [(Fixed, Fixed); N]) -> Fixed {
    let sum = pairs.into_iter().map(|(a, b)| a.wide() * b.wide()).fold(0, i128::saturating_add);
    Fixed::saturating(shifted(sum, FRACTION_BITS))
}

macro_rules! vector {
    ($(#[$docs:meta])* $Vector:ident, $len:literal: $($part:ident)*) => {
        $(#[$docs])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "the parts are the axes")]
        pub struct $Vector {
            $(pub $part: Fixed),*
        }

        impl $Vector {
            /// The origin.
            pub const ZERO: Self = Self { $($part: Fixed::ZERO),* };

            /// The vector with these parts.
            pub const fn new($($part: Fixed),*) -> Self {
                Self { $($part),* }
            }

            /// The dot product.
            #[inline]
            pub fn dot(self, other: Self) -> Fixed {
                sum_of_products([$((self.$part, other.$part)),*])
            }

            /// Its length, to the nearest step.
            pub fn length(self) -> Fixed {
                Fixed::saturating(self.wide_length())
            }

            fn wide_length(self) -> i128 {
                root([$(self.$part.wide().pow(2) as u128),*].into_iter().sum())
            }

            /// The length of the way to `other`.
            pub fn distance(self, other: Self) -> Fixed {
                (other - self).length()
            }

            /// Its direction with a length of 1, each part within a step, however short it was. Zero stays zero.
            #[must_use]
            pub fn normalized(self) -> Self {
                // A short one is scaled up first, or its length would be coarse.
                let spare_bits = (0 $(| self.$part.abs().to_bits())*).leading_zeros() - 1;
                let long = Self { $($part: Fixed::from_bits(self.$part.to_bits() << spare_bits)),* };
                let length = long.wide_length();
                Self { $($part: Fixed::quotient(long.$part.wide(), length)),* }
            }

            /// The same, or shortened to about `most` if it is longer.
            #[must_use]
            pub fn clamp_length(self, most: Fixed) -> Self {
                if self.length() <= most { self } else { self.normalized() * most.max(Fixed::ZERO) }
            }

            /// The point that is `share` of the way to `other`.
            #[must_use]
            pub const fn lerp(self, other: Self, share: Fixed) -> Self {
                Self { $($part: self.$part.lerp(other.$part, share)),* }
            }

            /// Its parts as floats, for drawing.
            pub const fn to_f64(self) -> [f64; $len] {
                [$(self.$part.to_f64()),*]
            }
        }

        impl From<[Fixed; $len]> for $Vector {
            fn from([$($part),*]: [Fixed; $len]) -> Self {
                Self { $($part),* }
            }
        }

        impl From<$Vector> for [Fixed; $len] {
            fn from(vector: $Vector) -> Self {
                [$(vector.$part),*]
            }
        }

        impl Add for $Vector {
            type Output = Self;

            #[inline]
            fn add(self, other: Self) -> Self {
                Self { $($part: self.$part + other.$part),* }
            }
        }

        impl Sub for $Vector {
            type Output = Self;

            #[inline]
            fn sub(self, other: Self) -> Self {
                Self { $($part: self.$part - other.$part),* }
            }
        }

        impl Neg for $Vector {
            type Output = Self;

            #[inline]
            fn neg(self) -> Self {
                Self { $($part: -self.$part),* }
            }
        }

        /// By a `Fixed` or an `i32`.
        impl<By: Copy> Mul<By> for $Vector where Fixed: Mul<By, Output = Fixed> {
            type Output = Self;

            #[inline]
            fn mul(self, by: By) -> Self {
                Self { $($part: self.$part * by),* }
            }
        }

        /// By a `Fixed` or an `i32`.
        impl<By: Copy> Div<By> for $Vector where Fixed: Div<By, Output = Fixed> {
            type Output = Self;

            fn div(self, by: By) -> Self {
                Self { $($part: self.$part / by),* }
            }
        }

        impl AddAssign for $Vector {
            #[inline]
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl SubAssign for $Vector {
            #[inline]
            fn sub_assign(&mut self, other: Self) {
                *self = *self - other;
            }
        }
    };
}
vector! {
    /// A point or a direction in a plane. Angles go from the x axis toward the y axis.
    Vec2, 2: x y
}
vector! {
    /// A point or a direction in space.
    Vec3, 3: x y z
}

impl Vec2 {
    /// The direction of an angle.
    pub fn from_angle(angle: Fixed) -> Self {
        let (y, x) = angle.sin_cos();
        Self { x, y }
    }

    /// The angle of its direction, from `-PI` to `PI`.
    pub fn angle(self) -> Fixed {
        self.y.atan2(self.x)
    }

    /// Turned by a quarter.
    #[must_use]
    #[inline]
    pub fn perp(self) -> Self {
        Self { x: -self.y, y: self.x }
    }

    /// The cross product: above 0 if `other` lies less than half a turn further round.
    #[inline]
    pub fn perp_dot(self, other: Self) -> Fixed {
        self.perp().dot(other)
    }

    /// Turned by an angle.
    #[must_use]
    pub fn rotated(self, angle: Fixed) -> Self {
        let ([sin, cos], x, y) = (wide_sin_cos(angle).map(i128::from), self.x.wide(), self.y.wide());
        [x * cos - y * sin, x * sin + y * cos].map(|part| Fixed::saturating(shifted(part, 62))).into()
    }
}

impl Vec3 {
    /// The cross product.
    #[must_use]
    pub fn cross(self, other: Self) -> Self {
        let part = |[a, b]: [Fixed; 2], [c, d]: [Fixed; 2]| sum_of_products([(a, d), (-b, c)]);
        let ([x, y, z], [u, v, w]) = (self.into(), other.into());
        Self { x: part([y, z], [v, w]), y: part([z, x], [w, u]), z: part([x, y], [u, v]) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    #[test]
    fn lengths_and_directions_are_right_at_any_scale() {
        let mut random = Random::new(1);
        for _ in 0..50_000 {
            let scale = random.below(63);
            let vector =
                Vec3::from([(); 3].map(|()| Fixed::from_bits(random.any_fixed().to_bits() >> scale)));
            let length = vector.to_f64().iter().map(|part| part * part).sum::<f64>().sqrt();
            assert!(
                (vector.length().to_f64() - length.min(Fixed::MAX.to_f64())).abs()
                    <= 1.2e-10 + length * 1e-15
            );
            let exact = vector.to_f64().map(|part| if length > 0.0 { part / length } else { 0.0 });
            assert!(
                (0..3)
                    .all(|axis| (vector.normalized().to_f64()[axis] - exact[axis]).abs()
                        <= Fixed::STEP.to_f64())
            );
        }
    }

    #[test]
    fn products_and_turns_go_the_usual_way_round() {
        let [flat, far] =
            [[3, 4], [300_000_000, 400_000_000]].map(|parts| Vec2::from(parts.map(Fixed::from_int)));
        assert_eq!(
            [flat.length(), far.distance(Vec2::ZERO), far.perp_dot(far), flat.perp_dot(flat.perp())],
            [5, 500_000_000, 0, 25].map(Fixed::from_int)
        );
        assert!(flat.rotated(Fixed::FRAC_PI_2).distance(flat.perp()) <= Fixed::STEP * 2);
        assert!(far.clamp_length(5.into()).distance(flat) <= Fixed::STEP * 4);
        assert_eq!(
            (flat * 2 / Fixed::HALF - flat, Vec2::from_angle(Fixed::ONE).angle()),
            (flat * 3, Fixed::ONE)
        );
        let [a, b, cross] =
            [[1, 2, 3], [4, 5, 6], [-3, 6, -3]].map(|parts| Vec3::from(parts.map(Fixed::from_int)));
        assert_eq!((a.cross(b), a.dot(b)), (cross, 32.into()));
    }
}
