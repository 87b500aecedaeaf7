//! The latest confirmed states, as bytes: hashed for the relay, and kept in case it asks what went wrong.

use std::collections::VecDeque;

use crate::checksum;
use crate::link::Checks;

#[derive(Debug, Default)]
pub(super) struct Evidence {
    /// Oldest first, each with the ticks that had run.
    states: VecDeque<(u64, Vec<u8>)>,
    len: usize,
    /// One that the game has been asked to fill.
    open: Option<(u64, Vec<u8>)>,
    spare: Vec<u8>,
    /// The checksums that have not been sent.
    pub(super) checks: Checks,
}

impl Evidence {
    #[inline]
    pub(super) fn begin(&mut self, ticks: u64) -> &mut Vec<u8> {
        self.spare.clear();
        &mut self.open.insert((ticks, std::mem::take(&mut self.spare))).1
    }

    pub(super) fn open(&mut self) -> Option<&mut Vec<u8>> {
        self.open.as_mut().map(|(_, bytes)| bytes)
    }

    /// Takes in the state that the game has filled, if any, and gives its ticks and checksum. It keeps those of the
    /// last `span` ticks, within `most` bytes.
    #[inline]
    pub(super) fn digest(&mut self, span: u64, most: usize) -> Option<(u64, u32)> {
        let (ticks, bytes) = self.open.take()?;
        self.len += bytes.len();
        while let Some((_, old)) = self.states.pop_front_if(|(old, _)| *old + span < ticks || self.len > most)
        {
            (self.len, self.spare) = (self.len - old.len(), old);
        }
        let sum = checksum(&bytes);
        self.states.push_back((ticks, bytes));
        Some((ticks, sum))
    }

    /// The state after so many ticks, or the newest.
    pub(super) fn state(&self, ticks: Option<u64>) -> Option<&(u64, Vec<u8>)> {
        self.states.iter().rev().find(|state| ticks.is_none_or(|ticks| ticks == state.0))
    }
}
