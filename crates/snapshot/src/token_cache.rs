//! This tick's entities as tokens. Viewers that hold the same of one share the work, and only the coder's
//! last pass is done for each.

use std::ops::Range;
use std::sync::Arc;

use tickwire_wire::Audience;

use crate::coding::{Ages, Baselines, Model, Token, cost_of};
use crate::selection::Source;
use crate::track::Track;

/// Past this many it starts again, which bounds its memory.
const MAX_TOKENS: usize = 1 << 21;
/// The place of no item.
const NONE: u32 = u32::MAX;

/// An entity's values, ready for the coder.
#[derive(Clone, Debug, Default)]
pub(crate) struct Coded {
    tokens: Range<u32>,
    pub(crate) cost: u32,
}

/// All that an entity's tokens depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Likeness {
    slot: u32,
    /// The default for an entity that is sent whole.
    ages: Ages,
    audience: Audience,
    /// A model is known by its address, since new ones come only with a commit.
    model: usize,
}

#[derive(Debug, Default)]
pub(crate) struct TokenCache {
    items: Vec<(Likeness, Coded)>,
    tokens: Vec<Token>,
    /// The place of the last item with each hash. One that is pushed out is only made again.
    places: Vec<u32>,
    /// The item after the last that was found.
    next: usize,
    /// By slot: whether the trainer has seen the entity in this tick.
    has_taught: Vec<bool>,
}

impl TokenCache {
    /// Leaves room for about as many as it had.
    pub(crate) fn clear(&mut self) {
        self.places.clear();
        self.places.resize((4 * self.items.len()).next_power_of_two(), NONE);
        self.items.drain(..).for_each(|(likeness, _)| self.has_taught[likeness.slot as usize] = false);
        self.tokens.clear();
    }

    /// Between rounds, makes room for more.
    pub(crate) fn make_room(&mut self) {
        if self.tokens.len() > MAX_TOKENS {
            self.clear();
        } else if self.items.len() > self.places.len() / 2 {
            self.places.clear();
            self.places.resize((8 * self.items.len()).next_power_of_two(), NONE);
            for place in 0..self.items.len() {
                let hash = self.hash(self.items[place].0);
                self.places[hash] = place as u32;
            }
        }
    }

    #[inline]
    pub(crate) fn tokens(&self, coded: &Coded) -> &[Token] {
        &self.tokens[coded.tokens.start as usize..coded.tokens.end as usize]
    }

    /// The entity must be alive.
    #[inline(always)]
    pub(crate) fn get(
        &mut self,
        track: &Track,
        (ages, audience): (Ages, Audience),
        model: &Arc<Model>,
        source: &mut Source<'_>,
    ) -> Coded {
        let likeness = Likeness { slot: track.key.slot, ages, audience, model: Arc::as_ptr(model).addr() };
        // Viewers that hold the same of one entity mostly do of the next, whose item was made right after.
        if !self.holds(self.next, likeness) {
            self.next = self.find_or_make(track.kind, likeness, model, source);
        }
        self.next += 1;
        self.items[self.next - 1].1.clone()
    }

    #[inline]
    fn holds(&self, place: usize, likeness: Likeness) -> bool {
        self.items.get(place).is_some_and(|(held, _)| *held == likeness)
    }

    fn hash(&self, Likeness { slot, ages, audience, .. }: Likeness) -> usize {
        let word = u64::from(slot) << 32 | u64::from(ages.newer << 16 | ages.gap << 2 | audience as u32);
        (word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (self.places.len() - 1)
    }

    fn find_or_make(
        &mut self,
        kind: u8,
        likeness: Likeness,
        model: &Arc<Model>,
        source: &mut Source<'_>,
    ) -> usize {
        let hash = self.hash(likeness);
        if self.holds(self.places[hash] as usize, likeness) {
            return self.places[hash] as usize;
        }
        let (world, Likeness { slot, ages, audience, .. }) = (&*source.world, likeness);
        let row_at =
            |tick| world.row_at(slot, audience, tick).expect("a baseline is within its life and the horizon");
        let baselines = (ages.newer > 0).then(|| {
            let [newer, older] = ages.ticks(source.tick);
            Baselines::new([row_at(newer), row_at(older)], ages)
        });
        let (layout, row) = (&world.description.layouts[usize::from(kind)], &world.rows[slot as usize]);
        let start = self.tokens.len();
        layout.tokens(row, baselines.as_ref(), audience, model, &mut self.tokens);
        let tokens = &self.tokens[start..];

        self.has_taught.resize(world.rows.len(), false);
        if source.trainer.is_learning_from(model)
            && !std::mem::replace(&mut self.has_taught[slot as usize], true)
        {
            source.trainer.study(layout, row, baselines.as_ref(), tokens);
        }
        self.places[hash] = self.items.len() as u32;
        self.items.push((
            likeness,
            Coded { tokens: start as u32..self.tokens.len() as u32, cost: cost_of(tokens) },
        ));
        self.items.len() - 1
    }
}
