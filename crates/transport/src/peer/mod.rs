//! A session and its connection, if it has one, from the end of the first handshake to the close.

mod frames;
mod poll;
mod presence;
mod seat;
mod transfer;

use std::time::Duration;

use tickwire_wire::{Path, Time};

use self::frames::{Intake, Origin};
use self::presence::Presence;
pub(crate) use self::seat::{Offer, Seat};
use crate::connection::{Connection, Signals};
use crate::dialer::{Dialer, Outcome};
use crate::error::Violation;
use crate::packet::{Header, UNCUT_LEN};
use crate::session::Session;
use crate::shared::Shared;
use crate::stats::DropCause;
use crate::{Budget, Channel, Config, Event, PeerId, Reason, Stats};

enum Phase {
    /// A server waits for the first sealed packet, which shows that the client has the keys.
    Accepting,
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
#[derive(Clone)]
pub(crate) struct Ending {
    pub(crate) reason: Reason,
    pub(crate) by_peer: bool,
    /// A client that never finished its handshake is no news to the game.
    pub(crate) is_news: bool,
}

/// What this side is to the session.
pub(crate) enum Role {
    Client(Box<Dialer>),
    Server(Seat),
}

pub(crate) struct Peer {
    id: PeerId,
    pub(crate) session: Session,
    connection: Option<Connection>,
    phase: Phase,
    pub(crate) role: Role,
    presence: Presence,
    /// One last Close is owed on the connection, which is then dropped.
    farewell: Option<Reason>,
    /// A client must look for its server, whatever its connection says.
    doubts_path: bool,
    /// What earlier connections have counted.
    past: Stats,
    /// What it counts for in the memory budget.
    pub(crate) held: usize,
}

impl Peer {
    /// One with no connection yet.
    pub(crate) fn new(now: Time, id: PeerId, session: Session, role: Role) -> Self {
        Self {
            id,
            session,
            connection: None,
            phase: if matches!(role, Role::Server(_)) { Phase::Accepting } else { Phase::Open },
            role,
            presence: Presence::new(now),
            farewell: None,
            doubts_path: false,
            past: Stats::default(),
            held: 0,
        }
    }

    pub(crate) fn path(&self) -> Option<Path> {
        self.connection.as_ref().map(|connection| connection.routes.current)
    }

    pub(crate) const fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }

    /// Whether messages still move.
    pub(crate) const fn is_running(&self) -> bool {
        match &self.phase {
            Phase::Draining { patience, .. } => !patience.is_zero(),
            phase => matches!(phase, Phase::Open),
        }
    }

    pub(crate) const fn is_accepting(&self) -> bool {
        matches!(self.phase, Phase::Accepting)
    }

    pub(crate) const fn seat(&mut self) -> Option<&mut Seat> {
        if let Role::Server(seat) = &mut self.role { Some(seat) } else { None }
    }

    /// Why it is past resuming, if it is.
    pub(crate) const fn closing_reason(&self) -> Option<&Reason> {
        match &self.phase {
            Phase::Closing { reason, .. } | Phase::Ended(Ending { reason, .. }) => Some(reason),
            _ => None,
        }
    }

    pub(crate) fn ending(&self) -> Option<&Ending> {
        if let Phase::Ended(ending) = &self.phase { Some(ending) } else { None }
    }

    /// Starts to close, once what is queued is confirmed or `patience` has run out.
    pub(crate) fn close(&mut self, reason: Reason, patience: Duration) {
        match &mut self.phase {
            Phase::Accepting => {
                self.farewell = Some(reason.clone());
                self.end(reason, false);
            }
            Phase::Open => self.phase = Phase::Draining { reason, patience, until: None },
            // The first reason stands.
            Phase::Draining { patience: left, until, .. } if patience.is_zero() => {
                (*left, *until) = (patience, None)
            }
            _ => {}
        }
    }

    fn end(&mut self, reason: Reason, by_peer: bool) {
        self.phase = Phase::Ended(Ending { reason, by_peer, is_news: !self.is_accepting() });
    }

    /// Lets the connection go. What it had in flight is sent again on the next.
    #[cold]
    fn detach(&mut self, shared: &mut Shared) {
        if let Some(mut connection) = self.connection.take() {
            connection.abandon(&mut self.session.settler(shared));
            self.past.add_counts(&connection.stats());
            // A server that has exported the session acks what the next one never hears of.
            self.session.announce_credit();
            if connection.has_answered() && !self.presence.is_paused {
                self.presence.away_since = connection.liveness.silent_since();
            }
        }
    }

    pub(crate) fn attach(&mut self, now: Time, connection: Connection, shared: &mut Shared) {
        self.detach(shared);
        (self.connection, self.farewell) = (Some(connection), None);
        self.presence.set_paused(false, now);
    }

    /// Acts on what a client's search has come to.
    #[cold]
    pub(crate) fn handle_outcome(&mut self, now: Time, outcome: Outcome, shared: &mut Shared) {
        if self.closing_reason().is_some() {
            return;
        }
        match (outcome, &self.role, &mut self.connection) {
            (Outcome::Agreed { agreement, path, .. }, ..) => {
                self.attach(now, Connection::new(now, path, *agreement, shared), shared)
            }
            (Outcome::Failed { reason, by_peer }, ..) => self.end(reason, by_peer),
            (Outcome::Moved, ..) => {
                self.detach(shared);
                self.start_moving(now);
            }
            (Outcome::Searching, Role::Client(dialer), Some(connection))
                if dialer.is_searching() && self.farewell.is_none() =>
            {
                connection.routes.try_paths(dialer.paths());
            }
            _ => {}
        }
    }

