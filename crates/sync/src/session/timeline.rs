//! What the game must do next to follow the log, and to run ahead of it on a guess.

use crate::log::{Cursor, Frame, Log};

/// A [`Request`](super::Request), with places instead of references.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Save(usize),
    Load(usize),
    /// Run the frame of this slot, or else the confirmed one.
    Advance(Option<usize>),
    /// One more tick is confirmed, and the state after it is in this slot, or else is the present one.
    Confirmed(Option<usize>),
}

#[derive(Debug)]
pub(super) struct Timeline {
    /// The frames before it are sealed, and the game has run them or is about to.
    pub(super) confirmed: Cursor,
    /// The tick that the game runs next.
    pub(super) tick: u64,
    pub(super) goal: u64,
    /// The furthest that it has been, which a replay returns to.
    pub(super) reached: u64,
    /// What each unconfirmed tick was run with, by slot. The game keeps the state before it in the same slot.
    guesses: Vec<Frame>,
    /// The first guess that has not been compared with the latest news.
    doubted: u64,
    is_saved: bool,
    /// The confirmed frame has yet to be run; it has yet to be reported.
    is_unrun: bool,
    is_unreported: bool,
    fresh: Frame,
}

impl Timeline {
    pub(super) fn new(confirmed: Cursor, slots: usize) -> Self {
        let (tick, fresh) = (confirmed.ticks(), confirmed.frame.clone());
        Self {
            confirmed,
            tick,
            goal: tick,
            reached: tick,
            guesses: vec![fresh.clone(); slots.next_power_of_two()],
            doubted: tick,
            is_saved: false,
            is_unrun: false,
            is_unreported: false,
            fresh,
        }
    }

    pub(super) const fn slots(&self) -> usize {
        self.guesses.len()
    }

    #[inline]
    const fn slot(&self, tick: u64) -> usize {
        tick as usize & (self.guesses.len() - 1)
    }

    #[inline]
    pub(super) fn frame(&self, slot: Option<usize>) -> &Frame {
        slot.map_or(&self.confirmed.frame, |slot| &self.guesses[slot])
    }

    /// Whether the game has done all that the log has, and no more.
    pub(super) fn is_at_end_of(&self, log: &Log) -> bool {
        self.confirmed.ticks() == log.ticks() && self.tick == log.ticks() && !self.is_unreported
    }

    #[inline]
    pub(super) const fn doubt_guesses(&mut self) {
        self.doubted = 0;
    }

    #[inline]
    const fn rewind(&mut self, tick: u64) -> Step {
        (self.tick, self.is_saved) = (tick, true);
        Step::Load(self.slot(tick))
    }

    /// `guess` makes a frame from the one before it. The goal must be fewer ticks past the log than there are slots.
    #[inline]
    pub(super) fn next(&mut self, log: &Log, mut guess: impl FnMut(&mut Frame, &Frame)) -> Option<Step> {
        loop {
            let open = self.confirmed.ticks();
            if std::mem::take(&mut self.is_unrun) {
                (self.tick, self.reached, self.is_saved) = (open, self.reached.max(open), false);
                return Some(Step::Advance(None));
            }
            if std::mem::take(&mut self.is_unreported) {
                return Some(Step::Confirmed((open < self.tick).then(|| self.slot(open))));
            }
            if open < log.ticks() && open < self.tick.max(self.goal) {
                log.advance(&mut self.confirmed);
                let was_guessed = open < self.tick;
                self.is_unrun = !was_guessed || self.guesses[self.slot(open)] != self.confirmed.frame;
                self.is_unreported = true;
                if was_guessed && self.is_unrun {
                    return Some(self.rewind(open));
                }
                continue;
            }
            if self.tick > self.goal.max(open) {
                self.reached = self.goal.max(open);
                return Some(self.rewind(self.reached));
            }
            let tick = self.doubted.clamp(open, self.tick);
            if tick >= self.tick.max(self.goal) {
                self.doubted = tick;
                return None;
            }
            let slot = self.slot(tick);
            if tick == self.tick && !std::mem::replace(&mut self.is_saved, true) {
                return Some(Step::Save(slot));
            }
            let before =
                if tick == open { &self.confirmed.frame } else { &self.guesses[self.slot(tick - 1)] };
            guess(&mut self.fresh, before);
            if tick == self.tick {
                std::mem::swap(&mut self.fresh, &mut self.guesses[slot]);
                (self.tick, self.doubted, self.reached, self.is_saved) =
                    (tick + 1, tick + 1, self.reached.max(tick + 1), false);
                return Some(Step::Advance(Some(slot)));
            }
            if self.fresh != self.guesses[slot] {
                self.doubted = tick;
                return Some(self.rewind(tick));
            }
            self.doubted = tick + 1;
        }
    }
}
