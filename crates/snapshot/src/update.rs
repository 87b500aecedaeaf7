//! What a client reads from its replica.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use tickwire_wire::{Audience, DecodeError, Decoder, EntityId, EntityRef, Shaped, Tick, Value};

use crate::coding::{Entry, Face, Header};
use crate::coverage::Span;
use crate::description::Description;
use crate::timeline::Timeline;
use crate::{Untyped, hash};

/// An entity as a replica knows it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Entity<'a, T = Untyped> {
    /// Its id.
    pub id: EntityId,
    /// A number for each column of its kind.
    pub values: &'a [i32],
    /// A tick at which these were the server's values, or 0 after a fault until it has come again.
    pub exact_at: Tick,
    face: Face,
    row: &'a [i32],
    pub(crate) description: &'a Description,
    state: PhantomData<fn() -> T>,
}

impl<'a, T> Entity<'a, T> {
    pub(crate) fn new(
        id: EntityId,
        (face, row): (Face, &'a [i32]),
        exact_at: Tick,
        description: &'a Description,
    ) -> Self {
        let values = &row[..description.kinds.columns()[usize::from(face.kind)].fields().len()];
        Self { id, values, exact_at, face, row, description, state: PhantomData }
    }

    /// What names it, and no other that has had its id.
    pub const fn reference(&self) -> EntityRef {
        EntityRef { id: self.id, born: self.face.born }
    }

    /// Which of the replica's [kinds](crate::Replica::kinds) it is.
    pub const fn kind(&self) -> usize {
        self.face.kind as usize
    }

    /// Which of its fields this client sees. The rest read as `None`, empty, or the value nearest to 0.
    pub const fn audience(&self) -> Audience {
        self.face.audience
    }

    /// Its state, for a client that has no type for it.
    pub fn value(&self) -> Result<Value, DecodeError> {
        self.decode(|bytes| self.description.schema.decode(bytes))
    }

    fn decode<V>(&self, decode: impl FnOnce(&[u8]) -> Result<V, DecodeError>) -> Result<V, DecodeError> {
        thread_local!(static BYTES: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
        let mut bytes = BYTES.take();
        let decoded =
            self.description.kinds.join(self.kind(), self.row, &mut bytes).and_then(|()| decode(&bytes));
        bytes.clear();
        BYTES.set(bytes);
        decoded
    }
}

impl<T: Shaped> Entity<'_, T> {
    /// Its state. It fails only if the server has sent what the type cannot hold.
    pub fn state(&self) -> Result<T, DecodeError> {
        self.decode(|bytes| {
            Decoder::run(self.description.version, bytes, |decoder| {
                T::read_as(&self.description.schema, decoder)
            })
        })
    }
}

/// What a message has done to the newest known state. Each is told once, however often it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// It has been created, or has come into view.
    Spawned(EntityRef),
    /// Its state is another.
    Changed(EntityRef),
    /// It has been removed, or has left the view.
    Removed(EntityRef),
}

/// A message, once it has been read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message<'a> {
    pub(crate) header: Header,
    pub(crate) span: Span,
    pub(crate) entries: &'a [(EntityId, Entry, usize)],
}

impl Message<'_> {
    pub(crate) fn covers(&self, id: EntityId) -> bool {
        match self.entries.binary_search_by_key(&id, |(id, ..)| *id) {
            Ok(place) => self.entries[place].1 != Entry::Deferred,
            Err(_) => !self.header.is_partial && (self.span.first..=self.span.last).contains(&id),
        }
    }
}

/// What one message has vouched for.
#[derive(Debug)]
pub struct Update<'a, T = Untyped> {
    pub(crate) message: Message<'a>,
    pub(crate) timeline: &'a Timeline,
    pub(crate) description: &'a Description,
    pub(crate) state: PhantomData<fn() -> T>,
}

impl<'a, T> Update<'a, T> {
    /// The message's tick. One that was overtaken on the way is older than the newest.
    pub const fn tick(&self) -> Tick {
        self.message.header.tick
    }

    /// That tick, and any before it for which nothing was sent because the same held.
    pub const fn ticks(&self) -> RangeInclusive<Tick> {
        self.tick().back(self.message.header.quiet as u64)..=self.tick()
    }

    /// Whether it vouches for this id. If so, and it is not among the entities, none was in view then.
    pub fn covers(&self, id: EntityId) -> bool {
        self.message.covers(id)
    }

    /// Each entity whose state at that tick is now known, changed or not, in order of id.
    pub fn entities(&self) -> impl Iterator<Item = Entity<'a, T>> + use<'a, T> {
        let (message, description, tick) = (self.message, self.description, self.tick());
        let covered = self.timeline.within(message.span).filter(move |(id, _)| message.covers(*id));
        covered.filter_map(move |(id, past)| Some(Entity::new(id, past.at(tick)?, tick, description)))
    }

    /// What is new, for a game that keeps objects of its own.
    pub fn changes(&self) -> &'a [Change] {
        &self.timeline.changes
    }

    pub(crate) fn hash(&self) -> u32 {
        let part = |entity: Entity<'_, T>| {
            hash::of_entity(entity.id, entity.face, entity.row, &self.description.layouts)
        };
        self.entities().map(part).fold(0, u32::wrapping_add)
    }
}
