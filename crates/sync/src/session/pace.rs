//! How far the game should have run by now, and when inputs are stamped.

use std::time::Duration;

use tickwire_wire::Time;

use super::round::Round;
use crate::log::{Flow, MAX_LEAD};
use crate::{Occupant, Sealing};

/// A game that is further behind than its buffer by this much is catching up. It sends no inputs, so a seat is
/// taken only by a player who can see it.
const BEHIND: Duration = Duration::from_millis(500);

impl Round {
    /// Whether the log has come as far as it was when the relay welcomed us.
    pub(super) const fn is_live(&self) -> bool {
        self.feed.is_some() && self.log.ticks() >= self.welcome.sealed
    }

    #[inline]
    pub(super) const fn is_behind(&self, tick: u64) -> bool {
        self.log.ticks().saturating_sub(tick) > self.lag_limit || self.log.ticks() < self.welcome.sealed
    }

    /// The first tick for which some other player's input is unknown.
    #[inline]
    pub(super) fn heard(&self) -> u64 {
        let seats = self.log.end.frame.seats().zip(&self.lanes);
        let others = seats
            .filter(|((seat, who, _), _)| *who == Occupant::Player && !self.welcome.seats.contains(seat));
        others.map(|(_, lane)| lane.known.max(self.log.ticks())).min().unwrap_or(u64::MAX)
    }

    pub(super) fn pace(&mut self, now: Time) {
        let (sealed, tempo, rules) = (self.log.ticks(), *self.log.tempo(), &self.welcome.header.rules);
        let buffer = self.playout.as_ref().map_or(0.0, |playout| playout.buffer);
        self.lag_limit = ((BEHIND.as_secs_f64() + buffer) * tempo.hertz()).min(1e9) as u64
            + u64::from(rules.turn_ticks)
            + 1;
        self.clock.advance(now);
        let (on_clock, is_flowing) =
            (self.clock.due(), matches!(tempo.flow, Flow::Running | Flow::SoftPaused));
        let is_playing = self.is_live() && !self.is_behind(self.timeline.tick);
        // After a pause, the relay may wait for inputs before it can seal the note that ends it.
        let is_running = self.clock.hertz > 0.0 && tempo.flow != Flow::Ended;
        let (due, goal, stamps_end) = match (self.rollback, &mut self.playout) {
            (Some([delay, window]), _) if is_playing && is_running => {
                // The open turn cannot be sealed until we have got to its end.
                let turn_end = rules.turn_end(sealed);
                let limit = self
                    .heard()
                    .max(turn_end)
                    .saturating_add(window)
                    .min(sealed + self.timeline.slots() as u64 - 1);
                let goal = on_clock.min(limit).max(sealed).max(self.timeline.goal);
                (on_clock, goal, if on_clock > 0 { goal + delay } else { 0 })
            }
            (Some(_), _) => {
                let keeps_guesses = self.feed.is_some() && tempo.flow != Flow::Ended;
                (0, if keeps_guesses { self.timeline.goal.max(sealed) } else { sealed }, 0)
            }
            (None, playout) => {
                let due = playout.as_mut().map(|playout| playout.due(now));
                let goal = due.map_or(sealed, |due| due.min(sealed).max(self.timeline.goal));
                (due.unwrap_or(0), goal, on_clock.min(sealed + MAX_LEAD))
            }
        };
        let (was_due, old_goal) =
            (std::mem::replace(&mut self.due, due), std::mem::replace(&mut self.timeline.goal, goal));
        if is_playing && is_flowing && was_due > 0 && due > goal {
            self.stats.stalled_ticks +=
                due.saturating_sub(was_due).min(self.lag_limit).saturating_sub(goal - old_goal);
        }
        if is_playing && is_running && stamps_end > 0 && !self.welcome.seats.is_empty() {
            self.stamp(now, stamps_end);
        }
    }

    fn stamp(&mut self, now: Time, end: u64) {
        let (rules, known) = (&self.welcome.header.rules, self.controls.known);
        // On the clock, a change runs in whichever tick is open when it arrives, so it does not wait for ours.
        let is_eager = self.rollback.is_none() && matches!(rules.sealing, Sealing::Timed { .. });
        let has_rested = || now.micros_since(self.stamped_at) as f64 * self.clock.hertz >= 250_000.0;
        let is_clogged = self.feed.as_ref().is_none_or(|feed| self.controls.is_clogged(feed.acked));
        if !is_clogged && (end > known || is_eager && self.controls.is_changed && has_rested()) {
            let has_changes = self.controls.record(end, &self.welcome.seats, &mut self.lanes);
            let turn = u64::from(rules.turn_ticks);
            if self.rollback.is_some() || is_eager && has_changes || self.controls.known / turn > known / turn
            {
                self.released = self.controls.tape.end();
            }
            if has_changes {
                self.stamped_at = now;
            }
            self.has_new_inputs = true;
        }
    }
}
