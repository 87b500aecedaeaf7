//! What a server is told, and what it tells.

use std::time::Duration;

use tickwire_interest::{Config, InterestError};
use tickwire_snapshot::{Priority, SetError};
use tickwire_wire::{ColumnsError, DecodeError, EncodeError, EntityId, Tick, TickRate};

use crate::{HeaderError, Refusal};

/// A server's settings. Of the header's [`Rules`](crate::Rules) it heeds `away_after` and `bots_take_over`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServerOptions {
    /// How often the world is sent: from twice a second to every tick, which is the default.
    pub send_rate: Option<TickRate>,
    /// The furthest back that a shot is judged, up to 1 s. With zero nothing is compensated. Default 400 ms.
    pub max_rewind: Duration,
    /// What each player is sent of a large world. Default: all of it.
    pub sight: Option<Sight>,
    /// The first tick, under 2^40, for a world that goes on from an earlier run. Default 0.
    pub first_tick: Tick,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self { send_rate: None, max_rewind: Duration::from_millis(400), sight: None, first_tick: Tick(0) }
    }
}

/// How far a player sees, and how much each distance matters. A spectator sees everything.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sight {
    /// The layers, the margin and the index.
    pub interest: Config,
    /// One for each layer.
    pub priorities: Vec<Priority>,
}

impl Sight {
    /// A radius and a priority for each layer, from the nearest.
    pub fn new(layers: &[(f32, Priority)]) -> Self {
        let (radii, priorities): (Vec<f32>, _) = layers.iter().copied().unzip();
        Self { interest: Config::new(&radii), priorities }
    }
}

/// Why a server could not be made, or what was wrong with a tick.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum ServerError {
    #[error(transparent)]
    Header(#[from] HeaderError),
    #[error("the game cannot start from this header: {0}")]
    Start(DecodeError),
    #[error("the saved match cannot be read: {0}")]
    Saved(DecodeError),
    #[error(transparent)]
    Columns(#[from] ColumnsError),
    #[error(transparent)]
    Sight(#[from] InterestError),
    #[error("entity {0} cannot be published: {1}")]
    Entity(EntityId, SetError),
    #[error("entity {0} is published twice")]
    Twice(EntityId),
    #[error("an effect cannot be sent: {0}")]
    Effect(EncodeError),
}

/// What a server tells its owner.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerEvent<P> {
    /// This peer has been put out, and told why. Its connection can be closed.
    Refused(P, Refusal),
    /// The game did not accept what this peer made of an entity that is lent to it, or had no word of it for twice
    /// [`away_after`](crate::Rules::away_after).
    Rejected(P, EntityId),
    /// An effect about this entity reached no player, since it was not listed at any snapshot.
    NoSubject(EntityId),
}

/// How one client is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PeerStats {
    /// Whether its inputs fill its seat: from the first, until it is away.
    pub is_playing: bool,
    /// The ticks that it has played.
    pub ticks: u64,
    /// Those that ran without their input.
    pub starved_inputs: u64,
    /// The inputs that wait for their ticks.
    pub queued_inputs: usize,
    /// How early it is steered to deliver an input.
    pub buffer: Duration,
    /// How early its inputs have come, on average.
    pub mean_buffer: Duration,
    /// How old the world was that its last input was aimed at. If this is over `max_rewind`, its shots are judged too late.
    pub rewind: Duration,
    /// All that it has been sent, before the transport's own bytes.
    pub payload_bytes: u64,
    /// Effects that it was not sent, since it was out of reach or one tick had over 16 KiB of them.
    pub dropped_effects: u64,
}
