//! A shooter for up to 128, at 128 Hz: run, jump, look and fire, with three hitboxes each, in a level whose walls stop shots.
//!
//! Its world is an ECS and its numbers are floats, so it is neither saved whole nor the same on every machine. It needs
//! neither to run on a server. `soldier.rs` is all that the network knows of it.

mod bot;
mod components;
mod soldier;

use std::sync::LazyLock;

use glam::Vec3;
use hecs::{Entity, World};
use tickwire::sync::{Build, Header, Inputs, Seat, Simulation};
use tickwire::wire::{DecodeError, EntityId, Tick, TickRate, Wire};
use tickwire::world::solid::Solid;

pub use self::bot::Bot;
pub use self::components::{Controls, Look, Motion, Part, Vitals};
pub use self::soldier::Soldier;

const HERTZ: u16 = 128;
const MAX_PLAYERS: usize = 128;

static LEVEL: LazyLock<Solid> =
    LazyLock::new(|| Solid::new(&include_str!("../level.obj").parse().expect("every test reads it")));

/// Change the number whenever the step changes, so that old clients are told apart.
pub fn build() -> Build {
    Build::new("shooter 2", &[])
}

/// A match of each against all.
pub fn header(players: usize) -> Header {
    Header::new(build(), 0, TickRate::hertz(HERTZ), players)
}

/// The whole world.
pub struct Shooter {
    /// Each soldier has a [`Seat`], a [`Motion`], a [`Look`] and [`Vitals`].
    pub world: World,
    soldiers: Vec<Option<Entity>>,
}

/// A shot that met a soldier.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Hit {
    pub by: Seat,
    pub victim: Seat,
    pub part: Part,
}

impl Simulation for Shooter {
    type Input = Controls;
    type Command = ();
    type Effect = Hit;

    fn start(header: &Header) -> Result<Self, DecodeError> {
        if header.seats.len() > MAX_PLAYERS {
            return Err(DecodeError::Invalid("number of seats: the shooter has up to 128"));
        }
        let mut world = World::new();
        let spawn = |seat| Some(world.spawn((seat, Motion::at_spawn(seat), Look::default(), Vitals::FRESH)));
        let soldiers = (0..header.seats.len() as u16).map(Seat).map(spawn).collect();
        Ok(Self { world, soldiers })
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<Controls>, hits: &mut Vec<Hit>) {
        for (seat, controls) in inputs.iter() {
            let Some(soldier) = self.soldiers[seat.index()] else { continue };
            let query = self.world.query_one_mut::<(&mut Motion, &mut Look, &mut Vitals)>(soldier);
            let (motion, look, vitals) = query.expect("every soldier has these");
            *look = controls.look;
            motion.run(controls);
            vitals.follow(seat, motion);
            if motion.pull_trigger(controls) {
                let eye = motion.eye();
                hits.extend(self.shoot(seat, eye, controls.look.direction(), inputs));
            }
        }
        for hit in hits.iter().filter(|_| !inputs.is_predicting()) {
            let victim =
                self.soldiers[hit.victim.index()].and_then(|it| self.world.get::<&mut Vitals>(it).ok());
            victim
                .into_iter()
                .for_each(|mut vitals| vitals.health = vitals.health.saturating_sub(hit.part.damage()));
        }
    }
}

impl Shooter {
    fn shoot(&self, by: Seat, eye: Vec3, direction: Vec3, inputs: &Inputs<Controls>) -> Option<Hit> {
        let mut query = self.world.query::<(&Seat, &Motion, &Look, &Vitals)>();
        let hits =
            query.iter().filter(|(seat, ..)| **seat != by).filter_map(|(seat, motion, look, vitals)| {
                let seen = inputs.as_seen_by(by, EntityId(seat.0.into()));
                let (distance, part) =
                    seen.unwrap_or_else(|| Soldier::new(motion, look, vitals)).cast(eye, direction)?;
                Some((distance, Hit { by, victim: *seat, part }))
            });
        let (distance, hit) = hits.min_by(|first, second| first.0.total_cmp(&second.0))?;
        LEVEL.cast(eye.into(), (direction * distance).into()).is_none().then_some(hit)
    }
}
