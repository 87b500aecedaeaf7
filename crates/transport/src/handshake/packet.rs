//! The clear packets of the handshake. Each ends in a CRC, so that damage is never read as a refusal.

use tickwire_wire::{DecodeError, Reader, Writer};

use crate::Reason;

/// A Hello is padded to this, and no answer to an unproven address is longer.
const HELLO_LEN: usize = 192;
const CRC_LEN: usize = 4;

/// When the server made it, in seconds, and a MAC.
pub(crate) type Cookie = [u8; 20];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Versions {
    pub(super) min: u8,
    pub(super) max: u8,
}

impl Versions {
    pub(super) fn highest_shared(self, other: Self) -> Option<u8> {
        Some(self.max.min(other.max)).filter(|version| *version >= self.min.max(other.min))
    }
}

/// What a client repeats of the first round trip. It is the Noise prologue too, so nobody can alter it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Echo {
    pub(super) offered: Versions,
    pub(super) version: u8,
    pub(super) key_index: u8,
    pub(crate) cookie: Cookie,
}

impl Echo {
    pub(super) fn to_bytes(self) -> [u8; 24] {
        let mut bytes = [0; 24];
        bytes[..4].copy_from_slice(&[self.offered.min, self.offered.max, self.version, self.key_index]);
        bytes[4..].copy_from_slice(&self.cookie);
        bytes
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Body<'a> {
    Hello(Versions),
    Challenge {
        version: u8,
        cookie: Cookie,
        keys: &'a [[u8; 32]],
    },
    Init {
        echo: Echo,
        noise: &'a [u8],
    },
    Accept {
        noise: &'a [u8],
    },
    Refuse(Reason),
    /// The cookie is not, or no longer, good: start again.
    Restart,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Packet<'a> {
    /// Chosen by the client and repeated by the server, so that only someone on the path can answer.
    pub(crate) attempt: u64,
    pub(crate) body: Body<'a>,
}

impl<'a> Packet<'a> {
    pub(crate) fn read(datagram: &'a [u8]) -> Result<Self, DecodeError> {
        let (content, crc) = datagram.split_last_chunk().ok_or(DecodeError::Truncated)?;
        let mut reader = Reader::new(content);
        let (kind, attempt) = (reader.byte()?, reader.uint(8)?);
        if !(0x41..=0x46).contains(&kind) || crc32fast::hash(content) != u32::from_le_bytes(*crc) {
            return Err(DecodeError::Invalid("handshake"));
        }
        let body = match kind {
            0x41 if datagram.len() < HELLO_LEN => return Err(DecodeError::Truncated),
            0x41 => Body::Hello(Versions { min: reader.byte()?, max: reader.byte()? }),
            0x42 => {
                let (version, cookie) = (reader.byte()?, reader.array()?);
                Body::Challenge { version, cookie, keys: reader.remaining().as_chunks().0 }
            }
            0x43 => {
                let [min, max, version, key_index] = reader.array()?;
                let echo =
                    Echo { offered: Versions { min, max }, version, key_index, cookie: reader.array()? };
                Body::Init { echo, noise: reader.remaining() }
            }
            0x44 => Body::Accept { noise: reader.remaining() },
            0x45 => Body::Refuse(Reason::read(&mut reader)?),
            _ => Body::Restart,
        };
        Ok(Self { attempt, body })
    }

    pub(crate) fn encode(&self) -> SmallDatagram {
        SmallDatagram::with(|buffer| {
            let mut writer = Writer::new(buffer);
            writer.byte(match self.body {
                Body::Hello(_) => 0x41,
                Body::Challenge { .. } => 0x42,
                Body::Init { .. } => 0x43,
                Body::Accept { .. } => 0x44,
                Body::Refuse(_) => 0x45,
                Body::Restart => 0x46,
            });
            writer.uint(self.attempt, 8);
            match &self.body {
                Body::Hello(versions) => {
                    writer.bytes(&[versions.min, versions.max]);
                    writer.reserve(HELLO_LEN - CRC_LEN - writer.written().len());
                }
                Body::Challenge { version, cookie, keys } => {
                    writer.byte(*version);
                    writer.bytes(cookie);
                    writer.bytes(keys.as_flattened());
                }
                Body::Init { echo, noise } => {
                    writer.bytes(&echo.to_bytes());
                    writer.bytes(noise);
                }
                Body::Accept { noise } => writer.bytes(noise),
                Body::Refuse(reason) => reason.write(&mut writer),
                Body::Restart => {}
            }
            writer.uint(crc32fast::hash(writer.written()).into(), CRC_LEN);
            writer.written().len()
        })
    }
}

/// A datagram that waits its turn without an allocation: a handshake packet or a last word.
#[derive(Clone, Debug)]
pub(crate) struct SmallDatagram {
    buffer: [u8; 512],
    len: usize,
}

impl SmallDatagram {
    /// `write` fills zeroed bytes, and returns how many.
    pub(crate) fn with(write: impl FnOnce(&mut [u8]) -> usize) -> Self {
        let mut buffer = [0; 512];
        let len = write(&mut buffer);
        Self { buffer, len }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    pub(crate) fn copy_to(&self, buffer: &mut [u8]) -> usize {
        buffer[..self.len].copy_from_slice(self.bytes());
        self.len
    }
}
