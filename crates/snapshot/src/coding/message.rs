//! The frame of a snapshot message: its tick, its model, its entries in order of id, and where it ends.

use tickwire_wire::{DecodeError, EntityId, Tick};

use super::model::{TABLE_BITS, Table};
use super::range::{RangeDecoder, RangeEncoder};
use super::{Baselines, CONTEXTS, FRAME_ROW, IDS_ROW, Layout, MODEL_SLOTS, Model, PATCH, Token};
use crate::coverage::Span;

/// A well-predicted entity takes under a bit, so the bytes alone do not bound a reader's work.
const MAX_ENTRIES: usize = 4096;
/// The most that ending a message takes.
const TRAILER_LEN: usize = 6;

/// Of 256 parts, one more is a patch's.
const SHORT_TICK: (u32, u32) = (0, PATCH as u32 - 1);
const WHOLE_TICK: (u32, u32) = (PATCH as u32 - 1, 1);

// The contexts of the frame's row.
const FIRST_FORM: u8 = 0;
const LATER_FORM: u8 = 1;
const AGE: u8 = 2;
const GAP: u8 = 3;
const FIRST_ID: u8 = 4;

// The symbols of a form.
const SAME_AGES: u8 = 0;
const NEW_AGES: u8 = 1;
const FULL: u8 = 2;
const REMOVED: u8 = 3;

/// Ages up to this are their own symbols. From it on, 11 plain bits follow.
const LONG_AGE: u8 = 33;
// In the place of an id.
const END: u8 = 33;
const END_AT: u8 = 34;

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

/// What a message says of one entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Removed,
    Full,
    Delta(Ages),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub(crate) tick: Tick,
    /// Unless the viewer may have no recent tick to go by.
    pub(crate) short_tick_bits: Option<u8>,
    pub(crate) model_slot: u64,
    pub(crate) first: EntityId,
}

/// Where a message has got to.
#[derive(Clone, Copy, Default)]
struct Cursor {
    /// The lowest id that the next entry can have.
    next_id: u64,
    entries: usize,
    ages: Ages,
}

impl Cursor {
    /// In a small world this learns which id follows which.
    const fn id_context(&self) -> u8 {
        (self.next_id % CONTEXTS as u64) as u8
    }

    const fn form_context(&self) -> u8 {
        if self.entries == 0 { FIRST_FORM } else { LATER_FORM }
    }
}

