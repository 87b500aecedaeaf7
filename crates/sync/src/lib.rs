//! Play in which only inputs travel: lockstep, rollback, spectators and replays.
//!
//! A [`Relay`] seals everyone's inputs into one log of [`Frame`]s, and knows nothing of the game. Each
//! [`Session`] runs that log: behind it in lockstep, ahead of it on a guess with rollback. A [`Replay`] is
//! the log in a file. The guide is `docs/play.md`. The module `authority`, behind the feature of that name, runs the same
//! [`Simulation`] on a server instead.
//!
//! | to | use |
//! |---|---|
//! | write a game in Rust | [`Simulation`], run by a [`Game`] and tested by a [`Checker`] |
//! | keep the world in an engine | [`Session::poll_request`] |
//! | host a match | [`Relay`], or among peers [`Session::host`] |
//! | reach many spectators | [`Repeater`] |
//! | watch or check a file | [`Replay`], [`Playback`] |
//!
//! Nothing here does I/O or reads a clock. Each part takes messages and the time, and gives back
//! [`Message`]s for any transport that keeps the promises of their [`CHANNELS`].
//!
//! ```
//! use tickwire_sync::{Build, Game, Header, Inputs, Pacing, Seat, Session, Simulation};
//! use tickwire_wire::{DecodeError, Tick, TickRate, Time, Wire};
//!
//! #[derive(Wire, Clone)]
//! # #[wire(crate = tickwire_wire)]
//! struct Odometer(u32);
//!
//! impl Simulation for Odometer {
//!     type Input = u8;
//!     type Command = ();
//!     type Effect = ();
//!
//!     fn start(_: &Header) -> Result<Self, DecodeError> {
//!         Ok(Self(0))
//!     }
//!
//!     fn step(&mut self, _: Tick, inputs: &Inputs<u8>, _: &mut Vec<()>) {
//!         self.0 += u32::from(inputs[Seat(0)]);
//!     }
//! }
//!
//! // One player, who hosts the match too.
//! let header = Header::new(Build::new("odometer 1", &[]), 1, TickRate::hertz(60), 1);
//! let mut game = Game::<Odometer, ()>::new(Session::host(header, Seat(0), Pacing::ROLLBACK)?);
//! for frame in 0..120 {
//!     game.set_input(&1)?;
//!     game.update(|| Time::from_micros(frame * 16_667))?;
//! }
//! assert!(game.world().is_some_and(|odometer| odometer.0 > 30));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod audience;
#[cfg(feature = "authority")]
pub mod authority;
mod event;
mod header;
mod link;
mod log;
mod relay;
mod repeater;
mod replay;
mod session;
mod smoother;
mod typed;

pub use event::{Change, Denial, Desync, Event, Judge, Refusal, RelayEvent};
pub use header::{Build, Header, HeaderError, Occupant, Rules, Sealing, Seat, SeatSetup, Who};
pub use link::{CHANNELS, Message};
pub use log::{Frame, MAX_COMMAND_LEN, MAX_INPUT_LEN, Note};
pub use relay::{NoSuchSeat, Relay};
pub use repeater::Repeater;
pub use replay::{Divergence, Frames, Playback, Recorded, Replay, ReplayError, Verified};
pub use session::{InputError, Options, Pacing, Request, Session, Stats};
pub use smoother::Smoother;
pub use typed::{Checker, Effect, Fault, Game, GameError, Inputs, Outcome, Simulation};

/// The version of every `Wire` value in our own messages and files.
const VERSION: tickwire_wire::Version = 1;

fn checksum(state: &[u8]) -> u32 {
    crc32fast::hash(state)
}
