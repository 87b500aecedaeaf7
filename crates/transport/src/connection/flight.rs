use std::collections::VecDeque;

use tickwire_wire::Time;

use super::Settle;
use super::received::ACK_DELAY_US;
use super::rtt::Rtt;
use crate::error::Violation;
use crate::frame::Ack;
use crate::session::{Cargo, Fate};

/// The most packets remembered. Past it the oldest is taken for lost.
const MAX_PACKETS: usize = 1 << 14;
/// The same for packets that ask for no ack, and so may never get one.
const MAX_UNAWAITED: usize = 256;
const LONGEST_PROBE_WAIT_US: u64 = 1_000_000;
/// Loss is averaged over about this many packets.
const LOSS_MEMORY: f32 = 128.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    InFlight,
    Acked,
    Lost,
}

/// A packet that has left.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sent {
    pub(crate) at: Time,
    pub(crate) len: u16,
    /// It asked for an ack.
    pub(crate) awaited: bool,
    /// It carries something that is sent again if it is lost.
    pub(crate) resendable: bool,
    /// The largest number in the ack that it carried, or 0.
    pub(crate) reported: u64,
}

#[derive(Debug)]
struct Record {
    sent: Sent,
    state: State,
    /// Where its cargo starts, counting all that was ever loaded.
    cargo_start: u64,
    cargo_len: u16,
}

/// The packets in flight, and the judge of which are lost.
///
/// A packet is lost once one sent a reorder window later is acked (a gap), or once any later one is
/// acked and a round trip and that window have passed (time). If nothing later is acked, a probe asks.
#[derive(Debug, Default)]
pub(crate) struct Flight {
    records: VecDeque<Record>,
    first: u64,
    /// No packet below this is in flight.
    unresolved: u64,
    cargo: VecDeque<Cargo>,
    first_cargo: u64,
    loaded: u16,
    /// One past the largest acked number.
    pub(crate) acked_end: u64,
    largest_acked_sent_at: Time,
    pub(crate) rtt: Rtt,
    /// Starts at nothing, and grows to what the path is seen to reorder.
    reorder_window_us: u64,
    /// How long the peer has lately held acks, which a slow game loop stretches.
    peer_hold_us: u64,
    probes: u32,
    last_probe: Time,
    pub(crate) bytes: usize,
    resendable: u32,
    pub(crate) lost: u64,
    pub(crate) loss: f32,
}

impl Flight {
    pub(crate) fn next_number(&self) -> u64 {
        self.first + self.records.len() as u64
    }

    pub(crate) fn has_resendable(&self) -> bool {
        self.resendable > 0
    }

    /// Adds to what the next packet carries.
    pub(crate) fn load(&mut self, cargo: Cargo) {
        self.cargo.push_back(cargo);
        self.loaded += 1;
    }

    pub(crate) fn on_sent(&mut self, sent: Sent) {
        let cargo_len = std::mem::take(&mut self.loaded);
        let cargo_start = self.first_cargo + self.cargo.len() as u64 - u64::from(cargo_len);
        self.records.push_back(Record { sent, state: State::InFlight, cargo_start, cargo_len });
        self.bytes += usize::from(sent.awaited) * usize::from(sent.len);
        self.resendable += u32::from(sent.resendable);
    }

    /// Forgets the oldest packets of a peer that acknowledges too few.
    pub(crate) fn trim(&mut self, settle: &mut impl Settle) {
        while self.records.len() > MAX_UNAWAITED {
            let oldest = &self.records[0];
            if oldest.sent.awaited && oldest.state != State::Acked && self.records.len() <= MAX_PACKETS {
                break;
            }
            if oldest.state == State::InFlight {
                self.resolve(0, State::Lost, settle);
            }
            self.pop();
        }
    }

    /// Returns the largest `reported` of the packets that this ack is the first to confirm, if any.
    pub(crate) fn on_ack(
        &mut self,
        ack: &Ack<'_>,
        arrival: Time,
        settle: &mut impl Settle,
    ) -> Result<Option<u64>, Violation> {
        if ack.largest >= self.next_number() {
            return Err(Violation("ack of a packet that was never sent"));
        }
        let mut reported = None;
        for range in ack.ranges() {
            for number in range.start.max(self.first)..range.end {
                let index = (number - self.first) as usize;
                let Record { sent, state, .. } = self.records[index];
                if state == State::Acked {
                    continue;
                }
                if number == ack.largest && number >= self.acked_end {
                    self.sample(&sent, ack, arrival);
                }
                if state == State::Lost {
                    self.on_false_loss(&sent);
                }
                reported = reported.max(Some(sent.reported));
                self.resolve(index, State::Acked, settle);
            }
        }
        self.acked_end = self.acked_end.max(ack.largest + 1);
        if reported.is_some() {
            self.probes = 0;
        }
        self.detect_losses(arrival, settle);
        Ok(reported)
    }

    fn sample(&mut self, sent: &Sent, ack: &Ack<'_>, arrival: Time) {
        let elapsed_us = arrival.micros_since(sent.at);
        self.rtt.sample(elapsed_us.saturating_sub(ack.hold_us));
        self.largest_acked_sent_at = sent.at;
        if sent.awaited {
            let hold_us = ack.hold_us.min(elapsed_us).min(LONGEST_PROBE_WAIT_US);
            self.peer_hold_us = hold_us.max(self.peer_hold_us * 15 / 16);
        }
    }

