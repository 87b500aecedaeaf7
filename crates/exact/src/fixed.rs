use std::fmt;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, Sub, SubAssign};

/// A number with 32 bits before the point and 32 after: up to about 2.1 billion either way, in steps of 2^-32.
///
/// Nothing panics or wraps. A result that is too large becomes [`MIN`](Self::MIN) or [`MAX`](Self::MAX), and
/// so does any number but 0 divided by 0. Every other result of arithmetic is the nearest step, with halves
/// away from zero, so a mirrored game stays mirrored.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fixed(i64);

pub(crate) const FRACTION_BITS: u32 = 32;

/// The nearest whole number to `number / 2^bits`, with halves away from zero.
#[inline]
pub(crate) const fn shifted(number: i128, bits: u32) -> i128 {
    number.saturating_add((1 << (bits - 1)) - (number < 0) as i128) >> bits
}

/// The nearest whole number to the square root.
#[inline]
pub(crate) const fn root(square: u128) -> i128 {
    let below = square.isqrt();
    (below + (square - below * below > below) as u128) as i128
}

impl Fixed {
    /// 0.
    pub const ZERO: Self = Self(0);
    /// 1/2.
    pub const HALF: Self = Self(1 << (FRACTION_BITS - 1));
    /// 1.
    pub const ONE: Self = Self(1 << FRACTION_BITS);
    /// The smallest number above 0.
    pub const STEP: Self = Self(1);
    /// The largest.
    pub const MAX: Self = Self(i64::MAX);
    /// The least, which is `-MAX`.
    pub const MIN: Self = Self(-i64::MAX);

    /// The number that is so many steps, or the nearest.
    #[inline]
    pub(crate) const fn saturating(steps: i128) -> Self {
        if steps > Self::MAX.0 as i128 {
            Self::MAX
        } else if steps < Self::MIN.0 as i128 {
            Self::MIN
        } else {
            Self(steps as i64)
        }
    }

    /// The nearest to `above / below`, which are in one unit and under 2^94.
    #[inline]
    pub(crate) const fn quotient(above: i128, below: i128) -> Self {
        if below == 0 {
            return Self(above.signum() as i64 * i64::MAX);
        }
        let size =
            ((above.unsigned_abs() << FRACTION_BITS) + below.unsigned_abs() / 2) / below.unsigned_abs();
        Self::saturating(if (above < 0) == (below < 0) { size as i128 } else { -(size as i128) })
    }

    /// So many steps.
    pub const fn from_bits(steps: i64) -> Self {
        Self(steps + (steps == i64::MIN) as i64)
    }

    /// Its steps.
    pub const fn to_bits(self) -> i64 {
        self.0
    }

    /// A whole number.
    pub const fn from_int(whole: i32) -> Self {
        Self::from_bits((whole as i64) << FRACTION_BITS)
    }

    /// The nearest to a fraction, such as 1/60.
    pub const fn ratio(above: i64, below: i64) -> Self {
        Self::quotient(above as i128, below as i128)
    }

    /// The nearest to a float, and 0 for NaN. It is the same everywhere if the float is, as a literal is.
    pub const fn from_f64(float: f64) -> Self {
        Self::from_bits((float * Self::ONE.0 as f64).round() as i64)
    }

    /// The nearest float, for drawing.
    pub const fn to_f64(self) -> f64 {
        self.0 as f64 / Self::ONE.0 as f64
    }

    /// The greatest whole number that is not above it.
    pub const fn to_int(self) -> i32 {
        (self.0 >> FRACTION_BITS) as i32
    }

    /// The same as a `Fixed`.
    #[must_use]
    pub const fn floor(self) -> Self {
        Self::from_int(self.to_int())
    }

    /// The least whole number that is not below it.
    #[must_use]
    pub const fn ceil(self) -> Self {
        Self(-Self(-self.0).floor().0)
    }

    /// The nearest whole number.
    #[must_use]
    pub const fn round(self) -> Self {
        Self::saturating(shifted(self.0 as i128, FRACTION_BITS) << FRACTION_BITS)
    }

    /// Its size.
    #[must_use]
    pub const fn abs(self) -> Self {
        Self(self.0.abs())
    }

    /// -1, 0 or 1.
    #[must_use]
    pub const fn signum(self) -> Self {
        Self::from_int(self.0.signum() as i32)
    }

    /// Its square root, and 0 for a negative number.
    #[must_use]
    pub const fn sqrt(self) -> Self {
        if self.0 < 0 { Self::ZERO } else { Self::saturating(root((self.0 as u128) << FRACTION_BITS)) }
    }

    /// The number that is `share` of the way to `other`. Both ends are exact.
    #[must_use]
    pub const fn lerp(self, other: Self, share: Self) -> Self {
        Self::saturating(
            self.0 as i128 + shifted((other.0 as i128 - self.0 as i128) * share.0 as i128, FRACTION_BITS),
        )
    }

