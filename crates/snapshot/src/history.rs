//! The recent past of one entity, as a replica has been told it.

use tickwire_wire::Tick;

#[derive(Clone, Copy, Debug)]
struct Version<T> {
    tick: Tick,
    tag: T,
    start: u32,
    len: u32,
}

/// Rows, each with a tag, and each of which holds until the next.
#[derive(Debug)]
pub(crate) struct History<T> {
    versions: Vec<Version<T>>,
    values: Vec<i32>,
}

impl<T> Default for History<T> {
    fn default() -> Self {
        Self { versions: Vec::new(), values: Vec::new() }
    }
}

impl<T: Copy> History<T> {
    #[inline]
    fn open(&self, version: &Version<T>) -> (T, &[i32]) {
        (version.tag, &self.values[version.start as usize..][..version.len as usize])
    }

    pub(crate) fn newest(&self) -> Option<(T, &[i32])> {
        self.versions.last().map(|version| self.open(version))
    }

    pub(crate) fn newest_tick(&self) -> Tick {
        self.versions.last().map_or(Tick(0), |version| version.tick)
    }

    /// How many versions start at or before `tick`. There is at most one for each tick after it.
    #[inline]
    fn count_to(&self, tick: Tick) -> usize {
        let later = self.newest_tick().back(tick.0).0.min(self.versions.len() as u64) as usize;
        let (earlier, last) = self.versions.split_at(self.versions.len() - later);
        match last.first() {
            Some(version) if version.tick <= tick => {
                earlier.len() + last.partition_point(|version| version.tick <= tick)
            }
            _ => earlier.len(),
        }
    }

    #[inline]
    pub(crate) fn at(&self, tick: Tick) -> Option<(T, &[i32])> {
        Some(self.open(&self.versions[self.count_to(tick).checked_sub(1)?]))
    }

    /// The version that holds at `tick`, between the one before it and the one after.
    pub(crate) fn around(&self, tick: Tick) -> [Option<(Tick, T, &[i32])>; 3] {
        let count = self.count_to(tick);
        [count.checked_sub(2), count.checked_sub(1), Some(count)].map(|place| {
            let version = self.versions.get(place?)?;
            Some((version.tick, version.tag, self.open(version).1))
        })
    }

    pub(crate) fn has_version(&self, tick: Tick) -> bool {
        self.versions[..self.count_to(tick)].last().is_some_and(|version| version.tick == tick)
    }

    /// Adds a version at a tick that has none. No tick before `floor` will be asked for again.
    pub(crate) fn insert(&mut self, tick: Tick, tag: T, row: &[i32], floor: Tick) {
        // A third goes at once, so that each row is moved only twice.
        let spent = self.versions.len() / 3;
        if spent > 0 && self.versions.len().is_multiple_of(4) && self.versions[spent].tick <= floor {
            self.versions.drain(..spent);
            let unused = self.versions.iter().map(|version| version.start).min().unwrap_or(0);
            self.values.drain(..unused as usize);
            self.versions.iter_mut().for_each(|version| version.start -= unused);
        }
        let version = Version { tick, tag, start: self.values.len() as u32, len: row.len() as u32 };
        self.versions.insert(self.count_to(tick), version);
        self.values.extend_from_slice(row);
    }

    /// Adds the newest version again, at a later tick.
    pub(crate) fn repeat(&mut self, tick: Tick) {
        self.versions.extend(self.versions.last().map(|newest| Version { tick, ..*newest }));
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.versions[..]) + size_of_val(&self.values[..])
    }
}
