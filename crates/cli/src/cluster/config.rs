use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand};
use serde_json::json;
use tickwire::server::{ConfigChange, ConfigVersion};

use super::Broker;
use crate::report::Report;
use crate::terminal::spinner;

/// Change the settings and the tables that all nodes of a cluster share
#[derive(Args)]
#[command(
    after_help = "Example:\n  tickwire config push shared.toml --tables samples/tables\n  tickwire config rollback"
)]
pub(crate) struct Config {
    #[command(subcommand)]
    act: Act,
    #[command(flatten)]
    broker: Broker,
}

#[derive(Subcommand)]
enum Act {
    /// Make a new version, which applies at once. Without a file the settings stay, and without --tables the tables. If any node refuses it, nothing changes
    #[command(group = ArgGroup::new("parts").required(true).multiple(true), after_help = "Example:\n  tickwire config push shared.toml")]
    Push {
        /// A TOML file of settings, in the place of all that were shared before
        #[arg(value_name = "FILE", group = "parts")]
        settings: Option<PathBuf>,
        /// A folder of tables
        #[arg(long, value_name = "DIR", group = "parts")]
        tables: Option<PathBuf>,
    },
    /// Bring an earlier version back
    #[command(after_help = "Example:\n  tickwire config rollback")]
    Rollback {
        /// Its number [default: the one before]
        #[arg(value_name = "VERSION")]
        to: Option<u64>,
    },
    /// Print a version's settings, to change them and push them again
    #[command(after_help = "Example:\n  tickwire config show >shared.toml")]
    Show {
        /// Its number [default: the newest]
        version: Option<u64>,
    },
    /// List the last twenty versions
    #[command(after_help = "Example:\n  tickwire config history")]
    History,
}

fn report(change: &ConfigChange) -> Report {
    let behind = Vec::from_iter(change.behind.iter().map(|(node, _)| node));
    let json = json!({ "version": change.version.number, "restores": change.version.restores, "needs_restart": change.needs_restart, "behind": behind });
    Report {
        text: change.to_string(),
        json,
        failure: (!behind.is_empty()).then(|| "not all nodes have taken it".into()),
    }
}

impl Config {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let _progress = spinner("asking the nodes");
        self.broker.with(async |cluster| match self.act {
            Act::Push { settings, tables } => {
                Ok(report(&cluster.push_config(settings.as_deref(), tables.as_deref()).await?))
            }
            Act::Rollback { to } => Ok(report(&cluster.roll_back_config(to).await?)),
            Act::Show { version } => {
                let (settings, tables) = cluster.config(version).await?;
                Ok(Report {
                    text: settings.trim_end().into(),
                    json: json!({ "settings": settings, "tables": tables }),
                    failure: None,
                })
            }
            Act::History => {
                let history = cluster.config_history().await?;
                let line = |ConfigVersion { number, digest, made_at, restores, .. }: &ConfigVersion| {
                    let again = restores.map_or(String::new(), |old| format!("  {old} again"));
                    format!("{number:4}  {}  {digest:.12}{again}", super::logs::date(made_at * 1000))
                };
                let text = if history.is_empty() {
                    "nothing has been pushed".into()
                } else {
                    Vec::from_iter(history.iter().map(line)).join("\n")
                };
                Ok(Report { text, json: json!({ "versions": history }), failure: None })
            }
        })
    }
}
