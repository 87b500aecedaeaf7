use arena::Arena;
use clap::Args;
use serde_json::{Value, json};
use tickwire::authority::ServerOptions;
use tickwire::server::clap::Flags;
use tickwire::server::{App, Hosted, Settings};
use tickwire::services::matchmaking::Mode;
use tickwire::services::{Accounts, Admin, Chat, Matchmaking, Payments, Results, Storage, Tables};

use crate::report::Report;

fn app() -> App {
    let (mut arena, mut duel) = (Mode::hosted("arena", &arena::header(0)), Mode::relayed(&duel::header(0)));
    (arena.backfill, arena.least_players) = (true, 1);
    duel.kind = "rollback".into();
    let app = App::new().relays().with(Storage).with(Accounts).with(Payments::new()).with(Results);
    let app = app
        .with(Matchmaking::new().mode("arena", arena).mode("duel", duel))
        .with(Chat::new())
        .with(Tables::new())
        .with(Admin::new());
    app.room("arena", |setup| {
        let mut plan =
            Hosted::<Arena>::movable(setup, arena::header(setup.seed), ServerOptions::default())?.plan();
        plan.checkpoint = Some(std::time::Duration::from_secs(2));
        Ok(plan)
    })
}

/// Run a game server: accounts, a shop, matchmaking and an admin page; the bundled arena; and lockstep, rollback and plain messages for any game
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire serve\n  tickwire bots 7777 --count 50")]
pub(crate) struct Serve {
    #[command(flatten)]
    flags: Flags,
}

impl Serve {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let metrics = app().run(self.flags.settings()?)?;
        let [sessions, ticks, missed] =
            ["sessions_ended_total", "tick_lateness_seconds_count", "ticks_missed_total"]
                .map(|name| metrics.get(name, &[]) as u64);
        let text = format!("served {sessions} sessions; ran {ticks} ticks, and was too late for {missed}");
        Ok(Report {
            text,
            json: json!({ "sessions": sessions, "ticks": ticks, "ticks_missed": missed }),
            failure: None,
        })
    }
}

/// Check a server's settings, and what the system grants it: descriptors, socket buffers and the listen backlog
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire doctor --config server.toml")]
pub(crate) struct Doctor {
    /// The server's file of settings
    #[arg(long, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
}

impl Doctor {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let checks = app().doctor(&Settings::load(self.config.as_deref())?)?;
        let list = checks.iter().map(
            |it| json!({ "name": it.name, "wanted": it.wanted, "granted": it.granted, "remedy": it.remedy }),
        );
        let text = Vec::from_iter(checks.iter().map(ToString::to_string)).join("\n");
        Ok(Report { text, json: json!({ "checks": Value::from_iter(list) }), failure: None })
    }
}
