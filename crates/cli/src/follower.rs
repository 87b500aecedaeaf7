//! The client's end of `tickwire stream`.

use anyhow::{Context, bail};
use tickwire::snapshot::{Replica, Update};
use tickwire::transport::Channel;

/// Carries the description, once. The server waits for its receipt before any snapshot.
pub(crate) const DESCRIPTION: Channel = Channel::Ordered(0);
pub(crate) const SNAPSHOTS: Channel = Channel::Unreliable(0);

/// From a client: one byte, the number of the repair mode that it wants for its snapshots.
pub(crate) const WISH: Channel = Channel::Ordered(0);

#[derive(Default)]
pub(crate) struct Follower {
    pub(crate) replica: Option<Replica>,
}

impl Follower {
    pub(crate) fn handle(&mut self, channel: Channel, data: &[u8]) -> anyhow::Result<Option<Update<'_>>> {
        match (channel, &mut self.replica) {
            (DESCRIPTION, replica @ None) => {
                *replica = Some(Replica::new(data).context("the server's schema cannot be used")?);
                Ok(None)
            }
            (SNAPSHOTS, Some(replica)) => Ok(replica.apply(data)?),
            _ => bail!("the server sent a message on {channel:?} that is no part of a stream"),
        }
    }
}
