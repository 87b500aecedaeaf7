//! The nodes that wait, in order of their estimated totals. Those never fall, and seldom rise by much, so most wait unsorted in a
//! ring of narrow buckets. Only the lowest bucket and the few beyond the ring are in a heap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

const BUCKETS: usize = 256;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Link {
    total: u64,
    node: u32,
    next: u32,
}

#[derive(Debug)]
pub(super) struct Frontier {
    /// The total of the last that was taken, and those that have the same. On open ground most do, and the newest is nearest the goal.
    total: u64,
    ties: Vec<u32>,
    heap: BinaryHeap<Reverse<u128>>,
    /// The last bucket to have gone into the heap, and a bit for each after it that is not empty.
    bucket: u64,
    bucket_bits: u32,
    filled: [u64; BUCKETS / 64],
    heads: [u32; BUCKETS],
    links: Vec<Link>,
    free: u32,
}

/// One number, which is compared with no branch.
#[inline]
const fn key(total: u64, node: u32) -> Reverse<u128> {
    Reverse((total as u128) << 64 | node as u128)
}

impl Default for Frontier {
    fn default() -> Self {
        let (ties, heap, links) = Default::default();
        Self {
            total: 0,
            ties,
            heap,
            bucket: 0,
            bucket_bits: 0,
            filled: [0; _],
            heads: [NONE; _],
            links,
            free: NONE,
        }
    }
}

impl Frontier {
    /// A bucket is to span 2 to this power.
    pub(super) fn clear(&mut self, bucket_bits: u32) {
        self.bucket_bits = bucket_bits;
        self.ties.clear();
        self.heap.clear();
        self.links.clear();
        (self.total, self.bucket, self.filled, self.heads, self.free) = (0, 0, [0; _], [NONE; _], NONE);
    }

    #[inline]
    pub(super) fn push(&mut self, total: u64, node: u32) {
        if total == self.total {
            self.ties.push(node);
        } else if (1..BUCKETS as u64).contains(&(total >> self.bucket_bits).wrapping_sub(self.bucket)) {
            let bucket = (total >> self.bucket_bits) as usize % BUCKETS;
            let (link, place) = (Link { total, node, next: self.heads[bucket] }, self.free);
            self.heads[bucket] = if let Some(free) = self.links.get_mut(place as usize) {
                self.free = std::mem::replace(free, link).next;
                place
            } else {
                self.links.push(link);
                self.links.len() as u32 - 1
            };
            self.filled[bucket / 64] |= 1 << (bucket % 64);
        } else {
            self.heap.push(key(total, node));
        }
    }

    /// It may give one that no longer waits, but drops most of those unsorted.
    #[inline]
    pub(super) fn pop(&mut self, is_waiting: impl Fn(u32) -> bool) -> Option<u32> {
        if let Some(node) = self.ties.pop() {
            return Some(node);
        }
        loop {
            let lowest = self.heap.peek().map(|Reverse(key)| (key >> 64) as u64 >> self.bucket_bits);
            if lowest == Some(self.bucket) {
                let Reverse(key) = self.heap.pop()?;
                self.total = (key >> 64) as u64;
                return Some(key as u32);
            }
            self.bucket = lowest.into_iter().chain(self.next_filled()).min()?;
            let bucket = self.bucket as usize % BUCKETS;
            let mut place = std::mem::replace(&mut self.heads[bucket], NONE);
            self.filled[bucket / 64] &= !(1 << (bucket % 64));
            while let Some(link) = self.links.get_mut(place as usize) {
                if is_waiting(link.node) {
                    self.heap.push(key(link.total, link.node));
                }
                place = std::mem::replace(&mut link.next, std::mem::replace(&mut self.free, place));
            }
        }
    }

    fn next_filled(&self) -> Option<u64> {
        let mut bucket = self.bucket;
        while bucket < self.bucket + BUCKETS as u64 {
            match self.filled[bucket as usize % BUCKETS / 64] >> (bucket % 64) {
                0 => bucket += 64 - bucket % 64,
                bits => return Some(bucket + u64::from(bits.trailing_zeros())),
            }
        }
        None
    }
}
