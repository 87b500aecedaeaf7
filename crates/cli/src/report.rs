use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde_json::{Value, json};

/// A command's result, for people and for scripts.
pub(crate) struct Report {
    pub(crate) text: String,
    pub(crate) json: Value,
    /// Why the command fails even so, after the result is printed.
    pub(crate) failure: Option<String>,
}

/// Rounds a figure to what is worth printing.
pub(crate) fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

/// A rate in kbit/s, rounded.
pub(crate) fn kbit(bytes: f64, seconds: f64) -> f64 {
    rounded(bytes * 8.0 / 1000.0 / seconds)
}

/// A distribution of delays, to three significant digits.
pub(crate) struct Delays(Histogram<u64>);

impl Delays {
    pub(crate) fn new() -> Self {
        Self(Histogram::new(3).expect("three digits are allowed"))
    }

    pub(crate) fn record(&mut self, delay: Duration) {
        self.0.record(delay.as_micros() as u64).expect("the histogram grows to fit");
    }

    pub(crate) fn quantile_ms(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1000.0
    }

    fn summary_ms(&self) -> [f64; 4] {
        [
            rounded(self.0.mean() / 1000.0),
            self.quantile_ms(0.5),
            self.quantile_ms(0.99),
            self.quantile_ms(1.0),
        ]
    }

    /// The figures are `null` where nothing was measured.
    pub(crate) fn json(&self) -> Value {
        let [mean, p50, p99, max] = self.summary_ms().map(|ms| (!self.0.is_empty()).then_some(ms));
        json!({ "mean": mean, "p50": p50, "p99": p99, "max": max })
    }
}

impl fmt::Display for Delays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mean, p50, p99, max] = self.summary_ms();
        match self.0.is_empty() {
            true => write!(f, "not measured"),
            false => write!(f, "p50 {p50:.1} ms, p99 {p99:.1} ms (mean {mean:.1}, max {max:.1})"),
        }
    }
}
