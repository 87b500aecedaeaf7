use std::collections::VecDeque;

use tickwire_wire::{IP_UDP_LEN, Path, Time};

use super::Settle;
use super::congestion::Congestion;
use super::loss::LossModel;
use super::mtu::Mtu;
use super::received::ACK_DELAY_US;
use super::rtt::Rtt;
use crate::error::Violation;
use crate::frame::Ack;
use crate::repair::{Conditions, SPAN};
use crate::session::{Cargo, Fate};

/// The most packets remembered. Past it the oldest is taken for lost.
const MAX_PACKETS: usize = 1 << 14;
/// The same for packets that ask for no ack, and so may never get one.
const MAX_UNAWAITED: usize = 256;
const LONGEST_PROBE_WAIT_US: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    InFlight,
    Acked,
    /// Lost, but the peer has its frames.
    Rebuilt,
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
    pub(crate) bulk: bool,
    /// It tests whether a larger size passes.
    pub(crate) is_size_probe: bool,
    /// How long its loss is left to repair.
    pub(crate) grace_us: u32,
    /// The bytes in flight with it, and the window then.
    pub(crate) in_flight: u32,
    pub(crate) window: u32,
}

impl Sent {
    pub(crate) fn wire_len(&self) -> usize {
        usize::from(self.len) + IP_UDP_LEN
    }

    /// What it takes of the window.
    pub(crate) fn counted_len(&self) -> usize {
        if self.awaited { self.wire_len() } else { 0 }
    }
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
#[derive(Debug)]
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
    resendable: u32,
    /// Some packet has been acked or lost since this was last cleared.
    pub(crate) has_landings: bool,

    pub(crate) lost: u64,
    pub(crate) rebuilt: u64,
    pub(crate) loss: LossModel,
    pub(crate) congestion: Congestion,
    pub(crate) mtu: Mtu,
    /// The packets below this were sent into a cut, so their loss says nothing of the path.
    excused_end: u64,
}

impl Flight {
    pub(crate) fn new(now: Time, path: Path) -> Self {
        let rtt = Rtt::default();
        Self {
            records: VecDeque::new(),
            first: 0,
            unresolved: 0,
            cargo: VecDeque::new(),
            first_cargo: 0,
            loaded: 0,
            acked_end: 0,
            largest_acked_sent_at: Time::ZERO,
            congestion: Congestion::new(now, rtt.smoothed_us, path.loses),
            rtt,
            reorder_window_us: 0,
            peer_hold_us: 0,
            probes: 0,
            last_probe: Time::ZERO,
            resendable: 0,
            has_landings: false,

            lost: 0,
            rebuilt: 0,
            loss: LossModel::default(),
            mtu: Mtu::new(path),
            excused_end: 0,
        }
    }

    /// Takes all that is in flight for lost.
    pub(crate) fn abandon(&mut self, settle: &mut impl Settle) {
        for index in 0..self.records.len() {
            if self.records[index].state == State::InFlight {
                self.resolve(index, State::Lost, settle);
            }
        }
    }

    /// The same, and forgets all that was known of the path.
    pub(crate) fn restart(&mut self, now: Time, path: Path, settle: &mut impl Settle) {
        self.abandon(settle);
        let Self { acked_end, lost, rebuilt, .. } = *self;
        let first = self.next_number();
        *self = Self {
            first,
            unresolved: first,
            acked_end,
            lost,
            rebuilt,
            has_landings: true,
            ..Self::new(now, path)
        };
    }

    pub(crate) fn excuse_all(&mut self) {
        self.excused_end = self.next_number();
    }

    pub(crate) fn conditions(&self) -> Conditions {
        let (loss, burst_us) = (self.loss.expected(), self.loss.burst_us);
        Conditions { loss, burst_us, rtt_us: self.rtt.smoothed_us, reorder_us: self.reorder_window_us }
    }

    pub(crate) fn is_in_flight(&self, number: u64) -> bool {
        number >= self.unresolved && self.records[(number - self.first) as usize].state == State::InFlight
    }

    pub(crate) fn next_number(&self) -> u64 {
        self.first + self.records.len() as u64
    }

    /// Adds to what the next packet carries.
    pub(crate) fn load(&mut self, cargo: Cargo) {
        self.cargo.push_back(cargo);
        self.loaded += 1;
    }

    #[inline]
    pub(crate) fn on_sent(&mut self, sent: Sent) {
        let cargo_len = std::mem::take(&mut self.loaded);
        let cargo_start = self.first_cargo + self.cargo.len() as u64 - u64::from(cargo_len);
        self.records.push_back(Record { sent, state: State::InFlight, cargo_start, cargo_len });
        self.congestion.on_sent(&sent);
        self.mtu.on_sent(&sent);

        self.resendable += u32::from(sent.resendable);
    }

