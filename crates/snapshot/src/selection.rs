//! Which of a viewer's entities are sent in a round.

use std::collections::BinaryHeap;

use tickwire_wire::{EntityId, Tick};

use crate::coding::{Entry, Trainer};
use crate::ghost::Ghost;
use crate::token_cache::{Coded, TokenCache};
use crate::track::Standing;
use crate::world::World;

/// Filling the budget ends after this many entities that were too large for what was left.
const MAX_MISFITS: usize = 4;
/// The rows of a large world are fetched so many at a time.
const WARM_BATCH: usize = 32;

#[derive(Clone, Debug)]
pub(crate) struct Pick {
    pub(crate) id: EntityId,
    /// Its place among the ghost's tracks.
    pub(crate) track: u32,
    pub(crate) entry: Entry,
    pub(crate) coded: Coded,
}

/// What coding an entity needs.
pub(crate) struct Source<'a> {
    pub(crate) world: &'a mut World,
    pub(crate) trainer: &'a mut Trainer,
    pub(crate) tick: Tick,
}

/// What a tight round may take.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub(crate) entities: usize,
    /// For their values.
    pub(crate) cost: u64,
    /// Whether the most urgent passes whatever it costs. A removal always does.
    pub(crate) may_overdraw: bool,
}

fn warm(due: &[u32], ghost: &Ghost, Source { world, tick, .. }: &Source<'_>) {
    let mut rows = [(0, [0; 2]); WARM_BATCH];
    for (row, place) in rows.iter_mut().zip(due) {
        let track = &ghost.tracks[*place as usize];
        let ages = track.ages(*tick, world.description.horizon).unwrap_or_default();
        *row = (track.key.slot, [ages.newer, ages.newer + ages.gap]);
    }
    world.warm(&rows[..due.len().min(WARM_BATCH)]);
}

/// It keeps only buffers between rounds.
#[derive(Debug, Default)]
pub(crate) struct Selection {
    pub(crate) cache: TokenCache,
    /// The places of the tracks that are due, in order, and how many more wait out their periods.
    pub(crate) due: Vec<u32>,
    pub(crate) resting: usize,
    /// Each is an urgency, above the complement of a place.
    queue: BinaryHeap<u64>,
    /// In order of id. Their tracks are due, and no others.
    pub(crate) picks: Vec<Pick>,
}

impl Selection {
    /// How many entities have news that this round leaves out.
    pub(crate) const fn deferred(&self) -> usize {
        self.resting + self.due.len() - self.picks.len()
    }

    #[inline(always)]
    fn price(&mut self, place: u32, ghost: &Ghost, source: &mut Source<'_>) -> Pick {
        let track = &ghost.tracks[place as usize];
        let pick = |entry, coded| Pick { id: track.key.id, track: place, entry, coded };
        let Some(audience) = track.audience else { return pick(Entry::Removed, Coded::default()) };
        let ages = track.ages(source.tick, source.world.description.horizon);
        let coded = self.cache.get(track, (ages.unwrap_or_default(), audience), &ghost.models.held, source);
        let face =
            || source.world.get(track.key).expect("what a viewer sees is alive").1.face(ghost.onlooker);
        pick(ages.map_or_else(|| Entry::Full(face()), Entry::Delta), coded)
    }

    /// Starts a round with all that is due, unless their values cost more than `allowance`.
    pub(crate) fn pick_all(&mut self, allowance: u64, ghost: &Ghost, source: &mut Source<'_>) -> bool {
        self.picks.clear();
        let mut spent = 0;
        for place in 0..self.due.len() {
            if place % WARM_BATCH == 0 && source.world.is_large() {
                warm(&self.due[place..], ghost, source);
            }
            let pick = self.price(self.due[place], ghost, source);
            spent += u64::from(pick.coded.cost);
            self.picks.push(pick);
            if spent > allowance {
                return false;
            }
        }
        true
    }

    /// Picks the most urgent that fit, and defers the rest. The viewer's own have first call on half, so
    /// that they can neither be crowded out nor crowd out the rest. Returns whether any could be dropped.
    pub(crate) fn pick_urgent(
        &mut self,
        whole: Allowance,
        ghost: &mut Ghost,
        source: &mut Source<'_>,
    ) -> bool {
        self.due.iter().for_each(|place| ghost.tracks[*place as usize].standing = Standing::Deferred);
        self.picks.clear();
        let half = Allowance { entities: whole.entities / 2, cost: whole.cost / 2, may_overdraw: true };
        let (mut spent, mut has_spare) = (0, false);
        for (is_for_own, Allowance { entities, cost, may_overdraw }) in [(true, half), (false, whole)] {
            let due = self.due.iter().map(|place| (*place, &ghost.tracks[*place as usize]));
            let open =
                due.filter(|(_, it)| it.standing == Standing::Deferred && (!is_for_own || it.is_own()));
            self.queue.clear();
            self.queue.extend(open.map(|(place, track)| u64::from(track.urgency) << 32 | u64::from(!place)));
            let (mut misfits, mut is_first) = (0, true);
            while let Some(next) = self.queue.pop().filter(|_| misfits <= MAX_MISFITS) {
                let pick = self.price(!(next as u32), ghost, source);
                let must_pass =
                    std::mem::take(&mut is_first) && (may_overdraw || pick.entry == Entry::Removed);
                if must_pass || self.picks.len() < entities && spent + u64::from(pick.coded.cost) <= cost {
                    (spent, has_spare) = (spent + u64::from(pick.coded.cost), has_spare || !must_pass);
                    ghost.tracks[pick.track as usize].standing = Standing::Due;
                    self.picks.push(pick);
                } else {
                    misfits += 1;
                }
            }
        }
        self.picks.sort_unstable_by_key(|pick| pick.track);
        has_spare
    }
}
