use std::marker::PhantomData;
use std::sync::Arc;

use tickwire_wire::{
    Audience, Columns, ColumnsError, EncodeError, EntityId, EntityRef, NEWEST, Schema, Tick, TickRate, Value,
    Version, Wire,
};

use crate::coding::{Face, Model, Trainer};
use crate::composer::Composer;
use crate::courier::Courier;
use crate::description::Description;
use crate::ghost::{Ghost, Wish};
use crate::viewer::{Stage, Viewer};
use crate::world::{Life, Onlooker, World};
use crate::{Costs, Entity, MAX_ENTITIES, Priority, Untyped, View, ViewerId};

/// Why a change to an entity was not taken. The world is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetError {
    /// A value does not fit its field.
    #[error(transparent)]
    Value(#[from] EncodeError),
    /// The world has no such entity; `set` it first.
    #[error("there is no entity {0}")]
    NoEntity(EntityId),
    /// Its lists and texts hold over [`Columns::MAX_LISTED`] numbers.
    #[error("an entity's lists and texts hold at most {} numbers or bytes", Columns::MAX_LISTED)]
    TooLarge,
    /// The world has [`MAX_ENTITIES`].
    #[error("a world has at most {MAX_ENTITIES} entities")]
    TooManyEntities,
}

/// The server's side: the world, its recent past, and what each viewer holds of it.
///
/// In each tick, `set` and [`remove`](Self::remove) what has changed, [`commit`](Self::commit), then
/// [`publish`](Self::publish) to each viewer. An entity that does not change costs no bytes, and next to no time.
///
/// `T` is the type of the entities. If it is an enum, each variant is a kind of entity.
#[derive(Debug)]
pub struct Publisher<T = Untyped> {
    pub(crate) stage: Stage,
    /// Each place has had so many viewers before.
    viewers: Vec<(u32, Option<Viewer>)>,
    vacant: Vec<u32>,
    prior: Arc<Model>,
    bytes: Vec<u8>,
    row: Vec<i32>,
    entities: PhantomData<fn(&T)>,
}

impl<T: Wire> Publisher<T> {
    /// An empty world, whose first commit is tick 0.
    pub fn new(rate: TickRate) -> Result<Self, ColumnsError> {
        Self::in_version(NEWEST, rate)
    }

    /// The same, as an older version of the game's protocol has it. Keep a publisher for each version in play.
    pub fn in_version(version: Version, rate: TickRate) -> Result<Self, ColumnsError> {
        Description::new(T::schema(version), version, rate).map(Self::of)
    }

    /// Creates or changes an entity, as of the next commit. Setting the state that it has is no change.
    pub fn set(&mut self, id: EntityId, state: &T) -> Result<(), SetError> {
        self.bytes.clear();
        state.encode(self.stage.world.description.version, &mut self.bytes)?;
        self.set_from_bytes(id)
    }

    /// An entity that still exists, as it was committed at a tick of the last two seconds, if it existed then.
    pub fn state_at(&self, id: EntityId, tick: Tick) -> Option<T> {
        let world = &self.stage.world;
        let key = world.given(id)?.0;
        let (_, life) = world.get(key).filter(|(entity, _)| entity.since <= tick)?;
        let face = Face { born: life.born, kind: life.kind, audience: Audience::Owner };
        Entity::new(id, (face, world.row_at(key.slot, face.audience, tick)?), tick, &world.description)
            .state()
            .ok()
    }
}

impl Publisher<Untyped> {
    /// An empty world whose entities have a schema that is known only at run time.
    pub fn untyped(schema: Schema, rate: TickRate) -> Result<Self, ColumnsError> {
        Description::new(schema, NEWEST, rate).map(Self::of)
    }

    /// Creates or changes an entity, as of the next commit.
    pub fn set_value(&mut self, id: EntityId, value: &Value) -> Result<(), SetError> {
        self.bytes.clear();
        self.stage.world.description.schema.encode(value, &mut self.bytes)?;
        self.set_from_bytes(id)
    }

