//! A game server: players log in, call handlers, and play in rooms that tick.
//!
//! | to | use |
//! |---|---|
//! | say what the server does, and run it | [`App`] |
//! | answer calls | [`App::call`], with a [`Caller`] |
//! | reach players, rooms and actors | [`Hub`], [`Player`] |
//! | own some state, such as a guild | [`Actor`] |
//! | run a match | [`Room`], or the ready-made [`Hosted`] |
//! | have another node of a cluster do something | [`Errand`], [`Hub::errand`] |
//! | watch and steer a cluster | [`Cluster`] |
//! | add a service, or write one | [`App::with`], [`Module`] |
//!
//! Rooms run on *shards*: plain threads, each with the sessions of its rooms' players. Handlers and actors run on tokio, and a
//! tick never waits for them. The guide is `docs/server.md`.
//!
//! ```
//! use tickwire_server::{App, Settings};
//!
//! let mut settings: Settings = "listen = 0".parse()?;
//! # let folder = std::env::temp_dir().join(format!("tickwire-example-{}", std::process::id()));
//! # settings.data = folder.clone();
//! let server = App::new().relays().start(settings)?; // Or `.main()`, for a whole program.
//! assert!(server.listening()[0].address.ip().is_loopback());
//! # drop(server);
//! # std::fs::remove_dir_all(folder)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod actor;
mod app;
pub mod axum;
pub mod clap;
mod cluster;
mod dialect;
mod drain;
mod hub;
mod keys;
mod kinds;
#[cfg(all(test, feature = "testing"))]
mod limits;
mod mailbox;
mod metrics;
mod module;
mod notes;
mod player;
mod rate;
mod room;
mod roster;
mod router;
mod run;
mod settings;
mod shard;
#[cfg(feature = "testing")]
pub mod testing;
mod ticket;

pub use actor::{Actor, ActorContext, Address, Handles};
pub use app::App;
pub use cluster::{Cluster, ConfigChange, ConfigVersion, Whom};
pub use hub::Hub;
pub use keys::door_secret;
pub use kinds::Hosted;
pub use metrics::Metrics;
pub use module::{Applicant, Module};
pub use notes::Notes;
pub use player::Player;
#[doc(hidden)]
pub use rate::network_of;
pub use rate::{Limiter, Rate};
pub use room::{Context, Member, MemberId, Plan, Room, Seating, Setup};
pub use router::{CallKey, Caller, Per, Scope};
pub use run::{Check, Server, StartError};
pub use settings::{Anonymous, Hidden, Settings, SettingsError};
pub use ticket::Contact;
pub use tickwire_cluster::{Errand, LogFilter, LogLine, LogPage, Node, Role, Wired};
