//! What a load test has found.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;

use crate::client::protocol::Left;
use crate::client::{Client, Event};
use crate::transport::Reason;

/// The most causes of errors that are told apart, since their words are the server's.
const MAX_CAUSES: usize = 100;

/// How long a route's calls have taken, to three significant digits.
#[derive(Clone, Debug)]
pub struct Latency(Histogram<u64>);

impl Latency {
    /// How many there were.
    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// The time that this share of them stayed within, such as 0.99.
    pub fn quantile(&self, share: f64) -> Duration {
        Duration::from_micros(self.0.value_at_quantile(share))
    }
}

/// A load test's figures. At its end each robot that was started is `connected`, `queued` or `failed`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Since the first robot started.
    pub elapsed: Duration,
    /// How many robots have.
    pub started: usize,
    /// Those that the server has let in.
    pub connected: usize,
    /// Those of them that are in a room now.
    pub playing: usize,
    /// Those of them whose sessions have ended against their will.
    pub disconnected: usize,
    /// Those that wait in the server's queue.
    pub queued: usize,
    /// Those that were refused, or got no answer.
    pub failed: usize,
    /// Of the calls that were answered without a failure, by their names.
    pub latency: BTreeMap<&'static str, Latency>,
    /// By their causes.
    pub errors: BTreeMap<String, u64>,
    /// On the wire, by all robots.
    pub bytes_sent: u64,
    /// Likewise.
    pub bytes_received: u64,
}

impl Report {
    fn blame(&mut self, cause: String, count: u64) {
        let is_listed = self.errors.len() < MAX_CAUSES || self.errors.contains_key(&cause);
        *self.errors.entry(if is_listed { cause } else { "other".into() }).or_default() += count;
    }

    pub(super) fn note(&mut self, event: &Event, client: &Client) {
        match event {
            Event::Answered { name, failure: Some(code), .. } => {
                self.blame(format!("{name}: {}", code.name()), 1)
            }
            Event::Answered { name, took, .. } => {
                let latency = self
                    .latency
                    .entry(name)
                    .or_insert_with(|| Latency(Histogram::new(3).expect("three digits are allowed")));
                latency.0.record(took.as_micros() as u64).expect("the histogram grows to fit");
            }
            Event::Left(Left::Failed(failure)) => {
                self.blame(format!("out of its room: {:?}", failure.text), 1)
            }
            Event::Interrupted => self.blame("interrupted".into(), 1),
            Event::Closed(Reason::Finished) => {}
            Event::Closed(reason) => self.blame(
                format!("{}: {reason}", if client.welcome().is_some() { "disconnected" } else { "failed" }),
                1,
            ),
            _ => {}
        }
    }

    pub(super) fn count<'a>(
        &mut self,
        elapsed: Duration,
        robots: impl Iterator<Item = (&'a Client, [u64; 2])>,
    ) {
        let Self { started, latency, errors, .. } = std::mem::take(self);
        *self = Self { elapsed, started, latency, errors, ..Self::default() };
        for (client, [sent, received]) in robots {
            let (is_in, is_lost) = (
                client.welcome().is_some(),
                client.closed().is_some_and(|reason| *reason != Reason::Finished),
            );
            self.connected += usize::from(is_in);
            self.playing += usize::from(client.room().is_some());
            self.disconnected += usize::from(is_in && is_lost);
            self.queued += usize::from(client.place_in_queue().is_some());
            self.failed += usize::from(!is_in && client.closed().is_some());
            (self.bytes_sent, self.bytes_received) = (self.bytes_sent + sent, self.bytes_received + received);
        }
    }

    pub(super) fn finish(&mut self) {
        if let unanswered @ 1.. = self.started - self.connected - self.queued - self.failed {
            self.failed += unanswered;
            self.blame("failed: the server had not answered by the end".into(), unanswered as u64);
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { connected, playing, disconnected, queued, failed, .. } = self;
        writeln!(
            f,
            "{connected} connected ({playing} in rooms), {queued} queued, {failed} failed, {disconnected} disconnected"
        )?;
        for (name, latency) in &self.latency {
            let [p50, p99, max] =
                [0.5, 0.99, 1.0].map(|share| latency.quantile(share).as_secs_f64() * 1000.0);
            writeln!(
                f,
                "{name}: {} calls, p50 {p50:.1} ms, p99 {p99:.1} ms, max {max:.1} ms",
                latency.count()
            )?;
        }
        self.errors.iter().try_for_each(|(cause, count)| writeln!(f, "{count} times: {cause}"))?;
        write!(
            f,
            "{} bytes sent and {} received, in {:.1} s",
            self.bytes_sent,
            self.bytes_received,
            self.elapsed.as_secs_f64()
        )
    }
}
