//! The frame of a snapshot message: its tick, its model, its entries in order of id, and where it ends.

use tickwire_wire::{Audience, EntityId, Tick};

use super::CONTEXTS;

/// The first byte of a message that carries part of a model. No snapshot starts with it.
pub(crate) const PATCH: u8 = 0xff;
/// A snapshot's first token, as a start and a width. The parts after these are a patch's.
pub(super) const SHORT_STAMP: (u16, u16) = (0, (PATCH as u16 - 1) << 7);
pub(super) const WHOLE_STAMP: (u16, u16) = (SHORT_STAMP.1, 1 << 7);

pub(crate) const HASH_BITS: u8 = 24;
/// A well-predicted entity takes under a bit, so the bytes alone do not bound a reader's work.
pub(super) const MAX_ENTRIES: usize = 4096;

/// The contexts of the frame's row.
pub(super) mod context {
    pub(crate) const FLAGS: u8 = 0;
    pub(crate) const FIRST_ID: u8 = 1;
    pub(crate) const QUIET: u8 = 2;
    pub(crate) const AGE: u8 = 3;
    pub(crate) const GAP: u8 = 4;
    pub(crate) const KIND: u8 = 5;
    pub(crate) const LIFE: u8 = 6;
    /// That of the first entry's form. The next four are for one after each sort of entry.
    pub(crate) const FORM: u8 = 7;
}

// The bits of the flags.
pub(super) const HAS_HASH: u8 = 1;
pub(super) const IS_PARTIAL: u8 = 2;
pub(super) const HAS_FIRST_ID: u8 = 4;
pub(super) const HAS_QUIET: u8 = 8;

// The symbols of a form. Each audience has a `FULL` of its own.
pub(super) const SAME_AGES: u8 = 0;
pub(super) const NEW_AGES: u8 = 1;
pub(super) const REMOVED: u8 = 2;
pub(super) const DEFERRED: u8 = 3;
pub(super) const FULL: u8 = 4;

/// Ages up to this are their own symbols. From it on, plain bits follow.
pub(super) const LONG_AGE: u8 = 33;
pub(super) const LONG_AGE_BITS: u8 = 11;
// In the place of the ticks since a birth: it is no 32-bit number, or is that of the last new entity.
pub(super) const LONG_LIFE: u8 = 33;
pub(super) const SAME_BIRTH: u8 = 34;
// In the place of an id.
pub(super) const END: u8 = 33;
pub(super) const END_AT: u8 = 34;

/// Which ticks the baselines are from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ages {
    /// How far back the newer one is.
    pub(crate) newer: u32,
    /// How much further the older is, or 0 if there is none.
    pub(crate) gap: u32,
}

impl Ages {
    pub(crate) fn ticks(self, now: Tick) -> [Tick; 2] {
        [self.newer, self.newer + self.gap].map(|age| now.back(age.into()))
    }
}

/// An entity as one viewer sees it. States can be predicted from each other only while this stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Face {
    pub(crate) born: Tick,
    pub(crate) kind: u8,
    pub(crate) audience: Audience,
}

/// What a message says of one entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Removed,
    /// It may have changed, and a later message will say how.
    Deferred,
    Full(Face),
    Delta(Ages),
}

/// How a message says when it is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stamp {
    /// By this many low bits of its tick.
    Short(u8),
    /// For a viewer that may have no recent tick to go by. An *era* runs from one fresh start to the next.
    Whole { era: u32 },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub(crate) tick: Tick,
    pub(crate) stamp: Stamp,
    pub(crate) model_slot: u64,
    pub(crate) first: EntityId,
    pub(crate) has_hash: bool,
    /// It vouches only for the entities that it lists.
    pub(crate) is_partial: bool,
    /// For how many ticks before its own the same held.
    pub(crate) quiet: u32,
}

/// Where a message has got to.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    /// The lowest id that the next entry can have.
    pub(super) next_id: u64,
    pub(super) entries: usize,
    pub(super) ages: Ages,
    pub(super) born: Tick,
    /// The sort of the last entry, from 1.
    sort: u8,
}

impl Cursor {
    pub(super) fn at(first: EntityId) -> Self {
        Self { next_id: first.0.into(), ..Self::default() }
    }

    /// In a small world this learns which id follows which.
    pub(super) const fn id_context(&self) -> u8 {
        (self.next_id % CONTEXTS as u64) as u8
    }

    pub(super) const fn form_context(&self) -> u8 {
        context::FORM + self.sort
    }

    #[inline]
    pub(super) fn pass(&mut self, id: EntityId, entry: &Entry) {
        (self.next_id, self.entries) = (u64::from(id.0) + 1, self.entries + 1);
        match *entry {
            Entry::Delta(ages) => (self.sort, self.ages) = (1, ages),
            Entry::Full(face) => (self.sort, self.born) = (2, face.born),
            Entry::Removed => self.sort = 3,
            Entry::Deferred => self.sort = 4,
        }
    }
}
