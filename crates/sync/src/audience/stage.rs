//! One round as it is shown: its log, the keyframes by which to enter it, and how much spectators may see.

use std::collections::VecDeque;
use std::time::Duration;

use tickwire_wire::Time;

use crate::Header;
use crate::link::{Down, Keyframe, Letter, letter};
use crate::log::{Cursor, Log, State};

/// A keyframe, ready to send.
#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) cursor: Cursor,
    pub(crate) letter: Letter,
}

impl Entry {
    fn new(cursor: Cursor, state: Option<State>) -> Self {
        Self { letter: letter(&Down::Keyframe(Keyframe { bookmark: cursor.bookmark(), state })), cursor }
    }
}

/// A length of the log.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub(super) offset: u64,
    pub(super) ticks: u64,
}

impl Mark {
    pub(super) const fn at(cursor: &Cursor) -> Self {
        Self { offset: cursor.offset, ticks: cursor.ticks() }
    }
}

#[derive(Debug)]
pub(crate) struct Stage {
    pub(crate) round: u32,
    pub(crate) header: Header,
    pub(crate) log: Log,
    /// Tick 0, if the log has it.
    pub(super) opening: Option<Entry>,
    /// The newest that spectators may see, and those after it.
    keyframes: VecDeque<Entry>,
    pub(crate) delay: Duration,
    /// When the log reached each length that is not public yet.
    marks: VecDeque<(Time, Mark)>,
    /// Where the log ends for spectators.
    pub(super) public: Mark,
}

impl Stage {
    pub(crate) fn new(round: u32, header: Header, log: Log, delay: Duration) -> Self {
        let opening = (log.start.ticks() == 0).then(|| Entry::new(log.start.clone(), None));
        let (keyframes, marks, public) = (VecDeque::new(), VecDeque::new(), Mark::at(&log.start));
        Self { round, header, log, opening, keyframes, delay, marks, public }
    }

    /// Lets spectators see what has waited long enough.
    pub(super) fn release(&mut self, now: Time) {
        if self.log.end.offset > self.marks.back().map_or(self.public, |mark| mark.1).offset {
            self.marks.push_back((now, Mark::at(&self.log.end)));
        }
        while let Some((_, mark)) = self.marks.pop_front_if(|(at, _)| *at + self.delay <= now) {
            self.public = mark;
        }
        while self.keyframes.get(1).is_some_and(|entry| entry.cursor.offset <= self.public.offset) {
            self.keyframes.pop_front();
        }
    }

    /// The newest way in for someone who may see the log up to `end`.
    pub(super) fn entry(&self, end: u64) -> Option<&Entry> {
        self.keyframes.iter().rev().find(|entry| entry.cursor.offset <= end).or(self.opening.as_ref())
    }

    pub(crate) fn newest(&self) -> Option<&Cursor> {
        self.entry(u64::MAX).map(|entry| &entry.cursor)
    }

    pub(crate) fn add_keyframe(&mut self, cursor: Cursor, state: State) {
        if self.newest().is_some_and(|newest| newest.ticks() >= cursor.ticks()) {
            return;
        }
        // However many are asked for, a delay keeps about one for each period, and 64 at most.
        let gap = self.log.tempo().ticks_in(self.header.rules.keyframe_every.max(self.delay / 32) / 2);
        let mut last = self.keyframes.iter().rev().map(|entry| entry.cursor.ticks());
        if last.next().zip(last.next()).is_some_and(|(last, before)| last - before < gap) {
            self.keyframes.pop_back();
        }
        self.keyframes.push_back(Entry::new(cursor, Some(state)));
    }
}
