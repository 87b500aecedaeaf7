//! What each viewer sees, and how that changes from one update to the next.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use tickwire_wire::EntityId;

use crate::config::{MAX_COUNT, checked};
use crate::index::{self, Search, distance_squared};
use crate::{Config, InterestError, Place};

const UNSEEN: u8 = u8::MAX;

/// What has happened to an entity in one view. Layers count from 0, the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It has come into view, in this layer.
    Enter(usize),
    /// It is still in view, and now in this layer.
    Layer(usize),
    /// It is out of range, hidden or removed.
    Leave,
}

#[derive(Clone, Copy, Debug)]
struct Entity {
    id: EntityId,
    is_always_in_range: bool,
    /// Its layer for the viewer that is being updated.
    layer: u8,
}

#[derive(Clone, Copy, Debug)]
struct Seen {
    slot: u32,
    layer: u8,
    old_layer: u8,
}

#[derive(Debug, Default)]
struct Viewer {
    place: Place,
    seen: Vec<Seen>,
}

/// Entities and viewers on a plane. `V` is whatever you call a viewer, such as a snapshot's `ViewerId`.
#[derive(Debug)]
pub struct Interest<V> {
    config: Config,
    reach: f32,
    index: Box<dyn Search>,
    slots: HashMap<EntityId, u32>,
    next_slot: u32,
    /// Both by slot.
    entities: Vec<Entity>,
    places: Vec<Option<Place>>,
    always_in_range: BTreeSet<u32>,
    /// A slot is not used again until an update has taken it out of every view.
    removed: Vec<u32>,
    free: Vec<u32>,
    viewers: BTreeMap<V, Viewer>,
    seen: Vec<Seen>,
}

impl<V: Copy + Ord> Interest<V> {
    /// An empty world, which needs no bounds.
    pub fn new(config: Config) -> Result<Self, InterestError> {
        let reach = config.reach()?;
        let (slots, entities, places, always_in_range, removed, free, viewers, seen) = Default::default();
        let index = index::new(&config);
        Ok(Self {
            config,
            reach,
            index,
            slots,
            next_slot: 0,
            entities,
            places,
            always_in_range,
            removed,
            free,
            viewers,
            seen,
        })
    }

    /// Adds an entity, or moves it.
    pub fn set(&mut self, id: EntityId, place: Place) -> Result<(), InterestError> {
        let place = checked(place)?;
        // Games mostly move their entities in the order in which they added them.
        let next = self.next_slot as usize;
        let is_next =
            self.entities.get(next).is_some_and(|entity| entity.id == id) && self.places[next].is_some();
        let known = is_next.then_some(self.next_slot).or_else(|| self.slots.get(&id).copied());
        let slot = known.map_or_else(|| self.add(id), Ok)?;
        (self.places[slot as usize], self.next_slot) = (Some(place), slot + 1);
        Ok(())
    }

    fn add(&mut self, id: EntityId) -> Result<u32, InterestError> {
        let entity = Entity { id, is_always_in_range: false, layer: UNSEEN };
        let slot = match self.free.pop() {
            Some(slot) => {
                self.entities[slot as usize] = entity;
                slot
            }
            None if self.entities.len() == MAX_COUNT => return Err(InterestError::TooMany),
            None => {
                self.entities.push(entity);
                self.places.push(None);
                self.entities.len() as u32 - 1
            }
        };
        self.slots.insert(id, slot);
        Ok(slot)
    }

    /// Removes an entity. If its id is set again before the next update, it leaves and enters.
    pub fn remove(&mut self, id: EntityId) {
        if let Some(slot) = self.slots.remove(&id) {
            self.places[slot as usize] = None;
            self.always_in_range.remove(&slot);
            self.removed.push(slot);
        }
    }

    /// Keeps an entity in every view's last layer however far away it is, unless the update's hook hides it.
    pub fn set_always_in_range(&mut self, id: EntityId, is_always: bool) -> Result<(), InterestError> {
        let slot = *self.slots.get(&id).ok_or(InterestError::NoSuchEntity)?;
        self.entities[slot as usize].is_always_in_range = is_always;
        _ = if is_always { self.always_in_range.insert(slot) } else { self.always_in_range.remove(&slot) };
        Ok(())
    }

    /// Adds a viewer, or moves it.
    pub fn set_viewer(&mut self, viewer: V, place: Place) -> Result<(), InterestError> {
        let place = checked(place)?;
        if self.viewers.len() == MAX_COUNT && !self.viewers.contains_key(&viewer) {
            return Err(InterestError::TooMany);
        }
        self.viewers.entry(viewer).or_default().place = place;
        Ok(())
    }

    /// Removes a viewer, with no changes told.
    pub fn remove_viewer(&mut self, viewer: V) {
        self.viewers.remove(&viewer);
    }

    /// Brings every view up to date. `may_see` is asked about each entity in a viewer's range, for teams and fog. `tell` is
    /// given each viewer's changes in turn, with what has left first.
    pub fn update(
        &mut self,
        mut may_see: impl FnMut(V, EntityId) -> bool,
        mut tell: impl FnMut(V, EntityId, Change),
    ) {
        let Self { config, entities, seen, .. } = self;
        let last_layer = config.layers.len() as u8 - 1;
        self.index.refresh(&self.places);
        for (&key, viewer) in &mut self.viewers {
            viewer.seen.iter().for_each(|old| entities[old.slot as usize].layer = old.layer);
            let mut consider = |slot: u32, distance_squared: f32, is_always: bool| {
                let Entity { id, is_always_in_range, layer: old_layer } = entities[slot as usize];
                let layer = config.layer(distance_squared, old_layer);
                if is_always == is_always_in_range && (is_always || layer <= last_layer) && may_see(key, id) {
                    seen.push(Seen { slot, layer: layer.min(last_layer), old_layer });
                    entities[slot as usize].layer = UNSEEN;
                }
            };
            self.index.within(viewer.place, self.reach, |point, square| consider(point.slot, square, false));
            for &slot in &self.always_in_range {
                let place = self.places[slot as usize].expect("a removed entity is taken off this list");
                consider(slot, distance_squared(place, viewer.place), true);
            }
            // What is still marked was not found again.
            for old in viewer.seen.drain(..) {
                let entity = &mut entities[old.slot as usize];
                if std::mem::replace(&mut entity.layer, UNSEEN) != UNSEEN {
                    tell(key, entity.id, Change::Leave);
                }
            }
            for new in seen.iter().filter(|new| new.layer != new.old_layer) {
                let change = if new.old_layer == UNSEEN { Change::Enter } else { Change::Layer };
                tell(key, entities[new.slot as usize].id, change(new.layer.into()));
            }
            viewer.seen.append(seen);
        }
        self.free.append(&mut self.removed);
    }

    /// What a viewer saw at the last update, each with its layer.
    pub fn seen_by(&self, viewer: V) -> impl Iterator<Item = (EntityId, usize)> {
        let seen = self.viewers.get(&viewer).into_iter().flat_map(|viewer| &viewer.seen);
        seen.map(|seen| (self.entities[seen.slot as usize].id, seen.layer.into()))
    }

    /// For the game's own logic: each entity that was within any radius of a place at the last update, with where it was.
    /// Those removed since are left out.
    pub fn near(&self, centre: Place, radius: f32, mut found: impl FnMut(EntityId, Place)) {
        if radius >= 0.0 && checked(centre).is_ok() {
            self.index.within(centre, radius, |point, _| {
                if self.places[point.slot as usize].is_some() {
                    found(self.entities[point.slot as usize].id, point.place);
                }
            });
        }
    }
}
