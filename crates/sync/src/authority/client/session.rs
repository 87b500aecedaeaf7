//! A client that knows nothing of the game's types.

use std::fmt;

use tickwire_snapshot::Replica;
use tickwire_wire::{DecodeError, Decoder, EntityId, Flat, NEWEST, Reader, Schema, Shaped, Tick, Time, Wire};

use super::effects::Reading;
use super::predictor::Job;
use super::round::Round;
use super::scene::{Scene, Sources};
use super::{ClientEvent, ClientOptions, ClientStats, Drawn, Request};
use crate::authority::messages::{EFFECTS, LOAN, REFUSAL, WELCOME, Welcome};
use crate::event::Events;
use crate::link::{Outbox, read_door};
use crate::log::{Held, Quota};
use crate::{Build, Effect, Header, InputError, MAX_COMMAND_LEN, Message, Refusal, Seat};

/// The most commands that wait for a tick, changes of loans that wait for an update, and entities that a machine moves.
const MAX_WAITING: usize = 1 << 16;

/// What a [`Client`](super::Client) is, for an engine that keeps its own world. Entities are [`Flat`], by the server's schema, and
/// inputs, commands and effects are bytes. `P` is what the transport calls the server.
///
/// In each frame: hand it the messages that have come, [`set_input`](Self::set_input), [`update`](Self::update), do all that
/// [`poll_request`](Self::poll_request) asks, send its messages, and draw its [`scene`](Self::scene).
pub struct Session<P, E = Flat, F = Vec<u8>> {
    /// They may be changed at any time.
    pub options: ClientOptions,
    server: P,
    build: Build,
    /// What the entities must be like.
    schema: Option<Schema>,
    reading: Reading<F>,
    pub(super) round: Option<Round<E, F>>,
    is_closed: bool,
    scene: Scene<E>,
    quota: Quota,
    outbox: Outbox<P>,
    events: Events<ClientEvent>,
}

impl<P, E, F> fmt::Debug for Session<P, E, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("build", &self.build).finish_non_exhaustive()
    }
}

impl<P: Copy> Session<P> {
    /// One that waits to be admitted. With a `schema`, it refuses a server whose entities are of another.
    pub fn new(server: P, build: Build, schema: Option<Schema>, options: ClientOptions) -> Self {
        Self { schema, ..Self::reading(server, build, options, (|bytes| Ok(bytes.into()), |_| None)) }
    }

    /// Takes a message of the server's, from any of the [`CHANNELS`](crate::CHANNELS).
    pub fn handle_message(&mut self, now: Time, message: &[u8]) {
        self.take(now, message, |_| Ok(()));
    }

    /// The next thing for the engine to do. The update is over, and has its messages, once there is none.
    pub fn poll_request(&mut self) -> Option<Request<'_>> {
        let job = std::iter::from_fn(|| self.poll_job()).find(|job| !matches!(job, Job::News))?;
        let predictor = &self.round.as_ref()?.predictor;
        Some(match job {
            Job::Load(tick) => Request::Load { tick: Tick(tick), entities: &predictor.handed },
            Job::Advance { tick, is_replay, .. } => {
                let step = predictor.step_at(tick)?;
                Request::Advance {
                    tick: Tick(tick),
                    input: step.input.as_ref().map(Held::bytes),
                    commands: &step.commands,
                    is_replay,
                }
            }
            Job::Save { .. } | Job::News => Request::Save,
        })
    }

    /// Answers a [`Request::Save`] with one entity: one of the player's own, a predicted spawn, or one that is lent.
    pub fn save(&mut self, id: EntityId, entity: Flat) -> Result<(), InputError> {
        match self.round.as_mut().map(|round| &mut round.predictor) {
            Some(predictor) if predictor.handed.len() >= MAX_WAITING => Err(InputError::Full),
            Some(predictor) if matches!(predictor.job, Some(Job::Save { .. })) => {
                predictor.handed.push((id, entity));
                Ok(())
            }
            _ => Err(InputError::NotAsked),
        }
    }

    /// Adds an effect of the tick that a [`Request::Advance`] has asked for. The server's confirms it if their bytes are equal.
    pub fn add_effect(&mut self, effect: &[u8]) -> Result<(), InputError> {
        let round = self.round.as_mut().ok_or(InputError::NotAsked)?;
        let Some(Job::Advance { tick, is_muted, .. }) = round.predictor.job else {
            return Err(InputError::NotAsked);
        };
        round.effects.ledger.add(Tick(tick), effect.into(), is_muted);
        Ok(())
    }

    /// Every entity as it is to be drawn after the last update, in order of id.
    pub fn scene(&mut self) -> &[Drawn<Flat>] {
        self.draw(&|_| false)
    }
}

impl<P: Copy, E: Shaped + Clone, F: Clone + PartialEq> Session<P, E, F> {
    pub(super) fn reading(server: P, build: Build, options: ClientOptions, reading: Reading<F>) -> Self {
        let (scene, quota, outbox, events) = (Scene::new(), Quota::new(), Outbox::new(), Events::new());
        Self {
            options,
            server,
            build,
            schema: None,
            reading,
            round: None,
            is_closed: false,
            scene,
            quota,
            outbox,
            events,
        }
    }

    /// `start` is run for each welcome.
    pub(super) fn take(
        &mut self,
        now: Time,
        message: &[u8],
        start: impl FnOnce(&Header) -> Result<(), DecodeError>,
    ) {
        if !self.is_closed
            && let Err(refusal) = self.receive(now, message, start)
        {
            (self.round, self.is_closed) = (None, true);
            self.events.push(ClientEvent::Closed(refusal));
        }
    }

