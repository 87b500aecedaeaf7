//! A client's transport in a page. For wasm32 it takes the place of `tickwire::net`, with the same names.
//!
//! The page's side is `host.js` of the npm package, which opens the lines and wakes the module for each datagram and
//! deadline. Nothing here waits. The guide is `docs/web.md`.

#![cfg(target_family = "wasm")]

mod host;
mod line;
mod page;
mod pump;

pub use host::{Host, HostError, Options};
pub use line::{Carrier, can_dial};
pub use page::Instant;
