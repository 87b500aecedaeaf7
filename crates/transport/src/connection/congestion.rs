//! How much may be in flight, and how fast it may leave.
//!
//! The window is steered to keep a short queue at the bottleneck, as seen in the round trip. Loss is no
//! signal, unless the [`Policer`] shows that we cause it.

use tickwire_wire::Time;

use super::flight::Sent;
use super::policer::Policer;
use crate::packet::FIRST_PACKET_LEN;

const FIRST_WINDOW: f32 = 32_000.0;
const LARGEST_WINDOW: f32 = 8e6;
/// The queueing delay aimed at: this, or a quarter of the path's own round trip. It is also what lets
/// the window grow, by a quarter each round trip or more.
const QUEUE_US: u64 = 15_000;
/// Bytes that we keep in a queue however long it is, so that a download that fills it cannot starve us.
const STAKE: f32 = 10_000.0;
/// How far play may overdraw the window, so that it waits neither for bulk nor for another flow's queue. On a stream it may
/// not: what overdraws would wait in the system's buffer, where nothing newer can replace it.
const PLAY_HEADROOM: usize = 32_000;
/// How much play may send at once. A reliable channel with more than this waiting is bulk.
pub(crate) const PLAY_BURST: usize = 16_000;
const PACING_GAIN: f32 = 1.25;
/// The pacer saves up this much time, so that a driver that polls once a frame loses no rate.
const PACER_CREDIT_US: u64 = 16_000;
/// A queue this much longer than we aim at holds us back.
const THROTTLED_QUEUE_US: u64 = 100_000;
/// The least round trip is kept for one to two of these.
const EPOCH_US: u64 = 5_000_000;

/// Who wants to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Play,
    /// A reliable channel with a backlog. It takes what play leaves.
    Bulk,
}

#[derive(Debug)]
pub(crate) struct Congestion {
    window: f32,
    headroom: usize,
    pub(crate) in_flight: usize,
    bulk_in_flight: usize,
    /// The least round trip of this epoch, and of the one before.
    least_rtt_us: [u64; 2],
    epoch_end: Time,
    /// Until then the window is halved and repair waits, so that our own queue is not taken for the path's length.
    drain_until: Time,
    rtt_us: u64,
    /// What a byte takes at the pacing rate, for play and for bulk.
    micros_per_byte: [f32; 2],
    /// When all that was sent will have left, at the pacing rate.
    pacer: Time,
    policer: Policer,
}

impl Congestion {
    pub(crate) fn new(now: Time, rtt_us: u64, loses: bool) -> Self {
        let mut congestion = Self {
            window: FIRST_WINDOW,
            headroom: if loses { PLAY_HEADROOM } else { 0 },
            in_flight: 0,
            bulk_in_flight: 0,
            least_rtt_us: [u64::MAX / 2; 2],
            epoch_end: now.plus_micros(EPOCH_US),
            drain_until: Time::ZERO,
            rtt_us,
            micros_per_byte: [0.0; 2],
            pacer: Time::ZERO,
            policer: Policer::new(now),
        };
        congestion.set_pace();
        congestion
    }

    fn is_draining(&self) -> bool {
        self.drain_until != Time::ZERO
    }

    fn play_in_flight(&self) -> usize {
        self.in_flight - self.bulk_in_flight
    }

    pub(crate) fn window(&self) -> usize {
        (if self.is_draining() { self.window / 2.0 } else { self.window }) as usize
    }

    /// Bytes a second, with IP and UDP.
    pub(crate) fn rate(&self) -> f32 {
        1e6 / self.micros_per_byte[1]
    }

    fn micros_for(&self, bytes: usize, bulk: bool) -> u64 {
        (bytes as u32 as f32 * self.micros_per_byte[usize::from(bulk)]) as u32 as u64
    }

    fn set_pace(&mut self) {
        let least = self.policer.ceiling().map_or(0.0, |ceiling| 1e6 / ceiling);
        let micros = self.rtt_us.clamp(100, u32::MAX.into()) as u32 as f32 * (1.0 / PACING_GAIN);
        self.micros_per_byte =
            [self.headroom as f32, 0.0].map(|headroom| (micros / (self.window + headroom)).max(least));
    }

    /// The round trip with the queue that we aim at.
    fn target_rtt_us(&self) -> u64 {
        let least_us = self.least_rtt_us[0].min(self.least_rtt_us[1]);
        least_us + QUEUE_US.max(least_us / 4)
    }

    /// Whether a policer or a long queue holds us back.
    pub(crate) fn is_throttled(&self) -> bool {
        self.policer.is_confirmed() || self.rtt_us > self.target_rtt_us() + THROTTLED_QUEUE_US
    }

