//! The log of sealed frames, which every mode of play runs on.

mod frame;
mod held;
mod lane;
mod quota;
mod tape;

use tickwire_wire::{DecodeError, Mismatch, Reader, Schema, Wire};

pub(crate) use self::frame::{FAR, Flow, Place, Tempo, extras, write_command, write_note};
pub use self::frame::{Frame, MAX_COMMAND_LEN, Note};
pub use self::held::MAX_INPUT_LEN;
pub(crate) use self::held::{Held, read_body, write_body};
pub(crate) use self::lane::{Lane, MAX_LEAD};
pub(crate) use self::quota::Quota;
pub(crate) use self::tape::Tape;
use crate::event::Fields;
use crate::{Header, Refusal, checksum};

/// The relay ends a round whose log has grown to this.
pub(crate) const MAX_LOG_LEN: u64 = 256 << 20;
/// More than every seat may send in one tick.
const MAX_FRAME_LEN: usize = 32 << 20;
pub(crate) const MAX_STATE_LEN: usize = 64 << 20;
pub(crate) const MAX_SCHEMA_LEN: usize = 1 << 20;

/// A place between two frames, with all that is needed to read on from it.
#[derive(Clone, Debug)]
pub(crate) struct Cursor {
    pub(crate) offset: u64,
    /// The frame before it.
    pub(crate) frame: Frame,
}

impl Cursor {
    pub(crate) fn before_start(header: &Header) -> Self {
        Self { offset: 0, frame: Frame::before_start(header) }
    }

    /// The ticks before it, which is also the number of the next.
    #[inline]
    pub(crate) const fn ticks(&self) -> u64 {
        self.frame.tempo.ticks
    }

    /// Moves past the next frame if all of it has come, and gives its body.
    #[inline]
    pub(crate) fn advance<'a>(&mut self, tape: &'a Tape) -> Result<Option<&'a [u8]>, Refusal> {
        let Some(record) = tape.record(self.offset, MAX_FRAME_LEN)? else { return Ok(None) };
        self.frame.read_next(record.body)?;
        self.offset = record.end;
        Ok(Some(record.body))
    }

    pub(crate) fn bookmark(&self) -> Bookmark {
        Bookmark { offset: self.offset, tempo: self.frame.tempo, places: self.frame.places.clone() }
    }
}

/// A cursor as it travels.
#[derive(Wire, Clone, Debug, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Bookmark {
    #[wire(range = 0..=FAR)]
    pub(crate) offset: u64,
    pub(crate) tempo: Tempo,
    #[wire(max_len = 256)]
    places: Vec<Place>,
}

impl Bookmark {
    pub(crate) fn open(&self, header: &Header) -> Result<Cursor, DecodeError> {
        let frame = Frame { tempo: self.tempo, places: self.places.clone(), extras: Vec::new() };
        let fits =
            self.places.len() == header.seats.len() && Tempo::is_possible(self.tempo.rate, self.tempo.speed);
        fits.then_some(Cursor { offset: self.offset, frame }).ok_or(DecodeError::Invalid("place in the log"))
    }
}

/// A game's whole state.
#[derive(Wire, Clone, Debug, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(crate) struct State {
    /// How many ticks have run.
    #[wire(range = 0..=FAR)]
    pub(crate) ticks: u64,
    /// The description of its schema, so that a relay or a tool can name its fields. It may be empty.
    #[wire(max_len = MAX_SCHEMA_LEN)]
    pub(crate) schema: Vec<u8>,
    #[wire(max_len = MAX_STATE_LEN)]
    pub(crate) bytes: Vec<u8>,
}

impl State {
    pub(crate) fn checksum(&self) -> u32 {
        checksum(&self.bytes)
    }

    /// Where `other` differs from this one, with the other's value first.
    pub(crate) fn mismatches_in(&self, other: &[u8]) -> Vec<Mismatch> {
        let schema = Schema::from_description(&mut Reader::new(&self.schema));
        schema.and_then(|schema| schema.mismatches([other, &self.bytes], Fields::MOST)).unwrap_or_default()
    }
}

/// The frames from some tick on. All before `end` are known to be sound.
#[derive(Clone, Debug)]
pub(crate) struct Log {
    pub(crate) tape: Tape,
    pub(crate) start: Cursor,
    pub(crate) end: Cursor,
}

impl Log {
    pub(crate) fn new(start: Cursor) -> Self {
        Self { tape: Tape::at(start.offset), end: start.clone(), start }
    }

    /// How many ticks are sealed.
    #[inline]
    pub(crate) const fn ticks(&self) -> u64 {
        self.end.ticks()
    }

    #[inline]
    pub(crate) const fn tempo(&self) -> &Tempo {
        &self.end.frame.tempo
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.tempo().flow == Flow::Ended
    }

    /// Takes a piece from a peer, and calls `each` with every frame that is now whole, and its body.
    #[inline]
    pub(crate) fn receive(
        &mut self,
        offset: u64,
        piece: &[u8],
        mut each: impl FnMut(&Frame, &[u8]),
    ) -> Result<(), Refusal> {
        if self.tape.end() - self.start.offset > MAX_LOG_LEN + MAX_FRAME_LEN as u64 {
            return Err(Refusal::Flood);
        }
        self.tape.receive(offset, piece);
        while let Some(body) = self.end.advance(&self.tape)? {
            each(&self.end.frame, body);
        }
        Ok(())
    }

    pub(crate) fn push(&mut self, body: &[u8]) -> Result<(), Refusal> {
        self.tape.push(1, body);
        self.end.advance(&self.tape).map(drop)
    }

    /// Its last bytes, up to `most`, without any frame that is not whole.
    pub(crate) fn tail(&mut self, most: usize) -> &[u8] {
        self.tape.truncate(self.end.offset);
        self.tape.slice(self.end.offset.saturating_sub(most as u64).max(self.start.offset)..self.end.offset)
    }

    /// Whether another copy, which ends at `end` with these bytes, is a beginning of this one.
    pub(crate) fn has_tail(&self, end: u64, tail: &[u8]) -> bool {
        (self.start.offset..=self.end.offset).contains(&end) && {
            let own = self.tape.slice(end.saturating_sub(tail.len() as u64).max(self.start.offset)..end);
            tail.ends_with(own)
        }
    }

    /// Takes what a longer copy has beyond this one, if that is sound.
    pub(crate) fn extend_by_tail(&mut self, end: u64, tail: &[u8]) {
        let mut longer = self.clone();
        let read = longer.receive(end.saturating_sub(tail.len() as u64), tail, |_, _| {});
        if read.is_ok() && longer.end.offset == end && longer.has_tail(end, tail) {
            *self = longer;
        }
    }

    /// Moves a cursor of this log past one more frame, which must be sealed.
    #[inline]
    pub(crate) fn advance(&self, cursor: &mut Cursor) -> &[u8] {
        cursor.advance(&self.tape).ok().flatten().expect("the end of the log has read the same frame")
    }

    /// The cursor after so many ticks, found from `near` if that lies before it.
    pub(crate) fn seek(&self, near: &Cursor, ticks: u64) -> Option<Cursor> {
        (self.start.ticks()..=self.ticks()).contains(&ticks).then(|| {
            let mut cursor = if near.ticks() <= ticks { near } else { &self.start }.clone();
            (cursor.ticks()..ticks).for_each(|_| _ = self.advance(&mut cursor));
            cursor
        })
    }
}
