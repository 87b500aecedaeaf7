use std::collections::VecDeque;
use std::ops::Range;

use tickwire_wire::{Time, Writer};

use crate::frame::{Ack, MAX_ACK_RANGES};
use crate::packet::Urgency;
use crate::repair::SPAN;

/// How long an ack waits for data to ride on: a little over one tick at 30 Hz.
pub(crate) const ACK_DELAY_US: u64 = 35_000;
/// A bulk sender needs acks sooner than the delay would give them.
const ACK_EVERY: u32 = 8;
const REPLAY_WINDOW: u64 = 1024;

/// The packets that have arrived: which to refuse as replays, which to acknowledge, and when.
#[derive(Debug)]
pub(crate) struct Received {
    /// One past the largest number seen.
    pub(crate) expected: u64,
    seen: [u64; REPLAY_WINDOW as usize / 64],
    /// Ascending. Runs leave once the peer is known to have heard of them.
    to_report: VecDeque<Range<u64>>,
    /// Packets that were rebuilt and have not come themselves, as far back as an ack can say so.
    rebuilt: Vec<u64>,
    largest_arrival: Time,
    unreported: u32,
    /// A packet has come out of order, and no ack has told of it yet.
    has_straggler: bool,
    pub(crate) ack_due: Time,
}

impl Received {
    pub(crate) fn new() -> Self {
        Self {
            expected: 0,
            seen: [0; _],
            to_report: VecDeque::new(),
            rebuilt: Vec::new(),
            largest_arrival: Time::ZERO,
            unreported: 0,
            has_straggler: false,
            ack_due: Time::NEVER,
        }
    }

    fn bit(number: u64) -> (usize, u64) {
        ((number % REPLAY_WINDOW / 64) as usize, 1 << (number % 64))
    }

    pub(crate) fn is_new(&self, number: u64) -> bool {
        let (word, bit) = Self::bit(number);
        number >= self.expected || (self.expected - number <= REPLAY_WINDOW && self.seen[word] & bit == 0)
    }

    /// Notes an authentic packet. It is acknowledged only if [`report`](Self::report) follows.
    pub(crate) fn insert(&mut self, number: u64, arrival: Time, urgency: Urgency) {
        let delay_us = match urgency {
            Urgency::None => u64::MAX,
            Urgency::Now => 0,

            _ if self.unreported + 1 >= ACK_EVERY => 0,
            _ => ACK_DELAY_US,
        };
        self.ack_due = self.ack_due.min(arrival.plus_micros(delay_us));
        self.unreported += 1;
        for (word, bit) in (self.expected..number).take(REPLAY_WINDOW as usize).map(Self::bit) {
            self.seen[word] &= !bit;
        }
        let (word, bit) = Self::bit(number);
        self.seen[word] |= bit;
        self.expected = self.expected.max(number + 1);
    }

    /// Acks at once if any of these is still missing.
    pub(crate) fn hurry_if_missing(&mut self, numbers: Range<u64>, now: Time) {
        if numbers.rev().take(SPAN as usize).any(|number| self.is_new(number)) {
            self.ack_due = self.ack_due.min(now);
        }
    }

    pub(crate) fn insert_rebuilt(&mut self, number: u64, now: Time) {
        self.insert(number, now, Urgency::Lazy);
        self.rebuilt.retain(|rebuilt| rebuilt + SPAN >= self.expected);
        self.rebuilt.push(number);
    }

    pub(crate) fn was_rebuilt(&self, number: u64) -> bool {
        self.rebuilt.contains(&number)
    }

    /// The packet was only late, which the sender must not take for a loss.
    pub(crate) fn insert_original(&mut self, number: u64) {
        self.rebuilt.retain(|rebuilt| *rebuilt != number);
    }

    pub(crate) fn report(&mut self, number: u64, arrival: Time) {
        let ranges = &mut self.to_report;
        let after = ranges.iter().rposition(|range| range.start < number).map_or(0, |before| before + 1);
        if after == ranges.len() {
            self.largest_arrival = arrival;
        } else {
            self.has_straggler = true;
        }
        let mut run = number..number + 1;
        if let Some(next) = ranges.get(after).filter(|next| next.start == run.end) {
            run.end = next.end;
            ranges.remove(after);
        }
        match after.checked_sub(1).map(|before| &mut ranges[before]) {
            Some(before) if before.end == run.start => before.end = run.end,
            _ => ranges.insert(after, run),
        }
        if ranges.len() > MAX_ACK_RANGES {
            ranges.pop_front();
        }
    }

    /// Whether a packet that leaves anyway should carry an ack.
    pub(crate) fn wants_ride(&self) -> bool {
        self.ack_due != Time::NEVER || self.unreported >= ACK_EVERY
    }

    /// Writes an ack, and returns the largest number in it.
    pub(crate) fn write_ack(&mut self, now: Time, writer: &mut Writer<'_>) -> u64 {
        (self.ack_due, self.unreported, self.has_straggler) = (Time::NEVER, 0, false);
        let Some(newest) = self.to_report.back() else { return 0 };
        let reported = self.to_report[0].start..newest.end - 1;
        let distances = self
            .rebuilt
            .iter()
            .filter(|number| reported.contains(number))
            .map(|number| reported.end - number);
        let rebuilt = distances
            .filter(|distance| *distance <= SPAN)
            .fold(0, |mask, distance| mask | 1 << (distance - 1));
        Ack::write(
            writer,
            now.micros_since(self.largest_arrival),
            rebuilt,
            self.to_report.iter().rev().cloned(),
        );
        newest.end - 1
    }

    /// The peer has heard of everything below `number`.
    pub(crate) fn forget_below(&mut self, number: u64) {
        if self.has_straggler {
            return;
        }
        while self.to_report.pop_front_if(|range| range.end <= number).is_some() {}
        if let Some(oldest) = self.to_report.front_mut() {
            oldest.start = oldest.start.max(number);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_is_new_once_and_none_is_beyond_the_window() {
        let (mut rng, mut received) = (fastrand::Rng::with_seed(1), Received::new());
        let mut seen = std::collections::BTreeSet::new();
        for _ in 0..20_000 {
            let ahead = if rng.u8(..) == 0 { 3000 } else { 9 };
            let number = rng.u64(received.expected.saturating_sub(1100)..received.expected + ahead);
            let is_new = !seen.contains(&number) && number + REPLAY_WINDOW >= received.expected;
            assert_eq!(received.is_new(number), is_new);
            if is_new {
                seen.insert(number);
                received.insert(number, Time::ZERO, Urgency::Lazy);
                received.report(number, Time::ZERO);
                assert!(received.to_report.iter().is_sorted_by(|a, b| a.end < b.start));
                assert!(received.to_report.iter().cloned().flatten().all(|number| seen.contains(&number)));
            }
        }
    }
}
