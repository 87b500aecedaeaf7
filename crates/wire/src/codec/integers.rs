use super::{Codec, codec_through, wire_by};
use crate::message::BAD_VALUE;
use crate::{DecodeError, Decoder, EncodeError, Encoder, EntityId, Schema, Tick, Version};

/// A whole number of up to 64 bits, or a vector of them. It is not for other crates to implement.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not one of the whole numbers `u8` to `u64` and `i8` to `i64`",
    note = "a range of floats needs a `precision`, and `usize` differs by platform"
)]
pub trait Whole {
    /// Its least and greatest value.
    #[doc(hidden)]
    const LIMITS: [i128; 2];
}

/// One whole number.
pub trait Integer: Whole + Copy + Into<i128> + TryFrom<i128> {}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Whole for $ty {
            const LIMITS: [i128; 2] = [<$ty>::MIN as i128, <$ty>::MAX as i128];
        }
        impl Integer for $ty {}
        wire_by!([] $ty, 1, Ranged { min: <$ty>::MIN as i128, max: <$ty>::MAX as i128, clamp: false, glides: false });
    )*};
}
integers!(u8 u16 u32 u64 i8 i16 i32 i64);

/// For a schema's values, which hold any of the others.
impl Whole for i128 {
    const LIMITS: [i128; 2] = [i64::MIN as i128, u64::MAX as i128];
}
impl Integer for i128 {}

/// A whole number within limits, in the bits that tell its values apart.
#[derive(Clone, Copy, Debug)]
pub struct Ranged {
    min: i128,
    max: i128,
    clamp: bool,
    glides: bool,
}

impl Ranged {
    /// The same for a number that measures something, and so blends as a float does.
    #[must_use]
    pub const fn gliding(self) -> Self {
        Self { glides: true, ..self }
    }

    /// `clamp` sends a value that is out of range as the nearest limit, instead of failing.
    pub const fn within<T: Whole>(min: i128, max: i128, clamp: bool) -> Result<Self, &'static str> {
        if min > max {
            Err("the range is empty")
        } else if min < T::LIMITS[0] || max > T::LIMITS[1] || max - min > u64::MAX as i128 {
            Err("the range is wider than the field's type")
        } else {
            Ok(Self { min, max, clamp, glides: false })
        }
    }
}

#[cold]
pub(super) fn outside<T: std::fmt::Display>(value: T, min: T, max: T) -> EncodeError {
    EncodeError::new(format_args!("{value} is outside {min}..={max}"))
}

impl<T: Integer> Codec<T> for Ranged {
    #[inline]
    fn write(&self, value: &T, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        let value: i128 = (*value).into();
        if !self.clamp && !(self.min..=self.max).contains(&value) {
            return Err(outside(value, self.min, self.max));
        }
        encoder.up_to((value.clamp(self.min, self.max) - self.min) as u64, (self.max - self.min) as u64);
        Ok(())
    }

    #[inline]
    fn read(&self, decoder: &mut Decoder<'_>) -> Result<T, DecodeError> {
        T::try_from(self.min + i128::from(decoder.up_to((self.max - self.min) as u64)?))
            .map_err(|_| BAD_VALUE)
    }

    fn schema(&self, _: Version) -> Schema {
        Schema::Ranged { min: self.min, max: self.max, clamp: self.clamp }
    }

    fn blend(&self, value: &mut T, from: &T, to: &T, share: f64) {
        if self.glides {
            let way = (((*to).into() - (*from).into()) as f64 * share).round() as i128;
            *value =
                T::try_from(way.saturating_add((*value).into()).clamp(self.min, self.max)).unwrap_or(*value);
        }
    }
}

const GROUP_BITS: u32 = 5;
const MORE: u32 = 1 << GROUP_BITS;

/// A whole number that is usually small: 6 bits up to 31, 12 up to 1,023, and so on. Signed ones
/// alternate: 0, -1, 1, -2.
#[derive(Clone, Copy, Debug)]
pub struct Varint {
    bits: u32,
    signed: bool,
}

impl Varint {
    /// For all the values of a type of this many bits.
    pub const fn new(bits: u32, signed: bool) -> Result<Self, &'static str> {
        if matches!(bits, 1..=64) { Ok(Self { bits, signed }) } else { Err("a varint has 1 to 64 bits") }
    }

    pub(super) const fn unsigned(bits: u32) -> Self {
        Self { bits, signed: false }
    }

    /// For all the values of `T`.
    pub const fn of<T: Whole>() -> Result<Self, &'static str> {
        Self::new((T::LIMITS[1] - T::LIMITS[0]).ilog2() + 1, T::LIMITS[0] < 0)
    }
}

impl<T: Integer> Codec<T> for Varint {
    #[inline]
    fn write(&self, value: &T, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        let (value, min): (i128, i128) =
            ((*value).into(), if self.signed { -1 << (self.bits - 1) } else { 0 });
        if !(min..min + (1 << self.bits)).contains(&value) {
            return Err(outside(value, min, min + (1 << self.bits) - 1));
        }
        let mut rest = (if self.signed { value << 1 ^ value >> 127 } else { value }) as u64;
        while rest >= MORE.into() {
            encoder.bits.bits((rest as u32 % MORE) | MORE, GROUP_BITS + 1);
            rest >>= GROUP_BITS;
        }
        encoder.bits.bits(rest as u32, GROUP_BITS + 1);
        Ok(())
    }

    #[inline]
    fn read(&self, decoder: &mut Decoder<'_>) -> Result<T, DecodeError> {
        let mut value: i128 = 0;
        for shift in (0..self.bits).step_by(GROUP_BITS as usize) {
            let group = decoder.bits.bits(GROUP_BITS + 1)?;
            value |= i128::from(group % MORE) << shift;
            // Each number has one spelling, so that equal values have equal bytes.
            if group < MORE && value >> self.bits == 0 && (group > 0 || shift == 0) {
                return T::try_from(if self.signed { value >> 1 ^ -(value & 1) } else { value })
                    .map_err(|_| BAD_VALUE);
            } else if group < MORE {
                break;
            }
        }
        Err(BAD_VALUE)
    }

    fn schema(&self, _: Version) -> Schema {
        Schema::Varint { bits: self.bits, signed: self.signed }
    }
}

impl crate::Wire for bool {
    const DEPTH: usize = 1;

    #[inline]
    fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        encoder.bits.bit(*self);
        Ok(())
    }

    #[inline]
    fn read(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        decoder.bits.bit()
    }

    fn schema(_: Version) -> Schema {
        Schema::Bool
    }
}

/// Sends the number inside an id.
#[derive(Clone, Copy)]
struct Inner;

codec_through!(Inner, Tick, u64, |tick: Tick| tick.0, Tick, |_| Varint::unsigned(64));
codec_through!(Inner, EntityId, u32, |id: EntityId| id.0, EntityId, |_| Varint::unsigned(32));
wire_by!([] Tick, 1, Inner);
wire_by!([] EntityId, 1, Inner);