    /// The session is at another server now.
    fn start_moving(&mut self, now: Time) {
        self.presence.is_moving = true;
        self.presence.set_paused(false, now);
    }

    /// Takes the connection that is on offer, if this packet is from it.
    #[cold]
    fn try_offer(&mut self, arrival: Time, header: &Header, datagram: &[u8], shared: &mut Shared) {
        let Some(seat) = self.seat() else { return };
        let Some(connection) = seat.take_offer_for(header, datagram) else { return };
        let claims = seat.claims.take();
        if let Phase::Accepting = self.phase {
            (self.phase, self.presence.away_since) = (Phase::Open, arrival);
            shared.events.push_back(Event::Connected { peer: self.id, server_key: None, claims });
        }
        self.attach(arrival, connection, shared);
    }

    pub(crate) fn handle_packet(
        &mut self,
        arrival: Time,
        path: Path,
        header: &Header,
        datagram: &mut [u8],
        shared: &mut Shared,
    ) -> Result<(), DropCause> {
        if let Role::Server(Seat { offer: Some(_), .. }) = self.role {
            self.try_offer(arrival, header, datagram, shared);
        }
        let (len, takes_messages) = (datagram.len(), self.is_running());
        let connection = self.connection.as_mut().ok_or(DropCause::Unknown)?;
        let opened = connection.open(arrival, header, datagram)?;
        let signals =
            Signals { arrival, path, len, is_newest: opened.is_newest, challenge: None, response: None };
        let (session, origin) = (&mut self.session, if opened.late { Origin::Late } else { Origin::Arrived });
        let mut intake = Intake {
            connection,
            session,
            shared,
            takes_messages,
            signals,
            close: None,
            pauses: false,
            has_messages: false,
        };
        let handled = intake.handle(opened.number, opened.frames, origin);
        let Intake { signals, close, pauses, has_messages, .. } = intake;

        connection.report_gap(&opened, arrival);
        connection.handle_signals(&signals, &mut self.session.settler(shared));
        if has_messages {
            connection.liveness.on_message(arrival);
        }
        if opened.is_newest && self.presence.set_paused(pauses, arrival) {
            connection.restart(arrival, &mut self.session.settler(shared));
        }
        self.presence.has_forgiven = false;
        if shared.is_suspended && !pauses {
            self.presence.pauses_owed = self.presence.pauses_owed.max(1);
        }
        if let Role::Client(dialer) = &mut self.role {
            dialer.on_heard();
            if signals.response.is_some() && !connection.routes.is_trying() && self.farewell.is_none() {
                dialer.found(connection.routes.current);
            }
        }
        match (handled, close) {
            (Err(Violation(what)), _) => self.close(Reason::Protocol(what.into()), Duration::ZERO),
            (Ok(()), Some(reason)) => self.handle_close(arrival, reason, shared),
            (Ok(()), None) => {}
        }
        Ok(())
    }

    /// A Close is answered by a Close, so one that comes while we are closing ends the exchange.
    #[cold]
    fn handle_close(&mut self, arrival: Time, theirs: Reason, shared: &mut Shared) {
        match (&self.phase, &mut self.role, theirs) {
            _ if self.farewell.is_some() => {}
            (Phase::Ended(_), ..) => {}
            (Phase::Closing { reason, .. }, ..) => self.end(reason.clone(), false),
            (_, Role::Client(dialer), Reason::Moved(to)) => {
                dialer.follow(*to, arrival, shared);
                self.farewell = Some(Reason::Finished);
                self.start_moving(arrival);
            }
            (.., theirs) => {
                self.farewell = Some(theirs.clone());
                self.end(theirs, true);
            }
        }
    }

    /// The game has read an event. Returns whether that makes work.
    pub(crate) fn on_read(&mut self, event: &Event) -> bool {
        match event {
            Event::Message { channel, data, .. } => self.session.on_read(*channel, data.len()),
            Event::Interrupted { .. } | Event::Restored { .. } => {
                self.presence.on_read();
                true
            }
            _ => false,
        }
    }

    pub(crate) fn suspend(&mut self) {
        self.presence.suspend();
    }

    /// This side is back from a suspension, or on another network.
    pub(crate) fn doubt_path(&mut self) {
        self.doubts_path = true;
    }

    pub(crate) fn budget(&self, channel: Channel, tick: Duration, config: &Config) -> Budget {
        let Some(connection) = self.connection.as_ref().filter(|_| !self.presence.is_paused) else {
            return Budget { bytes: 0, message_len: UNCUT_LEN };
        };
        let tick_us = tick.min(Duration::from_secs(60)).as_micros() as u64;
        let bytes = self.session.budget(channel, config, |lane, mode| connection.budget(lane, mode, tick_us));
        Budget { bytes, message_len: connection.whole_message_len() }
    }

    pub(crate) fn stats(&self) -> Stats {
        let mut stats = self.connection.as_ref().map(Connection::stats).unwrap_or_default();
        stats.add_counts(&self.past);
        self.session.add_stats(&mut stats);
        stats
    }
}
