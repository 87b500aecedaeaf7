use tickwire_wire::{Append, DecodeError, Reader};

use super::{Inbox, Slot};
use crate::packet::UNCUT_LEN;
use crate::session::export::{DAMAGED, write_channel};
use crate::session::flow::{OVERHEAD, Window};
use crate::session::reassembly::Reassembly;
use crate::{Channel, PeerId};

impl Inbox {
    pub(in crate::session) fn export(&self, out: &mut Vec<u8>) {
        write_channel(out, self.channel);
        // A peer may leap to the very last sequence on a channel that is not reliable.
        [self.first, self.given_up_end, self.slots.len() as u64]
            .into_iter()
            .for_each(|count| out.varint(count.min((1 << 63) - 1)));
        for slot in &self.slots {
            match slot {
                Slot::Missing => out.push(0),
                Slot::Delivered => out.push(1),
                Slot::Waiting(message) => {
                    out.push(2);
                    out.blob(message);
                }
                Slot::Partial(partial) => {
                    out.push(3);
                    out.varint(partial.total_len as u64);
                    out.varint(partial.fragments().len() as u64);
                    for (offset, data) in partial.fragments() {
                        out.varint(offset as u64);
                        out.blob(data);
                    }
                }
            }
        }
    }

    pub(in crate::session) fn import(
        peer: PeerId,
        channel: Channel,
        max_message: usize,
        window: &mut Window,
        reader: &mut Reader<'_>,
    ) -> Result<Self, DecodeError> {
        let mut inbox =
            Self { first: reader.varint()?, given_up_end: reader.varint()?, ..Self::new(peer, channel) };
        for _ in 0..reader.varint()? {
            let (slot, held) = match reader.byte()? {
                0 => (Slot::Missing, 0),
                1 => (Slot::Delivered, 0),
                2 if matches!(channel, Channel::Ordered(_)) => {
                    let message = reader.blob()?;
                    (Slot::Waiting(message.into()), message.len() + OVERHEAD)
                }
                3 => {
                    let partial = read_partial(max_message, reader)?;
                    let held = partial.held(0);
                    (Slot::Partial(partial.into()), held)
                }
                _ => return Err(DAMAGED),
            };
            window.hold((OVERHEAD + held) as u64).then(|| inbox.slots.push_back(slot)).ok_or(DAMAGED)?;
        }
        Ok(inbox)
    }
}

fn read_partial(max_message: usize, reader: &mut Reader<'_>) -> Result<Reassembly, DecodeError> {
    let total_len = reader.varint_as("length")?;
    let mut partial = Reassembly::new(total_len);
    for _ in 0..reader.varint()? {
        let (offset, data): (usize, _) = (reader.varint_as("offset")?, reader.blob()?);
        if offset.saturating_add(data.len()) > total_len.min(max_message)
            || partial.insert(total_len, offset, data).is_err()
        {
            return Err(DAMAGED);
        }
    }
    (total_len > UNCUT_LEN && !partial.is_complete()).then_some(partial).ok_or(DAMAGED)
}
