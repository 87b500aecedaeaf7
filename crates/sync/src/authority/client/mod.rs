//! A player's or a spectator's machine.

mod answers;
mod dilation;
mod effects;
mod light;
mod options;
mod predictor;
mod round;
mod scene;
mod timing;
mod uplink;

use std::fmt;

use tickwire_snapshot::Replica;
use tickwire_wire::{DecodeError, EntityId, Reader, Time, Wire};

pub use self::light::LightClient;
pub use self::options::{ClientEvent, ClientOptions, ClientStats, Correction};
use self::round::Round;
pub use self::scene::{Drawn, Source};
use self::scene::{Scene, Sources};
use super::Replicated;
use super::messages::{EFFECTS, LOAN, REFUSAL, WELCOME, Welcome};
use crate::event::Events;
use crate::link::{Outbox, read_door};
use crate::log::{Held, Quota};
use crate::typed::encoded;
use crate::{Build, Effect, Header, InputError, MAX_COMMAND_LEN, Message, Refusal, Seat};

/// The most commands that wait for a tick, and changes of loans that wait for an update.
const MAX_WAITING: usize = 1 << 16;

/// One machine's part in a game that a [`Server`](super::Server) runs. `P` is what the transport calls that server.
///
/// In each frame: hand it the messages that have come, [`set_input`](Self::set_input), [`update`](Self::update), send its
/// messages, and draw its [`scene`](Self::scene).
pub struct Client<G: Replicated, P> {
    /// They may be changed at any time.
    pub options: ClientOptions,
    server: P,
    build: Build,
    round: Option<Round<G>>,
    is_closed: bool,
    scene: Scene<G::Entity>,
    quota: Quota,
    bytes: Vec<u8>,
    outbox: Outbox<P>,
    events: Events<ClientEvent>,
}

impl<G: Replicated, P> fmt::Debug for Client<G, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("stats", &self.round.as_ref().map(Round::stats))
            .finish_non_exhaustive()
    }
}

impl<G: Replicated, P: Copy> Client<G, P> {
    /// A client that waits to be admitted, and says nothing until then.
    pub fn new(server: P, build: Build, options: ClientOptions) -> Self {
        let (scene, quota, outbox, events) = (Scene::new(), Quota::new(), Outbox::new(), Events::new());
        Self {
            options,
            server,
            build,
            round: None,
            is_closed: false,
            scene,
            quota,
            bytes: Vec::new(),
            outbox,
            events,
        }
    }

    /// Takes a message of the server's, from any of the [`CHANNELS`](crate::CHANNELS).
    pub fn handle_message(&mut self, now: Time, message: &[u8]) {
        if !self.is_closed
            && let Err(refusal) = self.receive(now, message)
        {
            (self.round, self.is_closed) = (None, true);
            self.events.push(ClientEvent::Closed(refusal));
        }
    }

    fn receive(&mut self, now: Time, message: &[u8]) -> Result<(), Refusal> {
        let mut reader = Reader::new(message);
        match (reader.byte()?, &mut self.round) {
            (REFUSAL, _) => return Err(read_door(&mut reader)?),
            (WELCOME, _) => {
                let welcome: Welcome = read_door(&mut reader)?;
                if welcome.header.build != self.build {
                    return Err(Refusal::Build { needed: welcome.header.build, found: self.build.clone() });
                }
                let mut round = Round::new(welcome)?;
                self.events.push(self.round.as_ref().map_or(ClientEvent::Welcomed, |_| ClientEvent::Moved));
                round.commands.extend(self.round.take().into_iter().flat_map(|old| old.commands));
                self.round = Some(round);
            }
            (EFFECTS, Some(round)) => round.effects.receive(&mut reader)?,
            (LOAN, Some(round)) if round.loans.len() + round.predictor.lent.len() < MAX_WAITING => {
                round.loans.push((EntityId(reader.varint_as("id")?), Wire::from_bytes(reader.remaining())?));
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

    /// Sets what the player holds. Call it in every frame, and for each change of a button within one. It does nothing
    /// until the player has a seat.
    pub fn set_input(&mut self, input: &G::Input) -> Result<(), InputError> {
        let bytes = encoded(input, &mut self.bytes)?;
        let held = Held::new(bytes).ok_or(InputError::TooLarge(bytes.len()))?;
        if let Some(round) = self.round.as_mut().filter(|round| round.moment.view > 0.0) {
            // The prediction runs on the input as the server will read it.
            let input = crate::typed::decode(bytes);
            round.taps.push(G::buttons(&input), (input, held, round.moment));
        }
        Ok(())
    }

    /// Has a command run exactly once: at the next tick, or on the server as soon after that as it arrives.
    pub fn command(&mut self, command: &G::Command) -> Result<(), InputError> {
        let round = self.round.as_mut().filter(|round| round.seat.is_some()).ok_or(InputError::NotPlaying)?;
        let bytes = command.to_bytes()?;
        match bytes.len() {
            len if len > MAX_COMMAND_LEN => return Err(InputError::TooLarge(len)),
            _ if round.commands.len() >= MAX_WAITING => return Err(InputError::Full),
            _ if !self.quota.spend(round.moment.now, &bytes) => return Err(InputError::TooFast),
            _ => round.commands.push((Wire::from_bytes(&bytes).unwrap_or_else(|_| command.clone()), bytes)),
        }
        Ok(())
    }

    /// Takes the server's newest word, goes back if that shows a prediction wrong, and runs the ticks that are due.
    pub fn update(&mut self, now: Time) {
        if let Some(round) = &mut self.round {
            round.effects.ledger.news.clear();
            round.update(now, &self.options, (&mut self.outbox, self.server), &mut self.events);
        }
    }

    /// Every entity as it is to be drawn after the last update, in order of id.
    pub fn scene(&mut self) -> &[Drawn<G::Entity>] {
        // After a move, the last picture stands until there is a new one.
        let Some(round) = self.round.as_ref().filter(|round| round.predictor.last().is_some()) else {
            return if self.is_closed { &[] } else { &self.scene.drawn };
        };
        let sources =
            Sources { predictor: &round.predictor, replica: &round.replica, options: &self.options };
        self.scene.draw(&sources, round.moment)
    }

    /// What the last update found out about effects. One that this machine did not predict is reported as predicted and
    /// confirmed together, when the others are drawn at its tick.
    pub fn effects(&self) -> &[Effect<G::Effect>] {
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

    /// The world that is predicted on, from the first snapshot: the player's own entities after the last tick, and the newest
    /// word of the others.
    pub fn world(&self) -> Option<&G> {
        self.round.as_ref().map(|round| &round.predictor).filter(|it| it.last().is_some()).map(|it| &it.world)
    }

    /// All that the server has told, just as it was told.
    pub fn replica(&self) -> Option<&Replica<G::Entity>> {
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
