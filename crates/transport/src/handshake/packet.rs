//! The clear packets of the handshake. Each ends in a CRC, so that damage is never read as a refusal.

use tickwire_wire::{DecodeError, Reader, Writer};

use crate::Reason;

/// A Hello is padded to this, and no answer to an unproven address is longer.
const HELLO_LEN: usize = 192;
const CRC_LEN: usize = 4;

/// The low 16 bits of the second in which the server made it, its route, and a MAC.
pub(crate) type Cookie = [u8; 20];

pub(crate) const fn route_in(cookie: &Cookie) -> u16 {
    u16::from_le_bytes([cookie[2], cookie[3]])
}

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
    Hello {
        offered: Versions,
        /// The client has a session, and so needs no free seat.
        resumes: bool,
        /// That of the server which has it.
        route: u16,
    },
    Challenge {
        version: u8,
        cookie: Cookie,
        keys: &'a [[u8; 32]],
    },
    Init {
        echo: Echo,
        noise: &'a [u8],
    },
    Verdict {
        noise: &'a [u8],
    },
    Refuse(Reason),
    /// The cookie is not, or no longer, good: start again.
    Restart,
    /// The server has no time for this Init now.
    Busy {
        retry_after_ms: u16,
    },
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
        if !(0x41..=0x47).contains(&kind) || crc32fast::hash(content) != u32::from_le_bytes(*crc) {
            return Err(DecodeError::Invalid("handshake"));
        }
        let body = match kind {
            0x41 if datagram.len() < HELLO_LEN => return Err(DecodeError::Truncated),
            0x41 => {
                let ([min, max, resumes], route) = (reader.array()?, u16::from_le_bytes(reader.array()?));
                Body::Hello { offered: Versions { min, max }, resumes: resumes & 1 == 1, route }
            }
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
            0x44 => Body::Verdict { noise: reader.remaining() },
            0x45 => Body::Refuse(Reason::read(&mut reader)?),
            0x46 => Body::Restart,
            _ => Body::Busy { retry_after_ms: u16::from_le_bytes(reader.array()?) },
        };
        Ok(Self { attempt, body })
    }

    /// Returns its length.
    pub(crate) fn write(&self, buffer: &mut [u8]) -> usize {
        let mut writer = Writer::new(buffer);
        writer.byte(match self.body {
            Body::Hello { .. } => 0x41,
            Body::Challenge { .. } => 0x42,
            Body::Init { .. } => 0x43,
            Body::Verdict { .. } => 0x44,
            Body::Refuse(_) => 0x45,
            Body::Restart => 0x46,
            Body::Busy { .. } => 0x47,
        });
        writer.uint(self.attempt, 8);
        match &self.body {
            Body::Hello { offered, resumes, route } => {
                writer.bytes(&[offered.min, offered.max, (*resumes).into()]);
                writer.bytes(&route.to_le_bytes());
                writer.reserve(HELLO_LEN - CRC_LEN - writer.written().len()).fill(0);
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
            Body::Verdict { noise } => writer.bytes(noise),
            Body::Refuse(reason) => reason.write(&mut writer),
            Body::Restart => {}
            Body::Busy { retry_after_ms } => writer.bytes(&retry_after_ms.to_le_bytes()),
        }
        writer.uint(crc32fast::hash(writer.written()).into(), CRC_LEN);
        writer.written().len()
    }

    /// A server's answer, to send later.
    pub(crate) fn encode(&self) -> SmallDatagram {
        let mut buffer = [0; _];
        SmallDatagram { len: self.write(&mut buffer), buffer }
    }
}

/// A server's answer that waits its turn without an allocation.
#[derive(Clone, Debug)]
pub(crate) struct SmallDatagram {
    buffer: [u8; Reason::MAX_LEN + 64],
    len: usize,
}

impl SmallDatagram {
    pub(crate) fn copy_to(&self, buffer: &mut [u8]) -> usize {
        buffer[..self.len].copy_from_slice(&self.buffer[..self.len]);
        self.len
    }
}
