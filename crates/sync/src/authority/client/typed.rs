//! A client of a game in Rust.

use std::fmt;

use tickwire_snapshot::Replica;
use tickwire_wire::{Time, Wire};

use super::world::World;
use super::{ClientEvent, ClientOptions, ClientStats, Drawn, Session};
use crate::authority::Replicated;
use crate::typed::{decode, encoded};
use crate::{Build, Effect, Header, InputError, Message, Seat};

/// One machine's part in a game that a [`Server`](crate::authority::Server) runs. `P` is what the transport calls that server.
///
/// In each frame: hand it the messages that have come, [`set_input`](Self::set_input), [`update`](Self::update), send its
/// messages, and draw its [`scene`](Self::scene).
pub struct Client<G: Replicated, P> {
    /// They may be changed at any time.
    pub options: ClientOptions,
    session: Session<P, G::Entity, G::Effect>,
    world: Option<World<G>>,
    bytes: Vec<u8>,
}

impl<G: Replicated, P> fmt::Debug for Client<G, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("session", &self.session).finish_non_exhaustive()
    }
}

impl<G: Replicated, P: Copy> Client<G, P> {
    /// A client that waits to be admitted, and says nothing until then.
    pub fn new(server: P, build: Build, options: ClientOptions) -> Self {
        let session = Session::reading(server, build, options.clone(), (Wire::from_bytes, G::subject));
        Self { options, session, world: None, bytes: Vec::new() }
    }

    /// Takes a message of the server's, from any of the [`CHANNELS`](crate::CHANNELS).
    pub fn handle_message(&mut self, now: Time, message: &[u8]) {
        self.session.take(now, message, |header| World::new(header).map(|world| self.world = Some(world)));
    }

    /// Sets what the player holds. Call it in every frame, and for each change of a button within one. It does nothing
    /// until the player has a seat.
    pub fn set_input(&mut self, input: &G::Input) -> Result<(), InputError> {
        let bytes = encoded(input, &mut self.bytes)?;
        self.session.set_input(bytes, G::buttons(&decode(bytes)))
    }

    /// Has a command run exactly once: at the next tick, or on the server as soon after that as it arrives.
    pub fn command(&mut self, command: &G::Command) -> Result<(), InputError> {
        self.session.command(encoded(command, &mut self.bytes)?)
    }

    /// Takes the server's newest word, goes back if that shows a prediction wrong, and runs the ticks that are due.
    pub fn update(&mut self, now: Time) {
        self.session.options.clone_from(&self.options);
        self.session.update(now);
        while let (Some(job), Some(round), Some(world)) =
            (self.session.poll_job(), &mut self.session.round, &mut self.world)
        {
            world.serve(job, round);
        }
    }

    /// Every entity as it is to be drawn after the last update, in order of id.
    pub fn scene(&mut self) -> &[Drawn<G::Entity>] {
        self.session.options.clone_from(&self.options);
        self.session.draw(&|entity| self.world.as_ref().is_some_and(|world| world.game.carry(entity)))
    }

    /// What the last update found out about effects. One that this machine did not predict is reported as predicted and
    /// confirmed together, when the others are drawn at its tick.
    pub fn effects(&self) -> &[Effect<G::Effect>] {
        self.session.effects()
    }

    /// The next message to send.
    pub fn poll_message(&mut self) -> Option<Message<'_, P>> {
        self.session.poll_message()
    }

    /// The next event.
    pub fn poll_event(&mut self) -> Option<ClientEvent> {
        self.session.poll_event()
    }

    /// The world that is predicted on, from the first snapshot: the player's own entities after the last tick, and the newest
    /// word of the others.
    pub fn world(&self) -> Option<&G> {
        self.session.round.as_ref()?.predictor.last().and(self.world.as_ref()).map(|world| &world.game)
    }

    /// All that the server has told, just as it was told.
    pub fn replica(&self) -> Option<&Replica<G::Entity>> {
        self.session.replica()
    }

    /// The match's, from the welcome on.
    pub fn header(&self) -> Option<&Header> {
        self.session.header()
    }

    /// The player's, from the welcome on. A spectator has none.
    pub fn seat(&self) -> Option<Seat> {
        self.session.seat()
    }

    /// How it is going.
    pub fn stats(&self) -> ClientStats {
        self.session.stats()
    }
}
