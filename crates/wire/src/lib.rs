//! The words that every other tickwire crate speaks: time, ids, bytes, bits and schemas.
//!
//! Nothing here reads a clock or does I/O. Readers return a [`DecodeError`] for any input that they
//! cannot take, and never panic or allocate on the word of a length.
//!
//! ```
//! use tickwire_wire::{BitReader, BitWriter};
//!
//! let mut bytes = Vec::new();
//! let mut writer = BitWriter::new(&mut bytes);
//! writer.bits(5, 3);
//! writer.varint(1000);
//! writer.finish();
//!
//! let mut reader = BitReader::new(&bytes);
//! assert_eq!(reader.bits(3)?, 5);
//! assert_eq!(reader.varint()?, 1000);
//! # Ok::<(), tickwire_wire::DecodeError>(())
//! ```

mod bits;
mod cursor;
mod ids;
mod node;
mod precision;
mod schema;
mod time;

pub use bits::{BitReader, BitWriter};
pub use cursor::{Append, DecodeError, Reader, Writer, unzigzag, varint_len, zigzag};
pub use ids::{EntityId, Tick};
pub use node::{IP_UDP_LEN, Lookup, Node, Path, Transmit};
pub use precision::{Precision, PrecisionError};
pub use schema::{Field, Schema, SchemaError};
pub use time::{TickRate, TickRateError, Time};
