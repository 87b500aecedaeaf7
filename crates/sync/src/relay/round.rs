//! One round at the relay, from loading to the last verdict.

use std::time::Duration;

use tickwire_wire::{DecodeError, Tick, Time};

use super::inquiry::Inquiry;
use super::player::Player;
use super::referee::Referee;
use super::sealer::Sealer;
use crate::audience::{Audience, Role, Stage};
use crate::event::Events;
use crate::link::{Checks, Down};
use crate::log::State;
use crate::replay::Recorder;
use crate::{Change, Denial, Occupant, RelayEvent, Seat};

/// How long a verdict waits for a player's checksum.
const VOTING_TIME: Duration = Duration::from_secs(2);
const RESUMING_TIME: Duration = Duration::from_secs(2);
/// How often it looks for overdue checksums and states, when none has come.
const JUDGE_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// A new host collects the ends of the others' logs, of which the longest holds.
    Gathering,
    /// It then waits for those who answered to follow it.
    Regrouping,
    /// A relay that has the whole log from another waits a little for those who come along.
    Resuming,
    Loading,
    Running,
    /// The log has ended, and its last checksums are on their way.
    Ending,
    Finished,
}

#[derive(Debug)]
pub(super) struct Round<P> {
    pub(super) phase: Phase,
    /// When that began.
    since: Option<Time>,
    /// In order of seat.
    pub(super) players: Vec<Player<P>>,
    pub(super) sealer: Sealer,
    referee: Referee<P>,
    inquiry: Inquiry<P>,
    judge_at: Time,
}

impl<P: Copy + Ord> Round<P> {
    pub(super) fn new(audience: &Audience<P>, phase: Phase) -> Self {
        let stage = audience.stage();
        let mut round = Self {
            phase,
            since: None,
            players: Vec::new(),
            sealer: Sealer::new(stage),
            referee: Referee::new(stage.header.rules.checksum_ticks, stage.log.ticks()),
            inquiry: Inquiry::new(),
            judge_at: Time::ZERO,
        };
        audience.viewers.keys().for_each(|peer| round.enter(*peer, audience));
        round
    }

    /// Starts afresh with a peer.
    pub(super) fn enter(&mut self, peer: P, audience: &Audience<P>) {
        let (viewer, frame) = (&audience.viewers[&peer], &audience.stage().log.end.frame);
        self.players.retain(|player| player.peer != peer);
        self.sealer.review_at = Time::ZERO;
        self.referee.add(peer, viewer.seats().first().copied(), viewer.role == Role::Verifier);
        if let Role::Player(seats) = &viewer.role {
            let mut player = Player::new(peer, seats.clone());
            // It may run the bots of whoever had its seat before, until it hears that they are dealt again.
            let bots = Seat::all(frame.places.len()).filter(|seat| frame.is_driven_by(*seat, seats));
            bots.for_each(|seat| player.deal(seat, frame.tick()));
            self.players.insert(self.players.partition_point(|other| other.seats[0] <= seats[0]), player);
        }
    }

    pub(super) fn leave(&mut self, peer: P) {
        self.referee.witnesses.remove(&peer);
        self.inquiry.forget(peer);
        self.sealer.review_at = Time::ZERO;
        for player in self.players.iter_mut().filter(|player| player.peer == peer) {
            (player.is_gone, player.is_awaited) = (true, false);
        }
    }

    /// A peer has said hello.
    pub(super) fn greet(&mut self, peer: P, audience: &mut Audience<P>) {
        self.enter(peer, audience);
        let Some((viewer, stage)) = audience.viewers.get(&peer).zip(audience.stages.back_mut()) else {
            return;
        };
        let is_heard = self.phase == Phase::Gathering && !viewer.seats().is_empty();
        if let Some(hello) =
            viewer.hello.as_ref().filter(|hello| is_heard && hello.round == Some(stage.round))
        {
            stage.log.extend_by_tail(hello.log_end, &hello.tail);
        }
    }

    pub(super) fn ask(
        &mut self,
        now: Time,
        stage: &Stage,
        seats: &[Seat],
        change: Change,
    ) -> Result<(), Denial> {
        if self.phase != Phase::Running || stage.log.has_ended() {
            return Err(Denial::NotRunning);
        }
        self.sealer.changes.ask(now, &stage.header.rules, seats, change)
    }

    pub(super) fn report(
        &mut self,
        peer: P,
        life: u8,
        checks: &Checks,
        sealed: u64,
    ) -> Result<(), DecodeError> {
        self.judge_at = Time::ZERO;
        self.referee.report(peer, life, checks, sealed)
    }

    pub(super) fn receive_state(&mut self, now: Time, from: P, asked: Option<u64>, state: Option<State>) {
        self.judge_at = Time::ZERO;
        self.inquiry.receive(now, from, asked, state);
    }

    fn begin(&mut self, now: Time, phase: Phase) {
        (self.phase, self.since) = (phase, Some(now));
    }

