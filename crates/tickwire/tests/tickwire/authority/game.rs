//! Runners on a line, who throw darts.

use std::collections::BTreeMap;

use tickwire::authority::{Client, Entities, Listing, Replicated};
use tickwire::snapshot::Priority;
use tickwire::sync::{Header, Inputs, Seat, Simulation};
use tickwire::transport::PeerId;
use tickwire::wire::{DecodeError, EntityId, Tick, Wire};

pub(super) const SPEED: f32 = 6.0;
pub(super) const DARTS: u32 = 1000;
pub(super) const PET: EntityId = EntityId(500);

#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Stick {
    pub run: i8,
    pub throws: bool,
    /// For a test to tell inputs apart.
    pub serial: u32,
}

pub(crate) const RUN: Stick = Stick { run: 1, throws: false, serial: 0 };

#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Thing {
    #[wire(range = -20000..=20000, precision = 0.001, tolerance = 0.003)]
    pub x: f64,
    pub run: i8,
    #[wire(teleports)]
    pub jumps: u8,
    #[wire(seen_by = team)]
    pub plan: Option<u8>,
    #[wire(seen_by = owner)]
    pub is_held: bool,
    /// A runner's presses, or a dart's age.
    #[wire(seen_by = owner)]
    pub count: u16,
}

#[derive(Wire, Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sound {
    Throw(Seat, u16),
    Bell(Option<EntityId>),
}

#[derive(Default)]
pub(crate) struct Field {
    /// A runner's id is its seat.
    pub things: BTreeMap<EntityId, Thing>,
    seats: u32,
    pub carries: bool,
    // The rest is the server's alone.
    pub refuses_every: u16,
    pub bells: Vec<Option<EntityId>>,
    pub fogged: Option<EntityId>,
    pub pet_is_lent: bool,
    /// These ids are lent too.
    pub herd: std::ops::Range<u32>,
    pub is_blind: bool,
    pub placeless: Option<EntityId>,
    pub priority: Priority,
    /// Each input of seat 0 with its tick, and where seat 1 was for each of its throws.
    pub inputs: Vec<(Tick, Stick)>,
    pub targets: Vec<f64>,
    pub commands: Vec<u32>,
}

impl Field {
    pub(super) fn thing(&mut self, id: u32) -> &mut Thing {
        self.things.entry(EntityId(id)).or_default()
    }

    fn owner(&self, id: EntityId) -> Option<Seat> {
        Some(Seat(if id.0 >= DARTS { id.0 / DARTS - 1 } else { id.0 } as u16))
            .filter(|seat| u32::from(seat.0) < self.seats)
    }
}

pub(super) fn drawn(client: &mut Client<Field, PeerId>, id: u32) -> Option<Thing> {
    client.scene().iter().find(|drawn| drawn.id.0 == id).map(|drawn| drawn.entity)
}

impl Simulation for Field {
    type Input = Stick;
    type Command = u32;
    type Effect = Sound;

    fn start(header: &Header) -> Result<Self, DecodeError> {
        let seats = header.seats.len() as u32;
        let things = (0..seats).map(|id| (EntityId(id), Thing::default())).collect();
        Ok(Self { things, seats, carries: header.setup == b"carries", ..Self::default() })
    }

    fn step(&mut self, tick: Tick, inputs: &Inputs<Stick, u32>, sounds: &mut Vec<Sound>) {
        for (seat, metres) in inputs.commands() {
            self.thing(seat.0.into()).x += f64::from(*metres);
            self.commands.push(*metres);
        }
        for (seat, stick) in inputs.iter() {
            self.inputs.extend((seat.0 == 0 && !inputs.is_predicting()).then_some((tick, *stick)));
            let runner = self.thing(seat.0.into());
            let is_pressed = stick.throws && !std::mem::replace(&mut runner.is_held, stick.throws);
            (runner.run, runner.is_held, runner.count) =
                (stick.run, stick.throws, runner.count + u16::from(is_pressed));
            let Thing { x, count, .. } = *runner;
            if is_pressed && !count.is_multiple_of(self.refuses_every) {
                *self.thing((u32::from(seat.0) + 1) * DARTS + u32::from(count) % DARTS) =
                    Thing { x, run: 3, ..Thing::default() };
                sounds.push(Sound::Throw(seat, count));
                let target = inputs.as_seen_by(seat, EntityId(1)).or(self.things.get(&EntityId(1)).copied());
                self.targets.extend(target.map(|target| target.x));
            }
        }
        self.things.retain(|id, thing| {
            if inputs.simulates(*id) {
                thing.x +=
                    f64::from(SPEED) * f64::from(thing.run) * inputs.rate().duration_of(1000).as_secs_f64()
                        / 1000.0;
                thing.count += u16::from(id.0 >= DARTS);
            }
            id.0 < DARTS || thing.count < 30
        });
        sounds.extend(self.bells.drain(..).map(Sound::Bell));
    }
}

impl Replicated for Field {
    type Entity = Thing;

    fn publish(&self, entities: &mut Entities<Thing>) {
        for (&id, thing) in &self.things {
            let listing =
                Listing::default().priority(self.priority).team(thing.plan.map_or(9, |plan| plan % 2));
            let listing =
                if self.placeless == Some(id) { listing } else { listing.at([thing.x as f32, 0.0]) };
            let listing = if id.0 < self.seats && !self.is_blind { listing.eye() } else { listing };
            let listing = self.owner(id).map_or(listing, |seat| listing.owned_by(seat));
            entities.add(
                id,
                thing,
                if id == PET && self.pet_is_lent || self.herd.contains(&id.0) {
                    listing.lent_to(Seat(0))
                } else {
                    listing
                },
            );
        }
    }

    fn adopt(&mut self, id: EntityId, thing: Option<&Thing>) {
        _ = match thing {
            Some(thing) => self.things.insert(id, *thing),
            None => self.things.remove(&id),
        };
    }

    fn buttons(stick: &Stick) -> u64 {
        stick.throws.into()
    }

    fn subject(sound: &Sound) -> Option<EntityId> {
        match sound {
            Sound::Throw(seat, _) => Some(EntityId(seat.0.into())),
            Sound::Bell(at) => *at,
        }
    }

    fn may_see(&self, _: Seat, id: EntityId) -> bool {
        self.fogged != Some(id)
    }

    /// At 60 Hz.
    fn carry(&self, thing: &mut Thing) -> bool {
        thing.x += f64::from(SPEED) * f64::from(thing.run) / 60.0;
        self.carries
    }

    fn accept(&mut self, _: Seat, id: EntityId, thing: Option<&Thing>, ticks: u64) -> bool {
        self.things.get(&id).zip(thing).is_some_and(|(old, new)| (new.x - old.x).abs() <= 0.11 * ticks as f64)
    }
}
