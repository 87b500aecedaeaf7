use std::marker::PhantomData;

use tickwire_wire::{
    Columns, ColumnsError, DecodeError, EntityId, EntityRef, Schema, Shaped, Tick, TickRate,
};

use crate::coding::{Ages, Baselines, Decoder, Entry, Face, HASH_BITS, Header, Next, PATCH, Stamp};
use crate::courier::Shelf;
use crate::coverage::{Coverage, MAX_STRETCHES, Span};
use crate::description::{Description, FORMAT_VERSION};
use crate::timeline::{Past, Timeline};
use crate::update::Message;
use crate::{Entity, Sample, Untyped, Update};

const MAX_BYTES: usize = 1 << 30;
/// So many old ticks in a row are no stragglers: they mean that the replica has lost track of the server's time.
const MAX_IGNORED: u64 = 12;

/// Why a description or a message was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplicaError {
    /// The stream is of a format that this release does not know.
    #[error("the stream has format version {0}, and this release reads version {FORMAT_VERSION}")]
    Version(u8),
    /// The description's schema is not valid.
    #[error(transparent)]
    Columns(#[from] ColumnsError),
    /// The server's entities are not of the client's type, in this way among others.
    #[error("the server's entities are of another type; from its to ours, {0}")]
    OtherType(String),
    /// The bytes are damaged.
    #[error("the snapshot cannot be read: {0}")]
    Decode(#[from] DecodeError),
    /// A message was confirmed to the publisher that this replica never applied.
    #[error("the snapshot builds on one that this replica never had")]
    MissingBaseline,
    /// The world and its recent past are over 1 GiB.
    #[error("the world is larger than a replica holds")]
    TooLarge,
}

/// Why a reference names no entity that the replica holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unresolved {
    /// Nothing has been heard of its id from that tick or later. Ask again after the next update.
    #[error("the entity has not arrived yet")]
    NotYet,
    /// It is out of view, or has been removed.
    #[error("the entity is out of view or gone")]
    Absent,
}

/// A client's copy of a [`Publisher`](crate::Publisher)'s world.
#[derive(Debug)]
pub struct Replica<T = Untyped> {
    description: Description,
    shelf: Shelf,
    timeline: Timeline,
    coverage: Coverage,
    /// The last fresh start, and the first tick that came of it.
    era: Option<(u32, Tick)>,
    newest: Tick,
    /// A message is read whole before any of it counts. Each entry has where its row ends.
    entries: Vec<(EntityId, Entry, usize)>,
    values: Vec<i32>,
    /// How many ever later ticks in a row have seemed too old, and the last.
    ignored: (u64, Tick),
    is_sound: bool,
    owes_complaint: bool,
    faults: u64,
    state: PhantomData<fn() -> T>,
}

impl<T: Shaped> Replica<T> {
    /// An empty copy of the world that gave this [description](crate::Publisher::description).
    pub fn new(description: &[u8]) -> Result<Self, ReplicaError> {
        let replica = Self::of(Description::decode(description)?);
        T::shape(replica.description.version).map_or(Ok(()), |own| replica.check(&own)).map(|()| replica)
    }
}

impl Replica<Untyped> {
    /// The same, for a client that has no type for the entities.
    pub fn untyped(description: &[u8]) -> Result<Self, ReplicaError> {
        Description::decode(description).map(Self::of)
    }
}

impl<T> Replica<T> {
    fn of(description: Description) -> Self {
        Self {
            shelf: Shelf::new(description.prior()),
            description,
            timeline: Timeline::default(),
            coverage: Coverage::new(),
            era: None,
            newest: Tick(0),
            entries: Vec::new(),
            values: Vec::new(),
            ignored: (0, Tick(0)),
            is_sound: true,
            owes_complaint: false,
            faults: 0,
            state: PhantomData,
        }
    }

    /// The type of the entities.
    pub const fn schema(&self) -> &Schema {
        &self.description.schema
    }

    /// Fails unless the server's entities have this form.
    pub fn check(&self, schema: &Schema) -> Result<(), ReplicaError> {
        let differences = self.schema().differences(schema);
        let first = differences.first().and_then(|words| words.split("; ").next());
        first.map_or(Ok(()), |words| Err(ReplicaError::OtherType(words.into())))
    }

    /// The columns of each kind of entity.
    pub fn kinds(&self) -> &[Columns] {
        self.description.kinds.columns()
    }

    /// The publisher's tick rate.
    pub const fn tick_rate(&self) -> TickRate {
        self.description.rate
    }

