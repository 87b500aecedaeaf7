//! Sliding-window repair: a lost packet is rebuilt from symbols sent after it, with no round trip.
//!
//! A *source* is the frames of one packet. A *symbol* is a weighted sum, over GF(256), of the sources
//! that are not yet acked. Any `n` symbols all but surely rebuild `n` lost sources, and unlike a block
//! code nothing waits for a block to fill.

mod controller;
mod decoder;
mod encoder;
pub mod gf;

pub(crate) use controller::{Conditions, Controller, Load};
pub(crate) use decoder::Decoder;
pub(crate) use encoder::Encoder;

/// How many packets back a symbol reaches.
pub(crate) const SPAN: u64 = 63;
/// The most symbols in a packet, which bounds the work that one can cause.
pub(crate) const MAX_SYMBOLS: u8 = 8;

/// How many bytes a channel spends to hide loss. Each mode follows the measured loss, burst length and
/// round trip, and spends nothing on a clean link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repair {
    /// None: a lost message is sent again, if its class does that.
    Off,
    /// About 50 bytes a packet. Small messages are rebuilt from the next packet, and the loss of a
    /// larger one is noticed sooner.
    #[default]
    Lean,
    /// Twice the bytes or more. A lost packet is rebuilt within a few milliseconds.
    Fast,
}

/// The sources in one symbol, and their weights.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    /// The packet that carries the symbol.
    pub(crate) packet: u64,
    /// Its place among that packet's symbols.
    pub(crate) index: u8,
    /// Bit `i` stands for packet `packet - 1 - i`.
    pub(crate) mask: u64,
    /// Every weight is 1, which makes the symbol a plain XOR, or a copy.
    pub(crate) plain: bool,
}

impl Recipe {
    /// The mask must not reach below packet 0.
    pub(crate) fn sources(self) -> impl Iterator<Item = u64> {
        let rest = |mask: &u64| Some(mask & (mask - 1)).filter(|rest| *rest != 0);
        let masks = std::iter::successors(Some(self.mask).filter(|mask| *mask != 0), rest);
        masks.map(move |mask| self.packet - 1 - u64::from(mask.trailing_zeros()))
    }

    /// A number from 1 to 255 that both sides derive, mixed so that symbols are independent.
    fn weight(self, source: u64) -> u8 {
        if self.plain {
            return 1;
        }
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed =
            (self.packet << 9 | u64::from(self.index) << 6 | (self.packet - source)).wrapping_mul(GOLDEN);
        (((mixed ^ mixed >> 32).wrapping_mul(GOLDEN) >> 32) % 255) as u8 + 1
    }
}

#[cfg(test)]
mod tests {
    use tickwire_wire::{Reader, Writer};

    use super::*;
    use crate::buffers::Pool;
    use crate::frame::Frame;

    /// Every second packet is a source and the others are symbols; a fifth are lost, and some are late.
    #[test]
    fn what_is_rebuilt_is_what_was_sent() {
        let (mut rng, pool) = (fastrand::Rng::with_seed(1), &mut Pool::default());
        let (mut encoder, mut decoder) = (Encoder::default(), Decoder::default());
        let (mut packets, mut arrivals) = (Vec::new(), Vec::new());
        for number in 0..4000u64 {
            let mut bytes: Vec<u8> = (0..rng.usize(1..300)).map(|_| rng.u8(1..)).collect();
            if number % 2 == 0 {
                encoder.add(number, &bytes, true, pool);
            } else {
                let mut buffer = [0; 400];
                let mut writer = Writer::new(&mut buffer);
                encoder.retain(|source| source + 40 > number, pool);
                assert!(encoder.write(&mut writer, number, 0, false));
                bytes = writer.written().to_vec();
            }
            packets.push(bytes);
            arrivals.extend((rng.u8(..5) > 0).then(|| (number + rng.u64(..4), number)));
        }
        arrivals.sort_unstable();
        let mut held = std::collections::BTreeSet::new();
        for (_, number) in arrivals {
            let bytes = &packets[number as usize];
            if number % 2 == 1 {
                let Ok(Frame::Symbol(symbol)) = Frame::read(&mut Reader::new(bytes)) else { panic!() };
                let recipe = Recipe { packet: number, index: 0, mask: symbol.mask, plain: symbol.plain };
                decoder.add_symbol(recipe, symbol.data, pool);
            } else if held.insert(number) {
                decoder.add_source(number, bytes, pool);
            }
            while let Some((number, rebuilt)) = decoder.next_rebuilt(pool) {
                let (source, padding) = rebuilt.split_at(packets[number as usize].len());
                assert!(
                    source == packets[number as usize]
                        && padding.iter().all(|byte| *byte == 0)
                        && held.insert(number)
                );
            }
        }
        assert!(held.len() >= 1998, "{}", held.len());
    }

    #[test]
    fn a_symbol_reaches_63_packets_back() {
        let outcomes = [63, 64].map(|packet| {
            let mut encoder = Encoder::default();
            encoder.add(0, b"a", true, &mut Pool::default());
            encoder.write(&mut Writer::new(&mut [0; 100]), packet, 0, false)
        });
        assert_eq!(outcomes, [true, false]);
    }

    #[test]
    fn a_late_symbol_rebuilds_a_packet_that_is_among_the_newest_128() {
        let outcomes = [127, 128].map(|newest| {
            let (mut decoder, pool) = (Decoder::default(), &mut Pool::default());
            decoder.add_source(newest, b"b", pool);
            decoder.add_symbol(Recipe { packet: 1, index: 0, mask: 1, plain: true }, b"a", pool);
            decoder.next_rebuilt(pool)
        });
        assert_eq!(outcomes, [Some((0, b"a".to_vec())), None]);
    }
}
