//! What came of a relayed match: by its players' word, or by a verifier's.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde_json::json;
use tickwire_client::protocol::{Report, RoomId, Verdict};
use tickwire_client::{Code, Failure};
use tickwire_sync::Build;
use tokio::sync::Semaphore;

use crate::keys::{make_folder, write_whole};
use crate::{Hub, Player};

/// That of the verdict's file.
const FORMAT: u32 = 1;
const VERIFIER_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RESULT_LEN: usize = 1024;

pub(super) struct Witness {
    pub(super) id: Arc<str>,
    pub(super) report: Option<Report>,
    pub(super) has_quit: bool,
    /// They played on when the others had reported.
    pub(super) objects: bool,
}

pub(super) struct Case {
    pub(super) room: RoomId,
    pub(super) build: Build,
    pub(super) witnesses: BTreeMap<u16, Witness>,
}

/// Verifiers that run, and matches that wait for one.
pub(crate) struct Bench {
    running: Semaphore,
    waiting: Semaphore,
}

impl Default for Bench {
    fn default() -> Self {
        Self { running: Semaphore::new(2), waiting: Semaphore::new(256) }
    }
}

impl Case {
    pub(super) async fn settle(self, replay: Vec<u8>, hub: Hub) {
        let mut verdict = self.by_reports();
        if hub.settings().replays
            && let Err(error) = self.file(replay, &mut verdict, &hub).await
        {
            tracing::error!(room = self.room.0, %error, "a match could not be saved");
        }
        tracing::info!(
            room = self.room.0,
            result = verdict.result,
            is_disputed = verdict.is_disputed,
            "a match has ended"
        );
        let players = Vec::from_iter(self.witnesses.values().filter_map(|witness| hub.player(&witness.id)));
        hub.pronounce(verdict, players).await;
    }

    fn by_reports(&self) -> Verdict {
        let heard = self.witnesses.values().filter(|witness| witness.report.is_some() || witness.objects);
        let words = Vec::from_iter(heard.map(|witness| &witness.report));
        let has_majority =
            |word: &&Option<Report>| words.iter().filter(|other| *other == word).count() * 2 > words.len();
        Verdict {
            room: self.room,
            result: words
                .iter()
                .copied()
                .find(has_majority)
                .and_then(|word| Some(word.as_ref()?.result.clone())),
            is_verified: false,
            is_disputed: words.iter().any(|word| *word != words[0]),
            silent: self
                .witnesses
                .iter()
                .filter(|(_, witness)| witness.report.is_none())
                .map(|(seat, _)| *seat)
                .collect(),
        }
    }

    /// The files are saved before the verifier has its turn, so that a server which stops meanwhile still has the players' word.
    async fn file(&self, replay: Vec<u8>, verdict: &mut Verdict, hub: &Hub) -> io::Result<()> {
        let (folder, verifier) = (hub.settings().data.join("replays"), &hub.settings().verifier);
        let path = hub.replay_path(self.room);
        let write = async |path: PathBuf, bytes: Vec<u8>| {
            let folder = folder.clone();
            hub.work(move || make_folder(&folder).and_then(|()| write_whole(&path, &bytes)))
                .await
                .map_err(io::Error::other)?
        };
        write(path.clone(), replay).await?;
        write(
            path.with_extension("json"),
            self.record(verdict, (!verifier.is_empty()).then(|| "it has not run".into())),
        )
        .await?;
        if verifier.is_empty() {
            return Ok(());
        }
        let word = hub.verify(self.room).await.inspect_err(
            |error| tracing::warn!(room = self.room.0, %error, "the verifier has given no result"),
        );
        if let Ok(result) = &word {
            verdict.is_disputed |= verdict.result.as_ref().is_some_and(|reported| reported != result);
            (verdict.result, verdict.is_verified) = (Some(result.clone()), true);
        }
        write(path.with_extension("json"), self.record(verdict, word.err().map(|error| error.to_string())))
            .await
    }

    fn record(&self, verdict: &Verdict, verifier_error: Option<String>) -> Vec<u8> {
        let seats = self.witnesses.iter().map(|(seat, Witness { id, report, .. })| {
            let report = report
                .as_ref()
                .map(|it| json!({ "tick": it.tick, "checksum": it.checksum, "result": it.result }));
            json!({ "seat": seat, "player": **id, "report": report })
        });
        let record = json!({
            "format": FORMAT, "room": self.room.0, "build": self.build.name(), "result": verdict.result,
            "is_verified": verdict.is_verified, "is_disputed": verdict.is_disputed, "seats": Vec::from_iter(seats),
            "verifier_error": verifier_error,
        });
        format!("{record:#}\n").into()
    }
}

