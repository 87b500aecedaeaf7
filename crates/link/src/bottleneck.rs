use std::collections::VecDeque;
use std::time::Duration;

use tickwire_wire::Time;

use crate::trace::SLOT_BYTES;
use crate::{Direction, Queue};

const DEFAULT_QUEUE: Queue = Queue::Time(Duration::from_millis(200));
const PACKET_BYTES: usize = 1500;

/// The parts of a path that limit its rate: a policer, then a drop-tail queue.
#[derive(Debug, Default)]
pub(crate) struct Bottleneck {
    /// The bucket starts full, so what is kept is how far it has been drained.
    drained_bytes: f64,
    drained_at: Time,
    waiting: VecDeque<(Time, usize)>,
    waiting_bytes: usize,
    /// Microseconds are too coarse for a small packet on a fast link.
    busy_until_ns: u64,
    /// How much of the trace's capacity is used or gone by.
    trace_bytes: u64,
}

impl Bottleneck {
    /// When a packet of `len` bytes leaves, or `None` if it is dropped.
    pub(crate) fn admit(&mut self, spec: &Direction, now: Time, len: usize) -> Option<Time> {
        if spec.police.is_some_and(|rate| !self.take_tokens(rate, spec.bucket, now, len)) {
            return None;
        }
        let Some(rate) = spec.trace.as_ref().map(|trace| trace.mean_bits_per_second()).or(spec.rate) else {
            return Some(now);
        };
        while let Some((_, left)) = self.waiting.pop_front_if(|(leaves, _)| *leaves <= now) {
            self.waiting_bytes -= left;
        }
        let limit = match spec.queue.unwrap_or(DEFAULT_QUEUE) {
            Queue::Bytes(bytes) => bytes,
            Queue::Time(time) => (time.as_secs_f64() * rate as f64 / 8.0) as usize,
        };
        if !self.waiting.is_empty() && self.waiting_bytes + len > limit {
            return None;
        }
        let leaves = match &spec.trace {
            Some(trace) => {
                self.trace_bytes = self.trace_bytes.max(trace.slot_from(now) * SLOT_BYTES) + len as u64;
                trace.time_of((self.trace_bytes - 1) / SLOT_BYTES)
            }
            None => {
                let start_ns = self.busy_until_ns.max(now.as_micros() * 1000);
                self.busy_until_ns = start_ns + len as u64 * 8_000_000_000 / rate.max(1);
                Time::from_micros(self.busy_until_ns / 1000)
            }
        };
        self.waiting.push_back((leaves, len));
        self.waiting_bytes += len;
        Some(leaves)
    }

    fn take_tokens(&mut self, bits_per_second: u64, bucket: Option<usize>, now: Time, len: usize) -> bool {
        let rate = bits_per_second as f64 / 8.0;
        let size = bucket.unwrap_or((rate / 10.0) as usize).max(2 * PACKET_BYTES);
        self.drained_bytes = (self.drained_bytes - rate * (now - self.drained_at).as_secs_f64()).max(0.0);
        self.drained_at = now;
        let fits = self.drained_bytes + len as f64 <= size as f64;
        if fits {
            self.drained_bytes += len as f64;
        }
        fits
    }
}
