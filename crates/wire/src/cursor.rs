/// Why bytes could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The input stops in the middle of a value.
    #[error("the data ends too soon")]
    Truncated,
    /// The named part holds a value that is not allowed.
    #[error("invalid {0}")]
    Invalid(&'static str),
}

/// Maps small numbers of either sign to small unsigned ones: 0, -1, 1, -2 become 0, 1, 2, 3.
pub const fn zigzag(value: i32) -> u32 {
    ((value << 1) ^ (value >> 31)) as u32
}

/// Undoes [`zigzag`].
pub const fn unzigzag(value: u32) -> i32 {
    (value >> 1) as i32 ^ -((value & 1) as i32)
}

/// The bytes that [`Writer::varint`] takes for `value`.
pub const fn varint_len(value: u64) -> usize {
    (70 - (value | 1).leading_zeros() as usize) / 7
}

/// Reads whole bytes from the front of a slice.
#[derive(Clone, Debug)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// A reader at the start of `bytes`.
    pub const fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// What has not been read.
    pub const fn remaining(&self) -> &'a [u8] {
        self.0
    }

    /// The next `len` bytes.
    #[inline]
    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8], DecodeError> {
        self.0.split_off(..len).ok_or(DecodeError::Truncated)
    }

    /// The next `N` bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (array, rest) = self.0.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.0 = rest;
        Ok(*array)
    }

    /// The next byte.
    #[inline]
    pub fn byte(&mut self) -> Result<u8, DecodeError> {
        self.array().map(|[byte]| byte)
    }

    /// A little-endian number of `len` bytes, at most 8.
    #[inline]
    pub fn uint(&mut self, len: usize) -> Result<u64, DecodeError> {
        Ok(self.bytes(len)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// A LEB128 number of at most 63 bits, so that the sum of two cannot overflow.
    #[inline]
    pub fn varint(&mut self) -> Result<u64, DecodeError> {
        let mut value = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(DecodeError::Invalid("varint"))
    }

    /// A varint that must fit `T`; `what` names it in the error.
    #[inline]
    pub fn varint_as<T: TryFrom<u64>>(&mut self, what: &'static str) -> Result<T, DecodeError> {
        T::try_from(self.varint()?).map_err(|_| DecodeError::Invalid(what))
    }

    /// Bytes behind their length.
    pub fn blob(&mut self) -> Result<&'a [u8], DecodeError> {
        let len = self.varint_as("length")?;
        self.bytes(len)
    }

    /// UTF-8 text behind its length.
    pub fn text(&mut self) -> Result<&'a str, DecodeError> {
        str::from_utf8(self.blob()?).map_err(|_| DecodeError::Invalid("UTF-8"))
    }
}

/// Writes whole bytes into a slice. The caller checks [`room`](Self::room): writing past the end panics.
#[derive(Debug)]
pub struct Writer<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl<'a> Writer<'a> {
    /// A writer at the start of `buffer`.
    pub const fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    /// What has been written.
    #[inline]
    pub fn written(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// The bytes that still fit.
    pub const fn room(&self) -> usize {
        self.buffer.len() - self.len
    }

    /// Takes the next `len` bytes, for the caller to fill.
    #[inline]
    pub fn reserve(&mut self, len: usize) -> &mut [u8] {
        self.len += len;
        &mut self.buffer[self.len - len..self.len]
    }

    /// Appends `bytes`.
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.reserve(bytes.len()).copy_from_slice(bytes);
    }

    /// Appends one byte.
    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.buffer[self.len] = byte;
        self.len += 1;
    }

    /// Appends the low `len` bytes of `value`, little-endian.
    #[inline]
    pub fn uint(&mut self, value: u64, len: usize) {
        (0..len).for_each(|index| self.byte((value >> (8 * index)) as u8));
    }

    /// Appends a LEB128 number, which must be under 2^63.
    #[inline]
    pub fn varint(&mut self, mut value: u64) {
        debug_assert!(value < 1 << 63);
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    /// Appends text behind its length.
    pub fn text(&mut self, text: &str) {
        self.varint(text.len() as u64);
        self.bytes(text.as_bytes());
    }
}

/// Writes what a [`Reader`] reads, where the length is not known beforehand.
pub trait Append {
    /// Appends a LEB128 number, which must be under 2^63.
    fn varint(&mut self, value: u64);

    /// Appends bytes behind their length.
    fn blob(&mut self, bytes: &[u8]);
}

impl Append for Vec<u8> {
    #[inline]
    fn varint(&mut self, mut value: u64) {
        debug_assert!(value < 1 << 63);
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    fn blob(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_round_trip_at_every_length() {
        for value in (0..63).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit]) {
            let mut buffer = [0; 9];
            let mut writer = Writer::new(&mut buffer);
            writer.varint(value);
            let bytes = writer.written();
            assert_eq!(bytes.len(), varint_len(value));
            assert_eq!(Reader::new(bytes).varint(), Ok(value));
            assert_eq!(Reader::new(&bytes[..bytes.len() - 1]).varint(), Err(DecodeError::Truncated));
        }
        assert_eq!(Reader::new(&[0xff; 10]).varint(), Err(DecodeError::Invalid("varint")));
    }

    #[test]
    fn zigzag_orders_by_size() {
        assert_eq!([0, -1, 1, i32::MAX, i32::MIN].map(zigzag), [0, 1, 2, u32::MAX - 1, u32::MAX]);
        assert_eq!([0, 1, 2, u32::MAX - 1, u32::MAX].map(unzigzag), [0, -1, 1, i32::MAX, i32::MIN]);
    }
}
