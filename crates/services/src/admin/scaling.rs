//! How many game nodes a cluster should have, and having that many.

use std::num::NonZeroU32;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tickwire_server::{App, Hub, Node, Role};
use tickwire_wire::Time;

use super::shared;
use crate::api::malformed;
use crate::chores::{every, is_first};

const LOOK_EVERY: Duration = Duration::from_secs(2);
const START_PATIENCE: Duration = Duration::from_mins(10);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    automatic: bool,
    least: NonZeroU32,
    most: u32,
    target_percent: NonZeroU32,
    rest_seconds: u32,
    calm_seconds: u32,
    command: Vec<String>,
}

impl Default for Section {
    fn default() -> Self {
        let (least, target_percent) = (NonZeroU32::MIN, const { NonZeroU32::new(50).unwrap() });
        Self {
            automatic: false,
            least,
            most: 16,
            target_percent,
            rest_seconds: 60,
            calm_seconds: 600,
            command: Vec::new(),
        }
    }
}

/// Where game nodes come from: a cloud's machines, say. Its methods may block.
pub trait NodeProvider: Send + Sync + 'static {
    /// Starts one, which joins the cluster by itself.
    fn start(&self, hub: &Hub) -> Result<(), Failure>;

    /// Hears that one has been told to drain, after which it exits by itself. Its machine can then be given back.
    fn retire(&self, hub: &Hub, node: &Node) -> Result<(), Failure> {
        _ = (hub, node);
        Ok(())
    }
}

/// Starts each on this machine, by `scaling.command` and with this node's `nats`. It is the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalProcesses;

impl NodeProvider for LocalProcesses {
    fn start(&self, hub: &Hub) -> Result<(), Failure> {
        let command = section(hub)?.command;
        let unset = || {
            Failure::new(Code::NOT_FOUND, "the settings have no scaling.command, with which to start a node")
        };
        let (program, arguments) = command.split_first().ok_or_else(unset)?;
        let child = Command::new(program)
            .args(arguments)
            .env("TICKWIRE_SERVE_NATS", &hub.settings().nats.0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .spawn();
        let mut child =
            child.map_err(|error| Failure::new(Code::UNAVAILABLE, format!("{program}: {error}")))?;
        std::thread::spawn(move || {
            child
                .wait()
                .ok()
                .filter(|status| !status.success())
                .map(|status| tracing::error!(%status, "a node that this one started has failed"))
        });
        Ok(())
    }
}

fn section(hub: &Hub) -> Result<Section, Failure> {
    hub.settings().section("scaling").map_err(malformed)
}

async fn game_nodes(hub: &Hub) -> Result<Vec<Node>, Failure> {
    let nodes = hub
        .cluster()
        .ok_or_else(|| Failure::new(Code::NOT_FOUND, "the server is no cluster"))?
        .nodes()
        .await?;
    Ok(nodes.into_iter().filter(|node| node.serves(Role::Game)).collect())
}

/// So many would have the target's load. One that is full, by players or by rooms, counts as over it.
fn wanted<'a>(section: &Section, nodes: impl Iterator<Item = &'a Node>) -> u32 {
    let target = section.target_percent.get();
    let load =
        nodes.map(|node| node.load_percent.max(if node.has_room { 0 } else { target + 1 })).sum::<u32>();
    load.div_ceil(target).clamp(section.least.get(), section.most)
}

pub(super) async fn add_node(hub: &Hub) -> Result<(), Failure> {
    let (shared, most, own) = (shared(hub)?, section(hub)?.most, hub.clone());
    if game_nodes(hub).await?.len() >= most as usize {
        return Err(Failure::new(Code::FULL, format!("scaling.most is {most}")));
    }
    hub.work(move || shared.provider.start(&own)).await?.map(|()| hub.count("nodes_scaled", "out", 1))
}

/// It leaves those that have other roles too, and those whose rooms have nowhere to go.
pub(super) async fn remove_node(hub: &Hub) -> Result<String, Failure> {
    let (shared, least, nodes, own) =
        (shared(hub)?, section(hub)?.least.get(), game_nodes(hub).await?, hub.clone());
    let has_heir = |old: &Node| {
        nodes.iter().any(|it| it.id != old.id && (&it.version, &it.region) == (&old.version, &old.region))
    };
    let idlest = nodes
        .iter()
        .filter(|node| {
            node.roles == [Role::Game] && nodes.len() > least as usize && (node.rooms == 0 || has_heir(node))
        })
        .min_by_key(|node| (node.rooms, node.players));
    let none =
        || Failure::new(Code::CONFLICT, format!("no game node can be spared; scaling.least is {least}"));
    let (node, cluster) = idlest.cloned().zip(hub.cluster()).ok_or_else(none)?;
    cluster.drain(&node.id).await?;
    hub.count("nodes_scaled", "in", 1);
    hub.work(move || shared.provider.retire(&own, &node).map(|()| node.id)).await?
}

#[derive(Default)]
struct Rule {
    rests_until: Time,
    /// When it has last had no node too many.
    needed_at: Time,
    /// How many there will be once those that it has started have come, and until when it counts on them.
    ordered: Option<(i64, Time)>,
}

/// Of several admin nodes, the first acts.
async fn follow_rule(hub: Hub, rule: Arc<Mutex<Rule>>) -> Result<(), Failure> {
    let (section, now) = (section(&hub)?, hub.now());
    let nodes = if section.automatic && is_first(&hub, |role| *role == Role::Admin) {
        Some(game_nodes(&hub).await?)
    } else {
        None
    };
    let count = nodes.as_ref().map_or(0, |nodes| nodes.len() as i64);
    let mut lack = nodes.map_or(0, |nodes| i64::from(wanted(&section, nodes.iter())) - count);
    {
        let mut rule = rule.lock();
        rule.ordered.take_if(|(goal, until)| count >= *goal || now >= *until);
        if let Some((goal, _)) = rule.ordered {
            lack = (lack - (goal - count)).max(0);
        }
        rule.needed_at = if lack < 0 { rule.needed_at } else { now };
        if now < rule.rests_until
            || lack == 0
            || lack < 0 && now < rule.needed_at + Duration::from_secs(section.calm_seconds.into())
        {
            return Ok(());
        }
        rule.ordered =
            (lack > 0).then(|| (rule.ordered.map_or(count, |(goal, _)| goal) + lack, now + START_PATIENCE));
        rule.rests_until = now + Duration::from_secs(section.rest_seconds.into());
    }
    tracing::info!(lack, "scaling by the rule");
    for _ in 0..lack {
        add_node(&hub).await?;
    }
    if lack < 0 { remove_node(&hub).await.map(drop) } else { Ok(()) }
}

pub(super) fn add_to(app: App) -> App {
    let check = |it: Section| {
        if it.most < it.least.get() { Err("scaling.most is under scaling.least".into()) } else { Ok(()) }
    };
    let gauge = |hub: &Hub| {
        let (nodes, section) = (hub.nodes(), hub.cluster().and(section(hub).ok()));
        let game = || nodes.iter().filter(|node| node.serves(Role::Game)).map(|node| &**node);
        Vec::from_iter(section.map(|section| ("cluster_nodes_wanted", wanted(&section, game()).into())))
    };
    app.section("scaling", check).on_settings("scaling", |_, _| Ok(|| ())).gauges(gauge).on_start(|hub| {
        let (own, rule) = (hub.clone(), Arc::<Mutex<Rule>>::default());
        if hub.cluster().is_some() {
            every(hub, LOOK_EVERY, "scaling", move || follow_rule(own.clone(), rule.clone()));
        }
        Ok(())
    })
}
