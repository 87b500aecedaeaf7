//! The C# sample, written again in Rust. Its sections are this struct's fields.

use tickwire::exact::{Fixed, Random, Vec2};
use tickwire::sync::{Header, Inputs, Seat, Simulation};
use tickwire::wire::{DecodeError, Tick, Wire};
use tickwire::world::collision::{Circle, Convex};
use tickwire::world::physics::{Body, BodyId, Kind, Physics, Settings};

use crate::relayed::Relayed;

#[derive(Wire, Clone)]
pub(crate) struct Sumo {
    physics: Physics,
    dice: Random,
    /// Each player's points in four bytes, and in eight how many ticks the game has lasted.
    #[wire(max_len = 1 << 24)]
    score: Vec<u8>,
    #[wire(skip)]
    last_tick: u64,
}

impl Sumo {
    fn ticks(&self) -> u64 {
        self.score.last_chunk().map_or(0, |ticks| u64::from_le_bytes(*ticks))
    }

    fn bodies(&self) -> Vec<(BodyId, Vec2)> {
        self.physics.bodies().map(|(id, body)| (id, body.place)).collect()
    }

    fn line_up(&mut self) {
        let side = Vec2::from_angle(self.dice.between(-Fixed::PI, Fixed::PI));
        for (place, (id, _)) in (0..).zip(self.bodies()) {
            let reset = |body: &mut Body| {
                body.place = if place < 2 { side * (6 * place - 3) } else { side.perp() * (2 * (place - 3)) };
                (body.velocity, body.spin, body.damping, body.restitution) =
                    (Vec2::ZERO, Fixed::ZERO, Fixed::ONE, Fixed::HALF);
            };
            self.physics.edit(id, reset).expect("it is within the ring");
        }
    }
}

impl Simulation for Sumo {
    type Input = [u8; 2];
    type Command = ();
    type Effect = ();

    fn start(header: &Header) -> Result<Self, DecodeError> {
        let mut settings = Settings::default();
        (settings.gravity, settings.tick, settings.substeps) = (Vec2::ZERO, Fixed::ratio(1, 30), 8);
        let mut physics = Physics::new(settings).expect("they are in range");
        let corners =
            [(-1, -1), (1, -1), (1, 1), (-1, 1)].map(|(x, y)| Vec2::new(Fixed::HALF * x, Fixed::HALF * y));
        let (disc, chest) =
            (Circle::new(Vec2::ZERO, Fixed::ONE).into(), Convex::polygon(&corners).expect("it is a square"));
        for shape in [disc, disc, chest, chest, chest] {
            physics.insert(Body::new(Kind::Dynamic, shape)).expect("they are few");
        }
        let mut sumo = Self { physics, dice: Random::new(header.seed), score: vec![0; 16], last_tick: 0 };
        sumo.line_up();
        sumo.restored(header).map(|()| sumo)
    }

    fn restored(&mut self, header: &Header) -> Result<(), DecodeError> {
        self.last_tick = 30 * u64::from(*header.setup.first().ok_or(DecodeError::Truncated)?);
        Ok(())
    }

    fn step(&mut self, Tick(tick): Tick, inputs: &Inputs<[u8; 2]>, _: &mut Vec<()>) {
        if self.ticks() > 0 || inputs.is_soft_paused() {
            return;
        }
        for (seat, (id, place)) in [Seat(0), Seat(1)].into_iter().zip(self.bodies()) {
            let push = Vec2::from(inputs[seat].map(|part| Fixed::ratio(part.cast_signed().into(), 127)))
                .clamp_length(Fixed::ONE);
            self.physics.edit(id, |body| body.strike(push, place)).expect("it is within the ring");
        }
        self.physics.step().expect("they are few");
        let [first, second] = [0, 1].map(|place| self.bodies()[place].1.length() > 6.into());
        (self.score[0], self.score[4]) = (self.score[0] + u8::from(second), self.score[4] + u8::from(first));
        (first || second).then(|| self.line_up());
        if self.score[0].max(self.score[4]) >= 3 || tick >= self.last_tick {
            self.score[8..].copy_from_slice(&(tick + 1).to_le_bytes());
        }
    }
}

impl Relayed for Sumo {
    const BUILD: &str = "sumo 1";

    /// It circles, so that the other has something to push.
    fn input(tick: u64) -> [u8; 2] {
        let way = Vec2::from_angle(Fixed::ratio(tick as i64, 5)) * 127;
        [way.x.to_int() as u8, way.y.to_int() as u8]
    }

    fn end(&self) -> Option<(u64, String)> {
        Some((self.ticks().checked_sub(1)?, format!("{}:{}", self.score[0], self.score[4])))
    }
}
