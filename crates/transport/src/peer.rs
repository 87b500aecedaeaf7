//! A session on a connection, from the end of the handshake to the close.

use std::time::Duration;

use tickwire_wire::{Path, Reader, Time};

use crate::buffers::Shared;
use crate::connection::Connection;
use crate::error::Violation;
use crate::frame::{self, Frame};
use crate::handshake::{Agreement, Cookie, SmallDatagram};
use crate::packet::{Header, WHOLE_MESSAGE_LEN};
use crate::session::Session;
use crate::stats::DropCause;
use crate::{Budget, Config, Event, PeerId, Reason, Stats};

/// How often a close is sent before its answer is no longer waited for.
const CLOSE_TRIES: u32 = 8;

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
        match self.phase {
            Phase::Open => self.phase = Phase::Draining { reason, patience, until: None },
            Phase::Accepting { .. } | Phase::Draining { .. } if patience.is_zero() => {
                let known = self.unconfirmed_accept().is_none();
                self.phase = match known {
                    true => Phase::Closing { reason, tries: 0, next_try: Time::ZERO },
                    false => Phase::Ended(Ending { reason: None, by_peer: false, farewell: true }),
                };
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
        let (number, frames) = self.connection.open(arrival, header, datagram)?;
        if let Phase::Accepting { .. } = self.phase {
            self.phase = Phase::Open;
            shared.events.push_back(Event::Connected { peer: self.id, server_key: None });
        }
        match self.handle_frames(arrival, frames, shared) {
            Ok(true) => self.connection.acknowledge(number, arrival),
            Ok(false) => {}
            Err(Violation(what)) => self.close(Reason::Protocol(what.into()), Duration::ZERO),
        }
        Ok(())
    }

    /// Returns whether the packet may be acknowledged.
    fn handle_frames(
        &mut self,
        arrival: Time,
        frames: &[u8],
        shared: &mut Shared,
    ) -> Result<bool, Violation> {
        let (mut reader, mut acknowledge) = (Reader::new(frames), true);
        while !reader.remaining().is_empty() {
            match Frame::read(&mut reader)? {
                Frame::Padding => {}
                Frame::Ack(ack) => {
                    let settle = &mut |cargo, fate| self.session.settle(cargo, fate, shared);
                    self.connection.handle_ack(&ack, arrival, settle)?;
                }
                Frame::Credit(limit) => self.session.handle_credit(limit),
                Frame::Message(message) if self.takes_messages() => {
                    acknowledge &= self.session.handle_message(&message, shared)?;
                }
                Frame::Message(_) => acknowledge = false,
                Frame::Close(theirs) => self.handle_close(theirs),
            }
        }
        Ok(acknowledge)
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
                let has_data = self.connection.may_send_data() && self.session.is_ready();
                (has_data || self.connection.must_send(now)).then(|| {
                    self.connection.send(now, buffer, |draft| {
                        if has_data {
                            self.session.write(now, draft, shared);
                        }
                    })
                })
            }
            Phase::Closing { next_try, .. } if now < *next_try => None,
            Phase::Closing { reason, tries: CLOSE_TRIES, .. } => {
                self.phase =
                    Phase::Ended(Ending { reason: Some(reason.clone()), by_peer: false, farewell: false });
                None
            }
            Phase::Closing { reason, tries, next_try } => {
                (*tries, *next_try) = (*tries + 1, now.plus_micros(self.connection.answer_time_us()));
                Some(send_close(&mut self.connection, now, buffer, reason))
            }
            Phase::Ended(Ending { reason, farewell, .. }) => std::mem::take(farewell).then(|| {
                send_close(
                    &mut self.connection,
                    now,
                    buffer,
                    reason.as_ref().unwrap_or(&Reason::ShuttingDown),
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
        self.session.expire(now, self.connection.answer_time_us(), shared);
        if let Phase::Draining { reason, patience, until } = &mut self.phase
            && (now >= *until.get_or_insert(now + *patience) || self.session.is_drained())
        {
            self.phase = Phase::Closing { reason: reason.clone(), tries: 0, next_try: now };
        }
    }

    /// Valid once [`poll_transmit`](Self::poll_transmit) has returned `None`.
    pub(crate) fn deadline(&self) -> Time {
        let running =
            || self.connection.deadline().min(self.session.deadline(self.connection.answer_time_us()));
        match self.phase {
            Phase::Accepting { until, .. } => until,
            Phase::Open => running(),
            Phase::Draining { until, .. } => running().min(until.unwrap_or(Time::ZERO)),
            Phase::Closing { next_try, .. } => next_try,
            Phase::Ended(_) => Time::NEVER,
        }
    }

    pub(crate) fn budget(&self) -> Budget {
        let bytes = self.connection.room().saturating_sub(self.session.unsent_bytes());
        Budget { bytes, message_len: WHOLE_MESSAGE_LEN }
    }

    pub(crate) fn stats(&self) -> Stats {
        let mut stats = self.connection.stats();
        self.session.add_stats(&mut stats);
        stats
    }
}

fn send_close(connection: &mut Connection, now: Time, buffer: &mut [u8], reason: &Reason) -> usize {
    // A probe carries an ack, so the other side learns what did arrive.
    connection.probe();
    connection.send(now, buffer, |draft| frame::write_close(&mut draft.writer, reason))
}
