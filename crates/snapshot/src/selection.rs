//! Which of a viewer's entities are sent in a round.

use std::cmp::Reverse;

use tickwire_wire::Tick;

use crate::coding::{Entry, Trainer};
use crate::ghost::Ghost;
use crate::token_cache::{Coded, TokenCache};
use crate::track::{Standing, Track};
use crate::world::{WARM_BATCH, World};

/// Filling the budget ends after this many entities that were too large for what was left.
const MAX_MISFITS: usize = 4;

#[derive(Debug)]
pub(crate) struct Pick {
    /// Its place among the ghost's tracks.
    track: usize,
    pub(crate) entry: Entry,
    pub(crate) coded: Coded,
}

/// What coding an entity needs.
pub(crate) struct Source<'a> {
    pub(crate) world: &'a mut World,
    pub(crate) trainer: &'a mut Trainer,
    pub(crate) tick: Tick,
}

/// It keeps only buffers between rounds.
#[derive(Debug, Default)]
pub(crate) struct Selection {
    pub(crate) cache: TokenCache,
    due: Vec<usize>,
    /// In order of id. Their tracks are due, and no others.
    pub(crate) picks: Vec<Pick>,
}

impl Selection {
    fn price(&mut self, track: usize, ghost: &Ghost, source: &mut Source<'_>) -> Pick {
        let entry = ghost.tracks[track].entry(source.tick, source.world.description.horizon);
        Pick { track, entry, coded: self.cache.get(&ghost.tracks[track], entry, &ghost.models.held, source) }
    }

    /// Starts a round with all that is due, unless their values cost more than `allowance`.
    pub(crate) fn pick_all(&mut self, allowance: u64, ghost: &Ghost, source: &mut Source<'_>) -> bool {
        self.cache.clear_if_full();
        self.picks.clear();
        self.due.clear();
        self.due
            .extend((0..ghost.tracks.len()).filter(|place| ghost.tracks[*place].standing == Standing::Due));
        let mut spent = 0;
        (0..self.due.len()).all(|place| {
            if place % WARM_BATCH == 0 {
                let tracks = self.due[place..].iter().take(WARM_BATCH).map(|place| &ghost.tracks[*place]);
                source.world.warm(tracks.flat_map(|it| [(it.key, source.tick), (it.key, it.baseline())]));
            }
            let pick = self.price(self.due[place], ghost, source);
            spent += u64::from(pick.coded.cost);
            self.picks.push(pick);
            spent <= allowance
        })
    }

    /// Picks at most `most` that fit, and defers the rest. The viewer's own have first call on half, so
    /// that they can neither be crowded out nor crowd out the rest. Returns whether any could be dropped.
    pub(crate) fn pick_urgent(
        &mut self,
        most: usize,
        allowance: u64,
        ghost: &mut Ghost,
        source: &mut Source<'_>,
    ) -> bool {
        self.due.sort_unstable_by_key(|&place| (Reverse(ghost.tracks[place].urgency), place));
        self.due.iter().for_each(|place| ghost.tracks[*place].standing = Standing::Deferred);
        self.picks.clear();
        let (mut spent, mut has_spare) = (0, false);
        for (is_for_own, most, allowance) in [(true, most / 2, allowance / 2), (false, most, allowance)] {
            let (start, mut misfits) = (self.picks.len(), 0);
            let is_open =
                |track: &Track| track.standing == Standing::Deferred && (!is_for_own || track.is_own());
            for place in 0..self.due.len() {
                if !is_open(&ghost.tracks[self.due[place]]) {
                    continue;
                }
                // The most urgent passes whatever it costs, so that none can starve.
                let (pick, is_first) =
                    (self.price(self.due[place], ghost, source), self.picks.len() == start);
                if is_first || self.picks.len() < most && spent + u64::from(pick.coded.cost) <= allowance {
                    (spent, has_spare) = (spent + u64::from(pick.coded.cost), has_spare || !is_first);
                    ghost.tracks[pick.track].standing = Standing::Due;
                    self.picks.push(pick);
                } else if misfits == MAX_MISFITS {
                    break;
                } else {
                    misfits += 1;
                }
            }
        }
        self.picks.sort_unstable_by_key(|pick| pick.track);
        has_spare
    }
}
