//! A session on a connection, from the end of the handshake to the close.

use std::time::Duration;

use tickwire_wire::{Path, Reader, Time};

use crate::buffers::Shared;
use crate::connection::{Connection, Lane};
use crate::error::Violation;
use crate::frame::{self, Frame};
use crate::handshake::{Agreement, Cookie, SmallDatagram};
use crate::packet::{Header, WHOLE_MESSAGE_LEN};
use crate::session::Session;
use crate::stats::DropCause;
use crate::{Budget, Channel, Config, Event, PeerId, Reason, Repair, Stats};

/// How often a close is sent before its answer is no longer waited for.
const CLOSE_TRIES: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Arrived,
    Rebuilt,
    /// It has arrived after being rebuilt.
    Late,
}

enum Phase {
    /// A server waits for the first sealed packet, which shows that the client has the keys.
    Accepting {
        accept: Box<SmallDatagram>,
        until: Time,
    },
    Open,
    /// What is queued still goes out. The deadline is set when the clock is next seen.
    Draining {
        reason: Reason,
        patience: Duration,
        until: Option<Time>,
    },
    Closing {
        reason: Reason,
        tries: u32,
        next_try: Time,
    },
    Ended(Ending),
}

/// How a peer has ended.
pub(crate) struct Ending {
    /// `None` for a client that the game never heard of.
    pub(crate) reason: Option<Reason>,
    pub(crate) by_peer: bool,
    /// Whether the other side is owed a last Close.
    farewell: bool,
}

pub(crate) struct Peer {
    id: PeerId,
    pub(crate) session: Session,
    connection: Connection,
    phase: Phase,
    /// The cookie that an accepted client came with.
    pub(crate) cookie: Option<Cookie>,
}

impl Peer {
    /// A server passes the Accept that it has sent, to repeat if asked.
    pub(crate) fn new(
        now: Time,
        id: PeerId,
        path: Path,
        agreement: Agreement,
        accept: Option<SmallDatagram>,
        config: &Config,
    ) -> Self {
        let until = now + config.connect_timeout;
        Self {
            id,
            cookie: None,
            session: Session::new(id, &agreement.ours, &agreement.theirs),
            connection: Connection::new(now, path, agreement, config),
            phase: accept.map_or(Phase::Open, |accept| Phase::Accepting { accept: Box::new(accept), until }),
        }
    }

    pub(crate) fn path(&self) -> Path {
        self.connection.path
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }

    pub(crate) fn unconfirmed_accept(&self) -> Option<&SmallDatagram> {
        if let Phase::Accepting { accept, .. } = &self.phase { Some(accept) } else { None }
    }

    pub(crate) fn ending(&self) -> Option<&Ending> {
        if let Phase::Ended(ending) = &self.phase { Some(ending) } else { None }
    }

    /// Starts to close, once what is queued is confirmed or `patience` has run out.
    pub(crate) fn close(&mut self, reason: Reason, patience: Duration) {
        match &mut self.phase {
            Phase::Accepting { .. } => {
                self.phase = Phase::Ended(Ending { reason: None, by_peer: false, farewell: true })
            }
            Phase::Open => self.phase = Phase::Draining { reason, patience, until: None },
            // The first reason stands.
            Phase::Draining { patience: left, until, .. } if patience.is_zero() => {
                (*left, *until) = (patience, None)
            }
            _ => {}
        }
    }

    pub(crate) fn handle_packet(
        &mut self,
        arrival: Time,
        header: &Header,
        datagram: &mut [u8],
        shared: &mut Shared,
    ) -> Result<(), DropCause> {
        let opened = self.connection.open(arrival, header, datagram)?;
        let origin = if opened.late { Origin::Late } else { Origin::Arrived };
        if let Phase::Accepting { .. } = self.phase {
            self.phase = Phase::Open;
            shared.events.push_back(Event::Connected { peer: self.id, server_key: None });
        }
        match self.handle_frames(arrival, opened.number, opened.frames, origin, shared) {
            Ok(()) => self.connection.report_gap(&opened, arrival),
            Err(Violation(what)) => self.close(Reason::Protocol(what.into()), Duration::ZERO),
        }
        Ok(())
    }