impl Hub {
    /// Players hear last, so that what a hook stores is there when they ask for it.
    pub(crate) async fn pronounce(self, verdict: Verdict, players: Vec<Player>) {
        for hook in &self.0.app.hooks.verdict {
            hook(self.clone(), verdict.clone()).await;
        }
        _ = self.broadcast(&players, &verdict);
    }

    fn replay_path(&self, room: RoomId) -> PathBuf {
        self.settings().data.join("replays").join(format!("{room}.replay"))
    }

    /// Has the settings' verifier judge a match's replay, and returns its word.
    pub async fn verify(&self, room: RoomId) -> Result<String, Failure> {
        let (verifier, path) = (self.settings().verifier.clone(), self.replay_path(room));
        let _place = self
            .0
            .bench
            .waiting
            .try_acquire()
            .map_err(|_| Failure::new(Code::BUSY, "256 matches were waiting for it"))?;
        let _turn = self.0.bench.running.acquire().await;
        let judge = move || match verifier.split_first() {
            None => Err(Failure::new(Code::NOT_FOUND, "the server has no verifier")),
            Some(_) if !path.exists() => Err(Failure::new(Code::NOT_FOUND, "the match has no replay")),
            Some((program, arguments)) => {
                verify(program, arguments, &path).map_err(|error| Failure::new(Code::INTERNAL, error))
            }
        };
        self.work(judge).await?
    }

    /// Keeps a match's replay and verdict for so much longer than `replay_days` from now, by putting their files' times forward. It returns
    /// whether there is a replay.
    pub async fn keep_replay(&self, room: RoomId, span: Duration) -> bool {
        let (path, time) =
            (self.replay_path(room), UNIX_EPOCH + self.date() + span.min(Duration::from_hours(24 * 36_500)));
        let touch = move |path: &Path| File::options().write(true).open(path)?.set_modified(time);
        self.work(move || touch(&path).and(touch(&path.with_extension("json"))).is_ok()).await == Ok(true)
    }
}

/// Deletes the files of matches that are older than the settings keep, once an hour.
pub(crate) async fn prune_replays(hub: Hub) {
    while hub.settings().replays && hub.settings().replay_days > 0 {
        let folder = hub.settings().data.join("replays");
        let oldest =
            UNIX_EPOCH + hub.date().saturating_sub(Duration::from_hours(24) * hub.settings().replay_days);
        let prune_one = move |path: PathBuf| {
            let is_ours = path.extension().is_some_and(|it| it == "replay" || it == "json" || it == "part");
            if is_ours && path.metadata()?.modified()? < oldest { fs::remove_file(path) } else { Ok(()) }
        };
        let prune = move || {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries.filter_map(|entry| prune_one(entry.path()).err()).last()
        };
        if let Ok(Some(error)) = hub.work(prune).await {
            tracing::warn!(%error, "old replays could not be deleted");
        }
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}

/// It prints into a file, which unlike a pipe never fills.
fn verify(program: &str, arguments: &[String], replay: &Path) -> io::Result<String> {
    let (printed, start) =
        (replay.with_extension(format!("{:?}.out", std::thread::current().id())), Instant::now());
    let run = || {
        let mut child = Command::new(program)
            .args(arguments)
            .arg(replay)
            .stdin(Stdio::null())
            .stdout(File::create(&printed)?)
            .spawn()?;
        while child.try_wait()?.is_none() && start.elapsed() < VERIFIER_TIMEOUT {
            std::thread::sleep(Duration::from_millis(10));
        }
        child.kill()?;
        let (status, text) =
            (child.wait()?, io::read_to_string(File::open(&printed)?.take(2 * MAX_RESULT_LEN as u64))?);
        match text.trim() {
            _ if !status.success() => {
                Err(io::Error::other(format!("it ended with {status}, after {:.0?}", start.elapsed())))
            }
            result if (1..=MAX_RESULT_LEN).contains(&result.len()) => Ok(result.into()),
            _ => Err(io::Error::other("it must print 1 to 1,024 bytes")),
        }
    };
    let result = run().map_err(|error| io::Error::other(format!("{program}: {error}")));
    fs::remove_file(&printed).and(result)
}
