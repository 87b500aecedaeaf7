use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use tickwire::sync::{Note, Replay, ReplayError};

use crate::report::{Report, rounded};

const MAX_FILE_LEN: u64 = 2 << 30;
/// How many notes are shown to people. JSON has all.
const NOTES_SHOWN: usize = 40;

/// Look into, compare and check replay files
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire replay verify duel.replay")]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Show a replay's header, length, pauses and changes of seat. It works for any game
    #[command(after_help = "Example:\n  tickwire replay info duel.replay")]
    Info { file: PathBuf },
    /// Fail if two replays differ, and say at which tick and in which fields. It works for any game
    #[command(after_help = "Example:\n  tickwire replay diff mine.replay theirs.replay")]
    Diff { a: PathBuf, b: PathBuf },
    /// Run a bundled game through a replay, and fail if anything in it was changed
    #[command(after_help = "Example:\n  tickwire replay verify duel.replay")]
    Verify { file: PathBuf },
}

fn read(path: &Path) -> anyhow::Result<Replay> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_FILE_LEN + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_LEN, "it is over the limit of 2 GiB");
        Ok(Replay::read(&bytes)?)
    };
    read().with_context(|| format!("cannot read {path:?}"))
}

fn ending(replay: &Replay) -> &'static str {
    if replay.is_complete() { "" } else { "; the file was cut short before the match's end" }
}

fn info(replay: &Replay) -> Report {
    let (header, range, mut frames) = (replay.header(), replay.ticks(), replay.frames());
    let (mut length, mut commands, mut notes) = (Duration::ZERO, 0, Vec::new());
    while let Some(frame) = frames.next_frame() {
        (length, commands) = (length.saturating_add(frame.duration()), commands + frame.commands().count());
        notes.extend(
            frame.notes().filter(|note| *note != Note::Ended).map(|note| (frame.tick().0, note.to_string())),
        );
    }
    let (ticks, teams) =
        (range.end.0 - range.start.0, Vec::from_iter(header.seats.iter().map(|seat| seat.team)));
    let (checksum, (rate, per)) =
        (replay.checksums().last().map(|(_, sum)| format!("{sum:08x}")), header.rate.ratio());
    let shown = notes.iter().take(NOTES_SHOWN).map(|(tick, note)| format!("\ntick {tick:<5} {note}"));
    let more = (notes.len() > NOTES_SHOWN).then(|| format!("\nand {} more notes", notes.len() - NOTES_SHOWN));
    let text = format!(
        "build      {}\nseed       {}\nseats      {}, on the teams {teams:?}\n\
         ticks      {ticks} from tick {}, at {}: {:.1} s{}\ncommands   {commands}\nkeyframes  {}\nchecksums  {}, the last {}{}",
        header.build,
        header.seed,
        teams.len(),
        range.start,
        header.rate,
        length.as_secs_f64(),
        ending(replay),
        replay.keyframes().len(),
        replay.checksums().len(),
        checksum.as_deref().unwrap_or("none"),
        shown.chain(more).collect::<String>(),
    );
    let json = json!({
        "game": header.build.name(), "build": format!("{:016x}", header.build.hash()), "seed": header.seed,
        "seats": teams.len(), "teams": teams, "tick_rate": f64::from(rate) / f64::from(per), "first_tick": range.start.0,
        "ticks": ticks, "seconds": rounded(length.as_secs_f64()), "complete": replay.is_complete(), "commands": commands,
        "keyframes": replay.keyframes().len(), "checksums": replay.checksums().len(), "checksum": checksum,
        "notes": Vec::from_iter(notes.iter().map(|(tick, note)| json!({ "tick": tick, "note": note }))),
    });
    Report { text, json, failure: None }
}

fn diff(first: &Replay, second: &Replay) -> Report {
    let found = first.diff(second);
    let fields = found
        .iter()
        .flat_map(|found| found.fields())
        .map(|it| json!({ "field": it.field, "a": it.values[0], "b": it.values[1] }));
    let (tick, words) = (
        found.as_ref().and_then(|found| found.tick()).map(|tick| tick.0),
        found.as_ref().map(ToString::to_string),
    );
    Report {
        json: json!({ "same": found.is_none(), "tick": tick, "fields": Vec::from_iter(fields), "difference": words }),
        failure: found.is_some().then(|| "the replays differ".into()),
        text: words.unwrap_or("the replays are the same".into()),
    }
}

fn verify(path: &Path) -> anyhow::Result<Report> {
    let replay = read(path)?;
    let verified = match replay.header().build.name().starts_with("arena") {
        true => replay.verify::<arena::Arena>(&arena::build()),
        false => replay.verify::<duel::Duel>(&duel::build()),
    };
    let verified = match verified {
        Err(error @ ReplayError::Build { .. }) => bail!("{error}. For your own game, call `Replay::verify`"),
        verified => verified.with_context(|| format!("{path:?} does not verify"))?,
    };
    ensure!(verified.checksums > 0, "{path:?} has no checksum to compare{}", ending(&replay));
    let (checksum, first) = (format!("{:08x}", verified.checksum), replay.ticks().start.0);
    let trusted = if first > 0 {
        format!("; it begins at tick {first}, from a state that is taken on trust")
    } else {
        String::new()
    };
    Ok(Report {
        text: format!(
            "{} ticks were run, and the {} that have a checksum are right. They end at {checksum}{trusted}{}",
            verified.ticks,
            verified.checksums,
            ending(&replay)
        ),
        json: json!({
            "first_tick": first, "ticks": verified.ticks, "checksums": verified.checksums, "checksum": checksum,
            "complete": replay.is_complete(),
        }),
        failure: None,
    })
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        match self.action {
            Action::Info { file } => Ok(info(&read(&file)?)),
            Action::Diff { a, b } => Ok(diff(&read(&a)?, &read(&b)?)),
            Action::Verify { file } => verify(&file),
        }
    }
}
