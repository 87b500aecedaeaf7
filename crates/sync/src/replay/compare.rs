//! Where two replays part.

use std::fmt;

use tickwire_wire::{Mismatch, Tick};

use super::{Replay, Seen};
use crate::event::Fields;
use crate::{Frame, Header};

/// The first thing in which two replays differ. In each mismatch the first replay's value comes first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum Divergence {
    /// They are not of the same match.
    Header(Vec<Mismatch>),
    /// They were given different inputs, commands or notes.
    Inputs(Tick, Vec<Mismatch>),
    /// They were given the same, and one fell out of sync. The fields are those of the next keyframe that both have.
    State(Tick, Option<(Tick, Vec<Mismatch>)>),
    /// They agree wherever both have a tick, and this is the first that only one has.
    Length(Tick),
}

impl Divergence {
    /// The first tick that differs.
    pub const fn tick(&self) -> Option<Tick> {
        match self {
            Self::Header(_) => None,
            Self::Inputs(tick, _) | Self::State(tick, _) | Self::Length(tick) => Some(*tick),
        }
    }

    /// What differs, as far as it is known.
    pub fn fields(&self) -> &[Mismatch] {
        match self {
            Self::Header(fields) | Self::Inputs(_, fields) | Self::State(_, Some((_, fields))) => fields,
            _ => &[],
        }
    }
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(fields) => write!(f, "the headers differ{}", Fields(fields)),
            Self::Inputs(tick, fields) => write!(f, "the inputs differ at tick {tick}{}", Fields(fields)),
            Self::State(tick, seen) => {
                write!(f, "the inputs agree, and the states differ after tick {tick}{}", Seen(seen))
            }
            Self::Length(tick) => {
                write!(f, "they agree wherever both have a tick, but only one has tick {tick}")
            }
        }
    }
}

impl Replay {
    /// The first thing in which another differs from this one. Their rules may differ, which the game is not told.
    pub fn diff(&self, other: &Self) -> Option<Divergence> {
        let headers =
            [self, other].map(|replay| Header { rules: Default::default(), ..replay.header.clone() });
        if headers[0] != headers[1] {
            let [first, second] = headers.each_ref().map(crate::link::encoded);
            let fields = <Header as tickwire_wire::Wire>::schema(crate::VERSION)
                .mismatches([&first, &second], Fields::MOST);
            return Some(Divergence::Header(fields.unwrap_or_default()));
        }
        let ([ours, theirs], mut frames) = ([self, other].map(Self::ticks), [self, other].map(Self::frames));
        let start = ours.start.max(theirs.start);
        for frames in &mut frames {
            while frames.tick() < start && frames.next_frame().is_some() {}
        }
        let [first, second] = &mut frames;
        while let Some((first, second)) = first.next_frame().zip(second.next_frame()) {
            let (tick, ticks) = (first.tick(), first.tempo.ticks);
            if first != second {
                // A shorter match differs only in its last note.
                let is_last = ours.end != theirs.end && Tick(ticks) == ours.end.min(theirs.end);
                let fields = differences([first, second], is_last);
                if !fields.is_empty() {
                    return Some(Divergence::Inputs(tick, fields));
                }
            }
            let sums = [self, other].map(|replay| replay.checksum_after(ticks));
            let states = [self, other].map(|replay| replay.keyframes.get(&ticks).map(|state| &state.bytes));
            if matches!(sums, [Some(a), Some(b)] if a != b) || matches!(states, [Some(a), Some(b)] if a != b)
            {
                let seen = other.keyframes.range(ticks..).find_map(|(ticks, theirs)| {
                    let ours = self.keyframes.get(ticks)?;
                    Some((Tick(ticks - 1), theirs.mismatches_in(&ours.bytes)))
                });
                return Some(Divergence::State(tick, seen.filter(|(_, fields)| !fields.is_empty())));
            }
        }
        let alone =
            if ours.start != theirs.start { ours.start.min(theirs.start) } else { ours.end.min(theirs.end) };
        (ours != theirs).then_some(Divergence::Length(alone))
    }
}

fn differences(frames: [&Frame; 2], skips_notes: bool) -> Vec<Mismatch> {
    let seats = frames[0].seats().zip(frames[1].seats()).map(|(first, second)| {
        let values = [first, second].map(|(_, occupant, held)| format!("{occupant:?} holding {held:02x?}"));
        Mismatch::new(first.0.to_string(), values)
    });
    let commands = frames.map(|frame| format!("{:02x?}", frame.commands().collect::<Vec<_>>()));
    let notes = frames.map(|frame| {
        format!("{:?}", Vec::from_iter(frame.notes().filter(|_| !skips_notes).map(|note| note.to_string())))
    });
    let all = seats.chain([Mismatch::new("commands".into(), commands), Mismatch::new("notes".into(), notes)]);
    all.filter(|it| it.values[0] != it.values[1]).take(Fields::MOST).collect()
}
