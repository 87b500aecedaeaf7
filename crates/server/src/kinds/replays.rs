//! Where replays are kept: in the folder of data, and in a cluster also in NATS.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use bytes::Bytes;
use tickwire_client::protocol::RoomId;
use tickwire_cluster::Shelf;
use tokio::time::sleep;

use crate::Hub;
use crate::keys::{make_folder, write_whole};

/// While NATS is away, a replay is tried so often, and so many times.
const RETRY_EVERY: Duration = Duration::from_secs(2);
const MAX_TRIES: u32 = 150;

impl Hub {
    pub(super) fn replay_path(&self, room: RoomId) -> PathBuf {
        self.settings().data.join("replays").join(format!("{room}.replay"))
    }

    pub(super) async fn write_file(&self, path: PathBuf, bytes: Bytes) -> io::Result<()> {
        let write =
            move || path.parent().map_or(Ok(()), make_folder).and_then(|()| write_whole(&path, &bytes));
        self.work(write).await.map_err(io::Error::other)?
    }

    pub(super) async fn share_replay(self, room: RoomId, replay: Bytes) {
        let Some(cluster) = self.membership() else { return };
        for _ in (0..MAX_TRIES).take_while(|_| !cluster.lease.is_over()) {
            if cluster.lease.check().is_ok()
                && cluster.station.write_file(Shelf::Replays, &room.to_string(), replay.clone()).await.is_ok()
            {
                return;
            }
            sleep(RETRY_EVERY).await;
        }
        tracing::error!(room = room.0, "a replay is only in this node's folder");
    }

    /// Keeps a match's replay and verdict for so much longer than `replay_days` from now, by putting their files' times forward. A cluster keeps
    /// the replay for a year. It returns whether there is one.
    pub async fn keep_replay(&self, room: RoomId, span: Duration) -> bool {
        let (path, time) =
            (self.replay_path(room), UNIX_EPOCH + self.date() + span.min(Duration::from_hours(24 * 36_500)));
        let touch = move |path: &Path| File::options().write(true).open(path)?.set_modified(time);
        let is_here = self.work(move || touch(&path).and(touch(&path.with_extension("json"))).is_ok()).await
            == Ok(true);
        let in_cluster = async {
            let (station, name) = (&self.membership()?.station, room.to_string());
            station
                .write_file(Shelf::Evidence, &name, station.read_file(Shelf::Replays, &name).await.ok()??)
                .await
                .ok()
        };
        in_cluster.await.is_some() || is_here
    }
}

/// Deletes the files of matches that are older than the settings keep, once an hour.
pub(crate) async fn prune_replays(hub: Hub) {
    loop {
        let settings = hub.settings();
        let (folder, oldest) = (
            settings.data.join("replays"),
            UNIX_EPOCH + hub.date().saturating_sub(Duration::from_hours(24) * settings.replay_days),
        );
        let prune_one = move |path: PathBuf| {
            let is_ours = path.extension().is_some_and(|it| it == "replay" || it == "json" || it == "part");
            if is_ours && path.metadata()?.modified()? < oldest { fs::remove_file(path) } else { Ok(()) }
        };
        let prune = move || {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries.filter_map(|entry| prune_one(entry.path()).err()).last()
        };
        if settings.replays
            && settings.replay_days > 0
            && !settings.is_only_gateway()
            && let Ok(Some(error)) = hub.work(prune).await
        {
            tracing::warn!(%error, "old replays could not be deleted");
        }
        sleep(Duration::from_hours(1)).await;
    }
}
