//! A lockstep or rollback match, of a game that the server does not have.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwire_client::protocol::{Left, Report};
use tickwire_client::{Answer, Code, Failure};
use tickwire_sync::{Header, Relay, RelayEvent, Seat};
use tickwire_wire::{Channel, Time, Wire};

use super::verdict::{Case, Witness};
use crate::dialect::malformed;
use crate::{Context, MemberId, Plan, Room, Setup};

/// How long the others have to report, once half of the players have.
const REPORT_PATIENCE: Duration = Duration::from_secs(30);
/// How long the relay then has to send the last ticks and judge them, beside the spectators' delay.
const FINISH_PATIENCE: Duration = Duration::from_secs(5);
/// A match whose replay has grown to this is ended.
const MAX_REPLAY_LEN: usize = 64 << 20;

pub(crate) struct Relayed {
    relay: Relay<MemberId>,
    replay: Vec<u8>,
    has_started: bool,
    /// The last who played in each seat.
    witnesses: BTreeMap<u16, Witness>,
    finish_at: Time,
    close_at: Time,
}

pub(super) fn plan(setup: &Setup<'_>) -> Result<Plan, Failure> {
    let mut header = Header::from_bytes(setup.bytes)
        .map_err(|error| malformed(format_args!("the set-up is no header: {error}")))?;
    // Or whoever makes the room could choose their luck.
    header.seed = setup.seed;
    let mut relay = Relay::new(header.clone()).map_err(malformed)?;
    relay.record();
    let (replay, witnesses) = (Vec::new(), BTreeMap::new());
    let room = Relayed {
        relay,
        replay,
        has_started: false,
        witnesses,
        finish_at: Time::NEVER,
        close_at: Time::NEVER,
    };
    Ok(super::plan_for(room, &header))
}

impl Relayed {
    pub(crate) fn report(&mut self, context: &mut Context, from: MemberId, report: Report) -> Answer<Report> {
        let seat = context.member(from).and_then(|member| member.seat).filter(|_| self.has_started);
        let witness = seat.and_then(|seat| self.witnesses.get_mut(&seat));
        witness
            .ok_or_else(|| {
                Failure::new(Code::FORBIDDEN, "only a player of a match that has begun can report")
            })?
            .report
            .get_or_insert(report);
        context.tick_at(context.now());
        Ok(())
    }

    /// A player who has dropped may still come back and report, so only the wait ends a match without them.
    fn count_reports(&mut self, now: Time) {
        let reports = self.witnesses.values().filter(|witness| witness.report.is_some()).count();
        if reports > 0 && self.witnesses.values().all(|witness| witness.report.is_some() || witness.has_quit)
        {
            self.finish_at = now;
        } else if reports > 0 && reports * 2 >= self.witnesses.len() {
            self.finish_at = self.finish_at.min(now + REPORT_PATIENCE);
        }
    }

    fn flush(&mut self, context: &mut Context) {
        self.relay.update(context.now());
        while let Some(message) = self.relay.poll_message() {
            context.send(message.to, message.channel, message.bytes);
        }
        while let Some(recorded) = self.relay.poll_recording() {
            self.replay.extend(recorded.bytes);
        }
    }
}

impl Room for Relayed {
    fn join(&mut self, context: &mut Context, member: MemberId) {
        match context.member(member).and_then(|member| Some((member.seat?, member.player.clone()))) {
            Some((seat, player)) => {
                self.relay.admit_player(member, &[Seat(seat)]).expect("the plan has the header's seats");
                let report = self.witnesses.remove(&seat).and_then(|earlier| earlier.report);
                self.witnesses.insert(seat, Witness { player, report, has_quit: false });
            }
            None => self.relay.admit_spectator(member),
        }
        context.tick_at(context.now());
    }

    fn leave(&mut self, context: &mut Context, member: MemberId, why: &Left) {
        self.relay.remove(member);
        match context.member(member).and_then(|member| member.seat) {
            Some(seat) if !self.has_started => _ = self.witnesses.remove(&seat),
            Some(seat) => {
                _ = self.witnesses.entry(seat).and_modify(|witness| witness.has_quit = *why != Left::Dropped)
            }
            None => {}
        }
    }

    fn play(&mut self, context: &mut Context, from: MemberId, _: Channel, data: &[u8]) {
        self.relay.handle_message(context.now(), from, data);
        context.tick_at(context.now());
    }

    fn tick(&mut self, context: &mut Context) {
        let now = context.now();
        self.count_reports(now);
        if self.close_at == Time::NEVER && (now >= self.finish_at || self.replay.len() > MAX_REPLAY_LEN) {
            self.relay.finish();
            self.close_at = now + FINISH_PATIENCE + self.relay.header().rules.spectator_delay;
        }
        self.flush(context);
        while let Some(event) = self.relay.poll_event() {
            match event {
                RelayEvent::Started => {
                    self.has_started = true;
                    context.set_open(false);
                }
                RelayEvent::Refused(member, why) => super::put_out(context, member, &why),
                RelayEvent::Desync(_, desync) => tracing::debug!(room = context.id().0, %desync, "a desync"),
                RelayEvent::Finished if context.members().all(|(_, member)| member.seat.is_some()) => {
                    self.close_at = now
                }
                _ => {}
            }
        }
        context.tick_at(self.relay.poll_deadline());
        if now >= self.close_at {
            context.close();
        }
    }

    fn close(&mut self, context: &mut Context) {
        if self.has_started {
            self.relay.finish();
            self.flush(context);
            let (replay, witnesses) = (std::mem::take(&mut self.replay), std::mem::take(&mut self.witnesses));
            let case =
                Case { room: context.id(), build: self.relay.header().build.clone(), replay, witnesses };
            context.then(|hub| hub.spawn_chore(case.settle(hub.clone())));
        }
    }
}
