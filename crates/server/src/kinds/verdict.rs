//! What came of a relayed match: by its players' word, or by a verifier's.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;
use tickwire_client::protocol::{Report, RoomId, Verdict};
use tickwire_sync::Build;

use crate::keys::{make_folder, write_whole};
use crate::{Hub, Player, Settings};

/// That of the verdict's file.
const FORMAT: u32 = 1;
const VERIFIER_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RESULT_LEN: usize = 1024;

pub(super) struct Witness {
    pub(super) player: Player,
    pub(super) report: Option<Report>,
    pub(super) has_quit: bool,
}

pub(super) struct Case {
    pub(super) room: RoomId,
    pub(super) build: Build,
    pub(super) replay: Vec<u8>,
    pub(super) witnesses: BTreeMap<u16, Witness>,
}

impl Case {
    pub(super) async fn settle(self, hub: Hub) {
        let ids = Vec::from_iter(self.witnesses.values().map(|witness| witness.player.0.id.clone()));
        let (_turn, shared) = (hub.0.verifiers.acquire().await, hub.clone());
        let Ok(verdict) = hub.work(move || self.judge(shared.settings())).await else { return };
        _ = hub.broadcast(&Vec::from_iter(ids.iter().filter_map(|id| hub.player(id))), &verdict);
    }

    fn by_reports(&self) -> Verdict {
        let reports = Vec::from_iter(self.witnesses.values().filter_map(|witness| witness.report.as_ref()));
        let has_majority =
            |report: &&&Report| reports.iter().filter(|other| *other == *report).count() * 2 > reports.len();
        Verdict {
            room: self.room,
            result: reports.iter().find(has_majority).map(|report| report.result.clone()),
            is_verified: false,
            is_disputed: reports.iter().any(|report| *report != reports[0]),
            silent: self
                .witnesses
                .iter()
                .filter(|(_, witness)| witness.report.is_none())
                .map(|(seat, _)| *seat)
                .collect(),
        }
    }

    fn judge(self, settings: &Settings) -> Verdict {
        let mut verdict = self.by_reports();
        if settings.replays
            && let Err(error) = self.file(settings, &mut verdict)
        {
            tracing::error!(room = self.room.0, %error, "a match could not be saved");
        }
        tracing::info!(
            room = self.room.0,
            result = verdict.result,
            is_disputed = verdict.is_disputed,
            "a match has ended"
        );
        verdict
    }

    fn file(&self, settings: &Settings, verdict: &mut Verdict) -> io::Result<()> {
        let folder = settings.data.join("replays");
        let path = folder.join(format!("{}.replay", self.room));
        make_folder(&folder).and_then(|()| write_whole(&path, &self.replay))?;
        let word =
            settings.verifier.split_first().map(|(program, arguments)| verify(program, arguments, &path));
        match &word {
            Some(Ok(result)) => {
                verdict.is_disputed |= verdict.result.as_ref().is_some_and(|reported| reported != result);
                (verdict.result, verdict.is_verified) = (Some(result.clone()), true);
            }
            Some(Err(error)) => {
                tracing::warn!(room = self.room.0, %error, "the verifier has given no result")
            }
            None => {}
        }
        let seats = self.witnesses.iter().map(|(seat, Witness { player, report, .. })| {
            let report = report
                .as_ref()
                .map(|it| json!({ "tick": it.tick, "checksum": it.checksum, "result": it.result }));
            json!({ "seat": seat, "player": player.id(), "report": report })
        });
        let record = json!({
            "format": FORMAT, "room": self.room.0, "build": self.build.name(), "result": verdict.result,
            "is_verified": verdict.is_verified, "is_disputed": verdict.is_disputed, "seats": Vec::from_iter(seats),
            "verifier_error": word.and_then(Result::err).map(|error| error.to_string()),
        });
        write_whole(&path.with_extension("json"), format!("{record:#}\n").as_bytes())
    }
}

/// It prints into a file, which unlike a pipe never fills.
fn verify(program: &str, arguments: &[String], replay: &Path) -> io::Result<String> {
    let (printed, start) = (replay.with_extension("out"), Instant::now());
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
