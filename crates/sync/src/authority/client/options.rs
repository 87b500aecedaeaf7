//! What a client is told, and what it tells.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use tickwire_wire::{EntityId, Flat, Mismatch, Tick};

use crate::Refusal;

/// A client's settings. They may be changed at any time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClientOptions {
    /// Whether the player's own entities are drawn as predicted, or as the server last told them. Default: predicted.
    pub predicts: bool,
    /// Whether the others are drawn between two snapshots, or as the newest has them. Default: between.
    pub interpolates: bool,
    /// How long an entity goes on moving with no news of it, up to a second. Default 200 ms.
    pub reach: Duration,
    /// The time in which half of a correction is made up on the screen. Default 60 ms.
    pub half_life: Duration,
    /// Whether the carrier can lose messages. If it cannot, as over TCP, each input is sent once. Default: yes.
    pub carrier_loses: bool,
}

impl Default for ClientOptions {
    fn default() -> Self {
        let (reach, half_life) = (Duration::from_millis(200), Duration::from_millis(60));
        Self { predicts: true, interpolates: true, reach, half_life, carrier_loses: true }
    }
}

/// Something that an engine must do before it polls its [`Session`](super::Session) again.
#[derive(Debug)]
#[non_exhaustive]
pub enum Request<'a> {
    /// Make these the entities that this machine moves, and drop any other.
    #[non_exhaustive]
    Load {
        /// The tick that they stand after.
        tick: Tick,
        /// In order of id.
        entities: &'a [(EntityId, Flat)],
    },
    /// Run one tick on them.
    #[non_exhaustive]
    Advance {
        /// Which.
        tick: Tick,
        /// What the player holds. There is none while the server has the seat empty, and it is empty until the first is set.
        input: Option<&'a [u8]>,
        /// The player's commands.
        commands: &'a [Vec<u8>],
        /// Whether the tick has run before. Then leave what is lent as it is.
        is_replay: bool,
    },
    /// Give each of them to [`save`](super::Session::save).
    Save,
}

/// A prediction that was wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Correction {
    /// The tick after which the server had another state.
    pub tick: Tick,
    /// The first entity that differed.
    pub entity: EntityId,
    /// Its first field that did, as predicted and then as it was.
    pub mismatch: Mismatch,
    /// The ticks that were run again.
    pub replayed: Range<Tick>,
}

impl fmt::Display for Correction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "after tick {}, in entity {}, {} on the server", self.tick, self.entity, self.mismatch)
    }
}

/// What a client tells its game.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientEvent {
    /// The header and the seat have come.
    Welcomed,
    /// Another server has [taken the match over](crate::authority::Server::restore). Play goes on by itself, but loans have ended, effects that
    /// were unconfirmed stay so, and there is no world for a round trip.
    Moved,
    /// The game went back, and ran its inputs again.
    Corrected(Correction),
    /// This machine simulates this entity from the server's state on: at first, and again after each refusal.
    Lent(EntityId),
    /// The server has taken it back.
    Recalled(EntityId),
    /// This client is out of the match. To come back, connect again with a new one.
    Closed(Refusal),
}

/// How a client is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClientStats {
    /// The tick that it runs next.
    pub tick: Tick,
    /// The newest that the server has told of.
    pub answered: Tick,
    /// How far it runs ahead of the server, if the link is as long each way.
    pub lead: Duration,
    /// From an input to the next snapshot after its arrival, with the waits for frames and ticks.
    pub round_trip: Duration,
    /// How long after a snapshot's usual arrival it is drawn.
    pub view_delay: Duration,
    /// How often a prediction was wrong.
    pub corrections: u64,
    /// The ticks that it ran again.
    pub replayed_ticks: u64,
    /// How fast the server's time runs: under 100 while it is overloaded.
    pub speed_percent: u8,
    /// Effects that came over a second late, and were not reported.
    pub dropped_effects: u64,
}
