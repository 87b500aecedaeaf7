//! What a session is told, and what it tells.

use std::time::Duration;

use tickwire_wire::Tick;

use crate::{Frame, Header};

/// How one machine runs the log. The players of a match need not choose alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pacing {
    /// Lockstep, behind a buffer that grows when ticks come late and shrinks while they do not.
    #[default]
    Adaptive,
    /// Lockstep, this far behind the quickest arrivals.
    Buffered(Duration),
    /// Lockstep with no buffer: a tick runs when it arrives. Draw through a [`Smoother`](crate::Smoother).
    Immediate,
    /// The game runs on time with a guess at what has not come, and again if that was wrong. A spectator has
    /// nothing to gain by it, and runs adaptively.
    Rollback {
        /// How many ticks later the player's own input counts, up to 64. Each makes rollbacks a tick shorter.
        input_delay: u8,
        /// How many ticks of another player's input may be guessed before the game waits, from 1 to 128. With longer
        /// turns they count from the open turn's last tick.
        window: u8,
    },
}

impl Pacing {
    /// Rollback with an input delay of 2 ticks and a window of 10.
    pub const ROLLBACK: Self = Self::Rollback { input_delay: 2, window: 10 };
}

/// A session's own settings. Those of the match are its [`Rules`](crate::Rules).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Default: adaptive lockstep.
    pub pacing: Pacing,
    /// The time that one [`Game::update`](crate::Game::update) may spend on catching up. Default 8 ms.
    pub catch_up_budget: Duration,
    /// Whether each round waits for a call of [`loaded`](crate::Session::loaded). Default: no.
    pub waits_to_load: bool,
    /// Whether to join by running the match from tick 0, instead of from a recent state. Default: no.
    pub from_start: bool,
    /// Whether to keep a replay, for [`poll_recording`](crate::Session::poll_recording). Default: no.
    pub records: bool,
    /// Whether the carrier can lose messages. If it cannot, as over TCP or KCP, nothing is repeated. Default: yes.
    pub carrier_loses: bool,
    /// The most memory for the states of the last 4 s, by which a desync's field is named. Default 32 MiB.
    pub evidence_bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Pacing::default().into()
    }
}

impl From<Pacing> for Options {
    fn from(pacing: Pacing) -> Self {
        Self {
            pacing,
            catch_up_budget: Duration::from_millis(8),
            waits_to_load: false,
            from_start: false,
            records: false,
            carrier_loses: true,
            evidence_bytes: 32 << 20,
        }
    }
}

/// Something that the engine must do before it polls again.
#[derive(Debug)]
#[non_exhaustive]
pub enum Request<'a> {
    /// Make the world as it is before tick 0.
    Start(&'a Header),
    /// Replace the world by one that was exported, here or elsewhere.
    #[non_exhaustive]
    Import {
        /// Of the round that it belongs to.
        header: &'a Header,
        /// Its checksum is the agreed one.
        bytes: &'a [u8],
        /// The tick that it runs next.
        tick: Tick,
    },
    /// Keep a copy of the world in this slot. Slots are small numbers, and only rollback uses them.
    #[non_exhaustive]
    Save {
        /// Which.
        slot: usize,
    },
    /// Go back to the copy in this slot, and keep it there.
    #[non_exhaustive]
    Load {
        /// Which.
        slot: usize,
        /// The tick that it runs next.
        tick: Tick,
    },
    /// Run one tick.
    #[non_exhaustive]
    Advance {
        /// Its inputs.
        frame: &'a Frame,
        /// Whether they are final.
        is_confirmed: bool,
    },
    /// Append all of a world, so that equal worlds give equal bytes. Its checksum is made from these.
    #[non_exhaustive]
    Export {
        /// That of the copy, or none for the present world.
        slot: Option<usize>,
        /// Empty.
        bytes: &'a mut Vec<u8>,
    },
}

/// How a round is going.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The tick that the game runs next.
    pub tick: Tick,
    /// The ticks before this one are final.
    pub confirmed: Tick,
    /// How many ticks the game is past the last input of the slowest other player.
    pub predicted_ticks: u64,
    /// The ticks that were due and had to wait for the network.
    pub stalled_ticks: u64,
    /// How often the game has gone back.
    pub rollbacks: u64,
    /// The ticks that it ran again.
    pub replayed_ticks: u64,
    /// To the relay, for a player.
    pub round_trip: Duration,
    /// Of lockstep.
    pub buffer: Duration,
    /// The last tick whose checksum was made, and that checksum.
    pub checksum: Option<(Tick, u32)>,
}
