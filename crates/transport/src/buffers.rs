//! Memory that an endpoint's connections share, so that a warm endpoint allocates nothing and an
//! idle connection holds nothing.

use std::collections::VecDeque;

use bytes::{Buf, Bytes, BytesMut};

const SMALLEST: usize = 32;
const CLASSES: usize = 7;
const LARGEST: usize = SMALLEST << (CLASSES - 1);
const MAX_SPARE_BYTES: usize = 16 << 20;

/// Spare buffers for messages that wait, in sizes that double from 32 bytes to 2 KiB.
#[derive(Debug, Default)]
pub(crate) struct Pool {
    spare: [Vec<Vec<u8>>; CLASSES],
    spare_bytes: usize,
}

impl Pool {
    fn class_of(capacity: usize) -> usize {
        (capacity / SMALLEST).ilog2() as usize
    }

    pub(crate) fn copy_of(&mut self, data: &[u8]) -> Vec<u8> {
        if data.len() > LARGEST {
            return data.to_vec();
        }
        let capacity = data.len().next_power_of_two().max(SMALLEST);
        let spare = self.spare[Self::class_of(capacity)].pop();
        self.spare_bytes -= spare.as_ref().map_or(0, Vec::capacity);
        let mut buffer = spare.unwrap_or_else(|| Vec::with_capacity(capacity));
        buffer.extend_from_slice(data);
        buffer
    }

    pub(crate) fn recycle(&mut self, mut buffer: Vec<u8>) {
        if (SMALLEST..=LARGEST).contains(&buffer.capacity()) && self.spare_bytes < MAX_SPARE_BYTES {
            buffer.clear();
            self.spare_bytes += buffer.capacity();
            self.spare[Self::class_of(buffer.capacity())].push(buffer);
        }
    }
}

const BLOCK_LEN: usize = 16 << 10;
/// Messages start on a multiple of this, so that formats such as FlatBuffers are read in place.
const ALIGNMENT: usize = 8;
const MAX_BLOCKS: usize = 256;

/// Blocks from which delivered messages are cut. A block is used again once the game has dropped them all.
#[derive(Debug, Default)]
pub(crate) struct Arena {
    /// The oldest is first, and the one being filled is last.
    blocks: VecDeque<BytesMut>,
}

impl Arena {
    pub(crate) fn copy_of(&mut self, data: &[u8]) -> Bytes {
        if !self.blocks.back_mut().is_some_and(|block| block.try_reclaim(data.len() + ALIGNMENT)) {
            let returned = self.blocks.pop_front_if(|block| block.try_reclaim(BLOCK_LEN));
            if self.blocks.len() == MAX_BLOCKS {
                self.blocks.pop_front();
            }
            self.blocks.push_back(returned.unwrap_or_else(|| BytesMut::with_capacity(BLOCK_LEN)));
        }
        let block = self.blocks.back_mut().expect("there is one by now");
        let padding = block.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        block.extend_from_slice(&[0; ALIGNMENT]);
        block.advance(padding);
        block.clear();
        block.extend_from_slice(data);
        block.split().freeze()
    }

    /// The same from a buffer of the pool. A large one is handed over as it is.
    pub(crate) fn adopt(&mut self, buffer: Vec<u8>, pool: &mut Pool) -> Bytes {
        if buffer.len() > LARGEST {
            return buffer.into();
        }
        let data = self.copy_of(&buffer);
        pool.recycle(buffer);
        data
    }
}
