use std::ops::RangeInclusive;

use tickwire_wire::{Columns, ColumnsError, DecodeError, EntityId, Tick, TickRate};

use crate::coding::{Decoder, Entry, Layout, PATCH};
use crate::courier::Shelf;
use crate::coverage::{Coverage, MAX_STRETCHES, Span};
use crate::description::{Description, FORMAT_VERSION};
use crate::timeline::{History, Timeline};

const MAX_BYTES: usize = 1 << 30;

/// Why a description or a message was refused. The replica is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplicaError {
    /// The stream is of a format that this release does not know.
    #[error("the stream has format version {0}, and this release reads version {FORMAT_VERSION}")]
    Version(u8),
    /// The description's schema is not valid.
    #[error(transparent)]
    Columns(#[from] ColumnsError),
    /// The bytes are damaged.
    #[error("the snapshot cannot be read: {0}")]
    Decode(#[from] DecodeError),
    /// A message was confirmed to the publisher that this replica never applied.
    #[error("entity {0} is sent as a difference from a state that this replica never had")]
    MissingBaseline(EntityId),
    /// The world and its recent past are over 1 GiB, or in over 65,536 pieces.
    #[error("the world is larger than a replica holds")]
    TooLarge,
}

/// An entity as a replica knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entity<'a> {
    /// Its id.
    pub id: EntityId,
    /// One value for each field of the schema.
    pub values: &'a [i32],
    /// A tick at which these were the server's values.
    pub exact_at: Tick,
}

/// What one message has vouched for.
#[derive(Clone, Copy, Debug)]
pub struct Update<'a> {
    tick: Tick,
    span: Span,
    timeline: &'a Timeline,
}

impl<'a> Update<'a> {
    /// The message's tick. One that was overtaken on the way is older than the newest.
    pub const fn tick(&self) -> Tick {
        self.tick
    }

    /// The ids that it speaks of. One in this range that is not among the entities did not exist then.
    pub const fn ids(&self) -> RangeInclusive<EntityId> {
        self.span.first..=self.span.last
    }

    /// Each entity whose state at that tick is now known, changed or not, in order of id.
    pub fn entities(&self) -> impl Iterator<Item = Entity<'a>> + use<'a> {
        let tick = self.tick;
        let entities = self.timeline.within(self.span);
        entities
            .filter_map(move |(id, history)| Some(Entity { id, values: history.at(tick)?, exact_at: tick }))
    }
}

/// A client's copy of a [`Publisher`](crate::Publisher)'s world.
#[derive(Debug)]
pub struct Replica {
    description: Description,
    layout: Layout,
    shelf: Shelf,
    horizon: u64,
    timeline: Timeline,
    coverage: Coverage,
    newest: Tick,
    /// A message is read whole before any of it counts.
    entries: Vec<(EntityId, Entry)>,
    values: Vec<i32>,
}

impl Replica {
    /// An empty copy of the world that gave this [description](crate::Publisher::description).
    pub fn new(description: &[u8]) -> Result<Self, ReplicaError> {
        let description = Description::decode(description)?;
        Ok(Self {
            layout: Layout::new(&description.schema),
            shelf: Shelf::new(description.schema.fields().len()),
            horizon: description.horizon(),
            timeline: Timeline::new(description.schema.fields().len()),
            description,
            coverage: Coverage::new(),
            newest: Tick(0),
            entries: Vec::new(),
            values: Vec::new(),
        })
    }

    /// The fields of the entities.
    pub const fn schema(&self) -> &Columns {
        &self.description.schema
    }

    /// The publisher's tick rate.
    pub const fn tick_rate(&self) -> TickRate {
        self.description.rate
    }

    /// Applies a message. Every one that arrives must be applied, in any order, since the publisher builds
    /// on it. Returns `None` for one that carries a model, or is from before
    /// [`oldest_open_tick`](Self::oldest_open_tick).
    pub fn apply(&mut self, message: &[u8]) -> Result<Option<Update<'_>>, ReplicaError> {
        if message.first() == Some(&PATCH) {
            return Ok(self.shelf.receive(message).map(|()| None)?);
        }
        let decoder = Decoder::new(message, self.newest, self.description.short_tick_bits())?;
        let tick = decoder.tick;
        if tick < self.oldest_open_tick() {
            return Ok(None);
        }
        if self.timeline.bytes > MAX_BYTES || self.coverage.len() > MAX_STRETCHES {
            return Err(ReplicaError::TooLarge);
        }
        self.entries.clear();
        self.values.clear();
        let model = &self.shelf.models[decoder.model_slot as usize];
        let span = decoder.read(model, |id, entry, values| {
            self.entries.push((id, entry));
            let baselines = match entry {
                Entry::Removed => return Ok(()),
                Entry::Full => None,
                Entry::Delta(ages)
                    if ages.newer == 0 || u64::from(ages.newer + ages.gap) > self.horizon.min(tick.0) =>
                {
                    return Err(DecodeError::Invalid("baseline age").into());
                }
                Entry::Delta(ages) => {
                    let held = self.timeline.get(id).and_then(|history| history.baselines(tick, ages));
                    Some(held.ok_or(ReplicaError::MissingBaseline(id))?)
                }
            };
            values.read(&self.layout, baselines.as_ref(), &mut self.values).map_err(ReplicaError::from)
        })?;

        // The oldest message that is still taken may name a baseline as far back again.
        self.newest = self.newest.max(tick);
        self.timeline.forget_before(self.newest.back(2 * self.horizon));
        let (mut values, width) = (&self.values[..], self.description.schema.fields().len());
        for &(id, entry) in &self.entries {
            self.timeline.insert(
                id,
                tick,
                if entry == Entry::Removed { None } else { values.split_off(..width) },
            );
        }
        self.coverage.raise(span, tick);
        Ok(Some(Update { tick, span, timeline: &self.timeline }))
    }

    /// The oldest tick of which a late message can still tell: two seconds before the newest.
    pub const fn oldest_open_tick(&self) -> Tick {
        self.newest.back(self.horizon)
    }

    /// The tick at or after which every entity is exact, once all of the world has come.
    pub fn exact_tick(&self) -> Option<Tick> {
        self.coverage.oldest()
    }

    /// An entity's newest known state, with the last tick at which that is known to be exact.
    pub fn get(&self, id: EntityId) -> Option<Entity<'_>> {
        self.entity(id, self.timeline.get(id)?)
    }

    /// The same for every entity, in order of id.
    pub fn entities(&self) -> impl Iterator<Item = Entity<'_>> {
        self.timeline.within(Span::ALL).filter_map(|(id, history)| self.entity(id, history))
    }

    fn entity<'a>(&self, id: EntityId, history: &'a History) -> Option<Entity<'a>> {
        Some(Entity { id, values: history.newest()?, exact_at: self.coverage.get(id)[0]? })
    }
}
