//! A player's side of a server: logging in, calls, pushes, rooms, matches and voice.
//!
//! | to | use | feature |
//! |---|---|---|
//! | log in over HTTP | `log_in`, which gives an `Account` | `login` |
//! | be connected | `Connection`, which puts a [`Client`] on real sockets | `net` |
//! | play a game that the server runs | `HostedMatch` | `authority` |
//! | play in lockstep or with rollback | `RelayedMatch` | `sync` |
//!
//! The guides are `docs/tutorial.md` and `docs/client.md`.
//!
//! ```
//! use tickwire::client::protocol::Join;
//! use tickwire::client::{Proof, log_in};
//! # use tickwire::{server::{App, Settings}, services::{Accounts, Storage}};
//! # let (folder, mut settings) = (tempfile::tempdir()?, "listen = 0".parse::<Settings>()?);
//! # settings.data = folder.path().into();
//! # let server = App::new().relays().with(Storage).with(Accounts).start(settings)?;
//! # let url = &format!("http://{}", server.http().unwrap());
//!
//! let mut connection = log_in(url, &Proof::new_guest())?.connect()?;
//! assert_eq!(connection.call(&Join::any("messages"))?.taken, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "login")]
mod account;
#[cfg(feature = "net")]
mod connection;
#[cfg(feature = "authority")]
mod hosted;
#[cfg(all(feature = "login", not(target_family = "wasm")))]
mod login;
#[cfg(feature = "sync")]
mod relayed;
#[cfg(feature = "sync")]
mod usher;
#[cfg(all(feature = "net", not(target_family = "wasm")))]
mod waiting;

pub use tickwire_client::*;

#[cfg(feature = "login")]
pub use self::account::Account;
#[cfg(feature = "net")]
pub use self::connection::Connection;
#[cfg(feature = "authority")]
pub use self::hosted::HostedMatch;
#[cfg(all(feature = "login", not(target_family = "wasm")))]
pub use self::login::{Proof, log_in};
#[cfg(feature = "sync")]
pub use self::relayed::RelayedMatch;
