//! Types that are neither numbers nor containers.

use std::time::Duration;

use super::{Codec, Varint};
use crate::message::BAD_VALUE;
use crate::{DecodeError, Decoder, EncodeError, Encoder, Field, Schema, TickRate, Version, Wire};

impl Wire for () {
    const DEPTH: usize = 1;

    fn write(&self, _: &mut Encoder<'_>) -> Result<(), EncodeError> {
        Ok(())
    }

    fn read(_: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        Ok(())
    }

    fn schema(_: Version) -> Schema {
        Schema::Struct(Vec::new())
    }
}

/// Sends a tuple as a struct whose fields have no attributes.
macro_rules! tuple {
    ($($place:tt: $ty:ident),*) => {
        impl<$($ty: Wire),*> Wire for ($($ty,)*) {
            const DEPTH: usize = {
                let mut deepest = 0;
                $(deepest = if $ty::DEPTH > deepest { $ty::DEPTH } else { deepest };)*
                1 + deepest
            };

            fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
                $(self.$place.write(encoder).map_err(|error| error.within($place))?;)*
                Ok(())
            }

            fn read(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
                Ok(($($ty::read(decoder)?,)*))
            }

            fn schema(version: Version) -> Schema {
                Schema::Struct(vec![$(Field::new(stringify!($place), $ty::schema(version))),*])
            }

            fn blend(&mut self, from: &Self, to: &Self, share: f64) {
                $(self.$place.blend(&from.$place, &to.$place, share);)*
            }
        }
    };
}

tuple!(0: A, 1: B);
tuple!(0: A, 1: B, 2: C);
tuple!(0: A, 1: B, 2: C, 3: D);

/// Sends a type as two named whole numbers.
macro_rules! pair {
    ($ty:ty, $first:ident: $first_ty:ty, $second:ident: $second_ty:ty, $split:expr, $join:expr) => {
        impl Wire for $ty {
            const DEPTH: usize = 2;

            fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
                let (first, second) = $split(*self);
                Varint::unsigned(<$first_ty>::BITS).write(&first, encoder)?;
                Varint::unsigned(<$second_ty>::BITS).write(&second, encoder)
            }

            fn read(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
                let $first: $first_ty = Varint::unsigned(<$first_ty>::BITS).read(decoder)?;
                let $second: $second_ty = Varint::unsigned(<$second_ty>::BITS).read(decoder)?;
                $join.ok_or(BAD_VALUE)
            }

            fn schema(_: Version) -> Schema {
                let field = |name, bits| Field::new(name, Schema::Varint { bits, signed: false });
                Schema::Struct(vec![
                    field(stringify!($first), <$first_ty>::BITS),
                    field(stringify!($second), <$second_ty>::BITS),
                ])
            }
        }
    };
}

pair!(TickRate, ticks: u32, seconds: u32, TickRate::ratio, TickRate::new(ticks, seconds).ok());
pair!(
    Duration,
    seconds: u64,
    nanos: u32,
    |span: Duration| (span.as_secs(), span.subsec_nanos()),
    (nanos < 1_000_000_000).then(|| Duration::new(seconds, nanos))
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    #[test]
    fn rates_and_spans_read_back_and_impossible_ones_do_not() {
        let rate = TickRate::new(50, 3).unwrap();
        assert_eq!(TickRate::from_bytes(&rate.to_bytes().unwrap()), Ok(rate));
        assert_eq!(Duration::from_bytes(&Duration::MAX.to_bytes().unwrap()), Ok(Duration::MAX));
        let mut bytes = Vec::new();
        let pair = Value::List(vec![Value::Integer(0), Value::Integer(1_000_000_000)]);
        Duration::schema(1).encode(&pair, &mut bytes).unwrap();
        assert!(Duration::from_bytes(&bytes).is_err() && TickRate::from_bytes(&bytes).is_err());
    }
}
