//! The command as a user runs it, on loopback.

mod ping;
mod process;
mod stream;
