//! A player's side of a server: logging in, calls, pushes, rooms and voice.
//!
//! A [`Client`] does no I/O, and with the feature `net` a `Connection` puts one on real sockets. The guide is `docs/client.md`.

#[cfg(feature = "net")]
mod connection;
#[cfg(all(feature = "net", not(target_family = "wasm")))]
mod waiting;

pub use tickwire_client::*;

#[cfg(feature = "net")]
pub use self::connection::Connection;