    fn on_false_loss(&mut self, sent: &Sent) {
        let overtaken_us = self.largest_acked_sent_at.micros_since(sent.at);
        self.reorder_window_us =
            self.reorder_window_us.max(overtaken_us.min(self.rtt.smoothed_us)).max(1_000);
        self.lost -= 1;
        self.loss = (self.loss - 1.0 / LOSS_MEMORY).max(0.0);
    }

    fn resolve(&mut self, index: usize, state: State, settle: &mut impl Settle) {
        let record = &mut self.records[index];
        if std::mem::replace(&mut record.state, state) == State::InFlight {
            self.bytes -= usize::from(record.sent.awaited) * usize::from(record.sent.len);
            self.resendable -= u32::from(record.sent.resendable);
            self.lost += u64::from(state == State::Lost);
            self.loss += (f32::from(u8::from(state == State::Lost)) - self.loss) / LOSS_MEMORY;
        }
        self.tell(index, if state == State::Acked { Fate::Acked } else { Fate::Lost }, settle);
    }

    fn tell(&self, index: usize, fate: Fate, settle: &mut impl Settle) {
        let record = &self.records[index];
        let start = (record.cargo_start - self.first_cargo) as usize;
        (start..start + usize::from(record.cargo_len)).for_each(|index| settle(self.cargo[index], fate));
    }

    fn pop(&mut self) {
        let record = self.records.pop_front().expect("callers have looked at it");
        self.cargo.drain(..usize::from(record.cargo_len));
        self.first_cargo += u64::from(record.cargo_len);
        self.first += 1;
        self.unresolved = self.unresolved.max(self.first);
    }

    pub(crate) fn detect_losses(&mut self, now: Time, settle: &mut impl Settle) {
        while let Some(record) = self.records.get((self.unresolved - self.first) as usize) {
            if record.state == State::InFlight {
                if now < self.loss_deadline() {
                    break;
                }
                self.resolve((self.unresolved - self.first) as usize, State::Lost, settle);
                // The window shrinks again, slowly, on a path that has stopped reordering.
                self.reorder_window_us -= self.reorder_window_us.div_ceil(64);
            }
            self.unresolved += 1;
        }
        // A lost packet is remembered for a while, since its ack may still come.
        let memory_us = 2 * self.answer_time_us();
        while self.records.front().is_some_and(|oldest| match oldest.state {
            State::InFlight => false,
            State::Acked => true,
            State::Lost => now.micros_since(oldest.sent.at) > memory_us,
        }) {
            self.pop();
        }
    }

    /// When the oldest packet that a later one has overtaken counts as lost.
    pub(crate) fn loss_deadline(&self) -> Time {
        if self.unresolved >= self.acked_end {
            return Time::NEVER;
        }
        let sent_at = self.records[(self.unresolved - self.first) as usize].sent.at;
        if self.largest_acked_sent_at.micros_since(sent_at) >= self.reorder_window_us {
            return Time::ZERO;
        }
        sent_at.plus_micros(self.rtt.smoothed_us.max(self.rtt.latest_us) + self.reorder_window_us)
    }

    /// How long an ack may take.
    pub(crate) fn answer_time_us(&self) -> u64 {
        self.rtt.upper_us() + self.peer_hold_us.max(ACK_DELAY_US)
    }

    fn in_flight(&self) -> impl Iterator<Item = (usize, &Sent)> {
        let start = (self.unresolved - self.first) as usize;
        let records = self.records.range(start..).zip(start..);
        records
            .filter(|(record, _)| record.state == State::InFlight)
            .map(|(record, index)| (index, &record.sent))
    }

    /// When to ask the peer what has become of the packets in flight.
    pub(crate) fn probe_deadline(&self) -> Time {
        if self.bytes == 0 {
            return Time::NEVER;
        }
        let (_, oldest) = self.in_flight().find(|(_, sent)| sent.awaited).expect("it counts in `bytes`");
        // With nothing to resend, one lost ack is no reason to ask: the next says the same.
        let doublings = (self.probes.saturating_sub(1) + u32::from(!self.has_resendable())).min(16);
        let wait_us =
            (self.answer_time_us() << doublings).min(LONGEST_PROBE_WAIT_US.max(self.answer_time_us()));
        oldest.at.max(self.last_probe).plus_micros(wait_us)
    }

    /// Backs off, and offers the oldest resendable cargo for the probe to carry.
    pub(crate) fn on_probe(&mut self, now: Time, settle: &mut impl Settle) {
        (self.probes, self.last_probe) = (self.probes + 1, now);
        if let Some((index, _)) = self.in_flight().find(|(_, sent)| sent.resendable) {
            self.tell(index, Fate::Overdue, settle);
        }
    }

    /// Gives back the memory that a burst took.
    pub(crate) fn shrink(&mut self) {
        self.records.shrink_to(16);
        self.cargo.shrink_to(16);
    }
}