    /// When a packet may leave: [`Time::NEVER`] if it must wait for an ack.
    pub(crate) fn opens_at(&self, lane: Lane) -> Time {
        match lane {
            Lane::Play if self.play_in_flight() < self.window() + self.headroom => {
                // A policer's bucket may be small, and drops what a queue would only delay.
                let burst = if self.policer.ceiling().is_some() { FIRST_PACKET_LEN } else { PLAY_BURST };
                self.pacer.minus_micros(self.micros_for(burst, false))
            }
            Lane::Bulk if self.in_flight < self.window() => self.pacer,
            _ => Time::NEVER,
        }
    }

    /// The same for repair. It gives way to data under a policer, and stops while play builds a queue.
    pub(crate) fn opens_for_repair_at(&self) -> Time {
        let queued_share =
            self.rtt_us.saturating_sub(self.target_rtt_us()) as f32 / self.rtt_us.max(1) as f32;
        if self.is_draining() || self.play_in_flight() as f32 * queued_share > STAKE / 4.0 {
            Time::NEVER
        } else if self.policer.ceiling().is_some() {
            self.pacer
        } else {
            self.opens_at(Lane::Play)
        }
    }

    /// The bytes of packets that a lane can put out in one tick with no queue building up.
    pub(crate) fn budget(&self, lane: Lane, tick_us: u64) -> usize {
        let by_rate = (self.rate() * tick_us as f32 / 1e6) as usize;
        let taken = if lane == Lane::Play { self.play_in_flight() } else { self.in_flight };
        // Acks free more of the window while the tick runs.
        by_rate.min((self.window() + by_rate / 2).saturating_sub(taken))
    }

    pub(crate) fn on_sent(&mut self, sent: &Sent) {
        let start = self.pacer.max(sent.at.minus_micros(PACER_CREDIT_US));
        // Acks and probes leave regardless, and must not run up a debt without end.
        self.pacer = start
            .min(sent.at.plus_micros(1_000_000))
            .plus_micros(self.micros_for(sent.wire_len(), sent.bulk));
        self.in_flight += sent.counted_len();
        self.bulk_in_flight += if sent.bulk { sent.counted_len() } else { 0 };
    }

    /// The packet is acked or lost.
    pub(crate) fn on_landed(&mut self, sent: &Sent) {
        self.in_flight -= sent.counted_len();
        self.bulk_in_flight -= if sent.bulk { sent.counted_len() } else { 0 };
    }

    pub(crate) fn on_outcome(&mut self, now: Time, sent: &Sent, lost: bool) {
        self.policer.observe(now, sent.at, sent.wire_len(), lost);
    }

    /// `sent` took `sample_us` there and back, and its ack confirmed `acked` bytes.
    pub(crate) fn on_round_trip(
        &mut self,
        now: Time,
        sent: &Sent,
        sample_us: u64,
        smoothed_us: u64,
        acked: usize,
    ) {
        self.rtt_us = smoothed_us;
        if now >= self.epoch_end {
            let has_risen = self.least_rtt_us[0] > self.least_rtt_us[1] + QUEUE_US / 2;
            if has_risen || sent.in_flight > sent.window / 4 * 3 {
                self.drain_until = now.plus_micros(smoothed_us * 3 / 2);
            }
            (self.least_rtt_us, self.epoch_end) =
                ([sample_us, self.least_rtt_us[0]], now.plus_micros(EPOCH_US));
        } else if now >= self.drain_until {
            self.drain_until = Time::ZERO;
        }
        self.least_rtt_us[0] = self.least_rtt_us[0].min(sample_us);

        // What was in flight over its round trip is the rate that the path gave. That rate times the
        // round trip we want is the window we want, so overshoot is bounded by the queue aimed at.
        let mut ratio = (self.target_rtt_us() as f32 / sample_us.max(1) as f32).min(2.0);
        // With no queue yet and no play to disturb, a transfer can afford a larger step.
        if self.play_in_flight() == 0 && sample_us <= self.least_rtt_us[0] * 17 / 16 {
            ratio = ratio.max(1.6);
        }
        let used = if ratio < 1.0 { sent.window } else { sent.in_flight } as f32;
        let wanted = (used * ratio + STAKE).min(LARGEST_WINDOW);
        if (ratio < 1.0) == (wanted < self.window) || sent.in_flight >= sent.window {
            self.window += (wanted - self.window) * (2.0 * acked as f32 / used.max(1.0)).min(1.0);
        }
        self.set_pace();
    }
}
