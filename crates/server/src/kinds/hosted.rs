//! A room in which the server runs the game.

use std::fmt;

use tickwire_client::Failure;
use tickwire_client::protocol::Left;
use tickwire_sync::authority::{Replicated, Server, ServerEvent, ServerOptions};
use tickwire_sync::{Header, Refusal, Seat};
use tickwire_wire::{Channel, Wire};

use crate::dialect::malformed;
use crate::{Context, MemberId, Plan, Room, Setup};

type AfterTick<G> = Box<dyn FnMut(&mut Server<G, MemberId>, &mut Context) + Send>;

/// An authoritative [`Server`] as a room. Its players run an authoritative client over [`Client::play`](tickwire_client::Client::play).
pub struct Hosted<G: Replicated> {
    /// For its world and its statistics.
    pub server: Server<G, MemberId>,
    after_tick: Vec<AfterTick<G>>,
    save: fn(&mut Server<G, MemberId>) -> Option<Vec<u8>>,
    has_warned: bool,
}

impl<G: Replicated + 'static> Hosted<G>
where
    Server<G, MemberId>: Send,
{
    /// A match that starts at once, and runs until it is empty.
    pub fn new(header: Header, options: ServerOptions) -> Result<Self, Failure> {
        Ok(Self::of(Server::new(header, options).map_err(malformed)?))
    }

    fn of(server: Server<G, MemberId>) -> Self {
        Self { server, after_tick: Vec::new(), save: |_| None, has_warned: false }
    }

    /// One that can move between a cluster's nodes, and have [checkpoints](Plan::checkpoint). If the set-up has a saved one, it goes on with that.
    pub fn movable(setup: &Setup<'_>, header: Header, options: ServerOptions) -> Result<Self, Failure>
    where
        G: Wire,
    {
        let server = match setup.saved {
            Some(saved) => Server::restore(saved, options),
            None => Server::new(header, options),
        };
        let save = |server: &mut Server<G, MemberId>| {
            server.save().inspect_err(|error| tracing::warn!(%error, "a world cannot be saved")).ok()
        };
        Ok(Self { save, ..Self::of(server.map_err(malformed)?) })
    }

    /// Runs this after each tick, and after any that was given before: to push the score, say.
    #[must_use]
    pub fn after_tick(
        mut self,
        hook: impl FnMut(&mut Server<G, MemberId>, &mut Context) + Send + 'static,
    ) -> Self {
        self.after_tick.push(Box::new(hook));
        self
    }

    /// [Finishes](Context::finish) the match once its world has a result.
    #[must_use]
    pub fn until(self, result: impl Fn(&G) -> Option<String> + Send + 'static) -> Self {
        self.after_tick(move |server, context| {
            result(server.world()).into_iter().for_each(|it| context.finish(&it))
        })
    }

    /// With the header's seats, teams and rate.
    pub fn plan(self) -> Plan {
        let (header, span) = (self.server.header().clone(), self.server.send_interval());
        let mut plan = super::plan_for(self, &header);
        (plan.rate, plan.batches_play, plan.budget_span) = (Some(header.rate), true, Some(span));
        plan
    }
}

impl<G: Replicated + 'static> Room for Hosted<G>
where
    Server<G, MemberId>: Send,
{
    fn join(&mut self, context: &mut Context, member: MemberId) {
        match context.member(member).and_then(|member| member.seat) {
            Some(seat) => {
                self.server.admit_player(member, Seat(seat)).expect("the plan has the header's seats")
            }
            None => self.server.admit_spectator(member),
        }
    }

    fn leave(&mut self, _: &mut Context, member: MemberId, _: &Left) {
        self.server.remove(member);
    }

    fn play(&mut self, context: &mut Context, from: MemberId, _: Channel, data: &[u8]) {
        self.server.handle_message(context.now(), from, data);
    }

    fn save(&mut self, _: &mut Context) -> Option<Vec<u8>> {
        (self.save)(&mut self.server)
    }

    fn tick(&mut self, context: &mut Context) {
        let updated =
            self.server.update(|| context.now(), |member| context.member(member).map_or(0, |it| it.budget));
        if let Err(error) = updated {
            super::note_mistake(context, &mut self.has_warned, &error);
        }
        while let Some(message) = self.server.poll_message() {
            context.send(message.to, message.channel, message.bytes);
        }
        while let Some(event) = self.server.poll_event() {
            match event {
                ServerEvent::Refused(member, why @ Refusal::Malformed(_)) => {
                    let hint = "if it is a RelayedMatch, this room takes a HostedMatch";
                    super::put_out(context, member, &format_args!("{why}; {hint}"));
                }
                ServerEvent::Refused(member, why) => super::put_out(context, member, &why),
                _ => {}
            }
        }
        context.tick_at(self.server.poll_deadline());
        self.after_tick.iter_mut().for_each(|hook| hook(&mut self.server, context));
    }
}

impl<G: Replicated> fmt::Debug for Hosted<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hosted").field("server", &self.server).finish_non_exhaustive()
    }
}
