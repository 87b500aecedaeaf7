//! What is fixed before a match begins.

use std::fmt;
use std::time::Duration;

use tickwire_wire::{TickRate, Wire};

use crate::VERSION;

const MAX_SEATS: usize = 16_383;
/// Every machine of a relay's match is sent every input.
const MAX_RELAYED_SEATS: usize = 256;
const MAX_SETUP_LEN: usize = 64 << 10;
const MAX_NAME_LEN: usize = 64;
const MAX_TURN_TICKS: u8 = 32;
/// The most ticks in a second, with the game's speed counted in.
pub(crate) const MAX_HERTZ: f64 = 1000.0;

/// A place in a match, counted from 0. A player or a bot fills it.
#[derive(Wire, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[wire(crate = tickwire_wire)]
pub struct Seat(#[wire(varint)] pub u16);

impl Seat {
    /// Its number, for indexing a table.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn all(count: usize) -> impl Iterator<Item = Self> + Clone {
        (0..count).map(|index| Self(index as u16))
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seat {}", self.0)
    }
}

/// Who fills a seat.
#[derive(Wire, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub enum Occupant {
    /// Nobody. A player may come later.
    Empty,
    /// A player.
    #[default]
    Player,
    /// A bot, which the relay deals to one of the players' machines.
    Bot,
}

/// How a seat starts.
#[derive(Wire, Clone, Debug, Default, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
pub struct SeatSetup {
    /// Its team, for the game to read.
    pub team: u8,
    /// Tick 0 waits only for seats that start with a player.
    pub occupant: Occupant,
}

/// The code and content that a match is played with. Two machines agree only if their builds do.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub struct Build {
    #[wire(max_len = MAX_NAME_LEN)]
    name: String,
    hash: u64,
}

impl Build {
    /// `name` says which game and version, and is cut to 64 bytes. `content` is whatever else decides how
    /// the game runs, such as maps and tables. All of both is hashed.
    pub fn new(name: &str, content: &[&[u8]]) -> Self {
        // FNV-1a, since it must never change. It guards against mistakes, not against cheats.
        let mut hash = 0xcbf2_9ce4_8422_2325_u64;
        for part in [name.as_bytes()].iter().chain(content) {
            for byte in (part.len() as u64).to_le_bytes().iter().chain(*part) {
                hash = (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
            }
        }
        Self { name: name[..name.floor_char_boundary(MAX_NAME_LEN)].into(), hash }
    }

    /// Which game and version.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The hash of the name and the content.
    pub const fn hash(&self) -> u64 {
        self.hash
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({:016x})", self.name, self.hash)
    }
}

/// When the relay closes a turn.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
pub enum Sealing {
    /// When all inputs are in.
    Strict {
        /// How long one player may hold the match. It is earned back at a second in ten. Once it is
        /// spent, turns close without that player until their inputs come in time again.
        patience: Duration,
    },
    /// On the clock. An input that is late runs in the next open turn.
    Timed {
        /// How long a turn stays open after it is due: none for lockstep, and for rollback the time that
        /// an input takes to arrive.
        wait: Duration,
    },
}

/// Which players may do a thing. Whoever runs the relay always may.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
pub enum Who {
    /// None.
    Nobody,
    /// All.
    Anyone,
    /// The one in this seat.
    Only(Seat),
}

impl Who {
    pub(crate) fn includes(self, seats: &[Seat]) -> bool {
        match self {
            Self::Only(seat) => seats.contains(&seat),
            _ => self == Self::Anyone,
        }
    }
}

/// How a relay runs a match.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
pub struct Rules {
    /// Default: strict, with a patience of 3 s.
    pub sealing: Sealing,
    /// The ticks that are sent and sealed together, from 1 to 32. Default 1.
    pub turn_ticks: u8,
    /// The ticks between checksums, each of which encodes the whole state. Default 1.
    pub checksum_ticks: u16,
    /// How long tick 0 waits for players to load. Those who miss it join late. Default 30 s.
    pub load_deadline: Duration,
    /// How far a player's inputs may lag before the seat counts as left. Default 5 s.
    pub away_after: Duration,
    /// Whether a seat that is left passes to a bot, instead of standing empty. Default: no.
    pub bots_take_over: bool,
    /// Default: anyone.
    pub may_pause: Who,
    /// How many pauses each player has. Default 3.
    pub pauses_each: u8,
    /// When a player's pause ends by itself. Default 60 s.
    pub longest_pause: Duration,
    /// Who may change the tick rate and the speed. Default: nobody.
    pub may_set_pace: Who,
    /// How far behind the match spectators are kept. Default: not at all.
    pub spectator_delay: Duration,
    /// The time between the whole states that replays and broadcasts keep. Default 30 s.
    pub keyframe_every: Duration,
}

impl Rules {
    /// The last tick of the turn that has this one.
    #[inline]
    pub(crate) fn turn_end(&self, tick: u64) -> u64 {
        (tick + 1).next_multiple_of(self.turn_ticks.into()) - 1
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            sealing: Sealing::Strict { patience: Duration::from_secs(3) },
            turn_ticks: 1,
            checksum_ticks: 1,
            load_deadline: Duration::from_secs(30),
            away_after: Duration::from_secs(5),
            bots_take_over: false,
            may_pause: Who::Anyone,
            pauses_each: 3,
            longest_pause: Duration::from_secs(60),
            may_set_pace: Who::Nobody,
            spectator_delay: Duration::ZERO,
            keyframe_every: Duration::from_secs(30),
        }
    }
}

