//! A clock that counts ticks, and follows another by running a little faster or slower.

use tickwire_wire::Time;

use crate::link::Pong;

/// The most by which it runs off its rate. The eye does not notice, and no pause is longer than a tick.
const SLEW: f64 = 0.1;
/// It jumps if it is wrong by more than this.
const SNAP_SECONDS: f64 = 0.15;
/// How far past a tick's edge it may be, and still give a frame as many ticks as usual.
const STEADY: f64 = 0.25;

#[derive(Debug)]
pub(super) struct Clock {
    /// Tick `t` is due when this reaches `t`.
    position: f64,
    pub(super) hertz: f64,
    at: Time,
    /// What it has still to make up.
    error: f64,
    /// How much faster the other clock runs, as a share.
    skew: f64,
    polled: f64,
    due: u64,
    /// How far the ticks that it gives out are ahead of it, on average. Frames as long as ticks keep one phase.
    pub(super) phase: f64,
}

impl Clock {
    pub(super) const fn stopped() -> Self {
        Self {
            position: -1.0,
            hertz: 0.0,
            at: Time::ZERO,
            error: 0.0,
            skew: 0.0,
            polled: -1.0,
            due: 0,
            phase: 0.0,
        }
    }

    /// Returns the ticks that have passed at its nominal rate.
    #[inline]
    pub(super) fn advance(&mut self, now: Time) -> f64 {
        let run = now.micros_since(self.at) as f64 * 1e-6 * self.hertz;
        let nudge = self.error.clamp(-SLEW * run, SLEW * run);
        (self.position, self.error, self.at) =
            (self.position + run * (1.0 + self.skew) + nudge, self.error - nudge, self.at.max(now));
        run
    }

    pub(super) const fn set(&mut self, position: f64) {
        (self.position, self.error) = (position, 0.0);
    }

    /// `trust` is how much one reading counts, from 0 to 1.
    #[inline]
    pub(super) fn steer(&mut self, target: f64, trust: f64) {
        let error = target - self.position;
        if error.abs() > (SNAP_SECONDS * self.hertz).max(2.0) {
            self.set(target);
        } else {
            self.error += (error - self.error) * trust;
        }
    }

    /// How many ticks are due. A game whose frames are about a tick long would otherwise flicker between none and
    /// two whenever they fall on a tick's edge.
    #[inline]
    pub(super) fn due(&mut self) -> u64 {
        let moved = self.position - std::mem::replace(&mut self.polled, self.position);
        let steady = self.due.saturating_add((moved + 0.5) as u64);
        let is_steady =
            moved > 1.0 - STEADY && (-STEADY..1.0 + STEADY).contains(&(self.position + 1.0 - steady as f64));
        self.due = if is_steady { steady } else { (self.position + 1.0) as u64 };
        self.phase += ((self.due as f64 - 0.5 - self.position).clamp(-1.0, 1.0) - self.phase) / 8.0;
        self.due
    }
}

/// Measures the round trip to the relay, and sets a clock by its answers.
#[derive(Debug, Default)]
pub(super) struct Pinger {
    pub(super) round_trip_us: Option<f64>,
    next_at: Time,
}

impl Pinger {
    const EVERY_US: u64 = 100_000;

    #[inline]
    pub(super) fn is_due(&mut self, now: Time) -> bool {
        let is_due = now >= self.next_at;
        if is_due {
            self.next_at = now.plus_micros(Self::EVERY_US);
        }
        is_due
    }

    pub(super) fn receive(&mut self, now: Time, pong: &Pong, clock: &mut Clock) {
        let sample =
            pong.echo_us.map(|echo| f64::from(((now.as_micros() as u32).wrapping_sub(echo) as i32).max(0)));
        let usual = self.round_trip_us.or(sample).unwrap_or(0.0);
        // A ping or an answer that was held up says little of the time, since the delay was one way.
        let is_sound = sample.is_none_or(|sample| sample <= usual * 1.5 + 20_000.0);
        self.round_trip_us = sample
            .map(|sample| usual + (sample.min(usual * 2.0 + 50_000.0) - usual) / 8.0)
            .or(self.round_trip_us);
        let (hertz, flight_us) =
            (f64::from(pong.hertz).clamp(0.0, 1001.0), sample.filter(|_| is_sound).unwrap_or(usual) / 2.0);
        let target = pong.position as f64 / 64.0 + flight_us * 1e-6 * hertz;
        clock.advance(now);
        if std::mem::replace(&mut clock.hertz, hertz) != hertz {
            clock.set(target);
        } else if is_sound {
            // Each reading counts for little, so that one large error does not pass for a difference of rates.
            let error_seconds = ((target - clock.position) / hertz.max(0.001)).clamp(-0.005, 0.005);
            clock.skew = (clock.skew + error_seconds * 0.1).clamp(-0.02, 0.02);
            clock.steer(target, 0.25);
        }
    }
}
