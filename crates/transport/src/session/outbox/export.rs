use std::ops::Range;
use std::time::Duration;

use tickwire_wire::{Append, DecodeError, Reader, Time};

use super::{Outbox, Piece};
use crate::session::Fate;
use crate::session::export::{DAMAGED, read_channel, read_counter, write_channel};
use crate::shared::Shared;
use crate::{ChannelOptions, PeerId, Repair};

const REPAIRS: [Repair; 3] = [Repair::Off, Repair::Lean, Repair::Fast];

const WANTS_RECEIPT: u8 = 1;
const HAS_LEFT: u8 = 2;
const IS_DONE: u8 = 4;

impl Outbox {
    pub(in crate::session) fn export(&self, out: &mut Vec<u8>) {
        write_channel(out, self.channel);
        let ChannelOptions { repair, priority, deadline, queue_bytes } = self.options;
        out.extend([repair as u8, priority as u8]);
        out.extend((Time::ZERO + deadline).as_micros().to_le_bytes());
        out.extend((queue_bytes as u64).to_le_bytes());
        out.varint(self.first);
        out.varint(self.messages.len() as u64);
        for (message, sequence) in self.messages.iter().zip(self.first..) {
            // An ordered message's receipt is still to come when it is done; any other's has been given.
            let wants_receipt = message.wants_receipt && (!message.done || self.is_ordered());
            let flags = [
                (wants_receipt, WANTS_RECEIPT),
                (sequence < self.next_unsent, HAS_LEFT),
                (message.done, IS_DONE),
            ];
            out.push(flags.into_iter().map(|(is_set, flag)| u8::from(is_set) * flag).sum());
            out.blob(&message.data);
            if !message.done {
                out.varint(message.sent.into());
                let acked = || message.acked.iter().flat_map(|acked| acked.iter());
                out.varint(acked().count() as u64);
                acked().flat_map(|range| [range.start, range.end]).for_each(|end| out.varint(end.into()));
            }
        }
    }

    pub(in crate::session) fn import(
        peer: PeerId,
        place: u8,
        max_message: usize,
        reader: &mut Reader<'_>,
        shared: &mut Shared,
    ) -> Result<Self, DecodeError> {
        let channel = read_channel(reader)?;
        let options = ChannelOptions {
            repair: *REPAIRS.get(usize::from(reader.byte()?)).ok_or(DAMAGED)?,
            priority: reader.byte()? as i8,
            deadline: Duration::from_micros(reader.uint(8)?),
            queue_bytes: reader.uint(8)?.try_into().unwrap_or(usize::MAX),
        };
        let first = read_counter(reader)?;
        let mut outbox = Self { first, next_unsent: first, ..Self::new(peer, place, channel, options) };
        for _ in 0..reader.varint()? {
            let (flags, data, sequence) = (reader.byte()?, reader.blob()?, outbox.end());
            if data.len() > max_message {
                return Err(DAMAGED);
            }
            outbox.append(data, flags & WANTS_RECEIPT != 0, shared);
            if flags & IS_DONE != 0 {
                outbox.finish(sequence, true, shared);
            } else {
                outbox.import_progress(sequence, flags & HAS_LEFT != 0, reader, shared)?;
            }
        }
        Ok(outbox)
    }

    /// Whatever had left and was not acked counts as lost.
    fn import_progress(
        &mut self,
        sequence: u64,
        has_left: bool,
        reader: &mut Reader<'_>,
        shared: &mut Shared,
    ) -> Result<(), DecodeError> {
        let message = self.messages.back_mut().expect("it has just been added");
        let (sent, len): (u32, _) = (reader.varint_as("bytes sent")?, message.data.len() as u32);
        let is_in_turn = self.next_unsent == sequence || sent == 0 && !has_left;
        if !is_in_turn || if has_left { sent != len } else { sent >= len.max(1) } {
            return Err(DAMAGED);
        }
        message.sent = sent;
        self.unsent_bytes -= sent as usize;
        self.next_unsent += u64::from(has_left);

        let piece = |range: Range<u32>| Piece { sequence, offset: range.start, len: range.end - range.start };
        let (mut settled_end, resends) = (0, self.channel.resends());
        for _ in 0..reader.varint()? {
            let acked = reader.varint_as("range")?..reader.varint_as("range")?;
            if acked.is_empty() || acked.start < settled_end || acked.end > sent {
                return Err(DAMAGED);
            }
            self.resends
                .extend((resends && settled_end < acked.start).then(|| piece(settled_end..acked.start)));
            settled_end = acked.end;
            self.settle(piece(acked), Fate::Acked, shared);
        }
        self.resends.extend(
            (resends && (settled_end < sent || len == 0 && has_left)).then(|| piece(settled_end..sent)),
        );
        Ok(())
    }
}
