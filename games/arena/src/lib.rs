//! Five against five among walls, with minions, a dash, a bolt that flies and a beam that hits at once.
//!
//! The one step runs on a server, in lockstep and with rollback. For the last two it is in fixed point and all of its state is
//! saved. For a server, `entities.rs` says how that state is told, and the step asks its inputs three things:
//!
//! - `is_predicting`: a client moves its own hero, and leaves minions and wounds to the server.
//! - `simulates`: it flies its own bolts, and no others.
//! - `as_seen_by`: a shot meets foes where its shooter saw them.
//!
//! A hero's skills are a behaviour tree, in `skills.tree`. Minions are state machines, and find their way on a grid.

mod body;
mod bot;
mod entities;
mod hero;
mod map;
mod minion;
mod shots;
mod skills;
#[cfg(feature = "view")]
pub mod view;

use std::ops::Range;

use tickwire::exact::Vec2;
use tickwire::sync::{Build, Header, Inputs, Occupant, Seat, Simulation};
use tickwire::wire::{DecodeError, EntityId, Tick, TickRate, Wire};

pub use self::body::{Action, Body, RADIUS};
pub use self::bot::Bot;
pub use self::entities::Thing;
use self::hero::BOLT_IDS;
pub use self::hero::{Bolt, Hero, Pad};
pub use self::map::{HALF_SIZE, WALLS};
use self::minion::Plan;
pub use self::shots::BEAM_RANGE;

/// The units are numbered from 0: a hero for each seat, and then the minions.
pub const HEROES: usize = 10;
const MINIONS: usize = 20;
const BOLTS: Range<u32> = 32..32 + HEROES as u32 * BOLT_IDS as u32;

/// Change the number whenever the step changes, so that old clients and replays are told apart.
pub fn build() -> Build {
    Build::new("arena 2", &[])
}

/// A match at 30 Hz. The one byte of its set-up is the number of minions, up to 20.
pub fn header(seed: u64) -> Header {
    let mut header = Header::new(build(), seed, TickRate::hertz(30), HEROES);
    header.seats.iter_mut().for_each(|seat| seat.team = team_of(seat.team.into()) as u8);
    header.setup = vec![MINIONS as u8];
    header
}

/// A unit's team: 0 or 1.
pub const fn team_of(unit: usize) -> usize {
    unit % 2
}

/// Who fired the bolt that has this id.
pub const fn shooter_of(bolt: EntityId) -> Seat {
    Seat((bolt.0.saturating_sub(BOLTS.start) / BOLT_IDS as u32) as u16)
}

fn home(unit: usize) -> Vec2 {
    let rank = (unit / 2) as i32;
    map::for_team(
        team_of(unit),
        if unit < HEROES { map::at(-22, 2 * rank - 4) } else { map::at(rank - 27, (rank % 2 * 2 - 1) * 10) },
    )
}

/// The whole world.
#[derive(Wire, Clone, Debug, PartialEq)]
pub struct Arena {
    /// One for each seat.
    pub heroes: [Hero; HEROES],
    /// The units after them.
    #[wire(max_len = MINIONS)]
    pub minions: Vec<Body>,
    plans: [Plan; MINIONS],
    /// In order of id.
    #[wire(max_len = BOLTS.end as usize)]
    bolts: Vec<Flight>,
    /// How many heroes each team has beaten.
    pub score: [u16; 2],
    /// The game's tick, as of the last step.
    pub clock: Tick,
    /// When this machine's player last fired their beam, for the screen to kick. It is neither saved nor sent.
    #[wire(skip)]
    pub jolt: Option<Tick>,
}

#[derive(Wire, Clone, Copy, Debug, PartialEq)]
struct Flight {
    #[wire(teleports)]
    id: EntityId,
    bolt: Bolt,
}

/// Something to show and to sound.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// This hero fired its beam.
    Beam(Seat),
    /// A beam or a bolt met a foe.
    Hit {
        /// Who fired it.
        by: Seat,
        /// The foe.
        #[wire(range = 0..=31)]
        unit: u8,
    },
    /// This unit was beaten.
    Beaten(#[wire(range = 0..=31)] u8),
}

impl Simulation for Arena {
    type Input = Pad;
    type Command = ();
    type Effect = Effect;

    fn start(header: &Header) -> Result<Self, DecodeError> {
        let (HEROES, &[minions @ ..=20]) = (header.seats.len(), &header.setup[..]) else {
            return Err(DecodeError::Invalid("set-up: the arena has ten seats, and up to 20 minions"));
        };
        Ok(Self {
            heroes: std::array::from_fn(|unit| Hero::new(Body::new(home(unit)))),
            minions: (HEROES..HEROES + usize::from(minions)).map(|unit| Body::new(home(unit))).collect(),
            bolts: Vec::new(),
            score: [0; 2],
            plans: Default::default(),
            clock: Tick(0),
            jolt: None,
        })
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<Pad>, effects: &mut Vec<Effect>) {
        if inputs.is_soft_paused() {
            return;
        }
        self.clock = inputs.game_tick();
        for (hero, seat) in self.heroes.iter_mut().zip((0..).map(Seat)) {
            if inputs.occupant(seat) == Occupant::Empty {
                hero.body.stride = Vec2::ZERO;
            }
        }
        inputs.iter().for_each(|(seat, pad)| self.act(seat, pad, inputs, effects));
        self.fly(inputs, effects);
        if !inputs.is_predicting() {
            (HEROES..self.units()).for_each(|unit| self.march(unit, effects));
        }
        for unit in (0..self.units()).filter(|unit| inputs.simulates(EntityId(*unit as u32))) {
            self.body_mut(unit).suffer(home(unit));
        }
    }

    fn restored(&mut self, _: &Header) -> Result<(), DecodeError> {
        let is_sound = self.bolts.iter().all(|flight| BOLTS.contains(&flight.id.0));
        let is_sorted = self.bolts.is_sorted_by(|first, second| first.id < second.id);
        if is_sound && is_sorted { Ok(()) } else { Err(DecodeError::Invalid("id of a bolt")) }
    }
}

impl Arena {
    const fn units(&self) -> usize {
        HEROES + self.minions.len()
    }

    fn body(&self, unit: usize) -> &Body {
        self.heroes.get(unit).map_or_else(|| &self.minions[unit - HEROES], |hero| &hero.body)
    }

    fn body_mut(&mut self, unit: usize) -> &mut Body {
        self.heroes.get_mut(unit).map_or_else(|| &mut self.minions[unit - HEROES], |hero| &mut hero.body)
    }

    fn foes_of(&self, unit: usize) -> impl Iterator<Item = usize> + use<> {
        (1 - team_of(unit)..self.units()).step_by(2)
    }

    fn wound(&mut self, unit: usize, damage: u8, effects: &mut Vec<Effect>) {
        // A minion is frailer.
        let (damage, health) =
            (if unit < HEROES { damage } else { 2 * damage }, &mut self.body_mut(unit).health);
        if (1..=damage).contains(&std::mem::replace(health, health.saturating_sub(damage))) {
            effects.push(Effect::Beaten(unit as u8));
            let score = &mut self.score[1 - team_of(unit)];
            *score = score.saturating_add((unit < HEROES).into());
        }
    }
}
