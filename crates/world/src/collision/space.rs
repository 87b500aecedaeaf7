//! Many shapes, each on layers, and questions about them.

use tickwire_exact::{Fixed, Vec2};
use tickwire_wire::{DecodeError, EntityId, Wire};

#[cfg(feature = "physics")]
pub(crate) use super::tree::NEAR;
use super::tree::Tree;
use super::{Convex, Hit, Slid};
use crate::saving::{clone_in_place, saved_as};

pub(crate) const MAX_KEYS: usize = 1 << 18;

/// The game's name for a shape. It is an index, so keep keys dense.
pub trait Key: Copy + Ord + Wire {
    /// Keys that are in use together have different ones.
    fn index(self) -> usize;
}

impl Key for u32 {
    fn index(self) -> usize {
        self as usize
    }
}

impl Key for EntityId {
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// A shape was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the key of a shape must be under {MAX_KEYS}")]
#[non_exhaustive]
pub struct KeyTooLarge;

/// Which shapes a question is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filter<K> {
    mask: u32,
    except: Option<K>,
}

impl<K> Filter<K> {
    /// All that are on some layer.
    pub const ALL: Self = Self::layers(u32::MAX);

    /// Those on any of these layers, which are bits.
    pub const fn layers(mask: u32) -> Self {
        Self { mask, except: None }
    }

    /// But not this one: whoever asks, as a rule.
    #[must_use]
    pub fn except(self, key: K) -> Self {
        Self { except: Some(key), ..self }
    }
}

#[derive(Wire, Clone, Copy, Debug, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Entry<K> {
    key: K,
    layers: u32,
    shape: Convex,
}

/// Shapes in a tree of boxes. No answer depends on the order in which they came: of two that are hit at once, the lower key is given.
#[derive(Debug)]
pub struct Space<K = u32> {
    entries: Vec<Option<Entry<K>>>,
    pub(crate) tree: Tree,
}

clone_in_place!([K: Key] Space<K>: entries, tree);
saved_as!([K: Key] Space<K>: ; lists entries: Option<Entry<K>>, MAX_KEYS);

impl<K> Default for Space<K> {
    fn default() -> Self {
        Self { entries: Vec::new(), tree: Tree::default() }
    }
}

impl<K: Key> Space<K> {
    fn restored(entries: Vec<Option<Entry<K>>>) -> Result<Self, DecodeError> {
        let mut space = Self::default();
        for entry in entries.iter().flatten() {
            space
                .set(entry.key, entry.shape, entry.layers)
                .map_err(|_| DecodeError::Invalid("key of a shape"))?;
        }
        if space.entries == entries { Ok(space) } else { Err(DecodeError::Invalid("key of a shape")) }
    }

    /// Adds a shape, or moves or changes it.
    pub fn set(&mut self, key: K, shape: impl Into<Convex>, layers: u32) -> Result<(), KeyTooLarge> {
        (key.index() < MAX_KEYS).then(|| _ = self.put(key, shape.into(), layers)).ok_or(KeyTooLarge)
    }

    /// Says whether it may have new neighbours.
    #[inline]
    pub(crate) fn put(&mut self, key: K, shape: Convex, layers: u32) -> bool {
        if self.entries.len() <= key.index() {
            self.entries.resize(key.index() + 1, None);
        }
        self.entries[key.index()] = Some(Entry { key, layers, shape });
        self.tree.set(key.index(), shape.bounds())
    }

    /// Gives the shape that had this key.
    pub fn remove(&mut self, key: K) -> Option<Convex> {
        let entry = self.entries.get_mut(key.index())?.take_if(|entry| entry.key == key)?;
        self.tree.remove(key.index());
        while self.entries.pop_if(|last| last.is_none()).is_some() {}
        Some(entry.shape)
    }

    /// The shape that has this key.
    #[inline]
    pub fn get(&self, key: K) -> Option<&Convex> {
        self.entries.get(key.index())?.as_ref().filter(|entry| entry.key == key).map(|entry| &entry.shape)
    }

    fn admitted(&self, index: usize, filter: Filter<K>) -> Option<&Entry<K>> {
        self.entries[index]
            .as_ref()
            .filter(|entry| entry.layers & filter.mask != 0 && Some(entry.key) != filter.except)
    }

    /// Fills `found` with the keys of those that a shape or a point overlaps, in order.
    pub fn overlaps(&self, shape: impl Into<Convex>, filter: Filter<K>, found: &mut Vec<K>) {
        let shape = shape.into();
        found.clear();
        self.tree.overlapping(&shape.bounds(), |index| {
            found.extend(
                self.admitted(index, filter)
                    .filter(|entry| entry.shape.overlaps(&shape))
                    .map(|entry| entry.key),
            );
        });
        found.sort_unstable();
    }

    /// The first that a ray meets, which is as long as `way`.
    pub fn cast(&self, from: Vec2, way: Vec2, filter: Filter<K>) -> Option<(K, Hit)> {
        self.sweep(from, way, filter)
    }

    /// The first that a shape touches as it moves by `way`.
    pub fn sweep(&self, shape: impl Into<Convex>, way: Vec2, filter: Filter<K>) -> Option<(K, Hit)> {
        let (shape, mut first) = (shape.into(), None::<(K, Hit)>);
        self.tree.along(&shape.bounds(), way, |index| {
            let hit = self
                .admitted(index, filter)
                .and_then(|entry| Some((entry.key, entry.shape.hit_by(&shape, way)?)));
            first = first.into_iter().chain(hit).min_by_key(|(key, hit)| (hit.share, *key));
            first.map_or(Fixed::ONE, |(_, hit)| hit.share)
        });
        first
    }

    /// How far a shape gets that moves by `way`, and goes along whatever it meets. However fast, it passes through nothing.
    pub fn slide(&self, shape: impl Into<Convex>, way: Vec2, filter: Filter<K>) -> Slid {
        let shape = shape.into();
        Slid::along(way, |gone, way| Some(self.sweep(shape.moved(gone), way, filter)?.1))
    }
}
