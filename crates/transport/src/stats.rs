use std::time::Duration;

use tickwire_wire::Time;

/// The state of one peer, for a player's HUD or a log. Bytes are UDP payload.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// The smoothed round trip, without the time that either side held a packet.
    pub round_trip: Duration,
    /// The mean deviation of the round trip.
    pub jitter: Duration,
    /// The share of recent packets that did not reach the peer, from 0 to 1.
    pub loss: f32,
    /// Bytes sent a second, over about the last second.
    pub send_rate: u64,
    /// Bytes received a second, over about the last second.
    pub receive_rate: u64,
    /// Packets sent.
    pub packets_sent: u64,
    /// Authentic packets received.
    pub packets_received: u64,
    /// Packets sent that did not arrive, the rebuilt ones included.
    pub packets_lost: u64,
    /// Bytes sent.
    pub bytes_sent: u64,
    /// Bytes received.
    pub bytes_received: u64,
    /// Packets that were lost, and that the peer rebuilt.
    pub packets_rebuilt: u64,
    /// The mean length of the path's outages; zero where losses come singly.
    pub burst: Duration,
    /// The most bytes a second that congestion control now allows. It grows only as it is used.
    pub rate_limit: u64,
    /// The size of packets, as found by probing.
    pub packet_len: usize,
    /// Bytes spent on repair: symbols, and packets that carry nothing else.
    pub bytes_repair: u64,
    /// Bytes of messages that were sent again.
    pub bytes_resent: u64,
    /// Bytes of messages that are unsent or unconfirmed.
    pub bytes_queued: u64,
    /// Messages that were replaced, or ran out of time, before they were sent.
    pub messages_expired: u64,
    /// Messages or fragments that arrived and were thrown away: stale, or with the game too far behind.
    pub messages_discarded: u64,
}

impl Stats {
    /// Adds what an earlier connection of the same session has counted.
    pub(crate) fn add_counts(&mut self, earlier: &Self) {
        self.packets_sent += earlier.packets_sent;
        self.packets_received += earlier.packets_received;
        self.packets_lost += earlier.packets_lost;
        self.packets_rebuilt += earlier.packets_rebuilt;
        self.bytes_sent += earlier.bytes_sent;
        self.bytes_received += earlier.bytes_received;
        self.bytes_repair += earlier.bytes_repair;
    }
}

/// How much can be sent on a channel in one tick without building a queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// Bytes of messages.
    pub bytes: usize,
    /// The largest message that travels in one packet.
    pub message_len: usize,
}

/// Datagrams that an endpoint threw away, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// Not a packet of this protocol, or a damaged handshake.
    pub malformed: u64,
    /// For a connection or a handshake that does not exist, or no longer does.
    pub unknown: u64,
    /// With a seal or a cookie that does not hold.
    pub unauthentic: u64,
    /// Seen before, or too old to tell.
    pub replayed: u64,
    /// Handshakes that were put off for want of time, or whose answers found no room to wait.
    pub overload: u64,
}

impl Dropped {
    /// All of them together.
    pub const fn total(&self) -> u64 {
        self.malformed + self.unknown + self.unauthentic + self.replayed + self.overload
    }

    pub(crate) fn count(&mut self, cause: DropCause) {
        *match cause {
            DropCause::Malformed => &mut self.malformed,
            DropCause::Unknown => &mut self.unknown,
            DropCause::Unauthentic => &mut self.unauthentic,
            DropCause::Replayed => &mut self.replayed,
            DropCause::Overload => &mut self.overload,
        } += 1;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DropCause {
    Malformed,
    Unknown,
    Unauthentic,
    Replayed,
    Overload,
}

impl From<tickwire_wire::DecodeError> for DropCause {
    fn from(_: tickwire_wire::DecodeError) -> Self {
        Self::Malformed
    }
}

/// Counts the packets of one direction, and their rate.
#[derive(Debug)]
pub(crate) struct Meter {
    pub(crate) packets: u64,
    pub(crate) bytes: u64,
    pub(crate) rate: u64,
    period_start: Time,
    bytes_before: u64,
}

impl Meter {
    pub(crate) const fn new(now: Time) -> Self {
        Self { packets: 0, bytes: 0, rate: 0, period_start: now, bytes_before: 0 }
    }

    pub(crate) fn count(&mut self, len: usize) {
        self.packets += 1;
        self.bytes += len as u64;
    }

    pub(crate) fn roll(&mut self, now: Time) {
        let period_us = now.micros_since(self.period_start);
        if period_us >= 1_000_000 {
            self.rate = (self.bytes - self.bytes_before) * 1_000_000 / period_us;
            (self.period_start, self.bytes_before) = (now, self.bytes);
        }
    }
}
