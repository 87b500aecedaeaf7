//! A range coder whose end costs under a byte, since some snapshots are only a few bytes long. A reader
//! takes zeros for what lies past the end.

use tickwire_wire::DecodeError;

const WINDOW_BITS: u32 = 56;
/// Below this, the window's top byte moves out. So a step of up to 32 bits keeps 16 of precision.
const LEAST_RANGE: u64 = 1 << (WINDOW_BITS - 8);

pub(super) struct RangeEncoder<'a> {
    out: &'a mut Vec<u8>,
    low: u64,
    range: u64,
}

impl<'a> RangeEncoder<'a> {
    pub(super) fn new(out: &'a mut Vec<u8>) -> Self {
        out.clear();
        Self { out, low: 0, range: 1 << WINDOW_BITS }
    }

    /// The most bytes that it would have if it ended now.
    pub(super) fn len(&self) -> usize {
        self.out.len() + 1
    }

    /// Narrows to `width` of `2^bits` parts, from `start`.
    #[inline]
    pub(super) fn put(&mut self, start: u32, width: u32, bits: u8) {
        let part = self.range >> bits;
        (self.low, self.range) = (self.low + part * u64::from(start), part * u64::from(width));
        self.shift(self.range.leading_zeros().saturating_sub(64 - WINDOW_BITS) / 8);
    }

    /// Moves out that many bytes. No branch depends on the data, but for a carry that runs on.
    #[inline]
    fn shift(&mut self, count: u32) {
        let mut carry = self.low >> WINDOW_BITS != 0;
        for byte in self.out.iter_mut().rev() {
            (*byte, carry) = byte.overflowing_add(carry.into());
            if !carry {
                break;
            }
        }
        let (len, top) = (self.out.len(), self.low << (64 - WINDOW_BITS));
        self.out.extend_from_slice(&top.to_be_bytes());
        self.out.truncate(len + count as usize);
        (self.low, self.range) = (top << (8 * count) >> (64 - WINDOW_BITS), self.range << (8 * count));
    }

    /// Ends on the roundest number in the range.
    pub(super) fn finish(mut self) {
        let roundest =
            Some(self.low.next_multiple_of(1 << WINDOW_BITS)).filter(|round| *round < self.low + self.range);
        self.low = roundest.unwrap_or(self.low.next_multiple_of(LEAST_RANGE));
        self.shift(1);
        self.out.pop_if(|last| *last == 0);
    }
}

pub(super) struct RangeDecoder<'a> {
    bytes: &'a [u8],
    next: usize,
    /// How far into the range the number lies.
    offset: u64,
    range: u64,
}

impl<'a> RangeDecoder<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        let mut decoder = Self { bytes, next: 0, offset: 0, range: 1 };
        (0..WINDOW_BITS / 8).for_each(|_| decoder.shift());
        decoder
    }

    #[inline]
    fn shift(&mut self) {
        self.offset = self.offset << 8 | u64::from(self.bytes.get(self.next).copied().unwrap_or(0));
        (self.range, self.next) = (self.range << 8, self.next + 1);
    }

    /// `find` is told which of `2^bits` parts the number is in, and gives the start and width that were put.
    #[inline]
    pub(super) fn take(&mut self, bits: u8, find: impl FnOnce(u32) -> (u32, u32)) -> Result<(), DecodeError> {
        let part = self.range >> bits;
        let place = Some(self.offset / part)
            .filter(|place| place >> bits == 0)
            .ok_or(DecodeError::Invalid("coding"))?;
        let (start, width) = find(place as u32);
        (self.offset, self.range) = (self.offset - part * u64::from(start), part * u64::from(width));
        while self.range < LEAST_RANGE {
            self.shift();
        }
        if self.unread() < 0 { Err(DecodeError::Truncated) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn bits(&mut self, count: u8) -> Result<u32, DecodeError> {
        let mut value = 0;
        let find = |place| {
            value = place;
            (place, 1)
        };
        self.take(count, find).map(|()| value)
    }

    /// The bytes beyond those that the writer had moved out at this point. At its end there is at most one.
    pub(super) const fn unread(&self) -> isize {
        self.bytes.len() as isize + (WINDOW_BITS / 8) as isize - self.next as isize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_steps_read_back_and_cost_under_a_byte_more_than_they_are_worth() {
        let (mut rng, mut bytes) = (fastrand::Rng::with_seed(1), Vec::new());
        for _ in 0..20_000 {
            let mut step = || {
                let bits = rng.u8(1..=31);
                // Ranges at the very top make the long carries.
                let start = if rng.bool() { (1 << bits) - 1 } else { rng.u32(..1 << bits) };
                (start, rng.u32(1..=(1 << bits) - start), bits)
            };
            let steps: Vec<_> = (0..step().2).map(|_| step()).collect();
            let mut encoder = RangeEncoder::new(&mut bytes);
            steps.iter().for_each(|&(start, width, bits)| encoder.put(start, width, bits));
            encoder.finish();
            let worth: f64 =
                steps.iter().map(|(_, width, bits)| f64::from(*bits) - f64::from(*width).log2()).sum();
            assert!(bytes.len() as f64 <= worth / 8.0 + 1.001);

            let mut decoder = RangeDecoder::new(&bytes);
            for (start, width, bits) in steps {
                let find = |place| (start..start + width).contains(&place).then_some((start, width)).unwrap();
                decoder.take(bits, find).unwrap();
            }
            assert!(decoder.unread() <= 1);
        }
    }
}
