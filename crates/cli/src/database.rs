use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tickwire::server::Settings;
use tickwire::services;

use crate::report::Report;

#[derive(Args)]
pub(crate) struct Place {
    /// The server's file of settings
    #[arg(long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,
    /// The server's folder of data [default: tickwire-data]
    #[arg(long, value_name = "DIR", global = true)]
    data: Option<PathBuf>,
}

impl Place {
    pub(crate) fn settings(self) -> anyhow::Result<Settings> {
        let mut settings = Settings::load(self.config.as_deref())?;
        settings.data = self.data.unwrap_or(settings.data);
        Ok(settings)
    }
}

/// Copy a server's SQLite database to a new file, while the server runs or not
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire backup monday.db")]
pub(crate) struct Backup {
    /// The file to make
    file: PathBuf,
    #[command(flatten)]
    place: Place,
}

impl Backup {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let _progress = crate::terminal::spinner("copying");
        let bytes = services::backup(&self.place.settings()?, &self.file)?;
        let text = format!("wrote {bytes} bytes to {}", self.file.display());
        Ok(Report {
            text,
            json: json!({ "file": self.file.to_string_lossy(), "bytes": bytes }),
            failure: None,
        })
    }
}

/// Put a backup in the place of a server's SQLite database, while the server runs or not. What was there is kept beside it
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire restore monday.db")]
pub(crate) struct Restore {
    /// A file that `tickwire backup` has made
    file: PathBuf,
    #[command(flatten)]
    place: Place,
}

impl Restore {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let _progress = crate::terminal::spinner("restoring");
        let kept =
            services::restore(&self.place.settings()?, &self.file)?.map(|path| path.display().to_string());
        let text =
            kept.as_ref().map_or("restored".into(), |kept| format!("restored; what was there is in {kept}"));
        Ok(Report { text, json: json!({ "replaced": kept }), failure: None })
    }
}

/// Copy a stopped server's SQLite database to an empty MySQL one, and check its counts and its ledger
#[derive(Args)]
#[command(
    after_help = "Example:\n  tickwire migrate --from tickwire-data/tickwire.db --to mysql://game:PASSWORD@db.example/game"
)]
pub(crate) struct Migrate {
    /// The SQLite file
    #[arg(long, value_name = "FILE")]
    from: String,
    /// MySQL's address. In the variable, its password stays out of the list of processes
    #[arg(long, value_name = "URL", env = "TICKWIRE_SERVE_STORAGE__URL", hide_env_values = true)]
    to: String,
}

impl Migrate {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let progress = crate::terminal::spinner("connecting");
        let rows = services::migrate(&self.from, &self.to, |table, rows| {
            progress.set_message(format!("{table}: {rows} rows"))
        })?;
        let lines = rows.iter().map(|(table, rows)| format!("{table}: {rows} rows\n"));
        let text = String::from_iter(lines) + "all are copied and checked; set storage.url to that address";
        Ok(Report { text, json: json!({ "rows": rows }), failure: None })
    }
}
