//! Reads the frame of one message.

use tickwire_wire::{Audience, DecodeError, EntityId, Tick};

use super::frame::*;
use super::range::RangeDecoder;
use super::{FRAME_ROW, IDS_ROW, MODEL_SLOTS, Model};
use crate::coverage::Span;

fn whole(coder: &mut RangeDecoder<'_>) -> Result<Tick, DecodeError> {
    Ok(Tick(u64::from(coder.bits(31)?) | u64::from(coder.bits(31)?) << 31))
}

/// What comes next in a message.
pub(crate) enum Next {
    /// The caller must then read its values.
    Entry(EntityId, Entry),
    /// The end, with the ids that the message spoke of.
    End(Span),
}

pub(crate) struct Decoder<'a> {
    pub(crate) coder: RangeDecoder<'a>,
    /// Its tick, stamp and model at first, and the rest after [`open`](Self::open).
    pub(crate) header: Header,
    cursor: Cursor,
}

impl<'a> Decoder<'a> {
    /// Reads what needs no model. A short tick is taken for the last that is at most `latest`.
    pub(crate) fn new(bytes: &'a [u8], latest: Tick, short_tick_bits: u8) -> Result<Self, DecodeError> {
        let (mut coder, mut is_short) = (RangeDecoder::new(bytes), false);
        let bits = coder.take(|place| {
            is_short = place < SHORT_STAMP.1;
            if is_short { (SHORT_STAMP, short_tick_bits) } else { (WHOLE_STAMP, 32) }
        })?;
        let (tick, stamp) = if is_short {
            let lowest = latest.back((1 << short_tick_bits) - 1).0;
            (
                Tick(lowest + u64::from(bits).wrapping_sub(lowest) % (1 << short_tick_bits)),
                Stamp::Short(short_tick_bits),
            )
        } else {
            (whole(&mut coder)?, Stamp::Whole { era: bits })
        };
        let model_slot = coder.bits(MODEL_SLOTS.ilog2() as u8)?.into();
        let header = Header {
            tick,
            stamp,
            model_slot,
            first: EntityId(0),
            has_hash: false,
            is_partial: false,
            quiet: 0,
        };
        Ok(Self { coder, header, cursor: Cursor::default() })
    }

    pub(crate) fn open(&mut self, model: &Model) -> Result<(), DecodeError> {
        let (row, header) = (model.row(FRAME_ROW), &mut self.header);
        let flags = self.coder.symbol(row.table(context::FLAGS))?;
        let mut number =
            |flag, context| if flags & flag == 0 { Ok(0) } else { self.coder.number(row.table(context)) };
        header.first = EntityId(number(HAS_FIRST_ID, context::FIRST_ID)?);
        header.quiet = number(HAS_QUIET, context::QUIET)?;
        (header.has_hash, header.is_partial) = (flags & HAS_HASH != 0, flags & IS_PARTIAL != 0);
        self.cursor = Cursor::at(header.first);
        if flags < 2 * HAS_QUIET { Ok(()) } else { Err(DecodeError::Invalid("flags")) }
    }

    pub(crate) fn next(&mut self, model: &Model, kinds: usize) -> Result<Next, DecodeError> {
        let gap = match self.coder.number_or_symbol(model.row(IDS_ROW).table(self.cursor.id_context()))? {
            Ok(gap) => gap,
            Err(end) => return self.span(end).map(Next::End),
        };
        let id = u32::try_from(self.cursor.next_id + u64::from(gap))
            .ok()
            .filter(|_| self.cursor.entries < MAX_ENTRIES);
        let (id, entry) = (EntityId(id.ok_or(DecodeError::Invalid("entity id"))?), self.form(model, kinds)?);
        self.cursor.pass(id, &entry);
        Ok(Next::Entry(id, entry))
    }

    fn form(&mut self, model: &Model, kinds: usize) -> Result<Entry, DecodeError> {
        let (row, coder) = (model.row(FRAME_ROW), &mut self.coder);
        let form = coder.symbol(row.table(self.cursor.form_context()))?;
        let mut age = |context| match coder.symbol(row.table(context))? {
            age @ ..LONG_AGE => Ok(age.into()),
            _ => coder.bits(LONG_AGE_BITS),
        };
        Ok(match form {
            SAME_AGES => Entry::Delta(self.cursor.ages),
            NEW_AGES => Entry::Delta(Ages { newer: age(context::AGE)?, gap: age(context::GAP)? }),
            REMOVED => Entry::Removed,
            DEFERRED => Entry::Deferred,
            FULL.. => {
                let audience =
                    *Audience::ALL.get(usize::from(form - FULL)).ok_or(DecodeError::Invalid("form"))?;
                let kind = if kinds > 1 { coder.number(row.table(context::KIND))? as usize } else { 0 };
                let born = match coder.number_or_symbol(row.table(context::LIFE))? {
                    Ok(life) => self.header.tick.back(life.into()),
                    Err(SAME_BIRTH) => self.cursor.born,
                    Err(_) => whole(coder)?,
                };
                let kind = (kind < kinds).then_some(kind as u8).ok_or(DecodeError::Invalid("kind"))?;
                Entry::Full(Face { born, kind, audience })
            }
        })
    }

    fn span(&mut self, end: u8) -> Result<Span, DecodeError> {
        let (first, stop) =
            (self.header.first, if end == END_AT { self.coder.bits(32)?.into() } else { 1 << 32 });
        match stop < self.cursor.next_id.max(u64::from(first.0) + 1) {
            true => Err(DecodeError::Invalid("end of message")),
            false => Ok(Span { first, last: EntityId((stop - 1) as u32) }),
        }
    }

    /// Returns the hash, if there is one.
    pub(crate) fn finish(mut self) -> Result<Option<u32>, DecodeError> {
        let hash = self.header.has_hash.then(|| self.coder.bits(HASH_BITS)).transpose()?;
        if self.coder.unread() > 1 { Err(DecodeError::Invalid("end of message")) } else { Ok(hash) }
    }
}
