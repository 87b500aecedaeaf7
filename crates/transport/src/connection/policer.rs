//! Tells loss that our own rate causes from the radio's, by experiment: slow down, and see if it stops.

use tickwire_wire::Time;

use super::loss::toward;

/// Loss is judged in slices of this length, so that a fast flow is no jumpier than a slow one.
const SLICE_US: u64 = 30_000;
/// Suspicion is the sum, over slices, of the loss beyond the radio's and this margin.
const MARGIN: f32 = 0.12;
const SUSPICION_LIMIT: f32 = 7.0;
/// A new path gets the benefit of the doubt.
const FIRST_RADIO_LOSS: f32 = 0.15;
const RADIO_MEMORY: f32 = 400.0;
const TRIAL_SLICES: u32 = 20;
/// Under a cap the rate is steered to lose this much more than the radio does.
const PROBING_LOSS: f32 = 0.02;
const STEERING_GAIN: f32 = 0.06;
/// No verdict slows a connection below this many bytes a second.
const LEAST_RATE: f32 = 2_000.0;

/// The packets sent in a span of time.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    bytes: f32,
    lost_bytes: f32,
    micros: f32,
    slices: u32,
}

impl Tally {
    fn loss(&self) -> f32 {
        self.lost_bytes / self.bytes
    }

    fn rate(&self) -> f32 {
        self.bytes * 1e6 / self.micros
    }

    fn add(&mut self, other: &Self) {
        (self.bytes, self.lost_bytes) = (self.bytes + other.bytes, self.lost_bytes + other.lost_bytes);
        (self.micros, self.slices) = (self.micros + other.micros, self.slices + 1);
    }
}

#[derive(Clone, Copy, Debug)]
enum Verdict {
    Free {
        suspicion: f32,
    },
    /// The rate has been cut, at `since`, to just under what was getting through at `loss`.
    Trial {
        since: Time,
        loss: f32,
        rate: f32,
    },
    /// The loss stopped, at about the rate `found`. `clean` is the time with no loss, in slices. Until a loss
    /// has `confirmed` the cap, it may be a fade that happened to end during the trial.
    Capped {
        found: f32,
        rate: f32,
        clean: f32,
        confirmed: bool,
    },
}

#[derive(Debug)]
pub(super) struct Policer {
    verdict: Verdict,
    radio_loss: f32,
    slice: Tally,
    slice_start: Time,
    last_slice_was_lost: bool,
    /// The slices on which the next verdict will rest.
    evidence: Tally,
}

impl Policer {
    pub(super) fn new(now: Time) -> Self {
        let (verdict, slice, evidence) =
            (Verdict::Free { suspicion: 0.0 }, Tally::default(), Tally::default());
        Self {
            verdict,
            radio_loss: FIRST_RADIO_LOSS,
            slice,
            slice_start: now,
            last_slice_was_lost: false,
            evidence,
        }
    }

    /// The most bytes a second that should be sent, if there is such a limit.
    pub(super) fn ceiling(&self) -> Option<f32> {
        match self.verdict {
            Verdict::Free { .. } => None,
            Verdict::Trial { rate, .. } | Verdict::Capped { rate, .. } => Some(rate.max(LEAST_RATE)),
        }
    }

    pub(super) const fn is_confirmed(&self) -> bool {
        matches!(self.verdict, Verdict::Capped { confirmed: true, .. })
    }

    /// Takes each packet's final outcome, in order.
    pub(super) fn observe(&mut self, now: Time, sent_at: Time, len: usize, lost: bool) {
        let micros = sent_at.micros_since(self.slice_start);
        // A slice of a few acks says nothing about a policer, which counts bytes.
        if micros >= SLICE_US && self.slice.bytes >= 80.0 {
            let slice = Tally { micros: micros as f32, ..std::mem::take(&mut self.slice) };
            // A policer always lets some through. What loses all, again and again, is an outage.
            let all_lost = slice.lost_bytes == slice.bytes;
            if !(std::mem::replace(&mut self.last_slice_was_lost, all_lost) && all_lost) {
                self.judge(now, &slice);
            } else if self.evidence.slices > 0 {
                self.evidence.add(&slice);
            }
            self.slice_start = sent_at;
        }
        self.slice.bytes += len as f32;
        self.slice.lost_bytes += if lost { len as f32 } else { 0.0 };
    }

    fn judge(&mut self, now: Time, slice: &Tally) {
        self.evidence.add(slice);
        let (evidence, free) = (self.evidence, Verdict::Free { suspicion: 0.0 });
        let next = match &mut self.verdict {
            Verdict::Free { suspicion } => {
                *suspicion += slice.loss() - self.radio_loss - MARGIN;
                self.radio_loss = toward(self.radio_loss, slice.loss(), RADIO_MEMORY);
                match *suspicion {
                    ..=0.0 => free,
                    ..SUSPICION_LIMIT => return,
                    _ => Verdict::Trial {
                        since: now,
                        loss: evidence.loss(),
                        rate: 0.9 * evidence.rate() * (1.0 - evidence.loss()),
                    },
                }
            }
            Verdict::Trial { since, .. } if self.slice_start < *since => self.verdict,
            Verdict::Trial { .. } if evidence.slices < TRIAL_SLICES => return,
            Verdict::Trial { loss, .. } if evidence.loss() > *loss / 2.0 => {
                self.radio_loss = (evidence.loss() + *loss) / 2.0;
                free
            }
            Verdict::Trial { rate, .. } => {
                self.radio_loss = 0.0;
                Verdict::Capped { found: *rate, rate: *rate, clean: 0.0, confirmed: false }
            }
            Verdict::Capped { found, rate, clean, confirmed } => {
                let excess = slice.loss() - self.radio_loss - PROBING_LOSS;
                let length = (slice.micros / SLICE_US as f32).min(16.0);
                // The climb that finds the first loss overshoots, so most of it is taken back.
                if excess > 0.0 && !*confirmed {
                    *rate = (*rate / 1.5).max(*found * 1.05).min(*rate);
                }
                (*clean, *confirmed) =
                    if excess > 0.0 { (*clean / 4.0, true) } else { (*clean + length, *confirmed) };
                // The longer all goes well, the likelier it is that the policer has gone.
                let boldness = (*clean / if *confirmed { 200.0 } else { 40.0 }).powi(2) / 100.0;
                *rate *= 1.0 - STEERING_GAIN * excess + boldness * length;
                // `found` is known to pass, so what is lost there is the radio's. Above it the estimate
                // fades, which brings the rate back down to check it.
                if *rate < *found {
                    (*rate, self.radio_loss) = (*found, self.radio_loss + excess / TRIAL_SLICES as f32 / 2.0);
                }
                self.radio_loss = toward(self.radio_loss, 0.0, RADIO_MEMORY);
                if *rate < 3.0 * *found && self.radio_loss < FIRST_RADIO_LOSS {
                    self.verdict
                } else {
                    self.radio_loss = FIRST_RADIO_LOSS;
                    free
                }
            }
        };
        (self.verdict, self.evidence) = (next, Tally::default());
    }
}
