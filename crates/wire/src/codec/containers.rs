use super::{Codec, Plain, wire_by};
use crate::message::BAD_VALUE;
use crate::{DecodeError, Decoder, EncodeError, Encoder, Schema, Version, Wire};

/// A list starts with room for this many at most, whatever its length claims.
const FIRST_CAPACITY: usize = 16;

/// An element takes at least one bit, so that the work of reading follows the bytes that came.
#[inline]
pub(crate) fn write_element(
    place: usize,
    encoder: &mut Encoder<'_>,
    write: impl FnOnce(&mut Encoder<'_>) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let start = encoder.bits.bit_len();
    write(encoder).map_err(|error| error.within(place))?;
    if encoder.bits.bit_len() == start {
        encoder.bits.bit(false);
    }
    Ok(())
}

#[inline]
pub(crate) fn read_element<T>(
    decoder: &mut Decoder<'_>,
    read: impl FnOnce(&mut Decoder<'_>) -> Result<T, DecodeError>,
) -> Result<T, DecodeError> {
    let left = decoder.bits.bits_left();
    let element = read(decoder)?;
    if decoder.bits.bits_left() == left && decoder.bits.bit()? { Err(BAD_VALUE) } else { Ok(element) }
}

/// One bit, and then the value if there is one.
#[derive(Clone, Copy, Debug)]
pub struct Optional<C>(C);

impl<C> Optional<C> {
    /// The value is sent by `inner`.
    pub const fn new(inner: C) -> Self {
        Self(inner)
    }
}

impl<T, C: Codec<T>> Codec<Option<T>> for Optional<C> {
    #[inline]
    fn write(&self, value: &Option<T>, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        encoder.bits.bit(value.is_some());
        value.iter().try_for_each(|value| self.0.write(value, encoder))
    }

    #[inline]
    fn read(&self, decoder: &mut Decoder<'_>) -> Result<Option<T>, DecodeError> {
        decoder.bits.bit()?.then(|| self.0.read(decoder)).transpose()
    }

    fn schema(&self, version: Version) -> Schema {
        Schema::Option(self.0.schema(version).into())
    }

    fn blend(&self, value: &mut Option<T>, from: &Option<T>, to: &Option<T>, share: f64) {
        if let (Some(value), Some(from), Some(to)) = (value, from, to) {
            self.0.blend(value, from, to, share);
        }
    }
}

/// Each element of an array in turn.
#[derive(Clone, Copy, Debug)]
pub struct Each<C>(C);

impl<C> Each<C> {
    /// The elements are sent by `inner`.
    pub const fn new(inner: C) -> Self {
        Self(inner)
    }
}

impl<T, C: Codec<T>, const N: usize> Codec<[T; N]> for Each<C> {
    #[inline]
    fn write(&self, value: &[T; N], encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        (0..N).try_for_each(|place| {
            write_element(place, encoder, |encoder| self.0.write(&value[place], encoder))
        })
    }

    #[inline]
    fn read(&self, decoder: &mut Decoder<'_>) -> Result<[T; N], DecodeError> {
        let mut elements = [const { None }; N];
        for element in &mut elements {
            *element = Some(read_element(decoder, |decoder| self.0.read(decoder))?);
        }
        Ok(elements.map(|element| element.expect("each has been read")))
    }

    fn schema(&self, version: Version) -> Schema {
        Schema::Array { len: N as u32, element: self.0.schema(version).into() }
    }

    fn blend(&self, value: &mut [T; N], from: &[T; N], to: &[T; N], share: f64) {
        (0..N).for_each(|place| self.0.blend(&mut value[place], &from[place], &to[place], share));
    }
}

wire_by!([T: Wire] Option<T>, T::DEPTH + 1, Optional(Plain));
wire_by!([T: Wire, const N: usize] [T; N], T::DEPTH + 1, Each(Plain));

impl<T: Wire> Wire for Box<T> {
    const DEPTH: usize = T::DEPTH;

    fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        T::write(self, encoder)
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        T::read(decoder).map(Self::new)
    }

    fn schema(version: Version) -> Schema {
        T::schema(version)
    }

    fn blend(&mut self, from: &Self, to: &Self, share: f64) {
        T::blend(self, from, to, share);
    }
}

/// The length of a list or a text, in the bits that its limit needs.
#[derive(Clone, Copy, Debug)]
pub struct Length(u32);

impl Length {
    /// `max` counts elements, or bytes of text.
    pub const fn new(max: usize) -> Result<Self, &'static str> {
        if max <= 1 << 30 { Ok(Self(max as u32)) } else { Err("a length is at most 2^30") }
    }

    /// A list whose elements are sent by `inner`.
    pub const fn list_of<C>(self, inner: C) -> List<C> {
        List(self, inner)
    }

    /// A text.
    pub const fn text(self) -> Text {
        Text(self)
    }

    #[inline]
    pub(crate) fn write(self, len: usize, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        if len > self.0 as usize {
            return Err(EncodeError::new(format_args!("its length is {len}, over the limit of {}", self.0)));
        }
        encoder.up_to(len as u64, self.0.into());
        Ok(())
    }

    #[inline]
    pub(crate) fn read(self, decoder: &mut Decoder<'_>) -> Result<usize, DecodeError> {
        decoder.up_to(self.0.into()).map(|len| len as usize)
    }
}

/// A length, and then that many elements.
#[derive(Clone, Copy, Debug)]
pub struct List<C>(Length, C);

impl<T, C: Codec<T>> Codec<Vec<T>> for List<C> {
    #[inline]
    fn write(&self, value: &Vec<T>, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        self.0.write(value.len(), encoder)?;
        let mut elements = value.iter().enumerate();
        elements.try_for_each(|(place, element)| {
            write_element(place, encoder, |encoder| self.1.write(element, encoder))
        })
    }

    #[inline]
    fn read(&self, decoder: &mut Decoder<'_>) -> Result<Vec<T>, DecodeError> {
        let len = self.0.read(decoder)?;
        let mut elements = Vec::with_capacity(len.min(FIRST_CAPACITY).min(decoder.bits.bits_left()));
        for _ in 0..len {
            elements.push(read_element(decoder, |decoder| self.1.read(decoder))?);
        }
        Ok(elements)
    }

    fn schema(&self, version: Version) -> Schema {
        Schema::List { max_len: self.0.0, element: self.1.schema(version).into() }
    }

    /// Only while the lengths are equal are the elements likely to be the same things.
    fn blend(&self, value: &mut Vec<T>, from: &Vec<T>, to: &Vec<T>, share: f64) {
        if value.len() == from.len() && from.len() == to.len() {
            (0..value.len())
                .for_each(|place| self.1.blend(&mut value[place], &from[place], &to[place], share));
        }
    }
}

/// A length, and then that many bytes of UTF-8.
#[derive(Clone, Copy, Debug)]
pub struct Text(Length);

impl Codec<String> for Text {
    fn write(&self, value: &String, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        self.0.write(value.len(), encoder)?;
        value.bytes().try_for_each(|byte| byte.write(encoder))
    }

    fn read(&self, decoder: &mut Decoder<'_>) -> Result<String, DecodeError> {
        String::from_utf8(self.0.list_of(Plain).read(decoder)?).map_err(|_| BAD_VALUE)
    }

    fn schema(&self, _: Version) -> Schema {
        Schema::Text { max_len: self.0.0 }
    }
}
