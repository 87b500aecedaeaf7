//! The client, the transport and the deterministic kit behind a C ABI. The guide is `docs/c.md`.
//!
//! `include/tickwire.h` and the C# declarations are generated from this crate, with its comments. Rust cannot make the
//! [`TwBytes`] and [`TwBuffer`] that its functions take, so their pointers always come with the header's promises.
//!
//! For wasm32 it is the npm package's module, and has only the client.

#![allow(unsafe_code, reason = "this is the C ABI")]
#![allow(
    clippy::missing_safety_doc,
    reason = "one rule holds for all: a pointer is null, or to a struct of the size that it says"
)]

mod client;
mod event;
mod handles;
#[cfg(not(target_family = "wasm"))]
mod host;
#[cfg(not(target_family = "wasm"))]
mod kit;
mod link;
#[cfg(not(target_family = "wasm"))]
mod login;
mod memory;
mod play;
mod saved;
mod schema;
mod status;
#[cfg(target_family = "wasm")]
mod wasm;

pub use client::*;
pub use event::*;
pub use handles::*;
#[cfg(not(target_family = "wasm"))]
pub use host::*;
#[cfg(not(target_family = "wasm"))]
pub use kit::*;
pub use link::*;
#[cfg(not(target_family = "wasm"))]
pub use login::*;
pub use memory::*;
pub use play::*;
pub use schema::*;
pub use status::*;
