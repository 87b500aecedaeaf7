//! The transport through its public API, on virtual time.

mod channels;
mod closing;
mod congestion;
mod cost;
mod handshake;
mod harness;
mod hostile;
mod promises;
mod repair;
mod stranger;
