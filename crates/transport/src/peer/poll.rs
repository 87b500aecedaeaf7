//! What a peer does as time passes.

use std::time::Duration;

use tickwire_wire::{Time, Transmit};

use super::{Peer, Phase, Role};
use crate::connection::{Connection, Lane};
use crate::session::Session;
use crate::shared::Shared;
use crate::{Absence, Reason};

/// How often a close is sent before its answer is no longer waited for.
const CLOSE_TRIES: u32 = 8;
/// After a sleep this long, a client's socket or address may be gone.
const LONG_SLEEP_US: u64 = 3_000_000;

impl Peer {
    /// Time in which this side was not running is not the peer's silence. A loop that is always a little
    /// late is excused once for each silence, or it would never notice one.
    pub(crate) fn forgive(&mut self, now: Time, overslept_us: u64) {
        let was_asleep = overslept_us >= LONG_SLEEP_US;
        if !std::mem::replace(&mut self.presence.has_forgiven, true) || was_asleep {
            self.presence.away_since = self.presence.away_since.plus_micros(overslept_us).min(now);
            self.connection.iter_mut().for_each(|connection| connection.liveness.forgive(now, overslept_us));
            self.session.forgive(overslept_us);
        }
        self.doubts_path |= was_asleep && matches!(self.role, Role::Client(_));
    }

    /// A peer that is being closed goes on, even in a suspension.
    fn is_asleep(&self, shared: &Shared) -> bool {
        shared.is_suspended && self.is_open()
    }

    /// A handshake alone does not end a silence, since it may be all that a path lets through.
    fn gone_at(&self, shared: &Shared) -> Time {
        match self.connection.as_ref().filter(|connection| connection.has_answered()) {
            _ if self.presence.is_paused => self.presence.away_since.plus_micros(shared.patience.paused_us),
            Some(connection) => connection.liveness.silent_since().plus_micros(shared.patience.session_us),
            None => self.presence.away_since.plus_micros(shared.patience.session_us),
        }
    }

    /// Whether the peer answers in time and nothing else is going on, as in nearly every poll. None of the
    /// times for a search, a cut or a close can come before an answer is overdue.
    fn is_calm(&self, now: Time, shared: &Shared) -> bool {
        let is_settled = match &self.role {
            Role::Client(dialer) => !dialer.is_searching() && !dialer.has_a_choice(),
            Role::Server(seat) => seat.offer.is_none(),
        };
        (is_settled && self.is_open() && self.presence.is_here() && self.farewell.is_none())
            && !(self.doubts_path || shared.is_suspended)
            && self.connection.as_ref().is_some_and(|connection| now < connection.liveness.overdue_at())
    }

    /// Does what is due. Returns the next packet if there is one, and when there is work after that.
    pub(crate) fn poll(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        shared: &mut Shared,
    ) -> (Option<Transmit>, Time) {
        if self.is_calm(now, shared)
            && self.tend_messages(now, true, shared)
            && let Some(connection) = &mut self.connection
        {
            let sent = send_next(connection, &mut self.session, now, buffer, shared);
            return (sent, work_at(connection, &self.session).min(connection.liveness.overdue_at()));
        }
        (self.poll_in_trouble(now, buffer, shared), self.deadline(now, shared))
    }

