//! A small fighter for two: run, jump, punch, throw fire and block, and knock the other out.
//!
//! This is all the game there is. It knows nothing of the network, and runs unchanged in lockstep, with rollback, for a
//! spectator and from a replay. What keeps it the same everywhere:
//!
//! - All of its state is in [`Duel`], and saved by the two derives.
//! - Its numbers are [`Fixed`], its dice are seeded from the header, and its time is the tick.
//! - Sounds and sparks leave the step as effects, and never come back into it.

mod bot;
mod fighter;

use tickwire::exact::{Fixed, Random, Timers, Vec2};
use tickwire::sync::{Build, Header, Inputs, Seat, Simulation};
use tickwire::wire::{DecodeError, Tick, TickRate, Wire};

pub use self::bot::Bot;
pub use self::fighter::{Action, Fighter, Pad};

const SEATS: [Seat; 2] = [Seat(0), Seat(1)];
const MAX_FIREBALLS: usize = 8;
const FIRE_SPEED: Fixed = Fixed::ratio(1, 6);
const RESPAWN_TICKS: u64 = 90;

/// Change the number whenever the step changes, so that old clients and replays are told apart.
pub fn build() -> Build {
    Build::new("duel 1", &[])
}

/// A match at 60 Hz, with the default rules.
pub fn header(seed: u64) -> Header {
    Header::new(build(), seed, TickRate::hertz(60), SEATS.len())
}

/// The whole world.
#[derive(Wire, Clone, Debug, PartialEq)]
pub struct Duel {
    /// One for each seat.
    pub fighters: [Fighter; 2],
    /// In the order in which they were thrown.
    #[wire(max_len = MAX_FIREBALLS)]
    pub fireballs: Vec<Fireball>,
    random: Random,
    respawns: Timers<Seat>,
}

/// It weaves as it flies.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
pub struct Fireball {
    /// Who threw it.
    pub owner: Seat,
    /// In metres, from the middle of the floor.
    pub place: Vec2,
    heading: Fixed,
    age: u8,
}

/// Something that a player orders once, and that no lost packet may swallow.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
pub enum Command {
    /// Gives up this bout.
    Yield,
}

/// Something to show and to sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// This fighter was hit.
    Hit(Seat),
    /// This one blocked a hit.
    Blocked(Seat),
    /// This one went down.
    KnockOut(Seat),
}

impl Simulation for Duel {
    type Input = Pad;
    type Command = Command;
    type Effect = Effect;

    fn start(header: &Header) -> Result<Self, DecodeError> {
        if header.seats.len() != SEATS.len() {
            return Err(DecodeError::Invalid("number of seats: a duel has two"));
        }
        let (fighters, random) = (SEATS.map(|seat| Fighter::new(seat, 0)), Random::new(header.seed));
        Ok(Self { fighters, fireballs: Vec::new(), random, respawns: Timers::new() })
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<Pad, Command>, effects: &mut Vec<Effect>) {
        for (seat, Command::Yield) in inputs.commands() {
            self.fighters[seat.index()].health = 0;
        }
        if inputs.is_soft_paused() {
            return;
        }
        let now = inputs.game_tick();
        while let Some(seat) = self.respawns.poll(now) {
            self.fighters[seat.index()] = Fighter::new(seat, self.fighters[seat.index()].wins);
        }
        // Both move before either strikes, so neither seat has the better of it.
        SEATS.into_iter().for_each(|seat| self.fighters[seat.index()].act(&inputs[seat]));
        let moved = self.fighters;
        SEATS.into_iter().for_each(|seat| self.strike(seat, &moved, effects));
        self.fly(effects);
        for seat in SEATS {
            if self.fighters[seat.index()].fall_if_beaten() {
                let winner = &mut self.fighters[other(seat).index()];
                winner.wins = winner.wins.saturating_add(1);
                self.respawns.schedule(Tick(now.0 + RESPAWN_TICKS), seat).expect("two at most are waiting");
                effects.push(Effect::KnockOut(seat));
            }
        }
    }

    fn restored(&mut self, _: &Header) -> Result<(), DecodeError> {
        let mut respawns = self.respawns.clone();
        let fallen = std::iter::from_fn(|| respawns.poll(Tick(u64::MAX)));
        let mut seats = fallen.chain(self.fireballs.iter().map(|ball| ball.owner));
        let is_sound = self.respawns.len() <= SEATS.len() && seats.all(|seat| SEATS.contains(&seat));
        if is_sound { Ok(()) } else { Err(DecodeError::Invalid("seat")) }
    }
}

const fn other(seat: Seat) -> Seat {
    Seat(1 - seat.0)
}

impl Duel {
    fn strike(&mut self, seat: Seat, moved: &[Fighter; 2], effects: &mut Vec<Effect>) {
        let fighter = moved[seat.index()];
        match fighter.action {
            Action::Punch(Action::STRIKES_AT) if moved[other(seat).index()].is_near(fighter.fist()) => {
                self.hit(other(seat), fighter.place, 8, effects);
            }
            Action::Throw(Action::STRIKES_AT) if self.fireballs.len() < MAX_FIREBALLS => {
                let heading = if fighter.faces_right { Fixed::ZERO } else { Fixed::PI };
                self.fireballs.push(Fireball { owner: seat, place: fighter.fist(), heading, age: 0 });
            }
            _ => {}
        }
    }

    fn fly(&mut self, effects: &mut Vec<Effect>) {
        let mut fireballs = std::mem::take(&mut self.fireballs);
        fireballs.retain_mut(|ball| {
            let weave = (Fixed::from_int(ball.age.into()) / 5).sin() / 3;
            ball.place += Vec2::from_angle(ball.heading + weave) * FIRE_SPEED;
            ball.age = ball.age.saturating_add(1);
            let has_hit = self.fighters[other(ball.owner).index()].is_near(ball.place);
            if has_hit {
                self.hit(other(ball.owner), ball.place, 5, effects);
            }
            !has_hit && ball.age < 100
        });
        self.fireballs = fireballs;
    }

    fn hit(&mut self, seat: Seat, from: Vec2, damage: i32, effects: &mut Vec<Effect>) {
        let damage = (damage + self.random.range(0..=4)) as u8;
        let has_landed = self.fighters[seat.index()].take_hit(from, damage);
        effects.push(if has_landed { Effect::Hit(seat) } else { Effect::Blocked(seat) });
    }
}