    /// Forgets the oldest packets of a peer that acknowledges too few.
    pub(crate) fn trim(&mut self, now: Time, settle: &mut impl Settle) {
        while self.records.len() > MAX_UNAWAITED {
            let oldest = &self.records[0];
            if oldest.sent.awaited && oldest.state == State::InFlight && self.records.len() <= MAX_PACKETS {
                break;
            }
            if oldest.state == State::InFlight {
                self.resolve(0, State::Lost, settle);
            }
            self.pop(now);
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
        let (mut reported, mut timed, in_flight) = (None, None, self.congestion.in_flight);
        let is_newest = ack.largest + 1 >= self.acked_end;
        for range in ack.ranges() {
            for number in range.start.max(self.first)..range.end {
                let (index, distance) = ((number - self.first) as usize, ack.largest - number);
                let is_rebuilt = (1..=SPAN).contains(&distance) && ack.rebuilt >> (distance - 1) & 1 == 1;
                let record = &mut self.records[index];
                match record.state {
                    State::Acked => continue,
                    State::Rebuilt => {
                        if is_newest && !is_rebuilt && distance <= SPAN {
                            record.state = State::Acked;
                        }
                        continue;
                    }
                    State::InFlight | State::Lost => {}
                }
                let (sent, was_lost) = (record.sent, record.state == State::Lost);
                if distance == 0 && number >= self.acked_end {
                    self.sample(&sent, ack, arrival);
                    timed = Some(sent);
                }
                if was_lost && !is_rebuilt {
                    self.on_false_loss(&sent);
                }
                if !is_rebuilt {
                    self.mtu.on_acked(&sent);
                }
                // The ack in a packet is no part of its source, so a rebuilt one has told the peer nothing.
                reported = reported.max(Some(if is_rebuilt { 0 } else { sent.reported }));
                self.resolve(index, if is_rebuilt { State::Rebuilt } else { State::Acked }, settle);
            }
        }
        self.acked_end = self.acked_end.max(ack.largest + 1);
        if reported.is_some() {
            self.probes = 0;
        }
        self.detect_losses(arrival, settle);
        if let Some(sent) = timed {
            let landed = in_flight - self.congestion.in_flight;
            self.congestion.on_round_trip(arrival, &sent, self.rtt.latest_us, self.rtt.smoothed_us, landed);
        }
        Ok(reported)
    }

    fn sample(&mut self, sent: &Sent, ack: &Ack<'_>, arrival: Time) {
        let elapsed_us = arrival.micros_since(sent.at);
        self.rtt.sample(elapsed_us.saturating_sub(ack.hold_us));
        self.largest_acked_sent_at = sent.at;
        // An ack that a cut has held up says nothing of the peer's loop.
        if sent.awaited && ack.largest >= self.excused_end {
            let hold_us = ack.hold_us.min(elapsed_us).min(LONGEST_PROBE_WAIT_US);
            self.peer_hold_us = hold_us.max(self.peer_hold_us * 15 / 16);
        }
    }

    fn on_false_loss(&mut self, sent: &Sent) {
        let overtaken_us = self.largest_acked_sent_at.micros_since(sent.at);
        self.reorder_window_us =
            self.reorder_window_us.max(overtaken_us.min(self.rtt.smoothed_us)).max(1_000);
    }

    fn resolve(&mut self, index: usize, state: State, settle: &mut impl Settle) {
        let record = &mut self.records[index];
        if std::mem::replace(&mut record.state, state) == State::InFlight {
            self.congestion.on_landed(&record.sent);
            self.has_landings = true;
            self.resendable -= u32::from(record.sent.resendable);
        }
        self.tell(index, if state == State::Lost { Fate::Lost } else { Fate::Acked }, settle);
    }

    fn tell(&self, index: usize, fate: Fate, settle: &mut impl Settle) {
        let record = &self.records[index];
        let start = (record.cargo_start - self.first_cargo) as usize;
        (start..start + usize::from(record.cargo_len)).for_each(|index| settle(self.cargo[index], fate));
    }

    /// Only now is the oldest packet's outcome final, so reordering is never counted as loss.
    fn pop(&mut self, now: Time) {
        let record = self.records.pop_front().expect("callers have looked at it");
        let lost = record.state != State::Acked;
        self.lost += u64::from(lost && !record.sent.is_size_probe);
        self.rebuilt += u64::from(record.state == State::Rebuilt);
        if self.first >= self.excused_end && !record.sent.is_size_probe {
            self.loss.observe(record.sent.at, lost);
            self.congestion.on_outcome(now, &record.sent, lost);
        }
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
                self.mtu.on_lost(now, &record.sent);
                self.resolve((self.unresolved - self.first) as usize, State::Lost, settle);
                // The window shrinks again, slowly, on a path that has stopped reordering.
                self.reorder_window_us -= self.reorder_window_us.div_ceil(64);
            }
            self.unresolved += 1;
        }
        // A lost packet is remembered for a while, since its ack may still come.
        let memory_us = self.answer_time_us() * 3 / 2 + self.reorder_window_us;
        while self.records.front().is_some_and(|oldest| match oldest.state {
            State::InFlight => false,
            State::Acked => true,
            State::Lost | State::Rebuilt => now.micros_since(oldest.sent.at) > memory_us,
        }) {
            self.pop(now);
        }
    }

    /// When the oldest packet that a later one has overtaken counts as lost.
    pub(crate) fn loss_deadline(&self) -> Time {
        if self.unresolved >= self.acked_end {
            return Time::NEVER;
        }
        let sent = &self.records[(self.unresolved - self.first) as usize].sent;
        let window_us = self.reorder_window_us + u64::from(sent.grace_us);
        if self.largest_acked_sent_at.micros_since(sent.at) >= window_us {
            return Time::ZERO;
        }
        // News of a rebuilt packet is in no hurry, and waits for a ride.
        let hold_us = if sent.grace_us > 0 { ACK_DELAY_US } else { 0 };
        sent.at.plus_micros(self.rtt.smoothed_us.max(self.rtt.latest_us) + window_us + hold_us)
    }

    /// How long an ack may take.
    pub(crate) fn answer_time_us(&self) -> u64 {
        self.rtt.upper_us() + self.peer_hold_us.max(ACK_DELAY_US)
    }

    /// The place of the oldest packet in flight of some kind. It is seldom more than a few from the front.
    fn oldest_in_flight(&self, is_wanted: impl Fn(&Sent) -> bool) -> Option<usize> {
        let mut places = (self.unresolved - self.first) as usize..self.records.len();
        places.find(|&place| {
            self.records[place].state == State::InFlight && is_wanted(&self.records[place].sent)
        })
    }

    /// When the oldest packet that still awaits its ack was sent.
    pub(crate) fn waiting_since(&self) -> Time {
        if self.congestion.in_flight == 0 {
            return Time::NEVER;
        }
        self.records[self.oldest_in_flight(|sent| sent.awaited).expect("it counts as in flight")].sent.at
    }

    /// When to ask the peer what has become of the packets in flight.
    pub(crate) fn probe_deadline(&self) -> Time {
        // With nothing to resend, one lost ack is no reason to ask: the next says the same.
        let doublings = (self.probes.saturating_sub(1) + u32::from(self.resendable == 0)).min(16);
        let wait_us =
            (self.answer_time_us() << doublings).min(LONGEST_PROBE_WAIT_US.max(self.answer_time_us()));
        self.waiting_since().max(self.last_probe).plus_micros(wait_us)
    }

    /// Backs off. If the path `loses`, offers the oldest resendable cargo for the probe to carry.
    pub(crate) fn on_probe(&mut self, now: Time, loses: bool, settle: &mut impl Settle) {
        (self.probes, self.last_probe) = (self.probes + 1, now);
        if let Some(index) = self.oldest_in_flight(|sent| loses && sent.resendable) {
            self.tell(index, Fate::Overdue, settle);
        }
    }

    /// Gives back the memory that a burst took.
    pub(crate) fn shrink(&mut self) {
        self.records.shrink_to(16);
        self.cargo.shrink_to(16);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SENT: Sent = Sent {
        at: Time::ZERO,
        len: 100,
        awaited: true,
        resendable: false,
        reported: 0,
        bulk: false,
        is_size_probe: false,
        grace_us: 0,
        in_flight: 0,
        window: 0,
    };

    fn flight() -> Flight {
        Flight::new(Time::ZERO, Path::new([1; Path::ID_LEN]))
    }

    #[test]
    fn past_16_384_packets_in_flight_the_oldest_is_taken_for_lost() {
        let outcomes = [16_384, 16_385].map(|count| {
            let mut flight = flight();
            (0..count).for_each(|_| flight.on_sent(SENT));
            flight.trim(Time::ZERO, &mut |_: Cargo, _: Fate| {});
            flight.congestion.in_flight / SENT.wire_len()
        });
        assert_eq!(outcomes, [16_384, 16_384]);
    }

    #[test]
    fn a_window_that_is_kept_full_grows_to_8_megabytes_and_no_further() {
        let mut congestion = flight().congestion;
        for _ in 0..50 {
            let window = congestion.window();
            let sent = Sent { in_flight: window as u32, window: window as u32, ..SENT };
            congestion.on_round_trip(Time::from_micros(1), &sent, 100_000, 100_000, window);
        }
        assert_eq!(congestion.window(), 8_000_000);
    }
}
