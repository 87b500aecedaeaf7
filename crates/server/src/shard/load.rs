//! How busy the shards are, and how many more players they can take.

use std::time::Duration;

use parking_lot::MutexGuard;
use tickwire_wire::{TickRate, Time};

use crate::Hub;

pub(super) const WINDOW: Duration = Duration::from_millis(100);
/// How much of the past each window leaves: of load, and of the count of players, which lags more so that the estimate errs low.
const LOAD_MEMORY: f64 = 0.8;
const PLAYERS_MEMORY: f64 = 0.9;
/// With this share of ticks late, nobody is let in. One bad window alone stays under it.
const LATE_SHARE: f64 = 0.25;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    /// The share of the time that it does not sleep.
    pub(crate) busy: f64,
    /// The share of its ticks that are late.
    pub(crate) late: f64,
}

/// What a shard tells other threads, once a window.
#[derive(Default)]
pub(crate) struct Gauge {
    pub(crate) load: Load,
    pub(crate) at: Time,
    pub(crate) queued: usize,
    pub(crate) dropped: u64,
}

impl Hub {
    /// Rooms go to the idlest shard, but all packets pass the first.
    pub(crate) fn load(&self) -> Load {
        let loads = Vec::from_iter(self.0.gauges.iter().map(|gauge| gauge.lock().load));
        let Some(first) = loads.first() else { return Load::default() };
        let mean = loads.iter().map(|load| load.busy).sum::<f64>() / loads.len() as f64;
        Load { busy: mean.max(first.busy), late: loads.iter().map(|load| load.late).fold(0.0, f64::max) }
    }
}

#[derive(Default)]
pub(crate) struct Meter {
    since: Time,
    /// As of the last window.
    pub(crate) load: Load,
    pub(crate) busy: Duration,
    pub(super) turns: u64,
    ticks: u32,
    late_ticks: u32,
}

impl Meter {
    pub(super) fn count_tick(&mut self, hub: &Hub, now: Time, lateness: Duration, rate: Option<TickRate>) {
        self.ticks += 1;
        self.late_ticks += u32::from(lateness > Duration::from_millis(hub.0.settings.load().late_ms.into()));
        hub.0.meters.lateness.record(now, lateness);
        if let Some(missed @ 1..) = rate.map(|rate| rate.ticks_in(lateness)) {
            hub.count("ticks_missed", "", missed);
        }
    }

    pub(super) fn deadline(&self) -> Time {
        self.since + WINDOW
    }

    pub(super) fn roll<'a>(&mut self, hub: &'a Hub, shard: u16, now: Time) -> Option<MutexGuard<'a, Gauge>> {
        let mut gauge = (now >= self.deadline()).then(|| hub.0.gauges[usize::from(shard)].lock())?;
        let blend = |past: f64, new: f64| past * LOAD_MEMORY + new.min(1.0) * (1.0 - LOAD_MEMORY);
        let busy = blend(gauge.load.busy, self.busy.div_duration_f64(now - self.since));
        let late = blend(gauge.load.late, f64::from(self.late_ticks) / f64::from(self.ticks.max(1)));
        (gauge.load, gauge.at) = (Load { busy, late }, now);
        *self = Self { since: now, load: gauge.load, ..Self::default() };
        Some(gauge)
    }
}

/// A player's cost shows only a while after they are let in, so the door opens by less as the limit nears.
#[derive(Default)]
pub(super) struct Admission {
    usual_players: f64,
}

impl Admission {
    /// How many may come in during the next window.
    pub(super) fn allowance(&mut self, players: usize, load: Load, max_load: f64) -> usize {
        let players = players as f64;
        self.usual_players = self.usual_players * PLAYERS_MEMORY + players * (1.0 - PLAYERS_MEMORY);
        if load.late > LATE_SHARE || load.busy >= max_load {
            return 0;
        }
        let capacity = (self.usual_players + 1.0) * max_load / load.busy;
        // So little load may all be that of handshakes, which says nothing of a player.
        let least = if load.busy < max_load / 4.0 { 10.0 } else { 0.0 };
        ((capacity - players) / 5.0).ceil().clamp(least, (players / 5.0).max(10.0)) as usize
    }
}
