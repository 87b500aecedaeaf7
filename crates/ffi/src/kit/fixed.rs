//! Fixed point. None of it can fail.

use tickwire::exact::{Fixed, Vec2, Vec3};

use crate::memory::plain;

/// A number in steps of 2^-32. A result is the nearest step, and one that is too large is the largest or the least number.
pub type TwFixed = i64;

/// 1.
pub const TW_ONE: i64 = 4294967296;
/// Half a turn.
pub const TW_PI: i64 = 13493037705;

const _: () = assert!(TW_ONE == Fixed::ONE.to_bits() && TW_PI == Fixed::PI.to_bits());

/// A point or a direction in a plane.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct TwVec2 {
    x: TwFixed,
    y: TwFixed,
}

/// One in space.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwVec3 {
    x: TwFixed,
    y: TwFixed,
    z: TwFixed,
}

plain!(TwVec2, TwVec3);

pub(super) const fn fixed(steps: TwFixed) -> Fixed {
    Fixed::from_bits(steps)
}

macro_rules! convert {
    ($Foreign:ident, $Own:ident: $($part:ident)*) => {
        impl From<$Foreign> for $Own {
            fn from(vector: $Foreign) -> Self {
                Self { $($part: fixed(vector.$part)),* }
            }
        }

        impl From<$Own> for $Foreign {
            fn from(vector: $Own) -> Self {
                Self { $($part: vector.$part.to_bits()),* }
            }
        }
    };
}

convert!(TwVec2, Vec2: x y);
convert!(TwVec3, Vec3: x y z);

/// The sum.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fixed_add(a: TwFixed, b: TwFixed) -> TwFixed {
    (fixed(a) + fixed(b)).to_bits()
}

/// The difference.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fixed_sub(a: TwFixed, b: TwFixed) -> TwFixed {
    (fixed(a) - fixed(b)).to_bits()
}

/// The product.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fixed_mul(a: TwFixed, b: TwFixed) -> TwFixed {
    (fixed(a) * fixed(b)).to_bits()
}

/// The quotient. By 0 it is the largest or the least number, or 0 for 0.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fixed_div(a: TwFixed, b: TwFixed) -> TwFixed {
    (fixed(a) / fixed(b)).to_bits()
}

/// The square root, and 0 for a negative number.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fixed_sqrt(a: TwFixed) -> TwFixed {
    fixed(a).sqrt().to_bits()
}

/// The sine, of radians.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fixed_sin(a: TwFixed) -> TwFixed {
    fixed(a).sin().to_bits()
}

/// The cosine.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fixed_cos(a: TwFixed) -> TwFixed {
    fixed(a).cos().to_bits()
}

/// The tangent.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fixed_tan(a: TwFixed) -> TwFixed {
    fixed(a).tan().to_bits()
}

/// The angle that has this sine.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fixed_asin(a: TwFixed) -> TwFixed {
    fixed(a).asin().to_bits()
}

/// The angle that has this cosine.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fixed_acos(a: TwFixed) -> TwFixed {
    fixed(a).acos().to_bits()
}

/// The angle of a point, from -pi to pi.
#[unsafe(no_mangle)]
pub extern "C" fn tw_fixed_atan2(y: TwFixed, x: TwFixed) -> TwFixed {
    fixed(y).atan2(fixed(x)).to_bits()
}

/// The dot product.
#[unsafe(no_mangle)]
pub extern "C" fn tw_vec2_dot(a: TwVec2, b: TwVec2) -> TwFixed {
    Vec2::from(a).dot(b.into()).to_bits()
}

/// Its length.
#[unsafe(no_mangle)]
pub extern "C" fn tw_vec2_length(a: TwVec2) -> TwFixed {
    Vec2::from(a).length().to_bits()
}

/// Its direction with a length of 1. Zero stays zero.
#[unsafe(no_mangle)]
pub extern "C" fn tw_vec2_normalized(a: TwVec2) -> TwVec2 {
    Vec2::from(a).normalized().into()
}

/// The dot product.
#[unsafe(no_mangle)]
pub extern "C" fn tw_vec3_dot(a: TwVec3, b: TwVec3) -> TwFixed {
    Vec3::from(a).dot(b.into()).to_bits()
}

/// Its length.
#[unsafe(no_mangle)]
pub extern "C" fn tw_vec3_length(a: TwVec3) -> TwFixed {
    Vec3::from(a).length().to_bits()
}

/// Its direction with a length of 1. Zero stays zero.
#[unsafe(no_mangle)]
pub extern "C" fn tw_vec3_normalized(a: TwVec3) -> TwVec3 {
    Vec3::from(a).normalized().into()
}

/// Turned by an angle, from x toward y.
#[unsafe(no_mangle)]
pub extern "C" fn tw_vec2_rotated(a: TwVec2, angle: TwFixed) -> TwVec2 {
    Vec2::from(a).rotated(fixed(angle)).into()
}

/// The cross product.
#[unsafe(no_mangle)]
pub extern "C" fn tw_vec3_cross(a: TwVec3, b: TwVec3) -> TwVec3 {
    Vec3::from(a).cross(b.into()).into()
}
