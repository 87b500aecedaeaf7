//! The commands for a cluster that is running, and one that starts a local one.

mod config;
mod logs;
mod up;

use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use tickwire::client::protocol::RoomId;
use tickwire::server::{self, Hidden, Node, Settings};

pub(crate) use self::config::Config;
pub(crate) use self::logs::Logs;
use crate::report::Report;

const USUAL_NATS: &str = "nats://127.0.0.1:4222";

#[derive(Args)]
struct Broker {
    /// The cluster's NATS servers, with commas between. Give a password by TICKWIRE_SERVE_NATS instead [default: nats://127.0.0.1:4222]
    #[arg(long, value_name = "URL", global = true)]
    nats: Option<String>,
    /// A node's file of settings
    #[arg(long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,
}

impl Broker {
    fn settings(&self) -> anyhow::Result<Settings> {
        let mut settings = Settings::load(self.config.as_deref())?;
        settings.nats = self.nats.clone().map_or(settings.nats, Hidden);
        Ok(settings)
    }

    fn with<T>(&self, work: impl AsyncFnOnce(server::Cluster) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let mut settings = self.settings()?;
        if settings.nats.0.is_empty() {
            settings.nats = Hidden(USUAL_NATS.into());
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { work(server::Cluster::connect(&settings).await?).await })
    }
}

/// Start a local cluster, or look at and steer any
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire cluster up\n  tickwire cluster nodes")]
pub(crate) struct Cluster {
    #[command(subcommand)]
    act: Act,
    #[command(flatten)]
    broker: Broker,
}

#[derive(Subcommand)]
enum Act {
    Up(up::Up),
    /// List the nodes, with their load and their versions
    #[command(after_help = "Example:\n  tickwire cluster nodes --nats nats://10.0.0.5:4222")]
    Nodes,
    /// Have a node move its rooms and players to others, and exit, as on SIGTERM
    #[command(after_help = "Example:\n  tickwire cluster drain game-3fa9c1d207")]
    Drain {
        /// Its id
        node: String,
    },
    /// Sign tokens with the next key. No player notices
    #[command(after_help = "Example:\n  tickwire cluster rotate-keys")]
    RotateKeys {
        /// Replace all keys at once. Tokens that are out stop working, and clients that pin the server's key need the new one
        #[arg(long)]
        leaked: bool,
    },
    /// Save the replay of a match that any node has had
    #[command(after_help = "Example:\n  tickwire cluster replay 4503599627370496 --out match.replay")]
    Replay {
        /// Its room's id
        room: u64,
        /// Where to write it
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
}

fn list(nodes: &[Node]) -> (String, Value) {
    let line = |[id, roles, state, version, region, load, players, rooms, config]: [&str; 9]| {
        format!(
            "{id:20}{roles:26}{state:10}{version:12}{region:10}{load:>5}{players:>9}{rooms:>7}{config:>8}"
        )
    };
    let mut lines =
        vec![line(["node", "roles", "state", "version", "region", "load", "players", "rooms", "config"])];
    let all = nodes.iter().map(|node| {
        let Node { id, version, region, load_percent, players, rooms, config, trouble, .. } = node;
        let (roles, state) = (Vec::from_iter(node.roles.iter().map(ToString::to_string)), node.state());
        let figures = [format!("{load_percent}%"), players.to_string(), rooms.to_string(), config.to_string()];
        lines.push(line([id, &roles.join(","), state, version, region, &figures[0], &figures[1], &figures[2], &figures[3]]));
        lines.extend(trouble.iter().map(|trouble| format!("  {trouble}")));
        json!({
            "id": id, "roles": roles, "state": state, "version": version, "region": region, "load_percent": load_percent,
            "players": players, "rooms": rooms, "config": config, "trouble": trouble,
        })
    });
    let json = json!({ "nodes": Value::from_iter(all) });
    (lines.join("\n"), json)
}

impl Cluster {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let (text, json) = match self.act {
            Act::Up(up) => return up.run(self.broker),
            Act::Nodes => list(&self.broker.with(async |cluster| Ok(cluster.nodes().await?))?),
            Act::Drain { node } => {
                self.broker.with(async |cluster| Ok(cluster.drain(&node).await?))?;
                (format!("{node} is draining"), json!({ "draining": node }))
            }
            Act::RotateKeys { leaked } => {
                let key = self.broker.with(async |cluster| Ok(cluster.rotate_keys(leaked).await?))?;
                let text = if leaked { "all keys are new" } else { "tokens are signed with the next key" };
                (format!("{text}\nserver key {key}"), json!({ "server_key": key.to_string() }))
            }
            Act::Replay { room, out } => {
                let replay = self.broker.with(async |cluster| Ok(cluster.replay(RoomId(room)).await?))?;
                std::fs::write(&out, &replay).with_context(|| format!("cannot write {out:?}"))?;
                (
                    format!("wrote {} bytes to {}", replay.len(), out.display()),
                    json!({ "bytes": replay.len() }),
                )
            }
        };
        Ok(Report { text, json, failure: None })
    }
}
