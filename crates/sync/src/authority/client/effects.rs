//! Matches the effects that the server tells with those that were predicted, and holds the rest until they are drawn.

use std::collections::VecDeque;
use std::time::Duration;

use tickwire_wire::{DecodeError, EntityId, Reader, Tick};

use super::timing::Timing;
use crate::authority::STALE;
use crate::authority::messages::read_tick;
use crate::typed::Ledger;

/// An equal effect this near is the same one, since a late press moves it.
const SLACK: Duration = Duration::from_millis(150);
/// The most that wait.
const MOST: usize = 1 << 16;

/// How an effect is read, and the entity that it is about.
pub(super) type Reading<E> = (fn(&[u8]) -> Result<E, DecodeError>, fn(&E) -> Option<EntityId>);

pub(super) struct Effects<E> {
    reading: Reading<E>,
    pub(super) ledger: Ledger<E>,
    told: VecDeque<(Tick, E)>,
    unseen: VecDeque<(Tick, E)>,
    /// That of the last letter, and the last tick of which all has been told.
    letter_tick: u64,
    pub(super) told_through: u64,
    pub(super) dropped: u64,
}

impl<E: Clone + PartialEq> Effects<E> {
    pub(super) fn new(tick: u64, reading: Reading<E>) -> Self {
        let (told, unseen) = (VecDeque::new(), VecDeque::new());
        Self { reading, ledger: Ledger::new(), told, unseen, letter_tick: tick, told_through: 0, dropped: 0 }
    }

    pub(super) fn receive(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        self.letter_tick = self.letter_tick.saturating_add(read_tick(reader)?);
        self.told_through = self.told_through.max(self.letter_tick);
        while !reader.remaining().is_empty() {
            let head: usize = reader.varint_as("length")?;
            let tick = Tick(self.letter_tick).back(if head & 1 == 1 { reader.varint()? } else { 0 });
            let effect = self.reading.0(reader.bytes(head >> 1)?)?;
            match self.told.len() + self.unseen.len() < MOST {
                true => self.told.push_back((tick, effect)),
                false => self.dropped += 1,
            }
        }
        Ok(())
    }

    /// An effect is reported when the others are drawn at its tick, or at once if its subject `is_own`.
    pub(super) fn settle(&mut self, timing: &Timing, view: f64, is_own: impl Fn(EntityId) -> bool) {
        let (slack, oldest) = (timing.ticks_in(SLACK), Tick(view as u64).back(timing.ticks_in(STALE)));
        for (tick, effect) in self.told.drain(..) {
            if self.ledger.confirm(tick, &effect, slack) {
                continue;
            } else if tick < oldest {
                self.dropped += 1;
            } else if self.reading.1(&effect).is_some_and(&is_own) {
                self.ledger.announce(tick, effect);
            } else {
                self.unseen.push_back((tick, effect));
            }
        }
        while let Some((tick, effect)) = self.unseen.pop_front_if(|(tick, _)| tick.0 as f64 <= view) {
            self.ledger.announce(tick, effect);
        }
        self.ledger.cancel_before(Tick(self.told_through).back(slack));
    }
}
