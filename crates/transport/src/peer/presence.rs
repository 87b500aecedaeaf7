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
    /// When the peer's pause began, or the silence that no present connection has been seen to end.
    pub(super) away_since: Time,
    pub(super) is_moving: bool,
    pub(super) is_paused: bool,
    /// A late poll has been excused since the peer was last heard.
    pub(super) has_forgiven: bool,
    /// While this side is suspended.
    pub(super) pauses_owed: u8,
    pub(super) is_told_away: bool,
    unread: u8,
}

impl Presence {
    pub(super) const fn new(now: Time) -> Self {
        Self {
            away_since: now,
            is_moving: false,
            has_forgiven: false,
            is_paused: false,
            pauses_owed: 0,
            is_told_away: false,
            unread: 0,
        }
    }

    /// Returns whether that is news.
    pub(super) fn set_paused(&mut self, is_paused: bool, now: Time) -> bool {
        let is_news = std::mem::replace(&mut self.is_paused, is_paused) != is_paused;
        if is_news {
            self.away_since = now;
        }
        is_news
    }

    pub(super) fn suspend(&mut self) {
        (self.pauses_owed, self.has_forgiven) = (PAUSE_COPIES, false);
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
