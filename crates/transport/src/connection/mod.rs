//! One set of keys and all that goes with it: packet numbers, acks, loss and the round trip.
//!
//! A connection is never saved, so no nonce is ever reused. It knows nothing of channels.

mod congestion;
mod draft;
mod flight;
mod liveness;
mod loss;
mod mtu;
mod policer;
mod received;
mod routes;
mod rtt;
mod send;

use std::time::Duration;

use tickwire_wire::{IP_UDP_LEN, Path, Time};

pub(crate) use self::congestion::{Lane, PLAY_BURST};
pub(crate) use self::draft::Draft;
use self::flight::Flight;
use self::liveness::Liveness;
use self::received::Received;
use self::routes::Proof;
use self::routes::Routes;
pub(crate) use self::routes::Signals;
use crate::buffers::Pool;
use crate::cipher::TrafficKeys;
use crate::error::Violation;
use crate::frame::{Ack, Symbol};
use crate::handshake::Agreement;
use crate::packet::{Header, LEAST_PACKET_LEN, Urgency, whole_message_len};
use crate::repair::{Controller, Decoder, Encoder, MAX_SYMBOLS, Recipe};
use crate::session::{Cargo, Fate};
use crate::shared::Shared;
use crate::stats::{DropCause, Meter};
use crate::{Repair, Stats};

/// A server that is throttled says so this often, and its word holds for as long as three.
const NOTICE_GAP_US: u64 = 800_000;

/// A packet that has been unsealed.
pub(crate) struct Opened<'a> {
    pub(crate) number: u64,
    pub(crate) frames: &'a [u8],
    /// It was rebuilt before it came, so only its ack and symbols are news.
    pub(crate) late: bool,
    pub(crate) is_newest: bool,
    /// If its sender wants to hear of a gap at once, the first packet that it has skipped.
    gap_start: Option<u64>,
}

/// What the connection has learnt of the cargo that it carries goes to one of these.
pub(crate) trait Settle: FnMut(Cargo, Fate) {}
impl<F: FnMut(Cargo, Fate)> Settle for F {}

pub(crate) struct Connection {
    pub(crate) routes: Routes,
    pub(crate) liveness: Liveness,
    remote_id: u32,
    seal_keys: TrafficKeys,
    open_keys: TrafficKeys,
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
    /// Until then messages leave only beside a Challenge, to the client's new address.
    diverted_until: Time,
    /// When a server may next say that it is throttled, or until when a client believes so.
    throttled_until: Time,
    heartbeat_us: u64,
    next_timer: Time,
    outgoing: Meter,
    incoming: Meter,
}

impl Connection {
    pub(crate) fn new(now: Time, path: Path, agreement: Agreement, shared: &Shared) -> Self {
        Self {
            routes: Routes::new(path, agreement.is_client),
            liveness: Liveness::new(now),
            remote_id: agreement.theirs.connection,
            seal_keys: agreement.seal_keys,
            open_keys: agreement.open_keys,
            received: Received::new(),
            flight: Flight::new(now, path),
            controller: Controller::new(),
            encoder: Encoder::default(),
            decoder: Decoder::default(),
            last_source_heard: Time::NEVER,
            repair_bytes: 0,
            // The first packet confirms the keys and measures the round trip.
            probe: true,
            last_was_urgent: false,
            diverted_until: Time::ZERO,
            throttled_until: Time::ZERO,
            heartbeat_us: shared.patience.heartbeat_us,
            next_timer: now,
            outgoing: Meter::new(now),
            incoming: Meter::new(now),
        }
    }

