//! A client from its welcome on.

use std::time::Duration;

use tickwire_snapshot::Replica;
use tickwire_wire::{Append, DecodeError, EntityId, NEWEST, Reader, Tick, Time, Wire};

use super::effects::Effects;
use super::predictor::{Predictor, find};
use super::scene::Moment;
use super::timing::Timing;
use super::uplink::Uplink;
use super::{ClientEvent, ClientOptions, ClientStats};
use crate::authority::messages::{COMMAND, COMPLAINT, LAG_STEPS, REPORT, Record, Status, Welcome};
use crate::authority::taps::Taps;
use crate::authority::{Replicated, STALE};
use crate::event::Events;
use crate::link::{MAIL, Outbox, PLAY};
use crate::log::{FAR, Held};
use crate::{Header, Refusal, Seat};

/// Of the ticks that are due at once, those that are older than this are past saving, and keep the input that the server repeats.
const BURST: Duration = Duration::from_millis(100);
/// Reports share a message up to about this size. With over so many messages a second, entities take turns.
const REPORT_LEN: usize = 800;
const REPORT_RATE: f64 = 1000.0;

pub(super) struct Round<G: Replicated> {
    pub(super) header: Header,
    pub(super) seat: Option<Seat>,
    pub(super) replica: Replica<G::Entity>,
    pub(super) predictor: Predictor<G>,
    pub(super) effects: Effects<G::Effect>,
    pub(super) uplink: Uplink,
    timing: Timing,
    /// Each input with its bytes, and the moment that was on the screen when it was set.
    pub(super) taps: Taps<(G::Input, Held, Moment)>,
    held: Option<Held>,
    pub(super) commands: Vec<(G::Command, Vec<u8>)>,
    /// Loans, which begin and end once there is a world.
    pub(super) loans: Vec<(EntityId, Option<G::Entity>)>,
    pub(super) moment: Moment,
    replayed_ticks: u64,
    has_answers: bool,
    /// The lent entity that is reported first.
    turn: EntityId,
}

impl<G: Replicated> Round<G> {
    pub(super) fn new(welcome: Welcome) -> Result<Self, Refusal> {
        let fault = |error: &dyn std::fmt::Display| Refusal::Malformed(error.to_string());
        welcome.header.check_for_any_mode().map_err(|error| fault(&error))?;
        let (timing, Welcome { header, seat, tick, generation, description, .. }) =
            (Timing::new(&welcome), welcome);
        if tick.0 > FAR || seat.is_some_and(|seat| seat.index() >= header.seats.len()) {
            return Err(DecodeError::Invalid("welcome").into());
        }
        Ok(Self {
            replica: Replica::new(&description).map_err(|error| fault(&error))?,
            predictor: Predictor::new(G::start(&header)?, &header, seat, &timing),
            effects: Effects::new(tick.0),
            uplink: Uplink::new(tick.0, generation),
            taps: Taps::new(),
            held: None,
            commands: Vec::new(),
            loans: Vec::new(),
            moment: Moment::default(),
            replayed_ticks: 0,
            has_answers: false,
            turn: EntityId(0),
            header,
            seat,
            timing,
        })
    }

    pub(super) fn receive_snapshot(&mut self, now: Time, message: &[u8]) -> Result<(), DecodeError> {
        let mut reader = Reader::new(message);
        let status = Status::read(&mut reader)?;
        // A snapshot that cannot be read is followed by a complaint, which mends it.
        if let Ok(update) = self.replica.apply(reader.remaining()) {
            self.uplink.confirm(status.number);
            if let Some(tick) = update.map(|update| update.tick()) {
                Some(tick).filter(|tick| tick.0 <= FAR).ok_or(DecodeError::Invalid("tick"))?;
                self.timing.arrive(now, tick);
                self.has_answers = true;
                self.effects.told_through =
                    self.effects.told_through.max(if status.is_told { tick.0 } else { 0 });
            }
        }
        self.uplink.receive(now, status, &mut self.timing);
        Ok(())
    }

    pub(super) fn update<P: Copy>(
        &mut self,
        now: Time,
        options: &ClientOptions,
        (outbox, server): (&mut Outbox<P>, P),
        events: &mut Events<ClientEvent>,
    ) {
        if !self.timing.advance(now) {
            self.uplink.forget_probes();
        }
        self.taps.forget(|(.., moment)| now - moment.now > STALE);
        self.predictor.reach = options.reach.min(STALE).as_secs_f64() * self.timing.hertz;
        if let Some((answered, _)) = self.timing.newest {
            self.reconcile(answered, events);
            self.run_due(options, (outbox, server));
            let view = if options.interpolates { self.timing.view.position } else { answered.0 as f64 };
            self.moment = Moment { now, lead: self.timing.lead.position, view, answered, ..self.moment };
            let own = self.predictor.last().filter(|_| options.predicts).map_or(&[][..], |step| &step.own);
            self.effects.settle(&self.timing, view, |effect| {
                G::subject(effect).is_some_and(|id| find(own, id).is_some())
            });
        }
        if let Some(complaint) = self.replica.poll_complaint() {
            outbox.write(server, PLAY, |out| {
                out.extend([COMPLAINT | self.uplink.generation << 4].iter().chain(&complaint))
            });
        }
        if self.uplink.is_due(now, self.timing.hertz) {
            outbox
                .write(server, PLAY, |out| self.uplink.write(now, &self.timing, options.carrier_loses, out));
        }
    }