/// All that a match starts from. The relay gives it to everyone, and a replay keeps it.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
pub struct Header {
    /// A peer with another build is refused.
    pub build: Build,
    /// For the game's random numbers.
    pub seed: u64,
    /// The tick rate at the start.
    pub rate: TickRate,
    /// From 1 to 256, or to 16,383 on an authoritative server.
    #[wire(max_len = MAX_SEATS)]
    pub seats: Vec<SeatSetup>,
    /// The game's own, such as the map and the heroes: up to 64 KiB.
    #[wire(max_len = MAX_SETUP_LEN)]
    pub setup: Vec<u8>,
    /// How it is run.
    pub rules: Rules,
}

/// A header that cannot be played, with the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the match cannot be set up: {0}")]
pub struct HeaderError(String);

impl HeaderError {
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

impl Header {
    /// A match of so many players, each on their own team while those last, with the default rules.
    pub fn new(build: Build, seed: u64, rate: TickRate, players: usize) -> Self {
        // One more than the limit is enough for `check` to refuse.
        let seats = Seat::all(players.min(MAX_SEATS + 1));
        let seats = seats.map(|seat| SeatSetup { team: seat.0 as u8, occupant: Occupant::Player }).collect();
        Self { build, seed, rate, seats, setup: Vec::new(), rules: Rules::default() }
    }

    pub(crate) fn check_follows(&self, earlier: &Self) -> Result<(), HeaderError> {
        if self.build == earlier.build {
            self.check()
        } else {
            Err(HeaderError("every round needs the same build".into()))
        }
    }

    pub(crate) fn check(&self) -> Result<(), HeaderError> {
        match (1..=MAX_RELAYED_SEATS).contains(&self.seats.len()) {
            true => self.check_for_any_mode(),
            false => Err(HeaderError("it needs from 1 to 256 seats".into())),
        }
    }

    pub(crate) fn check_for_any_mode(&self) -> Result<(), HeaderError> {
        let (rules, second) = (&self.rules, Duration::from_secs(1));
        let needs = [
            ((1..=MAX_SEATS).contains(&self.seats.len()), "it needs from 1 to 16,383 seats"),
            (hertz(self.rate, 100) <= MAX_HERTZ, "its rate must be 1000 Hz or less"),
            ((1..=MAX_TURN_TICKS).contains(&rules.turn_ticks), "turn_ticks must be from 1 to 32"),
            (rules.checksum_ticks > 0, "checksum_ticks must be 1 or more"),
            (rules.away_after >= second, "away_after must be a second or more"),
            (rules.keyframe_every >= second, "keyframe_every must be a second or more"),
            (rules.spectator_delay <= second * 3600, "spectator_delay must be an hour or less"),
        ];
        match needs.iter().find(|(is_met, _)| !is_met) {
            Some((_, need)) => Err(HeaderError((*need).into())),
            None => self.encode(VERSION, &mut Vec::new()).map_err(HeaderError::new),
        }
    }
}

/// The ticks in a second of wall time.
pub(crate) fn hertz(rate: TickRate, speed_percent: u16) -> f64 {
    let (ticks, seconds) = rate.ratio();
    f64::from(ticks) * f64::from(speed_percent) / (f64::from(seconds) * 100.0)
}
