//! The authority on a match's inputs.

mod changes;
mod inquiry;
mod player;
mod referee;
mod round;
mod sealer;
mod seating;

use std::time::Duration;

use tickwire_wire::{BitWriter, Tick, Time};

use self::player::Player;
use self::round::{Phase, Round};
use crate::audience::{Audience, Heard, Role, Stage};
use crate::event::Events;
use crate::link::{Down, Up};
use crate::log::{Cursor, Log};
use crate::replay::Recorder;
use crate::{Change, Denial, Header, HeaderError, Message, Recorded, Refusal, RelayEvent, Replay, Seat};

/// The longest that a relay goes without work, since it repeats what is unacknowledged.
const IDLE: Duration = Duration::from_millis(20);
/// Previews stop once they take this much of a message.
const PREVIEWS_LEN: usize = 200;

/// A player was given no seat, or one that the header does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a player needs one or more of the seats that the header has")]
#[non_exhaustive]
pub struct NoSuchSeat;

/// Seals everyone's inputs into one log, sends that to all, and compares their checksums. It runs no game.
///
/// `P` is whatever your transport calls a peer. Admit each as it connects, pass on its messages, and then
/// [`update`](Self::update) and send what [`poll_message`](Self::poll_message) gives.
#[derive(Debug)]
pub struct Relay<P> {
    audience: Audience<P>,
    round: Round<P>,
    recorder: Recorder,
    waits_to_record: bool,
    events: Events<RelayEvent<P>>,
    now: Time,
    /// Among peers: the one that runs it, and how many ticks that one's frames are ahead of its clock. The others
    /// follow those frames, since a guess is as deep as the frames make it.
    pub(crate) host: Option<(P, f64)>,
}

impl<P: Copy + Ord> Relay<P> {
    /// A match that waits for its players. The deadline for loading counts from the first update.
    pub fn new(header: Header) -> Result<Self, HeaderError> {
        header.check()?;
        let log = Log::new(Cursor::before_start(&header));
        Ok(Self::of(0, header, log, Phase::Loading))
    }

    /// Carries on from a peer's copy of the log, once the other players have offered theirs.
    pub(crate) fn succeed(round: u32, header: Header, log: Log) -> Self {
        Self::of(round, header, log, Phase::Gathering)
    }

    /// Takes over a first round from another relay, which has been stopped, by all that it has [recorded](Self::record). It records too, from
    /// the start. Admit the peers, and have each that was there [carry on](Self::carry_on), before the first update.
    pub fn resume(replay: &Replay) -> Self {
        let (log, phase) =
            (replay.log.clone(), if replay.log.ticks() == 0 { Phase::Loading } else { Phase::Resuming });
        let mut relay = Self::of(0, replay.header().clone(), log, phase);
        relay.record();
        replay.checksums.iter().for_each(|(ticks, sum)| relay.recorder.checksum(*ticks, *sum));
        replay.keyframes.values().for_each(|state| relay.recorder.keyframe(state));
        relay
    }

    /// Has an admitted peer's session go on here from where it was at the last relay, with no command lost. `generation` must differ from
    /// that relay's.
    #[doc(hidden)]
    pub fn carry_on(&mut self, peer: P, generation: u8) {
        self.audience.ask_for_hello(peer, generation);
    }

    fn of(round: u32, header: Header, log: Log, phase: Phase) -> Self {
        let mut audience = Audience::new(header.build.clone(), true);
        let delay = header.rules.spectator_delay;
        audience.push_stage(Stage::new(round, header, log, delay));
        let round = Round::new(&audience, phase);
        Self {
            audience,
            round,
            recorder: Recorder::default(),
            waits_to_record: false,
            events: Events::new(),
            now: Time::ZERO,
            host: None,
        }
    }

    /// Ends this round if it has not ended, and begins another with the same peers. A player whose seats the new
    /// header lacks becomes a spectator. To have the last checksums judged, wait for [`RelayEvent::Finished`].
    pub fn next_round(&mut self, header: Header) -> Result<(), HeaderError> {
        header.check_follows(self.header())?;
        self.finish();
        self.recorder.finish();
        for viewer in self.audience.viewers.values_mut() {
            if viewer.seats().iter().any(|seat| seat.index() >= header.seats.len()) {
                viewer.role = Role::Spectator;
            }
        }
        let (log, delay) = (Log::new(Cursor::before_start(&header)), header.rules.spectator_delay);
        self.audience.push_stage(Stage::new(self.audience.stage().round + 1, header, log, delay));
        self.round = Round::new(&self.audience, Phase::Loading);
        if self.recorder.is_on() {
            self.record();
        }
        Ok(())
    }

    /// The header of the round that is being played.
    pub fn header(&self) -> &Header {
        &self.audience.stage().header
    }

    /// The first tick that is not sealed.
    pub fn open_tick(&self) -> Tick {
        Tick(self.audience.stage().log.ticks())
    }

