//! The log in a file, with checksums and keyframes. `docs/protocol.md` has the bytes.

mod compare;
mod playback;
mod read;
mod recorder;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use tickwire_wire::{Mismatch, Tick, Wire};

pub use self::compare::Divergence;
pub use self::playback::{Playback, Verified};
pub use self::recorder::Recorded;
pub(crate) use self::recorder::Recorder;
use crate::event::Fields;
use crate::log::{Bookmark, Cursor, Log, State};
use crate::{Build, Frame, GameError, Header};

const MAGIC: &[u8; 8] = b"twreplay";
const FORMAT: u8 = 1;
/// Stands last in a whole file, so that a damaged length is not taken for a cut.
const END: &[u8; 8] = b"finished";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Section {
    Frame,
    Checks,
    Keyframe,
    /// The first and the last.
    Other,
}

#[derive(Wire)]
#[wire(crate = tickwire_wire)]
struct Opening {
    header: Header,
    bookmark: Bookmark,
}

/// Why a replay cannot be read or played.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum ReplayError {
    #[error("this is not a tickwire replay, or its first bytes are damaged")]
    NotAReplay,
    #[error(
        "the replay has format {0}, and this version of tickwire reads format {FORMAT}; it is newer, or damaged at byte 8"
    )]
    Format(u8),
    #[error("the replay ends before its match begins")]
    Empty,
    /// The bytes before `offset` are a replay that was cut short, and play.
    #[error("the replay is damaged or has been changed at byte {offset}, at tick {tick}")]
    #[non_exhaustive]
    Damaged { offset: usize, tick: Tick },
    #[error("the replay is from another build of the game: it has {recorded}, and this is {running}")]
    #[non_exhaustive]
    Build { recorded: Build, running: Build },
    /// A checksum holds no fields, so they are those of the next keyframe, with the game's value first.
    #[error("after tick {tick} the game's state is not the recorded one{}", Seen(seen))]
    #[non_exhaustive]
    Differs { tick: Tick, seen: Option<(Tick, Vec<Mismatch>)> },
    #[error("the replay has no tick {0}")]
    NoSuchTick(Tick),
    #[error(transparent)]
    Game(#[from] GameError),
}

/// The fields that differ at a keyframe, as the end of a sentence.
struct Seen<'a>(&'a Option<(Tick, Vec<Mismatch>)>);

impl std::fmt::Display for Seen<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0
            .iter()
            .try_for_each(|(tick, fields)| write!(f, ". In the keyframe after tick {tick}{}", Fields(fields)))
    }
}

/// A whole replay file in memory. It needs no game; a [`Playback`] runs one through it.
#[derive(Clone, Debug)]
pub struct Replay {
    header: Header,
    pub(crate) log: Log,
    /// Each with the ticks that had run, in order.
    pub(crate) checksums: Vec<(u64, u32)>,
    pub(crate) keyframes: BTreeMap<u64, State>,
    /// Places to seek from, in order.
    marks: Vec<Cursor>,
    is_complete: bool,
}

impl Replay {
    /// What the match started from.
    pub const fn header(&self) -> &Header {
        &self.header
    }

    /// The ticks that it has. They start after 0 if it was recorded by a latecomer.
    pub const fn ticks(&self) -> Range<Tick> {
        Tick(self.log.start.ticks())..Tick(self.log.ticks())
    }

    /// Whether it was written to the match's end, and not cut short.
    pub const fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Each tick that has a checksum of the state after it.
    pub fn checksums(&self) -> impl DoubleEndedIterator<Item = (Tick, u32)> + ExactSizeIterator {
        self.checksums.iter().map(|(ticks, sum)| (Tick(ticks - 1), *sum))
    }

    fn checksum_after(&self, ticks: u64) -> Option<u32> {
        self.checksums.binary_search_by_key(&ticks, |entry| entry.0).ok().map(|place| self.checksums[place].1)
    }

    /// Each tick that can be started from.
    pub fn keyframes(&self) -> impl ExactSizeIterator<Item = Tick> {
        self.keyframes.keys().copied().map(Tick)
    }

    /// The last keyframe up to a tick, and the tick that runs after it. Tick 0 needs none.
    fn entry(&self, tick: Tick) -> (Option<&State>, Tick) {
        let start = self.log.start.ticks();
        let keyframe = self.keyframes.range(..=tick.0.max(start)).next_back().map(|(_, state)| state);
        (keyframe, Tick(keyframe.map_or(start, |state| state.ticks)))
    }

    /// For an engine that keeps its own world: the last state up to a tick, and the frames that follow it. Tick 0
    /// has no state.
    pub fn seek(&self, tick: Tick) -> (Option<&[u8]>, Frames<'_>) {
        let (start, (keyframe, Tick(ticks))) = (&self.log.start, self.entry(tick));
        let near = self.marks[..self.marks.partition_point(|mark| mark.ticks() <= ticks)].last();
        let cursor =
            self.log.seek(near.unwrap_or(start), ticks).expect("a keyframe is taken only within the log");
        (keyframe.map(|state| &state.bytes[..]), Frames { log: Cow::Borrowed(&self.log), cursor })
    }

    /// All its frames.
    pub fn frames(&self) -> Frames<'_> {
        Frames { log: Cow::Borrowed(&self.log), cursor: self.log.start.clone() }
    }
}

/// Reads the frames of a [`Replay`] in order.
#[derive(Clone, Debug)]
pub struct Frames<'a> {
    log: Cow<'a, Log>,
    cursor: Cursor,
}

impl Frames<'_> {
    /// The same with a copy of the log, so that it can outlive its replay.
    pub fn into_owned(self) -> Frames<'static> {
        Frames { log: Cow::Owned(self.log.into_owned()), cursor: self.cursor }
    }

    /// The tick of the next.
    pub const fn tick(&self) -> Tick {
        Tick(self.cursor.ticks())
    }

    /// The next, until the replay ends.
    #[inline]
    pub fn next_frame(&mut self) -> Option<&Frame> {
        (self.cursor.ticks() < self.log.ticks()).then(|| {
            self.log.advance(&mut self.cursor);
            &self.cursor.frame
        })
    }
}
