//! Quantizers. They use only arithmetic that IEEE 754 fixes, and `libm`, so every platform gets the same bits.

use super::integers::outside;
use super::{Codec, codec_through};
use crate::message::BAD_VALUE;
use crate::{DecodeError, Decoder, EncodeError, Encoder, Schema, Version, Wire};

#[cold]
pub(super) fn not_a_number() -> EncodeError {
    EncodeError::new("it is not a number")
}

macro_rules! exact {
    ($ty:ty, $bits:ty, $schema:ident) => {
        /// Every value but NaN, whose bits differ by platform, and which no game wants from a peer.
        impl Wire for $ty {
            const DEPTH: usize = 1;

            #[inline]
            fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
                if self.is_nan() { Err(not_a_number()) } else { self.to_bits().write(encoder) }
            }

            #[inline]
            fn read(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
                Some(Self::from_bits(<$bits>::read(decoder)?))
                    .filter(|value| !value.is_nan())
                    .ok_or(BAD_VALUE)
            }

            fn schema(_: Version) -> Schema {
                Schema::$schema
            }

            fn blend(&mut self, from: &Self, to: &Self, share: f64) {
                // An infinite one stays as it is.
                *self += Some((to - from) * share as Self).filter(|way| way.is_finite()).unwrap_or(0.0);
            }
        }
    };
}
exact!(f32, u32, F32);
exact!(f64, u64, F64);

/// The nearest of the whole numbers from 0 to `last`, unless `place` is nearer to another, or NaN.
#[inline]
pub(super) fn nearest(place: f64, last: u32, clamp: bool) -> Option<u64> {
    let (place, end) = (place + 0.5, f64::from(last) + 1.0);
    (place >= 0.0 && place < end || clamp && !place.is_nan()).then(|| (place as u32).min(last).into())
}

/// A float within limits, as the nearest multiple of a step. Zero, if it is in range, is exact.
#[derive(Clone, Copy, Debug)]
pub struct Linear {
    min: f64,
    max: f64,
    precision: f64,
    clamp: bool,
    per_unit: f64,
    first: f64,
    last: u32,
}

impl Linear {
    /// `clamp` sends a value that is out of range as the nearest limit, instead of failing.
    pub const fn new(min: f64, max: f64, precision: f64, clamp: bool) -> Result<Self, &'static str> {
        let per_unit = 1.0 / precision;
        let first = (min * per_unit).round();
        let last = (max * per_unit).round() - first;
        if !(min <= max && precision > 0.0 && precision.is_finite()) {
            Err("the range must not be empty, and the precision must be above 0")
        } else if !(last <= u32::MAX as f64 && first.abs() < 1e15) {
            Err("the precision is too fine: a range has at most 2^32 steps")
        } else if last == 0.0 && min < max {
            Err("the precision is too coarse: the whole range would be one step")
        } else {
            Ok(Self { min, max, precision, clamp, per_unit, first, last: last as u32 })
        }
    }

    /// The multiple of the step that is sent as 0, and the largest number that is sent.
    pub(crate) const fn steps(&self) -> (i64, u32) {
        (self.first as i64, self.last)
    }
}

impl Codec<f64> for Linear {
    #[inline]
    fn write(&self, value: &f64, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        // A limit that lies halfway between two steps is still in range.
        let clamp = self.clamp || (self.min..=self.max).contains(value);
        let step = nearest(value * self.per_unit - self.first, self.last, clamp);
        encoder.up_to(step.ok_or_else(|| outside(*value, self.min, self.max))?, self.last.into());
        Ok(())
    }

    #[inline]
    fn read(&self, decoder: &mut Decoder<'_>) -> Result<f64, DecodeError> {
        let value = (f64::from(decoder.up_to(self.last.into())? as u32) + self.first) / self.per_unit;
        // The first and the last step may lie a little outside the range.
        Ok(value.clamp(self.min, self.max))
    }

    fn schema(&self, _: Version) -> Schema {
        Schema::Linear { min: self.min, max: self.max, precision: self.precision, clamp: self.clamp }
    }

