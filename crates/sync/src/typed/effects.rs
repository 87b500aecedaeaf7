//! Reports each effect once, however often its tick is run.

use tickwire_wire::Tick;

/// An equal effect this near, after a rollback, is the same one: a hit that lands a tick later is not heard twice.
const SLACK_TICKS: u64 = 3;

/// How far an effect has come. Each is `Predicted` once, and later `Confirmed` or `Cancelled` once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Start it. In lockstep it is confirmed at once.
    Predicted,
    /// It really happened. Do what cannot be taken back, such as showing "K.O.".
    Confirmed,
    /// It did not happen after all. Stop it.
    Cancelled,
}

/// News of something that the game's step made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effect<E> {
    /// The same in both of its reports, and in no other effect's.
    pub id: u64,
    /// The tick that made it.
    pub tick: Tick,
    /// What the step added.
    pub value: E,
    /// What to do.
    pub outcome: Outcome,
}

#[derive(Debug)]
pub(crate) struct Ledger<E> {
    /// Those that are neither confirmed nor cancelled. One is doubted until a replay makes it again.
    open: Vec<(Effect<E>, bool)>,
    pub(crate) news: Vec<Effect<E>>,
    /// The effects of the ticks before this one have been dealt with.
    settled: u64,
    count: u64,
}

impl<E: Clone + PartialEq> Ledger<E> {
    pub(crate) const fn new() -> Self {
        Self { open: Vec::new(), news: Vec::new(), settled: 0, count: 0 }
    }

    /// Cancels all that is open, and starts from tick 0 again.
    pub(crate) fn restart(&mut self) {
        self.rewind(0, 0);
        self.settle(0, u64::MAX);
        self.settled = 0;
    }

    /// The game goes back to `tick`, and what is before `confirmed` stands.
    #[inline]
    pub(crate) fn rewind(&mut self, tick: u64, confirmed: u64) {
        self.settle(confirmed.min(tick), 0);
        self.open.iter_mut().for_each(|(effect, is_doubted)| *is_doubted |= effect.tick.0 >= tick);
    }

    /// One that `is_muted` is not started, though it still confirms one that was.
    #[inline]
    pub(crate) fn add(&mut self, tick: Tick, value: E, is_muted: bool) {
        if tick.0 < self.settled {
            return;
        }
        let distance = |effect: &Effect<E>| effect.tick.0.abs_diff(tick.0);
        let same = self
            .open
            .iter_mut()
            .filter(|(old, is_doubted)| *is_doubted && distance(old) <= SLACK_TICKS && old.value == value);
        if let Some((old, is_doubted)) = same.min_by_key(|(old, _)| old.tick) {
            (old.tick, *is_doubted) = (tick, false);
        } else if !is_muted {
            self.count += 1;
            self.news.push(Effect { id: self.count, tick, value, outcome: Outcome::Predicted });
            self.open.extend(self.news.last().map(|effect| (effect.clone(), false)));
        }
    }

    /// Confirms what is before `confirmed`, and cancels what the game has run past, up to `tick`, without making.
    #[inline]
    pub(crate) fn settle(&mut self, confirmed: u64, tick: u64) {
        self.settled = self.settled.max(confirmed);
        let is_over = |(effect, is_doubted): &mut (Effect<E>, bool)| match is_doubted {
            true => effect.tick.0 + SLACK_TICKS < tick,
            false => effect.tick.0 < confirmed,
        };
        for (effect, is_doubted) in self.open.extract_if(.., is_over) {
            self.news.push(Effect {
                outcome: if is_doubted { Outcome::Cancelled } else { Outcome::Confirmed },
                ..effect
            });
        }
    }
}

/// Where a server tells which effects happened.
#[cfg(feature = "authority")]
impl<E: Clone + PartialEq> Ledger<E> {
    /// Confirms the nearest equal one within `slack` ticks, and says whether there was one.
    pub(crate) fn confirm(&mut self, tick: Tick, value: &E, slack: u64) -> bool {
        let same = self.open.iter().enumerate().filter(|(_, (open, _))| open.value == *value);
        let nearest = same.map(|(place, (open, _))| (open.tick.0.abs_diff(tick.0), place)).min();
        let found =
            nearest.filter(|(distance, _)| *distance <= slack).map(|(_, place)| self.open.remove(place).0);
        found.map(|effect| self.news.push(Effect { outcome: Outcome::Confirmed, ..effect })).is_some()
    }

    /// Starts and confirms one that was not predicted.
    pub(crate) fn announce(&mut self, tick: Tick, value: E) {
        self.count += 1;
        let effect = Effect { id: self.count, tick, value, outcome: Outcome::Confirmed };
        self.news.extend([Effect { outcome: Outcome::Predicted, ..effect.clone() }, effect]);
    }

    pub(crate) fn cancel_before(&mut self, tick: Tick) {
        let cancelled = self.open.extract_if(.., |(effect, _)| effect.tick < tick);
        self.news.extend(cancelled.map(|(effect, _)| Effect { outcome: Outcome::Cancelled, ..effect }));
    }
}
