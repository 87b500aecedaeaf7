//! The match's clock, and the sealing of its turns.
//!
//! Every player follows this clock, and stamps each input with the tick that it shows. A strict turn that is
//! late stops it, so the match pauses and goes on, and does not race to make up the time.

use std::time::Duration;

use tickwire_wire::Time;

use super::changes::Changes;
use super::player::Player;
use super::seating;
use crate::audience::Stage;
use crate::link::Pong;
use crate::log::{Frame, Held, MAX_LOG_LEN, Quota, write_body};
use crate::{Note, Sealing, Seat};

/// How much later than half its round trip an input may come before it counts as holding the match.
const JITTER: Duration = Duration::from_millis(100);
/// How far ahead the start is set, so that all have heard of it. It is also how much of its own lateness a
/// timed relay makes up.
const NOTICE: Duration = Duration::from_millis(250);
/// How near the clock a player's inputs must be for it to take its seat.
const NEAR: Duration = Duration::from_millis(750);
const REVIEW_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct Sealer {
    /// The clock, in ticks. Tick `t` is due when it reaches `t`.
    position: f64,
    /// Zero until the start, and while it stands.
    pub(super) hertz: f64,
    at: Time,
    /// Not 0 after a change of host.
    first_tick: u64,
    pub(super) changes: Changes,
    pub(super) last_tick: u64,
    /// When the seats are next looked at.
    pub(super) review_at: Time,
    /// How much longer each player may hold a turn, and its commands. They go by its first seat, so that a new
    /// connection renews neither.
    allowances: Vec<(Duration, Quota)>,
    frame: Frame,
    body: Vec<u8>,
}

impl Sealer {
    pub(super) fn new(stage: &Stage) -> Self {
        Self {
            position: stage.log.ticks() as f64 - 1.0,
            hertz: 0.0,
            at: Time::ZERO,
            first_tick: stage.log.ticks(),
            changes: Changes::new(stage.log.tempo()),
            last_tick: u64::MAX,
            review_at: Time::ZERO,
            allowances: vec![(Duration::MAX, Quota::new()); stage.header.seats.len()],
            frame: stage.log.end.frame.clone(),
            body: Vec::new(),
        }
    }

    pub(super) fn start<P>(&mut self, now: Time, stage: &Stage, players: &[Player<P>]) {
        let longest = players.iter().map(Player::round_trip).max().unwrap_or_default();
        self.position -= (longest + NOTICE).as_secs_f64() * stage.log.tempo().hertz();
        self.at = now;
    }

    pub(super) fn pong(&self, echo_us: Option<u32>, shift: f64) -> Pong {
        Pong { echo_us, position: ((self.position + shift) * 64.0).round() as i64, hertz: self.hertz as f32 }
    }

    /// The last tick of the open turn.
    #[inline]
    fn turn_end(&self, stage: &Stage) -> u64 {
        let open = stage.log.ticks();
        stage.header.rules.turn_end(open).min(self.last_tick.max(open))
    }

    /// When the open turn is next due, or overdue.
    pub(super) fn deadline(&self, stage: &Stage) -> Time {
        let due = (self.turn_end(stage) as f64 - self.position) / self.hertz;
        let wait =
            if let Sealing::Timed { wait } = stage.header.rules.sealing { wait.as_secs_f64() } else { 0.0 };
        let seconds = [due, due + wait].into_iter().find(|seconds| *seconds > 0.0).unwrap_or(f64::INFINITY);
        self.at.plus_micros((seconds * 1e6).ceil() as u64)
    }

