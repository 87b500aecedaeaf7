use crate::DecodeError;

/// Appends bits to a byte vector, lowest bit first, a word at a time.
#[derive(Debug)]
#[must_use = "call `finish` to write the last bits"]
pub struct BitWriter<'a> {
    bytes: &'a mut Vec<u8>,
    word: u64,
    filled: u32,
}

impl<'a> BitWriter<'a> {
    /// A writer that appends to `bytes`.
    pub const fn new(bytes: &'a mut Vec<u8>) -> Self {
        Self { bytes, word: 0, filled: 0 }
    }

    /// The length that the vector has so far, in bits.
    #[inline]
    pub fn bit_len(&self) -> usize {
        self.bytes.len() * 8 + self.filled as usize
    }

    /// Appends `value` in `count` bits, at most 32. It must fit them.
    #[inline]
    pub fn bits(&mut self, value: u32, count: u32) {
        debug_assert!(count <= 32 && u64::from(value) >> count == 0);
        self.word |= u64::from(value) << self.filled;
        self.filled += count;
        if self.filled >= 32 {
            self.bytes.extend_from_slice(&(self.word as u32).to_le_bytes());
            self.word >>= 32;
            self.filled -= 32;
        }
    }

    /// Appends one bit.
    #[inline]
    pub fn bit(&mut self, bit: bool) {
        self.bits(bit.into(), 1);
    }

    /// Appends a number in an Exp-Golomb code: 0 takes one bit, 1 and 2 take three, 3 to 6 take five.
    #[inline]
    pub fn varint(&mut self, value: u32) {
        let value = u64::from(value) + 1;
        let zeros = value.ilog2();
        self.bits(0, zeros);
        self.bit(true);
        self.bits((value - (1 << zeros)) as u32, zeros);
    }

    /// Writes the last bits, and pads their byte with zeros.
    #[inline]
    pub fn finish(self) {
        let len = self.bit_len().div_ceil(8);
        self.bytes.extend_from_slice(&(self.word as u32).to_le_bytes());
        self.bytes.truncate(len);
    }
}

/// Reads what a [`BitWriter`] wrote.
#[derive(Clone, Debug)]
pub struct BitReader<'a> {
    /// Those that are not in the window yet.
    bytes: &'a [u8],
    /// The next `filled` bits, and zeros above them.
    window: u64,
    filled: u32,
}

impl<'a> BitReader<'a> {
    /// A reader at the first bit of `bytes`.
    pub const fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, window: 0, filled: 0 }
    }

    /// The bits that have not been read.
    pub const fn bits_left(&self) -> usize {
        self.bytes.len() * 8 + self.filled as usize
    }

    /// At least the next 32 bits, with zeros past the end.
    #[inline]
    pub(crate) fn peek(&mut self) -> u64 {
        if self.filled < 32 {
            let (word, taken) = match self.bytes.first_chunk() {
                Some(word) => (u32::from_le_bytes(*word), 4),
                None => (
                    self.bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)),
                    self.bytes.len(),
                ),
            };
            self.window |= u64::from(word) << self.filled;
            (self.bytes, self.filled) = (&self.bytes[taken..], self.filled + 8 * taken as u32);
        }
        self.window
    }

    /// The next `count` bits, at most 32.
    #[inline]
    pub fn bits(&mut self, count: u32) -> Result<u32, DecodeError> {
        debug_assert!(count <= 32);
        if count > self.filled {
            self.peek();
            if count > self.filled {
                return Err(DecodeError::Truncated);
            }
        }
        let value = self.window & ((1 << count) - 1);
        (self.window, self.filled) = (self.window >> count, self.filled - count);
        Ok(value as u32)
    }

    /// The next bit.
    #[inline]
    pub fn bit(&mut self) -> Result<bool, DecodeError> {
        Ok(self.bits(1)? == 1)
    }

    /// A number from [`BitWriter::varint`].
    #[inline]
    pub fn varint(&mut self) -> Result<u32, DecodeError> {
        const TOO_LARGE: DecodeError = DecodeError::Invalid("varint");
        let zeros = self.peek().trailing_zeros().min(32);
        self.bits(zeros)?;
        if !self.bit()? {
            return Err(TOO_LARGE);
        }
        u32::try_from((1u64 << zeros) + u64::from(self.bits(zeros)?) - 1).map_err(|_| TOO_LARGE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_mix_of_widths_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let items: Vec<(u32, u32)> = (0..rng.usize(..40))
                .map(|_| (rng.u64(..), rng.u32(..=32)))
                .map(|(value, count)| ((value & ((1 << count) - 1)) as u32, count))
                .chain([(u32::MAX, 32)])
                .collect();
            let mut bytes = Vec::new();
            let mut writer = BitWriter::new(&mut bytes);
            for &(value, count) in &items {
                writer.bits(value, count);

                writer.varint(value);
            }
            writer.finish();
            let mut reader = BitReader::new(&bytes);
            for &(value, count) in &items {
                assert_eq!((reader.bits(count), reader.varint()), (Ok(value), Ok(value)));
            }
            assert_eq!(reader.bits(8), Err(DecodeError::Truncated));
        }
    }

    #[test]
    fn a_varint_past_32_bits_is_refused() {
        assert_eq!(BitReader::new(&[0; 16]).varint(), Err(DecodeError::Invalid("varint")));
        assert_eq!(
            BitReader::new(&[0, 0, 0, 0, 3, 0, 0, 0, 0]).varint(),
            Err(DecodeError::Invalid("varint"))
        );
    }
}
