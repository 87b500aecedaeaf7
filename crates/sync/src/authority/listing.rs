//! How a game tells its entities.

use std::fmt;

use tickwire_interest::Place;
use tickwire_snapshot::Priority;
use tickwire_wire::EntityId;

use super::Replicated;
use crate::Seat;

/// All that is said of an entity besides its state. By default it is nobody's, and everyone sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Listing {
    pub(super) owner: Option<Seat>,
    pub(super) borrower: Option<Seat>,
    pub(super) team: Option<u8>,
    pub(super) place: Option<Place>,
    pub(super) is_eye: bool,
    pub(super) priority: Priority,
}

impl Listing {
    /// That player predicts it, always sees it, and is sent its `seen_by = owner` fields.
    pub const fn owned_by(self, seat: Seat) -> Self {
        Self { owner: Some(seat), ..self }
    }

    /// That player's machine simulates it and the server [checks](Replicated::accept) the result, for as long as the player is there.
    pub const fn lent_to(self, seat: Seat) -> Self {
        Self { borrower: Some(seat), ..self }
    }

    /// The seats of this [team](crate::SeatSetup::team) are sent its `seen_by = team` fields.
    pub const fn team(self, team: u8) -> Self {
        Self { team: Some(team), ..self }
    }

    /// Where it is, for a server with a [`Sight`](super::Sight). One with no place is in range of everyone.
    pub const fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    /// Its owner sees from its place, and goes on seeing from there once it is gone. Until a player has had such an entity, they
    /// see only their own and those with no place. Of several, the lowest id counts.
    pub const fn eye(self) -> Self {
        Self { is_eye: true, ..self }
    }

    /// How much it matters when bytes are short. In another's sight, its layer's priority counts instead.
    pub const fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }
}

/// Takes the entities that a game [publishes](Replicated::publish).
pub struct Entities<'a, E>(&'a mut dyn FnMut(EntityId, &E, Listing));

impl<E> Entities<'_, E> {
    /// Lists one. Its id must be the same on every machine: make that of a predicted spawn from its seat and a count of presses.
    #[inline]
    pub fn add(&mut self, id: EntityId, entity: &E, listing: Listing) {
        (self.0)(id, entity, listing);
    }
}

impl<E> fmt::Debug for Entities<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Entities")
    }
}

pub(super) fn list<G: Replicated>(world: &G, mut each: impl FnMut(EntityId, &G::Entity, Listing)) {
    world.publish(&mut Entities(&mut each));
}
