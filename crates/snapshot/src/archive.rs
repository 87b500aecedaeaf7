//! The rows that the server's entities had before their recent changes. They are kept by tick and not by
//! entity, so a commit writes to one place, and the baselines of one tick lie together in memory.

use std::collections::VecDeque;

/// So many slots share a table.
const PAGE: usize = 16;

/// What one commit replaced.
#[derive(Debug, Default)]
struct Volume {
    /// For each page of slots, where its table ends among the words, or 0.
    pages: Vec<u32>,
    /// Tables, which say where a slot's row starts or hold 0, and rows, each after its length.
    words: Vec<i32>,
}

impl Volume {
    #[inline]
    fn start(&self, slot: usize) -> usize {
        let table = self.pages.get(slot / PAGE).and_then(|end| (*end as usize).checked_sub(PAGE));
        table.map_or(0, |table| self.words[table + slot % PAGE] as u32 as usize)
    }

    #[inline]
    fn get(&self, slot: usize) -> Option<&[i32]> {
        let start = self.start(slot);
        let len = self.words[start.checked_sub(1)?];
        Some(&self.words[start..][..len as usize])
    }

    fn end(&self) -> u32 {
        self.words.len().try_into().expect("the rows of one tick are under 16 GiB")
    }
}

#[derive(Debug)]
pub(crate) struct Archive {
    /// One for each tick, from the newest.
    volumes: VecDeque<Volume>,
}

impl Archive {
    pub(crate) fn new(horizon: u64) -> Self {
        Self { volumes: (0..horizon).map(|_| Volume::default()).collect() }
    }

    /// Moves on by so many ticks.
    pub(crate) fn advance(&mut self, ticks: u64) {
        for _ in 0..ticks.min(self.volumes.len() as u64) {
            self.volumes.rotate_right(1);
            self.volumes[0].pages.clear();
            self.volumes[0].words.clear();
        }
    }

    /// Keeps the row that a slot had until the newest tick.
    #[inline]
    pub(crate) fn keep(&mut self, slot: u32, row: &[i32]) {
        let (volume, slot) = (&mut self.volumes[0], slot as usize);
        if volume.pages.len() <= slot / PAGE {
            volume.pages.resize(slot / PAGE + 1, 0);
        }
        if volume.pages[slot / PAGE] == 0 {
            volume.words.extend([0; PAGE]);
            volume.pages[slot / PAGE] = volume.end();
        }
        volume.words.push(row.len() as i32);
        let entry = volume.pages[slot / PAGE] as usize - PAGE + slot % PAGE;
        volume.words[entry] = volume.end() as i32;
        volume.words.extend_from_slice(row);
    }

    /// The two steps of [`get`](Self::get) for a row that changed in the very next tick, to bring them into the cache.
    #[inline]
    pub(crate) fn start(&self, slot: u32, age: u32) -> usize {
        self.volumes.get((age as usize).wrapping_sub(1)).map_or(0, |volume| volume.start(slot as usize))
    }

    #[inline]
    pub(crate) fn ends(&self, slot: u32, age: u32) -> i32 {
        let row =
            self.volumes.get((age as usize).wrapping_sub(1)).and_then(|volume| volume.get(slot as usize));
        row.and_then(<[i32]>::last).copied().unwrap_or(0)
    }

    /// The row that a slot had `age` ticks ago, if that is within the horizon and it has changed since.
    #[inline]
    pub(crate) fn get(&self, slot: u32, age: u64) -> Option<&[i32]> {
        let age = Some(age).filter(|age| *age <= self.volumes.len() as u64)? as usize;
        (0..age).rev().find_map(|age| self.volumes[age].get(slot as usize))
    }
}
