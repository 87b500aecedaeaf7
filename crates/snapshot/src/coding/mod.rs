//! A snapshot message as bytes. Entities become *tokens*, which depend only on this message and its
//! baselines; a range coder then spends on each what a [`Model`] says that it is worth.

mod layout;
mod message;
mod model;
mod range;
mod training;

pub(crate) use layout::{Baselines, Layout};
pub(crate) use message::{Ages, Decoder, Encoder, Entry, Header};
pub(crate) use model::Model;
pub(crate) use training::Trainer;

/// The first byte of a message that carries part of a model. No snapshot starts with it.
pub(crate) const PATCH: u8 = 0xff;
/// How many models a replica keeps. One is out of use for seconds before its place is taken.
pub(crate) const MODEL_SLOTS: u64 = 4;

/// The bit lengths of a number, from 0 to 32, and two more for the end of a message.
const SYMBOLS: usize = 35;
/// Bit lengths fall into this many classes.
const CLASSES: usize = 12;
/// In the place of the class of a field's last change, for an entity that the viewer does not hold.
const NEW: u8 = CLASSES as u8;
const CONTEXTS: usize = (CLASSES + 1) * CLASSES;

/// A model has a row of tables for ids, one for the rest of a message's frame, and one for each field.
const IDS_ROW: u8 = 0;
const FRAME_ROW: u8 = 1;
pub(crate) const FIELD_ROWS: usize = 2;

/// A symbol in its context, and plain bits after it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub(crate) row: u8,
    context: u8,
    /// `None` for plain bits alone.
    symbol: Option<u8>,
    bit_count: u8,
    bits: u32,
}

impl Token {
    const fn symbol(row: u8, context: u8, symbol: u8) -> Self {
        Self { row, context, symbol: Some(symbol), bit_count: 0, bits: 0 }
    }

    /// The symbol is the number's length, so the top bit goes without saying.
    #[inline]
    const fn number(row: u8, context: u8, number: u32) -> Self {
        let bit_count = length(number).saturating_sub(1);
        Self { row, context, symbol: Some(length(number)), bit_count, bits: number & ((1 << bit_count) - 1) }
    }

    pub(crate) const fn names_an_entity(&self) -> bool {
        self.row == IDS_ROW
    }

    const fn plain(row: u8, bits: u32, bit_count: u8) -> Self {
        Self { row, context: 0, symbol: None, bit_count, bits }
    }
}

const fn length(number: u32) -> u8 {
    (u32::BITS - number.leading_zeros()) as u8
}
