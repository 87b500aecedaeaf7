//! The server's entities: what the game has given, and what has been committed.

use std::collections::BTreeMap;

use tickwire_wire::{Audience, EntityId, Tick};

use crate::archive::Archive;
use crate::coding::Face;
use crate::coverage::Span;
use crate::description::Description;
use crate::thresholds::{Thresholds, Watch};
use crate::{MAX_ENTITIES, Priority, SetError, ViewerId, hash};

const AUDIENCES: usize = Audience::ALL.len();

/// Who a viewer is, as far as fields go.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Onlooker {
    pub(crate) id: ViewerId,
    pub(crate) team: Option<u32>,
}

/// All of an entity but its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Life {
    pub(crate) born: Tick,
    pub(crate) kind: u8,
    pub(crate) owner: Option<ViewerId>,
    pub(crate) team: Option<u32>,
    pub(crate) priority: Priority,
}

impl Life {
    pub(crate) fn face(&self, onlooker: Onlooker) -> Face {
        let audience = if self.owner == Some(onlooker.id) {
            Audience::Owner
        } else if self.team.is_some() && self.team == onlooker.team {
            Audience::Team
        } else {
            Audience::Everyone
        };
        Face { born: self.born, kind: self.kind, audience }
    }
}

/// Where an entity is kept. Once it is gone, another may have its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) id: EntityId,
    pub(crate) slot: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Entity {
    id: EntityId,
    pub(crate) life: Option<Life>,
    /// The commit that began its life.
    pub(crate) began: Tick,
    /// That, or a later one that changed its kind. Its past starts here.
    pub(crate) since: Tick,
    /// The last tick at which each audience saw a change.
    changed: [Tick; AUDIENCES],
    /// For each audience, once it has been needed.
    hashes: [Option<u32>; AUDIENCES],
    /// The life and the row for the next commit.
    given: (Option<Life>, Vec<i32>),
    is_staged: bool,
    /// No two lives of an id have one birth, even if they start in one tick.
    next_birth: Tick,
    watches: Vec<Watch>,
}

/// All that a viewer needs of an entity in most ticks. It is kept apart, so that a large world's stay in the cache.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pulse {
    /// The last tick at which a life in this slot began, changed or ended.
    pub(crate) relived: Tick,
    /// The last tick at which everyone saw a change.
    changed: Tick,
}

/// Rows are short and mostly differ early, so this is quicker than the library call behind `==`.
#[inline]
fn is_same(first: &[i32], second: &[i32]) -> bool {
    first.iter().eq(second)
}

#[derive(Debug)]
pub(crate) struct World {
    pub(crate) description: Description,
    thresholds: Vec<Thresholds>,
    /// All three by slot.
    entities: Vec<Entity>,
    pub(crate) pulses: Vec<Pulse>,
    pub(crate) rows: Vec<Vec<i32>>,
    archive: Archive,
    slots: BTreeMap<EntityId, u32>,
    vacant: Vec<u32>,
    /// That after the last one that was set.
    next_slot: u32,
    staged: Vec<Key>,
    /// Those that the last commit changed, in order of id, with the lives that they had before.
    pub(crate) changes: Vec<(Key, Option<Life>)>,
    pub(crate) committed: Option<Tick>,
    pub(crate) next_tick: Tick,
    row: Vec<i32>,
}

