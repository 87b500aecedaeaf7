//! Vectors of length 1, which take one number fewer than they have.

use std::f64::consts::FRAC_1_SQRT_2;

use super::floats::nearest;
use super::{Codec, codec_through};
use crate::message::BAD_VALUE;
use crate::{DecodeError, Decoder, EncodeError, Encoder, Schema, Version};

/// How far from 1 a length may have drifted.
const TOLERANCE: f64 = 0.01;

/// Numbers from -1 to 1, with 0 and both ends exact.
#[derive(Clone, Copy, Debug)]
struct Parts {
    bits: u32,
    clamp: bool,
}

impl Parts {
    const fn new(bits: u32, clamp: bool) -> Result<Self, &'static str> {
        if matches!(bits, 3..=24) { Ok(Self { bits, clamp }) } else { Err("give 3 to 24 bits for each part") }
    }

    const fn zero(self) -> u32 {
        (1 << (self.bits - 1)) - 1
    }

    fn write(self, part: f64, encoder: &mut Encoder<'_>) {
        let step = nearest((part + 1.0) * f64::from(self.zero()), 2 * self.zero(), true);
        encoder.up_to(step.expect("it is part of a normalised vector"), (2 * self.zero()).into());
    }

    fn read(self, decoder: &mut Decoder<'_>) -> Result<f64, DecodeError> {
        Ok(f64::from(decoder.choice(2 * self.zero() + 1)?) / f64::from(self.zero()) - 1.0)
    }

    fn normalised<const N: usize>(self, vector: [f64; N]) -> Result<[f64; N], EncodeError> {
        let length = length(&vector);
        match (length - 1.0).abs() <= TOLERANCE || self.clamp && length.is_normal() {
            true => Ok(vector.map(|part| part / length)),
            false => Err(EncodeError::new(format_args!("its length is {length}, and must be 1"))),
        }
    }
}

fn length(vector: &[f64]) -> f64 {
    vector.iter().map(|part| part * part).sum::<f64>().sqrt()
}

/// A direction in space, as two numbers: its place on an unfolded octahedron.
#[derive(Clone, Copy, Debug)]
pub struct Unit(Parts);

impl Unit {
    /// `bits` is for each of the two. `clamp` takes any length but 0, instead of failing.
    pub const fn new(bits: u32, clamp: bool) -> Result<Self, &'static str> {
        match Parts::new(bits, clamp) {
            Ok(parts) => Ok(Self(parts)),
            Err(fault) => Err(fault),
        }
    }
}

/// Maps the octahedron's lower half onto the corners of the square, and back.
fn folded([x, y]: [f64; 2], z: f64) -> [f64; 2] {
    let side = |part: f64| if part < 0.0 { -1.0 } else { 1.0 };
    if z < 0.0 { [(1.0 - y.abs()) * side(x), (1.0 - x.abs()) * side(y)] } else { [x, y] }
}

impl Codec<[f64; 3]> for Unit {
    fn write(&self, value: &[f64; 3], encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        let [x, y, z] = self.0.normalised(*value)?;
        let sum = x.abs() + y.abs() + z.abs();
        folded([x / sum, y / sum], z).into_iter().for_each(|part| self.0.write(part, encoder));
        Ok(())
    }

    fn read(&self, decoder: &mut Decoder<'_>) -> Result<[f64; 3], DecodeError> {
        let flat = [self.0.read(decoder)?, self.0.read(decoder)?];
        let z = 1.0 - flat[0].abs() - flat[1].abs();
        let [x, y] = folded(flat, z);
        let length = length(&[x, y, z]);
        Ok([x, y, z].map(|part| part / length))
    }

    fn schema(&self, _: Version) -> Schema {
        Schema::Unit { bits: self.0.bits, clamp: self.0.clamp }
    }

    fn blend(&self, value: &mut [f64; 3], from: &[f64; 3], to: &[f64; 3], share: f64) {
        let moved: [f64; 3] = std::array::from_fn(|part| value[part] + (to[part] - from[part]) * share);
        if length(&moved).is_normal() {
            *value = moved.map(|part| part / length(&moved));
        }
    }
}

/// A rotation as x, y, z, w: which part is largest, and the other three. It may arrive negated, which
/// is the same rotation.
#[derive(Clone, Copy, Debug)]
pub struct Quaternion(Parts);

impl Quaternion {
    /// `bits` is for each of the three. `clamp` takes any length but 0, instead of failing.
    pub const fn new(bits: u32, clamp: bool) -> Result<Self, &'static str> {
        match Parts::new(bits, clamp) {
            Ok(parts) => Ok(Self(parts)),
            Err(fault) => Err(fault),
        }
    }
}

impl Codec<[f64; 4]> for Quaternion {
    fn write(&self, value: &[f64; 4], encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        let parts = self.0.normalised(*value)?;
        let largest =
            (1..4).fold(0, |best, place| if parts[place].abs() > parts[best].abs() { place } else { best });
        encoder.choice(largest as u32, 4);
        let scale = FRAC_1_SQRT_2.copysign(parts[largest]);
        (0..4)
            .filter(|place| *place != largest)
            .for_each(|place| self.0.write(parts[place] / scale, encoder));
        Ok(())
    }

    fn read(&self, decoder: &mut Decoder<'_>) -> Result<[f64; 4], DecodeError> {
        let (largest, mut parts) = (decoder.choice(4)? as usize, [0.0; 4]);
        for place in (0..4).filter(|place| *place != largest) {
            parts[place] = self.0.read(decoder)? * FRAC_1_SQRT_2;
        }
        parts[largest] = (1.0 - parts.iter().map(|part| part * part).sum::<f64>()).sqrt();
        if parts[largest].is_nan() { Err(BAD_VALUE) } else { Ok(parts) }
    }

    fn schema(&self, _: Version) -> Schema {
        Schema::Quaternion { bits: self.0.bits, clamp: self.0.clamp }
    }

    fn blend(&self, value: &mut [f64; 4], from: &[f64; 4], to: &[f64; 4], share: f64) {
        slerp(value, from, to, share);
    }
}

/// Turns `value` by a share of the smallest rotation that takes `from` to `to`.
pub(super) fn slerp(value: &mut [f64; 4], &[x, y, z, w]: &[f64; 4], to: &[f64; 4], share: f64) {
    let [x, y, z, w] = product(*to, [-x, -y, -z, w]);
    let sine = length(&[x, y, z]);
    if sine.is_normal() {
        let (part, cosine) = libm::sincos(libm::atan(sine / w) * share);
        *value = product([x * part / sine, y * part / sine, z * part / sine, cosine], *value);
    }
}

fn product([a, b, c, d]: [f64; 4], [x, y, z, w]: [f64; 4]) -> [f64; 4] {
    [
        d * x + a * w + b * z - c * y,
        d * y + b * w + c * x - a * z,
        d * z + c * w + a * y - b * x,
        d * w - a * x - b * y - c * z,
    ]
}

fn narrowed<const N: usize>(parts: [f64; N]) -> [f32; N] {
    parts.map(|part| part as f32)
}

codec_through!(Unit, [f32; 3], [f64; 3], |parts: [f32; 3]| parts.map(f64::from), narrowed);
codec_through!(Quaternion, [f32; 4], [f64; 4], |parts: [f32; 4]| parts.map(f64::from), narrowed);
