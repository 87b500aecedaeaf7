//! A client from its welcome on.

use std::time::Duration;

use tickwire_snapshot::Replica;
use tickwire_wire::{Append, DecodeError, Encoder, EntityId, NEWEST, Reader, Shaped, Tick, Time, Wire};

use super::effects::{Effects, Reading};
use super::predictor::{Job, Predictor, find};
use super::scene::Moment;
use super::timing::Timing;
use super::uplink::Uplink;
use super::{ClientEvent, ClientOptions, ClientStats};
use crate::authority::STALE;
use crate::authority::messages::{COMMAND, COMPLAINT, LAG_STEPS, REPORT, Record, Status, Welcome};
use crate::authority::taps::Taps;
use crate::event::Events;
use crate::link::{MAIL, Outbox, PLAY};
use crate::log::{FAR, Held};
use crate::{Header, Refusal, Seat};

/// Of the ticks that are due at once, those that are older than this are past saving, and keep the input that the server repeats.
const BURST: Duration = Duration::from_millis(100);
/// Reports share a message up to about this size. With over so many messages a second, entities take turns.
const REPORT_LEN: usize = 800;
const REPORT_RATE: f64 = 1000.0;

/// The parts of an update, between which the game does its jobs.
#[derive(Clone, Copy)]
enum Stage {
    Reconcile,
    Borrow,
    Run,
    /// With the first tick that this update has run.
    Settle(u64),
    Send,
}

/// `E` is an entity, and `F` an effect.
pub(super) struct Round<E, F> {
    stage: Option<Stage>,
    now: Time,
    pub(super) header: Header,
    pub(super) seat: Option<Seat>,
    pub(super) replica: Replica<E>,
    pub(super) predictor: Predictor<E>,
    pub(super) effects: Effects<F>,
    pub(super) uplink: Uplink,
    timing: Timing,
    /// Each input with its buttons, and the moment that was on the screen when it was set.
    pub(super) taps: Taps<(u64, Held, Moment)>,
    held: Option<(u64, Held)>,
    pub(super) commands: Vec<Vec<u8>>,
    /// Loans, which begin and end once there is a world.
    pub(super) loans: Vec<(EntityId, Option<E>)>,
    pub(super) moment: Moment,
    replayed_ticks: u64,
    has_answers: bool,
    /// The lent entity that is reported first.
    turn: EntityId,
}

