//! A player who comes back after a crash runs ten minutes of a match from tick 0.
//!
//! Timing each step would take longer than some steps do. So the library's part is the time for a game that does nothing.

use std::time::{Duration, Instant};

use duel::{Duel, Pad};
use tickwire::exact::{Fixed, Random, Vec2};
use tickwire::sync::{Game, Header, Inputs, Options, Pacing, Relay, Seat, Session, Simulation};
use tickwire::wire::{DecodeError, Tick, Time, Wire};

use super::Script;
use super::our_peer::Mixer;

const TICKS: u64 = 36_000;
const ROUNDS: usize = 9;

/// Units that walk toward where their player's stick points: the least that a strategy game does in a tick.
#[derive(Wire, Clone)]
struct Swarm<const UNITS: usize>(#[wire(max_len = 1000)] Vec<Vec2>);

impl<const UNITS: usize> Simulation for Swarm<UNITS> {
    type Input = Pad;
    type Command = ();
    type Effect = ();

    fn start(header: &Header) -> Result<Self, DecodeError> {
        let mut random = Random::new(header.seed);
        let mut coordinate = || Fixed::from_int(random.range(-100..=100));
        Ok(Self((0..UNITS).map(|_| Vec2::new(coordinate(), coordinate())).collect()))
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<Pad>, _: &mut Vec<()>) {
        for (place, unit) in self.0.iter_mut().enumerate() {
            let [x, y] = inputs[Seat(place as u16 % 2)].stick.map(|axis| Fixed::from_int(axis.into()));
            *unit += (Vec2::new(x, y) - *unit).normalized() / 10;
        }
    }
}

/// Lets one player and the relay each have a turn, and gives the player's time.
fn exchange<G: Simulation + Wire + Clone>(
    relay: &mut Relay<u8>,
    (id, game): (u8, &mut Game<G, ()>),
    mut clock: impl FnMut() -> Time,
) -> Duration {
    let (now, mut messages) = (clock(), Vec::new());
    relay.update(now);
    while let Some(message) = relay.poll_message() {
        messages.extend((message.to == id).then(|| message.bytes.to_vec()));
    }
    let start = Instant::now();
    messages.iter().for_each(|message| game.session.handle_message(now, (), message));
    game.update(clock).unwrap();
    let spent = start.elapsed();
    while let Some(message) = game.session.poll_message() {
        relay.handle_message(now, id, message.bytes);
    }
    spent
}

fn nanos_per_tick<G: Simulation<Input = Pad> + Wire + Clone>(script: &Script) -> anyhow::Result<f64> {
    let seats = [Seat(0), Seat(1)];
    let (mut relay, mut now) = (Relay::new(duel::header(1))?, Time::ZERO);
    relay.admit_player(0, &seats)?;
    let mut first = Game::<G, ()>::new(Session::join((), duel::build(), Pacing::Immediate));
    while relay.open_tick().0 < TICKS {
        now = now.plus_micros(16_667);
        let pads = script[relay.open_tick().0 as usize % script.len()];
        // They fail before the round begins.
        seats.iter().for_each(|seat| _ = first.set_input_for(*seat, &pads[seat.index()]));
        exchange(&mut relay, (0, &mut first), || now);
    }
    let (mut options, start, mut least) = (Options::default(), Instant::now(), f64::INFINITY);
    options.from_start = true;
    for id in 1..=ROUNDS as u8 {
        relay.admit_player(id, &seats)?;
        let (mut game, mut spent) =
            (Game::<G, ()>::new(Session::join((), duel::build(), options.clone())), Duration::ZERO);
        while game.world().is_none() || game.session.is_catching_up() {
            spent += exchange(&mut relay, (id, &mut game), || now + start.elapsed());
        }
        least = least.min(spent.as_nanos() as f64 / game.session.stats().tick.0 as f64);
    }
    Ok(least)
}

pub fn run(scripts: &[Script]) -> anyhow::Result<()> {
    let script = &scripts.concat();
    let library = nanos_per_tick::<Mixer>(script)?;
    println!("| game | ns a tick | in the game's step | ten minutes take |\n|---|--:|--:|--:|");
    for (name, nanos) in [
        ("one that does nothing", library),
        ("the duel", nanos_per_tick::<Duel>(script)?),
        ("50 units that walk", nanos_per_tick::<Swarm<50>>(script)?),
        ("500 units that walk", nanos_per_tick::<Swarm<500>>(script)?),
    ] {
        println!(
            "| {name} | {nanos:.0} | {:.1}% | {:.1} ms |",
            100.0 * (1.0 - library / nanos),
            nanos * TICKS as f64 / 1e6
        );
    }
    Ok(())
}
