//! A game whose state depends on every input, command and note that it has been given.

use std::cell::Cell;

use tickwire_sync::{Build, Header, Inputs, Note, Occupant, Seat, Simulation};
use tickwire_wire::{DecodeError, Tick, TickRate, Wire};

thread_local! {
    /// Whose game is running.
    pub(crate) static MACHINE: Cell<u8> = const { Cell::new(0) };
    /// A machine whose step flips a bit, and the tick at which it does.
    pub(crate) static FAULT: Cell<Option<(u8, u64)>> = const { Cell::new(None) };
    /// Whether the relay may be lying.
    pub(crate) static IS_FUZZED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn build() -> Build {
    Build::new("tally 1", &[b"map"])
}

pub(crate) fn header(players: usize) -> Header {
    Header::new(build(), 7, TickRate::hertz(60), players)
}

#[derive(Wire, Clone, Debug, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Order {
    pub(crate) number: u32,
    #[wire(max_len = 20_000)]
    pub(crate) cargo: Vec<u8>,
}

pub(crate) fn order(number: u32, len: usize) -> Order {
    Order { number, cargo: vec![number as u8; len] }
}

#[derive(Wire, Clone, Debug, Default, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Unit {
    pub(crate) held: u32,
    pub(crate) gold: u32,
}

#[derive(Wire, Clone, Debug, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Tally {
    pub(crate) ticks: u64,
    pub(crate) game_tick: u64,
    pub(crate) hash: u64,
    #[wire(max_len = 256)]
    pub(crate) units: Vec<Unit>,
    /// Each is a tick, a seat and the order's number.
    #[wire(max_len = 100_000)]
    pub(crate) orders: Vec<[u32; 3]>,
    #[wire(max_len = 1000)]
    pub(crate) seatings: Vec<Seating>,
    #[wire(max_len = 1 << 24)]
    pub(crate) ballast: Vec<u8>,
}

#[derive(Wire, Clone, Copy, Debug, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Seating(pub(crate) u64, pub(crate) Seat, pub(crate) Occupant);

/// Holding this makes an effect when it is pressed, and the other one for as long as it is held.
pub(crate) const PUNCH: u32 = u32::MAX;
pub(crate) const BEAM: u32 = u32::MAX - 1;

impl Simulation for Tally {
    type Input = u32;
    type Command = Order;
    type Effect = (Seat, Option<u64>);

    fn start(header: &Header) -> Result<Self, DecodeError> {
        let len = if header.setup.is_empty() { 0 } else { u32::from_bytes(&header.setup)? };
        let (units, ballast) = (
            vec![Unit::default(); header.seats.len()],
            (0..len).map(|n| (n.wrapping_mul(n) >> 3) as u8).collect(),
        );
        Ok(Self {
            ticks: 0,
            game_tick: 0,
            hash: header.seed,
            units,
            orders: vec![],
            seatings: vec![],
            ballast,
        })
    }

    fn step(&mut self, tick: Tick, inputs: &Inputs<u32, Order>, effects: &mut Vec<Self::Effect>) {
        if IS_FUZZED.get() {
            self.units.resize(256, Unit::default());
        } else if FAULT.get() == Some((MACHINE.get(), tick.0)) {
            self.units[0].gold ^= 4;
        }
        assert!(
            tick.0 == self.ticks || IS_FUZZED.get(),
            "each tick runs on the world that the last one left"
        );
        (self.ticks, self.game_tick) = (tick.0 + 1, inputs.game_tick().0);
        let mut mix =
            |value: u64| self.hash = (self.hash ^ value).wrapping_mul(0x100_0000_01b3).rotate_left(7);
        mix(inputs.rate().ratio().0.into());
        for (seat, held) in inputs.iter() {
            mix(u64::from(*held) << 8 | u64::from(seat.0));
            match (std::mem::replace(&mut self.units[seat.index()].held, *held), *held) {
                (_, BEAM) => effects.push((seat, Some(tick.0))),
                (old, PUNCH) if old != PUNCH => effects.push((seat, None)),
                _ => {}
            }
        }
        self.orders
            .extend(inputs.commands().map(|(seat, order)| [tick.0 as u32, seat.0.into(), order.number]));
        for note in inputs.notes() {
            if let Note::Seat(seat, occupant) = note {
                self.seatings.push(Seating(tick.0, seat, occupant));
            }
        }
    }
}

impl Tally {
    pub(crate) fn orders_of(&self, seat: u8) -> Vec<u32> {
        self.orders.iter().filter(|order| order[1] == u32::from(seat)).map(|order| order[2]).collect()
    }

    pub(crate) fn occupants_of(&self, seat: u8) -> Vec<Occupant> {
        self.seatings
            .iter()
            .filter(|seating| seating.1 == Seat(seat.into()))
            .map(|seating| seating.2)
            .collect()
    }
}
