//! Two ends and a link on virtual time. Every contender is driven in the same way.

use std::num::NonZero;
use std::sync::Mutex;

use tickwire::link::{LinkSpec, Pipe};
use tickwire::wire::Time;

use crate::contenders::{End, Pair};

pub struct Arena {
    pub ends: Pair,
    /// What each end has sent, and when.
    pub pipes: [Pipe<Time>; 2],
    /// If set, takes the delay of each datagram to the first end.
    pub datagram_delays_us: Option<Vec<u64>>,
    pub now: Time,
}

impl Arena {
    /// Returns once both ends are connected.
    pub fn new(ends: Pair, link: &LinkSpec, seed: u64) -> Self {
        let pipes = [Pipe::new(link.up.clone(), seed), Pipe::new(link.down.clone(), !seed)];
        let mut arena = Self { ends, pipes, datagram_delays_us: None, now: Time::ZERO };
        while !arena.ends.iter_mut().all(|end| end.is_connected()) {
            assert!(arena.now.as_micros() < 60_000_000, "no connection");
            arena.now = arena.now.plus_micros(1000);
            (0..2).for_each(|side| arena.poll(side, &mut |_| {}, |_| {}));
        }
        arena
    }

    /// One turn of a side's loop: read, let the game send, write.
    pub fn poll(&mut self, side: usize, messages: &mut dyn FnMut(&[u8]), game: impl FnOnce(&mut dyn End)) {
        self.read(side, messages);
        game(&mut *self.ends[side]);
        self.write(side);
    }

    pub fn read(&mut self, side: usize, messages: &mut dyn FnMut(&[u8])) {
        let (end, now) = (&mut *self.ends[side], self.now);
        while let Some(arrival) = self.pipes[1 - side].poll(now) {
            end.input(now, arrival.at, &mut arrival.bytes);
            if let (0, Some(delays)) = (side, &mut self.datagram_delays_us) {
                delays.push(now.micros_since(arrival.tag));
            }
        }
        end.receive(now, messages);
    }

    pub fn write(&mut self, side: usize) {
        let now = self.now;
        self.ends[side].flush(now, &mut |datagram| self.pipes[side].send(now, now, datagram));
    }
}

/// A message carries the time at which it was sent.
pub fn stamp(message: &mut [u8], now: Time) -> &[u8] {
    message[..8].copy_from_slice(&now.as_micros().to_le_bytes());
    message
}

pub fn stamp_of(message: &[u8]) -> Time {
    Time::from_micros(u64::from_le_bytes(*message.first_chunk().unwrap()))
}

/// The delay in milliseconds that this share of `delays_us`, which is sorted, stays within.
pub fn quantile_ms(delays_us: &[u64], share: f64) -> f64 {
    delays_us[((delays_us.len() - 1) as f64 * share) as usize] as f64 / 1000.0
}

/// Maps on every core, keeping the order.
pub fn parallel<T: Sync, R: Send>(jobs: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let mut results: Vec<Option<R>> = jobs.iter().map(|_| None).collect();
    let queue = Mutex::new(jobs.iter().zip(&mut results));
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(|| std::iter::from_fn(next).for_each(|(job, result)| *result = Some(work(job))));
        }
    });
    results.into_iter().flatten().collect()
}