pub(crate) struct Encoder<'a> {
    coder: RangeEncoder<'a>,
    layout: &'a Layout,
    model: &'a Model,
    /// All that has been written.
    tokens: &'a mut Vec<Token>,
    cursor: Cursor,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(
        bytes: &'a mut Vec<u8>,
        tokens: &'a mut Vec<Token>,
        layout: &'a Layout,
        model: &'a Model,
        header: Header,
    ) -> Self {
        let Header { tick: Tick(tick), short_tick_bits, model_slot, first } = header;
        let (mut coder, (start, width)) =
            (RangeEncoder::new(bytes), short_tick_bits.map_or(WHOLE_TICK, |_| SHORT_TICK));
        coder.put(start, width, 8);
        tokens.clear();
        let low_bits = short_tick_bits.unwrap_or(31);
        tokens.push(Token::plain(FRAME_ROW, (tick % (1 << low_bits)) as u32, low_bits));
        tokens.extend(short_tick_bits.is_none().then(|| Token::plain(FRAME_ROW, (tick >> 31) as u32, 31)));
        tokens.push(Token::plain(FRAME_ROW, model_slot as u32, MODEL_SLOTS.ilog2() as u8));
        tokens.push(Token::number(FRAME_ROW, FIRST_ID, first.0));
        let mut encoder = Self {
            coder,
            layout,
            model,
            tokens,
            cursor: Cursor { next_id: first.0.into(), ..Cursor::default() },
        };
        encoder.code_from(0);
        encoder
    }

    fn code_from(&mut self, start: usize) {
        for token in &self.tokens[start..] {
            if let Some(symbol) = token.symbol {
                let (start, width) = self.model.table(token.row, token.context).share(symbol);
                self.coder.put(start, width, TABLE_BITS);
            }
            self.coder.put(token.bits, 1, token.bit_count);
        }
    }

    /// Writes an entry, unless it is not the first and the message could then be over `limit` bytes.
    pub(crate) fn entry(
        &mut self,
        id: EntityId,
        state: Option<&[i32]>,
        past: Option<(Ages, &Baselines<'_>)>,
        limit: usize,
    ) -> bool {
        let (start, cursor) = (self.tokens.len(), self.cursor);
        self.tokens.push(Token::number(IDS_ROW, cursor.id_context(), id.0 - cursor.next_id as u32));
        let form = match (state, past) {
            (None, _) => REMOVED,
            (_, None) => FULL,
            (_, Some((ages, _))) => {
                if ages == cursor.ages {
                    SAME_AGES
                } else {
                    NEW_AGES
                }
            }
        };
        self.tokens.push(Token::symbol(FRAME_ROW, cursor.form_context(), form));
        let ages = past.filter(|_| form == NEW_AGES).map(|(ages, _)| ages);
        for (context, age) in ages.into_iter().flat_map(|ages| [(AGE, ages.newer), (GAP, ages.gap)]) {
            self.tokens.push(Token::symbol(FRAME_ROW, context, age.min(LONG_AGE.into()) as u8));
            self.tokens.extend((age >= LONG_AGE.into()).then_some(Token::plain(FRAME_ROW, age, 11)));
        }
        if let Some(values) = state {
            self.layout.tokens(values, past.map(|(_, baselines)| baselines), self.model, self.tokens);
        }
        if cursor.entries > 0 && !self.fits(start, limit) {
            self.tokens.truncate(start);
            return false;
        }
        self.code_from(start);
        self.cursor = Cursor {
            next_id: u64::from(id.0) + 1,
            entries: cursor.entries + 1,
            ages: ages.unwrap_or(cursor.ages),
        };
        true
    }

    fn fits(&self, start: usize, limit: usize) -> bool {
        let (tokens, room) =
            (&self.tokens[start..], limit.saturating_sub(self.coder.len() + TRAILER_LEN + 1));
        let exactly = || tokens.iter().map(|token| self.model.cost_in_bits(token)).sum::<f32>() / 8.0;
        self.cursor.entries < MAX_ENTRIES && (6 * tokens.len() <= room || exactly() <= room as f32)
    }

    /// `stop` is the first id that the message does not vouch for, if there is one.
    pub(crate) fn finish(mut self, stop: Option<EntityId>) {
        let start = self.tokens.len();
        self.tokens.push(Token::symbol(IDS_ROW, self.cursor.id_context(), stop.map_or(END, |_| END_AT)));
        self.tokens.extend(stop.map(|stop| Token::plain(IDS_ROW, stop.0, 32)));
        self.code_from(start);
        self.coder.finish();
    }
}

impl RangeDecoder<'_> {
    #[inline]
    pub(super) fn symbol(&mut self, table: &Table) -> Result<u8, DecodeError> {
        let mut symbol = 0;
        let find = |place| {
            symbol = table.symbol_at(place);
            table.share(symbol)
        };
        self.take(TABLE_BITS, find).map(|()| symbol)
    }

    /// The rest of a number whose length has been read.
    #[inline]
    pub(super) fn number(&mut self, length: u8) -> Result<u32, DecodeError> {
        match length {
            0 => Ok(0),
            1..=32 => Ok(1 << (length - 1) | self.bits(length - 1)?),
            _ => Err(DecodeError::Invalid("number")),
        }
    }
}

pub(crate) struct Decoder<'a> {
    coder: RangeDecoder<'a>,
    pub(crate) tick: Tick,
    pub(crate) model_slot: u64,
    span: Span,
    cursor: Cursor,
}