    /// The same by a number for each column, in a world of one kind with no lists.
    pub fn set_row(&mut self, id: EntityId, row: &[i32]) -> Result<(), SetError> {
        let fields = match self.kinds() {
            [kind] if kind.lists().is_empty() && kind.fields().len() == row.len() => kind.fields(),
            _ => {
                return Err(EncodeError::new(format_args!(
                    "the world is not one table of {} columns",
                    row.len()
                ))
                .into());
            }
        };
        if let Some((field, value)) =
            fields.iter().zip(row).find(|(field, value)| !field.range().contains(value))
        {
            return Err(EncodeError::new(format_args!("{value} is outside {:?}", field.range()))
                .within(field.name())
                .into());
        }
        self.stage.world.set(id, 0, row)
    }
}

impl<T> Publisher<T> {
    fn of(description: Description) -> Self {
        let prior = Arc::new(description.prior());
        let trainer = Trainer::new(prior.clone(), &description.layouts, description.horizon);
        let (world, composer) = (World::new(description), Composer::default());
        Self {
            stage: Stage {
                world,
                trainer,
                composer,
                scratch: Vec::new(),
                costs: None,
                fresh_starts: 0,
                tells_idle_ticks: false,
            },
            viewers: Vec::new(),
            vacant: Vec::new(),
            prior,
            bytes: Vec::new(),
            row: Vec::new(),
            entities: PhantomData,
        }
    }

    /// Makes the next commit `tick`, unless it would be later anyway.
    ///
    /// # Panics
    /// If `tick` is 2^61 or more.
    #[must_use]
    pub fn starting_at(mut self, tick: Tick) -> Self {
        assert!(tick.0 < 1 << 61, "a world starts before tick 2^61");
        self.stage.world.next_tick = self.stage.world.next_tick.max(tick);
        self
    }

    /// Has [`publish`](Self::publish) write a message even for a tick in which nothing has changed.
    #[must_use]
    pub fn tell_idle_ticks(mut self) -> Self {
        self.stage.tells_idle_ticks = true;
        self
    }

    /// The bytes from which a client makes its [`Replica`](crate::Replica). They must arrive before any message.
    pub fn description(&self) -> Vec<u8> {
        self.stage.world.description.encode()
    }

    /// The columns of each kind of entity.
    pub fn kinds(&self) -> &[Columns] {
        self.stage.world.description.kinds.columns()
    }

    fn set_from_bytes(&mut self, id: EntityId) -> Result<(), SetError> {
        let kinds = &self.stage.world.description.kinds;
        let unlike = |_| EncodeError::new("the type does not write what its schema says");
        let kind = kinds.split(&self.bytes, &mut self.row).map_err(unlike)?;
        let columns = &kinds.columns()[kind];
        if self.row.len() > columns.fields().len() + columns.lists().len() + Columns::MAX_LISTED {
            return Err(SetError::TooLarge);
        }
        self.stage.world.set(id, kind as u8, &self.row)
    }

    /// Removes an entity, as of the next commit. If its id is set again, that is a new entity.
    pub fn remove(&mut self, id: EntityId) {
        _ = self.stage.world.edit(id, |_| None);
    }

    /// A name for an entity, to put in a field or a message. [`Replica::resolve`](crate::Replica::resolve) finds it.
    pub fn reference(&self, id: EntityId) -> Option<EntityRef> {
        self.stage.world.given(id).map(|(_, life)| EntityRef { id, born: life.born })
    }

    /// Says who owns an entity, as of the next commit. Its owner sees all its fields, and has half its budget kept for such.
    pub fn set_owner(&mut self, id: EntityId, owner: Option<ViewerId>) -> Result<(), SetError> {
        self.stage.world.edit(id, |life| Some(Life { owner, ..life }))
    }

