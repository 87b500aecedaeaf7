//! One set of keys and all that goes with it: packet numbers, acks, loss and the round trip.
//!
//! A connection is never saved, so no nonce is ever reused. It knows nothing of channels.

mod congestion;
mod draft;
mod flight;
mod loss;
mod policer;
mod received;
mod rtt;

use std::time::Duration;

use tickwire_wire::{IP_UDP_LEN, Path, Time, Writer};

pub(crate) use self::congestion::{Lane, PLAY_BURST};
pub(crate) use self::draft::Draft;
use self::flight::{Flight, Sent};
use self::received::Received;
use crate::buffers::{Pool, Shared};
use crate::cipher::{PacketKey, TAG_LEN};
use crate::error::Violation;
use crate::frame::{self, Ack, Symbol};
use crate::handshake::Agreement;
use crate::packet::{Header, PACKET_LEN, Urgency, WHOLE_MESSAGE_LEN};
use crate::repair::{Controller, Decoder, Encoder, MAX_SYMBOLS, Recipe};
use crate::session::{Cargo, Fate};
use crate::stats::{DropCause, Meter};
use crate::{Config, Repair, Stats};

/// A packet that has been unsealed.
pub(crate) struct Opened<'a> {
    pub(crate) number: u64,
    pub(crate) frames: &'a [u8],
    /// It was rebuilt before it came, so only its ack and symbols are news.
    pub(crate) late: bool,
    /// If its sender wants to hear of a gap at once, the first packet that it has skipped.
    gap_start: Option<u64>,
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
    controller: Controller,
    encoder: Encoder,
    decoder: Decoder,
    last_source_heard: Time,
    repair_bytes: u64,
    /// The next packet goes whatever the window says, and asks for an ack at once.
    probe: bool,
    /// The last packet would be resent as soon as it is missed, so the next asks to hear of a gap.
    last_was_urgent: bool,
    heartbeat_us: u64,
    timeout_us: u64,
    last_awaited_send: Time,
    next_timer: Time,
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
            flight: Flight::new(now),
            controller: Controller::new(),
            encoder: Encoder::default(),
            decoder: Decoder::default(),
            last_source_heard: Time::NEVER,
            repair_bytes: 0,
            // The first packet confirms the keys and measures the round trip.
            probe: true,
            last_was_urgent: false,
            heartbeat_us: (Time::ZERO + config.heartbeat).as_micros(),
            timeout_us: (Time::ZERO + config.timeout).as_micros(),
            last_awaited_send: now,
            next_timer: now,
            last_heard: now,
            unanswered_since: Time::NEVER,
            outgoing: Meter::new(now),
            incoming: Meter::new(now),
        }
    }

    /// Unseals a packet in place.
    pub(crate) fn open<'a>(
        &mut self,
        arrival: Time,
        header: &Header,
        datagram: &'a mut [u8],
    ) -> Result<Opened<'a>, DropCause> {
        let (number, len) = (header.number_near(self.received.expected), datagram.len());
        let is_new = self.received.is_new(number);
        if !is_new && !self.received.was_rebuilt(number) {
            return Err(DropCause::Replayed);
        }
        let (clear, sealed) = datagram.split_at_mut(header.len());
        let (body, tag) = sealed.split_last_chunk_mut().ok_or(DropCause::Malformed)?;
        if !self.open_key.open(number, clear[0], body, *tag) {
            return Err(DropCause::Unauthentic);
        }

        self.last_heard = self.last_heard.max(arrival);
        self.incoming.count(len);
        let gap_start = (header.urgency == Urgency::OnGap).then_some(self.received.expected);
        if is_new {
            self.received.insert(number, arrival, header.urgency);
        } else {
            self.received.insert_original(number);
        }
        Ok(Opened { number, frames: body, late: !is_new, gap_start })
    }

    /// Call once repair has done what it can with this packet.
    pub(crate) fn report_gap(&mut self, opened: &Opened<'_>, arrival: Time) {
        if let Some(start) = opened.gap_start {
            self.received.hurry_if_missing(start..opened.number, arrival);
        }
    }

    pub(crate) fn handle_source(&mut self, number: u64, frames: &[u8], arrival: Time, pool: &mut Pool) {
        self.decoder.add_source(number, frames, pool);
        self.last_source_heard = arrival;
    }

    /// `index` is the symbol's place among those of its packet.
    pub(crate) fn handle_symbol(
        &mut self,
        packet: u64,
        index: u8,
        symbol: &Symbol<'_>,
        arrival: Time,
        pool: &mut Pool,
    ) -> Result<(), Violation> {
        if index >= MAX_SYMBOLS || symbol.mask >> packet.min(63) != 0 {
            return Err(Violation("too many repair symbols, or one of packets that cannot exist"));
        }
        let recipe = Recipe { packet, index, mask: symbol.mask, plain: symbol.plain };
        if recipe.sources().any(|source| self.received.is_new(source)) {
            self.decoder.add_symbol(recipe, symbol.data, pool);
            self.last_source_heard = arrival;
        }
        Ok(())
    }

    /// The number and frames of a lost packet that can now be told. The buffer is the pool's.
    pub(crate) fn next_rebuilt(&mut self, now: Time, pool: &mut Pool) -> Option<(u64, Vec<u8>)> {
        // Only a peer that lies can have one rebuilt that also arrived.
        let (number, frames) = std::iter::from_fn(|| self.decoder.next_rebuilt(pool))
            .find(|(number, _)| self.received.is_new(*number))?;
        self.received.insert_rebuilt(number, now);
        Some((number, frames))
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
            self.unanswered_since = if self.flight.congestion.in_flight > 0 { arrival } else { Time::NEVER };
        }
        Ok(())
    }

    /// A peer is lost when it is not heard, and also when it is heard but does not hear us.
    pub(crate) fn timeout_at(&self) -> Time {
        self.last_heard.min(self.unanswered_since).plus_micros(self.timeout_us)
    }

    pub(crate) fn answer_time_us(&self) -> u64 {
        self.flight.answer_time_us()
    }

    /// Runs the timers. Returns whether the connection has been quiet for a whole heartbeat.
    pub(crate) fn handle_time(&mut self, now: Time, settle: &mut impl Settle) -> bool {
        self.flight.trim(now, settle);
        self.outgoing.roll(now);
        self.incoming.roll(now);
        // A timer that has moved earlier since is caught when the deadline is next asked for.
        if now < self.next_timer {
            return false;
        }
        if now >= self.flight.loss_deadline() {
            self.flight.detect_losses(now, settle);
        }
        if now >= self.flight.probe_deadline() {
            self.flight.on_probe(now, settle);
            self.probe = true;
        }
        let quiet = now >= self.last_awaited_send.plus_micros(self.heartbeat_us);
        if quiet {
            self.probe = true;
            self.flight.shrink();
            self.encoder.shrink();
        }
        if now >= self.last_source_heard.plus_micros(self.heartbeat_us) {
            self.decoder.clear();
            self.last_source_heard = Time::NEVER;
        }
        quiet
    }

    /// The bytes of messages that a lane can send in one tick, once headers and repair have their share.
    pub(crate) fn budget(&self, lane: Lane, mode: Repair, tick_us: u64) -> usize {
        let share = WHOLE_MESSAGE_LEN as f32 / (PACKET_LEN + IP_UDP_LEN) as f32;
        let expansion = self.controller.expansion(mode, &self.flight.conditions());
        (self.flight.congestion.budget(lane, tick_us) as f32 * share / expansion) as usize
    }

    /// When a lane may next send: [`Time::NEVER`] if that takes an ack.
    pub(crate) fn opens_at(&self, lane: Lane) -> Time {
        if self.probe { Time::ZERO } else { self.flight.congestion.opens_at(lane) }
    }

    /// When a packet must leave for repair's sake.
    pub(crate) fn repair_at(&self) -> Time {
        match self.controller.deadline() {
            Time::NEVER => Time::NEVER,
            due => due.max(self.flight.congestion.opens_for_repair_at()),
        }
    }

    /// Drops the sources that are acked or resent, and the symbols owed for them.
    pub(crate) fn review_repair(&mut self, pool: &mut Pool) {
        if std::mem::take(&mut self.flight.has_landings) && self.encoder.len() > 0 {
            self.encoder.retain(|number| self.flight.is_in_flight(number), pool);
            self.controller.limit(self.encoder.len());
        }

        if self.controller.deadline() != Time::NEVER && self.repair_at() == Time::NEVER {
            self.controller.forgive();
        }
    }

    /// Whether a packet must leave now, even an empty one.
    pub(crate) fn must_send(&self, now: Time) -> bool {
        self.probe || now >= self.received.ack_due
    }

    /// Makes the next packet a probe, whose ack tells the peer what did arrive, and leaves it room.
    pub(crate) fn prepare_last_word(&mut self) {
        self.controller.forgive();
        self.probe = true;
    }

    pub(crate) fn deadline(&mut self) -> Time {
        let housekeeping = self.last_awaited_send.min(self.last_source_heard).plus_micros(self.heartbeat_us);
        self.next_timer = housekeeping.min(self.flight.loss_deadline()).min(self.flight.probe_deadline());
        self.next_timer.min(self.received.ack_due).min(self.timeout_at()).min(self.repair_at())
    }

    /// Writes the symbols that are due into packet `number`. Only a packet with no messages takes large ones.
    fn write_symbols(&mut self, now: Time, number: u64, has_messages: bool, writer: &mut Writer<'_>) {
        let alone = if has_messages { 0 } else { self.controller.take_alone(now) };
        let written =
            (0..alone).take_while(|index| self.encoder.write(writer, number, *index, false)).count() as u8;
        if (1..alone).contains(&written) {
            self.controller.put_back(now, alone - written);
        }
        let riding = self.controller.take_riding(now);
        (written..written + riding).all(|index| self.encoder.write(writer, number, index, true));
    }

    /// Writes and seals one packet: an ack, symbols, and what `fill` adds for `lane`. Returns its length.
    pub(crate) fn send(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        lane: Option<Lane>,
        shared: &mut Shared,
        fill: impl FnOnce(&mut Draft<'_, '_>, &mut Shared),
    ) -> usize {
        let number = self.flight.next_number();
        let mut header = Header::new(self.remote_id, number, number - self.flight.acked_end);
        let end = buffer.len().min(PACKET_LEN) - TAG_LEN;
        let mut writer = Writer::new(&mut buffer[header.len()..end]);
        let for_repair = lane.is_none() && now >= self.repair_at();
        let (probe, chases) = (std::mem::take(&mut self.probe), self.controller.take_chase());

        // A symbol may need the whole packet, so only an ack that is due goes before it.
        let acks = probe || now >= self.received.ack_due || !for_repair && self.received.wants_ride();
        let reported = if acks { self.received.write_ack(now, &mut writer) } else { 0 };
        let ack_len = writer.written().len();
        if self.controller.deadline() != Time::NEVER && now >= self.flight.congestion.opens_for_repair_at() {
            self.write_symbols(now, number, lane.is_some() || acks, &mut writer);
        }
        let symbols_len = writer.written().len() - ack_len;

        let mut draft = Draft::new(writer, &mut self.flight, lane);
        fill(&mut draft, shared);
        let (mut writer, load) = draft.finish();
        let protection =
            (load.len > 0).then(|| self.controller.on_load(now, &load, &self.flight.conditions())).flatten();
        if let Some(protection) = protection {
            self.encoder.add(
                number,
                &writer.written()[ack_len + symbols_len..],
                protection.small,
                &mut shared.pool,
            );
            frame::write_source(&mut writer);
        }
        let body_len = writer.written().len();
        header.urgency = match load.len + symbols_len > 0 || chases {
            _ if probe => Urgency::Now,
            true if self.last_was_urgent => Urgency::OnGap,
            true => Urgency::Lazy,
            false => Urgency::None,
        };

        let (clear, rest) = buffer.split_at_mut(header.len());
        header.write(&mut Writer::new(clear));
        let (body, tag) =
            rest[..body_len + TAG_LEN].split_last_chunk_mut().expect("the tag is in that length");
        self.seal_key.seal(number, clear[0], body, tag);

        let (len, awaited) = (header.len() + body_len + TAG_LEN, header.urgency != Urgency::None);
        self.flight.on_sent(Sent {
            at: now,
            len: len as u16,
            awaited,
            resendable: load.resendable,
            reported,
            bulk: load.bulk,
            grace_us: protection.map_or(0, |protection| protection.grace_us.min(1_000_000) as u32),
            in_flight: (self.flight.congestion.in_flight + len) as u32,
            window: self.flight.congestion.window() as u32,
        });
        self.repair_bytes += if for_repair && !acks { len } else { symbols_len } as u64;
        self.outgoing.count(len);
        if awaited {
            if load.len > 0 || symbols_len == 0 {
                self.last_was_urgent =
                    load.resendable && protection.is_none_or(|protection| protection.grace_us == 0);
            }
            self.last_awaited_send = now;
            self.unanswered_since = self.unanswered_since.min(now);
        }
        len
    }

    pub(crate) fn stats(&self) -> Stats {
        Stats {
            rtt: Duration::from_micros(self.flight.rtt.smoothed_us),
            jitter: Duration::from_micros(self.flight.rtt.deviation_us),
            loss: self.flight.loss.measured(),
            burst: Duration::from_micros(self.flight.loss.burst_us),
            rate_limit: self.flight.congestion.rate() as u64,
            bytes_repair: self.repair_bytes,
            packets_rebuilt: self.flight.rebuilt,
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
