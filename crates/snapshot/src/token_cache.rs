//! This tick's entities as tokens. Viewers that hold the same of one share the work, and only the coder's
//! last pass is done for each.

use std::ops::Range;
use std::sync::Arc;

use tickwire_wire::Audience;

use crate::coding::{Baselines, Entry, Model, Token, cost_of};
use crate::selection::Source;
use crate::track::Track;

/// Past this many it starts again, which bounds its memory.
const MAX_TOKENS: usize = 1 << 21;

/// An entity's values, ready for the coder.
#[derive(Clone, Debug, Default)]
pub(crate) struct Coded {
    tokens: Range<u32>,
    pub(crate) cost: u32,
}

#[derive(Debug)]
struct Item {
    slot: u32,
    /// All that the tokens depend on. A model is known by its address, since new ones come only with a commit.
    likeness: (Entry, Audience, usize),
    coded: Coded,
    /// The item before this for the same entity.
    earlier: Option<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct TokenCache {
    /// For each slot of the world, its last item.
    last: Vec<Option<u32>>,
    items: Vec<Item>,
    tokens: Vec<Token>,
    /// The item after the last that was found.
    next: usize,
}

impl TokenCache {
    pub(crate) fn clear(&mut self) {
        self.items.drain(..).for_each(|item| self.last[item.slot as usize] = None);
        self.tokens.clear();
    }

    pub(crate) fn clear_if_full(&mut self) {
        if self.tokens.len() > MAX_TOKENS {
            self.clear();
        }
    }

    #[inline]
    pub(crate) fn tokens(&self, coded: &Coded) -> &[Token] {
        &self.tokens[coded.tokens.start as usize..coded.tokens.end as usize]
    }

    /// The trainer sees each entity at most once in a tick.
    pub(crate) fn get(
        &mut self,
        track: &Track,
        entry: Entry,
        model: &Arc<Model>,
        source: &mut Source<'_>,
    ) -> Coded {
        let (world, trainer, tick) = (&*source.world, &mut *source.trainer, source.tick);
        let (Some(face), Some((entity, _))) = (track.face, world.get(track.key)) else {
            return Coded::default();
        };
        let (slot, likeness) = (track.key.slot, (entry, face.audience, Arc::as_ptr(model).addr()));
        self.last.resize(self.last.len().max(slot as usize + 1), None);
        // Viewers that hold the same of one entity mostly do of the next, whose item was made right after.
        if let Some(item) =
            self.items.get(self.next).filter(|item| item.slot == slot && item.likeness == likeness)
        {
            self.next += 1;
            return item.coded.clone();
        }
        let mut teaches = trainer.is_learning_from(model);
        for place in
            std::iter::successors(self.last[slot as usize], |later| self.items[*later as usize].earlier)
        {
            let item = &self.items[place as usize];
            if item.likeness == likeness {
                self.next = place as usize + 1;
                return item.coded.clone();
            }
            teaches &= item.likeness.2 != likeness.2;
        }

        let row_at =
            |tick| entity.history.row_at(tick).expect("a baseline is within its life and the horizon");
        let baselines = if let Entry::Delta(ages) = entry {
            Some(Baselines::new(ages.ticks(tick).map(row_at), ages))
        } else {
            None
        };
        let (layout, start) = (&world.description.layouts[usize::from(face.kind)], self.tokens.len());
        layout.tokens(entity.row(), baselines.as_ref(), face.audience, model, &mut self.tokens);
        if teaches {
            trainer.study(layout, entity.row(), baselines.as_ref(), &self.tokens[start..]);
        }
        let coded =
            Coded { tokens: start as u32..self.tokens.len() as u32, cost: cost_of(&self.tokens[start..]) };
        let earlier = self.last[slot as usize].replace(self.items.len() as u32);
        self.items.push(Item { slot, likeness, coded: coded.clone(), earlier });
        coded
    }
}