    /// Says which team sees an entity's `seen_by = team` fields, as of the next commit.
    pub fn set_team(&mut self, id: EntityId, team: Option<u32>) -> Result<(), SetError> {
        self.stage.world.edit(id, |life| Some(Life { team, ..life }))
    }

    /// Says how much an entity matters, as of the next commit, to viewers that it has not been [shown](Self::show) to.
    pub fn set_priority(&mut self, id: EntityId, priority: Priority) -> Result<(), SetError> {
        self.stage.world.edit(id, |life| Some(Life { priority, ..life }))
    }

    /// Ends a tick, and returns its number.
    pub fn commit(&mut self) -> Tick {
        // A viewer that is not being published to must not pile up what has come and gone.
        let (horizon, last) = (self.stage.world.description.horizon, self.stage.world.committed);
        if let Some(last) = last.filter(|last| last.0.is_multiple_of(horizon)) {
            let viewers = self.viewers.iter_mut().flat_map(|(_, viewer)| viewer);
            viewers
                .filter(|viewer| viewer.ghost.tick < Some(last.back(horizon / 2)))
                .for_each(|viewer| viewer.catch_up(&mut self.stage, last));
        }
        let Stage { world, trainer, composer, scratch, .. } = &mut self.stage;
        let tick = world.commit();
        for viewer in self.viewers.iter_mut().flat_map(|(_, viewer)| viewer) {
            viewer.ghost.notice(world.changes.iter().copied(), scratch);
        }
        composer.selection.cache.clear();
        trainer.end_tick(&world.description.layouts);
        tick
    }

    /// Adds a client that holds nothing yet.
    pub fn add_viewer(&mut self, view: View) -> ViewerId {
        let place = self.vacant.pop().unwrap_or_else(|| {
            self.viewers.push((0, None));
            self.viewers.len() as u32 - 1
        });
        let (generation, viewer) = &mut self.viewers[place as usize];
        let (id, models) = (ViewerId { place, generation: *generation }, Courier::new(self.prior.clone()));
        let ghost =
            Ghost::new(Onlooker { id, team: None }, view, models, &self.stage.world, &mut self.stage.scratch);
        *viewer = Some(Viewer::new(ghost));
        id
    }

    fn viewer(&mut self, id: ViewerId) -> Option<(&mut Viewer, &mut Stage)> {
        let (_, viewer) =
            self.viewers.get_mut(id.place as usize).filter(|(generation, _)| *generation == id.generation)?;
        Some((viewer.as_mut()?, &mut self.stage))
    }

    /// Forgets a client. Calls that name it then do nothing.
    pub fn remove_viewer(&mut self, viewer: ViewerId) {
        if self.viewer(viewer).is_some() {
            self.viewers[viewer.place as usize] = (viewer.generation.wrapping_add(1), None);
            self.vacant.push(viewer.place);
        }
    }

    /// Puts a viewer in a team, from the next tick that it is sent.
    pub fn join_team(&mut self, viewer: ViewerId, team: Option<u32>) {
        self.viewer(viewer).into_iter().for_each(|(viewer, _)| viewer.ghost.requests.team = team);
    }

    /// Has a viewer see an entity with this priority, from the next tick that it is sent until the entity is removed.
    pub fn show(&mut self, viewer: ViewerId, id: EntityId, priority: Priority) -> Result<(), SetError> {
        self.wish(viewer, id, Some(priority))
    }

    /// Keeps an entity from a viewer in the same way. To a replica that holds it, it is removed.
    pub fn hide(&mut self, viewer: ViewerId, id: EntityId) -> Result<(), SetError> {
        self.wish(viewer, id, None)
    }

