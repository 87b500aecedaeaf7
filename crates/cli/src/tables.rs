use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;
use tickwire::services::tables::Mistakes;

use crate::report::Report;

/// Check designers' sheets
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire tables check samples/tables")]
pub(crate) struct Tables {
    #[command(subcommand)]
    act: Act,
}

#[derive(Subcommand)]
enum Act {
    /// Check the keys, types and references of a folder of xlsx, CSV and JSON, as a server would
    Check {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

impl Tables {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let (Act::Check { folder }, _progress) = (self.act, crate::terminal::spinner("reading"));
        Ok(match tickwire::services::Tables::new().load(&folder) {
            Ok(edition) => {
                let sizes = String::from_iter(
                    edition.sizes().iter().map(|(table, rows)| format!("{table}: {rows} rows\n")),
                );
                let json = json!({ "version": edition.version(), "rows": edition.sizes(), "mistakes": [] });
                Report {
                    text: format!("{sizes}no mistakes; version {}", edition.version()),
                    json,
                    failure: None,
                }
            }
            Err(Mistakes(all)) => Report {
                text: format!("mistakes found: {}", all.len()),
                json: json!({ "mistakes": all }),
                failure: Some(all.join("\n")),
            },
        })
    }
}
