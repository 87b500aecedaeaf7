//! Messages in the fewest bytes, and the words that every other tickwire crate speaks: time, ids and bits.
//!
//! Derive [`Wire`] for a struct or an enum, and say in `#[wire(...)]` what each field can hold. The
//! guide, `docs/messages.md`, has examples.
//!
//! | on a field | sends |
//! |---|---|
//! | nothing | the type in its own way: a `bool` in 1 bit, a number in full, a nested `Wire` type |
//! | `range = 0..=3000` | a whole number, in the bits that the range needs |
//! | `varint` | a whole number that is usually small |
//! | `range = -100..=100, precision = 0.01` | a float or a vector, as the nearest step |
//! | `log = 0.1..=1000, steps = 256` | a positive float, with one relative error throughout |
//! | `angle, steps = 256` | radians; add `turn = 360` for degrees |
//! | `unit, bits = 10` | a direction in space, in twice the bits |
//! | `quaternion, bits = 9` | a rotation, in three times the bits and 2 more |
//! | `max_len = 32` | a `Vec`, or a `String` of that many bytes; `[8, 32]` for one inside another |
//! | `clamp` | the nearest value that fits, where it would otherwise fail. NaN always fails |
//! | `skip` | nothing. It reads as `Default`, or as `default = ...` |
//!
//! These reach through `Option`, arrays and `Vec`, if those are written out and not behind an alias.
//!
//! | for a new version | means |
//! |---|---|
//! | `since = 2` on a field | older versions lack it, and read as `Default`, or as `default = ...` |
//! | `since = 2` on a variant | sending it to an older version fails, or sends `fallback = Other` |
//! | `was(before = 2, ...)` on a field | its attributes until then, oldest first |
//! | `was(before = 2, ty = Old, ...)` | its type too: by `TryFrom` and `Into`, or by `down = f` and `up = g` |
//! | `retired(name = a, ty = u8, before = 2, ...)` on a struct or a variant | a field that is gone, first or `after = b`. Older versions get its default |
//!
//! | on a field of an entity | means |
//! |---|---|
//! | `seen_by = owner`, `seen_by = team` | snapshots keep it from all others. A message sends it whole |
//! | `threshold = 0.05` | a change of up to this much waits until the field comes to rest |
//! | `tolerance = 0.01` | a client's prediction that is off by up to this much is not corrected. For a direction or a rotation, in radians |
//! | `blend = step` | it is not [interpolated](Wire::blend), as floats, fixed point, angles and rotations otherwise are |
//! | `blend = linear` | this whole number, which needs a `range`, is interpolated |
//! | `teleports` | states that differ in this field, such as a count of respawns, are not blended at all |
//! | `rate = velocity` | a hint: that field says how fast this one changes |
//! | `rate = speed, heading = yaw` | a hint: it moves that fast, along that angle |
//! | `steady_length` | a hint: this array is a vector whose length hardly changes |
//! | `wraps` | a hint: this whole number goes round its range, as an `angle` does |
//!
//! On the type, `id = 0x01_02_0003` makes it a [`Message`], in the versions from `since` and `before` another, and
//! `crate = path` names this module where it is not `tickwire::wire`.
//!
//! Limits may be constants, but not `Self::` ones or generic parameters.
//!
//! Nothing here reads a clock or does I/O. Readers return an error for any input that they cannot
//! take, and never panic or allocate on the word of a length.
//!
//! ```
//! # #[cfg(feature = "derive")] {
//! use tickwire_wire::Wire;
//!
//! #[derive(Wire, Debug, PartialEq)]
//! # #[wire(crate = tickwire_wire)]
//! struct Shot {
//!     #[wire(range = 0..=100)]
//!     power: u8,
//!     is_charged: bool,
//! }
//!
//! let bytes = Shot { power: 70, is_charged: true }.to_bytes()?;
//! assert_eq!((bytes.len(), Shot::from_bytes(&bytes)?.power), (1, 70));
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bits;
mod channel;
pub mod codec;
mod columns;
mod cursor;
mod envelope;
pub mod format;
mod ids;
#[cfg(test)]
mod limits;
mod message;
mod node;
mod precision;
mod protocol;
mod schema;
mod time;

pub use bits::{BitReader, BitWriter};
pub use channel::Channel;
#[doc(hidden)]
pub use columns::Kinds;
pub use columns::{Column, Columns, ColumnsError};
pub use cursor::DecodeError;
#[doc(hidden)]
pub use cursor::{Append, Reader, Writer, unzigzag, varint_len, zigzag};
pub use envelope::{Body, Compression, Envelope, Huffman, Kind, Packing, UnpackError};
pub use ids::{EntityId, EntityRef, Tick};
pub use message::{Decoder, EncodeError, Encoder, NEWEST, Version, Wire};
#[doc(hidden)]
pub use node::IP_UDP_LEN;
pub use node::{Lookup, Node, Path, Transmit};
pub use precision::{Precision, PrecisionError};
pub use protocol::{AgreeError, Agreement, Message, Protocol, ProtocolError, Request, Route};
#[cfg(feature = "json")]
pub use protocol::{Listing, SchemaFile, SchemaFileError};
pub use schema::{Audience, Blend, Field, Flat, Hint, Marks, Mismatch, Schema, Shaped, Value, Variant};
#[cfg(feature = "derive")]
pub use tickwire_derive::Wire;
pub use time::{TickRate, TickRateError, Time};
