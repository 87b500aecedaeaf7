//! The transport through its public API, on virtual time.

mod branches;
mod channels;
mod closing;
mod congestion;
mod cost;
mod fallback;
mod handshake;
mod harness;
mod hostile;
mod interruption;
mod journeys;
mod limits;
mod memory;
mod migration;
mod mtu;
mod promises;
mod repair;
mod resume;
mod stranger;
mod tokens;
mod transfer;
