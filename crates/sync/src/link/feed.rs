//! Keeps one peer's copy of a tape up to date.
//!
//! Each message repeats all that is unacknowledged, so a loss costs one tick and not a round trip. What is too
//! long to repeat, such as the log that a latecomer lacks, goes once on a reliable channel.

use tickwire_wire::{Append, DecodeError, Reader, Time};

use super::{BACKLOG, Outbox, PLAY, Tag};
use crate::log::Tape;

/// The most that is repeated, so that a message fits one packet.
const REPEAT_LEN: u64 = 768;
const CHUNK_LEN: u64 = 16 << 10;
/// The most that is on its way by the reliable channel.
const WINDOW: u64 = 512 << 10;

/// What a message of play holds.
pub(crate) struct Piece<'a> {
    /// How much of our own tape its sender has.
    pub(crate) ack: u64,
    /// Whether its sender waits for an ack. If not, it has no bytes.
    asks: bool,
    pub(crate) offset: u64,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Piece<'a> {
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let ack = reader.varint()?;
        Ok(match reader.varint_as::<usize>("length")?.checked_sub(1) {
            Some(len) => Self { ack, asks: true, offset: reader.varint()?, bytes: reader.bytes(len)? },
            None => Self { ack, asks: false, offset: 0, bytes: &[] },
        })
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.varint(self.ack);
        out.varint(self.bytes.len() as u64 + u64::from(self.asks));
        if self.asks {
            out.varint(self.offset);
            out.extend_from_slice(self.bytes);
        }
    }
}

#[derive(Debug)]
pub(crate) struct Feed {
    tag: Tag,
    /// Whether the carrier can lose messages. If not, nothing is repeated.
    repeats: bool,
    pub(crate) acked: u64,
    /// All before this is acknowledged, or was given to the reliable channel.
    handed: u64,
    /// The end of what has been sent in any way.
    sent: u64,
    sent_at: Option<Time>,
    /// The bytes that have come since our last ack.
    unanswered: u64,
    pub(crate) has_news: bool,
    is_heard: bool,
}

impl Feed {
    /// Its first message goes at once, and is repeated until the peer is heard.
    pub(crate) const fn new(tag: Tag, repeats: bool, start: u64) -> Self {
        Self {
            tag,
            repeats,
            acked: start,
            handed: start,
            sent: start,
            sent_at: None,
            unanswered: 0,
            has_news: true,
            is_heard: false,
        }
    }

    #[inline]
    pub(crate) fn receive(&mut self, piece: &Piece<'_>) -> Result<(), DecodeError> {
        if piece.ack > self.sent {
            return Err(DecodeError::Invalid("ack"));
        }
        self.acked = self.acked.max(piece.ack);
        self.handed = self.handed.max(self.acked);
        self.unanswered += piece.bytes.len() as u64 + u64::from(piece.asks);
        self.is_heard = true;
        Ok(())
    }

    /// Whether the peer is known to have the tape up to here.
    pub(crate) const fn has_reached(&self, end: u64) -> bool {
        self.acked >= end
    }

    /// Sends the tape up to `end`, with our `ack` and whatever `trailer` appends, if anything is due.
    #[inline]
    pub(crate) fn send<P: Copy>(
        &mut self,
        (now, hertz): (Time, f64),
        (tape, end): (&Tape, u64),
        ack: u64,
        (outbox, to): (&mut Outbox<P>, P),
        trailer: impl FnOnce(&mut Vec<u8>),
    ) {
        let most = if self.repeats { REPEAT_LEN } else { 0 };
        while end.saturating_sub(self.handed) > most && self.handed - self.acked < WINDOW {
            let range = self.handed..end.min(self.handed + CHUNK_LEN);
            let piece = Piece { ack, asks: true, offset: range.start, bytes: tape.slice(range.clone()) };
            outbox.push(to, BACKLOG, self.tag, |out| piece.write(out));
            (self.handed, self.sent, self.unanswered) = (range.end, self.sent.max(range.end), 0);
        }
        let end = if end.saturating_sub(self.handed) > most { self.handed } else { end.max(self.handed) };
        // A little over a tick, so that a repeat does not run just ahead of the next tick's message.
        let repeat_us = (1.25e6 / hertz).clamp(5_000.0, 50_000.0) as u64;
        let is_stale = self.sent_at.is_none_or(|at| now.micros_since(at) >= repeat_us);
        let asks = end > self.acked;
        let is_due = match self.repeats {
            true => is_stale && (asks || self.unanswered > 0 || !self.is_heard),
            false => self.unanswered >= CHUNK_LEN,
        };
        if self.has_news || end > self.sent || is_due {
            let piece = Piece { ack, asks, offset: self.handed, bytes: tape.slice(self.handed..end) };
            outbox.push(to, PLAY, self.tag, |out| {
                piece.write(out);
                trailer(out);
            });
            (self.sent, self.sent_at, self.unanswered, self.has_news) =
                (self.sent.max(end), Some(now), 0, false);
        }
    }
}
