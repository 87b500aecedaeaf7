//! Wallets, a shop, and the providers of real money.

mod app_store;
mod catalog;
mod google_play;
mod orders;
mod provider;
mod reconcile;
mod routes;
mod sandbox;
mod stripe;
mod wallet;

use std::collections::BTreeMap;
use std::fmt;
use std::mem::take;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tickwire_server::{App, Hub, Module};

pub use self::catalog::{Product, product};
pub use self::provider::{Checkout, Order, Payment, Provider, Report};
pub use self::wallet::{Entry, Items, check_ledger};
use crate::api::{Api, check_text};
use crate::chores::{Turns, every, kept};
use crate::store::{SWEEP_EVERY, days};
use crate::{Schema, Store};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    products: BTreeMap<String, Product>,
    sandbox: bool,
    testers: Vec<String>,
    ledger_days: NonZeroU32,
    stripe: stripe::Stripe,
    app_store: app_store::Section,
    google_play: google_play::Section,
}

impl Default for Section {
    fn default() -> Self {
        let (products, testers, stripe, app_store, google_play) = Default::default();
        let ledger_days = const { NonZeroU32::new(3653).unwrap() };
        Self { products, sandbox: false, testers, ledger_days, stripe, app_store, google_play }
    }
}

type Providers = BTreeMap<String, Arc<dyn Provider>>;

impl Section {
    /// Checks it, and takes its providers.
    fn open(&mut self) -> Result<Providers, String> {
        self.products.iter().try_for_each(|(name, it)| {
            it.check(name).map_err(|cause| format!("payments.products.{name}: {cause}"))
        })?;
        let built_in = [
            ("stripe", take(&mut self.stripe).open()),
            ("app_store", take(&mut self.app_store).open()),
            ("google_play", take(&mut self.google_play).open()),
        ];
        let mut providers = Providers::new();
        for (name, opened) in built_in {
            providers.extend(
                opened.map_err(|cause| format!("payments.{name}: {cause}"))?.map(|it| (name.into(), it)),
            );
        }
        Ok(providers)
    }
}

struct Source {
    provider: Arc<dyn Provider>,
    turns: Turns,
}

struct Shared {
    hub: Hub,
    store: Store,
    products: BTreeMap<String, Product>,
    testers: Vec<String>,
    sources: BTreeMap<String, Source>,
}

fn shared(hub: &Hub) -> Result<Arc<Shared>, Failure> {
    kept(hub, "Payments")
}

impl Shared {
    /// Calls a provider on a worker, with the date.
    async fn ask<T: Send + 'static>(
        &self,
        name: &str,
        call: impl FnOnce(&dyn Provider, Duration) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let known = || Vec::from_iter(self.sources.keys());
        let unknown = || {
            Failure::new(Code::NOT_FOUND, format!("the server has no such provider; it has {:?}", known()))
        };
        let (Source { provider, turns }, hub) =
            (self.sources.get(name).ok_or_else(unknown)?, self.hub.clone());
        let provider = provider.clone();
        turns.take(&self.hub, move || call(&*provider, hub.date())).await
    }
}

/// The module for wallets and purchases, by the settings' `[payments]`. It needs [`Storage`](crate::Storage), and for its routes
/// [`Accounts`](crate::Accounts).
#[derive(Clone, Default)]
#[must_use]
pub struct Payments {
    providers: Providers,
}

fn schema() -> Schema {
    Schema::new("payments")
        .step(
            "CREATE TABLE holdings (player VARCHAR(128) NOT NULL, item VARCHAR(64) NOT NULL, amount BIGINT NOT NULL,
            folded BIGINT NOT NULL, PRIMARY KEY (player, item)) WITHOUT ROWID",
        )
        .step(
            "CREATE TABLE ledger (player VARCHAR(128) NOT NULL, number BIGINT NOT NULL, items MEDIUMTEXT NOT NULL,
            cause VARCHAR(255) NOT NULL, made_at BIGINT NOT NULL, is_news BIGINT NOT NULL, PRIMARY KEY (player, number)) WITHOUT ROWID",
        )
        .step("CREATE INDEX ledger_by_news ON ledger (player, is_news, number)")
        .step("CREATE INDEX ledger_by_age ON ledger (made_at)")
        .step(
            "CREATE TABLE orders (provider VARCHAR(32) NOT NULL, id VARCHAR(128) NOT NULL, player VARCHAR(128) NOT NULL,
            product VARCHAR(64) NOT NULL, state VARCHAR(16) NOT NULL, price BIGINT, currency VARCHAR(8), items MEDIUMTEXT NOT NULL,
            reference MEDIUMTEXT NOT NULL, made_at BIGINT NOT NULL, check_at BIGINT, lapses_at BIGINT, PRIMARY KEY (provider, id))",
        )
        .step("CREATE INDEX orders_by_player ON orders (player, made_at)")
        .step("CREATE INDEX orders_by_check ON orders (provider, check_at)")
        .step("CREATE INDEX orders_by_lapse ON orders (lapses_at)")
        .step("CREATE TABLE refund_checks (provider VARCHAR(32) NOT NULL PRIMARY KEY, checked_at BIGINT NOT NULL)")
        .step("CREATE INDEX orders_by_age ON orders (made_at)")
        .personal("holdings", "item, amount")
        .personal("ledger", "number, items, cause, made_at")
        .personal_and_kept("orders", "provider, id, product, state, price, currency, items, made_at")
        .expires("orders", "lapses_at", Duration::ZERO)
}

impl Payments {
    /// With the providers that the settings have.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one of your own, under a name of up to 32 bytes.
    pub fn provider(mut self, name: &str, provider: impl Provider) -> Self {
        self.providers.insert(name.into(), Arc::new(provider));
        self
    }

    fn start(mut self, hub: &Hub) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let mut section: Section = hub.settings().section("payments")?;
        self.providers.extend(section.open()?);
        self.providers.keys().try_for_each(|name| check_text("a provider's name", name, 1..=32))?;
        let Section { mut products, sandbox, testers, ledger_days, .. } = section;
        if sandbox {
            tracing::warn!("sandbox payments are on: anyone can have any product for nothing");
            products = if products.is_empty() { sandbox::products() } else { products };
            self = self.provider("sandbox", sandbox::Sandbox);
        }
        let source =
            |(name, provider)| (name, Source { provider, turns: Turns::new("a payment provider", 8, 256) });
        let sources = self.providers.into_iter().map(source).collect();
        let shared =
            hub.keep(Shared { hub: hub.clone(), store: Store::of(hub)?, products, testers, sources });
        hub.kept::<Api>().inspect(|api| routes::add(api));
        reconcile::start(&shared);
        every(hub, SWEEP_EVERY, "folding the ledger", move || {
            wallet::fold(shared.store.clone(), days(ledger_days.get()))
        });
        Ok(())
    }
}

impl Module for Payments {
    fn add_to(self, app: App) -> App {
        app.section("payments", |mut section: Section| Ok(section.open().map(drop)?))
            .with(schema())
            .on_start(move |hub| self.clone().start(hub))
            .on_login(wallet::push_news)
            .on(wallet::take_seen)
    }
}

impl fmt::Debug for Payments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Payments").field(&self.providers.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{places, with_server};

    #[test]
    fn only_so_many_calls_to_a_provider_are_under_way() {
        with_server("provider", "payments.sandbox = true", |hub| {
            let shared = shared(hub).unwrap();
            let call = || {
                shared.ask("sandbox", |_, _| {
                    std::thread::sleep(Duration::from_millis(1));
                    Ok(())
                })
            };
            assert_eq!(places(call), 8 + 256);
        });
    }
}
