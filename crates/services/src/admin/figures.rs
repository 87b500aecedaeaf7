//! What the game nodes have in their memory, gathered from all.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use tickwire_client::Failure;
use tickwire_server::{App, Errand, Hub, Metrics, Player};

use super::lists::{List, list};
use super::shift::Shift;
use crate::api::PAGE_LEN;
use crate::brakes::{self, Brakes};
use crate::matchmaking;

type Figures = BTreeMap<String, f64>;
/// A count, and the median, the 99th percentile and the most, in milliseconds.
type Times = (u64, [f64; 3]);

const FIGURES: Errand<(), Figures> = Errand::new("figures");
/// By each kind of room, and each route's id.
const TIMES: Errand<(), [BTreeMap<String, Times>; 2]> = Errand::new("times");
/// Those of some players, or of any hundred.
const SESSIONS: Errand<Option<Vec<String>>, Vec<Value>> = Errand::new("sessions");
/// Of these the highest counts, and of all others the sum.
const PEAKS: [&str; 2] = ["load", "lateness_p99_seconds"];

#[derive(Serialize, JsonSchema)]
pub(super) struct Overview {
    /// The server's time, in seconds since 1970.
    now: f64,
    /// Each metric of `/metrics`, summed over its labels and the game nodes; and the highest `load` and `lateness_p99_seconds`.
    figures: Figures,
    brakes: Brakes,
    queues: List,
}

fn add(figures: &mut Figures, name: &str, value: f64) {
    let figure = figures.entry(name.into()).or_default();
    *figure = if PEAKS.contains(&name) { figure.max(value) } else { *figure + value };
}

async fn metrics(hub: &Hub) -> Result<Metrics, Failure> {
    let own = hub.clone();
    hub.work(move || own.metrics()).await
}

async fn own_figures(hub: Hub, (): ()) -> Result<Figures, Failure> {
    let (metrics, mut figures) = (metrics(&hub).await?, Figures::new());
    for (name, _, value) in
        metrics.series().filter(|(_, labels, _)| labels.iter().all(|(key, _)| *key != "quantile"))
    {
        add(&mut figures, if name == "shard_load" { PEAKS[0] } else { name }, value);
    }
    add(&mut figures, PEAKS[1], metrics.get("tick_lateness_seconds", &[("quantile", "0.99")]));
    Ok(figures)
}

async fn own_times(hub: Hub, (): ()) -> Result<[BTreeMap<String, Times>; 2], Failure> {
    let metrics = metrics(&hub).await?;
    let times = |name: &str, key: &str, value: String| {
        let quantiles = ["0.5", "0.99", "1"]
            .map(|share| (metrics.get(name, &[(key, &value), ("quantile", share)]) * 1e6).round() / 1e3);
        (value.clone(), (metrics.get(&format!("{name}_count"), &[(key, &value)]) as u64, quantiles))
    };
    let routes = hub.handlers().into_iter().map(|(id, _)| times("route_seconds", "id", id.to_string()));
    Ok([hub.kinds().map(|kind| times("tick_seconds", "kind", kind.into())).collect(), routes.collect()])
}

async fn own_sessions(hub: Hub, ids: Option<Vec<String>>) -> Result<Vec<Value>, Failure> {
    let players =
        ids.map_or_else(|| hub.players(), |ids| ids.iter().filter_map(|id| hub.player(id)).collect());
    let row = |it: &Player| {
        json!((
            it.id(),
            it.carrier().to_string(),
            it.address().to_string(),
            it.version(),
            hub.room_of(it).map(|room| room.0),
            hub.node_id()
        ))
    };
    Ok(players.iter().take(PAGE_LEN).map(row).collect())
}

pub(super) fn add_to(app: App) -> App {
    app.errand(&FIGURES, own_figures).errand(&TIMES, own_times).errand(&SESSIONS, own_sessions)
}

pub(super) async fn of_all(hub: &Hub) -> Result<Figures, Failure> {
    let (answers, mut figures) =
        (hub.errand_everywhere(&FIGURES, &()).await?, Figures::from([("players".into(), 0.0)]));
    answers.into_iter().flat_map(|(_, own)| own).for_each(|(name, value)| add(&mut figures, &name, value));
    Ok(figures)
}

pub(super) async fn overview(Shift { call, .. }: Shift, (): ()) -> Result<Overview, Failure> {
    let (figures, queues) = (of_all(&call.hub).await?, matchmaking::census(&call.hub).await);
    let queues = list(
        "queues",
        "mode, waiting, longest_seconds",
        queues.into_iter().map(|(mode, players, longest)| (mode, players, longest.as_secs())),
    );
    Ok(Overview {
        now: call.hub.date().as_secs_f64(),
        figures,
        brakes: Brakes::clone(&brakes::current(&call.hub)),
        queues,
    })
}

/// Percentiles cannot be added, so each is that of the slowest node.
pub(super) async fn routes(Shift { call, .. }: Shift, (): ()) -> Result<Vec<List>, Failure> {
    let answers = call.hub.errand_everywhere(&TIMES, &()).await?;
    let of = |part: usize, key: &str| {
        let all = answers.iter().filter_map(|(_, own)| own[part].get(key));
        all.fold(Times::default(), |(count, most), own| {
            (count + own.0, [0, 1, 2].map(|place| most[place].max(own.1[place])))
        })
    };
    let kinds = call
        .hub
        .kinds()
        .map(|kind| (kind, of(0, kind)))
        .map(|(kind, (ticks, [p50, p99, most]))| (kind, ticks, p50, p99, most));
    let handlers =
        call.hub.handlers().into_iter().map(|(id, name)| (name, id.to_string(), of(1, &id.to_string())));
    let mut handlers = Vec::from_iter(
        handlers.map(|(name, id, (calls, [p50, p99, most]))| (name, id, calls, p50, p99, most)),
    );
    handlers.sort_by_key(|row| std::cmp::Reverse(row.2));
    Ok(vec![
        list("ticks", "kind, ticks, p50_ms, p99_ms, most_ms", kinds),
        list("routes", "route, id, calls, p50_ms, p99_ms, most_ms", handlers),
    ])
}

pub(super) async fn sessions(hub: &Hub, ids: Option<Vec<String>>) -> Result<List, Failure> {
    let rows = hub.errand_everywhere(&SESSIONS, &ids).await?.into_iter().flat_map(|(_, rows)| rows);
    Ok(list("online", "player, carrier, address, version, room, node", rows.take(PAGE_LEN)))
}
