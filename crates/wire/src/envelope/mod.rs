//! What goes around a message: what kind it is, its id, and how it is packed.

mod compression;
mod huffman;

use std::ops::Deref;

pub use self::compression::Compression;
pub use self::huffman::Huffman;
use crate::{Append, DecodeError, Reader, Route};

const KIND_BITS: u8 = 0x07;
const METHOD_SHIFT: u32 = 3;
const METHOD_BITS: u8 = 0x07;
const ALIGNED: u8 = 0x40;
/// Kept for a later format of envelope.
const RESERVED: u8 = 0x80;
/// What FlatBuffers and Cap'n Proto need, to be read in place.
const ALIGNMENT: usize = 8;

/// What a message is for. A call's number is the asker's own, and ties the answer to the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// It wants an answer.
    Request(u32),
    /// The answer to that call.
    Response(u32),
    /// That call has failed.
    Error(u32),
    /// It is for this peer, and wants no answer.
    Notification,
    /// It is for a group, and wants no answer.
    Broadcast,
}

/// A message that has been unpacked.
#[derive(Debug)]
#[non_exhaustive]
pub struct Envelope<'a> {
    /// What it is for.
    pub kind: Kind,
    /// Its id.
    pub route: Route,
    /// Its bytes, in whichever format the two sides use.
    pub body: Body<'a>,
}

/// A message's bytes: borrowed from the envelope, unless they had to be expanded or aligned.
#[derive(Debug)]
pub struct Body<'a>(Storage<'a>);

#[derive(Debug)]
enum Storage<'a> {
    Borrowed(&'a [u8]),
    /// The bytes from this place on.
    Owned(Vec<u8>, usize),
}

impl Body<'_> {
    fn aligned(self) -> Self {
        if self.as_ptr().addr().is_multiple_of(ALIGNMENT) {
            return self;
        }
        let mut copy = Vec::<u8>::with_capacity(self.len() + ALIGNMENT);
        let start = copy.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        copy.resize(start, 0);
        copy.extend_from_slice(&self);
        Self(Storage::Owned(copy, start))
    }
}

impl Deref for Body<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Borrowed(bytes) => bytes,
            Storage::Owned(bytes, start) => &bytes[*start..],
        }
    }
}

/// Why an envelope could not be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UnpackError {
    /// It is damaged.
    #[error("the envelope cannot be read: {0}")]
    Decode(#[from] DecodeError),
    /// The body, once expanded, is over this limit.
    #[error("the message is larger than the limit of {0} bytes")]
    TooLarge(usize),
    /// It is compressed in a way that this side lacks.
    #[error("the message is compressed with {0}, which this side does not have")]
    Unsupported(&'static str),
}

/// How messages to and from one peer are packed. Start from the default and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Packing {
    /// How to compress, where that saves bytes. Any method that this build has is read, but a Huffman table
    /// only if it is set here. Default none.
    pub compression: Compression,
    /// A shorter body is left as it is. Default 64 bytes; for a Huffman table set 0.
    pub threshold: usize,
    /// The longest body that is read, once expanded. Default 1 MiB.
    pub max_len: usize,
    /// Starts each body on a multiple of 8 bytes, for formats that are read in place. Default off.
    pub aligns: bool,
}

impl Default for Packing {
    fn default() -> Self {
        Self { compression: Compression::None, threshold: 64, max_len: 1 << 20, aligns: false }
    }
}

impl Packing {
    /// Appends an envelope, which adds 4 bytes or more to the body.
    pub fn pack(&self, kind: Kind, route: Route, body: &[u8], out: &mut Vec<u8>) {
        let (code, call) = match kind {
            Kind::Request(call) => (0, Some(call)),
            Kind::Response(call) => (1, Some(call)),
            Kind::Error(call) => (2, Some(call)),
            Kind::Notification => (3, None),
            Kind::Broadcast => (4, None),
        };
        let (start, (module, submodule, message)) = (out.len(), route.parts());
        out.extend([code | (u8::from(self.aligns) * ALIGNED), module, submodule]);
        [message.into()].into_iter().chain(call).for_each(|number: u32| out.varint(number.into()));
        let head_end = out.len();
        if body.len() >= self.threshold
            && self.compression.compress(body, out)
            && out.len() - head_end < body.len()
        {
            out[start] |= self.compression.code() << METHOD_SHIFT;
            return;
        }
        out.truncate(head_end);
        if self.aligns {
            out.resize(start + (head_end - start).next_multiple_of(ALIGNMENT), 0);
        }
        out.extend_from_slice(body);
    }

    /// An envelope's kind and id, with none of the cost of expanding its body.
    pub fn peek(bytes: &[u8]) -> Result<(Kind, Route), DecodeError> {
        Self::read_head(&mut Reader::new(bytes)).map(|(_, kind, route)| (kind, route))
    }

    fn read_head(reader: &mut Reader<'_>) -> Result<(u8, Kind, Route), DecodeError> {
        let [flags, module, submodule] = reader.array()?;
        let route = Route::new(module, submodule, reader.varint_as("message id")?);
        let kind = match flags & (KIND_BITS | RESERVED) {
            0 => Kind::Request(reader.varint_as("call")?),
            1 => Kind::Response(reader.varint_as("call")?),
            2 => Kind::Error(reader.varint_as("call")?),
            3 => Kind::Notification,
            4 => Kind::Broadcast,
            _ => return Err(DecodeError::Invalid("kind of message")),
        };
        Ok((flags, kind, route))
    }

    /// Opens an envelope that fills `bytes`.
    pub fn unpack<'a>(&self, bytes: &'a [u8]) -> Result<Envelope<'a>, UnpackError> {
        let mut reader = Reader::new(bytes);
        let (flags, kind, route) = Self::read_head(&mut reader)?;
        let body = Body(match flags >> METHOD_SHIFT & METHOD_BITS {
            0 => {
                let head_len = bytes.len() - reader.remaining().len();
                reader.bytes(if flags & ALIGNED == 0 { 0 } else { head_len.wrapping_neg() % ALIGNMENT })?;
                Storage::Borrowed(reader.remaining())
            }
            code => Storage::Owned(self.compression.expand(code, reader.remaining(), self.max_len)?, 0),
        });
        if body.len() > self.max_len {
            return Err(UnpackError::TooLarge(self.max_len));
        }
        Ok(Envelope { kind, route, body: if self.aligns { body.aligned() } else { body } })
    }
}
