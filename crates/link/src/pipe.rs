use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use tickwire_wire::{IP_UDP_LEN, Time, Transmit};

use crate::Direction;
use crate::bottleneck::Bottleneck;

const REORDER_HOLD: Duration = Duration::from_millis(50);
/// The most datagrams under way in one pipe; more are dropped as overflow. A jumbo one counts as the packets that it would take.
const MAX_IN_FLIGHT: usize = 1 << 18;

const fn load_of(bytes: &[u8]) -> usize {
    1 + bytes.len().saturating_sub(1) / Transmit::MAX_LEN
}

/// What a [`Pipe`] did with what it was given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PipeStats {
    /// Datagrams offered.
    pub datagrams: u64,
    /// Their bytes, with IP and UDP.
    pub bytes: u64,
    /// Datagrams lost to chance, an outage or the MTU.
    pub lost: u64,
    /// Datagrams dropped by the policer or a full queue.
    pub overflowed: u64,
}

/// A datagram at the far end of a [`Pipe`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Arrival<T> {
    /// When it got there.
    pub at: Time,
    /// What the sender attached, such as an address.
    pub tag: T,
    /// Its bytes.
    pub bytes: Vec<u8>,
}

/// One direction of a path, played from a seed. It allocates nothing once warm.
#[derive(Debug)]
pub struct Pipe<T = ()> {
    spec: Direction,
    rng: Rng,
    bottleneck: Bottleneck,
    in_burst: bool,
    last_send: Time,
    last_in_order: Time,
    in_flight: VecDeque<Arrival<T>>,
    /// What they count as.
    load: usize,
    lent: Option<Arrival<T>>,
    spare: Vec<Vec<u8>>,
    stats: PipeStats,
}

impl<T: Clone> Pipe<T> {
    /// An empty pipe.
    pub fn new(spec: Direction, seed: u64) -> Self {
        Self {
            spec,
            // Forking keeps the streams of neighbouring seeds apart.
            rng: Rng::with_seed(seed).fork(),
            bottleneck: Bottleneck::default(),
            in_burst: false,
            last_send: Time::ZERO,
            last_in_order: Time::ZERO,
            in_flight: VecDeque::new(),
            load: 0,
            lent: None,
            spare: Vec::new(),
            stats: PipeStats::default(),
        }
    }

    /// Changes the path from now on. What is under way arrives as it would have.
    pub fn set_spec(&mut self, spec: Direction) {
        self.spec = spec;
    }

    /// The counts so far.
    pub fn stats(&self) -> PipeStats {
        self.stats
    }

    /// Puts a datagram in.
    pub fn send(&mut self, now: Time, tag: T, bytes: &[u8]) {
        let len = bytes.len() + IP_UDP_LEN;
        self.stats.datagrams += 1;
        self.stats.bytes += len as u64;
        let admitted = self.bottleneck.admit(&self.spec, now, len);
        let Some(leaves) = admitted.filter(|_| self.load < MAX_IN_FLIGHT) else {
            self.stats.overflowed += 1;
            return;
        };
        if self.loses(leaves) || self.spec.mtu.is_some_and(|mtu| len > mtu) {
            self.stats.lost += 1;
            return;
        }
        for _ in 0..1 + usize::from(self.happens(self.spec.duplicate)) {
            let mut copy = self.spare.pop().unwrap_or_else(|| Vec::with_capacity(Transmit::MAX_LEN));
            bytes.clone_into(&mut copy);
            if !copy.is_empty() && self.happens(self.spec.corrupt) {
                copy[self.rng.u32(..bytes.len() as u32) as usize] ^= 1 << self.rng.u8(..8);
            }
            self.load += load_of(bytes);
            let at = self.arrival_time(leaves);
            let place = self.in_flight.partition_point(|earlier| earlier.at <= at);
            self.in_flight.insert(place, Arrival { at, tag: tag.clone(), bytes: copy });
        }
    }

    /// When the next datagram arrives, or [`Time::NEVER`].
    pub fn next_arrival(&self) -> Time {
        self.in_flight.front().map_or(Time::NEVER, |arrival| arrival.at)
    }

    /// Takes out the next datagram that has arrived by `now`.
    pub fn poll(&mut self, now: Time) -> Option<&mut Arrival<T>> {
        let arrival = self.in_flight.pop_front_if(|arrival| arrival.at <= now)?;
        self.load -= load_of(&arrival.bytes);
        self.spare
            .extend(self.lent.take().map(|lent| lent.bytes).filter(|it| it.capacity() <= Transmit::MAX_LEN));
        Some(self.lent.insert(arrival))
    }

    fn loses(&mut self, now: Time) -> bool {
        let Direction { loss, burst, .. } = self.spec;
        // Outages and the calm between them last exponential times, so the state's memory of the
        // last packet fades exponentially too, and need only be sampled when a packet comes.
        let memory = if burst.is_zero() || loss >= 1.0 {
            0.0
        } else {
            (-(now - self.last_send).div_duration_f64(burst) / (1.0 - loss)).exp()
        };
        self.in_burst = self.happens(loss + (f64::from(u8::from(self.in_burst)) - loss) * memory);
        self.last_send = now;
        self.in_burst || self.spec.outages.iter().any(|outage| outage.contains(&(now - Time::ZERO)))
    }

