//! Keeps what was predicted, compares it with the server's word, and says what the game must do to run ahead and to go back.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use tickwire_snapshot::Replica;
use tickwire_wire::{Audience, EntityId, Shaped, Tick};

use super::Correction;
use super::answers::{Answer, answers, mismatch};
use super::timing::Timing;
use crate::authority::STALE;
use crate::log::Held;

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
pub(super) struct Step<E> {
    /// There is none before the first that was sent, since the server has the seat empty until then.
    pub(super) input: Option<Held>,
    pub(super) commands: Vec<Vec<u8>>,
    /// The moment at which the player saw the others.
    pub(super) view: f64,
    /// In order of id.
    pub(super) own: Vec<Own<E>>,
}

pub(super) fn find<E>(own: &[Own<E>], id: EntityId) -> Option<&Own<E>> {
    own.binary_search_by_key(&id, |own| own.id).ok().map(|place| &own[place])
}

/// A [`Request`](super::Request), with its tick instead of references.
#[derive(Clone, Copy)]
pub(super) enum Job {
    News,
    Load(u64),
    Advance {
        tick: u64,
        is_replay: bool,
        is_muted: bool,
    },
    /// In a replay, what is lent stays as it was, since it has felt that tick already.
    Save {
        tick: u64,
        is_replay: bool,
    },
}

pub(super) struct Predictor<E> {
    /// Up to the tick before `next`. It is empty until the first snapshot.
    steps: VecDeque<Step<E>>,
    pub(super) next: u64,
    spare: Vec<Vec<Own<E>>>,
    pub(super) lent: BTreeSet<EntityId>,
    jobs: VecDeque<Job>,
    /// What the game is doing, and the entities that it is given or gives for that.
    pub(super) job: Option<Job>,
    pub(super) handed: Vec<(EntityId, E)>,
    /// Those that a replay has yet to take, in order of tick.
    answers: Vec<Answer<E>>,
    bytes: [Vec<u8>; 2],
    /// In ticks: how far others are extrapolated, the grace of a spawn, and how far before the newest an answer still counts.
    pub(super) reach: f64,
    grace: u64,
    kept_ticks: u64,
}

impl<E: Shaped + Clone> Predictor<E> {
    pub(super) fn new(timing: &Timing) -> Self {
        let (steps, spare, lent, jobs, job, handed, answers, bytes) = Default::default();
        let [grace, kept_ticks] = [GRACE, STALE].map(|span| timing.ticks_in(span));
        Self { steps, next: 0, spare, lent, jobs, job, handed, answers, bytes, reach: 0.0, grace, kept_ticks }
    }

    fn place_of(&self, tick: u64) -> Option<usize> {
        self.steps.len().checked_sub(self.next.checked_sub(tick)?.try_into().ok()?)
    }

    pub(super) fn step_at(&self, tick: u64) -> Option<&Step<E>> {
        self.steps.get(self.place_of(tick)?)
    }

    pub(super) fn last(&self) -> Option<&Step<E>> {
        self.steps.back()
    }

    /// Takes what the game has made of its last job, and gives it the next.
    pub(super) fn poll(&mut self) -> Option<Job> {
        let place_of = |it: &Self, tick| it.place_of(tick).expect("no step is dropped while a job waits");
        if let Some(Job::Save { tick, is_replay }) = self.job {
            self.record(tick, place_of(self, tick), is_replay);
        }
        self.handed.clear();
        self.job = self.jobs.pop_front();
        if let Some(Job::Load(tick)) = self.job {
            self.hand_out(tick, place_of(self, tick));
        }
        self.job
    }

    fn record(&mut self, tick: u64, place: usize, keeps_lent: bool) {
        let mut own = std::mem::take(&mut self.steps[place].own);
        let before = place.checked_sub(1).map_or(&[][..], |place| &self.steps[place].own);
        let is_kept = |id: &EntityId| keeps_lent && self.lent.contains(id);
        own.retain(|own| is_kept(&own.id));
        let since = |id| find(before, id).map_or(tick, |old| old.since);
        own.extend(self.handed.drain(..).filter(|(id, _)| !is_kept(id)).map(|(id, entity)| Own {
            id,
            entity,
            since: since(id),
        }));
        own.sort_unstable_by_key(|own| own.id);
        own.dedup_by_key(|own| own.id);
        self.steps[place].own = own;
    }

