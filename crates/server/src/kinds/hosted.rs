//! A room in which the server runs the game.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use tickwire_client::Failure;
use tickwire_client::protocol::Left;
use tickwire_sync::authority::{Replicated, Server, ServerEvent, ServerOptions};
use tickwire_sync::{Header, Occupant, Refusal, Seat};
use tickwire_wire::{Channel, Time, Wire};

use crate::dialect::malformed;
use crate::{Context, MemberId, Plan, Room, Setup};

/// The last snapshots may be lost, and are drawn in the past, so the room outlasts its result by this.
const LAST_WORDS: Duration = Duration::from_secs(1);

type Judge<G> = Box<dyn Fn(&G) -> Option<String> + Send>;
type AfterTick<G> = Box<dyn FnMut(&mut Server<G, MemberId>, &mut Context) + Send>;

/// An authoritative [`Server`] as a room. Its players run an authoritative client over [`Client::play`](tickwire_client::Client::play).
pub struct Hosted<G: Replicated> {
    /// For its world and its statistics.
    pub server: Server<G, MemberId>,
    after_tick: Vec<AfterTick<G>>,
    save: fn(&mut Server<G, MemberId>) -> Option<Vec<u8>>,
    judge: Judge<G>,
    /// The first result, and when it is told.
    ending: Option<(String, Time)>,
    /// The seats that the first tick waits for. Until then nobody is admitted.
    awaited: BTreeSet<u16>,
    has_run_elsewhere: bool,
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
        let (after_tick, ending, awaited, has_run_elsewhere, has_warned) = Default::default();
        let judge = Box::new(|_: &G| None);
        Self { server, after_tick, save: |_| None, judge, ending, awaited, has_run_elsewhere, has_warned }
    }

    /// One that can move between a cluster's nodes, and have [checkpoints](Plan::checkpoint). If the set-up has a saved one, it goes on with that.
    pub fn movable(setup: &Setup<'_>, header: Header, options: ServerOptions) -> Result<Self, Failure>
    where
        G: Wire,
    {
        let first_tick = options.first_tick;
        let server = match setup.saved {
            Some(saved) => Server::restore(saved, options),
            None => Server::new(header, options),
        };
        let server = server.map_err(malformed)?;
        let save = |server: &mut Server<G, MemberId>| {
            server.save().inspect_err(|error| tracing::warn!(%error, "a world cannot be saved")).ok()
        };
        Ok(Self { save, has_run_elsewhere: server.tick() != first_tick, ..Self::of(server) })
    }

    /// Holds the first tick until each seat that the header gives to a player has been taken. Clients have no world until then.
    #[must_use]
    pub fn when_full(mut self) -> Self {
        let seats = (0..).zip(&self.server.header().seats).filter(|_| !self.has_run_elsewhere);
        self.awaited =
            seats.filter(|(_, it)| it.occupant == Occupant::Player).map(|(seat, _)| seat).collect();
        self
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

    /// [Finishes](Context::finish) the match with the first result that its world has. It is stepped for a second more, so that clients see the end.
    #[must_use]
    pub fn until(self, result: impl Fn(&G) -> Option<String> + Send + 'static) -> Self {
        Self { judge: Box::new(result), ..self }
    }

    /// With the header's seats, teams and rate.
    pub fn plan(self) -> Plan {
        let (header, span) = (self.server.header().clone(), self.server.send_interval());
        let mut plan = super::plan_for(self, &header);
        (plan.rate, plan.batches_play, plan.budget_span) = (Some(header.rate), true, Some(span));
        plan
    }

    fn admit(&mut self, member: MemberId, seat: Option<u16>) {
        match seat {
            Some(seat) => {
                self.server.admit_player(member, Seat(seat)).expect("the plan has the header's seats")
            }
            None => self.server.admit_spectator(member),
        }
    }

    fn look_for_end(&mut self, context: &mut Context) {
        if let Some((_, at)) = self.ending {
            (context.now() >= at).then(|| context.close());
        } else if let Some(result) = (self.judge)(self.server.world()) {
            self.ending = Some((result, context.now() + LAST_WORDS));
            context.set_open(false);
        }
    }
}

impl<G: Replicated + 'static> Room for Hosted<G>
where
    Server<G, MemberId>: Send,
{
    fn join(&mut self, context: &mut Context, member: MemberId) {
        let seat = context.member(member).and_then(|member| member.seat);
        if self.awaited.is_empty() {
            self.admit(member, seat);
        } else if seat.is_some_and(|seat| self.awaited.remove(&seat)) && self.awaited.is_empty() {
            context.members().for_each(|(id, member)| self.admit(id, member.seat));
        }
    }

    fn leave(&mut self, _: &mut Context, member: MemberId, _: &Left) {
        self.server.remove(member);
    }

    fn play(&mut self, context: &mut Context, from: MemberId, _: Channel, data: &[u8]) {
        self.server.handle_message(context.now(), from, data);
    }

    /// One that has its result stays for its last second.
    fn save(&mut self, _: &mut Context) -> Option<Vec<u8>> {
        self.ending.is_none().then(|| (self.save)(&mut self.server))?
    }

    fn tick(&mut self, context: &mut Context) {
        if !self.awaited.is_empty() {
            return;
        }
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
        self.look_for_end(context);
    }

    /// The result stands even if all leave, or the server stops, before it is told.
    fn close(&mut self, context: &mut Context) {
        self.ending.iter().for_each(|(result, _)| context.finish(result));
    }
}

impl<G: Replicated> fmt::Debug for Hosted<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hosted").field("server", &self.server).finish_non_exhaustive()
    }
}
