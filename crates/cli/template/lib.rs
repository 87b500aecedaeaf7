//! The game and its netcode, which the programs and the tests share.

mod entities;
pub mod player;
pub mod rules;
#[cfg(not(target_family = "wasm"))]
pub mod server;
