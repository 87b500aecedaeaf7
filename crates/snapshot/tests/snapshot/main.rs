//! Snapshots and recordings through their public API.

mod recording;
mod replication;