    fn handle_rebuilt(&mut self, arrival: Time, shared: &mut Shared) -> Result<(), Violation> {
        while let Some((number, frames)) = self.connection.next_rebuilt(arrival, &mut shared.pool) {
            self.handle_frames(arrival, number, &frames, Origin::Rebuilt, shared)?;
            shared.pool.recycle(frames);
        }
        Ok(())
    }

    /// Acts on the frames of packet `number`, and acknowledges it unless that would be a false receipt.
    fn handle_frames(
        &mut self,
        arrival: Time,
        number: u64,
        frames: &[u8],
        origin: Origin,
        shared: &mut Shared,
    ) -> Result<(), Violation> {
        let (mut reader, mut acknowledge) = (Reader::new(frames), origin != Origin::Late);
        let (mut source, mut symbols) = (frames, 0);
        while !reader.remaining().is_empty() {
            match Frame::read(&mut reader)? {
                Frame::Padding if reader.remaining().iter().all(|byte| *byte == 0) => break,
                Frame::Padding => return Err(Violation("frames after the padding")),
                Frame::Ack(_) | Frame::Symbol(_) | Frame::Source if origin == Origin::Rebuilt => {
                    return Err(Violation("repair symbols that do not fit their sources"));
                }
                Frame::Ack(ack) => {
                    let settle = &mut |cargo, fate| self.session.settle(cargo, fate, shared);
                    self.connection.handle_ack(&ack, arrival, settle)?;
                    source = reader.remaining();
                }
                Frame::Symbol(symbol) => {
                    self.connection.handle_symbol(number, symbols, &symbol, arrival, &mut shared.pool)?;
                    self.handle_rebuilt(arrival, shared)?;
                    (source, symbols) = (reader.remaining(), symbols + 1);
                }
                _ if origin == Origin::Late => break,
                Frame::Source if !reader.remaining().is_empty() => {
                    return Err(Violation("frames after a source"));
                }
                Frame::Source => {
                    self.connection.handle_source(
                        number,
                        &source[..source.len() - 1],
                        arrival,
                        &mut shared.pool,
                    );
                    self.handle_rebuilt(arrival, shared)?;
                }
                Frame::Credit(limit) => self.session.handle_credit(limit),
                Frame::Message(message) if self.takes_messages() => {
                    acknowledge &= self.session.handle_message(&message, shared)?;
                }
                Frame::Message(_) => acknowledge = false,
                Frame::Close(theirs) => self.handle_close(theirs),
            }
        }
        if acknowledge {
            self.connection.acknowledge(number, arrival);
        }
        Ok(())
    }

    fn takes_messages(&self) -> bool {
        match &self.phase {
            Phase::Draining { patience, .. } => !patience.is_zero(),
            phase => matches!(phase, Phase::Open),
        }
    }

    /// A Close is answered by a Close, so one that comes while we are closing ends the exchange.
    fn handle_close(&mut self, theirs: Reason) {
        let ending = match &self.phase {
            Phase::Ended(_) => return,
            Phase::Closing { reason, .. } => {
                Ending { reason: Some(reason.clone()), by_peer: false, farewell: false }
            }
            _ => Ending { reason: Some(theirs), by_peer: true, farewell: true },
        };
        self.phase = Phase::Ended(ending);
    }

