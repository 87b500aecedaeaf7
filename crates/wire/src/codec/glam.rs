//! `glam`'s vectors are sent as arrays of their parts.

use glam::{DQuat, DVec2, DVec3, IVec2, IVec3, Quat, UVec2, UVec3, Vec2, Vec3, Vec3A, Vec4};

use super::directions::slerp;
use super::{Each, Linear, Plain, Quaternion, Ranged, Unit, Varint, Whole, codec_through, wire_by};
use crate::{DecodeError, Decoder, EncodeError, Encoder, Schema, Version, Wire};

/// Sends each part exactly.
#[derive(Clone, Copy)]
struct Parts;

macro_rules! vectors {
    ($($ty:ident as $array:ty $(: $codec:ident)?),*) => {$(
        codec_through!(Parts, $ty, $array, |value: $ty| value.to_array(), $ty::from_array, |_| Each::new(Plain));
        wire_by!([] $ty, 2, Parts);
        $(codec_through!($codec, $ty, $array, |value: $ty| value.to_array(), $ty::from_array, Each::new);)?
    )*};
}
vectors!(Vec2 as [f32; 2]: Linear, Vec3 as [f32; 3]: Linear, Vec3A as [f32; 3]: Linear, Vec4 as [f32; 4]: Linear);
vectors!(DVec2 as [f64; 2]: Linear, DVec3 as [f64; 3]: Linear);

macro_rules! rotations {
    ($($ty:ident as $part:ty),*) => {$(
        /// Each part is sent exactly, and it blends as a rotation.
        impl Wire for $ty {
            const DEPTH: usize = 2;

            fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
                self.to_array().write(encoder)
            }

            fn read(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
                Wire::read(decoder).map(Self::from_array)
            }

            fn schema(version: Version) -> Schema {
                <[$part; 4]>::schema(version)
            }

            fn blend(&mut self, from: &Self, to: &Self, share: f64) {
                let [mut value, from, to] = [*self, *from, *to].map(|it| it.to_array().map(f64::from));
                slerp(&mut value, &from, &to, share);
                *self = Self::from_array(value.map(|part| part as $part));
            }
        }
    )*};
}
rotations!(Quat as f32, DQuat as f64);

macro_rules! whole_vectors {
    ($($ty:ident as [$part:ty; $len:literal]),*) => {$(
        vectors!($ty as [$part; $len]: Ranged);
        codec_through!(Varint, $ty, [$part; $len], |value: $ty| value.to_array(), $ty::from_array, Each::new);
        impl Whole for $ty {
            const LIMITS: [i128; 2] = <$part>::LIMITS;
        }
    )*};
}
whole_vectors!(IVec2 as [i32; 2], IVec3 as [i32; 3], UVec2 as [u32; 2], UVec3 as [u32; 3]);

codec_through!(Unit, Vec3, [f32; 3], <[f32; 3]>::from, Vec3::from_array);
codec_through!(Unit, Vec3A, [f32; 3], <[f32; 3]>::from, Vec3A::from_array);
codec_through!(Unit, DVec3, [f64; 3], <[f64; 3]>::from, DVec3::from_array);
codec_through!(Quaternion, Quat, [f32; 4], <[f32; 4]>::from, Quat::from_array);
codec_through!(Quaternion, DQuat, [f64; 4], <[f64; 4]>::from, DQuat::from_array);
