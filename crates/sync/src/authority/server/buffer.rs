//! One player's inputs, from their arrival to their ticks.

use std::collections::VecDeque;
use std::time::Duration;

use tickwire_wire::{DecodeError, Reader};

use super::PeerStats;
use crate::authority::margin::Margin;
use crate::authority::messages::{CLOCK_STEPS, Cover, Record};
use crate::authority::taps::Taps;
use crate::authority::{MAX_LEAD, Replicated, STALE};
use crate::typed::decode;

/// The share of inputs that may miss their ticks.
const RISK: f64 = 0.0005;

pub(super) struct Buffer<G: Replicated> {
    hertz: f64,
    waiting: VecDeque<(u64, Record)>,
    /// No tick before this takes another input, so none can be changed or run twice.
    known: u64,
    taps: Taps<(G::Input, f64)>,
    /// The tick of the last input that has run.
    pub(super) last_tick: Option<u64>,
    /// The moment of the world that the player saw. It never goes back, so a cheat cannot pick a better one for each shot.
    newest_view: f64,
    lag: f64,
    margin: Margin,
    /// The newest message's number and clock, and what it is answered.
    newest: Option<(u16, f64)>,
    pub(super) advice: i32,
    /// The seconds between its messages.
    gap: f64,
    /// How many came in time, and how many ticks early in all.
    early: (u64, f64),
}

impl<G: Replicated> Buffer<G> {
    pub(super) fn new(hertz: f64) -> Self {
        Self {
            hertz,
            waiting: VecDeque::new(),
            known: 0,
            taps: Taps::new(),
            last_tick: None,
            newest_view: 0.0,
            lag: 0.0,
            margin: Margin::new(RISK),
            newest: None,
            advice: 0,
            gap: 1.0 / hertz,
            early: (0, 0.0),
        }
    }

    pub(super) fn echo(&self) -> u16 {
        self.newest.map_or(0, |(number, _)| number)
    }

    fn ticks(&self) -> f64 {
        (self.margin.seconds * self.hertz).max(1.0)
    }

    /// Takes a message that came when the server's clock read `position`.
    pub(super) fn receive(
        &mut self,
        reader: &mut Reader<'_>,
        position: f64,
        plays: bool,
    ) -> Result<Cover, DecodeError> {
        let window =
            position - STALE.as_secs_f64() * self.hertz..position + MAX_LEAD.as_secs_f64() * self.hertz;
        let cover = Cover::read(reader, |tick, record| {
            if plays && tick >= self.known && window.contains(&(tick as f64)) {
                self.waiting.push_back((tick, *record));
                self.known = tick + 1;
                if tick as f64 >= position {
                    self.early = (self.early.0 + 1, self.early.1 + tick as f64 - position);
                }
            }
        })?;
        let (last, last_clock) = self.newest.unwrap_or((cover.number.wrapping_sub(1), cover.clock()));
        if let count @ 1.. = cover.number.wrapping_sub(last) as i16 {
            let gap = ((cover.clock() - last_clock) / f64::from(count)).clamp(0.0, 0.1 * self.hertz + 1.0);
            self.gap += (gap / self.hertz - self.gap) / 16.0;
            let late = position - cover.clock();
            self.margin.observe(count as u64 - 1, self.gap.max(1.0 / self.hertz), late / self.hertz);
            self.advice = ((late + self.ticks()) * CLOCK_STEPS).round() as i32;
            self.newest = Some((cover.number, cover.clock()));
        }
        Ok(cover)
    }

    /// Makes `held` the input of this tick, and gives the moment that it was aimed at. With nothing new it stays as it was, so
    /// no button goes down.
    pub(super) fn take(&mut self, tick: u64, held: &mut G::Input) -> f64 {
        while let Some((own_tick, record)) = self.waiting.pop_front_if(|(own_tick, _)| *own_tick <= tick) {
            let input = decode(record.input.bytes());
            self.newest_view = self.newest_view.max(record.view(own_tick));
            self.taps.push(G::buttons(&input), (input, self.newest_view));
            self.last_tick = Some(own_tick);
        }
        if let Some((input, view)) = self.taps.pop() {
            (*held, self.lag) = (input, tick as f64 - view);
        }
        tick as f64 - self.lag
    }

    pub(super) fn describe(&self, stats: PeerStats) -> PeerStats {
        let span = |ticks: f64| Duration::from_secs_f64(ticks / self.hertz);
        PeerStats {
            queued_inputs: self.waiting.len(),
            buffer: span(self.ticks()),
            mean_buffer: span(self.early.1 / self.early.0.max(1) as f64),
            ..stats
        }
    }
}
