//! Putting packets together: ordinary ones, and the bare ones that ask about the path.

use tickwire_wire::{Time, Transmit, Writer};

use super::flight::Sent;
use super::{Connection, Draft, Lane, NOTICE_GAP_US, Settle};
use crate::Reason;
use crate::cipher::TAG_LEN;
use crate::frame::{self, SIGNAL_LEN};
use crate::packet::{Header, Urgency};
use crate::repair::{Load, Repair};
use crate::shared::Shared;

/// Probes are padded to this. If our address has changed, a server may answer with no more.
const PROBE_LEN: usize = 128;

/// Adds messages to a packet, and may be asked again [past its source](Draft::is_past_source).
pub(crate) trait Fill: FnMut(&mut Draft<'_, '_>, &mut Shared) {}
impl<F: FnMut(&mut Draft<'_, '_>, &mut Shared)> Fill for F {}

/// What a packet has besides its bytes.
#[derive(Default)]
struct Manifest {
    load: Load,
    reported: u64,
    grace_us: u64,
    is_size_probe: bool,
}

impl Connection {
    fn next_header(&self) -> Header {
        let number = self.flight.next_number();
        Header::new(self.remote_id, number, number - self.flight.acked_end)
    }

    #[inline(always)]
    fn seal(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        header: Header,
        body_len: usize,
        manifest: Manifest,
    ) -> Transmit {
        let (clear, rest) = buffer.split_at_mut(header.len());
        header.write(&mut Writer::new(clear));
        let (body, tag) =
            rest[..body_len + TAG_LEN].split_last_chunk_mut().expect("the tag is in that length");
        self.seal_keys.seal(header.number, clear[0], body, tag);

        let (len, awaited) = (header.len() + body_len + TAG_LEN, header.urgency != Urgency::None);
        self.flight.on_sent(Sent {
            at: now,
            len: len as u16,
            awaited,
            resendable: manifest.load.resendable,
            reported: manifest.reported,
            bulk: manifest.load.bulk,
            is_size_probe: manifest.is_size_probe,
            grace_us: manifest.grace_us.min(1_000_000) as u32,
            in_flight: (self.flight.congestion.in_flight + len) as u32,
            window: self.flight.congestion.window() as u32,
        });
        self.outgoing.count(len);
        if awaited {
            self.liveness.on_asked(now, manifest.load.len > 0);
        }
        Transmit { path: self.routes.current, len }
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

    /// An ordinary packet: an ack, symbols, and what `fill` adds for `lane`.
    pub(crate) fn send(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        lane: Option<Lane>,
        shared: &mut Shared,
        mut fill: impl Fill,
    ) -> Transmit {
        let mut header = self.next_header();
        let mut writer = Writer::new(&mut buffer[header.len()..self.flight.mtu.len - TAG_LEN]);
        let for_repair = lane.is_none() && now >= self.repair_at();
        let (probe, chases) = (std::mem::take(&mut self.probe), self.controller.take_chase());

        // A symbol may need the whole packet, so only an ack that is due goes before it.
        // After a silence, the last ack is probably lost too.
        let is_worth_a_ride = self.received.wants_ride() || now >= self.liveness.overdue_at();
        let acks = probe || now >= self.received.ack_due || !for_repair && is_worth_a_ride;
        let reported = if acks { self.received.write_ack(now, &mut writer) } else { 0 };
        let ack_len = writer.written().len();
        if self.controller.deadline() != Time::NEVER && now >= self.flight.congestion.opens_for_repair_at() {
            self.write_symbols(now, header.number, lane.is_some() || acks, &mut writer);
        }
        let symbols_len = writer.written().len() - ack_len;

        let mut draft = Draft::new(writer, &mut self.flight, lane);
        fill(&mut draft, shared);
        let is_followed = draft.has_follower && draft.load.mode != Repair::Off;
        let (mut writer, mut load) = draft.finish();
        load.mode = self.repair_for(load.mode);
        let protection =
            (load.len > 0).then(|| self.controller.on_load(now, &load, &self.flight.conditions())).flatten();
        if let Some(protection) = protection {
            let source = &writer.written()[ack_len + symbols_len..];
            self.encoder.add(header.number, source, protection.small, &mut shared.pool);
            frame::write_source(&mut writer);
        }
        if is_followed {
            let mut draft = Draft::new(writer, &mut self.flight, lane);
            draft.is_past_source = true;
            fill(&mut draft, shared);
            (writer, _) = draft.finish();
        }
        let (body_len, grace_us) =
            (writer.written().len(), protection.map_or(0, |protection| protection.grace_us));
        header.urgency = match load.len + symbols_len > 0 || chases {
            _ if probe => Urgency::Now,
            true if self.last_was_urgent => Urgency::OnGap,
            true => Urgency::Lazy,
            false => Urgency::None,
        };
        if header.urgency != Urgency::None && (load.len > 0 || symbols_len == 0) {
            self.last_was_urgent = load.resendable && grace_us == 0;
        }
        let sent = self.seal(
            now,
            buffer,
            header,
            body_len,
            Manifest { load, reported, grace_us, is_size_probe: false },
        );
        self.repair_bytes += if for_repair && !acks { sent.len } else { symbols_len } as u64;
        sent
    }

    /// A packet with no messages: an ack, unless it tests a size, and what `write` adds.
    fn send_bare(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        urgency: Urgency,
        is_size_probe: bool,
        write: impl FnOnce(&mut Writer<'_>),
    ) -> Transmit {
        let (header, end) = (Header { urgency, ..self.next_header() }, buffer.len() - TAG_LEN);
        let mut writer = Writer::new(&mut buffer[header.len()..end]);
        let reported = if is_size_probe { 0 } else { self.received.write_ack(now, &mut writer) };
        write(&mut writer);
        let body_len = writer.written().len();
        self.seal(now, buffer, header, body_len, Manifest { reported, is_size_probe, ..Manifest::default() })
    }

    /// Its ack tells the peer what did arrive.
    pub(crate) fn send_close(&mut self, now: Time, buffer: &mut [u8], reason: &Reason) -> Transmit {
        self.send_bare(now, buffer, Urgency::Now, false, |writer| frame::write_close(writer, reason))
    }

    pub(crate) fn send_pause(&mut self, now: Time, buffer: &mut [u8], settle: &mut impl Settle) -> Transmit {
        self.flight.trim(now, settle);
        self.send_bare(now, buffer, Urgency::None, false, frame::write_pause)
    }

    /// When a client should next hold its address open, for a server that is suspended.
    pub(crate) fn keep_alive_at(&self) -> Time {
        if self.routes.is_client {
            self.liveness.last_asked.plus_micros(self.heartbeat_us)
        } else {
            Time::NEVER
        }
    }

    pub(crate) fn send_keep_alive(&mut self, now: Time, buffer: &mut [u8]) -> Transmit {
        self.liveness.last_asked = now;
        self.send_bare(now, buffer, Urgency::None, false, |writer| frame::write_padding(writer, PROBE_LEN))
    }

    pub(crate) fn size_probe_at(&self) -> Time {
        match self.flight.mtu.probe_at() {
            Time::NEVER => Time::NEVER,
            due => due.max(self.flight.congestion.opens_at(Lane::Play)),
        }
    }

    pub(crate) fn send_size_probe(&mut self, now: Time, buffer: &mut [u8]) -> Transmit {
        let len = self.flight.mtu.probe_len();
        self.send_bare(now, &mut buffer[..len], Urgency::Now, true, |writer| {
            frame::write_padding(writer, len)
        })
    }

    /// Whether a server should say that it is throttled.
    pub(crate) fn owes_notice(&self, now: Time) -> bool {
        let Self { routes, flight, .. } = self;
        flight.congestion.is_throttled()
            && now >= self.throttled_until
            && !routes.is_client
            && routes.current.loses
    }

    #[cold]
    pub(crate) fn send_notice(&mut self, now: Time, buffer: &mut [u8]) -> Transmit {
        self.throttled_until = now.plus_micros(NOTICE_GAP_US);
        self.send_bare(now, buffer, Urgency::None, false, frame::write_throttled)
    }

    /// When the next Response, Challenge or probe for a sign of life is due.
    pub(crate) fn control_at(&self) -> Time {
        if self.routes.echo.is_some() || self.routes.candidates.iter().any(|candidate| candidate.is_due) {
            Time::ZERO
        } else if self.routes.is_trying() {
            self.liveness.next_probe
        } else {
            self.liveness.next_probe.max(self.liveness.overdue_at())
        }
    }

    /// Sends that. `fill` may add messages for a client at a new address.
    #[cold]
    pub(crate) fn send_control(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        shared: &mut Shared,
        fill: impl Fill,
    ) -> Option<Transmit> {
        if let Some(nonce) = self.routes.echo.take() {
            return Some(
                self.send_bare(now, buffer, Urgency::Now, false, |writer| {
                    frame::write_response(writer, nonce)
                }),
            );
        }
        if let Some(place) = self.routes.candidates.iter().position(|candidate| candidate.is_due) {
            return self.send_challenge(now, buffer, place, shared, fill);
        }

        if self.routes.is_trying() {
            let current = self.routes.current;
            let is_moving = self.routes.candidates.iter().all(|candidate| candidate.path != current);
            let tries_all = is_moving || now >= self.routes.next_round;
            if tries_all {
                self.routes.next_round = now.plus_micros(self.liveness.probe_gap_us(now, false));
            }
            self.routes
                .candidates
                .iter_mut()
                .for_each(|candidate| candidate.is_due = tries_all || candidate.path == current);
            return self.send_control(now, buffer, shared, fill);
        }
        Some(self.send_probe(now, buffer, None, shared))
    }

    /// It is small, so that it also gets through a path that has stopped carrying large packets.
    fn send_probe(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        challenge: Option<u64>,
        shared: &mut Shared,
    ) -> Transmit {
        let gap_us = self.liveness.probe_gap_us(now, self.routes.is_client);
        self.liveness.next_probe = now.plus_micros(shared.secrets.jittered(gap_us));
        let urgency = if challenge.is_some() { Urgency::None } else { Urgency::Now };
        let len = if self.routes.is_client { PROBE_LEN } else { 0 };
        self.send_bare(now, buffer, urgency, false, |writer| {
            challenge.into_iter().for_each(|nonce| frame::write_challenge(writer, nonce));
            frame::write_padding(writer, len);
        })
    }

    fn send_challenge(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        place: usize,
        shared: &mut Shared,
        mut fill: impl Fill,
    ) -> Option<Transmit> {
        let mut header = self.next_header();
        let candidate = &mut self.routes.candidates[place];
        let (path, nonce, echo) =
            (candidate.path, candidate.nonce(&mut shared.secrets), candidate.echo.take());
        candidate.is_due = false;
        if self.routes.is_client {
            return Some(Transmit { path, ..self.send_probe(now, buffer, Some(nonce), shared) });
        }
        let room = candidate.allowance.min(self.flight.mtu.len).checked_sub(header.len() + TAG_LEN)?;
        if room < SIGNAL_LEN * (1 + usize::from(echo.is_some())) {
            return None;
        }
        let mut writer = Writer::new(&mut buffer[header.len()..][..room]);
        echo.into_iter().for_each(|echo| frame::write_response(&mut writer, echo));
        frame::write_challenge(&mut writer, nonce);
        let mut draft = Draft::new(writer, &mut self.flight, None);
        if now < self.diverted_until {
            fill(&mut draft, shared);
        }
        let (writer, load) = draft.finish();
        header.urgency = if load.len > 0 { Urgency::Lazy } else { Urgency::None };
        let body_len = writer.written().len();
        let len = self.seal(now, buffer, header, body_len, Manifest { load, ..Manifest::default() }).len;
        self.routes.candidates[place].allowance -= len;
        Some(Transmit { path, len })
    }
}
