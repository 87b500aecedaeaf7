//! A game in Rust, over the sessions that know only bytes.

mod checker;
mod effects;
mod game;
mod inputs;
mod table;

use tickwire_wire::{DecodeError, EncodeError, Tick, Wire};

pub use self::checker::{Checker, Fault};
pub use self::effects::{Effect, Outcome};
pub use self::game::Game;
pub use self::inputs::Inputs;
pub(crate) use self::table::{Table, TableOf};
#[cfg(feature = "authority")]
pub(crate) use self::{effects::Ledger, game::encoded, inputs::Side, inputs::answer, table::decode};
use crate::Header;

/// A game's world and its step, written once for every mode of play.
///
/// Lockstep and rollback also need it to be `Wire`, which gives checksums, joining late and the names of fields, and
/// `Clone`, by which rollback saves it. The step may depend on nothing but the world and its arguments.
pub trait Simulation: Sized {
    /// What a player holds, such as a stick and buttons: up to 63 bytes.
    type Input: Wire + Clone + Default;
    /// What a player orders once, such as "build here": up to 16 KiB. With none, `()`.
    type Command: Wire + Clone;
    /// What is shown or heard once, such as a hit. With none, `()`.
    type Effect: Clone + PartialEq;

    /// The world before tick 0. The error is for a [`setup`](Header::setup) that cannot be read.
    fn start(header: &Header) -> Result<Self, DecodeError>;

    /// Runs one tick, and adds its effects to the list.
    fn step(
        &mut self,
        tick: Tick,
        inputs: &Inputs<Self::Input, Self::Command>,
        effects: &mut Vec<Self::Effect>,
    );

    /// Runs after the world has been read from bytes, which may be a stranger's. Rebuild the fields marked
    /// `#[wire(skip)]`, and refuse what would make the step panic, such as an index that is out of range.
    fn restored(&mut self, header: &Header) -> Result<(), DecodeError> {
        _ = header;
        Ok(())
    }
}

/// A fault of the game's own types, after which it cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum GameError {
    #[error("the game cannot start from this header: {0}")]
    Start(DecodeError),
    #[error("the game's state cannot be saved: {0}")]
    Export(EncodeError),
    #[error(
        "a saved state cannot be read, so it is forged, or the game has changed and its build has not: {0}"
    )]
    Import(DecodeError),
}

pub(crate) fn start<G: Simulation>(header: &Header) -> Result<G, GameError> {
    G::start(header).map_err(GameError::Start)
}

pub(crate) fn import<G: Simulation + Wire>(header: &Header, bytes: &[u8]) -> Result<G, GameError> {
    let mut world = G::from_bytes(bytes).map_err(GameError::Import)?;
    world.restored(header).map_err(GameError::Import)?;
    Ok(world)
}

#[inline]
pub(crate) fn export<G: Wire>(world: &G, bytes: &mut Vec<u8>) -> Result<(), GameError> {
    bytes.clear();
    world.encode(tickwire_wire::NEWEST, bytes).map_err(GameError::Export)
}
