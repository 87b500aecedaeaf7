//! A client's two clocks: the one that it plays by, ahead of the server, and the one that it draws others by, behind.

use std::time::Duration;

use tickwire_wire::{Tick, Time};

use super::dilation::Dilation;
use crate::authority::MAX_LEAD;
use crate::authority::margin::Margin;
use crate::authority::messages::Welcome;
use crate::header::hertz;

/// With no snapshot for this long past its time, both clocks stand.
const SILENCE: Duration = Duration::from_millis(500);
/// The share of snapshots that may come too late to interpolate toward. Extrapolation hides those.
const RISK: f64 = 0.01;
/// A longer frame is a hitch.
const LONGEST_FRAME: f64 = 0.05;

#[derive(Debug)]
pub(super) struct Timing {
    pub(super) hertz: f64,
    /// The seconds between snapshots.
    interval: f64,
    pub(super) percent: u8,
    pub(super) lead: Dilation,
    pub(super) view: Dilation,
    margin: Margin,
    at: Option<Time>,
    /// The ticks that have passed at the server's speed.
    pub(super) odometer: f64,
    /// The usual seconds between updates. An input may wait so long to be sent.
    frame: f64,
    /// Where the lead should have been, less the odometer then.
    pub(super) advice: Option<f64>,
    /// The newest snapshot, and when it came.
    pub(super) newest: Option<(Tick, Time)>,
    /// How many ticks' snapshots have come since the last update, and the newest before them.
    arrivals: (u64, Option<Tick>),
}

impl Timing {
    pub(super) fn new(welcome: &Welcome) -> Self {
        Self {
            hertz: hertz(welcome.header.rate, 100),
            interval: 1.0 / hertz(welcome.send_rate, 100),
            percent: 100,
            lead: Dilation::default(),
            view: Dilation::default(),
            margin: Margin::new(RISK),
            at: None,
            odometer: 0.0,
            frame: 0.0,
            advice: None,
            newest: None,
            arrivals: (0, None),
        }
    }

    pub(super) fn ticks_in(&self, span: Duration) -> u64 {
        (span.as_secs_f64() * self.hertz).ceil() as u64
    }

    pub(super) fn arrive(&mut self, now: Time, tick: Tick) {
        if self.newest.is_none_or(|(newest, _)| tick > newest) {
            (self.newest, self.arrivals.0) = (Some((tick, now)), self.arrivals.0 + 1);
        }
    }

    /// In seconds of the game's time. Snapshots lie a whole number of ticks apart.
    pub(super) fn view_delay(&self) -> f64 {
        (self.interval * self.hertz - 1e-6).ceil() / self.hertz + self.margin.seconds
    }

    /// Returns `false` after a frame so long that nobody knows whether the server's time went on meanwhile.
    pub(super) fn advance(&mut self, now: Time) -> bool {
        let span = now - self.at.replace(now).unwrap_or(now);
        if span > SILENCE {
            self.stop();
        }
        self.run(now, span.min(SILENCE).as_secs_f64());
        span <= SILENCE
    }

    const fn stop(&mut self) {
        self.advice = None;
        self.lead.stop();
        self.view.stop();
    }

    fn run(&mut self, now: Time, seconds: f64) {
        let hertz = self.hertz * f64::from(self.percent) / 100.0;
        self.odometer += seconds * hertz;
        self.frame +=
            (seconds.min(LONGEST_FRAME) - self.frame) / if seconds > self.frame { 4.0 } else { 16.0 };
        let Some((newest, came)) = self.newest else { return };
        let front = newest.0 as f64 + (now - came).as_secs_f64() * hertz;
        let (count, before) = std::mem::replace(&mut self.arrivals, (0, Some(newest)));
        if count > 0 {
            let sent = before.map_or(1.0, |before| (newest.0 - before.0) as f64 / self.hertz / self.interval);
            let lost = (sent.round() as u64).saturating_sub(count);
            self.margin.observe(lost, self.interval, (self.odometer - front) / self.hertz);
            (1..count.min(16)).for_each(|_| self.margin.observe_another());
        } else if (front - newest.0 as f64) / self.hertz > self.interval + SILENCE.as_secs_f64() {
            self.stop();
        }
        let limit = (newest.0 + self.ticks_in(MAX_LEAD)) as f64;
        let advice = self.advice.take().map(|advice| advice + self.odometer + self.frame * hertz);
        self.lead.advance(seconds, hertz, advice, limit);
        self.view.advance(seconds, hertz, (count > 0).then(|| front - self.view_delay() * self.hertz), limit);
    }
}
