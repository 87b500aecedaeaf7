use clap::{Args, Subcommand};
use serde_json::json;
use tickwire::services::admin::{Grade, add_operator, code_for_operator, remove_operator};

use crate::database::Place;
use crate::report::Report;

/// Say who may use a server's admin page, while the server runs or not
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire operator add ann --email ann@game.example")]
pub(crate) struct Operator {
    #[command(subcommand)]
    act: Act,
    #[command(flatten)]
    place: Place,
}

#[derive(Subcommand)]
enum Act {
    /// Add an operator, and print their password
    Add {
        /// What they log in with
        name: String,
        /// Where their one-time codes go
        #[arg(long, value_name = "ADDRESS")]
        email: String,
        /// observer, support, manager or owner
        #[arg(long, default_value = "owner")]
        grade: Grade,
    },
    /// Remove one, and end their logins
    Remove { name: String },
    /// Print a one-time code for one, where the server sends no mail
    Code { name: String },
}

impl Operator {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let settings = self.place.settings()?;
        let (text, json) = match self.act {
            Act::Add { name, email, grade } => {
                let password = add_operator(&settings, &name, &email, grade)?;
                (
                    format!("{name} is added as {grade}. Their password is not shown again:\n{password}"),
                    json!({ "password": password }),
                )
            }
            Act::Remove { name } => remove_operator(&settings, &name)
                .map(|()| (format!("{name} is removed"), json!({ "removed": name })))?,
            Act::Code { name } => {
                code_for_operator(&settings, &name).map(|code| (code.clone(), json!({ "code": code })))?
            }
        };
        Ok(Report { text, json, failure: None })
    }
}
