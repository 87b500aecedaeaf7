//! The recent past of every entity that a replica has been sent.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tickwire_wire::{EntityId, EntityRef, Tick};

use crate::Change;
use crate::coding::Face;
use crate::coverage::Span;
use crate::history::History;

/// An entity's face and row, or `None` while it does not exist.
pub(crate) type State<'a> = Option<(Face, &'a [i32])>;

#[derive(Clone, Copy, Debug)]
enum Tag {
    Gone,
    Held(Face),
    /// From before a fresh start: it is still shown, but nothing is built on it.
    Stale(Face),
}

/// The states of one entity.
#[derive(Debug, Default)]
pub(crate) struct Past(History<Tag>);

impl Past {
    pub(crate) fn at(&self, tick: Tick) -> State<'_> {
        if let (Tag::Held(face), row) = self.0.at(tick)? { Some((face, row)) } else { None }
    }

    pub(crate) fn newest(&self) -> State<'_> {
        if let (Tag::Held(face) | Tag::Stale(face), row) = self.0.newest()? {
            Some((face, row))
        } else {
            None
        }
    }

    /// The state that holds at `tick`, between the one before it and the one after, each with its first tick.
    pub(crate) fn around(&self, tick: Tick) -> [Option<(Tick, Face, &[i32])>; 3] {
        self.0.around(tick).map(|version| match version? {
            (tick, Tag::Held(face) | Tag::Stale(face), row) => Some((tick, face, row)),
            (_, Tag::Gone, _) => None,
        })
    }

    fn newest_tick(&self) -> Tick {
        self.0.newest_tick()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Timeline {
    entities: BTreeMap<EntityId, Past>,
    /// Removals, about oldest first, whose histories can go once nothing can refer to them.
    removals: VecDeque<(Tick, EntityId)>,
    /// Those of which nothing has been said since a fresh start.
    stale: BTreeSet<EntityId>,
    floor: Tick,
    pub(crate) bytes: usize,
    /// What has happened to the newest states since this was last cleared.
    pub(crate) changes: Vec<Change>,
}

impl Timeline {
    pub(crate) fn get(&self, id: EntityId) -> Option<&Past> {
        self.entities.get(&id)
    }

    pub(crate) fn within(&self, span: Span) -> impl Iterator<Item = (EntityId, &Past)> {
        self.entities.range(span.first..=span.last).map(|(id, past)| (*id, past))
    }

    /// A repeat of a tick is ignored.
    pub(crate) fn insert(&mut self, id: EntityId, tick: Tick, state: State<'_>) {
        let past = self.entities.entry(id).or_insert_with(|| {
            self.bytes += size_of::<Past>();
            Past::default()
        });
        if past.0.has_version(tick) {
            return;
        }
        if tick >= past.newest_tick() && state != past.newest() {
            let named = |state: State<'_>| state.map(|(face, _)| EntityRef { id, born: face.born });
            match (named(past.newest()), named(state)) {
                (Some(old), Some(new)) if old == new => self.changes.push(Change::Changed(new)),
                (old, new) => {
                    self.changes.extend(old.map(Change::Removed).into_iter().chain(new.map(Change::Spawned)))
                }
            }
        }
        let (tag, row) = state.map_or((Tag::Gone, &[][..]), |(face, row)| (Tag::Held(face), row));
        self.bytes -= past.0.bytes();
        past.0.insert(tick, tag, row, self.floor);
        self.bytes += past.0.bytes();
        self.stale.remove(&id);
        self.removals.extend(state.is_none().then_some((tick, id)));
    }

    /// Notes that an entity was still until `tick`, so that what follows is not blended with a state of long ago.
    pub(crate) fn hold(&mut self, id: EntityId, tick: Tick) {
        if let Some(Past(history)) = self.entities.get_mut(&id)
            && history.newest_tick() < tick
            && let Some((Tag::Held(_), _)) = history.newest()
        {
            self.bytes -= history.bytes();
            history.repeat(tick);
            self.bytes += history.bytes();
        }
    }

    /// No tick before `floor` will be asked for again.
    pub(crate) fn forget_before(&mut self, floor: Tick) {
        self.floor = floor;
        while let Some((tick, id)) = self.removals.pop_front_if(|(tick, _)| *tick < floor) {
            if self.get(id).is_some_and(|past| past.newest_tick() == tick && past.newest().is_none()) {
                self.bytes -= self.entities.remove(&id).map_or(0, |past| past.0.bytes());
            }
        }
    }

    /// Keeps only each entity's newest state, as stale, so that none blinks while it is sent again.
    pub(crate) fn start_afresh(&mut self) {
        for (id, past) in std::mem::take(self).entities {
            let (Some((face, row)), mut kept) = (past.newest(), History::default()) else { continue };
            kept.insert(Tick(0), Tag::Stale(face), row, Tick(0));
            self.bytes += kept.bytes();
            self.entities.insert(id, Past(kept));
            self.stale.insert(id);
        }
    }

    /// Removes the stale entities that are known not to exist at `tick`.
    pub(crate) fn remove_stale(&mut self, span: Span, tick: Tick, is_gone: impl Fn(EntityId) -> bool) {
        let gone: Vec<_> =
            self.stale.range(span.first..=span.last).copied().filter(|id| is_gone(*id)).collect();
        gone.into_iter().for_each(|id| self.insert(id, tick, None));
    }
}
