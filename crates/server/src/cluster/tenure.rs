//! This node's claims. All who need a name here share one, which is let go with the last of them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tickwire_client::Failure;
use tickwire_cluster::Claim;
use tokio::sync::OwnedMutexGuard;
use tokio::time::sleep;

use super::{Membership, RETRY_AFTER, elsewhere};

pub(super) type Tenures = Arc<Mutex<HashMap<String, Weak<Tenure>>>>;

/// Any text, as a word that NATS takes.
pub(crate) fn name_for(kind: &str, text: impl AsRef<[u8]>) -> String {
    format!("{kind}.{}", hex::encode(&digest(&SHA256, text.as_ref()).as_ref()[..16]))
}

pub(crate) struct Tenure {
    name: String,
    all: Tenures,
    claim: Arc<tokio::sync::Mutex<Option<Claim>>>,
    /// Each session that has not quite ended holds a clone.
    pub(super) sessions: Arc<()>,
}

/// The sole right to take a name, or to give it up.
pub(crate) struct Turn {
    pub(crate) claim: OwnedMutexGuard<Option<Claim>>,
    pub(crate) tenure: Arc<Tenure>,
}

impl Tenure {
    pub(crate) async fn turn(self: Arc<Self>) -> Turn {
        Turn { claim: self.claim.clone().lock_owned().await, tenure: self }
    }

    pub(crate) fn try_turn(self: Arc<Self>) -> Option<Turn> {
        Some(Turn { claim: self.claim.clone().try_lock_owned().ok()?, tenure: self })
    }
}

impl Turn {
    /// For a name that another node has taken over, or is about to.
    pub(crate) fn cede(mut self) {
        self.claim.take().into_iter().for_each(Claim::forget);
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        let mut all = self.all.lock();
        if all.get(&self.name).is_some_and(|known| known.strong_count() == 0) {
            all.remove(&self.name);
        }
    }
}

impl Membership {
    pub(crate) fn tenure(&self, name: &str) -> Arc<Tenure> {
        let mut all = self.tenures.lock();
        all.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let new = Arc::new(Tenure {
                name: name.into(),
                all: self.tenures.clone(),
                claim: Arc::default(),
                sessions: Arc::default(),
            });
            all.insert(name.into(), Arc::downgrade(&new));
            new
        })
    }

    pub(super) fn holds(&self, name: &str) -> bool {
        let tenure = self.tenures.lock().get(name).and_then(Weak::upgrade);
        tenure.is_some_and(|tenure| tenure.claim.try_lock().is_ok_and(|claim| claim.is_some()))
    }

    /// Takes a name unless another node has it.
    pub(crate) async fn hold(&self, name: &str) -> Result<Turn, Failure> {
        let mut turn = self.tenure(name).turn().await;
        if turn.claim.is_none() {
            *turn.claim = Some(self.lease.claim(name).await?.map_err(|_| elsewhere())?);
        }
        Ok(turn)
    }

    /// The same, even from the node `from`. It waits for NATS, since a write that has failed may have been made.
    pub(crate) async fn inherit(&self, turn: &mut Turn, from: &str) -> Result<(), Failure> {
        while !self.lease.is_over() {
            match self.lease.inherit(&turn.tenure.name, from).await {
                Ok(claim) => return claim.map(|claim| *turn.claim = Some(claim)).map_err(|_| elsewhere()),
                Err(_) => sleep(RETRY_AFTER).await,
            }
        }
        self.lease.check()
    }
}
