//! A client's inputs on their way, its acks of snapshots, and what the server answers.

use std::collections::VecDeque;

use tickwire_wire::Time;

use super::timing::Timing;
use crate::authority::STALE;
use crate::authority::messages::{CLOCK_STEPS, Cover, ECHOES, MAX_RECORDS, NUMBERS, Record, Status};

/// The most bits of inputs in one message, so that it fits a packet.
const MAX_BITS: usize = 900 * 8;
/// With no new input, a message goes this often, or after so many snapshots.
const IDLE_SECONDS: f64 = 0.05;
const MAX_UNANSWERED: u32 = 16;

#[derive(Debug)]
struct Sent {
    cover: Cover,
    odometer: f64,
    at: Time,
}

#[derive(Debug, Default)]
pub(super) struct Uplink {
    /// The inputs that may not have arrived, up to the tick before `end`.
    unacked: VecDeque<Record>,
    end: u64,
    has_news: bool,
    /// The messages that have had no answer.
    sent: VecDeque<Sent>,
    number: u16,
    sent_at: Option<Time>,
    ack: (u16, u32),
    unanswered: u32,
    pub(super) generation: u8,
    pub(super) letters: u64,
    pub(super) round_trip: Option<f64>,
}

impl Uplink {
    pub(super) fn new(tick: u64, generation: u8) -> Self {
        Self { end: tick, generation, ..Self::default() }
    }

    pub(super) fn push(&mut self, tick: u64, record: Record, timing: &Timing) {
        // Ticks that were skipped keep the last input, so that a press before them is still repeated.
        match self.unacked.back().copied().zip(tick.checked_sub(self.end)) {
            Some((last, gap)) if gap < timing.ticks_in(STALE) => self.unacked.extend((0..gap).map(|_| last)),
            _ => self.unacked.clear(),
        }
        self.unacked.push_back(record);
        let most = (MAX_BITS / (9 * record.input.bytes().len() + 24)).min(MAX_RECORDS as usize);
        self.unacked.drain(..self.unacked.len().saturating_sub(most.min(timing.ticks_in(STALE) as usize)));
        (self.end, self.has_news) = (tick + 1, true);
    }

    /// Notes a snapshot that the replica has taken.
    pub(super) fn confirm(&mut self, number: u16) {
        let [ahead, behind] =
            [[number, self.ack.0], [self.ack.0, number]].map(|[a, b]| a.wrapping_sub(b) % NUMBERS as u16);
        self.ack = match behind {
            ..32 if self.ack.1 != 0 => (self.ack.0, self.ack.1 | 1 << behind),
            _ => (number, self.ack.1.checked_shl(ahead.into()).unwrap_or(0) | 1),
        };
        self.unanswered += 1;
    }

    pub(super) fn receive(&mut self, now: Time, status: Status, timing: &mut Timing) {
        let Some(place) = self.sent.iter().position(|sent| sent.cover.number % ECHOES == status.echo) else {
            return;
        };
        let Sent { cover, odometer, at } =
            self.sent.drain(..=place).next_back().expect("the range is not empty");
        self.unacked.drain(..self.unacked.len().saturating_sub(self.end.saturating_sub(cover.end) as usize));
        timing.percent = status.percent;
        // One that waited long may have waited while the server's time stood.
        let sample = (now - at).as_secs_f64();
        if self.round_trip.is_none_or(|usual| sample < 2.0 * usual + 0.25) {
            timing.advice = Some(cover.clock() + f64::from(status.advice) / CLOCK_STEPS - odometer);
        }
        self.round_trip =
            Some(self.round_trip.map_or(sample, |usual| usual + (sample.min(usual + 0.1) - usual) / 8.0));
    }

    pub(super) fn forget_probes(&mut self) {
        self.sent.clear();
    }

    pub(super) fn is_due(&self, now: Time, hertz: f64) -> bool {
        let is_idle = self.sent_at.is_none_or(|at| (now - at).as_secs_f64() >= IDLE_SECONDS.max(1.5 / hertz));
        self.has_news || is_idle || self.unanswered >= MAX_UNANSWERED
    }

    pub(super) fn write(&mut self, now: Time, timing: &Timing, repeats: bool, out: &mut Vec<u8>) {
        if self.unacked.is_empty() && timing.lead.is_running() {
            self.end = self.end.max(timing.lead.position as u64 + 1);
        }
        let phase = ((timing.lead.position + 1.0 - self.end as f64) * CLOCK_STEPS).round() as u8;
        // An ack that is this old could be taken for that of a newer snapshot.
        if timing.newest.is_some_and(|(_, came)| now - came > STALE) {
            self.ack.1 = 0;
        }
        let cover = Cover { number: self.number, ack: self.ack, letters: self.letters, end: self.end, phase };
        cover.write(self.generation, self.unacked.iter(), out);
        if !repeats {
            self.unacked.clear();
        }
        self.sent.drain(..self.sent.len().saturating_sub(usize::from(ECHOES) / 2));
        self.sent.push_back(Sent { cover, odometer: timing.odometer, at: now });
        (self.number, self.sent_at, self.has_news, self.unanswered) =
            (self.number.wrapping_add(1), Some(now), false, 0);
    }
}
