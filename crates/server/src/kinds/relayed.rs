//! A lockstep or rollback match, of a game that the server does not have.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickwire_client::protocol::{Left, Report};
use tickwire_client::{Answer, Code, Failure};
use tickwire_cluster::{Wired, decode, encode};
use tickwire_sync::{Header, Occupant, Relay, RelayEvent, Replay, Seat};
use tickwire_wire::{Channel, Time, Wire};

use super::verdict::{Case, Witness};
use crate::dialect::malformed;
use crate::{Context, MemberId, Plan, Room, Setup};

/// How long the others have to report, once half of the players have.
const REPORT_PATIENCE: Duration = Duration::from_secs(30);
/// How long the relay then has to send the last ticks and judge them, beside the spectators' delay.
const FINISH_PATIENCE: Duration = Duration::from_secs(5);
/// A shorter match that nobody reports leaves no files.
const SHORTEST: Duration = Duration::from_secs(10);
/// A match whose replay has grown to this is ended.
const MAX_REPLAY_LEN: usize = 64 << 20;

pub(crate) struct Relayed {
    relay: Relay<MemberId>,
    replay: Vec<u8>,
    /// The deadline for loading must not run while the room waits for players.
    is_loading: bool,
    has_started: bool,
    has_warned: bool,
    /// By their seats. One who takes over a seat in mid-match is none.
    witnesses: BTreeMap<u16, Witness>,
    finish_at: Time,
    close_at: Time,
    /// How often it has moved.
    generation: u8,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    replay: Bytes,
    is_loading: bool,
    has_started: bool,
    witnesses: BTreeMap<u16, Witness>,
    finish_in: Option<Duration>,
    generation: u8,
}

/// The server picks the seed, so players need not share one.
pub(super) fn without_seed(setup: &[u8]) -> Option<Vec<u8>> {
    let mut header = Header::from_bytes(setup).ok()?;
    header.seed = 0;
    header.to_bytes().ok()
}

pub(crate) fn plan(setup: &Setup<'_>) -> Result<Plan, Failure> {
    let mut header = Header::from_bytes(setup.bytes)
        .map_err(|error| malformed(format_args!("the set-up is no header: {error}")))?;
    // Or whoever makes the room could choose their luck.
    header.seed = setup.seed;
    let mut relay = Relay::new(header.clone()).map_err(malformed)?;
    relay.record();
    let (replay, witnesses) = (Vec::new(), BTreeMap::new());
    let mut room = Relayed {
        relay,
        generation: 0,
        replay,
        is_loading: false,
        has_started: false,
        has_warned: false,
        witnesses,
        finish_at: Time::NEVER,
        close_at: Time::NEVER,
    };
    if let Some(Saved { replay, is_loading, has_started, witnesses, finish_in, generation }) =
        setup.saved.map(decode).transpose()?
    {
        let (relay, finish_at) = (
            Relay::resume(&Replay::read(&replay).map_err(malformed)?),
            finish_in.map_or(Time::NEVER, |span| setup.hub.now() + span),
        );
        room = Relayed {
            relay,
            is_loading,
            has_started,
            witnesses,
            finish_at,
            generation: generation.wrapping_add(1),
            ..room
        };
    }
    Ok(super::plan_for(room, &header))
}

impl Relayed {
    fn witness(&mut self, context: &Context, member: MemberId) -> Option<&mut Witness> {
        let player = &context.member(member).filter(|member| member.seat.is_some())?.player;
        self.witnesses.values_mut().find(|witness| *witness.id == *player.id())
    }

    pub(crate) fn report(&mut self, context: &mut Context, from: MemberId, report: Report) -> Answer<Report> {
        let has_started = self.has_started;
        let refusal =
            || Failure::new(Code::FORBIDDEN, "only one who has played the match from its start can report");
        self.witness(context, from)
            .filter(|_| has_started)
            .ok_or_else(refusal)?
            .report
            .get_or_insert(Wired(report));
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
        self.empty_relay(context);
    }

    fn empty_relay(&mut self, context: &mut Context) {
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
                match self.witness(context, member) {
                    Some(witness) => witness.has_quit = false,
                    None => {
                        let id = player.id().into();
                        self.witnesses.entry(seat).or_insert(Witness {
                            id,
                            report: None,
                            has_quit: false,
                            objects: false,
                        });
                    }
                }
            }
            None => self.relay.admit_spectator(member),
        }
        if context.member(member).is_some_and(|member| member.has_moved) {
            self.relay.carry_on(member, self.generation);
        }
        context.tick_at(context.now());
    }

    fn leave(&mut self, context: &mut Context, member: MemberId, why: &Left) {
        self.relay.remove(member);
        match context.member(member).and_then(|member| member.seat) {
            Some(seat) if !self.has_started => _ = self.witnesses.remove(&seat),
            Some(_) => {
                self.witness(context, member).into_iter().for_each(|it| it.has_quit = *why != Left::Dropped)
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
        let mut seats = (0..).zip(&self.relay.header().seats);
        self.is_loading |= seats
            .all(|(seat, setup)| setup.occupant != Occupant::Player || self.witnesses.contains_key(&seat));
        if !self.is_loading {
            return;
        }
        self.count_reports(now);
        if self.close_at == Time::NEVER && (now >= self.finish_at || self.replay.len() > MAX_REPLAY_LEN) {
            self.relay.finish();
            // One who has stayed all this while, and has not reported, does not think that the match is over.
            let is_here =
                |witness: &Witness| context.members().any(|(_, member)| member.player.id() == witness.id);
            let silent = self
                .witnesses
                .values_mut()
                .filter(|witness| witness.report.is_none() && now >= self.finish_at);
            silent.for_each(|witness| witness.objects = is_here(witness));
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
                RelayEvent::Desync(_, desync) => super::note_mistake(context, &mut self.has_warned, &desync),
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

    /// One that is about to end stays.
    fn save(&mut self, context: &mut Context) -> Option<Vec<u8>> {
        self.empty_relay(context);
        let Self { is_loading, has_started, generation, finish_at, .. } =
            *(self.close_at == Time::NEVER).then_some(&*self)?;
        let (replay, finish_in) =
            (self.replay.clone().into(), (finish_at != Time::NEVER).then(|| finish_at - context.now()));
        encode(&Saved {
            replay,
            is_loading,
            has_started,
            witnesses: self.witnesses.clone(),
            finish_in,
            generation,
        })
        .ok()
        .map(Into::into)
    }

    fn close(&mut self, context: &mut Context) {
        let has_reports = self.witnesses.values().any(|witness| witness.report.is_some());
        if has_reports || self.relay.header().rate.duration_of(self.relay.open_tick().0) >= SHORTEST {
            self.relay.finish();
            self.flush(context);
            let (replay, witnesses) = (std::mem::take(&mut self.replay), std::mem::take(&mut self.witnesses));
            let case = Case {
                room: context.id(),
                build: self.relay.header().build.clone(),
                witnesses,
                notes: context.notes().clone(),
            };
            context.then(|hub| hub.spawn_chore(case.settle(replay, hub.clone())));
        }
    }
}

#[cfg(all(test, feature = "testing"))]
mod tests;
