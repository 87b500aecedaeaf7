//! Writes the frame of one message around entities' tokens.

use tickwire_wire::{EntityId, Tick};

use super::frame::*;
use super::model::Row;
use super::range::{Output, RangeEncoder};
use super::{BIT, FRAME_ROW, IDS_ROW, MODEL_SLOTS, Model, Token, cost_of};

/// The most that ending a message takes, with its hash.
const TRAILER_LEN: usize = 10;

fn whole(tick: Tick) -> [Token; 2] {
    [tick.0 % (1 << 31), tick.0 >> 31].map(|half| Token::plain(FRAME_ROW, half as u32, 31))
}

pub(crate) struct Encoder<'a> {
    coder: RangeEncoder<'a>,
    /// Where in the coder's bytes the message starts.
    start: usize,
    /// The model's rows for ids, and for the rest of the frame.
    ids: &'a Row,
    row: &'a Row,
    /// The frame's tokens are added to these.
    frame: &'a mut Vec<Token>,
    tick: Tick,
    has_kinds: bool,
    cursor: Cursor,
}

impl<'a> Encoder<'a> {
    /// The message is appended to `bytes`. `has_kinds` says that the world has more than one.
    pub(crate) fn new(
        bytes: &'a mut Output,
        frame: &'a mut Vec<Token>,
        model: &'a Model,
        has_kinds: bool,
        header: Header,
    ) -> Self {
        let Header { tick, stamp, model_slot, first, has_hash, is_partial, quiet } = header;
        let (row, from) = (model.row(FRAME_ROW), frame.len());
        match stamp {
            Stamp::Short(bits) => {
                let low_bits = Token::plain(FRAME_ROW, (tick.0 % (1 << bits)) as u32, bits);
                frame.push(low_bits.within(SHORT_STAMP));
            }
            Stamp::Whole { era } => {
                frame.push(Token::plain(FRAME_ROW, era, 32).within(WHOLE_STAMP));
                frame.extend(whole(tick));
            }
        }
        let flags = [
            (has_hash, HAS_HASH),
            (is_partial, IS_PARTIAL),
            (first.0 > 0, HAS_FIRST_ID),
            (quiet > 0, HAS_QUIET),
        ];
        frame.push(Token::plain(FRAME_ROW, model_slot as u32, MODEL_SLOTS.ilog2() as u8));
        frame.push(
            row.symbol(context::FLAGS, flags.map(|(is_set, flag)| flag * u8::from(is_set)).iter().sum()),
        );
        frame.extend((first.0 > 0).then(|| row.number(context::FIRST_ID, first.0)));
        frame.extend((quiet > 0).then(|| row.number(context::QUIET, quiet)));
        let (start, mut coder) = (bytes.bytes().len(), RangeEncoder::new(bytes));
        coder.put(&frame[from..]);
        Self { coder, start, ids: model.row(IDS_ROW), row, frame, tick, has_kinds, cursor: Cursor::at(first) }
    }

    /// Writes an entry and its values, which cost `cost`, unless it is not the first and the message could
    /// then be over `limit` bytes.
    #[inline]
    pub(crate) fn entry(
        &mut self,
        id: EntityId,
        entry: &Entry,
        (values, cost): (&[Token], u32),
        limit: usize,
    ) -> bool {
        let (from, Cursor { next_id, entries, .. }) = (self.frame.len(), self.cursor);
        self.frame.push(self.ids.number(self.cursor.id_context(), id.0 - next_id as u32));
        match entry {
            Entry::Delta(ages) if *ages == self.cursor.ages => {
                self.frame.push(self.row.symbol(self.cursor.form_context(), SAME_AGES));
            }
            _ => self.form(entry),
        }
        let len =
            self.coder.len() - self.start + (cost + cost_of(&self.frame[from..])).div_ceil(8 * BIT) as usize;
        if entries > 0 && (entries == MAX_ENTRIES || len + TRAILER_LEN > limit) {
            self.frame.truncate(from);
            return false;
        }
        self.coder.put(&self.frame[from..]);
        self.coder.put(values);
        self.cursor.pass(id, entry);
        true
    }

    /// Any form but the usual one.
    fn form(&mut self, entry: &Entry) {
        let (row, frame) = (self.row, &mut *self.frame);
        let form = |symbol| row.symbol(self.cursor.form_context(), symbol);
        match *entry {
            Entry::Removed => frame.push(form(REMOVED)),
            Entry::Deferred => frame.push(form(DEFERRED)),
            Entry::Delta(ages) => {
                frame.push(form(NEW_AGES));
                for (context, age) in [(context::AGE, ages.newer), (context::GAP, ages.gap)] {
                    frame.push(row.symbol(context, age.min(LONG_AGE.into()) as u8));
                    frame.extend((age >= LONG_AGE.into()).then_some(Token::plain(
                        FRAME_ROW,
                        age,
                        LONG_AGE_BITS,
                    )));
                }
            }
            Entry::Full(Face { born, kind, audience }) => {
                frame.push(form(FULL + audience as u8));
                frame.extend(self.has_kinds.then(|| row.number(context::KIND, kind.into())));
                match u32::try_from(self.tick.0.wrapping_sub(born.0)) {
                    _ if born == self.cursor.born => frame.push(row.symbol(context::LIFE, SAME_BIRTH)),
                    Ok(life) => frame.push(row.number(context::LIFE, life)),
                    Err(_) => {
                        frame.extend([row.symbol(context::LIFE, LONG_LIFE)].into_iter().chain(whole(born)))
                    }
                }
            }
        }
    }

    /// `stop` is the first id that the message does not speak of, if there is one. It has a hash if its header says so.
    pub(crate) fn finish(mut self, stop: Option<EntityId>, hash: Option<u32>) {
        let from = self.frame.len();
        self.frame.push(self.ids.symbol(self.cursor.id_context(), stop.map_or(END, |_| END_AT)));
        self.frame.extend(stop.map(|stop| Token::plain(IDS_ROW, stop.0, 32)));
        self.frame.extend(hash.map(|hash| Token::plain(FRAME_ROW, hash % (1 << HASH_BITS), HASH_BITS)));
        self.coder.put(&self.frame[from..]);
        self.coder.finish();
    }
}
