//! A session as bytes. Reading rebuilds it step by step, so no input can break an invariant.

use tickwire_wire::{Append, DecodeError, Reader};

use super::flow::OVERHEAD;
use super::{Inbox, Outbox, Session};
use crate::channel::MAX_CHANNELS;
use crate::handshake::Limits;
use crate::shared::Shared;
use crate::{Channel, Event, MessageId, PeerId};

pub(super) const DAMAGED: DecodeError = DecodeError::Invalid("session");

const MESSAGE: u8 = 0;
const RECEIPT: u8 = 1;
const UNCONFIRMED: u8 = 2;

/// A number that only ever grows, with room left to grow.
pub(super) fn read_counter(reader: &mut Reader<'_>) -> Result<u64, DecodeError> {
    Some(reader.varint()?).filter(|count| *count < 1 << 62).ok_or(DAMAGED)
}

pub(super) fn write_channel(out: &mut Vec<u8>, channel: Channel) {
    out.extend(<[u8; 2]>::from(crate::channel::to_wire(channel)));
}

pub(super) fn read_channel(reader: &mut Reader<'_>) -> Result<Channel, DecodeError> {
    crate::channel::from_wire(reader.byte()?, reader.byte()?).ok_or(DAMAGED)
}

fn read_channel_count(reader: &mut Reader<'_>) -> Result<u8, DecodeError> {
    Some(reader.byte()?).filter(|count| usize::from(*count) <= MAX_CHANNELS).ok_or(DAMAGED)
}

impl Session {
    /// Writes it and leaves it empty. The events that the game has not read go with it.
    pub(crate) fn export(&mut self, out: &mut Vec<u8>, shared: &mut Shared) {
        [self.ours, self.theirs].iter().for_each(|limits| limits.write(out));
        [self.credit.limit, self.credit.spent, self.guaranteed.released]
            .into_iter()
            .for_each(|count| out.varint(count.min((1 << 62) - 1)));
        out.push(self.outboxes.len() as u8);
        self.outboxes.iter().for_each(|outbox| outbox.export(out));
        out.push(self.inboxes.len() as u8);
        self.inboxes.iter().for_each(|inbox| inbox.export(out));
        shared.events.retain(|event| {
            let (kind, channel, id, data) = match event {
                _ if event.peer() != self.peer => return true,
                Event::Message { channel, data, .. } => (MESSAGE, channel, 0, &data[..]),
                Event::Receipt { channel, id, .. } => (RECEIPT, channel, id.0, &[][..]),
                Event::Unconfirmed { channel, id, data, .. } => (UNCONFIRMED, channel, id.0, &data[..]),
                _ => return true,
            };
            out.push(kind);
            write_channel(out, *channel);
            out.varint(id);
            out.blob(data);
            false
        });
        *self = Self::new(self.peer, self.ours, self.theirs);
    }

    /// Reads to the end. It adds events even if it then fails.
    pub(crate) fn import(
        peer: PeerId,
        reader: &mut Reader<'_>,
        shared: &mut Shared,
    ) -> Result<Self, DecodeError> {
        let mut session = Self::new(peer, Limits::read(reader)?, Limits::read(reader)?);
        (session.credit.limit, session.credit.spent) = (read_counter(reader)?, read_counter(reader)?);
        session.guaranteed.released = read_counter(reader)?;
        session.guaranteed.announce_again();
        for place in 0..read_channel_count(reader)? {
            session.outboxes.push(Outbox::import(peer, place, session.theirs.max_message, reader, shared)?);
        }
        for _ in 0..read_channel_count(reader)? {
            let channel = read_channel(reader)?;
            let inbox =
                Inbox::import(peer, channel, session.ours.max_message, session.window_of(channel), reader)?;
            session.inboxes.push(inbox);
        }
        while let Ok(kind) = reader.byte() {
            let (channel, id) = (read_channel(reader)?, MessageId(reader.varint()?));
            let data = reader.blob()?.to_vec();
            shared.events.push_back(match kind {
                MESSAGE if session.window_of(channel).hold((data.len() + OVERHEAD) as u64) => {
                    Event::Message { peer, channel, data: data.into() }
                }
                RECEIPT => Event::Receipt { peer, channel, id },
                UNCONFIRMED => Event::Unconfirmed { peer, channel, id, data: data.into() },
                _ => return Err(DAMAGED),
            });
        }
        Ok(session)
    }
}
