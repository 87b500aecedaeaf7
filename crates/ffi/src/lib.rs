//! The client, the transport and the deterministic kit behind a C ABI. The guide is `docs/c.md`.
//!
//! `include/tickwire.h` and the C# declarations are generated from this crate, with its comments. Rust cannot make the
//! [`TwBytes`] and [`TwBuffer`] that its functions take, so their pointers always come with the header's promises.

#![allow(unsafe_code, reason = "this is the C ABI")]
#![allow(
    clippy::missing_safety_doc,
    reason = "one rule holds for all: a pointer is null, or to a struct of the size that it says"
)]

mod client;
mod event;
mod handles;
mod host;
mod kit;
mod link;
mod login;
mod memory;
mod play;
mod schema;
mod status;

pub use client::*;
pub use event::*;
pub use handles::*;
pub use host::*;
pub use kit::*;
pub use link::*;
pub use login::*;
pub use memory::*;
pub use play::*;
pub use schema::*;
pub use status::*;
