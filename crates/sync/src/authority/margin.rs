//! How long a buffer must be for a stream of messages to be there in time. Inputs and snapshots each have one.

/// How many messages the loss is averaged over, and how many the guess at a new link counts for.
const WINDOW: f64 = 256.0;
const PRIOR: (f64, f64) = (0.05, 48.0);
/// A longer run of losses is an outage, which no buffer should try to cover.
const LONGEST_RUN: u64 = 8;
const MAX_COVER_SECONDS: f64 = 0.15;
/// One message that was held up counts as no later than this.
const MAX_JITTER_SECONDS: f64 = 0.05;
/// It narrows by this share of the time that passes, which the eye does not notice.
const NARROWING: f64 = 0.02;

#[derive(Debug)]
pub(super) struct Margin {
    /// The share of messages that may be late.
    risk: f64,
    loss: f64,
    /// The chance that a loss is followed by another.
    rerun: f64,
    samples: f64,
    jitter: f64,
    last_delay: Option<f64>,
    pub(super) seconds: f64,
}

impl Margin {
    pub(super) const fn new(risk: f64) -> Self {
        Self {
            risk,
            loss: PRIOR.0,
            rerun: 0.0,
            samples: PRIOR.1,
            jitter: 0.0,
            last_delay: None,
            seconds: 0.0,
        }
    }

    /// Another has come with the last, which says nothing of the delay.
    pub(super) fn observe_another(&mut self) {
        self.loss -= self.loss / self.samples;
    }

    /// A message has come after so many that were `lost`. They are sent `gap` apart, and it took `delay`, give or take a constant.
    pub(super) fn observe(&mut self, lost: u64, gap: f64, delay: f64) {
        let lost = lost.min(LONGEST_RUN) as f64;
        self.samples = (self.samples + lost + 1.0).min(WINDOW);
        self.loss += (lost - self.loss * (lost + 1.0)) / self.samples;
        if lost > 0.0 {
            self.rerun += (lost - 1.0 - self.rerun * lost) / 64.0;
        }
        let change = self.last_delay.replace(delay).map_or(MAX_JITTER_SECONDS, |last| (delay - last).abs());
        self.jitter += (change.min(MAX_JITTER_SECONDS).min(2.0 * self.jitter + 0.008) - self.jitter) / 32.0;

        let (mut chance, mut cover) = (self.loss, 0.0);
        while chance > self.risk && cover + gap <= MAX_COVER_SECONDS.max(gap) {
            (chance, cover) = (chance * self.rerun.max(self.loss), cover + gap);
        }
        self.seconds = (cover + 2.0 * self.jitter).max(self.seconds - NARROWING * gap);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn under_any_loss_it_covers_150_ms_of_messages_or_one() {
        let millis = [0.075, 0.076, 0.2].map(|gap| {
            let mut margin = Margin::new(0.0005);
            (0..2000).for_each(|_| margin.observe(8, gap, 0.0));
            (1000.0 * margin.seconds).round()
        });
        assert_eq!(millis, [150.0, 76.0, 200.0]);
    }
}
