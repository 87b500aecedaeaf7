use tickwire_wire::Time;

use crate::shared::Shared;
use crate::{Absence, Event, PeerId};

/// A peer that comes and goes makes no more events than this, until the game has read some.
const MAX_UNREAD: u8 = 4;
/// A Pause is sent this often at once, since there may be no time to wait for an ack.
const PAUSE_COPIES: u8 = 3;

/// Who is away, and what the game has been told of it.
#[derive(Debug)]
pub(super) struct Presence {
    /// With no connection: since when the peer has been silent, and why.
    pub(super) lost: (Time, Absence),
    pub(super) is_paused: bool,
    /// While this side is suspended.
    pub(super) pauses_owed: u8,
    is_told_away: bool,
    unread: u8,
}

impl Presence {
    pub(super) const fn new(now: Time) -> Self {
        Self {
            lost: (now, Absence::Silent),
            is_paused: false,
            pauses_owed: 0,
            is_told_away: false,
            unread: 0,
        }
    }

    pub(super) fn suspend(&mut self) {
        self.pauses_owed = PAUSE_COPIES;
    }

    /// The peer has not said that it is away, nor has the game been told so.
    pub(super) const fn is_here(&self) -> bool {
        !(self.is_paused || self.is_told_away)
    }

    pub(super) fn report(&mut self, peer: PeerId, absence: Option<Absence>, shared: &mut Shared) {
        if absence.is_some() != self.is_told_away && self.unread < MAX_UNREAD {
            (self.is_told_away, self.unread) = (absence.is_some(), self.unread + 1);
            shared.events.push_back(
                absence.map_or(Event::Restored { peer }, |cause| Event::Interrupted { peer, cause }),
            );
        }
    }

    pub(super) fn on_read(&mut self) {
        self.unread -= 1;
    }
}
