//! All that the arena adds to run on a server.

use tickwire::authority::{Entities, Listing, Replicated};
use tickwire::exact::Vec2;
use tickwire::sync::Seat;
use tickwire::wire::{EntityId, Wire};

use crate::{Action, Arena, BOLTS, Body, Bolt, Flight, HEROES, Hero, Pad, shooter_of};

const SCORE: EntityId = EntityId(BOLTS.start - 1);

/// An entity. The id of a hero or a minion is its number as a unit.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Thing {
    Hero(Hero),
    Minion(Body),
    Bolt(Bolt),
    Score([u16; 2]),
}

impl Thing {
    /// That of a hero or a minion.
    pub const fn body(&self) -> Option<&Body> {
        if let Self::Hero(Hero { body, .. }) | Self::Minion(body) = self { Some(body) } else { None }
    }
}

impl Arena {
    /// Every entity, in order of id.
    pub fn things(&self) -> impl Iterator<Item = (EntityId, Thing)> {
        let units = self
            .heroes
            .iter()
            .copied()
            .map(Thing::Hero)
            .chain(self.minions.iter().copied().map(Thing::Minion));
        let bolts = self.bolts.iter().map(|flight| (flight.id, Thing::Bolt(flight.bolt)));
        (0..).map(EntityId).zip(units).chain([(SCORE, Thing::Score(self.score))]).chain(bolts)
    }

    pub(crate) fn set_bolt(&mut self, id: EntityId, bolt: Option<Bolt>) {
        self.bolts.retain(|flight| flight.id != id);
        let place = self.bolts.partition_point(|flight| flight.id < id);
        bolt.inspect(|&bolt| self.bolts.insert(place, Flight { id, bolt }));
    }
}

impl Replicated for Arena {
    type Entity = Thing;

    fn publish(&self, entities: &mut Entities<Thing>) {
        for (id, thing) in self.things() {
            let at = |place: Vec2| Listing::default().at(place.to_f64().map(|part| part as f32));
            let listing = match thing {
                Thing::Hero(hero) => at(hero.body.place).owned_by(Seat(id.0 as u16)).eye(),
                Thing::Minion(body) => at(body.place),
                Thing::Bolt(bolt) => at(bolt.place).owned_by(shooter_of(id)),
                Thing::Score(_) => Listing::default(),
            };
            entities.add(id, &thing, listing);
        }
    }

    fn adopt(&mut self, id: EntityId, thing: Option<&Thing>) {
        let unit = id.0 as usize;
        match thing.copied() {
            Some(Thing::Hero(hero)) if unit < HEROES => self.heroes[unit] = hero,
            Some(Thing::Minion(body)) if unit < self.units() => *self.body_mut(unit) = body,
            Some(Thing::Bolt(bolt)) if BOLTS.contains(&id.0) => self.set_bolt(id, Some(bolt)),
            Some(Thing::Score(score)) => self.score = score,
            // It is out of sight, so no shot may be predicted to hit it where it was.
            None if unit < self.units() => self.body_mut(unit).action = Action::Down,
            _ => self.set_bolt(id, None),
        }
    }

    fn buttons(pad: &Pad) -> u64 {
        pad.buttons.into()
    }

    fn carry(&self, thing: &mut Thing) -> bool {
        match thing {
            Thing::Hero(Hero { body, .. }) | Thing::Minion(body) => body.walk(),
            Thing::Bolt(bolt) => bolt.place += bolt.stride,
            Thing::Score(_) => {}
        }
        true
    }
}
