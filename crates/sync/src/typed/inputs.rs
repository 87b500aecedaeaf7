//! What a step is given.

use std::any::Any;
use std::fmt;
use std::ops::Index;

use tickwire_wire::{EntityId, Tick, TickRate};

use crate::log::Place;
use crate::{Frame, Note, Occupant, Seat};

/// What differs between an authoritative server and its clients.
pub(crate) trait Side {
    fn is_predicting(&self) -> bool;

    fn simulates(&self, id: EntityId) -> bool;

    /// `out` is an `Option` of the game's entity, a type that a `Simulation` does not name.
    fn seen(&self, seat: Seat, id: EntityId, out: &mut dyn Any);
}

#[cfg(feature = "authority")]
pub(crate) fn answer<E: 'static>(out: &mut dyn Any, entity: Option<E>) {
    *out.downcast_mut().unwrap_or_else(|| panic!("`as_seen_by` gives a `{}`", std::any::type_name::<E>())) =
        entity;
}

/// All that one tick is run with. Index it by a [`Seat`] for what that holds.
///
/// An input that cannot be read, which only a cheat sends, is the default on every machine. Such a command is left out.
pub struct Inputs<'a, I, C = ()> {
    pub(super) frame: &'a Frame,
    pub(super) held: &'a [I],
    pub(super) commands: &'a [(Seat, C)],
    pub(super) side: Option<&'a dyn Side>,
}

impl<I: fmt::Debug, C: fmt::Debug> fmt::Debug for Inputs<'_, I, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inputs")
            .field("held", &self.held)
            .field("commands", &self.commands)
            .finish_non_exhaustive()
    }
}

impl<I, C> Inputs<'_, I, C> {
    /// What each seat holds that is not empty.
    pub fn iter(&self) -> impl Iterator<Item = (Seat, &I)> {
        let seats = Seat::all(self.held.len()).zip(self.held);
        seats.filter(|(seat, _)| self.occupant(*seat) != Occupant::Empty)
    }

    /// Who fills a seat.
    pub fn occupant(&self, seat: Seat) -> Occupant {
        self.frame.places.get(seat.index()).map_or(Occupant::Empty, |Place { occupant, .. }| *occupant)
    }

    /// The commands that run now, in the same order everywhere.
    pub fn commands(&self) -> impl Iterator<Item = (Seat, &C)> {
        self.commands.iter().map(|(seat, command)| (*seat, command))
    }

    /// What the relay did at this tick, such as passing a seat to a bot.
    pub fn notes(&self) -> impl Iterator<Item = Note> {
        self.frame.notes()
    }

    /// Whether the game's clock stands. Take commands, and move nothing.
    pub fn is_soft_paused(&self) -> bool {
        self.frame.is_soft_paused()
    }

    /// The game's own clock, for its timers: the tick, less those that were soft paused.
    pub const fn game_tick(&self) -> Tick {
        self.frame.game_tick()
    }

    /// How much of the game's time this tick stands for.
    pub const fn rate(&self) -> TickRate {
        self.frame.rate()
    }

    /// Whether this is an authoritative server's client, which guesses at its own part. Leave out what only the server may
    /// decide, such as damage and loot.
    pub fn is_predicting(&self) -> bool {
        self.side.is_some_and(|side| side.is_predicting())
    }

    /// Whether this machine moves an entity: a client moves its own and those lent to it, and a server all that it has not lent.
    /// In lockstep and rollback every machine moves everything.
    pub fn simulates(&self, id: EntityId) -> bool {
        self.side.is_none_or(|side| side.simulates(id))
    }

    /// An entity as this player saw it on making this input, for judging a shot. With `None`, use its present state: nobody sees
    /// the past in this mode, or it did not exist then. A server does not check that this player had it in sight.
    ///
    /// # Panics
    /// If `E` is not the type of the game's entities.
    pub fn as_seen_by<E: 'static>(&self, seat: Seat, id: EntityId) -> Option<E> {
        let mut entity = None;
        self.side?.seen(seat, id, &mut entity);
        entity
    }
}

/// An empty seat holds the default. It panics for one that the match does not have.
impl<I, C> Index<Seat> for Inputs<'_, I, C> {
    type Output = I;

    #[inline]
    fn index(&self, seat: Seat) -> &I {
        &self.held[seat.index()]
    }
}
