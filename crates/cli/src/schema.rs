use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use tickwire::wire::SchemaFile;

use crate::report::Report;

const MAX_FILE_LEN: u64 = 256 << 20;

/// Work with the schema files that a game writes of its protocol
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire schema check released.json protocol.json")]
pub(crate) struct Schema {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Fail if a peer built from OLD cannot talk to one built from NEW, or if an id is reused
    #[command(after_help = "Example:\n  tickwire schema check released.json protocol.json")]
    Check {
        /// The schema file of the last release
        old: PathBuf,
        /// The one of today's code
        new: PathBuf,
    },
}

fn read(path: &Path) -> anyhow::Result<SchemaFile> {
    let read = || {
        let text = io::read_to_string(File::open(path)?.take(MAX_FILE_LEN + 1))?;
        ensure!(text.len() as u64 <= MAX_FILE_LEN, "it is over 256 MiB");
        Ok(text.parse()?)
    };
    read().with_context(|| format!("cannot read {path:?}"))
}

impl Schema {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let Action::Check { old, new } = self.action;
        let breaks = read(&old)?.breaks_in(&read(&new)?);
        let text = if breaks.is_empty() { "compatible".into() } else { breaks.join("\n") };
        let failure =
            (!breaks.is_empty()).then(|| format!("{new:?} breaks peers that were built from {old:?}"));
        Ok(Report { text, json: json!({ "compatible": breaks.is_empty(), "breaks": breaks }), failure })
    }
}