impl<'a> Decoder<'a> {
    /// A short tick is taken for the one nearest to `newest`.
    pub(crate) fn new(bytes: &'a [u8], newest: Tick, short_tick_bits: u8) -> Result<Self, DecodeError> {
        let (mut coder, mut is_short) = (RangeDecoder::new(bytes), false);
        coder.take(8, |place| {
            is_short = place < SHORT_TICK.1;
            if is_short { SHORT_TICK } else { (place, 1) }
        })?;
        let tick = Tick(if is_short {
            let (span, low) = (1 << short_tick_bits, u64::from(coder.bits(short_tick_bits)?));
            let lowest = newest.back(span / 2).0;
            lowest + low.wrapping_sub(lowest) % span
        } else {
            u64::from(coder.bits(31)?) | u64::from(coder.bits(31)?) << 31
        });
        let model_slot = coder.bits(MODEL_SLOTS.ilog2() as u8)?.into();
        Ok(Self { coder, tick, model_slot, span: Span::ALL, cursor: Cursor::default() })
    }

    /// Reads the rest. `entry` gets each id with its form, and unless that is a removal, must read its values.
    pub(crate) fn read<E: From<DecodeError>>(
        mut self,
        model: &Model,
        mut entry: impl FnMut(EntityId, Entry, &mut Values<'_, 'a>) -> Result<(), E>,
    ) -> Result<Span, E> {
        let length = self.coder.symbol(model.table(FRAME_ROW, FIRST_ID))?;
        self.span.first = EntityId(self.coder.number(length)?);
        self.cursor.next_id = self.span.first.0.into();
        loop {
            let gap = match self.coder.symbol(model.table(IDS_ROW, self.cursor.id_context()))? {
                end @ (END | END_AT) => return Ok(self.finish(end)?),
                length => self.coder.number(length)?,
            };
            let id = u32::try_from(self.cursor.next_id + u64::from(gap))
                .ok()
                .filter(|_| self.cursor.entries < MAX_ENTRIES);
            let (id, form) = (id.ok_or(DecodeError::Invalid("entity id"))?, self.form(model)?);
            (self.cursor.next_id, self.cursor.entries) = (u64::from(id) + 1, self.cursor.entries + 1);
            entry(EntityId(id), form, &mut Values(&mut self.coder, model))?;
        }
    }

    fn form(&mut self, model: &Model) -> Result<Entry, DecodeError> {
        let form = self.coder.symbol(model.table(FRAME_ROW, self.cursor.form_context()))?;
        let mut age = |context| match self.coder.symbol(model.table(FRAME_ROW, context))? {
            age @ ..LONG_AGE => Ok(age.into()),
            _ => self.coder.bits(11),
        };
        if form == NEW_AGES {
            self.cursor.ages = Ages { newer: age(AGE)?, gap: age(GAP)? };
        }
        match form {
            SAME_AGES | NEW_AGES => Ok(Entry::Delta(self.cursor.ages)),
            FULL => Ok(Entry::Full),
            REMOVED => Ok(Entry::Removed),
            _ => Err(DecodeError::Invalid("form")),
        }
    }

    fn finish(mut self, end: u8) -> Result<Span, DecodeError> {
        let stop = if end == END_AT { self.coder.bits(32)?.into() } else { 1 << 32 };
        if stop < self.cursor.next_id.max(u64::from(self.span.first.0) + 1) || self.coder.unread() > 1 {
            return Err(DecodeError::Invalid("end of message"));
        }
        Ok(Span { last: EntityId((stop - 1) as u32), ..self.span })
    }
}

/// The values of the entry that is being read.
pub(crate) struct Values<'d, 'a>(&'d mut RangeDecoder<'a>, &'d Model);

impl Values<'_, '_> {
    pub(crate) fn read(
        &mut self,
        layout: &Layout,
        baselines: Option<&Baselines<'_>>,
        out: &mut Vec<i32>,
    ) -> Result<(), DecodeError> {
        layout.read(baselines, self.1, self.0, out)
    }
}