    /// Lets a peer play in these seats, at any time. Whoever had one of them is put out, so this is also how a
    /// player comes back after a crash. Each new session needs it, even on the same connection. A player who is given other
    /// seats joins afresh, and its commands that have not run are dropped.
    pub fn admit_player(&mut self, peer: P, seats: &[Seat]) -> Result<(), NoSuchSeat> {
        let mut seats = seats.to_vec();
        seats.sort_unstable();
        seats.dedup();
        seats.last().filter(|seat| seat.index() < self.header().seats.len()).ok_or(NoSuchSeat)?;
        let others = self.audience.viewers.iter().filter(|(other, _)| **other != peer);
        let replaced = others.filter(|(_, viewer)| viewer.seats().iter().any(|seat| seats.contains(seat)));
        self.audience.failed.extend(replaced.map(|(other, _)| (*other, Refusal::Replaced)));
        self.refuse_failed();
        self.admit(peer, Role::Player(seats));
        Ok(())
    }

    /// Lets a peer watch, behind the [`spectator_delay`](crate::Rules::spectator_delay). It may be a
    /// [`Repeater`](crate::Repeater).
    pub fn admit_spectator(&mut self, peer: P) {
        self.admit(peer, Role::Spectator);
    }

    /// Trusts a peer's game above all others: checksums are judged by it alone, and latecomers get its state. It is
    /// an ordinary session, usually in the relay's own process. One that comes late runs from tick 0, and may
    /// [overrule](RelayEvent::Overruled) what the players had agreed on.
    pub fn admit_verifier(&mut self, peer: P) {
        self.admit(peer, Role::Verifier);
    }

    fn admit(&mut self, peer: P, role: Role) {
        if self.audience.admit(peer, role) {
            self.round.enter(peer, &self.audience);
        }
    }

    /// Forgets a peer whose connection has closed. What it has sent still runs, and then its seats are left.
    pub fn remove(&mut self, peer: P) {
        self.audience.viewers.remove(&peer);
        self.round.leave(peer);
    }

    fn refuse_failed(&mut self) {
        while let Some((peer, cause)) = self.audience.failed.pop() {
            self.audience.refuse(peer, &cause);
            self.round.leave(peer);
            if cause != Refusal::Replaced {
                self.round.players.retain(|player| player.peer != peer);
            }
            self.events.push(RelayEvent::Refused(peer, cause));
        }
    }

    /// Pauses, resumes or changes the pace, whatever the rules let players do. This pause has no time limit.
    pub fn change(&mut self, change: Change) -> Result<(), Denial> {
        self.round.ask(self.now, self.audience.stage(), &[], change)
    }

    /// Makes this tick the round's last, or the open tick if that is later.
    pub fn finish_at(&mut self, tick: Tick) {
        self.round.sealer.last_tick = tick.0;
    }

    /// Seals one last tick now, whoever is missing.
    pub fn finish(&mut self) {
        if !self.audience.stage().log.has_ended() {
            self.finish_at(Tick(0));
            self.round.seal(self.now, &mut self.audience, &mut self.recorder, &mut self.events);
        }
    }

    /// Keeps a replay of this round from its start and of each that follows, for
    /// [`poll_recording`](Self::poll_recording). It has the agreed checksums from now on.
    pub fn record(&mut self) {
        // A new host's log may yet be lengthened by another's.
        self.waits_to_record = self.round.phase == Phase::Gathering;
        if !self.waits_to_record {
            let stage = self.audience.stage();
            self.recorder.start(stage.round, &stage.header, &stage.log);
        }
    }

    /// The next bytes to append to a replay file.
    pub fn poll_recording(&mut self) -> Option<Recorded> {
        self.recorder.poll()
    }

    /// Takes a message from one of the [`CHANNELS`](crate::CHANNELS). A peer that breaks the rules is
    /// [refused](RelayEvent::Refused).
    pub fn handle_message(&mut self, now: Time, from: P, bytes: &[u8]) {
        self.now = self.now.max(now);
        if let Err(cause) = self.read(from, bytes) {
            self.audience.failed.push((from, cause));
            self.refuse_failed();
        }
    }

