mod export;

use std::collections::VecDeque;

use bytes::Bytes;

use super::flow::{OVERHEAD, Window};
use super::reassembly::Reassembly;
use crate::error::Violation;
use crate::frame::Message;
use crate::packet::UNCUT_LEN;
use crate::shared::Shared;
use crate::{Channel, Event, PeerId};

/// How far behind the newest a `Timely` message may be and still be told from a duplicate.
const TIMELY_SPAN: u64 = 4096;
/// How many may be missing in a row. It bounds the slots that one frame can make.
const TIMELY_GAP: u64 = 256;
/// How far behind the newest an `Unreliable` or `Latest` message may be and still be reassembled.
const FRAGMENT_SPAN: u64 = 64;

#[derive(Debug, Default)]
enum Slot {
    #[default]
    Missing,
    Partial(Box<Reassembly>),
    /// Complete, and behind an earlier message of an ordered channel.
    Waiting(Vec<u8>),
    Delivered,
}

const _: () = assert!(size_of::<Slot>() <= OVERHEAD);

/// What became of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Intake {
    /// It is kept, or was before.
    Taken,
    Stale,
    /// Its window is full.
    NoRoom,
    /// It would leave more gaps than the peer has earned. It may come again when they have narrowed.
    TooFar,
}

/// The receiving end of one channel.
#[derive(Debug)]
pub(super) struct Inbox {
    pub(super) channel: Channel,
    peer: PeerId,
    /// Messages below this are delivered or given up.
    first: u64,
    /// From here to `first`, all are delivered.
    given_up_end: u64,
    slots: VecDeque<Slot>,
    /// Where the slots ended at the last [`sweep`](Self::sweep).
    swept_end: u64,
}

impl Inbox {
    pub(super) const fn new(peer: PeerId, channel: Channel) -> Self {
        Self { channel, peer, first: 0, given_up_end: 0, slots: VecDeque::new(), swept_end: 0 }
    }

    /// Whether some message is missing or incomplete.
    pub(super) fn is_waiting(&self) -> bool {
        !self.slots.is_empty()
    }

    /// Gives up what was incomplete at the last sweep too.
    pub(super) fn sweep(&mut self, window: &mut Window) {
        self.give_up_below(self.swept_end, window);
        self.swept_end = self.first + self.slots.len() as u64;
    }

    /// A slot holds [`OVERHEAD`] of `window` while it exists. A message holds its bytes from their
    /// arrival, and `OVERHEAD` more from when it is complete, until the game reads it.
    pub(super) fn handle(
        &mut self,
        frame: &Message<'_>,
        window: &mut Window,
        shared: &mut Shared,
    ) -> Result<Intake, Violation> {
        window.earn_gaps(frame.data.len());
        let next_in_line = match self.channel {
            Channel::Unreliable(_) => true,
            _ => frame.sequence == self.first && self.slots.is_empty(),
        };
        if next_in_line && frame.is_whole() {
            return Ok(self.pass_through(frame, window, shared));
        }
        if frame.sequence < self.first {
            let is_repeat = self.channel.resends() && frame.sequence >= self.given_up_end;
            return Ok(if is_repeat { Intake::Taken } else { Intake::Stale });
        }
        match self.channel {
            Channel::Timely(_) => {
                let leaps = frame.sequence > self.first + self.slots.len() as u64 + TIMELY_GAP;
                self.give_up_below(
                    frame.sequence.saturating_sub(if leaps { TIMELY_GAP } else { TIMELY_SPAN }),
                    window,
                );
            }
            Channel::Unreliable(_) | Channel::Latest(_) => {
                self.give_up_below(frame.sequence.saturating_sub(FRAGMENT_SPAN), window);
            }
            _ => {}
        }
        let new_slots = (frame.sequence - self.first + 1).saturating_sub(self.slots.len() as u64);
        if !window.hold(new_slots.saturating_mul(OVERHEAD as u64)) {
            return Ok(Intake::NoRoom);
        }
        if !window.spend_gaps(new_slots.saturating_sub(1)) {
            window.held -= new_slots * OVERHEAD as u64;
            return Ok(Intake::TooFar);
        }
        self.slots.resize_with(self.slots.len() + new_slots as usize, Slot::default);
        let intake = self.fill(frame, window, shared)?;
        self.advance(window, shared);
        Ok(intake)
    }

