//! Letters of any size over the ordered channel, in parts, and never more at once than a transport queues.

use std::collections::VecDeque;
use std::sync::Arc;

use tickwire_wire::Wire;

use super::{Kind, MAIL, Outbox, Tag, encoded};
use crate::log::{MAX_SCHEMA_LEN, MAX_STATE_LEN};
use crate::{Refusal, VERSION};

const PART_LEN: usize = 32 << 10;
const PARTS_IN_FLIGHT: u8 = 16;
const MAX_WAITING: usize = 1024;

/// Shared, since many peers may be sent the same state.
pub(crate) type Letter = Arc<[u8]>;

pub(crate) fn letter(value: &impl Wire) -> Letter {
    encoded(value).into()
}

#[derive(Debug, Default)]
pub(crate) struct Post {
    waiting: VecDeque<Letter>,
    /// How much of the first has gone.
    sent_len: usize,
    in_flight: u8,
    received: Vec<u8>,
    owed: u32,
}

impl Post {
    pub(crate) fn push(&mut self, letter: Letter) {
        self.waiting.push_back(letter);
    }

    /// For a letter to this peer alone.
    pub(crate) fn push_own(&mut self, value: &impl Wire) {
        self.push(letter(value));
    }

    /// Whether so much waits that no state should be added.
    pub(crate) fn is_busy(&self) -> bool {
        self.waiting.len() > 8
    }

    pub(crate) fn is_overrun(&self) -> bool {
        self.waiting.len() > MAX_WAITING
    }

    #[inline]
    pub(crate) fn send<P: Copy>(&mut self, is_up: bool, outbox: &mut Outbox<P>, to: P) {
        for _ in 0..std::mem::take(&mut self.owed) {
            outbox.push(to, MAIL, Tag::new(Kind::Got, is_up), |_| {});
        }
        while let Some(letter) = self.waiting.front().filter(|_| self.in_flight < PARTS_IN_FLIGHT) {
            let rest = &letter[self.sent_len..];
            let kind = if rest.len() > PART_LEN { Kind::Part } else { Kind::Last };
            outbox.push(to, MAIL, Tag::new(kind, is_up), |out| {
                out.extend_from_slice(&rest[..rest.len().min(PART_LEN)])
            });
            if kind == Kind::Part {
                (self.sent_len, self.in_flight) = (self.sent_len + PART_LEN, self.in_flight + 1);
            } else {
                self.sent_len = 0;
                self.waiting.pop_front();
            }
        }
    }

    /// Takes a message of one of its kinds, and gives the letter that it completes. Only a peer that
    /// `may_send_state` may send more than one part.
    pub(crate) fn receive<T: Wire>(
        &mut self,
        kind: Kind,
        bytes: &[u8],
        may_send_state: bool,
    ) -> Result<Option<T>, Refusal> {
        let (len, most) = (self.received.len() + bytes.len(), MAX_STATE_LEN + MAX_SCHEMA_LEN + PART_LEN);
        match kind {
            Kind::Got => self.in_flight = self.in_flight.saturating_sub(1),
            _ if len > if may_send_state { most } else { PART_LEN } => {
                return Err(Refusal::TooLarge(len as u64));
            }
            Kind::Part if bytes.len() != PART_LEN => return Err(Refusal::Malformed("a short part".into())),
            Kind::Part => {
                self.received.extend_from_slice(bytes);
                self.owed += 1;
            }
            _ if self.received.is_empty() => return Ok(Some(T::decode(VERSION, bytes)?)),
            _ => {
                let mut whole = std::mem::take(&mut self.received);
                whole.extend_from_slice(bytes);
                return Ok(Some(T::decode(VERSION, &whole)?));
            }
        }
        Ok(None)
    }
}