    #[inline]
    pub(crate) const fn wide(self) -> i128 {
        self.0 as i128
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident, $Assign:ident $assign:ident, $Other:ty: |$a:ident, $b:ident| $result:expr;)*) => {$(
        impl $Trait<$Other> for Fixed {
            type Output = Self;

            #[inline]
            fn $method(self, $b: $Other) -> Self {
                let $a = self.wide();
                $result
            }
        }

        impl $Assign<$Other> for Fixed {
            #[inline]
            fn $assign(&mut self, other: $Other) {
                *self = self.$method(other);
            }
        }
    )*};
}
operators! {
    Add add, AddAssign add_assign, Fixed: |a, b| Fixed((a as i64).saturating_add(b.0).max(Fixed::MIN.0));
    Sub sub, SubAssign sub_assign, Fixed: |a, b| Fixed((a as i64).saturating_sub(b.0).max(Fixed::MIN.0));
    Mul mul, MulAssign mul_assign, Fixed: |a, b| Fixed::saturating(shifted(a * b.wide(), FRACTION_BITS));
    Div div, DivAssign div_assign, Fixed: |a, b| Fixed::quotient(a, b.wide());
    Mul mul, MulAssign mul_assign, i32: |a, b| Fixed::saturating(a * i128::from(b));
    Div div, DivAssign div_assign, i32: |a, b| Fixed::quotient(a, i128::from(b).wrapping_shl(FRACTION_BITS));
}

/// It has the sign of the left side, as for integers. Modulo 0 it is 0.
impl Rem for Fixed {
    type Output = Self;

    fn rem(self, other: Self) -> Self {
        Self(self.0.checked_rem(other.0).unwrap_or(0))
    }
}

impl Neg for Fixed {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl std::iter::Sum for Fixed {
    fn sum<I: Iterator<Item = Self>>(numbers: I) -> Self {
        numbers.fold(Self::ZERO, Add::add)
    }
}

impl From<i32> for Fixed {
    fn from(whole: i32) -> Self {
        Self::from_int(whole)
    }
}

/// With a precision, as a float prints. Otherwise with the fewest decimals, up to ten, that tell it from every other.
impl fmt::Display for Fixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.precision().is_some() {
            return self.to_f64().fmt(f);
        }
        let digits = |decimals| shifted(self.wide().abs() * 10i128.pow(decimals), FRACTION_BITS);
        let steps = |digits: i128, scale: i128| ((digits << FRACTION_BITS) + scale / 2) / scale;
        let decimals =
            (0..10).find(|&it| steps(digits(it), 10i128.pow(it)) == self.wide().abs()).unwrap_or(10);
        let (digits, scale, width) = (digits(decimals), 10i128.pow(decimals), decimals as usize);
        let text = if width == 0 {
            digits.to_string()
        } else {
            format!("{}.{:0width$}", digits / scale, digits % scale)
        };
        f.pad_integral(self.0 >= 0, "", &text)
    }
}

impl fmt::Debug for Fixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    #[test]
    fn results_are_the_nearest_step_and_mirror() {
        let mut random = Random::new(1);
        for _ in 0..100_000 {
            let (a, b) = (random.any_fixed(), random.any_fixed());
            assert_eq!(
                [-a * b, -a / b, -a + -b, (-a).round(), (-a).ceil()],
                [a * b, a / b, a + b, a.round(), a.floor()].map(Neg::neg)
            );
            assert_eq!([a.lerp(b, Fixed::ZERO), a.lerp(b, Fixed::ONE)], [a, b]);
            let (product, quotient, root) = ((a * b).wide(), (a / b).wide(), a.abs().sqrt().wide());
            let is_limit = |steps: i128| steps.abs() == Fixed::MAX.wide();
            assert!(is_limit(product) || ((product << 32) - a.wide() * b.wide()).abs() <= 1 << 31);
            assert!(
                is_limit(quotient) || 2 * (quotient * b.wide() - (a.wide() << 32)).abs() <= b.wide().abs()
            );
            assert!(((2 * root - 1).max(0).pow(2)..=(2 * root + 1).pow(2)).contains(&(a.wide().abs() << 34)));
        }
    }

    #[test]
    fn what_does_not_fit_saturates() {
        let (big, zero) = (Fixed::from_int(2_000_000_000), Fixed::ZERO);
        let too_large = [
            big + big,
            big * big,
            big * 2,
            big / Fixed::HALF,
            big / zero,
            big / 0,
            Fixed::from_f64(1e30),
            Fixed::MAX.round(),
        ];
        assert_eq!(too_large, [Fixed::MAX; 8]);
        assert_eq!(
            [-big - big, -big / zero, Fixed::from_bits(i64::MIN), Fixed::from_int(i32::MIN)],
            [Fixed::MIN; 4]
        );
        assert_eq!([zero / zero, big % zero, (-big).sqrt(), Fixed::from_f64(f64::NAN)], [zero; 4]);
    }

    #[test]
    fn it_prints_the_fewest_decimals_that_tell_it_apart() {
        let texts =
            [Fixed::ratio(-1, 10), Fixed::from_int(7), Fixed::STEP, Fixed::MAX].map(|it| it.to_string());
        assert_eq!(texts, ["-0.1", "7", "0.0000000002", "2147483647.9999999998"]);
        assert_eq!(format!("{:.2} {:>5}", Fixed::ratio(2, 3), -Fixed::HALF), "0.67  -0.5");
    }
}
