use snow::HandshakeState;
use tickwire_wire::{Reader, Transmit, Writer};

use super::SmallDatagram;
use crate::Cipher;
use crate::cipher::PacketKey;
use crate::config::{MESSAGE_LIMITS, WINDOW_LIMITS};
use crate::stats::DropCause;

/// What one side tells the other inside its Noise message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    /// The id to put on packets to this side.
    pub(crate) connection: u32,
    /// The client's wish, and the server's decision.
    pub(crate) cipher: Cipher,
    pub(crate) max_message: usize,
    pub(crate) window: usize,
}

impl Terms {
    pub(super) fn seal(&self, noise: &mut HandshakeState) -> SmallDatagram {
        let mut payload = [0; 32];
        let mut writer = Writer::new(&mut payload);
        writer.varint(self.connection.into());
        writer.byte(self.cipher as u8);
        writer.varint(self.max_message as u64);
        writer.varint(self.window as u64);
        SmallDatagram::with(|out| {
            noise.write_message(writer.written(), out).expect("it is our turn, and it fits")
        })
    }

    /// Bytes after the known fields are left for later releases.
    pub(super) fn open(noise: &mut HandshakeState, message: &[u8]) -> Result<Self, DropCause> {
        let mut payload = [0; Transmit::MAX_LEN];
        let len = noise.read_message(message, &mut payload).map_err(|_| DropCause::Unauthentic)?;
        let mut reader = Reader::new(&payload[..len]);
        let terms = Self {
            connection: reader.varint_as("connection id")?,
            cipher: Cipher::supported(reader.byte()?),
            max_message: reader.varint_as("largest message")?,
            window: reader.varint_as("window")?,
        };
        let valid = MESSAGE_LIMITS.contains(&terms.max_message) && WINDOW_LIMITS.contains(&terms.window);
        valid.then_some(terms).ok_or(DropCause::Malformed)
    }
}

/// The outcome of a handshake.
pub(crate) struct Agreement {
    pub(crate) ours: Terms,
    pub(crate) theirs: Terms,
    pub(crate) seal_key: PacketKey,
    pub(crate) open_key: PacketKey,
}

impl Agreement {
    pub(super) fn new(noise: &mut HandshakeState, ours: Terms, theirs: Terms) -> Self {
        // Noise's own transport state counts nonces in order, which datagrams do not keep.
        let (to_server, to_client) = noise.dangerously_get_raw_split();
        let (cipher, seal, open) = match noise.is_initiator() {
            true => (theirs.cipher, to_server, to_client),
            false => (ours.cipher, to_client, to_server),
        };
        Self {
            ours,
            theirs,
            seal_key: PacketKey::new(cipher, &seal),
            open_key: PacketKey::new(cipher, &open),
        }
    }
}