    fn read(&mut self, from: P, bytes: &[u8]) -> Result<(), Refusal> {
        let (heard, round) = (self.audience.read(from, bytes)?, &mut self.round);
        let open = self.audience.stage().log.ticks();
        let player = round.players.iter_mut().find(|player| player.peer == from && !player.is_gone);
        match (heard, player) {
            (Heard::Hello, _) => round.greet(from, &mut self.audience),
            (Heard::Play(piece), Some(player)) => {
                let has_news = player.receive(&piece, open)?;
                let others = round.players.iter().filter(|other| has_news && other.peer != from);
                others.for_each(|other| self.audience.announce_preview(other.peer));
            }
            (Heard::Play(piece), None) if !piece.bytes.is_empty() => {
                return Err(Refusal::Malformed("it sent inputs, and has no seat".into()));
            }
            (Heard::Ping(ping), Some(player)) => (player.ping, player.pinged_at) = (ping, Some(self.now)),
            (Heard::Letter(Up::Checks { life, checks }), _) => round.report(from, life, &checks, open)?,
            (Heard::Letter(Up::State { asked, state, .. }), _) => {
                round.receive_state(self.now, from, asked, state)
            }
            (Heard::Letter(Up::Ask(change)), player) => {
                let seats = player.map(|player| player.seats.clone()).ok_or(Denial::NotAllowed);
                if let Err(denial) =
                    seats.and_then(|seats| round.ask(self.now, self.audience.stage(), &seats, change))
                {
                    self.audience.tell(from, &Down::Denied(denial));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Seals what is ready and prepares what is to be sent. Call it after messages have come, and at
    /// [`poll_deadline`](Self::poll_deadline).
    pub fn update(&mut self, now: Time) {
        self.update_for(now, None);
    }

    /// With `only`, nothing is prepared for any other peer.
    pub(crate) fn update_for(&mut self, now: Time, only: Option<P>) {
        self.now = self.now.max(now);
        if self.waits_to_record {
            self.record();
        }
        self.round.update(self.now, &mut self.audience, &mut self.recorder, &mut self.events);
        if self.round.phase == Phase::Gathering {
            return;
        }
        let Round { players, sealer, .. } = &mut self.round;
        for player in players.iter_mut().filter(|player| only.is_none_or(|only| only == player.peer)) {
            let held_us = player.pinged_at.take().map(|at| self.now.micros_since(at) as u32);
            let is_news = std::mem::replace(&mut player.told_hertz, sealer.hertz) != sealer.hertz;
            if !player.is_gone && (held_us.is_some() || is_news) {
                let shift =
                    self.host.filter(|(host, _)| *host != player.peer).map_or(0.0, |(_, shift)| shift);
                let pong =
                    sealer.pong(held_us.map(|held_us| player.ping.sent_us.wrapping_add(held_us)), shift);
                self.audience.send_pong(player.peer, &pong);
            }
        }
        let own = |peer| players.iter().find(|player| player.peer == peer && !player.is_gone);
        let ack = |peer| own(peer).map_or(0, |player| player.tape.end());
        self.audience
            .send(self.now, only, ack, |peer, stage, out| write_previews(players, peer, &stage.log, out));
        self.refuse_failed();
    }

    /// When [`update`](Self::update) next has work, if no message comes. It is later than the last update.
    pub fn poll_deadline(&self) -> Time {
        let is_sealing = self.round.phase == Phase::Running;
        let turn = if is_sealing { self.round.sealer.deadline(self.audience.stage()) } else { Time::NEVER };
        turn.min(self.now + IDLE)
    }

    /// The next message to send.
    pub fn poll_message(&mut self) -> Option<Message<'_, P>> {
        self.audience.outbox.poll()
    }

    /// The next thing that has happened.
    pub fn poll_event(&mut self) -> Option<RelayEvent<P>> {
        self.events.poll()
    }
}

/// Tells a player who predicts what the others have sent for ticks that are still open.
fn write_previews<P: PartialEq>(players: &[Player<P>], to: P, log: &Log, out: &mut Vec<u8>) {
    let limit = (out.len() + PREVIEWS_LEN) * 8;
    let mut bits = BitWriter::new(out);
    if players.iter().any(|player| player.peer == to) {
        // Where not all fit, they take turns.
        let first = players.iter().map(|player| player.known).max().unwrap_or(0) as usize % players.len();
        let in_turn = players[first..].iter().chain(&players[..first]);
        for player in in_turn.filter(|player| player.peer != to && player.known > log.ticks()) {
            for (seat, lane) in player.lanes.iter().filter(|(seat, _)| player.drives(*seat, &log.end.frame)) {
                if bits.bit_len() < limit {
                    lane.write_preview(*seat, log.ticks(), &mut bits);
                }
            }
        }
    }
    bits.finish();
}

#[cfg(test)]
mod tests {
    use tickwire_wire::TickRate;

    use super::*;
    use crate::Build;

    #[test]
    fn a_round_ends_once_its_log_is_over_256_mebibytes() {
        let has_ended = [256 << 20, (256 << 20) + 1].map(|offset| {
            let header = Header::new(Build::new("game", &[]), 1, TickRate::hertz(60), 1);
            let log = Log::new(Cursor { offset, ..Cursor::before_start(&header) });
            let mut relay = Relay::<u8>::of(0, header, log, Phase::Loading);
            relay.round.seal(Time::ZERO, &mut relay.audience, &mut relay.recorder, &mut relay.events);
            relay.audience.stage().log.has_ended()
        });
        assert_eq!(has_ended, [false, true]);
    }
}
