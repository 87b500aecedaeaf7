//! The format of an exported session: a header, what the session writes, and a CRC.

use tickwire_wire::{Append, Reader, Time};

use super::{Peer, Phase, Role, Seat};
use crate::session::Session;
use crate::shared::Shared;
use crate::{Destination, PeerId, Reason, TransferError};

const MAGIC: [u8; 3] = *b"tws";
const VERSION: u8 = 1;

impl Peer {
    /// Gives the session away. What is left of the peer only tells the client where it has gone.
    pub(crate) fn export(&mut self, to: Destination, shared: &mut Shared) -> Result<Vec<u8>, TransferError> {
        let (Phase::Open, Role::Server(seat)) = (&self.phase, &self.role) else {
            return Err(TransferError::NotAClient);
        };
        let mut bytes = [&MAGIC[..], &[VERSION, self.presence.is_paused.into()], &seat.session].concat();
        bytes.varint(seat.serial);
        self.connection
            .iter_mut()
            .for_each(|connection| connection.abandon(&mut self.session.settler(shared)));
        self.session.export(&mut bytes, shared);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        self.phase = Phase::Closing { reason: Reason::Moved(to.into()), tries: 0, next_try: Time::ZERO };
        Ok(bytes)
    }

    /// It may add events even if it then fails.
    pub(crate) fn import(id: PeerId, bytes: &[u8], shared: &mut Shared) -> Result<Self, TransferError> {
        let (content, crc) = bytes.split_last_chunk().ok_or(TransferError::Damaged)?;
        let mut reader = Reader::new(content);
        match (reader.array()?, reader.byte()?) {
            (MAGIC, VERSION) if crc32fast::hash(content) == u32::from_le_bytes(*crc) => {}
            (MAGIC, version) if version > VERSION => return Err(TransferError::Version(version)),
            _ => return Err(TransferError::Damaged),
        }
        let (is_paused, mut seat) = (reader.byte()? == 1, Seat::new(reader.array()?, Time::ZERO, None));
        seat.serial = reader.varint()?;
        let mut peer =
            Self::new(Time::NEVER, id, Session::import(id, &mut reader, shared)?, Role::Server(seat));
        (peer.phase, peer.presence.is_paused, peer.presence.is_moving) = (Phase::Open, is_paused, true);
        Ok(peer)
    }
}
