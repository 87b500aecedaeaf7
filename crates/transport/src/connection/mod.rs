//! One set of keys and all that goes with it: packet numbers, acks, loss and the round trip.
//!
//! A connection is never saved, so no nonce is ever reused. It knows nothing of channels.

mod flight;
mod received;
mod rtt;

use std::time::Duration;

use tickwire_wire::{Path, Time, Writer};

use self::flight::{Flight, Sent};
use self::received::Received;
use crate::cipher::{PacketKey, TAG_LEN};
use crate::error::Violation;
use crate::frame::Ack;
use crate::handshake::Agreement;
use crate::packet::{Header, PACKET_LEN, Urgency};
use crate::session::{Cargo, Fate};
use crate::stats::{DropCause, Meter};
use crate::{Config, Stats};

/// The most bytes in flight.
const WINDOW: usize = 128 << 10;

/// A packet that is being filled.
pub(crate) struct Draft<'a> {
    pub(crate) writer: Writer<'a>,
    flight: &'a mut Flight,
    urgency: Urgency,
    resendable: bool,
}

impl Draft<'_> {
    /// Notes a frame that has been written, and the cargo whose fate its writer wants to learn.
    pub(crate) fn carry(&mut self, cargo: Option<Cargo>, resendable: bool) {
        self.urgency = self.urgency.max(Urgency::Lazy);
        self.resendable |= resendable;
        if let Some(cargo) = cargo {
            self.flight.load(cargo);
        }
    }
}

/// What the connection has learnt of the cargo that it carries goes to one of these.
pub(crate) trait Settle: FnMut(Cargo, Fate) {}
impl<F: FnMut(Cargo, Fate)> Settle for F {}

pub(crate) struct Connection {
    pub(crate) path: Path,
    remote_id: u32,
    seal_key: PacketKey,
    open_key: PacketKey,
    received: Received,
    flight: Flight,
    /// The next packet goes whatever the window says, and asks for an ack at once.
    probe: bool,
    heartbeat: Duration,
    timeout: Duration,
    last_awaited_send: Time,
    last_heard: Time,
    /// When the oldest packet since the last news of an ack was sent.
    unanswered_since: Time,
    outgoing: Meter,
    incoming: Meter,
}

impl Connection {
    pub(crate) fn new(now: Time, path: Path, agreement: Agreement, config: &Config) -> Self {
        Self {
            path,
            remote_id: agreement.theirs.connection,
            seal_key: agreement.seal_key,
            open_key: agreement.open_key,
            received: Received::new(),
            flight: Flight::default(),
            // The first packet confirms the keys and measures the round trip.
            probe: true,
            heartbeat: config.heartbeat,
            timeout: config.timeout,
            last_awaited_send: now,
            last_heard: now,
            unanswered_since: Time::NEVER,
            outgoing: Meter::new(now),
            incoming: Meter::new(now),
        }
    }

