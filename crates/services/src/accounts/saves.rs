//! The records that a player writes for themselves.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tickwire_client::{Code, Failure};

use super::Visit;
use crate::api::{Api, Done, PAGE_LEN, check_text};
use crate::{Record, Stored};

/// A player's own record, such as their settings or their progress alone. They can write anything in it, so it is no place for what they have won.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Save(Box<RawValue>);

impl Save {
    /// As it was sent.
    pub fn json(&self) -> &str {
        self.0.get()
    }
}

impl Record for Save {
    const KIND: &'static str = "save";
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewSave {
    /// Any JSON.
    #[schemars(with = "serde_json::Value")]
    value: Save,
    /// If it is given, the save is written only over that version. 0 is for one that is not there.
    version: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct StoredSave {
    #[schemars(with = "serde_json::Value")]
    value: Save,
    version: u64,
}

#[derive(Serialize, JsonSchema)]
struct SaveVersion {
    name: String,
    version: u64,
}

#[derive(Serialize, JsonSchema)]
struct Saves {
    /// In the order of their names. A player has up to 100.
    saves: Vec<SaveVersion>,
}

fn name(visit: &Visit) -> Result<String, Failure> {
    let name = visit.call.parameter("name");
    check_text("a save's name", &name, 1..=128).map(|()| name)
}

fn missing() -> Failure {
    Failure::new(Code::NOT_FOUND, "there is no such save")
}

async fn put(visit: Visit, NewSave { value, version }: NewSave) -> Result<SaveVersion, Failure> {
    let name = name(&visit)?;
    let written = visit.run(move |tx, player| {
        let is_new = tx.look((player, Save::KIND, &name), None)?.0 == 0;
        let sql = "SELECT COUNT(*) FROM records WHERE player = ? AND kind = ?";
        if is_new && tx.first(sql, (player, Save::KIND))? >= Some((PAGE_LEN,)) {
            return Err(Failure::new(Code::FULL, "the player has 100 saves already"));
        }
        Ok(SaveVersion { name: name.clone(), version: tx.swap(player, &name, version, &value)? })
    });
    written.await
}

pub(super) fn add_routes(api: &Api) {
    api.add("PUT /v1/saves/{name}", "Writes a save", put);
    api.add("GET /v1/saves", "Lists the player's saves", async |visit: Visit, ()| {
        let all = visit.run(|tx, player| tx.list::<Save>(player, "")).await?;
        Ok(Saves { saves: all.into_iter().map(|(name, version)| SaveVersion { name, version }).collect() })
    });
    api.add("GET /v1/saves/{name}", "Reads a save", async |visit: Visit, ()| {
        let name = name(&visit)?;
        let Stored { value, version } =
            visit.run(move |tx, player| tx.get(player, &name)).await?.ok_or_else(missing)?;
        Ok(StoredSave { value, version })
    });
    api.add(
        "DELETE /v1/saves/{name}?version",
        "Deletes a save, if it has that version or none is given",
        async |visit: Visit, ()| {
            let (name, version) = (name(&visit)?, visit.call.number("version")?);
            visit
                .run(move |tx, player| tx.delete::<Save>(player, &name, version))
                .await?
                .then_some(Done {})
                .ok_or_else(missing)
        },
    );
}
