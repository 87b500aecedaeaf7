//! What sessions and relays tell their owners, and each other.

use std::collections::VecDeque;
use std::fmt;

use tickwire_wire::{DecodeError, Mismatch, Tick, TickRate, Wire};

use crate::{Build, Note, Seat};

/// What a player or the relay's owner may ask of a match that is running.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
pub enum Change {
    /// Ticks stop.
    Pause,
    /// Ticks and commands flow, and the game's clock stands.
    SoftPause,
    /// Ends either pause. Of the players, only the one who began it may.
    Resume,
    /// Each tick stands for another span of the game's time.
    Rate(TickRate),
    /// Ticks come faster or slower, and stand for the same time: from 10 to 1,000 percent.
    Speed(u16),
}

/// Why a [`Change`] was not made.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum Denial {
    #[error("the rules do not let this player do that")]
    NotAllowed,
    #[error("this player has no pauses left")]
    NoPausesLeft,
    #[error("the match is paused already")]
    Paused,
    #[error("the match is not paused")]
    NotPaused,
    #[error("the match has not begun, or is over")]
    NotRunning,
    #[error("a speed is from 10 to 1000 percent, and gives at most 1000 ticks a second")]
    BadPace,
    #[error("too many changes are waiting for the next tick")]
    TooMany,
}

/// Why a peer is out of a match.
#[derive(Wire, Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum Refusal {
    #[error("it speaks another version of tickwire's protocol")]
    Version,
    #[error("it was not admitted to the match; each new session must be")]
    NotAdmitted,
    #[error("the match is played with the build {needed}, and it has {found}")]
    Build { needed: Build, found: Build },
    #[error("another connection has taken its seat")]
    Replaced,
    #[error("it sent an input for {0}, which is not its own")]
    NotItsSeat(Seat),
    #[error("it sent an input for tick {0}, which is far in the future")]
    FarFuture(Tick),
    #[error("it sent {0} bytes at once, which is over the limit")]
    TooLarge(u64),
    #[error("it sends more than the limit allows")]
    Flood,
    #[error("it does not take what it is sent")]
    TooSlow,
    #[error("a message could not be read: {}", .0.escape_debug())]
    Malformed(#[wire(max_len = 200)] String),
    #[error("the relay is gone, and no peer could carry on from where it stopped")]
    RelayLost,
}

impl From<DecodeError> for Refusal {
    fn from(error: DecodeError) -> Self {
        Self::Malformed(error.to_string())
    }
}

/// What made one checksum the right one.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
pub enum Judge {
    /// The verifier has it.
    Verifier,
    /// Most players have it.
    Majority,
    /// There was no majority, as between two players. One was picked so that play goes on, and the
    /// fault may be on either side.
    Tie,
}

/// A peer whose state has parted from the agreed one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Desync {
    /// The first tick after which its checksum differed.
    pub tick: Tick,
    /// Its seat, unless it is a spectator.
    pub seat: Option<Seat>,
    /// What it was judged by.
    pub judge: Judge,
    /// The first fields that differ, with its value and then the trusted one. There are none if either
    /// side had forgotten that tick, or did not answer.
    pub fields: Vec<Mismatch>,
}

impl fmt::Display for Desync {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = self.seat.map_or("a spectator".into(), |seat| seat.to_string());
        let judge = match self.judge {
            Judge::Verifier => "the verifier",
            Judge::Majority => "the majority",
            Judge::Tie => "another player, with no majority",
        };
        write!(f, "after tick {}, {who} differs from {judge}{}", self.tick, Fields(&self.fields))
    }
}

/// Mismatches, as the end of a sentence.
pub(crate) struct Fields<'a>(pub(crate) &'a [Mismatch]);

impl Fields<'_> {
    /// The most that a report names.
    pub(crate) const MOST: usize = 8;
}

impl fmt::Display for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = self.0.iter().enumerate();
        fields.try_for_each(|(place, field)| write!(f, "{} {field}", if place == 0 { ':' } else { ';' }))
    }
}

/// What a [`Session`](crate::Session) tells its game.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A round's [header](crate::Session::header) has come, and loading can begin.
    Welcomed,
    /// The log has this note at this tick, which the game may not have reached yet. One who joins late is also told
    /// the old notes of the ticks that it catches up on.
    Note(Tick, Note),
    /// What this player asked for was not done.
    Denied(Denial),
    /// This peer or another player was out of sync. The odd one is restored, and plays on.
    Desync(Desync),
    /// The peer that ran the relay has gone, and another has taken over.
    NewHost(Seat),
    /// The game has run the round's last tick.
    Finished,
    /// This peer is out of the match. Close its connections, so that no other waits for it as a host. To come back, make a
    /// new session.
    Closed(Refusal),
}

/// What a [`Relay`](crate::Relay) tells its owner.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelayEvent<P> {
    /// Loading is over, and tick 0 is near.
    Started,
    /// This note was sealed into this tick.
    Note(Tick, Note),
    /// This peer was out of sync, and is being restored.
    Desync(P, Desync),
    /// A verifier that came late has another state after this tick than the players had agreed on.
    Overruled(Tick),
    /// This peer has been put out, and told why. Its connection can be closed.
    Refused(P, Refusal),
    /// The round has ended, and its last checksums are judged.
    Finished,
}

/// Events that wait to be polled. An owner who never polls loses the oldest.
#[derive(Debug)]
pub(crate) struct Events<E>(VecDeque<E>);

impl<E> Events<E> {
    const MOST: usize = 4096;

    pub(crate) const fn new() -> Self {
        Self(VecDeque::new())
    }

    pub(crate) fn push(&mut self, event: E) {
        if self.0.len() == Self::MOST {
            self.0.pop_front();
        }
        self.0.push_back(event);
    }

    pub(crate) fn poll(&mut self) -> Option<E> {
        self.0.pop_front()
    }
}
