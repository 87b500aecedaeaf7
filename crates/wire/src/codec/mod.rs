//! The ways in which one value is sent. The derive picks among them, and so does a [`Schema`].
//!
//! Each is a small constant. `new` gives the reason if its arguments cannot work, which the derive
//! turns into a compile error.

mod containers;
mod directions;
mod floats;
#[cfg(feature = "glam")]
mod glam;
mod integers;
mod others;

pub use containers::{Each, Length, List, Optional, Text};
pub(crate) use containers::{read_element, write_element};
pub use directions::{Quaternion, Unit};
pub(crate) use floats::short_way;
pub use floats::{Angle, Linear, Log};
pub use integers::{Integer, Ranged, Varint, Whole};

use crate::{DecodeError, Decoder, EncodeError, Encoder, Schema, Version, Wire};

/// One way to send a `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot send a `{T}`",
    label = "this field's `#[wire(...)]` does not suit its type"
)]
pub trait Codec<T> {
    /// Appends the value.
    fn write(&self, value: &T, encoder: &mut Encoder<'_>) -> Result<(), EncodeError>;

    /// Reads what `write` wrote.
    fn read(&self, decoder: &mut Decoder<'_>) -> Result<T, DecodeError>;

    /// What `write` writes, as data.
    fn schema(&self, version: Version) -> Schema;

    /// Does [`Wire::blend`] for a value that is sent in this way.
    fn blend(&self, value: &mut T, from: &T, to: &T, share: f64) {
        _ = (value, from, to, share);
    }
}

/// Sends a type in its own way.
#[derive(Clone, Copy, Debug)]
pub struct Plain;

impl<T: Wire> Codec<T> for Plain {
    #[inline]
    fn write(&self, value: &T, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        value.write(encoder)
    }

    #[inline]
    fn read(&self, decoder: &mut Decoder<'_>) -> Result<T, DecodeError> {
        T::read(decoder)
    }

    fn schema(&self, version: Version) -> Schema {
        T::schema(version)
    }

    fn blend(&self, value: &mut T, from: &T, to: &T, share: f64) {
        value.blend(from, to, share);
    }
}

/// Implements [`Wire`] by a codec.
#[doc(hidden)]
#[macro_export]
macro_rules! wire_by {
    ([$($parameters:tt)*] $ty:ty, $depth:expr, $codec:expr) => {
        impl<$($parameters)*> $crate::Wire for $ty {
            const DEPTH: usize = $depth;

            #[inline]
            fn write(&self, encoder: &mut $crate::Encoder<'_>) -> Result<(), $crate::EncodeError> {
                $crate::codec::Codec::write(&$codec, self, encoder)
            }

            #[inline]
            fn read(decoder: &mut $crate::Decoder<'_>) -> Result<Self, $crate::DecodeError> {
                $crate::codec::Codec::read(&$codec, decoder)
            }

            fn schema(version: $crate::Version) -> $crate::Schema {
                $crate::codec::Codec::<Self>::schema(&$codec, version)
            }

            fn blend(&mut self, from: &Self, to: &Self, share: f64) {
                $crate::codec::Codec::blend(&$codec, self, from, to, share);
            }
        }
    };
}
use wire_by;

/// Sends a type as another that it converts to and from.
#[doc(hidden)]
#[macro_export]
macro_rules! codec_through {
    ($codec:ty, $ty:ty, $sent:ty, $to:expr, $from:expr $(, $wrap:expr)?) => {
        impl $crate::codec::Codec<$ty> for $codec {
            #[inline]
            fn write(&self, value: &$ty, encoder: &mut $crate::Encoder<'_>) -> Result<(), $crate::EncodeError> {
                $crate::codec::Codec::<$sent>::write(&$(($wrap))?(*self), &($to)(*value), encoder)
            }

            #[inline]
            fn read(&self, decoder: &mut $crate::Decoder<'_>) -> Result<$ty, $crate::DecodeError> {
                $crate::codec::Codec::<$sent>::read(&$(($wrap))?(*self), decoder).map($from)
            }

            fn schema(&self, version: $crate::Version) -> $crate::Schema {
                $crate::codec::Codec::<$sent>::schema(&$(($wrap))?(*self), version)
            }

            fn blend(&self, value: &mut $ty, from: &$ty, to: &$ty, share: f64) {
                let [mut sent, from, to]: [$sent; 3] = [*value, *from, *to].map($to);
                $crate::codec::Codec::<$sent>::blend(&$(($wrap))?(*self), &mut sent, &from, &to, share);
                *value = ($from)(sent);
            }
        }
    };
}
use codec_through;

/// The depth of a struct or an enum whose fields have these depths.
#[doc(hidden)]
pub const fn depth_around(mut depths: &[usize]) -> usize {
    let mut deepest = 0;
    while let [depth, rest @ ..] = depths {
        (deepest, depths) = (if *depth > deepest { *depth } else { deepest }, rest);
    }
    assert!(deepest < Schema::MAX_DEPTH, "this type nests more than 24 deep");
    deepest + 1
}

/// Turns a field into the type that an older version had.
#[doc(hidden)]
pub fn convert<New: Clone, Old: TryFrom<New>>(value: &New) -> Result<Old, EncodeError> {
    Old::try_from(value.clone())
        .map_err(|_| EncodeError::new("it does not fit the type of that older version"))
}

#[doc(hidden)]
pub fn too_new(variant: &str, version: Version) -> Result<(), EncodeError> {
    Err(EncodeError::new(format_args!("version {version} has no variant {variant}, and it has no fallback")))
}

#[doc(hidden)]
pub fn not_in_version(message: &str, version: Version) -> Result<(), EncodeError> {
    Err(EncodeError::new(format_args!("version {version} has no message {message}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NEWEST;

    /// This also runs on ARM.
    #[test]
    fn quantizers_give_the_same_bits_everywhere() {
        fn add<T>(codec: &impl Codec<T>, value: T, parts: fn(T) -> Vec<f64>, all: &mut Vec<u8>) {
            let start = all.len();
            Encoder::run(NEWEST, all, |encoder| codec.write(&value, encoder)).unwrap();
            let read = Decoder::run(NEWEST, &all[start..], |decoder| codec.read(decoder)).unwrap();
            all.extend(parts(read).into_iter().flat_map(f64::to_le_bytes));
        }
        let (mut all, one) = (Vec::new(), |value| vec![value]);
        for n in 1..20_000u32 {
            let [a, b, c, d] =
                [7, 11, 13, 17].map(|prime| f64::from(n * n % 2001 * prime % 2003) / 1000.0 - 1.0005);
            add(&Linear::new(-2.0, 2.0, 0.003, false).unwrap(), a, one, &mut all);
            add(&Log::new(0.001, 9.0, 60_000, true).unwrap(), b * b * 9.0, one, &mut all);
            add(&Angle::new(std::f64::consts::TAU, 1000).unwrap(), c * 50.0, one, &mut all);
            add(&Unit::new(12, true).unwrap(), [a, b, c], Vec::from, &mut all);
            add(&Quaternion::new(12, true).unwrap(), [a, b, c, d], Vec::from, &mut all);
        }
        assert_eq!(crc32fast::hash(&all), 3_495_229_364);
    }
}
