//! What a viewer has been sent beyond its budgets, which later ticks make up for.

use tickwire_wire::Tick;

#[derive(Debug, Default)]
pub(crate) struct Overdraft {
    bytes: usize,
    /// What is still owed by then is forgiven, so that no budget is too small for an entity to pass.
    until: Tick,
}

impl Overdraft {
    /// What may be spent of a tick's budget, and whether one more entity may overdraw that. A tick that is sent
    /// again counts as time passing, or a paused world would owe for ever.
    pub(crate) fn allow(&mut self, budget: usize, tick: Tick, is_repeat: bool) -> (usize, bool) {
        self.until = self.until.back(is_repeat.into());
        if tick >= self.until {
            self.bytes = 0;
        }
        (budget - self.bytes.min(budget / 2), self.bytes == 0)
    }

    pub(crate) fn settle(&mut self, budget: usize, spent: usize, (tick, horizon): (Tick, u64)) {
        if self.bytes == 0 {
            self.until = Tick(tick.0 + horizon / 2);
        }
        self.bytes = (self.bytes + spent).saturating_sub(budget);
    }
}