    #[cold]
    fn poll_in_trouble(&mut self, now: Time, buffer: &mut [u8], shared: &mut Shared) -> Option<Transmit> {
        if self.farewell.is_none() && !self.is_asleep(shared) {
            self.handle_time(now, shared);
        }
        if self.connection.is_none() && self.closing_reason().is_some() {
            // The client may be about to take this one, and should hear of the close on it.
            self.connection = self.seat().and_then(|seat| seat.offer.take()).map(|offer| offer.connection);
        }
        if let Some(reason) = self.farewell.take() {
            let sent = self.connection.as_mut().map(|connection| connection.send_close(now, buffer, &reason));
            self.detach(shared);
            return sent;
        }
        let is_asleep = self.is_asleep(shared);
        let sent = match (&mut self.phase, &mut self.connection) {
            (Phase::Accepting | Phase::Ended(_), _) => return None,
            (Phase::Closing { next_try, .. }, Some(_)) if now < *next_try => return None,
            (Phase::Closing { reason, tries: tries @ ..CLOSE_TRIES, next_try }, Some(connection)) => {
                (*tries, *next_try) = (*tries + 1, now.plus_micros(connection.answer_time_us()));
                return Some(connection.send_close(now, buffer, reason));
            }
            (Phase::Closing { reason, .. }, _) => {
                let reason = reason.clone();
                self.end(reason, false);
                return None;
            }
            (_, Some(connection)) if is_asleep => {
                self.presence.pauses_owed = self.presence.pauses_owed.checked_sub(1)?;
                return Some(connection.send_pause(now, buffer, &mut self.session.settler(shared)));
            }
            (_, None) if is_asleep => return None,
            (_, None) => None,
            (_, Some(connection)) if self.presence.is_paused => {
                (now >= connection.keep_alive_at()).then(|| connection.send_keep_alive(now, buffer))
            }
            (_, Some(connection)) => send_next(connection, &mut self.session, now, buffer, shared),
        };
        match &mut self.role {
            Role::Client(dialer) if sent.is_none() => dialer.poll_transmit(now, buffer, shared),
            _ => sent,
        }
    }

    fn handle_time(&mut self, now: Time, shared: &mut Shared) {
        if let Role::Server(seat) = &mut self.role {
            seat.offer.take_if(|offer| now >= offer.until);
        }
        if self.closing_reason().is_some() {
            return;
        }
        // An imported session first sees the clock here.
        self.presence.away_since = self.presence.away_since.min(now);
        let is_over = now >= self.gone_at(shared);
        self.search(now, is_over, shared);
        if is_over && self.ending().is_none() {
            self.farewell = Some(Reason::TimedOut);
            self.end(Reason::TimedOut, false);
        }
        if !matches!(self.phase, Phase::Open | Phase::Draining { .. }) {
            return;
        }
        let absence = self.judge_absence(now, shared);
        self.presence.report(self.id, absence, shared);
        self.tend_messages(now, absence.is_none(), shared);
        if let Phase::Draining { reason, patience, until } = &mut self.phase
            && (now >= *until.get_or_insert(now + *patience) || self.session.is_drained())
        {
            self.phase = Phase::Closing { reason: reason.clone(), tries: 0, next_try: now };
        }
    }

    /// Starts a client's search when it is due and keeps it going, or else chooses among its paths.
    fn search(&mut self, now: Time, is_over: bool, shared: &mut Shared) {
        let doubts_path = std::mem::take(&mut self.doubts_path);
        self.connection.iter_mut().filter(|_| doubts_path).for_each(Connection::ask_now);
        let Role::Client(dialer) = &mut self.role else { return };
        let search_at =
            self.connection.as_ref().map_or(Time::ZERO, |connection| connection.liveness.search_at());
        if doubts_path || now >= search_at && !dialer.is_searching() {
            dialer.search(now, shared);
            self.connection.iter_mut().for_each(|connection| connection.routes.try_paths(dialer.paths()));
        }
        if let Some(connection) = &mut self.connection {
            dialer.steer(now, connection, self.presence.is_paused, shared);
        }
        if let Some(outcome) = dialer.handle_time(now, is_over, shared) {
            self.handle_outcome(now, outcome, shared);
        }
    }

    /// Why the peer is out of reach, if it is. A connection that has been silent too long is dropped.
    fn judge_absence(&mut self, now: Time, shared: &mut Shared) -> Option<Absence> {
        if self.presence.is_paused {
            return Some(Absence::Suspended);
        }
        let timeout_at = |connection: &Connection| {
            connection.liveness.silent_since().plus_micros(shared.patience.connection_us)
        };
        if self.connection.as_ref().is_some_and(|connection| now >= timeout_at(connection)) {
            self.detach(shared);
        }
        let presence = &mut self.presence;
        let is_away = match &self.connection {
            Some(connection) if connection.has_answered() => {
                presence.is_moving = false;
                now >= connection.liveness.cut_at()
            }
            Some(connection) => {
                presence.is_told_away || now >= connection.liveness.cut_at_from(presence.away_since)
            }
            None => true,
        };
        is_away.then_some(if presence.is_moving { Absence::Moving } else { Absence::Silent })
    }

