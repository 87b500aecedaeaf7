/// The round trip, smoothed as in RFC 6298.
#[derive(Debug)]
pub(crate) struct Rtt {
    pub(crate) smoothed_us: u64,
    pub(crate) deviation_us: u64,
    pub(crate) latest_us: u64,
    pub(crate) sampled: bool,
}

impl Default for Rtt {
    fn default() -> Self {
        Self { smoothed_us: 100_000, deviation_us: 25_000, latest_us: 100_000, sampled: false }
    }
}

impl Rtt {
    pub(crate) fn sample(&mut self, sample_us: u64) {
        self.latest_us = sample_us;
        if std::mem::replace(&mut self.sampled, true) {
            self.deviation_us = (3 * self.deviation_us + self.smoothed_us.abs_diff(sample_us)) / 4;
            self.smoothed_us = (7 * self.smoothed_us + sample_us) / 8;
        } else {
            (self.smoothed_us, self.deviation_us) = (sample_us, sample_us / 4);
        }
    }

    /// A round trip that is seldom exceeded.
    pub(crate) fn upper_us(&self) -> u64 {
        self.smoothed_us + (4 * self.deviation_us).max(1_000)
    }
}