    fn wish(&mut self, viewer: ViewerId, id: EntityId, shown: Option<Priority>) -> Result<(), SetError> {
        let (key, Life { born, .. }) = self.stage.world.given(id).ok_or(SetError::NoEntity(id))?;
        let is_committed = self.stage.world.get(key).is_some_and(|(_, life)| life.born == born);
        let wish =
            Wish { key, born, shown, ripe: if is_committed { Tick(0) } else { self.stage.world.next_tick } };
        self.viewer(viewer).into_iter().for_each(|(viewer, _)| viewer.ghost.requests.wishes.push(wish));
        Ok(())
    }

    /// Writes a viewer the last committed tick, in messages of at most `message_len` bytes, and `budget` in all.
    ///
    /// What does not fit waits its turn by [`Priority`]. The most urgent of the viewer's own entities is sent whatever
    /// the limits, unless the budget is 0. So that any entity can pass, so is the most urgent of the rest, and later
    /// ticks make up for it. [Idle ticks](Self::tell_idle_ticks) share short messages, and now and then a few more
    /// carry a better model.
    ///
    /// `send` returns a number that grows with each message, such as the transport's id for it, or `None` if it could
    /// not take the message.
    pub fn publish(
        &mut self,
        viewer: ViewerId,
        budget: usize,
        message_len: usize,
        mut send: impl FnMut(&[u8]) -> Option<u64>,
    ) {
        if let (Some(tick), Some((viewer, stage))) = (self.stage.world.committed, self.viewer(viewer)) {
            viewer.publish(stage, tick, budget, message_len, &mut send);
        }
    }

    /// Notes that the message with this number has reached the viewer's replica. Losses need no call.
    pub fn confirm(&mut self, viewer: ViewerId, number: u64) {
        if let Some((viewer, Stage { world, .. })) = self.viewer(viewer) {
            viewer.confirm(number, world.committed.unwrap_or_default().back(world.description.horizon));
        }
    }

    /// Takes what [`Replica::poll_complaint`](crate::Replica::poll_complaint) gave, and has the viewer sent all
    /// afresh from its next tick. One that keeps complaining gets that twice a second at most.
    pub fn handle_complaint(&mut self, viewer: ViewerId, complaint: &[u8]) {
        self.viewer(viewer)
            .into_iter()
            .for_each(|(viewer, stage)| viewer.ghost.complain(complaint, &stage.world));
    }

    /// How often a complaint has had a viewer sent all afresh. More than 0 means that something is at fault.
    pub const fn fresh_starts(&self) -> u64 {
        self.stage.fresh_starts
    }

    /// Whether the viewer has confirmed a message that told all of the last committed tick.
    pub fn is_current(&self, viewer: ViewerId) -> bool {
        let known = self.viewers.get(viewer.place as usize).and_then(|(_, viewer)| viewer.as_ref());
        let ghost = known.map(|it| &it.ghost).filter(|ghost| ghost.onlooker.id == viewer);
        ghost.zip(self.stage.world.committed).is_some_and(|(ghost, tick)| ghost.whole.reach(tick)[0])
    }

    /// Starts to count where the bytes go, from zero. It makes publishing slower.
    pub fn count_costs(&mut self) {
        self.stage.costs = Some(Costs::of(self.kinds()));
    }

    /// What has been counted since [`count_costs`](Self::count_costs).
    pub const fn costs(&self) -> Option<&Costs> {
        self.stage.costs.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_viewer_keeps_nothing_of_what_has_passed_through_its_view() {
        let mut world = Publisher::<u8>::new("30".parse().unwrap()).unwrap();
        let viewer = world.add_viewer(View::Shown);
        for number in 0..100 {
            world.set(EntityId(number), &0).unwrap();
            world.show(viewer, EntityId(number), Priority::default()).unwrap();
            number.checked_sub(5).inspect(|old| world.hide(viewer, EntityId(*old)).unwrap());
            world.commit();
            world.publish(viewer, 1000, 1000, |message| (message[0] != 0xff).then_some(number.into()));
            world.confirm(viewer, number.into());
        }
        assert_eq!(world.viewer(viewer).unwrap().0.ghost.tracks.len(), 6);
    }
}
