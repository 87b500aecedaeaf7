//! A player's complaint about a match. It goes to the verifier, and then waits for an operator.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tickwire_client::protocol::RoomId;
use tickwire_client::{Code, Failure};

use super::{Shared, shared};
use crate::accounts::Visit;
use crate::api::{Done, check_text};
use crate::store::days;

pub(super) const LOOK_EVERY: Duration = Duration::from_secs(5);

/// A report's `stage` is 0 for the verifier, 1 for an operator, and 2 once it is decided.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Complaint {
    /// Up to 1,024 bytes, on one line.
    reason: String,
}

pub(super) async fn report(visit: Visit, Complaint { reason }: Complaint) -> Result<Done, Failure> {
    check_text("a reason", &reason, 1..=1024)?;
    let (shared, room) = (shared(&visit.call.hub)?, visit.call.number("room")?.unwrap_or_default());
    visit.errand().await?;
    let stored = visit.run(move |tx, player| {
        let sql = "SELECT result FROM parts JOIN matches ON matches.room = parts.room WHERE player = ? AND parts.room = ?";
        let played = tx.first::<(Option<String>,)>(sql, (player, room))?;
        let (result,) = played.ok_or_else(|| Failure::new(Code::NOT_FOUND, "the player has played no such match"))?;
        if tx.first::<(u8,)>("SELECT 1 FROM reports WHERE player = ? AND room = ?", (player, room))?.is_none() {
            let sql = "INSERT INTO reports (player, room, reason, result, decision, stage, made_at) VALUES (?, ?, ?, ?, '', 0, ?)";
            tx.execute(sql, (player, room, &reason, result, tx.now()))?;
        }
        Ok(())
    });
    stored.await?;
    shared.hub.keep_replay(RoomId(room), days(shared.section.report_days.get())).await;
    Ok(Done {})
}

pub(super) async fn verify(shared: Arc<Shared>) -> Result<(), Failure> {
    let sql = "SELECT room FROM reports WHERE stage = 0 ORDER BY made_at LIMIT 1";
    while let Some((room,)) = shared.store.read(move |tx| tx.first(sql, ())).await? {
        let word = match shared.hub.verify(RoomId(room)).await {
            Err(passing) if [Code::BUSY, Code::UNAVAILABLE].contains(&passing.code) => return Err(passing),
            word => word.unwrap_or_else(|failure| format!("none: {failure}")),
        };
        let sql = "UPDATE reports SET verifier = ?, stage = 1 WHERE room = ? AND stage = 0";
        shared.store.run("reports", move |tx| tx.execute(sql, (&word, room))).await?;
    }
    Ok(())
}