    /// Unseals a packet in place, and returns its number and frames.
    pub(crate) fn open<'a>(
        &mut self,
        arrival: Time,
        header: &Header,
        datagram: &'a mut [u8],
    ) -> Result<(u64, &'a [u8]), DropCause> {
        let (number, len) = (header.number_near(self.received.expected), datagram.len());
        if !self.received.is_new(number) {
            return Err(DropCause::Replayed);
        }
        let (clear, sealed) = datagram.split_at_mut(header.len());
        let (body, tag) = sealed.split_last_chunk_mut().ok_or(DropCause::Malformed)?;
        if !self.open_key.open(number, clear, body, *tag) {
            return Err(DropCause::Unauthentic);
        }
        self.received.insert(number, arrival, header.urgency);
        self.last_heard = self.last_heard.max(arrival);
        self.incoming.count(len);
        Ok((number, body))
    }

    /// Puts an opened packet into the acks.
    pub(crate) fn acknowledge(&mut self, number: u64, arrival: Time) {
        self.received.report(number, arrival);
    }

    pub(crate) fn handle_ack(
        &mut self,
        ack: &Ack<'_>,
        arrival: Time,
        settle: &mut impl Settle,
    ) -> Result<(), Violation> {
        if let Some(reported) = self.flight.on_ack(ack, arrival, settle)? {
            self.received.forget_below(reported);
            self.unanswered_since = if self.flight.bytes > 0 { arrival } else { Time::NEVER };
        }
        Ok(())
    }

    /// A peer is lost when it is not heard, and also when it is heard but does not hear us.
    pub(crate) fn timeout_at(&self) -> Time {
        self.last_heard.min(self.unanswered_since) + self.timeout
    }

    pub(crate) fn answer_time_us(&self) -> u64 {
        self.flight.answer_time_us()
    }

    /// Runs the timers. Returns whether the connection has been quiet for a whole heartbeat.
    pub(crate) fn handle_time(&mut self, now: Time, settle: &mut impl Settle) -> bool {
        if now >= self.flight.loss_deadline() {
            self.flight.detect_losses(now, settle);
        }
        if now >= self.flight.probe_deadline() {
            self.flight.on_probe(now, settle);
            self.probe = true;
        }
        self.flight.trim(settle);
        self.outgoing.roll(now);
        self.incoming.roll(now);
        let quiet = now >= self.last_awaited_send + self.heartbeat;
        if quiet {
            self.probe = true;
            self.flight.shrink();
        }
        quiet
    }

    /// The bytes that may still be put in flight.
    pub(crate) fn room(&self) -> usize {
        WINDOW.saturating_sub(self.flight.bytes)
    }

    pub(crate) fn may_send_data(&self) -> bool {
        self.probe || self.room() > 0
    }

    /// Whether a packet must leave now, even an empty one.
    pub(crate) fn must_send(&self, now: Time) -> bool {
        self.probe || now >= self.received.ack_due
    }

    /// Makes the next packet a probe.
    pub(crate) fn probe(&mut self) {
        self.probe = true;
    }

    pub(crate) fn deadline(&self) -> Time {
        let timers = self.received.ack_due.min(self.flight.loss_deadline()).min(self.flight.probe_deadline());
        timers.min(self.last_awaited_send + self.heartbeat).min(self.timeout_at())
    }

    /// Writes and seals one packet, whose frames after the ack come from `fill`. Returns its length.
    pub(crate) fn send(&mut self, now: Time, buffer: &mut [u8], fill: impl FnOnce(&mut Draft<'_>)) -> usize {
        let number = self.flight.next_number();
        let mut header = Header::new(self.remote_id, number, number - self.flight.acked_end);
        let end = buffer.len().min(PACKET_LEN) - TAG_LEN;
        let mut writer = Writer::new(&mut buffer[header.len()..end]);
        let probe = std::mem::take(&mut self.probe);
        let reported =
            if probe || self.received.wants_ride() { self.received.write_ack(now, &mut writer) } else { 0 };
        let urgency = if probe { Urgency::Now } else { Urgency::None };
        let mut draft = Draft { writer, flight: &mut self.flight, urgency, resendable: false };
        fill(&mut draft);
        let (body_len, urgency, resendable) = (draft.writer.written().len(), draft.urgency, draft.resendable);
        header.urgency = match urgency {
            Urgency::Lazy if self.flight.has_resendable() => Urgency::OnGap,
            other => other,
        };

        let (clear, rest) = buffer.split_at_mut(header.len());
        header.write(&mut Writer::new(clear));
        let (body, tag) =
            rest[..body_len + TAG_LEN].split_last_chunk_mut().expect("the tag is in that length");
        self.seal_key.seal(number, clear, body, tag);

        let (len, awaited) = (header.len() + body_len + TAG_LEN, urgency != Urgency::None);
        self.flight.on_sent(Sent { at: now, len: len as u16, awaited, resendable, reported });
        self.outgoing.count(len);
        if awaited {
            self.last_awaited_send = now;
            self.unanswered_since = self.unanswered_since.min(now);
        }
        len
    }

    pub(crate) fn stats(&self) -> Stats {
        Stats {
            rtt: Duration::from_micros(self.flight.rtt.smoothed_us),
            jitter: Duration::from_micros(self.flight.rtt.deviation_us),
            loss: self.flight.loss,
            send_rate: self.outgoing.rate,
            receive_rate: self.incoming.rate,
            packets_sent: self.outgoing.packets,
            packets_received: self.incoming.packets,
            packets_lost: self.flight.lost,
            bytes_sent: self.outgoing.bytes,
            bytes_received: self.incoming.bytes,
            ..Stats::default()
        }
    }
}
