//! A cluster on the admin page: its nodes, its log, and the commands that steer it.

use std::time::Duration;

use tickwire_client::{Code, Failure};
use tickwire_server::{Cluster, Hub, LogFilter, Node};

use super::Grade::{Manager, Observer, Owner, Support};
use super::lists::{List, list};
use super::shift::{Shift, add};
use super::{Arguments, Command, scaling};
use crate::api::{Api, PAGE_LEN};

fn cluster(hub: &Hub) -> Result<Cluster, Failure> {
    hub.cluster().ok_or_else(|| Failure::new(Code::NOT_FOUND, "the server is no cluster"))
}

async fn nodes(Shift { call, .. }: Shift, (): ()) -> Result<Vec<List>, Failure> {
    let cluster = cluster(&call.hub)?;
    let row = |it: Node| {
        let roles = Vec::from_iter(it.roles.iter().map(ToString::to_string)).join(", ");
        (
            it.id.clone(),
            roles,
            it.state(),
            it.version,
            it.region,
            it.load_percent,
            it.players,
            it.rooms,
            it.config,
            it.trouble,
        )
    };
    let versions = cluster
        .config_history()
        .await?
        .into_iter()
        .rev()
        .map(|it| (it.number, it.made_at, it.digest, it.restores));
    Ok(vec![
        list(
            "nodes",
            "node, roles, state, version, region, load_percent, players, rooms, config, trouble",
            cluster.nodes().await?.into_iter().map(row),
        ),
        list("configs", "config, made_at, digest, restores", versions),
    ])
}

async fn logs(Shift { call, .. }: Shift, (): ()) -> Result<Vec<List>, Failure> {
    let (mut filter, text) = (LogFilter::default(), |name| {
        Some(call.parameter(name).trim().to_owned()).filter(|text| !text.is_empty())
    });
    (filter.node, filter.player, filter.room) = (text("node"), text("player"), call.number("room")?);
    let page = cluster(&call.hub)?.log_before(call.number("before")?, &filter, PAGE_LEN).await?;
    let lines = page.lines.into_iter().rev().map(|it| {
        (Duration::from_millis(it.at_ms).as_secs_f64(), it.node, it.level, it.player, it.room, it.text)
    });
    Ok(vec![
        list("logs", "logged_at, node, level, player, room, text", lines),
        list("older", "before", page.older.map(|place| [place])),
    ])
}

pub(super) fn add_routes(api: &Api) {
    add(
        api,
        "GET /v1/admin/nodes",
        ("Lists the cluster's nodes, and the versions of its settings", Observer),
        nodes,
    );
    add(
        api,
        "GET /v1/admin/logs?node&player&room&before",
        ("Lists about 100 lines of the cluster's log, newest first", Support),
        logs,
    );
}

pub(super) fn commands() -> [Command; 5] {
    let drain = async |hub: Hub, arguments: Arguments| {
        cluster(&hub)?.drain(&arguments.get::<String>("node")?).await.map(|()| "it is draining".into())
    };
    let scale_out =
        async |hub: Hub, _| scaling::add_node(&hub).await.map(|()| "a game node is starting".into());
    let scale_in =
        async |hub: Hub, _| scaling::remove_node(&hub).await.map(|node| format!("{node} is draining"));
    let roll_back = async |hub: Hub, arguments: Arguments| {
        let change = cluster(&hub)?.roll_back_config(arguments.optional("config")?).await?;
        Ok(change.to_string())
    };
    let rotate = async |hub: Hub, _| {
        cluster(&hub)?.rotate_keys(false).await.map(|_| "tokens are signed with the next key".into())
    };
    [
        Command::new(
            "drain_node",
            Manager,
            "Moves a node's rooms and players to others, and stops it",
            drain,
        )
        .argument("node", "its id"),
        Command::new("scale_out", Manager, "Starts one more game node", scale_out),
        Command::new("scale_in", Manager, "Drains the idlest game node", scale_in),
        Command::new("roll_back_config", Manager, "Brings back earlier settings and tables", roll_back)
            .argument("config", "its number, or none for the one before"),
        Command::new("rotate_keys", Owner, "Has tokens signed with the next key; nobody notices", rotate),
    ]
}