    /// Moves the clock on, and settles who is waited for and who is present.
    pub(super) fn advance<P>(&mut self, now: Time, stage: &Stage, players: &mut [Player<P>]) {
        let (rules, tempo) = (&stage.header.rules, stage.log.tempo());
        let elapsed = now - std::mem::replace(&mut self.at, now);
        self.position += elapsed.as_secs_f64() * self.hertz;
        self.changes.expire(now, rules);
        self.hertz = if self.changes.stop(tempo) { 0.0 } else { tempo.hertz() };
        if self.hertz == 0.0 {
            return;
        }
        let (hertz, turn_end) = (self.hertz, self.turn_end(stage));
        let ticks = |span: Duration| span.as_secs_f64() * hertz + 1.0;
        let grace = |player: &Player<P>| player.round_trip() / 2 + JITTER;
        let (allowed, patience) = match rules.sealing {
            Sealing::Strict { patience } => {
                (players.iter().filter(|it| it.is_awaited).map(grace).max().unwrap_or(NOTICE), patience)
            }
            Sealing::Timed { wait } => (wait.saturating_add(NOTICE), Duration::MAX),
        };
        let over = (self.position - turn_end as f64 - ticks(allowed)).max(0.0);
        self.position -= over;
        let held =
            if over > 0.0 { Duration::from_secs_f64(over / hertz).min(elapsed) } else { Duration::ZERO };
        for player in players.iter_mut().filter(|player| !player.is_gone) {
            let is_missed = player.is_awaited && player.known <= turn_end;
            let (left, _) = &mut self.allowances[player.seats[0].index()];
            *left = match is_missed && over > 0.0 {
                true => (*left).min(patience).saturating_sub(held),
                false => left.saturating_add(elapsed / 10).min(patience),
            };
            let lag = self.position - player.known.max(self.first_tick) as f64 - f64::from(rules.turn_ticks);
            // With a short window, rollback's inputs trail by a round trip.
            let near = NEAR.max((NEAR + player.round_trip()).min(rules.away_after));
            let is_present =
                player.known > 0 && lag <= ticks(near) || player.is_present && lag <= ticks(rules.away_after);
            let is_awaited = is_present
                && match rules.sealing {
                    Sealing::Timed { .. } => lag <= ticks(NEAR),
                    _ if player.is_awaited => !left.is_zero(),
                    _ => lag <= ticks(grace(player)) && *left > patience / 4,
                };
            if (player.is_present, player.is_awaited) != (is_present, is_awaited) {
                (player.is_present, player.is_awaited, self.review_at) = (is_present, is_awaited, Time::ZERO);
            }
        }
    }

    /// Whether the open tick can be sealed, which is when its whole turn can.
    #[inline]
    pub(super) fn is_ready<P>(&self, stage: &Stage, players: &[Player<P>]) -> bool {
        let turn_end = self.turn_end(stage);
        let late = self.position - turn_end as f64;
        let is_overdue = || matches!(stage.header.rules.sealing, Sealing::Timed { wait } if late >= wait.as_secs_f64() * self.hertz);
        late >= 0.0
            && !self.changes.stop(stage.log.tempo())
            && (players.iter().all(|player| !player.is_awaited || player.known > turn_end) || is_overdue())
    }

    /// Seals the open tick, and gives the body of its record.
    pub(super) fn seal<P>(&mut self, now: Time, stage: &mut Stage, players: &mut Vec<Player<P>>) -> &[u8] {
        let (frame, log) = (&mut self.frame, &mut stage.log);
        frame.follow(&log.end.frame);
        self.changes.notes.drain(..).for_each(|note| frame.add_note(note));
        let count = players.len();
        players.retain(|player| !player.is_gone || !player.is_drained(log.ticks()));
        if now >= self.review_at || players.len() < count {
            self.review_at = now + REVIEW_EVERY;
            seating::review(&stage.header, players, frame);
        }
        if log.ticks() >= self.last_tick || log.end.offset > MAX_LOG_LEN {
            frame.add_note(Note::Ended);
        }
        frame.places.iter_mut().for_each(|place| place.held = Held::BLANK);
        // One who has left comes before the next holder of their seat, whose commands wait for theirs.
        let mut busy_seat = None;
        for player in players {
            let seat = player.seats[0];
            player.fill(frame);
            if busy_seat != Some(seat)
                && player.add_commands(now, frame, &mut self.allowances[seat.index()].1)
            {
                busy_seat = Some(seat);
            }
            player.lanes.iter_mut().for_each(|(_, lane)| lane.forget_before(log.ticks()));
        }
        self.body.clear();
        let places = Seat::all(frame.places.len()).zip(&log.end.frame.places).zip(&frame.places);
        write_body(
            places.map(|((seat, old), new)| (seat, &old.held, &new.held)),
            &frame.extras,
            &mut self.body,
        );
        log.push(&self.body).expect("a relay can read what it has sealed");
        &self.body
    }
}