impl<E: Shaped + Clone, F: Clone + PartialEq> Round<E, F> {
    pub(super) fn new(welcome: Welcome, reading: Reading<F>) -> Result<Self, Refusal> {
        let fault = |error: &dyn std::fmt::Display| Refusal::Malformed(error.to_string());
        welcome.header.check_for_any_mode().map_err(|error| fault(&error))?;
        let (timing, Welcome { header, seat, tick, generation, description, .. }) =
            (Timing::new(&welcome), welcome);
        if tick.0 > FAR || seat.is_some_and(|seat| seat.index() >= header.seats.len()) {
            return Err(DecodeError::Invalid("welcome").into());
        }
        Ok(Self {
            replica: Replica::new(&description).map_err(|error| fault(&error))?,
            predictor: Predictor::new(&timing),
            stage: None,
            now: Time::ZERO,
            effects: Effects::new(tick.0, reading),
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

    /// Begins an update, unless the game has not finished the last.
    pub(super) fn update(&mut self, now: Time, options: &ClientOptions) {
        if !self.timing.advance(now) {
            self.uplink.forget_probes();
        }
        self.taps.forget(|(.., moment)| now - moment.now > STALE);
        self.predictor.reach = options.reach.min(STALE).as_secs_f64() * self.timing.hertz;
        (self.now, self.stage) = (now, self.stage.or(Some(Stage::Reconcile)));
    }

    /// Goes on with the update until it has a job for the game.
    pub(super) fn poll<P: Copy>(
        &mut self,
        options: &ClientOptions,
        (outbox, server): (&mut Outbox<P>, P),
        events: &mut Events<ClientEvent>,
    ) -> Option<Job> {
        loop {
            if let Some(job) = self.predictor.poll() {
                return Some(job);
            }
            self.stage = match (self.stage?, self.timing.newest) {
                (Stage::Send, _) | (_, None) => {
                    self.send(options, (outbox, server));
                    None
                }
                (Stage::Reconcile, Some((answered, _))) => {
                    self.reconcile(answered, events);
                    Some(Stage::Borrow)
                }
                (Stage::Borrow, _) => {
                    self.borrow(events);
                    Some(Stage::Run)
                }
                (Stage::Run, _) => Some(Stage::Settle(self.run_due(options, (outbox, server)))),
                (Stage::Settle(first), Some((answered, _))) => {
                    self.report(self.predictor.next - first, (outbox, server));
                    self.settle(answered, options);
                    Some(Stage::Send)
                }
            };
        }
    }

    fn reconcile(&mut self, answered: Tick, events: &mut Events<ClientEvent>) {
        if std::mem::take(&mut self.has_answers)
            && let Some(correction) = self.predictor.reconcile(&self.replica, answered.0)
        {
            self.effects.ledger.rewind(correction.replayed.start.0, 0);
            self.moment.corrections += 1;
            self.replayed_ticks += correction.replayed.end.0 - correction.replayed.start.0;
            events.push(ClientEvent::Corrected(correction));
        }
    }

    fn borrow(&mut self, events: &mut Events<ClientEvent>) {
        if !self.loans.is_empty() {
            self.predictor.borrow(&self.loans);
        }
        for (id, entity) in self.loans.drain(..) {
            events.push(if entity.is_some() { ClientEvent::Lent(id) } else { ClientEvent::Recalled(id) });
        }
    }

    /// Returns the first tick that it has run, if it has run any.
    fn run_due<P: Copy>(&mut self, options: &ClientOptions, (outbox, server): (&mut Outbox<P>, P)) -> u64 {
        let (first, due) = (self.predictor.next, self.timing.lead.position as u64);
        for tick in (first..=due).take_while(|_| self.seat.is_some() && self.timing.lead.is_running()) {
            let last = self.predictor.last().expect("a snapshot has been adopted");
            let (mut input, mut view, mut commands) = (last.input, last.view, Vec::new());
            let is_in_time = tick + if self.held.is_some() { self.timing.ticks_in(BURST) } else { 0 } >= due;
            if is_in_time {
                let shown = if self.moment.view > 0.0 { self.moment.view } else { self.timing.view.position };
                let (buttons, held) = self.held.unwrap_or((0, Held::BLANK));
                let (buttons, held, seen) = self
                    .taps
                    .pop()
                    .map_or((buttons, held, shown), |(buttons, held, moment)| (buttons, held, moment.view));
                // While nothing is pressed a whole tick will do, and costs no bytes.
                let lag = (tick as f64 - seen).max(0.0);
                let lag = if buttons == 0 { lag.ceil() } else { lag };
                let record = Record { input: held, lag: (lag * LAG_STEPS).round() as u16 };
                self.uplink.push(tick, record, &self.timing);
                (self.held, input, view) = (Some((buttons, held)), Some(held), view.max(record.view(tick)));
                commands = std::mem::take(&mut self.commands);
                for command in &commands {
                    outbox.write(server, MAIL, |out| {
                        out.push(COMMAND);
                        out.varint(tick);
                        out.extend(command);
                    });
                }
            }
            self.predictor.advance((input, commands, view), !is_in_time || !options.predicts);
        }
        first
    }

    fn settle(&mut self, answered: Tick, options: &ClientOptions) {
        let view = if options.interpolates { self.timing.view.position } else { answered.0 as f64 };
        self.moment =
            Moment { now: self.now, lead: self.timing.lead.position, view, answered, ..self.moment };
        let own = self.predictor.last().filter(|_| options.predicts).map_or(&[][..], |step| &step.own);
        self.effects.settle(&self.timing, view, |id| find(own, id).is_some());
    }

    fn send<P: Copy>(&mut self, options: &ClientOptions, (outbox, server): (&mut Outbox<P>, P)) {
        if let Some(complaint) = self.replica.poll_complaint() {
            outbox.write(server, PLAY, |out| {
                out.extend([COMPLAINT | self.uplink.generation << 4].iter().chain(&complaint))
            });
        }
        if self.uplink.is_due(self.now, self.timing.hertz) {
            outbox.write(server, PLAY, |out| {
                self.uplink.write(self.now, &self.timing, options.carrier_loses, out)
            });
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
                    let entity = find(own, *id).map(|own| &own.entity);
                    let write = |encoder: &mut Encoder<'_>| {
                        entity.is_some().write(encoder)?;
                        entity.map_or(Ok(()), |entity| entity.write_as(self.replica.schema(), encoder))
                    };
                    if Encoder::run(NEWEST, &mut bytes, write).is_ok() {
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
