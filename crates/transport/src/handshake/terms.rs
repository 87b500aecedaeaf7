//! What the two Noise messages carry. Bytes after the known fields are left for later releases.

use blake2::{Blake2s256, Digest};
use snow::HandshakeState;
use tickwire_wire::{Append, DecodeError, Reader};

use crate::cipher::TrafficKeys;
use crate::config::{MESSAGE_LIMITS, WINDOW_LIMITS};
use crate::{Cipher, Config, PeerId};

/// How much one side of a session takes. They stay as first agreed, wherever the session goes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) max_message: usize,
    pub(crate) window: usize,
}

impl Limits {
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.varint(self.max_message as u64);
        out.varint(self.window as u64);
    }

    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let (max_message, window) = (reader.varint_as("limits")?, reader.varint_as("limits")?);
        let valid = MESSAGE_LIMITS.contains(&max_message) && WINDOW_LIMITS.contains(&window);
        valid.then_some(Self { max_message, window }).ok_or(DecodeError::Invalid("limits"))
    }
}

/// What each side tells the other.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    /// The id to put on packets to this side.
    pub(crate) connection: u32,
    /// The client's wish, and the server's decision.
    pub(crate) cipher: Cipher,
    pub(crate) limits: Limits,
}

impl Terms {
    pub(crate) fn new(id: PeerId, max_message: usize, config: &Config) -> Self {
        let limits = Limits { max_message, window: config.receive_window };
        Self { connection: id.index, cipher: Cipher::supported(config.cipher as u8), limits }
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.varint(self.connection.into());
        out.push(self.cipher as u8);
        self.limits.write(out);
    }

    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let (connection, cipher) = (reader.varint_as("connection id")?, Cipher::supported(reader.byte()?));
        Ok(Self { connection, cipher, limits: Limits::read(reader)? })
    }
}

/// A hash of a session's secret. A server keeps only this, so neither its lookups nor its exports leak one.
pub(crate) type SessionId = [u8; 16];

/// A client's claim to its session.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    pub(crate) secret: [u8; 16],
    /// Counts the session's Inits from 1, so that an old one is never taken for a new one.
    pub(crate) serial: u64,
    /// `None` asks for a new session. Otherwise the serial of the last connection on which the server
    /// was heard, or 0, which shows up a server that has imported an old copy of the session.
    pub(crate) heard: Option<u64>,
}

impl Ticket {
    pub(crate) fn session(&self) -> SessionId {
        *Blake2s256::digest(self.secret).first_chunk().expect("the hash is longer")
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.secret);
        out.varint(self.serial);
        out.varint(self.heard.map_or(0, |serial| serial + 1));
    }

    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self { secret: reader.array()?, serial: reader.varint()?, heard: reader.varint()?.checked_sub(1) })
    }
}

/// The outcome of a handshake.
pub(crate) struct Agreement {
    pub(crate) ours: Terms,
    pub(crate) theirs: Terms,
    pub(crate) seal_keys: TrafficKeys,
    pub(crate) open_keys: TrafficKeys,
    pub(crate) is_client: bool,
}

impl Agreement {
    pub(super) fn new(noise: &mut HandshakeState, ours: Terms, theirs: Terms) -> Self {
        // Noise's own transport state counts nonces in order, which datagrams do not keep.
        let ((to_server, to_client), is_client) = (noise.dangerously_get_raw_split(), noise.is_initiator());
        let (cipher, seal, open) = match is_client {
            true => (theirs.cipher, to_server, to_client),
            false => (ours.cipher, to_client, to_server),
        };
        let [seal_keys, open_keys] = [seal, open].map(|secret| TrafficKeys::new(cipher, secret));
        Self { ours, theirs, seal_keys, open_keys, is_client }
    }
}
