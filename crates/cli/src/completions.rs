use clap::{Args, CommandFactory};
use clap_complete::Shell;
use serde_json::json;

use crate::report::Report;

/// Print a script with which a shell completes this command
#[derive(Args)]
#[command(after_help = "Example:\n  source <(tickwire completions bash)")]
pub(crate) struct Completions {
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "tickwire", &mut script);
        let text = String::from_utf8(script)?;
        Ok(Report { json: json!({ "script": text }), text, failure: None })
    }
}
