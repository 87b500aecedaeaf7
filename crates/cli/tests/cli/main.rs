//! The command as a user runs it, on loopback.

mod lab;
mod ping;
mod process;
mod stream;
mod token;
