use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use tickwire_wire::Time;

use crate::buffers::{Arena, Pool};
use crate::handshake::noise::Secrets;
use crate::{Config, Event, PeerId};

/// The config's times in microseconds, since every poll reads them.
pub(crate) struct Patience {
    pub(crate) heartbeat_us: u64,
    pub(crate) connect_us: u64,
    pub(crate) connection_us: u64,
    pub(crate) session_us: u64,
    pub(crate) paused_us: u64,
    pub(crate) stall_us: u64,
}

/// What all of an endpoint's peers use.
pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) patience: Patience,
    pub(crate) secrets: Secrets,
    pub(crate) pool: Pool,
    pub(crate) arena: Arena,
    pub(crate) events: VecDeque<Event>,
    /// The peers that want paths from the driver.
    pub(crate) lookups: BTreeSet<PeerId>,
    pub(crate) is_suspended: bool,
}

impl Shared {
    pub(crate) fn new(config: Config, seed: [u8; 32]) -> Self {
        let micros = |span: Duration| (Time::ZERO + span).as_micros();
        let session = config.timeout.saturating_add(config.grace);
        Self {
            patience: Patience {
                heartbeat_us: micros(config.heartbeat),
                connect_us: micros(config.connect_timeout),
                connection_us: micros(config.timeout),
                session_us: micros(session),
                paused_us: micros(session.max(config.pause_timeout)),
                stall_us: micros(config.stall_timeout),
            },
            config,
            secrets: Secrets::new(seed),
            pool: Pool::default(),
            arena: Arena::default(),
            events: VecDeque::new(),
            lookups: BTreeSet::new(),
            is_suspended: false,
        }
    }
}
