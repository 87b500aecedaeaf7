//! The server's clock, which slips rather than fall behind.

use std::time::Duration;

use tickwire_wire::{TickRate, Time};

use crate::header::hertz;

/// After a hitch, so much time is made up at once. The rest is lost to the game.
const CATCH_UP: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct Pace {
    rate: TickRate,
    pub(super) hertz: f64,
    /// When the first tick was due, moved on by every slip. Counting from it, rounding never builds up.
    origin: Option<Time>,
    pub(super) first: u64,
    pub(super) next: u64,
    due: Time,
    /// The ticks' worth of time that has slipped since the last update, and for each tick in the one before.
    slipped: f64,
    last_slip: f64,
    usual_slip: f64,
}

impl Pace {
    pub(super) fn new(rate: TickRate, first: u64) -> Self {
        let (hertz, due) = (hertz(rate, 100), Time::ZERO);
        Self {
            rate,
            hertz,
            origin: None,
            first,
            next: first,
            due,
            slipped: 0.0,
            last_slip: 0.0,
            usual_slip: 0.0,
        }
    }

    pub(super) const fn deadline(&self) -> Time {
        self.due
    }

    /// The time in ticks: a tick is due when this reaches it.
    pub(super) fn position(&mut self, now: Time) -> f64 {
        if self.origin.is_none() {
            (self.origin, self.due) = (Some(now), now);
        }
        self.forgive(now, CATCH_UP);
        self.next as f64 + (now.as_micros() as f64 - self.due.as_micros() as f64) * 1e-6 * self.hertz
    }

    /// Leaves the next tick overdue by `most` at most.
    pub(super) fn forgive(&mut self, now: Time, most: Duration) {
        if now > self.due + most {
            let slip = now - (self.due + most);
            (self.origin, self.due) = (self.origin.map(|origin| origin + slip), self.due + slip);
            self.slipped += slip.as_secs_f64() * self.hertz;
        }
    }

    pub(super) fn count_tick(&mut self) {
        self.next += 1;
        self.due = self.origin.unwrap_or_default() + self.rate.duration_of(self.next - self.first);
    }

    /// Ends an update that ran so many ticks. One slip alone is a hitch, and says nothing of the speed.
    pub(super) fn end_update(&mut self, ticks: u64) {
        let slip = std::mem::take(&mut self.slipped) / ticks as f64;
        let lasting = slip.min(std::mem::replace(&mut self.last_slip, slip));
        self.usual_slip += (lasting - self.usual_slip) * (ticks as f64 / 4.0).min(1.0);
    }

    pub(super) fn percent(&self) -> u8 {
        ((100.0 / (1.0 + self.usual_slip)).round() as u8).max(1)
    }
}