    /// Does what is due, and writes the next packet if there is one.
    pub(crate) fn poll_transmit(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        shared: &mut Shared,
    ) -> Option<usize> {
        if let Phase::Open | Phase::Draining { .. } = self.phase {
            self.handle_time(now, shared);
        }
        match &mut self.phase {
            Phase::Accepting { until, .. } => {
                if now >= *until {
                    self.phase = Phase::Ended(Ending { reason: None, by_peer: false, farewell: false });
                }
                None
            }
            Phase::Open | Phase::Draining { .. } => {
                // Play goes first, then repair, then bulk.
                let may_send = |lane| self.session.is_ready(lane) && now >= self.connection.opens_at(lane);
                let lane = match may_send(Lane::Play) {
                    true => Some(Lane::Play),
                    false if now >= self.connection.repair_at() => None,
                    false if may_send(Lane::Bulk) => Some(Lane::Bulk),
                    false if self.connection.must_send(now) => None,
                    false => return None,
                };
                Some(self.connection.send(now, buffer, lane, shared, |draft, shared| {
                    lane.into_iter().for_each(|lane| self.session.write(now, lane, draft, shared));
                }))
            }
            Phase::Closing { next_try, .. } if now < *next_try => None,
            Phase::Closing { reason, tries: CLOSE_TRIES, .. } => {
                self.phase =
                    Phase::Ended(Ending { reason: Some(reason.clone()), by_peer: false, farewell: false });
                None
            }
            Phase::Closing { reason, tries, next_try } => {
                (*tries, *next_try) = (*tries + 1, now.plus_micros(self.connection.answer_time_us()));
                Some(send_close(&mut self.connection, now, buffer, reason, shared))
            }
            Phase::Ended(Ending { reason, farewell, .. }) => std::mem::take(farewell).then(|| {
                send_close(
                    &mut self.connection,
                    now,
                    buffer,
                    reason.as_ref().unwrap_or(&Reason::ShuttingDown),
                    shared,
                )
            }),
        }
    }

    fn handle_time(&mut self, now: Time, shared: &mut Shared) {
        if now >= self.connection.timeout_at() {
            self.phase =
                Phase::Ended(Ending { reason: Some(Reason::TimedOut), by_peer: false, farewell: true });
            return;
        }
        if self.connection.handle_time(now, &mut |cargo, fate| self.session.settle(cargo, fate, shared)) {
            self.session.shrink();
        }
        self.connection.review_repair(&mut shared.pool);
        self.session.expire(now, self.connection.answer_time_us(), shared);
        if let Phase::Draining { reason, patience, until } = &mut self.phase
            && (now >= *until.get_or_insert(now + *patience) || self.session.is_drained())
        {
            self.phase = Phase::Closing { reason: reason.clone(), tries: 0, next_try: now };
        }
    }

    /// When there is next work. Valid after a call to [`poll_transmit`](Self::poll_transmit).
    pub(crate) fn deadline(&mut self) -> Time {
        let limit = match self.phase {
            Phase::Accepting { until, .. } | Phase::Closing { next_try: until, .. } => return until,
            Phase::Ended(_) => return Time::ZERO,
            Phase::Draining { until, .. } => {
                until.filter(|_| !self.session.is_drained()).unwrap_or(Time::ZERO)
            }
            Phase::Open => Time::NEVER,
        };
        let timers = self.connection.deadline().min(self.session.deadline(self.connection.answer_time_us()));
        let waiting = [Lane::Play, Lane::Bulk].into_iter().filter(|lane| self.session.is_ready(*lane));
        waiting.map(|lane| self.connection.opens_at(lane)).fold(timers.min(limit), Time::min)
    }

    pub(crate) fn budget(&self, channel: Channel, tick: Duration, config: &Config) -> Budget {
        let tick_us = tick.min(Duration::from_secs(60)).as_micros() as u64;
        let bytes =
            self.session.budget(channel, config, |lane, mode| self.connection.budget(lane, mode, tick_us));
        Budget { bytes, message_len: WHOLE_MESSAGE_LEN }
    }

    pub(crate) fn stats(&self) -> Stats {
        let mut stats = self.connection.stats();
        self.session.add_stats(&mut stats);
        stats
    }
}

fn send_close(
    connection: &mut Connection,
    now: Time,
    buffer: &mut [u8],
    reason: &Reason,
    shared: &mut Shared,
) -> usize {
    connection.prepare_last_word();
    connection.send(now, buffer, None, shared, |draft, _| {
        draft.load.mode = Repair::Off;
        frame::write_close(&mut draft.writer, reason);
    })
}
