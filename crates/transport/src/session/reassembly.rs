use rangemap::RangeSet;

use crate::error::Violation;
use crate::packet::UNCUT_LEN;

const BYTES_PER_STRETCH: usize = 32;

/// A message that is arriving in fragments. Its memory follows the bytes that came, not the length claimed.
#[derive(Debug)]
pub(super) struct Reassembly {
    pub(super) total_len: usize,
    /// Each byte once, in the order of arrival.
    bytes: Vec<u8>,
    /// The offset and length, in the message, of each stretch of `bytes`.
    stretches: Vec<(usize, usize)>,
    covered: RangeSet<usize>,
}

impl Reassembly {
    pub(super) fn new(total_len: usize) -> Self {
        Self { total_len, bytes: Vec::new(), stretches: Vec::new(), covered: RangeSet::new() }
    }

    /// What it counts for in a window, once `more` bytes are added. The floor pays for the bookkeeping.
    pub(super) fn held(&self, more: usize) -> usize {
        (self.bytes.len() + more).max(UNCUT_LEN)
    }

    pub(super) fn is_complete(&self) -> bool {
        self.bytes.len() == self.total_len
    }

    /// How many bytes of this range have not come yet.
    pub(super) fn missing(&self, offset: usize, len: usize) -> usize {
        self.covered.gaps(&(offset..offset + len)).map(|gap| gap.len()).sum()
    }

    /// Keeps the bookkeeping within the size of the data. It is no fault of the peer's: a path that has
    /// narrowed lets only the ends of its fragments through.
    pub(super) fn is_too_scattered_for(&self, new_bytes: usize) -> bool {
        (1..BYTES_PER_STRETCH).contains(&new_bytes)
            && self.stretches.len() > 4 + self.bytes.len() / BYTES_PER_STRETCH
    }

    pub(super) fn insert(&mut self, total_len: usize, offset: usize, data: &[u8]) -> Result<(), Violation> {
        if total_len != self.total_len || data.is_empty() {
            return Err(Violation("fragments of one message disagree on its length"));
        }
        let range = offset..offset + data.len();
        for gap in self.covered.gaps(&range) {
            self.bytes.extend_from_slice(&data[gap.start - offset..gap.end - offset]);
            match self.stretches.last_mut() {
                Some((start, len)) if *start + *len == gap.start => *len += gap.len(),
                _ => self.stretches.push((gap.start, gap.len())),
            }
        }
        self.covered.insert(range);
        Ok(())
    }

    /// What has come, as offsets and bytes.
    pub(super) fn fragments(&self) -> impl ExactSizeIterator<Item = (usize, &[u8])> {
        let mut rest = &self.bytes[..];
        self.stretches
            .iter()
            .map(move |(offset, len)| (*offset, rest.split_off(..*len).expect("they add up")))
    }

    pub(super) fn finish(self) -> Vec<u8> {
        if self.stretches.len() == 1 {
            return self.bytes;
        }
        let mut message = vec![0; self.total_len];
        self.fragments().for_each(|(offset, data)| message[offset..][..data.len()].copy_from_slice(data));
        message
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_fragments_in_any_order_give_the_message() {
        let mut rng = fastrand::Rng::with_seed(1);
        let message: Vec<u8> = (0..20_000).map(|_| rng.u8(..)).collect();
        let mut reassembly = Reassembly::new(message.len());
        while !reassembly.is_complete() {
            let start = rng.usize(..21_000).saturating_sub(1000);
            let data = &message[start..message.len().min(start + rng.usize(64..1100))];
            let expected = reassembly.held(reassembly.missing(start, data.len()));
            reassembly.insert(message.len(), start, data).unwrap();
            assert_eq!(reassembly.held(0), expected);
        }
        assert_eq!(reassembly.finish(), message);
    }
}
