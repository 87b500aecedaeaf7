//! Answers a session's requests with a `Simulation`.

use std::fmt;

use tickwire_wire::{NEWEST, Tick, Time, Wire};

use super::effects::Ledger;
use super::table::{Table, TableOf, decode};
use crate::{Effect, GameError, InputError, Request, Seat, Session, Simulation};

/// A [`Simulation`] that is kept in step with a match.
pub struct Game<G: Simulation, P> {
    /// For messages, events and all else that needs none of the game's types.
    pub session: Session<P>,
    world: Option<(G, TableOf<G>)>,
    round: Option<u32>,
    slots: Vec<Option<G>>,
    ledger: Ledger<G::Effect>,
    made: Vec<G::Effect>,
    bytes: Vec<u8>,
    failure: Option<GameError>,
}

impl<G: Simulation, P> fmt::Debug for Game<G, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Game").field("session", &self.session).finish_non_exhaustive()
    }
}

impl<G: Simulation + Wire + Clone, P: Copy + Ord> Game<G, P> {
    /// A game that has no world until its session has a round.
    pub fn new(mut session: Session<P>) -> Self {
        session.set_schema(&G::schema(NEWEST));
        let (slots, made, bytes) = (Vec::new(), Vec::new(), Vec::new());
        Self { session, world: None, round: None, slots, ledger: Ledger::new(), made, bytes, failure: None }
    }

    /// The world to draw.
    pub fn world(&self) -> Option<&G> {
        self.world.as_ref().map(|(world, _)| world)
    }

    /// The world, to change behind the others' backs: for a test of what a desync does. Use a lockstep player, since a
    /// rollback may undo the change.
    pub fn world_mut(&mut self) -> Option<&mut G> {
        self.world.as_mut().map(|(world, _)| world)
    }

    /// What the last update found out about effects. Those of ticks that are run to catch up are left out.
    pub fn effects(&self) -> &[Effect<G::Effect>] {
        &self.ledger.news
    }

    /// Sets what this player holds. Call it every frame; it does nothing while the player has no round to play.
    #[inline]
    pub fn set_input(&mut self, input: &G::Input) -> Result<(), InputError> {
        match self.session.seats().first().copied().map(|seat| self.set_input_for(seat, input)) {
            None | Some(Err(InputError::NotPlaying | InputError::NotOurs(_))) => Ok(()),
            Some(result) => result,
        }
    }

    /// Sets what another of this machine's seats holds, or one of its [bots](Session::bots).
    #[inline]
    pub fn set_input_for(&mut self, seat: Seat, input: &G::Input) -> Result<(), InputError> {
        self.session.set_input(seat, encoded(input, &mut self.bytes)?)
    }

    /// Sets what a seat holds from a later tick on, for a script.
    pub fn plan_input(&mut self, seat: Seat, tick: Tick, input: &G::Input) -> Result<(), InputError> {
        self.session.plan_input(seat, tick, encoded(input, &mut self.bytes)?)
    }

    /// Has this player's command run exactly once.
    pub fn command(&mut self, command: &G::Command) -> Result<(), InputError> {
        self.command_for(*self.session.seats().first().ok_or(InputError::NotPlaying)?, command)
    }

    /// The same for another of this machine's seats, or one of its bots.
    pub fn command_for(&mut self, seat: Seat, command: &G::Command) -> Result<(), InputError> {
        self.session.command(seat, encoded(command, &mut self.bytes)?)
    }

    /// Replaces the guess that an input stays as it was. `predict` is given a seat, its last known input and how many
    /// ticks old that is. It need not be the same on every machine.
    pub fn set_predictor(&mut self, mut predict: impl FnMut(Seat, G::Input, u64) -> G::Input + Send + 'static)
    where
        G: 'static,
    {
        self.session.set_predictor(move |seat, last, age, guess| {
            if predict(seat, decode(last), age).encode(NEWEST, guess).is_err() {
                guess.extend_from_slice(last);
            }
        });
    }

    /// Runs the ticks that are due. It reads `clock` for the time, and again while it catches up, to keep to its
    /// [budget](crate::Options::catch_up_budget). After an error it does nothing but return that again.
    pub fn update(&mut self, mut clock: impl FnMut() -> Time) -> Result<(), GameError> {
        self.ledger.news.clear();
        if self.failure.is_none() {
            let now = clock();
            self.session.update(now);
            let deadline = now + self.session.options().catch_up_budget;
            self.failure = self.serve(|| clock() >= deadline).err();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn serve(&mut self, mut is_out_of_time: impl FnMut() -> bool) -> Result<(), GameError> {
        if std::mem::replace(&mut self.round, self.session.round_number()) != self.round {
            self.ledger.restart();
        }
        // Every update gets at least two ticks further.
        let (is_muted, mut new_ticks, mut next_look) = (self.session.is_catching_up(), 0, 2);
        loop {
            let ([tick, confirmed, goal], is_new) = (self.session.progress(), !self.session.is_replaying());
            // A rollback is never left half done.
            if new_ticks >= next_look && is_new && tick < goal {
                if is_out_of_time() {
                    break;
                }
                // A look at the clock can cost more than a small game's step.
                next_look = new_ticks + new_ticks / 16;
            }
            match (self.session.poll_request(), &mut self.world) {
                (None, _) => break,
                (Some(Request::Start(header)), world) => {
                    *world = Some((super::start(header)?, Table::new(header)))
                }
                (Some(Request::Import { header, bytes, .. }), world) => {
                    *world = Some((super::import(header, bytes)?, Table::new(header)));
                    self.ledger.rewind(0, 0);
                }
                (Some(Request::Advance { frame, .. }), Some((world, inputs))) => {
                    world.step(frame.tick(), &inputs.read(frame), &mut self.made);
                    self.made.drain(..).for_each(|value| self.ledger.add(frame.tick(), value, is_muted));
                    new_ticks += u32::from(is_new);
                }
                (Some(Request::Save { slot }), Some((world, _))) => {
                    self.slots.resize_with(self.slots.len().max(slot + 1), || None);
                    match &mut self.slots[slot] {
                        Some(saved) => saved.clone_from(world),
                        empty => *empty = Some(world.clone()),
                    }
                }
                (Some(Request::Load { slot, tick }), Some((world, _))) => {
                    world.clone_from(self.slots[slot].as_ref().expect("a slot is saved before it is loaded"));
                    self.ledger.rewind(tick.0, confirmed);
                }
                (Some(Request::Export { slot, bytes }), Some((world, _))) => {
                    super::export(slot.and_then(|slot| self.slots[slot].as_ref()).unwrap_or(world), bytes)?;
                }
                (Some(_), None) => unreachable!("a session's first request makes a world"),
            }
        }
        let [tick, confirmed, _] = self.session.progress();
        self.ledger.settle(confirmed, if self.session.is_finished() { u64::MAX } else { tick });
        Ok(())
    }
}

#[inline]
pub(crate) fn encoded<'a>(value: &impl Wire, bytes: &'a mut Vec<u8>) -> Result<&'a [u8], InputError> {
    bytes.clear();
    value.encode(NEWEST, bytes)?;
    Ok(bytes)
}