    fn reconcile(&mut self, answered: Tick, events: &mut Events<ClientEvent>) {
        if std::mem::take(&mut self.has_answers)
            && let Some(correction) =
                self.predictor.reconcile(&self.replica, answered.0, &mut self.effects.ledger)
        {
            self.moment.corrections += 1;
            self.replayed_ticks += correction.replayed.end.0 - correction.replayed.start.0;
            events.push(ClientEvent::Corrected(correction));
        }
        if !self.loans.is_empty() {
            self.predictor.borrow(&self.loans);
        }
        for (id, entity) in self.loans.drain(..) {
            events.push(if entity.is_some() { ClientEvent::Lent(id) } else { ClientEvent::Recalled(id) });
        }
    }

    fn run_due<P: Copy>(&mut self, options: &ClientOptions, (outbox, server): (&mut Outbox<P>, P)) {
        let (first, due) = (self.predictor.next, self.timing.lead.position as u64);
        for tick in (first..=due).take_while(|_| self.seat.is_some() && self.timing.lead.is_running()) {
            let last = self.predictor.last().expect("a snapshot has been adopted");
            let (mut input, mut view, mut commands) = (last.input.clone(), last.view, Vec::new());
            let is_in_time = tick + if self.held.is_some() { self.timing.ticks_in(BURST) } else { 0 } >= due;
            if is_in_time {
                let shown = if self.moment.view > 0.0 { self.moment.view } else { self.timing.view.position };
                let unchanged =
                    || (input.take().unwrap_or_default(), self.held.unwrap_or(Held::BLANK), shown);
                let (pressed, held, seen) = self
                    .taps
                    .pop()
                    .map_or_else(unchanged, |(input, held, moment)| (input, held, moment.view));
                // While nothing is pressed a whole tick will do, and costs no bytes.
                let lag = (tick as f64 - seen).max(0.0);
                let lag = if G::buttons(&pressed) == 0 { lag.ceil() } else { lag };
                let record = Record { input: held, lag: (lag * LAG_STEPS).round() as u16 };
                self.uplink.push(tick, record, &self.timing);
                (self.held, input, view) = (Some(held), Some(pressed), view.max(record.view(tick)));
                for (command, bytes) in self.commands.drain(..) {
                    outbox.write(server, MAIL, |out| {
                        out.push(COMMAND);
                        out.varint(tick);
                        out.extend(bytes);
                    });
                    commands.push(command);
                }
            }
            let effects = (&mut self.effects.ledger, !is_in_time || !options.predicts);
            self.predictor.advance((input, commands, view), &self.replica, effects);
        }
        if self.predictor.next > first {
            self.report(self.predictor.next - first, (outbox, server));
        }
    }

    /// Tells the newest state of all that is lent. One that is lost is made good by the next.
    fn report<P: Copy>(&mut self, ticks: u64, (outbox, server): (&mut Outbox<P>, P)) {
        let (all, own) = (&self.predictor.lent, self.predictor.last().map_or(&[][..], |it| &it.own));
        let mut lent = all.range(self.turn..).chain(all.range(..self.turn)).peekable();
        for _ in 0..(REPORT_RATE * (ticks as f64 / self.timing.hertz).min(0.05)) as u32 {
            if lent.peek().is_none() {
                return;
            }
            outbox.write(server, PLAY, |out| {
                let end = out.len() + REPORT_LEN;
                out.push(REPORT | self.uplink.generation << 4);
                [self.predictor.next - 1, self.uplink.letters]
                    .into_iter()
                    .for_each(|number| out.varint(number));
                while let Some(id) = lent.next_if(|_| out.len() < end) {
                    let mut bytes = Vec::new();
                    if find(own, *id).map(|own| own.entity.clone()).encode(NEWEST, &mut bytes).is_ok() {
                        out.varint(id.0.into());
                        out.blob(&bytes);
                    }
                }
            });
        }
        self.turn = lent.next().copied().unwrap_or_default();
    }

    pub(super) fn stats(&self) -> ClientStats {
        let span = |seconds: f64| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let (round_trip, view_delay) = (self.uplink.round_trip.unwrap_or(0.0), self.timing.view_delay());
        let ahead = (self.timing.lead.position - self.timing.view.position) / self.timing.hertz - view_delay;
        ClientStats {
            tick: Tick(self.predictor.next),
            answered: self.moment.answered,
            lead: span(ahead - round_trip / 2.0),
            round_trip: span(round_trip),
            view_delay: span(view_delay),
            corrections: self.moment.corrections,
            replayed_ticks: self.replayed_ticks,
            speed_percent: self.timing.percent,
            dropped_effects: self.effects.dropped,
        }
    }
}