    fn receive(
        &mut self,
        now: Time,
        message: &[u8],
        start: impl FnOnce(&Header) -> Result<(), DecodeError>,
    ) -> Result<(), Refusal> {
        let mut reader = Reader::new(message);
        match (reader.byte()?, &mut self.round) {
            (REFUSAL, _) => return Err(read_door(&mut reader)?),
            (WELCOME, _) => {
                let mut round = self.welcome(read_door(&mut reader)?)?;
                start(&round.header)?;
                self.events.push(self.round.as_ref().map_or(ClientEvent::Welcomed, |_| ClientEvent::Moved));
                round.commands.extend(self.round.take().into_iter().flat_map(|old| old.commands));
                self.round = Some(round);
            }
            (EFFECTS, Some(round)) => round.effects.receive(&mut reader)?,
            (LOAN, Some(round)) if round.loans.len() + round.predictor.lent.len() < MAX_WAITING => {
                let read = |decoder: &mut Decoder<'_>| {
                    bool::read(decoder)?.then(|| E::read_as(round.replica.schema(), decoder)).transpose()
                };
                let loan =
                    (EntityId(reader.varint_as("id")?), Decoder::run(NEWEST, reader.remaining(), read)?);
                round.loans.push(loan);
            }
            (LOAN, Some(_)) => return Err(Refusal::Flood),
            (kind, round) if kind % 2 == 0 => {
                return Ok(round.as_mut().map_or(Ok(()), |round| round.receive_snapshot(now, message))?);
            }
            _ => return Err(DecodeError::Invalid("kind").into()),
        }
        self.round.iter_mut().for_each(|round| round.uplink.letters += 1);
        Ok(())
    }

    fn welcome(&self, welcome: Welcome) -> Result<Round<E, F>, Refusal> {
        if welcome.header.build != self.build {
            return Err(Refusal::Build { needed: welcome.header.build, found: self.build.clone() });
        }
        let round = Round::new(welcome, self.reading)?;
        let checked = self.schema.as_ref().map_or(Ok(()), |own| round.replica.check(own));
        checked.map(|()| round).map_err(|error| Refusal::Malformed(error.to_string()))
    }

    /// Sets what the player holds: up to 63 bytes, with a bit in `buttons` for each [button](crate::authority::Replicated::buttons) that is down.
    /// Call it in every frame, and for each change of a button within one. It does nothing until the player has a seat.
    pub fn set_input(&mut self, input: &[u8], buttons: u64) -> Result<(), InputError> {
        let held = Held::new(input).ok_or(InputError::TooLarge(input.len()))?;
        if let Some(round) = self.round.as_mut().filter(|round| round.moment.view > 0.0) {
            round.taps.push(buttons, (buttons, held, round.moment));
        }
        Ok(())
    }

    /// Has a command run exactly once: at the next tick, or on the server as soon after that as it arrives.
    pub fn command(&mut self, command: &[u8]) -> Result<(), InputError> {
        let round = self.round.as_mut().filter(|round| round.seat.is_some()).ok_or(InputError::NotPlaying)?;
        match command.len() {
            len if len > MAX_COMMAND_LEN => return Err(InputError::TooLarge(len)),
            _ if round.commands.len() >= MAX_WAITING => return Err(InputError::Full),
            _ if !self.quota.spend(round.moment.now, command) => return Err(InputError::TooFast),
            _ => round.commands.push(command.into()),
        }
        Ok(())
    }

    /// Takes the server's newest word, and settles whether the game must go back and which ticks are due.
    pub fn update(&mut self, now: Time) {
        if let Some(round) = &mut self.round {
            round.effects.ledger.news.clear();
            round.update(now, &self.options);
        }
    }

    pub(super) fn poll_job(&mut self) -> Option<Job> {
        self.round.as_mut()?.poll(&self.options, (&mut self.outbox, self.server), &mut self.events)
    }

    pub(super) fn draw(&mut self, carry: &dyn Fn(&mut E) -> bool) -> &[Drawn<E>] {
        // After a move, the last picture stands until there is a new one.
        let Some(round) = self.round.as_ref().filter(|round| round.predictor.last().is_some()) else {
            return if self.is_closed { &[] } else { &self.scene.drawn };
        };
        let sources =
            Sources { carry, predictor: &round.predictor, replica: &round.replica, options: &self.options };
        self.scene.draw(&sources, round.moment)
    }

    /// What the last update found out about effects. One that this machine did not predict is reported as predicted and
    /// confirmed together, when the others are drawn at its tick.
    pub fn effects(&self) -> &[Effect<F>] {
        self.round.as_ref().map_or(&[], |round| &round.effects.ledger.news)
    }

    /// The next message to send.
    pub fn poll_message(&mut self) -> Option<Message<'_, P>> {
        self.outbox.poll()
    }

    /// The next event.
    pub fn poll_event(&mut self) -> Option<ClientEvent> {
        self.events.poll()
    }

    /// All that the server has told, just as it was told.
    pub fn replica(&self) -> Option<&Replica<E>> {
        self.round.as_ref().map(|round| &round.replica)
    }

    /// The match's, from the welcome on.
    pub fn header(&self) -> Option<&Header> {
        self.round.as_ref().map(|round| &round.header)
    }

    /// The player's, from the welcome on. A spectator has none.
    pub fn seat(&self) -> Option<Seat> {
        self.round.as_ref()?.seat
    }

    /// How it is going.
    pub fn stats(&self) -> ClientStats {
        self.round.as_ref().map(Round::stats).unwrap_or_default()
    }
}