    /// Applies a message. Every one that arrives must be applied, in any order, since the publisher builds
    /// on it. Returns `None` for one that carries a model, or is from before [`oldest_open_tick`](Self::oldest_open_tick).
    ///
    /// After an error the entities are as they were. Go on, and send the [complaint](Self::poll_complaint).
    pub fn apply(&mut self, message: &[u8]) -> Result<Option<Update<'_, T>>, ReplicaError> {
        let read = self.read(message);
        read.iter().flatten().for_each(|&(header, span, _)| self.store(header, span));
        let Self { description, timeline, entries, .. } = self;
        let checked = read.map(|read| {
            let (header, span, hash) = read?;
            let update = Update {
                message: Message { header, span, entries },
                timeline,
                description,
                state: PhantomData,
            };
            Some((hash.is_none_or(|hash| hash == update.hash() % (1 << HASH_BITS)), update))
        });
        if matches!(checked, Err(_) | Ok(Some((false, _)))) {
            self.faults += u64::from(std::mem::take(&mut self.is_sound));
        }
        self.owes_complaint = !self.is_sound;
        checked.map(|checked| checked.map(|(_, update)| update))
    }

    /// What to send the server for [`handle_complaint`](crate::Publisher::handle_complaint), on any channel.
    /// There is one after each message from a fault until the fresh start.
    pub fn poll_complaint(&mut self) -> Option<Vec<u8>> {
        std::mem::take(&mut self.owes_complaint)
            .then(|| self.era.iter().flat_map(|(era, _)| era.to_le_bytes()).collect())
    }

    /// How often it has needed a fresh start, since a message could not be read or the server's hash was not its own.
    pub const fn faults(&self) -> u64 {
        self.faults
    }

    fn starts_afresh(&self, header: Header) -> Option<u32> {
        let Stamp::Whole { era } = header.stamp else { return None };
        self.era.is_none_or(|(known, _)| era > known).then_some(era)
    }

    /// Fills `entries` and `values`, and returns the rest of a snapshot that counts.
    fn read(&mut self, message: &[u8]) -> Result<Option<(Header, Span, Option<u32>)>, ReplicaError> {
        if message.first() == Some(&PATCH) {
            return Ok(self.shelf.receive(message).map(|()| None)?);
        }
        // A server sends a short tick only within a horizon of one that has arrived here.
        let latest = Tick(self.newest.0 + 2 * self.description.horizon);
        let mut decoder = Decoder::new(message, latest, self.description.short_tick_bits())?;
        let (tick, is_fresh) = (decoder.header.tick, self.starts_afresh(decoder.header).is_some());
        if !is_fresh {
            let (era, first_tick) = self.era.ok_or(ReplicaError::MissingBaseline)?;
            let is_of_era = if let Stamp::Whole { era: given } = decoder.header.stamp {
                given == era
            } else {
                tick >= first_tick
            };
            if !is_of_era || tick < self.oldest_open_tick() {
                self.ignored = (self.ignored.0 + u64::from(tick > self.ignored.1), self.ignored.1.max(tick));
                return if self.ignored.0 < MAX_IGNORED {
                    Ok(None)
                } else {
                    Err(ReplicaError::MissingBaseline)
                };
            } else if self.timeline.bytes > MAX_BYTES || self.coverage.len() > MAX_STRETCHES {
                return Err(ReplicaError::TooLarge);
            }
        }
        let (model, layouts) =
            (self.shelf.model(decoder.header.model_slot, is_fresh), &self.description.layouts);
        self.entries.clear();
        self.values.clear();
        decoder.open(model)?;
        if u64::from(decoder.header.quiet) > self.description.horizon {
            return Err(DecodeError::Invalid("quiet ticks").into());
        }
        loop {
            let (id, mut entry) = match decoder.next(model, layouts.len())? {
                Next::Entry(id, entry) => (id, entry),
                Next::End(span) => return Ok(Some((decoder.header, span, decoder.finish()?))),
            };
            let found = match entry {
                Entry::Delta(ages) => {
                    let reach = self.description.horizon.min(tick.0);
                    let is_valid = !is_fresh && ages.newer > 0 && u64::from(ages.newer + ages.gap) <= reach;
                    let past = self.timeline.get(id).filter(|_| is_valid);
                    let held = past.and_then(|past| baselines(past, tick, ages));
                    Some(held.ok_or(ReplicaError::MissingBaseline)?)
                }
                Entry::Full(face) => Some((face, None)),
                _ => None,
            };
            if let Some((face, baselines)) = found {
                let layout = &layouts[usize::from(face.kind)];
                layout.read(
                    baselines.as_ref(),
                    face.audience,
                    model,
                    &mut decoder.coder,
                    &mut self.values,
                )?;
                entry = Entry::Full(face);
            }
            self.entries.push((id, entry, self.values.len()));
        }
    }

    fn store(&mut self, header: Header, span: Span) {
        let (tick, horizon) = (header.tick, self.description.horizon);
        if let Some(era) = self.starts_afresh(header) {
            self.timeline.start_afresh();
            self.shelf.start_afresh(era);
            (self.era, self.newest, self.coverage, self.is_sound) =
                (Some((era, tick)), tick, Coverage::new(), true);
        }
        // The oldest message that is still taken may name a baseline as far back again.
        (self.newest, self.ignored) = (self.newest.max(tick), (0, Tick(0)));
        self.timeline.forget_before(self.newest.back(2 * horizon));
        self.timeline.changes.clear();
        let mut start = 0;
        for &(id, entry, end) in &self.entries {
            let state = match (entry, &self.values[std::mem::replace(&mut start, end)..end]) {
                (Entry::Full(face), row) => Some((face, row)),
                (Entry::Removed, _) => None,
                _ => continue,
            };
            self.coverage
                .get(id)
                .filter(|still| *still < tick)
                .inspect(|still| self.timeline.hold(id, *still));
            self.timeline.insert(id, tick, state);
        }
        let message = Message { header, span, entries: &self.entries };
        self.timeline.remove_stale(span, tick, |id| message.covers(id));
        let all_but = !header.is_partial;
        let named = self.entries.iter().filter(|(_, entry, _)| (*entry == Entry::Deferred) == all_but);
        self.coverage.raise(span, named.map(|(id, ..)| *id), all_but, tick);
    }

    /// The oldest tick of which a late message can still tell: two seconds before the newest.
    pub const fn oldest_open_tick(&self) -> Tick {
        self.newest.back(self.description.horizon)
    }

    /// The tick at or after which every entity is exact, once all of the world has been vouched for.
    pub fn exact_tick(&self) -> Option<Tick> {
        self.coverage.oldest()
    }

    /// An entity's newest known state, with the last tick at which that is known to be exact.
    pub fn get(&self, id: EntityId) -> Option<Entity<'_, T>> {
        self.entity(id, self.timeline.get(id)?)
    }

    /// The same for every entity, in order of id.
    pub fn entities(&self) -> impl Iterator<Item = Entity<'_, T>> {
        self.timeline.within(Span::ALL).filter_map(|(id, past)| self.entity(id, past))
    }

    /// The last tick for which a message has vouched for this id: for its entity's state, or that it has none in view.
    #[doc(hidden)]
    pub fn vouched_at(&self, id: EntityId) -> Option<Tick> {
        self.coverage.get(id)
    }

    /// An entity at a moment of the last two seconds or after them, in ticks, if it was in view then.
    pub fn sample(&self, id: EntityId, moment: f64) -> Option<Sample<'_, T>> {
        let [before, held, after] = self.timeline.get(id)?.around(Tick(moment as u64));
        let entity = |(tick, face, row)| Entity::new(id, (face, row), tick, &self.description);
        let (held, is_newest) = (entity(held?), after.is_none());
        let alike =
            |other: &Entity<'_, T>| (other.reference(), other.kind()) == (held.reference(), held.kind());
        let is_still = is_newest && self.coverage.get(id) > Some(held.exact_at) && self.get(id).is_some();
        let other = after.or(before.filter(|_| !is_still)).map(entity).filter(alike);
        Some(Sample { ticks: moment - held.exact_at.0 as f64, is_guess: is_newest && !is_still, held, other })
    }

    /// The same for every entity, in order of id.
    pub fn samples(&self, moment: f64) -> impl Iterator<Item = Sample<'_, T>> {
        self.timeline.within(Span::ALL).filter_map(move |(id, _)| self.sample(id, moment))
    }

    /// The entity that a field or a message names, and never another that has its id. `at` is the tick of that
    /// message, or at which that field is exact.
    pub fn resolve(&self, reference: EntityRef, at: Tick) -> Result<Entity<'_, T>, Unresolved> {
        let id = reference.id;
        let cause = if self.coverage.get(id) < Some(at) { Unresolved::NotYet } else { Unresolved::Absent };
        self.get(id).filter(|entity| entity.reference() == reference).ok_or(cause)
    }

    fn entity<'a>(&'a self, id: EntityId, past: &'a Past) -> Option<Entity<'a, T>> {
        let exact_at = self.coverage.get(id).unwrap_or_default();
        Some(Entity::new(id, past.newest()?, exact_at, &self.description))
    }
}

fn baselines(past: &Past, tick: Tick, ages: Ages) -> Option<(Face, Option<Baselines<'_>>)> {
    let [newer, older] = ages.ticks(tick).map(|tick| past.at(tick));
    let ((face, newer), (older_face, older)) = newer.zip(older)?;
    (face == older_face).then(|| (face, Some(Baselines::new([newer, older], ages))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Publisher, View};

    #[test]
    fn a_replica_that_holds_over_a_gibibyte_takes_no_more() {
        let outcomes = [1 << 30, (1 << 30) + 1].map(|bytes| {
            let mut world = Publisher::<u8>::new("60".parse().unwrap()).unwrap();
            let mut replica = Replica::<u8>::new(&world.description()).unwrap();
            let (viewer, mut error) = (world.add_viewer(View::All), None);
            for number in 0..2 {
                world.set(EntityId(0), &number).unwrap();
                world.commit();
                world.publish(viewer, usize::MAX, 1000, |message| {
                    error = replica.apply(message).err();
                    Some(number.into())
                });
                world.confirm(viewer, number.into());
                replica.timeline.bytes = bytes;
            }
            error
        });
        assert_eq!(outcomes, [None, Some(ReplicaError::TooLarge)]);
    }
}
