//! The recent past of every entity. The publisher takes baselines from one, and so does a replica.

use std::collections::{BTreeMap, VecDeque};

use tickwire_wire::{EntityId, Tick};

use crate::coding::{Ages, Baselines};
use crate::coverage::Span;

/// An entity's values, or `None` while it does not exist.
pub(crate) type State<'a> = Option<&'a [i32]>;

#[derive(Clone, Copy, Debug)]
struct Version {
    tick: Tick,
    exists: bool,
    /// Which row of the history's values it has.
    row: u32,
}

/// The states of one entity, each of which holds until the next.
#[derive(Debug, Default)]
pub(crate) struct History {
    versions: VecDeque<Version>,
    values: Vec<i32>,
    width: usize,
    spare_rows: Vec<u32>,
}

impl History {
    fn state(&self, version: &Version) -> State<'_> {
        version.exists.then(|| &self.values[version.row as usize * self.width..][..self.width])
    }

    pub(crate) fn newest(&self) -> State<'_> {
        self.state(self.versions.back()?)
    }

    fn newest_tick(&self) -> Tick {
        self.versions.back().expect("a history is made for its first version").tick
    }

    /// How many versions start at or before `tick`. Most look-ups are for the last few ticks.
    fn count_to(&self, tick: Tick) -> usize {
        self.versions.iter().rposition(|version| version.tick <= tick).map_or(0, |place| place + 1)
    }

    pub(crate) fn at(&self, tick: Tick) -> State<'_> {
        self.state(&self.versions[self.count_to(tick).checked_sub(1)?])
    }

    /// Its states at those ages, unless it did not exist at the newer.
    pub(crate) fn baselines(&self, now: Tick, ages: Ages) -> Option<Baselines<'_>> {
        let [newer, older] = ages.ticks(now).map(|tick| self.at(tick));
        Some(Baselines::new(newer?, older, ages))
    }

    /// Adds or replaces a version, and drops those that no tick from `floor` on needs.
    fn insert(&mut self, tick: Tick, state: State<'_>, floor: Tick) {
        while self.versions.get(1).is_some_and(|next| next.tick <= floor) {
            self.spare_rows.extend(self.versions.pop_front().map(|version| version.row));
        }
        let mut place = self.count_to(tick);
        if place == 0 || self.versions[place - 1].tick != tick {
            let row = self.spare_rows.pop().unwrap_or(self.versions.len() as u32);
            self.values.resize(self.values.len().max((row as usize + 1) * self.width), 0);
            self.versions.insert(place, Version { tick, exists: false, row });
            place += 1;
        }
        let version = &mut self.versions[place - 1];
        version.exists = state.is_some();
        if let Some(values) = state {
            self.values[version.row as usize * self.width..][..self.width].copy_from_slice(values);
        }
    }

    fn bytes(&self) -> usize {
        size_of::<Self>()
            + (self.versions.len() + self.spare_rows.len()) * (size_of::<Version>() + 4 * self.width)
    }
}

#[derive(Debug)]
pub(crate) struct Timeline {
    width: usize,
    entities: BTreeMap<EntityId, History>,
    /// Removals, about oldest first, whose histories can go once nothing can refer to them.
    removals: VecDeque<(Tick, EntityId)>,
    floor: Tick,
    pub(crate) bytes: usize,
}

impl Timeline {
    pub(crate) const fn new(width: usize) -> Self {
        Self { width, entities: BTreeMap::new(), removals: VecDeque::new(), floor: Tick(0), bytes: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.entities.len()
    }

    pub(crate) fn get(&self, id: EntityId) -> Option<&History> {
        self.entities.get(&id)
    }

    pub(crate) fn within(&self, span: Span) -> impl Iterator<Item = (EntityId, &History)> {
        self.entities.range(span.first..=span.last).map(|(id, history)| (*id, history))
    }

    pub(crate) fn insert(&mut self, id: EntityId, tick: Tick, state: State<'_>) {
        let history = self.entities.entry(id).or_insert_with(|| {
            self.bytes += size_of::<History>();
            History { width: self.width, ..History::default() }
        });
        let (bytes_before, versions_before) = (history.bytes(), history.count_to(tick));
        let repeats = versions_before > 0
            && history.versions[versions_before - 1].tick == tick
            && history.at(tick).is_none();
        history.insert(tick, state, self.floor);
        self.bytes += history.bytes() - bytes_before;
        if state.is_none() && !repeats {
            self.removals.push_back((tick, id));
        }
    }

    /// No tick before `floor` will be asked for again.
    pub(crate) fn forget_before(&mut self, floor: Tick) {
        self.floor = floor;
        while let Some((tick, id)) = self.removals.pop_front_if(|(tick, _)| *tick < floor) {
            if self.get(id).is_some_and(|history| history.newest_tick() == tick && history.newest().is_none())
            {
                self.bytes -= self.entities.remove(&id).map_or(0, |history| history.bytes());
            }
        }
    }
}
