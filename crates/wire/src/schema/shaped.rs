use super::{Blend, Flat, Schema};
use crate::{DecodeError, Decoder, EncodeError, Encoder, Version, Wire};

/// A value that may need to be told its form: a [`Flat`] does, and a [`Wire`] type knows its own. It lets one replica and
/// one predictor serve every language. It is not for other crates to implement.
pub trait Shaped: Sized {
    /// The form that it must have in a version, unless it can have any.
    #[doc(hidden)]
    fn shape(version: Version) -> Option<Schema>;

    /// As [`Wire::write`].
    #[doc(hidden)]
    fn write_as(&self, schema: &Schema, encoder: &mut Encoder<'_>) -> Result<(), EncodeError>;

    /// As [`Wire::read`].
    #[doc(hidden)]
    fn read_as(schema: &Schema, decoder: &mut Decoder<'_>) -> Result<Self, DecodeError>;

    /// As [`Wire::blend`].
    #[doc(hidden)]
    fn blend_as(&mut self, schema: &Schema, from: &Self, to: &Self, share: f64);
}

impl<T: Wire> Shaped for T {
    fn shape(version: Version) -> Option<Schema> {
        Some(T::schema(version))
    }

    #[inline]
    fn write_as(&self, _: &Schema, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        self.write(encoder)
    }

    #[inline]
    fn read_as(_: &Schema, decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        T::read(decoder)
    }

    #[inline]
    fn blend_as(&mut self, _: &Schema, from: &Self, to: &Self, share: f64) {
        self.blend(from, to, share);
    }
}

impl Shaped for Flat {
    fn shape(_: Version) -> Option<Schema> {
        None
    }

    fn write_as(&self, schema: &Schema, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        schema.write_flat(&self.0, encoder)
    }

    fn read_as(schema: &Schema, decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        // Few fields take under 4 bits, so it seldom grows.
        let mut flat = Vec::with_capacity(2 * decoder.bits.bits_left().min(1 << 15));
        schema.read_flat(decoder, &mut flat).map(|()| Self(flat))
    }

    fn blend_as(&mut self, schema: &Schema, from: &Self, to: &Self, share: f64) {
        schema.blend_flat(Blend::Usual, &mut &mut self.0[..], &mut [&from.0, &to.0], share);
    }
}
