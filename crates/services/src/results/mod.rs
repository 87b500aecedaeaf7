//! What came of the matches that matchmaking has made: results, ratings, leaderboards and players' reports.

mod board;
mod ratings;
mod reports;
mod routes;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwire_client::Failure;
use tickwire_client::protocol::{RoomId, Verdict};
use tickwire_server::{App, Errand, Hub, Module, Notes, Whom};

pub use self::board::{Standing, standing, top};
pub(crate) use self::routes::played;
use crate::api::Api;
use crate::chores::{every, every_at_one, kept};
use crate::store::days;
use crate::{Schema, Store, Tx};

/// A room's note with its roster.
const NOTE: &str = "results";
const EXPECT: Errand<(u64, Roster), ()> = Errand::new("expect a result");
const IS_RATED: Errand<(u64, String), bool> = Errand::new("is a match rated");
/// While the database is away, a result is tried so often, and so many times.
const RETRY_EVERY: Duration = Duration::from_secs(2);
const MAX_RETRIES: u32 = 1800;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    match_days: NonZeroU32,
    report_days: NonZeroU32,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            match_days: const { NonZeroU32::new(90).unwrap() },
            report_days: const { NonZeroU32::new(180).unwrap() },
        }
    }
}

/// Who was put into a match, with their teams. One who leaves is still in it, and one who finds its code is not.
#[derive(Clone, Serialize, Deserialize)]
struct Roster {
    mode: String,
    is_rated: bool,
    players: BTreeMap<String, u8>,
}

struct Shared {
    hub: Hub,
    store: Store,
    section: Section,
}

fn shared(hub: &Hub) -> Result<Arc<Shared>, Failure> {
    kept(hub, "Results")
}

/// The module that stores results, by the settings' `[results]`. It needs [`Storage`](crate::Storage), and for its routes [`Accounts`](crate::Accounts).
#[derive(Clone, Copy, Debug, Default)]
pub struct Results;

fn schema(section: &Section) -> Schema {
    let (matches, reports) = (days(section.match_days.get()), days(section.report_days.get()));
    Schema::new("results")
        .step(
            "CREATE TABLE matches (room BIGINT NOT NULL PRIMARY KEY, mode VARCHAR(64) NOT NULL, result VARCHAR(1024),
            is_disputed BIGINT NOT NULL, ended_at BIGINT NOT NULL)",
        )
        .step("CREATE INDEX matches_by_end ON matches (ended_at)")
        .step(
            "CREATE TABLE parts (player VARCHAR(128) NOT NULL, room BIGINT NOT NULL, team BIGINT NOT NULL, gain BIGINT NOT NULL,
            ended_at BIGINT NOT NULL, PRIMARY KEY (player, room)) WITHOUT ROWID",
        )
        .step("CREATE INDEX parts_by_player ON parts (player, ended_at)")
        .step("CREATE INDEX parts_by_end ON parts (ended_at)")
        .step(
            "CREATE TABLE ratings (player VARCHAR(128) NOT NULL, mode VARCHAR(64) NOT NULL, rating BIGINT NOT NULL, games BIGINT NOT NULL,
            wins BIGINT NOT NULL, changed BIGINT NOT NULL, PRIMARY KEY (player, mode)) WITHOUT ROWID",
        )
        .step("CREATE INDEX ratings_by_rank ON ratings (mode, rating, player)")
        .step("CREATE INDEX ratings_by_change ON ratings (mode, changed)")
        .step("CREATE TABLE rating_counts (mode VARCHAR(64) NOT NULL, rating BIGINT NOT NULL, players BIGINT NOT NULL, PRIMARY KEY (mode, rating)) WITHOUT ROWID")
        .step(
            "CREATE TABLE reports (player VARCHAR(128) NOT NULL, room BIGINT NOT NULL, reason VARCHAR(1024) NOT NULL, result VARCHAR(1024),
            verifier VARCHAR(1100), decision VARCHAR(255) NOT NULL, stage BIGINT NOT NULL, made_at BIGINT NOT NULL, PRIMARY KEY (player, room))",
        )
        .step("CREATE INDEX reports_by_stage ON reports (stage, made_at)")
        .step("CREATE INDEX reports_by_room ON reports (room)")
        .step("CREATE INDEX reports_by_age ON reports (made_at)")
        .personal("parts", "room, team, gain, ended_at")
        .personal("reports", "room, reason, made_at")
        .personal("ratings", "mode, rating, games, wins")
        .before_erasing(ratings::erase)
        .expires("matches", "ended_at", matches)
        .expires("parts", "ended_at", matches)
        .expires("reports", "made_at", reports)
}

impl Module for Results {
    fn add_to(self, app: App) -> App {
        app.section("results", |_: Section| Ok(()))
            .on_start(start)
            .on_verdict(take_verdict)
            .errand(&EXPECT, note_roster)
            .errand(&IS_RATED, is_rated_for)
    }
}