    pub(super) fn update(
        &mut self,
        now: Time,
        audience: &mut Audience<P>,
        recorder: &mut Recorder,
        events: &mut Events<RelayEvent<P>>,
    ) {
        let waited = now - *self.since.get_or_insert(now);
        match self.phase {
            Phase::Gathering => {
                let is_all = audience.viewers.values().all(|viewer| viewer.hello.is_some());
                if is_all || waited >= audience.stage().header.rules.load_deadline {
                    *self = Self::new(audience, Phase::Regrouping);
                }
            }
            Phase::Loading | Phase::Regrouping | Phase::Resuming => {
                self.start_if_loaded(now, waited, audience, events)
            }
            Phase::Running => {
                self.sealer.advance(now, audience.stage(), &mut self.players);
                while self.sealer.is_ready(audience.stage(), &self.players) {
                    self.seal(now, audience, recorder, events);
                }
            }
            Phase::Ending | Phase::Finished => {}
        }
        if now >= self.judge_at && self.phase != Phase::Gathering {
            self.judge_at = now + JUDGE_EVERY;
            self.judge(now, audience, recorder, events);
        }
    }

    fn start_if_loaded(
        &mut self,
        now: Time,
        waited: Duration,
        audience: &Audience<P>,
        events: &mut Events<RelayEvent<P>>,
    ) {
        let stage = audience.stage();
        let is_loaded = |peer| {
            audience.viewers.get(&peer).is_some_and(|it| it.is_following && it.round == Some(stage.round))
        };
        let holder =
            |seat| self.players.iter().find(|player| player.seats.contains(&seat) && !player.is_gone);
        let has_answered = |peer| audience.viewers.get(&peer).is_some_and(|viewer| viewer.hello.is_some());
        let is_missed = |seat| match holder(seat).map(|player| player.peer) {
            Some(peer) if has_answered(peer) || self.phase == Phase::Resuming => !is_loaded(peer),
            _ => self.phase == Phase::Loading,
        };
        let mut seats = stage.log.end.frame.seats();
        if waited
            < if self.phase == Phase::Resuming { RESUMING_TIME } else { stage.header.rules.load_deadline }
            && seats.any(|(seat, who, _)| who == Occupant::Player && is_missed(seat))
        {
            return;
        }
        for player in self.players.iter_mut().filter(|player| !player.is_gone && is_loaded(player.peer)) {
            (player.is_present, player.is_awaited) = (true, true);
            self.referee
                .witnesses
                .entry(player.peer)
                .and_modify(|witness| witness.heard = witness.heard.or(Some(0)));
        }
        self.sealer.start(now, stage, &self.players);
        self.sealer.advance(now, stage, &mut self.players);
        self.begin(now, if stage.log.has_ended() { Phase::Ending } else { Phase::Running });
        events.push(RelayEvent::Started);
    }

    pub(super) fn seal(
        &mut self,
        now: Time,
        audience: &mut Audience<P>,
        recorder: &mut Recorder,
        events: &mut Events<RelayEvent<P>>,
    ) {
        let stage = audience.stage_mut();
        recorder.frame(self.sealer.seal(now, stage, &mut self.players));
        let frame = &stage.log.end.frame;
        frame.notes().for_each(|note| events.push(RelayEvent::Note(frame.tick(), note)));
        if stage.log.has_ended() {
            self.begin(now, Phase::Ending);
        }
    }

    fn judge(
        &mut self,
        now: Time,
        audience: &mut Audience<P>,
        recorder: &mut Recorder,
        events: &mut Events<RelayEvent<P>>,
    ) {
        let (log, mut odd) = (&audience.stage().log, Vec::new());
        let (sealed, is_late) =
            (log.ticks(), self.since.is_some_and(|since| log.has_ended() && now - since >= VOTING_TIME));
        let overdue = if is_late { sealed } else { sealed.saturating_sub(log.tempo().ticks_in(VOTING_TIME)) };
        self.referee.judge(
            (sealed, overdue),
            |ticks, sum| recorder.checksum(ticks, sum),
            |peer, ticks| odd.push((peer, ticks)),
        );
        for (peer, ticks) in odd {
            match self.referee.witnesses[&peer].is_verifier {
                true => events.push(RelayEvent::Overruled(Tick(ticks - 1))),
                false => self.inquiry.open(now, (peer, ticks), audience, &self.referee),
            }
        }
        self.inquiry.keep_keyframes(now, audience, &self.referee, recorder);
        let players = &self.players;
        self.inquiry.settle(now, audience, &mut self.referee, |audience, peer, desync| {
            let others = players
                .iter()
                .map(|player| player.peer)
                .filter(|other| *other != peer && desync.seat.is_some());
            others.chain([peer]).for_each(|peer| audience.tell(peer, &Down::Desync((&desync).into())));
            events.push(RelayEvent::Desync(peer, desync));
        });
        let last = sealed - sealed % u64::from(audience.stage().header.rules.checksum_ticks);
        let is_heard = self
            .referee
            .witnesses
            .values()
            .all(|witness| !witness.is_trusted() || witness.heard >= Some(last));
        if self.phase == Phase::Ending
            && self.referee.next() > sealed
            && (is_heard || is_late)
            && !self.inquiry.is_reporting()
        {
            self.begin(now, Phase::Finished);
            recorder.finish();
            events.push(RelayEvent::Finished);
        }
    }
}
