//! Who owns what. A claim is a record that names a node, and holds for as long as that node's lease is there.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tickwire_client::Failure;
use tokio::sync::mpsc;

use crate::{Lease, Shelf, Station};

const RELEASES_AT_ONCE: usize = 32;
const RETRY_AFTER: Duration = Duration::from_millis(500);

/// This node's hold on a name. Dropping it lets go, unless another has taken it over.
#[derive(Debug)]
pub struct Claim {
    revision: u64,
    releases: Releases,
}

/// Each revision goes with a clone of the count of those that are under way.
#[derive(Clone, Debug)]
pub(crate) struct Releases(mpsc::UnboundedSender<(u64, Arc<()>)>, Weak<()>);

impl Releases {
    pub(crate) fn start(station: Station, under_way: &Arc<()>) -> Self {
        let (sender, mut queue) = mpsc::unbounded_channel();
        let remove = move |(revision, counted): (u64, Arc<()>)| {
            let station = station.clone();
            async move {
                while station.remove(Shelf::State, revision).await.is_err() {
                    tokio::time::sleep(RETRY_AFTER).await;
                }
                drop(counted);
            }
        };
        tokio::spawn(
            stream::poll_fn(move |context| queue.poll_recv(context))
                .for_each_concurrent(RELEASES_AT_ONCE, remove),
        );
        Self(sender, Arc::downgrade(under_way))
    }

    fn send(&self, revision: u64) {
        self.1.upgrade().map(|counted| self.0.send((revision, counted)));
    }
}

impl Claim {
    /// Ends it with no request, when another node has taken it over.
    pub fn forget(mut self) {
        self.revision = 0;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        (self.revision > 0).then(|| self.releases.send(self.revision));
    }
}

/// A node that has a name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holder {
    /// Its id.
    pub node: String,
    /// That of its claim.
    #[serde(skip)]
    pub revision: u64,
}

impl Lease {
    /// The holder, or else the revision that a new one must replace.
    async fn read_claim(&self, name: &str) -> Result<Result<Holder, u64>, Failure> {
        let Some((revision, Holder { node, .. })) =
            self.station.get(Shelf::State, &format!("claim.{name}")).await?
        else {
            return Ok(Err(0));
        };
        let is_there = self.node(&node).is_some() || self.look_up(&node).await?.is_some();
        Ok(if is_there { Ok(Holder { node, revision }) } else { Err(revision) })
    }

    /// Who has a name, which is words of letters and digits with dots between.
    pub async fn holder(&self, name: &str) -> Result<Option<Holder>, Failure> {
        Ok(self.read_claim(name).await?.ok())
    }

    /// Takes a name if no other node has it. It is for the caller to know whether this one has it already.
    pub async fn claim(&self, name: &str) -> Result<Result<Claim, Holder>, Failure> {
        let mut revision = 0;
        loop {
            if let Some(claim) = self.take_over(name, revision).await? {
                return Ok(Ok(claim));
            }
            revision = match self.read_claim(name).await? {
                Ok(holder) if holder.node != self.station.id() => return Ok(Err(holder)),
                Ok(Holder { revision, .. }) | Err(revision) => revision,
            };
        }
    }

    /// Takes it from a holder who has agreed, or has been fenced off. It gives `None` if the claim no longer has this revision.
    pub async fn take_over(&self, name: &str, revision: u64) -> Result<Option<Claim>, Failure> {
        self.check()?;
        let holder = Holder { node: self.station.id().into(), revision: 0 };
        let taken = self.station.put(Shelf::State, &format!("claim.{name}"), &holder, Some(revision)).await?;
        Ok(taken.map(|revision| Claim { revision, releases: self.releases.clone() }))
    }

    /// Takes it if it is free or that node's, or is this one's by a write whose answer was lost.
    pub async fn inherit(&self, name: &str, from: &str) -> Result<Result<Claim, Holder>, Failure> {
        loop {
            let revision = match self.read_claim(name).await? {
                Ok(holder) if holder.node != from && holder.node != self.station.id() => {
                    return Ok(Err(holder));
                }
                Ok(Holder { revision, .. }) | Err(revision) => revision,
            };
            if let Some(claim) = self.take_over(name, revision).await? {
                return Ok(Ok(claim));
            }
        }
    }

    /// Those of a node that has gone do no harm, and would only pile up.
    pub(crate) async fn sweep_claims(&self, node: &str) -> Result<(), Failure> {
        let (end, mut from) = (self.look_up(self.station.id()).await?.map_or(0, |own| own.0), 1);
        while let Some((revision, holder)) =
            self.station.next::<Holder>(Shelf::State, "claim", from).await?.filter(|it| it.0 < end)
        {
            (holder.node == node).then(|| self.releases.send(revision));
            from = revision + 1;
        }
        Ok(())
    }
}
