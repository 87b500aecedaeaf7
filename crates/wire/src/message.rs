//! The `Wire` trait, and the cursors that it writes to and reads from.

use std::fmt;

use crate::{BitReader, BitWriter, DecodeError, Schema};

/// A version of a game's own protocol.
pub type Version = u16;

/// Stands for the types as they are now, whatever the number of that version.
pub const NEWEST: Version = Version::MAX;

/// A type that is sent as bits. Derive it: the [crate's page](crate) lists the attributes.
#[diagnostic::on_unimplemented(
    note = "add `#[derive(Wire)]` to the type, or say in `#[wire(...)]` how the field is sent",
    note = "in the place of a map or a set, use a `Vec` with `#[wire(max_len = ...)]`"
)]
pub trait Wire: Sized {
    /// How deep its schema nests, at most [`Schema::MAX_DEPTH`].
    const DEPTH: usize;

    /// Appends the value as the encoder's version has it.
    fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError>;

    /// Reads what `write` wrote.
    fn read(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError>;

    /// What `write` writes in a version, as data.
    fn schema(version: Version) -> Schema;

    /// Moves it by `share` of the way from `from` to `to`, for the eye. A copy of `from` is interpolated by this, and a copy of
    /// `to` extrapolated. Floats and fixed point go straight, angles and rotations the short way round, and all else stays.
    fn blend(&mut self, from: &Self, to: &Self, share: f64) {
        _ = (from, to, share);
    }

    /// Appends the value's bytes in a version. After an error `out` is as it was.
    #[inline]
    fn encode(&self, version: Version, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        Encoder::run(version, out, |encoder| self.write(encoder))
    }

    /// Reads a value that fills `bytes`.
    #[inline]
    fn decode(version: Version, bytes: &[u8]) -> Result<Self, DecodeError> {
        Decoder::run(version, bytes, Self::read)
    }

    /// Its bytes in the newest version. For a peer, [`encode`](Self::encode) in the version agreed with it.
    fn to_bytes(&self) -> Result<Vec<u8>, EncodeError> {
        let mut bytes = Vec::new();
        self.encode(NEWEST, &mut bytes).map(|()| bytes)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::decode(NEWEST, bytes)
    }
}

/// A value that cannot be sent, with the field that holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodeError(Box<Fault>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Fault {
    path: String,
    cause: String,
}

impl EncodeError {
    /// An error with these words.
    #[cold]
    pub fn new(cause: impl fmt::Display) -> Self {
        Self(Box::new(Fault { path: String::new(), cause: cause.to_string() }))
    }

    /// Says that it happened inside this field or element.
    #[cold]
    #[must_use]
    pub fn within(mut self, outer: impl fmt::Display) -> Self {
        let dot = if self.0.path.is_empty() { "" } else { "." };
        self.0.path = format!("{outer}{dot}{}", self.0.path);
        self
    }

    /// Where it happened, such as `team.2.hp`.
    pub fn path(&self) -> &str {
        &self.0.path
    }
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fault { path, cause } = &*self.0;
        if path.is_empty() { f.write_str(cause) } else { write!(f, "cannot send {path}: {cause}") }
    }
}

impl std::error::Error for EncodeError {}

/// What a codec reports, since it does not know its field.
pub(crate) const BAD_VALUE: DecodeError = DecodeError::Invalid("value");

impl DecodeError {
    /// Names the field that held a bad value, unless an inner one has been named.
    #[cold]
    #[must_use]
    pub fn within(self, field: &'static str) -> Self {
        if self == BAD_VALUE { Self::Invalid(field) } else { self }
    }
}

/// The bits that tell the numbers from 0 to `largest` apart.
const fn width(largest: u64) -> u32 {
    u64::BITS - largest.leading_zeros()
}

/// Where [`Wire::write`] writes.
#[derive(Debug)]
pub struct Encoder<'a> {
    pub(crate) bits: BitWriter<'a>,
    version: Version,
}

impl<'a> Encoder<'a> {
    /// Appends what `write` does, as one value. After an error `out` is as it was.
    #[inline]
    pub fn run(
        version: Version,
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut Encoder<'_>) -> Result<(), EncodeError>,
    ) -> Result<(), EncodeError> {
        let start = out.len();
        let mut encoder = Encoder { bits: BitWriter::new(out), version };
        let written = write(&mut encoder);
        encoder.bits.finish();
        written.inspect_err(|_| out.truncate(start))
    }

    /// The version that is being written.
    pub const fn version(&self) -> Version {
        self.version
    }

    /// Appends which of `count` things, in the bits that tell them apart. It must be one of them.
    #[inline]
    pub fn choice(&mut self, which: u32, count: u32) {
        assert!(which < count);
        self.up_to(which.into(), u64::from(count) - 1);
    }

    #[inline]
    pub(crate) fn up_to(&mut self, value: u64, largest: u64) {
        let width = width(largest);
        self.bits.bits(value as u32, width.min(32));
        if width > 32 {
            self.bits.bits((value >> 32) as u32, width - 32);
        }
    }
}

/// Where [`Wire::read`] reads.
#[derive(Debug)]
pub struct Decoder<'a> {
    pub(crate) bits: BitReader<'a>,
    version: Version,
}

impl<'a> Decoder<'a> {
    pub(crate) const fn new(version: Version, bytes: &'a [u8]) -> Self {
        Self { bits: BitReader::new(bytes), version }
    }

    /// Reads one value that fills `bytes`.
    #[inline]
    pub fn run<T>(
        version: Version,
        bytes: &'a [u8],
        read: impl FnOnce(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        let mut decoder = Self::new(version, bytes);
        let value = read(&mut decoder)?;
        match decoder.bits.bits_left() {
            left @ ..8 if decoder.bits.bits(left as u32) == Ok(0) => Ok(value),
            _ => Err(DecodeError::Invalid("end of message; is it of another type or version?")),
        }
    }

    /// The version that is being read.
    pub const fn version(&self) -> Version {
        self.version
    }

    /// Reads what [`Encoder::choice`] wrote.
    #[inline]
    pub fn choice(&mut self, count: u32) -> Result<u32, DecodeError> {
        self.up_to(u64::from(count).checked_sub(1).ok_or(BAD_VALUE)?).map(|which| which as u32)
    }

    #[inline]
    pub(crate) fn up_to(&mut self, largest: u64) -> Result<u64, DecodeError> {
        let width = width(largest);
        let mut value = u64::from(self.bits.bits(width.min(32))?);
        if width > 32 {
            value |= u64::from(self.bits.bits(width - 32)?) << 32;
        }
        if value <= largest { Ok(value) } else { Err(BAD_VALUE) }
    }
}
