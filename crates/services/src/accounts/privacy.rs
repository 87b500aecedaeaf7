//! All that is stored of a player: to hand over, and to delete.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Map, Value};
use tickwire_client::{Code, Failure};
use tickwire_server::Hub;

use super::{Shared, Visit, bars};
use crate::Store;
use crate::api::{Api, Done};

const SWEEP_LEN: usize = 200;

type Tables = BTreeMap<String, Vec<Map<String, Value>>>;

async fn tables_of(hub: &Hub, player: String) -> Result<Tables, Failure> {
    let store = Store::of(hub)?;
    let tables = store.personal();
    // After what waits to be written.
    store.run(&player, |_| Ok(())).await?;
    store.read(move |tx| tables.export(tx, &player)).await
}

/// A player's rows in every [personal](crate::Schema::personal) table, as JSON.
pub async fn export(hub: &Hub, player: &str) -> Result<String, Failure> {
    serde_json::to_string(&tables_of(hub, player.into()).await?).map_err(crate::store::internal)
}

/// Deletes a player's account and those rows, and closes their session.
pub async fn delete(hub: &Hub, player: &str) -> Result<(), Failure> {
    let (store, own) = (Store::of(hub)?, player.to_owned());
    let tables = store.personal();
    let erased = store.run(player, move |tx| {
        bars::revoke(tx, &own)?;
        tables.erase(tx, &own)?;
        // A room or a hook may yet write for them. This row, which nobody can log in to, has the sweep delete that too.
        let sql = "INSERT INTO accounts (player, name, made_at, lapses_at) VALUES (?, '', 0, ?)";
        tx.execute(sql, (&own, tx.now() + bars::MEMORY.as_secs())).map(drop)
    });
    erased.await
}

pub(super) async fn sweep(shared: Arc<Shared>) -> Result<(), Failure> {
    loop {
        let sql = "SELECT player FROM accounts WHERE lapses_at < ? ORDER BY lapses_at LIMIT ?";
        let lapsed = shared.store.read(move |tx| tx.query::<(String,)>(sql, (tx.now(), SWEEP_LEN))).await?;
        let erase = |(player,): (String,)| {
            let (tables, own) = (shared.store.personal(), shared.clone());
            shared.store.run(&player.clone(), move |tx| {
                // Unless they have just come back.
                let sql = "UPDATE accounts SET lapses_at = ? WHERE player = ? AND lapses_at < ?";
                let is_lapsed = tx.execute(sql, (own.lapse_from(tx.now()), &player, tx.now()))? > 0;
                let is_kept = super::account(tx, &player)?.is_some() && tables.has_kept(tx, &player)?;
                if is_lapsed && !is_kept { tables.erase(tx, &player) } else { Ok(()) }
            })
        };
        if join_all(lapsed.into_iter().map(erase)).await.into_iter().collect::<Result<Vec<()>, _>>()?.len()
            < SWEEP_LEN
        {
            return Ok(());
        }
    }
}

pub(super) fn add_routes(api: &Api) {
    api.add(
        "GET /v1/account/export",
        "Gives all that is stored of the player, by table",
        async |visit: Visit, ()| {
            let (player, place) = (visit.errand().await?, visit.shared.exports.try_acquire());
            let _place = place.map_err(|_| Failure::new(Code::BUSY, "other exports are being made"))?;
            tables_of(&visit.call.hub, player).await
        },
    );
    api.add(
        "DELETE /v1/account",
        "Deletes the account and all that it has, for good",
        async |visit: Visit, ()| {
            let player = visit.run(|_, player| Ok(player.to_owned())).await?;
            delete(&visit.call.hub, &player).await.map(|()| Done {})
        },
    );
}
