//! The operators' side: who they are, what they see, and the commands that they give.

mod builtin;
mod command;
mod figures;
mod lists;
mod nodes;
mod operators;
mod page;
mod scaling;
mod shift;

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwire_client::Failure;
use tickwire_server::axum::Routes as _;
use tickwire_server::{App, Hub, Module, Scope};

pub use self::command::{Arguments, Command};
pub use self::operators::{Grade, add_operator, code_for_operator, remove_operator};
pub use self::scaling::{LocalProcesses, NodeProvider};
use crate::api::Api;
use crate::brakes::{self, Brakes};
use crate::chores::{every, kept};
use crate::store::days;
use crate::{Schema, Store};

/// For brakes that another server has set.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const REQUESTS_PER_SECOND: u32 = 200;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    audit_days: NonZeroU32,
    login_hours: NonZeroU32,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            audit_days: const { NonZeroU32::new(730).unwrap() },
            login_hours: const { NonZeroU32::new(12).unwrap() },
        }
    }
}

struct Shared {
    store: Store,
    section: Section,
    commands: Vec<Command>,
    provider: Arc<dyn NodeProvider>,
    api: Api,
}

fn shared(hub: &Hub) -> Result<Arc<Shared>, Failure> {
    kept(hub, "Admin")
}

fn schema() -> Schema {
    Schema::new("admin")
        .step(
            "CREATE TABLE operators (name VARCHAR(64) NOT NULL PRIMARY KEY, email VARCHAR(255) NOT NULL, grade VARCHAR(16) NOT NULL,
            password VARCHAR(255) NOT NULL, code VARCHAR(32) NOT NULL, tries BIGINT NOT NULL, code_ends_at BIGINT NOT NULL)",
        )
        .step("CREATE TABLE shifts (token VARCHAR(32) NOT NULL PRIMARY KEY, name VARCHAR(64) NOT NULL, trusted_until BIGINT NOT NULL, ends_at BIGINT NOT NULL)")
        .step("CREATE INDEX shifts_by_name ON shifts (name)")
        .step("CREATE INDEX shifts_by_end ON shifts (ends_at)")
        .step(
            "CREATE TABLE audit (number BIGINT NOT NULL PRIMARY KEY, made_at BIGINT NOT NULL, operator VARCHAR(64) NOT NULL,
            address VARCHAR(64) NOT NULL, act VARCHAR(128) NOT NULL, arguments MEDIUMTEXT NOT NULL, outcome MEDIUMTEXT NOT NULL)",
        )
        .step("CREATE INDEX audit_by_age ON audit (made_at)")
        .expires("shifts", "ends_at", Duration::ZERO)
}

/// The module for the admin page and its commands, by the settings' `[admin_page]`. It needs [`Accounts`](crate::Accounts), and goes last.
#[derive(Clone, Default)]
#[must_use]
pub struct Admin {
    commands: Vec<Command>,
    provider: Option<Arc<dyn NodeProvider>>,
}

impl Admin {
    /// With the built-in commands.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one of the game's.
    pub fn command(mut self, command: Command) -> Self {
        self.commands.push(command);
        self
    }

    /// Has a cluster's game nodes started by this, and not as [local processes](LocalProcesses).
    pub fn node_provider(self, provider: impl NodeProvider) -> Self {
        Self { provider: Some(Arc::new(provider)), ..self }
    }

    fn start(&self, hub: &Hub) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let (store, section): (_, Section) = (Store::of(hub)?, hub.settings().section("admin_page")?);
        kept::<Api>(hub, "Accounts")?;
        store.install(schema().expires("audit", "made_at", days(section.audit_days.get())))?;
        // Before anyone can log in.
        hub.keep(store.read_now(Brakes::read)?);
        let commands = [builtin::commands(hub, &store), self.commands.clone()].concat();
        let shared = hub.keep(Shared {
            store,
            section,
            commands,
            provider: self.provider.clone().unwrap_or(Arc::new(LocalProcesses)),
            api: Api::new(hub, "the operators' API", REQUESTS_PER_SECOND),
        });
        shift::add_routes(&shared.api);
        lists::add_routes(&shared);
        hub.cluster().inspect(|_| nodes::add_routes(&shared.api));
        command::add_routes(&shared)?;
        let own = hub.clone();
        every(hub, LOOK_EVERY, "looking for brakes", move || {
            let (hub, known, stored) = (own.clone(), brakes::current(&own), shared.store.read(Brakes::read));
            async move { stored.await.map(|stored| stored.adopt(&hub, &known)) }
        });
        Ok(())
    }
}

impl Module for Admin {
    fn add_to(self, app: App) -> App {
        scaling::add_to(figures::add_to(app))
            .section("admin_page", |_: Section| Ok(()))
            .on_start(move |hub| self.start(hub))
            .admit(brakes::admit)
            .guard(Scope::All, |caller, route| brakes::check_route(&caller.hub, route))
            .admin_http(|hub| page::add_to(shared(hub).expect("it has started").api.router()))
    }
}

impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Admin").field(&self.commands).finish()
    }
}
