//! The C# sample, written again in Rust. Its sections are this struct's fields.

use anyhow::{bail, ensure};
use tickwire::client::Event;
use tickwire::client::protocol::{Recipe, Report, Verdict};
use tickwire::exact::{Fixed, Random, Vec2};
use tickwire::sync::{self, Build, Game, Header, Inputs, Pacing, Seat, Session, Simulation};
use tickwire::wire::{DecodeError, Tick, TickRate, Wire};
use tickwire::world::collision::{Circle, Convex};
use tickwire::world::physics::{Body, BodyId, Kind, Physics, Settings};

#[derive(Wire, Clone)]
struct Sumo {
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

/// Fails on a desync, or unless the other player reports the same.
pub(crate) fn play(address: &str, seconds: u8) -> anyhow::Result<()> {
    let mut header = Header::new(Build::new("sumo 1", &[]), 0, TickRate::new(30, 1)?, 2);
    header.setup = vec![seconds];
    let (mut game, mut has_reported) =
        (Game::<Sumo, ()>::new(Session::join((), header.build.clone(), Pacing::ROLLBACK)), false);
    crate::play(
        address,
        Recipe { kind: "lockstep".into(), label: "sumo 1".into(), setup: header.to_bytes()? },
        |connection, events| {
            let now = connection.now();
            for event in events {
                match event {
                    Event::Play { data, .. } => game.session.handle_message(now, (), &data),
                    Event::Push(push) => {
                        let Some(verdict) = push.read::<Verdict>().transpose()? else { continue };
                        ensure!(!verdict.is_disputed && verdict.silent.is_empty(), "{verdict:?}");
                        println!(
                            "Rust agrees on {:?}, after {} ticks",
                            verdict.result,
                            game.session.stats().confirmed
                        );
                        return Ok(true);
                    }
                    _ => {}
                }
            }
            // It circles, so that the other has something to push.
            let way = Vec2::from_angle(Fixed::ratio(game.session.stats().tick.0 as i64, 5)) * 127;
            game.set_input(&[way.x.to_int() as u8, way.y.to_int() as u8])?;
            game.update(|| now)?;
            while let Some(message) = game.session.poll_message() {
                _ = connection.client.play(message.channel, message.bytes);
            }
            while let Some(event) = game.session.poll_event() {
                if let sync::Event::Desync(_) | sync::Event::Closed(_) = event {
                    bail!("{event:?}");
                }
            }
            let end = game
                .world()
                .filter(|_| !has_reported)
                .and_then(|sumo| Some((sumo, sumo.ticks().checked_sub(1)?)));
            if let Some(((sumo, tick), checksum)) =
                end.and_then(|end| Some((end, game.session.checksum_of(Tick(end.1))?)))
            {
                connection.client.call(&Report {
                    tick,
                    checksum,
                    result: format!("{}:{}", sumo.score[0], sumo.score[4]),
                });
                has_reported = true;
            }
            Ok(false)
        },
    )
}
