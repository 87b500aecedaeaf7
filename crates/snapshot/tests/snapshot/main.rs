//! Worlds replicated over modelled links, on virtual time.

// Where the derive looks for the library.
extern crate self as tickwire;
use tickwire_wire as wire;

mod chaos;
mod client;
mod entities;
mod limits;
mod priority;
mod recording;
mod recovery;
mod replication;
mod stranger;
mod visibility;
