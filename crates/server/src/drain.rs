//! A server's way out: what can move goes to other nodes, and the rest ends here.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::select;
use tickwire_client::protocol::Draining;
use tickwire_client::{Code, Failure};
use tokio::time::{sleep, timeout};

use crate::Hub;
use crate::actor::Registry;

/// How long rooms and actors have to save, once a drain has closed them.
pub(crate) const LAST_WORDS: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(10);
/// For a node that has started since, and players whose match has ended.
const GIVE_AWAY_EVERY: Duration = Duration::from_millis(500);

pub(crate) async fn until(is_so: impl Fn() -> bool) {
    while !is_so() {
        sleep(LOOK_EVERY).await;
    }
}

impl Hub {
    /// Whether the server is about to stop, and so takes no new players or rooms.
    pub fn is_draining(&self) -> bool {
        self.0.is_draining.load(Ordering::SeqCst)
    }

    pub(crate) fn refuse_if_draining(&self) -> Result<(), Failure> {
        match self.is_draining() {
            true => Err(Failure::new(Code::DRAINING, "the server is about to stop")),
            false => Ok(()),
        }
    }

    pub(crate) fn refuse_if_closed(&self) -> Result<(), Failure> {
        if self.0.is_closed.load(Ordering::SeqCst) { self.refuse_if_draining() } else { Ok(()) }
    }

    /// Those that are busy stop at a later look.
    async fn give_up_names(&self) {
        while let Some(cluster) = self.membership() {
            if self.gives_way() {
                cluster.keeperships.lock().clear();
                self.0.actors.lock().stop_all();
            }
            sleep(5 * LOOK_EVERY).await;
        }
        std::future::pending().await
    }

    /// Takes no new players or rooms, and waits up to `patience` for matches to move or to end.
    pub(crate) async fn drain(&self, patience: Duration) {
        self.0.is_draining.store(true, Ordering::SeqCst);
        let expects_more =
            || self.membership().is_some_and(|cluster| self.now() < *cluster.expects_until.lock());
        let (mut bound, is_empty) =
            (BTreeSet::new(), || !expects_more() && self.0.directory.lock().len() == 0);
        let drained = async {
            if let Some(cluster) = self.membership() {
                _ = cluster.lease.renew().await;
            }
            self.give_away(&mut bound).await;
            _ = self.broadcast(&self.players(), &Draining { seconds: patience.as_secs() as u32 });
            self.0.directory.lock().close_when_empty();
            while timeout(GIVE_AWAY_EVERY, until(is_empty)).await.is_err() {
                self.give_away(&mut bound).await;
            }
            self.give_away(&mut bound).await;
            // Those who have moved are sent the answers to their last calls here.
            _ = timeout(
                self.patience(),
                until(|| self.membership().is_none() || self.0.owed.load(Ordering::Relaxed) == 0),
            )
            .await;
        };
        let patience = if self.is_expelled() { Duration::ZERO } else { patience };
        _ = timeout(patience, select(pin!(drained), pin!(self.give_up_names()))).await;
    }

    pub(crate) async fn close_rooms(&self) {
        self.0.is_draining.store(true, Ordering::SeqCst);
        self.0.is_closed.store(true, Ordering::SeqCst);
        // Before they can hear of their rooms' end, so that they look for them elsewhere.
        for player in self.players().iter().filter(|_| self.is_expelled()) {
            player.kick(Failure::new(Code::UNAVAILABLE, "this node is out of its cluster"));
        }
        self.0.directory.lock().close_all();
        self.wait_for_chores(|_, others| others == 0).await;
    }

    /// Last of all, since a room that closes or a player who is logged out may still have word for one.
    pub(crate) async fn stop_actors(&self) {
        self.wait_for_chores(|_, others| others == 0).await;
        self.wait_for_chores(|actors, others| actors.stop_all() + others == 0).await;
        self.stop_modules().await;
        self.leave_cluster().await;
    }

    /// `is_done` is given the actors, and the count of the other chores.
    async fn wait_for_chores(&self, is_done: impl Fn(&Registry, usize) -> bool) {
        // Dispatchers may have yet to start some.
        sleep(LOOK_EVERY).await;
        let look = || {
            let actors = self.0.actors.lock();
            let others = (Arc::strong_count(&self.0.chores) - 1).saturating_sub(actors.census()[0]);
            is_done(&actors, others)
        };
        if timeout(LAST_WORDS, until(look)).await.is_err() {
            tracing::warn!(left = Arc::strong_count(&self.0.chores) - 1, "stopping with chores unfinished");
        }
    }
}
