//! The command as a user runs it, on loopback.

mod lab;
mod ping;
mod process;
mod schema;
mod stream;
mod token;
