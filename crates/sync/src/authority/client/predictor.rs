//! Runs the game ahead of the server, compares, and goes back.

use std::any::Any;
use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use tickwire_snapshot::Replica;
use tickwire_wire::{Audience, EntityId, Tick, Wire};

use super::Correction;
use super::answers::{Answer, answers, mismatch};
use super::timing::Timing;
use crate::authority::listing::list;
use crate::authority::{Replicated, STALE};
use crate::typed::{Ledger, Side, TableOf, answer};
use crate::{Header, Occupant, Seat};

/// How long a predicted spawn outlives snapshots that have no room to deny it.
const GRACE: Duration = Duration::from_millis(250);

/// One of the entities that this machine moves.
#[derive(Clone)]
pub(super) struct Own<E> {
    pub(super) id: EntityId,
    pub(super) entity: E,
    /// The first tick that had it.
    pub(super) since: u64,
}

/// A tick that has been run: with what, and to what end.
pub(super) struct Step<G: Replicated> {
    /// There is none before the first that was sent, since the server has the seat empty until then.
    pub(super) input: Option<G::Input>,
    pub(super) commands: Vec<G::Command>,
    /// The moment at which the player saw the others.
    pub(super) view: f64,
    /// In order of id.
    pub(super) own: Vec<Own<G::Entity>>,
}

pub(super) fn find<E>(own: &[Own<E>], id: EntityId) -> Option<&Own<E>> {
    own.binary_search_by_key(&id, |own| own.id).ok().map(|place| &own[place])
}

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

pub(super) struct Predictor<G: Replicated> {
    pub(super) world: G,
    seat: Option<Seat>,
    table: TableOf<G>,
    /// Up to the tick before `next`. It is empty until the first snapshot.
    steps: VecDeque<Step<G>>,
    pub(super) next: u64,
    spare: Vec<Vec<Own<G::Entity>>>,
    pub(super) lent: BTreeSet<EntityId>,
    made: Vec<G::Effect>,
    ids: Vec<EntityId>,
    answers: Vec<Answer<G::Entity>>,
    bytes: [Vec<u8>; 2],
    /// In ticks: how far others are extrapolated, the grace of a spawn, and how far before the newest an answer still counts.
    pub(super) reach: f64,
    grace: u64,
    kept_ticks: u64,
}

impl<G: Replicated> Predictor<G> {
    pub(super) fn new(world: G, header: &Header, seat: Option<Seat>, timing: &Timing) -> Self {
        let mut table = TableOf::<G>::new(header);
        Seat::all(header.seats.len()).for_each(|seat| table.seat(seat, Occupant::Empty));
        let (steps, spare, lent, made, ids, answers, bytes) = Default::default();
        let [grace, kept_ticks] = [GRACE, STALE].map(|span| timing.ticks_in(span));
        Self {
            world,
            seat,
            table,
            steps,
            next: 0,
            spare,
            lent,
            made,
            ids,
            answers,
            bytes,
            reach: 0.0,
            grace,
            kept_ticks,
        }
    }

    pub(super) fn step_at(&self, tick: u64) -> Option<&Step<G>> {
        self.steps.get(self.steps.len().checked_sub(self.next.checked_sub(tick)?.try_into().ok()?)?)
    }

    pub(super) fn last(&self) -> Option<&Step<G>> {
        self.steps.back()
    }

    /// Runs the next tick for the first time.
    pub(super) fn advance(
        &mut self,
        (input, commands, view): (Option<G::Input>, Vec<G::Command>, f64),
        replica: &Replica<G::Entity>,
        effects: (&mut Ledger<G::Effect>, bool),
    ) {
        let mut own = self.spare.pop().unwrap_or_default();
        own.clear();
        self.steps.push_back(Step { input, commands, view, own });
        self.next += 1;
        self.run(self.steps.len() - 1, replica, effects, false);
    }

    fn run(
        &mut self,
        place: usize,
        replica: &Replica<G::Entity>,
        (ledger, is_muted): (&mut Ledger<G::Effect>, bool),
        is_replay: bool,
    ) {
        let (tick, step) = (self.next - (self.steps.len() - place) as u64, &self.steps[place]);
        self.table.start_tick(tick);
        if let Some(seat) = self.seat {
            self.table.seat(seat, if step.input.is_some() { Occupant::Player } else { Occupant::Empty });
            step.input.iter().for_each(|input| self.table.held_mut(seat).clone_from(input));
            step.commands.iter().for_each(|command| self.table.command(seat, command.clone()));
        }
        let (own, frozen) = (&self.steps[place - 1].own, is_replay.then_some(&self.lent));
        let guess = Guess { replica, own, seat: self.seat, view: step.view, reach: self.reach, frozen };
        self.world.step(Tick(tick), &self.table.inputs(Some(&guess)), &mut self.made);
        // Rounded as the server's will be, so that the two are known for the same.
        for effect in self.made.drain(..).filter_map(|effect| Wire::from_bytes(&effect.to_bytes().ok()?).ok())
        {
            ledger.add(Tick(tick), effect, is_muted);
        }
        self.record(place, is_replay);
    }

