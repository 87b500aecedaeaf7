//! Many agents on one tree, of which only those are visited that have something to do.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tickwire_wire::{DecodeError, Tick};

use super::{Call, Mind, Side, Status, Tree};
use crate::saving::{clone_in_place, saved_as};

const MAX_AGENTS: usize = 1 << 20;

/// An agent was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the number of an agent must be under {MAX_AGENTS}")]
#[non_exhaustive]
pub struct TooManyAgents;

#[derive(Clone, Copy, Debug, Default)]
struct Wait {
    watched: u64,
    alarm: Option<Tick>,
    alarms_set: u32,
}

/// Minds, by numbers that the game gives them. One that waits is not looked at until its time has come or its blackboard changes.
#[derive(Debug, Default)]
pub struct Crowd<const KEYS: usize, const SLOTS: usize> {
    minds: Vec<Option<Mind<KEYS, SLOTS>>>,
    waits: Vec<Wait>,
    /// A bit for each that is to run.
    due: Vec<u64>,
    /// A tick, an agent, and which of its alarms. One that has been replaced stays until it is due or swept out.
    alarms: BinaryHeap<Reverse<(Tick, u32, u32)>>,
}

clone_in_place!([const KEYS: usize, const SLOTS: usize] Crowd<KEYS, SLOTS>: minds, waits, due, alarms);
saved_as!([const KEYS: usize, const SLOTS: usize] Crowd<KEYS, SLOTS>: ; lists minds: Option<Mind<KEYS, SLOTS>>, MAX_AGENTS);

impl<const KEYS: usize, const SLOTS: usize> Crowd<KEYS, SLOTS> {
    fn restored(minds: Vec<Option<Mind<KEYS, SLOTS>>>) -> Result<Self, DecodeError> {
        let mut crowd = Self::default();
        minds
            .into_iter()
            .enumerate()
            .try_for_each(|(agent, mind)| crowd.put(agent, mind))
            .map_err(|_| DecodeError::Invalid("crowd"))?;
        Ok(crowd)
    }

    /// Adds an agent or replaces its mind, or with `None` removes it. No action is told.
    pub fn put(&mut self, agent: usize, mind: Option<Mind<KEYS, SLOTS>>) -> Result<(), TooManyAgents> {
        let count = self.minds.len().max(Some(agent).filter(|it| *it < MAX_AGENTS).ok_or(TooManyAgents)? + 1);
        self.minds.resize(count, None);
        self.waits.resize(count, Wait::default());
        self.due.resize(count.div_ceil(64), 0);
        self.minds[agent] = mind;
        self.due[agent / 64] |= 1 << (agent % 64);
        Ok(())
    }

    /// An agent's mind.
    pub fn get(&self, agent: usize) -> Option<&Mind<KEYS, SLOTS>> {
        self.minds.get(agent)?.as_ref()
    }

    /// Writes on an agent's blackboard, and gives what was there. It is `None` if there is no such agent or key.
    pub fn set(&mut self, agent: usize, key: usize, value: i32) -> Option<i32> {
        let old = std::mem::replace(self.minds.get_mut(agent)?.as_mut()?.board.get_mut(key)?, value);
        self.due[agent / 64] |=
            (u64::from(old != value) & self.waits[agent].watched >> (key % 64)) << (agent % 64);
        Some(old)
    }

    /// Runs a tick, in order of number, with the same tree each time. It gives how many it has visited, which is for profiling
    /// and not for the game: a crowd that was read from bytes visits all once.
    pub fn run<A: Copy>(
        &mut self,
        tree: &Tree<A, KEYS, SLOTS>,
        now: Tick,
        side: Side,
        mut act: impl FnMut(usize, Call<'_, A>) -> Status,
    ) -> usize {
        let is_set = |Reverse((_, agent, nth)): &Reverse<(Tick, u32, u32)>| {
            self.waits[*agent as usize].alarms_set == *nth
        };
        if self.alarms.len() > 2 * self.minds.len() {
            self.alarms.retain(is_set);
        }
        while let Some(&alarm @ Reverse((_, agent, _))) = self.alarms.peek().filter(|alarm| alarm.0.0 <= now)
        {
            self.due[agent as usize / 64] |= u64::from(is_set(&alarm)) << (agent % 64);
            self.alarms.pop();
        }
        let mut count = 0;
        for (word, due) in self.due.iter_mut().enumerate() {
            let mut left = std::mem::take(due);
            while left != 0 {
                let (agent, bit) = (word * 64 + left.trailing_zeros() as usize, left & left.wrapping_neg());
                left ^= bit;
                let Some(mind) = &mut self.minds[agent] else { continue };
                let (ran, wait) =
                    (tree.run(mind, now, side, |call| act(agent, call)), &mut self.waits[agent]);
                let later = ran.wake.filter(|wake| wake.0 - now.0 > 1);
                *due |= if ran.wake == later { 0 } else { bit };
                if std::mem::replace(&mut wait.alarm, later) != later {
                    wait.alarms_set = wait.alarms_set.wrapping_add(1);
                    self.alarms.extend(later.map(|tick| Reverse((tick, agent as u32, wait.alarms_set))));
                }
                (wait.watched, count) = (ran.watched, count + 1);
            }
        }
        count
    }
}
