//! What operators see. All but the charts is lists of one form, so the page and the export need know none of them.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use tickwire_client::Failure;
use tickwire_client::protocol::RoomId;
use tickwire_server::Hub;

use super::Grade::{Manager, Observer, Owner, Support};
use super::figures::{overview, routes, sessions};
use super::shift::{Shift, add};
use super::{Grade, Shared, shared};
use crate::api::{PAGE_LEN, check_text};
use crate::store::internal;
use crate::{Tx, accounts, results, tables};

const EXPORT_LEN: usize = 100_000;

#[derive(Serialize, JsonSchema)]
pub(super) struct List {
    title: &'static str,
    /// One whose name ends in `_at` is in seconds since 1970.
    columns: Vec<&'static str>,
    rows: Vec<Vec<Value>>,
}

/// Each row is an array.
pub(super) fn list(
    title: &'static str,
    columns: &'static str,
    rows: impl IntoIterator<Item = impl Serialize>,
) -> List {
    let rows = rows.into_iter().filter_map(|row| serde_json::from_value(json!(row)).ok()).collect();
    List { title, columns: columns.split(", ").collect(), rows }
}

fn select(
    tx: &mut Tx<'_>,
    title: &'static str,
    columns: &'static str,
    rest: &str,
    parameters: impl Serialize,
) -> Result<List, Failure> {
    Ok(list(title, columns, tx.query::<Vec<Value>>(&format!("SELECT {columns} FROM {rest}"), parameters)?))
}

/// A list that is a table of the database.
struct Stored {
    name: &'static str,
    schema: &'static str,
    grade: Grade,
    columns: &'static str,
    source: &'static str,
}

static STORED: [Stored; 5] = [
    Stored {
        name: "orders",
        schema: "payments",
        grade: Support,
        columns: "made_at, player, product, state, price, currency, provider, id",
        source: "orders WHERE made_at >= 0 ORDER BY made_at DESC",
    },
    Stored {
        name: "reports",
        schema: "results",
        grade: Support,
        columns: "made_at, room, player, reason, result, verifier",
        source: "reports WHERE stage < 2 ORDER BY stage DESC, made_at DESC",
    },
    Stored {
        name: "decisions",
        schema: "results",
        grade: Support,
        columns: "made_at, room, player, reason, decision",
        source: "reports WHERE stage = 2 ORDER BY made_at DESC",
    },
    Stored {
        name: "audit",
        schema: "admin",
        grade: Manager,
        columns: "made_at, operator, address, act, arguments, outcome",
        source: "audit WHERE number > 0 ORDER BY number DESC",
    },
    Stored {
        name: "operators",
        schema: "admin",
        grade: Owner,
        columns: "name, email, grade",
        source: "operators WHERE name > '' ORDER BY name",
    },
];

impl Stored {
    async fn read(&'static self, hub: &Hub, len: usize, skip: u64) -> Result<List, Failure> {
        let rest = format!("{} LIMIT ? OFFSET ?", self.source);
        shared(hub)?.store.read(move |tx| select(tx, self.name, self.columns, &rest, (len, skip))).await
    }
}

#[derive(Serialize, JsonSchema)]
struct Export {
    /// Up to 100,000 rows, with a BOM. Text that a spreadsheet would take for a formula begins with an apostrophe.
    csv: String,
}

fn csv(List { columns, rows, .. }: List) -> Result<Export, Failure> {
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::from("\u{feff}"));
    let cell = |value: &Value| match value {
        Value::String(text)
            if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
                || text.starts_with(char::is_control) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    writer
        .write_record(columns)
        .and_then(|()| rows.iter().try_for_each(|row| writer.write_record(row.iter().map(cell))))
        .map_err(internal)?;
    Ok(Export { csv: String::from_utf8(writer.into_inner().map_err(internal)?).map_err(internal)? })
}

async fn rooms(Shift { call, .. }: Shift, (): ()) -> Result<Vec<List>, Failure> {
    let rooms = call
        .hub
        .all_rooms(call.number("after")?.map(RoomId))
        .await?
        .into_iter()
        .map(|it| (it.id.0, it.kind, it.label, it.taken, it.seats));
    Ok(vec![list("rooms", "room, kind, label, taken, seats", rooms)])
}

async fn players(shift: Shift, (): ()) -> Result<Vec<List>, Failure> {
    let (hub, text) = (&shift.call.hub, shift.call.parameter("find").trim().to_owned());
    if text.is_empty() {
        return Ok(vec![sessions(hub, None).await?]);
    }
    check_text("what is looked for", &text, 1..=255)?;
    shift.note("find", &text, "done").await?;
    let mut ids = vec![text.clone()];
    if let Ok(room) = text.parse() {
        ids.extend(
            hub.seating(RoomId(room)).await.into_iter().flat_map(|it| it.members).map(|(player, _)| player),
        );
    }
    let online = sessions(hub, Some(ids)).await?;
    let found = shared(hub)?.store.read(move |tx| {
        let id = accounts::by_email(tx, &text).ok().flatten().unwrap_or(text.to_lowercase());
        let mut found =
            select(tx, "accounts", "player, name, made_at", "accounts WHERE player = ? AND made_at > 0", id)?;
        let named = "accounts WHERE name >= ? AND name < ? ORDER BY name LIMIT ?";
        found.rows.extend(
            select(
                tx,
                "",
                "player, name, made_at",
                named,
                (&text, format!("{text}{}", char::MAX), PAGE_LEN),
            )?
            .rows,
        );
        Ok(found)
    });
    Ok(vec![found.await?, online])
}