impl World {
    pub(crate) fn new(description: Description) -> Self {
        let thresholds = description
            .kinds
            .columns()
            .iter()
            .map(|columns| Thresholds::new(columns, description.horizon / 4));
        Self {
            thresholds: thresholds.collect(),
            archive: Archive::new(description.horizon),
            description,
            entities: Vec::new(),
            pulses: Vec::new(),
            rows: Vec::new(),
            slots: BTreeMap::new(),
            vacant: Vec::new(),
            next_slot: 0,
            staged: Vec::new(),
            changes: Vec::new(),
            committed: None,
            next_tick: Tick(0),
            row: Vec::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    /// The entity and its life, as committed.
    #[inline]
    pub(crate) fn get(&self, key: Key) -> Option<(&Entity, &Life)> {
        let entity = &self.entities[key.slot as usize];
        entity.life.as_ref().filter(|_| entity.id == key.id).map(|life| (entity, life))
    }

    /// The last tick at which an audience saw a living entity change.
    #[inline]
    pub(crate) fn changed(&self, slot: u32, audience: Audience) -> Tick {
        match audience {
            Audience::Everyone => self.pulses[slot as usize].changed,
            _ => self.entities[slot as usize].changed[audience as usize],
        }
    }

    /// A living entity's row at a tick from its `since` on, unless that is over a horizon ago and it has changed. What the
    /// audience does not see may be newer.
    #[inline]
    pub(crate) fn row_at(&self, slot: u32, audience: Audience, tick: Tick) -> Option<&[i32]> {
        match self.changed(slot, audience) <= tick {
            true => Some(&self.rows[slot as usize]),
            false => self.archive.get(slot, self.committed?.0 - tick.0),
        }
    }

    /// Touches the rows of these slots, now and so many ticks ago, before they are needed. The processor then waits for
    /// all of them at once, and not for each in turn. That takes short loops, and one for each pointer on the way.
    pub(crate) fn warm(&self, rows: &[(u32, [u32; 2])]) {
        let mut sum = 0;
        for &(slot, ages) in rows {
            sum ^= self.rows[slot as usize].len();
            sum ^= self.archive.start(slot, ages[0]) ^ self.archive.start(slot, ages[1]);
        }
        for &(slot, ages) in rows {
            let row = &self.rows[slot as usize];
            sum ^= (row.first().unwrap_or(&0) ^ row.last().unwrap_or(&0)) as usize;
            sum ^= (self.archive.ends(slot, ages[0]) ^ self.archive.ends(slot, ages[1])) as usize;
        }
        std::hint::black_box(sum);
    }

    /// The same for their pulses.
    #[inline]
    pub(crate) fn warm_pulses(&self, slots: impl Iterator<Item = u32>) {
        if self.is_large() {
            std::hint::black_box(slots.fold(0, |sum, slot| sum ^ self.pulses[slot as usize].changed.0));
        }
    }

    /// Whether its recent rows are too many for the processor's cache.
    pub(crate) fn is_large(&self) -> bool {
        self.len() > 1024
    }

    /// The committed entities, in order of id.
    pub(crate) fn lives(&self) -> impl Iterator<Item = (Key, &Life)> {
        self.slots.iter().map(|(&id, &slot)| Key { id, slot }).filter_map(|key| Some((key, self.get(key)?.1)))
    }

    /// An entity as the next commit will have it.
    pub(crate) fn given(&self, id: EntityId) -> Option<(Key, Life)> {
        let slot = *self.slots.get(&id)?;
        Some((Key { id, slot }, self.entities[slot as usize].given.0?))
    }

    fn stage(&mut self, key: Key) -> &mut (Option<Life>, Vec<i32>) {
        let entity = &mut self.entities[key.slot as usize];
        if !std::mem::replace(&mut entity.is_staged, true) {
            self.staged.push(key);
        }
        &mut entity.given
    }

    pub(crate) fn set(&mut self, id: EntityId, kind: u8, row: &[i32]) -> Result<(), SetError> {
        // Games mostly set their entities in the order in which they made them.
        let is_next = self
            .entities
            .get(self.next_slot as usize)
            .is_some_and(|next| next.id == id && next.given.0.is_some());
        let slot = match is_next.then_some(&self.next_slot).or_else(|| self.slots.get(&id)) {
            Some(slot) => *slot,
            None if self.slots.len() == MAX_ENTITIES => return Err(SetError::TooManyEntities),
            None => {
                let slot = self.vacant.pop().unwrap_or_else(|| {
                    self.entities.push(Entity::default());
                    self.pulses.push(Pulse::default());
                    self.rows.push(Vec::new());
                    self.entities.len() as u32 - 1
                });
                self.entities[slot as usize].id = id;
                *self.slots.entry(id).or_insert(slot)
            }
        };
        self.next_slot = slot + 1;
        let entity = &mut self.entities[slot as usize];
        let life = entity.given.0.unwrap_or_else(|| {
            let born = entity.next_birth.max(self.next_tick);
            entity.next_birth = Tick(born.0 + 1);
            Life { born, kind, owner: None, team: None, priority: Priority::default() }
        });
        if entity.given.0.is_none() || life.kind != kind || !is_same(&entity.given.1, row) {
            let given = self.stage(Key { id, slot });
            given.0 = Some(Life { kind, ..life });
            row.clone_into(&mut given.1);
        }
        Ok(())
    }

    /// Changes an entity's life, or ends it, if it has one.
    pub(crate) fn edit(
        &mut self,
        id: EntityId,
        edit: impl FnOnce(Life) -> Option<Life>,
    ) -> Result<(), SetError> {
        let (key, life) = self.given(id).ok_or(SetError::NoEntity(id))?;
        let edited = edit(life);
        if edited != Some(life) {
            self.stage(key).0 = edited;
        }
        Ok(())
    }

    pub(crate) fn commit(&mut self) -> Tick {
        let (tick, mut staged) = (self.next_tick, std::mem::take(&mut self.staged));
        self.changes.clear();
        // Most come in order, and a few after them. The stable sort sees that, and needs no heap for a small world.
        if !staged.is_sorted() {
            staged.sort();
        }
        self.archive.advance(self.committed.map_or(1, |last| tick.0 - last.0));
        staged.retain(|key| self.commit_one(*key, tick));
        (self.staged, self.committed, self.next_tick) = (staged, Some(tick), Tick(tick.0 + 1));
        tick
    }

    /// Returns whether it stays staged, since a threshold holds something back or its next birth must be remembered.
    fn commit_one(&mut self, key: Key, tick: Tick) -> bool {
        let slot = key.slot as usize;
        let (entity, pulse, kept) = (&mut self.entities[slot], &mut self.pulses[slot], &mut self.rows[slot]);
        let before = std::mem::replace(&mut entity.life, entity.given.0);
        entity.is_staged = false;
        let is_relived = before != entity.life;
        if is_relived {
            pulse.relived = tick;
        }
        let Some(life) = entity.life else {
            self.changes.extend(before.map(|_| (key, before)));
            entity.is_staged = entity.next_birth > Tick(tick.0 + 1);
            if !entity.is_staged {
                self.slots.remove(&key.id);
                self.vacant.push(key.slot);
            }
            return entity.is_staged;
        };
        let layout = &self.description.layouts[usize::from(life.kind)];
        let earlier = before.filter(|before| before.born == life.born);
        let published = earlier.filter(|earlier| earlier.kind == life.kind).map(|_| &kept[..]);
        entity.began = earlier.map_or(tick, |_| entity.began);
        entity.since = published.map_or(tick, |_| entity.since);
        let mut row = &entity.given.1;
        let thresholds = &self.thresholds[usize::from(life.kind)];
        if !thresholds.is_empty() {
            self.row.clone_from(row);
            entity.is_staged = thresholds.hold_back(&mut self.row, published, &mut entity.watches, tick);
            row = &self.row;
        }
        let has_changed = published.is_none_or(|old| !is_same(old, row));
        if has_changed {
            let sees_it =
                |audience: &Audience| published.is_none_or(|old| layout.differs(old, row, *audience));
            let widest = Audience::ALL.iter().position(sees_it).unwrap_or(Audience::Owner as usize);
            entity.changed[widest..].fill(tick);
            pulse.changed = entity.changed[Audience::Everyone as usize];
            entity.hashes = [None; _];
            published.inspect(|old| self.archive.keep(key.slot, old));
            kept.clone_from(row);
        }
        if has_changed || is_relived {
            self.changes.push((key, before));
        }
        entity.is_staged
    }

    pub(crate) fn hash_of(&mut self, Key { id, slot }: Key, onlooker: Onlooker) -> u32 {
        self.entities[slot as usize].hash((id, &self.rows[slot as usize]), onlooker, &self.description)
    }

    pub(crate) fn hash_within(&mut self, span: Span, onlooker: Onlooker) -> u32 {
        let hash = |(&id, &slot): (&EntityId, &u32)| {
            self.entities[slot as usize].hash((id, &self.rows[slot as usize]), onlooker, &self.description)
        };
        self.slots.range(span.first..=span.last).map(hash).fold(0, u32::wrapping_add)
    }
}

impl Entity {
    /// 0 unless it is the committed entity of that id.
    fn hash(&mut self, (id, row): (EntityId, &[i32]), onlooker: Onlooker, description: &Description) -> u32 {
        let Some(face) = self.life.filter(|_| self.id == id).map(|life| life.face(onlooker)) else {
            return 0;
        };
        let known = self.hashes[face.audience as usize];
        let hash = known.unwrap_or_else(|| hash::of_entity(id, face, row, &description.layouts));
        *self.hashes[face.audience as usize].insert(hash)
    }
}
