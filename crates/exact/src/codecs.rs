//! With no attribute a number is sent exactly, in 64 bits. With a `range` and a `precision`, or as an `angle`, it is
//! rounded as a float is. A vector is an array of its parts.

use tickwire_wire::codec::{Angle, Codec, Each, Linear, Plain, Ranged};
use tickwire_wire::{
    DecodeError, Decoder, EncodeError, Encoder, Schema, Version, Wire, codec_through, wire_by,
};

use crate::{Fixed, Vec2, Vec3};

/// Sends every bit.
#[derive(Clone, Copy)]
struct Exact;

const STEPS: Ranged = match Ranged::within::<i64>(Fixed::MIN.wide(), Fixed::MAX.wide(), false) {
    Ok(codec) => codec,
    Err(_) => unreachable!(),
};

impl Wire for Fixed {
    const DEPTH: usize = 1;

    #[inline]
    fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        STEPS.write(&self.to_bits(), encoder)
    }

    #[inline]
    fn read(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        STEPS.read(decoder).map(Self::from_bits)
    }

    fn schema(_: Version) -> Schema {
        Schema::Fixed
    }

    fn blend(&mut self, from: &Self, to: &Self, share: f64) {
        *self += (*to - *from) * Self::from_f64(share);
    }
}

codec_through!(Exact, Vec2, [Fixed; 2], Into::into, Vec2::from, |_| Plain);
codec_through!(Exact, Vec3, [Fixed; 3], Into::into, Vec3::from, |_| Plain);
wire_by!([] Vec2, 2, Exact);
wire_by!([] Vec3, 2, Exact);
codec_through!(Linear, Fixed, f64, Fixed::to_f64, Fixed::from_f64);
codec_through!(Angle, Fixed, f64, Fixed::to_f64, Fixed::from_f64);
codec_through!(Linear, Vec2, [Fixed; 2], Into::into, Vec2::from, Each::new);
codec_through!(Linear, Vec3, [Fixed; 3], Into::into, Vec3::from, Each::new);

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Wire, Debug, PartialEq)]
    #[wire(crate = tickwire_wire)]
    struct Unit {
        exact: Vec3,
        #[wire(range = -100..=100, precision = 0.25)]
        place: Vec2,
        #[wire(angle, steps = 64)]
        facing: Fixed,
    }

    #[test]
    fn a_number_is_sent_exactly_or_as_its_attributes_say() {
        let exact = Vec3::new(Fixed::MIN, Fixed::STEP, Fixed::MAX);
        let sent = Unit { exact, place: Vec2::new(Fixed::ratio(1, 3), (-100).into()), facing: -Fixed::PI };
        let bytes = sent.to_bytes().unwrap();
        let rounded = Unit { exact, place: Vec2::new(Fixed::ratio(1, 4), (-100).into()), facing: Fixed::PI };
        assert_eq!((bytes.len(), Unit::from_bytes(&bytes)), (28, Ok(rounded)));
        assert!(Fixed::from_bytes(&[0xff; 8]).is_err());
    }

    #[test]
    fn a_schema_shows_a_number_as_the_number_that_it_is() {
        let [a, b] = [Vec2::new(Fixed::MIN, Fixed::HALF), Vec2::new(Fixed::MIN, Fixed::ratio(-9, 4))];
        let found = Vec2::schema(1).mismatches([&a.to_bytes().unwrap(), &b.to_bytes().unwrap()], 9).unwrap();
        assert_eq!(found.iter().map(ToString::to_string).collect::<Vec<_>>(), ["[1] is 0.5 against -2.25"]);
    }
}
