//! Runs the game ahead of the server, compares, and goes back.

use std::any::Any;
use std::collections::{BTreeSet, VecDeque};

use tickwire_snapshot::Replica;
use tickwire_wire::{Audience, EntityId, Mismatch, NEWEST, Tick, Wire};

use super::Correction;
use crate::authority::Replicated;
use crate::authority::listing::list;
use crate::typed::{Ledger, Side, TableOf, answer};
use crate::{Header, Occupant, Seat};

/// Answered ticks that are kept, since the last frame may have been drawn from them.
const KEPT_TICKS: u64 = 8;

/// One of the entities that this machine moves.
#[derive(Clone)]
pub(super) struct Own<E> {
    pub(super) id: EntityId,
    pub(super) entity: E,
    /// The first tick that had it.
    since: u64,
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
    bytes: [Vec<u8>; 2],
    /// In ticks: how far others are extrapolated, and how long a spawn may go unmentioned by snapshots that have no room.
    pub(super) reach: f64,
    grace: u64,
}

impl<G: Replicated> Predictor<G> {
    pub(super) fn new(world: G, header: &Header, seat: Option<Seat>, grace: u64) -> Self {
        let mut table = TableOf::<G>::new(header);
        Seat::all(header.seats.len()).for_each(|seat| table.seat(seat, Occupant::Empty));
        let (steps, spare, lent, made, ids, bytes) = Default::default();
        Self { world, seat, table, steps, next: 0, spare, lent, made, ids, bytes, reach: 0.0, grace }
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
            if if self.lent.contains(&id) {
                !keeps_lent
            } else {
                listing.owner.is_some() && listing.owner == self.seat
            } {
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

    /// Starts to simulate an entity from this state, or with none stops.
    pub(super) fn borrow(&mut self, id: EntityId, entity: Option<&G::Entity>) {
        _ = if entity.is_some() { self.lent.insert(id) } else { self.lent.remove(&id) };
        self.steps.iter_mut().for_each(|step| step.own.retain(|own| own.id != id));
        if let Some(last) = self.steps.len().checked_sub(1).filter(|_| entity.is_some()) {
            self.world.adopt(id, entity);
            self.record(last, false);
        }
    }

    /// What the server has said of one of this machine's entities at `tick`, if anything.
    fn truth(&self, replica: &Replica<G::Entity>, id: EntityId, tick: u64) -> Option<Option<G::Entity>> {
        let predicted = self.step_at(tick).and_then(|step| find(&step.own, id));
        let (entity, is_vouched) = (replica.get(id), replica.vouched_at(id) >= Some(Tick(tick)));
        let is_overdue = entity.is_none() && predicted.is_some_and(|own| own.since + self.grace < tick);
        let entity = entity.filter(|entity| entity.audience() == Audience::Owner);
        (is_vouched || is_overdue).then(|| entity.and_then(|entity| entity.state().ok()))
    }

    fn compare(&mut self, replica: &Replica<G::Entity>, tick: u64) -> Option<(EntityId, Mismatch)> {
        let (mut ids, mut bytes) = (std::mem::take(&mut self.ids), std::mem::take(&mut self.bytes));
        let own = self.step_at(tick).map_or(&[][..], |step| &step.own);
        ids.clear();
        ids.extend(replica.entities().filter(|it| it.audience() == Audience::Owner).map(|it| it.id));
        ids.retain(|id| find(own, *id).is_none());
        let mut all =
            own.iter().map(|own| own.id).chain(ids.iter().copied()).filter(|id| !self.lent.contains(id));
        let found = all.find_map(|id| {
            let (predicted, truth) = (find(own, id).map(|own| &own.entity), self.truth(replica, id, tick)?);
            let word = |is_there: bool| if is_there { "there" } else { "absent" }.into();
            let Some(both) = predicted.zip(truth.as_ref()) else {
                let words = [word(predicted.is_some()), word(truth.is_some())];
                return (words[0] != words[1]).then(|| (id, Mismatch::new("the entity".into(), words)));
            };
            for (entity, bytes) in [both.0, both.1].into_iter().zip(&mut bytes) {
                bytes.clear();
                if let Err(error) = entity.encode(NEWEST, bytes) {
                    return Some((
                        id,
                        Mismatch::new(error.path().into(), ["out of range".into(), "in range".into()]),
                    ));
                }
            }
            let differ =
                (bytes[0] != bytes[1]).then(|| replica.schema().disagreement([&bytes[0], &bytes[1]]));
            Some((id, differ?.ok()??))
        });
        (self.ids, self.bytes) = (ids, bytes);
        found
    }

    /// Takes on what the server has said of others, and with `rewinds` of this machine's own as they were after `tick`.
    fn adopt(&mut self, replica: &Replica<G::Entity>, tick: u64, rewinds: bool) {
        let mut ids = std::mem::take(&mut self.ids);
        ids.clear();
        list(&self.world, |id, _, _| ids.extend(replica.get(id).is_none().then_some(id)));
        ids.extend(replica.entities().map(|entity| entity.id));
        ids.extend(
            self.step_at(tick).iter().filter(|_| rewinds).flat_map(|step| &step.own).map(|own| own.id),
        );
        ids.sort_unstable();
        ids.dedup();
        for &id in ids.iter().filter(|id| !self.lent.contains(id)) {
            let (told, now) = (replica.get(id), self.last().and_then(|step| find(&step.own, id)));
            let then = self.step_at(tick).and_then(|step| find(&step.own, id));
            let is_own =
                now.or(then).is_some() || told.as_ref().is_some_and(|it| it.audience() == Audience::Owner);
            if is_own && !rewinds {
                continue;
            }
            let entity = match then {
                Some(own) if self.truth(replica, id, tick).is_none() => Some(own.entity.clone()),
                _ => told.and_then(|entity| entity.state().ok()),
            };
            self.world.adopt(id, entity.as_ref());
        }
        self.ids = ids;
    }

    /// Takes the server's word on `tick`, which is its newest.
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
            self.adopt(replica, tick, true);
            self.steps.push_back(Step { input, commands: Vec::new(), view, own: Vec::new() });
            self.next = tick + 1;
            self.record(0, false);
            return None;
        }
        while self.steps.len() as u64 > self.next - tick + KEPT_TICKS {
            self.spare.extend(self.steps.pop_front().map(|step| step.own));
        }
        let place = self.steps.len().checked_sub((self.next - tick) as usize)?;
        let wrong = self.compare(replica, tick);
        self.adopt(replica, tick, wrong.is_some());
        let (entity, mismatch) = wrong?;
        self.record(place, true);
        ledger.rewind(tick + 1, 0);
        (place + 1..self.steps.len()).for_each(|place| self.run(place, replica, (ledger, true), true));
        // The replay may have touched what is lent, which had felt those ticks already.
        let own = &self.steps.back()?.own;
        self.lent.iter().for_each(|id| self.world.adopt(*id, find(own, *id).map(|own| &own.entity)));
        Some(Correction { tick: Tick(tick), entity, mismatch, replayed: Tick(tick + 1)..Tick(self.next) })
    }
}