async fn player(shift: Shift, (): ()) -> Result<Vec<List>, Failure> {
    let (hub, id, store) =
        (&shift.call.hub, shift.call.parameter("player"), shared(&shift.call.hub)?.store.clone());
    check_text("a player", &id, 1..=128)?;
    shift.note("look up", &id, "done").await?;
    let (is_online, online, has) = (
        accounts::is_online(hub, &id).await,
        sessions(hub, Some(vec![id.clone()])).await?,
        ["payments", "results"].map(|it| store.has(it)),
    );
    let stored = store.read(move |tx| {
        let account = accounts::account(tx, &id)?;
        let bars = ["ban", "mute"]
            .into_iter()
            .zip(accounts::standing(tx, &id)?)
            .filter_map(|(kind, bar)| bar.map(|(why, end)| (kind, why, end)));
        let mut lists = vec![
            list(
                "account",
                "id, name, made_at, online",
                account.iter().map(|it| (&it.player, &it.name, it.made_at, is_online)),
            ),
            list("bars", "kind, reason, ends_at", bars),
            list(
                "identities",
                "provider, subject",
                account.iter().flat_map(|it| &it.identities).map(|it| (&it.provider, &it.subject)),
            ),
        ];
        if has[0] {
            lists.push(list("wallet", "item, amount", tx.wallet(&id)?));
            lists.push(select(
                tx,
                "ledger",
                "made_at, items, cause",
                "ledger WHERE player = ? ORDER BY number DESC LIMIT 100",
                &id,
            )?);
            lists.push(select(
                tx,
                "orders",
                "made_at, product, state, provider, id",
                "orders WHERE player = ? ORDER BY made_at DESC LIMIT 100",
                &id,
            )?);
        }
        if has[1] {
            lists.push(select(tx, "ratings", "mode, rating, games, wins", "ratings WHERE player = ?", &id)?);
            lists.push(list(
                "matches",
                "room, mode, result, disputed, team, gain, ended_at",
                results::played::<Vec<Value>>(tx, &id)?,
            ));
        }
        Ok(lists)
    });
    let mut lists = stored.await?;
    lists.insert(1, online);
    Ok(lists)
}

async fn editions(Shift { call, .. }: Shift, (): ()) -> Result<Vec<List>, Failure> {
    let (edition, mistakes) = tables::status(&call.hub)?;
    let sizes = edition.sizes().iter().map(|(table, rows)| (table, rows, edition.version()));
    Ok(vec![
        list("mistakes", "mistake", mistakes.iter().map(|it| [it])),
        list("tables", "table, rows, version", sizes),
    ])
}

pub(super) fn add_routes(Shared { api, store, .. }: &Shared) {
    add(
        api,
        "GET /v1/admin/overview",
        ("Gives the server's figures, its queues and its brakes", Observer),
        overview,
    );
    add(api, "GET /v1/admin/routes", ("Lists the times of ticks and of routes", Observer), routes);
    add(api, "GET /v1/admin/rooms?after", ("Lists 100 rooms, in order of id", Observer), rooms);
    add(
        api,
        "GET /v1/admin/tables",
        ("Lists the tables, and any mistakes in newer ones", Observer),
        editions,
    );
    add(
        api,
        "GET /v1/admin/players?find",
        ("Finds players by id, email, room or the start of a name; or lists 100 who are online", Support),
        players,
    );
    add(api, "GET /v1/admin/players/{player}", ("Looks a player up", Support), player);
    for stored in STORED.iter().filter(|stored| store.has(stored.schema)) {
        let (name, grade) = (stored.name, stored.grade);
        add(
            api,
            &format!("GET /v1/admin/{name}?skip"),
            ("Lists 100, newest first", grade),
            move |Shift { call, .. }, ()| async move {
                Ok(vec![stored.read(&call.hub, PAGE_LEN, call.number("skip")?.unwrap_or(0)).await?])
            },
        );
        add(
            api,
            &format!("GET /v1/admin/{name}/csv"),
            ("Exports that list", grade),
            move |shift: Shift, ()| async move {
                shift.note("export", name, "done").await?;
                let rows = stored.read(&shift.call.hub, EXPORT_LEN, 0).await?;
                shift.call.hub.work(move || csv(rows)).await?
            },
        );
    }
}
