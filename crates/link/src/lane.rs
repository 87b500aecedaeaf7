use std::collections::VecDeque;
use std::time::Duration;

use tickwire_wire::Time;

use crate::{Direction, Pipe};

/// The most packets that wait to enter a stream.
const MAX_WAITING: usize = 256;
/// How long a stream takes to send again what was lost, beside a round trip; and what found the queue full.
const LOSS_WAIT: Duration = Duration::from_millis(20);
const QUEUE_WAIT: Duration = Duration::from_millis(2);

/// One direction between two nodes of a [`Sim`](crate::Sim). A stream sends again what its pipe drops, and all else waits for that.
#[derive(Debug)]
pub(crate) struct Lane<T> {
    pub(crate) pipe: Pipe<T>,
    is_stream: bool,
    round_trip: Duration,
    waiting: VecDeque<(T, Vec<u8>)>,
    retry_at: Time,
}

impl<T: Clone> Lane<T> {
    pub(crate) fn new(is_stream: bool, seed: u64) -> Self {
        let pipe = Pipe::new(Direction::default(), seed);
        Self { pipe, is_stream, round_trip: Duration::ZERO, waiting: VecDeque::new(), retry_at: Time::ZERO }
    }

    pub(crate) fn set_spec(&mut self, spec: &Direction) {
        let (loss, burst) = (spec.loss, spec.burst);
        self.round_trip = 2 * spec.delay + spec.jitter;
        self.pipe.set_spec(if self.is_stream {
            Direction { loss, burst, ..spec.for_stream() }
        } else {
            spec.clone()
        });
    }

    pub(crate) fn send(&mut self, now: Time, tag: T, bytes: &[u8]) {
        if !self.is_stream {
            self.pipe.send(now, tag, bytes);
        } else if self.waiting.len() < MAX_WAITING {
            self.waiting.push_back((tag, bytes.into()));
            self.feed(now);
        }
    }

    pub(crate) fn feed(&mut self, now: Time) {
        while let Some((tag, bytes)) = self.waiting.front().filter(|_| now >= self.retry_at) {
            let before = self.pipe.stats();
            self.pipe.send(now, tag.clone(), bytes);
            match self.pipe.stats() {
                after if after.lost > before.lost => self.retry_at = now + self.round_trip + LOSS_WAIT,
                after if after.overflowed > before.overflowed => self.retry_at = now + QUEUE_WAIT,
                _ => _ = self.waiting.pop_front(),
            }
        }
    }

    pub(crate) fn deadline(&self) -> Time {
        self.pipe.next_arrival().min(if self.waiting.is_empty() { Time::NEVER } else { self.retry_at })
    }
}
