//! Netcode for real-time multiplayer games that stays playable on a bad network. `docs/tutorial.md` builds a first game.
//!
//! | module | its job | feature |
//! |---|---|---|
//! | `server` | a game server: handlers, actors and rooms | `server` |
//! | `services` | storage, accounts, payments, matchmaking, tables and an admin page for it | `services` |
//! | `client` | a player's side of that, with its matches | `client` (default), `login` |
//! | `robots` | load tests of it | `robots` |
//! | `net` | a UDP server or client of your own, or in a browser a client | `net` (default) |
//! | [`transport`] | channels, encryption and loss recovery, with no I/O | |
//! | `snapshot` | a changing world, as few bytes for each client | `snapshot` (default), `recording` |
//! | `interest` | who sees whom in a large world | `interest` (default) |
//! | `authority` | a server that runs the game, and clients that predict | `authority` (default) |
//! | `sync` | lockstep, rollback, spectators and replays | `sync` (default) |
//! | `exact` | fixed point, random numbers and timers that are the same everywhere | `exact` (default) |
//! | `world` | paths, navmeshes, collision, physics and AI | `world` (default), or `ai`, `collision`, `grid`, `navmesh` and `physics` singly; `bake`, `solid` |
//! | [`testing`] | a server and clients on a simulated network, for your own tests | |
//! | [`link`] | models of bad networks, and a simulator on virtual time | |
//! | [`wire`] | time, ids, bit packing and schemas | |

#[cfg(feature = "client")]
pub mod client;
#[cfg(feature = "robots")]
pub mod robots;
pub mod testing;

#[cfg(all(feature = "net", target_family = "wasm"))]
pub use tickwire_browser as net;
#[cfg(feature = "exact")]
pub use tickwire_exact as exact;
#[cfg(feature = "interest")]
pub use tickwire_interest as interest;
pub use tickwire_link as link;
#[cfg(all(feature = "net", not(target_family = "wasm")))]
pub use tickwire_net as net;
#[cfg(feature = "server")]
pub use tickwire_server as server;
#[cfg(feature = "services")]
pub use tickwire_services as services;
#[cfg(feature = "snapshot")]
pub use tickwire_snapshot as snapshot;
#[cfg(feature = "sync")]
pub use tickwire_sync as sync;
#[cfg(feature = "authority")]
pub use tickwire_sync::authority;
pub use tickwire_transport as transport;
pub use tickwire_wire as wire;
#[cfg(any(
    feature = "ai",
    feature = "collision",
    feature = "grid",
    feature = "navmesh",
    feature = "solid"
))]
pub use tickwire_world as world;

/// Sends a message of a match. A match cannot go on past a reliable message that was not taken, so a peer whose queue is full
/// is closed, and its [`Closed`](transport::Event::Closed) event follows.
#[cfg(feature = "sync")]
pub fn deliver(endpoint: &mut transport::Endpoint, message: sync::Message<'_, transport::PeerId>) {
    if let Err(error) = endpoint.send(message.to, message.channel, message.bytes)
        && message.channel.is_guaranteed()
    {
        endpoint.close_now(message.to, transport::Reason::Kicked(error.to_string()));
    }
}

#[cfg(all(doctest, feature = "authority", feature = "exact", feature = "net"))]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/library.md")]
#[doc = include_str!("../../../docs/carriers.md")]
#[doc = include_str!("../../../docs/door.md")]
#[doc = include_str!("../../../docs/p2p.md")]
#[doc = include_str!("../../../docs/sessions.md")]
#[doc = include_str!("../../../docs/messages.md")]
#[doc = include_str!("../../../docs/snapshots.md")]
#[doc = include_str!("../../../docs/determinism.md")]
#[doc = include_str!("../../../docs/paths.md")]
#[doc = include_str!("../../../docs/physics.md")]
#[doc = include_str!("../../../docs/ai.md")]
#[doc = include_str!("../../../docs/play.md")]
#[doc = include_str!("../../../docs/interest.md")]
#[doc = include_str!("../../../docs/authority.md")]
#[doc = include_str!("../../../docs/tuning.md")]
#[doc = include_str!("../../../docs/server.md")]
#[doc = include_str!("../../../docs/client.md")]
#[doc = include_str!("../../../docs/storage.md")]
#[doc = include_str!("../../../docs/accounts.md")]
#[doc = include_str!("../../../docs/payments.md")]
#[doc = include_str!("../../../docs/matchmaking.md")]
#[doc = include_str!("../../../docs/tables.md")]
#[doc = include_str!("../../../docs/admin.md")]
#[doc = include_str!("../../../docs/cluster.md")]
struct ExamplesInTheDocs;
