//! Runs sealed ticks evenly, a little behind their arrival.

use std::time::Duration;

use tickwire_wire::Time;

use super::clock::Clock;
use crate::log::{Flow, Tempo};

/// How often it lets go of an arrival that nothing since has been as early as.
const WINDOW: Duration = Duration::from_millis(500);
/// An adaptive buffer shrinks by a factor of e in this long, while no tick is late.
const DECAY_SECONDS: f64 = 30.0;
const MAX_ADAPTIVE_SECONDS: f64 = 0.5;

#[derive(Debug)]
pub(super) struct Playout {
    clock: Clock,
    /// How many ticks would have come by now if each were as quick as the quickest. There is none after a pause.
    front: Option<f64>,
    least_late: f64,
    window_end: Time,
    /// In seconds, beyond the length of a turn.
    pub(super) buffer: f64,
    is_adaptive: bool,
    turn: f64,
}

impl Playout {
    pub(super) fn new(buffer: Option<Duration>, turn_ticks: u8) -> Self {
        Self {
            clock: Clock::stopped(),
            front: None,
            least_late: f64::INFINITY,
            window_end: Time::ZERO,
            buffer: buffer.map_or(0.03, |buffer| buffer.as_secs_f64()),
            is_adaptive: buffer.is_none(),
            turn: turn_ticks.into(),
        }
    }

    fn advance(&mut self, now: Time) {
        let run = self.clock.advance(now);
        self.front = self.front.map(|front| front + run);
    }

    fn target(&self, front: f64) -> f64 {
        front - self.turn - self.buffer * self.clock.hertz
    }

    /// The log has grown from `before` ticks to this tempo.
    pub(super) fn arrive(&mut self, now: Time, before: u64, tempo: &Tempo) {
        self.advance(now);
        self.clock.hertz = tempo.hertz();
        let (sealed, tick) = (tempo.ticks as f64, 1.0 / self.clock.hertz);
        let mut front = self.front.map_or(sealed, |front| front.max(sealed));
        let (late, span) = ((front - before as f64 - self.turn) * tick, (sealed - before as f64) * tick);
        // An outage teaches nothing of the jitter, and one late tick adds at most two.
        if self.is_adaptive && span < 1.0 {
            let wanted = (late + tick / 2.0).min(self.buffer + 2.0 * tick).min(MAX_ADAPTIVE_SECONDS);
            self.buffer =
                if late > self.buffer { wanted } else { self.buffer * (1.0 - span / DECAY_SECONDS) };
        }
        self.least_late = self.least_late.min(front - sealed);
        if now >= self.window_end {
            front -= std::mem::replace(&mut self.least_late, f64::INFINITY);
            self.window_end = now + WINDOW;
        }
        if self.front.is_none() {
            self.clock.set(self.target(front));
        }
        self.clock.steer(self.target(front), 1.0);
        self.front = (tempo.flow != Flow::Paused).then_some(front);
    }

    pub(super) fn due(&mut self, now: Time) -> u64 {
        self.advance(now);
        self.clock.due()
    }
}