    fn arrival_time(&mut self, leaves: Time) -> Time {
        self.last_in_order = self.last_in_order.max(leaves + self.spec.delay + self.up_to(self.spec.jitter));
        let held = if self.happens(self.spec.reorder) { self.up_to(REORDER_HOLD) } else { Duration::ZERO };
        self.last_in_order + self.up_to(self.spec.shuffle) + held
    }

    fn happens(&mut self, chance: f64) -> bool {
        chance > 0.0 && self.rng.f64() < chance
    }

    fn up_to(&mut self, most: Duration) -> Duration {
        Duration::from_micros(self.rng.u64(..=most.as_micros() as u64))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{LinkSpec, Trace};

    /// Sends `count` datagrams of 1,000 bytes on the wire, `gap_us` apart. Returns (index, delay, intact).
    fn run(spec: Direction, seed: u64, count: u64, gap_us: u64) -> Vec<(u64, u64, bool)> {
        let mut pipe = Pipe::new(spec, seed);
        (0..count).for_each(|index| pipe.send(Time::from_micros(index * gap_us), index, &[0; 972]));
        let next = || {
            pipe.poll(Time::NEVER).map(|a| (a.tag, a.at.as_micros() - a.tag * gap_us, a.bytes == [0; 972]))
        };
        std::iter::from_fn(next).collect()
    }

    fn up(text: &str) -> Direction {
        text.parse::<LinkSpec>().unwrap().up
    }

    #[test]
    fn jitter_keeps_order_and_loss_has_its_share() {
        let got = run(up("4g"), 1, 40_000, 5_000);
        assert!(got.is_sorted_by_key(|arrival| arrival.0));
        assert!(got.iter().all(|arrival| (40_000..=60_000).contains(&arrival.1)));
        assert!((37_800..38_200).contains(&got.len()), "{}", got.len());
        assert_eq!(got, run(up("4g"), 1, 40_000, 5_000));
        assert_ne!(got, run(up("4g"), 2, 40_000, 5_000));
    }

    #[test]
    fn bursts_have_their_mean_length_and_share_of_time() {
        let got = run(up("burst"), 1, 250_000, 4_000);
        let gaps: Vec<u64> =
            got.windows(2).map(|pair| pair[1].0 - pair[0].0 - 1).filter(|&n| n > 0).collect();
        let lost: u64 = gaps.iter().sum();
        assert!((11_000..14_000).contains(&lost), "{lost}");
        assert!((46..58).contains(&(lost * 4 / gaps.len() as u64)));
    }

    #[test]
    fn datagrams_are_reordered_doubled_and_altered_on_request() {
        for text in ["reorder=10%", "shuffle=20ms"] {
            let got = run(up(text), 1, 1000, 5_000);
            assert!(got.len() == 1000 && !got.is_sorted_by_key(|arrival| arrival.0));
        }
        assert!((1070..1130).contains(&run(up("duplicate=10%"), 1, 1000, 1).len()));
        assert!((70..130).contains(&run(up("corrupt=10%"), 1, 1000, 1).iter().filter(|a| !a.2).count()));
    }

    #[test]
    fn a_rate_queues_up_to_its_limit_and_a_policer_does_not_queue() {
        let queued = run(up("rate=8mbit,queue=50ms"), 1, 2000, 500);
        assert_eq!((queued.len(), queued.iter().map(|arrival| arrival.1).max()), (1049, Some(50_000)));
        let policed = run(up("police=8mbit,bucket=10KB"), 1, 2000, 500);
        assert_eq!((policed.len(), policed.iter().map(|arrival| arrival.1).max()), (1009, Some(0)));
    }

    #[test]
    fn outages_and_the_mtu_drop() {
        let indices: Vec<u64> =
            run(up("outage=1s..3s,outage=4s..5s"), 1, 6, 1_000_000).iter().map(|a| a.0).collect();
        assert_eq!(indices, [0, 3, 5]);
        assert_eq!((run(up("mtu=1000"), 1, 1, 1).len(), run(up("mtu=999"), 1, 1, 1).len()), (1, 0));
    }

    #[test]
    fn a_trace_lets_1500_bytes_pass_at_each_moment_and_repeats() {
        let trace = Some(Arc::new(Trace::read("2\n10\n".as_bytes()).unwrap()));
        let spec = Direction { trace, ..Direction::default() };
        let delays = |gap_us| run(spec.clone(), 1, 5, gap_us).iter().map(|a| a.1 / 1000).collect::<Vec<_>>();
        assert_eq!(delays(0), [2, 10, 10, 12, 20]);
        assert_eq!(delays(25_000), [2, 5, 0, 5, 0]);
    }
}
