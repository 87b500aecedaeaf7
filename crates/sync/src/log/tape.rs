//! A run of records that only grows. Each is encoded once, and sent to anyone as a range of bytes.

use std::ops::Range;

use tickwire_wire::{Append, DecodeError, Reader};

use crate::Refusal;

/// What a tape keeps of what it could forget, so that forgetting is rare.
const SLACK: u64 = 4096;

#[derive(Clone, Debug, Default)]
pub(crate) struct Tape {
    /// The offset of the first byte that it holds.
    start: u64,
    bytes: Vec<u8>,
}

pub(crate) struct Record<'a> {
    /// The ticks since the record before. In the log it is always 1.
    pub(crate) advance: u64,
    pub(crate) body: &'a [u8],
    /// The offset of the next record.
    pub(crate) end: u64,
}

impl Tape {
    pub(crate) const fn at(start: u64) -> Self {
        Self { start, bytes: Vec::new() }
    }

    #[inline]
    pub(crate) fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    #[inline]
    pub(crate) fn slice(&self, range: Range<u64>) -> &[u8] {
        &self.bytes[(range.start - self.start) as usize..(range.end - self.start) as usize]
    }

    #[inline]
    pub(crate) fn push(&mut self, advance: u64, body: &[u8]) {
        self.bytes.varint((body.len() as u64) << 1 | u64::from(advance != 1));
        if advance != 1 {
            self.bytes.varint(advance);
        }
        self.bytes.extend_from_slice(body);
    }

    /// Takes what is new in a piece. One that lies past a gap is dropped, since it will be repeated.
    #[inline]
    pub(crate) fn receive(&mut self, offset: u64, piece: &[u8]) {
        let known = self.end().checked_sub(offset).and_then(|known| usize::try_from(known).ok());
        self.bytes.extend_from_slice(known.and_then(|known| piece.get(known..)).unwrap_or_default());
    }

    /// The record at an offset, if all of it has come.
    #[inline]
    pub(crate) fn record(&self, offset: u64, max_len: usize) -> Result<Option<Record<'_>>, Refusal> {
        let mut reader = Reader::new(self.slice(offset..self.end()));
        let head = reader
            .varint()
            .and_then(|head| Ok((head >> 1, if head & 1 == 1 { reader.varint()? } else { 1 })));
        match head {
            Ok((len, _)) if len > max_len as u64 => Err(Refusal::TooLarge(len)),
            Ok((len, advance)) => Ok(reader.bytes(len as usize).ok().map(|body| Record {
                advance,
                body,
                end: self.end() - reader.remaining().len() as u64,
            })),
            Err(DecodeError::Truncated) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn truncate(&mut self, end: u64) {
        self.bytes.truncate((end - self.start) as usize);
    }

    #[inline]
    pub(crate) fn forget_before(&mut self, offset: u64) {
        if offset > self.start + SLACK {
            self.bytes.drain(..(offset - self.start) as usize);
            self.start = offset;
        }
    }
}
