//! What a live game needs beside its matches. Each is a [module](tickwire_server::Module) that a server adds or leaves out.
//!
//! | module | gives | from a handler | guide |
//! |---|---|---|---|
//! | [`Storage`] | SQLite or MySQL, and a cache | [`Store`], [`Cache`] | `docs/storage.md` |
//! | [`Schema`] | tables of your own | [`Tx::query`] | |
//! | [`Accounts`] | logins and saves over HTTP | [`accounts`] | `docs/accounts.md` |
//! | [`Payments`] | wallets, a shop, and real money | [`Tx::trade`], [`Tx::grant`] | `docs/payments.md` |
//! | [`Results`] | stored matches, ratings, leaderboards and reports | [`results`] | `docs/matchmaking.md` |
//! | [`Matchmaking`] | queues and parties | | `docs/matchmaking.md` |
//! | [`Chat`] | lines to a room, a team or a party | | `docs/matchmaking.md` |
//! | [`Tables`] | designers' sheets as typed rows | [`tables::current`] | `docs/tables.md` |
//! | [`Admin`] | the operators' page and commands | [`admin::Command`] | `docs/admin.md` |
//!
//! Add them in that order.
//!
//! ```
//! use tickwire_server::{App, Settings};
//! use tickwire_services::{Accounts, Storage};
//!
//! let mut settings: Settings = "listen = 0".parse()?;
//! # let folder = std::env::temp_dir().join(format!("tickwire-example-{}", std::process::id()));
//! # settings.data = folder.clone();
//! let server = App::new().with(Storage).with(Accounts).start(settings)?;
//! println!("log in at http://{}/v1/login", server.http().ok_or("HTTP is off")?);
//! # drop(server);
//! # std::fs::remove_dir_all(folder)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod accounts;
pub mod admin;
mod api;
mod brakes;
mod chat;
mod chores;
pub mod matchmaking;
pub mod payments;
pub mod results;
mod secret;
mod store;
pub mod tables;
#[cfg(test)]
mod testing;
mod web;

pub use accounts::Accounts;
pub use admin::Admin;
pub use chat::Chat;
pub use matchmaking::Matchmaking;
pub use payments::Payments;
pub use results::Results;
pub use store::tools::{backup, migrate, restore};
pub use store::{Cache, Record, Schema, Storage, Store, Stored, Tx};
pub use tables::Tables;
