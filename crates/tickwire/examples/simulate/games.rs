//! The games that are played: the two examples, and one that audits what it is given.

use arena::Arena;
use duel::Duel;
use fastrand::Rng;
use tickwire::authority::{Entities, Listing, Replicated};
use tickwire::sync::{Build, Header, Inputs, Occupant, Seat, Simulation};
use tickwire::wire::{DecodeError, EntityId, Tick, TickRate, Wire};

/// The `number`th command since a machine entered a room for the `stay`th time.
#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Serial {
    pub(crate) stay: u16,
    pub(crate) number: u16,
}

pub(crate) trait Subject: Simulation + Wire + Clone + Send + 'static {
    fn header(players: usize, rng: &mut Rng) -> Header;

    fn input(rng: &mut Rng) -> Self::Input;

    fn command(_: Serial) -> Option<Self::Command> {
        None
    }

    /// A seat's last command that has run.
    fn last_command(&self, _: Seat) -> Option<Serial> {
        None
    }

    /// Whether the world stands still while nobody holds anything.
    const RESTS: bool = false;
}

#[derive(Wire, Clone, Copy, Debug, Default)]
pub(crate) struct Account {
    sum: i32,
    last: Serial,
}

/// It panics at a command that is repeated, skipped or out of order.
#[derive(Wire, Clone, Debug, Default)]
pub(crate) struct Audit([Account; 4]);

impl Simulation for Audit {
    type Input = i8;
    type Command = Serial;
    type Effect = Serial;

    fn start(_: &Header) -> Result<Self, DecodeError> {
        Ok(Self::default())
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<i8, Serial>, effects: &mut Vec<Serial>) {
        inputs.iter().for_each(|(seat, input)| self.0[seat.index()].sum += i32::from(*input));
        for (seat, &serial) in inputs.commands() {
            let last = std::mem::replace(&mut self.0[seat.index()].last, serial);
            let is_next = serial == Serial { number: last.number + 1, ..last };
            let is_first = serial.stay > last.stay && serial.number == 1;
            // A client of a server may guess a command at another tick than it gets.
            assert!(is_next || is_first || inputs.is_predicting(), "{seat} runs {serial:?} after {last:?}");
            effects.push(serial);
        }
    }
}

impl Replicated for Audit {
    type Entity = Account;

    fn publish(&self, entities: &mut Entities<Account>) {
        for (seat, account) in (0..).zip(&self.0) {
            entities.add(EntityId(seat.into()), account, Listing::default().owned_by(Seat(seat)));
        }
    }

    fn adopt(&mut self, id: EntityId, account: Option<&Account>) {
        self.0[id.0 as usize] = account.copied().unwrap_or_default();
    }
}

impl Subject for Audit {
    const RESTS: bool = true;

    fn header(players: usize, rng: &mut Rng) -> Header {
        Header::new(
            Build::new("audit", &[]),
            0,
            TickRate::hertz([10, 20, 30, 60, 128][rng.usize(..5)]),
            players,
        )
    }

    fn input(rng: &mut Rng) -> i8 {
        rng.i8(..)
    }

    fn command(serial: Serial) -> Option<Serial> {
        Some(serial)
    }

    fn last_command(&self, seat: Seat) -> Option<Serial> {
        Some(self.0[seat.index()].last)
    }
}

/// Any that the bytes allow, as a cheat might send.
fn any<T: Wire>(rng: &mut Rng) -> T {
    std::iter::repeat_with(|| T::from_bytes(&Vec::from_iter((0..rng.usize(1..8)).map(|_| rng.u8(..)))))
        .flatten()
        .next()
        .unwrap()
}

impl Subject for Arena {
    fn header(players: usize, rng: &mut Rng) -> Header {
        let mut header = arena::header(0);
        header.seats[players..].iter_mut().for_each(|seat| seat.occupant = Occupant::Empty);
        header.setup = vec![rng.u8(..5)];
        header
    }

    fn input(rng: &mut Rng) -> arena::Pad {
        any(rng)
    }
}

impl Subject for Duel {
    fn header(_: usize, _: &mut Rng) -> Header {
        duel::header(0)
    }

    fn input(rng: &mut Rng) -> duel::Pad {
        any(rng)
    }
}
