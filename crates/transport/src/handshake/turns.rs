use tickwire_wire::{Path, Time};

use super::Body;
use super::noise::Secrets;

/// Key exchanges that may come at once. They hold up play for a few milliseconds.
const BURST: u64 = 8;
const LONGEST_RETRY_AFTER_US: u64 = 2_000_000;
/// An origin that has had a turn this lately leaves half of the burst to others.
const LATELY_US: u64 = 500_000;
const BUCKET_BITS: u32 = 12;

/// A server's budget of time for key exchanges. One address may use it all, but cannot keep others out.
pub(crate) struct Turns {
    turn_us: u64,
    /// When the exchanges so far have had their turns.
    busy_until: Time,
    /// When those who were put off will have had theirs.
    promised_until: Time,
    /// Until when the origins that hash here have lately had a turn. Made when first needed.
    buckets: Vec<Time>,
    /// A secret multiplier, so that nobody can pick a victim's bucket.
    hash_key: u64,
}

impl Turns {
    pub(crate) fn new(per_second: usize, secrets: &mut Secrets) -> Self {
        Self {
            turn_us: 1_000_000 / per_second as u64,
            busy_until: Time::ZERO,
            promised_until: Time::ZERO,
            buckets: Vec::new(),
            hash_key: secrets.number() | 1,
        }
    }

    /// Takes one, or says when to come back: after those who were told before.
    pub(crate) fn take(&mut self, now: Time, path: Path) -> Result<(), Body<'static>> {
        self.buckets.resize(1 << BUCKET_BITS, Time::ZERO);
        let mixed = u64::from(path.origin).wrapping_mul(self.hash_key);
        let bucket = &mut self.buckets
            [((mixed ^ mixed >> 32).wrapping_mul(self.hash_key) >> (64 - BUCKET_BITS)) as usize];
        let burst = if now < *bucket { BURST / 2 } else { BURST };
        if self.busy_until.micros_since(now) < burst * self.turn_us {
            (self.busy_until, *bucket) =
                (self.busy_until.max(now).plus_micros(self.turn_us), now.plus_micros(LATELY_US));
            return Ok(());
        }
        let turn = self.promised_until.max(now).plus_micros(self.turn_us);
        self.promised_until = turn.min(now.plus_micros(LONGEST_RETRY_AFTER_US));
        Err(Body::Busy { retry_after_ms: self.promised_until.micros_since(now).div_ceil(1000) as u16 })
    }
}
