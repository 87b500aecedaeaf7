use std::collections::VecDeque;

use tickwire_wire::Writer;

use super::{Recipe, SPAN, gf};
use crate::buffers::Pool;
use crate::frame::Symbol;

#[derive(Debug)]
struct Source {
    number: u64,
    frames: Vec<u8>,
    /// It may be part of a symbol that rides on another packet.
    small: bool,
    /// Some symbol has it already.
    covered: bool,
}

/// The sources that the peer may still lack.
#[derive(Debug, Default)]
pub(crate) struct Encoder {
    sources: VecDeque<Source>,
}

impl Encoder {
    pub(crate) fn len(&self) -> usize {
        self.sources.len()
    }

    pub(crate) fn add(&mut self, number: u64, frames: &[u8], small: bool, pool: &mut Pool) {
        while let Some(old) = self.sources.pop_front_if(|oldest| oldest.number + SPAN <= number) {
            pool.recycle(old.frames);
        }
        self.sources.push_back(Source { number, frames: pool.copy_of(frames), small, covered: false });
    }

    pub(crate) fn retain(&mut self, is_wanted: impl Fn(u64) -> bool, pool: &mut Pool) {
        self.sources.retain_mut(|source| {
            let wanted = is_wanted(source.number);
            if !wanted {
                pool.recycle(std::mem::take(&mut source.frames));
            }
            wanted
        });
    }

    /// Writes a symbol into packet `packet`, unless there is nothing to cover or no room.
    pub(crate) fn write(
        &mut self,
        writer: &mut Writer<'_>,
        packet: u64,
        index: u8,
        small_only: bool,
    ) -> bool {
        let is_in = |source: &Source| packet - source.number <= SPAN && (source.small || !small_only);
        // Only the first symbol of its sources can be plain: a second would say nothing new.
        let (mut recipe, mut len) = (Recipe { packet, index, mask: 0, plain: true }, 0);
        for source in self.sources.iter().filter(|source| is_in(source)) {
            recipe.mask |= 1 << (packet - 1 - source.number);
            recipe.plain &= !source.covered;
            len = len.max(source.frames.len());
        }
        let Some(sum) = Symbol::reserve(writer, &recipe, len) else { return false };
        for source in self.sources.iter_mut().filter(|source| is_in(source)) {
            gf::add_scaled(sum, &source.frames, recipe.weight(source.number));
            source.covered = true;
        }
        true
    }

    pub(crate) fn shrink(&mut self) {
        self.sources.shrink_to_fit();
    }
}