fn start(hub: &Hub) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let (store, section) = (Store::of(hub)?, hub.settings().section("results")?);
    store.install(schema(&section))?;
    let shared = hub.keep(Shared { hub: hub.clone(), store, section });
    hub.kept::<Api>().inspect(|api| routes::add(api));
    let [for_board, for_reports] = [(); 2].map(|()| shared.clone());
    every(hub, board::FOLLOW_EVERY, "copying leaderboards to Redis", move || {
        board::follow(for_board.hub.clone())
    });
    every_at_one(hub, reports::LOOK_EVERY, "verifying reported matches", move || {
        reports::verify(for_reports.clone())
    });
    Ok(())
}

/// Says who plays in a room, by their teams, so that its result is stored. Matchmaking does this; call it for a match that you make yourself.
pub async fn expect(
    hub: &Hub,
    room: RoomId,
    mode: &str,
    is_rated: bool,
    players: impl IntoIterator<Item = (String, u8)>,
) -> Result<(), Failure> {
    let roster = Roster { mode: mode.into(), is_rated, players: players.into_iter().collect() };
    match shared(hub) {
        Ok(_) => hub.errand(Whom::Room(room.0), &EXPECT, &(room.0, roster)).await,
        Err(_) => Ok(()),
    }
}

async fn note_roster(hub: Hub, (room, new): (u64, Roster)) -> Result<(), Failure> {
    hub.room_notes(RoomId(room))?.change(NOTE, |roster: &mut Option<Roster>| match roster {
        Some(roster) => roster.players.extend(new.players),
        None => *roster = Some(new),
    })
}

async fn is_rated_for(hub: Hub, (room, player): (u64, String)) -> Result<bool, Failure> {
    let roster = hub.room_notes(RoomId(room))?.get::<Roster>(NOTE);
    Ok(roster.is_some_and(|roster| roster.is_rated && roster.players.contains_key(&player)))
}

pub(crate) async fn is_in_rated_match(hub: &Hub, player: &str) -> bool {
    let Some(RoomId(room)) = hub.seat_of(player).await else { return false };
    hub.errand(Whom::Room(room), &IS_RATED, &(room, player.into())).await == Ok(true)
}

/// While the database is away, matches are still made.
pub(crate) async fn mean_rating(hub: &Hub, mode: String, players: Vec<String>) -> u32 {
    let Ok(shared) = shared(hub) else { return ratings::FIRST };
    let mean = shared.store.read(move |tx| {
        let ratings = players.iter().map(|player| Ok(ratings::Rating::of(tx, &mode, player)?.rating));
        Ok(ratings.sum::<Result<u32, Failure>>()? / players.len() as u32)
    });
    mean.await.unwrap_or(ratings::FIRST)
}

/// The room's id is the row's key, so a retry after a commit whose answer was lost changes nothing.
fn record(tx: &mut Tx<'_>, verdict: &Verdict, roster: &Roster) -> Result<(), Failure> {
    if tx.first::<(u8,)>("SELECT 1 FROM matches WHERE room = ?", verdict.room.0)?.is_some() {
        return Ok(());
    }
    let sql = "INSERT INTO matches (room, mode, result, is_disputed, ended_at) VALUES (?, ?, ?, ?, ?)";
    tx.execute(sql, (verdict.room.0, &roster.mode, &verdict.result, verdict.is_disputed, tx.now()))?;
    // An anonymous player's id is not seen again.
    let has_names = roster.players.keys().all(|player| !player.starts_with('~'));
    let gains =
        match verdict.result.as_deref().filter(|_| roster.is_rated && has_names && !verdict.is_disputed) {
            Some(result) => ratings::rate(tx, &roster.mode, &roster.players, result)?,
            None => BTreeMap::new(),
        };
    roster.players.iter().filter(|(player, _)| !player.starts_with('~')).try_for_each(|(player, team)| {
        let sql = "INSERT INTO parts (player, room, team, gain, ended_at) VALUES (?, ?, ?, ?, ?)";
        tx.execute(sql, (player, verdict.room.0, team, gains.get(player).unwrap_or(&0), tx.now())).map(drop)
    })
}

async fn take_verdict(hub: Hub, verdict: Verdict, notes: Notes) {
    let Ok(shared) = shared(&hub) else { return };
    let Some(roster) = notes.get::<Roster>(NOTE) else { return };
    let room = verdict.room.0;
    let store = move || {
        let (verdict, roster) = (verdict.clone(), roster.clone());
        // One lane for each mode, since its matches all change the same counts.
        shared.store.run(&roster.mode.clone(), move |tx| record(tx, &verdict, &roster))
    };
    let Err(mut failure) = store().await else { return hub.count("results", "stored", 1) };
    // Its players need not wait for this.
    hub.clone().spawn_chore(async move {
        for _ in 0..MAX_RETRIES {
            tokio::time::sleep(RETRY_EVERY).await;
            match store().await {
                Ok(()) => return hub.count("results", "stored", 1),
                Err(again) => failure = again,
            }
        }
        hub.count("results", "lost", 1);
        tracing::error!(room, cause = failure.text, "a result could not be stored within an hour");
    });
}
