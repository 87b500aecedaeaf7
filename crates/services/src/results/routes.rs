//! Results over HTTP.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use tickwire_client::Failure;

use super::{Standing, reports, standing, top};
use crate::Tx;
use crate::accounts::Visit;
use crate::api::{Api, PAGE_LEN};

/// A match, as one of its players had it.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Played {
    room: u64,
    mode: String,
    /// In the game's words, if it has one.
    result: Option<String>,
    #[serde(deserialize_with = "flag")]
    is_disputed: bool,
    /// The player's.
    team: u8,
    /// What it has added to their rating.
    gain: i64,
    /// In seconds since 1970.
    ended_at: u64,
}

fn flag<'de, D: Deserializer<'de>>(cell: D) -> Result<bool, D::Error> {
    u8::deserialize(cell).map(|number| number != 0)
}

pub(crate) fn played<R: serde::de::DeserializeOwned>(
    tx: &mut Tx<'_>,
    player: &str,
) -> Result<Vec<R>, Failure> {
    let sql = "SELECT parts.room, mode, result, is_disputed, team, gain, parts.ended_at FROM parts JOIN matches ON matches.room = parts.room
        WHERE player = ? ORDER BY parts.ended_at DESC LIMIT ?";
    tx.query(sql, (player, PAGE_LEN))
}

#[derive(Serialize, JsonSchema)]
struct Matches {
    /// The newest 100.
    matches: Vec<Played>,
}

#[derive(Serialize, JsonSchema)]
struct Leaderboard {
    /// The best 100.
    top: Vec<Standing>,
}

#[derive(Serialize, JsonSchema)]
struct Own {
    /// None until the player has played a rated match of that mode.
    standing: Option<Standing>,
}

pub(super) fn add(api: &Api) {
    api.add("GET /v1/matches", "Lists the player's matches", async |visit: Visit, ()| {
        Ok(Matches { matches: visit.run(played).await? })
    });
    api.add(
        "POST /v1/matches/{room}/report",
        "Reports a match that the player was in. Only their first report of it counts",
        reports::report,
    );
    api.add("GET /v1/leaderboards/{mode}", "Lists the best players of a mode", async |visit: Visit, ()| {
        visit.run(|_, _| Ok(())).await?;
        Ok(Leaderboard { top: top(&visit.call.hub, &visit.call.parameter("mode")).await? })
    });
    api.add("GET /v1/ratings/{mode}", "Gives the player's own rating and rank", async |visit: Visit, ()| {
        let player = visit.run(|_, player| Ok(player.to_owned())).await?;
        Ok(Own { standing: standing(&visit.call.hub, &visit.call.parameter("mode"), &player).await? })
    });
}