    /// Runs the timers of packets and messages. Returns `false` if they have stalled, which starts a close.
    #[inline]
    fn tend_messages(&mut self, now: Time, is_reachable: bool, shared: &mut Shared) -> bool {
        if let Some(connection) = self.connection.as_mut().filter(|_| !self.presence.is_paused) {
            if connection.handle_time(now, &mut self.session.settler(shared)) {
                self.session.shrink();
            }
            connection.review_repair(&mut shared.pool);
        }
        self.session.expire(now, self.answer_time_us(), shared);
        let is_stalled = self.session.is_stalled(now, &shared.patience, is_reachable);
        if is_stalled {
            self.close(Reason::Stalled, Duration::ZERO);
        }
        !is_stalled
    }

    fn answer_time_us(&self) -> u64 {
        self.connection.as_ref().map_or(0, Connection::answer_time_us)
    }

    #[cold]
    fn deadline(&mut self, now: Time, shared: &Shared) -> Time {
        let gone_at = self.gone_at(shared);
        let role_at = match &self.role {
            // A short timeout drops a connection before the search is due.
            Role::Client(dialer) if self.connection.is_none() && !dialer.is_searching() => now,
            Role::Client(dialer) => dialer.deadline(),
            Role::Server(seat) => seat.offer.as_ref().map_or(Time::NEVER, |offer| offer.until),
        };
        let limit = match self.phase {
            Phase::Open if shared.is_suspended => {
                return if self.presence.pauses_owed > 0 && self.connection.is_some() {
                    now
                } else {
                    Time::NEVER
                };
            }
            Phase::Accepting if shared.is_suspended => return Time::NEVER,
            Phase::Accepting => return gone_at.min(role_at),
            Phase::Closing { next_try, .. } => return next_try,
            Phase::Ended(_) => return now,
            Phase::Draining { until, .. } => until.filter(|_| !self.session.is_drained()).unwrap_or(now),
            Phase::Open => Time::NEVER,
        };
        let limit = limit.min(gone_at).min(role_at).min(self.session.deadline(self.answer_time_us()));
        let connection = match &mut self.connection {
            None => return limit,
            Some(connection) if self.presence.is_paused => return limit.min(connection.keep_alive_at()),
            Some(connection) => connection,
        };
        let liveness = &connection.liveness;
        let turns = [liveness.search_at(), liveness.cut_at()];
        let timeout_at = liveness.silent_since().plus_micros(shared.patience.connection_us);
        let limit = turns.into_iter().filter(|turn| *turn > now).fold(limit.min(timeout_at), Time::min);
        limit.min(work_at(connection, &self.session))
    }
}

/// When a packet or a message next needs attention.
#[inline]
fn work_at(connection: &mut Connection, session: &Session) -> Time {
    let timers = connection.deadline().min(session.deadline(connection.answer_time_us()));
    let waiting = [Lane::Play, Lane::Bulk].into_iter().filter(|lane| session.is_ready(*lane));
    waiting.map(|lane| connection.opens_at(lane)).fold(timers, Time::min)
}

/// What concerns the path goes first, then play, then repair, then bulk.
fn send_next(
    connection: &mut Connection,
    session: &mut Session,
    now: Time,
    buffer: &mut [u8],
    shared: &mut Shared,
) -> Option<Transmit> {
    if now >= connection.control_at() {
        let sent = connection.send_control(now, buffer, shared, |draft, shared| {
            [Lane::Play, Lane::Bulk].into_iter().for_each(|lane| session.write(now, lane, draft, shared));
        });
        if sent.is_some() {
            return sent;
        }
    }
    let may_send = |lane| session.is_ready(lane) && now >= connection.opens_at(lane);
    let lane = match may_send(Lane::Play) {
        true => Some(Lane::Play),
        false if now >= connection.repair_at() => None,
        false if now >= connection.size_probe_at() => return Some(connection.send_size_probe(now, buffer)),
        false if may_send(Lane::Bulk) => Some(Lane::Bulk),
        false if connection.must_send(now) => None,
        false => return None,
    };
    if lane.is_some() && connection.owes_notice(now) {
        return Some(connection.send_notice(now, buffer));
    }
    Some(connection.send(now, buffer, lane, shared, |draft, shared| {
        lane.into_iter().for_each(|lane| session.write(now, lane, draft, shared));
    }))
}
