//! A game that the server runs, small enough to predict in three languages.

use anyhow::{Context, ensure};
use tickwire::authority::{Entities, Listing, Replicated, ServerOptions};
use tickwire::client::protocol::Recipe;
use tickwire::client::{HostedMatch, Request};
use tickwire::server::{App, Hosted};
use tickwire::sync::{Build, Header, Inputs, Seat, Simulation};
use tickwire::wire::{DecodeError, EntityId, Tick, TickRate, Wire};

const SEATS: usize = 4;
/// Only the server knows of the gusts, so each is a correction.
const GUST_TICKS: u64 = 150;

#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rover {
    #[wire(range = -100..=100, precision = 1.0 / 64.0)]
    place: [f64; 2],
    colour: u8,
    is_honking: bool,
}

/// A rover's id is its seat.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
pub(crate) enum Thing {
    Rover(Rover),
    /// The ticks that are left. Nothing moves after them.
    Clock(u16),
}

#[derive(Wire, Clone, Copy, Default)]
pub(crate) struct Stick {
    #[wire(range = -8..=8)]
    way: [i8; 2],
    horn: bool,
}

#[derive(Wire, Clone)]
pub(crate) struct Paint(u8);

#[derive(Wire, Clone, PartialEq)]
pub(crate) struct Horn(Seat);

/// Asks for the server's entities.
#[derive(Wire)]
#[wire(id = 0x02_00_0001)]
pub(crate) struct Truth;

impl Request for Truth {
    type Response = [Thing; SEATS + 1];
    type Error = ();
}

struct Rovers {
    rovers: [Rover; SEATS],
    last_tick: u64,
    left: u16,
    /// So many more rovers drift about, for the browser's benchmark.
    crowd: u8,
}

impl Rovers {
    fn things(&self) -> [Thing; SEATS + 1] {
        std::array::from_fn(|id| self.rovers.get(id).copied().map_or(Thing::Clock(self.left), Thing::Rover))
    }
}

impl Simulation for Rovers {
    type Input = Stick;
    type Command = Paint;
    type Effect = Horn;

    fn start(header: &Header) -> Result<Self, DecodeError> {
        let (&seconds, crowd) = header.setup.split_first().ok_or(DecodeError::Invalid("set-up"))?;
        let crowd = crowd.first().copied().unwrap_or(0);
        Ok(Self { rovers: Default::default(), last_tick: 30 * u64::from(seconds), left: 1, crowd })
    }

    fn step(&mut self, Tick(tick): Tick, inputs: &Inputs<Stick, Paint>, effects: &mut Vec<Horn>) {
        self.left = self.last_tick.saturating_sub(tick) as u16;
        let gust = if tick % GUST_TICKS == 0 && !inputs.is_predicting() { 1.0 } else { 0.0 };
        for (seat, stick) in inputs.iter().filter(|_| tick < self.last_tick) {
            let rover = &mut self.rovers[seat.index()];
            rover.place = [0, 1].map(|axis| {
                (rover.place[axis] + f64::from(stick.way[axis]) / 64.0 + gust).clamp(-100.0, 100.0)
            });
            effects.extend((stick.horn && !rover.is_honking).then_some(Horn(seat)));
            rover.is_honking = stick.horn;
        }
        inputs.commands().for_each(|(seat, Paint(colour))| self.rovers[seat.index()].colour = *colour);
    }
}

impl Replicated for Rovers {
    type Entity = Thing;

    fn publish(&self, entities: &mut Entities<Thing>) {
        for (id, thing) in (0..).zip(self.things()) {
            let listing = if let Thing::Rover(_) = thing {
                Listing::default().owned_by(Seat(id))
            } else {
                Listing::default()
            };
            entities.add(EntityId(id.into()), &thing, listing);
        }
        for number in 0..u32::from(self.crowd) {
            let place =
                [1, 2].map(|pace| f64::from((u32::from(self.left) * pace + 37 * number) % 1600) / 16.0);
            entities.add(
                EntityId(100 + number),
                &Thing::Rover(Rover { place, ..Rover::default() }),
                Listing::default(),
            );
        }
    }

    fn adopt(&mut self, id: EntityId, thing: Option<&Thing>) {
        if let (Some(own), Some(Thing::Rover(rover))) = (self.rovers.get_mut(id.0 as usize), thing) {
            *own = *rover;
        }
    }

    fn buttons(stick: &Stick) -> u64 {
        stick.horn.into()
    }
}

fn build() -> Build {
    Build::new("rovers 1", &[])
}

pub(crate) fn add_to(app: App) -> App {
    app.call_in_room(|room: &mut Hosted<Rovers>, _, _, Truth| Ok(room.server.world().things())).room(
        "rovers",
        |setup| {
            let mut header = Header::new(build(), 0, TickRate::hertz(30), SEATS);
            header.setup = setup.bytes.into();
            Ok(Hosted::<Rovers>::new(header, ServerOptions::default())?.plan())
        },
    )
}

/// Fails unless what it draws at the end is the server's state, in which every seat has been played.
pub(crate) fn play(address: &str, seconds: u8) -> anyhow::Result<()> {
    let (mut play, mut is_playing) = (HostedMatch::<Rovers>::new(build()), false);
    play.join(Recipe { setup: vec![seconds], .."rovers".into() });
    crate::play(address, play, |HostedMatch { game, .. }, connection| {
        let tick = game.stats().tick.0;
        game.set_input(&Stick { way: [(tick / 20 % 17) as i8 - 8, 1], horn: tick % 60 < 5 })?;
        let drawn = Vec::from_iter(game.scene().iter().map(|it| it.entity));
        if !drawn.is_empty() && !std::mem::replace(&mut is_playing, true) {
            let carrier = connection.host.carrier(connection.client.peer()).context("it has no carrier")?;
            println!(
                "Rust plays over {carrier} in room {}",
                connection.client.room().map_or(0, |room| room.id.0)
            );
        }
        if tick < 30 * (u64::from(seconds) + 3) {
            return Ok(false);
        }
        let truth = connection.call(&Truth)?;
        ensure!(drawn == truth, "it draws {drawn:?}, and the server has {truth:?}");
        ensure!(!truth.contains(&Thing::Rover(Rover::default())), "a seat has not been played: {truth:?}");
        println!("Rust ends with the server's state, after {} corrections", game.stats().corrections);
        Ok(true)
    })
}
