//! Who a player is: by a device, an email address or an outside identity. Players reach it over HTTP, and handlers by these functions.

mod bars;
mod identities;
mod outside;
mod passwords;
mod presence;
mod privacy;
mod resets;
mod saves;
mod sessions;
mod throttle;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use tickwire_client::Failure;
use tickwire_server::axum::Routes as _;
use tickwire_server::{App, Hub, Limiter, Module, Rate};

use self::bars::Bars;
pub use self::bars::{ban, mute, revoke, unban};
pub(crate) use self::bars::{check_mute, standing};
pub use self::identities::{Account, Identity, account, by_email};
use self::outside::Issuer;
pub(crate) use self::passwords::{address, hash_with, judge};
pub use self::presence::is_online;
pub use self::privacy::{delete, export};
use self::resets::Post;
pub(crate) use self::resets::{check_mail, mail};
pub use self::saves::Save;
pub(crate) use self::sessions::Visit;
pub use self::sessions::player_of;
pub(crate) use self::throttle::Throttle;
use crate::api::Api;
use crate::chores::{Turns, every, kept};
use crate::secret::Secret;
use crate::store::SWEEP_EVERY;
use crate::{Schema, Store};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    guests: bool,
    guest_days: NonZeroU32,
    session_days: NonZeroU32,
    accounts_per_hour: u32,
    requests_per_second: NonZeroU32,
    hashes: std::num::NonZeroU8,
    smtp: Secret,
    mail_from: String,
    issuers: BTreeMap<String, outside::Section>,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            guests: true,
            guest_days: const { NonZeroU32::new(365).unwrap() },
            session_days: const { NonZeroU32::new(30).unwrap() },
            accounts_per_hour: 5000,
            requests_per_second: const { NonZeroU32::new(2000).unwrap() },
            hashes: const { std::num::NonZeroU8::new(2).unwrap() },
            smtp: Secret::default(),
            mail_from: String::new(),
            issuers: BTreeMap::new(),
        }
    }
}

impl Section {
    fn open(&self) -> Result<(BTreeMap<String, Issuer>, Option<Post>), String> {
        let issuers =
            self.issuers.iter().map(|(name, section)| Ok((name.clone(), Issuer::new(name, section)?)));
        Ok((
            issuers.collect::<Result<_, String>>()?,
            (!self.smtp.0.is_empty()).then(|| Post::new(self)).transpose()?,
        ))
    }
}

struct Shared {
    hub: Hub,
    store: Store,
    section: Section,
    issuers: BTreeMap<String, Issuer>,
    post: Option<Post>,
    bars: Bars,
    hashing: Turns,
    hashes: Limiter<IpAddr>,
    newcomers: Limiter<IpAddr>,
    /// Each may end an older one, which every server then remembers for an hour.
    logins: Limiter<IpAddr>,
    exports: tokio::sync::Semaphore,
    /// By access token, since only the database can tell whose that is.
    requests: Limiter<String>,
    /// By player: what calls another service, or reads all that they have.
    errands: Limiter<String>,
}

fn shared(hub: &Hub) -> Result<Arc<Shared>, Failure> {
    kept(hub, "Accounts")
}

/// The module for logins and saves, by the settings' `[accounts]`. It needs [`Storage`](crate::Storage).
#[derive(Clone, Copy, Debug, Default)]
pub struct Accounts;

