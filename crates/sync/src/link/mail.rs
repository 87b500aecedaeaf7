//! The messages that are not inputs or frames.

use tickwire_wire::{DecodeError, Mismatch, Tick, Wire};

use crate::event::Fields;
use crate::log::{Bookmark, FAR, State};
use crate::{Build, Change, Denial, Desync, Header, Judge, Seat};

/// How much of its log a peer offers to a new host.
pub(crate) const MAX_TAIL_LEN: usize = 32 << 10;
const MAX_TEXT_LEN: usize = 200;

#[derive(Wire, Clone, Debug)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Hello {
    pub(crate) build: Build,
    /// Whether it has a use for previews.
    pub(crate) predicts: bool,
    pub(crate) repeats: bool,
    pub(crate) from_start: bool,
    /// Whether it passes the match on, and so wants every keyframe.
    pub(crate) is_repeater: bool,
    /// From a peer that has lost its host: the round that it was in, and where its log ends, with the last
    /// bytes before that.
    pub(crate) round: Option<u32>,
    #[wire(range = 0..=FAR)]
    pub(crate) log_end: u64,
    #[wire(max_len = MAX_TAIL_LEN)]
    pub(crate) tail: Vec<u8>,
}

impl Hello {
    pub(crate) const fn new(build: Build) -> Self {
        let (predicts, repeats, from_start, is_repeater) = (false, true, false, false);
        Self { build, predicts, repeats, from_start, is_repeater, round: None, log_end: 0, tail: Vec::new() }
    }
}

#[derive(Wire, Clone, Debug)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Welcome {
    #[wire(range = 0..=15)]
    pub(crate) epoch: u8,
    pub(crate) round: u32,
    pub(crate) header: Header,
    #[wire(max_len = 256)]
    pub(crate) seats: Vec<Seat>,
    /// Whether it should report checksums, and whether of every tick, however far behind it is.
    pub(crate) is_checked: bool,
    pub(crate) is_verifier: bool,
    /// It sends no input until it has this many ticks of the log.
    #[wire(range = 0..=FAR)]
    pub(crate) sealed: u64,
}

impl Welcome {
    pub(crate) fn checked(self) -> Result<Self, DecodeError> {
        let has_seats = self.seats.is_sorted_by(|a, b| a < b)
            && self.seats.iter().all(|seat| seat.index() < self.header.seats.len());
        (has_seats && self.header.check().is_ok()).then_some(self).ok_or(DecodeError::Invalid("header"))
    }
}

/// Where a peer enters the log, or is put right.
#[derive(Wire, Clone, Debug)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Keyframe {
    pub(crate) bookmark: Bookmark,
    /// Tick 0 needs none.
    pub(crate) state: Option<State>,
}

/// Checksums in a row, `checksum_ticks` apart.
#[derive(Wire, Clone, Debug, Default)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Checks {
    /// How many ticks had run at the first.
    #[wire(varint)]
    pub(crate) ticks: u64,
    #[wire(max_len = Checks::MOST)]
    pub(crate) sums: Vec<u32>,
}

impl Checks {
    pub(crate) const MOST: usize = 255;

    /// Adds one, unless it is full or this is not the next in the row.
    #[inline]
    pub(crate) fn push(&mut self, ticks: u64, sum: u32, every: u16) -> bool {
        if self.sums.is_empty() {
            self.ticks = ticks;
        }
        let fits =
            self.sums.len() < Self::MOST && ticks == self.ticks + self.sums.len() as u64 * u64::from(every);
        self.sums.extend(fits.then_some(sum));
        fits
    }

    /// Each with the ticks that had run.
    pub(crate) fn each(&self, every: u16) -> impl Iterator<Item = (u64, u32)> {
        (0..)
            .map(move |place| self.ticks.saturating_add(place * u64::from(every)))
            .zip(self.sums.iter().copied())
    }
}

#[derive(Wire, Debug)]
#[wire(crate = tickwire_wire)]
pub(crate) enum Up {
    /// A `life` counts the keyframes that a peer has taken, so that what it said before is ignored.
    Checks {
        life: u8,
        checks: Checks,
    },
    /// The answer to a fetch.
    State {
        life: u8,
        asked: Option<u64>,
        state: Option<State>,
    },
    Ask(Change),
}

#[derive(Wire, Debug)]
#[wire(crate = tickwire_wire)]
pub(crate) enum Down {
    Welcome(Welcome),
    Keyframe(Keyframe),
    /// Asks for the state after so many ticks, or for the newest.
    Fetch(Option<u64>),
    Denied(Denial),
    Desync(Report),
}

/// A [`Desync`] as it travels.
#[derive(Wire, Debug)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Report {
    tick: Tick,
    seat: Option<Seat>,
    judge: Judge,
    #[wire(max_len = [Fields::MOST, MAX_TEXT_LEN])]
    fields: Vec<[String; 3]>,
}

impl From<&Desync> for Report {
    fn from(desync: &Desync) -> Self {
        let cut = |text: &String| text[..text.floor_char_boundary(MAX_TEXT_LEN)].into();
        let fields =
            desync.fields.iter().map(|it| [&it.field, &it.values[0], &it.values[1]].map(cut)).collect();
        Self { tick: desync.tick, seat: desync.seat, judge: desync.judge, fields }
    }
}

impl From<Report> for Desync {
    fn from(Report { tick, seat, judge, fields }: Report) -> Self {
        // The relay may be another player's, and these end up in logs.
        let fields = fields.into_iter().map(|texts| texts.map(|text| text.replace(char::is_control, " ")));
        let fields = fields.map(|[field, odd, trusted]| Mismatch::new(field, [odd, trusted])).collect();
        Self { tick, seat, judge, fields }
    }
}

#[derive(Wire, Clone, Copy, Debug, Default)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Ping {
    /// The player's clock, which wraps.
    pub(crate) sent_us: u32,
    #[wire(range = 0..=1023, clamp)]
    pub(crate) round_trip_ms: u32,
    /// How many bots it can run now.
    pub(crate) capacity: u8,
}

#[derive(Wire, Clone, Copy, Debug)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Pong {
    /// The ping's time, and that for which the relay held it. One that tells of a new pace has none.
    pub(crate) echo_us: Option<u32>,
    /// The relay's clock, in 64ths of a tick.
    #[wire(varint)]
    pub(crate) position: i64,
    /// Zero while that clock stands.
    pub(crate) hertz: f32,
}