    /// Notes what the world has of this machine's own, as the end of a step.
    fn record(&mut self, place: usize, keeps_lent: bool) {
        let (tick, mut own) =
            (self.next - (self.steps.len() - place) as u64, std::mem::take(&mut self.steps[place].own));
        let before = place.checked_sub(1).map_or(&[][..], |place| &self.steps[place].own);
        own.retain(|own| keeps_lent && self.lent.contains(&own.id));
        list(&self.world, |id, entity, listing| {
            let (is_lent, is_owned) =
                (self.lent.contains(&id), listing.owner.is_some() && listing.owner == self.seat);
            if is_lent && !keeps_lent || is_owned && !is_lent {
                own.push(Own {
                    id,
                    entity: entity.clone(),
                    since: find(before, id).map_or(tick, |old| old.since),
                });
            }
        });
        own.sort_unstable_by_key(|own| own.id);
        self.steps[place].own = own;
    }

    /// Starts to simulate each entity from its state, or with none stops.
    pub(super) fn borrow(&mut self, loans: &[(EntityId, Option<G::Entity>)]) {
        for (id, entity) in loans {
            _ = if entity.is_some() { self.lent.insert(*id) } else { self.lent.remove(id) };
            entity.iter().for_each(|entity| self.world.adopt(*id, Some(entity)));
        }
        let changed = BTreeSet::from_iter(loans.iter().map(|(id, _)| *id));
        self.steps.iter_mut().for_each(|step| step.own.retain(|own| !changed.contains(&own.id)));
        self.record(self.steps.len() - 1, false);
    }

    /// Takes on what the server has said of all that is not among the `own` of the last step. With `rewinds`, of those too.
    fn adopt(&mut self, replica: &Replica<G::Entity>, rewinds: bool) {
        let own = self.steps.back().map_or(&[][..], |step| &step.own);
        let is_open = |id| !self.lent.contains(&id) && (rewinds || find(own, id).is_none());
        self.ids.clear();
        list(&self.world, |id, _, _| {
            self.ids.extend((replica.get(id).is_none() && is_open(id)).then_some(id))
        });
        self.ids.iter().for_each(|id| self.world.adopt(*id, None));
        for entity in
            replica.entities().filter(|it| is_open(it.id) && (rewinds || it.audience() != Audience::Owner))
        {
            self.world.adopt(entity.id, entity.state().ok().as_ref());
        }
    }

    /// Takes the server's word, of which the newest is on `tick`.
    pub(super) fn reconcile(
        &mut self,
        replica: &Replica<G::Entity>,
        tick: u64,
        ledger: &mut Ledger<G::Effect>,
    ) -> Option<Correction> {
        if tick >= self.next || self.steps.is_empty() {
            let (input, view) =
                self.last().map_or_else(Default::default, |last| (last.input.clone(), last.view));
            self.steps.clear();
            self.adopt(replica, true);
            self.steps.push_back(Step { input, commands: Vec::new(), view, own: Vec::new() });
            self.next = tick + 1;
            self.record(0, false);
            return None;
        }
        while self.steps.len() as u64 > self.next - tick + self.kept_ticks {
            self.spare.extend(self.steps.pop_front().map(|step| step.own));
        }
        let (mut told, mut bytes) = (std::mem::take(&mut self.answers), std::mem::take(&mut self.bytes));
        answers(replica, (&self.step_at(tick)?.own, &self.lent), (tick, self.grace), &mut told);
        let wrong = told.iter().find_map(|Answer { tick, id, entity }| {
            let both = [find(&self.step_at(*tick)?.own, *id).map(|own| &own.entity), entity.as_ref()];
            Some((*tick, *id, mismatch(both, replica.schema(), &mut bytes)?))
        });
        match wrong {
            Some((tick, ..)) => self.replay(replica, tick, &told, ledger),
            None => self.adopt(replica, false),
        }
        (self.answers, self.bytes) = (told, bytes);
        let (tick, entity, mismatch) = wrong?;
        Some(Correction { tick: Tick(tick), entity, mismatch, replayed: Tick(tick + 1)..Tick(self.next) })
    }

    /// Goes back to the end of `first` as it was predicted, and runs on from there, taking each answer at its tick.
    fn replay(
        &mut self,
        replica: &Replica<G::Entity>,
        first: u64,
        told: &[Answer<G::Entity>],
        ledger: &mut Ledger<G::Effect>,
    ) {
        self.adopt(replica, true);
        let start = self.steps.len() - (self.next - first) as usize;
        let then = &self.steps[start].own;
        let absent = told.iter().filter(|answer| answer.entity.is_some() && find(then, answer.id).is_none());
        absent.for_each(|answer| self.world.adopt(answer.id, None));
        then.iter()
            .filter(|own| !self.lent.contains(&own.id))
            .for_each(|own| self.world.adopt(own.id, Some(&own.entity)));
        ledger.rewind(first + 1, 0);
        for (place, tick) in (start..self.steps.len()).zip(first..) {
            if place > start {
                self.run(place, replica, (ledger, true), true);
            }
            let now =
                &told[told.partition_point(|it| it.tick < tick)..told.partition_point(|it| it.tick <= tick)];
            for Answer { id, .. } in now {
                self.world.adopt(*id, replica.get(*id).and_then(|entity| entity.state().ok()).as_ref());
            }
            if !now.is_empty() {
                self.record(place, true);
            }
        }
        // The replay may have touched what is lent, which had felt those ticks already.
        let own = self.steps.back().map_or(&[][..], |step| &step.own);
        self.lent.iter().for_each(|id| self.world.adopt(*id, find(own, *id).map(|own| &own.entity)));
    }
}
