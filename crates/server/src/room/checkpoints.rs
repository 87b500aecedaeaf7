//! Rooms that outlive their node.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;
use tickwire_client::protocol::RoomId;
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Node, Shelf};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::Handle;
use super::moving::{ADOPT, Purpose, Saved, Transfer};
use crate::cluster::{Membership, Need};
use crate::{Hub, Whom};

/// A room that brings its nodes down must not bring them all down.
const MAX_RESETS: u8 = 3;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_AFTER: Duration = Duration::from_millis(500);
const RESTARTS_AT_ONCE: usize = 16;
const RESTART_TRIES: u32 = 4;

impl Membership {
    pub(super) async fn write_checkpoint(&self, saved: &Saved) -> Result<(), Failure> {
        self.lease.check()?;
        self.station
            .put(Shelf::State, &format!("saved.{}.{}", self.station.id(), saved.charter.id), saved, None)
            .await
            .map(drop)
    }

    pub(super) async fn remove_checkpoint(&self, room: RoomId) -> Result<(), Failure> {
        match self
            .station
            .get::<IgnoredAny>(Shelf::State, &format!("saved.{}.{room}", self.station.id()))
            .await?
        {
            Some((revision, _)) => self.station.remove(Shelf::State, revision).await,
            None => Ok(()),
        }
    }
}

impl Hub {
    /// It goes on until what it returns is dropped. The first is made at once.
    pub(super) fn keep_checkpoints(
        &self,
        handle: &Arc<Handle>,
        every: Option<Duration>,
    ) -> Option<oneshot::Sender<()>> {
        let (every, (closing, mut closed)) =
            (self.membership().and(every)?.max(SHORTEST_INTERVAL), oneshot::channel());
        let (hub, room) = (self.clone(), handle.id);
        self.spawn_chore(async move {
            let (cluster, mut pause, mut may_have_one) =
                (hub.membership().expect("it is a node"), SHORTEST_INTERVAL, true);
            while timeout(std::mem::replace(&mut pause, every), &mut closed).await.is_err() {
                let saved = async {
                    cluster.lease.check()?;
                    cluster.write_checkpoint(&hub.save(room, None).await?.saved).await
                };
                let code = saved.await.err().map(|why| why.code);
                match code {
                    None => hub.count("checkpoints", "written", 1),
                    Some(Code::NOT_FOUND | Code::FORBIDDEN) => {}
                    Some(_) => hub.count("checkpoints", "failed", 1),
                }
                // The last would grow ever older.
                if may_have_one && matches!(code, Some(Code::FULL | Code::FORBIDDEN)) {
                    (code == Some(Code::FULL)).then(|| {
                        tracing::warn!(room = room.0, "a room's checkpoint is over 900 KiB, and is not kept")
                    });
                    may_have_one = cluster.remove_checkpoint(room).await.is_err();
                }
                may_have_one |= !matches!(code, Some(Code::FULL | Code::FORBIDDEN));
            }
            while cluster.remove_checkpoint(room).await.is_err() {
                sleep(RETRY_AFTER).await;
            }
        });
        Some(closing)
    }

    pub(crate) async fn restart_rooms(&self, failed: &Node) -> Result<(), Failure> {
        let Some(Membership { station, .. }) = self.membership() else { return Ok(()) };
        let prefix = &format!("saved.{}", failed.id);
        let all = stream::try_unfold(1, |from| async move {
            let found = station.next::<Saved>(Shelf::State, prefix, from).await?;
            Ok::<_, Failure>(found.map(|(revision, saved)| ((revision, saved), revision + 1)))
        });
        let restart = |(revision, saved)| async move {
            // With no game node, no player is kept waiting.
            self.place(&Need::default())?;
            self.restart_room(failed, saved).await;
            station.remove(Shelf::State, revision).await
        };
        all.boxed().try_for_each_concurrent(RESTARTS_AT_ONCE, restart).await
    }

    /// Its players cannot log in anywhere until this is over, so it does not wait for a node that may come.
    pub(super) async fn restart_room(&self, from: &Node, mut saved: Saved) {
        saved.charter.resets += 1;
        let (room, resets, kind) =
            (saved.charter.id, saved.charter.resets, saved.charter.recipe.0.kind.clone());
        let transfer = Transfer {
            from: from.id.clone(),
            purpose: Purpose::Restart,
            room: Some(saved),
            travellers: Vec::new(),
        };
        let mut why = Failure::new(Code::FULL, "it has been started again three times");
        for turn in (0..RESTART_TRIES).filter(|_| resets <= MAX_RESETS) {
            let heir = self.place(&Need {
                kind: Some(&kind),
                region: Some(&from.region),
                heir_to: Some(from),
                ..Need::default()
            });
            let restart = async {
                let heir = Whom::Node(heir?.id.clone());
                sleep(RETRY_AFTER * turn).await;
                self.errand(heir, &ADOPT, &transfer).await
            };
            match restart.await {
                Ok(()) => return tracing::warn!(room, resets, "a room has gone back to its checkpoint"),
                Err(failure) => why = failure,
            }
        }
        self.count("rooms_failed", "node", 1);
        tracing::error!(room, cause = why.text, "a room has ended with its node");
    }
}