    fn blend(&self, value: &mut f64, from: &f64, to: &f64, share: f64) {
        *value = (*value + (to - from) * share).clamp(self.min, self.max);
    }
}

/// A positive float within limits, with the same relative error throughout.
#[derive(Clone, Copy, Debug)]
pub struct Log {
    min: f64,
    max: f64,
    steps: u32,
    clamp: bool,
}

impl Log {
    /// `steps` counts the values, both limits among them.
    pub const fn new(min: f64, max: f64, steps: u32, clamp: bool) -> Result<Self, &'static str> {
        match min > 0.0 && max / min > 1.0 && (max / min).is_finite() && steps >= 2 {
            true => Ok(Self { min, max, steps, clamp }),
            false => Err("a log scale needs a range above 0, and at least 2 steps"),
        }
    }

    fn step(&self) -> f64 {
        libm::log(self.max / self.min) / f64::from(self.steps - 1)
    }
}

impl Codec<f64> for Log {
    fn write(&self, value: &f64, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        let place = libm::log(value.clamp(0.0, f64::INFINITY) / self.min) / self.step();
        let step =
            nearest(place, self.steps - 1, self.clamp).ok_or_else(|| outside(*value, self.min, self.max))?;
        encoder.up_to(step, (self.steps - 1).into());
        Ok(())
    }

    fn read(&self, decoder: &mut Decoder<'_>) -> Result<f64, DecodeError> {
        Ok((self.min * libm::exp(f64::from(decoder.choice(self.steps)?) * self.step())).min(self.max))
    }

    fn schema(&self, _: Version) -> Schema {
        Schema::Log { min: self.min, max: self.max, steps: self.steps, clamp: self.clamp }
    }

    fn blend(&self, value: &mut f64, from: &f64, to: &f64, share: f64) {
        *value = (*value + (to - from) * share).clamp(self.min, self.max);
    }
}

/// An angle of any size, which arrives as the same direction from 0 up to a whole turn.
#[derive(Clone, Copy, Debug)]
pub struct Angle {
    turn: f64,
    steps: u32,
}

impl Angle {
    /// `turn` is a whole turn in the field's unit, such as 360.
    pub const fn new(turn: f64, steps: u32) -> Result<Self, &'static str> {
        match turn.is_normal() && turn > 0.0 && steps >= 2 {
            true => Ok(Self { turn, steps }),
            false => Err("an angle needs a turn above 0, and at least 2 steps"),
        }
    }
}

impl Codec<f64> for Angle {
    #[inline]
    fn write(&self, value: &f64, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        // The remainder is exact, but slow.
        let within = if value.abs() < self.turn { *value } else { value % self.turn };
        let turns = within / self.turn + if within < 0.0 { 1.0 } else { 0.0 };
        let step = nearest(turns * f64::from(self.steps), self.steps, false).ok_or_else(not_a_number)?;
        encoder.up_to(if step == u64::from(self.steps) { 0 } else { step }, (self.steps - 1).into());
        Ok(())
    }

    #[inline]
    fn read(&self, decoder: &mut Decoder<'_>) -> Result<f64, DecodeError> {
        Ok(f64::from(decoder.choice(self.steps)?) / f64::from(self.steps) * self.turn)
    }

    fn schema(&self, _: Version) -> Schema {
        Schema::Angle { turn: self.turn, steps: self.steps }
    }

    fn blend(&self, value: &mut f64, from: &f64, to: &f64, share: f64) {
        *value += short_way(to - from, self.turn) * share;
    }
}

/// The smallest angle that ends where this one does.
pub(crate) fn short_way(angle: f64, turn: f64) -> f64 {
    angle - (angle / turn).round() * turn
}

/// A range may reach past what an `f32` holds.
#[inline]
fn narrowed(value: f64) -> f32 {
    (value as f32).clamp(f32::MIN, f32::MAX)
}

codec_through!(Linear, f32, f64, f64::from, narrowed);
codec_through!(Log, f32, f64, f64::from, narrowed);
codec_through!(Angle, f32, f64, f64::from, narrowed);
