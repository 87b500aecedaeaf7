//! How often a thing may be done.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use parking_lot::Mutex;
use tickwire_client::{Code, Failure};
use tickwire_wire::Time;

/// So many times in a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    count: u64,
    span_ns: u64,
    burst: u64,
}

impl Rate {
    /// All of them may come at once.
    pub const fn new(count: u32, span: Duration) -> Self {
        let span_ns = if span.as_secs() < 1 << 32 { span.as_nanos() as u64 } else { 1 << 62 };
        Self { count: count as u64, span_ns, burst: count as u64 }
    }

    /// So many in a second.
    pub const fn per_second(count: u32) -> Self {
        Self::new(count, Duration::from_secs(1))
    }

    /// The same rate, of which this many may come at once.
    #[must_use]
    pub const fn with_burst(self, burst: u32) -> Self {
        Self { burst: burst as u64, ..self }
    }
}

/// Keeps one party to a rate. It holds the nanosecond at which their allowance is whole again.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bucket(u64);

impl Bucket {
    pub(crate) fn take(&mut self, now: Time, rate: Rate, cost: usize) -> bool {
        let Some(each) = rate.span_ns.checked_div(rate.count) else { return false };
        let now = now.as_micros() * 1000;
        let whole_at = self.0.max(now).saturating_add(each.saturating_mul(cost as u64));
        let is_allowed = whole_at - now <= each.saturating_mul(rate.burst);
        self.0 = if is_allowed { whole_at } else { self.0 };
        is_allowed
    }

    const fn is_whole(self, now: Time) -> bool {
        self.0 <= now.as_micros() * 1000
    }
}

/// Keeps each of many parties to a rate. It holds only those whose allowance is not whole.
#[derive(Debug)]
pub struct Limiter<K> {
    rate: Rate,
    /// With the size at which whole allowances are next forgotten.
    buckets: Mutex<(HashMap<K, Bucket>, usize)>,
}

impl<K: Eq + Hash> Limiter<K> {
    /// One for that rate.
    pub fn new(rate: Rate) -> Self {
        Self { rate, buckets: Mutex::default() }
    }

    /// Counts one more for a party, or refuses it.
    pub fn take(&self, now: Time, party: K) -> Result<(), Failure> {
        let (buckets, sweep_at) = &mut *self.buckets.lock();
        if buckets.len() >= *sweep_at {
            buckets.retain(|_, bucket| !bucket.is_whole(now));
            *sweep_at = buckets.len() * 2 + 256;
            buckets.shrink_to(*sweep_at);
        }
        match buckets.entry(party).or_default().take(now, self.rate, 1) {
            true => Ok(()),
            false => Err(Failure::new(Code::RATE_LIMITED, "that has been sent too often; try again later")),
        }
    }
}

/// What one subscriber has: an IPv4 address, or an IPv6 network of 64 bits.
pub const fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(ip) => IpAddr::V6(Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64)),
        ip => ip,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_gives_its_burst_and_then_its_rate() {
        let taken = |rate| {
            let mut bucket = Bucket::default();
            (0..10_000).filter(|ms| bucket.take(Time::from_micros(ms * 1000), rate, 1)).count()
        };
        assert_eq!(taken(Rate::per_second(10).with_burst(30)), 30 + 99);
        assert_eq!([taken(Rate::per_second(0)), taken(Rate::new(1, Duration::MAX))], [0, 1]);
    }
}