    /// The common case, which needs no slot.
    fn pass_through(&mut self, frame: &Message<'_>, window: &mut Window, shared: &mut Shared) -> Intake {
        if !window.hold((frame.data.len() + 2 * OVERHEAD) as u64) {
            return Intake::NoRoom;
        }
        window.release(OVERHEAD);
        self.first += u64::from(!matches!(self.channel, Channel::Unreliable(_)));
        let data = shared.arena.copy_of(frame.data);
        self.deliver(data, shared);
        Intake::Taken
    }

    fn fill(
        &mut self,
        frame: &Message<'_>,
        window: &mut Window,
        shared: &mut Shared,
    ) -> Result<Intake, Violation> {
        let index = (frame.sequence - self.first) as usize;
        let slot = &mut self.slots[index];
        let (before, after) = match slot {
            Slot::Missing if frame.is_whole() => (0, frame.total_len),
            Slot::Missing => (0, frame.data.len().max(UNCUT_LEN)),
            Slot::Partial(partial) => match partial.missing(frame.offset, frame.data.len()) {
                new_bytes if partial.is_too_scattered_for(new_bytes) => return Ok(Intake::TooFar),
                new_bytes => (partial.held(0), partial.held(new_bytes)),
            },
            Slot::Waiting(_) | Slot::Delivered => return Ok(Intake::Taken),
        };
        let event = if after == frame.total_len { OVERHEAD } else { 0 };
        if !window.hold((after - before + event) as u64) {
            return Ok(Intake::NoRoom);
        }
        let message = match std::mem::take(slot) {
            Slot::Missing if frame.is_whole() => shared.pool.copy_of(frame.data),
            other => {
                let mut partial = match other {
                    Slot::Partial(partial) => partial,
                    _ => Box::new(Reassembly::new(frame.total_len)),
                };
                partial.insert(frame.total_len, frame.offset, frame.data)?;
                if !partial.is_complete() {
                    *slot = Slot::Partial(partial);
                    return Ok(Intake::Taken);
                }
                partial.finish()
            }
        };
        if matches!(self.channel, Channel::Ordered(_)) {
            *slot = Slot::Waiting(message);
        } else {
            *slot = Slot::Delivered;
            self.deliver_owned(message, shared);
        }
        if matches!(self.channel, Channel::Latest(_)) {
            self.give_up_below(frame.sequence, window);
        }
        Ok(Intake::Taken)
    }

    fn advance(&mut self, window: &mut Window, shared: &mut Shared) {
        while let Some(slot) =
            self.slots.pop_front_if(|slot| matches!(slot, Slot::Waiting(_) | Slot::Delivered))
        {
            self.first += 1;
            window.release(OVERHEAD);
            if let Slot::Waiting(message) = slot {
                self.deliver_owned(message, shared);
            }
        }
    }

    fn give_up_below(&mut self, sequence: u64, window: &mut Window) {
        if sequence <= self.first {
            return;
        }
        let count = (sequence - self.first).min(self.slots.len() as u64);
        for slot in self.slots.drain(..count as usize) {
            window.release(OVERHEAD + if let Slot::Partial(partial) = slot { partial.held(0) } else { 0 });
        }
        (self.first, self.given_up_end) = (sequence, sequence);
        // The window has been given this room back, so it must really be free.
        if self.slots.capacity() > 2 * (self.slots.len() + TIMELY_GAP as usize + 1) {
            self.slots.shrink_to_fit();
        }
    }

    /// Frees the fragments of messages that may never be completed, but for those from `keep` on.
    pub(super) fn give_up_fragments(&mut self, keep: Option<u64>, window: &mut Window) {
        self.give_up_below(keep.unwrap_or(self.first + self.slots.len() as u64), window);
    }

    fn deliver_owned(&self, message: Vec<u8>, shared: &mut Shared) {
        let data = shared.arena.adopt(message, &mut shared.pool);
        self.deliver(data, shared);
    }

    fn deliver(&self, data: Bytes, shared: &mut Shared) {
        shared.events.push_back(Event::Message { peer: self.peer, channel: self.channel, data });
    }

    pub(super) fn shrink(&mut self) {
        self.slots.shrink_to_fit();
    }
}
