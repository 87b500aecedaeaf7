//! Does a predictor's jobs with a game in Rust.

use std::any::Any;
use std::collections::BTreeSet;

use tickwire_snapshot::Replica;
use tickwire_wire::{Audience, DecodeError, EntityId, Tick, Wire};

use super::predictor::{Job, Own, Predictor, find};
use super::round::Round;
use crate::authority::Replicated;
use crate::authority::listing::list;
use crate::typed::{Side, TableOf, answer, decode};
use crate::{Header, Occupant, Seat};

/// What the step is told on a client.
struct Guess<'a, E> {
    replica: &'a Replica<E>,
    own: &'a [Own<E>],
    seat: Option<Seat>,
    view: f64,
    reach: f64,
    /// What was lent has been moved once already.
    frozen: Option<&'a BTreeSet<EntityId>>,
}

impl<E: Wire + Clone + 'static> Side for Guess<'_, E> {
    fn is_predicting(&self) -> bool {
        true
    }

    fn simulates(&self, id: EntityId) -> bool {
        let is_own = find(self.own, id).is_some() || self.replica.get(id).is_none();
        is_own && !self.frozen.is_some_and(|lent| lent.contains(&id))
    }

    fn seen(&self, seat: Seat, id: EntityId, out: &mut dyn Any) {
        let sample = self.replica.sample(id, self.view).filter(|_| Some(seat) == self.seat);
        answer(out, sample.and_then(|sample| sample.state(self.reach).ok()));
    }
}

pub(super) struct World<G: Replicated> {
    pub(super) game: G,
    table: TableOf<G>,
    made: Vec<G::Effect>,
    ids: Vec<EntityId>,
}

impl<G: Replicated> World<G> {
    pub(super) fn new(header: &Header) -> Result<Self, DecodeError> {
        let mut table = TableOf::<G>::new(header);
        Seat::all(header.seats.len()).for_each(|seat| table.seat(seat, Occupant::Empty));
        Ok(Self { game: G::start(header)?, table, made: Vec::new(), ids: Vec::new() })
    }

    pub(super) fn serve(&mut self, job: Job, round: &mut Round<G::Entity, G::Effect>) {
        let Round { predictor, replica, seat, .. } = round;
        match job {
            Job::News => {
                let own = predictor.last().map_or(&[][..], |step| &step.own);
                let is_own = |id| find(own, id).is_some() || predictor.lent.contains(&id);
                self.adopt_others(replica, is_own, |id| !is_own(id) && replica.get(id).is_none());
            }
            Job::Load(_) => {
                let Predictor { handed, lent, .. } = &*predictor;
                let is_own = |id| handed.binary_search_by_key(&id, |(id, _)| *id).is_ok();
                let is_others = |id| {
                    !lent.contains(&id) && replica.get(id).is_some_and(|it| it.audience() != Audience::Owner)
                };
                self.adopt_others(
                    replica,
                    |id| is_own(id) || lent.contains(&id),
                    |id| !is_own(id) && !is_others(id),
                );
                handed.iter().for_each(|(id, entity)| self.game.adopt(*id, Some(entity)));
            }
            Job::Advance { tick, is_replay, is_muted } => {
                self.step(tick, round, is_replay);
                // Rounded as the server's will be, so that the two are known for the same.
                for effect in
                    self.made.drain(..).filter_map(|effect| Wire::from_bytes(&effect.to_bytes().ok()?).ok())
                {
                    round.effects.ledger.add(Tick(tick), effect, is_muted);
                }
            }
            Job::Save { .. } => list(&self.game, |id, entity, listing| {
                if listing.owner.is_some() && listing.owner == *seat || predictor.lent.contains(&id) {
                    predictor.handed.push((id, entity.clone()));
                }
            }),
        }
    }

    /// Removes what `is_gone`, and takes on the server's newest word of the others.
    fn adopt_others(
        &mut self,
        replica: &Replica<G::Entity>,
        is_own: impl Fn(EntityId) -> bool,
        is_gone: impl Fn(EntityId) -> bool,
    ) {
        list(&self.game, |id, _, _| self.ids.extend(is_gone(id).then_some(id)));
        self.ids.drain(..).for_each(|id| self.game.adopt(id, None));
        for entity in replica.entities().filter(|it| it.audience() != Audience::Owner && !is_own(it.id)) {
            self.game.adopt(entity.id, entity.state().ok().as_ref());
        }
    }

    fn step(
        &mut self,
        tick: u64,
        Round { predictor, replica, seat, .. }: &Round<G::Entity, G::Effect>,
        is_replay: bool,
    ) {
        let [before, step] =
            [tick - 1, tick].map(|tick| predictor.step_at(tick).expect("a job's steps are kept"));
        self.table.start_tick(tick);
        if let Some(seat) = *seat {
            self.table.seat(seat, if step.input.is_some() { Occupant::Player } else { Occupant::Empty });
            // The prediction runs on the input as the server will read it.
            step.input.iter().for_each(|input| *self.table.held_mut(seat) = decode(input.bytes()));
            step.commands
                .iter()
                .flat_map(|bytes| Wire::from_bytes(bytes))
                .for_each(|command| self.table.command(seat, command));
        }
        let frozen = is_replay.then_some(&predictor.lent);
        let guess =
            Guess { replica, own: &before.own, seat: *seat, view: step.view, reach: predictor.reach, frozen };
        self.game.step(Tick(tick), &self.table.inputs(Some(&guess)), &mut self.made);
    }
}
