//! What came of a relayed match: by its players' word, or by a verifier's.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tickwire_client::protocol::{Report, RoomId, Verdict};
use tickwire_client::{Code, Failure};
use tickwire_cluster::Wired;
use tickwire_sync::Build;
use tokio::sync::Semaphore;

use crate::{Hub, Notes, Player};

/// That of the verdict's file.
const FORMAT: u32 = 1;
const VERIFIER_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RESULT_LEN: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Witness {
    pub(super) id: String,
    pub(super) report: Option<Wired<Report>>,
    pub(super) has_quit: bool,
    /// They played on when the others had reported.
    pub(super) objects: bool,
}

pub(super) struct Case {
    pub(super) room: RoomId,
    pub(super) build: Build,
    pub(super) witnesses: BTreeMap<u16, Witness>,
    pub(super) notes: Notes,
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

/// A checksum of 0 is none, and contradicts no other.
fn agree(first: &Option<Wired<Report>>, second: &Option<Wired<Report>>) -> bool {
    match (first, second) {
        (Some(Wired(a)), Some(Wired(b))) => {
            (a.tick, &a.result) == (b.tick, &b.result)
                && (a.checksum == b.checksum || a.checksum.min(b.checksum) == 0)
        }
        _ => first == second,
    }
}

impl Case {
    pub(super) async fn settle(self, replay: Vec<u8>, hub: Hub) {
        if hub.is_expelled() {
            return;
        }
        let mut verdict = self.by_reports();
        if hub.settings().replays
            && let Err(error) = self.file(replay, &mut verdict, &hub).await
        {
            tracing::error!(room = self.room.0, %error, "a match could not be saved");
        }
        hub.clone().pronounce(verdict.clone(), self.notes, Vec::new()).await;
        self.witnesses.values().for_each(|witness| drop(hub.tell(&witness.id, &verdict)));
    }

    fn by_reports(&self) -> Verdict {
        let heard = self.witnesses.values().filter(|witness| witness.report.is_some() || witness.objects);
        let words = Vec::from_iter(heard.map(|witness| &witness.report));
        let has_majority = |word: &&Option<Wired<Report>>| {
            words.iter().filter(|other| agree(other, word)).count() * 2 > words.len()
        };
        Verdict {
            room: self.room,
            result: words
                .iter()
                .copied()
                .find(has_majority)
                .and_then(|word| Some(word.as_ref()?.0.result.clone())),
            is_verified: false,
            is_disputed: words.iter().any(|word| words.iter().any(|other| !agree(word, other))),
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
        let (path, verifier, replay) =
            (hub.replay_path(self.room), hub.settings().verifier.clone(), Bytes::from(replay));
        let write = async |path: PathBuf, bytes: Vec<u8>| hub.write_file(path, bytes.into()).await;
        hub.spawn_chore(hub.clone().share_replay(self.room, replay.clone()));
        hub.write_file(path.clone(), replay).await?;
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
                .map(|Wired(it)| json!({ "tick": it.tick, "checksum": it.checksum, "result": it.result }));
            json!({ "seat": seat, "player": id, "report": report })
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
    pub(crate) async fn pronounce(self, verdict: Verdict, notes: Notes, players: Vec<Player>) {
        tracing::info!(
            room = verdict.room.0,
            result = verdict.result,
            is_disputed = verdict.is_disputed,
            "a match has ended"
        );
        for hook in &self.0.app.hooks.verdict {
            hook(self.clone(), verdict.clone(), notes.clone()).await;
        }
        self.note_event(
            None,
            Some(verdict.room),
            format_args!("result: {}", verdict.result.as_deref().unwrap_or("none")),
        );
        _ = self.broadcast(&players, &verdict);
    }

    /// Has the settings' verifier judge a match's replay, and returns its word.
    pub async fn verify(&self, room: RoomId) -> Result<String, Failure> {
        let (verifier, path) = (self.settings().verifier.clone(), self.replay_path(room));
        if !verifier.is_empty()
            && !path.exists()
            && let Some(cluster) = self.cluster()
        {
            self.write_file(path.clone(), cluster.replay(room).await?.into())
                .await
                .map_err(|error| Failure::new(Code::INTERNAL, error))?;
        }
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
}

/// It prints into a file, which unlike a pipe never fills.
fn verify(program: &str, arguments: &[String], replay: &Path) -> io::Result<String> {
    let (printed, start) = (
        replay.with_extension(format!("{}-{:?}.out", std::process::id(), std::thread::current().id())),
        Instant::now(),
    );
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
