use tickwire_wire::{EntityId, Tick};

/// The ids from `first` to `last`, both included, for all of which one message vouches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) first: EntityId,
    pub(crate) last: EntityId,
}

impl Span {
    pub(crate) const ALL: Self = Self { first: EntityId(0), last: EntityId(u32::MAX) };
}

/// The most stretches kept. A full-sized world takes far fewer packets than this.
pub(crate) const MAX_STRETCHES: usize = 1 << 16;

/// For every id, the two newest ticks at which a message has vouched for it.
#[derive(Debug)]
pub(crate) struct Coverage {
    /// Each stretch starts at its id and runs to the next. The first starts at 0.
    stretches: Vec<(EntityId, [Option<Tick>; 2])>,
}

impl Coverage {
    pub(crate) fn new() -> Self {
        Self { stretches: vec![(EntityId(0), [None; 2])] }
    }

    pub(crate) fn len(&self) -> usize {
        self.stretches.len()
    }

    fn place_of(&self, id: EntityId) -> usize {
        self.stretches.partition_point(|(start, _)| *start <= id) - 1
    }

    /// The newer is first.
    pub(crate) fn get(&self, id: EntityId) -> [Option<Tick>; 2] {
        self.stretches[self.place_of(id)].1
    }

    /// The tick at or after which every id is vouched for.
    pub(crate) fn oldest(&self) -> Option<Tick> {
        self.stretches.iter().map(|(_, [tick, _])| *tick).min().flatten()
    }

    /// Makes a stretch start at `id`, and returns its place.
    fn split_at(&mut self, id: EntityId) -> usize {
        let place = self.place_of(id);
        if self.stretches[place].0 == id {
            return place;
        }
        self.stretches.insert(place + 1, (id, self.stretches[place].1));
        place + 1
    }

    pub(crate) fn raise(&mut self, span: Span, to: Tick) {
        let start = self.split_at(span.first);
        let end =
            span.last.0.checked_add(1).map_or(self.stretches.len(), |next| self.split_at(EntityId(next)));
        for (_, [newer, older]) in
            self.stretches[start..end].iter_mut().filter(|(_, [newer, _])| *newer != Some(to))
        {
            (*newer, *older) = ((*newer).max(Some(to)), (*older).max((*newer).min(Some(to))));
        }
        self.stretches.dedup_by_key(|(_, ticks)| *ticks);
    }
}
