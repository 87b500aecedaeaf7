use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;

use crate::{BitReader, BitWriter, DecodeError};

const MAGIC: [u8; 4] = *b"twh\x01";
const MAX_CODE_LEN: u8 = 12;

/// A fixed code for bytes, trained on samples. It shrinks messages that are too short for other
/// methods, since none carries a table of its own.
pub struct Huffman {
    lens: [u8; 256],
    /// With the first bit lowest.
    codes: [u16; 256],
    /// The byte that each run of the next bits starts with.
    by_bits: Vec<u8>,
}

impl Huffman {
    /// The best table for messages like these. It can still send any byte.
    pub fn train<'a>(samples: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut counts = [1u64; 256];
        samples.into_iter().flatten().for_each(|byte| counts[usize::from(*byte)] += 1);
        // Rare bytes are counted as commoner, until no code is too long.
        let floors = std::iter::successors(Some(1), |floor| Some(floor * 2));
        let mut tables =
            floors.filter_map(|floor| Self::from_lens(code_lens(counts.map(|count| count.max(floor)))));
        tables.next().expect("equal counts give codes of 8 bits")
    }

    /// `None` unless every run of bits starts with exactly one code.
    fn from_lens(lens: [u8; 256]) -> Option<Self> {
        let mut order: Vec<u8> = (0..=u8::MAX).collect();
        order.sort_by_key(|byte| lens[usize::from(*byte)]);
        let (mut codes, mut by_bits, mut next) = ([0; 256], vec![0; 1 << MAX_CODE_LEN], 0u32);
        for byte in order {
            let len = Some(lens[usize::from(byte)]).filter(|len| (1..=MAX_CODE_LEN).contains(len))?;
            let code = (next << (32 - MAX_CODE_LEN)).reverse_bits() as u16;
            by_bits.iter_mut().skip(code.into()).step_by(1 << len).for_each(|entry| *entry = byte);
            (codes[usize::from(byte)], next) = (code, next + (1 << (MAX_CODE_LEN - len)));
        }
        (next == 1 << MAX_CODE_LEN).then_some(Self { lens, codes, by_bits })
    }

    /// The table, to ship with both sides.
    pub fn to_bytes(&self) -> Vec<u8> {
        [&MAGIC[..], &self.lens].concat()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        let lens = bytes.strip_prefix(&MAGIC).and_then(|lens| lens.try_into().ok());
        lens.and_then(Self::from_lens).ok_or(DecodeError::Invalid("Huffman table, or one of a later format"))
    }

    /// A checksum of the table, by which two sides know that they have the same.
    pub fn id(&self) -> u32 {
        crc32fast::hash(&self.lens)
    }

    /// The last byte is filled with ones. They start the longest code, which has at least 8 bits.
    pub(super) fn encode(&self, body: &[u8], out: &mut Vec<u8>) {
        let mut writer = BitWriter::new(out);
        for byte in body.iter().map(|byte| usize::from(*byte)) {
            writer.bits(self.codes[byte].into(), self.lens[byte].into());
        }
        let padding = (writer.bit_len().wrapping_neg() % 8) as u32;
        writer.bits((1 << padding) - 1, padding);
        writer.finish();
    }

    pub(super) fn decode(&self, packed: &[u8], most: usize) -> Option<Vec<u8>> {
        let (mut reader, mut body) = (BitReader::new(packed), Vec::new());
        while body.len() < most {
            let (left, byte) =
                (reader.bits_left(), self.by_bits[reader.peek() as usize % self.by_bits.len()]);
            if left < 8 && reader.peek() == (1 << left) - 1 {
                break;
            }
            reader.bits(self.lens[usize::from(byte)].into()).ok()?;
            body.push(byte);
        }
        Some(body)
    }
}

/// Joins the two lightest groups of bytes until one is left. Each join adds a bit to its members' codes.
fn code_lens(counts: [u64; 256]) -> [u8; 256] {
    let mut groups: BinaryHeap<_> =
        counts.into_iter().zip(0..).map(|(count, byte)| Reverse((count, vec![byte]))).collect();
    let mut lens = [0; 256];
    while let (Some(Reverse((a, mut members))), Some(Reverse((b, others)))) = (groups.pop(), groups.pop()) {
        members.extend(others);
        members.iter().for_each(|byte: &usize| lens[*byte] += 1);
        groups.push(Reverse((a + b, members)));
    }
    lens
}

impl fmt::Debug for Huffman {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Huffman({:08x})", self.id())
    }
}