    /// Its own entities as they were predicted for a tick, with the answers for that tick, and what is lent as it is now.
    fn hand_out(&mut self, tick: u64, place: usize) {
        let told = &self.answers[self.answers.partition_point(|it| it.tick < tick)
            ..self.answers.partition_point(|it| it.tick <= tick)];
        let is_open = |id| !self.lent.contains(&id) && told.binary_search_by_key(&id, |it| it.id).is_err();
        let then = self.steps[place].own.iter().filter(|own| is_open(own.id));
        let lent = self.steps[self.steps.len() - 1].own.iter().filter(|own| self.lent.contains(&own.id));
        self.handed.extend(then.chain(lent).map(|own| (own.id, own.entity.clone())));
        self.handed.extend(told.iter().filter_map(|it| Some((it.id, it.entity.clone()?))));
        self.handed.sort_unstable_by_key(|(id, _)| *id);
    }

    /// Has the next tick run for the first time.
    pub(super) fn advance(
        &mut self,
        (input, commands, view): (Option<Held>, Vec<Vec<u8>>, f64),
        is_muted: bool,
    ) {
        let (mut own, tick) = (self.spare.pop().unwrap_or_default(), self.next);
        own.clear();
        self.steps.push_back(Step { input, commands, view, own });
        self.next += 1;
        self.jobs.extend([
            Job::Advance { tick, is_replay: false, is_muted },
            Job::Save { tick, is_replay: false },
        ]);
    }

    /// Has the game take on the last step's entities.
    fn reload(&mut self) {
        self.answers.clear();
        self.jobs.extend([Job::Load(self.next - 1), Job::Save { tick: self.next - 1, is_replay: false }]);
    }

    /// Starts to simulate each entity from its state, or with none stops.
    pub(super) fn borrow(&mut self, loans: &[(EntityId, Option<E>)]) {
        let (changed, last) = (BTreeSet::from_iter(loans.iter().map(|(id, _)| *id)), self.steps.len() - 1);
        self.steps.range_mut(..last).for_each(|step| step.own.retain(|own| !changed.contains(&own.id)));
        let own = &mut self.steps[last].own;
        for (id, entity) in loans {
            _ = if entity.is_some() { self.lent.insert(*id) } else { self.lent.remove(id) };
            let lent = entity.clone().map(|entity| Own { id: *id, entity, since: self.next - 1 });
            match (own.binary_search_by_key(id, |own| own.id), lent) {
                (Ok(place), Some(lent)) => own[place] = lent,
                (Err(place), Some(lent)) => own.insert(place, lent),
                (Ok(place), None) => drop(own.remove(place)),
                (Err(_), None) => {}
            }
        }
        self.reload();
    }

    /// Starts afresh from the server's word, which is not behind the prediction.
    fn restart(&mut self, replica: &Replica<E>, tick: u64) {
        let (input, view, mut own) =
            self.steps.pop_back().map_or_else(Default::default, |last| (last.input, last.view, last.own));
        own.retain(|own| self.lent.contains(&own.id));
        let told =
            replica.entities().filter(|it| it.audience() == Audience::Owner && !self.lent.contains(&it.id));
        own.extend(told.filter_map(|it| Some(Own { id: it.id, entity: it.state().ok()?, since: tick })));
        own.sort_unstable_by_key(|own| own.id);
        self.steps.clear();
        self.steps.push_back(Step { input, commands: Vec::new(), view, own });
        self.next = tick + 1;
        self.reload();
    }

    /// Takes the server's word, of which the newest is on `tick`.
    pub(super) fn reconcile(&mut self, replica: &Replica<E>, tick: u64) -> Option<Correction> {
        if tick >= self.next || self.steps.is_empty() {
            self.restart(replica, tick);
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
        (self.answers, self.bytes) = (told, bytes);
        match wrong {
            Some((tick, ..)) => self.replay(tick),
            None => self.jobs.push_back(Job::News),
        }
        let (tick, entity, mismatch) = wrong?;
        Some(Correction { tick: Tick(tick), entity, mismatch, replayed: Tick(tick + 1)..Tick(self.next) })
    }

    /// Goes back to the end of `first` as it was predicted, and runs on from there, taking each answer at its tick.
    fn replay(&mut self, first: u64) {
        for tick in first..self.next {
            let save = Job::Save { tick, is_replay: true };
            if tick > first {
                self.jobs.extend([Job::Advance { tick, is_replay: true, is_muted: true }, save]);
            }
            // The replay may have touched what is lent, so that is put back at its end.
            let restores_lent = tick + 1 == self.next && !self.lent.is_empty();
            if restores_lent || self.answers.binary_search_by_key(&tick, |it| it.tick).is_ok() {
                self.jobs.extend([Job::Load(tick), save]);
            }
        }
    }
}