    /// Unseals a packet in place, and gives its frames.
    #[inline]
    pub(crate) fn unseal<'a>(
        &mut self,
        header: &Header,
        datagram: &'a mut [u8],
    ) -> Result<&'a [u8], DropCause> {
        let (clear, sealed) = datagram.split_at_mut(header.len());
        let (body, tag) = sealed.split_last_chunk_mut().ok_or(DropCause::Malformed)?;
        let is_authentic =
            self.open_keys.open(header.number_near(self.received.expected), clear[0], body, *tag);
        if is_authentic { Ok(body) } else { Err(DropCause::Unauthentic) }
    }

    /// The same for a packet that is new, which is then noted.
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
        let body = self.unseal(header, datagram)?;
        self.liveness.on_heard(arrival);
        self.incoming.count(len);
        let is_newest = number >= self.received.expected;
        let gap_start = (header.urgency == Urgency::OnGap).then_some(self.received.expected);
        if is_new {
            self.received.insert(number, arrival, header.urgency);
        } else {
            self.received.insert_original(number);
        }
        Ok(Opened { number, frames: body, late: !is_new, is_newest, gap_start })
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
        if arrival >= self.liveness.cut_at() {
            self.flight.excuse_all();
        }
        if let Some(reported) = self.flight.on_ack(ack, arrival, settle)? {
            self.received.forget_below(reported);
            self.liveness.on_answer(arrival, self.flight.congestion.in_flight > 0);
            self.liveness.set_answer_time(self.flight.answer_time_us(), self.flight.rtt.sampled);
        }
        Ok(())
    }

    /// Acts on what a packet has shown of paths.
    pub(crate) fn handle_signals(&mut self, signals: &Signals, settle: &mut impl Settle) {
        match self.routes.handle(signals) {
            Proof::NewPath => self.restart(signals.arrival, settle),
            Proof::Stranger => self.divert_if_dead(signals.arrival, settle),
            Proof::Home if signals.is_newest => {
                self.diverted_until = self.diverted_until.min(signals.arrival)
            }
            Proof::Home | Proof::Nothing => {}
        }
    }

    /// Messages go to an address that is being proved only if the old one has stopped taking them, since
    /// anyone who can copy a packet can name a new one.
    #[cold]
    fn divert_if_dead(&mut self, now: Time, settle: &mut impl Settle) {
        let answer_us = self.answer_time_us();
        if now.micros_since(self.flight.waiting_since().max(self.diverted_until)) > answer_us {
            self.flight.abandon(settle);
            self.diverted_until = now.plus_micros(2 * answer_us);
        }
    }

    /// Takes all that is in flight for lost, since this connection will hear no more.
    pub(crate) fn abandon(&mut self, settle: &mut impl Settle) {
        self.flight.abandon(settle);
    }

    /// The same, for a connection that goes on over a path of which nothing is known.
    #[cold]
    pub(crate) fn restart(&mut self, now: Time, settle: &mut impl Settle) {
        self.flight.restart(now, self.routes.current, settle);
        (self.controller, self.liveness) = (Controller::new(), Liveness::new(now));
        (self.probe, self.next_timer) = (true, now);
        (self.diverted_until, self.throttled_until) = (Time::ZERO, Time::ZERO);
    }

    pub(crate) fn handle_throttled(&mut self, arrival: Time) {
        if self.routes.is_client {
            self.throttled_until = arrival.plus_micros(3 * NOTICE_GAP_US);
        }
    }

    /// For a client: whether the path holds either side back.
    pub(crate) fn is_throttled(&self, now: Time) -> bool {
        now < self.throttled_until || self.flight.congestion.is_throttled()
    }

    /// Has a client take the first of these paths that answers, in the place of any that it was trying. Until then it stays.
    pub(crate) fn move_to(&mut self, paths: impl Iterator<Item = Path>) {
        self.routes.try_only(paths);
    }

    /// All that have come, and gone.
    pub(crate) const fn bytes(&self) -> [u64; 2] {
        [self.incoming.bytes, self.outgoing.bytes]
    }

    /// Whether the peer has been seen to hear us on this connection.
    pub(crate) const fn has_answered(&self) -> bool {
        self.flight.acked_end > 0
    }

    pub(crate) fn answer_time_us(&self) -> u64 {
        self.flight.answer_time_us()
    }

    /// Runs the timers. Returns whether the connection has been quiet for a whole heartbeat.
    pub(crate) fn handle_time(&mut self, now: Time, settle: &mut impl Settle) -> bool {
        if self.flight.mtu.has_collapsed() {
            self.restart(now, settle);
            self.flight.mtu.len = LEAST_PACKET_LEN;
        }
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
            self.flight.on_probe(now, self.routes.current.loses, settle);
            self.probe = true;
        }
        self.probe |= self.liveness.take_missed_stream(now);
        let quiet = now >= self.liveness.last_asked.plus_micros(self.heartbeat_us);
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

    pub(crate) fn whole_message_len(&self) -> usize {
        whole_message_len(self.flight.mtu.len)
    }

    /// The bytes of messages that a lane can send in one tick, once headers and repair have their share.
    pub(crate) fn budget(&self, lane: Lane, mode: Repair, tick_us: u64) -> usize {
        let share = self.whole_message_len() as f32 / (self.flight.mtu.len + IP_UDP_LEN) as f32;
        let expansion = self.controller.expansion(self.repair_for(mode), &self.flight.conditions());
        (self.flight.congestion.budget(lane, tick_us) as f32 * share / expansion) as usize
    }

    /// A stream needs none.
    const fn repair_for(&self, wanted: Repair) -> Repair {
        if self.routes.current.loses { wanted } else { Repair::Off }
    }

    /// When a lane may next send: [`Time::NEVER`] if that takes an ack.
    pub(crate) fn opens_at(&self, lane: Lane) -> Time {
        self.diverted_until.max(if self.probe { Time::ZERO } else { self.flight.congestion.opens_at(lane) })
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

    /// Asks for a sign of life now, by every path that is being tried.
    pub(crate) fn ask_now(&mut self) {
        self.routes.next_round = Time::ZERO;
        (self.probe, self.liveness.next_probe, self.liveness.last_asked) = (true, Time::ZERO, Time::ZERO);
    }

    /// Whether a packet must leave now, even an empty one.
    pub(crate) fn must_send(&self, now: Time) -> bool {
        self.probe || now >= self.received.ack_due
    }

    pub(crate) fn deadline(&mut self) -> Time {
        let housekeeping =
            self.liveness.last_asked.min(self.last_source_heard).plus_micros(self.heartbeat_us);
        let missed =
            self.flight.loss_deadline().min(self.flight.probe_deadline()).min(self.liveness.stream_missed_at);
        self.next_timer = housekeeping.min(missed);
        let sends =
            self.received.ack_due.min(self.repair_at()).min(self.size_probe_at()).min(self.control_at());
        if self.probe { Time::ZERO } else { self.next_timer.min(sends) }
    }

    pub(crate) fn stats(&self) -> Stats {
        Stats {
            round_trip: Duration::from_micros(self.flight.rtt.smoothed_us),
            jitter: Duration::from_micros(self.flight.rtt.deviation_us),
            loss: self.flight.loss.measured(),
            burst: Duration::from_micros(self.flight.loss.burst_us),
            packet_len: self.flight.mtu.len,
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
