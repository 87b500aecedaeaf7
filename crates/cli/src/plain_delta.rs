//! What a careful programmer would write by hand, as the yardstick for snapshots.

use tickwire::snapshot::recording::Recording;
use tickwire::wire::{Append, Tick, zigzag};

/// Lists of the ids that were added and removed since `base`, a bit for each other entity that has
/// changed, and for each of those a mask of fields and their differences as varints.
pub(crate) fn encode(recording: &Recording, base: Tick, tick: Tick, out: &mut Vec<u8>) {
    let (mut old, new) = (recording.at(base).peekable(), recording.at(tick));
    let (mut kept, mut added, mut removed) = (Vec::with_capacity(new.len()), Vec::new(), Vec::new());
    for (id, values) in new {
        removed.extend(std::iter::from_fn(|| old.next_if(|(gone, _)| *gone < id)));
        match old.next_if(|(same, _)| *same == id) {
            Some((_, before)) => kept.push((before != values).then_some((before, values))),
            None => added.push((id, values)),
        }
    }
    removed.extend(old);
    out.varint((added.len() << 1 | usize::from(!removed.is_empty())) as u64);
    for (id, values) in added {
        out.varint(id.0.into());
        append_differences(values.iter().copied(), out);
    }
    if !removed.is_empty() {
        out.varint(removed.len() as u64);
        removed.iter().for_each(|(id, _)| out.varint(id.0.into()));
    }
    append_mask(kept.iter().map(Option::is_some), out);
    for (old, new) in kept.into_iter().flatten() {
        append_differences(old.iter().zip(new).map(|(old, new)| new.wrapping_sub(*old)), out);
    }
}

fn append_differences(differences: impl ExactSizeIterator<Item = i32> + Clone, out: &mut Vec<u8>) {
    append_mask(differences.clone().map(|difference| difference != 0), out);
    differences
        .filter(|difference| *difference != 0)
        .for_each(|difference| out.varint(zigzag(difference).into()));
}

fn append_mask(bits: impl ExactSizeIterator<Item = bool>, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + bits.len().div_ceil(8), 0);
    bits.enumerate().for_each(|(place, bit)| out[start + place / 8] |= u8::from(bit) << (place % 8));
}
