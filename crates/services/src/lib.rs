//! What a live game needs beside its matches. Each is a [module](tickwire_server::Module) that a server adds or leaves out.
//!
//! | module | gives | from a handler | guide |
//! |---|---|---|---|
//! | [`Storage`] | SQLite or MySQL, and a cache | [`Store`], [`Cache`] | `docs/storage.md` |
//! | [`Schema`] | tables of your own | [`Tx::query`] | |
//! | [`Accounts`] | logins and saves over HTTP | [`accounts`] | `docs/accounts.md` |
//! | [`Payments`] | wallets, a shop, and real money | [`Tx::trade`], [`Tx::grant`] | `docs/payments.md` |
//!
//! Add them in that order.

pub mod accounts;
mod api;
mod chores;
pub mod payments;
mod secret;
mod store;
mod web;

pub use accounts::Accounts;
pub use payments::Payments;
pub use store::tools::{backup, migrate, restore};
pub use store::{Cache, Record, Schema, Storage, Store, Stored, Tx};
