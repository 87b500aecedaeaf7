//! One seat's inputs for ticks that are not sealed yet.

use std::collections::VecDeque;

use tickwire_wire::{BitReader, BitWriter, DecodeError};

use super::held::Held;
use crate::Seat;

/// How far past the log an honest player stamps inputs.
pub(crate) const MAX_LEAD: u64 = 512;
/// The most ticks in a preview.
const PREVIEW_TICKS: u64 = 32;

#[derive(Clone, Debug, Default)]
pub(crate) struct Lane {
    /// Each input, with the first tick that holds it.
    changes: VecDeque<(u64, Held)>,
    /// The first tick of which it knows nothing.
    pub(crate) known: u64,
    /// For a bot at the relay, when it was last dealt to this lane's player.
    pub(crate) dealt_at: u64,
}

impl Lane {
    #[inline]
    pub(crate) fn newest(&self) -> &Held {
        self.changes.back().map_or(&Held::BLANK, |(_, held)| held)
    }

    #[inline]
    pub(crate) fn at(&self, tick: u64) -> Option<&Held> {
        self.changes.iter().rev().find(|(since, _)| *since <= tick).map(|(_, held)| held)
    }

    /// `tick` is no earlier than any before.
    #[inline]
    pub(crate) fn set(&mut self, tick: u64, held: Held) {
        match self.changes.back_mut() {
            Some((_, last)) if *last == held => {}
            Some((since, last)) if *since >= tick => *last = held,
            _ => self.changes.push_back((tick, held)),
        }
        self.known = self.known.max(tick + 1);
    }

    #[inline]
    pub(crate) fn forget_before(&mut self, tick: u64) {
        while self.changes.get(1).is_some_and(|(since, _)| *since <= tick) {
            self.changes.pop_front();
        }
    }

    /// Appends what it knows from the tick `open` on. A preview stands alone and needs no ack: it only
    /// betters a guess, and the log will bring whatever is lost.
    pub(crate) fn write_preview(&self, seat: Seat, open: u64, bits: &mut BitWriter<'_>) {
        bits.bits(seat.0.into(), 8);
        let first = open.clamp(self.known.saturating_sub(PREVIEW_TICKS), self.known);
        bits.bits(first as u16 as u32, 16);
        bits.varint((self.known - first) as u32);
        let mut old = &Held::BLANK;
        for new in (first..self.known).map(|tick| self.at(tick).unwrap_or(&Held::BLANK)) {
            bits.bit(new != old);
            if new != old {
                new.write_change(old, bits);
            }
            old = new;
        }
    }

    /// Takes what is new and near the tick `open`, from a preview whose seat has been read.
    pub(crate) fn read_preview(&mut self, open: u64, bits: &mut BitReader<'_>) -> Result<(), DecodeError> {
        let lead = (bits.bits(16)? as u16).wrapping_sub(open as u16) as i16;
        let (mut held, count) = (Held::BLANK, u64::from(bits.varint()?));
        if count > PREVIEW_TICKS {
            return Err(DecodeError::Invalid("preview"));
        }
        for place in 0..count as i64 {
            if bits.bit()? {
                held.read_change(bits)?;
            }
            let lead = u64::try_from(i64::from(lead) + place).unwrap_or(MAX_LEAD);
            if lead < MAX_LEAD && open + lead >= self.known {
                self.set(open + lead, held);
            }
        }
        Ok(())
    }
}