fn schema() -> Schema {
    Schema::new("accounts")
        .step(
            "CREATE TABLE accounts (player VARCHAR(128) NOT NULL PRIMARY KEY, name VARCHAR(64) NOT NULL, made_at BIGINT NOT NULL,
            lapses_at BIGINT) WITHOUT ROWID",
        )
        .step("CREATE INDEX accounts_by_lapse ON accounts (lapses_at)")
        .step(
            "CREATE TABLE identities (provider VARCHAR(32) NOT NULL, subject VARCHAR(255) NOT NULL, player VARCHAR(128) NOT NULL,
            password VARCHAR(255), PRIMARY KEY (provider, subject)) WITHOUT ROWID",
        )
        .step("CREATE INDEX identities_by_player ON identities (player)")
        .step(
            "CREATE TABLE sessions (player VARCHAR(128) NOT NULL, session VARCHAR(16) NOT NULL, access VARCHAR(32) NOT NULL,
            refresh VARCHAR(32) NOT NULL, former VARCHAR(32) NOT NULL, renewed_at BIGINT NOT NULL, ends_at BIGINT NOT NULL,
            PRIMARY KEY (player, session)) WITHOUT ROWID",
        )
        .step("CREATE INDEX sessions_by_end ON sessions (ends_at)")
        .step(
            "CREATE TABLE resets (player VARCHAR(128) NOT NULL PRIMARY KEY, email VARCHAR(255) NOT NULL, code VARCHAR(32) NOT NULL,
            tries BIGINT NOT NULL, ends_at BIGINT NOT NULL)",
        )
        .step("CREATE INDEX resets_by_end ON resets (ends_at)")
        .step(
            "CREATE TABLE bars (player VARCHAR(128) NOT NULL, session VARCHAR(16) NOT NULL, code BIGINT NOT NULL,
            reason VARCHAR(255) NOT NULL, changed_at BIGINT NOT NULL, ends_at BIGINT NOT NULL, PRIMARY KEY (player, session))",
        )
        .step("CREATE INDEX bars_by_change ON bars (changed_at)")
        .step("CREATE INDEX bars_by_end ON bars (ends_at)")
        .step("CREATE INDEX accounts_by_name ON accounts (name)")
        .personal("accounts", "player, name, made_at")
        .personal("identities", "provider, subject")
        .personal("sessions", "renewed_at, ends_at")
        .personal("resets", "")
        .expires("sessions", "ends_at", Duration::ZERO)
        .expires("resets", "ends_at", Duration::ZERO)
        .expires("bars", "ends_at", bars::MEMORY)
}

impl Module for Accounts {
    fn add_to(self, app: App) -> App {
        app.section("accounts", |section: Section| Ok(section.open().map(drop)?))
            .with(schema())
            .on_start(start)
            .admit(|hub, applicant| {
                applicant.claims.map_or(Ok(()), |claims| shared(hub)?.bars.admit(hub, claims))
            })
            .on_login(presence::note)
            .on_logout(presence::note)
            .on_login(bars::check_login)
            .http(|hub| hub.kept::<Api>().expect("it has started").router())
    }
}

fn start(hub: &Hub) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let section: Section = hub.settings().section("accounts")?;
    let (issuers, post) = section.open()?;
    let api = hub.keep(Api::new(hub, "the players' API", section.requests_per_second.get()));
    let shared = hub.keep(Shared {
        hub: hub.clone(),
        store: Store::of(hub)?,
        issuers,
        post,
        bars: Bars::default(),
        hashing: Turns::new("a password's hash", section.hashes.get().into(), 128),
        newcomers: Limiter::new(Rate::new(section.accounts_per_hour, Duration::from_hours(1))),
        logins: Limiter::new(Rate::new(
            section.accounts_per_hour.saturating_mul(10).max(50_000),
            Duration::from_hours(1),
        )),
        hashes: Limiter::new(Rate::per_second(5).with_burst(2000)),
        exports: tokio::sync::Semaphore::new(2),
        requests: Limiter::new(Rate::per_second(50).with_burst(500)),
        errands: Limiter::new(Rate::new(60, Duration::from_mins(10))),
        section,
    });
    for add_routes in [
        identities::add_routes,
        sessions::add_routes,
        resets::add_routes,
        privacy::add_routes,
        saves::add_routes,
    ] {
        add_routes(&api);
    }
    let (swept, own) = (shared.clone(), hub.clone());
    every(hub, presence::RENEW_EVERY, "saying who is online", move || presence::renew(own.clone()));
    bars::load_mutes(&shared)?;
    hub.spawn(bars::catch_up(shared.clone()).map(drop));
    every(hub, bars::LOOK_EVERY, "looking for bans", move || bars::catch_up(shared.clone()));
    every(hub, SWEEP_EVERY, "deleting lapsed guests", move || privacy::sweep(swept.clone()));
    Ok(())
}

#[cfg(test)]
mod tests;
