//! An open square on which everyone walks at 6 m/s and turns each second. The first movers are the players'.

use tickwire::authority::{Entities, Listing, Replicated};
use tickwire::sync::{Build, Header, Inputs, Occupant, Seat, Simulation};
use tickwire::wire::{DecodeError, EntityId, Tick, Wire};

/// In 1/64 m and ticks.
const STRIDE: f32 = 6.0 * 64.0 / 30.0;

#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
pub struct Mover {
    /// In 1/64 m. A client predicts from this, and the server has more digits.
    #[wire(range = 0..=256_000, blend = linear, tolerance = 2)]
    pub place: [i32; 2],
    #[wire(wraps)]
    pub facing: u8,
    #[wire(range = 0..=100)]
    pub health: u8,
    #[wire(range = 0..=7)]
    pub action: u8,
}

pub struct Plains {
    /// Each with its exact place.
    pub movers: Vec<Option<(Mover, [f64; 2])>>,
    strides: Vec<[f64; 2]>,
    side: f64,
    players: usize,
    random: fastrand::Rng,
}

/// `movers` counts those that are no player's, and `side` is in metres.
pub fn header(players: usize, movers: u32, side: u32) -> Header {
    let mut header = Header::new(Build::new("plains", &[]), 1, "30".parse().expect("it is a rate"), players);
    header.setup = [movers, side].to_bytes().expect("any numbers fit");
    header
}

impl Simulation for Plains {
    /// Which way to walk.
    type Input = u8;
    type Command = ();
    type Effect = ();

    fn start(header: &Header) -> Result<Self, DecodeError> {
        let ([movers, side], players) = (<[u32; 2]>::from_bytes(&header.setup)?, header.seats.len());
        let (side, mut random) = (f64::from(side) * 64.0, fastrand::Rng::with_seed(header.seed));
        let mover = |_| {
            Some((
                Mover { facing: random.u8(..), health: 100, ..Mover::default() },
                [(); 2].map(|()| random.f64() * side),
            ))
        };
        let movers = (0..players + movers as usize).map(mover).collect();
        let stride = |facing: u16| {
            <[f32; 2]>::from((f32::from(facing) * std::f32::consts::TAU / 256.0).sin_cos())
                .map(|it| f64::from(it * STRIDE))
        };
        Ok(Self { movers, strides: (0..256).map(stride).collect(), side, players, random })
    }

    fn step(&mut self, tick: Tick, inputs: &Inputs<u8>, _: &mut Vec<()>) {
        let count = if inputs.is_predicting() { self.players } else { self.movers.len() };
        for (id, slot) in self.movers[..count].iter_mut().enumerate() {
            let Some((mover, exact)) = slot else { continue };
            if id < self.players && inputs.occupant(Seat(id as u16)) == Occupant::Player {
                mover.facing = inputs[Seat(id as u16)];
            } else if inputs.is_predicting() {
                continue;
            } else if (tick.0 + id as u64).is_multiple_of(30) {
                mover.facing = self.random.u8(..);
                match self.random.u8(..10) {
                    0 => mover.health = self.random.u8(..=100),
                    1 => mover.action = self.random.u8(..8),
                    _ => {}
                }
            }
            *exact = [0, 1].map(|axis| {
                (exact[axis] + self.strides[usize::from(mover.facing)][axis]).clamp(0.0, self.side)
            });
            mover.place = exact.map(|part| (part + 0.5) as i32);
        }
    }
}

impl Replicated for Plains {
    type Entity = Mover;

    fn publish(&self, entities: &mut Entities<Mover>) {
        for (id, mover) in
            self.movers.iter().enumerate().filter_map(|(id, slot)| Some((id, &slot.as_ref()?.0)))
        {
            let listing = Listing::default().at(mover.place.map(|part| part as f32 / 64.0));
            entities.add(
                EntityId(id as u32),
                mover,
                if id < self.players { listing.owned_by(Seat(id as u16)).eye() } else { listing },
            );
        }
    }

    fn adopt(&mut self, id: EntityId, mover: Option<&Mover>) {
        if let Some(slot) = self.movers.get_mut(id.0 as usize) {
            *slot = mover.map(|mover| (*mover, mover.place.map(f64::from)));
        }
    }

    fn buttons(_: &u8) -> u64 {
        0
    }
}
